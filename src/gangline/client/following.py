"""Following jobs until each has ended, is ready for good, or can never start."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from gangline.client.applying import Applied
from gangline.client.logs import Logs, printing
from gangline.kube import Api, Store, fill, watch
from gangline.lifecycle.record import Record
from gangline.model.association import Association
from gangline.model.objects import Object
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.queues.api import WORKLOAD

_TO_BE_SURE = 2
"""Seconds that a hopeless wait must last: the controller may see a job before the queue that came with it."""
_SILENCE = 15
_REFUSALS = 3


class Verdict(Struct, frozen=True):
    good: bool
    message: str
    waits: bool = False
    """Whether the job is still there, waiting."""
    reason: str = ""
    keeps: str = ""


class Listener(Struct, frozen=True):
    progress: Callable[[Applied, str], None]
    log: Callable[[Applied, str], None] | None
    verdict: Callable[[Applied, Verdict], None]
    endless: bool = False
    """Whether to stay with a job that never ends, once it is ready."""


async def follow(api: Api, jobs: Sequence[Applied], listener: Listener) -> list[Verdict]:
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(_Follower(api, job, listener).run()) for job in jobs]
    return [each.result() for each in running]


class _Follower:
    def __init__(self, api: Api, job: Applied, listener: Listener) -> None:
        self._api = api
        self._job = job
        self._listener = listener
        self._meta = job.object.metadata
        self._news = asyncio.Event()
        self._pods = Store(Pod, lambda old, new: self._news.set())
        self._workloads = Store(Object, self._take_workload)
        self._record: Record | None = None
        self._told: set[object] = set()
        self._hopeless_since: float | None = None

    async def run(self) -> Verdict:
        namespace, began = self._meta.namespace, time.monotonic()
        query = {"labelSelector": Association(namespace, self._meta.uid).selector}
        async with asyncio.TaskGroup() as tasks:
            stores: list[tuple[Any, Store[Any]]] = [(POD, self._pods), (WORKLOAD, self._workloads)]
            for resource, store in stores:
                await fill(self._api, resource, store, namespace, query)  # A lack of rights is an error.
            watches = [tasks.create_task(watch(self._api, *each, namespace, query)) for each in stores]
            logs = Logs(self._api, tasks, partial(self._listener.log or print, self._job))
            while True:
                self._news.clear()
                for occasion, message in self._progress(time.monotonic() - began):
                    if occasion not in self._told:
                        self._told.add(occasion)
                        self._listener.progress(self._job, message)
                self._read_on(logs)
                if verdict := await self._verdict():
                    break
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), 1)
            await fill(self._api, POD, self._pods, namespace, query)
            self._read_on(logs)
            await logs.close()
            for each in watches:
                each.cancel()
        self._listener.verdict(self._job, verdict)
        return verdict

    def _read_on(self, logs: Logs) -> None:
        if self._listener.log:
            containers = printing(self._pods, or_first=self._listener.endless and not self._job.finishes)
            logs.follow(containers, self._record.log if self._record else None)

    def _take_workload(self, old: Object | None, new: Object | None) -> None:
        if new and new.metadata.controlled_by(self._meta.uid):
            self._record = Record.of(new.metadata)
        self._news.set()

    def _progress(self, elapsed: float) -> Iterator[tuple[object, str]]:
        """What there is to say, each with a key under which it is said only once."""
        if not (record := self._record):
            if elapsed > _SILENCE:
                yield "silence", "no controller has answered yet; is `gangline controller` running?"
            return
        if record.outcome:
            return
        attempt = record.attempt.number
        if record.grant:
            nodes = Counter(
                slot.node or "another scheduler's choice" for slot in record.slots() if slot.has_room
            )
            places = ", ".join(f"{node} ({count})" for node, count in sorted(nodes.items())[:8]) + ", …" * (
                len(nodes) > 8
            )
            again = f", attempt {attempt}" * (attempt > 1)
            yield (
                ("placed", attempt),
                f"placed{again}: {nodes.total()} pod{'s' * (nodes.total() != 1)} on {places or 'no node'}",
            )
        if record.started:
            yield ("whole", attempt), "all pods are ready"
        if record.wait and not record.wait.hopeless:
            yield (attempt, record.wait.message), f"waiting: {record.wait.message}"

    async def _verdict(self) -> Verdict | None:
        record = self._record
        if record and record.outcome:
            return Verdict(record.outcome.succeeded, record.outcome.message, keeps=record.outcome.keeps)
        if not len(self._workloads) and await self._job.is_gone(self._api):
            return Verdict(False, "It was deleted.")
        if not record:
            return None
        if record.started and not self._job.finishes and not self._listener.endless:
            return Verdict(True, "")
        eviction, wait = record.eviction, record.wait
        if eviction and eviction.reason == "FailedCreate" and eviction.count >= _REFUSALS:
            return Verdict(False, eviction.message, waits=True)
        if not (wait and wait.hopeless):
            self._hopeless_since = None
            return None
        self._hopeless_since = self._hopeless_since or time.monotonic()
        if time.monotonic() - self._hopeless_since < _TO_BE_SURE:
            return None
        message = "\n".join(wait.refusal.lines()) if wait.refusal else wait.message
        return Verdict(False, message, waits=True, reason=wait.reason)
