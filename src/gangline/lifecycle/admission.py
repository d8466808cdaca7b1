"""Asking the scheduler for what a gang lacks, and taking its answer."""

from collections.abc import Sequence
from functools import partial
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle import node_faults, phases, preflight, start_gate, stuck_pods
from gangline.lifecycle.commands import (
    DEACTIVATED,
    PREDECESSORS,
    SUSPENDED,
    Command,
    Release,
    Stall,
    StopGrowing,
    applies,
)
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.placeholders import lacks_nodes, placeholders_for, why_refused
from gangline.lifecycle.pod_sets import ResolvedPodSet
from gangline.lifecycle.provisioning import booked_since
from gangline.lifecycle.record import Asking, Record, StoredGrant, StoredNomination, Wait
from gangline.lifecycle.slots import Assignment, StoredSlot
from gangline.lifecycle.terms import Terms
from gangline.model.actions import DryRun, Effect, RequeueAt
from gangline.model.names import digest
from gangline.model.quantities import PODS
from gangline.queues.checks import PodSetUpdate
from gangline.scheduling import Ask, Cause, Choice, Nomination, Offer, PodSet, Purpose, Refusal, Shape

NO_AUTOSCALER = "With --node-autoscaler, the controller would ask for more nodes."
LARGEST_RECORD = 240 * 1024
"""An object's annotations may take 256 KiB, and the record grows a little after its grant."""
_NOMINATED = Wait(Cause.VICTIMS, "Room is being freed for it: the pods that are in it are leaving.")
_QUOTA_LAGS = Wait(Cause.VICTIMS, "Its room is free, but a ResourceQuota still counts pods that are leaving.")
_REQUEUING = Wait("Requeuing", "It joins the line once its old pods are gone and any pause is over.")
_OVERSIZED = Wait(
    "RecordTooLarge",
    f"Its record, which names each pod's node and repeats its labels and pod affinity, would pass the limit "
    f"of {LARGEST_RECORD // 1024} KiB that a Workload has room for. Give it fewer pods or labels.",
    hopeless=True,
)


class Admission(Struct, frozen=True):
    record: Record
    ask: Ask | None
    effects: Sequence[Effect] = ()
    dry_runs: Sequence[DryRun] = ()


