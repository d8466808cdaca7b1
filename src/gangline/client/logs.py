"""A job's output: from the pods that print it or, failing those, from where its record says to ask."""

import asyncio
import codecs
import contextlib
from collections.abc import Callable, Iterable

import aiohttp
import msgspec
from msgspec import Struct

from gangline.kinds.pods.roles import ENROLLED
from gangline.kube import Api, ApiError, pods
from gangline.lifecycle.pod_sets import LOGS_ANNOTATION
from gangline.lifecycle.slots import SlotRef
from gangline.model.actions import PodRequest
from gangline.model.pods import Pod
from gangline.model.resources import POD

_MOST_STREAMS = 8
_MOST_BYTES = 64 * 2**20
_TO_DRAIN = 5


class _Log(Struct):
    logs: str = ""


def printing(job_pods: Iterable[Pod], or_first: bool) -> list[tuple[Pod, str]]:
    """The containers whose output is the job's own. A job that has none may have its first pod's stand in."""
    ordered = sorted(job_pods, key=lambda each: (each.metadata.created, each.name))
    marked = [(pod, name) for pod in ordered if (name := _printing_container(pod))]
    ours = [(ref.pod_set != "head", ref.serial, pod) for pod in ordered if (ref := SlotRef.of(pod.metadata))]
    if marked or not or_first or not ours:
        return marked
    first = min(ours, key=lambda each: each[:2])[2]
    return [(first, first.spec.containers[0].name)]


def _printing_container(pod: Pod) -> str:
    """A plain pod that runs to an end is marked by nobody, and speaks for itself."""
    plain = ENROLLED in pod.metadata.labels and pod.spec.restart_policy != "Always"
    return pod.metadata.annotations.get(LOGS_ANNOTATION, pod.spec.containers[0].name if plain else "")


class Logs:
    """Hands each line to `show`, once."""

    def __init__(
        self, api: Api, tasks: asyncio.TaskGroup, show: Callable[[str], None], to_the_end: bool = True
    ) -> None:
        self._api = api
        self._tasks = tasks
        self._show = show
        self._to_the_end = to_the_end
        self._streams: dict[object, asyncio.Task[None]] = {}
        self._over = asyncio.Event()

    def follow(self, containers: Iterable[tuple[Pod, str]], request: PodRequest | None) -> None:
        """Begin on whatever has begun to print since the last call."""
        for pod, name in containers:
            container = pod.container(name)
            run = pod.metadata.uid, container.restart_count
            room = sum(not each.done() for each in self._streams.values()) < _MOST_STREAMS
            if (container.state.running or container.state.terminated) and run not in self._streams and room:
                self._streams[run] = self._tasks.create_task(self._stream(pod, container.name))
        if request and request not in self._streams:
            self._streams[request] = self._tasks.create_task(self._poll(request))

    async def close(self) -> None:
        """Wait a little for the last lines."""
        self._over.set()
        if self._streams:
            for unfinished in (
                await asyncio.wait(self._streams.values(), timeout=_TO_DRAIN if self._to_the_end else 60)
            )[1]:
                unfinished.cancel()

    async def _stream(self, pod: Pod, container: str) -> None:
        path, query = (
            POD.path(pod.metadata.namespace, pod.name, "log"),
            {"container": container, "follow": str(self._to_the_end).lower()},
        )
        decoder, rest = codecs.getincrementaldecoder("utf-8")("replace"), ""
        try:
            async with self._api.open("GET", path, query=query, timeout=aiohttp.ClientTimeout()) as reply:
                async for chunk in reply.content.iter_any():
                    rest = self._lines(rest + decoder.decode(chunk))
        except ApiError as error:
            rest += f"(The log of pod {pod.name} cannot be read: {error})"
        finally:
            self._lines(rest and rest + "\n")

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
