"""A job that is on a cluster."""

import asyncio
import contextlib
import logging
import queue
import subprocess
from collections.abc import AsyncIterator, Awaitable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from gangline.api._bridge import Bridge
from gangline.client import steering
from gangline.client.applied import Applied
from gangline.client.details import Details, answered, page, with_live_figures
from gangline.client.entering import running_rank
from gangline.client.follower import Listener
from gangline.client.following import follow
from gangline.client.forwarding import forwarded, usual_port
from gangline.client.history import as_details, with_uid
from gangline.client.output import Output, Wanted
from gangline.client.wording import explanation
from gangline.kube import Api
from gangline.kube.streams import CHUNK, execute, into
from gangline.launch.project import Project
from gangline.launch.values import whole
from gangline.model.errors import GanglineError, Invalid
from gangline.model.terminal import printable


class JobFailed(GanglineError):
    """The job has failed or been deleted, or can never start. The message holds the evidence."""


class Job:
    """Get one from a `Cluster`."""

    def __init__(self, bridge: Bridge, api: Api, applied: Applied) -> None:
        self._bridge = bridge
        self._api = api
        self._applied = applied
        self._meta = applied.object.metadata

    @property
    def name(self) -> str:
        return self._meta.name

    @property
    def kind(self) -> str:
        return self._applied.resource.kind

    @property
    def namespace(self) -> str:
        return self._meta.namespace

    def state(self) -> str:
        """Waiting, Starting, Running, Suspended, Succeeded or Failed; and of a RayCronJob, Scheduled."""
        return self._bridge.call(answered(self._api, self._applied)).state.value

    def why(self) -> str:
        """Why it waits, or how it runs or ended, as `gangline why` tells it."""
        return printable("\n".join(explanation(self._bridge.call(self._recalling(self._standing())).job)))

    def status(self) -> dict[str, Any]:
        """As `gangline status -o json` gives it."""
        details = self._bridge.call(self._recalling(page(self._api, self._applied)))
        found: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(details))
        return found

    async def _standing(self) -> Details:
        """Its row alone, which unlike the whole page needs no right to read pods."""
        return Details(
            await with_live_figures(self._api, await answered(self._api, self._applied)), (), (), ""
        )

    async def _recalling(self, present: Awaitable[Details]) -> Details:
        """Falls back on history, for a job that has been deleted."""
        try:
            return await present
        except GanglineError:
            with contextlib.suppress(GanglineError):
                if past := await with_uid(self._api, self.namespace, self._meta.uid):
                    return as_details(past)
            raise

    def logs(
        self,
        follow: bool = False,
        *,
        all: bool = False,
        rank: int | None = None,
        pod: str = "",
        attempt: int | None = None,
        tail: int | None = None,
    ) -> Iterator[str]:
        """The lines that it has printed and, with `follow`, those that it prints until it ends."""
        for name, number in (("rank", rank), ("attempt", attempt), ("tail", tail)):
            whole(name, number or 0)
        lines = queue.SimpleQueue[str | None]()
        wanted = Wanted(all, rank, pod, attempt, tail)
        output = Output(self._api, wanted, Project.here().courier, lines.put, lambda remark: None)

        async def read() -> None:
            found = await self._applied.current(self._api)  # An array's failures are in its status.
            job = replace(self._applied, object=found) if found else self._applied
            await (output.to_the_end if follow else output.so_far)(job)

        with self._bridge.started(read()) as reading:
            reading.add_done_callback(lambda _: lines.put(None))
            yield from iter(lines.get, None)
            reading.result()

    def exec(
        self, command: Sequence[str], *, rank: int = 0, input: str | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run a command in one of its pods, and give its exit code and output."""
        if isinstance(command, str):
            raise Invalid("command", f"give a list of words, as {command.split()!r}")
        stdout, stderr = bytearray(), bytearray()

        async def given() -> AsyncIterator[bytes]:
            for start in range(0, len(data := (input or "").encode()), CHUNK):
                yield data[start : start + CHUNK]

        async def run() -> int:
            there = await running_rank(self._api, self._applied, rank)
            streams = into(stdout), into(stderr), None if input is None else given()
            return await execute(
                self._api, there.pod, there.container, there.command(list(map(str, command))), *streams
            )

        code = self._bridge.call(run())
        return subprocess.CompletedProcess(
            command, code, stdout.decode(errors="replace"), stderr.decode(errors="replace")
        )

    @contextlib.contextmanager
    def forward(self, port: int | None = None, *, rank: int = 0, local_port: int = 0) -> Iterator[int]:
        """For the length of the block, gives the port on 127.0.0.1 that leads to one of its own."""
        stack = contextlib.AsyncExitStack()

        async def opened() -> int:
            there = await running_rank(self._api, self._applied, rank)
            far = port or await usual_port(self._api, self._applied, there)
            complain = logging.getLogger("gangline").warning
            return await stack.enter_async_context(
                forwarded(self._api, self._applied, rank, far, local_port, complain)
            )

        try:
            yield self._bridge.call(opened())
        finally:
            self._bridge.call(stack.aclose())

    def wait(self, timeout: float | None = None) -> None:
        """Until it has succeeded or, if it never ends, is ready. Raises `JobFailed` or `TimeoutError`."""
        listener = Listener(lambda *_: None, None, lambda *_: None)
        try:
            [conclusion] = self._bridge.call(
                asyncio.wait_for(follow(self._api, [self._applied], listener), timeout)
            )
        except TimeoutError:
            raise TimeoutError(f"{self._applied} has not ended after {timeout:g} s. {self.why()}") from None
        if not conclusion.good:
            what = "cannot start" if conclusion.waits else "failed"
            raise JobFailed(printable(f"{self._applied} {what}: {conclusion.in_full}"))

    def suspend(self) -> None:
        self._bridge.call(steering.suspend(self._api, self._applied, True))

    def resume(self) -> None:
        self._bridge.call(steering.suspend(self._api, self._applied, False))

    def cancel(self) -> None:
        """Delete it, with its pods and their logs."""
        self._bridge.call(steering.cancel(self._api, self._applied))

    def __repr__(self) -> str:
        return f"<Job {self._applied} in {self.namespace}>"
