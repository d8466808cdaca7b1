"""Writes a JobRecord for each job that has ended."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Hashable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.controller._caches import Caches
from gangline.controller._past_jobs import PastJobs
from gangline.controller._usage import UsageLog
from gangline.history.api import (
    DAY,
    JOB_RECORD,
    Ending,
    JobRecord,
    PastJob,
    day_of,
    since,
)
from gangline.history.records import own_run, past_array, past_job, record_manifest, with_outcome
from gangline.kinds.array.api import ArrayStatus
from gangline.kube import Api, ApiError, Patch, WorkQueue
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.record import RECORD_ANNOTATION, Outcome, Record
from gangline.lifecycle.workload import FINALIZER
from gangline.model.errors import GanglineError
from gangline.model.objects import Meta, Object, Stored, seconds_of
from gangline.model.resources import Resource
from gangline.queues.api import LOCAL_QUEUE, WORKLOAD, LocalQueueSpec
from gangline.scheduling import Durations

log = logging.getLogger(__name__)

_AT_ONCE = 4
_TO_SETTLE = 1.5
"""Seconds for which a job's own last writes, with which a write here would conflict, may still come."""
_TO_BE_HEARD = 0.5
_MOST_OUTCOMES = 10_000


class _Ending(Struct, frozen=True, eq=False):
    holder: Meta
    job: PastJob | None
    may_be_written: bool = False


