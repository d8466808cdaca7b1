"""The RayJob kind.

    new, Suspended, ValidationFailed ─► Initializing ─► (Waiting) ─► Running ─► Complete, Failed
    Initializing, Waiting, Running   ─► Suspending ─► Suspended
                                     └► Retrying ─► Initializing

These are the values of `status.jobDeploymentStatus`, and not the lifecycle's phases.
Each is stored before its work is done: a handler does the stored phase's, and returns the next status.
"""

from collections.abc import Generator, Iterator, Sequence

from msgspec.structs import replace

from gangline.kinds.ray import api, submission
from gangline.kinds.ray.api import JobStatus, Mode, Phase
from gangline.kinds.ray.attempt import ATTEMPT_ANNOTATION, UNNAMED, Memory, RayAttempt, named
from gangline.kinds.ray.cleanup import FINALIZER, clean_up, stop_before_deletion, why_kept
from gangline.kinds.ray.cluster import RayCluster, ray_has_ended
from gangline.kinds.ray.cluster_status import is_ready
from gangline.kinds.ray.cronjob import is_unrecorded
from gangline.kinds.ray.layout import HEAD
from gangline.kinds.ray.progress import Failure, completed, follow, sidecar_ending
from gangline.kinds.timers import passed
from gangline.kinds.verdicts import deadline_message
from gangline.lifecycle.commands import (
    Command,
    Evict,
    Finish,
    LogsAt,
    NoteFailure,
    Release,
    Remember,
    Step,
    suspend,
)
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.lifecycle.record import Wait
from gangline.model.actions import Effect, EmitEvent, RequeueAt
from gangline.model.errors import Invalid
from gangline.model.objects import Object, seconds_of, timestamp, to_manifest
from gangline.model.resources import JOB
from gangline.queues.podgroups import GroupPolicy

_Step = Generator[Command | Effect, None, JobStatus]
_CLUSTER = RayCluster()
_AFTER_REJECTION = (1, 300)
_HEADLINES = ("jobDeploymentStatus", "jobStatus", "startTime", "reason")


class RayJob(JobKind):
    resource = api.RAY_JOB
    needs = api.RAY_CLUSTER
    definition = api.JOB_DEFINITION
    watches = (api.RAY_CLUSTER, *RayCluster.watches)
    makes = RayCluster.makes
    suspend_field = ("suspend",)

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        return RayAttempt(job).checked_pod_sets()

    def step(self, job: Job, gang: Gang) -> Step:
        if job.meta.terminating:
            return
        attempt = RayAttempt(job)
        status = attempt.stored
        match status.phase:
            case Phase.NEW | Phase.SUSPENDED | Phase.INVALID:
                status = yield from _begin(attempt, gang)
            case Phase.INITIALIZING | Phase.WAITING | Phase.RUNNING:
                status = yield from _run(attempt, gang)
            case Phase.SUSPENDING | Phase.RETRYING:
                status = yield from _tear_down(attempt, gang)
            case Phase.COMPLETE | Phase.FAILED:
                yield Finish(status.phase is Phase.COMPLETE, status.message, why_kept(attempt))
                yield from clean_up(attempt, gang)
        if (cluster := attempt.cluster) and attempt.stored.phase not in (Phase.SUSPENDING, Phase.RETRYING):
            status = replace(status, ray_cluster_status=cluster.job.object.status(dict))
            if not attempt.selects_cluster:
                yield from _CLUSTER.step(cluster.job, gang)
        yield from _report(job, status)

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        status = job.object.status(JobStatus)
        if status.phase in (Phase.COMPLETE, Phase.FAILED):  # Its status keeps the verdict.
            message = f"It is not cleaned up until this is corrected: {error}"
            yield EmitEvent(job.resource, job.meta, Phase.INVALID, message, str(error), warning=True)
            return
        if status.phase in UNNAMED or (status.phase is Phase.INITIALIZING and not status.start_time):
            status = JobStatus(Phase.INVALID, failed=status.failed)
        yield from _report(job, replace(status, reason=Phase.INVALID, message=str(error)))

    def finalize(self, job: Job) -> Iterator[Effect]:
        return stop_before_deletion(job)

    def deadline(self, job: Job) -> int | None:
        return job.object.spec(api.JobSpec).active_deadline_seconds

    def pod_group(self, job: Object) -> GroupPolicy:
        return GroupPolicy(f"ray-{job.metadata.name}-pg")

    def serves(self, job: Object) -> bool:
        return api.is_ours(job)


def _report(job: Job, status: JobStatus) -> Iterator[Effect]:
    counts = {"succeeded": status.succeeded, "failed": status.failed}
    return job.report(
        {**to_manifest(status), **counts, "observedGeneration": job.meta.generation}, _HEADLINES
    )


