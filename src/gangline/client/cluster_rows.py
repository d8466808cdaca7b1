"""The clusters that jobs may be sent to, as rows."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from gangline.kube import Api
from gangline.model.objects import Object
from gangline.queues.checks import active_condition
from gangline.queues.multikueue import (
    GPUS,
    WORKER,
    WORKER_LIST,
    WorkerListSpec,
)


class ClusterRow(Struct, frozen=True, rename="camel"):
    name: str
    state: str
    since: str
    free_gpus: int | None
    gpus: int | None
    configs: Sequence[str]
    message: str


async def cluster_rows(api: Api) -> list[ClusterRow]:
    workers, configs = await asyncio.gather(api.items(WORKER, Object), api.items(WORKER_LIST, Object))

    def row(stored: Object) -> ClusterRow:
        name, active = stored.metadata.name, active_condition(stored)
        state = {"True": "Connected", "False": "Unreachable"}.get(active.get("status", ""), "Unused")
        state = "Misconfigured" if active.get("reason") == "BadConfig" else state
        free, _, in_all = stored.metadata.annotations.get(GPUS, "").partition("/")
        known = state == "Connected" and free.isdecimal() and in_all.isdecimal()
        lists = [each.metadata.name for each in configs if name in each.spec(WorkerListSpec).clusters]
        left, total = (int(free), int(in_all)) if known else (None, None)
        why = active.get("message", "No controller has tried it. Does an AdmissionCheck name its config?")
        return ClusterRow(
            name,
            state,
            active.get("lastTransitionTime", ""),
            left,
            total,
            lists,
            "" if state == "Connected" else why,
        )

    return list(map(row, workers))
