"""What each user holds of a queue, and what follows from that where the queue has rules for its users."""

import heapq
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator

from gangline.model.quantities import CPU, Amounts, for_quota, gpu_count, quantity, times, total
from gangline.scheduling._charges import Charge
from gangline.scheduling._demand import Ask, PodSet, Purpose
from gangline.scheduling._quota import UserRules
from gangline.scheduling._verdicts import Cause, Refusal

TurnKey = tuple[object, ...]
"""The lowest goes first."""


class Holdings:
    """Grants, offers and nominations. They are summed only for the users of queues that have rules."""

    def __init__(self) -> None:
        self._charges: dict[tuple[str, str], dict[Hashable, Collection[Charge]]] = {}
        self._sums: dict[tuple[str, str], Amounts] = {}

    def put(self, queue: str, user: str, holder: Hashable, charges: Collection[Charge]) -> None:
        held = self._charges.setdefault(key := (queue, user), {})
        if held.pop(holder, None) or charges:
            self._sums.pop(key, None)
        if charges:
            held[holder] = charges
        elif not held:
            del self._charges[key]

    def of(self, ask: Ask) -> Amounts:
        """What its user holds in its queue."""
        if (key := (ask.queue, ask.user)) not in self._charges:
            return {}
        if key not in self._sums:
            charges = (each for some in self._charges[key].values() for each in some)
            self._sums[key] = for_quota(total(times(each.requests, each.count) for each in charges))
        return self._sums[key]

    def turn_key(self, rules: UserRules | None, ask: Ask) -> TurnKey:
        return _fair_key(ask, self.of(ask)) if rules and rules.fair else ask.order

    def in_fair_order(self, line: Iterable[Ask]) -> Iterator[Ask]:
        """The order in which they would start if none ended."""
        held: dict[str, Amounts] = {}
        by_user: dict[str, list[tuple[TurnKey, Ask]]] = {}
        for ask in line:
            before = held[ask.user] if ask.user in held else self.of(ask)
            by_user.setdefault(ask.user, []).append((_fair_key(ask, before), ask))
            held[ask.user] = total((before, _size(ask.pod_sets)))
        return (ask for _, ask in heapq.merge(*by_user.values()))

    def left_to(self, rules: UserRules | None, ask: Ask) -> Amounts:
        """How much more its user may take, of the resources that are limited. A repair takes nothing more."""
        if not rules or not rules.max_resources or ask.purpose is Purpose.REPAIR:
            return {}
        held = self.of(ask)
        return {name: max(0, most - held.get(name, 0)) for name, most in rules.max_resources.items()}

    def refusal(self, rules: UserRules | None, ask: Ask) -> Refusal | None:
        if not rules or not (left := self.left_to(rules, ask)):
            return None
        needed = _size(ask.least)
        short = [name for name in left if needed.get(name, 0) > left[name]]
        if not (name := max(short, key=lambda each: needed[each] > rules.max_resources[each], default=None)):
            return None
        most, never = rules.max_resources[name], needed[name] > rules.max_resources[name]
        limit = f"ClusterQueue {ask.queue} lets one user hold {quantity(name, most)} {name}"
        holds = "" if never else f", and {_called(ask)} holds {quantity(name, self.of(ask)[name])}"
        return Refusal(
            Cause.USER_LIMIT, f"{limit}. This job needs {quantity(name, needed[name])}{holds}.", name, never
        )


def past_max_waiting(rules: UserRules, line: Iterable[Ask]) -> Iterator[Ask]:
    counts = Counter[str]()
    for ask in (each for each in line if each.purpose is Purpose.START):
        counts[ask.user] += 1
        if rules.max_waiting is not None and counts[ask.user] > rules.max_waiting:
            yield ask


def aside(rules: UserRules, ask: Ask) -> Refusal:
    limit = f"ClusterQueue {ask.queue} lets one user have {rules.max_waiting} in line"
    return Refusal(
        Cause.USER_LIMIT, f"It waits aside, behind other jobs of {_called(ask)}: {limit}.", "maxWaiting"
    )


def _fair_key(ask: Ask, held: Amounts) -> TurnKey:
    return *ask.order[:2], gpu_count(held), held.get(CPU, 0), *ask.order[2:]


def _size(pod_sets: Iterable[PodSet]) -> Amounts:
    return for_quota(total(times(each.shape.requests, each.count) for each in pod_sets))


def _called(ask: Ask) -> str:
    return ask.user or "the unnamed user"
