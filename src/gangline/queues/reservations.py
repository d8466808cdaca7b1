"""Reservation: room that an administrator sets aside for a time, and which nodes that comes to."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from gangline.model.definition import Column, Definition
from gangline.model.durations import seconds
from gangline.model.errors import Invalid, under
from gangline.model.objects import Object, Wire, seconds_of
from gangline.model.quantities import Amounts, Quantity, amounts, is_gpu, quantities, quantity
from gangline.model.resources import Resource
from gangline.model.selectors import Labels
from gangline.scheduling import Node, Reservation, SchedulerView

RESERVATION = Resource("gangline.dev", "v1", "Reservation", "reservations", namespaced=False)


class ReservationSpec(Wire, frozen=True):
    start: Annotated[str, Meta(extra={"format": "date-time"})]
    duration: str
    node_selector: Labels
    """Required, since to leave it out by mistake would drain every node."""
    resources: Mapping[str, Quantity] = {}
    cluster_queues: tuple[str, ...] = ()


class ReservationStatus(Wire, frozen=True):
    nodes: int = 0
    chosen: Mapping[str, Mapping[str, str]] = {}
    """With `resources`: what it has of each node. It keeps to these for as long as they are ready."""
    problem: str = ""


DEFINITION = Definition(
    RESERVATION,
    {"spec": ReservationSpec, "status": ReservationStatus},
    columns=(
        Column("Start", ".spec.start"),
        Column("Duration", ".spec.duration"),
        Column("Nodes", ".status.nodes", "integer"),
        Column("Problem", ".status.problem"),
    ),
)


class Wish(Struct, frozen=True):
    """A Reservation's spec, checked, before any node is chosen for it."""

    name: str
    start: float
    end: float
    labels: Labels
    resources: Amounts
    queues: frozenset[str]


def wish_of(stored: Object) -> Wish:
    """Raises `Invalid`."""
    spec = stored.spec(ReservationSpec)
    try:
        start = seconds_of(spec.start.upper())
    except ValueError:
        raise Invalid("spec.start", f"{spec.start!r} is not a time such as 2027-03-01T08:00:00Z") from None
    with under("spec.resources"):
        resources = {name: value for name, value in amounts(spec.resources).items() if value}
    if spec.resources and not resources:
        raise Invalid("spec.resources", "asks for nothing; leave it out to reserve whole nodes")
    end = start + (seconds("spec.duration", spec.duration) or 0)
    return Wish(
        stored.metadata.name, start, end, spec.node_selector, resources, frozenset(spec.cluster_queues)
    )


def read_reservations(
    stored: Iterable[Object], scheduler: SchedulerView, known: Mapping[str, ReservationStatus], now: float
) -> Iterator[tuple[Object, Reservation | None, ReservationStatus]]:
    """Each with its room, unless it is wrong or over. `known` has statuses that may not be stored yet."""
    earlier: list[Reservation] = []
    # Those of whole nodes have no choice, so the others choose around them.
    for each in sorted(
        stored, key=lambda e: ("resources" in e.spec(dict), e.metadata.created, e.metadata.name)
    ):
        status = known.get(each.metadata.uid) or each.status(ReservationStatus)
        try:
            wish = wish_of(each)
        except Invalid as error:
            yield each, None, ReservationStatus(problem=f"{error}.")
            continue
        if wish.end <= now:
            yield each, None, status
            continue
        reservation, status = reserve(wish, scheduler, earlier, status.chosen.keys())
        earlier.append(reservation)
        yield each, reservation, status


def reserve(
    wish: Wish, scheduler: SchedulerView, others: Sequence[Reservation], before: Iterable[str] = ()
) -> tuple[Reservation, ReservationStatus]:
    matching = [node for node in scheduler.nodes.values() if wish.labels.items() <= node.labels.items()]
    rivals = [each for each in others if each.start < wish.end and wish.start < each.end]
    nodes: Mapping[str, Amounts | None] = dict.fromkeys(sorted(node.name for node in matching))
    problems = [] if matching else ["No node has the labels of its nodeSelector."]
    if wish.resources:
        nodes, lacking = _choose(wish, _best_first(wish, matching, scheduler, set(before)), rivals)
        problems += [
            f"Its nodes lack {quantity(name, value)} {name}." for name, value in lacking.items() if matching
        ]
    problems += [
        f"ClusterQueue {name} does not exist." for name in sorted(wish.queues - scheduler.queues.keys())
    ]
    for other in (each for each in rivals if wish.queues or each.queues):
        if any(not (nodes[name] and other.nodes[name]) for name in nodes.keys() & other.nodes.keys()):
            problems.append(f"It shares nodes with Reservation {other.name}.")
    chosen = {name: quantities(part) for name, part in nodes.items() if part}
    status = ReservationStatus(len(nodes), chosen, " ".join(problems))
    return Reservation(wish.name, wish.start, wish.end, nodes, wish.queues), status


def _best_first(wish: Wish, nodes: list[Node], scheduler: SchedulerView, before: set[str]) -> list[Node]:
    """The nodes that it has already, and then those on which the least would have to be evicted."""
    in_the_way = Counter[str]()
    for grant in scheduler.grants.values():
        if grant.queue not in wish.queues and (grant.ends_by or math.inf) > wish.start:
            for slot in grant.slots.values():
                in_the_way[slot.node] += slot.requests.get(_main(wish), 0)
    usable = (each for each in nodes if each.ready and not each.cordoned and not each.quarantined)
    return sorted(
        usable, key=lambda e: (False, 0, e.name) if e.name in before else (True, in_the_way[e.name], e.name)
    )


def _choose(wish: Wish, nodes: list[Node], rivals: list[Reservation]) -> tuple[dict[str, Amounts], Amounts]:
    """What it takes of each node, with all else in proportion to its main resource, and what is lacking."""
    left, chosen, main = Counter(wish.resources), dict[str, Amounts](), _main(wish)
    for node in nodes:
        room = Counter(node.allocatable)
        for other in (each for each in rivals if node.name in each.nodes):
            room -= Counter(other.nodes[node.name] or node.allocatable)
        if not left[main]:
            break
        if taken := min(left[main], room[main]):
            part = {name: min(room[name], -(-value * taken // left[main])) for name, value in left.items()}
            chosen[node.name] = +Counter(part)
            left -= Counter(part)
    return dict(sorted(chosen.items())), left


def _main(wish: Wish) -> str:
    return min(wish.resources, key=lambda name: (not is_gpu(name), name))
