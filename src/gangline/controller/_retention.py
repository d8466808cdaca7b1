"""Deletes the history that is past its age or its cap."""

import asyncio
import logging
import time
from typing import NoReturn

from msgspec.structs import replace

from gangline.controller._caches import Caches
from gangline.controller._usage import UsageLog
from gangline.history.api import DAY, DAY_LABEL, JOB_RECORD, USAGE, Sums, day_of, start_of
from gangline.history.usage import days_past_the_cap
from gangline.kube import Api
from gangline.model.errors import GanglineError
from gangline.model.objects import Stored

log = logging.getLogger(__name__)

MOST_RECORDS = 100_000
DAYS_OF_SUMS = 400
_FIRST_AFTER, _EVERY = 60, 3600


async def expire(api: Api, caches: Caches, usage: UsageLog, days: int) -> NoReturn:
    await asyncio.sleep(_FIRST_AFTER)
    while True:
        try:
            if USAGE in caches:
                await _expire(api, caches, usage, days, time.time())
        except GanglineError as error:
            log.warning("Cannot delete old history: %s", error)
        await asyncio.sleep(_EVERY)


async def _expire(api: Api, caches: Caches, usage: UsageLog, days: int, now: float) -> None:
    async def delete_before(namespace: str, day: str) -> None:
        await api.request("DELETE", JOB_RECORD.path(namespace), query={"labelSelector": f"{DAY_LABEL}<{day}"})

    first, namespaces = day_of(now - days * DAY), set()
    async for page, _ in api.pages(JOB_RECORD, query={"labelSelector": f"{DAY_LABEL}<{first}"}):
        namespaces |= {api.read(each, Stored).metadata.namespace for each in page}
    for namespace in sorted(namespaces):
        await delete_before(namespace, first)
    stored = {(each.metadata.namespace, each.metadata.name): each for each in caches[USAGE]}
    counts = {key: each.spec(Sums).records for key, each in stored.items() if key[1] >= first}
    for namespace, day in days_past_the_cap(counts, MOST_RECORDS):
        await delete_before(namespace, day_of(start_of(day) + DAY))
        await usage.write(namespace, day, old := stored[namespace, day], replace(old.spec(Sums), records=0))
    for (namespace, day), each in stored.items():
        if day < day_of(now - max(DAYS_OF_SUMS, days) * DAY):
            await api.delete(USAGE, namespace, day, each.metadata.uid)
