"""When a gang loses its grant, or a pod its place, whatever kind of job it is."""

from collections.abc import Iterator

from gangline.lifecycle.gang import DEACTIVATED, Gang, Slot
from gangline.lifecycle.occupants import requests_of
from gangline.lifecycle.placeholders import is_placeholder
from gangline.lifecycle.pod_sets import is_gated
from gangline.lifecycle.record import Learnt
from gangline.lifecycle.terms import OUT_OF_TIME, Terms
from gangline.model.actions import Create, Effect, EmitEvent, RequeueAt, Update
from gangline.model.pods import Pod
from gangline.model.quantities import largest
from gangline.model.resources import POD
from gangline.scheduling import Placement, Preemption

_AFTER_REFUSAL = (1, 30)
_AFTER_TIMEOUT = (60, 3600)


def supervise(gang: Gang, terms: Terms) -> Iterator[Effect]:
    """Runs before the kind's own step, which so sees a grant that still stands or none."""
    for check in (_evicted, _stopped, _refused, _overdrawn, _learn, _displaced, _slow):
        if gang.record.granted is not None:
            yield from check(gang, terms) or ()


def has_room(gang: Gang, member: Slot) -> bool:
    name, slot = member.need.role.name, member.slot
    placement = Placement(name, gang.record.sets[name].choice, (slot.node or "",))
    return gang.job.world.scheduler.has_room((gang.job.root, slot.serial), member.need.pod_set, placement)


def _evicted(gang: Gang, terms: Terms) -> Iterator[Effect]:
    for eviction in gang.job.world.scheduler.preemptions(gang.job.root):
        victim = eviction.victim
        if victim.attempt != gang.attempt:
            continue
        if not victim.serials:
            gang.take_back("Preempted", f"Preempted {_by(eviction)}.", victim.reason)
            return
        taken = [slot for _, slot in gang.record.slots() if slot.serial in victim.serials]
        for slot in taken:
            slot.serial, slot.node = 0, None
        if taken:
            message = f"Gave up {len(taken)} of its pods {_by(eviction)}."
            yield EmitEvent(gang.job.resource, gang.job.meta, "Shrunk", message, str(victim.serials))


def _by(eviction: Preemption) -> str:
    queue = f" in ClusterQueue {eviction.queue}" if eviction.queue else ""
    return f"for a job of priority {eviction.priority}{queue}"


def _stopped(gang: Gang, terms: Terms) -> Iterator[Effect]:
    record = gang.record
    if terms.drain:
        gang.take_back(terms.drain.reason, terms.drain.message)
    elif record.time_limit is not None and record.granted is not None and not record.outcome:
        if (over := record.granted + record.time_limit - record.ran) > gang.now:
            yield RequeueAt(over)
            return
        message = f"It ran for its maximum execution time of {record.time_limit:g} s."
        gang.take_back(DEACTIVATED, message, OUT_OF_TIME)
        record.ran = 0


def _refused(gang: Gang, terms: Terms) -> None:
    """A start that the API server will not let happen in full holds nothing."""
    if gang.record.whole:
        return
    for rejection in gang.job.world.rejections:
        action = rejection.action
        creates = isinstance(action, Create) and not is_placeholder(action.manifest)
        if creates or (isinstance(action, Update) and action.resource == POD):
            message = f"The API server refused a {action.resource.kind}: {rejection.message}"
            gang.take_back("FailedCreate", message, pauses=_AFTER_REFUSAL)
            return


def _overdrawn(gang: Gang, terms: Terms) -> None:
    """Room that passes a quota is not used: pods may be larger than placed, or two leaders have given it."""
    record, unused = gang.record, _unused_past_quota(gang)
    if record.whole:
        for member in unused:
            gang.replace(member)
    elif unused or gang.job.world.scheduler.overdrawn(gang.job.root):
        message = f"Its pods, as they really are, pass the quota of ClusterQueue {record.queue}."
        _learn(gang, terms)
        gang.take_back("QuotaExceeded", message, pauses=_AFTER_REFUSAL)


def _unused_past_quota(gang: Gang) -> list[Slot]:
    """A slot that no pod has used yet is the one to give way, whatever time its grant bears."""
    record = gang.record
    unused = [
        each
        for each in gang.members()
        if each.slot.node is not None and not each.slot.done
        if (is_gated(each.pod) if each.pod else each.slot.serial >= record.seen)
    ]
    return (
        unused
        if gang.job.world.scheduler.overdrawn(gang.job.root, [each.slot.serial for each in unused])
        else []
    )


