"""Looks up in history the deleted jobs that others wait for."""

from collections.abc import Callable, Hashable

from msgspec.structs import replace

from gangline.controller._caches import Caches
from gangline.history.api import (
    JOB_RECORD,
    NAME_LABEL,
    USAGE,
    Ending,
    JobRecord,
    PastJob,
    label_value,
)
from gangline.kube import Api, WorkQueue
from gangline.lifecycle.world import Predecessor
from gangline.model.objects import Stored

_AT_ONCE = 4
_MOST_LOOKUPS = 10_000

_Name = tuple[str, str]
"""A namespace, and a job's name."""


class PastJobs:
    """`on_news` hears of a topic whose lookup has an answer."""

    def __init__(self, api: Api, caches: Callable[[], Caches], on_news: Callable[[Hashable], None]) -> None:
        self._api, self._caches, self._on_news = api, caches, on_news
        self._queue: WorkQueue[_Name] = WorkQueue()
        self._unwritten: dict[_Name, tuple[str, ...]] = {}
        """For the jobs that history does not have yet: the UIDs of their Workloads, or an array's own."""
        self._looked_up: dict[_Name, list[PastJob] | None] = {}
        self._version = 0
        """Of the latest record written, which a lookup must not miss."""

    async def run(self) -> None:
        await self._queue.run(self._look_up, _AT_ONCE)

    def latest(self, namespace: str, kind: str, name: str) -> list[Predecessor] | None:
        """None until it has been read. No earlier job of the name may answer for one that is unwritten."""
        if (key := (namespace, name)) in self._unwritten:
            return None
        if key not in self._looked_up:
            self._looked_up[key] = None
            self._queue.add(key)
        if (jobs := self._looked_up[key]) is None:
            return None
        if not (job := next((each for each in jobs if kind in ("", each.kind.lower())), None)):
            return []
        return [
            Predecessor(job.kind, job.outcome is Ending.SUCCEEDED, cancelled=job.outcome is Ending.CANCELLED)
        ]

    def expect(self, namespace: str, name: str, uid: str) -> None:
        self._unwritten[namespace, name] = tuple({*self._unwritten.get((namespace, name), ()), uid})

    def is_expected(self, namespace: str, name: str) -> bool:
        return (namespace, name) in self._unwritten

    def note_written(self, record: bytes) -> None:
        self._version = max(self._version, int(self._api.read(record, Stored).metadata.resource_version))

    def arrived(self, namespace: str, name: str, uid: str) -> None:
        """History has the job now, or never will."""
        key = namespace, name
        if others := tuple(each for each in self._unwritten.pop(key, ()) if each != uid):
            self._unwritten[key] = others
        self._looked_up.pop(key, None)
        self._on_news((JOB_RECORD, *key))

    async def _look_up(self, key: _Name) -> None:
        found: list[JobRecord] = []
        self._looked_up[key] = None
        if USAGE in self._caches():
            query = {"labelSelector": f"{NAME_LABEL}={label_value(key[1])}"}
            found = await self._api.cached_items(JOB_RECORD, JobRecord, key[0], query, str(self._version))
        if key in self._looked_up:  # Or history has changed meanwhile.
            by_kind = {each.spec.kind: each.spec for each in sorted(found, key=lambda each: _age(each.spec))}
            brief = (replace(each, tries=(), message="", first_failure="") for each in by_kind.values())
            self._looked_up[key] = sorted(brief, key=_age, reverse=True)
        if len(self._looked_up) > _MOST_LOOKUPS:
            del self._looked_up[next(iter(self._looked_up))]
        self._on_news((JOB_RECORD, *key))


def _age(job: PastJob) -> tuple[str, str]:
    return job.submitted, job.ended
