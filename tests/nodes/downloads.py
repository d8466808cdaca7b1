"""All that the cluster needs from the network, fetched before it is cut off. Nothing is installed."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from gangline.sandbox._binaries import binaries
from tests.conda import fetched

ROOT = Path(__file__).parents[2]

_FOR_NODES = ("containerd", "runc", "containernetworking-plugins", "iptables", "nftables", "conntrack")
_FOR_US = ("buildah", "iproute2", "tini")
_FOR_IMAGES = ("libc6", "libgcc-s1", "libstdc++6", "libtinfo6", "bash", "busybox-static", "netbase")


async def download(folder):
    """Fills it with `kubernetes`, `coredns`, `python`, `wheels`, and Debian's `tools` and `base`."""
    folder.mkdir()
    (folder / "kubernetes").symlink_to(await binaries())
    (folder / "coredns").symlink_to(await fetched("coredns", "coredns") / "bin/coredns")
    (folder / "python").symlink_to(await fetched("python-3.12", "python 3.12.*", "pip"))
    _debian(folder)
    _wheels(folder)


def _debian(folder):
    state = folder / "apt"
    for each in ("lists/partial", "archives/partial", "base"):
        (state / each).mkdir(parents=True)
    options = {
        "Dir::State::lists": state / "lists",
        "Dir::Cache": state,
        "APT::Sandbox::User": "root",
        "APT::Install-Recommends": "false",
    }
    apt = ["apt-get", "-qq", *(f"-o={key}={value}" for key, value in options.items())]
    subprocess.run([*apt, "update"], check=True)
    # With whatever they depend on that this machine lacks.
    subprocess.run([*apt, "install", "--download-only", "--reinstall", *_FOR_NODES, *_FOR_US], check=True)
    subprocess.run([*apt, "download", *_FOR_IMAGES], check=True, cwd=state / "base")
    _unpack((state / "archives").glob("*.deb"), folder / "tools")
    _unpack((state / "base").glob("*.deb"), folder / "base")
    for name in ("iptables", "ip6tables"):  # As update-alternatives would.
        for ending in ("", "-save", "-restore"):
            (folder / "tools/usr/sbin" / (name + ending)).symlink_to("xtables-nft-multi")


def _unpack(packages, root):
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(Path("usr", name))
    for package in packages:
        files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
        subprocess.run(["tar", "-x", "--keep-directory-symlink", "-C", root], input=files, check=True)


def _wheels(folder):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = [*project["project"]["dependencies"], *project["build-system"]["requires"]]
    pip = [sys.executable, "-m", "pip", "--python", folder / "python/bin/python"]
    words = ["download", "-qq", "--dest", folder / "wheels", *wanted, f"ray[serve]=={version('ray')}"]
    subprocess.run([*pip, *words], check=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
