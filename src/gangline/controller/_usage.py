"""Stores what the meter has counted, and tells the scheduler what the sums say of the past."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn

from msgspec.structs import replace

from gangline.controller._caches import Caches
from gangline.controller._feed import Feed
from gangline.controller._news import await_news
from gangline.history import usage
from gangline.history.api import DAY, DAY_LABEL, USAGE, Sums, day_of, start_of
from gangline.history.meter import Meter, Span
from gangline.kube import Api, ApiError
from gangline.model.errors import GanglineError
from gangline.model.objects import Object, to_manifest
from gangline.model.resources import NAMESPACE, POD
from gangline.scheduling import PastUse, Queue

log = logging.getLogger(__name__)

STORED_EVERY = 300
_AFTER_AN_ENDING = 30
_PAST_USE_EVERY = 10
_LONGEST_ARREARS = 31 * DAY
"""How far back a namespace that has no sums yet is charged for the jobs that are running."""
_HALF_LIVES = 8
"""Older use weighs less than a 256th."""


class UsageLog:
    def __init__(self, api: Api, caches: Callable[[], Caches], on_span: Callable[[Span], None]) -> None:
        self.meter = Meter(lambda job: caches()[POD].indexed(job), self._span_ended)
        self._api, self._caches, self._on_span = api, caches, on_span
        self._spans: defaultdict[str, list[Span]] = defaultdict(list)
        """By namespace, those that are over. Each stays until the stored sums are known to cover it."""
        self._records: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.queues_changed, self._ended = asyncio.Event(), asyncio.Event()
        self._storing = asyncio.Lock()
        self._days: dict[str, tuple[object, usage.Weighted]] = {}
        """What each past day adds to past use, with what that was worked out from."""

    def _span_ended(self, span: Span) -> None:
        self._spans[span.namespace].append(span)
        self._ended.set()
        self._on_span(span)

    def count_record(self, namespace: str, day: str) -> None:
        self._records[namespace][day] += 1
        self._ended.set()

    def can_store(self, namespace: str) -> bool:
        stored = self._caches()[NAMESPACE].get("", namespace)
        return USAGE in self._caches() and stored is not None and not stored.metadata.terminating

    async def run(self) -> NoReturn:
        all_due = 0.0
        while True:
            await asyncio.sleep(_AFTER_AN_ENDING)
            self._ended.clear()
            namespaces = {*self._spans, *self._records}
            if all_due <= (now := time.time()):
                namespaces.update(span.namespace for span in self.meter.spans(now))
                all_due = now + STORED_EVERY - _AFTER_AN_ENDING
            try:
                await self._store(namespaces)
            except GanglineError as error:
                log.warning("Cannot store the sums of use: %s", error)
                all_due = 0
            await await_news(self._ended, max(0, all_due - time.time()))

    async def keep_telling(self, feed: Feed) -> NoReturn:
        while True:
            feed.refresh_queues()
            counts = any(each.times.usage_half_life for each in feed.scheduler.queues.values())
            feed.set_past_use(await self.past_use(feed.scheduler.queues))
            await await_news(self.queues_changed, _PAST_USE_EVERY if counts else None)

    async def store_arrears(self, namespace: str) -> None:
        """What an outage has left uncounted must be stored before the last trace of its job goes."""
        long = [each for each in self._spans.get(namespace, ()) if each.end - each.start > STORED_EVERY]
        if (
            long
            and max(each.end for each in long)
            > _counted(self._stored()[namespace], time.time()) + STORED_EVERY
        ):
            await self._store({namespace})

    async def _store(self, namespaces: set[str]) -> None:
        if not namespaces:
            return
        async with self._storing:
            stored, now, failure = self._stored(), time.time(), None
            running = _by_namespace(self.meter.spans(now))
            ended = {each: list(self._spans.get(each, ())) for each in namespaces}
            for namespace in sorted(namespaces):
                try:
                    if self.can_store(namespace):
                        await self._add(
                            namespace, stored[namespace], running[namespace] + ended[namespace], now
                        )
                except ApiError as error:
                    if error.transient or error.code == 409:
                        failure = error
                        continue
                    log.warning("No sums of use for namespace %s: %s", namespace, error)
                self._records.pop(namespace, None)
                # What ended while this was written is kept. Its part before `now` has been counted.
                if later := self._spans.pop(namespace, [])[len(ended[namespace]) :]:
                    self._spans[namespace] = later
            if failure:
                raise failure

    async def _add(self, namespace: str, stored: Mapping[str, Object], spans: list[Span], now: float) -> None:
        changed = _with_spans(stored, spans, now)
        for day, count in self._records.get(namespace, {}).items():
            sums = changed.get(day) or (stored[day].spec(Sums) if day in stored else Sums())
            changed[day] = replace(sums, records=sums.records + count)
        for day, sums in sorted(changed.items()):
            await self.write(namespace, day, stored.get(day), sums)

    async def write(self, namespace: str, day: str, old: Object | None, sums: Sums) -> None:
        """Conflicts unless `old` is what is stored."""
        spec = {"rows": None, "records": None, **to_manifest(sums)}
        if old:
            patch = {"metadata": {"resourceVersion": old.metadata.resource_version}, "spec": spec}
            written = await self._api.patch(USAGE, namespace, old.metadata.name, patch)
        else:
            metadata = {"name": day, "namespace": namespace, "labels": {DAY_LABEL: day}}
            written = await self._api.create(USAGE, {"metadata": metadata, "spec": to_manifest(sums)})
        self._caches()[USAGE].overlay(written)

    def _stored(self) -> defaultdict[str, dict[str, Object]]:
        """By namespace and day."""
        found: defaultdict[str, dict[str, Object]] = defaultdict(dict)
        for each in self._caches()[USAGE]:
            found[each.metadata.namespace][each.metadata.name] = each
        return found

    async def past_use(self, queues: Mapping[str, Queue]) -> PastUse:
        """With the use that is not stored yet."""
        queues = {name: each for name, each in queues.items() if each.times.usage_half_life}
        if not queues:
            return PastUse()
        now, stored = time.time(), self._stored()
        first = day_of(now - _HALF_LIVES * max(each.times.usage_half_life or 0 for each in queues.values()))
        running = _by_namespace(self.meter.spans(now))
        days: defaultdict[str, dict[str, Object | Sums]] = defaultdict(dict)
        for namespace in {*stored, *running, *self._spans}:
            recent = _with_spans(stored[namespace], running[namespace] + self._spans.get(namespace, []), now)
            for day in (each for each in {*stored[namespace], *recent} if each >= first):
                days[day][namespace] = recent.get(day) or stored[namespace][day]
        known, self._days, parts = self._days, {}, []
        for day, sums_of in sorted(days.items()):
            as_of = min(now, start_of(day) + DAY)
            if (entry := known.get(day)) is None or entry[0] != (as_of, queues, sums_of):
                read = {key: e.spec(Sums) if isinstance(e, Object) else e for key, e in sums_of.items()}
                entry = (as_of, queues, sums_of), usage.weighted(day, read, queues, as_of)
                await asyncio.sleep(0)
            self._days[day] = entry
            parts.append((as_of, entry[1]))
        return usage.past_use(parts, queues, now)


def _by_namespace(spans: Iterable[Span]) -> defaultdict[str, list[Span]]:
    found = defaultdict(list)
    for span in spans:
        found[span.namespace].append(span)
    return found


def _counted(stored: Mapping[str, Object], now: float) -> float:
    latest_first = (stored[day].spec(Sums).through for day in sorted(stored, reverse=True))
    return next(filter(None, latest_first), now - _LONGEST_ARREARS)


def _with_spans(stored: Mapping[str, Object], spans: list[Span], now: float) -> dict[str, Sums]:
    if not spans:
        return {}
    counted = _counted(stored, now)
    days = {day: each.spec(Sums) for day, each in stored.items() if day >= day_of(counted)}
    return usage.with_spans(days, spans, counted, now)
