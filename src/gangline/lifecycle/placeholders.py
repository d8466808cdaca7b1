"""Asking a node autoscaler for nodes. A waiting gang has no pods, so pods of its shapes stand in for it."""

import math
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Wait
from gangline.model.actions import Action, Create, Delete, Effect, RequeueAt
from gangline.model.association import PLACEHOLDER_LABEL
from gangline.model.names import digest
from gangline.model.objects import Manifest, to_manifest
from gangline.model.pod_specs import REQUIRED
from gangline.model.pods import Pod
from gangline.model.quantities import PODS, for_quota, quantities
from gangline.model.resources import POD
from gangline.model.selectors import Selector, equal_to, matches
from gangline.scheduling import ALL_NODES, NODE_NAME, OTHER_NODES, Ask, Cause, Choice, PodSet, Refusal

PRIORITY_CLASS = "gangline-placeholder"
PRIORITY = -5
"""Below real work, and not below -10, under which cluster-autoscaler adds no node for a pod."""
MOST_PLACEHOLDERS = 256

_LOOK_AGAIN = 30
_NOT_ROOT = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
"""With no user, which OpenShift would refuse. The pause image's own is not root."""
_NO_PRIVILEGES = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def lacks_nodes(refusal: Refusal | None) -> bool:
    return refusal is not None and refusal.cause in (Cause.NODES, Cause.TOPOLOGY)


def placeholders_for(job: Job, ask: Ask | None, refusal: Refusal | None) -> dict[str, tuple[PodSet, Choice]]:
    """The placeholders that the job should have, by name: none unless nodes are all that it lacks."""
    if not (job.world.settings.pause_image and ask and lacks_nodes(refusal)) or ask.is_booked:
        return {}
    wanted, pods = {}, sum(each.count for each in ask.pod_sets)
    for pod_set, placement in zip(ask.pod_sets, job.world.scheduler.affordable(ask) or (), strict=False):
        shape = pod_set.shape
        group = digest(job.meta.uid, pod_set.name, shape.requests, shape.constraints, placement.choice)
        claims = for_quota(shape.requests) != shape.requests  # No request can stand in for a ResourceClaim.
        share = max(1, MOST_PLACEHOLDERS * pod_set.count // pods)
        for index in range(min(pod_set.count, share) if shape.placed and not claims else 0):
            wanted[f"{job.name[:40].rstrip('.-')}-wait-{group}-{index}"] = pod_set, placement.choice
    return wanted


def sync_placeholders(job: Job, ask: Ask | None, wait: Wait | None) -> Iterator[Effect]:
    refusal, image = wait.refusal if wait else None, job.world.settings.pause_image
    # Nodes that came for a part of a gang cost money, so it asks for one period and lets go for the next.
    period = job.world.settings.ready_timeout
    wanted = (
        placeholders_for(job, ask, refusal) if wait and (job.world.now - wait.at) // period % 2 == 0 else {}
    )
    made = {pod.name: pod for pod in job.world.under(POD, job.meta.uid, Pod) if stands_in(pod)}
    for name, pod in made.items():
        if (name not in wanted or pod.ended) and not pod.metadata.terminating:
            yield Delete(POD, pod.metadata, grace=0)
    for name in sorted(wanted.keys() - made.keys()):
        # With none of the job's labels, nothing takes it for one of the job's pods.
        group = name.rsplit("-", 2)[1]
        metadata = job.children.metadata(name) | {"labels": {PLACEHOLDER_LABEL: group}}
        # The deadline ends them if no controller does.
        spec = {**_spec(*wanted[name], group, image), "activeDeadlineSeconds": math.ceil(period)}
        yield Create(POD, {"metadata": metadata, "spec": spec})
    if image and ask and lacks_nodes(refusal):  # Its quota may come and go while the refusal stays the same.
        yield RequeueAt(job.world.now + _LOOK_AGAIN)


def clear_nodes(job: Job, nodes: Collection[str]) -> Iterator[Delete]:
    """Delete any job's placeholders there, for pods that kube-scheduler would not let displace them."""
    for pod in job.world.under(POD, PLACEHOLDER_LABEL, Pod) if nodes else ():
        if stands_in(pod) and pod.spec.node_name in nodes and not pod.metadata.terminating:
            yield Delete(POD, pod.metadata, grace=0)


def why_refused(job: Job) -> str:
    """What the API server has against the job's placeholders, if anything."""
    return min((each.message for each in job.world.rejections if makes_placeholder(each.action)), default="")


def stands_in(pod: Pod) -> bool:
    return PLACEHOLDER_LABEL in pod.metadata.labels and pod.spec.priority_class_name == PRIORITY_CLASS


def makes_placeholder(action: Action) -> bool:
    return isinstance(action, Create) and PLACEHOLDER_LABEL in action.manifest["metadata"].get("labels", {})


def node_affinity(pod_set: PodSet, choice: Choice) -> Manifest | None:
    """All that its nodes must meet, in the form that a node autoscaler reads."""
    constraints = pod_set.shape.constraints
    always = constraints.selector + equal_to(choice.labels) + equal_to(choice.domain)
    terms = [always + one + ruled for one in constraints.any_of or [()] for ruled in constraints.hard or [()]]
    return {REQUIRED: {"nodeSelectorTerms": list(map(_term, terms))}} if all(terms) else None


def _spec(pod_set: PodSet, choice: Choice, group: str, image: str) -> Manifest:
    shape, constraints = pod_set.shape, pod_set.shape.constraints
    size = quantities({name: value for name, value in shape.requests.items() if name != PODS})
    info, nodes = shape.pod_info, node_affinity(pod_set, choice)
    ports = [{"containerPort": e.number, "hostPort": e.number, "protocol": e.protocol} for e in info.ports]
    together = [pod_set.topology.label] if pod_set.topology and pod_set.topology.required else []
    own = (each.topology_key for each in info.anti_affinity if matches(each.selector, info.labels))
    apart = [key for key in own if key not in (ALL_NODES, OTHER_NODES)]
    near, far = (
        {
            REQUIRED: [
                {"topologyKey": key, "labelSelector": {"matchLabels": {PLACEHOLDER_LABEL: group}}}
                for key in keys
            ]
        }
        for keys in (together, apart)
    )
    container = {"name": "pause", "image": image, "resources": {"requests": size, "limits": size}}
    return {
        "priorityClassName": PRIORITY_CLASS,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "tolerations": [to_manifest(each) for each in constraints.tolerations + choice.tolerations],
        "affinity": {"nodeAffinity": nodes, "podAffinity": near, "podAntiAffinity": far},
        "securityContext": _NOT_ROOT,
        "containers": [{**container, "ports": ports, "securityContext": _NO_PRIVILEGES}],
    }


def _term(selector: Selector) -> Manifest:
    return {
        "matchExpressions": [to_manifest(each) for each in selector if each.key != NODE_NAME],
        # A requirement on a field may have only one value.
        "matchFields": [
            to_manifest(replace(each, values=(name,)))
            for each in selector
            if each.key == NODE_NAME
            for name in each.values
        ],
    }
