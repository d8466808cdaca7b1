"""Following one job that has a Workload, by that and by its pods."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

from msgspec import Struct

from gangline.client import wording
from gangline.client.applied import Applied
from gangline.client.logs import MOST_STREAMS, Logs
from gangline.client.ranks import Rank, ranks_of, speakers
from gangline.client.remote import elsewhere
from gangline.dispatch.state import Dispatch
from gangline.kube import Api, Store, fill, watch
from gangline.lifecycle.commands import DEACTIVATED, SUSPENDED
from gangline.lifecycle.record import Phase, Record
from gangline.model.association import Association
from gangline.model.errors import GanglineError
from gangline.model.objects import Object
from gangline.model.pod_failures import crashes_at_every_start
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.queues.api import WORKLOAD

CRASH_LOOP = "CrashLoop"

HOPELESS_SECONDS = 2
"""How long a hopeless wait must last: the controller may see a job before the queue that came with it."""
UNANSWERED_SECONDS = 15
UNANSWERED = "no controller has answered yet; is `gangline controller` running?"
_MOST_REFUSALS = 3
_MOST_NODES_NAMED = 8


class Conclusion(Struct, frozen=True):
    """Why there is no more to follow: the job has ended, is ready for good, or cannot start."""

    good: bool
    message: str
    waits: bool = False
    """Whether the job is still there, waiting."""
    reason: str = ""
    keeps: str = ""
    """Why it still holds room although it has ended, if it does."""
    first_failure: str = ""

    @property
    def in_full(self) -> str:
        """With the first failure, unless the message has told it."""
        return "\n".join([self.message, *wording.first_failure(self.first_failure, self.message)])


DELETED = Conclusion(False, "It was deleted.")


class Listener(Struct, frozen=True):
    """What to call with a job's news, and how far to follow it. With no `log`, no log is read."""

    progress: Callable[[Applied, str], None]
    log: Callable[[Applied, str], None] | None
    conclusion: Callable[[Applied, Conclusion], None]
    endless: bool = False
    """Whether to stay with a job that is suspended, or that is ready and never ends."""
    until_ready: bool = False
    """Whether to leave even a job that will end, once it is ready."""
    ranks: Callable[[Sequence[Rank]], list[Rank]] | None = None
    """Whose logs are read, if not the job's own."""
    tail: int | None = None


