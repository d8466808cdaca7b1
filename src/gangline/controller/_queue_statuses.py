"""Keeping the queues' statuses current, a little behind the jobs so that a burst costs few writes."""

import asyncio
import logging
import time
from typing import NoReturn

from gangline.controller._caches import Caches
from gangline.controller._executor import Executor
from gangline.controller._feed import Feed
from gangline.model.errors import GanglineError
from gangline.queues import api
from gangline.queues.status import statuses

log = logging.getLogger(__name__)

_PAUSE = 1.0


async def keep_queue_statuses(
    caches: Caches, feed: Feed, executor: Executor, news: asyncio.Event
) -> NoReturn:
    while True:
        await news.wait()
        news.clear()
        feed.refresh_queues()
        queues = caches[api.CLUSTER_QUEUE], caches[api.LOCAL_QUEUE], caches[api.COHORT]
        try:
            if len(queues[0]) or len(queues[1]):
                writes = list(statuses(*queues, feed.jobs.values(), feed.scheduler, time.time()))
                for rejection in (await executor.carry_out(writes)).rejections:
                    log.warning("Cannot write a queue's status: %s", rejection.message)
        except GanglineError as error:
            log.warning("Cannot write the queues' statuses: %s", error)
            news.set()
        await asyncio.sleep(_PAUSE)
