"""A job that takes the place of another, which is stopped only if that is shown to let it start."""

from collections.abc import Callable

from msgspec.structs import replace

from gangline.model.quantities import for_quota, total
from gangline.scheduling._budget import placed_needs
from gangline.scheduling._charges import Grant
from gangline.scheduling._demand import Ask
from gangline.scheduling._kept import KeptRoom
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._nominations import victims_gone
from gangline.scheduling._placement import place
from gangline.scheduling._turn import Turn
from gangline.scheduling._users import size_of
from gangline.scheduling._verdicts import Nomination, Offer, Refusal, Verdict, Victim

REPLACED = "Replaced"

Answer = tuple[Verdict, KeptRoom | None]


def in_its_room(turn: Turn) -> Nomination | None:
    """No hold keeps a job from room that it only swaps for as much: the holder would gain nothing."""
    if not (grant := _to_be_stopped(turn.ledger, turn.ask)):
        return None
    with victims_gone(turn):
        if offer := turn.offer(turn.budget):
            return Nomination(offer.placements, ())  # What is already leaving is enough.
    held = for_quota(total(each.requests for each in grant.slots.values()))
    asked = size_of(turn.ask.pod_sets)
    no_larger = all(value <= held.get(name, 0) for name, value in asked.items())
    victims = (Victim(grant.job, grant.attempt, REPLACED),)
    with (
        victims_gone(turn, Nomination((), victims)),
        turn.kept.ignoring(lambda room: no_larger and not room.nomination),
    ):
        offer = turn.offer(turn.budget)
    return Nomination(offer.placements, victims) if offer else None


def within_user_limit(ledger: Ledger, ask: Ask, consider: Callable[[], Answer]) -> Answer:
    """If its user may not hold both, it is considered as if the other had gone, which then must."""
    grant = _to_be_stopped(ledger, ask)
    if not grant or not ledger.holdings.refusal(ledger.user_rules(ask.queue), ask, size_of(ask.least)):
        return consider()
    with ledger.holdings.without(grant):
        verdict, room = consider()
    if isinstance(verdict, Refusal):
        return verdict, room
    others = () if isinstance(verdict, Offer) else (each for each in verdict.victims if each.job != grant.job)
    nomination = Nomination(verdict.placements, (Victim(grant.job, grant.attempt, REPLACED), *others))
    return nomination, KeptRoom(ask, nomination.placements, nomination)


def waits_in_vain(turn: Turn) -> bool:
    """Whether it would not fit beside the job that it replaces even if all others ended."""
    ask, ledger = turn.ask, turn.ledger
    if not ask.replaces or not (grant := ledger.grants.get(ask.replaces.job)):
        return False
    staying, idle = list(grant.slots.values()), replace(turn.budget, idle=True, left_to_user={})
    if not (placements := place(ledger.cleared(staying=staying), idle, ask.pod_sets)):
        return True
    needs = placed_needs(ask.pod_sets, placements)
    for item, value in (each for slot in staying if slot.queue == ask.queue for each in slot.items()):
        needs[item] += value * (item in needs)
    return not idle.allows(needs)


def _to_be_stopped(ledger: Ledger, ask: Ask) -> Grant | None:
    grant = ledger.grants.get(ask.replaces.job) if ask.replaces and ask.replaces.stops_first else None
    return grant if grant and grant.slots and ask.preempts else None
