"""A job that takes the place of another, which is stopped only if that is shown to let it start."""

from collections.abc import Callable

from gangline.model.quantities import for_quota, times, total
from gangline.scheduling._charges import Grant
from gangline.scheduling._demand import Ask
from gangline.scheduling._kept import KeptRoom
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._nominations import victims_gone
from gangline.scheduling._turn import Turn
from gangline.scheduling._verdicts import Nomination, Offer, Refusal, Verdict, Victim

REPLACED = "Replaced"

Answer = tuple[Verdict, KeptRoom | None]


def in_its_room(turn: Turn) -> Nomination | None:
    """No hold keeps a job from room that it only swaps for as much: the holder would gain nothing."""
    if not (grant := _replaced(turn.ledger, turn.ask)):
        return None
    held = for_quota(total(each.requests for each in grant.slots.values()))
    asked = for_quota(total(times(each.shape.requests, each.count) for each in turn.ask.pod_sets))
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
    grant = _replaced(ledger, ask)
    if not grant or not ledger.holdings.refusal(ledger.user_rules(ask.queue), ask):
        return consider()
    with ledger.holdings.without(grant):
        verdict, room = consider()
    if isinstance(verdict, Refusal):
        return verdict, room
    others = () if isinstance(verdict, Offer) else (each for each in verdict.victims if each.job != grant.job)
    nomination = Nomination(verdict.placements, (Victim(grant.job, grant.attempt, REPLACED), *others))
    return nomination, KeptRoom(ask, nomination.placements, nomination)


def _replaced(ledger: Ledger, ask: Ask) -> Grant | None:
    grant = ledger.grants.get(ask.replaces) if ask.replaces and ask.preempts else None
    return grant if grant and grant.slots else None
