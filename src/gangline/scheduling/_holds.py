"""Where to hold room for a job that has waited too long, and who may pass such a hold."""

from collections.abc import Callable
from functools import cache

import numpy as np
from msgspec.structs import replace

from gangline.model.quantities import PODS, is_gpu, times, total
from gangline.scheduling._budget import borrows
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._kept import KeptRoom, charges_of
from gangline.scheduling._ledger import Book
from gangline.scheduling._nodes import Column, NodeTable
from gangline.scheduling._packing import Snapshot
from gangline.scheduling._placement import place, still_fits, unplaced
from gangline.scheduling._turn import Turn
from gangline.scheduling._verdicts import Placements, Refusal

_FAR_LARGER = 8


def is_starving(turn: Turn, refusal: Refusal) -> bool:
    ask = turn.ask
    if ask.purpose is not Purpose.START:
        return ask.purpose is Purpose.REPAIR
    return not refusal.never and turn.has_come(ask.since + turn.rules.hold_after)


def hold_for(turn: Turn, before: KeptRoom | None) -> KeptRoom | None:
    ask, gives_way = turn.ask, yields_to(turn)
    # A hold is planned only around those that are ahead of it, so that no two chase each other.
    with turn.kept.ignoring(lambda e: not e.nomination and (turn.is_ahead_of(e.ask) or gives_way(e))):
        placements = _plan(turn, before.placements if before else ())
        return KeptRoom(ask, placements, borrows=borrows(turn.budget, ask.pod_sets)) if placements else None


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


def tolerates(turn: Turn) -> Callable[[KeptRoom], bool]:
    """Which holds a job may use as a last resort: those of far larger jobs, until they become firm.

    Most jobs are small, and shutting them out costs them far more than it gains the large one.
    """

    def not_firm(hold: KeptRoom) -> bool:
        firm = hold.ask.since <= turn.now - turn.rules.firm_after
        if hold.nomination or hold.ask.purpose is not Purpose.START or firm:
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
    for name, weight in (each for each in _weights(ask, now) if each[0] != PODS):
        busy += (cleared.free[name] - now.free[name]) / np.maximum(cleared.free[name], 1) * weight
    return (busy * 10_000).astype(np.int64)


def _lacking(ask: Ask, placements: Placements, now: Snapshot) -> float:
    """How much must still be freed on the planned nodes."""
    table, lacking = now.table, 0.0
    charges = [each for each in charges_of(ask, placements) if each.node]
    for name, weight in _weights(ask, now):
        needed = table.zeros()
        for charge in charges:
            needed[table.rows[charge.node]] += charge.requests.get(name, 0) * charge.count
        short = np.maximum(needed - now.free[name], 0) / np.maximum(table.allocatable[name], 1)
        lacking += float(short[needed > 0].sum()) * weight
    return lacking


def _weights(ask: Ask, snapshot: Snapshot) -> list[tuple[str, int]]:
    names = {name for each in ask.pod_sets for name in each.shape.requests} & snapshot.free.keys()
    return [(name, 100 if is_gpu(name) else 1) for name in sorted(names)]
