"""The jobs that wait, which of them are alike, and whose turn it is."""

import heapq
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter

from gangline.scheduling._demand import Ask, Order, PodTerm
from gangline.scheduling._verdicts import Refusal

Standing = tuple[object, ...]
"""The lowest goes first."""

_ORDER = attrgetter("order")


class EquivalenceClass:
    """Asks that the same state refuses for the same reason, so that one is tried for all behind it."""

    def __init__(self, likeness: Hashable) -> None:
        self.likeness = likeness
        self.asks: list[Ask] = []
        self.outlook: tuple[int, Refusal | None] = -1, None
        """An epoch of the ledger, and why in that epoch they could never start, if so."""
        self._told: Refusal | None = None
        self._apart: dict[str, Ask] = {}
        """Those whose last answer may not be the one that was told to all."""

    def add(self, ask: Ask) -> None:
        insort(self.asks, ask, key=_ORDER)
        self.set_apart(ask)

    def remove(self, ask: Ask) -> None:
        del self.asks[bisect_left(self.asks, ask.order, key=_ORDER)]
        self._apart.pop(ask.job, None)

    def set_apart(self, ask: Ask) -> None:
        self._apart[ask.job] = ask

    def behind(self, ask: Ask) -> Iterator[Ask]:
        first = bisect_right(self.asks, ask.order, key=_ORDER)
        return (self.asks[place] for place in range(first, len(self.asks)))

    def share(self, refusal: Refusal, first: Ask, but: Collection[str]) -> list[Ask]:
        """Make this the answer of all from `first` on, and return those to whom it may be news."""
        doubtful = self._apart.values() if refusal.same_cause(self._told) else self.asks
        order, sharing, apart = first.order, [], {}
        for ask in doubtful:
            if ask.order < order or ask.job in but:
                apart[ask.job] = ask
            else:
                sharing.append(ask)
        self._told, self._apart = refusal, apart
        return sharing


class Lines:
    """A line for each queue: repairs first, then by priority, then by age."""

    def __init__(self) -> None:
        self.asks: dict[str, Ask] = {}
        self.kin_of: dict[str, EquivalenceClass] = {}
        """By job, for the asks that have had no offer."""
        self._lines: dict[str, list[Ask]] = {}
        self._kins: dict[Hashable, EquivalenceClass] = {}
        self._repelling: set[PodTerm] = set()

    def of(self, queue: str) -> Sequence[Ask]:
        return self._lines.get(queue, ())

    def kins(self) -> Collection[EquivalenceClass]:
        return self._kins.values()

    def add(self, ask: Ask) -> None:
        self.asks[ask.job] = ask
        insort(self._lines.setdefault(ask.queue, []), ask, key=_ORDER)
        self._join(ask)

    def remove(self, ask: Ask) -> None:
        self.excuse(ask)
        line = self._lines[ask.queue]
        del self.asks[ask.job], line[bisect_left(line, ask.order, key=_ORDER)]
        if not line:
            del self._lines[ask.queue]

    def excuse(self, ask: Ask) -> None:
        """The ask needs no further answer."""
        if kin := self.kin_of.pop(ask.job, None):
            kin.remove(ask)
            if not kin.asks:
                del self._kins[kin.likeness]

    def mind(self, repelling: set[PodTerm]) -> bool:
        """Tell apart the asks that these anti-affinity terms do. Returns whether any changed its kin."""
        new, self._repelling = repelling - self._repelling, repelling
        waiting = (self.asks[job] for job in self.kin_of) if new else ()
        shunned = [ask for ask in waiting if not ask.particular and any(map(ask.may_meet, new))]
        for ask in shunned:
            self.excuse(ask)
            self._join(ask)
        return bool(shunned)

    def _join(self, ask: Ask) -> None:
        likeness = ask.likeness(self._repelling)
        kin = self.kin_of[ask.job] = self._kins.get(likeness) or EquivalenceClass(likeness)
        self._kins[likeness] = kin
        kin.add(ask)


class Turns:
    """Each queue's jobs in their order, and between queues whichever head has the better standing."""

    def __init__(self, asks: Iterable[Ask], standing: Callable[[Ask], Standing]) -> None:
        self._standing = standing
        self._lines: dict[str, list[tuple[Order, Ask]]] = {}
        for ask in asks:
            self.add(ask)
        self._heads = sorted(map(self._head, self._lines))

    def __iter__(self) -> Iterator[Ask]:
        while self._heads:
            _, queue = heapq.heappop(self._heads)
            yield heapq.heappop(self._lines[queue])[1]
            if self._lines[queue]:
                heapq.heappush(self._heads, self._head(queue))

    def add(self, ask: Ask) -> None:
        """Once turns are being taken, the ask must be of the queue whose turn it is."""
        heapq.heappush(self._lines.setdefault(ask.queue, []), (ask.order, ask))

    def weigh_again(self) -> None:
        self._heads = sorted(self._head(queue) for _, queue in self._heads)

    def _head(self, queue: str) -> tuple[Standing, str]:
        return self._standing(self._lines[queue][0][1]) if len(self._lines) > 1 else (), queue
