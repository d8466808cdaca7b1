"""Commands and ports inside a pod, over Kubernetes' WebSocket protocols.

Each message begins with the number of its channel.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from enum import IntEnum
from typing import Any

import aiohttp
import msgspec

from gangline.kube._api import Api
from gangline.kube._errors import ApiError
from gangline.model.errors import first_cause
from gangline.model.objects import Manifest, at
from gangline.model.pods import Pod
from gangline.model.resources import POD

EXEC_PROTOCOL = "v5.channel.k8s.io"
"""The first that can end a command's input."""
FORWARD_PROTOCOL = "v4.channel.k8s.io"
CHUNK = 32 * 1024

_PING_SECONDS = 20
_TO_ANSWER = 2

Sink = Callable[[bytes], Awaitable[object]]


class Channel(IntEnum):
    STDIN = 0
    STDOUT = 1
    STDERR = 2
    STATUS = 3
    RESIZE = 4
    CLOSE = 255


class PortChannel(IntEnum):
    """The first message on each is the port's number."""

    DATA = 0
    ERROR = 1


def into(buffer: bytearray) -> Sink:
    async def add(chunk: bytes) -> None:
        buffer.extend(chunk)

    return add


async def execute(
    api: Api,
    pod: Pod,
    container: str,
    command: Sequence[str],
    stdout: Sink,
    stderr: Sink,
    stdin: AsyncIterator[bytes] | None = None,
    sizes: AsyncIterator[tuple[int, int]] | None = None,
) -> int:
    """Returns its exit code. Given the `sizes` of a terminal, in columns and rows, it runs in one."""
    wanted = {"stdin": stdin, "stdout": True, "stderr": not sizes, "tty": sizes}
    query = [("container", container), *((name, "true") for name, value in wanted.items() if value)]
    query += [("command", word) for word in command]

    async def send_input(chunks: AsyncIterator[bytes]) -> None:
        async for chunk in chunks:
            await socket.send_bytes(bytes([Channel.STDIN]) + chunk)
        await socket.send_bytes(bytes([Channel.CLOSE, Channel.STDIN]))

    async def send_sizes(changes: AsyncIterator[tuple[int, int]]) -> None:
        async for columns, rows in changes:
            await socket.send_bytes(
                bytes([Channel.RESIZE]) + msgspec.json.encode({"Width": columns, "Height": rows})
            )

    async with api.websocket(
        POD.path(pod.metadata.namespace, pod.name, "exec"), query, EXEC_PROTOCOL
    ) as socket:
        senders = [*([send_input(stdin)] if stdin else ()), *([send_sizes(sizes)] if sizes else ())]
        async with _beside(socket, *senders):
            async for channel, data in _messages(socket):
                if channel == Channel.STATUS:
                    return _exit_code(api.read(data, Manifest))
                await (stdout if channel == Channel.STDOUT else stderr)(data)
    raise ApiError(0, f"The connection to pod {pod.name} ended before its command had.")


async def tunnel(
    api: Api, pod: Pod, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Carry one connection to that port on the pod's own loopback."""

    async def send() -> None:
        while chunk := await reader.read(CHUNK):
            await socket.send_bytes(bytes([PortChannel.DATA]) + chunk)
        await asyncio.sleep(_TO_ANSWER)  # The protocol cannot close one direction alone.
        await socket.close()

    path, greeted = POD.path(pod.metadata.namespace, pod.name, "portforward"), set[int]()
    async with (
        api.websocket(path, [("ports", str(port))], FORWARD_PROTOCOL) as socket,
        _beside(socket, send()),
    ):
        async for channel, data in _messages(socket):
            if channel not in greeted:
                greeted.add(channel)
            elif channel == PortChannel.ERROR:
                said = data.decode(errors="replace")
                cause = "nothing listens there" if "refused" in said.lower() else said
                raise ApiError(502, f"Cannot reach port {port} of pod {pod.name}: {cause}.")
            else:
                writer.write(data)
                await writer.drain()


async def _messages(socket: aiohttp.ClientWebSocketResponse) -> AsyncIterator[tuple[int, bytes]]:
    async for message in socket:
        if message.type is aiohttp.WSMsgType.BINARY and len(message.data) > 1:
            yield message.data[0], message.data[1:]


@contextlib.asynccontextmanager
async def _beside(
    socket: aiohttp.ClientWebSocketResponse, *senders: Coroutine[Any, Any, None]
) -> AsyncIterator[None]:
    """Runs them for as long as the block, with pings, without which a load balancer drops a quiet shell."""

    async def ping() -> None:
        while True:
            await asyncio.sleep(_PING_SECONDS)
            await socket.ping()

    async def until_closed(sender: Coroutine[Any, Any, None]) -> None:
        with contextlib.suppress(ConnectionError):  # What is received then tells why.
            await sender

    works = [ping(), *senders]
    try:
        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(until_closed(each)) for each in works]
            yield
            for each in running:
                each.cancel()
    except ExceptionGroup as failures:
        raise first_cause(failures) from None
    finally:
        for work in works:
            work.close()  # One that was cancelled before it began.


def _exit_code(status: Manifest) -> int:
    if status.get("status") == "Success":
        return 0
    for cause in at(status, ("details", "causes")) or ():
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise ApiError(500, str(status.get("message", "The command could not be run.")))
