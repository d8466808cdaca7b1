"""What a job may spend in one turn: its queue's quota, in which flavors, and the scheduler's work."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product

from msgspec import Struct, field
from msgspec.structs import replace

from gangline.model.quantities import PODS, Amounts, for_quota, quota_name, total
from gangline.model.selectors import Labels, Selector, untolerated
from gangline.scheduling._charges import Item
from gangline.scheduling._demand import Ask, Choice, PodSet, Purpose
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._packing import Effort
from gangline.scheduling._quota import Account, Accounts, Check, Flavor
from gangline.scheduling._verdicts import Placement

_MOST_REMEMBERED = 2048


class Budget(Struct, frozen=True):
    accounts: Accounts
    queue: str = ""
    within: Account | None = None
    """The queue, or a cohort above it, that must not end up borrowing."""
    idle: bool = False
    """Whether to count as if no job used any quota."""
    flavors: int | None = None
    """How many of each group's flavors may be used."""
    effort: Effort = field(default_factory=Effort)
    left_to_user: Amounts = {}
    checks: tuple[Check, ...] = ()
    """Those that the job has yet to pass, if it gets a flavor to which they apply."""
    paid: Mapping[str, Choice] | None = None
    closed_flavors: frozenset[str] = frozenset()

    @property
    def account(self) -> Account | None:
        return self.accounts.queues.get(self.queue)

    def available(self, item: Item, idle: bool) -> int:
        account = self.accounts.queues[self.queue]
        own = account.total[item] if idle else account.unborrowed(item)
        return (
            min(account.available(item, idle), own)
            if self.within is account
            else account.available(item, idle)
        )

    def allows(self, needs: Mapping[Item, int]) -> bool:
        account, within = self.account, self.within
        if self.paid is not None:
            return not within or all(within.unborrowed(item) >= 0 for item in needs)
        if self.left_to_user:
            taken = total({resource: value} for (_, resource), value in needs.items())
            if any(taken.get(resource, 0) > left for resource, left in self.left_to_user.items()):
                return False
        return not account or all(
            value <= account.available(item, self.idle)
            and (
                not within
                or (
                    value <= within.total[item]
                    if self.idle
                    else account.drawn_from(within, item, value) <= within.unborrowed(item)
                )
            )
            for item, value in needs.items()
            if value
        )

    def defers(self, choice: Choice) -> bool:
        """Whether nodes are chosen only after checks, which may be what brings them."""
        return bool(self.checks) and any(each.applies_to(choice.flavors.values()) for each in self.checks)

    def needs_nodes(self, pod_set: PodSet) -> bool:
        """Whether it must be given nodes now, whichever flavors it gets."""
        return pod_set.shape.placed and not (self.checks and any(map(self.defers, self.choices(pod_set))))

    def uncovered(self, pod_set: PodSet) -> list[str]:
        if not self.queue or self.accounts.terms[self.queue].unlisted_are_free:
            return []
        covered = {name for group in self.accounts.terms[self.queue].groups for name in group.resources}
        return sorted(for_quota(pod_set.shape.requests).keys() - covered - {PODS})

    def choices(self, pod_set: PodSet) -> Sequence[Choice]:
        """Each way to give the set a flavor in every resource group that it draws on, best first."""
        if pod_set.choice:
            return [pod_set.choice]
        if self.paid is not None:
            return [self.paid[pod_set.name]]
        known = self.accounts.choices
        key = self.queue, self.flavors, pod_set.shape.constraints, *pod_set.shape.requests
        if key not in known:
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            known[key] = list(self._choices(pod_set))
        if self.closed_flavors:
            return [each for each in known[key] if self.closed_flavors.isdisjoint(each.flavors.values())]
        return known[key]

    def _choices(self, pod_set: PodSet) -> Iterator[Choice]:
        if self.uncovered(pod_set):
            return
        requests, constraints = pod_set.shape.requests, pod_set.shape.constraints
        defined = self.accounts.flavors
        groups = self.accounts.terms[self.queue].groups if self.queue else ()
        groups = tuple(
            group for group in groups if not for_quota(requests).keys().isdisjoint(group.resources)
        )
        for names in product(*(list(group.flavors)[: self.flavors] for group in groups)):
            pairs = zip(groups, names, strict=True)
            chosen = flavors_by_request(requests, ((group.resources, name) for group, name in pairs))
            choice, flavors = choice_of(chosen, defined), [defined[name] for name in names]
            labels, taints = choice.labels, (t for f in flavors for t in f.taints if t.forbids)
            if (
                all(flavor.labels.items() <= labels.items() for flavor in flavors)
                and may_hold(constraints.selector, labels)
                and not untolerated(taints, constraints.tolerations + choice.tolerations)
            ):
                yield choice


