"""Queues, and the arithmetic of lending and borrowing among them.

Queues are the leaves of a tree of cohorts. Each member keeps what its lending limit holds back, and pools
the rest with its parent; it draws on what it kept before it draws on the pool.
"""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum

from msgspec import Struct

from gangline.model.quantities import Amounts
from gangline.model.selectors import Labels, Selector, Taint, Toleration
from gangline.scheduling._charges import Item, Standing, Tier
from gangline.scheduling._demand import Ask, Choice


class Flavor(Struct, frozen=True):
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    levels: tuple[str, ...] = ()
    """Its topology's node labels, widest first."""


class Quota(Struct, frozen=True):
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


_NO_QUOTA = Quota()


class ResourceGroup(Struct, frozen=True):
    resources: tuple[str, ...]
    flavors: Mapping[str, Mapping[str, Quota]]
    """In order of preference; then by resource."""


class Policy(StrEnum):
    NEVER = "Never"
    LOWER = "LowerPriority"
    LOWER_OR_NEWER = "LowerOrNewerEqualPriority"
    ANY = "Any"


class Cohort(Struct, frozen=True):
    name: str
    groups: tuple[ResourceGroup, ...] = ()
    parent: str = ""
    weight: float | None = None
    """Giving one anywhere in a tree turns fair sharing on for that tree."""
    fault: tuple[str, str] | None = None
    """A reason and a message, if nothing can be admitted here as it is written."""

    @property
    def quotas(self) -> dict[Item, Quota]:
        flavors = (each for group in self.groups for each in group.flavors.items())
        return {(flavor, name): quota for flavor, quotas in flavors for name, quota in quotas.items()}


class UserRules(Struct, frozen=True):
    fair: bool = False
    """Whether, within a priority, the user who holds least goes first."""
    max_resources: Amounts = {}
    max_waiting: int | None = None
    fair_between_namespaces: bool = False
    """Whether, before that, the namespace that holds least does."""


class TimeRules(Struct, frozen=True):
    """In seconds."""

    default_run_time: int | None = None
    max_run_time: int | None = None
    min_run_time: int | None = None
    """For so long, none of the queue's jobs is preempted whole."""
    usage_half_life: int | None = None
    idle_timeout: int | None = None

    def run_time(self, own: float | None) -> int | None:
        """What the queue allows a job that has this limit of its own."""
        return self.default_run_time or self.max_run_time if own is None else self.max_run_time


class Check(Struct, frozen=True):
    """An admission check, which a job must pass with its quota reserved before its nodes are chosen."""

    name: str
    flavors: frozenset[str] = frozenset()
    """With none, all."""

    def applies_to(self, flavors: Collection[str]) -> bool:
        return not self.flavors or not self.flavors.isdisjoint(flavors)


class Queue(Cohort, frozen=True):
    namespaces: Selector | None = ()
    strict: bool = False
    stopped: bool = False
    within_queue: Policy = Policy.NEVER
    reclaim: Policy = Policy.NEVER
    while_borrowing: Policy = Policy.NEVER
    while_borrowing_up_to: int | None = None
    borrow_last: bool = False
    """Try later flavors before borrowing in an earlier one."""
    preempt_early: bool = False
    """Preempt in an earlier flavor before trying later ones."""
    preempt_before_borrowing: bool = False
    users: UserRules | None = None
    times: TimeRules = TimeRules()
    checks: tuple[Check, ...] = ()
    unlisted_are_free: bool = False
    """Whether a job may ask for resources that it has no quota for."""

    @property
    def by_age(self) -> bool:
        """Whether its settings put older jobs first, so that short ones must not pass them."""
        return self.strict or self.within_queue is Policy.LOWER_OR_NEWER


