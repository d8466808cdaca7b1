"""What the page is sent: an overview cut down to what it draws, with amounts as numbers."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from gangline.client.node_rows import Gpus, NodeRow
from gangline.client.overview import Overview
from gangline.client.queue_rows import QueueRow
from gangline.client.rows import JobRow, State
from gangline.install import UNLIMITED
from gangline.model.quantities import CPU, MEMORY, amount, amounts, gpu_count, is_gpu

_LONGEST_MESSAGE = 240


class Job(Struct, frozen=True, rename="camel", omit_defaults=True):
    uid: str
    """For a service its cluster's, by which the nodes know it."""
    namespace: str
    name: str
    kind: str
    state: State
    queue: str
    place: int | None
    priority: int
    since: float
    pods: int
    gpus: int
    reason: str = ""
    message: str = ""
    held: bool = False
    user: str = ""
    owner: str = ""
    expected: float | None = None
    latest: float | None = None
    limit: float | None = None
    deadline: float | None = None
    finished: float | None = None


class Meter(Struct, frozen=True):
    flavor: str
    resource: str
    used: int
    quota: int


class Queue(Struct, frozen=True):
    name: str
    meters: Sequence[Meter]
    running: int
    waiting: int
    inactive: str


class Node(Struct, frozen=True, rename="camel", omit_defaults=True):
    name: str
    state: str
    gpus: Gpus
    free: int
    """GPUs that are neither used nor held."""
    room: Mapping[str, tuple[int, int]]
    """Free and allocatable."""
    held: bool
    held_for: Sequence[str] = ()
    place: str = ""
    quarantined_until: str = ""
    evidence: Sequence[str] = ()


class Window(Struct, frozen=True):
    name: str
    start: float
    end: float
    nodes: int
    queues: Sequence[str]


class Picture(Struct, frozen=True):
    namespaces: Sequence[str] | None
    """None for all."""
    queues: Sequence[Queue]
    jobs: Sequence[Job]
    nodes: Sequence[Node] | None
    reservations: Sequence[Window]


def picture(seen: Overview, namespaces: Sequence[str] | None) -> Picture:
    nodes = None if seen.nodes is None else [_node(each) for each in seen.nodes]
    windows = [Window(e.name, e.start, e.end, len(e.nodes), sorted(e.queues)) for e in seen.reservations]
    return Picture(namespaces, list(map(_queue, seen.queues)), list(map(_job, seen.jobs)), nodes, windows)


def abridged(message: str) -> str:
    """Its start says what happened and, of a traceback, its last line says why."""
    first, _, rest = message.strip().partition("\n")
    if last := rest.rpartition("\n")[2].strip():
        return (
            f"{abridged(first)} … {abridged(last)}" if "\n" in rest else f"{abridged(first)} {abridged(last)}"
        )
    half = _LONGEST_MESSAGE // 2
    return first if len(first) <= _LONGEST_MESSAGE else f"{first[:half]} … {first[-half:]}"


def _job(row: JobRow) -> Job:
    return Job(
        *(row.holder, row.namespace, row.name, row.kind, row.state, row.queue_name),
        *(row.place, row.priority, row.since, row.pods, gpu_count(amounts(row.resources))),
        reason=row.reason,
        message=abridged(row.refusal.message if row.refusal and row.state is State.WAITING else row.message),
        held=bool(row.refusal and row.refusal.held),
        user=row.user,
        owner=row.owner,
        expected=row.start.expected if row.start else None,
        latest=row.start.latest if row.start else None,
        limit=row.time_limit,
        deadline=row.deadline,
        finished=row.finished,
    )


def _queue(row: QueueRow) -> Queue:
    """Of a queue that has GPUs, another resource is shown once it is used."""
    meters = [
        Meter(e.flavor, e.resource, amount(e.resource, e.used), amount(e.resource, e.quota))
        for e in row.quotas
        if e.quota != UNLIMITED.get(e.resource)
    ]
    gpus = [each for each in meters if is_gpu(each.resource) and (each.used or each.quota)]
    others = [
        each for each in meters if not is_gpu(each.resource) and (each.used or (each.quota and not gpus))
    ]
    return Queue(row.name, gpus + others, row.running, row.waiting, row.inactive)


def _node(row: NodeRow) -> Node:
    room = {
        name: (amount(name, row.free[name]), amount(name, row.allocatable[name]))
        for name in (CPU, MEMORY)
        if name in row.allocatable
    }
    return Node(
        *(
            row.name,
            row.state,
            row.gpus,
            gpu_count(amounts(row.free)),
            room,
            any(amounts(row.reserved).values()),
        ),
        held_for=tuple(row.kept_for),
        place=" · ".join(filter(None, (row.model, row.rack))),
        quarantined_until=row.quarantined_until,
        evidence=tuple(f"{each.job}: {abridged(each.message)}" for each in row.evidence),
    )
