"""Counting against a queue what runs without having asked it, whatever the quota says."""

from msgspec.structs import replace

from gangline.lifecycle import phases
from gangline.lifecycle.adoption import choice_on, labelling
from gangline.lifecycle.commands import Release
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Record, StoredGrant
from gangline.lifecycle.slots import Assignment, StoredSlot
from gangline.lifecycle.terms import Terms
from gangline.model.actions import Update
from gangline.model.objects import Object
from gangline.model.quantities import is_extended
from gangline.queues.api import DEFAULT_QUEUE, LOCAL_QUEUE, LocalQueueSpec


def charge_pod(gang: Gang, terms: Terms) -> tuple[Gang, list[Update]]:
    """A grant for a pod that has a node and no slot, and then the pod's reference to that slot."""
    pod_set = next((each for each in gang.pod_sets.values() if each.spec.unqueued), None)
    if not pod_set or not (pod := pod_set.spec.like) or not pod.spec.node_name or gang.job.meta.terminating:
        return gang, []
    key, record = pod_set.spec.key, gang.record
    if not (record.grant and record.grant.unqueued and record.held()):
        record = phases.after(gang, [Release()]).record
        slot = StoredSlot(0, record.serial, has_room=True, node=pod.spec.node_name)
        assignment = Assignment(slots=(slot,))
        # A priority that the queue would have refused is not had by going round the queue.
        grant = replace(terms.grant(gang), priority=0 if terms.blocked else terms.priority, priority_class="")
        record = phases.granted(record, replace(grant, protected=False), adopted=True)
        assignment = assignment.granted_for(pod_set, assignment.choice)
        record = _charged(gang.job, phases.assigned(record, {key: assignment}, gang.now, 1))
    gang = gang.with_record(record)
    return gang, [labelling(gang, pod, key, record.serial - 1)]


def charge_job(gang: Gang) -> Gang:
    """A job that got its devices in no queue counts against the default queue, once there is one."""
    grant = gang.record.grant
    if not grant or grant.queue or not any(map(is_extended, gang.record.held())):
        return gang
    return gang.with_record(_charged(gang.job, gang.record)) if _default_queue(gang.job) else gang


def _default_queue(job: Job) -> str:
    local = job.world.get(LOCAL_QUEUE, job.meta.namespace, DEFAULT_QUEUE, Object)
    return local.spec(LocalQueueSpec).cluster_queue if local else ""


def _charged(job: Job, record: Record) -> Record:
    grant = record.grant
    assert grant
    if not grant.queue:
        grant = replace(grant, queue=_default_queue(job), local_queue=DEFAULT_QUEUE)
    assignments = {key: _with_flavors(job, grant, each) for key, each in grant.assignments.items()}
    return phases.amended(record, replace(grant, assignments=assignments, unqueued=True))


def _with_flavors(job: Job, grant: StoredGrant, assignment: Assignment) -> Assignment:
    node = next((slot.node for slot in assignment.slots if slot.node), "")
    choice = choice_on(node, job, grant.queue, assignment.requests)
    # A device for which the queue has no quota is past that quota.
    flavors = dict.fromkeys(filter(is_extended, assignment.requests), "") | dict(choice.flavors)
    return replace(
        assignment,
        choice=replace(
            choice,
            flavors=flavors,
            alternative=assignment.choice.alternative,
            domain=assignment.choice.domain,
        ),
    )
