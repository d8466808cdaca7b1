"""Topology spread: how many pods each domain has, and where that leaves room for one more."""

from collections.abc import Sequence

import numpy as np

from gangline.scheduling._demand import PodInfo, Spread
from gangline.scheduling._inter_pod import InterPod
from gangline.scheduling._nodes import Column, Mask, NodeTable


class Skew:
    """One constraint's counts, over those of the nodes in `scope` that kube-scheduler would count."""

    def __init__(
        self, rule: Spread, pod_info: PodInfo, table: NodeTable, pods: InterPod, scope: Mask
    ) -> None:
        counted = table.everywhere
        for each in pod_info.spread:
            counted = counted & table.labelled(each.term.topology_key)
        if among := rule.among:
            counted = counted & scope & table.matching(among.selector)
            counted &= table.everywhere if among.any_of is None else table.matching_any(among.any_of)
        if rule.tolerations is not None:
            counted = counted & table.tolerated(rule.tolerations)
        on_nodes = table.zeros()
        for node, count in (
            pair for each in pods.in_the_way for pair in each.nodes_with((rule.term,)).items()
        ):
            if node in table.rows:
                on_nodes[table.rows[node]] += count
        self._codes, values = table.domains((rule.term.topology_key,))
        self._counts = np.bincount(self._codes, on_nodes * counted, len(values)).astype(np.int64)
        self._domains = np.flatnonzero(np.bincount(self._codes, counted, len(values)))
        self._rule, self._own = rule, int(pods.selects((rule.term,), pod_info))

    def above_least(self, rows: Column) -> Column:
        """By how many pods the domain of each of these nodes is ahead."""
        enough = len(self._domains) >= max(1, self._rule.min_domains)
        ahead: Column = self._counts[self._codes[rows]] - (self._counts[self._domains].min() if enough else 0)
        return ahead

    def allows(self, rows: Column) -> Mask:
        return self.above_least(rows) + self._own <= self._rule.max_skew

    def add(self, row: int) -> None:
        self._counts[self._codes[row]] += self._own

    def holds_with(self, rows: Sequence[int]) -> bool:
        """Whether pods on all these nodes would be within the skew, once they are there."""
        for row in rows:
            self.add(row)
        return bool((self.above_least(np.array(rows, dtype=np.int64)) <= self._rule.max_skew).all())
