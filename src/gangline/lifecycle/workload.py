"""A job's Workload. The record in its annotation is the truth; the rest repeats it for Kueue's clients."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gangline.lifecycle.checks import UNSATISFIED, entries_to_store
from gangline.lifecycle.commands import DEACTIVATED, Answer, Command
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.record import FAILED_TO_START, PARKING, RECORD_ANNOTATION, REJECTED, Phase, Record
from gangline.lifecycle.terms import GIVEN_PRIORITY, Terms
from gangline.model.actions import Create, Effect, EmitEvent, SetStatus, Update
from gangline.model.objects import Manifest, Object, timestamp, without_nulls
from gangline.model.statuses import NewCondition, stamped
from gangline.queues import api, workloads
from gangline.queues.status import QueuedJob
from gangline.scheduling import Grant

FINALIZER = "gangline.dev/history"
"""Keeps the Workload of a job that has not ended, with the time of its deletion, until that is in history."""


def store(gang: Gang, terms: Terms, workload: Object | None, before: Record | None) -> Create | Update | None:
    """The one write that stores the record, if it differs from what is stored."""
    job, record, grant = gang.job, gang.record, gang.record.quota
    spec = {
        "podSets": workloads.pod_sets([each.demand for each in gang.pod_sets.values()]),
        "queueName": (grant.local_queue if grant else terms.local_queue) or None,
        "priority": grant.priority if grant else terms.priority,
        "priorityClassRef": terms.priority_class,
        "maximumExecutionTimeSeconds": terms.time_limit,
    }
    limit = {api.TIME_LIMIT_LABEL: job.meta.labels.get(api.TIME_LIMIT_LABEL)}
    ours = (
        [FINALIZER]
        if not (record.outcome or record.out_of_time or record.gated) and job.world.keeps_history
        else []
    )
    if workload is None:
        body = {
            "metadata": {**_holding(record, spec["priority"]), "finalizers": ours},
            "spec": without_nulls(spec),
        }
        name = workloads.workload_name(job.resource, job.meta)
        return job.create(api.WORKLOAD, name, body, {api.JOB_UID_LABEL: job.root, **without_nulls(limit)})
    known = gang.pod_sets or "admission" in workload.status(dict)
    changed = workloads.spec_changes(workload, spec) if known else {}
    if record.eviction and record.eviction.cause in PARKING and record.eviction.at == gang.now:
        changed["active"] = False
    if record == before and not changed:
        return None
    # Kueue is no longer there to remove its finalizer.
    finalizers = [each for each in workload.metadata.finalizers if not each.startswith(api.GROUP)]
    finalizers += (each for each in ours if each not in finalizers and not workload.metadata.terminating)
    labels = {**job.children.all_labels, **(limit if "maximumExecutionTimeSeconds" in changed else {})}
    given = changed.get("priority", workload.spec(dict).get("priority"))
    if terms.edited:  # Whatever an earlier release had given, it was not this.
        given = workload.metadata.annotations.get(GIVEN_PRIORITY, "")
    metadata = {**_holding(record, given), "labels": labels, "finalizers": finalizers or None}
    # That the pods have been made can be stored along with their being ready.
    seen = before and replace(before, attempt=replace(before.attempt, seen_below=record.attempt.seen_below))
    patch = {"metadata": metadata, "spec": changed}
    return Update(api.WORKLOAD, workload.metadata, patch, can_wait=not changed and seen == record)


def _holding(record: Record, given_priority: object) -> Manifest:
    return {"annotations": {RECORD_ANNOTATION: record.encode(), GIVEN_PRIORITY: str(given_priority)}}


def publish(
    gang: Gang, terms: Terms, workload: Object | None, before: Record | None, commands: Sequence[Command]
) -> Iterator[Effect]:
    """The status of a Workload that has its record stored, and an Event for each new cause of waiting."""
    record, wait, old = gang.record, gang.record.wait, before.wait if before else None
    if workload:
        stored, answers = workload.status(dict), [each for each in commands if isinstance(each, Answer)]
        entries = entries_to_store(gang, terms.checks, stored.get("admissionChecks", ()), answers)
        status = _status(workload, record, gang.now) | ({"admissionChecks": entries} if entries else {})
        status |= {key: value for each in answers for key, value in each.status.items()}
        if status != stored:
            minor = record.phase is Phase.STARTING and not entries
            yield SetStatus(api.WORKLOAD, workload.metadata, status, can_wait=minor)
    if (why := record.eviction) and why.cause in (REJECTED, FAILED_TO_START) and why.at == gang.now:
        yield EmitEvent(gang.job.resource, gang.job.meta, why.cause, why.message, str(why.at), warning=True)
    if record.grant and not (before and before.grant):
        for each in (each for each in gang.pod_sets.values() if each.doubt):
            message = f"kube-scheduler chooses the nodes of {each.spec.key}, since {each.doubt}."
            yield EmitEvent(gang.job.resource, gang.job.meta, "NotPinned", message, each.spec.key)
    for remark in (each for each in record.remarks if not (before and each in before.remarks)):
        yield EmitEvent(gang.job.resource, gang.job.meta, "IgnoredKey", remark, remark, warning=True)
    if not wait:
        return
    alike = old and (wait.refusal.same_cause(old.refusal) if wait.refusal else wait.message == old.message)
    if not (old and alike and old.reason == wait.reason):
        occasion = f"{record.attempt.number} {wait.refusal.subject if wait.refusal else wait.message}"
        yield EmitEvent(gang.job.resource, gang.job.meta, wait.reason, wait.message, occasion, wait.hopeless)


def _status(workload: Object, record: Record, now: float) -> Manifest:
    status: Manifest = {"conditions": stamped(workload.status(dict), now, _conditions(record))}
    if quota := record.quota:
        held = {k: (v.with_room, v.requests, v.choice.flavors) for k, v in quota.assignments.items()}
        status["admission"] = workloads.admission(workload, quota.queue, held)
    if (eviction := record.eviction) and eviction.count:
        status["requeueState"] = {"count": eviction.count, "requeueAt": timestamp(eviction.retry_at)}
    return status


def _conditions(record: Record) -> Iterator[NewCondition]:
    grant, wait, eviction = record.grant, record.wait, record.eviction
    if grant:
        reserved = f"Quota is reserved in ClusterQueue {grant.queue}."
        yield "QuotaReserved", True, "QuotaReserved", reserved if grant.queue else "The job is in no queue."
        yield "Admitted", True, "Admitted", "Every pod has a place."
        unready = {Phase.STARTING: "WaitForStart", Phase.RECOVERING: "WaitForRecovery"}.get(record.phase)
        yield "PodsReady", not unready, unready or "Started", ""
    elif record.reserved:
        reserved = f"Quota is reserved in ClusterQueue {record.reserved.queue}."
        yield "QuotaReserved", True, "QuotaReserved", reserved
        yield "Admitted", False, wait.reason if wait else UNSATISFIED, wait.message if wait else ""
    else:
        reason = wait.reason if wait else "Finished" if record.outcome else "Pending"
        yield "QuotaReserved", False, reason, wait.message if wait else ""
        yield "Admitted", False, "NoReservation", ""
    if eviction and not record.quota:
        yield "Evicted", True, eviction.reason, eviction.message
        yield "Requeued", eviction.reason != DEACTIVATED, eviction.reason, ""
        if eviction.reason == "Preempted":
            yield "Preempted", True, eviction.cause, eviction.message
    if outcome := record.outcome:
        yield "Finished", True, "Succeeded" if outcome.succeeded else "Failed", outcome.message


def queued_job(workload: Object, job: str, record: Record | None, grant: Grant | None) -> QueuedJob:
    """What the job adds to its queues' statuses. With no record, the grant is Kueue's."""
    wait, stored = record.wait if record else None, record.quota if record else None
    used: Counter[tuple[str, str]] = Counter()
    for slot in grant.slots.values() if grant else ():
        for item, value in slot.items():
            used[item] += value
    return QueuedJob(
        *(job, workload.metadata.uid, workload.metadata.namespace),
        local_queue=stored.local_queue if stored else workload.spec(dict).get("queueName", ""),
        queue=next((slot.queue for slot in grant.slots.values()), grant.queue) if grant else "",
        in_checks=bool(record and record.reserved),
        pending=record is not None and record.phase is Phase.PENDING,
        reason=wait.reason if wait else "",
        since=record.waiting_since(workload.metadata.created) if record else 0,
        asks=bool(record and (record.asking.nominated or (wait and wait.refusal))),
        is_held_for=bool(wait and wait.refusal and wait.refusal.held),
        used=used,
    )
