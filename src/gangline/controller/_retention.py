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
    done = ""
    while True:
        first, first_of_sums = (day_of(time.time() - each * DAY) for each in (days, max(DAYS_OF_SUMS, days)))
        try:
            if USAGE in caches:
                if first != done:  # To find the old ones, the API server reads every record.
                    await _expire_by_age(api, caches, first, first_of_sums)
                    done = first
                await _keep_to_the_cap(api, caches, usage, first)
        except GanglineError as error:
            log.warning("Cannot delete old history: %s", error)
        await asyncio.sleep(_EVERY)


async def _expire_by_age(api: Api, caches: Caches, first_of_records: str, first_of_sums: str) -> None:
    namespaces: set[str] = set()
    async for page, _ in api.pages(JOB_RECORD, query=_before(first_of_records)):
        namespaces |= {api.read(each, Stored).metadata.namespace for each in page}
    for namespace in sorted(namespaces):
        await api.request("DELETE", JOB_RECORD.path(namespace), query=_before(first_of_records))
    for meta in [each.metadata for each in caches[USAGE] if each.metadata.name < first_of_sums]:
        await api.delete(USAGE, meta.namespace, meta.name, meta.uid)


async def _keep_to_the_cap(api: Api, caches: Caches, usage: UsageLog, first: str) -> None:
    stored = {(each.metadata.namespace, each.metadata.name): each for each in caches[USAGE]}
    counts = {key: each.spec(Sums).records for key, each in stored.items() if key[1] >= first}
    for namespace, day in days_past_the_cap(counts, MOST_RECORDS):
        await api.request("DELETE", JOB_RECORD.path(namespace), query=_before(day_of(start_of(day) + DAY)))
        await usage.write(namespace, day, old := stored[namespace, day], replace(old.spec(Sums), records=0))


def _before(day: str) -> dict[str, str]:
    return {"labelSelector": f"{DAY_LABEL}<{day}"}
