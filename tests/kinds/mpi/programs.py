"""Real Open MPI and OpenSSH, from conda-forge, as pods in the sandbox."""

import sys
from dataclasses import dataclass
from pathlib import Path

from tests.conda import fetched

_PORT = 2222
_KEYS = "/keys"
# As root, sshd would change to another user, and the sandbox has only one.
_USER = {"runAsUser": 1000}
# In the sandbox the mounted key is its user's own, and `ssh` refuses such a key if others can read it.
_WITH_A_PRIVATE_KEY = ["sh", "-ec", f'install -m 600 {_KEYS}/id_rsa /tmp/key; exec "$@"', "sh"]


@dataclass
class Programs:
    volumes: dict
    """For the sandbox."""
    worker: dict
    launcher: dict
    """It starts a rank in each slot. Each prints `rank 0 on HOST`, and the first `2 ranks sum to 3`."""
    ssh_auth_mount_path: str = _KEYS


async def open_mpi():
    prefix = await fetched("mpi", "openmpi 5.*", "openssh")
    sshd = [
        *(f"{prefix}/bin/sshd", "-De", "-f", "/dev/null", "-p", str(_PORT), "-h", "/tmp/key"),
        *("-o", f"AuthorizedKeysFile={_KEYS}/authorized_keys", "-o", "StrictModes=no", "-o", "PidFile=none"),
    ]
    ssh = f"{prefix}/bin/ssh -p {_PORT} -i /tmp/key -o StrictHostKeyChecking=no"
    program = Path(__file__).with_name("sum_ranks.py").read_text()
    mpirun = [
        *(f"{prefix}/bin/mpirun", "--prtemca", "plm_ssh_agent", ssh),
        *("--bind-to", "none"),  # Every worker would choose the host's first core.
        *(sys.executable, "-c", program, f"{prefix}/lib/libmpi.so"),
    ]

    def pod(words, **more):
        # The programs find their parts by this path.
        mounts = [{"name": "mpi", "mountPath": str(prefix), "readOnly": True}]
        container = {
            "command": [*_WITH_A_PRIVATE_KEY, *words],
            "securityContext": _USER,
            "volumeMounts": mounts,
        }
        return {
            "container": container | more,
            "volumes": [{"name": "mpi", "persistentVolumeClaim": {"claimName": "mpi"}}],
        }

    listening = {"tcpSocket": {"port": _PORT}, "periodSeconds": 1}
    return Programs({"mpi": prefix}, pod(sshd, readinessProbe=listening), pod(mpirun))
