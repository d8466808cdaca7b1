"""The kinds of job that Gangline serves, and what else their decisions read."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from gangline.health import api as health
from gangline.kinds.appwrapper import WRAPPABLE, app_wrappers
from gangline.kinds.array import JobArray
from gangline.kinds.builtin.batch_job import BatchJob
from gangline.kinds.jobset import JobSet
from gangline.kinds.mpi import MpiJob
from gangline.kinds.pods import POD_KINDS
from gangline.kinds.ray import RayCluster, RayCronJob, RayJob, RayService
from gangline.kinds.trainer import TrainJob
from gangline.kinds.training import TRAINING_JOBS
from gangline.lifecycle.kind import JobKind, Kind
from gangline.model import devices, resources
from gangline.model.definition import Definition
from gangline.model.disruptions import PodDisruptionBudget
from gangline.model.errors import GanglineError
from gangline.model.nodes import NodeView
from gangline.model.objects import Object, Owner, Stored
from gangline.model.pod_specs import PriorityClass, RuntimeClass
from gangline.model.pods import Pod
from gangline.model.volumes import Claim, PersistentVolume, StorageClass
from gangline.queues import api as kueue
from gangline.queues.checks import ADMISSION_CHECK
from gangline.queues.policy import QUEUE_POLICY
from gangline.queues.quota_trees import QUOTA_SUBTREE
from gangline.queues.reservations import RESERVATION

K = TypeVar("K", bound=Kind)

_RUN_BY_GANGLINE: tuple[JobKind, ...] = (
    RayCluster(),
    RayJob(),
    *TRAINING_JOBS,
    JobSet(),
    TrainJob(),
    MpiJob(),
)
_MAKING_RAYS = RayService(), RayCronJob()


def served_kinds(
    wrappable: Sequence[resources.Resource] = WRAPPABLE, only: Sequence[str] = ()
) -> tuple[Kind, ...]:
    """All, or `only` those of these names, which may be in any letter case and in the plural."""
    batch_job = BatchJob()
    everything = *_RUN_BY_GANGLINE, batch_job, *app_wrappers(wrappable, ()), *POD_KINDS, JobArray(())
    chosen = _chosen((*everything, *_MAKING_RAYS), only)

    def among(kinds: Iterable[K]) -> list[K]:
        return [kind for kind in kinds if kind.resource.kind in chosen]

    # Wrappers and arrays hold only the kinds that are served beside them.
    inner = among(_RUN_BY_GANGLINE)
    tasks = [kind.resource for kind in among((*inner, batch_job)) if not isinstance(kind, RayCluster)]
    return (
        *inner,
        *among((batch_job, *app_wrappers(wrappable, inner))),
        *(POD_KINDS if among(POD_KINDS) else ()),  # These work only together.
        *among((JobArray(tasks), *_MAKING_RAYS)),
    )


def _chosen(kinds: Sequence[Kind], only: Sequence[str]) -> set[str]:
    """The proper names of those that are asked for."""
    types = [kind.resource for kind in kinds]
    known = {name: each.kind for each in types for name in (each.kind.lower(), each.plural)}
    if unknown := [name for name in only if name.lower() not in known]:
        raise GanglineError(f"{unknown[0]} is not one of {', '.join(dict.fromkeys(known.values()))}.")
    chosen = {known[name.lower()] for name in only or known}
    for name, needed in ((each.resource.kind, each.needs.kind) for each in kinds if each.needs):
        if name in chosen and needed not in chosen:
            raise GanglineError(
                f"{name} needs {needed} too, or another operator would run those that it makes."
            )
    return chosen


KINDS = served_kinds()


def kind_of(api_version: str, name: str) -> Kind | None:
    """The kind of this name in this group, in any version."""
    like = Owner(api_version, name, "", "")
    return next((kind for kind in KINDS if kind.resource.names(like)), None)


def definitions(kinds: Iterable[Kind]) -> dict[str, Definition]:
    """The queues', NodeHealth and these kinds', by the name of their CRD."""
    everything = [*kueue.DEFINITIONS, health.DEFINITION]
    everything += (each for kind in kinds if kind.definition for each in (kind.definition, *kind.companions))
    return {str(each.resource): each for each in everything}


CONTEXT: Mapping[resources.Resource, type[Stored]] = {
    resources.POD: Pod,
    resources.NODE: NodeView,
    resources.NAMESPACE: Stored,
    resources.LIMIT_RANGE: Object,
    resources.RESOURCE_QUOTA: Object,
    resources.PRIORITY_CLASS: PriorityClass,
    resources.RUNTIME_CLASS: RuntimeClass,
    resources.VOLUME: PersistentVolume,
    resources.VOLUME_CLAIM: Claim,
    resources.STORAGE_CLASS: StorageClass,
    resources.DISRUPTION_BUDGET: PodDisruptionBudget,
    devices.SLICE: devices.Slice,
    devices.DEVICE_CLASS: devices.DeviceClass,
    devices.DEVICE_CLAIM: devices.DeviceClaim,
    devices.CLAIM_TEMPLATE: devices.ClaimTemplate,
    health.NODE_HEALTH: health.NodeHealth,
    kueue.WORKLOAD: Object,
    kueue.WORKLOAD_PRIORITY: kueue.WorkloadPriority,
    kueue.LOCAL_QUEUE: Object,
    kueue.CLUSTER_QUEUE: Object,
    kueue.COHORT: Object,
    kueue.FLAVOR: Object,
    kueue.TOPOLOGY: Object,
    QUEUE_POLICY: Object,
    RESERVATION: Object,
    ADMISSION_CHECK: Object,
    QUOTA_SUBTREE: Object,
}
"""Each with the view in which it is cached."""
