"""Namespaces and cgroups of our own, which keep kubelets away from the machine and from each other."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_KINDS = ("--mount", "--net", "--uts", "--ipc", "--cgroup")
_JOIN = 'while [ "$1" != -- ]; do echo 0 > "$1/cgroup.procs"; shift; done; shift; exec "$@"'
_PAUSE = 'echo; read mapped; exec "$@"'


def hierarchies():
    """This process's cgroup in each hierarchy of version 1, by the hierarchy's controllers."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {names: _mount_point(names) / path[1:] for _, names, path in lines if names}


def _mount_point(controllers):
    return _CGROUPS / controllers.removeprefix("name=")


@contextlib.contextmanager
def _child_cgroups(name):
    folders = [own / name for own in hierarchies().values()]
    try:
        for folder in folders:
            folder.mkdir()
            for setting in ("cpuset.cpus", "cpuset.mems"):
                if (folder / setting).exists():
                    (folder / setting).write_text((folder.parent / setting).read_text())
        yield folders
    finally:
        for folder in folders:
            for each, _, _ in os.walk(folder, topdown=False):
                while Path(each, "tasks").read_text():  # Killed, and not yet gone.
                    time.sleep(0.1)
                Path(each).rmdir()


class Machine:
    """What seems a machine of its own to the programs in it. They all end with it."""

    def __init__(self, holder, cgroups, own_users):
        self.pid = holder.pid
        kinds = [*_KINDS, f"--pid=/proc/{self.pid}/ns/pid_for_children", *["--user"] * own_users]
        self._enter = ["sh", "-ec", _JOIN, "sh", *cgroups, "--", "nsenter", f"--target={self.pid}", *kinds]

    def start(self, *words, cwd="/", **options):
        return subprocess.Popen([*self._enter, f"--wdns={cwd}", *words], process_group=0, **options)

    def run(self, *words, **options):
        process = self.start(*words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
        output = process.communicate()[0]
        assert process.returncode == 0, f"{' '.join(map(str, words))}: {output}"
        return output

    def bind(self, source, target):
        self.run("mount", "--bind", source, target)

    def _mount_kernel_files(self):
        # Its root is the real uid 0, which the kernel would let change any setting.
        for each in ("/proc/sys/net", "/proc/sys"):
            self.run("mount", "--rbind", each, each)
        self.run("mount", "-o", "remount,bind,ro", "/proc/sys")
        self.run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
        self.run("mount", "-t", "tmpfs", "tmpfs", _CGROUPS)
        for names in hierarchies():
            options = f"none,{names}" if names.startswith("name=") else names
            self.run("mount", "--mkdir", "-t", "cgroup", "-o", options, "cgroup", _mount_point(names))
        self.run("ip", "link", "set", "lo", "up")


def stop(process):
    """End what `Machine.start` began, but not what has left its process group."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextlib.contextmanager
def machine(name, init="tini-static", own_users=False):
    """Beneath this process's cgroup, with no network. It ends with this process, even if that is killed."""
    with _child_cgroups(name) as cgroups:
        words = [
            *("sh", "-ec", _JOIN, "sh", *cgroups, "--"),
            *["unshare", "--user"] * own_users,
            *("sh", "-ec", _PAUSE, "sh", "setpriv", "--pdeathsig=KILL"),
            *("unshare", *_KINDS, "--pid", "--kill-child", "--mount-proc"),
            *(init, "--", "sh", "-c", "echo; exec sleep infinity"),
        ]
        pipe = subprocess.PIPE
        with subprocess.Popen(words, stdin=pipe, stdout=pipe, process_group=0) as holder:
            try:
                assert holder.stdout.readline(), "cannot enter a cgroup and a user namespace"
                if own_users:  # Only a process outside may map more than its own id.
                    for each in ("uid_map", "gid_map"):
                        Path(f"/proc/{holder.pid}", each).write_text("0 0 65536")
                holder.stdin.write(b"\n")
                holder.stdin.flush()
                assert holder.stdout.readline(), "cannot make namespaces"
                made = Machine(holder, cgroups, own_users)
                made._mount_kernel_files()
                yield made
            finally:
                stop(holder)
