"""Makes one worker's copies what the manager's records say. It has its own queue, and so delays no other."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from typing import Any, NoReturn

from msgspec import Struct
from msgspec.structs import replace

from gangline.controller import Host, await_news
from gangline.dispatch._copies import FINALIZER, MOST_OFFERED, Copy, Key, edits, new_copy, version_of
from gangline.dispatch._link import Link
from gangline.dispatch.state import Dispatch
from gangline.kube import ApiError, Patch, WorkQueue
from gangline.kube.job_files import files_of, give_files
from gangline.lifecycle.record import Record
from gangline.lifecycle.start_gate import CLOSED, MAY_PREEMPT, START_GATE
from gangline.model.errors import GanglineError
from gangline.model.names import digest
from gangline.model.objects import Manifest, Object
from gangline.model.resources import CONFIG_MAP, NAMESPACE, POD
from gangline.queues.multikueue import COPY_OF

_AT_ONCE = 4
_TO_GATHER = 0.2
"""Seconds in which more changes may come, before the jobs are sorted again."""
_NEWS_OF_A_WAIT = 1.0
"""Seconds in which the other workers' reasons come too, so that the job is rewritten once."""
_AFTER_A_CONFLICT = 0.5
_AFTER_A_REFUSAL = 30
_BEHIND = f"It is not offered there yet, since at most {MOST_OFFERED} jobs are at a time."


class Wanted(Struct, frozen=True):
    """What a job's stored record asks of the workers."""

    job: str
    state: Dispatch
    granted: bool
    ended: bool
    queue: str
    order: tuple[int, float]
    """The higher priority first, and then the longer wait."""

    @classmethod
    def of(cls, job: str, record: Record) -> "Wanted":
        state, quota = Dispatch.of(record), record.quota
        if not (quota or record.outcome) and state.run:
            state = replace(state, run=None, former=(*state.former, state.run))
        state = replace(state, offered_to=state.offered_to if record.reserved else ())
        terms = (quota.local_queue, (-quota.priority, quota.queued)) if quota else ("", (0, 0.0))
        return cls(job, state, record.grant is not None, record.outcome is not None, *terms)


