"""A pod as a job: by itself, or with its workers if it leads a group of a LeaderWorkerSet."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.builtin.table import LEADER_WORKER_SET, Template
from gangline.kinds.ownership import pods_controlled_by
from gangline.kinds.pods import members
from gangline.kinds.pods.api import POD_GANG
from gangline.kinds.pods.gang import gang_for
from gangline.kinds.pods.roles import (
    ENROLLED,
    LWS_NAME,
    Role,
    leads_a_group,
    may_queue,
    role_of,
    title_of_owner,
)
from gangline.kinds.timers import passed
from gangline.lifecycle.commands import Finish, Release, Remember, Step
from gangline.lifecycle.devices import demand_of
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import POD_SET_LABEL, PodSetSpec, is_gated, other_gates
from gangline.lifecycle.record import Outcome, Wait
from gangline.lifecycle.slots import SLOT_ANNOTATION, SlotRef
from gangline.model.actions import ConfirmAbsent, Delete, Update
from gangline.model.association import JOB_LABEL
from gangline.model.objects import Object, Stored, at, read, timestamp
from gangline.model.pods import Pod, PodSpec
from gangline.model.quantities import is_extended
from gangline.model.resources import JOB, POD, STATEFUL_SET
from gangline.queues.api import (
    CLOSED_UNTIL,
    DEFAULT_QUEUE,
    LOCAL_QUEUE,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    WORKLOAD,
)
from gangline.queues.policy import USER
from gangline.queues.workloads import workload_name

_CLOSED_FOR = 60
"""Seconds past a reclaimed pod's grace period, in which the job that it made room for is bound."""
_LONGEST_GRACE = 3600
_TO_BE_ENFORCED = 1
"""Seconds in which the API server's admission policy learns that the queue is closed."""
_NOT_BOUND = Wait(
    "Unqueued", "It was made without a gate, and is charged once kube-scheduler gives it a node."
)
_GROUP_UNKNOWN = Wait(
    "WaitingForPods", "Its LeaderWorkerSet, which says how large its group is, is not there."
)
_SIZE_OF_A_POD = (
    "containers",
    "initContainers",
    "resources",
    "overhead",
    "resourceClaims",
    "priorityClassName",
)


class _Memory(Struct, frozen=True):
    owner: str
    """As KIND/NAME, for lists of jobs and for history."""


class QueuedPod(members.ExistingPods):
    resource = POD
    reads = (STATEFUL_SET, LEADER_WORKER_SET)
    makes = (POD_GANG,)

    def job_of(self, cached: Stored, has_queue: bool, has_workload: bool) -> Object | None:
        assert isinstance(cached, Pod)
        meta = cached.metadata
        waited = ENROLLED in meta.labels or is_gated(cached)
        if not has_workload and not ((waited or has_queue) and may_queue(cached)):
            return None
        if not waited or not (is_gated(cached) or SlotRef.of(meta)):
            # No mistake in a label may keep it from being charged.
            labels = {key: meta.labels[key] for key in (QUEUE_LABEL, PRIORITY_LABEL) if key in meta.labels}
            meta = replace(meta, labels=labels, annotations={USER: meta.annotations.get(USER, "")})
        return Object(replace(meta, owner_references=()))  # Its role says whether an owner's grant covers it.

    def serves(self, job: Object) -> bool:
        """For a client, which cannot tell of a pod that has no gate until the controller has labelled it."""
        if holder := job.metadata.labels.get(JOB_LABEL):
            return holder == job.metadata.uid
        return is_gated(pod := Pod(job.metadata, job.spec(PodSpec))) and may_queue(pod)

    def finishes(self, job: Object) -> bool:
        return job.spec(PodSpec).restart_policy != "Always"

    def deadline(self, job: Job) -> int | None:
        return None if leads_a_group(pod := _pod(job)) else pod.spec.active_deadline_seconds

    def finalize(self, job: Job) -> Iterator[Update]:
        return job.hold_deletion(members.KUEUES_FINALIZER, False)

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        pod = _pod(job)
        if (role := role_of(pod, job.world)) not in (Role.ALONE, Role.UNQUEUED) or _is_stranded(job, pod):
            return []
        template, leads = members.template_of(pod), role is Role.ALONE and leads_a_group(pod)
        if role is Role.UNQUEUED:
            template = {
                "spec": {key: value for key, value in template["spec"].items() if key in _SIZE_OF_A_POD}
            }
        own = replace(
            members.pod_set(job, "leader" if leads else "main", "", template, int(not pod.ended)),
            like=pod,
            unqueued=role is Role.UNQUEUED and _is_counted(job, pod),
            replica=title_of_owner(pod.metadata).startswith(("deployment/", "replicaset/")),
            # With no peers to hold up, it may take as long as it likes to become ready.
            awaited=leads or not pod.spec.node_name,
        )
        if role is Role.UNQUEUED and not own.unqueued:
            return []
        return [own, *(_workers(job, pod) if leads and not pod.ended else ())]

    def own_outcome(self, cached: Stored) -> Outcome | None:
        # A pod that is told to stop may exit with any code, and one of a group speaks only for itself.
        if not isinstance(cached, Pod) or not cached.ended:
            return None
        if cached.metadata.terminating or leads_a_group(cached):
            return None
        finish = _finish(cached)
        return Outcome(finish.succeeded, finish.message)

    def step(self, job: Job, gang: Gang) -> Step:
        pod = _pod(job)
        if _is_stranded(job, pod):
            if not job.owned(WORKLOAD):
                yield ConfirmAbsent(WORKLOAD, job.meta.namespace, workload_name(POD, job.meta))
            yield Delete(POD, pod.metadata)
            return
        if not gang.specs():
            yield from _not_its_own_job(job, pod)
            return
        own, *workers = gang.specs()
        if owner := title_of_owner(pod.metadata):
            yield Remember(_Memory(owner))
        if pod.ended:
            yield from (_finish(pod), Release())
        elif own.unqueued:
            yield Release(_NOT_BOUND)
            # It would take the room that is being reclaimed. But a Job would count its loss as a failure.
            replaceable = (maker := pod.metadata.controller) and not JOB.names(maker)
            if replaceable and not job.meta.terminating and _closed_until(job):
                yield Delete(POD, pod.metadata)
            return
        elif leads_a_group(pod) and not workers and not gang.granted:
            yield Release(_GROUP_UNKNOWN)
        yield from members.enroll(job, own, [pod])
        if workers and (stateful_set := job.child(STATEFUL_SET, pod.name)):
            yield from members.enroll(
                job, workers[0], pods_controlled_by(stateful_set.metadata.uid, job.world)
            )
        yield from _evict(job, pod, gang)


