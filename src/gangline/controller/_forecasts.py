"""Runs the scheduler forward in the background, and stores when jobs will start."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from gangline.controller._caches import Caches
from gangline.controller._feed import Feed
from gangline.controller._news import await_news, give_way
from gangline.kube import Api, ApiError, Patch
from gangline.lifecycle.commands import PREDECESSORS
from gangline.lifecycle.record import Wait
from gangline.model.errors import GanglineError
from gangline.model.objects import Manifest, Meta, Object, to_manifest
from gangline.queues.forecasts import FORECAST, OF_WAITING_JOBS, ForecastSpec, ForecastStatus, short
from gangline.scheduling import Ask, Durations, Estimate, Forecast, Purpose, Refusal

log = logging.getLogger(__name__)

_REST = 25
"""Seconds of rest for each second of CPU time, which keeps it below a twentieth of a core."""
_TO_GATHER = 2
_LEAST_PAUSE = 10
_LOOK_AGAIN = 60
"""A job that outlasts its guess changes nothing that is watched."""
_WRITES_A_SECOND = 5
_QUESTIONS_KEPT = 600


class Forecasts:
    """`ask_of` gives what a manifest would ask for in a namespace and with a UID, or why it would not ask."""

    def __init__(self, api: Api, feed: Feed, ask_of: Callable[[Manifest, str, str], Ask | Wait]) -> None:
        self.news = asyncio.Event()
        self._api, self._feed, self._ask_of = api, feed, ask_of
        self._spent = 0.0
        self._is_drifting = False
        """Whether time alone may give it something to write."""

    async def run(self, caches: Caches, durations: Durations, took: Callable[[float], None]) -> NoReturn:
        not_before = 0.0
        while True:
            await await_news(self.news, _LOOK_AGAIN if self._is_drifting else None)
            if not _unanswered(caches):
                await asyncio.sleep(_TO_GATHER)
            self._spent, questions = 0, _unanswered(caches)
            try:
                if questions:
                    await self._answer(caches, questions[0], durations)
                if FORECAST in caches and time.time() >= not_before:
                    not_before = time.time() + _LEAST_PAUSE
                    await self._publish(caches, durations)
                    self._is_drifting |= await self._forget_questions(caches)
                else:
                    self.news.set()
            except Exception as error:
                self._is_drifting = True
                log.warning(
                    "Cannot store a Forecast: %s", error, exc_info=not isinstance(error, GanglineError)
                )
            took(self._spent)
            if questions[1:]:
                self.news.set()
            await asyncio.sleep(max(self._spent * _REST, 1 / _WRITES_A_SECOND))

    async def _forecast(self, durations: Durations, more: Sequence[Ask] = ()) -> Forecast:
        began, resumed = time.process_time(), time.time()
        forecast = Forecast(self._feed.scheduler, resumed, more)
        for _ in forecast.run(durations, [each.job for each in more] or None):
            self._spent += time.process_time() - began
            await give_way(time.time() - resumed)
            began, resumed = time.process_time(), time.time()
        return forecast

    async def _publish(self, caches: Caches, durations: Durations) -> None:
        now, waiting = time.time(), dict[str, list[Ask]]()
        with self._counted():
            for ask in self._waiting():
                waiting.setdefault(ask.namespace, []).append(ask)
        for meta in [each.metadata for each in caches[FORECAST] if each.metadata.name == OF_WAITING_JOBS]:
            if meta.namespace not in waiting:
                await self._api.delete(FORECAST, meta.namespace, meta.name, meta.uid)
        self._is_drifting = False
        if not waiting:
            return
        forecast = await self._forecast(durations)
        self._is_drifting = bool(forecast.estimates)
        for namespace, asks in sorted(waiting.items()):
            stored = caches[FORECAST].get(namespace, OF_WAITING_JOBS)
            with self._counted():
                status = _if_news(
                    stored.status(ForecastStatus) if stored else ForecastStatus(), asks, forecast, now
                )
            if status:
                await self._store(caches, namespace, OF_WAITING_JOBS, status, exists=bool(stored))
                await asyncio.sleep(1 / _WRITES_A_SECOND)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        began = time.process_time()
        yield
        self._spent += time.process_time() - began

    def _waiting(self) -> Iterator[Ask]:
        """Those that have been refused for now. Most jobs start at once, and must cost no write here."""
        scheduler = self._feed.scheduler
        for job in (each.job for each in self._feed.jobs.values() if each.pending and each.asks):
            ask, verdict = scheduler.asked(job), scheduler.verdict(job, restated=False)
            if ask and ask.purpose is Purpose.START and isinstance(verdict, Refusal) and not verdict.never:
                yield ask

    async def _answer(self, caches: Caches, question: Object, durations: Durations) -> None:
        """Whatever it holds, it gets an answer, or it would stay first in turn for ever."""
        meta, jobs = question.metadata, question.spec(ForecastSpec).jobs
        try:
            status = await self._try_out(meta, jobs, durations)
        except Exception as error:
            problem = f"Gangline cannot read it: {error!r:.300}."
            status = ForecastStatus(time.time(), obstacles=dict.fromkeys(map(str, range(len(jobs))), problem))
        await self._store(caches, meta.namespace, meta.name, status)

    async def _try_out(self, meta: Meta, jobs: Sequence[Manifest], durations: Durations) -> ForecastStatus:
        began, asks, obstacles, successors = time.process_time(), {}, {}, []
        for place, manifest in enumerate(jobs):
            match self._ask_of(manifest, meta.namespace, f"{meta.uid}-{place:02}"):
                case Ask() as ask:
                    asks[ask.job] = str(place), ask
                case Wait(reason, hopeless=False) if reason == PREDECESSORS:
                    successors.append(str(place))
                case Wait(message=message):
                    obstacles[str(place)] = message
        self._spent += time.process_time() - began
        if not asks:
            return ForecastStatus(time.time(), obstacles=obstacles, successors=tuple(successors))
        forecast = await self._forecast(durations, [ask for _, ask in asks.values()])
        obstacles |= {asks[job][0]: str(each) for job, each in forecast.hopeless.items() if job in asks}
        estimates = {asks[job][0]: _told(each) for job, each in forecast.estimates.items() if job in asks}
        return ForecastStatus(time.time(), estimates, forecast.unknown, obstacles, tuple(successors))

    async def _store(
        self, caches: Caches, namespace: str, name: str, status: ForecastStatus, exists: bool = True
    ) -> None:
        try:
            if not exists:
                await self._api.create(FORECAST, {"metadata": {"name": name, "namespace": namespace}})
            patch = [{"op": "add", "path": "/status", "value": to_manifest(status)}]
            written = await self._api.patch(
                FORECAST, namespace, name, patch, form=Patch.JSON, subresource="status"
            )
            caches[FORECAST].overlay(written)
        except ApiError as error:
            if error.code not in (403, 404, 409):  # One namespace that is going must not stop the others'.
                raise

    async def _forget_questions(self, caches: Caches) -> bool:
        """A client deletes its own, unless it is killed. Returns whether there were any."""
        questions = [each.metadata for each in caches[FORECAST] if each.metadata.name != OF_WAITING_JOBS]
        for meta in (each for each in questions if each.created < time.time() - _QUESTIONS_KEPT):
            await self._api.delete(FORECAST, meta.namespace, meta.name, meta.uid)
        return bool(questions)


def _if_news(
    old: ForecastStatus, asks: Sequence[Ask], forecast: Forecast, now: float
) -> ForecastStatus | None:
    found = {short(e.job): _told(each) for e in asks if (each := forecast.estimates.get(e.job))}
    unknown = [each for each in asks if short(each.job) not in found]
    status = ForecastStatus(now, found, forecast.unknown if unknown else None)
    untold = (each.since > old.as_of or short(each.job) in old.estimates for each in unknown)
    return status if old.is_outdated_by(status) or any(untold) else None


def _unanswered(caches: Caches) -> list[Object]:
    """First those of the namespace that has asked least, so that no tenant's flood delays another."""
    questions = [each for each in caches[FORECAST] if each.metadata.name != OF_WAITING_JOBS]
    counts = Counter(each.metadata.namespace for each in questions)
    unanswered = (each for each in questions if not each.status(ForecastStatus).as_of)
    return sorted(unanswered, key=lambda each: (counts[each.metadata.namespace], each.metadata.created))


def _told(estimate: Estimate) -> Estimate:
    times = (each and math.ceil(each) for each in (estimate.expected, estimate.latest))
    return Estimate(next(times), next(times), tuple(map(short, estimate.waits_for)))
