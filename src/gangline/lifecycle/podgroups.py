"""Leaving the choice of nodes to another gang scheduler, which is told of the gang through a PodGroup."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Wait
from gangline.model.actions import Delete, Effect, EmitEvent, Update
from gangline.model.names import inherited
from gangline.model.objects import Manifest
from gangline.model.quantities import PODS, Amounts, Quantity, quantities, times, total
from gangline.model.resources import Resource
from gangline.model.selectors import Labels
from gangline.model.templates import editable

VOLCANO_GROUP = Resource("scheduling.volcano.sh", "v1beta1", "PodGroup", "podgroups")
PLUGINS_GROUP = Resource("scheduling.x-k8s.io", "v1alpha1", "PodGroup", "podgroups")


class GroupPolicy(Struct, frozen=True):
    """What a job says of its PodGroup. What it leaves out follows from its real demand."""

    name: str
    members: int | None = None
    resources: Mapping[str, Quantity] | None = None
    queue: str = ""
    priority_class: str = ""
    timeout: int | None = None


class _Group(Struct, frozen=True):
    policy: GroupPolicy
    labels: Labels
    """The job's own."""
    members: int
    everyone: int
    resources: Mapping[str, Quantity]


class Backend:
    """scheduler-plugins, under any name. Other schedulers differ from it in a few of these."""

    resource = PLUGINS_GROUP
    needs_crd = True
    reads: tuple[str, ...] = ("minResources", "scheduleTimeoutSeconds")
    """The fields of a `schedulingPolicy` that reach it, besides `minAvailable`."""

    def __init__(self, scheduler: str) -> None:
        self.scheduler = scheduler

    def membership(self, group: str, role: str, has_crd: bool) -> tuple[Labels, Labels]:
        """The labels and annotations of a member."""
        return {"scheduling.x-k8s.io/pod-group": group} if has_crd else {}, {}

    def sizes(self, group: _Group) -> dict[str, str]:
        """More annotations for a member, from what only the whole gang knows."""
        return {}

    def spec(self, group: _Group, old: Manifest | None) -> Manifest:
        timeout = group.policy.timeout
        return {
            "minMember": group.members,
            "minResources": group.resources,
            "scheduleTimeoutSeconds": timeout,
        }

    def lets_start(self, status: Manifest) -> bool:
        return True


class _Volcano(Backend):
    resource = VOLCANO_GROUP
    reads = ("minResources", "queue", "priorityClass")

    def membership(self, group: str, role: str, has_crd: bool) -> tuple[Labels, Labels]:
        return {}, {"scheduling.k8s.io/group-name": group, "volcano.sh/task-spec": role.lower()}

    def spec(self, group: _Group, old: Manifest | None) -> Manifest:
        policy, labels = group.policy, group.labels
        tier = labels.get("volcano.sh/network-topology-highest-tier-allowed", "")
        topology = {"highestTierAllowed": int(tier)} if tier.isdecimal() else {}
        mode = labels.get("volcano.sh/network-topology-mode")
        return {
            "minMember": group.members,
            "minResources": group.resources,
            # Volcano's own webhook may have chosen the queue, and does not let it change.
            "queue": (old or {}).get("queue")
            or policy.queue
            or labels.get("volcano.sh/queue-name")
            or "default",
            "priorityClassName": policy.priority_class or labels.get("ray.io/priority-class-name"),
            "networkTopology": {"mode": mode, **topology} if mode else None,
        }

    def lets_start(self, status: Manifest) -> bool:
        return status.get("phase") not in (None, "", "Pending")


class _Koordinator(Backend):
    needs_crd = False

    def membership(self, group: str, role: str, has_crd: bool) -> tuple[Labels, Labels]:
        return super().membership(group, role, has_crd)[0], {"gang.scheduling.koordinator.sh/name": group}

    def sizes(self, group: _Group) -> dict[str, str]:
        timeout = group.policy.timeout
        sizes = {
            "min-available": group.members,
            "total-number": group.everyone,
            "waiting-time": timeout and f"{timeout}s",
        }
        return {f"gang.scheduling.koordinator.sh/{key}": str(value) for key, value in sizes.items() if value}


