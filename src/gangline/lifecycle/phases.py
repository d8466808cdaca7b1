"""Every transition of a job, and the only writer of its record.

Each function takes a record and returns the next. A phase changes only by `TRANSITIONS`; a trigger that is
not listed for a phase leaves it as it is.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from itertools import groupby

import msgspec
from msgspec.structs import replace

from gangline.lifecycle import commands
from gangline.lifecycle.backoff import FORGIVEN_AFTER, pause_after
from gangline.lifecycle.gang import Gang, Slot
from gangline.lifecycle.pod_sets import Mutation
from gangline.lifecycle.record import (
    ONE_INCIDENT,
    OUT_OF_TIME,
    VERSION,
    Asking,
    Attempt,
    Eviction,
    Fault,
    KindState,
    NodeFault,
    Outcome,
    Phase,
    Record,
    StoredGrant,
    Wait,
)
from gangline.lifecycle.slots import Assignment, SlotRef, StoredSlot
from gangline.model.quantities import gpu_count
from gangline.scheduling import Ask, Purpose

_ATTEMPTS_REMEMBERED = 8
_TRIES_REMEMBERED = 20
FAULTS_REMEMBERED = 16
_NOTICED_WITHIN = 60


class Trigger(Enum):
    DEACTIVATED = auto()
    """It is suspended, parked or invalid."""
    ACTIVATED = auto()
    RESERVED = auto()
    """It has quota, and must pass admission checks before it gets nodes."""
    GRANTED = auto()
    ADOPTED = auto()
    ALL_READY = auto()
    LOST_ROOM = auto()
    """A pod that it cannot do without has no room."""
    GRANT_ENDED = auto()
    FINISHED = auto()


TRANSITIONS = {
    (Phase.PENDING, Trigger.DEACTIVATED): Phase.INACTIVE,
    (Phase.INACTIVE, Trigger.ACTIVATED): Phase.PENDING,
    (Phase.PENDING, Trigger.GRANTED): Phase.STARTING,
    (Phase.PENDING, Trigger.RESERVED): Phase.QUOTA_RESERVED,
    (Phase.QUOTA_RESERVED, Trigger.GRANTED): Phase.STARTING,
    (Phase.QUOTA_RESERVED, Trigger.ADOPTED): Phase.RUNNING,
    (Phase.QUOTA_RESERVED, Trigger.GRANT_ENDED): Phase.PENDING,
    (Phase.PENDING, Trigger.ADOPTED): Phase.RUNNING,
    (Phase.INACTIVE, Trigger.ADOPTED): Phase.RUNNING,
    (Phase.STARTING, Trigger.ALL_READY): Phase.RUNNING,
    (Phase.RUNNING, Trigger.LOST_ROOM): Phase.RECOVERING,
    (Phase.RECOVERING, Trigger.ALL_READY): Phase.RUNNING,
    (Phase.STARTING, Trigger.GRANT_ENDED): Phase.PENDING,
    (Phase.RUNNING, Trigger.GRANT_ENDED): Phase.PENDING,
    (Phase.RECOVERING, Trigger.GRANT_ENDED): Phase.PENDING,
    **{(phase, Trigger.FINISHED): Phase.FINISHED for phase in Phase},
}


def _on(trigger: Trigger, record: Record, **changes: object) -> Record:
    return replace(record, phase=TRANSITIONS.get((record.phase, trigger), record.phase), **changes)


def first(slot_refs: Iterable[SlotRef], user: str = "", parent: str = "") -> Record:
    """A new record. If an earlier one was deleted, its pods' names and attempt are not used again."""
    attempt, serial = map(max, zip((0, 0), *((ref.attempt, ref.serial) for ref in slot_refs), strict=True))
    return Record(
        VERSION, Phase.PENDING, serial=serial + 1, attempt=Attempt(attempt), user=user, parent=parent
    )


def remarked(record: Record, remarks: tuple[str, ...], gated: bool) -> Record:
    same = (remarks, gated) == (record.remarks, record.gated)
    return record if same else replace(record, remarks=remarks, gated=gated)


# Waiting.


