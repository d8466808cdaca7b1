"""A job's output: from the pods that print it or, failing those, from where its record says to ask."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence

import aiohttp
import msgspec
from msgspec import Struct

from gangline.client.ranks import Rank
from gangline.client.remote import log_chunks
from gangline.kube import Api, ApiError, pods
from gangline.model.actions import PodRequest
from gangline.model.errors import GanglineError
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.queues.multikueue import COPY_OF, LookupSpec

MOST_STREAMS = 64
_MOST_BYTES = 64 * 2**20
_DRAIN_SECONDS = 5


class _Log(Struct):
    logs: str = ""


def prefix(rank: Rank) -> str:
    return f"[{rank.pod.name}] "


async def lines_of(chunks: AsyncIterator[bytes]) -> AsyncIterator[str]:
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line.decode(errors="replace")
    if rest:
        yield rest.decode(errors="replace")


async def log_lines(
    api: Api, pod: Pod, container: str, follow: bool, tail: int | None, previous: bool = False
) -> AsyncIterator[str]:
    query = {"container": container, "follow": str(follow).lower(), "previous": str(previous).lower()}
    query |= {} if tail is None else {"tailLines": str(tail)}
    path = POD.path(pod.metadata.namespace, pod.name, "log")
    try:
        if job := pod.metadata.annotations.get(COPY_OF):
            wanted = LookupSpec(job, pod.name, container, previous, tail, wait=follow)
            async for line in lines_of(log_chunks(api, pod.metadata.namespace, wanted)):
                yield line
            return
        async with api.open("GET", path, query=query, timeout=aiohttp.ClientTimeout()) as reply:
            async for line in lines_of(reply.content.iter_any()):
                yield line
    except GanglineError as error:
        yield f"(The log of pod {pod.name} cannot be read: {error})"


class Logs:
    """Hands each line to `show`, once. With `tail`, a log that has begun is read from so many lines back."""

    def __init__(
        self,
        api: Api,
        tasks: asyncio.TaskGroup,
        show: Callable[[str], None],
        to_the_end: bool = True,
        tail: int | None = None,
    ) -> None:
        self.unread = 0
        """How many containers wait for one of the others to end."""
        self._api = api
        self._tasks = tasks
        self._show = show
        self._to_the_end = to_the_end
        self._tail = tail
        self._streams: dict[object, asyncio.Task[None]] = {}
        self._finite: set[object] = set()
        """The streams whose containers have ended, and which so will too."""
        self._over = asyncio.Event()

    def follow(self, ranks: Sequence[Rank], request: PodRequest | None) -> None:
        """Begin on whatever has begun to print since the last call."""
        several, self.unread = len({each.number for each in ranks}) > 1, 0
        room = MOST_STREAMS - sum(not each.done() for each in self._streams.values())
        for rank in ranks:
            container = rank.pod.container(rank.container)
            run = rank.pod.metadata.uid, container.restart_count
            if container.state.terminated:
                self._finite.add(run)
            if not container.started or run in self._streams:
                continue
            if (room := room - 1) < 0:
                self.unread += 1
                continue
            lines = log_lines(self._api, rank.pod, rank.container, self._to_the_end, self._tail)
            self._streams[run] = self._tasks.create_task(self._stream(lines, prefix(rank) * several))
        if request and request not in self._streams:
            self._streams[request] = self._tasks.create_task(self._poll(request))
        self._tail = None

    async def close(self) -> None:
        """Read to their ends the logs that have one, and wait a little for the last lines of the others."""
        self._over.set()
        if finite := [task for run, task in self._streams.items() if run in self._finite]:
            await asyncio.wait(finite)
        if self._streams:
            _, unfinished = await asyncio.wait(
                self._streams.values(), timeout=_DRAIN_SECONDS if self._to_the_end else 60
            )
            for each in unfinished:
                each.cancel()

    async def _stream(self, lines: AsyncIterator[str], label: str) -> None:
        async for line in lines:
            self._show(label + line)

    async def _poll(self, request: PodRequest) -> None:
        shown, text = 0, ""
        try:
            headers = await pods.credentials(self._api, request)
        except ApiError as error:
            self._show(f"(The log cannot be read: {error})")
            return
        while True:
            last = self._over.is_set()
            answer = await pods.put(self._api, request, headers, _MOST_BYTES)
            with contextlib.suppress(msgspec.DecodeError):
                if (
                    answer.code == 200
                    and len(now := msgspec.json.decode(answer.body, type=_Log).logs) > shown
                ):
                    text, shown = self._lines(text + now[shown:]), len(now)
            if last:
                self._lines(text and text + "\n")
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._over.wait(), 1)

    def _lines(self, text: str) -> str:
        """Show the whole lines, and return the rest."""
        *lines, rest = text.split("\n")
        for line in lines:
            self._show(line)
        return rest


async def last_lines_from_ray(api: Api, request: PodRequest, most: int | None) -> Sequence[str]:
    lines = deque[str](maxlen=most)
    async with asyncio.TaskGroup() as tasks:
        logs = Logs(api, tasks, lines.append, to_the_end=False)
        logs.follow((), request)
        await logs.close()
    return lines
