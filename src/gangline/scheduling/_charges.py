"""Room as it is held: by a pod, by a slot of a grant, and by many of them taken together."""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby

from msgspec import Struct

from gangline.model.quantities import Amounts, quota_name
from gangline.scheduling._demand import PodInfo

Item = tuple[str, str]
"""A flavor and a resource."""
SlotKey = tuple[str, int]
"""A job, and the serial of one of its slots."""


class Standing(Enum):
    ADMITTED = auto()
    PROTECTED = auto()
    """It is never preempted."""
    UNQUEUED = auto()
    """It ran without asking. Past its queue's own quota, any job that is within its own may displace it."""


Tier = tuple[str, int, Standing] | None
"""A job's queue, priority and standing, which decide who may preempt it. None if any job may."""


class Charge(Struct, frozen=True, gc=False):
    """Room on a node, in a queue, or both, for `count` like pods."""

    node: str
    requests: Amounts
    pod_info: PodInfo = PodInfo()
    queue: str = ""
    flavors: Mapping[str, str] = {}
    count: int = 1

    def likeness(self) -> tuple[object, ...]:
        """Equal for charges that differ only in their nodes, as far as room and quota go."""
        return self.requests, self.flavors, self.queue, self.pod_info.anti_affinity

    def items(self) -> Iterator[tuple[Item, int]]:
        for resource, flavor in self.flavors.items():
            yield (flavor, quota_name(resource)), self.requests.get(resource, 0) * self.count


class ActivePod(Struct, frozen=True, gc=False):
    """A pod that has not ended."""

    charge: Charge
    slot: SlotKey | None = None
    priority: int = 0
    terminating: bool = False
    outlasts_its_node: bool = False
    """Whether nobody would delete it by force."""

    @property
    def placeholder(self) -> bool:
        return self.slot is None and self.priority < 0


class Grant(Struct, frozen=True):
    """A job's stored grant."""

    job: str
    slots: Mapping[int, Charge]
    """By serial."""
    serial: int = 0
    """Higher than any that it has used."""
    attempt: int = 1
    queue: str = ""
    priority: int = 0
    queued: float = 0.0
    """The `since` of the ask that was granted."""
    granted: float = 0.0
    spare: tuple[tuple[int, ...], ...] = ()
    """Replicas that the job can lose and still run, each as its serials, the most expendable first."""
    finished: bool = False
    """The job is over, or idle, and its pods keep their room only until another job needs it."""
    cohort: str = ""
    """Its queue's, against which it goes on counting if the queue is deleted."""
    user: str = ""
    standing: Standing = Standing.ADMITTED
    replica: bool = False
    """It is one of several that can do without each other, and so goes as early as a spare one."""
    limit: float | None = None
    """As in the ask that was granted."""
    namespace: str = ""

    @property
    def ends_by(self) -> float | None:
        return None if self.limit is None else self.granted + self.limit

    @property
    def tier(self) -> Tier:
        return None if self.finished else (self.queue, self.priority, self.standing)


class Offered(Struct, frozen=True):
    """An offer that its job has not stored yet."""

    charges: list[Charge]
    ends_by: float | None = None


class Reservation(Struct, frozen=True, eq=False):
    """Room that an administrator has set aside for a time."""

    name: str
    start: float
    end: float
    nodes: Mapping[str, Amounts | None]
    """What it takes of each node. None is all."""
    queues: frozenset[str] = frozenset()
    """Whose room it is. With none, it is nobody's."""


class PodForm(Struct, frozen=True, eq=False):
    """What pods have in common that differ only in their nodes and in how much they request."""

    queue: str
    resources: tuple[str, ...]
    items: tuple[tuple[Item, int], ...]
    """The quotas that they draw on, each with the place of its resource."""
    has_anti_affinity: bool


PodBatch = tuple[PodForm, tuple[int, ...], tuple[str, ...]]
"""Like pods: their form, what one requests of each of its resources, and the node of each."""


def batches_of(charges: Iterable[Charge]) -> tuple[PodBatch, ...]:
    """One for each run of like charges. A job's pods are mostly alike."""
    found = []
    for _, run in groupby(charges, Charge.likeness):
        nodes = [(last := each).node for each in run for _ in range(each.count)]
        flavors, anti_affinity = tuple(last.flavors.items()), bool(last.pod_info.anti_affinity)
        form = _form(last.queue, tuple(last.requests), flavors, anti_affinity)
        found.append((form, tuple(last.requests.values()), tuple(nodes)))
    return tuple(found)


def amount_of(item: Item, batches: Iterable[PodBatch]) -> int:
    amount = 0
    for form, requests, nodes in batches:
        for drawn_on, at in form.items:
            if drawn_on == item:
                amount += requests[at] * len(nodes)
    return amount


@lru_cache(maxsize=4096)
def _form(
    queue: str, resources: tuple[str, ...], flavors: tuple[tuple[str, str], ...], has_anti_affinity: bool
) -> PodForm:
    items = (
        ((flavor, quota_name(name)), resources.index(name)) for name, flavor in flavors if name in resources
    )
    return PodForm(queue, resources, tuple(items), has_anti_affinity)
