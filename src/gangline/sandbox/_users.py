"""Users other than root. A sandbox has one real user, to whom a nested namespace gives another number."""

import ctypes
import os
import subprocess
from functools import cache, partial
from pathlib import Path

_CLONE_NEWUSER = 0x10000000


@cache
def user_namespace(user: int) -> int:
    """The descriptor of a namespace in which the sandbox's root is `user`. It stays open.

    bubblewrap's own `--unshare-user` would come before its mounts, and could then neither mount /proc in a
    sandbox that root has started nor join a container's processes.
    """
    unshare = partial(ctypes.CDLL(None).unshare, _CLONE_NEWUSER)
    with subprocess.Popen(["/bin/sh", "-c", "read _"], stdin=subprocess.PIPE, preexec_fn=unshare) as holder:
        process = Path("/proc", str(holder.pid))
        (process / "uid_map").write_text(f"{user} 0 1")
        (process / "gid_map").write_text("0 0 1")
        return os.open(process / "ns/user", os.O_RDONLY)
