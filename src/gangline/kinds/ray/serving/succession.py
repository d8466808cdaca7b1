"""What an upgrade means for the two clusters, each of which is decided by itself."""

from gangline.kinds.ray.api import RAY_CLUSTER, RAY_SERVICE
from gangline.kinds.ray.serving.api import ServiceStatus
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Wait
from gangline.model.keys import STOP_FIRST, UPGRADE
from gangline.model.objects import Meta
from gangline.scheduling import REPLACED, Replacement


def stops_first(service: Meta) -> bool:
    return service.annotations.get(UPGRADE, "").strip().lower() == STOP_FIRST


def predecessor(cluster: Job) -> Replacement | None:
    """The active cluster, if this is the pending one. It is not stopped for room that a retired one has."""
    if not (service := cluster.owner(RAY_SERVICE)):
        return None
    status = service.object.status(ServiceStatus)
    if status.pending.name != cluster.name or not (active := service.child(RAY_CLUSTER, status.active.name)):
        return None
    clusters = [each for each in service.owned(RAY_CLUSTER) if not each.metadata.terminating]
    return Replacement(active.metadata.uid, stops_first(service.meta) and len(clusters) <= 2)


def why_stopped(cluster: Job) -> Wait | None:
    """An active cluster that was stopped first queues again only if the pending one loses its room."""
    if not (service := cluster.owner(RAY_SERVICE)) or not stops_first(service.meta):
        return None
    status = service.object.status(ServiceStatus)
    pending = service.child(RAY_CLUSTER, status.pending.name) if status.active.name == cluster.name else None
    if (
        pending
        and (record := service.record_of(RAY_CLUSTER, pending))
        and (record.grant or record.asking.nominated)
    ):
        return Wait(REPLACED, f"Its pods were stopped to make room for {status.pending.name}.")
    return None
