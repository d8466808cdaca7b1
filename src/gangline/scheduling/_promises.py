"""When a job will fit at the latest, if every running job lasts to its limit, and where."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import itemgetter

import numpy as np

from gangline.model.quantities import PODS, is_gpu
from gangline.scheduling import _reservations as reservations
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._kept import KeptRoom
from gangline.scheduling._nodes import Column
from gangline.scheduling._packing import Snapshot
from gangline.scheduling._placement import place, still_fits
from gangline.scheduling._removal import Candidate, Removal
from gangline.scheduling._turn import Turn
from gangline.scheduling._verdicts import Placements

_Promise = tuple[Placements, float]
_TIME = itemgetter(0)
_LONGEST_STRIDE = 512
"""So many endings are passed at once, since all by which the search overshoots must be put back."""
_FAR_OFF = 86400
"""Seconds. Rather than wait longer for a limit, a job takes its chance with jobs that have none."""


def earliest(
    turn: Turn, before: KeptRoom | None, by_chance: Callable[[], Placements | None]
) -> _Promise | None:
    """`by_chance` is where it would wait if no limits were known."""
    ledger, ask = turn.ledger, turn.ask
    if ask.purpose is not Purpose.START or not (ledger.endings or ledger.offers):
        return None
    if not (future := _Future(turn)).times:
        return None
    promise = future.earliest(before)
    if promise and promise[1] > turn.now + _FAR_OFF and not (before and before.opens is not None):
        if (other := by_chance()) and not future.ever_frees(other):
            return None
    return promise


class _Future:
    """The ledger at each of the times by which some job has ended."""

    def __init__(self, turn: Turn) -> None:
        ledger = turn.ledger
        self._turn, self._ask = turn, turn.ask
        self._removal = Removal(ledger, turn.kept, turn.ask.has_pod_rules)
        self._candidates: dict[str, Candidate] = {}
        # A job that has outlasted its limit for long may never end.
        timeout = turn.rules.eviction_timeout
        self._endings = ledger.endings[
            bisect_left(ledger.endings, True, key=lambda e: not turn.has_come(e[0] + timeout)) :
        ]
        self._offers = [(e.ends_by, e.charges) for e in ledger.offers.values() if e.ends_by is not None]
        times = sorted(dict.fromkeys(map(_TIME, chain(self._endings, self._offers))))
        # Pods that are leaving may be all that it waits for.
        self.times = [-math.inf, *times] if times else []
        self._at = 0
        ledger.work += len(times) / 4

    def earliest(self, before: KeptRoom | None) -> _Promise | None:
        turn, ledger = self._turn, self._turn.ledger
        idle_now, closed = _idle(self._ask, ledger.snapshot(self._ask.pod_sets)), ledger.withheld
        with self._supposing():
            # A later start may run into a further reservation, which makes it later still.
            for _ in range(len(ledger.reservations) + 1):
                with ledger.withholding(closed):
                    if not (promise := self._first_fit(before, idle_now)):
                        return None
                in_the_way = turn.reservations_in_the_way(max(turn.now, promise[1]))
                with ledger.withholding(closed := reservations.withheld(ledger, in_the_way)):
                    if not in_the_way or self._fits(promise[0]):
                        return promise
        return None

    def ever_frees(self, placements: Placements) -> bool:
        with self._supposing():
            self._go_to(len(self.times) - 1)
            return self._fits(placements)

    def _first_fit(self, before: KeptRoom | None, idle_now: Column) -> _Promise | None:
        turn, pod_sets, found = self._turn, self._ask.pod_sets, dict[int, Placements | None]()

        def fits_at(step: int) -> bool:
            self._go_to(step)
            snapshot = turn.ledger.snapshot(pod_sets)
            # On the nodes that are busy until then, which leaves those that are free now to others.
            snapshot.ranking = lambda _snapshot, _shape: idle_now
            found[step] = place(snapshot, turn.budget, pod_sets)
            # Best fit may miss the room that has been promised.
            if not found[step] and before and before.opens is not None and self._fits(before.placements):
                found[step] = before.placements
            return bool(found[step])

        too_early, step, last = -1, 1, len(self.times) - 1
        while not fits_at(step):
            if step == last:
                return None
            too_early, step = step, min(2 * step + 1, step + _LONGEST_STRIDE, last)
        step = bisect_left(range(step), True, too_early + 1, key=fits_at)
        self._go_to(step)
        return found[step] or (), self.times[step]

    def _fits(self, placements: Placements) -> bool:
        turn, pod_sets = self._turn, self._ask.pod_sets
        return still_fits(turn.ledger.snapshot(pod_sets), turn.budget, pod_sets, placements)

    @contextmanager
    def _supposing(self) -> Iterator[None]:
        with self._turn.ledger.without_pods(self._turn.leaving_pods()), self._removal.trial():
            try:
                yield
            finally:
                self._count_offers(-math.inf, self.times[self._at], 1)
                self._at = 0

    def _go_to(self, step: int) -> None:
        ends, times = step > self._at, sorted((self.times[step], self.times[self._at]))
        first, last = (bisect_right(self._endings, each, key=_TIME) for each in times)
        for _, job in self._endings[first:last]:
            if ends:
                self._candidates[job] = Candidate(self._turn.ledger.grants[job], None, True, "")
                self._removal.remove(self._candidates[job])
            else:
                self._removal.restore(self._candidates[job])
        self._removal.flush()
        self._count_offers(times[0], times[1], -1 if ends else 1)
        self._at = step

    def _count_offers(self, after: float, until: float, sign: int) -> None:
        charges = [each for time, some in self._offers if after < time <= until for each in some]
        self._turn.ledger.count(charges, sign)


def _idle(ask: Ask, now: Snapshot) -> Column:
    """How much of what the job needs is free on each node."""
    idle = np.zeros(len(now.table.nodes))
    for name, weight in (each for each in weights(ask, now) if each[0] != PODS):
        idle += np.maximum(now.free[name], 0) / np.maximum(now.table.allocatable[name], 1) * weight
    return (idle * 10_000).astype(np.int64)


def weights(ask: Ask, snapshot: Snapshot) -> list[tuple[str, int]]:
    names = {name for each in ask.pod_sets for name in each.shape.requests} & snapshot.free.keys()
    return [(name, 100 if is_gpu(name) else 1) for name in sorted(names)]
