"""What pods demand of each other: host ports, and required affinity and anti-affinity."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from msgspec import Struct

from gangline.model.selectors import Labels, matches
from gangline.scheduling._demand import HostPort, PodInfo, PodTerm
from gangline.scheduling._nodes import Mask, NodeTable

K = TypeVar("K")
Planned = Sequence[tuple[PodInfo, Sequence[int]]]
"""Pods that a search has placed so far, with their rows."""

_MOST_TRACKED = 256


class Residents:
    """Some pods by node, indexed so that a pod with no demands of its own costs almost nothing."""

    def __init__(self, namespaces: Mapping[str, Labels]) -> None:
        self.ports: dict[HostPort, Counter[str]] = {}
        self.repelling: dict[PodTerm, Counter[str]] = {}
        self._namespaces = namespaces
        self._personas: dict[int, tuple[PodInfo, dict[str, int]]] = {}
        self._sought: dict[tuple[PodTerm, ...], Counter[str]] = {}

    def count(self, persona: PodInfo, node: str, change: int) -> None:
        if id(persona) not in self._personas:
            self._personas[id(persona)] = persona, {}
        if not _bump(self._personas[id(persona)][1], node, change):
            del self._personas[id(persona)]
        for port in persona.ports:
            _bump_in(self.ports, port, node, change)
        for term in persona.anti_affinity:
            _bump_in(self.repelling, term, node, change)
        for terms, found in self._sought.items():
            if _selects(terms, persona, self._namespaces):
                _bump(found, node, change)

    def nodes_with(self, terms: tuple[PodTerm, ...]) -> Counter[str]:
        if terms not in self._sought:
            if len(self._sought) >= _MOST_TRACKED:
                self.forget_searches()
            found = self._sought[terms] = Counter()
            for persona, nodes in self._personas.values():
                if _selects(terms, persona, self._namespaces):
                    found.update(nodes)
        return self._sought[terms]

    def forget_searches(self) -> None:
        self._sought.clear()


class Neighbours(Struct, frozen=True):
    """The pods that a placement has to mind."""

    namespaces: Mapping[str, Labels]
    in_the_way: Sequence[Residents]
    company: Sequence[Residents]
    """Those that can meet a pod's affinity."""

    @property
    def repelling(self) -> bool:
        return any(each.repelling for each in self.in_the_way)

    @property
    def repelling_terms(self) -> set[PodTerm]:
        return {term for each in self.in_the_way for term in each.repelling}

    def selects(self, terms: Iterable[PodTerm], persona: PodInfo) -> bool:
        return _selects(terms, persona, self.namespaces)

    def obstacles(self, table: NodeTable, persona: PodInfo, planned: Planned) -> Iterator[tuple[str, Mask]]:
        """Each thing that keeps the pod from some nodes, with the nodes that it leaves."""

        def rows(nodes: Iterable[str]) -> list[int]:
            return [table.rows[node] for node in nodes if node in table.rows]

        def rows_of(terms: tuple[PodTerm, ...], among: Sequence[Residents]) -> list[int]:
            coming = [row for other, taken in planned if self.selects(terms, other) for row in taken]
            return rows(node for each in among for node in each.nodes_with(terms)) + coming

        for port in persona.ports:
            in_use = (entry for each in self.in_the_way for entry in each.ports.items())
            free = table.everywhere.copy()
            free[rows(node for used, nodes in in_use if port.clashes(used) for node in nodes)] = False
            for other, taken in planned:
                if any(map(port.clashes, other.ports)):
                    free[list(taken)] = False
            yield f"host port {port.number}", free
        for term in persona.anti_affinity:
            yield "pod anti-affinity", ~_near(table, term.topology_key, rows_of((term,), self.in_the_way))
        for residents in self.in_the_way:
            for term, nodes in residents.repelling.items():
                if self.selects((term,), persona):
                    yield "another pod's anti-affinity", ~_near(table, term.topology_key, rows(nodes))
        for other, taken in planned:
            for term in other.anti_affinity:
                if self.selects((term,), persona):
                    yield "another pod's anti-affinity", ~_near(table, term.topology_key, list(taken))
        if persona.affinity:
            # As in kube-scheduler: one pod must meet all terms, and the first of its kind goes anywhere.
            company = rows_of(persona.affinity, self.company)
            near = [_near(table, term.topology_key, company) for term in persona.affinity]
            if not any(mask.any() for mask in near) and self.selects(persona.affinity, persona):
                anywhere = list(table.rows.values())
                near = [_near(table, term.topology_key, anywhere) for term in persona.affinity]
            for mask in near:
                yield "pod affinity", mask


def _selects(terms: Iterable[PodTerm], persona: PodInfo, namespaces: Mapping[str, Labels]) -> bool:
    def covers(term: PodTerm) -> bool:
        selector = term.namespace_selector
        return persona.namespace in term.namespaces or (
            selector is not None and matches(selector, namespaces.get(persona.namespace, {}))
        )

    return all(covers(term) and matches(term.selector, persona.labels) for term in terms)


def _near(table: NodeTable, key: str, rows: list[int]) -> Mask:
    """The nodes that share their value of a label with any of `rows`."""
    codes, values = table.domains((key,))
    touched = np.zeros(len(values), dtype=np.bool_)
    touched[codes[rows]] = True
    if (None,) in values:
        touched[values.index((None,))] = False
    return touched[codes]


def _bump(counts: dict[str, int], node: str, change: int) -> bool:
    if count := counts.get(node, 0) + change:
        counts[node] = count
    else:
        counts.pop(node, None)
    return bool(counts)


def _bump_in(index: dict[K, Counter[str]], key: K, node: str, change: int) -> None:
    if not _bump(index.setdefault(key, Counter()), node, change):
        del index[key]
