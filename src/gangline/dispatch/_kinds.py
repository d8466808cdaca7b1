"""The kinds that decide a job whose queue sends its jobs away. Each stands in front of the job's own."""

import contextlib
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gangline.dispatch._copies import ORIGIN, without_manager
from gangline.dispatch._fleet import Fleet
from gangline.dispatch._sending import Sending
from gangline.dispatch.state import Dispatch, is_left_to_dispatch
from gangline.kinds.pods.api import POD_GANG
from gangline.kinds.pods.roles import Role, leads_a_group, role_of
from gangline.kinds.ray.api import RAY_SERVICE
from gangline.lifecycle.checks import checks_of_queue, spec_of
from gangline.lifecycle.commands import Release, Remember, Stall, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind, Kind
from gangline.lifecycle.pod_sets import PodSetSpec, is_gated
from gangline.lifecycle.record import UnreadableRecord, Wait
from gangline.lifecycle.terms import leaf_of
from gangline.lifecycle.world import World
from gangline.model.actions import Effect
from gangline.model.errors import Invalid
from gangline.model.objects import Object, Stored, encoded
from gangline.model.pods import Pod
from gangline.model.resources import REPLICA_SET, STATEFUL_SET
from gangline.queues.api import DEFAULT_QUEUE, LOCAL_QUEUE, QUEUE_LABEL, LocalQueueSpec
from gangline.queues.checks import MULTIKUEUE

_KEPT = ("name", "path", "template", "pods", "child", "hosts", "own_device_claims")
"""The fields of a pod set that bear on its quota."""


def kind_for(kind: Kind, cached: Stored, world: World, fleet: Fleet) -> Kind:
    if not isinstance(kind, JobKind):
        return kind
    job = Job(kind.resource, Object(cached.metadata), cached.metadata.uid, world)
    try:
        record = job.record_of(kind.resource, job.object)
    except UnreadableRecord:
        return kind
    state = Dispatch.of(record)
    if record and (record.grant or record.outcome) and not state.cluster:
        return kind  # It has started here.
    check = _check_of(job, record.quota.queue if record and record.quota else _queue_of(job, kind, cached))
    ended_elsewhere = state.cluster and record and record.outcome
    if not (check or state.run or state.former or state.offered_to or ended_elsewhere):
        if record and isinstance(cached, Object) and is_left_to_dispatch(cached):
            return _Unsendable(
                kind, "Its managedBy leaves it to another cluster, and its queue sends no job away."
            )
        return kind if state == Dispatch() else _Recalled(kind)
    if isinstance(cached, Pod) and not state.cluster:
        if not is_gated(cached) or role_of(cached, world) is not Role.ALONE:
            return kind  # It has a node, or is part of another job.
    if obstacle := _why_unsendable(kind, cached):
        return _Unsendable(kind, f"Its queue sends jobs to other clusters, and {obstacle}.")
    return _Sent(kind, Sending(kind, check, fleet), state.ready)


def _queue_of(job: Job, kind: JobKind, cached: Stored) -> str:
    with contextlib.suppress(Invalid):  # The job's own decision reports that.
        if isinstance(cached, Object) and leaf_of(replace(job, object=cached), kind):
            return ""
    local = job.world.get(
        LOCAL_QUEUE, job.meta.namespace, job.meta.labels.get(QUEUE_LABEL) or DEFAULT_QUEUE, Object
    )
    return local.spec(LocalQueueSpec).cluster_queue if local else ""


def _check_of(job: Job, queue: str) -> str:
    return next(
        (each.name for each in checks_of_queue(job, queue) if spec_of(job, each.name, MULTIKUEUE)), ""
    )


def _why_unsendable(kind: Kind, cached: Stored) -> str:
    meta = cached.metadata
    if ORIGIN in meta.labels:
        return "it has been sent here by another"
    is_replica = meta.controller and REPLICA_SET.names(meta.controller)
    is_leader = isinstance(cached, Pod) and leads_a_group(cached)
    if kind.resource in (POD_GANG, STATEFUL_SET) or is_replica or is_leader:
        return "its pods belong to an object that would stay here; put that in an AppWrapper"
    if meta.controller and RAY_SERVICE.names(meta.controller):
        return "a RayService's traffic and its upgrades are bound to this cluster"
    if isinstance(cached, Object) and cached.spec(dict).get("clusterSelector"):
        return "it runs on a RayCluster that is not its own"
    return ""


class _Delegating(JobKind):
    """Leaves all to the job's own kind."""

    def __init__(self, own: JobKind) -> None:
        self._own = own
        self.resource, self.suspend_field = own.resource, own.suspend_field

    def job_of(self, cached: Stored, has_queue: bool, has_workload: bool) -> Object | None:
        if isinstance(cached, Object) and is_left_to_dispatch(cached):
            cached = replace(cached, raw_spec=encoded(without_manager(cached.spec(dict))))
        return self._own.job_of(cached, has_queue, has_workload)

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        return self._own.pod_sets(job)

    def step(self, job: Job, gang: Gang) -> Step:
        return self._own.step(job, gang)

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        return self._own.reject(job, error)

    def finalize(self, job: Job) -> Iterator[Effect]:
        return self._own.finalize(job)

    def priority(self, job: Object) -> int | None:
        return self._own.priority(job)

    def deadline(self, job: Job) -> int | None:
        return self._own.deadline(job)

    def pod_group(self, job: Object) -> None:
        return None


class _Sent(_Delegating):
    """Its pod sets cost quota here, and nothing else: all of them in full, since the worker sizes them."""

    def __init__(self, own: JobKind, sending: Sending, ready: bool) -> None:
        super().__init__(own)
        self._sending, self._ready = sending, ready

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        return [
            PodSetSpec(
                **{field: getattr(each, field) for field in _KEPT},
                count=each.count or each.later,
                elsewhere=True,
                awaited=not self._ready,
                dry_run=lambda spec: None,
            )
            for each in self._own.pod_sets(job)
        ]

    def step(self, job: Job, gang: Gang) -> Step:
        return self._sending.step(gang)


class _Unsendable(_Delegating):
    def __init__(self, own: JobKind, why: str) -> None:
        super().__init__(own)
        self._why = Wait("CannotBeSent", why, hopeless=True)

    def step(self, job: Job, gang: Gang) -> Step:
        yield from self._own.step(job, gang)
        yield from () if gang.record.outcome else [Stall(self._why)]


class _Recalled(_Delegating):
    """For one decision, of a job that has moved to a queue that keeps its jobs."""

    def step(self, job: Job, gang: Gang) -> Step:
        yield from (Remember(None, child=MULTIKUEUE), Release())
