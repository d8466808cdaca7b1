"""Why the page may be out of date. Watches try again in silence, and a stopped controller says nothing."""

import asyncio
import contextlib
import time
from itertools import count
from typing import NoReturn

from gangline.client.leading import Leadership, unanswered
from gangline.client.watching import Watched
from gangline.kinds import KINDS
from gangline.kube import Api, ApiError
from gangline.kube.reviews import is_allowed
from gangline.model.errors import GanglineError
from gangline.model.objects import timestamp
from gangline.model.resources import POD, Resource
from gangline.queues.api import WORKLOAD

_PAUSE = 2
_TO_ANSWER = 6
"""Seconds, for the API server and for the controller."""
_CHECK = "`gangline doctor` says why."


class Liveness:
    def __init__(self, api: Api, watched: Watched) -> None:
        self.trouble = ""
        self._api, self._watched = api, watched
        self._leadership = Leadership()
        self._refused: set[Resource] = set()
        self._last_answer = 0.0
        self._unanswered: dict[str, float] = {}
        """When each such job was first seen here, since clocks may differ."""

    async def run(self) -> NoReturn:
        turns = count()
        while True:
            try:
                async with asyncio.timeout(_TO_ANSWER):
                    self.trouble = await self._of_watches(next(turns)) or await self._of_the_controller()
            except TimeoutError:
                self.trouble = "The cluster does not answer. Check your connection to it."
            except GanglineError as error:
                self.trouble = (
                    f"The cluster cannot be read: {str(error).rstrip('.')}. Check your connection and login."
                )
            await asyncio.sleep(_PAUSE)

    async def _of_watches(self, turn: int) -> str:
        """An open watch outlives the right to it by minutes, so the rights are asked for, a few at a time."""
        stores, namespace = self._watched.stores, self._watched.namespace
        asked = list({WORKLOAD, POD, list(stores)[turn % len(stores)], *self._refused} & stores.keys())
        answers = await asyncio.gather(
            *(is_allowed(self._api, "watch", e.group, e.plural, namespace) for e in asked)
        )
        self._refused = {each for each, allowed in zip(asked, answers, strict=True) if not allowed}
        if self._refused:
            refused = ", ".join(sorted(each.plural for each in self._refused))
            return (
                f"The dashboard may no longer watch {refused}. Ask an administrator to give that right back."
            )
        failures = (
            f"{resource.plural}: {store.failure}" for resource, store in stores.items() if store.failure
        )
        return next(
            (f"The dashboard cannot watch {each.rstrip('.')}. It keeps trying." for each in failures), ""
        )

    async def _of_the_controller(self) -> str:
        now, workloads, leadership = time.monotonic(), self._watched.every(WORKLOAD), self._leadership
        self._last_answer = max([self._last_answer, *(each.metadata.created for each in workloads)])
        with contextlib.suppress(ApiError):  # Few may read the Lease.
            await leadership.look(self._api)
        jobs = (
            (kind, job)
            for kind in KINDS
            if kind.resource != POD
            for job in self._watched.every(kind.resource)
        )
        # If a later job has been answered, an earlier one is of a kind that is left to another controller.
        new = [
            each.metadata
            for each in unanswered(jobs, workloads)
            if each.metadata.created >= self._last_answer
        ]
        self._unanswered = {each.uid: self._unanswered.get(each.uid, now) for each in new}
        if leadership.is_silent and leadership.renewed >= self._last_answer:
            return f"No controller has run since {timestamp(leadership.renewed)}. {_CHECK}"
        late = [each.created for each in new if now - self._unanswered[each.uid] >= _TO_ANSWER]
        if late and (leadership.is_silent or not leadership.renewed):
            return f"No controller has answered a job that was submitted at {timestamp(min(late))}. {_CHECK}"
        return ""
