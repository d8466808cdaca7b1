"""Telling how jobs get on. Their logs go to standard output, and all else to standard error."""

import asyncio
import contextlib
import logging
import sys
import time
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from gangline.client.applied import Applied
from gangline.client.entering import running_rank
from gangline.client.follower import CRASH_LOOP, Conclusion, Listener
from gangline.client.following import follow
from gangline.client.forwarding import forwarded, usual_port
from gangline.client.remarks import remarks
from gangline.client.serve_logs import serve_logs
from gangline.client.standstill import raise_at_standstill
from gangline.kinds.array.api import JOB_ARRAY
from gangline.kinds.ray.api import RAY_CRON_JOB, RAY_SERVICE
from gangline.kube import Api
from gangline.lifecycle.admission import NO_AUTOSCALER
from gangline.model.errors import GanglineError
from gangline.model.terminal import printable
from gangline.scheduling import Cause

_OTHER_NODES = """\
--nodes FILE gives the sandbox other nodes. For two with 8 GPUs each:
  echo '[{name: gpu, count: 2, gpus: 8}]' >nodes.yaml"""


class Narrator:
    """`temporary` says that the cluster is a sandbox which ends with this command."""

    def __init__(self, temporary: bool) -> None:
        self._temporary = temporary
        self._began = time.monotonic()
        self._several = False
        # What a controller in this process would warn of is also told as the job's own progress.
        logging.basicConfig(level=logging.ERROR, format="%(message)s")

    def say(self, text: str) -> None:
        lines = printable(text).strip().replace("\n", "\n" + " " * 8)
        print(f"{time.monotonic() - self._began:5.1f}s  {lines}", file=sys.stderr, flush=True)

    async def remark_on(self, api: Api, applied: Sequence[Applied]) -> None:
        async for remark in remarks(api, applied):
            self.say(remark)

    async def follow(self, api: Api, applied: Sequence[Applied]) -> bool:
        """Whether all went well."""
        if not (jobs := [each for each in applied if each.kind]):
            self.say("There is no job among the manifests, so nothing to wait for.")
        self._several = len(jobs) > 1 or any(each.resource == JOB_ARRAY for each in jobs)

        def tell(job: Applied, conclusion: Conclusion) -> None:
            # The sandbox would end with the last conclusion, so a service or a schedule keeps it open.
            if self._temporary and conclusion.good and job.is_a(RAY_SERVICE):
                tasks.create_task(self._serve(api, job))
            elif self._temporary and conclusion.good and job.is_a(RAY_CRON_JOB):
                self._progress(job, f"{conclusion.message} It goes on until Ctrl-C.")
                tasks.create_task(
                    follow(api, [job], replace(listener, endless=True, conclusion=self._conclusion))
                )
            else:
                self._conclusion(job, conclusion)

        listener = Listener(self._progress, self._log, tell)
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(raise_at_standstill(api, jobs)) if self._temporary else None
            conclusions = await follow(api, jobs, listener)
            if watching:
                watching.cancel()
        return all(each.good for each in conclusions)

    async def _serve(self, api: Api, service: Applied) -> None:
        port = await usual_port(api, service, await running_rank(api, service))
        say = partial(self._progress, service)
        async with contextlib.AsyncExitStack() as stack:
            try:
                near = await stack.enter_async_context(forwarded(api, service, 0, port, port, say))
            except GanglineError:  # That port is taken on this machine.
                near = await stack.enter_async_context(forwarded(api, service, 0, port, 0, say))
            say("serves until Ctrl-C, at:")
            self._log(service, f"http://127.0.0.1:{near}")
            await serve_logs(api, service, True, 0, partial(self._log, service))

    def _progress(self, job: Applied, message: str) -> None:
        message = message.replace(NO_AUTOSCALER, "") if self._temporary else message
        self.say(f"{job.object.metadata.name}: {message}")

    def _log(self, job: Applied, line: str) -> None:
        print(f"{job.object.metadata.name} | {line}" if self._several else line, flush=True)

    def _conclusion(self, job: Applied, conclusion: Conclusion) -> None:
        if conclusion.waits:
            self._progress(job, f"cannot start: {conclusion.message}\n{self._outlook(job, conclusion)}")
        elif not conclusion.good:
            self._progress(job, f"failed: {conclusion.in_full}")
        elif job.finishes:
            self._progress(job, "succeeded")
        elif job.is_a(RAY_CRON_JOB):
            self._progress(job, conclusion.message)
        elif job.is_a(RAY_SERVICE):
            self._progress(job, f"serves; `gangline forward {job}` brings it to this machine")
        elif self._temporary:
            self._progress(job, "is up, until this sandbox ends; `gangline up` starts one that stays")
        else:
            self._progress(job, "is up")
        if conclusion.keeps and not self._temporary:
            self._progress(job, f"{conclusion.keeps} `gangline cancel {job}` frees it.")

    def _outlook(self, job: Applied, conclusion: Conclusion) -> str:
        if not self._temporary and conclusion.reason == CRASH_LOOP:
            return f"It goes on trying, and keeps its room meanwhile. `gangline cancel {job}` frees it."
        if not self._temporary and job.is_a(RAY_SERVICE):
            return f"The spec stays in the cluster. `gangline why {job}` tells what serves meanwhile."
        if not self._temporary:
            return "It stays in the cluster, and starts if that changes."
        return _OTHER_NODES if conclusion.reason == Cause.NODES else ""
