"""What stands in for every image: the host's programs and this Python, read-only, and a few files."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gangline.sandbox._dns import resolver_config
from gangline.sandbox._services import full_name
from gangline.sandbox._views import Pod

HOME = "/home/ray"
"""Where Ray's own images have it, so that manifests written for them find their files under `~`."""

RAY_MARKER = "ray_bootstrap_config.yaml"
"""Unless a file of this name is in its home, a Ray head asks the clouds' metadata addresses who it is."""

WHEELS = "/.sandbox/wheels"

_PYTHON_FOLDERS = tuple(dict.fromkeys([sysconfig.get_path("scripts"), str(Path(sys.executable).parent)]))
_LINKS = "/.sandbox/bin"
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SYSTEM = ("bin", "sbin", "lib", "lib32", "lib64", "libx32", "usr", "opt", "nix", "sys")
# Not the host's shell profiles, which would reset PATH in a login shell.
_SETTINGS = (
    *("alternatives", "ca-certificates", "crypto-policies", "fonts", "ld.so.cache", "localtime"),
    *("mime.types", "os-release", "pki", "protocols", "python3", "services", "ssl"),
)
_FOR_SHARED_CORES = {
    # A raylet often calls its object store before that listens, and by default then sleeps for 1 s.
    "RAY_raylet_client_connect_timeout_milliseconds": "100",
    "RAY_raylet_client_num_connect_attempts": "100",
    # By default OpenBLAS's idle threads spin for a while, in every process that imports numpy.
    "OPENBLAS_THREAD_TIMEOUT": "16",
}


@cache
def host_paths() -> list[Path]:
    """The parts of the host that a container sees."""
    system = [Path("/", name) for name in _SYSTEM] + [Path("/etc", name) for name in _SETTINGS]
    package = Path(__file__).parents[1]  # An editable install may lie outside sys.path.
    python = [*map(Path, (sys.prefix, sys.base_prefix, *sys.path)), *_hops(Path(sys.executable)), package]
    paths = {*system, *python, *(path.resolve() for path in python)} - {Path("/")}
    return sorted(path for path in paths if path.exists())


def _hops(link: Path) -> Iterator[Path]:
    yield link.parent
    if link.is_symlink():
        yield from _hops(Path(os.path.normpath(link.parent / link.readlink())))


def search_path(wanted: str = _SYSTEM_PATH) -> str:
    """A manifest's PATH describes its image, so this Python goes ahead of it."""
    return ":".join(dict.fromkeys([*_PYTHON_FOLDERS, _LINKS, *wanted.split(":")]))


def variables() -> dict[str, str]:
    # Packages installed with --user are found through the home, and a pod has another.
    user = {"PYTHONUSERBASE": site.getuserbase()} if site.getusersitepackages() in sys.path else {}
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": WHEELS}
    return {"HOME": HOME, "LANG": "C.UTF-8", "PATH": _SYSTEM_PATH, **user, **offline, **_FOR_SHARED_CORES}


def unpack(root: Path, pod: Pod, address: str, user: int) -> None:
    """Fill the folder that will be a container's root."""
    names = f"{full_name(pod)} {pod.hostname}" if pod.spec.subdomain else pod.hostname
    aliases = "".join(f"{each.ip} {' '.join(each.hostnames)}\n" for each in pod.spec.host_aliases)
    users = {0: "root"} | ({user: "ray"} if user else {})
    files = {
        "hostname": f"{pod.hostname}\n",
        "hosts": f"127.0.0.1 localhost\n{address} {names}\n{aliases}",
        "resolv.conf": resolver_config(pod.metadata.namespace, pod.spec.dns_config.get("searches", ())),
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "passwd": "".join(f"{name}:x:{number}:0:{name}:{HOME}:/bin/sh\n" for number, name in users.items()),
        "group": "root:x:0:\n",
    }
    for folder in ("/etc", "/run", "/tmp", "/var/tmp", HOME, _LINKS):
        (root / folder[1:]).mkdir(parents=True)
    for name, text in files.items():
        (root / "etc" / name).write_text(text)
    (root / "var/run").symlink_to("../run")
    (root / _LINKS[1:] / "python").symlink_to(sys.executable)  # A system Python may be only `python3`.
