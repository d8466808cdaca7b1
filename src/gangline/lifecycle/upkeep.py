"""Making the pods match the grant, after the kind has had its say."""

from collections.abc import Iterator

import msgspec

from gangline.lifecycle.gang import Gang, Slot
from gangline.lifecycle.pod_sets import GATE, Surplus, is_gated
from gangline.lifecycle.podgroups import enrolled
from gangline.lifecycle.record import SLOT_ANNOTATION, Assignment, SlotRef, StoredSlot
from gangline.lifecycle.shapes import PREFERRED, REQUIRED, NodeTerm, ResolvedPodSet
from gangline.lifecycle.supervision import has_room
from gangline.model.actions import Create, Delete, Effect, RequeueAt, Update
from gangline.model.objects import Manifest, to_manifest, without_nulls
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.model.selectors import Labels, Operator, Requirement, Selector
from gangline.scheduling import NODE_NAME

_WELL_KNOWN = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


def mend(gang: Gang) -> None:
    """Bring the slots in line with the roles and with what became of their pods."""
    record = gang.record
    for name in record.sets.keys() - gang.needs.keys():
        del record.sets[name]
    for name, need in gang.needs.items():
        if name in record.sets and record.sets[name].hosts != need.role.hosts:
            del record.sets[name]
        if record.granted is not None and (name in record.sets or need.role.waiting_pods):
            allotment = record.sets.setdefault(name, Assignment(hosts=need.role.hosts))
            allotment.minimum = need.role.minimum
            _vacate(gang, need, allotment)
            _shed(gang, need, allotment)
            _let_wait(gang, need, allotment)
    unmade = [each.slot.serial for each in gang.members() if _to_be_made(each)]
    if record.sets:
        record.seen = max(
            record.seen, min(unmade) if unmade and record.whole else 0 if unmade else record.serial
        )


def tend(gang: Gang) -> Iterator[Effect]:
    """Make or let in a pod for each slot that lacks one."""
    for name, need in gang.needs.items():
        if name in gang.withheld:
            continue
        members = gang.members(name)
        at_the_gate = [pod for pod in gang.pods if is_gated(pod) and need.role.members.holds(pod.metadata)]
        at_the_gate = sorted(
            (pod for pod in at_the_gate if not pod.metadata.terminating), key=_age, reverse=True
        )
        for member in members:
            slot, pod = member.slot, member.pod
            if slot.done or not slot.serial:
                continue
            if slot.not_before > gang.now:
                yield RequeueAt(slot.not_before)
            elif need.role.foreign and at_the_gate and (pod is None or pod.ended):
                yield from _let_in(gang, member, at_the_gate.pop())
            elif pod and is_gated(pod) and slot.node is not None:
                yield from _let_in(gang, member, pod)
            elif pod is None and need.role.maker and not _name_taken(gang, member):
                yield Create(POD, _pod(gang, member))


def clear(gang: Gang, everything: bool = False) -> Iterator[Delete]:
    """Delete the pods that have no slot: those that Gangline made or, with `everything`, let in."""
    slots = {(name, slot.serial) for name, slot in gang.record.slots()}
    for pod in gang.pods:
        ticket = gang.tickets.get(pod.metadata.uid)
        if not ticket or (ticket.pod_set, ticket.serial) in slots or pod.metadata.terminating:
            continue
        over = gang.record.outcome is not None or ticket.pod_set.startswith(tuple(gang.finished))
        kept_for_its_log = pod.ended and (over or not ticket.ours)
        if (ticket.ours or everything) and not kept_for_its_log:
            yield Delete(POD, pod.metadata)


def _vacate(gang: Gang, need: ResolvedPodSet, allotment: Assignment) -> None:
    for member in gang.members(need.role.name):
        slot, pod = member.slot, member.pod
        if slot.serial in gang.deferred:
            continue
        if slot.done:
            slot.node = slot.node if pod and not pod.ended else None
        elif member.lost:
            gang.replace(member)
        elif pod and pod.ended and not need.role.foreign:
            gang.replace(member, failed=True)
        elif (
            slot.node is not None
            and allotment.shape != need.shape
            and (not pod or pod.ended or is_gated(pod))
        ):
            gang.replace(member)  # The room was granted for another shape than the next pod would have.