class PastUse(Struct, frozen=True):
    """Means over the past, in which an hour counts half as much with each half-life."""

    borrowed: Mapping[str, Mapping[str, float]] = {}
    """By queue and resource: what was held beyond the queue's own quota."""
    of_users: Mapping[tuple[str, str], Mapping[str, float]] = {}
    """By queue and user."""
    of_namespaces: Mapping[tuple[str, str], Mapping[str, float]] = {}


class Queues(Struct, frozen=True):
    queues: tuple[Queue, ...] = ()
    cohorts: tuple[Cohort, ...] = ()
    flavors: Mapping[str, Flavor] = {}


class Account:
    """A queue or a cohort in its tree."""

    def __init__(self, terms: Cohort) -> None:
        self.terms = terms
        self.parent: Account | None = None
        self.fair = False
        self.quotas = terms.quotas
        self.total: Counter[Item] = Counter({item: quota.nominal for item, quota in self.quotas.items()})
        """Its own quota, and what its children pool."""
        self.used: Counter[Item] = Counter()
        self.borrowed_before: Counter[str] = Counter()

    def lineage(self) -> Iterator["Account"]:
        account: Account | None = self
        while account:
            yield account
            account = account.parent

    def apart_from(self, other: "Account") -> list["Account"]:
        """Itself and its cohorts, up to the first that the other is under too."""
        return [each for each in self.lineage() if each not in other.lineage()]

    @property
    def root(self) -> "Account":
        return self.parent.root if self.parent else self

    def kept(self, item: Item) -> int:
        limit = self.quotas.get(item, _NO_QUOTA).lending_limit
        return 0 if limit is None else max(0, self.total[item] - limit)

    def use(self, item: Item, change: int) -> None:
        before = self.used[item]
        self.used[item] = before + change
        if self.parent:
            kept = self.kept(item)
            self.parent.use(item, max(0, before + change - kept) - max(0, before - kept))

    def available(self, item: Item, idle: bool = False) -> int:
        """How much more it may use; with `idle`, as if nobody used any."""
        used = 0 if idle else self.used[item]
        if item not in self.quotas and isinstance(self.terms, Queue):
            return -used  # A queue borrows only what it lists.
        if not self.parent:
            return self.total[item] - used
        available = max(0, self.kept(item) - used) + max(0, self.parent.available(item, idle))
        limit = self.quotas.get(item, _NO_QUOTA).borrowing_limit
        return available if limit is None else min(available, self.total[item] + limit - used)

    def unborrowed(self, item: Item) -> int:
        return self.total[item] - self.used[item]

    @property
    def borrows(self) -> bool:
        return any(self.unborrowed(item) < 0 for item in self.used)

    def drawn_from(self, above: "Account", item: Item, value: int) -> int:
        """How much of a further `value` the account `above` would bear, after what those below it keep."""
        if self is above or not self.parent:
            return value
        return self.parent.drawn_from(above, item, max(0, value - max(0, self.kept(item) - self.used[item])))

    def overdrawn(self, item: Item) -> Iterator["Account"]:
        """Itself and the cohorts that it draws on, where they are past what they may use."""
        limit = self.quotas.get(item, _NO_QUOTA).borrowing_limit if self.parent else 0
        if limit is not None and self.unborrowed(item) < -limit:
            yield self
        if self.parent and self.used[item] > self.kept(item):
            yield from self.parent.overdrawn(item)

    @contextmanager
    def using(self, needs: Mapping[Item, int]) -> Iterator[None]:
        for item, value in needs.items():
            self.use(item, value)
        try:
            yield
        finally:
            for item, value in needs.items():
                self.use(item, -value)

    def share(self) -> float:
        """The largest part of any resource in its tree that it borrows and has borrowed, by its weight."""
        if not self.parent:
            return 0.0
        borrowed = self.borrowed_before.copy()
        lendable: Counter[str] = Counter()
        for item in self.used:
            borrowed[item[1]] += max(0, -self.unborrowed(item))
        for item in self.root.total:
            lendable[item[1]] += self.parent.available(item, idle=True)
        share = max((borrowed[name] / lendable[name] for name in borrowed if lendable[name]), default=0.0)
        weight = 1.0 if self.terms.weight is None else self.terms.weight
        return share and (share / weight if weight else math.inf)


