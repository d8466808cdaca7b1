"""What administrators' reservations keep from a job, and which running jobs stand in theirs."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from gangline.scheduling._charges import Grant, Reservation
from gangline.scheduling._demand import Ask
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._nodes import Column, NodeTable


def in_the_way(
    ledger: Ledger, ask: Ask, ends_by: float | None, has_come: Callable[[float], bool]
) -> list[Reservation]:
    """Those of other queues that are not over, and that would begin before the job has ended."""
    own = {slot.node for slot in grant.slots.values()} if (grant := ledger.grants.get(ask.job)) else set()
    return [
        each
        for each in ledger.reservations
        if ask.queue not in each.queues and (ends_by is None or each.start < ends_by)
        if not has_come(each.end)
        # A job that will be evicted for it in any case may still replace its pods until then.
        if own.isdisjoint(each.nodes) or has_come(each.start)
    ]


def withheld(ledger: Ledger, reservations: Sequence[Reservation]) -> dict[str, Column]:
    table, room = ledger.table, dict[str, Column]()
    for each in reservations:
        taken = table.once(each, partial(_columns, table, each))
        if each.queues and any(each.nodes.values()):
            # What its own queues hold of it is already missing from the free room.
            taken = {name: column.copy() for name, column in taken.items()}
            for grant in _grants_in(ledger, each.queues):
                for slot in grant.slots.values():
                    for name in slot.requests.keys() & taken.keys() if each.nodes.get(slot.node) else ():
                        if (row := table.rows.get(slot.node)) is not None:
                            taken[name][row] = max(0, taken[name][row] - slot.requests[name])
        room |= {name: np.minimum(room.get(name, 0) + taken[name], table.allocatable[name]) for name in taken}
    return room


def _columns(table: NodeTable, reservation: Reservation) -> dict[str, Column]:
    columns = {name: table.zeros() for name in table.allocatable}
    for node in reservation.nodes.keys() & table.rows.keys():
        row = table.rows[node]
        for name, value in (reservation.nodes[node] or table.nodes[row].allocatable).items():
            if name in columns:
                columns[name][row] = value
    return columns


def _grants_in(ledger: Ledger, queues: frozenset[str]) -> Iterator[Grant]:
    tiers = (grants for tier, grants in ledger.tiers.items() if tier and tier[0] in queues)
    return (grant for grants in tiers for grant in grants.values())


def own_nodes(ledger: Ledger, ask: Ask, now: float) -> tuple[str, ...]:
    """The nodes that are reserved for its queue at present. To use those first leaves the rest to others."""
    own = (each for each in ledger.reservations if ask.queue in each.queues and each.start <= now < each.end)
    return tuple(node for each in own for node in each.nodes)


def intruding_slots(ledger: Ledger, reservation: Reservation, grant: Grant) -> Iterable[int]:
    """The serials that must go now that it has begun. From a part of a node, the latest jobs go."""
    if grant.queue in reservation.queues:
        return
    earlier: list[Grant] | None = None
    for serial, slot in grant.slots.items():
        if slot.node not in reservation.nodes:
            continue
        if not (reserved := reservation.nodes[slot.node]) or slot.node not in ledger.nodes:
            yield serial
            continue
        if earlier is None:
            outsiders = (each for each in ledger.grants.values() if each.queue not in reservation.queues)
            earlier = [each for each in outsiders if (each.granted, each.job) <= (grant.granted, grant.job)]
        held, room = Counter[str](), ledger.nodes[slot.node].allocatable
        for other in (each for some in earlier for each in some.slots.values() if each.node == slot.node):
            held.update(other.requests)
        if any(
            held[name] + reserved[name] > room.get(name, math.inf)
            for name in slot.requests.keys() & reserved.keys()
        ):
            yield serial
