"""What a tenant may know of the ClusterQueue behind a LocalQueue, kept in an annotation of that LocalQueue.

Kueue's CRD would drop it from the status. One object holds all the places, so no job is rewritten for them.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec
from msgspec import Struct

from gangline.model.objects import Object
from gangline.model.quantities import quantity
from gangline.queues.api import LocalQueueSpec
from gangline.queues.forecasts import short
from gangline.queues.status import QueuedJob
from gangline.scheduling import SchedulerView

LINE = "gangline.dev/line"
MOST_PLACES = 5000


class QuotaUse(Struct, frozen=True):
    flavor: str
    resource: str
    used: str
    quota: str
    borrowed: str
    limit: str
    """The quota, and all that may be borrowed."""


class Line(Struct, frozen=True, rename="camel"):
    cluster_queue: str = ""
    quotas: Sequence[QuotaUse] = ()
    places: Mapping[str, int] = {}
    """By the end of a job's UID."""

    @classmethod
    def of(cls, local_queue: Object) -> "Line":
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(local_queue.metadata.annotations.get(LINE, "{}"), type=cls)
        return cls()

    def place_of(self, job: str) -> int | None:
        return self.places.get(short(job))

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def quota_use(scheduler: SchedulerView, queue: str) -> Iterator[QuotaUse]:
    used = scheduler.used(queue)
    for item, quota in scheduler.queues[queue].quotas.items():
        value = used.get(item, 0)
        figures = value, quota.nominal, max(0, value - quota.nominal), scheduler.limit(queue, item)
        yield QuotaUse(*item, *(quantity(item[1], each) for each in figures))


def lines(
    local_queues: Iterable[Object], jobs: Mapping[str, QueuedJob], scheduler: SchedulerView
) -> Iterator[tuple[Object, Line]]:
    places: dict[tuple[str, str], dict[str, int]] = {}
    for queue in scheduler.queues:
        for job, place in scheduler.places(queue).items():
            if known := jobs.get(job):
                own = places.setdefault((known.namespace, known.local_queue), {})
                if len(own) < MOST_PLACES:
                    own[short(job)] = place
    for each in local_queues:
        queue = each.spec(LocalQueueSpec).cluster_queue
        quotas = list(quota_use(scheduler, queue)) if queue in scheduler.queues else []
        yield each, Line(queue, quotas, places.get((each.metadata.namespace, each.metadata.name), {}))
