"""The ledger's charges summed by node and by queue, and the room that they leave."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from enum import Enum, auto
from itertools import chain, groupby, repeat
from operator import attrgetter, mul
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from gangline.model.quantities import Amounts
from gangline.model.selectors import Labels
from gangline.scheduling._changes import Change, Shared
from gangline.scheduling._charges import ActivePod, Charge, Item, PodBatch, PodForm, batches_of
from gangline.scheduling._demand import PodInfo, PodSet
from gangline.scheduling._inter_pod import InterPod, PodIndex
from gangline.scheduling._nodes import Column, Node, NodeTable
from gangline.scheduling._packing import Ranking, Snapshot
from gangline.scheduling._quota import Accounts, Queues

K = TypeVar("K")
V = TypeVar("V")
_Quota = tuple[str, list[tuple[Item, int]]]
"""A queue, and how much is taken of its quotas."""

_MOST_TAKEN = 2**61
"""Anyone may bind pods of any size to a node, and their sum must stay within 64 bits."""
_NOTHING: Amounts = {}
_on_node = attrgetter("node", "requests")


class Book(Enum):
    """Kinds of charge that are also summed by themselves."""

    UNMANAGED = auto()
    """Pods that are no job's, which no waiting will clear."""
    KEPT = auto()
    """Room that is kept for a job that has not started."""


class Bundle:
    """One job's kept room, summed once, since most turns leave it out for a while."""

    def __init__(self, charges: list[Charge]) -> None:
        self.charges = charges
        self.quota = list(_quota_of(charges))
        self.pods = list(_pods_of(charges))
        self._table: NodeTable | None = None
        self._on_rows: list[tuple[str, Column, Column]] = []

    def on_rows(self, table: NodeTable) -> list[tuple[str, Column, Column]]:
        """Each resource with its rows, and how much is kept in each."""
        if table is not self._table:
            sums = defaultdict[str, Counter[int]](Counter)
            for charge in (each for each in self.charges if each.node in table.rows):
                for name in charge.requests.keys() & table.allocatable.keys():
                    sums[name][table.rows[charge.node]] += charge.requests[name] * charge.count
            self._on_rows = [(name, np.array([*e]), np.array([*e.values()])) for name, e in sums.items()]
            self._table = table
        return self._on_rows


