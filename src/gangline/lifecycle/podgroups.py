"""Leaving the choice of nodes to another gang scheduler, which is told of the gang through a PodGroup."""

from gangline.lifecycle.commands import Stall, Step, WithholdPods
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Wait
from gangline.model.actions import Delete, EmitEvent, Update
from gangline.model.names import inherited
from gangline.model.objects import Manifest
from gangline.model.quantities import PODS, quantities, times, total
from gangline.model.selectors import Labels
from gangline.model.templates import editable
from gangline.queues.podgroups import Backend, Group, GroupPolicy, backend_for, spec_changes


def in_pod_group(template: Manifest, job: Job, pod_set: str) -> Manifest:
    """The template of a member of the job's group. A scheduler that the user has named stays."""
    if not job.pod_group:
        return template
    backend = backend_for(job.world.settings.gang_scheduler)
    member = editable(template, *backend.membership(job.pod_group, pod_set, job.world.has(backend.resource)))
    member["spec"]["schedulerName"] = member["spec"].get("schedulerName") or backend.scheduler
    return member


def sync_pod_group(gang: Gang, policy: GroupPolicy) -> tuple[Labels, Step]:
    """Annotations for the pods, and the PodGroup, which is there while the job holds room."""
    backend, group = backend_for(gang.job.world.settings.gang_scheduler), _group(gang, policy)
    return backend.sizes(group), _sync(gang, backend, group)


def _sync(gang: Gang, backend: Backend, group: Group) -> Step:
    job, name = gang.job, group.policy.name
    stored = job.child(backend.resource, name)
    if not group.everyone:
        if stored and not stored.metadata.terminating:
            yield Delete(backend.resource, stored.metadata)
        return
    ours = backend.scheduler
    others = {spec.template["spec"].get("schedulerName") for spec in gang.specs()} - {None, "", ours}
    if others and any(slot.awaits_pod or (slot.spec.external and not slot.pod) for slot in gang.slots()):
        message = f"Its pods keep their own scheduler, {min(others)}, but their gang is for {ours}."
        yield EmitEvent(job.resource, job.meta, "OtherScheduler", message, warning=True)
    if not job.world.has(backend.resource):
        return
    spec = backend.spec(group, stored.spec(dict) if stored else None)
    if not stored:
        body = {"metadata": {"annotations": inherited(job.meta.annotations)}, "spec": spec}
        yield job.create(backend.resource, name, body)
    elif changes := spec_changes(stored.spec(dict), spec):
        yield Update(backend.resource, stored.metadata, {"spec": changes})
    if stored and stored.metadata.terminating:
        yield WithholdPods()
    elif why := backend.pending(stored.status(dict) if stored else {}):
        yield WithholdPods()
        yield Stall(Wait("PodGroupPending", f"PodGroup {name} waits for {ours}: {why}."))


def _group(gang: Gang, policy: GroupPolicy) -> Group:
    members, everyone, least = 0, 0, []
    for key, pod_set in gang.pod_sets.items():
        slots = [slot for slot in gang.slots(key) if not slot.done]
        # A pod that is being replaced still counts, or the group would change twice for each.
        count = min(len(slots), pod_set.spec.min_count)
        everyone += max(count, sum(slot.has_room for slot in slots))
        members += count * pod_set.spec.awaited
        least.append(times(pod_set.demand.shape.requests, count))
    resources = quantities({name: value for name, value in total(least).items() if value and name != PODS})
    members = members if policy.members is None else min(policy.members, everyone)
    return Group(policy, gang.job.meta.labels, max(members, 1), everyone, policy.resources or resources)
