"""The PodGroups of other gang schedulers."""

from collections.abc import Mapping

from msgspec import Struct

from gangline.model.objects import Manifest
from gangline.model.quantities import Quantity
from gangline.model.resources import Resource
from gangline.model.selectors import Labels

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


class Group(Struct, frozen=True):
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

    def membership(self, group: str, pod_set: str, has_crd: bool) -> tuple[Labels, Labels]:
        """The labels and annotations of a member."""
        return {"scheduling.x-k8s.io/pod-group": group} if has_crd else {}, {}

    def sizes(self, group: Group) -> dict[str, str]:
        """More annotations for a member, from what only the whole gang knows."""
        return {}

    def spec(self, group: Group, old: Manifest | None) -> Manifest:
        timeout = group.policy.timeout
        return {
            "minMember": group.members,
            "minResources": group.resources,
            "scheduleTimeoutSeconds": timeout,
        }

    def pending(self, status: Manifest) -> str:
        """Why the group's pods may not be made yet, if so."""
        return ""


class _Volcano(Backend):
    resource = VOLCANO_GROUP
    reads = ("minResources", "queue", "priorityClass")

    def membership(self, group: str, pod_set: str, has_crd: bool) -> tuple[Labels, Labels]:
        return {}, {"scheduling.k8s.io/group-name": group, "volcano.sh/task-spec": pod_set.lower()}

    def spec(self, group: Group, old: Manifest | None) -> Manifest:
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

    def pending(self, status: Manifest) -> str:
        if status.get("phase") not in (None, "", "Pending"):
            return ""
        said = (
            each.get("message") for each in status.get("conditions") or () if each.get("status") == "True"
        )
        return next(filter(None, said), "it has not let the group into its queue")[:1000].rstrip(".")


class _Koordinator(Backend):
    needs_crd = False

    def membership(self, group: str, pod_set: str, has_crd: bool) -> tuple[Labels, Labels]:
        return super().membership(group, pod_set, has_crd)[0], {"gang.scheduling.koordinator.sh/name": group}

    def sizes(self, group: Group) -> dict[str, str]:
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


def spec_changes(old: Manifest, new: Manifest) -> Manifest:
    """A merge patch for the fields of `new`. One that is a map loses the keys that it no longer has."""
    changes = {}
    for key, value in new.items():
        if (before := old.get(key) or None) != (value or None):
            both_maps = isinstance(before, dict) and isinstance(value, dict)
            changes[key] = {**dict.fromkeys(before or ()), **value} if both_maps else value
    return changes
