"""A job's way from needing victims to having their room."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from gangline.scheduling._budget import Budget, budget_of
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._holds import yields_to
from gangline.scheduling._placement import still_fits
from gangline.scheduling._preemption import VictimSearch, crosses_queues
from gangline.scheduling._quota import outranks
from gangline.scheduling._turn import Turn
from gangline.scheduling._verdicts import Nomination, Offer


@contextmanager
def victims_gone(turn: Turn, *nominations: Nomination) -> Iterator[None]:
    """The ledger as it will be once all standing nominations, and these, have had their way."""
    ledger = turn.ledger
    with ledger.without_slots(turn.kept.victim_slots(*nominations)), ledger.without_pods(turn.leaving_pods()):
        yield


def offer_if_free(turn: Turn, nomination: Nomination) -> Offer | None:
    """An offer of the nominated room, if it is free. Other kept room was planned around it."""
    if turn.kept.awaits_victims(nomination):
        return None
    with turn.kept.ignoring():
        return Offer(turn.ask, nomination.placements) if _fits(turn, nomination) else None


def is_being_freed(turn: Turn, nomination: Nomination) -> bool:
    with turn.kept.ignoring(), victims_gone(turn, nomination):
        return _fits(turn, nomination)


def worth_waiting_for(turn: Turn, budget: Budget, offer: Offer) -> Nomination | None:
    """Room that is clear of nodes to avoid, as the offer's is not, once the job's own old pods have gone."""
    ask, pods = turn.ask, turn.ledger.pods

    def avoided(offer: Offer) -> list[bool]:
        return [any(node in each.nodes for each in offer.placements) for node in ask.avoid]

    if ask.purpose is Purpose.GROW or not any(avoided(offer)):
        return None
    own = [uid for uid in turn.leaving_pods() if (slot := pods[uid].slot) and slot[0] == ask.job]
    with turn.ledger.without_pods(own):
        later = turn.offer(budget) if own else None
    return Nomination(later.placements, ()) if later and avoided(later) < avoided(offer) else None


def _fits(turn: Turn, nomination: Nomination) -> bool:
    least = turn.ask.least
    return still_fits(turn.ledger.snapshot(least), turn.budget, least, nomination.placements)


def rival_for(turn: Turn, nomination: Nomination, refused: Iterable[Ask]) -> Ask | None:
    """A job ahead in its queue that could not take this room from other queues, but could from this job.

    Those queues could then take it back, and the three would displace each other without end.
    """
    if not crosses_queues(nomination):
        return None
    ask, ledger = turn.ask, turn.ledger
    policy = ledger.accounts.terms[ask.queue].within_queue
    since = ledger.grants[ask.job].queued if ask.job in ledger.grants else ask.since
    rivals = [each for each in refused if each.queue == ask.queue and each.order < ask.order]
    if not (rivals := [each for each in rivals if outranks(each, policy, ask.priority, since)]):
        return None
    with victims_gone(turn, nomination):
        for rival in rivals:
            other = replace(turn, ask=rival, budget=budget_of(ledger, rival))
            search = VictimSearch(other, nomination)
            with turn.kept.ignoring(yields_to(other)), turn.kept.ignoring_job(rival.job):
                if other.offer(other.budget) or search.nomination(other.budget):
                    return rival
    return None
