"""The terms on which a job queues: its queue, its priority and its limits."""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle import phases, start_gate
from gangline.lifecycle.checks import Checks
from gangline.lifecycle.commands import DEACTIVATED, SUSPENDED
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.record import RECORD_ANNOTATION, Record, StoredGrant, Wait
from gangline.lifecycle.time_limits import Limits, limits_of
from gangline.lifecycle.volumes import why_unusable
from gangline.model.errors import Invalid, alternatives, suggestion
from gangline.model.keys import READY_TIMEOUT, SUSPEND, is_suspended
from gangline.model.names import digest
from gangline.model.objects import Object, Wire, at
from gangline.model.selectors import Labels
from gangline.queues import api
from gangline.queues.policy import QUEUE_POLICY, PolicySpec, time_rules
from gangline.queues.quota_trees import DEFAULT_LEAF
from gangline.scheduling import Replacement, TimeRules

GIVEN_PRIORITY = "gangline.dev/priority"
"""On a Workload: the `spec.priority` that Gangline last wrote. Any other is an administrator's."""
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
    protected: bool = False
    edited: bool = False
    """Whether its priority is one that an administrator has put on its Workload."""
    limits: Limits = Limits()
    replaces: Replacement | None = None
    checks: Checks = Checks()

    def grant(self, gang: Gang) -> StoredGrant:
        containers = [at(spec.template, ("spec", "containers")) for spec in gang.specs()]
        grant = StoredGrant(
            *(gang.now, gang.queued, self.queue, self.local_queue),
            priority=self.priority,
            time_limit=self.time_limit,
            program=digest(gang.job.meta.namespace, containers),
            priority_class=(self.priority_class or {}).get("name", ""),
            protected=self.protected,
            replica=any(spec.replica for spec in gang.specs()),
        )
        return self.limits.on(grant)


class _Switches(Wire, frozen=True):
    active: bool = True
    maximum_execution_time_seconds: int | None = None
    priority: int | None = None
    priority_class_ref: Labels | None = None


def terms_of(gang: Gang, kind: JobKind, workload: Object | None) -> Terms:
    """Raises `Invalid` for a label or annotation that cannot be read."""
    job, world, labels = gang.job, gang.job.world, gang.job.meta.labels
    name = labels.get(api.QUEUE_LABEL) or api.DEFAULT_QUEUE
    local = world.get(api.LOCAL_QUEUE, job.meta.namespace, name, Object)
    own_priority, deadline = kind.priority(job.object), kind.deadline(job)
    priority, priority_class, blocked = _priority(gang, own_priority)
    spec = local.spec(api.LocalQueueSpec) if local else api.LocalQueueSpec()
    if leaf := leaf_of(job, kind):
        local, spec = None, api.LocalQueueSpec(leaf if isinstance(leaf, str) else "")
        blocked = blocked if isinstance(leaf, str) else leaf
    elif not local:
        blocked = missing_queue(job) or blocked
    if local and not spec.cluster_queue:
        blocked = _misconfigured(f"LocalQueue {name} names no ClusterQueue.")
    elif spec.stop_policy != "None":
        blocked = Wait("Suspended", f"LocalQueue {name} is stopped.", hopeless=True)
    policy, class_name = _policy(job, spec.cluster_queue), (priority_class or {}).get("name", "")
    blocked = blocked or _forbidden_class(gang, policy, spec.cluster_queue)
    blocked = blocked or why_unusable(gang.pod_sets.values(), world)
    edited = _edited_priority(
        workload, gang.record, None if own_priority is not None else priority, priority_class
    )
    drain = drain_of(gang, workload)
    timeout = ready_timeout(job)
    limit = _seconds(labels, api.TIME_LIMIT_LABEL, "labels")
    if workload and api.TIME_LIMIT_LABEL not in workload.metadata.labels:  # Or it is only the label's copy.
        limit = limit or workload.spec(_Switches).maximum_execution_time_seconds
    limits, too_long = limits_of(gang, limit, deadline, _time_rules(policy), spec.cluster_queue)
    blocked = blocked or (None if gang.record.grant else too_long or start_gate.lapsed(gang))
    quota = gang.record.quota
    name = name if local or labels.get(api.QUEUE_LABEL) else ""
    return Terms(
        *(timeout, name, spec.cluster_queue, priority if edited is None else edited, priority_class, limit),
        blocked=drain or blocked,
        drain=drain,
        protected=class_name in policy.protected_priority_classes,
        edited=edited is not None,
        limits=limits,
        checks=Checks.of(job, quota.queue if quota else spec.cluster_queue, workload),
    )


def leaf_of(job: Job, kind: JobKind) -> str | Wait | None:
    """The queue that a job's label picks in MCAD's quota tree. A queue label comes first."""
    if api.QUEUE_LABEL in job.meta.labels or not (tree := job.world.quota_tree()):
        return None
    if (needs_one := kind.needs_a_leaf(job.object)) is None:
        return None
    has_default = job.world.get(api.LOCAL_QUEUE, job.meta.namespace, api.DEFAULT_QUEUE, Object)
    if not (name := job.meta.labels.get(tree.name)) and (has_default or not needs_one):
        return None
    if (name or DEFAULT_LEAF) in (leaves := tree.leaves):
        return tree.title(name or DEFAULT_LEAF)
    if not name:
        return _misconfigured(
            f"It needs the label {tree.name}, since that quota tree has no leaf {DEFAULT_LEAF}."
        )
    return _misconfigured(f"Quota tree {tree.name} has no leaf {name}{suggestion(name, leaves) or '.'}")


