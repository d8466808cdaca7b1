"""Who holds what. Held room is the union of unreleased slots and pods that have not ended."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from enum import Enum, auto
from itertools import repeat
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from gangline.model.quantities import Amounts
from gangline.model.selectors import Labels
from gangline.scheduling._charges import ActivePod, Charge, Grant, Lot, SlotKey, runs
from gangline.scheduling._demand import PodInfo, PodSet
from gangline.scheduling._neighbours import Neighbours, Residents
from gangline.scheduling._nodes import Column, Node, NodeTable
from gangline.scheduling._packing import Ranking, Snapshot
from gangline.scheduling._quota import Account, Accounts, Item, Queues

K = TypeVar("K")

_MOST_KINDS = 4096


class Book(Enum):
    """Ways of counting that leave some charges out."""

    FOREIGN = auto()
    """Pods that are no job's, which no waiting will clear."""
    RESERVED = auto()
    """Room that is kept for a job that has not started."""


class Ledger:
    def __init__(self, always_fair: bool, ranking: Ranking) -> None:
        self.epoch = 0
        """Rises whenever the nodes or the queues change."""
        self.nodes: dict[str, Node] = {}
        self.namespaces: dict[str, Labels] = {}
        self.accounts = Accounts(Queues())
        self.holdings: dict[str, Grant] = {}
        self.tiers: dict[tuple[str, int] | None, set[str]] = {}
        """The jobs that hold a grant, by queue and priority. The finished are under None."""
        self.pods: dict[str, ActivePod] = {}
        self.placeholders: dict[str, ActivePod] = {}
        self.departing: dict[str, float | None] = {}
        """Pods that are on their way out, with the time at which the scheduler first saw that."""
        self.freed = False
        """Set whenever a pod or a grant gives something back, for the scheduler to clear."""
        self._always_fair = always_fair
        self._ranking = ranking
        self._seated: dict[SlotKey, tuple[str, ...]] = {}
        self._counted: dict[SlotKey, list[Charge]] = {}
        self._lots: dict[str, tuple[Lot, ...]] = {}
        self._kinds: dict[tuple[object, ...], Charge] = {}
        self._on_nodes: dict[Book | None, dict[str, Counter[str]]] = {book: {} for book in (None, *Book)}
        self._in_queues: dict[Book | None, dict[str, Counter[Item]]] = {book: {} for book in (None, *Book)}
        self._residents = {book: Residents(self.namespaces) for book in (None, *Book)}
        # Pods that may never come are in the way, but are no company for a pod that needs it.
        company = [self._residents[None], self._residents[Book.FOREIGN]]
        self.neighbours = Neighbours(self.namespaces, list(self._residents.values()), company)
        self._table: NodeTable | None = None
        self._free: dict[str, Column] = {}

    # What is there.

    def set_node(self, name: str, node: Node | None) -> None:
        if node:
            self.nodes[name] = node
        else:
            del self.nodes[name]
        self._table = None
        self.epoch += 1

    def set_namespace(self, name: str, labels: Labels | None) -> None:
        if labels is None:
            del self.namespaces[name]
        else:
            self.namespaces[name] = labels
        for residents in self._residents.values():
            residents.forget_searches()

    def set_queues(self, config: Queues) -> None:
        self.accounts = Accounts(config, self._always_fair)
        self.epoch += 1
        for name, account in self.accounts.queues.items():
            for item, used in self._in_queues[None].get(name, {}).items():
                account.use(item, used)

    def set_pod(self, uid: str, pod: ActivePod | None) -> None:
        old = self.pods.get(uid)
        if old:
            del self.pods[uid]
            self._enter(uid, old, -1)
            self.freed |= old.seat is None
        if pod:
            self.pods[uid] = pod
            self._enter(uid, pod, 1)
        self._recount({each.seat for each in (old, pod) if each and each.seat})
        self._note_departure(uid)

    def set_holding(self, job: str, holding: Grant | None) -> None:
        old = self.holdings.get(job)
        before, after = old.slots if old else {}, holding.slots if holding else {}
        changed = {(job, serial) for serial in {*before, *after} if before.get(serial) != after.get(serial)}
        if old:
            self.tiers[old.tier].remove(job)
            if not self.tiers[old.tier]:
                del self.tiers[old.tier]
        if holding:
            self.holdings[job] = holding
            self.tiers.setdefault(holding.tier, set()).add(job)
        else:
            self.holdings.pop(job, None)
        self._lots.pop(job, None)
        self._recount(changed)
        if holding:
            self.lots(job, None)  # Now, or one preemption would have to do it for thousands of jobs.
        for seat in changed:
            for uid in self._seated.get(seat, ()):
                self._note_departure(uid)

    def date_departures(self, now: float) -> None:
        self.departing.update({uid: now for uid, since in self.departing.items() if since is None})

    # What follows from it.

    @property
    def table(self) -> NodeTable:
        if self._table is None:
            self._table = NodeTable(self.nodes.values())
            self._free = self._less(self._table.allocatable, self._on_nodes[None].items())
        return self._table

    def board(self, pod_sets: Iterable[PodSet]) -> Snapshot:
        """The room on each node as it is now, for these pods."""
        table, staying = self.table, self.firm_placeholders(pod_sets)
        return Snapshot(table, self._less(self._free, map(_on_node, staying)), self.neighbours, self._ranking)

    def firm_placeholders(self, pod_sets: Iterable[PodSet]) -> list[Charge]:
        """The placeholders that kube-scheduler would not remove for all of these pods."""
        if not self.placeholders:
            return []
        priority = min((each.shape.priority for each in pod_sets), default=0)
        return [each.charge for each in self.placeholders.values() if each.priority >= priority]

    def cleared(self, *books: Book, staying: Sequence[Charge] = ()) -> Snapshot:
        """The nodes if all went but these books' charges and those `staying`. Sought company remains."""
        counted = [entry for book in books for entry in self._on_nodes[book].items()]
        stayers = Residents(self.namespaces)
        for charge in staying:
            stayers.count(charge.persona, charge.node, charge.count)
        neighbours = replace(
            self.neighbours, in_the_way=[stayers, *(self._residents[each] for each in books)]
        )
        free = self._less(self.table.allocatable, [*counted, *map(_on_node, staying)])
        return Snapshot(self.table, free, neighbours, self._ranking)

    def on_node(self, node: str, book: Book | None = None) -> Counter[str]:
        return self._on_nodes[book].get(node, Counter())

    def in_queue(self, queue: str, book: Book | None = None) -> Counter[Item]:
        return self._in_queues[book].get(queue, Counter())

    def excess(self, holding: Grant) -> set[tuple[Account, Item]]:
        """The quotas that the grant draws on and that are exceeded."""
        if not (account := self.accounts.queues.get(holding.queue)):
            return set()
        items = {item for slot in holding.slots.values() for item, value in slot.items() if value}
        return {(overdrawn, item) for item in items for overdrawn in account.overdrawn(item)}

    def charges(self, seat: SlotKey) -> list[Charge]:
        """What a slot and the pods in it hold together."""
        return self._counted.get(seat, [])

    def lots(self, job: str, serials: Iterable[int] | None) -> tuple[Lot, ...]:
        """What some of a job's slots hold, or all of them, in the form that `suppose` takes."""
        if serials is None:
            if (lots := self._lots.get(job)) is None:
                lots = self._lots[job] = self.lots(job, self.holdings[job].slots)
            return lots
        found = []
        if len(self._kinds) > _MOST_KINDS:
            self._kinds.clear()
        for first, nodes in runs([each for serial in serials for each in self._counted[job, serial]]):
            shuns = first.persona.anti_affinity
            key = *first.requests.items(), *first.flavors.items(), first.queue, shuns
            if not (kind := self._kinds.get(key)):
                kind = self._kinds[key] = replace(
                    first, node="", persona=PodInfo(anti_affinity=shuns), count=1
                )
            found.append((kind, tuple(nodes)))
        return tuple(found)

    def count(self, charges: Sequence[Charge], sign: int, book: Book | None = None) -> None:
        if not charges:
            return
        books, residents = (None, book) if book else (None,), self._residents[book]
        for charge in charges:
            if charge.node:
                change = sign * charge.count
                for each in books:
                    _add(self._on_nodes[each], charge.node, charge.requests.items(), change)
                residents.count(charge.persona, charge.node, change)
                if self._table and (row := self._table.rows.get(charge.node)) is not None:
                    for resource, value in charge.requests.items():
                        if resource in self._free:
                            self._free[resource][row] -= value * change
        for first, nodes in runs(each for each in charges if each.queue):
            items = list(replace(first, count=len(nodes)).items())
            for each in books:
                _add(self._in_queues[each], first.queue, items, sign)
            self._draw(first.queue, items, sign)

    def suppose(self, lots: Iterable[Lot], sign: int) -> None:
        """Like `count`, in bulk, for free room and accounts alone. Undo it before anything is told."""
        alike: dict[int, tuple[Charge, list[str]]] = {}
        for kind, nodes in lots:
            if id(kind) not in alike:
                alike[id(kind)] = kind, []
            alike[id(kind)][1].extend(nodes)
        for kind, everywhere in alike.values():
            taken = np.fromiter(map(self.table.rows.get, everywhere, repeat(-1)), np.int64, len(everywhere))
            for resource in kind.requests.keys() & self._free.keys():
                np.subtract.at(self._free[resource], taken[taken >= 0], sign * kind.requests[resource])
            self._draw(kind.queue, kind.items(), sign * len(everywhere))

    def suppose_neighbours(self, charges: Iterable[Charge], sign: int) -> None:
        """The rest of what `suppose` leaves out, for pods that mind each other."""
        for charge in charges:
            if charge.node:
                self._residents[None].count(charge.persona, charge.node, sign * charge.count)

    # The ledger with something left out.

    @contextmanager
    def without(self, charges: list[Charge], book: Book | None = None) -> Iterator[None]:
        self.count(charges, -1, book)
        try:
            yield
        finally:
            self.count(charges, 1, book)

    def without_seats(self, seats: Iterable[SlotKey]) -> AbstractContextManager[None]:
        return self.without([charge for seat in seats for charge in self.charges(seat)])

    @contextmanager
    def without_pods(self, departing: Iterable[str]) -> Iterator[None]:
        pods = [self.pods[uid] for uid in departing]
        seated, foreign = (
            [each.charge for each in pods if bool(each.seat) == side] for side in (True, False)
        )
        with self.without(seated), self.without(foreign, Book.FOREIGN):
            yield

    @contextmanager
    def quota_unreserved(self) -> Iterator[None]:
        with ExitStack() as stack:
            for queue, reserved in self._in_queues[Book.RESERVED].items():
                if account := self.accounts.queues.get(queue):
                    stack.enter_context(account.using({item: -value for item, value in reserved.items()}))
            yield

    # Bookkeeping.

    def _draw(self, queue: str, items: Iterable[tuple[Item, int]], factor: int) -> None:
        if account := self.accounts.queues.get(queue):
            for item, value in items:
                account.use(item, value * factor)

    def _recount(self, seats: set[SlotKey]) -> None:
        changes = [(seat, self.charges(seat), self._union(seat)) for seat in seats]
        # Charges that are equal stay as they were, since personas are counted by their identity.
        if not (changes := [(seat, old, new) for seat, old, new in changes if old != new]):
            return
        self.count([each for _, old, _ in changes for each in old], -1)
        self.count([each for _, _, new in changes for each in new], 1)
        for seat, old, new in changes:
            if new:
                self._counted[seat] = new
            else:
                del self._counted[seat]
            self.freed |= len(new) < len(old) or not all(self._remains(each, new) for each in old)
            if [(each.node, each.terms) for each in old] != [(each.node, each.terms) for each in new]:
                self._lots.pop(seat[0], None)

    def _union(self, seat: SlotKey) -> list[Charge]:
        job, serial = seat
        slot = self.holdings[job].slots.get(serial) if job in self.holdings else None
        pods = [self.pods[uid].charge for uid in self._seated.get(seat, ())]
        if slot is None:
            return pods
        # A pod counts as it really is. Until it has a node, its slot keeps one for it.
        if pods and all(pod.persona.namespace == slot.persona.namespace for pod in pods):
            return pods if any(pod.node for pod in pods) else [*pods, replace(slot, queue="")]
        return [*pods, slot]

    def _remains(self, old: Charge, among: list[Charge]) -> bool:
        # A pod's labels are rarely its slot's to the letter, and matter only to pods that shun them.
        def bearing(charge: Charge) -> tuple[object, ...]:
            persona = charge.persona
            labels = persona.labels if self.neighbours.repelling else None
            return *_on_node(charge), labels, persona.ports, persona.anti_affinity

        return bearing(old) in map(bearing, among)

    def _enter(self, uid: str, pod: ActivePod, sign: int) -> None:
        if pod.seat:
            self._seated[pod.seat] = tuple({uid}.symmetric_difference(self._seated.get(pod.seat, ())))
            if not self._seated[pod.seat]:
                del self._seated[pod.seat]
        elif not pod.placeholder:
            self.count([pod.charge], sign, Book.FOREIGN)
        elif sign > 0:
            self.placeholders[uid] = pod
        else:
            del self.placeholders[uid]

    def _note_departure(self, uid: str) -> None:
        match self.pods.get(uid):
            case ActivePod(seat=(job, serial)):
                departing = job not in self.holdings or serial not in self.holdings[job].slots
            case ActivePod() as pod:
                departing = pod.terminating and not pod.placeholder
            case _:
                departing = False
        if departing:
            self.freed |= uid not in self.departing  # It may spare a victim.
            self.departing.setdefault(uid, None)
        else:
            self.departing.pop(uid, None)

    def _less(self, room: Mapping[str, Column], used: Iterable[tuple[str, Amounts]]) -> dict[str, Column]:
        rows = self.table.rows
        left = {resource: column.copy() for resource, column in room.items()}
        for node, amounts in used:
            if node in rows:
                for resource, value in amounts.items():
                    if resource in left:
                        left[resource][rows[node]] -= value
        return left


def _on_node(charge: Charge) -> tuple[str, Amounts]:
    return charge.node, charge.requests


def _add(totals: dict[str, Counter[K]], key: str, changes: Iterable[tuple[K, int]], factor: int) -> None:
    counts = totals.get(key)
    if counts is None:
        counts = totals[key] = Counter()
    for name, change in changes:
        if value := counts.get(name, 0) + change * factor:
            counts[name] = value
        else:
            counts.pop(name, None)
    if not counts:
        del totals[key]
