"""Wires the parts together: starts them in order, and passes each change to those that it concerns."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Coroutine, Hashable, Iterator, Sequence
from typing import Any

import aiohttp
from msgspec import Struct

from gangline.controller._archive import Archive
from gangline.controller._caches import Caches
from gangline.controller._dead_nodes import DeadNodes
from gangline.controller._dry_run import DryRunLog
from gangline.controller._executor import Executor
from gangline.controller._extension import CheckController, Extensions, Host
from gangline.controller._feed import QUEUE_CONFIG, Feed
from gangline.controller._forecasts import Forecasts
from gangline.controller._gauges import Gauges
from gangline.controller._idleness import IdleJobs
from gangline.controller._last_words import LastWords
from gangline.controller._memos import Memos
from gangline.controller._metrics import Metrics
from gangline.controller._pacing import allowed_delay
from gangline.controller._pod_requests import PodRequests
from gangline.controller._quarantines import Quarantines
from gangline.controller._queue_statuses import QueueStatuses
from gangline.controller._reconciler import Reconciler
from gangline.controller._retention import expire
from gangline.controller._serving import pod_groups, servable, unrivalled
from gangline.controller._tracking import Key, Tracker
from gangline.controller._trial import trial_ask
from gangline.controller._usage import UsageLog
from gangline.controller._world import CachedWorld, Lookups
from gangline.health.api import NODE_HEALTH
from gangline.history.api import USAGE
from gangline.kinds import KINDS
from gangline.kinds.array.api import JOB_ARRAY
from gangline.kube import Api, ApiError, WorkQueue
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind, Kind
from gangline.lifecycle.record import Record, Wait
from gangline.lifecycle.world import Settings
from gangline.model.actions import Rejection
from gangline.model.association import index_keys
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Meta
from gangline.model.pods import Pod
from gangline.model.resources import EVENT, NODE, POD, Resource
from gangline.queues.api import LOCAL_QUEUE, WORKLOAD
from gangline.queues.forecasts import FORECAST
from gangline.queues.provisioning import REQUEST_CONFIG
from gangline.queues.quota_trees import QUOTA_SUBTREE
from gangline.queues.reservations import RESERVATION
from gangline.scheduling import Ask, Rules, Scheduler

log = logging.getLogger(__name__)

_JOBS_AT_ONCE = 16
_FIRST_LOOKS = 20
"""Seconds for which a start waits for jobs whose first step has failed, since one may be owed its room."""
_BEAR_ON_QUEUES = {
    *QUEUE_CONFIG,
    LOCAL_QUEUE,
    WORKLOAD,
    POD,
    RESERVATION,
    NODE,
    REQUEST_CONFIG,
    QUOTA_SUBTREE,
}
_BEAR_ON_STARTS = {*QUEUE_CONFIG, WORKLOAD, RESERVATION, FORECAST}


class Options(Struct, frozen=True):
    settings: Settings = Settings()
    rules: Rules = Rules()
    kinds: Sequence[Kind] = KINDS
    in_cluster: bool = False
    """Whether pods can be reached by their own addresses."""
    dry_run: bool = False
    history_days: int = 30
    prometheus: str = ""
    """The URL of one that has DCGM's metrics."""
    kinds_named: bool = False
    """Whether an administrator has chosen the kinds, which are then served whoever else runs."""
    check_controllers: Sequence[CheckController] = ()


