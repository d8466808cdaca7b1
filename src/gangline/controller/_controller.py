"""The loop for each job: read the caches, decide, store the record, and then do the rest."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from typing import Any

import aiohttp
from msgspec import Struct

from gangline.controller._archive import Archive
from gangline.controller._caches import Caches
from gangline.controller._dead_nodes import DeadNodes
from gangline.controller._dry_run import DryRunLog
from gangline.controller._executor import Executor, Stale
from gangline.controller._extension import CheckController, Extensions, Host
from gangline.controller._feed import QUEUE_CONFIG, Feed
from gangline.controller._forecasts import Forecasts
from gangline.controller._gauges import Gauges
from gangline.controller._idleness import IdleJobs
from gangline.controller._last_words import LastWords
from gangline.controller._metrics import Metrics
from gangline.controller._pacing import Pace, allowed_delay
from gangline.controller._pod_requests import PodRequests
from gangline.controller._quarantines import Quarantines
from gangline.controller._queue_statuses import QueueStatuses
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
from gangline.kube import Api, ApiError, LeaseLost, WorkQueue
from gangline.lifecycle.decide import Decision, decide
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind, Kind
from gangline.lifecycle.record import RECORD_ANNOTATION, Record, Wait
from gangline.lifecycle.world import Settings
from gangline.model.actions import Action, Create, Effect, EmitEvent, PodRequest, RequeueAt, SetStatus, Update
from gangline.model.association import index_keys
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Meta, Stored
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
_AFTER_STALE = 0.5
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
        self._tracker = Tracker(self._enqueue)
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
        self._dry_run = DryRunLog() if options.dry_run else None
        api.on_answer = lambda method, code: self.metrics.requests.labels(method, code).inc()
        self._dead_nodes = DeadNodes()
        self._last_words = LastWords(api, self._wake)
        self._quarantines = Quarantines(lambda job: self._caches[POD].indexed(job))
        self._kinds: dict[Resource, Kind] = {}
        self._keys: dict[str, Key] = {}
        self._paces: dict[Key, Pace] = {}
        self._unseen: set[Key] = set()
        self._patient_until = 0.0
        self._started = False
        self._queue_statuses = QueueStatuses()

    async def run(self) -> None:
        """Until it is cancelled."""
        self._kinds = await servable(self._api, self._options.kinds)
        if missing := {str(kind.resource) for kind in self._options.kinds} - set(map(str, self._kinds)):
            log.warning("Not serving %s: their CRDs are not installed", ", ".join(sorted(missing)))
        if not self._options.kinds_named and not self._dry_run:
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
                self._archive.latest,
                lambda job: self._idle_jobs.idle.get(job),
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
            if not self._dry_run:
                tasks.create_task(self._queue_statuses.run(self._caches, self._feed, self._executor))
                tasks.create_task(self._quarantines.run(self._caches, self._executor))
                tasks.create_task(self._archive.run(list(self._kinds)))
                tasks.create_task(self._usage.run())
                tasks.create_task(self._usage.keep_telling(self._feed))
                tasks.create_task(expire(self._api, self._caches, self._usage, self._options.history_days))
                took = self.metrics.decisions.labels("forecast").observe
                tasks.create_task(self._forecasts.run(self._caches, self._archive.durations, took))
                tasks.create_task(self._idle_jobs.run(self._caches, self._feed))
                tasks.create_task(self._extensions.run())
            if self._options.settings.force_delete and not self._dry_run:
                tasks.create_task(self._dead_nodes.run(self._caches, self._executor))
            await self._feed.run(self._wake, self.metrics.decisions.labels("line").observe)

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
        self._tracker.changed(*topics, within=allowed_delay(old, new, backlog=len(self._paces)))
        if resource == QUOTA_SUBTREE:
            self._tracker.changed(resource)
        elif resource == LOCAL_QUEUE and self._started and not old:
            self._find_pods(meta.namespace)
        elif resource == WORKLOAD and self._started and not old and (owner := meta.controller):
            if POD.names(owner) and owner.uid not in self._keys:  # A former leader's write has landed late.
                self._find_pods(meta.namespace)
            self._wake(owner.uid)
        if resource not in self._kinds or (
            resource == POD and meta.uid not in self._keys and not self._is_job(new)
        ):
            return
        if new:
            self._keys[meta.uid] = key
        else:
            self._forget(meta.uid, key)
        if self._started:
            self._queue.add(key)

    def _is_job(self, pod: Pod | None) -> bool:
        """Few pods are, and the others must cost no memory here."""
        return bool(
            pod and self._started and self._caches.job(self._kinds[POD], pod.metadata.namespace, pod.name)
        )

    def _find_pods(self, namespace: str | None = None) -> None:
        """Those that are jobs, which depends on their namespace's queues too."""
        for meta in (pod.metadata for pod in self._caches[POD]) if POD in self._kinds else ():
            if namespace in (None, meta.namespace) and self._caches.job(
                self._kinds[POD], meta.namespace, meta.name
            ):
                self._keys[meta.uid] = key = POD, meta.namespace, meta.name
                if self._started:
                    self._queue.add(key)

    def _forget(self, job: str, key: Key) -> None:
        self._keys.pop(job, None)
        self._paces.pop(key, None)
        self._feed.ask(job, None)

    async def _work(self, key: Key) -> None:
        stored = self._caches[key[0]].get(*key[1:])
        if stored and stored.metadata.uid in self._feed.scheduler.grants:
            if self._last_words.holds_up(stored.metadata.uid):
                return
        pace, seen = self._paces.pop(key, None) or Pace(), True
        try:
            if stored and pace.unconfirmed:
                await self._executor.resolve(pace.unconfirmed, stored.metadata.uid)
            if stored := self._caches[key[0]].get(*key[1:]):
                await self._carry_out(key, stored, self._decide(key, stored, pace), pace)
            else:
                self._tracker.set_reads(key, set())
                self._pod_requests.keep_polling(key, set())
        except (Stale, LeaseLost):
            self._queue.add_after(key, _AFTER_STALE)
        except ApiError:
            seen = time.time() >= self._patient_until
            raise
        finally:
            if stored and stored.metadata.uid in self._keys and not pace.idle:
                self._paces[key] = pace
            if seen:
                self._unseen.discard(key)
            if not self._unseen:
                self.ready.set()

    def _decide(self, key: Key, stored: Stored, pace: Pace) -> Decision:
        kind, world = self._kinds[key[0]], self._world(pace)
        try:
            kind = self._extensions.kind_for(kind, stored, world)
            if not (job := self._caches.job(kind, *key[1:])):
                return Decision()
            with self.metrics.decisions.labels("job").time():
                decision = decide(kind, job, world)
        except Exception:
            self._feed.ask(stored.metadata.uid, None)  # An offer that it cannot take must not block others.
            self.metrics.errors.labels("decision").inc()
            raise
        finally:
            self._tracker.set_reads(key, world.topics)
        if decision.error:
            self._count_error("decision", key[1], key[2], decision.error)
        return decision

    def _world(self, pace: Pace) -> CachedWorld:
        parts = self._options.settings, self._feed, self._caches, self._kinds.values()
        return CachedWorld(*parts, pace.rejections, self._lookups)

    def _trial_ask(self, manifest: Manifest, namespace: str, uid: str) -> Ask | Wait:
        return trial_ask(manifest, namespace, uid, self._kinds.values(), self._world(Pace()))

    async def _uses_gpus(self, uid: str) -> bool | None:
        """By the job's own word."""
        if not (key := self._keys.get(uid)) or not isinstance(kind := self._kinds[key[0]], JobKind):
            return None
        with contextlib.suppress(Invalid):
            job = self._caches.job(kind, *key[1:])
            if job and (request := kind.activity_request(Job.of(key[0], job, self._world(Pace())))):
                response = await self._pod_requests.once(request)
                return kind.uses_gpus(response.body) if response.code == 200 else None
        return None

    def _placement_failed(self, ask: Ask, error: Exception) -> None:
        self._count_error("placement", ask.namespace, ask.name, error)

    def _count_error(self, during: str, namespace: str, name: str, error: Exception) -> None:
        self.metrics.errors.labels(during).inc()
        log.error("The %s of %s/%s failed, and the job is refused", during, namespace, name, exc_info=error)

    async def _carry_out(self, key: Key, stored: Stored, decision: Decision, pace: Pace) -> None:
        job, now = stored.metadata.uid, time.time()
        if self._dry_run:
            self._dry_run.tell(key, decision)
            self._feed.pretend(job, decision)
            return
        if now < pace.backoff_until:
            self._queue.add_after(key, pace.backoff_until - now)
            return
        store = [decision.store] if decision.store else []
        actions = [*store, *(each for each in decision.effects if isinstance(each, Action))]
        actions = pace.without_minor(actions, now, backlog=len(self._paces))
        await self._executor.confirm(actions)
        if decision.dry_runs and (refused := (await self._executor.carry_out(decision.dry_runs)).rejections):
            pace.note(refused, True, now)  # The next decision sees them, and gives up its nomination.
            self._queue.add(key)
            return
        if decision.store and actions and actions[0] is decision.store:
            if not await self._store(key, stored, actions.pop(0), decision, pace):
                return
        elif job in self._keys:
            self._feed.ask(job, decision.ask, decision.nomination)

        self._pod_requests.keep_polling(
            key, {each for each in decision.effects if isinstance(each, PodRequest)}
        )
        refused = pace.still_refused(actions, now)
        result = await self._executor.carry_out(actions, refused, pace.unconfirmed)
        for rejection in result.rejections[len(refused) :]:
            log.warning("%s %s/%s: %s", key[0].kind, *key[1:], rejection.message)
        if pace.note(result.rejections, len(result.rejections) > len(refused), time.time()):
            self._queue.add(key)
        times = [each.at for each in decision.effects if isinstance(each, RequeueAt)]
        times += filter(None, (pace.retry_at, result.stale and time.time() + _AFTER_STALE))
        if times:
            self._queue.add_after(key, max(0, min(times) - time.time()) + 0.001)

    async def _store(self, key: Key, stored: Stored, write: Action, decision: Decision, pace: Pace) -> bool:
        assert isinstance(write, Create | Update)
        job, body = stored.metadata.uid, write.manifest if isinstance(write, Create) else write.patch
        self._feed.ask_on_storing(
            job, body["metadata"]["annotations"][RECORD_ANNOTATION], decision.ask, decision.nomination
        )
        try:
            await self._executor.do(write, {}, pace.unconfirmed)
        except ApiError as error:
            if error.transient:
                raise
            self._feed.ask(job, None)
            pace.backoff_until = pace.back_off(time.time())
            self._queue.add(key)
            message = f"The API server refused its Workload: {error}"
            log.warning("%s %s/%s: %s", key[0].kind, *key[1:], message)
            # With no record to tell of this, the job's own status and an Event must.
            event = EmitEvent(key[0], stored.metadata, "FailedCreate", message, warning=True)
            kind, status = self._kinds[key[0]], list[Effect]()
            if isinstance(write, Create) and (present := self._caches.job(kind, *key[1:])):
                status += kind.reject(Job.of(key[0], present, self._world(pace)), Invalid("", message))
            await self._executor.carry_out([event, *(each for each in status if isinstance(each, SetStatus))])
            return False
        self._feed.ask(job, *((decision.ask, decision.nomination) if job in self._keys else (None, None)))
        return True
