"""What a stop-first upgrade means for the two clusters, each of which is decided by itself."""

from gangline.kinds.ray.api import RAY_CLUSTER, RAY_SERVICE
from gangline.kinds.ray.serving.api import ServiceStatus
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Wait
from gangline.model.keys import STOP_FIRST, UPGRADE
from gangline.model.objects import Meta, Object
from gangline.scheduling import REPLACED


def stops_first(service: Meta) -> bool:
    return service.annotations.get(UPGRADE, "").strip().lower() == STOP_FIRST


def predecessor(cluster: Job) -> str:
    """The UID of the active cluster, if this is the pending one."""
    if (service := _stopping_first(cluster)) and (status := service.object.status(ServiceStatus)):
        if status.pending.name == cluster.name and (active := service.child(RAY_CLUSTER, status.active.name)):
            return active.metadata.uid
    return ""


def why_stopped(cluster: Job) -> Wait | None:
    """An active cluster that has lost its room does not compete for it with the pending one."""
    if (service := _stopping_first(cluster)) and (status := service.object.status(ServiceStatus)):
        if status.active.name == cluster.name and status.pending.name:
            return Wait(REPLACED, f"It stays stopped while RayCluster {status.pending.name} takes its place.")
    return None


def _stopping_first(cluster: Job) -> Job | None:
    if not (owner := cluster.meta.controller) or not RAY_SERVICE.names(owner):
        return None
    found = cluster.world.get(RAY_SERVICE, cluster.meta.namespace, owner.name, Object)
    if not found or found.metadata.uid != owner.uid or not stops_first(found.metadata):
        return None
    return Job.of(RAY_SERVICE, found, cluster.world)
