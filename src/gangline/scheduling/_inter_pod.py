"""Pod rules, which pods set for each other: host ports, and required affinity and anti-affinity."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from msgspec import Struct

from gangline.model.selectors import Labels, matches
from gangline.scheduling._demand import ALL_NODES, NODE_NAME, OTHER_NODES, HostPort, PodInfo, PodTerm
from gangline.scheduling._nodes import Mask, NodeTable

K = TypeVar("K")

_MOST_TRACKED = 512
_OF_CLAIMS = (ALL_NODES, OTHER_NODES)


class PodIndex:
    """Some pods by node, indexed so that a pod with no pod rules costs almost nothing."""

    def __init__(self, namespaces: Mapping[str, Labels]) -> None:
        self.ports: dict[HostPort, dict[str, int]] = {}
        self.anti_affinity: dict[PodTerm, dict[str, int]] = {}
        self._namespaces = namespaces
        self._pod_infos: dict[int, tuple[PodInfo, dict[str, int]]] = {}
        self.searches: dict[tuple[PodTerm, ...], Counter[str]] = {}
        """Where the pods are that each of these terms selects. It may be cleared at any time."""

    def count(self, pod_info: PodInfo, nodes: Sequence[str], change: int) -> None:
        if not _bump(self._pod_infos.setdefault(id(pod_info), (pod_info, {}))[1], nodes, change):
            del self._pod_infos[id(pod_info)]
        for port in pod_info.ports:
            _bump_in(self.ports, port, nodes, change)
        for term in pod_info.anti_affinity:
            _bump_in(self.anti_affinity, term, nodes, change)
        for terms, found in self.searches.items():
            if _selects(terms, pod_info, self._namespaces):
                _bump(found, nodes, change)

    def nodes_with(self, terms: tuple[PodTerm, ...]) -> Counter[str]:
        if terms not in self.searches:
            if len(self.searches) >= _MOST_TRACKED:
                self.searches.clear()
            found = self.searches[terms] = Counter()
            for pod_info, nodes in self._pod_infos.values():
                if _selects(terms, pod_info, self._namespaces):
                    found.update(nodes)
        return self.searches[terms]


class InterPod(Struct, frozen=True):
    """The pods that a placement must take account of."""

    namespaces: Mapping[str, Labels]
    in_the_way: Sequence[PodIndex]
    present: Sequence[PodIndex]
    """Those that can meet a pod's affinity."""

    @property
    def has_anti_affinity(self) -> bool:
        return any(each.anti_affinity for each in self.in_the_way)

    @property
    def anti_affinity_terms(self) -> set[PodTerm]:
        return {term for each in self.in_the_way for term in each.anti_affinity}

    def selects(self, terms: Iterable[PodTerm], pod_info: PodInfo) -> bool:
        return _selects(terms, pod_info, self.namespaces)

    def exclusive_keys(self, pod_infos: Sequence[PodInfo]) -> Iterator[tuple[str, list[int]]]:
        """Each topology key in whose domains only one pod of some sets fits, with those sets' positions."""
        sharing: dict[PodTerm | HostPort, list[int]] = {}
        for position, each in enumerate(pod_infos):
            own = [
                t for t in each.anti_affinity if t.topology_key not in _OF_CLAIMS and self.selects((t,), each)
            ]
            for rule in dict.fromkeys(list[PodTerm | HostPort]([*own, *each.ports])):
                sharing.setdefault(rule, []).append(position)
        for rule, positions in sharing.items():
            yield rule.topology_key if isinstance(rule, PodTerm) else NODE_NAME, positions

    def obstacles(self, table: NodeTable, pod_info: PodInfo) -> Iterator[tuple[str, Mask]]:
        """Each thing that keeps the pod from some nodes, with the nodes that it leaves."""
        ports = {port.number for port in pod_info.ports}
        for used, nodes in (entry for each in self.in_the_way if ports for entry in each.ports.items()):
            if used.number in ports and any(map(used.clashes, pod_info.ports)):
                yield f"host port {used.number}", ~_near(table, NODE_NAME, [nodes])
        for term in pod_info.anti_affinity:
            selected = [each.nodes_with((term,)) for each in self.in_the_way]
            of_claim = term.topology_key in _OF_CLAIMS
            what = f"another pod's use of {term.selector[0].key}" if of_claim else "pod anti-affinity"
            yield what, ~_near(table, term.topology_key, selected)
        by_key: dict[str, list[Iterable[str]]] = {}
        for term, nodes in (entry for each in self.in_the_way for entry in each.anti_affinity.items()):
            if term.topology_key not in _OF_CLAIMS and self.selects((term,), pod_info):
                by_key.setdefault(term.topology_key, []).append(nodes)
        yield from (("another pod's anti-affinity", ~_near(table, *each)) for each in by_key.items())
        for key in (each.term.topology_key for each in pod_info.spread):
            yield f"its topology spread, for want of {key}", table.labelled(key)
        if pod_info.affinity:
            # As in kube-scheduler: one pod must meet all terms, and the first of its kind goes anywhere.
            selected = [each.nodes_with(pod_info.affinity) for each in self.present]
            near = [_near(table, term.topology_key, selected) for term in pod_info.affinity]
            if not any(mask.any() for mask in near) and self.selects(pod_info.affinity, pod_info):
                near = [table.labelled(term.topology_key) for term in pod_info.affinity]
            yield from (("pod affinity", mask) for mask in near)


def _selects(terms: Iterable[PodTerm], pod_info: PodInfo, namespaces: Mapping[str, Labels]) -> bool:
    for term in terms:
        if pod_info.namespace not in term.namespaces:
            among = term.namespace_selector
            if among is None or not matches(among, namespaces.get(pod_info.namespace, {})):
                return False
        if not matches(term.selector, pod_info.labels):
            return False
    return True


def _near(table: NodeTable, key: str, nodes: Iterable[Iterable[str]]) -> Mask:
    """The nodes that share their value of a label with any of these."""
    if key in _OF_CLAIMS:
        used = _near(table, NODE_NAME, nodes)
        return (table.everywhere if key == ALL_NODES else ~used) & used.any()
    if not (rows := [table.rows[node] for some in nodes for node in some if node in table.rows]):
        return ~table.everywhere
    codes, values = table.domains((key,))
    touched = np.zeros(len(values), dtype=np.bool_)
    touched[codes[rows]] = True
    if (None,) in values:
        touched[values[(None,)]] = False
    return touched.take(codes)


def _bump(counts: dict[str, int], nodes: Sequence[str], change: int) -> bool:
    for node in nodes:
        if count := counts.get(node, 0) + change:
            counts[node] = count
        else:
            counts.pop(node, None)
    return bool(counts)


def _bump_in(index: dict[K, dict[str, int]], key: K, nodes: Sequence[str], change: int) -> None:
    if not _bump(index.setdefault(key, {}), nodes, change):
        del index[key]