def set_active(gang: Gang, active: bool) -> Record:
    """Time out of the line is not waiting, and nor is the time that a job ran before it left."""
    record, now = gang.record, gang.now
    if active and record.phase is Phase.INACTIVE:
        return _on(Trigger.ACTIVATED, record, queued=now - record.waited, waited=0)
    if not active and record.phase is Phase.PENDING:
        in_line = record.asking.nominated or (record.wait and record.wait.refusal)
        return _on(Trigger.DEACTIVATED, record, waited=now - gang.queued if in_line else 0)
    return record


def waits(record: Record, wait: Wait | None, now: float) -> Record:
    """Say why it waits, unless only the figures have changed."""
    old, eviction = record.wait, record.eviction
    if wait == old:
        return record
    if wait and old and wait.refusal and wait.refusal.same_cause(old.refusal) and wait.hint == old.hint:
        if not record.grant or wait.message.partition(".")[0] == old.message.partition(".")[0]:
            return record
    if wait and eviction and not record.grant and eviction.message not in wait.message:
        wait = replace(wait, message=f"{wait.message} Before that: {eviction.message}")
    unchanged = wait and old and replace(old, at=0) == wait
    return record if unchanged else replace(record, wait=wait and replace(wait, at=now))


def predecessors_ended(record: Record, after: str) -> Record:
    return replace(record, after=after)


def invalid(gang: Gang, wait: Wait) -> Record:
    gang = gang.with_record(unreserved(gang.record))
    record = asked(set_active(gang, False), Asking(), None)
    told = record.outcome or (record.wait and record.wait.message == wait.message)
    return record if told else replace(record, wait=replace(wait, at=gang.now))


def asked(record: Record, asking: Asking, ask: Ask | None) -> Record:
    growing_since = ask.since if ask and ask.purpose is Purpose.GROW else None
    return replace(record, asking=asking, attempt=replace(record.attempt, growing_since=growing_since))


# The grant.


def reserved(record: Record, quota: StoredGrant, serials: int) -> Record:
    """Its slots have used up so many serials, and it one more, so that no two tenures are alike."""
    return _on(Trigger.RESERVED, record, reserved=quota, serial=record.serial + serials + 1, wait=None)


def unreserved(record: Record) -> Record:
    if not record.reserved:
        return record
    return _on(Trigger.GRANT_ENDED, record, reserved=None, attempt=Attempt(record.attempt.number), wait=None)


def granted(
    record: Record, grant: StoredGrant, adopted: bool = False, heirs: Mapping[str, str] = {}
) -> Record:
    attempt = Attempt(record.attempt.number + 1, adopted, heirs=heirs)
    trigger = Trigger.ADOPTED if adopted else Trigger.GRANTED
    return _on(trigger, record, reserved=None, grant=grant, attempt=attempt, wait=None)


def assigned(record: Record, assignments: Mapping[str, Assignment], now: float, serials: int = 0) -> Record:
    """The grant has these assignments, which have used up so many new serials."""
    if not record.grant or assignments == record.grant.assignments:
        return record
    grant = replace(record.grant, assignments=assignments)
    after = replace(record, grant=grant, serial=record.serial + serials)
    if now == record.grant.at or after.held() == record.held():
        return after
    return replace(after, attempt=replace(record.attempt, usage=record.usage_by(now), usage_at=now))


def amended(record: Record, grant: StoredGrant) -> Record:
    """The same room, on other terms."""
    return replace(record, reserved=grant) if record.reserved else replace(record, grant=grant)


def _grant_ended(gang: Gang, record: Record, reason: str, message: str = "", failure: str = "") -> Record:
    if not (grant := record.grant):
        return unreserved(record)
    now = gang.now
    history = (*record.history, record.ended(now, reason, message))[-_ATTEMPTS_REMEMBERED:]
    ran, attempt = record.ran + now - grant.at, Attempt(record.attempt.number)
    if not record.outcome:
        record = _try_ended(gang, record, now, "Failed" if failure else reason, failure or message)
    sizes = {key: Assignment(most=each.most) for key, each in grant.assignments.items()}
    former = StoredGrant(grant.at, queue=grant.queue, limit=grant.limit, assignments=sizes)
    record = replace(record, former_grant=former)
    return _on(Trigger.GRANT_ENDED, record, grant=None, attempt=attempt, history=history, ran=ran, wait=None)


