"""A job's Workload. The record in its annotation is the truth; the rest repeats it for Kueue's clients."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from gangline.lifecycle.gang import DEACTIVATED, SUSPENDED
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import RECORD_ANNOTATION, Record
from gangline.lifecycle.shapes import ResolvedPodSet
from gangline.lifecycle.terms import OUT_OF_TIME, Terms
from gangline.model.actions import Create, SetStatus, Update
from gangline.model.errors import INVALID
from gangline.model.names import digest
from gangline.model.objects import Manifest, Meta, Object, condition, timestamp
from gangline.model.quantities import PODS, quantities, times
from gangline.model.resources import Resource
from gangline.queues import api
from gangline.queues.status import Standing
from gangline.scheduling import Grant

_OUT_OF_LINE = (SUSPENDED, DEACTIVATED, INVALID)
_MOST_POD_SETS = 18
_PLAIN_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def workload_name(resource: Resource, job: Meta) -> str:
    """The name that Kueue would give it."""
    identity = "\n".join((resource.kind, resource.group, job.name, job.uid))
    return f"{resource.kind.lower()}-{job.name}"[:247] + "-" + hashlib.sha1(identity.encode()).hexdigest()[:5]


def store(
    job: Job,
    workload: Object | None,
    before: Record | None,
    record: Record,
    needs: Mapping[str, ResolvedPodSet],
    terms: Terms,
) -> Create | Update | None:
    """The one write that stores the record, if it differs from what is stored."""
    text, spec = record.encode(), _spec(record, needs, terms)
    if workload is None:
        body = {
            "metadata": {"annotations": {RECORD_ANNOTATION: text}},
            "spec": {k: v for k, v in spec.items() if v is not None},
        }
        return job.create(
            api.WORKLOAD, workload_name(job.resource, job.meta), body, {api.JOB_UID_LABEL: job.root}
        )
    old = workload.spec(dict)
    if "admission" in workload.status(dict):
        # While quota is reserved, upstream's CRD lets little but the counts change.
        counts = {each["name"]: each["count"] for each in spec["podSets"]}
        spec = {
            "podSets": [{**each, "count": counts.get(each["name"], 0)} for each in old.get("podSets", ())]
        }
    elif not needs:
        spec = {}
    changed = {key: value for key, value in spec.items() if old.get(key) != value}
    if record.setback and (record.setback.cause, record.setback.at) == (OUT_OF_TIME, job.world.now):
        changed["active"] = False
    if text == workload.metadata.annotations.get(RECORD_ANNOTATION) and not changed:
        return None
    # Kueue is no longer there to remove its finalizer.
    finalizers = [each for each in workload.metadata.finalizers if not each.startswith(api.GROUP)]
    metadata = {
        "annotations": {RECORD_ANNOTATION: text},
        "labels": job.children.all_labels,
        "finalizers": finalizers or None,
    }
    # That the pods have been made can be stored along with their being ready.
    minor = before is not None and not changed and replace(before, seen=record.seen).encode() == text
    return Update(api.WORKLOAD, workload.metadata, {"metadata": metadata, "spec": changed}, can_wait=minor)


def reflect(workload: Object, record: Record, now: float) -> Iterator[SetStatus]:
    old = workload.status(dict)
    status: Manifest = {
        "conditions": [condition(old.get("conditions", ()), now, *each) for each in _conditions(record)]
    }
    if record.granted is not None:
        sets = {_pod_set_name(name): each for name, each in record.sets.items()}
        assignments = []
        for name in (each["name"] for each in workload.spec(dict).get("podSets", ())):
            assignment: Manifest = {"name": name, "count": 0}
            if (allotment := sets.get(name)) and (
                count := sum(each.node is not None for each in allotment.slots)
            ):
                flavors = allotment.choice.flavors
                usage = {
                    key: value for key, value in allotment.requests.items() if key != PODS or key in flavors
                }
                assignment |= {
                    "count": count,
                    "flavors": flavors,
                    "resourceUsage": quantities(times(usage, count)),
                }
            assignments.append(assignment)
        queue = {"clusterQueue": record.queue} if record.queue else {}
        status["admission"] = {**queue, "podSetAssignments": assignments}
    if record.setback and record.setback.count:
        status["requeueState"] = {
            "count": record.setback.count,
            "requeueAt": timestamp(record.setback.retry_at),
        }
    if status != old:
        yield SetStatus(
            api.WORKLOAD, workload.metadata, status, can_wait=record.granted is not None and not record.whole
        )


def standing_of(workload: Object, job: str, record: Record | None, holding: Grant | None) -> Standing:
    meta, wait = workload.metadata, record.wait if record else None
    asks = bool(record and (record.claim or (wait and wait.refusal)))
    local_queue = record.local_queue if record and holding else workload.spec(dict).get("queueName", "")
    standing = Standing(
        job,
        meta.uid,
        meta.namespace,
        local_queue,
        reason=wait.reason if wait else "",
        asks=asks,
        is_held_for=bool(wait and wait.refusal and wait.refusal.held),
    )
    if not holding:
        return replace(
            standing, pending=bool(record and not record.outcome) and standing.reason not in _OUT_OF_LINE
        )
    used: Counter[tuple[str, str]] = Counter()
    for slot in holding.slots.values():
        used.update(dict(slot.items()))
    queue = next((slot.queue for slot in holding.slots.values()), holding.queue)
    return replace(standing, queue=queue, used=used, held=record.held() if record else {})


def _conditions(record: Record) -> Iterator[tuple[str, bool, str, str]]:
    granted, wait, setback = record.granted is not None, record.wait, record.setback
    if granted:
        where = (
            f"Quota is reserved in ClusterQueue {record.queue}."
            if record.queue
            else "The job is in no queue."
        )
        yield "QuotaReserved", True, "QuotaReserved", where
        yield "Admitted", True, "Admitted", "Every pod has a place."
        ready = record.whole and record.broken is None
        yield (
            "PodsReady",
            ready,
            "Started" if ready else "WaitForRecovery" if record.whole else "WaitForStart",
            "",
        )
    else:
        reason, message = (
            (wait.reason, wait.message) if wait else ("Finished" if record.outcome else "Pending", "")
        )
        yield "QuotaReserved", False, reason, message
        yield "Admitted", False, "NoReservation", ""
    if setback and not granted:
        yield "Evicted", True, setback.reason, setback.message
        yield "Requeued", setback.reason != DEACTIVATED, setback.reason, ""
        if setback.reason == "Preempted":
            yield "Preempted", True, setback.cause, setback.message
    if outcome := record.outcome:
        yield "Finished", True, "Succeeded" if outcome.succeeded else "Failed", outcome.message


def _spec(record: Record, needs: Mapping[str, ResolvedPodSet], terms: Terms) -> Manifest:
    pod_sets = []
    for name, need in list(needs.items())[:_MOST_POD_SETS]:
        requests = {key: value for key, value in need.pod_set.shape.requests.items() if key != PODS}
        container = {"name": "main", "resources": {"requests": quantities(requests)}}
        template = {"spec": {"containers": [container]}}
        pod_sets.append({"name": _pod_set_name(name), "count": need.role.count, "template": template})
    granted = record.granted is not None
    return {
        "podSets": pod_sets or [{"name": "main", "count": 0, "template": {}}],
        "queueName": (record.local_queue if granted else terms.local_queue) or None,
        "priority": record.priority if granted else terms.priority,
        "priorityClassRef": terms.priority_class,
        "maximumExecutionTimeSeconds": terms.time_limit,
    }


def _pod_set_name(role: str) -> str:
    if _PLAIN_NAME.fullmatch(role):
        return role
    return f"{re.sub('[^a-z0-9]+', '-', role.lower())[:56].strip('-')}-{digest(role, length=5)}".lstrip("-")