def _begin(attempt: RayAttempt, gang: Gang) -> _Step:
    if attempt.spec.suspend:
        yield suspend("spec.suspend")
        return JobStatus(Phase.SUSPENDED, failed=attempt.stored.failed)
    if is_unrecorded(attempt.job):
        yield Release()
        return attempt.stored
    if attempt.selects_cluster:
        yield from _await_their_cluster(attempt)
        yield from attempt.job.hold_deletion(FINALIZER, True)
    return attempt.named_status


def _tear_down(attempt: RayAttempt, gang: Gang) -> _Step:
    status = attempt.stored
    if status.phase is Phase.RETRYING and gang.granted and status.message:
        yield NoteFailure(status.message)
    if status.phase is Phase.SUSPENDING and attempt.spec.suspend:
        yield suspend("spec.suspend")
    else:
        yield Release(failure=status.message if status.phase is Phase.RETRYING else "")
    yield from (Remember(None), LogsAt(None))
    yield from attempt.tear_down()
    if attempt.remains():
        return status
    if status.phase is Phase.SUSPENDING:
        return JobStatus(Phase.SUSPENDED, failed=status.failed)
    return named(attempt.job, attempt.spec, status)


def _run(attempt: RayAttempt, gang: Gang) -> _Step:
    status, spec = attempt.stored, attempt.spec
    memory = gang.state(Memory) or Memory()
    if news := list(_disruptions(attempt, gang, memory)):
        yield from news
        return status
    interrupted = _interrupted(attempt, gang)
    if (spec.suspend or interrupted) and status.job_status == "SUCCEEDED":
        return completed(status, gang.now)  # Only its log was still being read.
    if spec.suspend:
        return replace(status, phase=Phase.SUSPENDING)
    if interrupted:
        yield Release()
        reason, message = (why.reason, why.message) if (why := gang.record.eviction) else ("", "")
        return replace(status, phase=Phase.RETRYING, reason=reason, message=message)
    if attempt.selects_cluster and status.phase is not Phase.RUNNING:
        yield from _await_their_cluster(attempt)
    if not gang.granted:
        yield from attempt.job.remove(JOB)
        return _explained(status if status.dashboard_url else replace(status, start_time=""), gang)
    # Deadlines count from the grant: time in a queue is not the job's own.
    status = replace(status, start_time=status.start_time or timestamp(gang.now))
    try:
        yield from _deadlines(attempt, status)
        if memory.head_ended:
            raise Failure("AppFailed", f"The head ended while the job ran: {memory.head_ended}")
        if status.phase is Phase.RUNNING:
            yield from attempt.create_the_rest()
            return (yield from follow(attempt, gang, status))
        return (yield from _prepare(attempt, gang, status))
    except Failure as failure:
        if status.job_status == "SUCCEEDED":
            return completed(status, gang.now)
        # The next attempt clears the status, and the Event is then all that tells of this one.
        job, cause = attempt.job, failure.message[-1000:]
        yield EmitEvent(job.resource, job.meta, failure.reason, cause, status.ray_cluster_name, warning=True)
        if (disrupted := memory.disrupted or _dead_node(attempt, gang)) and not failure.final:
            yield Evict("Disrupted", f"The job failed after {disrupted}.")
        return _failed(attempt, gang, failure.status or status, failure)


def _await_their_cluster(attempt: RayAttempt) -> Step:
    """Hold no room meanwhile: the cluster may be waiting for that very room."""
    name = attempt.named_status.ray_cluster_name
    if not attempt.cluster:
        yield Release(
            Wait("ClusterNotFound", f"RayCluster {name} does not exist, or is not valid.", hopeless=True)
        )
    elif (theirs := attempt.cluster.job.object.status(dict)).get("state") != "ready":
        message = f"RayCluster {name} is not ready. {theirs.get('reason', '')}"
        yield Release(Wait("ClusterNotReady", message.strip()))


def _prepare(attempt: RayAttempt, gang: Gang, status: JobStatus) -> _Step:
    cluster, spec = attempt.cluster, attempt.spec
    if not cluster:
        if not attempt.selects_cluster and attempt.stored.start_time:
            yield attempt.create_cluster(gang.record.attempt.number)
        return _explained(status, gang)
    begun = status.phase is Phase.WAITING or sidecar_ending(attempt) is not None
    if not attempt.head or not (attempt.selects_cluster or begun or is_ready(cluster, gang)):
        return _explained(status, gang)
    status = replace(status, dashboard_url=submission.dashboard_url(cluster), reason="", message="")
    if spec.submission_mode is Mode.INTERACTIVE:
        if not spec.job_id:
            return replace(status, phase=Phase.WAITING)
        if gang.record.attempt.number > 1 and not (yield from _submitted_again(attempt)):
            message = f"This cluster has no job {spec.job_id}: submit it, or give another spec.jobId."
            return replace(status, phase=Phase.WAITING, message=message)
    # Stored before anything is submitted, so that a new head never silently runs the job again.
    yield Remember(replace(gang.state(Memory) or Memory(), head=attempt.head_identity))
    return replace(status, phase=Phase.RUNNING, job_id=status.job_id or spec.job_id)


