"""What a runtime's `mlPolicy` tells each framework of its peers."""

import math

from gangline.kinds.mpi import ssh
from gangline.kinds.trainer.api import LAUNCHER, NODE, MlPolicy, Mpi, Torch, Trainer
from gangline.kinds.trainer.draft import Draft, container_of, pod_of, resize
from gangline.lifecycle.demand import MAX_PODS
from gangline.model.errors import Invalid, require
from gangline.model.objects import Manifest, at, read
from gangline.model.pod_failures import COMPLETION_INDEX
from gangline.model.pods import Container
from gangline.model.quantities import CPU, Amounts, amount, amounts, gpu_count
from gangline.model.templates import Variables, append, from_field, set_variables

_PORT = 29500
_INDEX = from_field(f"metadata.annotations['{COMPLETION_INDEX}']")


def key_name(job: str) -> str:
    return f"{job}-mpi-ssh-auth"


def hostfile_name(job: str) -> str:
    return f"{job}-mpi-hostfile"


def apply(draft: Draft, job: str, policy: MlPolicy, trainer: Trainer, nodes: int) -> str:
    """Returns the hostfile, under MPI."""
    named = [each for each in (policy.torch, policy.mpi, policy.jax, policy.xgboost) if each is not None]
    if len(named) > 1:
        raise draft.fault("its mlPolicy names several frameworks")
    require(nodes <= MAX_PODS, "spec.trainer.numNodes", f"the limit is {MAX_PODS:,}")
    domain = at(draft.manifest, ("spec", "network", "subdomain")) or job
    if policy.mpi:
        return _mpi(draft, job, domain, policy.mpi, trainer, nodes)
    if not named or not (entry := draft.of_step("trainer")):
        return ""
    node, first = draft.main(entry, NODE), f"{job}-{entry['name']}-0-0.{domain}"
    gpus, variables = gpu_count(_requests(node)), dict[str, str | Manifest]()
    if policy.torch:
        cpus = max(1, math.ceil(_requests(node).get(CPU, 0) / amount(CPU, 1)))
        variables["PET_NNODES"] = str(nodes)
        variables["PET_NPROC_PER_NODE"] = str(trainer.num_proc_per_node or ("auto" if gpus else cpus))
        variables |= {"PET_NODE_RANK": _INDEX, "PET_MASTER_ADDR": first, "PET_MASTER_PORT": str(_PORT)}
        _inject(draft, policy.torch, variables)
    elif policy.jax is not None:
        variables |= {"JAX_NUM_PROCESSES": str(nodes), "JAX_PROCESS_ID": _INDEX}
        variables["JAX_COORDINATOR_ADDRESS"] = f"{first}:{_PORT}"
    else:
        variables |= {"DMLC_TRACKER_URI": first, "DMLC_TRACKER_PORT": str(_PORT), "DMLC_TASK_ID": _INDEX}
        variables["DMLC_NUM_WORKER"] = str(nodes * (gpus or 1))
    _set_reserved(node, variables, trainer)
    if all(each.container_port != _PORT for each in read(node, Container).ports):
        append(node, "ports", [{"containerPort": _PORT}])
    return ""


def _requests(container: Manifest) -> Amounts:
    resources = read(container, Container).resources
    return amounts({**resources.limits, **resources.requests})


def _set_reserved(container: Manifest, variables: Variables, trainer: Trainer) -> None:
    """Raises `Invalid` if the job gives one of these variables itself."""
    for index, name in enumerate(each.get("name") for each in trainer.env):
        if name in variables:
            raise Invalid(f"spec.trainer.env[{index}]", f"{name} is set by the runtime's mlPolicy")
    set_variables(container, variables)


def _inject(draft: Draft, torch: Torch, variables: Variables) -> None:
    for target in torch.env_injection.targets:
        for name in target.container_names:
            entry = draft.named(target.job_name)
            if not (container := entry and container_of(entry, name, ("containers", "initContainers"))):
                raise draft.fault(f"its envInjection names {target.job_name}/{name}, which is no container")
            set_variables(container, variables)


def _mpi(draft: Draft, job: str, domain: str, mpi: Mpi, trainer: Trainer, nodes: int) -> str:
    if not (launcher := draft.named(LAUNCHER)) or not (workers := draft.named(NODE)):
        raise draft.fault(f"MPI needs entries named {LAUNCHER} and {NODE}")
    others = nodes - mpi.run_launcher_as_node
    resize(launcher, 1)
    resize(workers, others or 1)
    workers["replicas"] = int(others > 0)
    gpus = gpu_count(_requests(draft.main(workers, NODE)))
    slots = trainer.num_proc_per_node or (
        max(gpus, 1) if mpi.num_proc_per_node == 1 else mpi.num_proc_per_node
    )
    for entry in (launcher, workers):
        places = pod_of(entry), draft.main(entry, NODE)
        ssh.mount_keys(*places, "mpi-ssh-auth", key_name(job), mpi.ssh_auth_mount_path, 0o640)
    container = draft.main(launcher, NODE)
    ssh.mount_hosts(pod_of(launcher), container, "mpi-hostfile", hostfile_name(job), {ssh.HOSTFILE: 0o444})
    _set_reserved(container, ssh.launcher_variables("OpenMPI", slots), trainer)
    hosts = [
        *[f"{LAUNCHER}-0-0"] * mpi.run_launcher_as_node,
        *(f"{NODE}-0-{index}" for index in range(others)),
    ]
    return ssh.hostfile("OpenMPI", (f"{job}-{each}.{domain}" for each in hosts), slots)
