"""One job's turn in the work queue: read the caches, decide, store the record, and then do the rest."""

import logging
import time
from collections.abc import Callable, Container, Sequence

from gangline.controller._dry_run import DryRunLog
from gangline.controller._executor import Stale
from gangline.controller._extension import Extensions, Host
from gangline.controller._feed import Feed
from gangline.controller._memos import Memos
from gangline.controller._metrics import Metrics
from gangline.controller._pacing import Pace
from gangline.controller._pod_requests import PodRequests
from gangline.controller._tracking import Key, Tracker
from gangline.controller._world import CachedWorld
from gangline.kube import ApiError, LeaseLost, WorkQueue
from gangline.lifecycle.decide import Decision, decide
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import RECORD_ANNOTATION
from gangline.model.actions import (
    Action,
    Create,
    Effect,
    EmitEvent,
    PodRequest,
    Rejection,
    RequeueAt,
    SetStatus,
    Update,
)
from gangline.model.errors import Invalid
from gangline.model.objects import Stored

log = logging.getLogger(__name__)

_AFTER_STALE = 0.5


class Reconciler:
    def __init__(
        self,
        host: Host,
        *,
        jobs: Container[str],
        queue: WorkQueue[Key],
        tracker: Tracker,
        memos: Memos,
        feed: Feed,
        extensions: Extensions,
        pod_requests: PodRequests,
        metrics: Metrics,
        world: Callable[[Sequence[Rejection]], CachedWorld],
        dry_run: DryRunLog | None,
    ) -> None:
        """`jobs` has the UIDs of those that exist."""
        self._kinds, self._caches, self._executor = host.kinds, host.caches, host.executor
        self._jobs, self._queue, self._tracker, self._memos = jobs, queue, tracker, memos
        self._feed, self._extensions, self._pod_requests = feed, extensions, pod_requests
        self._metrics, self._world, self._dry_run = metrics, world, dry_run
        self._paces: dict[Key, Pace] = {}

    @property
    def backlog(self) -> int:
        """How many jobs have a write that is put off or refused."""
        return len(self._paces)

    def forget(self, job: str, key: Key) -> None:
        self._paces.pop(key, None)
        self._memos.take(key)
        self._feed.ask(job, None)

    async def reconcile(self, key: Key) -> None:
        """Raises `ApiError` if the work queue is to try again."""
        stored, pace = self._caches[key[0]].get(*key[1:]), self._paces.pop(key, None) or Pace()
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
        finally:
            if stored and stored.metadata.uid in self._jobs and not pace.idle:
                self._paces[key] = pace

    def _decide(self, key: Key, stored: Stored, pace: Pace) -> Decision:
        kind, world = self._kinds[key[0]], self._world(pace.rejections)
        world.memo = self._memos.take(key)
        try:
            kind = self._extensions.kind_for(kind, stored, world)
            if not (job := self._caches.job(kind, *key[1:])):
                return Decision()
            with self._metrics.decisions.labels("job").time():
                decision = decide(kind, job, world)
        except Exception:
            self._feed.ask(stored.metadata.uid, None)  # An offer that it cannot take must not block others.
            self._metrics.errors.labels("decision").inc()
            raise
        finally:
            self._tracker.set_reads(key, world.topics)
            memo, world.memo = world.memo, None  # It refers to the world, and a cycle is freed only late.
        is_at_rest = decision.record and not decision.store
        if memo and memo.topics <= world.topics and not is_at_rest:
            self._memos.keep(key, memo)
        if decision.error:
            self._metrics.job_failed("decision", key[1], key[2], decision.error)
        return decision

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
        actions = pace.without_minor(actions, now, self.backlog)
        await self._executor.confirm(actions)
        if decision.dry_runs and (refused := (await self._executor.carry_out(decision.dry_runs)).rejections):
            pace.note(refused, True, now)  # The next decision sees them, and gives up its nomination.
            self._queue.add(key)
            return
        if decision.store and actions and actions[0] is decision.store:
            if not await self._store(key, stored, actions.pop(0), decision, pace):
                return
        elif job in self._jobs:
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
                status += kind.reject(
                    Job.of(key[0], present, self._world(pace.rejections)), Invalid("", message)
                )
            await self._executor.carry_out([event, *(each for each in status if isinstance(each, SetStatus))])
            return False
        self._feed.ask(job, *((decision.ask, decision.nomination) if job in self._jobs else (None, None)))
        return True
