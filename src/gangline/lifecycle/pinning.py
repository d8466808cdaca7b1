"""What holds a pod to its slot: its reference to the slot, and required affinity to the slot's node."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from gangline.lifecycle.gang import Gang, Slot
from gangline.lifecycle.pod_sets import GATE, other_gates
from gangline.lifecycle.podgroups import in_pod_group
from gangline.lifecycle.slots import SLOT_ANNOTATION, SlotRef
from gangline.lifecycle.time_limits import DEADLINE_ANNOTATION, DEADLINE_VARIABLE
from gangline.model.objects import Manifest, to_manifest
from gangline.model.pod_specs import PREFERRED, REQUIRED, NodeTerm
from gangline.model.pods import Pod
from gangline.model.selectors import Labels, Operator, Requirement, Toleration, tolerations_for
from gangline.model.templates import set_variables
from gangline.scheduling import NODE_NAME

_WELL_KNOWN = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_DO_NOT_DISRUPT = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}


def new_pod(gang: Gang, slot: Slot, annotations: Labels) -> Manifest:
    assert slot.spec.maker
    template = in_pod_group(slot.spec.maker.template(slot.identity), gang.job, slot.spec.key)
    metadata, spec = slot.spec.pods.metadata(slot.name, template.get("metadata", {})), template["spec"]
    metadata["labels"] = {**slot.pod_set.update.labels, **metadata["labels"]}
    metadata["annotations"] |= _annotations(gang, slot, annotations)
    if deadline := metadata["annotations"].get(DEADLINE_ANNOTATION):
        spec = {**spec, "containers": [dict(each) for each in spec["containers"]]}
        for container in spec["containers"]:
            set_variables(container, {DEADLINE_VARIABLE: deadline})
    if not slot.has_room:
        gates = [*spec.get("schedulingGates", ()), {"name": GATE}]
        return {"metadata": metadata, "spec": {**spec, "schedulingGates": gates}}
    selector, affinity = spec.get("nodeSelector", {}), spec.get("affinity", {})
    pin = _pin(gang, slot, selector, spec.get("tolerations"), affinity.get("nodeAffinity"))
    return {"metadata": metadata, "spec": {**spec, **pin, "affinity": {**affinity, **pin["affinity"]}}}


def ungating(gang: Gang, slot: Slot, pod: Pod, annotations: Labels) -> Manifest:
    """The patch that lifts the gate and pins the pod, in one write."""
    tolerations, affinity = map(msgspec.json.decode, (pod.spec.tolerations, pod.spec.affinity.node_affinity))
    spec = {
        **_pin(gang, slot, pod.spec.node_selector, tolerations, affinity),
        "schedulingGates": other_gates(pod),
    }
    metadata = {"annotations": _annotations(gang, slot, annotations, int(gang.now))}
    if labels := slot.pod_set.update.labels:
        metadata["labels"] = {**labels, **pod.metadata.labels}
    return {"metadata": metadata, "spec": spec}


def _annotations(gang: Gang, slot: Slot, more: Labels, ungated: int = 0) -> dict[str, str]:
    pod_set, spec, grant = slot.pod_set, slot.spec, gang.record.grant
    assert grant
    flavors = grant.assignments[spec.key].choice.flavors if slot.has_room else {}
    place = slot.node if pod_set.pinned else "", grant.queue, flavors
    serial, attempt = slot.identity.serial, gang.record.attempt.number
    ref = SlotRef(spec.key, serial, attempt, pod_set.template_digest, *place, not spec.external, ungated)
    ref = replace(ref, devices=pod_set.devices) if pod_set.devices and slot.has_room else ref
    ref = replace(ref, restarts=gang.record.restarts) if gang.record.restarts else ref
    the_kinds = (
        spec.maker.annotations(_certain_labels(gang, slot) if slot.has_room else {}) if spec.maker else {}
    )
    deadline = {DEADLINE_ANNOTATION: str(int(grant.deadline))} if grant.deadline else {}
    ours = {**the_kinds, **_protection(gang, slot), **more, **deadline, SLOT_ANNOTATION: ref.encode()}
    return {**pod_set.update.annotations, **ours}


def _protection(gang: Gang, slot: Slot) -> Labels:
    """A node autoscaler that moved one pod to save a node would restart the whole gang."""
    elastic = any(spec.minimum is not None or spec.replica for spec in gang.specs())
    given = (slot.spec.template.get("metadata") or {}).get("annotations") or {}
    return {} if elastic or _DO_NOT_DISRUPT.keys() & given.keys() else _DO_NOT_DISRUPT


def _certain_labels(gang: Gang, slot: Slot) -> Labels:
    """The labels of the pod's node that its job cares about, as far as they are known before it is bound."""
    world, constraints = gang.job.world, slot.pod_set.demand.shape.constraints
    choice = gang.record.assignments[slot.spec.key].choice
    if slot.pod_set.pinned and (node := world.node(slot.node)):
        in_label_rule = (each.key for selector in constraints.hard + constraints.soft for each in selector)
        keys = {*_WELL_KNOWN, *world.settings.ray_node_labels, *in_label_rule, *choice.labels, *choice.domain}
        return {key: node.labels[key] for key in sorted(keys) if key in node.labels}
    alternatives = constraints.alternatives(choice)
    required = constraints.selector + (alternatives[0] if len(alternatives) == 1 else ())
    exact = {e.key: e.values[0] for e in required if e.operator is Operator.IN and len(e.values) == 1}
    certain = {**exact, **choice.labels, **choice.domain}
    return {key: value for key, value in certain.items() if key != NODE_NAME}


