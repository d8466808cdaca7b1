"""Which cluster is active and which pending, and how traffic moves from one to the other.

    no pending ──the spec takes a new cluster──► pending ──it runs the config──► it is the active one
         ▲                                          │
         └────────────the spec has moved on─────────┘

Behind a Gateway both ways out are taken in steps. Each step is stored in the status before it is acted on.
"""

from collections.abc import Generator, Mapping
from itertools import count

from msgspec.structs import replace

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.ray.serving.api import WHOLE, Side, UpgradeOptions
from gangline.kinds.ray.serving.serve import Health, State
from gangline.kinds.ray.serving.service import Cluster, Service
from gangline.model.actions import ConfirmAbsent, Effect, EmitEvent, RequeueAt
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
    options = service.gateway if service.active and not service.stops_first else None

    if is_abandoned(service):
        if options and service.active and service.pending and (pending.traffic or active.capacity != WHOLE):
            serves = can_serve(service.active, health)
            if sides := (
                yield from _step(_behind_gateway(active), pending, options, serves, routed, job.world.now)
            ):
                return sides
        pending = Side()
    elif service.pending and options:
        serves = can_serve(service.pending, health)
        shares = replace(pending, capacity=service.capacity_of(service.pending), traffic=pending.traffic or 0)
        if sides := (
            yield from _step(shares, _behind_gateway(active), options, serves, routed, job.world.now)
        ):
            return sides[::-1]
        active, pending = yield from _promoted(service, pending)
    elif service.pending and service.capacity_of(service.pending) == WHOLE:
        # A first start shows what is wrong with its endpoints best with its Service in place.
        replaces_one = bool(service.active and service.active.endpoints)
        if can_serve(service.pending, health, needs_endpoints=replaces_one):
            active, pending = yield from _promoted(service, pending)

    if not pending.name and _needs_a_cluster(service, active):
        pending = Side(_new_name(service), *((0, 0) if options else ()))
    elif not options and pending.name:  # What a Gateway has moved so far stays, until all is.
        pending = replace(pending, capacity=WHOLE if service.gateway else None)
    if active.name and not (service.gateway and pending.traffic):
        whole = WHOLE if service.gateway else None
        active = replace(active, capacity=whole, traffic=whole)
    return active, pending if service.gateway else replace(pending, traffic=None)


def is_abandoned(service: Service) -> bool:
    """Whether the spec no longer asks for the pending cluster."""
    if not service.status.pending.name:
        return False
    if service.active and (not service.upgrades or service.describes(service.active)):
        return True
    return bool(service.pending and not service.describes(service.pending))


def can_serve(cluster: Cluster, health: Mapping[str, Health], needs_endpoints: bool = True) -> bool:
    whole = bool(cluster.record and cluster.record.started)
    return (
        whole
        and health[cluster.name].state is State.RUNNING
        and (bool(cluster.endpoints) or not needs_endpoints)
    )


def _needs_a_cluster(service: Service, active: Side) -> bool:
    cluster = service.clusters.get(active.name)
    return not cluster or (service.upgrades and not service.describes(cluster))


def _promoted(service: Service, pending: Side) -> Generator[Effect, None, _Sides]:
    message = f"RayCluster {pending.name} runs the config, and now gets all requests."
    yield EmitEvent(service.job.resource, service.job.meta, "Promoted", message, pending.name)
    return pending, Side()


def _behind_gateway(active: Side) -> Side:
    return replace(active, capacity=WHOLE, traffic=WHOLE) if active.capacity is None else active


def _step(
    gaining: Side, losing: Side, options: UpgradeOptions, serves: bool, routed: bool, now: float
) -> Generator[Effect, None, _Sides | None]:
    """None once all has moved. Their capacities never pass the whole by more than the surge."""
    capacity, traffic = gaining.capacity or 0, gaining.traffic or 0
    due = seconds_of(gaining.migrated) + options.interval_seconds if gaining.migrated else 0
    if not routed or now < due:
        yield from [RequeueAt(due)] if now < due else ()
    elif traffic < capacity:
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