def may_hold(selector: Selector, some_labels: Labels) -> bool:
    """On a node of which only these labels are known."""
    return all(each.admits(some_labels[each.key]) for each in selector if each.key in some_labels)


def flavors_by_request(
    requests: Collection[str], flavors: Iterable[tuple[Sequence[str], str]]
) -> dict[str, str]:
    """From the flavor that is chosen for each group of a quota's resources."""
    return {
        each: flavor
        for group, flavor in flavors
        for name in group
        for each in requests
        if quota_name(each) == name
    }


def choice_of(chosen: Mapping[str, str], defined: Mapping[str, Flavor]) -> Choice:
    """A flavor for each resource, with what those flavors add to a pod."""
    flavors = [defined[name] for name in dict.fromkeys(chosen.values())]
    labels = {key: value for flavor in flavors for key, value in flavor.labels.items()}
    return Choice(chosen, labels, tuple(each for flavor in flavors for each in flavor.tolerations))


def budget_of(ledger: Ledger, ask: Ask) -> Budget:
    accounts = ledger.accounts
    # A running job whose queue has been deleted or broken may still replace its pods.
    if not ask.queue or accounts.fault(ask.queue) or ask.paid is not None:
        return Budget(accounts, paid=ask.paid)
    queue = accounts.terms[ask.queue]
    return Budget(
        accounts,
        ask.queue,
        None if ask.may_borrow else accounts.queues[ask.queue],
        left_to_user=ledger.holdings.left_to(queue.users, ask),
        checks=queue.checks if ask.purpose is Purpose.START else (),
        closed_flavors=ask.closed_flavors,
    )


def flavor_attempts(budget: Budget) -> Iterator[tuple[Budget, bool]]:
    """The budgets to try in turn, by the queue's flavor fungibility, and whether each allows preemption."""
    if queue := budget.accounts.terms.get(budget.queue):
        if queue.borrow_last and queue.parent:
            yield replace(budget, within=budget.account), queue.preempt_before_borrowing
        if queue.preempt_early:
            most = max((len(group.flavors) for group in queue.groups), default=0)
            yield from ((replace(budget, flavors=count), True) for count in range(1, most))
    yield budget, True


def borrows(budget: Budget, pod_sets: Sequence[PodSet]) -> bool:
    if not (account := budget.account) or not account.parent:
        return False
    needed = likely_needs(replace(budget, within=account), pod_sets)
    return any(value > account.unborrowed(item) for item, value in needed.items())


def needs(pod_set: PodSet, choice: Choice, count: int | None = None) -> Counter[Item]:
    count = pod_set.count if count is None else count
    needed: Counter[Item] = Counter()
    for name, flavor in choice.flavors.items():
        needed[flavor, quota_name(name)] += pod_set.shape.requests.get(name, 0) * count
    return needed


def likely_needs(budget: Budget, pod_sets: Sequence[PodSet]) -> Counter[Item]:
    """The quota that the sets would take if nodes were no object: in the first flavors that can pay."""
    likely: Counter[Item] = Counter()
    for pod_set in pod_sets:
        least = min(pod_set.sizes, default=0)
        costs = [likely + needs(pod_set, choice, least) for choice in budget.choices(pod_set)]
        likely = next(filter(budget.allows, costs), costs[0] if costs else likely)
    return likely


def placed_needs(pod_sets: Sequence[PodSet], placements: Sequence[Placement]) -> Counter[Item]:
    sets = {each.name: each for each in pod_sets}
    return sum((needs(sets[each.pod_set], each.choice, len(each.nodes)) for each in placements), Counter())