def _try_ended(gang: Gang, record: Record, now: float, outcome: str, message: str) -> Record:
    tries = (*record.tries, record.present_try(now, gang.pods, outcome, message))
    return replace(record, tries=tries[-_TRIES_REMEMBERED:])


def _finished(gang: Gang, record: Record, outcome: Outcome) -> Record:
    # Another controller gives up only after the failure that has already ended the last try.
    unbegun = record.attempt.restarted_at and not any(slot.pod for slot in gang.slots())
    if record.grant and not record.outcome and not (unbegun and not outcome.succeeded):
        # No controller may have run when its pods ended.
        exited = max((each.ended_at if each.ended else gang.now for each in gang.pods), default=0)
        ended = exited if 0 < exited < gang.now - _NOTICED_WITHIN else gang.now
        record = _try_ended(
            gang, record, ended, "Succeeded" if outcome.succeeded else "Failed", outcome.message
        )
    return _on(Trigger.FINISHED, unreserved(record), outcome=outcome)


def as_if_waiting(record: Record, wait: Wait | None) -> Record:
    """For a view that is never stored: of a job whose grant is not for pods in this cluster."""
    return replace(record, grant=None, wait=wait)


# The pods.


def all_ready(record: Record) -> Record:
    return _on(Trigger.ALL_READY, record, attempt=replace(record.attempt, short_since=None), eviction=None)


def not_ready(record: Record, lacks_room: bool, now: float) -> Record:
    """A running job is recovering until it is ready again, and a starting one is short until it has room."""
    if lacks_room and record.attempt.short_since is None:
        return _on(Trigger.LOST_ROOM, record, attempt=replace(record.attempt, short_since=now))
    if not lacks_room and record.phase is Phase.STARTING:
        return replace(record, attempt=replace(record.attempt, short_since=None))
    return record


def pods_seen(record: Record, below: int) -> Record:
    return replace(record, attempt=replace(record.attempt, seen_below=max(record.attempt.seen_below, below)))


def adopting(record: Record, pods: Mapping[str, tuple[str, int]]) -> Record:
    return replace(record, attempt=replace(record.attempt, adopting=pods))


def mutated(record: Record, mutations: Mapping[str, Mutation]) -> Record:
    return replace(record, mutations={**record.mutations, **mutations})


# Commands.


def after(gang: Gang, given: Iterable[commands.Command]) -> Gang:
    """The very same view if the commands change nothing."""
    record = gang.record
    for command in given:
        record = _obeyed(gang, record, command)
    return gang.with_record(record)


def _obeyed(gang: Gang, record: Record, command: commands.Command) -> Record:
    now = gang.now
    match command:
        case commands.Restart(slots):
            record = _with_slots(record, now, slots, lambda stored, _: [replace(stored, done=False)])
            record = _obeyed(gang, record, commands.Replace(slots, command.failed))
            return _with_state(record, command.child, lambda old: replace(old, restarts=old.restarts + 1))
        case commands.Replace(slots, failed):
            failed = failed or any(slot.pod and slot.pod.rejected for slot in slots)
            return _with_slots(record, now, slots, lambda stored, slot: _vacated(stored, slot, failed, now))
        case commands.Complete(slots):
            return _with_slots(record, now, slots, lambda stored, _: [replace(stored, done=True)])
        case commands.Shrink(serials):
            assignments = {
                key: each.with_slots(StoredSlot(slot.index) for slot in each.slots if slot.serial in serials)
                for key, each in record.assignments.items()
            }
            return assigned(record, assignments, now)
        case commands.Release(why, child=None):
            return _grant_ended(gang, record, why.reason if why else "Released", failure=command.failure)
        case commands.Release(child=str(child)):
            theirs = gang.of_child(child).pod_sets
            return assigned(record, {k: v for k, v in record.assignments.items() if k not in theirs}, now)
        case commands.Evict() if record.quota or command.occasion:
            return _evicted(gang, record, command)
        case commands.Dispense(why) if record.grant:
            return amended(record, replace(record.grant, dispensable=why))
        case commands.Blame():
            return _blamed(gang, record, command)
        case commands.Excuse(since):
            kept = (e for e in record.node_faults if e.at < since or e.fault is not Fault.FAILED_FIRST)
            return replace(record, node_faults=tuple(kept))
        case commands.Finish(succeeded, message, keeps, child=None):
            return _finished(gang, record, Outcome(succeeded, message[-4000:], keeps))
        case commands.EndTry(outcome, message, at) if record.grant and not record.outcome:
            record = _try_ended(gang, record, min(at or now, now), outcome, message)
            attempt = replace(record.attempt, restarted_at=record.tries[-1].ended)
            return replace(record, restarts=record.restarts + 1, attempt=attempt)
        case commands.NoteFailure(message) if not record.outcome:
            return replace(record, first_failure=record.first_failure or message[-4000:])
        case commands.Remember(state):
            plain = msgspec.json.decode(msgspec.json.encode(state)) or None
            return _with_state(record, command.child, lambda old: replace(old, state=plain))
        case commands.LogsAt(request):
            return replace(record, log=request)
    return record