def _pin(
    gang: Gang, slot: Slot, selector: Labels, tolerations: list[Manifest] | None, affinity: Manifest | None
) -> Manifest:
    """The parts of a pod's spec that hold it to its slot: the user's own, with only additions."""
    choice, constraints = gang.record.assignments[slot.spec.key].choice, slot.pod_set.demand.shape.constraints
    affinity, tolerations = dict(affinity or {}), tolerations or []
    if slot.pod_set.pinned:
        ours = [NodeTerm(match_fields=(Requirement(NODE_NAME, Operator.IN, (slot.node,)),))]
    else:
        alternatives = constraints.alternatives(choice)
        ours = [NodeTerm(each) for each in alternatives] if all(alternatives) else []
        affinity[PREFERRED] = affinity.get(PREFERRED, []) + [
            {"weight": max(1, 100 >> rank), "preference": to_manifest(NodeTerm(each))}
            for rank, each in enumerate(filter(None, constraints.soft))
        ]
    if ours:
        terms = [
            {**term, **{key: term.get(key, []) + more for key, more in to_manifest(addition).items()}}
            for term in affinity.get(REQUIRED, {}).get("nodeSelectorTerms") or [{}]
            for addition in ours
        ]
        affinity[REQUIRED] = {"nodeSelectorTerms": terms}
    update = slot.pod_set.update
    added = *choice.tolerations, *update.tolerations, *_implied_tolerations(gang, slot)
    more = map(to_manifest, dict.fromkeys(added))
    tolerations = tolerations + [each for each in more if each not in tolerations]
    selector = {**selector, **choice.labels, **choice.domain, **update.node_selector}
    return {"nodeSelector": selector, "tolerations": tolerations, "affinity": {"nodeAffinity": affinity}}


def _implied_tolerations(gang: Gang, slot: Slot) -> Iterator[Toleration]:
    """Those for the pod's extended resources, where its node needs them: not every cluster adds them."""
    implied = tolerations_for(slot.pod_set.demand.shape.requests)
    node = gang.job.world.node(slot.node) if implied and slot.pod_set.pinned else None
    return (each for each in implied if not node or any(map(each.tolerates, node.taints)))
