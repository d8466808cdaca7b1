"""Who is looking, and what Kubernetes' own access reviews let them see."""

import asyncio
import contextlib
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from aiohttp import web
from msgspec import Struct

from gangline.health.api import NODE_HEALTH
from gangline.kube import Api, WorkQueue
from gangline.kube.reviews import is_allowed
from gangline.model.errors import GanglineError
from gangline.model.resources import NODE, POD, Resource
from gangline.queues.api import CLUSTER_QUEUE, COHORT, FLAVOR, LOCAL_QUEUE, WORKLOAD
from gangline.queues.forecasts import FORECAST
from gangline.queues.reservations import RESERVATION

_OF_THE_WHOLE = (
    WORKLOAD,
    POD,
    NODE,
    NODE_HEALTH,
    LOCAL_QUEUE,
    CLUSTER_QUEUE,
    COHORT,
    FLAVOR,
    RESERVATION,
    FORECAST,
)
_TRUSTED_FOR = {True: 10, False: 60}
"""Seconds. A right that is taken away must end soon, and most answers are refusals."""
_MOST_ANSWERS = 200_000
_AT_ONCE = 8


class Viewer(NamedTuple):
    """With no name, whoever started the dashboard."""

    user: str = ""
    groups: tuple[str, ...] = ()


class Sight(Struct, frozen=True):
    """What the state shows. All who have the same are sent the same bytes."""

    whole: bool = False
    jobs_in: frozenset[str] = frozenset()
    queues_in: frozenset[str] = frozenset()
    forecasts_in: frozenset[str] = frozenset()


class Login(Struct, frozen=True):
    """A proxy in front, which sets these headers and lets no client's own through."""

    user_header: str
    groups_header: str = ""
    user_prefix: str = ""
    groups_prefix: str = ""

    def viewer(self, request: web.Request) -> Viewer:
        users = [each.strip() for each in request.headers.getall(self.user_header, ())]
        if len(users) != 1 or not users[0]:
            raise web.HTTPUnauthorized(text=f"The login proxy must send one {self.user_header} header.")
        # These names are Kubernetes' own, and `system:masters` passes every review.
        if (user := self.user_prefix + users[0]).startswith("system:"):
            raise web.HTTPForbidden(text="A user's name may not begin with system:.")
        given = ",".join(request.headers.getall(self.groups_header, ())).split(",")
        groups = {self.groups_prefix + each.strip() for each in given if each.strip()}
        return Viewer(
            user, ("system:authenticated", *sorted(e for e in groups if not e.startswith("system:")))
        )


_Question = tuple[Viewer, str, str, str, str]


class Reviews:
    """A cache of access reviews.

    A permission that has expired is never used: if the server cannot renew it, `ApiError` is raised.
    A refusal that has expired is safe, and stands while it is asked again.
    """

    def __init__(self, api: Api) -> None:
        self._api, self._turns = api, asyncio.Semaphore(_AT_ONCE)
        self._answers: dict[_Question, tuple[bool, float]] = {}
        self._old_refusals: WorkQueue[_Question] = WorkQueue()

    async def renew_refusals(self) -> None:
        async def renew(question: _Question) -> None:
            with contextlib.suppress(GanglineError):
                await self._ask(question)

        await self._old_refusals.run(renew, _AT_ONCE // 2)

    async def may(
        self, viewer: Viewer, verb: str, resource: Resource, namespace: str, part: str = ""
    ) -> bool:
        question = viewer, verb, resource.group, f"{resource.plural}/{part}".rstrip("/"), namespace
        return await self._ask(question) if (known := self._known(question)) is None else known

    async def where(self, viewer: Viewer, resource: Resource, namespaces: Iterable[str]) -> frozenset[str]:
        """Those in which the viewer may list it."""
        if await self.may(viewer, "list", resource, ""):
            return frozenset(namespaces)
        answers = {
            each: self._known((viewer, "list", resource.group, resource.plural, each)) for each in namespaces
        }
        if unknown := [each for each, known in answers.items() if known is None]:
            found = await asyncio.gather(*(self.may(viewer, "list", resource, each) for each in unknown))
            answers.update(zip(unknown, found, strict=True))
        return frozenset(each for each, allowed in answers.items() if allowed)

    def _known(self, question: _Question) -> bool | None:
        allowed, until = self._answers.get(question, (None, 0))
        if until > time.monotonic():
            return allowed
        if allowed is False:
            self._answers[question] = False, time.monotonic() + _TRUSTED_FOR[False]
            self._old_refusals.add(question)
            return False
        return None

    async def _ask(self, question: _Question) -> bool:
        async with self._turns:
            allowed = await is_allowed(self._api, *question[1:], *question[0])
        if len(self._answers) > _MOST_ANSWERS:
            self._answers.clear()
        self._answers[question] = allowed, time.monotonic() + _TRUSTED_FOR[allowed]
        return allowed

    async def sight(self, viewer: Viewer, namespaces: Collection[str]) -> Sight:
        for resource in _OF_THE_WHOLE:
            if not await self.may(viewer, "list", resource, ""):
                jobs_in = await self.where(viewer, WORKLOAD, namespaces)
                return Sight(
                    False, jobs_in, *[await self.where(viewer, e, jobs_in) for e in (LOCAL_QUEUE, FORECAST)]
                )
        return Sight(whole=True)