def _shed(gang: Gang, need: ResolvedPodSet, allotment: Assignment) -> None:
    role = need.role
    members = {each.slot.index: each for each in gang.members(role.name)}

    def occupied(replica: int) -> bool:
        pod = members[replica * role.hosts].pod
        return pod is not None and not is_gated(pod) and not pod.ended

    def worth(replica: int) -> tuple[int, bool, int]:
        first = members[replica * role.hosts]
        return (
            first.slot.done + (first.slot.node is not None) + occupied(replica) + first.up,
            bool(first.slot.serial),
            -replica,
        )

    replicas = sorted(allotment.replicas(), key=worth)
    excess = max(0, len(replicas) - role.count // role.hosts)
    match role.surplus:
        case _ if role.foreign:  # Their own controller chooses which pods go, and their slots follow.
            going = set([each for each in replicas if not occupied(each)][:excess])
        case Surplus.HIGHEST:
            going = {each for each in replicas if each >= role.count // role.hosts}
        case Surplus.LEAST_READY:
            going = set(replicas[:excess])
        case Surplus.NONE:
            going = {each for each in replicas[:excess] if worth(each)[0] < 2}
    allotment.slots = [slot for slot in allotment.slots if slot.index // role.hosts not in going]


def _let_wait(gang: Gang, need: ResolvedPodSet, allotment: Assignment) -> None:
    """Give growth that has no room yet some gated pods, which are all that Ray's autoscaler can cancel."""
    role = need.role
    if not role.waiting_pods or not gang.record.wait:
        return
    placed = sum(not slot.vacant for slot in allotment.slots)
    most = max(role.hosts, role.waiting_pods - role.waiting_pods % role.hosts)
    for slot in vacancies(allotment, min(most, role.count - placed)):
        if not slot.serial:
            slot.serial, gang.record.serial = gang.record.serial, gang.record.serial + 1


def vacancies(allotment: Assignment, count: int) -> list[StoredSlot]:
    """So many slots that hold no room: those that there are, then new ones at the lowest unused indexes."""
    vacant = sorted((slot for slot in allotment.slots if slot.vacant), key=lambda s: (not s.serial, s.index))
    used = {slot.index for slot in allotment.slots}
    fresh = [StoredSlot(index) for index in range(len(used) + count) if index not in used][
        : max(0, count - len(vacant))
    ]
    allotment.slots = sorted([*allotment.slots, *fresh], key=lambda slot: slot.index)
    return [*vacant, *fresh][: max(0, count)]


def _to_be_made(member: Slot) -> bool:
    slot = member.slot
    return bool(slot.serial) and not slot.done and member.pod is None and not member.need.role.foreign


def _age(pod: Pod) -> tuple[float, str]:
    return pod.metadata.created, pod.name


def _name_taken(gang: Gang, member: Slot) -> bool:
    """Whether to wait for an earlier pod of this name. A stranger's is left to the API server to refuse."""
    holder = gang.job.world.get(POD, gang.job.meta.namespace, member.name, Pod)
    return holder is not None and (holder.metadata.terminating or holder.metadata.uid in gang.tickets)


def _pod(gang: Gang, member: Slot) -> Manifest:
    role = member.need.role
    assert role.maker
    template = without_nulls(enrolled(role.maker.template(member.identity), gang.job, role.name))
    metadata, spec = role.members.metadata(member.name, template.get("metadata", {})), template["spec"]
    metadata["annotations"] |= _annotations(gang, member)
    if member.slot.node is None:
        spec["schedulingGates"] = [*spec.get("schedulingGates", ()), {"name": GATE}]
        return {"metadata": metadata, "spec": spec}
    affinity = spec.get("affinity", {})
    placed = _placed(
        gang, member, spec.get("nodeSelector", {}), spec.get("tolerations"), affinity.get("nodeAffinity")
    )
    return {"metadata": metadata, "spec": {**spec, **placed, "affinity": {**affinity, **placed["affinity"]}}}


def _let_in(gang: Gang, member: Slot, pod: Pod) -> Iterator[Update]:
    """Lift the gate and pin the pod, in one write. A pin cannot change, so the place is checked first."""
    if member.slot.node is None:
        return
    if member.need.pinned and not has_room(gang, member):
        gang.replace(member)
        return
    spec = pod.spec
    tolerations, affinity = map(msgspec.json.decode, (spec.tolerations, spec.affinity.node_affinity))
    gates = [to_manifest(gate) for gate in spec.scheduling_gates if gate.name != GATE]
    placed = _placed(gang, member, spec.node_selector, tolerations, affinity)
    patch = {
        "metadata": {"annotations": _annotations(gang, member)},
        "spec": {**placed, "schedulingGates": gates},
    }
    yield Update(POD, pod.metadata, patch)


def _annotations(gang: Gang, member: Slot) -> dict[str, str]:
    need, slot, record = member.need, member.slot, gang.record
    node = slot.node if slot.node and need.pinned else ""
    flavors = record.sets[need.role.name].choice.flavors if slot.node is not None else {}
    ticket = SlotRef(
        need.role.name,
        slot.serial,
        record.attempt,
        need.template,
        node,
        record.queue,
        flavors,
        not need.role.foreign,
    )
    told = need.role.maker.annotations(_certain_labels(gang, member)) if need.role.maker else {}
    return {**told, **gang.group_annotations, SLOT_ANNOTATION: ticket.encode()}


def _certain_labels(gang: Gang, member: Slot) -> Labels:
    """The labels of the pod's node that its job cares about, as far as they are known before it is bound."""
    need, world = member.need, gang.job.world
    if member.slot.node is None:
        return {}
    constraints, choice = need.pod_set.shape.constraints, gang.record.sets[need.role.name].choice
    if need.pinned and (node := world.node(member.slot.node)):
        ruled = (each.key for selector in constraints.hard + constraints.soft for each in selector)
        keys = {*_WELL_KNOWN, *world.settings.ray_node_labels, *ruled, *choice.labels, *choice.domain}
        return {key: node.labels[key] for key in sorted(keys) if key in node.labels}
    alternatives = _alternatives(member, choice.alternative)
    required = constraints.selector + (alternatives[0] if len(alternatives) == 1 else ())
    exact = {
        each.key: each.values[0]
        for each in required
        if each.operator is Operator.IN and len(each.values) == 1
    }
    return {
        key: value for key, value in {**exact, **choice.labels, **choice.domain}.items() if key != NODE_NAME
    }


def _alternatives(member: Slot, chosen: int | None) -> tuple[Selector, ...]:
    hard = member.need.pod_set.shape.constraints.hard
    return hard if chosen is None else hard[chosen : chosen + 1]


def _placed(
    gang: Gang,
    member: Slot,
    selector: Labels,
    tolerations: list[Manifest] | None,
    affinity: Manifest | None,
) -> Manifest:
    """The parts of a pod's spec that hold it to its slot: the user's own, with only additions."""
    need, choice = member.need, gang.record.sets[member.need.role.name].choice
    affinity, tolerations = dict(affinity or {}), tolerations or []
    if need.pinned:
        ours = [NodeTerm(match_fields=(Requirement(NODE_NAME, Operator.IN, (member.slot.node or "",)),))]
    else:
        alternatives = _alternatives(member, choice.alternative)
        ours = [NodeTerm(each) for each in alternatives] if all(alternatives) else []
        preferences = [each for each in need.pod_set.shape.constraints.soft if each]
        affinity[PREFERRED] = affinity.get(PREFERRED, []) + [
            {"weight": max(1, 100 >> rank), "preference": to_manifest(NodeTerm(each))}
            for rank, each in enumerate(preferences)
        ]
    if ours:
        theirs = affinity.get(REQUIRED, {}).get("nodeSelectorTerms") or [{}]
        terms = [
            {**term, **{key: term.get(key, []) + more for key, more in to_manifest(addition).items()}}
            for term in theirs
            for addition in ours
        ]
        affinity[REQUIRED] = {"nodeSelectorTerms": terms}
    return {
        "nodeSelector": {**selector, **choice.labels, **choice.domain},
        "tolerations": tolerations
        + [each for each in map(to_manifest, choice.tolerations) if each not in tolerations],
        "affinity": {"nodeAffinity": affinity},
    }
