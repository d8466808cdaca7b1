"""Runs this folder's tests on three real kubelets: `python -m tests.nodes [PYTEST OPTIONS]`, as root.

    this process    downloads, and then waits
    └ pytest        no route out, and the machine's files read-only; the control plane, CoreDNS and a bridge
      └ a node      its own namespaces and cgroup; containerd, a kubelet and kube-proxy

Logs and all other files are in one temporary folder, which stays only if GANGLINE_KEEP is set.
"""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.nodes.downloads import ROOT, download
from tests.nodes.isolation import hierarchies, machine


def main(options):
    if os.geteuid() or "memory" not in hierarchies() or not shutil.which("apt-get"):
        sys.exit("Real kubelets are tested as root, on Debian with cgroup v1.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="gangline-nodes-"))
    try:
        asyncio.run(download(folder / "downloads"))
        return _run_isolated(folder, options)
    except KeyboardInterrupt:
        return "Interrupted."
    finally:
        if os.environ.get("GANGLINE_KEEP"):
            print(f"Kept {folder}")
        else:
            shutil.rmtree(folder)


def _run_isolated(folder, options):
    tools = folder / "downloads/tools/usr"
    os.environ["PATH"] = f"/usr/sbin:/usr/bin:{tools}/bin"
    with machine(folder.name, own_users=True) as outer:
        outer.run("mount", "-t", "overlay", "-o", f"lowerdir={tools}:/usr", "overlay", "/usr")
        outer.bind(folder, folder)
        for each in ("/run", "/var/lib", "/var/cache"):
            outer.run("mount", "-t", "tmpfs", "tmpfs", each)
        outer.run("mount", "-o", "remount,bind,ro", "/")
        (folder / "tmp").mkdir()
        variables = {"PATH": os.environ["PATH"], "HOME": folder, "TMPDIR": folder / "tmp"}
        pytest = [
            sys.executable,
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
            "-p",
            "no:hypothesispytest",
            "--durations=5",
            "tests/nodes",
            *options,
        ]
        return outer.start(*pytest, cwd=ROOT, env=variables | {"GANGLINE_NODES": folder}).wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
