"""The terms on which a job queues: its queue, its priority and its limits."""

from functools import partial

from msgspec import Struct

from gangline.lifecycle import phases
from gangline.lifecycle.commands import DEACTIVATED, SUSPENDED
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Record, StoredGrant, Wait
from gangline.lifecycle.volumes import why_unusable
from gangline.model.errors import Invalid, suggestion
from gangline.model.names import digest
from gangline.model.objects import Object, Wire, at
from gangline.model.selectors import Labels
from gangline.queues import api

READY_TIMEOUT = "gangline.dev/ready-timeout-seconds"
SUSPEND = "gangline.dev/suspend"
"""Stands in for `suspend` on a kind that has none, or whose own the queue uses."""
_misconfigured = partial(Wait, "Misconfigured", hopeless=True)


class Terms(Struct, frozen=True):
    ready_timeout: float
    local_queue: str = ""
    queue: str = ""
    priority: int = 0
    priority_class: Labels | None = None
    time_limit: float | None = None
    blocked: Wait | None = None
    """Why the job may not ask for room."""
    drain: Wait | None = None
    """Why it must give up the room that it has."""

    def grant(self, gang: Gang) -> StoredGrant:
        containers = [at(spec.template, ("spec", "containers")) for spec in gang.specs()]
        return StoredGrant(
            *(gang.now, gang.queued, self.queue, self.local_queue),
            priority=self.priority,
            time_limit=self.time_limit,
            program=digest(gang.job.meta.namespace, containers),
        )


class _Switches(Wire, frozen=True):
    active: bool = True
    maximum_execution_time_seconds: int | None = None


def terms_of(gang: Gang, own_priority: int | None, workload: Object | None) -> Terms:
    """Raises `Invalid` for a label or annotation that cannot be read."""
    job, world, labels = gang.job, gang.job.world, gang.job.meta.labels
    name = labels.get(api.QUEUE_LABEL) or "default"
    local = world.get(api.LOCAL_QUEUE, job.meta.namespace, name, Object)
    priority, priority_class, blocked = _priority(gang, own_priority)
    if not local and labels.get(api.QUEUE_LABEL):
        others = (each.metadata.name for each in world.every(api.LOCAL_QUEUE, job.meta.namespace, Object))
        problem = f"LocalQueue {name} does not exist in namespace {job.meta.namespace}"
        blocked = _misconfigured(problem + (suggestion(name, others) or "."))
    elif not local and world.settings.require_queue:
        remedy = f"give it the label {api.QUEUE_LABEL}, or its namespace a LocalQueue named default"
        blocked = _misconfigured(f"This cluster runs only jobs that are in a queue: {remedy}.")
    spec = local.spec(api.LocalQueueSpec) if local else api.LocalQueueSpec()
    if local and not spec.cluster_queue:
        blocked = _misconfigured(f"LocalQueue {name} names no ClusterQueue.")
    elif spec.stop_policy != "None":
        blocked = Wait("Suspended", f"LocalQueue {name} is stopped.", hopeless=True)
    blocked = blocked or why_unusable(gang.pod_sets.values(), world)
    drain = drain_of(gang, workload)
    timeout = ready_timeout(job)
    limit = _seconds(labels, api.TIME_LIMIT_LABEL, "labels")
    if workload and api.TIME_LIMIT_LABEL not in workload.metadata.labels:  # Or it is only the label's copy.
        limit = limit or workload.spec(_Switches).maximum_execution_time_seconds
    name = name if local or labels.get(api.QUEUE_LABEL) else ""
    return Terms(timeout, name, spec.cluster_queue, priority, priority_class, limit, drain or blocked, drain)


def ready_timeout(job: Job) -> float:
    return _seconds(job.meta.annotations, READY_TIMEOUT, "annotations") or job.world.settings.ready_timeout


def drain_of(gang: Gang, workload: Object | None) -> Wait | None:
    """Goes by the queues that granted the job its room, which a later edit of its labels does not change."""
    job, record, grant = gang.job, gang.record, gang.record.grant
    if job.meta.annotations.get(SUSPEND, "").strip().lower() == "true" and not record.outcome:
        message = f"It is suspended: remove its annotation {SUSPEND} to start it."
        return Wait(SUSPENDED, message, hopeless=True)
    if workload and not workload.spec(_Switches).active:
        remedy = f"set spec.active to true on Workload {workload.metadata.name}"
        return Wait(DEACTIVATED, f"It is parked: {remedy} to queue it again.", hopeless=True)
    if not grant or not grant.queue:
        return None
    local = api.LOCAL_QUEUE, job.meta.namespace, grant.local_queue
    for resource, namespace, name in local, (api.CLUSTER_QUEUE, "", grant.queue):
        queue = job.world.get(resource, namespace, name, Object)
        if queue and queue.spec(_Queue).stop_policy == "HoldAndDrain":
            return Wait(f"{resource.kind}Stopped", f"{resource.kind} {name} is stopped and drained.")
    return None


class _Queue(Wire, frozen=True):
    stop_policy: str = "None"
    cohort_name: str = ""
    cohort: str = ""


def with_cohort(job: Job, record: Record) -> Record:
    """The grant follows its queue from cohort to cohort, and stays in the last if the queue is deleted."""
    if record.grant and (queue := job.world.get(api.CLUSTER_QUEUE, "", record.grant.queue, Object)):
        spec = queue.spec(_Queue)
        return phases.in_cohort(record, spec.cohort_name or spec.cohort)
    return record


def _priority(gang: Gang, own: int | None) -> tuple[int, Labels | None, Wait | None]:
    job = gang.job
    if name := job.meta.labels.get(api.PRIORITY_LABEL):
        if found := job.world.get(api.WORKLOAD_PRIORITY, "", name, api.WorkloadPriority):
            return found.value, {"group": api.GROUP, "kind": api.WORKLOAD_PRIORITY.kind, "name": name}, None
        return 0, None, _misconfigured(f"WorkloadPriorityClass {name} does not exist.")
    if own is not None:
        return own, None, None
    if classes := [each.priority_class for each in gang.pod_sets.values() if each.priority_class]:
        best = max(classes, key=lambda each: each.value)
        reference = {"group": "scheduling.k8s.io", "kind": "PriorityClass", "name": best.metadata.name}
        return best.value, reference, None
    return 0, None, None


def _seconds(given: Labels, key: str, where: str) -> int | None:
    if key not in given:
        return None
    text = given[key].strip()
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text)):
        problem = f'{given[key]!r} is not a whole number of seconds, as "600"'
        raise Invalid(f'metadata.{where}["{key}"]', problem)
    return int(text)
