"""Refusals that only the passing of time will lift."""

from collections.abc import Sequence

from msgspec.structs import replace

from gangline.model.objects import timestamp
from gangline.scheduling._charges import Reservation
from gangline.scheduling._nominations import victims_gone
from gangline.scheduling._placement import place
from gangline.scheduling._preemption import VictimSearch
from gangline.scheduling._reservations import withheld
from gangline.scheduling._turn import Turn
from gangline.scheduling._verdicts import Cause, Refusal


def for_min_run_time(turn: Turn, search: VictimSearch) -> Refusal | None:
    if not search.met_shields:
        return None
    with victims_gone(turn):
        if (time := search.possible_at(turn.budget)) is None:
            return None
    message = f"It will preempt at {timestamp(time)}, when the jobs in its way have had their minRunTime."
    return Refusal(Cause.MIN_RUN_TIME, message, timestamp(time))


def for_reservation(turn: Turn) -> Refusal | None:
    """If it would fit but for reservations, now or once all has ended: the first that keeps it out."""
    ledger, least = turn.ledger, turn.ask.least
    if not (reserved := sorted(turn.reservations_in_the_way(), key=lambda each: each.start)):
        return None

    def fits(among: Sequence[Reservation], idle: bool) -> bool:
        with ledger.withholding(withheld(ledger, among)):
            snapshot = ledger.cleared() if idle else ledger.snapshot(least)
            return place(snapshot, replace(turn.budget, idle=idle), least) is not None

    for idle in (each for each in (True, False) if fits((), each)):
        for count, each in enumerate(reserved, 1):
            if not fits(reserved[:count], idle):
                return _kept_out(turn, each)
    return None


def _kept_out(turn: Turn, reservation: Reservation) -> Refusal:
    purpose = "for other queues" if reservation.queues else "for maintenance"
    window = f"from {timestamp(reservation.start)} to {timestamp(reservation.end)}"
    message = f"Reservation {reservation.name} keeps the nodes that it needs {purpose}, {window}."
    if not turn.has_come(reservation.start):
        message += " Until then they take only jobs whose time limit ends first"
        message += ", and this one has no limit." if turn.ends_by is None else "."
    return Refusal(Cause.RESERVED, message, f"{reservation.name} {window}")
