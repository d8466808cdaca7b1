"""Noticing that jobs wait for room which nothing will ever free. It holds only where no new job can come."""

import asyncio
from collections.abc import Sequence
from typing import NoReturn

from gangline.client.applied import Applied
from gangline.kube import Api
from gangline.lifecycle.record import Record
from gangline.model.association import JOB_LABEL
from gangline.model.errors import GanglineError
from gangline.model.objects import Stored
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.queues.api import WORKLOAD

_POLL_SECONDS = 3
_TIMES_SEEN = 3
"""The controller must have had time to give out the room that was last freed."""


async def raise_at_standstill(api: Api, jobs: Sequence[Applied]) -> NoReturn:
    seen: list[str | None] = []
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        seen = [*seen, await _standstill(api, jobs)][-_TIMES_SEEN:]
        if seen[0] and seen == seen[:1] * _TIMES_SEEN:
            raise GanglineError(seen[0])


async def _standstill(api: Api, jobs: Sequence[Applied]) -> str | None:
    workloads = (each.metadata for each in await api.items(WORKLOAD, Stored))
    records = {owner.uid: Record.of(each) for each in workloads if (owner := each.controller)}
    waiting, keeping = [], []
    for job in jobs:
        if not (record := records.get(job.object.metadata.uid)):
            if await job.is_gone(api):
                continue
            return None
        if record.grant:
            if not (why := _kept_for_good(job, record)):
                return None
            keeping.append(f"{job}: {why}")
        elif record.wait and record.wait.refusal and not record.wait.hopeless:
            waiting.append(str(job))
        elif not (record.outcome or (record.wait and record.wait.hopeless)):
            return None
    if not (waiting and keeping) or any(map(_may_go, await api.items(POD, Pod))):
        return None
    return "\n".join(
        [f"{', '.join(waiting)} cannot start, since nothing that holds room will end.", *keeping]
    )


def _kept_for_good(job: Applied, record: Record) -> str:
    if (record.grant and record.grant.time_limit) or any(
        any(each.spare()) for each in record.assignments.values()
    ):
        return ""
    if record.outcome:
        return record.outcome.keeps
    return "It runs until it is deleted." if record.started and not job.finishes else ""


def _may_go(pod: Pod) -> bool:
    return not pod.ended and (pod.metadata.terminating or JOB_LABEL not in pod.metadata.labels)