class Writer:
    def __init__(self, cluster: str, host: Host, wanted: Mapping[Key, Wanted]) -> None:
        self.cluster = cluster
        self._host, self._wanted = host, wanted
        self._link: Link | None = None
        self._queue: WorkQueue[Key] = WorkQueue()
        self._news = asyncio.Event()
        self._offered: set[Key] = set()
        self._gated: set[Key] = set()
        """The copies that wait, and those that are being made."""
        self.hopeless: dict[str, str] = {}
        """By job: why it could never start here, as was last heard."""

    @property
    def origin(self) -> str:
        """Tells apart the managers that share a worker, since the namespace `default` is never deleted."""
        home = self._host.caches[NAMESPACE].get("", "default")
        return digest(home and home.metadata.uid, self.cluster, length=20)

    def why_no_copy(self, key: Key, job: str) -> str:
        is_behind = key not in self._offered and len(self._offered) == MOST_OFFERED
        return self.hopeless.get(job) or (_BEHIND if is_behind else "It is being offered there.")

    def job_changed(self, key: Key) -> None:
        if self._link:
            self._news.set()
            self._queue.add(key)

    def copy_changed(self, key: Key) -> None:
        if not self._link:
            return
        copy, wanted = self._link.copy(key), self._wanted.get(key)
        self._queue.add(key)
        if copy and copy.is_gated:
            self._gated.add(key)
        elif key in self._gated:
            self._gated.remove(key)
            self._news.set()
        if wanted:
            waits = copy and copy.is_gated and not copy.has_room and not wanted.state.run
            self._host.wake(wanted.job, _NEWS_OF_A_WAIT if waits else 0)
            if copy and waits and (wait := copy.wait) and not copy.has_lapsed:
                self._note_hopeless(wanted.job, wait.message if wait.hopeless else "")

    def _note_hopeless(self, job: str, why_hopeless: str) -> None:
        if why_hopeless == self.hopeless.get(job, ""):
            return
        if why_hopeless:
            self.hopeless[job] = why_hopeless
            self._host.wake(job, _NEWS_OF_A_WAIT)
        else:
            self.hopeless.clear()  # What has helped this job may have helped those that have no copy.
        self._news.set()

    async def run(self, link: Link) -> None:
        """Copies that should not be there go first, since one may be of a job that now runs elsewhere."""
        self._link, self._queue = link, WorkQueue()
        try:
            self._gated, self._offered = set(), self._next_offered()
            for key in sorted(link.keys(), key=lambda each: self._is_wanted(each, link.copy(each))):
                self.copy_changed(key)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._queue.run(self._work, _AT_ONCE))
                await self._keep_offering(link)
        finally:
            self._link = None

    # Which jobs are offered.

    async def _keep_offering(self, link: Link) -> NoReturn:
        nodes = len(link.nodes)
        while True:
            self._news.clear()
            if nodes < (nodes := len(link.nodes)):
                self.hopeless.clear()
            before, self._offered = self._offered, self._next_offered()
            if (len(before) == MOST_OFFERED) != (len(self._offered) == MOST_OFFERED):
                for each in self._wanted.values():  # Those with no copy have another reason now.
                    self._host.wake(each.job, _NEWS_OF_A_WAIT)
            for key in sorted((before ^ self._offered) | (self._offered - self._gated), key=self._rank):
                self._queue.add(key)
                if wanted := self._wanted.get(key):
                    self._host.wake(wanted.job, _NEWS_OF_A_WAIT)
            await await_news(self._news, _AFTER_A_REFUSAL if self.hopeless else None)
            await asyncio.sleep(_TO_GATHER)

    def _rank(self, key: Key) -> tuple[object, ...]:
        wanted = self._wanted.get(key)
        return (1, wanted.job in self.hopeless, *wanted.order, key.namespace, key.name) if wanted else (0,)

    def _next_offered(self) -> set[Key]:
        """The first of each LocalQueue, then the second of each, so that no backlog shuts out another."""
        asking = {key: each for key, each in self._wanted.items() if self.cluster in each.state.offered_to}
        self.hopeless = {e.job: self.hopeless[e.job] for e in asking.values() if e.job in self.hopeless}
        seen, places = Counter[tuple[str, str]](), {}
        for key in sorted(asking, key=self._rank):
            seen[queue := (key.namespace, asking[key].queue)] += 1
            places[key] = seen[queue]
        return set(sorted(places, key=places.__getitem__)[:MOST_OFFERED])

    # One copy.

    def _is_wanted(self, key: Key, copy: Copy | None) -> bool:
        wanted, job = self._wanted.get(key), self._cached_job(key)
        if not (copy and wanted and job):
            return False
        if not wanted.job == job.metadata.uid == copy.meta.labels.get(COPY_OF):
            return False
        here = self.cluster, copy.meta.uid
        if run := wanted.state.run:
            return (run.cluster, run.copy) == here
        if here in ((each.cluster, each.copy) for each in wanted.state.former):
            # It has ended before it could be stopped, and stays until the job has that outcome.
            return not wanted.ended and copy.outcome(self._host.kinds[key.resource]) is not None
        waits = copy.is_gated and not (copy.has_lapsed or copy.meta.terminating)
        return waits and copy.is_made_from(job.metadata) and self._is_offered(key, wanted)

    def _is_offered(self, key: Key, wanted: Wanted) -> bool:
        return key in self._offered and self.cluster in wanted.state.offered_to

    async def _work(self, key: Key) -> None:
        assert self._link
        link, wanted = self._link, self._wanted.get(key)
        copy = link.copy(key)
        try:
            if copy and not self._is_wanted(key, copy):
                await self._remove(link, key, copy)
            elif copy and wanted:
                await self._update(link, key, copy, wanted)
            elif wanted and self._is_offered(key, wanted):
                await self._offer(link, key, wanted)
        except ApiError as error:
            if error.code not in (404, 409):
                raise
            self._queue.add_after(key, _AFTER_A_CONFLICT)

    async def _remove(self, link: Link, key: Key, copy: Copy) -> None:
        """In the foreground, so that it is there until its pods have gone."""
        meta = copy.meta
        if not meta.terminating:
            await link.api.delete(*key, meta.uid, foreground=not copy.is_gated and key.resource != POD)
            link.copies[key.resource].overlay_deletion(key.namespace, key.name, meta.uid)
        elif FINALIZER in meta.finalizers:
            await self._patch(link, key, copy, {"finalizers": [e for e in meta.finalizers if e != FINALIZER]})

    async def _update(self, link: Link, key: Key, copy: Copy, wanted: Wanted) -> None:
        job = self._cached_job(key)
        if not wanted.state.run:
            if copy.is_gated and (gate := self._gate(wanted)) != copy.meta.annotations[START_GATE]:
                await self._patch(link, key, copy, {"annotations": {START_GATE: gate}})
        elif copy.meta.terminating or wanted.ended or not job:
            return
        elif copy.is_gated and wanted.granted:
            for files in await self._files(key, copy.object):
                await give_files(link.api, files, key.resource, copy.meta)
            opened = {"annotations": {START_GATE: None}, "finalizers": [*copy.meta.finalizers, FINALIZER]}
            await self._patch(link, key, copy, opened)
        elif not (copy.is_gated or copy.is_made_from(job.metadata)):
            whole = await self._whole(key, wanted)
            if whole and version_of(whole.metadata) == wanted.state.paid_for:
                stored = await link.api.patch(*key, edits(key.resource, whole, copy), form=Patch.JSON)
                link.copies[key.resource].overlay(stored)

    async def _offer(self, link: Link, key: Key, wanted: Wanted) -> None:
        if not (job := await self._whole(key, wanted)):
            return
        if key.resource not in link.copies:
            self._note_hopeless(wanted.job, f"It does not serve {key.resource} in {key.resource.version}.")
            return
        if len(self._gated) >= MOST_OFFERED:
            return
        self._gated.add(key)
        try:
            for files in await self._files(key, job):
                await _try_files(link, files)
            manifest = new_copy(key.resource, job, wanted.queue, self.origin, self._gate(wanted))
            stored = await link.api.create(key.resource, manifest, {"fieldValidation": "Strict"})
            link.copies[key.resource].overlay(stored)
        except GanglineError as error:
            if isinstance(error, ApiError) and (error.transient or error.repeated):
                raise
            self._note_hopeless(wanted.job, f"It cannot be created there: {error}")
            self._queue.add_after(key, _AFTER_A_REFUSAL if isinstance(error, ApiError) else _NEWS_OF_A_WAIT)
        finally:
            if not link.copy(key):
                self._gated.discard(key)

    def _gate(self, wanted: Wanted) -> str:
        return MAY_PREEMPT if wanted.state.may_preempt_in == self.cluster else CLOSED

    async def _patch(self, link: Link, key: Key, copy: Copy, metadata: Manifest) -> None:
        patch = {"metadata": {**metadata, "resourceVersion": copy.meta.resource_version}}
        link.copies[key.resource].overlay(await link.api.patch(*key, patch))

    def _cached_job(self, key: Key) -> Any:
        return self._host.caches[key.resource].get(key.namespace, key.name)

    async def _whole(self, key: Key, wanted: Wanted) -> Object | None:
        """The job with all its spec. The cache has only a part of a pod."""
        job = await self._host.api.get(*key, Object) if key.resource == POD else self._cached_job(key)
        return job if job and job.metadata.uid == wanted.job else None

    async def _files(self, key: Key, job: Object) -> list[Manifest]:
        """The working folder that a builder has sent along with the job. Nothing else is ever copied."""
        found = []
        for name in sorted(files_of(job.spec(dict))):
            if not (files := await self._host.api.get(CONFIG_MAP, key.namespace, name, dict)):
                raise GanglineError(f"its files, in ConfigMap {name}, are missing")
            found.append(files)
        return found


async def _try_files(link: Link, files: Manifest) -> None:
    """They are made only where the job starts, and by then it is too late to choose another cluster."""
    metadata = {key: files["metadata"][key] for key in ("name", "namespace")}
    try:
        await link.api.create(CONFIG_MAP, {**files, "metadata": metadata}, {"dryRun": "All"})
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise
