"""What is left of a RayJob after it has ended, or been deleted."""

from collections.abc import Iterator

from gangline.kinds.ray.api import RAY_CLUSTER, Deletion, JobSpec, JobStatus, Mode, Phase
from gangline.kinds.ray.attempt import RayAttempt
from gangline.kinds.ray.progress import ENDED, submitters_ending
from gangline.lifecycle.commands import Release, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.model.actions import Delete, Effect, PodRequest, RequeueAt, Update
from gangline.model.errors import Invalid
from gangline.model.objects import seconds_of
from gangline.model.resources import JOB, SERVICE

FINALIZER = "ray.io/rayjob-finalizer"

_TO_READ_THE_LOG = 5
"""Seconds that a cluster outlasts its job at the least, where the log goes with the head."""
_TO_STOP = 30


def clean_up(attempt: RayAttempt, gang: Gang) -> Step:
    job, status, cluster = attempt.job, attempt.stored, attempt.cluster
    ended = seconds_of(status.end_time) if status.end_time else gang.now
    if gang.now < ended + _TO_STOP and (stop := _stop(attempt)):
        yield stop
        yield RequeueAt(ended + _TO_STOP)
    if attempt.submitter and not submitters_ending(attempt):
        yield from job.remove(JOB)  # It has no room any more, and would only make pods that wait.
    least = 0 if attempt.spec.submission_mode is Mode.SUBMITTER else _TO_READ_THE_LOG
    times = [(policy, ended + max(ttl, least)) for policy, ttl in _policies(attempt.spec, status)]
    yield from (RequeueAt(at) for _, at in times if at > gang.now)
    overdue = {policy for policy, at in times if at <= gang.now}
    due = next((policy for policy in Deletion if policy in overdue), None)
    if due is Deletion.SELF:
        yield Delete(job.resource, job.meta)
    elif (
        attempt.selects_cluster
        or not cluster
        or cluster.job.meta.terminating
        or due is Deletion.CLUSTER
        or not gang.granted
    ):
        yield Release()
        yield from job.remove(RAY_CLUSTER)
        yield from job.remove(SERVICE)
    elif due is Deletion.WORKERS and not all(group.suspend for group in cluster.spec.worker_group_specs):
        groups = [{**each, "suspend": True} for each in cluster.job.object.spec(dict)["workerGroupSpecs"]]
        yield Update(RAY_CLUSTER, cluster.job.meta, {"spec": {"workerGroupSpecs": groups}})


def why_kept(attempt: RayAttempt) -> str:
    policies = {policy for policy, _ in _policies(attempt.spec, attempt.stored)}
    if attempt.selects_cluster or not attempt.cluster or policies & {Deletion.CLUSTER, Deletion.SELF}:
        return ""
    cause = "its deletionStrategy says so" if policies else "it has no shutdownAfterJobFinishes: true"
    return f"Its cluster stays, and keeps its room, since {cause}."


def stop_before_deletion(job: Job) -> Iterator[Effect]:
    """A job on a cluster that outlives it is stopped, if the dashboard answers soon."""
    assert job.meta.deletion_timestamp
    deadline = job.meta.deletion_timestamp.timestamp() + _TO_STOP
    try:
        attempt = RayAttempt(job)
        stop = _stop(attempt) if attempt.selects_cluster else None
    except Invalid:
        stop = None
    answer = stop and job.world.response(stop)
    if stop and job.world.now < deadline and not (answer and answer.code in (200, 404)):
        yield from (stop, RequeueAt(deadline))
    else:
        yield from job.hold_deletion(FINALIZER, False)


def _stop(attempt: RayAttempt) -> PodRequest | None:
    """The request that stops Ray's job, if it may have been submitted and is not known to have ended."""
    status = attempt.stored
    unfinished = status.dashboard_url and status.job_id and status.job_status not in ENDED
    return attempt.dashboard_request("/stop") if unfinished else None


def _policies(spec: JobSpec, status: JobStatus) -> Iterator[tuple[Deletion, int]]:
    strategy, failed = spec.deletion_strategy, status.phase is Phase.FAILED
    for rule in strategy.deletion_rules:
        if rule.condition.job_status == status.job_status or (
            rule.condition.job_deployment_status and failed
        ):
            yield rule.policy, rule.condition.ttl_seconds
    if policy := (strategy.on_failure if failed else strategy.on_success).policy:
        yield policy, spec.ttl_seconds_after_finished
    elif spec.shutdown_after_job_finishes:
        yield Deletion.CLUSTER, spec.ttl_seconds_after_finished
