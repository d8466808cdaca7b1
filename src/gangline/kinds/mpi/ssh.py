"""What lets `mpirun` reach its hosts: a shared key, a hostfile, and the variables that name it."""

from collections.abc import Iterable, Mapping

from gangline.kinds.mpi.api import Implementation
from gangline.lifecycle.job import Job
from gangline.model.actions import Create
from gangline.model.objects import Manifest
from gangline.model.resources import SECRET
from gangline.model.templates import append

HOSTFILE = "hostfile"
_FOLDER = "/etc/mpi"
_PRIVATE, _PUBLIC = "ssh-privatekey", "ssh-publickey"
_RETRIES = "-o ConnectionAttempts=10"


def key_secret(job: Job, name: str, labels: Mapping[str, str] = {}) -> Create:
    """If the job has one already, that stays."""
    key = job.world.ssh_key()
    body = {"type": "kubernetes.io/ssh-auth", "stringData": {_PRIVATE: key.private, _PUBLIC: key.public}}
    return job.create(SECRET, name, body, labels)


def mount_keys(
    pod: Manifest, container: Manifest, volume: str, secret: str, path: str, private_mode: int | None
) -> None:
    items = [
        {"key": _PRIVATE, "path": "id_rsa", **({} if private_mode is None else {"mode": private_mode})},
        {"key": _PUBLIC, "path": "id_rsa.pub"},
        {"key": _PUBLIC, "path": "authorized_keys"},
    ]
    append(pod, "volumes", [{"name": volume, "secret": {"secretName": secret, "items": items}}])
    append(container, "volumeMounts", [{"name": volume, "mountPath": path}])


def mount_hosts(
    pod: Manifest, container: Manifest, volume: str, config_map: str, modes: Mapping[str, int]
) -> None:
    items = [{"key": name, "path": name, "mode": mode} for name, mode in modes.items()]
    append(pod, "volumes", [{"name": volume, "configMap": {"name": config_map, "items": items}}])
    append(container, "volumeMounts", [{"name": volume, "mountPath": _FOLDER}])


def hostfile(implementation: Implementation, hosts: Iterable[str], slots: int) -> str:
    return "".join(
        f"{each} slots={slots}\n" if implementation == "OpenMPI" else f"{each}:{slots}\n" for each in hosts
    )


def launcher_variables(implementation: Implementation, slots: int) -> dict[str, str]:
    path = f"{_FOLDER}/{HOSTFILE}"
    match implementation:
        case "OpenMPI":
            return {
                "OMPI_MCA_orte_default_hostfile": path,
                "OMPI_MCA_plm_rsh_args": _RETRIES,
                "OMPI_MCA_orte_keep_fqdn_hostnames": "true",
                "OMPI_MCA_orte_set_default_slots": str(slots),
                # Open MPI 5 reads none of those, and would quietly run every rank on the launcher.
                "PRTE_MCA_prte_default_hostfile": path,
                "PRTE_MCA_plm_ssh_args": _RETRIES,
                "PRTE_MCA_prte_set_default_slots": str(slots),
            }
        case "Intel":
            return {
                "I_MPI_HYDRA_HOST_FILE": path,
                "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS": _RETRIES,
                "I_MPI_PERHOST": str(slots),
            }
        case "MPICH":
            return {"HYDRA_HOST_FILE": path, "HYDRA_LAUNCH_EXTRA_ARGS": _RETRIES}
