"""Following jobs until each has ended, is ready for good, or can never start."""

import asyncio
import time
from collections.abc import Sequence

from msgspec.structs import replace

from gangline.client.applied import Applied
from gangline.client.arrays import array_row, tally, task_type
from gangline.client.follower import DELETED, SILENCE, TO_BE_SURE, UNANSWERED, Follower, Listener, Verdict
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
_PAUSE = 0.5


async def follow(api: Api, jobs: Sequence[Applied], listener: Listener) -> list[Verdict]:
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(_follow(api, job, listener)) for job in jobs]
    return [each.result() for each in running]


async def _follow(api: Api, job: Applied, listener: Listener) -> Verdict:
    if not (owner := owner_type(job)):
        return await Follower(api, job, listener).run()
    ways = {JOB_ARRAY: _follow_array, RAY_SERVICE: _follow_service, RAY_CRON_JOB: _follow_schedule}
    listener.verdict(job, verdict := await ways[owner](api, job, listener))
    return verdict


async def _follow_array(api: Api, array: Applied, listener: Listener) -> Verdict:
    """Its tasks' logs as they come, and its counts in place of their progress."""
    meta, resource, turns = array.object.metadata, task_type(array), asyncio.Semaphore(_TASKS_AT_ONCE)
    quiet = replace(listener, progress=lambda *_: None, verdict=lambda *_: None, endless=True)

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
                return Verdict(
                    not status.failed, array_row(found).message, first_failure=status.first_failure
                )
            news = tally(status) + f". {status.message}" * (bool(status.message) and not status.running)
            if not status.state:
                news = UNANSWERED if time.monotonic() > began + SILENCE else ""
            if news != told:
                listener.progress(array, told := news)
            hopeless = hopeless + 1 if status.hopeless and not (listener.endless and status.suspended) else 0
            if hopeless > TO_BE_SURE / _PAUSE:
                break
            await asyncio.sleep(_PAUSE)
        for each in followed:
            each.cancel()
    return Verdict(False, status.message, True, status.reason) if found else DELETED


async def _follow_service(api: Api, service: Applied, listener: Listener) -> Verdict:
    """Until its present spec is the one that serves, so that an upgrade is waited for."""
    told, stalled_for, began = set[str](), 0.0, time.monotonic()
    while found := await service.current(api):
        if is_settled(found):
            return Verdict(True, "")
        status = found.status(ServiceStatus)
        if status.observed_generation != found.metadata.generation:
            status = ServiceStatus()
        news = [message for reason, message in news_of(status) if reason]
        stalled, suspended = status.said(conditions.STALLED), status.said(conditions.SUSPENDED)
        stalled_for = stalled_for + _PAUSE if stalled.holds or suspended.holds else 0
        if stalled_for > TO_BE_SURE:
            return Verdict(False, news[0], True, stalled.reason or SUSPENDED)
        if not status.conditions and time.monotonic() > began + SILENCE:
            news = [UNANSWERED]
        # Serve tries three times, and the verdict has the whole traceback.
        for line in (" … ".join(dict.fromkeys((e.partition("\n")[0], e.rpartition("\n")[2]))) for e in news):
            if line not in told and not stalled_for:
                told.add(line)
                listener.progress(service, line)
        await asyncio.sleep(_PAUSE)
    return DELETED


async def _follow_schedule(api: Api, cron: Applied, listener: Listener) -> Verdict:
    """Until it is known to be valid or, if `endless`, through each job that it makes."""
    followed, began = set[str](), time.monotonic()
    async with asyncio.TaskGroup() as tasks:
        while found := await cron.current(api):
            row = cron_row(found, ())
            if time.monotonic() > began + TO_BE_SURE and row.state is State.WAITING:
                return Verdict(False, row.message, True, row.reason)
            if time.monotonic() > began + TO_BE_SURE and not listener.endless:
                return Verdict(True, row.message)
            for job in (await children_of(api, cron))[-1:] if listener.endless else ():
                if job.object.metadata.uid not in followed:
                    followed.add(job.object.metadata.uid)
                    tasks.create_task(Follower(api, job, listener).run())
            await asyncio.sleep(TO_BE_SURE if listener.endless else _PAUSE)
    return DELETED