class Archive:
    """`on_news` hears of a topic whose lookup has an answer."""

    def __init__(
        self, api: Api, caches: Callable[[], Caches], usage: UsageLog, on_news: Callable[[Hashable], None]
    ) -> None:
        self.durations = Durations()
        self.past_jobs = PastJobs(api, caches, on_news)
        self._api, self._caches, self._usage = api, caches, usage
        self._queue: WorkQueue[str] = WorkQueue()
        self._ended: dict[str, _Ending] = {}
        """By the UID of a Workload or an array, until all is written."""
        self._kinds: Mapping[str, Resource] = {}
        self._last_seen: dict[str, Outcome] = {}
        """By the UID of a job that has ended, until history has it."""

    async def run(self, kinds: Sequence[Resource]) -> None:
        self._kinds = {each.kind: each for each in kinds}
        with contextlib.suppress(GanglineError):  # Estimates go by limits until jobs have ended.
            await self._recall_durations()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.past_jobs.run())
            await self._queue.run(self._work, _AT_ONCE)

    async def _recall_durations(self) -> None:
        query = {"labelSelector": since(time.time() - DAY)}
        async with contextlib.aclosing(self._api.pages(JOB_RECORD, query=query)) as pages:
            page, _ = await anext(pages)
        for each in sorted((self._api.read(each, JobRecord) for each in page), key=lambda e: e.spec.ended):
            self._note_run(each.metadata.namespace, each.spec)

    def _note_run(self, namespace: str, job: PastJob) -> None:
        if run := own_run(namespace, job):
            self.durations.note(*run)

    def workload_changed(self, old: Object | None, new: Object | None, starting: bool) -> None:
        workload = new or old
        assert workload
        meta, owner = workload.metadata, workload.metadata.controller
        if (old and old.metadata.terminating) or _has_same_record(old, new):
            return
        deleted, record, now = not new or meta.terminating, _record(workload), time.time()
        if meta.deletion_timestamp and not old:
            now = meta.deletion_timestamp.timestamp()
        former = old.metadata.controller if old else None
        if former and (deleted or former != owner):
            self._usage.meter.record_changed(former.uid, meta.namespace, None, now)
        if owner and not (deleted and old):
            self._usage.meter.record_changed(owner.uid, meta.namespace, record, now)
            if deleted:
                self._usage.meter.record_changed(owner.uid, meta.namespace, None, now)
        is_held, was_over = FINALIZER in meta.finalizers, _is_over(_record(old) if old else record)
        if old and former and record and not owner:  # Its job was deleted, and its pods are left to run.
            self._end(_Ending(meta, past_job(old, record, now), was_over))
        elif not owner or not record or (record.gated and not record.attempt.number):  # It was only an offer.
            if is_held and (deleted or not owner) and meta.uid not in self._ended:
                self._end(_Ending(meta, None))
        elif not _is_over(record) and not deleted:
            self.past_jobs.expect(meta.namespace, owner.name, meta.uid)
        elif is_held or not was_over or not (old or starting):
            job = past_job(workload, record, now)
            if not old and record.grant and job.outcome is Ending.CANCELLED:
                job = replace(
                    job, message="It was deleted while no controller ran, and may have ended first."
                )
            self._end(_Ending(meta, job, was_over), 0 if deleted else _TO_SETTLE)

    def job_changed(self, kind: Kind, job: Stored) -> None:
        meta = job.metadata
        if self.past_jobs.is_expected(meta.namespace, meta.name) and meta.uid not in self._last_seen:
            with contextlib.suppress(GanglineError):
                if outcome := kind.own_outcome(job):
                    self._last_seen[meta.uid] = outcome
            if len(self._last_seen) > _MOST_OUTCOMES:
                del self._last_seen[next(iter(self._last_seen))]

    def array_changed(self, old: Object | None, new: Object | None) -> None:
        """An array has no Workload. If its end is missed, it is written when it is deleted."""
        array = new or old
        assert array
        with contextlib.suppress(GanglineError):
            was_over = bool(old and old.status(ArrayStatus).ended)
            if not new or (old and not was_over and new.status(ArrayStatus).ended):
                self._end(_Ending(array.metadata, past_array(array, time.time()), was_over))

    def _end(self, ending: _Ending, delay: float = 0) -> None:
        meta = ending.holder
        self._ended[meta.uid] = ending
        if ending.job:
            self.past_jobs.expect(meta.namespace, ending.job.name, meta.uid)
        self._queue.add_after(meta.uid, delay)

    async def _work(self, key: str) -> None:
        """The queue tries again after an exception."""
        if not (ending := self._ended.get(key)):
            return
        meta, job = ending.holder, ending.job
        if job and self._usage.can_store(meta.namespace):
            if not self._is_still_cached(meta.namespace, job):
                await self._write(
                    meta.namespace, with_outcome(job, self._last_seen.get(job.uid)), ending.may_be_written
                )
                self._last_seen.pop(job.uid, None)
            elif not _is(job, await self._api.get(self._kinds[job.kind], meta.namespace, job.name, Stored)):
                self._queue.add_after(key, _TO_BE_HEARD)  # The job's watch lags, and may yet tell of its end.
                return
        if FINALIZER in meta.finalizers:
            await self._usage.store_arrears(meta.namespace)
            if not await self._let_go(meta):
                self._ended[key] = replace(self._ended[key], may_be_written=True)
                self._queue.add_after(key, _TO_SETTLE)
                return
        if self._ended[key] is ending:
            del self._ended[key]
            if job:
                self.past_jobs.arrived(meta.namespace, job.name, key)

    def _is_still_cached(self, namespace: str, job: PastJob) -> bool:
        """If so, it may be that only its Workload was deleted."""
        resource = self._kinds.get(job.kind) if job.outcome is Ending.CANCELLED else None
        return resource is not None and _is(job, self._caches()[resource].get(namespace, job.name))

    async def _write(self, namespace: str, job: PastJob, may_be_written: bool) -> None:
        if not job.tries and (local := self._caches()[LOCAL_QUEUE].get(namespace, job.queue)):
            job = replace(job, cluster_queue=local.spec(LocalQueueSpec).cluster_queue)
        manifest = record_manifest(namespace, job)
        try:
            stored = (
                await self._api.get(JOB_RECORD, namespace, job.uid, JobRecord) if may_be_written else None
            )
            if not stored:
                self.past_jobs.note_written(await self._api.create(JOB_RECORD, manifest))
                self._usage.count_record(namespace, day_of(seconds_of(job.ended)))
                self._note_run(namespace, job)
            elif stored.spec.outcome is Ending.OUT_OF_TIME and stored.spec != job:
                # It has been resumed since.
                patch = [
                    {"op": "add", "path": "/spec", "value": manifest["spec"]},
                    {"op": "add", "path": "/metadata/labels", "value": manifest["metadata"]["labels"]},
                ]
                self.past_jobs.note_written(
                    await self._api.patch(JOB_RECORD, namespace, job.uid, patch, form=Patch.JSON)
                )
        except ApiError as error:
            if error.code == 409 and not may_be_written:
                await self._write(namespace, job, may_be_written=True)
            elif error.transient:
                raise
            elif error.code != 409:  # No deletion may wait for a record that will never be taken.
                log.warning("No history of %s/%s: %s", namespace, job.name, error)

    async def _let_go(self, seen: Meta) -> bool:
        """Takes the finalizer off, unless the job still holds room. False if that must be tried again."""
        workload = self._caches()[WORKLOAD].get(seen.namespace, seen.name)
        if not workload or (meta := workload.metadata).uid != seen.uid or FINALIZER not in meta.finalizers:
            return True
        record = _record(workload)
        if meta.controller and not meta.terminating and (not record or record.grant or not _is_over(record)):
            return True
        others = [each for each in meta.finalizers if each != FINALIZER]
        patch = {"metadata": {"resourceVersion": meta.resource_version, "finalizers": others or None}}
        try:
            await self._api.patch(WORKLOAD, meta.namespace, meta.name, patch)
        except ApiError as error:
            if error.code not in (404, 409):
                raise
            return error.code == 404
        return True


def _is(job: PastJob, found: Stored | None) -> bool:
    return found is not None and found.metadata.uid == job.uid and not found.metadata.terminating


def _is_over(record: Record | None) -> bool:
    return record is not None and (record.outcome is not None or record.out_of_time)


def _has_same_record(old: Object | None, new: Object | None) -> bool:
    if not old or not new or new.metadata.terminating or old.metadata.controller != new.metadata.controller:
        return False
    return old.metadata.annotations.get(RECORD_ANNOTATION) == new.metadata.annotations.get(RECORD_ANNOTATION)


def _record(workload: Object) -> Record | None:
    try:
        return Record.of(workload.metadata)
    except GanglineError:  # The feed has logged it.
        return None
