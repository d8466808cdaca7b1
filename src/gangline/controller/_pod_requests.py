"""Polling pods outside the decision path, so that one that hangs delays no other job."""

import asyncio
import time
from collections.abc import Callable

import aiohttp

from gangline.controller._tracking import Key
from gangline.kube import Api, ApiError, pods
from gangline.model.actions import LastingRequest, PodRequest, PodResponse

_PAUSE = 2.0
_LONGEST_PAUSE = 15.0
_MOST_BYTES = 2**20
_MOST_BYTES_FOR_A_GIST = 2**24


class PodRequests:
    def __init__(
        self,
        api: Api,
        direct: aiohttp.ClientSession | None,
        tasks: asyncio.TaskGroup,
        on_response: Callable[[PodRequest], None],
    ) -> None:
        self._api = api
        self._direct = direct
        self._tasks = tasks
        self._on_response = on_response
        self._polls: dict[Key, dict[PodRequest, asyncio.Task[None]]] = {}
        self._responses: dict[PodRequest, PodResponse] = {}

    def response(self, request: PodRequest) -> PodResponse | None:
        return self._responses.get(request)

    def keep_polling(self, job: Key, requests: set[PodRequest]) -> None:
        """These, and none that the job asked before."""
        polls = self._polls.pop(job, {})
        for request in polls.keys() - requests:
            polls.pop(request).cancel()
            self._responses.pop(request, None)
        for request in requests - polls.keys():
            poll = self._poll(request)
            try:
                polls[request] = self._tasks.create_task(poll)
            except RuntimeError:  # The controller is stopping, and this decision has not been cancelled yet.
                poll.close()
        if polls:
            self._polls[job] = polls

    async def once(self, request: PodRequest) -> PodResponse:
        try:
            return await self._ask(request, await pods.credentials(self._api, request))
        except ApiError as error:
            return PodResponse(0, str(error).encode())

    async def _poll(self, request: PodRequest) -> None:
        headers, changed = None, time.time()
        while True:
            try:
                headers = await pods.credentials(self._api, request) if headers is None else headers
                response = await self._ask(request, headers)
            except ApiError as error:
                response = PodResponse(0, str(error).encode())
            if response != self._responses.get(request):
                self._responses[request], changed = response, time.time()
                self._on_response(request)
            if response.code == 200 and request.method != "GET":
                if not isinstance(request, LastingRequest):
                    return
                await asyncio.sleep(_LONGEST_PAUSE)  # If it is still asked then, its effect has been undone.
            headers = None if response.code in (401, 403) else headers
            unchanged_for = time.time() - changed if isinstance(request, LastingRequest) else 0
            await asyncio.sleep(min(max(_PAUSE, unchanged_for / 4), _LONGEST_PAUSE))

    async def _ask(self, request: PodRequest, headers: dict[str, str]) -> PodResponse:
        if not isinstance(request, LastingRequest):
            return await pods.put(self._api, request, headers, _MOST_BYTES, self._direct)
        whole = await pods.put(self._api, request, headers, _MOST_BYTES_FOR_A_GIST, self._direct)
        body = request.gist(whole.body) if whole.code == 200 else whole.body[:_MOST_BYTES]
        return PodResponse(whole.code, body)
