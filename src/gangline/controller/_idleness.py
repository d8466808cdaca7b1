"""Which jobs' GPUs are idle, by DCGM's metrics in Prometheus and by what the jobs themselves say.

No data means not idle. Nothing here is stored, so after a restart or a gap the count begins again.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import NoReturn

import aiohttp
import msgspec
from msgspec import Struct

from gangline.controller._caches import Caches
from gangline.controller._feed import Feed
from gangline.controller._news import await_news
from gangline.lifecycle.world import Idleness
from gangline.model.pods import Pod
from gangline.model.quantities import gpu_count
from gangline.model.resources import POD
from gangline.scheduling import SchedulerView

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 60
_SAMPLES_APART = 60
"""At most. dcgm-exporter's are 30 s apart, and Prometheus scrapes each minute unless told otherwise."""
_TIMEOUT = aiohttp.ClientTimeout(total=15)
_AT_ONCE = 16
# Without `honorLabels`, `pod` is the exporter's own. A MIG slice has only the second metric.
_QUERY = (
    "max by (namespace, pod, exported_namespace, exported_pod) (max_over_time(DCGM_FI_DEV_GPU_UTIL[{0}s])"
    " or floor(100 * max_over_time(DCGM_FI_PROF_GR_ENGINE_ACTIVE[{0}s])))"
)


class _Series(Struct):
    metric: dict[str, str]
    value: tuple[float, str]


class _Result(Struct):
    result: list[_Series]


class _Answer(Struct):
    data: _Result


class IdleJobs:
    """`asks_itself` gives whether a job says that it uses its GPUs, or None."""

    def __init__(
        self,
        prometheus: str,
        asks_itself: Callable[[str], Awaitable[bool | None]],
        on_news: Callable[[Hashable], None],
    ) -> None:
        self.idle: dict[str, Idleness] = {}
        self.queues_changed = asyncio.Event()
        self._prometheus, self._asks_itself, self._on_news = prometheus.rstrip("/"), asks_itself, on_news
        self._since: dict[tuple[str, int], float] = {}
        """By job and attempt."""

    async def run(self, caches: Caches, feed: Feed) -> NoReturn:
        scheduler, last = feed.scheduler, time.time()
        while True:
            feed.refresh_queues()
            timeouts = {k: timeout for k, v in scheduler.queues.items() if (timeout := v.times.idle_timeout)}
            # It reaches back to the last look, so that no burst of work falls between two.
            window = min(time.time() - last, 3600) + min([_SAMPLES_APART, *timeouts.values()])
            last = time.time()
            await self._look(caches, scheduler, timeouts, window)
            pause = min([_LONGEST_PAUSE, *(each / 4 for each in timeouts.values())])
            await await_news(self.queues_changed, pause if timeouts else None)
            last = last if timeouts else time.time()

    async def _look(
        self, caches: Caches, scheduler: SchedulerView, timeouts: Mapping[str, int], window: float
    ) -> None:
        busy, turns = await self._busy_pods(window) if timeouts else {}, asyncio.Semaphore(_AT_ONCE)

        async def is_idle(job: str) -> bool:
            pods: list[Pod] = [e for e in caches[POD].indexed(job) if gpu_count(e.requests) and not e.ended]
            measured = [busy.get((each.metadata.namespace, each.name)) for each in pods]
            if not pods or any(measured) or not all(each.running for each in pods):
                return False
            async with turns:
                return None not in measured or await self._asks_itself(job) is False

        grants = [each for each in scheduler.grants.values() if each.queue in timeouts]
        found = await asyncio.gather(*(is_idle(each.job) for each in grants))
        now, since, before = time.time(), self._since, self.idle
        self._since, self.idle = {}, {}
        for grant in (grant for grant, idle in zip(grants, found, strict=True) if idle):
            began = self._since[grant.job, grant.attempt] = since.get((grant.job, grant.attempt), now)
            if now - began >= timeouts[grant.queue]:
                self.idle[grant.job] = before.get(grant.job) or Idleness(now, timeouts[grant.queue])
        for job in before.keys() ^ self.idle.keys():
            self._on_news((Idleness, job))

    async def _busy_pods(self, window: float) -> dict[tuple[str, str], bool]:
        """For each pod of which there is data, whether any of its GPUs did anything in so many seconds."""
        if not self._prometheus:
            return {}
        query = {"query": _QUERY.format(int(window) + 1)}
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT, raise_for_status=True) as session,
                session.get(f"{self._prometheus}/api/v1/query", params=query) as reply,
            ):
                answer = msgspec.json.decode(await reply.read(), type=_Answer)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
            # An error's own text may repeat a password from the URL.
            cause = getattr(error, "status", None) or type(error).__name__
            log.warning("Prometheus does not say which GPUs are idle: %s", cause)
            return {}
        busy: dict[tuple[str, str], bool] = {}
        for each in answer.data.result:
            namespace, pod = (
                each.metric.get(f"exported_{key}") or each.metric.get(key, "") for key in ("namespace", "pod")
            )
            busy[namespace, pod] = busy.get((namespace, pod), False) or each.value[1] != "0"
        return busy
