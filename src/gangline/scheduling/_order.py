"""Whose turn it is."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from gangline.model.selectors import matches
from gangline.scheduling._budget import Budget, borrows, likely_needs
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._ledger import Ledger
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
    """Turns: each queue's jobs in their order, and between queues whichever head has the better rank."""

    def __init__(
        self, asks: Iterable[Ask], rank: Callable[[Ask], Rank], key: Callable[[Ask], TurnKey]
    ) -> None:
        self._rank, self._key = rank, key
        self._lines: dict[str, list[tuple[TurnKey, Ask]]] = {}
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
        heapq.heappush(self._lines.setdefault(ask.queue, []), (self._key(ask), ask))

    def sort_again(self, queue: str) -> None:
        """The line of the queue whose turn it is."""
        self._lines[queue] = sorted((self._key(ask), ask) for _, ask in self._lines[queue])

    def rank_again(self) -> None:
        self._heads = sorted(self._head(queue) for _, queue in self._heads)

    def _head(self, queue: str) -> tuple[Rank, str]:
        return self._rank(self._lines[queue][0][1]) if len(self._lines) > 1 else (), queue
