"""What anyone may read of the scheduler. All that it returns is frozen, or a copy."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from gangline.model.selectors import Labels
from gangline.scheduling._budget import Budget, budget_of
from gangline.scheduling._charges import ActivePod, Grant, Item, Reservation, SlotKey
from gangline.scheduling._demand import Ask, PodSet, Purpose
from gangline.scheduling._holds import is_firm
from gangline.scheduling._judge import Judge
from gangline.scheduling._kept import KeptRoom, KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import Lines
from gangline.scheduling._nodes import Node
from gangline.scheduling._placement import place, still_fits, unplaced
from gangline.scheduling._quota import Cohort, Flavor, PastUse, Queue, Queues
from gangline.scheduling._reservations import intruding_slots
from gangline.scheduling._rules import Rules
from gangline.scheduling._totals import Book
from gangline.scheduling._verdicts import (
    Nomination,
    Placement,
    Placements,
    Refusal,
    Verdict,
    Victim,
    is_hopeless,
)


class State(Struct, frozen=True):
    """All that a second scheduler must be told to decide as this one does."""

    rules: Rules
    queues: Queues
    past_use: PastUse
    reservations: Sequence[Reservation]
    namespaces: Mapping[str, Labels]
    nodes: Mapping[str, Node]
    pods: Mapping[str, ActivePod]
    grants: Mapping[str, Grant]
    asks: Sequence[Ask]
    """To start: the first of each line, then the second of each, and so on."""
    promises: Mapping[str, float]


class SchedulerView:
    def __init__(self, rules: Rules, on_error: Callable[[Ask, Exception], None] = lambda *_: None) -> None:
        self._ledger = Ledger(rules.fair_sharing, rules.ranking, lambda change: self._judge.notice(change))
        self._lines = Lines(self._ledger, rules)
        self._kept = KeptRooms(self._ledger)
        self._verdicts: dict[str, Verdict] = {}
        self._rules = rules
        self._stored_nominations: dict[str, Nomination] = {}
        self._judge: Judge = Judge(self._ledger, self._lines, self._kept, rules, self._verdicts, on_error)
        self.nodes: Mapping[str, Node] = self._ledger.nodes.items().mapping
        self.grants: Mapping[str, Grant] = self._ledger.grants.items().mapping

    def state(self) -> State:
        ledger, rules = self._ledger, self._rules
        there = dict(ledger.namespaces), dict(ledger.nodes), dict(ledger.pods), dict(ledger.grants)
        queues = (self.line(queue) for queue in self._lines.queues())
        asks = [
            ask for place in zip_longest(*queues) for ask in place if ask and ask.purpose is Purpose.START
        ]
        asks += (self._lines.asks[job] for job in self._lines.aside)
        asks[:0] = (self._lines.asks[job] for job in ledger.offers if job not in ledger.grants)
        asks = [each for each in asks if each.paid is None]  # Their grants stand for them.
        return State(
            rules, ledger.queues, ledger.holdings.past, ledger.reservations, *there, asks, self.promises()
        )

    # Jobs.

    def promises(self) -> dict[str, float]:
        """The latest start of each job whose hold only a higher priority can pass or delay."""
        holds = (each for each in self._kept if self._is_promise(each))
        return {each.ask.job: max(each.opens, self._judge.now) for each in holds if each.opens is not None}

    def _is_promise(self, hold: KeptRoom) -> bool:
        if hold.opens is None or hold.borrows or not is_firm(hold, self._rules, self._judge.now):
            return False
        if (users := self._ledger.user_rules(hold.ask.queue)) and (
            users.fair or users.fair_between_namespaces
        ):
            return False  # Another user's turn may come first.
        older = (each.job for each in self._lines.senior_to(hold.ask) if each.job in self._lines.class_of)
        return all(is_hopeless(self._verdicts.get(job)) for job in older)  # Or they may take its room.

    def asked(self, job: str) -> Ask | None:
        return self._lines.asks.get(job)

    def verdict(self, job: str, restated: bool = True) -> Verdict | None:
        verdict = self._verdicts.get(job)
        # A refusal's figures are brought up to date only for those who look at them.
        if restated and isinstance(verdict, Refusal):
            verdict = self._verdicts[job] = self._judge.restated(job, verdict)
        return verdict

    def preemptions(self, job: str) -> list[tuple[Victim, Ask]]:
        """What stored nominations take from the job, each with its preemptor's ask."""
        asks, stored = self._lines.asks, self._stored_nominations.items()
        standing = ((asks[by], each) for by, each in stored if self._verdicts.get(by) == each)
        return [(victim, ask) for ask, each in standing for victim in each.victims if victim.job == job]

    def has_room(self, slot: SlotKey, pod_set: PodSet, placement: Placement) -> bool:
        """Whether a slot's node could still take its pod."""
        ledger = self._ledger
        with self._kept.ignoring(), ledger.without_slots([slot]):
            return still_fits(ledger.snapshot([pod_set]), Budget(ledger.accounts), [pod_set], [placement])

    def affordable(self, ask: Ask, idle: bool = False) -> Placements | None:
        """The flavors in which its quota would let it start, now or once `idle`, if nodes were no object."""
        ledger, budget = self._ledger, replace(budget_of(self._ledger, ask), idle=idle)
        with ledger.without_kept_quota():
            return place(ledger.snapshot(()), budget, unplaced(ask.pod_sets))

    def overdrawn(self, job: str, serials: Collection[int] | None = None) -> bool:
        """Whether these of the job's slots draw on a quota that is exceeded.

        With no `serials`, whether its grant is the latest of those that together exceed one.
        """
        ledger = self._ledger
        if not (grant := ledger.grants.get(job)) or not ledger.excess(grant):
            return False
        with ledger.without_kept_quota(), ledger.without_pods(ledger.departing):
            if serials is not None:
                slots = {serial: grant.slots[serial] for serial in serials if serial in grant.slots}
                return bool(ledger.excess(replace(grant, slots=slots)))
            others = ledger.grants.values()
            later = (each for each in others if (each.granted, each.job) > (grant.granted, job))
            return bool(ledger.excess(grant).difference(*map(ledger.excess, later)))

    @property
    def reservations(self) -> Sequence[Reservation]:
        return self._ledger.reservations

    def under_maintenance(self, now: float) -> set[str]:
        """The nodes that a reservation keeps from every job."""
        begun = (each for each in self.reservations if each.start <= now < each.end and not each.queues)
        return {name for each in begun for name, part in each.nodes.items() if part is None}

    def intruding(self, job: str, reservation: Reservation) -> set[int]:
        """The serials of the job's slots that must make way for a reservation that has begun."""
        grant = self._ledger.grants.get(job)
        return set(intruding_slots(self._ledger, reservation, grant)) if grant else set()

    # Queues.

    @property
    def queues(self) -> Mapping[str, Queue]:
        return self._ledger.accounts.terms.items().mapping

    @property
    def cohorts(self) -> Sequence[Cohort]:
        """Those that have an object of their own."""
        return self._ledger.queues.cohorts

    @property
    def flavors(self) -> Mapping[str, Flavor]:
        return self._ledger.accounts.flavors

    def line(self, queue: str) -> Sequence[Ask]:
        """In order, without the jobs that are past their user's `maxWaiting`."""
        lines, rules = self._lines, self._ledger.user_rules(queue)
        waiting = (ask for ask in lines.by_seniority(queue) if ask.job in lines.class_of)
        line = sorted((ask for ask in waiting if ask.job not in lines.aside), key=lines.key)
        sized = ((lines.key(ask), ask, lines.class_of[ask.job].size) for ask in line)
        return self._ledger.holdings.in_fair_order(rules, sized) if rules else line

    def places(self, queue: str) -> dict[str, int]:
        """Each job's place, from 1. One that can never start has none, unless it holds up the rest."""
        strict = queue in self.queues and self.queues[queue].strict
        contenders = (
            ask.job for ask in self.line(queue) if strict or not is_hopeless(self._verdicts.get(ask.job))
        )
        return {job: place for place, job in enumerate(contenders, 1)}

    def limit(self, queue: str, item: Item) -> int:
        """The most that a queue could use, if no other queue used any."""
        return self._ledger.accounts.queues[queue].available(item, idle=True)

    def used(self, queue: str) -> Mapping[Item, int]:
        """The quota that a queue's jobs hold, without what is only kept for them."""
        return self._ledger.in_queue(queue) - self._ledger.in_queue(queue, Book.KEPT)

    def inactive(self, queue: str) -> tuple[str, str] | None:
        """A reason and a message, if the queue admits nothing now."""
        accounts = self._ledger.accounts
        if fault := accounts.fault(queue):
            return fault
        return ("Stopped", f"ClusterQueue {queue} is stopped.") if accounts.terms[queue].stopped else None

    def share(self, name: str, of_cohort: bool = False) -> float | None:
        """The weighted share of a queue or a cohort, if its tree shares fairly."""
        account = (self._ledger.accounts.cohorts if of_cohort else self._ledger.accounts.queues)[name]
        return account.share() if account.fair else None

    def on_node(self, node: str, kept_only: bool = False) -> Counter[str]:
        """What is taken on a node, kept room included."""
        return self._ledger.on_node(node, Book.KEPT if kept_only else None)

    def kept_for(self) -> dict[str, set[str]]:
        """By node, the jobs for which room is kept there."""
        found: dict[str, set[str]] = {}
        for room in self._kept:
            for node in (node for each in room.placements for node in each.nodes if node):
                found.setdefault(node, set()).add(room.ask.job)
        return found