def admit(gang: Gang, terms: Terms, commands: Sequence[Command]) -> Admission:
    """Take the scheduler's answer if it is to what the gang still asks, and say what it then asks."""
    now, scheduler, job = gang.now, gang.job.world.scheduler, gang.job.root
    stops = [each for each in commands if isinstance(each, Stall | Release) and not each.child]
    why = next((each.why for each in reversed(stops) if each.why), None if stops else terms.blocked)
    gang = gang.with_record(phases.unreserved(gang.record)) if stops else gang
    record = phases.set_active(gang, not (why and why.reason in (SUSPENDED, DEACTIVATED, PREDECESSORS)))
    gang = gang.with_record(record)
    wants_room = record.grant or not (stops or terms.blocked or record.outcome)
    paused_until = _paused_until(gang)
    stuck = stuck_pods.wait_for(gang) if wants_room and not record.grant else None
    ask = _ask(gang, record, terms, commands) if wants_room and paused_until <= now and not stuck else None
    effects: list[Effect] = [RequeueAt(paused_until)] if paused_until > now else []
    effects += node_faults.next_change(gang) if ask else ()
    effects += preflight.dry_runs_to_repeat(gang) if ask or (wants_room and not record.grant) else ()
    if not ask or terms.checks.wait(record):
        why = stuck or terms.checks.wait(record) or _why_not_asking(gang, why, bool(stops))
        # An offer that a job does not take yet keeps the nodes that were made for it.
        return Admission(phases.asked(phases.waits(record, why, now), Asking(), None), ask, effects)
    if record.asking.oversized and record.asking.oversized == digest(ask.pod_sets):
        return Admission(record, None)

    why_not = preflight.why_not_preempt(gang, ask, record.asking.spared)
    ask = replace(ask, preempts=ask.preempts and not why_not)
    nominated, spared = _still_nominated(record, ask), record.asking.spared if why_not else ()
    answered, dry_runs = phases.asked(record, Asking(nominated, spared), ask), list[DryRun]()
    verdict = scheduler.verdict(job) if scheduler.asked(job) == ask else None
    if isinstance(verdict, Offer) and nominated and preflight.quota_shortage(gang, ask, []):
        waiting = phases.waits(answered, _QUOTA_LAGS, now)
        if waiting.wait and now < (until := waiting.wait.at + stuck_pods.STUCK_AFTER):
            return Admission(waiting, ask, [RequeueAt(until)])
    match verdict:
        case Offer() if _needs_checks(gang, terms, verdict):
            answered = _reserve(gang, phases.asked(record, Asking(), None), terms, verdict)
            answered = phases.waits(answered, terms.checks.wait(answered), now)
        case Offer() if not record.grant and start_gate.is_closed(gang.job):
            waiting = phases.waits(phases.asked(record, Asking(), ask), start_gate.READY, now)
            assert waiting.wait
            return Admission(waiting, ask, [RequeueAt(waiting.wait.at + start_gate.KEPT_FOR)])
        case Offer():
            answered = _accept(gang, phases.asked(record, Asking(), None), terms, verdict)
        case Nomination(victims=victims) if not (nominated and nominated.nomination == verdict):
            if preflight.why_not_preempt(gang, ask, victims):
                sparing = phases.asked(record, Asking(spared=victims), ask)
                return Admission(sparing, replace(ask, preempts=False))
            answered = phases.asked(record, Asking(StoredNomination(verdict, digest(ask))), ask)
            answered, dry_runs = phases.waits(answered, _NOMINATED, now), preflight.dry_runs(gang, ask)
        case Refusal():
            answered = phases.asked(record, Asking(spared=spared), ask)
            answered = phases.waits(answered, _refused(gang, ask, verdict, why_not), now)
            answered = phases.not_ready(answered, True, now) if record.reserved else answered
        case None if stops:
            answered = phases.waits(answered, why, now)
    if answered != record and len(answered.encode()) > LARGEST_RECORD:
        record = phases.asked(record, Asking(oversized=digest(ask.pod_sets)), None)
        return Admission(phases.waits(record, _OVERSIZED, now), None)
    if isinstance(verdict, Offer):
        ask = None if answered.reserved else _ask(gang, answered, terms, commands)
        return Admission(phases.asked(answered, Asking(), ask), ask)
    return Admission(answered, ask, effects, dry_runs)


def _why_not_asking(gang: Gang, why: Wait | None, stopped: bool) -> Wait | None:
    """`why` is the reason of the command that has `stopped` it, or else its queue's."""
    record = gang.record
    if record.grant or record.outcome:
        return why if stopped else None if record.outcome else node_faults.trouble(gang)
    if why or not (wait := record.wait):
        return why
    if record.eviction and record.eviction.reason == wait.reason and not wait.hopeless:
        return wait  # It is still the latest news.
    return None if stopped else _REQUEUING if wait.hopeless else wait


def _still_nominated(record: Record, ask: Ask) -> StoredNomination | None:
    nominated = record.asking.nominated
    return nominated if nominated and nominated.ask in (None, digest(ask)) else None


def _refused(gang: Gang, ask: Ask, refusal: Refusal, why_not: str) -> Wait:
    hint, asks_for_nodes = "", bool(placeholders_for(gang.job, ask, refusal))
    if gang.record.grant and (trouble := node_faults.trouble(gang)):
        hint = trouble.message
    elif why_not:
        hint = f"It preempts nobody, since {why_not.rstrip('.')}."
    elif asks_for_nodes and (refused := why_refused(gang.job)):
        hint = f"It cannot ask for new nodes, since the API server refuses its placeholders: {refused[:1000]}"
    elif asks_for_nodes:
        hint = "It waits for new nodes."
    elif lacks_nodes(refusal) and not gang.job.world.settings.pause_image:
        hint = NO_AUTOSCALER
    pods, lacking = sum(each.count for each in ask.pod_sets), ""
    if ask.is_booked:
        refusal, hint = replace(refusal, never=False, notes=()), "Its new nodes are on their way."
    elif what := {Purpose.REPAIR: "replacement", Purpose.GROW: "more"}.get(ask.purpose):
        lacking = f"{pods} {what} {'pod waits' if pods == 1 else 'pods wait'}. "
    elif gang.record.reserved:
        lacking = "Its quota is reserved, and its checks are passed. "
    may_change = asks_for_nodes or node_faults.exclusions(gang) or gang.record.reserved
    hopeless = refusal.never and ask.purpose is Purpose.START and not may_change
    return Wait(refusal.cause, f"{lacking}{refusal} {hint}".rstrip(), 0, hopeless, refusal, hint)


