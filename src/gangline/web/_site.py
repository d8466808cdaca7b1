"""The dashboard's addresses. Each answers with only what its viewer may see."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Mapping
from importlib.resources import files

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Struct
from msgspec.structs import replace

from gangline.client.details import Details, details_of, has_a_workload, with_keepers
from gangline.client.history import as_details, with_uid
from gangline.client.rows import JobRow
from gangline.client.watching import Watched
from gangline.client.wording import explanation
from gangline.history.api import JOB_RECORD, USAGE
from gangline.kube import Api, ApiError
from gangline.lifecycle.record import Record
from gangline.model.errors import GanglineError
from gangline.model.resources import POD, Resource
from gangline.web import _past as past
from gangline.web._broadcast import Broadcast
from gangline.web._guard import guarded_application
from gangline.web._state import picture
from gangline.web._tail import Tail, tail
from gangline.web._viewers import Login, Reviews, Sight, Viewer

_PULSE_SECONDS = 2
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_NO_SUCH_JOB = "This job no longer exists, or is not among those that you may see."
_ASK = "Ask an administrator for the role view in this namespace."


class Options(Struct, frozen=True):
    namespace: str | None = None
    login: Login | None = None
    public_url: str = ""


class _Shown(Struct, frozen=True):
    event: bytes
    jobs: Mapping[str, JobRow]


class Site:
    def __init__(
        self, api: Api, options: Options, watched: Watched, trouble: Callable[[], str], interval: float = 1
    ) -> None:
        self.broadcast = Broadcast(watched.refresh, self._render, interval)
        self._api, self._options, self._watched, self._trouble = api, options, watched, trouble
        self._reviews, self._past = Reviews(api), past.Past(api, options.namespace or watched.namespace)
        self._files = {each.name: each.read_bytes() for each in (files(__package__) / "page").iterdir()}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.broadcast.run())
            tasks.create_task(self._reviews.renew_refusals())

    def application(self) -> web.Application:
        app = guarded_application(self._options.public_url)
        app.middlewares.append(self._identified)
        app.router.add_get("/state", self._state)
        app.router.add_get("/jobs/{uid}", self._details)
        app.router.add_get("/jobs/{uid}/log", self._log)
        app.router.add_get("/history", self._history)
        app.router.add_get("/history/{uid:[-0-9a-f]{1,64}}", self._record)
        app.router.add_get("/usage", self._usage)
        app.router.add_get("/{file:[^/]*}", self._file)
        return app

    # Who may see what.

    @web.middleware
    async def _identified(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._viewer(request)
        try:
            return await handler(request)
        except GanglineError as error:
            refused = isinstance(error, ApiError) and error.code == 403
            remedy = _ASK if refused else "The page keeps trying."
            raise web.HTTPBadGateway(text=f"{str(error).rstrip('.')}. {remedy}") from None

    def _viewer(self, request: web.Request) -> Viewer:
        return self._options.login.viewer(request) if self._options.login else Viewer()

    async def _sight(self, viewer: Viewer) -> Sight:
        if not viewer.user:
            own = frozenset([self._watched.namespace])
            return Sight(whole=True) if self._watched.survey else Sight(False, own, own, own)
        only = self._options.namespace
        return await self._reviews.sight(viewer, [only] if only else self._watched.namespaces())

    async def _allowed(
        self, request: web.Request, resource: Resource, namespaces: set[str]
    ) -> Collection[str]:
        """For one user, the API server has already left out the rest."""
        viewer = self._viewer(request)
        return await self._reviews.where(viewer, resource, namespaces) if viewer.user else namespaces

    async def _job(self, request: web.Request) -> tuple[JobRow, _Shown]:
        """Only one that this viewer is shown, so that nothing from a request reaches the cluster."""
        shown = self.broadcast.latest(await self._sight(self._viewer(request)))
        if not (job := shown.jobs.get(request.match_info["uid"])):
            raise web.HTTPNotFound(text=_NO_SUCH_JOB)
        return job, shown

    # The state.

    def _render(self, sight: Sight) -> _Shown:
        if sight.whole:
            seen = self._watched.whole(only := self._options.namespace)
            namespaces = [only] if only else None
        else:
            seen = self._watched.stored(sight.jobs_in, sight.queues_in, sight.forecasts_in)
            namespaces = sorted(sight.jobs_in)
        seen = replace(seen, jobs=self._watched.with_owners(seen.jobs, namespaces))
        event = b"data: " + msgspec.json.encode(picture(seen, namespaces)) + b"\n\n"
        return _Shown(event, {each.holder: each for each in seen.jobs})

    async def _state(self, request: web.Request) -> web.StreamResponse:
        """Each state that is news, and between them a pulse, which says why it may be out of date."""
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        await response.prepare(request)
        viewer, sent = self._viewer(request), b""
        with contextlib.suppress(ConnectionError):
            while True:
                trouble, round_ended = "", self.broadcast.round_ended
                try:
                    async with asyncio.timeout(2 * _PULSE_SECONDS):
                        sight = await self._sight(viewer)
                except (GanglineError, TimeoutError):
                    trouble = "The cluster has not said what you may see. The page keeps asking."
                else:
                    if (event := self.broadcast.latest(sight).event) != sent:
                        await response.write(sent := event)
                pulse = msgspec.json.encode({"trouble": self._trouble() or trouble, "user": viewer.user})
                await response.write(b"event: pulse\ndata: " + pulse + b"\n\n")
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(round_ended.wait(), _PULSE_SECONDS)
        return response

    # One job.

    async def _details(self, request: web.Request) -> web.Response:
        job, shown = await self._job(request)
        if not has_a_workload(job):
            return _json(_for_the_panel(Details(job, (), (), job.first_failure), "It has no pods now."))
        with_pods = await self._reviews.may(self._viewer(request), "list", POD, job.namespace)
        if not (found := details_of(*await self._watched.parts(job, with_pods))):
            raise web.HTTPNotFound(text=_NO_SUCH_JOB)
        if job.refusal:
            job = with_keepers(job, (each for each in shown.jobs.values() if each.namespace == job.namespace))
        no_pods = "It has no pods now." if with_pods else f"You may not list its pods. {_ASK}"
        return _json(_for_the_panel(replace(found, job=job), no_pods))

    async def _log(self, request: web.Request) -> web.Response:
        (job, _), viewer = await self._job(request), self._viewer(request)
        if not has_a_workload(job):
            return _json(Tail(note="It has no log of its own, only the jobs that it makes have."))
        for verb, part in ("list", ""), ("get", "log"):
            if not await self._reviews.may(viewer, verb, POD, job.namespace, part):
                return _json(Tail(note=f"You may not read its log. {_ASK}"))
        workload, pods = await self._watched.parts(job, with_pods=True)
        if not (record := Record.of(workload.metadata) if workload else None):
            raise web.HTTPNotFound(text=_NO_SUCH_JOB)
        # To ask Ray takes its token, and a dashboard that serves others may read no Secret.
        return _json(await tail(self._api, record, pods, request.query.get("pod", ""), not viewer.user))

    # The past.

    async def _record(self, request: web.Request) -> web.Response:
        record = await with_uid(
            self._api, self._options.namespace or self._watched.namespace, request.match_info["uid"]
        )
        if not record or not await self._allowed(request, JOB_RECORD, {record.metadata.namespace}):
            raise web.HTTPNotFound(text=_NO_SUCH_JOB)
        found = as_details(record)
        return _json({**_for_the_panel(found, "It has no pods now."), "job": found.job})

    async def _history(self, request: web.Request) -> web.Response:
        jobs = await self._past.jobs.of(_days(request))
        allowed = await self._allowed(request, JOB_RECORD, {each.namespace for each in jobs})
        return _json(past.found(jobs, allowed, request.query.get("search", "")))

    async def _usage(self, request: web.Request) -> web.Response:
        use = await self._past.use.of(_days(request))
        return _json(
            past.summed(use, await self._allowed(request, USAGE, {each.group["namespace"] for each in use}))
        )

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info["file"] or "index.html"
        if name not in self._files or not (form := _TYPES.get(name.rpartition(".")[2])):
            raise web.HTTPNotFound
        return web.Response(body=self._files[name], content_type=form, charset="utf-8")


def _days(request: web.Request) -> int:
    if (days := request.query.get("days", "7")) not in map(str, past.DAYS):
        raise web.HTTPBadRequest(text=f"days must be one of {', '.join(map(str, past.DAYS))}.")
    return int(days)


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


def _for_the_panel(found: Details, no_pods: str) -> dict[str, object]:
    return {
        "explanation": list(explanation(replace(found.job, first_failure=""))),
        "firstFailure": found.first_failure,
        "pods": found.pods,
        "noPods": no_pods,
        "attempts": [*found.attempts, *filter(None, [found.present_attempt])],
    }
