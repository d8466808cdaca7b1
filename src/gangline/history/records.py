"""A job's last word, from its Workload."""

from collections.abc import Mapping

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
from gangline.lifecycle.record import PastAttempt, Record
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
    elif record.out_of_time and record.eviction:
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
        seconds=round(record.ran + (max(ended - grant.at, 0) if grant else 0), 3),
        time_limit=last.limit if last else None,
        tries=tuple(map(_try, tries)),
        pod_sets=tuple(_pods(each, sizes) for each in spec.get("podSets", ())),
    )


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