class Totals:
    def __init__(self, ranking: Ranking, on_change: Callable[[Change], None]) -> None:
        self.nodes: dict[str, Node] = {}
        self.namespaces: dict[str, Labels] = {}
        self.accounts = Accounts(Queues())
        self.placeholders: dict[str, ActivePod] = {}
        self.withheld: Mapping[str, Column] = {}
        """Free room that the job whose turn it is may not have, such as a reservation's."""
        self.work = 0.0
        """What the scheduler has done so far, by which a pass is sliced. A unit is about a microsecond."""
        self._ranking, self._on_change = ranking, on_change
        self._on_nodes: dict[Book | None, dict[str, dict[str, int]]] = {book: {} for book in (None, *Book)}
        self._in_queues: dict[Book | None, dict[str, dict[Item, int]]] = {book: {} for book in (None, *Book)}
        self._indexes = {book: PodIndex(self.namespaces) for book in (None, *Book)}
        # Pods that may never come are in the way, but meet no pod's affinity.
        present = [self._indexes[None], self._indexes[Book.UNMANAGED]]
        self.inter_pod = InterPod(self.namespaces, list(self._indexes.values()), present)
        self._table: NodeTable | None = None
        self._free: dict[str, Column] = {}
        self._supposed: dict[str, dict[Item, int]] = {}
        self._ignored: Sequence[Bundle] = ()

    def set_node(self, name: str, node: Node | None) -> None:
        if (old := self.nodes.get(name)) == node:
            return
        put_or_pop(self.nodes, name, node)
        only_labels = old and node and replace(old, labels=node.labels) == node
        if not (node and only_labels and (not self._table or self._table.relabel(node))):
            self._table = None
            self._on_change(Shared.NODES)

    def set_namespace(self, name: str, labels: Labels | None) -> None:
        if self.namespaces.get(name) != labels:
            put_or_pop(self.namespaces, name, labels)
            for index in self._indexes.values():
                index.searches.clear()
            self._on_change(Shared.NAMESPACES)

    # The room that is left.

    @property
    def table(self) -> NodeTable:
        if self._table is None:
            self._table = NodeTable(self.nodes.values())
            self.work += 2 * len(self.nodes)
            self._free = self._less(self._table.allocatable, self._on_nodes[None].items())
        return self._table

    @property
    def free(self) -> Mapping[str, Column]:
        """By resource. It changes with every charge."""
        return self._free if self.table.nodes else {}

    def snapshot(self, pod_sets: Iterable[PodSet]) -> Snapshot:
        """The room on each node as it is now, for these pods."""
        staying = map(_on_node, self.staying_placeholders(pod_sets))
        return self._snapshot(self._less(self.free, staying), self._ignored, self.inter_pod)

    def staying_placeholders(self, pod_sets: Iterable[PodSet]) -> list[Charge]:
        """The placeholders that kube-scheduler would not remove for all of these pods."""
        if not self.placeholders:
            return []
        priority = min((each.shape.priority for each in pod_sets), default=0)
        return [each.charge for each in self.placeholders.values() if each.priority >= priority]

    def cleared(self, *books: Book, staying: Sequence[Charge] = ()) -> Snapshot:
        """The nodes if all went but these books' charges and those `staying`. Affinity is met as now."""
        counted = [entry for book in books for entry in self._on_nodes[book].items()]
        stayers = PodIndex(self.namespaces)
        for charge in staying:
            stayers.count(charge.pod_info, (charge.node,), charge.count)
        inter_pod = replace(self.inter_pod, in_the_way=[stayers, *(self._indexes[each] for each in books)])
        free = self._less(self.table.allocatable, [*counted, *map(_on_node, staying)])
        return self._snapshot(free, self._ignored if Book.KEPT in books else (), inter_pod)

    def unused(self, resource: str) -> int:
        """On all nodes together, with the room that is kept."""
        free = self._free[resource].copy() if resource in self.table.allocatable else self.table.zeros()
        for node, kept in self._on_nodes[Book.KEPT].items():
            if node in self.table.rows:
                free[self.table.rows[node]] += kept.get(resource, 0)
        return int(np.maximum(free, 0).sum(dtype=float))

    def on_node(self, node: str, book: Book | None = None) -> Counter[str]:
        return Counter(self._on_nodes[book].get(node))

    def in_queue(self, queue: str, book: Book | None = None) -> Counter[Item]:
        return Counter(self._in_queues[book].get(queue))

    # Counting.

    def count(self, charges: Sequence[Charge], sign: int, book: Book | None = None) -> None:
        if not charges:
            return
        rows, free = self._table.rows if self._table else _NOTHING, self._free
        for charge in filter(attrgetter("node"), charges):
            change, requests = sign * charge.count, charge.requests.items()
            if book:
                _add(self._on_nodes[book], charge.node, requests, change)
            taken = _add(self._on_nodes[None], charge.node, requests, change)
            if (row := rows.get(charge.node)) is None:
                continue
            for resource, value in requests:
                if resource in free:
                    before = (after := taken.get(resource, 0)) - value * change
                    if after > _MOST_TAKEN or before > _MOST_TAKEN:
                        after, before = min(after, _MOST_TAKEN), min(before, _MOST_TAKEN)
                    free[resource][row] -= after - before
        for pod_info, nodes in _pods_of(charges):
            self._indexes[book].count(pod_info, nodes, sign)
        self._count_quota(_quota_of(charges), sign, book)
        self.work += 8 * len(charges)

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """What is supposed within this is undone at its end, all at once."""
        free = {resource: column.copy() for resource, column in self.free.items()}
        outer, self._supposed = self._supposed, {}
        try:
            yield
        finally:
            for queue, items in self._supposed.items():
                self._draw(queue, items.items(), -1)
            self._free, self._supposed = free, outer

    def suppose(self, batches: Iterable[PodBatch], sign: int) -> None:
        """Like `count`, in bulk, for free room and accounts alone."""
        alike: dict[PodForm, list[PodBatch]] = {}
        for batch in batches:
            alike.setdefault(batch[0], []).append(batch)
        for form, some in alike.items():
            _, amounts, nodes = zip(*some, strict=True)
            counts, columns = list(map(len, nodes)), list(zip(*amounts, strict=True))
            rows = np.fromiter(map(self.table.rows.get, chain.from_iterable(nodes), repeat(-1)), np.int64)
            known, owners = rows[on_table := rows >= 0], np.arange(len(some)).repeat(counts)[on_table]
            for resource, column in zip(form.resources, columns, strict=True):
                if resource in self._free:
                    np.subtract.at(self._free[resource], known, sign * np.array(column)[owners])
            items = [(item, sum(map(mul, columns[at], counts))) for item, at in form.items]
            self._draw(form.queue, items, sign)
            _add(self._supposed, form.queue, items, sign)
            self.work += 50 + 3 * len(some) + len(rows) / 10

    def suppose_inter_pod(self, charges: Iterable[Charge], sign: int) -> None:
        """The rest of what `suppose` leaves out, for pods with pod rules."""
        for charge in charges:
            if charge.node:
                self._indexes[None].count(charge.pod_info, (charge.node,), sign * charge.count)

    # The totals with something left out.

    @contextmanager
    def without(self, charges: list[Charge], book: Book | None = None) -> Iterator[None]:
        self.count(charges, -1, book)
        try:
            yield
        finally:
            self.count(charges, 1, book)

    @contextmanager
    def without_kept(self, bundles: Sequence[Bundle]) -> Iterator[None]:
        """Like `without`, at a cost that hardly grows with the pods: snapshots add their room back."""

        def count(sign: int) -> None:
            for bundle in bundles:
                self._count_quota(bundle.quota, sign, Book.KEPT)
                for pod_info, nodes in bundle.pods:
                    self._indexes[Book.KEPT].count(pod_info, nodes, sign)
                    self.work += 20 + len(nodes) / 5

        before, self._ignored = self._ignored, [*self._ignored, *bundles]
        count(-1)
        try:
            yield
        finally:
            count(1)
            self._ignored = before

    @contextmanager
    def withholding(self, room: Mapping[str, Column]) -> Iterator[None]:
        before, self.withheld = self.withheld, room
        try:
            yield
        finally:
            self.withheld = before

    @contextmanager
    def without_kept_quota(self) -> Iterator[None]:
        with ExitStack() as stack:
            for queue, reserved in self._in_queues[Book.KEPT].items():
                if account := self.accounts.queues.get(queue):
                    stack.enter_context(account.using({item: -value for item, value in reserved.items()}))
            yield

    def _count_quota(self, quota: Iterable[_Quota], sign: int, book: Book | None) -> None:
        for queue, items in quota:
            for each in (None, book) if book else (None,):
                _add(self._in_queues[each], queue, items, sign)
            self._draw(queue, items, sign)

    def _draw(self, queue: str, items: Iterable[tuple[Item, int]], factor: int) -> None:
        if account := self.accounts.queues.get(queue):
            for item, value in items:
                account.use(item, value * factor)

    def _snapshot(self, free: dict[str, Column], ignored: Sequence[Bundle], inter_pod: InterPod) -> Snapshot:
        table = self.table
        for resource, rows, kept in (each for bundle in ignored for each in bundle.on_rows(table)):
            free[resource][rows] += kept
        for resource, column in self.withheld.items():
            free[resource] -= column
        self.work += 80 + len(table.nodes) / 40  # With the placement that follows.
        return Snapshot(table, free, inter_pod, self._ranking)

    def _less(self, room: Mapping[str, Column], used: Iterable[tuple[str, Amounts]]) -> dict[str, Column]:
        rows = self.table.rows
        left = {resource: column.copy() for resource, column in room.items()}
        for node, amounts in used:
            self.work += 2
            for resource in amounts.keys() & left.keys() if node in rows else ():
                left[resource][rows[node]] -= min(amounts[resource], _MOST_TAKEN)
        return left


def put_or_pop(mapping: dict[K, V], key: K, value: V | None) -> None:
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def _quota_of(charges: Iterable[Charge]) -> Iterator[_Quota]:
    for form, amounts, nodes in batches_of(each for each in charges if each.queue):
        yield form.queue, [(item, amounts[at] * len(nodes)) for item, at in form.items]


def _pods_of(charges: Iterable[Charge]) -> Iterator[tuple[PodInfo, list[str]]]:
    """Each run of charges as the node of every pod. An index knows a PodInfo by its identity."""
    for _, alike in groupby(filter(attrgetter("node"), charges), lambda each: id(each.pod_info)):
        run = list(alike)
        yield run[0].pod_info, [each.node for each in run for _ in range(each.count)]


def _add(
    totals: dict[str, dict[K, int]], key: str, changes: Iterable[tuple[K, int]], factor: int
) -> dict[K, int]:
    """Returns the key's new sums. What comes to nothing is dropped."""
    sums = totals.setdefault(key, {})
    for name, change in changes:
        if value := sums.get(name, 0) + change * factor:
            sums[name] = value
        else:
            sums.pop(name, None)
    if not sums:
        del totals[key]
    return sums
