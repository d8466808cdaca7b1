"""Real Open MPI and OpenSSH, from conda-forge, as the containers of an MPIJob in the sandbox."""

import sys
from dataclasses import dataclass
from pathlib import Path

from tests.conda import fetched

_PORT = 2222
# Only here is the key's mode 0600, which ssh demands of a key that its user owns, as in the sandbox.
_KEYS = "/root/.ssh"
# As root, sshd would change to another user, and the sandbox has only one.
_USER = {"runAsUser": 1000}


@dataclass
class Programs:
    options: dict
    """For `installed`."""
    ssh_auth_mount_path: str
    worker: dict
    launcher: dict
    """Starts a rank in each slot. Each prints `rank 0 on HOST`, and the first `2 ranks sum to 3`."""


async def open_mpi():
    prefix = await fetched("mpi", "openmpi 5.*", "openssh")
    sshd = [
        *(f"{prefix}/bin/sshd", "-De", "-f", "/dev/null", "-p", str(_PORT), "-h", f"{_KEYS}/id_rsa"),
        *("-o", f"AuthorizedKeysFile={_KEYS}/authorized_keys", "-o", "StrictModes=no", "-o", "PidFile=none"),
    ]
    ssh = f"{prefix}/bin/ssh -p {_PORT} -i {_KEYS}/id_rsa -o StrictHostKeyChecking=no"
    program = Path(__file__).with_name("sum_ranks.py").read_text()
    mpirun = [
        *(f"{prefix}/bin/mpirun", "--prtemca", "plm_ssh_agent", ssh),
        *("--bind-to", "none"),  # Every worker would choose the host's first core.
        *(sys.executable, "-c", program, f"{prefix}/lib/libmpi.so"),
    ]
    return Programs(
        options={"workdir": prefix},  # The programs find their parts by this path, so pods must see it.
        ssh_auth_mount_path=_KEYS,
        worker={"command": sshd, "securityContext": _USER, "readinessProbe": {"tcpSocket": {"port": _PORT}}},
        launcher={"command": mpirun, "securityContext": _USER},
    )
