"""The jobs that wait, in their order, and which of them are equivalent."""

import heapq
import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from itertools import takewhile
from operator import attrgetter

from msgspec import Struct

from gangline.model.quantities import Amounts
from gangline.scheduling._demand import Ask, PodTerm, Purpose
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._rules import Rules
from gangline.scheduling._users import TurnKey, size_of
from gangline.scheduling._verdicts import Refusal, Verdict, is_hopeless

Party = tuple[str, str] | None
"""A job's namespace and user, if its queue tells those apart."""

_ORDER = attrgetter("order")


class EquivalenceClass:
    """Asks that need the same, so that one is tried for all behind it. Only a shorter limit may do better."""

    def __init__(self, equivalence_key: Hashable, size: Amounts, key: Callable[[Ask], TurnKey]) -> None:
        self.equivalence_key = equivalence_key
        self.size = size
        """The least that one of them would take of a quota."""
        self.asks: list[Ask] = []
        self._key = key
        self._by_limit: dict[float, list[Ask]] = {}
        self._told: Refusal | None = None
        self._single: dict[str, Ask] = {}
        """Those whose last answer may not be the one that was told to all."""

    def add(self, ask: Ask) -> None:
        insort(self.asks, ask, key=self._key)
        if ask.limit is not None:
            insort(self._by_limit.setdefault(ask.limit, []), ask, key=self._key)
        self.answer_singly(ask)

    def remove(self, ask: Ask) -> None:
        del self.asks[bisect_left(self.asks, self._key(ask), key=self._key)]
        if ask.limit is not None:
            alike = self._by_limit[ask.limit]
            del alike[bisect_left(alike, self._key(ask), key=self._key)]
            if not alike:
                del self._by_limit[ask.limit]
        self._single.pop(ask.job, None)

    def answer_singly(self, ask: Ask) -> None:
        self._single[ask.job] = ask

    def next_after(self, ask: Ask, but: Collection[str], longest: float = math.inf) -> Ask | None:
        """The first behind it whose limit is at most `longest`."""
        if self.asks and self.asks[-1] is ask:
            return None
        lists = [self.asks] if longest == math.inf else [v for k, v in self._by_limit.items() if k <= longest]
        behind = (self._behind(ask, asks) for asks in lists)
        firsts = (next((each for each in asks if each.job not in but), None) for asks in behind)
        return min(filter(None, firsts), key=self._key, default=None)

    def _behind(self, ask: Ask, asks: list[Ask]) -> Iterator[Ask]:
        return (asks[place] for place in range(bisect_right(asks, self._key(ask), key=self._key), len(asks)))

    def share(self, refusal: Refusal, first: Ask, but: Collection[str]) -> list[Ask]:
        """Make this the answer of all from `first` on, and return those to whom it may be news."""
        unsure = self._single.values() if refusal.same_cause(self._told) else self.asks
        key, sharing, apart = self._key(first), [], {}
        for ask in unsure:
            if self._key(ask) < key or ask.job in but:
                apart[ask.job] = ask
            else:
                sharing.append(ask)
        self._told, self._single = refusal, apart
        return sharing


class _Distinctions(Struct, frozen=True):
    """What sets jobs apart as things are. The fewer classes there are, the less a pass costs."""

    by_age: frozenset[str] = frozenset()
    """The queues in which short jobs are not favoured."""
    by_party: frozenset[str] = frozenset()
    """Those that treat namespaces or users differently."""
    namespaces: bool = False
    limits: bool = False

    @classmethod
    def of(cls, ledger: Ledger) -> "_Distinctions":
        queues = ledger.queues.queues
        return cls(
            frozenset(each.name for each in queues if each.by_age),
            frozenset(each.name for each in queues if each.users or each.namespaces != ()),
            namespaces=bool(ledger.disruption_budgets),  # A refusal names only the reader's own.
            limits=bool(ledger.reservations),
        )


