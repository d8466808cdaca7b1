"""Who holds what. Held room is the union of unreleased slots and pods that have not ended."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from enum import Enum, auto
from itertools import repeat
from operator import attrgetter
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from gangline.model.quantities import Amounts
from gangline.model.selectors import Labels
from gangline.scheduling._charges import (
    ActivePod,
    Charge,
    Grant,
    Item,
    Offered,
    PodBatch,
    Reservation,
    SlotKey,
    Tier,
    runs,
)
from gangline.scheduling._demand import Ask, PodInfo, PodSet
from gangline.scheduling._disruptions import DisruptionBudgets
from gangline.scheduling._inter_pod import InterPod, PodIndex
from gangline.scheduling._nodes import Column, Node, NodeTable
from gangline.scheduling._packing import Ranking, Snapshot
from gangline.scheduling._quota import Account, Accounts, PastUse, Queues, UserRules
from gangline.scheduling._staleness import Change, Granted, PodChanged, Shared
from gangline.scheduling._users import Holdings

K = TypeVar("K")
V = TypeVar("V")

_MOST_KINDS = 4096
_MOST_TAKEN = 2**61
"""Anyone may bind pods of any size to a node, and their sum must stay within 64 bits."""
_NOTHING: Amounts = {}
_on_node = attrgetter("node", "requests")


class Book(Enum):
    """Ways of counting that leave some charges out."""

    UNMANAGED = auto()
    """Pods that are no job's, which no waiting will clear."""
    KEPT = auto()
    """Room that is kept for a job that has not started."""


