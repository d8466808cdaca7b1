"""Following jobs until each has ended, is ready for good, or can never start."""

import asyncio
import time
from collections.abc import Sequence

from msgspec.structs import replace

from gangline.client.applied import Applied
from gangline.client.arrays import array_row, tally, task_type
from gangline.client.follower import (
    DELETED,
    HOPELESS_SECONDS,
    UNANSWERED,
    UNANSWERED_SECONDS,
    Conclusion,
    Follower,
    Listener,
)
from gangline.client.owners import children_of, owner_type
from gangline.client.rows import State
from gangline.client.schedules import cron_row
from gangline.client.services import is_settled, news_of
from gangline.kinds.array.api import JOB_ARRAY, ArraySpec, ArrayStatus, indexes_in, task_name
from gangline.kinds.ray.api import RAY_CRON_JOB, RAY_SERVICE
from gangline.kinds.ray.serving import status as conditions
from gangline.kinds.ray.serving.api import ServiceStatus
from gangline.kube import Api
from gangline.lifecycle.commands import SUSPENDED
from gangline.model.objects import Object

_TASKS_AT_ONCE = 32
_POLL_SECONDS = 0.5


async def follow(api: Api, jobs: Sequence[Applied], listener: Listener) -> list[Conclusion]:
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(_follow(api, job, listener)) for job in jobs]
    return [each.result() for each in running]


async def _follow(api: Api, job: Applied, listener: Listener) -> Conclusion:
    if not (owner := owner_type(job)):
        return await Follower(api, job, listener).run()
    ways = {JOB_ARRAY: _follow_array, RAY_SERVICE: _follow_service, RAY_CRON_JOB: _follow_schedule}
    listener.conclusion(job, conclusion := await ways[owner](api, job, listener))
    return conclusion


async def _follow_array(api: Api, array: Applied, listener: Listener) -> Conclusion:
    """Its tasks' logs as they come, and its counts in place of their progress."""
    meta, resource, turns = array.object.metadata, task_type(array), asyncio.Semaphore(_TASKS_AT_ONCE)
    quiet = replace(listener, progress=lambda *_: None, conclusion=lambda *_: None, endless=True)

    async def read_task(index: int) -> None:
        async with turns:
            if resource and (
                task := await api.get(resource, meta.namespace, task_name(meta.name, index), Object)
            ):
                await Follower(api, Applied(resource, task), quiet).run()

    followed, told, hopeless, began = list[asyncio.Task[None]](), "", 0, time.monotonic()
    async with asyncio.TaskGroup() as tasks:
        while found := await array.current(api):
            status = found.status(ArrayStatus)
            if listener.log and status.created:
                new = indexes_in(found.spec(ArraySpec).indexes)[len(followed) : status.created]
                followed += [tasks.create_task(read_task(index)) for index in new]
            if status.ended:
                return Conclusion(
                    not status.failed, array_row(found).message, first_failure=status.first_failure
                )
            news = tally(status) + f". {status.message}" * (bool(status.message) and not status.running)
            if not status.state:
                news = UNANSWERED if time.monotonic() > began + UNANSWERED_SECONDS else ""
            if news != told:
                listener.progress(array, told := news)
            hopeless = hopeless + 1 if status.hopeless and not (listener.endless and status.suspended) else 0
            if hopeless > HOPELESS_SECONDS / _POLL_SECONDS:
                break
            await asyncio.sleep(_POLL_SECONDS)
        for each in followed:
            each.cancel()
    return Conclusion(False, status.message, True, status.reason) if found else DELETED


async def _follow_service(api: Api, service: Applied, listener: Listener) -> Conclusion:
    """Until its present spec is the one that serves, so that an upgrade is waited for."""
    told, stalled_for, began = set[str](), 0.0, time.monotonic()
    while found := await service.current(api):
        if is_settled(found):
            return Conclusion(True, "")
        status = found.status(ServiceStatus)
        if status.observed_generation != found.metadata.generation:
            status = ServiceStatus()
        news = [message for reason, message in news_of(status) if reason]
        stalled, suspended = status.said(conditions.STALLED), status.said(conditions.SUSPENDED)
        stalled_for = stalled_for + _POLL_SECONDS if stalled.holds or suspended.holds else 0
        if stalled_for > HOPELESS_SECONDS:
            return Conclusion(False, news[0], True, stalled.reason or SUSPENDED)
        if not status.conditions and time.monotonic() > began + UNANSWERED_SECONDS:
            news = [UNANSWERED]
        # Serve tries three times, and the conclusion has the whole traceback.
        for line in map(_first_and_last_line, news):
            if line not in told and not stalled_for:
                told.add(line)
                listener.progress(service, line)
        await asyncio.sleep(_POLL_SECONDS)
    return DELETED


def _first_and_last_line(message: str) -> str:
    return " … ".join(dict.fromkeys((message.partition("\n")[0], message.rpartition("\n")[2])))


async def _follow_schedule(api: Api, cron: Applied, listener: Listener) -> Conclusion:
    """Until it is known to be valid or, if `endless`, through each job that it makes."""
    followed, began = set[str](), time.monotonic()
    async with asyncio.TaskGroup() as tasks:
        while found := await cron.current(api):
            row = cron_row(found, ())
            if time.monotonic() > began + HOPELESS_SECONDS and row.state is State.WAITING:
                return Conclusion(False, row.message, True, row.reason)
            if time.monotonic() > began + HOPELESS_SECONDS and not listener.endless:
                return Conclusion(True, row.message)
            for job in (await children_of(api, cron))[-1:] if listener.endless else ():
                if job.object.metadata.uid not in followed:
                    followed.add(job.object.metadata.uid)
                    tasks.create_task(Follower(api, job, listener).run())
            await asyncio.sleep(HOPELESS_SECONDS if listener.endless else _POLL_SECONDS)
    return DELETED