class Lines:
    """A line for each queue: repairs, then by priority, then the overdue by age, then the shortest."""

    def __init__(self, ledger: Ledger, rules: Rules) -> None:
        self.asks: dict[str, Ask] = {}
        self.class_of: dict[str, EquivalenceClass] = {}
        """By job, for the asks that have had no offer."""
        self.aside: set[str] = set()
        """The jobs that are past their user's `maxWaiting`."""
        self._ledger, self._rules = ledger, rules
        self._lines: dict[str, list[Ask]] = {}
        self._of_users: dict[tuple[str, str], dict[str, Ask]] = {}
        """By queue and user."""
        self._misplaced: dict[str, Ask] = {}
        """Those whose class or place is out of date, until `rejoin` has come to them."""
        self._keys: dict[str, TurnKey] = {}
        self._classes: dict[Hashable, EquivalenceClass] = {}
        self._anti_affinity: set[PodTerm] = set()
        self._distinctions = _Distinctions()
        self._now = -math.inf
        self._not_overdue: dict[bool, list[tuple[float, str]]] = {False: [], True: []}
        """When each will be, as a heap for the jobs without a limit and one for those with."""

    def queues(self) -> Collection[str]:
        return self._lines.keys()

    def by_seniority(self, queue: str) -> Sequence[Ask]:
        return self._lines.get(queue, ())

    def senior_to(self, ask: Ask) -> Iterator[Ask]:
        for line in self._lines.values():
            yield from takewhile(lambda each: each.order < ask.order, line)

    def key(self, ask: Ask) -> TurnKey:
        return self._keys.get(ask.job) or self._key_now(ask)

    def turn_key(self, ask: Ask) -> TurnKey:
        """Its place among the asks of its own queue, whose users may take turns."""
        return self._ledger.holdings.turn_key(self._ledger.user_rules(ask.queue), ask, self.key(ask))

    def party(self, ask: Ask) -> Party:
        return (ask.namespace, ask.user) if ask.queue in self._distinctions.by_party else None

    def places_left_to_user(self, ask: Ask) -> float:
        """How many more jobs its user may have in line, at the least. It is negative past `maxWaiting`."""
        if not (rules := self._ledger.user_rules(ask.queue)) or rules.max_waiting is None:
            return math.inf
        return rules.max_waiting - len(self._of_users.get((ask.queue, ask.user), ()))

    def sizes_of_user(self, ask: Ask) -> Iterator[Amounts]:
        """Of the jobs that its user has waiting in its queue."""
        jobs = self._of_users.get((ask.queue, ask.user), ())
        return (peers.size for peers in map(self.class_of.get, jobs) if peers)

    def classes(self) -> Collection[EquivalenceClass]:
        return self._classes.values()

    def add(self, ask: Ask) -> None:
        self.asks[ask.job] = self._of_users.setdefault((ask.queue, ask.user), {})[ask.job] = ask
        insort(self._lines.setdefault(ask.queue, []), ask, key=_ORDER)
        if self._now < (overdue := self._rules.overdue_at(ask)) < math.inf:
            heapq.heappush(self._not_overdue[ask.limit is not None], (overdue, ask.job))
        self._join(ask)

    def remove(self, ask: Ask) -> None:
        self.answered(ask)
        self.aside.discard(ask.job)
        line = self._lines[ask.queue]
        del self.asks[ask.job], self._keys[ask.job], line[bisect_left(line, ask.order, key=_ORDER)]
        if not line:
            del self._lines[ask.queue]
        del self._of_users[ask.queue, ask.user][ask.job]
        if not self._of_users[ask.queue, ask.user]:
            del self._of_users[ask.queue, ask.user]
        if not self.asks:
            self._not_overdue = {False: [], True: []}

    def answered(self, ask: Ask) -> None:
        """The ask needs no further answer."""
        self._misplaced.pop(ask.job, None)
        if peers := self.class_of.pop(ask.job, None):
            peers.remove(ask)
            if not peers.asks:
                del self._classes[peers.equivalence_key]

    @property
    def next_overdue(self) -> float:
        """When a job that has a limit next becomes so. Those without keep their order among themselves."""
        times = self._not_overdue[True]
        while times and times[0][1] not in self.class_of:
            heapq.heappop(times)
        return times[0][0] if times else math.inf

    def advance(self, now: float) -> None:
        self._now = now
        for times in self._not_overdue.values():
            while times and times[0][0] <= now:
                if (job := heapq.heappop(times)[1]) in self.class_of:
                    self._misplaced[job] = self.asks[job]

    def regroup(self, in_full: bool) -> bool:
        """Tell apart the asks that are no longer alike. Returns whether any changed its class."""
        anti_affinity = self._ledger.inter_pod.anti_affinity_terms
        new, self._anti_affinity = anti_affinity - self._anti_affinity, anti_affinity
        waiting = (self.asks[job] for job in self.class_of) if new else ()
        selected = [ask for ask in waiting if not ask.has_pod_rules and any(map(ask.is_selected_by, new))]
        if in_full and (distinctions := _Distinctions.of(self._ledger)) != self._distinctions:
            self._distinctions, selected = distinctions, [self.asks[job] for job in self.class_of]
        self._misplaced.update((ask.job, ask) for ask in selected)
        return bool(selected)

    def set_aside(self, told: Mapping[str, Verdict]) -> None:
        """A job that could never start takes none of its user's places."""
        before, self.aside = self.aside, set()
        for (queue, _), asks in self._of_users.items():
            rules = self._ledger.user_rules(queue)
            if rules and rules.max_waiting is not None and len(asks) > rules.max_waiting:
                starts = (e for e in asks.values() if e.purpose is Purpose.START and e.paid is None)
                waiting = (e for e in starts if e.job in self.class_of and not is_hopeless(told.get(e.job)))
                self.aside.update(each.job for each in sorted(waiting, key=_ORDER)[rules.max_waiting :])
        self._misplaced.update((job, self.asks[job]) for job in (before ^ self.aside) & self.class_of.keys())

    def rejoin(self) -> bool:
        """Put one ask where `advance`, `regroup` or `set_aside` wants it. Returns whether there was one."""
        if not self._misplaced:
            return False
        self.answered(ask := self._misplaced.popitem()[1])
        self._join(ask)
        self._ledger.work += 40
        return True

    def _key_now(self, ask: Ask) -> TurnKey:
        by_age = ask.queue in self._distinctions.by_age or self._rules.overdue_at(ask) <= self._now
        asked_for, order = -1 if by_age else math.inf if ask.limit is None else ask.limit, ask.order
        return *order[:2], asked_for, *order[2:]

    def _join(self, ask: Ask) -> None:
        apart, self._keys[ask.job] = self._distinctions, self._key_now(ask)
        party = (ask.namespace, ask.user) if apart.namespaces else self.party(ask)
        limit = ask.limit is None, ask.limit if apart.limits else None
        key = ask.job in self.aside, party, limit, ask.equivalence_key(self._anti_affinity)
        if key not in self._classes:
            self._classes[key] = EquivalenceClass(key, size_of(ask.least), self.key)
        peers = self.class_of[ask.job] = self._classes[key]
        peers.add(ask)