class Controller:
    def __init__(self, api: Api, options: Options) -> None:
        self.ready = asyncio.Event()
        """Set once every job that may want room has been looked at, after which room is given out."""
        self._api = api
        self._options = options
        self._queue: WorkQueue[Key] = WorkQueue()
        self._tracker = Tracker(self._topic_changed)
        self._memos = Memos()
        self._feed = Feed(
            Scheduler(options.rules, self._placement_failed), lambda: self._caches, options.settings
        )
        self._usage = UsageLog(api, lambda: self._caches, lambda span: self.metrics.span_ended(span))
        gauges = Gauges(self._feed, lambda: self._caches.stores if self.ready.is_set() else None)
        self.metrics: Metrics = Metrics(gauges, self._usage.meter)
        self._archive = Archive(api, lambda: self._caches, self._usage, self._tracker.changed)
        self._forecasts = Forecasts(api, self._feed, self._trial_ask)
        self._idle_jobs = IdleJobs(options.prometheus, self._uses_gpus, self._tracker.changed)
        self._feed.on_reservations = lambda: self._tracker.changed(RESERVATION)
        self._feed.on_record = self._record_changed
        api.on_answer = lambda method, code: self.metrics.requests.labels(method, code).inc()
        self._dead_nodes = DeadNodes()
        self._last_words = LastWords(api, self._wake)
        self._quarantines = Quarantines(lambda job: self._caches[POD].indexed(job))
        self._kinds: dict[Resource, Kind] = {}
        self._keys: dict[str, Key] = {}
        self._unseen: set[Key] = set()
        self._patient_until = 0.0
        self._started = False
        self._queue_statuses = QueueStatuses()

    async def run(self) -> None:
        """Until it is cancelled."""
        self._kinds = await servable(self._api, self._options.kinds)
        if missing := {str(kind.resource) for kind in self._options.kinds} - set(map(str, self._kinds)):
            log.warning("Not serving %s: their CRDs are not installed", ", ".join(sorted(missing)))
        if not self._options.kinds_named and not self._options.dry_run:
            self._kinds = await unrivalled(self._api, self._kinds)
        children = [EVENT, *(each for kind in self._kinds.values() for each in kind.watches)]
        children += await pod_groups(self._api, self._options.settings.gang_scheduler)
        self._caches = Caches(
            self._api, self._kinds.values(), children, self._changed, self._arrived, (USAGE, FORECAST)
        )
        self._executor = Executor(self._api, self._caches)
        host = Host(self._api, self._caches, self._executor, self._kinds, self._wake)
        self._extensions = Extensions(host, self._options.check_controllers)
        direct = (
            aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) if self._options.in_cluster else None
        )
        async with direct or contextlib.nullcontext(), asyncio.TaskGroup() as tasks:
            tasks.create_task(self._last_words.run())
            self._pod_requests = PodRequests(self._api, direct, tasks, self._tracker.changed)
            self._lookups = Lookups(
                self._pod_requests.response,
                self._last_words.completed,
                self._archive.past_jobs.latest,
                lambda job: self._idle_jobs.idle.get(job),
            )
            self._reconciler = Reconciler(
                host,
                jobs=self._keys,
                queue=self._queue,
                tracker=self._tracker,
                memos=self._memos,
                feed=self._feed,
                extensions=self._extensions,
                pod_requests=self._pod_requests,
                metrics=self.metrics,
                world=self._world,
                dry_run=DryRunLog() if self._options.dry_run else None,
            )
            await self._caches.start(tasks)
            self._feed.refresh_queues()
            self._usage.meter.catch_up(time.time(), self._caches[POD])
            self._feed.set_past_use(await self._usage.past_use(self._feed.scheduler.queues))
            self._find_pods()
            self._unseen = {key for uid, key in self._keys.items() if not self._wants_nothing(uid)}
            for key in sorted(self._keys.values(), key=lambda each: each not in self._unseen):
                self._queue.add(key)
            self._started, self._patient_until = True, time.time() + _FIRST_LOOKS
            tasks.create_task(self._queue.run(self._work, _JOBS_AT_ONCE))
            if self._unseen:
                await self.ready.wait()  # Or a job that happened to be read early would jump the line.
            self.ready.set()
            log.info("Serving %s", ", ".join(sorted({each.kind for each in self._kinds})))
            for each in () if self._options.dry_run else self._background_tasks():
                tasks.create_task(each)
            await self._feed.run(self._wake, self.metrics.decisions.labels("line").observe)

    def _background_tasks(self) -> Iterator[Coroutine[Any, Any, None]]:
        """All that writes outside jobs' decisions."""
        caches, feed, executor = self._caches, self._feed, self._executor
        yield self._queue_statuses.run(caches, feed, executor)
        yield self._quarantines.run(caches, executor)
        yield self._archive.run(list(self._kinds))
        yield self._usage.run()
        yield self._usage.keep_telling(feed)
        yield expire(self._api, caches, self._usage, self._options.history_days)
        yield self._forecasts.run(
            caches, self._archive.durations, self.metrics.decisions.labels("forecast").observe
        )
        yield self._idle_jobs.run(caches, feed)
        yield self._extensions.run()
        if self._options.settings.force_delete:
            yield self._dead_nodes.run(caches, executor)

    def _arrived(self, resource: Resource) -> None:
        self._tracker.changed(resource)
        self._queue_statuses.news.set()

    def _wants_nothing(self, job: str) -> bool:
        """Whether it was last known to hold all that it wants, and so has no place in any line to lose."""
        queued = self._feed.jobs.get(job)
        return queued is not None and not (queued.pending or queued.asks or queued.in_checks)

    def _wake(self, job: str, within: float = 0) -> None:
        if key := self._keys.get(job):
            self._enqueue(key, within)

    def _topic_changed(self, reader: Key, topic: Hashable, within: float) -> None:
        self._memos.changed(reader, topic)
        self._enqueue(reader, within)

    def _enqueue(self, key: Key, within: float) -> None:
        if within:
            self._queue.add_after(key, within)
        else:
            self._queue.add(key)

    def _record_changed(self, workload: Meta, old: Record | None, new: Record | None) -> None:
        self.metrics.changed(workload, old, new)
        self._quarantines.record_changed(workload, old, new)
        self._extensions.record_changed(workload, new)

    def _tell_background_tasks(self, resource: Resource, old: Any, new: Any) -> None:
        self._extensions.changed(resource, old, new)
        if resource in _BEAR_ON_QUEUES:
            self._queue_statuses.news.set()
        if new and resource in self._kinds:
            self._archive.job_changed(self._kinds[resource], new)
        if resource in _BEAR_ON_STARTS:
            self._forecasts.news.set()
        if resource in QUEUE_CONFIG and not (old and new and old.raw_spec == new.raw_spec):
            self._usage.queues_changed.set()
            self._idle_jobs.queues_changed.set()
        elif resource == POD:
            self._dead_nodes.pod_changed(old, new)
            self._last_words.pod_changed(old, new)
            self._usage.meter.pod_changed(new or old, time.time())
            if self._started:
                self._usage.meter.note_orphan(new or old, bool(new), time.time())
        elif resource == WORKLOAD:
            self._archive.workload_changed(old, new, starting=not self._started)
        elif resource == JOB_ARRAY:
            self._archive.array_changed(old, new)
        elif resource == NODE and new and not new.ready:
            self._dead_nodes.node_failed(new.metadata.name)
        elif resource == NODE_HEALTH:
            self._quarantines.news.set()

    def _changed(self, resource: Resource, old: Any, new: Any) -> None:
        noticed = self._feed.take(resource, old, new)
        self._tell_background_tasks(resource, old, new)
        if not noticed:
            return
        meta = (new or old).metadata
        key = resource, meta.namespace, meta.name
        uids = {uid for each in (old, new) if each for uid in index_keys(each.metadata)}
        topics = key, (resource, meta.namespace), *((uid, resource) for uid in uids)
        self._tracker.changed(*topics, within=allowed_delay(old, new, self._reconciler.backlog))
        if resource == QUOTA_SUBTREE:
            self._tracker.changed(resource)
        elif resource == LOCAL_QUEUE and self._started and not old:
            self._find_pods(meta.namespace)
        elif resource == WORKLOAD and self._started and not old and (owner := meta.controller):
            if POD.names(owner) and owner.uid not in self._keys:  # A former leader's write has landed late.
                self._find_pods(meta.namespace)
            self._wake(owner.uid)
        if resource in self._kinds and (resource != POD or meta.uid in self._keys or self._is_job(new)):
            self._job_changed(meta.uid, key, exists=bool(new))

    def _job_changed(self, uid: str, key: Key, exists: bool) -> None:
        if exists:
            self._keys[uid] = key
        else:
            self._keys.pop(uid, None)
            self._reconciler.forget(uid, key)
        if self._started:
            self._queue.add(key)

    def _is_job(self, pod: Pod | None) -> bool:
        """Few pods are, and the others must cost no memory here."""
        return bool(
            pod and self._started and self._caches.job(self._kinds[POD], pod.metadata.namespace, pod.name)
        )

    def _find_pods(self, namespace: str | None = None) -> None:
        """Those that are jobs, which depends on their namespace's queues too."""
        if POD not in self._kinds:
            return
        pods = self._caches[POD] if namespace is None else self._caches[POD].in_namespace(namespace)
        for meta in (pod.metadata for pod in pods):
            if self._caches.job(self._kinds[POD], meta.namespace, meta.name):
                self._job_changed(meta.uid, (POD, meta.namespace, meta.name), exists=True)

    async def _work(self, key: Key) -> None:
        stored = self._caches[key[0]].get(*key[1:])
        if stored and stored.metadata.uid in self._feed.scheduler.grants:
            if self._last_words.holds_up(stored.metadata.uid):
                return
        seen = True
        try:
            await self._reconciler.reconcile(key)
        except ApiError:
            seen = time.time() >= self._patient_until
            raise
        finally:
            if seen:
                self._unseen.discard(key)
            if not self._unseen:
                self.ready.set()

    def _world(self, rejections: Sequence[Rejection] = ()) -> CachedWorld:
        parts = self._options.settings, self._feed, self._caches, self._kinds.values()
        return CachedWorld(*parts, rejections, self._lookups)

    def _trial_ask(self, manifest: Manifest, namespace: str, uid: str) -> Ask | Wait:
        return trial_ask(manifest, namespace, uid, self._kinds.values(), self._world())

    async def _uses_gpus(self, uid: str) -> bool | None:
        """By the job's own word."""
        if not (key := self._keys.get(uid)) or not isinstance(kind := self._kinds[key[0]], JobKind):
            return None
        with contextlib.suppress(Invalid):
            job = self._caches.job(kind, *key[1:])
            if job and (request := kind.activity_request(Job.of(key[0], job, self._world()))):
                response = await self._pod_requests.once(request)
                return kind.uses_gpus(response.body) if response.code == 200 else None
        return None

    def _placement_failed(self, ask: Ask, error: Exception) -> None:
        self.metrics.job_failed("placement", ask.namespace, ask.name, error)
