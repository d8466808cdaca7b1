"""History and usage for the page. Each is read once in a while for all viewers, and cut down for each."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from gangline.client.history import past_jobs, size_of
from gangline.client.usage import Use, use_since
from gangline.history.api import DAY, Ending, JobRecord
from gangline.kube import Api
from gangline.model.objects import seconds_of
from gangline.model.quantities import gpu_count
from gangline.web._state import abridged

T = TypeVar("T")

DAYS = (1, 7, 30)
_MOST_ROWS = 300
_FRESH_FOR = 3
_REST_PER_WORK = 20


class Ended(Struct, frozen=True):
    uid: str
    namespace: str
    name: str
    kind: str
    state: str
    queue: str
    user: str
    finished: float
    gpus: int
    message: str

    @property
    def text(self) -> str:
        title = f"{self.namespace}/{self.name} {self.namespace}/{self.kind}/{self.name}"
        return f"{title} {self.state} queue {self.queue} {self.user} {self.gpus} gpus {self.message}".lower()


class _Kept(Generic[T]):
    """A cache of `read(days)`. What took long to read is kept for longer."""

    def __init__(self, read: Callable[[int], Awaitable[T]]) -> None:
        self._read, self._reading = read, asyncio.Lock()
        self._kept: dict[int, tuple[T, float]] = {}

    async def of(self, days: int) -> T:
        async with self._reading:
            if days not in self._kept or self._kept[days][1] < time.monotonic():
                began, value = time.monotonic(), await self._read(days)
                now = time.monotonic()
                self._kept[days] = value, now + max(_FRESH_FOR, _REST_PER_WORK * (now - began))
            return self._kept[days][0]


class Past:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self.jobs, self.use = _Kept(self._jobs), _Kept(self._use)

    async def _jobs(self, days: int) -> list[Ended]:
        records = await past_jobs(self._api, self._namespace, time.time() - days * DAY)
        return [_ended(each) for each in reversed(records)]

    async def _use(self, days: int) -> list[Use]:
        since = (time.time() // DAY - days + 1) * DAY
        return await use_since(self._api, self._namespace, since, ("namespace", "day", "queue", "user"))


def found(jobs: Sequence[Ended], namespaces: Collection[str], search: str) -> dict[str, object]:
    words, visible = search.lower().split()[:20], [each for each in jobs if each.namespace in namespaces]
    matching = [each for each in visible if all(map(each.text.__contains__, words))] if words else visible
    return {"jobs": matching[:_MOST_ROWS], "total": len(matching)}


def summed(use: Sequence[Use], namespaces: Collection[str]) -> list[dict[str, object]]:
    hours = defaultdict[tuple[str, ...], float](float)
    for each in (each for each in use if each.group["namespace"] in namespaces and each.gpu_hours):
        hours[each.group["day"], each.group["queue"], each.group["user"]] += each.gpu_hours
    return [
        {"day": day, "queue": queue, "user": user, "hours": value}
        for (day, queue, user), value in hours.items()
    ]


def _ended(record: JobRecord) -> Ended:
    job = record.spec
    return Ended(
        *(job.uid, record.metadata.namespace, job.name, job.kind, job.outcome),
        *(job.cluster_queue or job.queue, job.user, seconds_of(job.ended), gpu_count(size_of(record))),
        message=abridged(job.message or job.first_failure) if job.outcome is not Ending.SUCCEEDED else "",
    )