class Accounts:
    def __init__(self, config: Queues, always_fair: bool = False, deleted: Mapping[str, str] = {}) -> None:
        """`deleted` gives the cohort of each queue that is gone. What its jobs hold is borrowed."""
        self.flavors = config.flavors
        self.terms = {queue.name: queue for queue in config.queues}
        gone = (Queue(name, parent=cohort) for name, cohort in deleted.items())
        self.queues = {queue.name: Account(queue) for queue in (*gone, *config.queues)}
        self.cohorts = {cohort.name: Account(cohort) for cohort in config.cohorts}
        self.choices: dict[Hashable, list[Choice]] = {}
        """What `Budget.choices` has worked out."""
        self._circular: set[Account] = set()
        for account in [*self.cohorts.values(), *self.queues.values()]:
            if name := account.terms.parent:
                parent = self.cohorts.setdefault(name, Account(Cohort(name)))
                if account in parent.lineage():
                    self._circular.add(account)
                else:
                    account.parent = parent
        everyone = [*self.queues.values(), *self.cohorts.values()]
        fair = {account.root for account in everyone if always_fair or account.terms.weight is not None}
        for account in sorted(everyone, key=lambda each: -len(list(each.lineage()))):
            account.fair = account.root in fair
            if account.parent:
                pooled = {item: value - account.kept(item) for item, value in account.total.items()}
                account.parent.total.update(pooled)
        self._faults = {name: self._find_fault(name) for name in self.terms}

    def remember(self, past: PastUse) -> None:
        for account in (*self.queues.values(), *self.cohorts.values()):
            account.borrowed_before.clear()
        for name in past.borrowed.keys() & self.queues.keys():
            for account in self.queues[name].lineage():
                account.borrowed_before.update(past.borrowed[name])

    def fault(self, name: str) -> tuple[str, str] | None:
        """Why the queue admits nothing until an administrator corrects it."""
        if name not in self._faults:
            return "ClusterQueueDoesNotExist", f"ClusterQueue {name} does not exist."
        return self._faults[name]

    def _find_fault(self, name: str) -> tuple[str, str] | None:
        queue, account = f"ClusterQueue {name}", self.queues[name]
        for each in account.lineage():
            if each.terms.fault:
                return each.terms.fault
        for flavor in (flavor for group in account.terms.groups for flavor in group.flavors):
            if flavor not in self.flavors:
                return "FlavorNotFound", f"{queue} names ResourceFlavor {flavor}, which does not exist."
        cycle = f"{queue} is under cohort {account.root.terms.name}, which is among its own ancestors."
        return ("CohortCycle", cycle) if account.root in self._circular else None


def outranks(ask: Ask, policy: Policy, priority: int, queued: float) -> bool:
    """Whether the policy lets the ask displace a job of this priority and age."""
    as_newer = policy is Policy.LOWER_OR_NEWER and priority == ask.priority and queued > ask.since
    return policy is not Policy.NEVER and (policy is Policy.ANY or priority < ask.priority or as_newer)


def may_preempt(accounts: Accounts, ask: Ask, tier: Tier) -> bool:
    """Whether the ask might displace some job of this tier."""
    if tier is None or not ask.preempts:
        return ask.preempts
    mine, theirs = accounts.queues.get(ask.queue), accounts.queues.get(tier[0])
    if not mine or not theirs or ask.queue not in accounts.terms or tier[2] is Standing.PROTECTED:
        return False
    if tier[2] is Standing.UNQUEUED and theirs is not mine:
        return True
    terms = accounts.terms[ask.queue]
    policy = terms.within_queue if theirs is mine else terms.reclaim
    return outranks(ask, policy, tier[1], math.inf) and mine.root is theirs.root