def _paused_until(gang: Gang) -> float:
    """A job without a grant asks for none during its back-off, or while its old pods are going."""
    if gang.record.grant:
        return 0
    times = [stuck_pods.stuck_at(pod, gang.now) for pod in gang.leftovers()]
    return max(
        [
            *times,
            node_faults.siblings_pause(gang),
            gang.record.eviction.retry_at if gang.record.eviction else 0,
        ]
    )


def _ask(gang: Gang, record: Record, terms: Terms, commands: Sequence[Command]) -> Ask | None:
    ask = _plain_ask(gang, record, terms, commands)
    return ask and node_faults.keeping_away(ask, gang)


def _plain_ask(gang: Gang, record: Record, terms: Terms, commands: Sequence[Command]) -> Ask | None:
    meta, grant = gang.job.meta, record.grant
    may_borrow = not (grant.protected if grant else terms.protected)
    ask = partial(
        Ask,
        meta.uid,
        meta.namespace,
        serial=record.serial,
        name=meta.name,
        user=record.user,
        may_borrow=may_borrow,
    )
    if terms.checks.are_outdated(record):
        return None
    if not grant:
        least = (replace(each.demand, count=each.spec.min_count) for each in gang.pod_sets.values())
        sets = tuple(each for each in least if each.count)
        limit = terms.limits.holds_for
        start = ask(sets, terms.queue, terms.priority, gang.queued, limit=limit, replaces=terms.replaces)
        if record.reserved:
            return _for_nodes(gang, record.reserved, terms, start)
        return replace(start, later=later) if (later := _later_gangs(gang)) else start
    growing = [each for each in gang.pod_sets.values() if not applies(commands, StopGrowing, each.spec.child)]
    for purpose in [Purpose.REPAIR] if terms.blocked else [Purpose.REPAIR, Purpose.GROW]:
        if sets := tuple(filter(None, (_lacking(gang, each, grant, purpose) for each in growing))):
            repairs = purpose is Purpose.REPAIR  # What it has held, it may have again.
            keeps_age = repairs or any(gang.pod_sets[each.name].spec.keeps_age for each in sets)
            since = gang.queued if keeps_age else record.attempt.growing_since or gang.now
            more = ask(sets, grant.queue, grant.priority, since, purpose, may_borrow=may_borrow or repairs)
            return replace(more, closed_flavors=terms.checks.closed_flavors(record))
    return None


def _for_nodes(gang: Gang, quota: StoredGrant, terms: Terms, start: Ask) -> Ask | None:
    """Nodes that have been made for the job are owed to it, as a repair is, in the order of their booking."""
    ask = replace(start, paid={key: each.choice for key, each in quota.assignments.items()})
    if since := booked_since(gang, terms.checks):
        return replace(ask, purpose=Purpose.REPAIR, priority=0, since=since, preempts=False)
    return None if terms.checks.wait(gang.record) else ask


def _later_gangs(gang: Gang) -> tuple[tuple[PodSet, ...], ...]:
    def in_stage(pod_set: ResolvedPodSet) -> PodSet:
        spec, shape = pod_set.spec, pod_set.demand.shape
        # Where nodes can be added, only quota can rule a stage out.
        placed = shape.placed and not gang.job.world.settings.pause_image
        return replace(pod_set.demand, count=spec.later or spec.count, shape=replace(shape, placed=placed))

    stages: dict[tuple[str | None, str], list[PodSet]] = {}
    for each in (each for each in gang.pod_sets.values() if each.spec.later):
        stages.setdefault((each.spec.child, each.spec.stage), []).append(in_stage(each))
    for each in (each for each in gang.pod_sets.values() if each.spec.later or each.spec.count):
        for stage in stages.keys() & {(each.spec.child, name) for name in each.spec.stays_for}:
            stages[stage].append(in_stage(each))
    return tuple(map(tuple, stages.values()))


