"""Kueue's Workload: its name, its pod sets, and its admission, as Kueue writes and its clients read them."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from gangline.model.names import digest
from gangline.model.objects import Condition, Manifest, Meta, Object, Wire
from gangline.model.quantities import PODS, Amounts, amounts, for_quota, quantities, quota_name, times
from gangline.model.resources import Resource
from gangline.model.selectors import Labels, Operator
from gangline.scheduling import Charge, Grant, PodSet

_MOST_POD_SETS = 18
_PLAIN_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class PodSetAssignment(Wire, frozen=True):
    name: str = ""
    flavors: Labels = {}
    resource_usage: Mapping[str, str | int] = {}


class Admission(Wire, frozen=True):
    cluster_queue: str = ""
    pod_set_assignments: tuple[PodSetAssignment, ...] = ()

    def flavors_of(self, pod_set: str) -> Labels:
        """That set's or, if it has none, all the sets'."""
        own = (each.flavors for each in self.pod_set_assignments if each.name == pod_set)
        return next(own, {}) or {k: v for each in self.pod_set_assignments for k, v in each.flavors.items()}


class _Status(Wire, frozen=True):
    admission: Admission | None = None
    conditions: tuple[Condition, ...] = ()


def admission_of(workload: Object) -> Admission | None:
    """What Kueue has admitted, and not yet seen end."""
    status = workload.status(_Status)
    return None if Condition("Finished", "True") in status.conditions else status.admission


def kueues_grant(workload: Object, job: str) -> Grant | None:
    """The quota of a job that Gangline has not adopted. In no queue itself, it is never preempted."""
    if not (admission := admission_of(workload)):
        return None
    charges = (
        Charge("", amounts(each.resource_usage), queue=admission.cluster_queue, flavors=each.flavors)
        for each in admission.pod_set_assignments
    )
    return Grant(job, {-serial: charge for serial, charge in enumerate(charges, 1)})


def workload_name(resource: Resource, job: Meta) -> str:
    """The name that Kueue would give it."""
    identity = "\n".join((resource.kind, resource.group, job.name, job.uid))
    return f"{resource.kind.lower()}-{job.name}"[:247] + "-" + hashlib.sha1(identity.encode()).hexdigest()[:5]


def pod_sets(given: Sequence[PodSet]) -> list[Manifest]:
    def shown(pod_set: PodSet) -> Manifest:
        requests = {key: value for key, value in for_quota(pod_set.shape.requests).items() if key != PODS}
        template: Manifest = {
            "spec": {"containers": [{"name": "main", "resources": {"requests": quantities(requests)}}]}
        }
        selector = pod_set.shape.constraints.selector
        if labels := {e.key: e.values[0] for e in selector if e.operator is Operator.IN and not e.values[1:]}:
            template["spec"]["nodeSelector"] = labels
        return {"name": pod_set_name(pod_set.name), "count": pod_set.count, "template": template}

    return [*map(shown, given[:_MOST_POD_SETS])] or [{"name": "main", "count": 0, "template": {}}]


def spec_changes(workload: Object, spec: Manifest) -> Manifest:
    """While quota is reserved, upstream's CRD lets little but the counts change."""
    old = workload.spec(dict)
    if "admission" in workload.status(dict):
        counts = {each["name"]: each["count"] for each in spec["podSets"]}
        spec = {
            "podSets": [{**each, "count": counts.get(each["name"], 0)} for each in old.get("podSets", ())]
        }
    return {key: value for key, value in spec.items() if old.get(key) != value}


def admission(workload: Object, queue: str, held: Mapping[str, tuple[int, Amounts, Labels]]) -> Manifest:
    """`held` has each pod set's count, the requests of one pod, and their flavors."""
    by_name, assignments = {pod_set_name(name): each for name, each in held.items()}, []
    for name in (each["name"] for each in workload.spec(dict).get("podSets", ())):
        count, requests, flavors = by_name.get(name, (0, {}, {}))
        flavors = {quota_name(key): value for key, value in flavors.items() if value}
        usage = {key: value for key, value in for_quota(requests).items() if key != PODS or key in flavors}
        more = {"flavors": flavors, "resourceUsage": quantities(times(usage, count))} if count else {}
        assignments.append({"name": name, "count": count, **more})
    return {**({"clusterQueue": queue} if queue else {}), "podSetAssignments": assignments}


def pod_set_name(name: str) -> str:
    if _PLAIN_NAME.fullmatch(name):
        return name
    return f"{re.sub('[^a-z0-9]+', '-', name.lower())[:56].strip('-')}-{digest(name, length=5)}".lstrip("-")
