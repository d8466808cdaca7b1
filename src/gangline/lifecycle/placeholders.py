"""Asking a node autoscaler for nodes. A waiting gang has no pods, so pods of its shapes stand in for it."""

from collections.abc import Iterator

from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Wait
from gangline.model.actions import Create, Delete, Effect, RequeueAt
from gangline.model.names import digest
from gangline.model.objects import Manifest, to_manifest
from gangline.model.pod_specs import REQUIRED
from gangline.model.pods import Pod
from gangline.model.quantities import PODS, quantities
from gangline.model.resources import POD
from gangline.model.selectors import Selector, equal_to
from gangline.scheduling import NODE_NAME, Ask, Cause, Choice, PodSet, Refusal

PRIORITY_CLASS = "gangline-placeholder"
PRIORITY = -5
"""Below real work, and not below -10, under which cluster-autoscaler adds no node for a pod."""
LABEL = "gangline.dev/placeholder"
MOST_PLACEHOLDERS = 256

_LOOK_AGAIN = 30


def lacks_nodes(refusal: Refusal | None) -> bool:
    return refusal is not None and refusal.cause in (Cause.NODES, Cause.TOPOLOGY)


def placeholders_for(job: Job, ask: Ask | None, refusal: Refusal | None) -> dict[str, tuple[PodSet, Choice]]:
    """The placeholders that the job should have, by name: none unless nodes are all that it lacks."""
    if not (job.world.settings.pause_image and ask and lacks_nodes(refusal)):
        return {}
    wanted = {}
    for pod_set, placement in zip(ask.pod_sets, job.world.scheduler.affordable(ask) or (), strict=False):
        shape = digest(
            job.meta.uid, pod_set.name, pod_set.shape.requests, pod_set.shape.constraints, placement.choice
        )
        share = max(1, MOST_PLACEHOLDERS * pod_set.count // sum(each.count for each in ask.pod_sets))
        for index in range(min(pod_set.count, share) if pod_set.shape.placed else 0):
            wanted[f"{job.name[:40].rstrip('.-')}-wait-{shape}-{index}"] = pod_set, placement.choice
    return wanted


def sync_placeholders(job: Job, ask: Ask | None, wait: Wait | None) -> Iterator[Effect]:
    refusal = wait.refusal if wait else None
    wanted = placeholders_for(job, ask, refusal)
    made = {pod.name: pod for pod in job.world.under(POD, job.meta.uid, Pod) if LABEL in pod.metadata.labels}
    for name, pod in made.items():
        if (name not in wanted or pod.ended) and not pod.metadata.terminating:
            yield Delete(POD, pod.metadata, grace=0)
    for name in sorted(wanted.keys() - made.keys()):
        # With none of the job's labels, nothing takes it for one of the job's pods.
        metadata = job.children.metadata(name) | {"labels": {LABEL: (group := name.rsplit("-", 2)[1])}}
        yield Create(
            POD, {"metadata": metadata, "spec": _spec(*wanted[name], group, job.world.settings.pause_image)}
        )
    if job.world.settings.pause_image and ask and lacks_nodes(refusal):
        yield RequeueAt(
            job.world.now + _LOOK_AGAIN
        )  # Its quota may come and go while the refusal stays the same.


def is_placeholder(manifest: Manifest) -> bool:
    return LABEL in manifest["metadata"].get("labels", {})


def _spec(pod_set: PodSet, choice: Choice, group: str, image: str) -> Manifest:
    shape, constraints = pod_set.shape, pod_set.shape.constraints
    size = quantities({name: value for name, value in shape.requests.items() if name != PODS})
    ports = [
        {"containerPort": each.number, "hostPort": each.number, "protocol": each.protocol}
        for each in shape.pod_info.ports
    ]
    always = constraints.selector + equal_to(choice.labels) + equal_to(choice.domain)
    terms = [
        always + theirs + ruled for theirs in constraints.any_of or [()] for ruled in constraints.hard or [()]
    ]

    def among_themselves(keys: list[str]) -> Manifest:
        return {
            REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {LABEL: group}}} for key in keys]
        }

    own = (
        each
        for each in shape.pod_info.anti_affinity
        if all(r.admits(shape.pod_info.labels.get(r.key)) for r in each.selector)
    )
    together = [pod_set.topology.label] if pod_set.topology and pod_set.topology.required else []
    return {
        "priorityClassName": PRIORITY_CLASS,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "tolerations": [to_manifest(each) for each in constraints.tolerations + choice.tolerations],
        "affinity": {
            "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(map(_term, terms))}}
            if all(terms)
            else None,
            "podAffinity": among_themselves(together),
            "podAntiAffinity": among_themselves([each.topology_key for each in own]),
        },
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65535,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [
            {
                "name": "pause",
                "image": image,
                "resources": {"requests": size, "limits": size},
                "ports": ports,
                "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
            }
        ],
    }


def _term(selector: Selector) -> Manifest:
    return {
        "matchExpressions": [to_manifest(each) for each in selector if each.key != NODE_NAME],
        "matchFields": [to_manifest(each) for each in selector if each.key == NODE_NAME],
    }
