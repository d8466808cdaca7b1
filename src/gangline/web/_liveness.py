"""Why the page may be out of date. Watches try again in silence, and a stopped controller says nothing."""

import asyncio
import time
from typing import NoReturn

from gangline.client.leading import Leadership, unanswered
from gangline.client.watching import Watched
from gangline.kinds import KINDS
from gangline.kube import Api, ApiError
from gangline.model.errors import GanglineError
from gangline.model.objects import timestamp
from gangline.model.resources import POD
from gangline.queues.api import WORKLOAD

_POLL_SECONDS = 2
_ANSWER_SECONDS = 6
"""How long the API server may take over a request, and the controller over a new job."""
_CHECK = "`gangline doctor` says why."


class Liveness:
    def __init__(self, api: Api, watched: Watched) -> None:
        self.trouble = ""
        self._api, self._watched = api, watched
        self._leadership = Leadership()
        self._last_answer = 0.0
        self._unanswered: dict[str, float] = {}
        """When each such job was first seen here, since clocks may differ."""

    async def run(self) -> NoReturn:
        while True:
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    await self._look_at_the_lease()
                self.trouble = self._of_watches() or self._of_the_controller()
            except TimeoutError:
                self.trouble = "The cluster does not answer. Check your connection to it."
            except GanglineError as error:
                self.trouble = f"{str(error).rstrip('.')}. Check your connection to the cluster."
            await asyncio.sleep(_POLL_SECONDS)

    async def _look_at_the_lease(self) -> None:
        """Few may read it, but a refusal too shows that the cluster answers."""
        try:
            await self._leadership.look(self._api)
        except ApiError as error:
            if error.code != 403:
                raise

    def _of_watches(self) -> str:
        for resource, store in self._watched.stores.items():
            if error := store.failure:
                remedy = "Ask an administrator for that right." if error.code == 403 else "It keeps trying."
                return f"The dashboard cannot watch {resource.plural}: {str(error).rstrip('.')}. {remedy}"
        return ""

    def _of_the_controller(self) -> str:
        now, workloads, leadership = time.monotonic(), self._watched.every(WORKLOAD), self._leadership
        self._last_answer = max([self._last_answer, *(each.metadata.created for each in workloads)])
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
        # A controller that takes no Lease may have come after one that did.
        if leadership.is_silent and leadership.lapses >= self._last_answer:
            return f"No controller has run since {timestamp(leadership.renewed)}. {_CHECK}"
        late = [each.created for each in new if now - self._unanswered[each.uid] >= _ANSWER_SECONDS]
        if late and (leadership.is_silent or not leadership.renewed):
            since = f"No controller has answered a job that was submitted at {timestamp(min(late))}"
            return f"{since}. Unless its kind is left to another operator, {_CHECK}"
        return ""
