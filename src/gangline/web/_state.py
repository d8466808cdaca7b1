"""What the page is sent: an overview cut down to what it draws, with amounts as numbers."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from gangline.client.overview import Gpus, NodeRow, Overview, QuotaRow
from gangline.client.rows import JobRow, State
from gangline.model.quantities import CPU, MEMORY, amount, amounts, gpu_count, is_gpu

_LONGEST_MESSAGE = 240


class Job(Struct, frozen=True, rename="camel"):
    uid: str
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
    reason: str
    message: str
    held: bool
    user: str
    owner: str
    expected: float | None
    latest: float | None


class Meter(Struct, frozen=True):
    flavor: str
    resource: str
    used: int
    quota: int | None


class Queue(Struct, frozen=True):
    name: str
    meters: Sequence[Meter]


class Node(Struct, frozen=True):
    name: str
    state: str
    gpus: Gpus
    room: Mapping[str, tuple[int, int]]
    """Free and allocatable."""
    held: bool


class Picture(Struct, frozen=True):
    namespace: str | None
    trouble: str
    """Why all this may be out of date."""
    queues: Sequence[Queue]
    jobs: Sequence[Job]
    nodes: Sequence[Node] | None


def picture(seen: Overview, namespace: str | None, trouble: str = "") -> Picture:
    nodes = None if seen.nodes is None else [_node(each) for each in seen.nodes]
    return Picture(namespace, trouble, _queues(seen.quotas), [_job(each) for each in seen.jobs], nodes)


def _job(row: JobRow) -> Job:
    message = row.refusal.message if row.refusal and row.state is State.WAITING else row.message
    return Job(
        row.uid,
        row.namespace,
        row.name,
        row.kind,
        row.state,
        row.cluster_queue or row.queue,
        row.place,
        row.priority,
        row.since,
        row.pods,
        gpu_count(amounts(row.resources)),
        row.reason,
        message if len(message) <= _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "…",
        bool(row.refusal and row.refusal.held),
        row.user,
        row.owner,
        row.start.expected if row.start else None,
        row.start.latest if row.start else None,
    )


def _queues(rows: Iterable[QuotaRow]) -> list[Queue]:
    meters: dict[str, list[Meter]] = {}
    for row in sorted(rows, key=lambda each: (each.queue, not is_gpu(each.resource))):
        quota = None if row.quota is None else amount(row.resource, row.quota)
        meter = Meter(row.flavor, row.resource, amount(row.resource, row.used), quota)
        meters.setdefault(row.queue, []).append(meter)
    return [Queue(*each) for each in meters.items()]


def _node(row: NodeRow) -> Node:
    room = {
        name: (amount(name, row.free[name]), amount(name, row.allocatable[name]))
        for name in (CPU, MEMORY)
        if name in row.allocatable
    }
    return Node(row.name, row.state, row.gpus, room, any(amounts(row.reserved).values()))
