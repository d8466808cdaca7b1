"""Polling pods outside the decision path, so that one that hangs delays no other job."""

import asyncio
from collections.abc import Callable

import aiohttp

from gangline.controller._tracking import Key
from gangline.kube import Api, ApiError, pods
from gangline.model.actions import PodRequest, PodResponse

_PAUSE = 2.0
_MOST_BYTES = 2**20


class Questions:
    def __init__(
        self,
        api: Api,
        direct: aiohttp.ClientSession | None,
        tasks: asyncio.TaskGroup,
        on_answer: Callable[[PodRequest], None],
    ) -> None:
        self._api = api
        self._direct = direct
        self._tasks = tasks
        self._on_answer = on_answer
        self._polls: dict[Key, dict[PodRequest, asyncio.Task[None]]] = {}
        self._answers: dict[PodRequest, PodResponse] = {}

    def answer(self, question: PodRequest) -> PodResponse | None:
        return self._answers.get(question)

    def keep_asking(self, job: Key, questions: set[PodRequest]) -> None:
        """These, and none that the job asked before."""
        polls = self._polls.pop(job, {})
        for question in polls.keys() - questions:
            polls.pop(question).cancel()
            self._answers.pop(question, None)
        for question in questions - polls.keys():
            polls[question] = self._tasks.create_task(self._poll(question))
        if polls:
            self._polls[job] = polls

    async def _poll(self, question: PodRequest) -> None:
        headers = None
        while True:
            try:
                headers = await pods.credentials(self._api, question) if headers is None else headers
                answer = await pods.put(self._api, question, headers, _MOST_BYTES, self._direct)
            except ApiError as error:
                answer = PodResponse(0, str(error).encode())
            if answer != self._answers.get(question):
                self._answers[question] = answer
                self._on_answer(question)
            if answer.code == 200 and question.method != "GET":
                return
            headers = None if answer.code in (401, 403) else headers
            await asyncio.sleep(_PAUSE)
