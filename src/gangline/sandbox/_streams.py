"""The kubelet's end of `exec` and `port-forward`. `kube/streams.py` is the other."""

import asyncio
import contextlib
import errno
import os
import termios
from collections.abc import AsyncIterator, Coroutine
from subprocess import DEVNULL, PIPE
from typing import Any

import msgspec
from aiohttp import WSMsgType, web

from gangline.kube.streams import CHUNK, EXEC_PROTOCOL, FORWARD_PROTOCOL, Channel, PortChannel
from gangline.model.objects import Manifest
from gangline.sandbox._network import PodNetwork
from gangline.sandbox._process import Process

_DRAIN_SECONDS = 2
"""A process that was left in the background may keep the output open for good."""


async def serve_command(request: web.Request, container: Process | None) -> web.StreamResponse:
    socket = await _accepted(request, EXEC_PROTOCOL, FORWARD_PROTOCOL)
    command, has_input = request.query.getall("command"), request.query.get("input") == "1"
    with contextlib.suppress(ConnectionError):
        if container and request.query.get("tty") == "1":
            code = await _in_a_terminal(socket, container, command)
        else:
            code = await _with_pipes(socket, container, command, has_input) if container else None
        await socket.send_bytes(bytes([Channel.STATUS]) + msgspec.json.encode(_status(code)))
        await socket.close()
    return socket


async def serve_port(request: web.Request, network: PodNetwork | None) -> web.StreamResponse:
    socket, port = await _accepted(request, FORWARD_PROTOCOL), int(request.query.get("port", 0))
    with contextlib.suppress(ConnectionError):
        for channel in PortChannel:
            await socket.send_bytes(bytes([channel]) + port.to_bytes(2, "little"))
        try:
            reader, writer = await _connect(network, port)
        except OSError as error:
            await socket.send_bytes(bytes([PortChannel.ERROR]) + os.strerror(error.errno or 0).encode())
        else:
            with contextlib.closing(writer):
                carrying = _send(socket, PortChannel.DATA, reader), _receive(socket, writer)
                async with _running(*carrying) as tasks:
                    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await socket.close()
    return socket


async def _accepted(request: web.Request, *protocols: str) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(protocols=protocols)
    if socket.can_prepare(request).protocol is None:
        raise web.HTTPBadRequest(text=f"the sandbox speaks only {protocols[0]} here; see `gangline forward`")
    await socket.prepare(request)
    return socket


async def _connect(
    network: PodNetwork | None, port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    if not network:
        raise OSError(errno.ECONNREFUSED, "")
    with contextlib.ExitStack() as on_failure:
        inner = on_failure.enter_context(network.new_socket())
        inner.setblocking(False)
        await asyncio.get_running_loop().sock_connect(inner, ("127.0.0.1", port))
        on_failure.pop_all()
    return await asyncio.open_connection(sock=inner)


async def _with_pipes(
    socket: web.WebSocketResponse, container: Process, command: list[str], has_input: bool
) -> int | None:
    async with container.beside(command, (PIPE if has_input else DEVNULL, PIPE, PIPE)) as process:
        if not (process and process.stdout and process.stderr):
            return None
        outputs = _send(socket, Channel.STDOUT, process.stdout), _send(socket, Channel.STDERR, process.stderr)
        # `wait` returns only once the pipes have ended too.
        async with _running(process.wait(), _receive(socket, process.stdin), *outputs) as tasks:
            await asyncio.wait(tasks[:2], return_when=asyncio.FIRST_COMPLETED)
            if process.returncode is not None:
                await asyncio.wait(tasks[2:])
        return process.returncode


async def _in_a_terminal(socket: web.WebSocketResponse, container: Process, command: list[str]) -> int | None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    ours, theirs = os.openpty()
    async with contextlib.AsyncExitStack() as stack:
        screen, keys = os.fdopen(ours, "rb", 0), os.fdopen(os.dup(ours), "wb", 0)
        reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), screen)
        stack.callback(reading.close)
        writing, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), keys
        )
        writer = stack.enter_context(contextlib.closing(asyncio.StreamWriter(writing, protocol, None, loop)))
        # A session of its own, inside the container, so that a shell has job control and Ctrl-C.
        words = ["env", "TERM=xterm", "setsid", "--ctty", "--wait", *command]
        with os.fdopen(theirs, "rb", 0):
            process = await stack.enter_async_context(container.beside(words, (theirs, theirs, theirs)))
        if not process:
            return None
        carrying = _receive(socket, writer, ours), _send(socket, Channel.STDOUT, reader)
        async with _running(process.wait(), *carrying) as tasks:
            await asyncio.wait(tasks[:2], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait(tasks[2:], timeout=_DRAIN_SECONDS)
        return process.returncode


async def _send(socket: web.WebSocketResponse, channel: int, source: asyncio.StreamReader) -> None:
    with contextlib.suppress(OSError):  # A terminal ends with EIO, and a connection may be reset.
        while chunk := await source.read(CHUNK):
            await socket.send_bytes(bytes([channel]) + chunk)


async def _receive(
    socket: web.WebSocketResponse, sink: asyncio.StreamWriter | None, terminal: int | None = None
) -> None:
    """Returns when the client has gone."""
    async for message in socket:
        channel, data = message.data[:1], message.data[1:]
        if message.type is not WSMsgType.BINARY or not channel or not sink or sink.is_closing():
            continue
        if channel[0] == Channel.STDIN:
            sink.write(data)
            with contextlib.suppress(OSError):
                await sink.drain()
        elif channel[0] == Channel.CLOSE and terminal is None:
            sink.close()
        elif channel[0] == Channel.RESIZE and terminal is not None:
            size = msgspec.json.decode(data)
            termios.tcsetwinsize(terminal, (size["Height"], size["Width"]))


@contextlib.asynccontextmanager
async def _running(*works: Coroutine[Any, Any, object]) -> AsyncIterator[list[asyncio.Task[object]]]:
    async with asyncio.TaskGroup() as group:
        yield (tasks := [group.create_task(each) for each in works])
        for task in tasks:
            task.cancel()


def _status(code: int | None) -> Manifest:
    if code is None:
        return {"status": "Failure", "message": "the container is not running"}
    if code == 0:
        return {"status": "Success"}
    cause = {"reason": "ExitCode", "message": str(code if code > 0 else 128 - code)}
    return {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": [cause]}}