def _evicted(gang: Gang, record: Record, evict: commands.Evict) -> Record:
    now, reason, message, back_off = gang.now, evict.reason, evict.message, evict.back_off
    count = record.eviction.count if record.eviction else 0
    pause = min(back_off[0] * 2 ** min(count, 20), back_off[1]) if back_off else 0
    retry_at = max(now + pause, evict.not_before)
    eviction = Eviction(reason, message, now, evict.cause, count + bool(back_off), retry_at, evict.occasion)
    record = _grant_ended(gang, record, reason, message)
    ran = 0 if evict.cause == OUT_OF_TIME else record.ran  # Activated again, it has its whole limit.
    return replace(record, eviction=eviction, wait=Wait(reason, message, now), ran=ran)


def _blamed(gang: Gang, record: Record, blame: commands.Blame) -> Record:
    pod, now, known = blame.pod, gang.now, record.node_faults
    node = pod.spec.node_name or gang.slot_refs[pod.metadata.uid].node
    for each in known:
        # A creation time is in whole seconds, so a pod of the same second is taken for a later one.
        witnessed = pod.metadata.created + 1 <= each.at and now < each.at + ONE_INCIDENT
        repeats = (each.node, each.fault) == (node, blame.fault) and each.at == now
        if repeats or (each.pod, each.fault) == (pod.metadata.uid, blame.fault):
            return record
        if witnessed and blame.fault is Fault.FAILED_FIRST:
            return record
    details = int(pod.ran_for(now)), gpu_count(pod.requests) > 0, record.grant.program if record.grant else ""
    new = NodeFault(node, blame.fault, pod.metadata.uid, now, blame.message[:600], *details)
    return replace(record, node_faults=(*known, new)[-FAULTS_REMEMBERED:])


def _with_state(record: Record, child: str | None, change: Callable[[KindState], KindState]) -> Record:
    if child is None:
        return replace(record, own=change(record.own))
    children = {**record.children, child: change(record.children.get(child, KindState()))}
    return replace(record, children={key: each for key, each in children.items() if each != KindState()})


def _with_slots(
    record: Record, now: float, slots: Iterable[Slot], change: Callable[[StoredSlot, Slot], list[StoredSlot]]
) -> Record:
    assignments = dict(record.assignments)
    for key, of_set in groupby(slots, lambda slot: slot.spec.key):
        if old := assignments.get(key):
            stored = {slot.index: slot for slot in old.slots}
            changed = (new for slot in of_set for new in change(stored[slot.index], slot))
            assignments[key] = old.with_slots(changed)
    return assigned(record, assignments, now)


def _vacated(stored: StoredSlot, slot: Slot, failed: bool, now: float) -> list[StoredSlot]:
    """All the slots of its replica, with no pod and no room."""
    if not stored.serial:
        return []
    failures = 0 if slot.pod and slot.pod.ran_for(now) >= FORGIVEN_AFTER else stored.failures
    not_before = now + pause_after(failures) if failed else stored.not_before
    return [StoredSlot(e.index, failures=failures + failed, not_before=not_before) for e in slot.replica]