def _learn(gang: Gang, terms: Terms) -> None:
    """Remember what admission added to a pod, so that the next placement is made for the real thing."""
    for name, need in gang.needs.items():
        shape = need.pod_set.shape
        known = {each.key for each in shape.constraints.selector}
        if allotment := gang.record.sets.get(name):
            known |= {*allotment.choice.labels, *allotment.choice.domain}
        for pod in gang.pods:
            ticket = gang.tickets.get(pod.metadata.uid)
            current = ticket.template == need.template and ticket.pod_set == name if ticket else is_gated(pod)
            if (
                not current
                or (pod.spec.node_name and gang.record.whole)
                or not need.role.members.holds(pod.metadata)
            ):
                continue
            requests = largest((shape.requests, requests_of(pod)))
            added = {key: value for key, value in pod.spec.node_selector.items() if key not in known}
            if requests != shape.requests or added:
                before = gang.record.learnt.get(name)
                kept = before.node_selector if before and before.template == need.template else {}
                gang.record.learnt[name] = Learnt(need.template, requests, {**kept, **added})
                gang.withheld.add(name)
                break


def _displaced(gang: Gang, terms: Terms) -> Iterator[Effect]:
    """Another pod may win a pinned place. Believe it only when kube-scheduler and the model agree."""
    grace = gang.job.world.settings.unschedulable_grace
    for member in gang.members():
        if not member.pod or not member.need.pinned or (since := _unschedulable_since(member.pod)) is None:
            continue
        if gang.now < since + grace:
            yield RequeueAt(since + grace)
        elif not member.slot.serial or has_room(gang, member):
            yield RequeueAt(gang.now + max(grace, 1))
        elif member.need.role.foreign:  # Its pin cannot change, and deleting it would cost its job a retry.
            gang.take_back("PlaceLost", f"Node {member.slot.node} no longer has room for pod {member.name}.")
            return
        else:
            gang.replace(member)


def _unschedulable_since(pod: Pod) -> float | None:
    scheduled = pod.condition("PodScheduled")
    if (
        pod.spec.node_name
        or pod.status.nominated_node_name
        or not scheduled
        or scheduled.reason != "Unschedulable"
    ):
        return None
    return (
        scheduled.last_transition_time.timestamp() if scheduled.last_transition_time else pod.metadata.created
    )


def _slow(gang: Gang, terms: Terms) -> Iterator[Effect]:
    record = gang.record
    laggard = next(_laggards(gang), None)
    if laggard is None or record.outcome:
        if gang.needs or not record.sets:
            record.whole, record.broken, record.setback = True, None, None
        return
    vacant = next((each for each in _laggards(gang) if each.slot.vacant), None)
    if vacant and record.broken is None:
        record.broken = gang.now
    elif not vacant and not record.whole:
        record.broken = None
    since = record.broken if record.whole else record.granted
    if since is not None:
        if gang.now >= since + terms.ready_timeout:
            what = "whole again" if record.whole else "ready"
            message = (
                f"The gang was not {what} within {terms.ready_timeout:g} s: {_lateness(vacant or laggard)}."
            )
            gang.take_back("PodsReadyTimeout", message, pauses=_AFTER_TIMEOUT)
            return
        yield RequeueAt(since + terms.ready_timeout)
    if vacant and not record.whole and record.broken is not None:
        # A gang that has not started yet is not worth waiting for half-placed.
        if (
            gang.now < (enough := record.broken + gang.job.world.settings.unschedulable_grace)
            or not record.wait
        ):
            yield RequeueAt(max(enough, gang.now + 1))
        else:
            gang.take_back(
                "PlaceLost", f"A pod of {vacant.need.role.name} lost its place before the gang had started."
            )


def _laggards(gang: Gang) -> Iterator[Slot]:
    """The members that keep the gang from being whole, those with a pod first."""
    for name, need in gang.needs.items():
        members = gang.members(name)
        if need.role.awaited and sum(each.up for each in members) < min(need.role.least, len(members)):
            yield from sorted((each for each in members if not each.up), key=lambda each: each.pod is None)


def _lateness(member: Slot) -> str:
    if member.pod:
        return member.pod.account()
    role = member.need.role.name
    return f"a pod of {role} found no room" if member.slot.vacant else f"a pod of {role} was never made"