def _pod(job: Job) -> Pod:
    pod = job.world.get(POD, job.meta.namespace, job.name, Pod)
    assert pod
    return pod


def _is_stranded(job: Job, pod: Pod) -> bool:
    """Whether its grant is forgotten, and it cannot simply be charged and run on.

    A pin to a node where it does not fit cannot change. A leader's next worker would wait apart from it.
    """
    if pod.metadata.terminating or is_gated(pod):
        return False
    ref = SlotRef.of(pod.metadata) if pod.unschedulable_since is not None else None
    cannot_run_on = (ref and ref.node) or leads_a_group(pod)
    return bool(cannot_run_on) and role_of(pod, job.world) is Role.UNQUEUED


def _finish(pod: Pod) -> Finish:
    succeeded = pod.status.phase == "Succeeded"
    return Finish(succeeded, "" if succeeded else f"It has failed: {pod.account()}.")


def _is_counted(job: Job, pod: Pod) -> bool:
    """Whether there is a queue to charge it to, and it may hold something that counts."""
    names = DEFAULT_QUEUE, job.meta.labels.get(QUEUE_LABEL, "")
    if not any(job.world.get(LOCAL_QUEUE, job.meta.namespace, name, Object) for name in names):
        return False
    if pod.spec.has_extended_resources:
        return True
    claimed = demand_of(pod.spec, replace(members.pod_set(job, "main", "", {}, 1), like=pod), job.world)
    return any(map(is_extended, claimed.requests))


def _workers(job: Job, leader: Pod) -> Iterator[PodSetSpec]:
    """From their StatefulSet or, since that may come only once the leader runs, the LeaderWorkerSet."""
    if stateful_set := job.child(STATEFUL_SET, leader.name):
        yield members.replicas_of(job, "worker", stateful_set)
    elif owner := job.world.get(
        LEADER_WORKER_SET, job.meta.namespace, leader.metadata.labels[LWS_NAME], Object
    ):
        steps, whole = ("spec", "leaderWorkerTemplate"), {"spec": owner.spec(dict)}
        size = read(at(whole, (*steps, "size")) or 1, int, "spec.leaderWorkerTemplate.size")
        yield members.from_template(job, Template("worker", (*steps, "workerTemplate"), size - 1), whole)


def _not_its_own_job(job: Job, pod: Pod) -> Step:
    if pod.ended and job.owned(WORKLOAD):
        yield _finish(pod)
    yield Release()
    match role_of(pod, job.world):
        case Role.IN_POD_GROUP:
            yield from gang_for(job, pod)
        case Role.PASSES if is_gated(pod):
            yield Update(POD, pod.metadata, {"spec": {"schedulingGates": other_gates(pod)}})
        case Role.UNQUEUED if SlotRef.of(pod.metadata):
            # Its grant is forgotten and it cannot be charged. Its owner would wait for it to go.
            labels = dict.fromkeys((JOB_LABEL, POD_SET_LABEL, ENROLLED))
            yield Update(
                POD, pod.metadata, {"metadata": {"labels": labels, "annotations": {SLOT_ANNOTATION: None}}}
            )


def _evict(job: Job, pod: Pod, gang: Gang) -> Step:
    """An owner whose pods get no gate would at once make another, to take the room. So close its queue."""
    deletions, eviction = list(members.evict(gang)), gang.record.eviction
    ref = gang.slot_refs.get(pod.metadata.uid)
    queue = job.world.get(LOCAL_QUEUE, job.meta.namespace, DEFAULT_QUEUE, Object)
    if deletions and eviction and queue and pod.metadata.controller and ref and ref.charged:
        until = timestamp(
            eviction.at + min(pod.spec.termination_grace_period_seconds, _LONGEST_GRACE) + _CLOSED_FOR
        )
        if _closed_until(job) < until > timestamp(gang.now):
            yield Update(LOCAL_QUEUE, queue.metadata, {"metadata": {"annotations": {CLOSED_UNTIL: until}}})
        if not (yield from passed(gang.now, eviction.at + _TO_BE_ENFORCED)):
            return
    yield from deletions


def _closed_until(job: Job) -> str:
    queue = job.world.get(LOCAL_QUEUE, job.meta.namespace, DEFAULT_QUEUE, Object)
    return queue.metadata.annotations.get(CLOSED_UNTIL, "") if queue else ""
