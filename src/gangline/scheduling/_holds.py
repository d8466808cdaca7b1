"""Where to hold room for a job that has waited too long, and who may pass such a hold."""

from collections.abc import Callable, Iterable

import numpy as np
from msgspec.structs import replace

from gangline.model.quantities import PODS, is_gpu
from gangline.scheduling._budget import Budget, borrows, budget_of
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._ledger import Book, Ledger
from gangline.scheduling._nodes import Column, NodeTable
from gangline.scheduling._packing import Snapshot
from gangline.scheduling._placement import place, stands, unplaced
from gangline.scheduling._reservations import KeptRoom, charges_of
from gangline.scheduling._verdicts import Placements

_FAR_LARGER = 8


def yields(ledger: Ledger, ask: Ask) -> Callable[[KeptRoom], bool]:
    """Which holds a job may pass: those of jobs behind it. But in one tree, owners come before borrowers."""
    borrowing = None

    def gives_way(hold: KeptRoom) -> bool:
        nonlocal borrowing
        if hold.claim:
            return False
        budget = budget_of(ledger.accounts, ask.queue)
        mine, theirs = budget.account, ledger.accounts.queues.get(hold.ask.queue)
        rivals = mine and theirs and mine is not theirs and mine.root is theirs.root
        if rivals and Purpose.REPAIR not in (ask.purpose, hold.ask.purpose):
            borrowing = borrows(budget, ask.pod_sets) if borrowing is None else borrowing
            if hold.borrows != borrowing:
                return hold.borrows
        return ask.order < hold.ask.order

    return gives_way


def tolerates(ledger: Ledger, ask: Ask, firm_since: float) -> Callable[[KeptRoom], bool]:
    """Which holds a job may use as a last resort: those of far larger jobs that came after `firm_since`.

    Most jobs are small, and shutting them out costs them far more than it gains the large one.
    """

    def lenient(hold: KeptRoom) -> bool:
        if hold.claim or hold.ask.purpose is not Purpose.START or hold.ask.since <= firm_since:
            return False
        return _size(ledger.table, ask) * _FAR_LARGER <= _size(ledger.table, hold.ask)

    return lenient


def _size(table: NodeTable, ask: Ask) -> float:
    """The largest part of any of the cluster's resources that the job asks for."""
    asked: dict[str, int] = {}
    for each in ask.pod_sets:
        for name, value in each.shape.requests.items():
            asked[name] = asked.get(name, 0) + value * each.count
    return max([value / (table.capacity.get(name) or 1) for name, value in asked.items()], default=0.0)


def plan_hold(
    ledger: Ledger, budget: Budget, ask: Ask, stuck: Iterable[str], before: Placements
) -> Placements | None:
    """Where the job will fit once other jobs have ended, on the nodes that are nearest to empty.

    While the job lacks quota, only quota is held: idle nodes would cost other queues and gain it nothing.
    """
    own = ledger.holdings[ask.job].slots.values() if ask.job in ledger.holdings else ()
    staying = [*own, *(ledger.pods[uid].charge for uid in stuck if ledger.pods[uid].seat)]
    staying += ledger.firm_placeholders(ask.pod_sets)

    def cleared() -> Snapshot:
        return ledger.cleared(Book.FOREIGN, Book.RESERVED, staying=staying)

    now, board = ledger.board(ask.pod_sets), cleared()
    busy = _busy(ask, board, now)
    board.ranking = lambda _board, _shape: busy
    plans = [place(board, budget, ask.pod_sets)]
    # A hold moves only to where less is lacking, or it would give up what has been freed for it.
    if before and before != plans[0] and stands(cleared(), budget, ask.pod_sets, before):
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
    for name in sorted(_resources(ask) & now.free.keys() - {PODS}):
        busy += (cleared.free[name] - now.free[name]) / np.maximum(cleared.free[name], 1) * _weight(name)
    return (busy * 10_000).astype(np.int64)


def _lacking(ask: Ask, placements: Placements, now: Snapshot) -> float:
    """How much must still be freed on the planned nodes."""
    table, lacking = now.table, 0.0
    charges = [each for each in charges_of(ask, placements) if each.node]
    for name in sorted(_resources(ask) & now.free.keys()):
        needed = table.zeros()
        for charge in charges:
            needed[table.rows[charge.node]] += charge.requests.get(name, 0) * charge.count
        short = np.maximum(needed - now.free[name], 0) / np.maximum(table.allocatable[name], 1)
        lacking += float(short[needed > 0].sum()) * _weight(name)
    return lacking


def _resources(ask: Ask) -> set[str]:
    return {name for each in ask.pod_sets for name in each.shape.requests}


def _weight(resource: str) -> int:
    return 100 if is_gpu(resource) else 1
