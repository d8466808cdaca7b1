"""Keeping the queues' statuses current, a little behind the jobs so that a burst costs few writes."""

import asyncio
import logging
import time
from collections.abc import Iterator
from typing import NoReturn

from gangline.controller._caches import Caches
from gangline.controller._executor import Executor
from gangline.controller._feed import Feed
from gangline.controller._news import await_news
from gangline.model.actions import Action, SetStatus, Update
from gangline.model.errors import GanglineError
from gangline.model.objects import timestamp, to_manifest
from gangline.queues import api
from gangline.queues.checks import ADMISSION_CHECK
from gangline.queues.lines import LINE, lines
from gangline.queues.provisioning import REQUEST, REQUEST_CONFIG, check_statuses
from gangline.queues.quota_trees import QUOTA_SUBTREE, subtree_statuses
from gangline.queues.reservations import RESERVATION, ReservationStatus
from gangline.queues.status import statuses

log = logging.getLogger(__name__)

_PAUSE = 1.0
_LINES_A_ROUND = 5
_PLACES_A_SECOND = 200
"""A long line is a large write, and so is stored less often."""


class QueueStatuses:
    def __init__(self) -> None:
        self.news = asyncio.Event()
        self._not_before: dict[str, float] = {}
        """When the line of each LocalQueue may next be stored."""

    async def run(self, caches: Caches, feed: Feed, executor: Executor) -> NoReturn:
        while True:
            await await_news(self.news, None)
            feed.refresh_queues()
            queues = caches[api.CLUSTER_QUEUE], caches[api.LOCAL_QUEUE], caches[api.COHORT]
            now = time.time()
            try:
                writes: list[Action] = [
                    *subtree_statuses(caches[QUOTA_SUBTREE], feed.quota_tree, feed.scheduler.used, now)
                ]
                if REQUEST_CONFIG in caches:
                    writes += check_statuses(
                        caches[ADMISSION_CHECK], caches[REQUEST_CONFIG], REQUEST in caches, now
                    )
                if len(queues[0]) or len(queues[1]) or len(caches[RESERVATION]):
                    writes += self._annotations(caches, feed, now)
                    writes += _reservation_statuses(caches, feed)
                    writes += statuses(*queues, feed.jobs.values(), feed.scheduler, now)
                for rejection in (await executor.carry_out(writes)).rejections:
                    log.warning("Cannot write a queue's status: %s", rejection.message)
            except GanglineError as error:
                log.warning("Cannot write the queues' statuses: %s", error)
                self.news.set()
            await asyncio.sleep(_PAUSE)

    def _annotations(self, caches: Caches, feed: Feed, now: float) -> Iterator[Update]:
        """Stores the lines that are longest out of date, and opens the queues whose time is up."""
        known, self._not_before, left = self._not_before, {}, _LINES_A_ROUND
        current = lines(caches[api.LOCAL_QUEUE], feed.jobs, feed.scheduler)
        for queue, line in sorted(current, key=lambda pair: known.get(pair[0].metadata.uid, 0)):
            meta, changes = queue.metadata, dict[str, str | None]()
            self._not_before[meta.uid] = known.get(meta.uid, 0)
            if (text := line.encode()) != meta.annotations.get(LINE):
                if left and self._not_before[meta.uid] <= now:
                    changes[LINE], left = text, left - 1
                    self._not_before[meta.uid] = now + len(line.places) / _PLACES_A_SECOND
                else:
                    self.news.set()
            if api.CLOSED_UNTIL in meta.annotations:
                self.news.set()
                if meta.annotations[api.CLOSED_UNTIL] <= timestamp(now):
                    changes[api.CLOSED_UNTIL] = None
            if changes:
                yield Update(api.LOCAL_QUEUE, meta, {"metadata": {"annotations": changes}})


def _reservation_statuses(caches: Caches, feed: Feed) -> Iterator[SetStatus]:
    for each in caches[RESERVATION]:
        status = feed.reservation_statuses.get(each.metadata.uid)
        if status and status != each.status(ReservationStatus):
            yield SetStatus(RESERVATION, each.metadata, to_manifest(status))