def backend_for(scheduler: str) -> Backend:
    if scheduler.lower() == "volcano":
        return _Volcano("volcano")
    return _Koordinator(scheduler) if scheduler == "koord-scheduler" else Backend(scheduler)


def enrolled(template: Manifest, job: Job, role: str) -> Manifest:
    """The template of a member of the job's group. A scheduler that the user has named stays."""
    if not job.group:
        return template
    backend = backend_for(job.world.settings.gang_scheduler)
    member = editable(template, *backend.membership(job.group, role, job.world.has(backend.resource)))
    member["spec"]["schedulerName"] = member["spec"].get("schedulerName") or backend.scheduler
    return member


def keep_group(gang: Gang, policy: GroupPolicy) -> Iterator[Effect]:
    """The PodGroup is there while the job holds room, follows its size, and comes before its pods."""
    job, backend = gang.job, backend_for(gang.job.world.settings.gang_scheduler)
    stored = job.child(backend.resource, policy.name)
    group = _demand(gang, policy)
    if not group.everyone:
        yield from (
            [Delete(backend.resource, stored.metadata)] if stored and not stored.metadata.terminating else ()
        )
        return
    yield from _warn_of_other_schedulers(gang, backend)
    gang.group_annotations.update(backend.sizes(group))
    if not job.world.has(backend.resource):
        return
    old = stored.spec(dict) if stored else None
    spec = backend.spec(group, old)
    if not stored or old is None:
        yield job.create(
            backend.resource,
            policy.name,
            {"metadata": {"annotations": inherited(job.meta.annotations)}, "spec": spec},
        )
    elif changes := _changes(old, spec):
        yield Update(backend.resource, stored.metadata, {"spec": changes})
    status = stored.status(dict) if stored else {}
    if stored and stored.metadata.terminating:
        gang.withhold_pods()
    elif not backend.lets_start(status):
        gang.withhold_pods()
        said = (
            each.get("message") for each in status.get("conditions") or () if each.get("status") == "True"
        )
        why = next(filter(None, said), "it has not let the group into its queue")
        message = f"PodGroup {policy.name} waits for {backend.scheduler}: {why[:1000].rstrip('.')}."
        gang.paused.append(Wait("PodGroupPending", message))


def _changes(old: Manifest, new: Manifest) -> Manifest:
    """A merge patch for the fields of `new`. One that is a map loses the keys that it no longer has."""
    changes = {}
    for key, value in new.items():
        if (before := old.get(key) or None) != (value or None):
            both_maps = isinstance(before, dict) and isinstance(value, dict)
            changes[key] = {**dict.fromkeys(before or ()), **value} if both_maps else value
    return changes


def _demand(gang: Gang, policy: GroupPolicy) -> _Group:
    members = everyone = 0
    least: list[Amounts] = []
    for name, need in gang.needs.items():
        slots = [each.slot for each in gang.members(name) if not each.slot.done]
        # A pod that is being replaced still counts, or the group would change twice for each.
        count = min(len(slots), need.role.least)
        everyone += max(count, sum(slot.node is not None for slot in slots))
        members += count * need.role.awaited
        least.append(times(need.pod_set.shape.requests, count))
    resources = quantities({name: value for name, value in total(least).items() if value and name != PODS})
    members = members if policy.members is None else min(policy.members, everyone)
    return _Group(policy, gang.job.meta.labels, max(members, 1), everyone, policy.resources or resources)


def _warn_of_other_schedulers(gang: Gang, backend: Backend) -> Iterator[EmitEvent]:
    named = {role.template["spec"].get("schedulerName") or backend.scheduler for role in gang.roles()}
    notes = gang.part("pod group").notes
    if (others := sorted(named - {backend.scheduler})) and not notes:
        notes["warned"] = True
        message = (
            f"Its pods keep their own scheduler, {others[0]}, but their gang is for {backend.scheduler}."
        )
        yield EmitEvent(gang.job.resource, gang.job.meta, "OtherScheduler", message, warning=True)
