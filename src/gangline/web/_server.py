"""The process that serves the dashboard."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable
from typing import NoReturn

from aiohttp import web

from gangline.client.watching import Watched
from gangline.kube import Api
from gangline.model.errors import GanglineError
from gangline.web._liveness import Liveness
from gangline.web._site import Options, Site

_ADDRESS = "127.0.0.1"


async def serve(api: Api, options: Options, port: int, announce: Callable[[str], None]) -> NoReturn:
    """`announce` is given the page's URL once there is something to see."""
    # An open watch outlives both the right to it and a connection that was dropped in silence.
    api.watch_seconds, api.longest_watch_pause = 4, 2
    sites: list[Site] = []

    def touch() -> None:
        for each in sites:
            each.broadcast.touch()

    async with asyncio.TaskGroup() as tasks:
        watched = await Watched.start(api, tasks, options.namespace, touch)
        if options.login and not watched.survey:
            raise GanglineError("To serve other people, the dashboard needs the role gangline-dashboard.")
        liveness = Liveness(api, watched)
        sites.append(site := Site(api, options, watched, lambda: liveness.trouble))
        tasks.create_task(site.run())
        async with listening(site.application(), port) as url:
            announce(url)
            await liveness.run()


@contextlib.asynccontextmanager
async def listening(app: web.Application, port: int) -> AsyncIterator[str]:
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _ADDRESS, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise GanglineError(f"Cannot use port {port}: {cause}. Choose another with --port.") from None
        yield f"http://{_ADDRESS}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
