"""Where to hold room for a job that has waited too long, and who may pass such a hold."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from msgspec.structs import replace

from gangline.model.quantities import PODS, times, total
from gangline.scheduling import _promises as promises
from gangline.scheduling._budget import borrows
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._kept import KeptRoom, charges_of
from gangline.scheduling._nodes import Column, NodeTable
from gangline.scheduling._packing import Snapshot
from gangline.scheduling._placement import grow, place, still_fits, unplaced
from gangline.scheduling._rules import Rules
from gangline.scheduling._totals import Book
from gangline.scheduling._turn import Turn
from gangline.scheduling._verdicts import Placements, Refusal

_FAR_LARGER = 8


def is_starving(turn: Turn, refusal: Refusal) -> bool:
    ask = turn.ask
    if ask.purpose is not Purpose.START:
        return ask.purpose is Purpose.REPAIR
    return not refusal.never and turn.has_come(turn.rules.overdue_at(ask) + turn.rules.hold_delay)


def hold_for(turn: Turn, before: KeptRoom | None) -> KeptRoom | None:
    ask, gives_way = turn.ask, yields_to(turn)
    # A hold is planned only around those that are ahead of it, so that no two chase each other.
    with turn.kept.ignoring(lambda e: not e.nomination and (turn.is_ahead_of(e.ask) or gives_way(e))):
        if ask.is_booked:
            so_far = grow(turn.ledger.snapshot, turn.budget, [replace(each, step=1) for each in ask.pod_sets])
            return KeptRoom(ask, so_far) if so_far else None
        plan = cache(lambda: _plan(turn, before.placements if before else ()))
        placements, opens = promises.earliest(turn, before, plan) or (plan(), None)
        return (
            KeptRoom(ask, placements, None, borrows(turn.budget, ask.pod_sets), opens) if placements else None
        )


def yields_to(turn: Turn) -> Callable[[KeptRoom], bool]:
    """Which holds a job may pass: those of jobs behind it. But in one tree, owners come before borrowers."""
    ask, mine = turn.ask, turn.budget.account
    if not turn.kept:
        return lambda _: False
    borrowing = cache(lambda: borrows(turn.budget, ask.pod_sets))

    def gives_way(hold: KeptRoom) -> bool:
        if hold.nomination:
            return False
        theirs = turn.ledger.accounts.queues.get(hold.ask.queue)
        rivals = mine and theirs and mine is not theirs and mine.root is theirs.root
        if rivals and Purpose.REPAIR not in (ask.purpose, hold.ask.purpose) and hold.borrows != borrowing():
            return hold.borrows
        return turn.is_ahead_of(hold.ask)

    return gives_way


def backfills(turn: Turn) -> Callable[[KeptRoom], bool]:
    """Which holds a job may use because it will have ended before they are needed."""
    ends_by = turn.ends_by
    return lambda hold: ends_by is not None and hold.opens is not None and ends_by <= hold.opens


def longest_backfill(turn: Turn) -> float:
    """The longest limit with which the job could use a hold that it now cannot."""
    if turn.ask.limit is None:
        return -math.inf
    windows = (each.opens - turn.now for each in turn.kept if each.opens is not None)
    return max((each for each in windows if each < turn.ask.limit), default=-math.inf)


def is_firm(hold: KeptRoom, rules: Rules, now: float) -> bool:
    promised = hold.opens is not None and hold.ask.limit is not None
    return promised or hold.ask.since <= now - rules.firm_after


def tolerates(turn: Turn) -> Callable[[KeptRoom], bool]:
    """Which holds a job may use as a last resort: those of far larger jobs, until they become firm.

    Most jobs are small, and shutting them out costs them far more than it gains the large one.
    """

    def not_firm(hold: KeptRoom) -> bool:
        if hold.nomination or hold.ask.purpose is not Purpose.START or is_firm(hold, turn.rules, turn.now):
            return False
        return _size(turn.ledger.table, turn.ask) * _FAR_LARGER <= _size(turn.ledger.table, hold.ask)

    return not_firm


def _size(table: NodeTable, ask: Ask) -> float:
    """The largest part of any of the cluster's resources that the job asks for."""
    asked = total(times(each.shape.requests, each.count) for each in ask.pod_sets)
    return max([value / (table.capacity.get(name) or 1) for name, value in asked.items()], default=0.0)


def _plan(turn: Turn, before: Placements) -> Placements | None:
    """Where the job will fit once other jobs have ended, on the nodes that are nearest to empty.

    While the job lacks quota, only quota is held: idle nodes would cost other queues and gain it nothing.
    """
    ask, budget, ledger = turn.ask, turn.budget, turn.ledger
    stuck = ledger.departing.keys() - turn.leaving_pods()
    own = ledger.grants[ask.job].slots.values() if ask.job in ledger.grants else ()
    staying = [*own, *(ledger.pods[uid].charge for uid in stuck if ledger.pods[uid].slot)]
    staying += ledger.staying_placeholders(ask.pod_sets)

    def cleared() -> Snapshot:
        return ledger.cleared(Book.UNMANAGED, Book.KEPT, staying=staying)

    now, snapshot = ledger.snapshot(ask.pod_sets), cleared()
    busy = _busy(ask, snapshot, now)
    snapshot.ranking = lambda _snapshot, _shape: busy
    plans = [place(snapshot, budget, ask.pod_sets)]
    # A hold moves only to where less is lacking, or it would give up what has been freed for it.
    if before and before != plans[0] and still_fits(cleared(), budget, ask.pod_sets, before):
        plans.insert(0, before)
    if possible := [plan for plan in plans if plan]:
        return min(possible, key=lambda plan: _lacking(ask, plan, now)) if possible[1:] else possible[0]
    idle = replace(budget, idle=True)
    placements = place(cleared(), idle, ask.pod_sets)
    if not placements and ask.purpose is Purpose.REPAIR:
        placements = place(cleared(), idle, unplaced(ask.pod_sets))
    return placements and tuple(replace(each, nodes=("",) * len(each.nodes)) for each in placements)


def _busy(ask: Ask, cleared: Snapshot, now: Snapshot) -> Column:
    """How much of what the job needs is taken on each node, by jobs that will end."""
    busy = np.zeros(len(now.table.nodes))
    for name, weight in (each for each in promises.weights(ask, now) if each[0] != PODS):
        busy += (cleared.free[name] - now.free[name]) / np.maximum(cleared.free[name], 1) * weight
    return (busy * 10_000).astype(np.int64)


def _lacking(ask: Ask, placements: Placements, now: Snapshot) -> float:
    """How much must still be freed on the planned nodes."""
    table, lacking = now.table, 0.0
    charges = [each for each in charges_of(ask, placements) if each.node]
    for name, weight in promises.weights(ask, now):
        needed = table.zeros()
        for charge in charges:
            needed[table.rows[charge.node]] += charge.requests.get(name, 0) * charge.count
        short = np.maximum(needed - now.free[name], 0) / np.maximum(table.allocatable[name], 1)
        lacking += float(short[needed > 0].sum()) * weight
    return lacking
