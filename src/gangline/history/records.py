"""The JobRecord of a job that has ended or been deleted, made from its Workload."""

from collections.abc import Mapping

from msgspec.structs import replace

from gangline.history.api import (
    DAY_LABEL,
    NAME_LABEL,
    QUEUE_LABEL,
    Ending,
    PastJob,
    Pods,
    Try,
    day_of,
    label_value,
)
from gangline.kinds.array.api import JOB_ARRAY, ArrayStatus
from gangline.lifecycle.commands import DEACTIVATED
from gangline.lifecycle.record import OUT_OF_TIME, Outcome, PastAttempt, Record
from gangline.model.objects import Manifest, Object, at, seconds_of, timestamp, to_manifest
from gangline.queues.policy import USER
from gangline.queues.workloads import pod_set_name
from gangline.scheduling import Likeness


def past_job(workload: Object, record: Record, now: float) -> PastJob:
    """For a job that has no outcome, and is not out of time, `now` is when it was deleted."""
    meta, spec, grant = workload.metadata, workload.spec(dict), record.grant
    owner = meta.controller
    assert owner
    tries = list(record.past_tries)
    if outcome := record.outcome:
        ending, message = Ending.SUCCEEDED if outcome.succeeded else Ending.FAILED, outcome.message
    elif record.eviction and (record.out_of_time or _was_deleted_at_its_limit(record)):
        ending, message = Ending.OUT_OF_TIME, record.eviction.message
    else:
        ending, message = Ending.CANCELLED, ""
        tries += [record.present_try(now, (), ending)] if grant else []
        if record.wait and not grant:
            message = f"It was deleted while it waited. {record.wait.message}"
    ended = tries[-1].ended if tries and ending is not Ending.CANCELLED else now
    last, submitted = grant or record.former_grant, meta.created
    # The Workload of a job that has ended may ask for no pods.
    sizes = {pod_set_name(name): each.most for name, each in last.assignments.items()} if last else {}
    return PastJob(
        *(owner.name, owner.kind, owner.uid, ending, timestamp(submitted), timestamp(ended)),
        started=timestamp(tries[0].granted) if tries else "",
        message=message,
        first_failure="" if record.failure == message else record.failure,
        user=record.user,
        owner=record.owner or record.parent,
        queue=spec.get("queueName", ""),
        cluster_queue=last.queue if last else "",
        priority=spec.get("priority", 0),
        eligible=timestamp(record.queued) if record.queued else "",
        seconds=round(_seconds_run(record, ended), 3),
        time_limit=last.limit if last else None,
        tries=tuple(map(_try, tries)),
        pod_sets=tuple(_pods(each, sizes) for each in spec.get("podSets", ())),
        cluster=str(workload.status(dict).get("clusterName", "")),
    )


def _was_deleted_at_its_limit(record: Record) -> bool:
    """A plain pod cannot be parked, so it is deleted when its time runs out."""
    parking = record.wait is not None and record.wait.reason == DEACTIVATED
    return parking and record.eviction is not None and record.eviction.cause == OUT_OF_TIME


def _seconds_run(record: Record, ended: float) -> float:
    # `ran` begins again when time runs out, and `history` has only the last few attempts.
    before = max(record.ran, sum(each.ended - each.granted for each in record.history))
    if record.grant:
        return before + max(ended - record.grant.at, 0)
    unnoticed = max(record.history[-1].ended - ended, 0) if record.history and record.tries else 0
    return max(before - unnoticed, 0)


def with_outcome(job: PastJob, outcome: Outcome | None) -> PastJob:
    """For a job that was deleted so soon after its end that it seemed cancelled."""
    if not outcome or job.outcome is not Ending.CANCELLED:
        return job
    ending = Ending.SUCCEEDED if outcome.succeeded else Ending.FAILED
    tries = (replace(each, outcome=ending) if each.outcome == job.outcome else each for each in job.tries)
    return replace(job, outcome=ending, message=outcome.message[-4000:], tries=tuple(tries))


def past_array(array: Object, now: float) -> PastJob:
    """Its tasks have records of their own."""
    meta, status = array.metadata, array.status(ArrayStatus)
    return PastJob(
        *(meta.name, JOB_ARRAY.kind, meta.uid),
        outcome=Ending(str(status.state)) if status.ended else Ending.CANCELLED,
        submitted=timestamp(meta.created),
        ended=timestamp(now),
        message=f"{status.succeeded} of its {status.tasks} tasks succeeded.",
        first_failure=status.first_failure,
        user=meta.annotations.get(USER, ""),
    )


def _try(past: PastAttempt) -> Try:
    times = timestamp(past.granted), timestamp(past.ended)
    return Try(past.attempt, *times, past.outcome, past.message, past.nodes)


def _pods(pod_set: Manifest, sizes: Mapping[str, int]) -> Pods:
    name, spec = pod_set.get("name", ""), at(pod_set, ("template", "spec")) or {}
    requests = at(spec, ("containers", 0, "resources", "requests")) or {}
    count = sizes.get(name, pod_set.get("count", 0))
    return Pods(
        name, count, {key: str(value) for key, value in requests.items()}, spec.get("nodeSelector", {})
    )


def record_manifest(namespace: str, job: PastJob) -> Manifest:
    """Named by the job's UID, so that a repeated write conflicts."""
    labels = {
        DAY_LABEL: day_of(seconds_of(job.ended)),
        NAME_LABEL: label_value(job.name),
        USER: label_value(job.user),
        QUEUE_LABEL: label_value(job.queue),
    }
    return {"metadata": {"name": job.uid, "namespace": namespace, "labels": labels}, "spec": to_manifest(job)}


def own_run(namespace: str, job: PastJob) -> tuple[Likeness, float] | None:
    """How long the job ran when it was let run to its end."""
    if not job.tries or job.tries[-1].outcome == "Preempted":
        return None
    pods, last = sum(each.count for each in job.pod_sets), job.tries[-1]
    likeness = Likeness(job.cluster_queue, namespace, job.user, pods, job.time_limit)
    return likeness, seconds_of(last.ended) - seconds_of(last.started) if job.tries[1:] else job.seconds
