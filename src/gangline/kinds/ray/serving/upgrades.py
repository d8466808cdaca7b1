"""Which cluster is active and which pending, and how traffic moves from one to the other.

    no pending ──the spec takes a new cluster──► pending ──it runs the config──► it is the active one
         ▲                                          │
         └────────────the spec has moved on─────────┘

Behind a Gateway both ways out are taken in steps. Each step is stored in the status before it is acted on.
"""

from collections.abc import Generator, Mapping
from functools import partial
from itertools import count

from msgspec.structs import replace

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.ray.serving.api import WHOLE, Side
from gangline.kinds.ray.serving.health import Health, State
from gangline.kinds.ray.serving.service import Cluster, Service
from gangline.kinds.timers import passed
from gangline.model.actions import ConfirmAbsent, Effect, EmitEvent
from gangline.model.names import suffix
from gangline.model.objects import Object, seconds_of, timestamp

_Sides = tuple[Side, Side]


def next_sides(
    service: Service, health: Mapping[str, Health], routed: bool
) -> Generator[Effect, None, _Sides]:
    """The active and the pending. `routed` is whether requests arrive as the stored ones say."""
    job, active, pending = service.job, service.status.active, service.status.pending
    if active.name and not service.active:
        if not _exists(service, active.name):
            yield ConfirmAbsent(RAY_CLUSTER, job.meta.namespace, active.name)
        active = Side()
    if pending.name and not service.pending and (pending.traffic or _exists(service, pending.name)):
        pending = Side()  # It has been deleted, or its name is another's.

    if service.pending and _takes_over(service, service.pending, health):
        active, pending = yield from _promoted(service, pending)
    elif (old := service.active) and (new := service.pending) and service.steps:
        if sides := (yield from _in_steps(service, old, new, health, routed)):
            return sides
        active, pending = (
            (active, Side()) if is_abandoned(service) else (yield from _promoted(service, pending))
        )
    elif is_abandoned(service):
        pending = Side()

    if not pending.name and _needs_a_cluster(service, active):
        pending = Side(_new_name(service))
    return _outside_steps(service, active, pending)


def _outside_steps(service: Service, active: Side, pending: Side) -> _Sides:
    """The shares before the first step, or where none are taken. What has moved so far stays."""
    whole = WHOLE if service.gateway else None
    if pending.name and service.steps:
        pending = replace(pending, capacity=0, traffic=0)
    elif pending.name:
        pending = replace(pending, capacity=whole, traffic=pending.traffic if whole else None)
    if active.name and not pending.traffic:
        active = replace(active, capacity=whole, traffic=whole)
    return active, pending


def _takes_over(service: Service, pending: Cluster, health: Mapping[str, Health]) -> bool:
    """Whether it is to get all requests at once."""
    active = service.active
    if service.status.pending.traffic and pending.endpoints and health[pending.name].state is State.RUNNING:
        # Whatever the spec now says, requests do not stay with, or go back to, a cluster that fails them.
        if (
            not active
            or not active.endpoints
            or (health[active.name].state is State.FAILED and is_abandoned(service))
        ):
            return True
    if service.steps or is_abandoned(service) or service.capacity_of(pending) != WHOLE:
        return False
    # A first start shows what is wrong with its endpoints best with its Service in place.
    return _runs(pending, health) and bool(pending.endpoints or not (active and active.endpoints))


def _in_steps(
    service: Service, old: Cluster, new: Cluster, health: Mapping[str, Health], routed: bool
) -> Generator[Effect, None, _Sides | None]:
    """None once all requests have moved to the pending cluster or, if that is abandoned, back."""
    active, pending, goes_back = service.status.active, service.status.pending, is_abandoned(service)
    active = replace(active, capacity=service.capacity_of(old), traffic=WHOLE - (pending.traffic or 0))
    pending = replace(pending, capacity=service.capacity_of(new), traffic=pending.traffic or 0)
    if pending.traffic and not new.endpoints:  # It has been preempted, or has lost its head: begin again.
        return _outside_steps(service, active, pending)
    if goes_back and (active.traffic, active.capacity) == (WHOLE, WHOLE):
        return None
    gainer = old if goes_back else new
    step = partial(_step, service, serves=_runs(gainer, health) and bool(gainer.endpoints), routed=routed)
    if goes_back:
        return (yield from step(active, pending))
    moved = yield from step(pending, active)
    return moved and (moved[1], moved[0])


def is_abandoned(service: Service) -> bool:
    """Whether the spec no longer asks for the pending cluster."""
    if not service.status.pending.name:
        return False
    if service.active and (not service.upgrades or service.describes(service.active)):
        return True
    return bool(service.pending and not service.describes(service.pending))


def _runs(cluster: Cluster, health: Mapping[str, Health]) -> bool:
    return cluster.is_whole and health[cluster.name].state is State.RUNNING


def _needs_a_cluster(service: Service, active: Side) -> bool:
    cluster = service.clusters.get(active.name)
    return not cluster or (service.upgrades and not service.describes(cluster))


def _promoted(service: Service, pending: Side) -> Generator[Effect, None, _Sides]:
    message = f"RayCluster {pending.name} runs the config, and now gets all requests."
    yield EmitEvent(service.job.resource, service.job.meta, "Promoted", message, pending.name)
    return pending, Side()


def _step(
    service: Service, gaining: Side, losing: Side, serves: bool, routed: bool
) -> Generator[Effect, None, _Sides | None]:
    """One step: move traffic, shrink the losing side, or grow the other by the surge. None at the end."""
    options, now = service.steps, service.job.world.now
    assert options
    capacity, traffic = gaining.capacity or 0, gaining.traffic or 0
    due = seconds_of(gaining.migrated) + options.interval_seconds if gaining.migrated else 0
    if not (yield from passed(now, due)) or not routed:
        return gaining, losing
    if traffic < capacity:
        if serves:
            traffic, moved = min(traffic + options.step_size_percent, capacity), timestamp(now)
            gaining = replace(gaining, traffic=traffic, migrated=moved)
            losing = replace(losing, traffic=WHOLE - traffic, migrated=moved)
    elif capacity + (losing.capacity or 0) > WHOLE:
        losing = replace(losing, capacity=WHOLE - capacity)
    elif capacity < WHOLE:
        gaining = replace(gaining, capacity=min(capacity + options.max_surge_percent, WHOLE))
    else:
        return None
    return gaining, losing


def _exists(service: Service, name: str) -> bool:
    return service.job.world.get(RAY_CLUSTER, service.job.meta.namespace, name, Object) is not None


def _new_name(service: Service) -> str:
    meta, status = service.job.meta, service.status
    seed = f"{meta.uid} {meta.resource_version} {status.active.name} {status.pending.name}"
    return next(
        name for number in count() if not _exists(service, name := f"{meta.name}-{suffix(seed, number)}")
    )
