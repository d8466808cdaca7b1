"""PodDisruptionBudgets, and how much of each a choice of victims would spend."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from gangline.model.selectors import Selector, matches
from gangline.scheduling._charges import Charge


class DisruptionBudget(Struct, frozen=True):
    selector: Selector
    allowed: int


class DisruptionBudgets:
    def __init__(self) -> None:
        self._by_namespace: dict[str, dict[str, DisruptionBudget]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_namespace)

    def put(self, namespace: str, name: str, budget: DisruptionBudget | None) -> bool:
        """Returns whether it may allow what it did not."""
        budgets = self._by_namespace.setdefault(namespace, {})
        old = budgets.pop(name, None)
        if budget:
            budgets[name] = budget
        elif not budgets:
            del self._by_namespace[namespace]
        return old is not None and (
            not budget or budget.selector != old.selector or budget.allowed > old.allowed
        )

    def spent_on(self, charges: Iterable[Charge]) -> Counter[tuple[str, str]]:
        return Counter(
            (pod.namespace, name)
            for pod in (each.pod_info for each in charges)
            for name, budget in self._by_namespace.get(pod.namespace, {}).items()
            if matches(budget.selector, pod.labels)
        )

    def exceeded(
        self, spent: Mapping[tuple[str, str], int], before: Mapping[tuple[str, str], int]
    ) -> list[tuple[str, str]]:
        """The namespace and name of each budget that has no room for this after that."""
        return [
            key
            for key, count in spent.items()
            if count + before.get(key, 0) > self._by_namespace[key[0]][key[1]].allowed
        ]
