"""Whose turn it is."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from gangline.model.selectors import matches
from gangline.scheduling._budget import Budget, borrows, likely_needs
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import EquivalenceClass, Lines, Party
from gangline.scheduling._users import TurnKey
from gangline.scheduling._verdicts import Cause, Refusal

Rank = tuple[object, ...]
"""The lowest goes first."""

NO_SELECTOR = "It has no namespaceSelector; {} admits all."


def rank_of(ask: Ask, budget: Budget) -> Rank:
    """Repairs, then jobs within their own quota, then the lowest fair share, then priority and age."""
    shares = []
    if (borrowing := borrows(budget, ask.pod_sets)) and budget.account and budget.account.fair:
        with budget.account.using(likely_needs(budget, ask.pod_sets)):
            shares = [each.share() for each in budget.account.lineage()][::-1]
    return ask.purpose is not Purpose.REPAIR, borrowing, shares, ask.order


def queue_refusal(ledger: Ledger, ask: Ask) -> Refusal | None:
    """Why the job's queue is closed to it. A running job may always replace its pods."""
    if not ask.queue or ask.purpose is Purpose.REPAIR:
        return None
    if fault := ledger.accounts.fault(ask.queue):
        return Refusal(Cause.MISCONFIGURED, fault[1], fault[0], never=True)
    queue = ledger.accounts.terms[ask.queue]
    if queue.namespaces is None or not matches(queue.namespaces, ledger.namespaces.get(ask.namespace, {})):
        hint = f" {NO_SELECTOR}" * (queue.namespaces is None)
        message = f"ClusterQueue {queue.name} does not admit namespace {ask.namespace}.{hint}"
        return Refusal(Cause.MISCONFIGURED, message, "namespaceSelector", never=True)
    if queue.stopped:
        return Refusal(Cause.STOPPED, f"ClusterQueue {queue.name} is stopped.", never=True)
    return None


class Order:
    """Turns: each queue's jobs in their order, and between queues whichever head has the better rank.

    In a queue with rules for users, each user has a line, so that a change of share moves only its head.
    """

    def __init__(self, asks: Iterable[Ask], lines: Lines, rank: Callable[[Ask], Rank]) -> None:
        self._lines, self._rank = lines, rank
        self._waiting: dict[tuple[str, Party], list[tuple[TurnKey, Ask, EquivalenceClass]]] = {}
        for ask in asks:
            self.add(ask)
        self._parties: dict[str, list[tuple[TurnKey, Party]]] = {}
        """A heap for each queue."""
        for queue, party in self._waiting:
            heapq.heappush(self._parties.setdefault(queue, []), self._first_of(queue, party))
        self._heads = sorted(map(self._head, self._parties))

    def __iter__(self) -> Iterator[tuple[Ask, EquivalenceClass]]:
        """Each with the class that it had when it was added."""
        while self._heads:
            _, queue = heapq.heappop(self._heads)
            _, party = heapq.heappop(self._parties[queue])
            yield heapq.heappop(self._waiting[queue, party])[1:]
            if self._waiting[queue, party]:
                heapq.heappush(self._parties[queue], self._first_of(queue, party))
            if self._parties[queue]:
                heapq.heappush(self._heads, self._head(queue))

    def add(self, ask: Ask) -> None:
        """Once turns are being taken, the ask must be of the class whose turn it is."""
        line = self._waiting.setdefault((ask.queue, self._lines.party(ask)), [])
        heapq.heappush(line, (self._lines.key(ask), ask, self._lines.class_of[ask.job]))

    def sort_again(self, ask: Ask) -> None:
        """The ask whose turn it is has added to the shares of its user and its namespace."""
        parties = self._parties[ask.queue]
        for place, (_, party) in enumerate(parties):
            if party and (party[0] == ask.namespace or party[1] == ask.user):
                parties[place] = self._first_of(ask.queue, party)
        heapq.heapify(parties)

    def rank_again(self) -> None:
        self._heads = sorted(self._head(queue) for _, queue in self._heads)

    def _first_of(self, queue: str, party: Party) -> tuple[TurnKey, Party]:
        return self._lines.turn_key(self._waiting[queue, party][0][1]), party

    def _head(self, queue: str) -> tuple[Rank, str]:
        first = self._waiting[queue, self._parties[queue][0][1]][0][1]
        return self._rank(first) if len(self._parties) > 1 else (), queue
