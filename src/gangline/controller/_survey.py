"""What the controller would make of a cluster now, by its own code and with no write."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from gangline.controller._caches import Caches, discover
from gangline.controller._feed import Feed
from gangline.controller._serving import servable, shares_grant
from gangline.controller._world import CachedWorld
from gangline.kinds import CONTEXT, KINDS
from gangline.kinds.pods.roles import Role, role_of
from gangline.kube import Api
from gangline.lifecycle.decide import Decision, decide
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.world import Settings
from gangline.model.errors import GanglineError
from gangline.model.objects import Object
from gangline.model.pods import Pod
from gangline.model.resources import NODE, POD, Resource
from gangline.queues.api import WORKLOAD
from gangline.scheduling import Refusal, Rules, Scheduler, SchedulerView

_PATIENCE = 1e9


class Survey:
    """Needs rights to read the whole cluster."""

    def __init__(self, api: Api, kinds: dict[Resource, Kind], on_change: Callable[[], None]) -> None:
        self.feed = Feed(Scheduler(Rules(hold_delay=_PATIENCE)), lambda: self.caches, Settings())
        self.caches = Caches(api, kinds.values(), (), self._take, lambda resource: None)
        self.kinds = kinds
        self._on_change = on_change
        self._asked: dict[str, object] = {}
        """What each job's ask was worked out from. None once it must be worked out again."""

    @classmethod
    async def of(cls, api: Api) -> "Survey":
        return await cls(api, await servable(api, KINDS), lambda: None)._filled()

    @classmethod
    async def watched(cls, api: Api, tasks: asyncio.TaskGroup, on_change: Callable[[], None]) -> "Survey":
        """One that stays current for as long as `tasks` runs."""
        survey = cls(api, await servable(api, KINDS), on_change)
        # A watch that is refused tries again for ever, so find out first whether the user may read.
        for resource in await discover(
            api, [*survey.kinds, *(each for kind in KINDS for each in kind.reads), *CONTEXT]
        ):
            await api.request("GET", resource.path(), query={"limit": "1"})
        await survey.caches.start(tasks)
        return await survey._filled()

    async def _filled(self) -> "Survey":
        await self.caches.fill_once(each for kind in self.kinds.values() for each in kind.watches)
        self.feed.refresh_queues()
        return self

    def _take(self, resource: Resource, old: Any, new: Any) -> None:
        noticed, owner = self.feed.take(resource, old, new), (new or old).metadata.controller
        if resource == WORKLOAD:
            if owner and owner.uid in self._asked:
                self._asked[owner.uid] = None
        elif noticed and resource not in (POD, NODE) and resource not in self.kinds:
            self._asked = dict.fromkeys(self._asked)
        self._on_change()

    @property
    def workloads(self) -> list[Object]:
        return list(self.caches[WORKLOAD])

    def jobs(self) -> Iterator[tuple[Kind, Object]]:
        for resource, kind in self.kinds.items():
            for meta in (each.metadata for each in self.caches[resource]):
                job = self.caches.job(kind, meta.namespace, meta.name)
                if job and not shares_grant(job, self.kinds.values()):
                    yield kind, job

    def decide(self, kind: Kind, job: Object) -> Decision:
        return decide(kind, job, self.world())

    def role_of(self, pod: Pod) -> Role:
        return role_of(pod, self.world())

    def world(self) -> CachedWorld:
        return CachedWorld(Settings(), self.feed, self.caches, self.kinds.values())

    def answers(self) -> SchedulerView:
        """The scheduler, once it has been asked by every job that waits for room."""
        self.feed.refresh_queues()
        asked, self._asked = self._asked, {}
        for uid in asked:
            # Room that was promised here last time may in fact have gone to another job.
            if not isinstance(self.feed.scheduler.verdict(uid), Refusal):
                self.feed.ask(uid, None)
                asked[uid] = None
        for kind, job in self.jobs():
            if (queued := self.feed.jobs.get(uid := job.metadata.uid)) and queued.asks:
                self._asked[uid] = job.metadata.resource_version, queued
                if asked.pop(uid, None) != self._asked[uid]:
                    self._ask(kind, job, queued.is_held_for)
        for uid in asked:
            self.feed.ask(uid, None)
        self.feed.scheduler.run_pass(time.time())
        return self.feed.scheduler

    def _ask(self, kind: Kind, job: Object, is_held_for: bool) -> None:
        with contextlib.suppress(GanglineError):  # Its stored reason then stands.
            decision = self.decide(kind, job)
            ask = decision.ask
            # The controller's own patience is not known here, but whom it holds room for is.
            ask = replace(ask, since=ask.since - 2 * _PATIENCE) if ask and is_held_for else ask
            self.feed.ask(job.metadata.uid, ask, decision.nomination)
