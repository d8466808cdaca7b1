"""The nodes as columns, so that a question about all of them is a few array operations."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from operator import and_, or_
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gangline.model.nodes import NodeView
from gangline.model.quantities import Amounts, amounts, is_gpu
from gangline.model.selectors import Labels, Operator, Requirement, Selector, Taint, Toleration, untolerated
from gangline.scheduling._demand import NODE_NAME, Constraints

Mask = NDArray[np.bool_]
Column = NDArray[np.int64]
T = TypeVar("T")

GPU_MODEL = "nvidia.com/gpu.product"
"""The label that NVIDIA's feature discovery gives to nodes."""

_MOST_REMEMBERED = 2048


class Node(Struct, frozen=True):
    name: str
    allocatable: Amounts
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    ready: bool = True
    quarantined: bool = False

    @classmethod
    def of(cls, node: NodeView, quarantined: bool = False) -> "Node":
        meta, spec, allocatable = node.metadata, node.spec, amounts(node.status.allocatable)
        return cls(
            meta.name, allocatable, meta.labels, spec.taints, spec.unschedulable, node.ready, quarantined
        )


class NodeTable:
    """All that does not change while the nodes do not. Rows are in order of name, so that ties are too."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = sorted(nodes, key=lambda node: node.name)
        self.names = [node.name for node in self.nodes]
        self.rows = {name: row for row, name in enumerate(self.names)}
        self.everywhere: Mask = np.ones(len(self.nodes), dtype=np.bool_)
        self.ready: Mask = np.array([node.ready for node in self.nodes], dtype=np.bool_)
        self.open: Mask = np.array([not node.cordoned for node in self.nodes], dtype=np.bool_)
        self.trusted: Mask = np.array([not node.quarantined for node in self.nodes], dtype=np.bool_)
        self.allocatable: dict[str, Column] = {
            resource: np.array([node.allocatable.get(resource, 0) for node in self.nodes], dtype=np.int64)
            for resource in {resource for node in self.nodes for resource in node.allocatable}
        }
        self.capacity = {name: float(each.sum(dtype=float)) for name, each in self.allocatable.items()}
        self.gpus = {name: np.sign(each) for name, each in self.allocatable.items() if is_gpu(name)}
        """For each kind of GPU, 1 where a node has any."""
        self.indifference = self.zeros()
        """What `dislike` returns when all nodes are liked alike."""
        self._read: set[str] = set()
        """The label keys that anything has been worked out from."""
        self._remembered: dict[Hashable, Any] = {}

    def zeros(self) -> Column:
        return np.zeros(len(self.nodes), dtype=np.int64)

    def relabel(self, node: Node) -> bool:
        """Take a node's new labels, unless something has been worked out from one that has changed."""
        row = self.rows[node.name]
        changed = {key for key, _ in self.nodes[row].labels.items() ^ node.labels.items()}
        if unread := self._read.isdisjoint(changed):
            self.nodes[row] = node
            self._remembered.pop("keys", None)
        return unread

    def domains(self, keys: tuple[str, ...]) -> tuple[Column, dict[tuple[str | None, ...], int]]:
        """A code for each node's values of these labels, and the code of each distinct mix of values."""

        def values(key: str) -> Sequence[str | None]:
            return self.names if key == NODE_NAME else [node.labels.get(key) for node in self.nodes]

        self._read.update(keys)
        known = self.once("keys", lambda: {NODE_NAME}.union(*(node.labels for node in self.nodes)))
        if known.isdisjoint(keys):  # A job may name any number of these, so they must cost little.
            return self.indifference, {(None,) * len(keys): 0}
        return self.once(("domains", keys), lambda: _coded(list(zip(*map(values, keys), strict=True))))

    def taints(self) -> tuple[Column, dict[tuple[Taint, ...], int]]:
        return self.once("taints", lambda: _coded([node.taints for node in self.nodes]))

    def meeting(self, requirement: Requirement) -> Mask:
        def compute() -> Mask:
            codes, values = self.domains((requirement.key,))
            # Of the values that it does not list, In and NotIn treat all alike.
            listed = (operator := requirement.operator) in (Operator.IN, Operator.NOT_IN)
            admitted = np.full(len(values), operator is Operator.NOT_IN)
            for value in values.keys() & zip(requirement.values) if listed else values:
                admitted[values[value]] = operator is Operator.IN if listed else requirement.admits(*value)
            return admitted[codes]

        return self.once(requirement, compute)

    def labelled(self, key: str) -> Mask:
        return self.meeting(Requirement(key, Operator.EXISTS))

    def matching(self, selector: Selector) -> Mask:
        return reduce(and_, map(self.meeting, selector), self.everywhere)

    def matching_any(self, selectors: Iterable[Selector]) -> Mask:
        return reduce(or_, map(self.matching, selectors), ~self.everywhere)

    def tolerated(self, tolerations: tuple[Toleration, ...], soft: bool = False) -> Mask:
        """The nodes with no untolerated taint that forbids, or with `soft` none that discourages."""

        def compute() -> Mask:
            codes, groups = self.taints()
            left = (untolerated(group, tolerations) for group in groups)
            clear = [not any(each.forbids != soft for each in group) for group in left]
            return np.array(clear, dtype=np.bool_)[codes]

        return self.once(("tolerated", tolerations, soft), compute)

    def eligible(self, constraints: Constraints, more_tolerations: tuple[Toleration, ...] = ()) -> Mask:
        """The nodes that the pod's own spec allows; its label rule is the caller's to choose from."""

        def compute() -> Mask:
            mask = self.ready & self.open & self.trusted & self.matching(constraints.selector)
            if constraints.any_of is not None:
                mask &= self.matching_any(constraints.any_of)
            return mask & self.tolerated(constraints.tolerations + more_tolerations)

        return self.once(("eligible", constraints, more_tolerations), compute)

    def dislike(self, constraints: Constraints) -> Column:
        """A rank from 0: by `soft` alternatives first, then by taints that discourage, then by affinity."""

        def compute() -> Column:
            soft = self.zeros() + len(constraints.soft)
            for rank, selector in reversed(list(enumerate(constraints.soft))):
                soft[self.matching(selector)] = rank
            missed = self.zeros()
            for weight, selector in constraints.preferred:
                missed += weight * ~self.matching(selector)
            discouraged = ~self.tolerated(constraints.tolerations, soft=True)
            ranks: Column = np.unique((soft * 2 + discouraged) * 2**32 + missed, return_inverse=True)[1]
            return ranks if ranks.any() else self.indifference

        key = "dislike", constraints.soft, constraints.preferred, constraints.tolerations
        return self.once(key, compute)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Remember a result for as long as the nodes do not change."""
        if key not in self._remembered:
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = compute()
        remembered: T = self._remembered[key]
        return remembered


def _coded(values: Sequence[T]) -> tuple[Column, dict[T, int]]:
    codes: dict[T, int] = {}
    return np.array([codes.setdefault(value, len(codes)) for value in values], dtype=np.int64), codes