def _submitted_again(attempt: RayAttempt) -> Generator[Effect, None, bool]:
    """After a restart, `spec.jobId` may still name a job that went with the earlier cluster."""
    if not (request := attempt.dashboard_request(job_id=attempt.spec.job_id)):
        return False
    yield request
    answer = attempt.job.world.response(request)
    return answer is not None and answer.code == 200


def _explained(status: JobStatus, gang: Gang) -> JobStatus:
    if wait := gang.record.wait:
        return replace(status, reason=wait.reason, message=wait.message)
    refused = next((each.message for each in gang.job.world.rejections), "")
    return replace(status, reason="FailedCreate" if refused else "", message=refused)


def _disruptions(attempt: RayAttempt, gang: Gang, known: Memory) -> Iterator[Command]:
    """Note what has been taken from a job since it was submitted, for which it is not to pay a retry."""
    submitted = attempt.stored.phase is Phase.RUNNING or attempt.spec.submission_mode is Mode.SIDECAR
    if attempt.selects_cluster or not submitted:
        return
    memory, preemptions = known, gang.job.world.scheduler.preemptions(gang.job.root)
    for slot in (each for each in gang.slots() if each.lost and not each.spec.external):
        memory = replace(memory, disrupted=f"pod {slot.name} was evicted or deleted")
    if any(victim.attempt == gang.record.attempt.number for victim, _ in preemptions):
        memory = replace(memory, disrupted="it gave up workers to another job")
    for head in gang.slots(HEAD):
        if head.pod and head.pod.rejected:
            yield Evict(
                "HeadLost", f"Its node rejected its head, {head.pod.account()}.", back_off=_AFTER_REJECTION
            )
        elif head.lost:
            yield Evict("HeadLost", f"Its head, pod {head.name}, was evicted or deleted.")
        elif head.pod and ray_has_ended(head):
            memory = replace(memory, head_ended=head.pod.account())
    if memory != known:
        yield Remember(memory)


def _dead_node(attempt: RayAttempt, gang: Gang) -> str:
    """Ray gives up on a node's workers minutes before Kubernetes evicts them."""
    pods = () if attempt.selects_cluster else (slot.pod for slot in gang.slots() if slot.pod)
    return next(
        (f"node {pod.spec.node_name} stopped being ready" for pod in pods if gang.on_dead_node(pod)), ""
    )


def _interrupted(attempt: RayAttempt, gang: Gang) -> bool:
    """Whether the cluster was made under a grant that is gone, or is itself going."""
    if attempt.selects_cluster or not attempt.cluster:
        return not attempt.selects_cluster and not gang.granted and bool(attempt.stored.start_time)
    meta = attempt.cluster.job.meta
    made_under = meta.annotations.get(ATTEMPT_ANNOTATION, str(gang.record.attempt.number))
    return not gang.granted or made_under != str(gang.record.attempt.number) or meta.terminating


def _deadlines(attempt: RayAttempt, status: JobStatus) -> Iterator[RequeueAt]:
    """Raises `Failure` once one has passed."""
    now, started = attempt.job.world.now, seconds_of(status.start_time)
    limit = attempt.spec.active_deadline_seconds
    if limit and (yield from passed(now, started + limit)):
        raise Failure("DeadlineExceeded", deadline_message(limit), final=True)
    limit = attempt.spec.pre_running_deadline_seconds
    if limit and status.phase is not Phase.RUNNING and (yield from passed(now, started + limit)):
        message = f"The job passed its preRunningDeadlineSeconds of {limit}."
        raise Failure("PreRunningDeadlineExceeded", message)


def _failed(attempt: RayAttempt, gang: Gang, status: JobStatus, failure: Failure) -> JobStatus:
    status = replace(status, reason=failure.reason, message=failure.message[-4000:])
    status = replace(status, failed=status.failed + 1)
    if not failure.final and status.failed <= attempt.spec.backoff_limit:
        return replace(status, phase=Phase.RETRYING)
    return replace(status, phase=Phase.FAILED, end_time=timestamp(gang.now))
