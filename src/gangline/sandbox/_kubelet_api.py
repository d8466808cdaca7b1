"""The kubelet's own HTTPS port, where the API server comes for logs, commands and ports."""

import contextlib
import ssl
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import msgspec
from aiohttp import web

from gangline.model.objects import Wire
from gangline.sandbox._container import Container
from gangline.sandbox._plan import KUBELET_PORT, NODE_ADDRESS, Layout
from gangline.sandbox._pod import PodRun
from gangline.sandbox._streams import serve_command, serve_port


class _Options(Wire, frozen=True):
    follow: bool = False
    previous: bool = False
    timestamps: bool = False
    tail_lines: int | None = None
    since_seconds: int | None = None
    since_time: datetime | None = None
    limit_bytes: int = sys.maxsize

    @property
    def since(self) -> datetime | None:
        if self.since_seconds:
            return datetime.now(UTC) - timedelta(seconds=self.since_seconds)
        return self.since_time


async def serve_kubelet_api(layout: Layout, find: Callable[[str, str], PodRun | None]) -> None:
    """`find` takes a pod's namespace and name."""

    def container_of(request: web.Request) -> Container | None:
        namespace, pod, name = request.match_info.values()
        return run.container(name) if (run := find(namespace, pod)) else None

    async def logs(request: web.Request) -> web.StreamResponse:
        _, pod, name = request.match_info.values()
        options = msgspec.convert(dict(request.query), _Options, strict=False)
        container = container_of(request)
        if not (log := container and (container.previous_log if options.previous else container.log)):
            lack = "has no previous run" if options.previous else "is waiting to start, or is simulated"
            raise web.HTTPBadRequest(text=f'container "{name}" in pod "{pod}" {lack}')
        response = web.StreamResponse()
        await response.prepare(request)
        room = options.limit_bytes
        chunks = log.read(
            follow=options.follow, tail=options.tail_lines, since=options.since, timestamps=options.timestamps
        )
        with contextlib.suppress(ConnectionError):
            async for chunk in chunks:
                await response.write(chunk[:room])
                if (room := room - len(chunk)) <= 0:
                    break
        return response

    async def command(request: web.Request) -> web.StreamResponse:
        container = container_of(request)
        return await serve_command(request, container.process if container else None)

    async def port(request: web.Request) -> web.StreamResponse:
        run = find(*request.match_info.values())
        return await serve_port(request, run.network if run else None)

    async def unsupported(request: web.Request) -> web.StreamResponse:
        raise web.HTTPBadRequest(
            text="the sandbox serves logs, and exec and port-forward over WebSockets; see `gangline forward`"
        )

    application = web.Application()
    application.router.add_get("/containerLogs/{namespace}/{pod}/{container}", logs)
    application.router.add_get("/exec/{namespace}/{pod}/{container}", command)
    application.router.add_get("/portForward/{namespace}/{pod}", port)
    application.router.add_route("*", "/{path:.*}", unsupported)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=layout.credential("ca.crt"))
    tls.load_cert_chain(layout.credential("server.pem"))
    tls.verify_mode = ssl.CERT_REQUIRED
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, NODE_ADDRESS, KUBELET_PORT, ssl_context=tls).start()