def missing_queue(job: Job) -> Wait | None:
    world, namespace, name = job.world, job.meta.namespace, job.meta.labels.get(api.QUEUE_LABEL)
    if world.get(api.LOCAL_QUEUE, namespace, name or api.DEFAULT_QUEUE, Object):
        return None
    if name:
        others = (each.metadata.name for each in world.every(api.LOCAL_QUEUE, namespace, Object))
        problem = f"LocalQueue {name} does not exist in namespace {namespace}"
        return _misconfigured(problem + alternatives(name, others))
    if world.settings.require_queue:
        remedy = f"give it the label {api.QUEUE_LABEL}, or its namespace a LocalQueue named default"
        return _misconfigured(f"This cluster runs only jobs that are in a queue: {remedy}.")
    return None


def _time_rules(policy: PolicySpec) -> TimeRules:
    try:
        return time_rules(policy)
    except Invalid:  # That is the queue's fault, for which the scheduler refuses the job.
        return TimeRules()


def priority_kept(terms: Terms, gang: Gang, workload: Object | None) -> Terms:
    """For a job whose own terms cannot be read."""
    edited = _edited_priority(workload, gang.record, None, None)
    return terms if edited is None else replace(terms, priority=edited, edited=True)


def ready_timeout(job: Job) -> float:
    return _seconds(job.meta.annotations, READY_TIMEOUT, "annotations") or job.world.settings.ready_timeout


def drain_of(gang: Gang, workload: Object | None) -> Wait | None:
    """Goes by the queues that granted the job its room, which a later edit of its labels does not change."""
    job, record, grant = gang.job, gang.record, gang.record.quota
    if is_suspended(job.meta) and not record.outcome:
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


def on_present_terms(job: Job, record: Record, terms: Terms) -> Record:
    """A grant follows what administrators change. If its queue is deleted, it stays in the last cohort."""
    if not (grant := record.quota):
        return record
    if queue := job.world.get(api.CLUSTER_QUEUE, "", grant.queue, Object):
        spec, policy = queue.spec(_Queue), _policy(job, grant.queue)
        protected = grant.priority_class in policy.protected_priority_classes
        grant = replace(grant, cohort=spec.cohort_name or spec.cohort, protected=protected)
    elif leaf := job.world.scheduler.queues.get(grant.queue):  # Of a quota tree.
        grant = replace(grant, cohort=leaf.parent)
    follows = terms.edited or record.reserved
    return phases.amended(record, replace(grant, priority=terms.priority) if follows else grant)


def _policy(job: Job, queue: str) -> PolicySpec:
    stored = job.world.get(QUEUE_POLICY, "", queue, Object) if queue else None
    return stored.spec(PolicySpec) if stored else PolicySpec()


def _forbidden_class(gang: Gang, policy: PolicySpec, queue: str) -> Wait | None:
    """A pod's own class counts too, since kube-scheduler preempts by it."""
    if policy.allowed_priority_classes is None:
        return None
    allowed = dict.fromkeys((*policy.allowed_priority_classes, *policy.protected_priority_classes))
    of_pods = (each.priority_class for each in gang.pod_sets.values())
    names = [each.metadata.name for each in of_pods if each and not each.global_default]
    for name in filter(None, (gang.job.meta.labels.get(api.PRIORITY_LABEL), *names)):
        if name not in allowed:
            message = f"ClusterQueue {queue} does not allow the priority class {name}"
            return Wait(
                "PriorityClassNotAllowed",
                f"{message}; it allows {', '.join(allowed) or 'none'}.",
                hopeless=True,
            )
    return None


def _edited_priority(
    workload: Object | None, record: Record, by_class: int | None, reference: Labels | None
) -> int | None:
    if not workload or RECORD_ANNOTATION not in workload.metadata.annotations:
        return None
    spec = workload.spec(_Switches)
    if (given := workload.metadata.annotations.get(GIVEN_PRIORITY)) is None:  # An earlier release wrote it.
        by_class = by_class if spec.priority_class_ref == reference else None
        known = record.grant.priority if record.grant else by_class
        given = str(spec.priority if known is None else known)
    return None if given == str(spec.priority) else spec.priority


def _priority(gang: Gang, own: int | None) -> tuple[int, Labels | None, Wait | None]:
    job = gang.job
    if name := job.meta.labels.get(api.PRIORITY_LABEL):
        if found := job.world.get(api.WORKLOAD_PRIORITY, "", name, api.WorkloadPriority):
            return found.value, {"group": api.GROUP, "kind": api.WORKLOAD_PRIORITY.kind, "name": name}, None
        others = job.world.every(api.WORKLOAD_PRIORITY, "", api.WorkloadPriority)
        ending = alternatives(name, (each.metadata.name for each in others))
        return 0, None, _misconfigured(f"WorkloadPriorityClass {name} does not exist{ending}")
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
