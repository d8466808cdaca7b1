"""The controller's probes and metrics, over HTTP."""

import contextlib
from collections.abc import AsyncIterator, Callable

import prometheus_client
from aiohttp import web

from gangline.controller._controller import Controller
from gangline.model.errors import GanglineError


@contextlib.asynccontextmanager
async def endpoints(
    address: tuple[str, int], controller: Controller, ready: Callable[[], bool]
) -> AsyncIterator[None]:
    async def answer(request: web.Request) -> web.Response:
        if request.path == "/metrics":
            body = prometheus_client.generate_latest(controller.metrics.registry)
            return web.Response(body=body, headers={"Content-Type": prometheus_client.CONTENT_TYPE_LATEST})
        return web.Response(text="ok") if request.path == "/healthz" or ready() else web.Response(status=503)

    app = web.Application()
    app.add_routes(web.get(path, answer) for path in ("/healthz", "/readyz", "/metrics"))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address[0] or None, address[1]).start()
        except OSError as error:
            raise GanglineError(f"Cannot listen on port {address[1]}: {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()