class Ledger:
    def __init__(self, always_fair: bool, ranking: Ranking, on_change: Callable[[Change], None]) -> None:
        self.nodes: dict[str, Node] = {}
        self.namespaces: dict[str, Labels] = {}
        self.accounts = Accounts(Queues())
        self.grants: dict[str, Grant] = {}
        self.tiers: dict[Tier, set[str]] = {}
        """The jobs that hold a grant."""
        self.pods: dict[str, ActivePod] = {}
        self.placeholders: dict[str, ActivePod] = {}
        self.departing: dict[str, float | None] = {}
        """Pods that are on their way out, with the time at which the scheduler first saw that."""
        self.limited: set[str] = set()
        """The jobs whose grants have a time limit."""
        self.offers: dict[str, Offered] = {}
        self.reservations: Sequence[Reservation] = ()
        self.withheld: Mapping[str, Column] = {}
        """What reservations keep from the job whose turn it is."""
        self.holdings = Holdings()
        self.disruption_budgets = DisruptionBudgets()
        self._always_fair, self._ranking, self._on_change = always_fair, ranking, on_change
        self.queues = Queues()
        self._cohorts: dict[str, str] = {}
        """Each queue's cohort, as its jobs' grants have it."""
        self._pods_in: dict[SlotKey, tuple[str, ...]] = {}
        self._counted: dict[SlotKey, list[Charge]] = {}
        self._batches: dict[str, tuple[PodBatch, ...]] = {}
        self._kinds: dict[tuple[object, ...], Charge] = {}
        self._on_nodes: dict[Book | None, dict[str, Counter[str]]] = {book: {} for book in (None, *Book)}
        self._in_queues: dict[Book | None, dict[str, Counter[Item]]] = {book: {} for book in (None, *Book)}
        self._indexes = {book: PodIndex(self.namespaces) for book in (None, *Book)}
        # Pods that may never come are in the way, but meet no pod's affinity.
        present = [self._indexes[None], self._indexes[Book.UNMANAGED]]
        self.inter_pod = InterPod(self.namespaces, list(self._indexes.values()), present)
        self._table: NodeTable | None = None
        self._free: dict[str, Column] = {}

    # What is there.

    def set_node(self, name: str, node: Node | None) -> None:
        if (old := self.nodes.get(name)) == node:
            return
        _put(self.nodes, name, node)
        only_labels = old and node and replace(old, labels=node.labels) == node
        if not (node and only_labels and (not self._table or self._table.relabel(node))):
            self._table = None
            self._on_change(Shared.NODES)

    def set_namespace(self, name: str, labels: Labels | None) -> None:
        if self.namespaces.get(name) != labels:
            _put(self.namespaces, name, labels)
            for index in self._indexes.values():
                index.searches.clear()
            self._on_change(Shared.NAMESPACES)

    def set_queues(self, config: Queues) -> None:
        self.queues = config
        self._cohorts = {queue: cohort for queue, cohort in self._cohorts.items() if self.in_queue(queue)}
        self.accounts = Accounts(config, self._always_fair, self._cohorts)
        self.accounts.remember(self.holdings.past)
        for name, account in self.accounts.queues.items():
            for item, used in self.in_queue(name).items():
                account.use(item, used)
        self._on_change(Shared.QUEUES)

    def set_past_use(self, past: PastUse) -> None:
        if past != self.holdings.past:
            self.holdings.past = past
            self.accounts.remember(past)
            self._on_change(Shared.ORDER)

    def set_reservations(self, reservations: Sequence[Reservation]) -> None:
        self.reservations = reservations
        self._on_change(Shared.ROOM)

    def set_offer(self, ask: Ask, offered: Offered | None) -> list[Charge]:
        """Returns the charges that it replaces."""
        old, charges = self.offers.get(ask.job, Offered([])).charges, offered.charges if offered else []
        _put(self.offers, ask.job, offered)
        self.count(old, -1)
        self.count(charges, 1)
        self.holdings.put(ask, (ask.job, Offered), charges)
        return old

    def set_pod(self, uid: str, pod: ActivePod | None) -> None:
        if (old := self.pods.get(uid)) == pod:
            return
        if old:
            del self.pods[uid]
            self._enter(uid, old, -1)
        if pod:
            self.pods[uid] = pod
            self._enter(uid, pod, 1)
        self._recount({each.slot for each in (old, pod) if each and each.slot})
        self._note_departure(uid)

    def set_grant(self, job: str, grant: Grant | None) -> None:
        if (old := self.grants.get(job)) == grant:
            return
        before, after = old.slots if old else {}, grant.slots if grant else {}
        changed = {(job, serial) for serial in {*before, *after} if before.get(serial) != after.get(serial)}
        if old:
            self.holdings.put(old, job, ())
            self.tiers[old.tier].remove(job)
            if not self.tiers[old.tier]:
                del self.tiers[old.tier]
        _put(self.grants, job, grant)
        (self.limited.add if grant and grant.limit is not None else self.limited.discard)(job)
        self._batches.pop(job, None)
        self._recount(changed)
        if old and grant and old.ends_by != grant.ends_by:
            self._on_change(Shared.ROOM)
        if grant:
            self.batches(job, None)  # Now, or one preemption would have to do it for thousands of jobs.
            self.holdings.put(grant, job, grant.slots.values())
            self.tiers.setdefault(grant.tier, set()).add(job)
            self._on_change(Granted(grant.tier))
            if self._cohorts.get(grant.queue, "") != grant.cohort:
                self._cohorts[grant.queue] = grant.cohort
                if grant.queue not in self.accounts.terms:
                    self.set_queues(self.queues)
        for slot in changed:
            for uid in self._pods_in.get(slot, ()):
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

    def user_rules(self, queue: str) -> UserRules | None:
        return terms.users if (terms := self.accounts.terms.get(queue)) else None

    def ends_by(self, ask: Ask, now: float) -> float | None:
        """When the job would have given back what it got now."""
        if ask.paid is None and (grant := self.grants.get(ask.job)):
            return grant.ends_by
        return None if ask.limit is None else now + ask.limit

    def snapshot(self, pod_sets: Iterable[PodSet]) -> Snapshot:
        """The room on each node as it is now, for these pods."""
        table, staying = self.table, self.staying_placeholders(pod_sets)
        return Snapshot(table, self._open(self._free, map(_on_node, staying)), self.inter_pod, self._ranking)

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
        free = self._open(self.table.allocatable, [*counted, *map(_on_node, staying)])
        return Snapshot(self.table, free, inter_pod, self._ranking)

    def unused(self, resource: str) -> int:
        """On all nodes together, with the room that is kept."""
        free = self._free[resource].copy() if resource in self.table.allocatable else self.table.zeros()
        for node, kept in self._on_nodes[Book.KEPT].items():
            if node in self.table.rows:
                free[self.table.rows[node]] += kept[resource]
        return int(np.maximum(free, 0).sum(dtype=float))

    def on_node(self, node: str, book: Book | None = None) -> Counter[str]:
        return self._on_nodes[book].get(node, Counter())

    def in_queue(self, queue: str, book: Book | None = None) -> Counter[Item]:
        return self._in_queues[book].get(queue, Counter())

    def excess(self, grant: Grant) -> set[tuple[Account, Item]]:
        """The quotas that the grant draws on and that are exceeded."""
        if self.accounts.fault(grant.queue):
            return set()
        account = self.accounts.queues[grant.queue]
        items = {item for slot in grant.slots.values() for item, value in slot.items() if value}
        return {(overdrawn, item) for item in items for overdrawn in account.overdrawn(item)}

    def charges(self, slot: SlotKey) -> list[Charge]:
        """What a slot and the pods in it hold together."""
        return self._counted.get(slot, [])

    def batches(self, job: str, serials: Iterable[int] | None) -> tuple[PodBatch, ...]:
        """What some of a job's slots hold, or all of them, in the form that `suppose` takes."""
        if serials is None:
            if (batches := self._batches.get(job)) is None:
                batches = self._batches[job] = self.batches(job, self.grants[job].slots)
            return batches
        found = []
        if len(self._kinds) > _MOST_KINDS:
            self._kinds.clear()
        for first, nodes in runs([each for serial in serials for each in self._counted[job, serial]]):
            anti_affinity = first.pod_info.anti_affinity
            key = *first.requests.items(), *first.flavors.items(), first.queue, anti_affinity
            if not (kind := self._kinds.get(key)):
                pod_info = PodInfo(anti_affinity=anti_affinity)
                kind = self._kinds[key] = replace(first, node="", pod_info=pod_info, count=1)
            found.append((kind, tuple(nodes)))
        return tuple(found)

    def count(self, charges: Sequence[Charge], sign: int, book: Book | None = None) -> None:
        if not charges:
            return
        books, index = (None, book) if book else (None,), self._indexes[book]
        for charge in charges:
            if charge.node:
                change = sign * charge.count
                for each in books:
                    _add(self._on_nodes[each], charge.node, charge.requests.items(), change)
                index.count(charge.pod_info, (charge.node,), change)
                if self._table and (row := self._table.rows.get(charge.node)) is not None:
                    taken = self._on_nodes[None].get(charge.node, _NOTHING)
                    for resource in charge.requests.keys() & self._free.keys():
                        before = (after := taken.get(resource, 0)) - charge.requests[resource] * change
                        self._free[resource][row] -= min(after, _MOST_TAKEN) - min(before, _MOST_TAKEN)
        for first, nodes in runs(each for each in charges if each.queue):
            items = list(replace(first, count=len(nodes)).items())
            for each in books:
                _add(self._in_queues[each], first.queue, items, sign)
            self._draw(first.queue, items, sign)

    def suppose(self, batches: Iterable[PodBatch], sign: int) -> None:
        """Like `count`, in bulk, for free room and accounts alone. Undo it before anything is told."""
        alike: dict[int, tuple[Charge, list[str]]] = {}
        for kind, nodes in batches:
            alike.setdefault(id(kind), (kind, []))[1].extend(nodes)
        for kind, everywhere in alike.values():
            taken = np.fromiter(map(self.table.rows.get, everywhere, repeat(-1)), np.int64, len(everywhere))
            for resource in kind.requests.keys() & self._free.keys():
                np.subtract.at(self._free[resource], taken[taken >= 0], sign * kind.requests[resource])
            self._draw(kind.queue, kind.items(), sign * len(everywhere))

    def suppose_inter_pod(self, charges: Iterable[Charge], sign: int) -> None:
        """The rest of what `suppose` leaves out, for pods with pod rules."""
        for charge in charges:
            if charge.node:
                self._indexes[None].count(charge.pod_info, (charge.node,), sign * charge.count)

    # The ledger with something left out.

    @contextmanager
    def without(self, charges: list[Charge], book: Book | None = None) -> Iterator[None]:
        self.count(charges, -1, book)
        try:
            yield
        finally:
            self.count(charges, 1, book)

    def without_slots(self, slots: Iterable[SlotKey]) -> AbstractContextManager[None]:
        return self.without([charge for slot in slots for charge in self.charges(slot)])

    @contextmanager
    def without_pods(self, departing: Iterable[str]) -> Iterator[None]:
        pods = [self.pods[uid] for uid in departing]
        managed, unmanaged = [p.charge for p in pods if p.slot], [p.charge for p in pods if not p.slot]
        with self.without(managed), self.without(unmanaged, Book.UNMANAGED):
            yield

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

    # Bookkeeping.

    def _draw(self, queue: str, items: Iterable[tuple[Item, int]], factor: int) -> None:
        if account := self.accounts.queues.get(queue):
            for item, value in items:
                account.use(item, value * factor)

    def _recount(self, slots: set[SlotKey]) -> None:
        changes = [(slot, self.charges(slot), self._union(slot)) for slot in slots]
        # Charges that are equal stay as they were, since a PodInfo is counted by its identity.
        if not (changes := [(slot, old, new) for slot, old, new in changes if old != new]):
            return
        self.count([each for _, old, _ in changes for each in old], -1)
        self.count([each for _, _, new in changes for each in new], 1)
        for slot, old, new in changes:
            _put(self._counted, slot, new or None)
            if len(new) < len(old) or not all(_taken(each) in map(_taken, new) for each in old):
                self._on_change(Shared.ROOM)
            for charge in (*old, *new):
                self._on_change(PodChanged(charge.pod_info, managed=True))
            if [(each.node, each.terms) for each in old] != [(each.node, each.terms) for each in new]:
                self._batches.pop(slot[0], None)

    def _union(self, slot: SlotKey) -> list[Charge]:
        job, serial = slot
        granted = self.grants[job].slots.get(serial) if job in self.grants else None
        pods = [self.pods[uid].charge for uid in self._pods_in.get(slot, ())]
        if granted is None:
            return pods
        if granted.queue:  # Its job may have begun before its namespace had a queue.
            pods = [
                each if each.queue else replace(each, queue=granted.queue, flavors=granted.flavors)
                for each in pods
            ]
        # A pod counts as it really is. Until it has a node, its slot keeps one for it.
        if pods and all(pod.pod_info.namespace == granted.pod_info.namespace for pod in pods):
            return pods if any(pod.node for pod in pods) else [*pods, replace(granted, queue="")]
        return [*pods, granted]

    def _enter(self, uid: str, pod: ActivePod, sign: int) -> None:
        if pod.slot:
            _put(self._pods_in, pod.slot, tuple({uid} ^ set(self._pods_in.get(pod.slot, ()))) or None)
            return
        if pod.placeholder:
            _put(self.placeholders, uid, pod if sign > 0 else None)
        else:
            self.count([pod.charge], sign, Book.UNMANAGED)
        self._on_change(PodChanged(pod.charge.pod_info, managed=False) if sign > 0 else Shared.ROOM)

    def _note_departure(self, uid: str) -> None:
        departing = (pod := self.pods.get(uid)) is not None and pod.terminating and not pod.placeholder
        if pod and pod.slot:
            job, serial = pod.slot
            departing = job not in self.grants or serial not in self.grants[job].slots
        if not departing:
            self.departing.pop(uid, None)
        elif uid not in self.departing:
            self.departing[uid] = None
            self._on_change(Shared.ROOM)  # It may spare a victim.

    def _open(self, room: Mapping[str, Column], used: Iterable[tuple[str, Amounts]]) -> dict[str, Column]:
        left = self._less(room, used)
        for resource, column in self.withheld.items():
            left[resource] -= column
        return left

    def _less(self, room: Mapping[str, Column], used: Iterable[tuple[str, Amounts]]) -> dict[str, Column]:
        rows = self.table.rows
        left = {resource: column.copy() for resource, column in room.items()}
        for node, amounts in used:
            for resource in amounts.keys() & left.keys() if node in rows else ():
                left[resource][rows[node]] -= min(amounts[resource], _MOST_TAKEN)
        return left


def _put(mapping: dict[K, V], key: K, value: V | None) -> None:
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def _taken(charge: Charge) -> tuple[object, ...]:
    """All by which a charge can stand in another pod's way, but for its labels."""
    return charge.node, charge.requests, charge.pod_info.ports, charge.pod_info.anti_affinity


def _add(totals: dict[str, Counter[K]], key: str, changes: Iterable[tuple[K, int]], factor: int) -> None:
    if (counts := totals.get(key)) is None:
        counts = totals[key] = Counter()
    for name, change in changes:
        if value := counts.get(name, 0) + change * factor:
            counts[name] = value
        else:
            counts.pop(name, None)
    if not counts:
        del totals[key]
