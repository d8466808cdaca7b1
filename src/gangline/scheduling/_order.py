"""The jobs that wait, which of them are equivalent, and whose turn it is."""

import heapq
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter

from gangline.model.selectors import matches
from gangline.scheduling._budget import Budget, borrows, likely_needs
from gangline.scheduling._demand import Ask, PodTerm, Purpose
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._quota import UserRules
from gangline.scheduling._users import TurnKey, past_max_waiting
from gangline.scheduling._verdicts import Cause, Refusal, Verdict, is_hopeless

Rank = tuple[object, ...]
"""The lowest goes first."""

NO_SELECTOR = "It has no namespaceSelector; {} admits all."
_ORDER = attrgetter("order")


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


class EquivalenceClass:
    """Asks that the same state refuses for the same reason, so that one is tried for all behind it."""

    def __init__(self, equivalence_key: Hashable) -> None:
        self.equivalence_key = equivalence_key
        self.asks: list[Ask] = []
        self._told: Refusal | None = None
        self._single: dict[str, Ask] = {}
        """Those whose last answer may not be the one that was told to all."""

    def add(self, ask: Ask) -> None:
        insort(self.asks, ask, key=_ORDER)
        self.answer_singly(ask)

    def remove(self, ask: Ask) -> None:
        del self.asks[bisect_left(self.asks, ask.order, key=_ORDER)]
        self._single.pop(ask.job, None)

    def answer_singly(self, ask: Ask) -> None:
        self._single[ask.job] = ask

    def behind(self, ask: Ask) -> Iterator[Ask]:
        first = bisect_right(self.asks, ask.order, key=_ORDER)
        return (self.asks[place] for place in range(first, len(self.asks)))

    def share(self, refusal: Refusal, first: Ask, but: Collection[str]) -> list[Ask]:
        """Make this the answer of all from `first` on, and return those to whom it may be news."""
        unsure = self._single.values() if refusal.same_cause(self._told) else self.asks
        order, sharing, apart = first.order, [], {}
        for ask in unsure:
            if ask.order < order or ask.job in but:
                apart[ask.job] = ask
            else:
                sharing.append(ask)
        self._told, self._single = refusal, apart
        return sharing


class Lines:
    """A line for each queue: repairs first, then by priority, then by age."""

    def __init__(self) -> None:
        self.asks: dict[str, Ask] = {}
        self.class_of: dict[str, EquivalenceClass] = {}
        """By job, for the asks that have had no offer."""
        self.aside: set[str] = set()
        """The jobs that are past their user's `maxWaiting`."""
        self._lines: dict[str, list[Ask]] = {}
        self._classes: dict[Hashable, EquivalenceClass] = {}
        self._anti_affinity: set[PodTerm] = set()

    def of(self, queue: str) -> Sequence[Ask]:
        return self._lines.get(queue, ())

    def classes(self) -> Collection[EquivalenceClass]:
        return self._classes.values()

    def add(self, ask: Ask) -> None:
        self.asks[ask.job] = ask
        insort(self._lines.setdefault(ask.queue, []), ask, key=_ORDER)
        self._join(ask)

    def remove(self, ask: Ask) -> None:
        self.answered(ask)
        self.aside.discard(ask.job)
        line = self._lines[ask.queue]
        del self.asks[ask.job], line[bisect_left(line, ask.order, key=_ORDER)]
        if not line:
            del self._lines[ask.queue]

    def answered(self, ask: Ask) -> None:
        """The ask needs no further answer."""
        if peers := self.class_of.pop(ask.job, None):
            peers.remove(ask)
            if not peers.asks:
                del self._classes[peers.equivalence_key]

    def regroup(self, anti_affinity: set[PodTerm]) -> bool:
        """Tell apart the asks that these anti-affinity terms do. Returns whether any changed its class."""
        new, self._anti_affinity = anti_affinity - self._anti_affinity, anti_affinity
        waiting = (self.asks[job] for job in self.class_of) if new else ()
        selected = [ask for ask in waiting if not ask.has_pod_rules and any(map(ask.is_selected_by, new))]
        for ask in selected:
            self.answered(ask)
            self._join(ask)
        return bool(selected)

    def set_aside(self, rules_of: Callable[[str], UserRules | None], told: Mapping[str, Verdict]) -> None:
        """A job that could never start takes none of its user's places."""
        before, self.aside = self.aside, set()
        for queue, line in self._lines.items():
            if (rules := rules_of(queue)) and rules.max_waiting is not None:
                unanswered = (
                    ask for ask in line if ask.job in self.class_of and not is_hopeless(told.get(ask.job))
                )
                self.aside.update(ask.job for ask in past_max_waiting(rules, unanswered))
        for job in sorted((before ^ self.aside) & self.class_of.keys()):
            self.answered(self.asks[job])
            self._join(self.asks[job])

    def _join(self, ask: Ask) -> None:
        if (key := (ask.job in self.aside, ask.equivalence_key(self._anti_affinity))) not in self._classes:
            self._classes[key] = EquivalenceClass(key)
        peers = self.class_of[ask.job] = self._classes[key]
        peers.add(ask)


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