class Follower:
    def __init__(self, api: Api, job: Applied, listener: Listener) -> None:
        self._api = api
        self._job = job
        self._listener = listener
        self._meta = job.object.metadata
        self._news = asyncio.Event()
        self._pods = Store(Pod, lambda old, new: self._news.set())
        self._workloads = Store(Object, self._take_workload)
        self._record: Record | None = None
        self._pods_elsewhere: list[Pod] = []
        self._told: set[object] = set()
        self._hopeless_since: float | None = None

    async def run(self) -> Conclusion:
        namespace, began = self._meta.namespace, time.monotonic()
        query = {"labelSelector": Association(namespace, self._meta.uid).selector}
        async with asyncio.TaskGroup() as tasks:
            stores: list[tuple[Any, Store[Any]]] = [(POD, self._pods), (WORKLOAD, self._workloads)]
            for resource, store in stores:
                await fill(self._api, resource, store, namespace, query)  # A lack of rights is an error.
            watches = [tasks.create_task(watch(self._api, *each, namespace, query)) for each in stores]
            watches += [tasks.create_task(self._watch_elsewhere())] if self._listener.log else []
            logs = Logs(
                self._api, tasks, partial(self._listener.log or print, self._job), tail=self._listener.tail
            )
            while True:
                self._news.clear()
                for occasion, message in self._progress(time.monotonic() - began):
                    self._say(occasion, message)
                self._read_on(logs)
                if conclusion := await self._conclusion():
                    break
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), 1)
            await fill(self._api, POD, self._pods, namespace, query)
            await self._look_elsewhere()
            while True:
                self._read_on(logs)
                await logs.close()
                if not (logs.unread and self._record and self._record.outcome):
                    break
            for each in watches:
                each.cancel()
        self._listener.conclusion(self._job, conclusion)
        return conclusion

    async def _watch_elsewhere(self) -> NoReturn:
        seen = ""
        while True:
            if not (seen := await self._look_elsewhere(seen)):
                await asyncio.sleep(1)

    async def _look_elsewhere(self, seen: str = "") -> str:
        """For a job that runs in another cluster. Returns a digest of its pods, if they were read."""
        if not (self._listener.log and Dispatch.of(self._record).run):
            return ""
        try:
            there = await elsewhere(self._api, self._meta.namespace, self._meta.uid, seen)
        except GanglineError as error:
            self._say(str(error), f"its output cannot be read now: {error}")
            return ""
        self._pods_elsewhere = there.pods
        self._news.set()
        return there.digest

    def _say(self, occasion: object, message: str) -> None:
        if occasion not in self._told:
            self._told.add(occasion)
            self._listener.progress(self._job, message)

    def _read_on(self, logs: Logs) -> None:
        if not self._listener.log:
            return
        chosen = self._listener.ranks or speakers
        ranks = ranks_of(self._pods_elsewhere or self._pods)
        logs.follow(chosen(ranks), self._record.log if self._record else None)
        if logs.unread:
            self._say("unread", f"{MOST_STREAMS} logs are read at a time, and the others as those end")

    def _take_workload(self, old: Object | None, new: Object | None) -> None:
        if new and new.metadata.controlled_by(self._meta.uid):
            self._record = Record.of(new.metadata)
        self._news.set()

    def _progress(self, elapsed: float) -> Iterator[tuple[object, str]]:
        """What there is to say, each with a key under which it is said only once."""
        if not (record := self._record):
            if elapsed > UNANSWERED_SECONDS:
                yield "silence", UNANSWERED
            return
        if record.outcome:
            return
        attempt = record.attempt.number
        if record.grant:
            yield ("placed", attempt), _placement(record)
        if record.failure and self._goes_on_after_a_failure():
            yield "failure", f"first failure: {record.failure}"
        if record.started:
            yield ("whole", attempt), "all pods are ready"
        if record.wait and (
            not record.wait.hopeless or (self._listener.endless and record.phase is Phase.INACTIVE)
        ):
            yield (attempt, record.wait.message), f"waiting: {record.wait.message}"

    def _goes_on_after_a_failure(self) -> bool:
        """If it does not, the failure ends the job, and is told once, in the conclusion."""
        crashed = any(each.last_state.terminated for pod in self._pods for each in pod.statuses)
        return crashed or any(each.attempt > 1 and not each.pod.exited for each in ranks_of(self._pods))

    async def _conclusion(self) -> Conclusion | None:
        record = self._record
        if record and record.outcome:
            outcome = record.outcome
            return Conclusion(
                outcome.succeeded, outcome.message, keeps=outcome.keeps, first_failure=record.failure
            )
        if not len(self._workloads) and await self._job.is_gone(self._api):
            return DELETED
        if not record:
            return None
        if record.started and (
            self._listener.until_ready or not (self._job.finishes or self._listener.endless)
        ):
            return Conclusion(True, "")
        if record.phase is Phase.STARTING and record.failure and crashes_at_every_start(self._pods):
            return Conclusion(False, f"It crashes at every start. {record.failure}", True, CRASH_LOOP)
        eviction, wait = record.eviction, record.wait
        if eviction and eviction.reason == "FailedCreate" and eviction.count >= _MOST_REFUSALS:
            return Conclusion(False, eviction.message, waits=True)
        if not (wait and wait.hopeless) or (
            self._listener.endless and wait.reason in (SUSPENDED, DEACTIVATED)
        ):
            self._hopeless_since = None
            return None
        self._hopeless_since = self._hopeless_since or time.monotonic()
        if time.monotonic() - self._hopeless_since < HOPELESS_SECONDS:
            return None
        message = "\n".join(wait.refusal.lines()) if wait.refusal else wait.message
        return Conclusion(False, message, waits=True, reason=wait.reason)


def _placement(record: Record) -> str:
    again = f", attempt {record.attempt.number}" * (record.attempt.number > 1)
    if run := Dispatch.of(record).run:
        return f"placed in cluster {run.cluster}{again}"
    nodes = Counter(slot.node or "another scheduler's choice" for slot in record.slots() if slot.has_room)
    places = ", ".join(f"{node} ({count})" for node, count in sorted(nodes.items())[:_MOST_NODES_NAMED])
    places += ", …" * (len(nodes) > _MOST_NODES_NAMED)
    return f"placed{again}: {nodes.total()} pod{'s' * (nodes.total() != 1)} on {places or 'no node'}"
