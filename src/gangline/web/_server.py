"""The dashboard's addresses, and the process that serves them."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from importlib.resources import files
from typing import NoReturn

import msgspec
from aiohttp import web
from msgspec.structs import replace

from gangline.client.details import Details, details
from gangline.client.history import as_details, with_uid
from gangline.client.overview import Overview, watched_overview
from gangline.client.rows import JobRow
from gangline.client.wording import explanation
from gangline.kube import Api, ApiError
from gangline.model.errors import GanglineError
from gangline.web._broadcast import Broadcast
from gangline.web._guard import guarded_application
from gangline.web._state import picture
from gangline.web._tail import tail

_ADDRESS = "127.0.0.1"
_PULSE_SECONDS = 5
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


async def serve(api: Api, namespace: str | None, port: int, announce: Callable[[str], None]) -> NoReturn:
    """`announce` is given the page's URL once there is something to see."""
    broadcast = Broadcast()
    async with asyncio.TaskGroup() as tasks:
        look = await watched_overview(api, tasks, namespace, broadcast.touch)
        site = Site(api, namespace, look, broadcast)
        tasks.create_task(broadcast.run(site.render))
        async with listening(site.application(), port) as url:
            announce(url)
            await site.mind_the_connection()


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


class Site:
    def __init__(
        self, api: Api, namespace: str | None, look: Callable[[], Overview], broadcast: Broadcast
    ) -> None:
        self._api = api
        self._namespace = namespace
        self._look = look
        self._broadcast = broadcast
        self._trouble = ""
        self._jobs: dict[str, JobRow] = {}
        self._files = {each.name: each.read_bytes() for each in (files(__package__) / "page").iterdir()}

    def application(self) -> web.Application:
        app = guarded_application()
        app.router.add_get("/state", self._state)
        app.router.add_get("/jobs/{uid}", partial(self._about, self._details))
        app.router.add_get("/jobs/{uid}/log", partial(self._about, self._log))
        app.router.add_get("/history/{uid:[-0-9a-f]{1,64}}", self._past)
        app.router.add_get("/{file:[^/]*}", self._file)
        return app

    def render(self) -> bytes:
        seen = self._look()
        self._jobs = {each.uid: each for each in seen.jobs}
        namespace = self._namespace or (self._api.namespace if seen.nodes is None else None)
        return msgspec.json.encode(picture(seen, namespace, self._trouble))

    async def mind_the_connection(self) -> NoReturn:
        """Watches that fail try again in silence, and the page must not pass an old state for a live one."""
        while True:
            await asyncio.sleep(_PULSE_SECONDS)
            trouble = ""
            try:
                await asyncio.wait_for(self._api.request("GET", "/api"), 3 * _PULSE_SECONDS)
            except (ApiError, TimeoutError) as error:
                trouble = str(error) or "The cluster does not answer."
            if trouble != self._trouble:
                self._trouble = trouble
                self._broadcast.touch()

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info["file"] or "index.html"
        if name not in self._files or not (form := _TYPES.get(name.rpartition(".")[2])):
            raise web.HTTPNotFound
        return web.Response(body=self._files[name], content_type=form, charset="utf-8")

    async def _state(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            async with contextlib.aclosing(self._broadcast.values()) as values:
                async for value in values:
                    await response.write(b"data: " + value + b"\n\n")
        return response

    async def _about(self, tell: Callable[[JobRow], Awaitable[object]], request: web.Request) -> web.Response:
        # Only a job that the page was shown, so that nothing from a request reaches the cluster.
        if not (job := self._jobs.get(request.match_info["uid"])):
            raise web.HTTPNotFound(text="This job no longer exists.")
        try:
            return web.Response(body=msgspec.json.encode(await tell(job)), content_type="application/json")
        except GanglineError as error:
            raise web.HTTPBadGateway(text=str(error)) from None

    async def _details(self, job: JobRow) -> object:
        if not (found := await details(self._api, job.namespace, job.uid)):
            raise web.HTTPNotFound(text="This job no longer exists.")
        return _for_the_panel(replace(found, job=job))

    async def _past(self, request: web.Request) -> web.Response:
        record = None
        with contextlib.suppress(GanglineError):
            record = await with_uid(self._api, self._namespace or "", request.match_info["uid"])
        if not record:
            raise web.HTTPNotFound(text="This job no longer exists, or is not among those that you may see.")
        found = as_details(record)
        body = msgspec.json.encode({**_for_the_panel(found), "job": found.job})
        return web.Response(body=body, content_type="application/json")

    async def _log(self, job: JobRow) -> object:
        return await tail(self._api, job.namespace, job.uid)


def _for_the_panel(found: Details) -> dict[str, object]:
    return {
        "explanation": list(explanation(replace(found.job, first_failure=""))),
        "firstFailure": found.first_failure,
        "pods": found.pods,
        "attempts": found.attempts,
    }