def _lacking(gang: Gang, pod_set: ResolvedPodSet, grant: StoredGrant, purpose: Purpose) -> PodSet | None:
    assignment = grant.assignments.get(pod_set.spec.key, Assignment())
    spec, filled, step = pod_set.spec, assignment.filled, 0
    if purpose is Purpose.REPAIR:
        # Only what the job has held is owed to it first; a larger or changed job takes its turn.
        lost = min(len(assignment.slots), spec.min_count, assignment.most) - filled
        lacking = lost if lost > 0 and _no_larger(pod_set, assignment) else 0
    elif filled < spec.min_count:
        lacking = spec.min_count - filled  # A minimum starts whole, in a running job too.
    else:
        lacking, step = spec.count - filled, spec.hosts
    if lacking <= 0:
        return None
    # New pods share the set's flavors: its other pods', or those that a deleted queue can no longer name.
    chosen = assignment.with_room or (grant.queue and gang.job.world.scheduler.inactive(grant.queue))
    choice = assignment.choice if chosen and _still_suits(assignment.choice, pod_set.demand.shape) else None
    return replace(pod_set.demand, count=lacking, step=step, choice=choice)


def _no_larger(pod_set: ResolvedPodSet, assignment: Assignment) -> bool:
    requests, granted = pod_set.demand.shape.requests, assignment.requests
    return bool(pod_set.mutation) or all(value <= granted.get(name, 0) for name, value in requests.items())


def _still_suits(choice: Choice, shape: Shape) -> bool:
    covered = not choice.flavors or shape.requests.keys() - {PODS} <= choice.flavors.keys()
    return covered and (choice.alternative is None or choice.alternative < len(shape.constraints.hard))


def _needs_checks(gang: Gang, terms: Terms, offer: Offer) -> bool:
    """So does an offer that has no nodes, for a check that has since been removed."""
    if gang.record.quota:
        return False
    flavors = {name for each in offer.placements for name in each.choice.flavors.values()}
    placed = (each for each in offer.placements if gang.pod_sets[each.pod_set].demand.shape.placed)
    return any(each.applies_to(flavors) for each in terms.checks.of_queue) or not all(
        all(e.nodes) for e in placed
    )


def _reserve(gang: Gang, record: Record, terms: Terms, offer: Offer) -> Record:
    """The offer's quota. Any nodes that it has are chosen anew once the checks are passed."""
    assignments, serials = {}, count(record.serial)
    for each in offer.placements:
        slots = tuple(StoredSlot(index, next(serials), has_room=True) for index in range(len(each.nodes)))
        choice = replace(each.choice, domain={})
        assignments[each.pod_set] = Assignment(slots=slots).granted_for(gang.pod_sets[each.pod_set], choice)
    quota = replace(terms.grant(gang), assignments=assignments, reserved_at=gang.now)
    quota = replace(quota, limit=None, deadline=None, run_time=None, stop_at=None)  # Its time has not begun.
    return phases.reserved(record, quota, next(serials) - record.serial)


def _new_grant(gang: Gang, terms: Terms) -> StoredGrant:
    if not (quota := gang.record.reserved):
        return terms.grant(gang)
    updates = {key: each.update for key, each in gang.pod_sets.items() if each.update != PodSetUpdate()}
    passed = tuple(terms.checks.required(gang.record))
    return replace(terms.grant(gang), checks=passed, reserved_at=quota.reserved_at, updates=updates)


def _accept(gang: Gang, record: Record, terms: Terms, offer: Offer) -> Record:
    now = gang.now
    record = (
        phases.waits(record, None, now) if record.grant else phases.granted(record, _new_grant(gang, terms))
    )
    assignments, serials = dict(record.assignments), count(record.serial)
    for placement in offer.placements:
        pod_set = gang.pod_sets[placement.pod_set]
        spec = pod_set.spec
        old = assignments.get(spec.key, Assignment(hosts=spec.hosts, minimum=spec.minimum))
        # A pod that waits at the gate is let in only if it was made from the template that was placed.
        current = {ref.serial for ref in gang.slot_refs.values() if ref.template == pod_set.template_digest}
        vacancies = old.vacancies(len(placement.nodes))
        new = old.with_slots(
            replace(slot, has_room=True, node=node, serial=slot.serial if slot.serial in current else serial)
            for node, slot, serial in zip(placement.nodes, vacancies, serials, strict=False)
        )
        assignments[spec.key] = new.granted_for(pod_set, placement.choice)
    return phases.assigned(record, assignments, now, next(serials) - record.serial)
