"""How many devices of each class every node has."""

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence

from gangline.model.device_selectors import NotEvaluated, selects
from gangline.model.devices import Device, DeviceClaim, DeviceClass, Slice
from gangline.model.quantities import Amounts, claimed

_MOST_SORTS = 512


class Inventory:
    """`resources` has the classes that count, each with the resource as which it does."""

    def __init__(self, resources: Mapping[str, str]) -> None:
        self.resources = resources
        self._classes: dict[str, tuple[str, ...]] = {}
        self._pools: dict[tuple[str, str], dict[str, Slice]] = {}
        self._by_sort: dict[tuple[str, Device], Counter[str]] = {}
        """With a count for each node. Devices that are not of one node are under no name."""

    def set_class(self, name: str, device_class: DeviceClass | None) -> None:
        self._classes.pop(name, None)
        if device_class:
            self._classes[name] = device_class.spec.expressions

    def set_slice(self, given: Slice, exists: bool) -> set[str]:
        """Returns the nodes whose devices may have changed. A slice stays in its pool."""
        spec, name = given.spec, given.metadata.name
        pool = self._pools.setdefault(key := (spec.driver, spec.pool.name), {})
        nodes = self._count(pool, -1)
        pool.pop(name, None)
        if exists:
            pool[name] = given
        elif not pool:
            del self._pools[key]
        return nodes | self._count(pool, 1)

    def on_node(self, node: str) -> Amounts:
        counts: Counter[str] = Counter()
        for name, resource in self.resources.items() if self._by_sort else ():
            with contextlib.suppress(NotEvaluated):
                counts[claimed(name, resource)] = sum(each[node] for each in self._matching(name, ()))
        return +counts

    def by_node(self, device_class: str, expressions: Sequence[str] = ()) -> Counter[str]:
        """Raises `NotEvaluated`."""
        counts: Counter[str] = Counter()
        for each in self._matching(device_class, expressions):
            counts.update(each)
        return counts

    def taken_by(self, claim: DeviceClaim) -> Amounts:
        counted = (name for name in claim.allocated_classes() if name in self.resources)
        return Counter(claimed(name, self.resources[name]) for name in counted)

    def _matching(self, device_class: str, expressions: Sequence[str]) -> list[Counter[str]]:
        if device_class not in self._classes:
            return []
        if len(self._by_sort) > _MOST_SORTS:
            raise NotEvaluated(f"the cluster has over {_MOST_SORTS} sorts of device")
        every = *self._classes[device_class], *expressions
        return [nodes for sort, nodes in self._by_sort.items() if all(selects(each, *sort) for each in every)]

    def _count(self, pool: Mapping[str, Slice], sign: int) -> set[str]:
        latest = max((each.spec.pool.generation for each in pool.values()), default=0)
        current = [each.spec for each in pool.values() if each.spec.pool.generation == latest]
        for spec in current:
            for sort in ((spec.driver, each) for each in spec.sorts):
                nodes = self._by_sort.setdefault(sort, Counter())
                nodes[spec.node_name] += sign
                if not nodes[spec.node_name]:
                    del nodes[spec.node_name]
                if not nodes:
                    del self._by_sort[sort]
        return {spec.node_name for spec in current}
