"""Asking the scheduler for what a gang lacks, and taking its answer."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle import node_faults, offers, phases, preflight, start_gate, stuck_pods
from gangline.lifecycle.asks import ask_of
from gangline.lifecycle.commands import (
    DEACTIVATED,
    PREDECESSORS,
    SUSPENDED,
    Command,
    Release,
    Stall,
)
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.placeholders import lacks_nodes, placeholders_for, why_refused
from gangline.lifecycle.record import Asking, Record, StoredNomination, Wait
from gangline.lifecycle.terms import Terms
from gangline.model.actions import DryRun, Effect, RequeueAt
from gangline.model.names import digest
from gangline.scheduling import Ask, Cause, Nomination, Offer, Purpose, Refusal

NO_AUTOSCALER = "An administrator can have new nodes asked for, with --node-autoscaler."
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
    ask = ask_of(gang, record, terms, commands) if wants_room and paused_until <= now and not stuck else None
    effects: list[Effect] = [RequeueAt(paused_until)] if paused_until > now else []
    effects += node_faults.next_change(gang) if ask else ()
    effects += preflight.dry_runs_to_repeat(gang) if ask or (wants_room and not record.grant) else ()
    if (unchecked := terms.checks.wait(record)) or not ask:
        why = stuck or unchecked or _why_not_asking(gang, why, bool(stops))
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
        case Offer() if offers.needs_checks(gang, terms, verdict):
            answered = offers.reserve(gang, phases.asked(record, Asking(), None), terms, verdict)
            answered = phases.waits(answered, terms.checks.wait(answered), now)
        case Offer() if not record.grant and start_gate.is_closed(gang.job):
            waiting = phases.waits(phases.asked(record, Asking(), ask), start_gate.READY, now)
            assert waiting.wait
            return Admission(waiting, ask, [RequeueAt(waiting.wait.at + start_gate.KEPT_FOR)])
        case Offer():
            answered = offers.accept(gang, phases.asked(record, Asking(), None), terms, verdict)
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
        ask = None if answered.reserved else ask_of(gang, answered, terms, commands)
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
    elif refusal.never and lacks_nodes(refusal) and not gang.job.world.settings.pause_image:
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
