"""A RayService's status. It keeps to upstream's fields, which are all that upstream's CRD stores."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.ray.layout import NODE_TYPE_LABEL
from gangline.kinds.ray.serving.api import ServiceStatus, Side
from gangline.kinds.ray.serving.health import Health, State
from gangline.kinds.ray.serving.serve import stored_config
from gangline.kinds.ray.serving.service import CONFIG_PATH, Cluster, Service
from gangline.kinds.ray.serving.sizes import grown_to
from gangline.kinds.ray.serving.traffic import why_closed
from gangline.kinds.ray.serving.upgrades import is_abandoned
from gangline.kinds.ray.serving.validation import ignored_in_service
from gangline.lifecycle.job import Job
from gangline.model import statuses
from gangline.model.actions import Effect, EmitEvent, SetStatus
from gangline.model.errors import Invalid
from gangline.model.keys import STOP_FIRST, UPGRADE
from gangline.model.objects import at, timestamp, to_manifest
from gangline.model.pod_failures import crashes_at_every_start
from gangline.model.statuses import NewCondition, stamped, unsupported

READY = "Ready"
UPGRADING = "UpgradeInProgress"
ROLLING_BACK = "RollbackInProgress"
SUSPENDING = "Suspending"
SUSPENDED = "Suspended"
HEALTHY = "ApplicationsHealthy"
ADMITTED = "Admitted"
STALLED = "Stalled"
"""Given while only an edit, to the service or to its queue, can bring it further."""
SUPPORTED = statuses.SUPPORTED

INITIALIZING = "Initializing"
TIMED_OUT = "InitializingTimeout"
INVALID = "ValidationFailed"

_EMPTY = ServiceStatus()


class _Trouble(Struct, frozen=True):
    reason: str
    message: str
    needs_an_edit: bool = False


def observed(service: Service, health: Mapping[str, Health], problem: Invalid | None) -> Iterator[Effect]:
    job, status = service.job, service.status
    serving = [service.active, service.pending if status.pending.traffic else None]
    endpoints = sum(len(each.endpoints) for each in serving if each)
    conditions = list(_conditions(service, health, endpoints, problem))
    stored = job.object.status(ServiceStatus)
    moved = _positions(stored) != _positions(status) or stored.observed_generation != job.meta.generation
    # Until Serve has answered, as after the controller's start, the stored status stands.
    if moved or all(each.state is not State.ASKED for each in health.values()):
        active, pending = (
            _described(service.clusters.get(e.name), e, health) for e in (status.active, status.pending)
        )
        yield from report(job, conditions, ServiceStatus(active, pending, num_serve_endpoints=endpoints))


def report(job: Job, conditions: Iterable[NewCondition], status: ServiceStatus = _EMPTY) -> Iterator[Effect]:
    old, stored = job.object.status(dict), job.object.status(ServiceStatus)
    said = stamped(old, job.world.now, conditions)
    new = to_manifest(replace(status, observed_generation=job.meta.generation)) | {"conditions": said}
    if any((each["type"], each["status"]) == (READY, "True") for each in said):
        new["serviceStatus"] = "Running"
    if new == {key: value for key, value in old.items() if key != "lastUpdateTime"}:
        return
    news = [each for each in said if each["reason"] != stored.said(each["type"]).reason]
    for each in news:
        if (each["type"], each["status"]) in ((STALLED, "True"), (ADMITTED, "False")):
            occasion = f"{job.meta.generation} {each['message']}"
            yield EmitEvent(
                job.resource, job.meta, each["reason"], each["message"], occasion, each["type"] == STALLED
            )
    same = _positions(stored) == _positions(status) and len(said) == len(stored.conditions)
    minor = same and not news and stored.observed_generation == job.meta.generation
    yield SetStatus(job.resource, job.meta, {**new, "lastUpdateTime": timestamp(job.world.now)}, minor)


def halted(reason: str, message: str) -> list[NewCondition]:
    """For a service that has no cluster, and wants none."""
    return [
        (READY, False, reason, message),
        (UPGRADING, False, reason, ""),
        (ROLLING_BACK, False, reason, ""),
    ]


def _positions(status: ServiceStatus) -> list[object]:
    return [(each.name, each.capacity, each.traffic) for each in (status.active, status.pending)]


def _described(cluster: Cluster | None, side: Side, health: Mapping[str, Health]) -> Side:
    if not cluster:
        return side
    told = health[cluster.name].applications
    return replace(
        side,
        application_statuses=side.application_statuses if told is None else told,
        ray_cluster_status=cluster.layout.job.object.status(dict),
    )


def _conditions(
    service: Service, health: Mapping[str, Health], endpoints: int, problem: Invalid | None
) -> Iterator[NewCondition]:
    active, pending, status = service.active, service.pending, service.status
    troubles = {each.name: _trouble(each, health[each.name]) for each in (active, pending) if each}
    coming = troubles.get(status.pending.name) or _Trouble(INITIALIZING, "")
    if problem:
        yield READY, False, INVALID, str(problem)
    else:
        yield READY, *_readiness(service, endpoints, troubles.get(status.active.name), coming)
    yield UPGRADING, *_upgrade(service, troubles, bool(problem))
    if active and pending and not problem and is_abandoned(service):
        message = f"Requests go back to RayCluster {active.name}."
        yield ROLLING_BACK, True, "DesiredClusterSpecChanged", message
    if current := active or pending:
        state = health[current.name]
        yield HEALTHY, state.state is State.RUNNING, state.state, state.message
    if (newest := pending or active) and newest.record:
        if wait := newest.record.wait:
            yield ADMITTED, newest.has_room, wait.reason, wait.message
        else:
            yield ADMITTED, newest.has_room, ADMITTED if newest.has_room else "Pending", ""
    if stall := next(_stalls(service, problem, troubles.get(newest.name) if newest else None), None):
        yield STALLED, True, stall.reason, stall.message
    if not problem:
        yield from unsupported(ignored_in_service(service))
    if status.said(SUSPENDED).type:
        yield SUSPENDED, False, "RayServiceResumed", ""


def _stalls(service: Service, problem: Invalid | None, of_newest: _Trouble | None) -> Iterator[_Trouble]:
    if problem:
        yield _Trouble(INVALID, str(problem))
    for each in service.job.world.rejections:
        yield _Trouble(
            "FailedCreate", f"The API server refuses its {each.action.resource.kind}: {each.message}"
        )
    if of_newest and of_newest.needs_an_edit:
        yield of_newest


def _trouble(cluster: Cluster, health: Health) -> _Trouble | None:
    """The first thing that keeps a cluster from serving."""
    record = cluster.record
    if record and record.wait and (not record.grant or (record.wait.refusal and not cluster.is_whole)):
        return _Trouble(record.wait.reason, record.wait.message, record.wait.hopeless)
    if not cluster.pods:
        return _Trouble(INITIALIZING, "Its pods have yet to be made.")
    if health.needs_an_edit or (record and record.started and health.state is not State.RUNNING):
        return _Trouble(health.state, health.message, health.needs_an_edit)
    if not (record and record.started):
        if record and record.failure and crashes_at_every_start(cluster.pods):
            return _Trouble("CrashLoop", f"It crashes at every start. {record.failure}", True)
        troubled = next((each for each in cluster.pods if each.troubled and not each.all_running), None)
        return _Trouble(
            INITIALIZING, f"Its pods are starting{f': {troubled.account()}' if troubled else ''}."
        )
    if not cluster.is_whole:
        return _Trouble(INITIALIZING, "Its workers are starting.")
    if not cluster.endpoints:
        config, port = stored_config(cluster), cluster.layout.serve_port()
        if config and (other := at(config.config, ("http_options", "port"))) not in (None, port):
            remedy = f"give the containers a port named serve, with containerPort {other}"
            return _Trouble("WrongPort", f"Serve listens on port {other}, and not on {port}: {remedy}.", True)
        return _Trouble(
            INITIALIZING, f"No pod that may take requests has a proxy that answers on port {port}."
        )
    return None


def _readiness(
    service: Service, endpoints: int, trouble: _Trouble | None, coming: _Trouble
) -> tuple[bool, str, str]:
    if not (active := service.active):
        was = service.status.said(READY).reason
        has_served = was in ("NonZeroServeEndpoints", "ZeroServeEndpoints")
        return False, "ZeroServeEndpoints" if has_served else INITIALIZING, coming.message
    if not endpoints:
        return False, "ZeroServeEndpoints", trouble.message if trouble else ""
    if not service.status.said(READY).holds and (closed := why_closed(service)):
        return False, INITIALIZING, closed
    message = f"{endpoints} of its pods take{'s' * (endpoints == 1)} requests."
    workers = (each for each in active.pods if each.metadata.labels.get(NODE_TYPE_LABEL) == "worker")
    if any(each.all_running and not each.ready for each in workers):
        message += " A worker that holds no replica has no proxy, and so is not Ready; that is no failure."
    return True, "NonZeroServeEndpoints", message


def _upgrade(
    service: Service, troubles: Mapping[str, _Trouble | None], invalid: bool
) -> tuple[bool, str, str]:
    active, side = service.active, service.status.pending
    if not active:
        return False, INITIALIZING, ""
    if not side.name:
        ignored = not invalid and not service.describes(active)
        message = f"An edit to {CONFIG_PATH} takes a new cluster, which upgradeStrategy None rules out."
        return False, "NoPendingCluster", message if ignored else ""
    goes_back = not invalid and is_abandoned(service)
    words = [
        f"RayCluster {side.name} is {'to give way again to' if goes_back else 'to replace'} {active.name}."
    ]
    if side.traffic is not None:
        words += (
            f"It has {side.traffic}% of the requests, and {side.capacity}% of the capacity.",
            why_closed(service),
        )
    if trouble := troubles.get(active.name if goes_back else side.name):
        words.append(trouble.message)
    record = service.pending.record if service.pending else None
    if record and not record.grant and record.wait and record.wait.refusal and active.has_room:
        words += _ways_to_fit(service)
    return True, "BothActivePendingClustersExist", " ".join(filter(None, words))


def _ways_to_fit(service: Service) -> Iterator[str]:
    grown = grown_to(service)
    if any(
        grown.get(each.group_name, 0) > each.min_replicas
        for each in service.spec.ray_cluster_config.worker_group_specs
    ):
        yield "It asks for as many workers as the old cluster has grown to, up to maxReplicas."
    if service.stops_first:
        yield "The old cluster serves on, since to stop it would not let the new one start."
    else:
        yield "The old cluster serves meanwhile. To stop it first, and accept downtime,"
        yield f"annotate the service {UPGRADE}: {STOP_FIRST}."
