"""The dashboard's server, showing a state that no cluster is behind."""

import asyncio
import contextlib
import time
from types import SimpleNamespace

from gangline.client.node_rows import Gpus, NodeRow
from gangline.client.overview import Overview
from gangline.client.queue_rows import QueueRow
from gangline.client.rows import JobRow, State
from gangline.queues.lines import QuotaUse
from gangline.web._server import listening
from gangline.web._site import Options, Site
from tests.builders import GPU


def crowd(nodes, jobs, first=0):
    """Two running jobs on each node, and the rest waiting in 20 queues. Jobs before `first` have gone."""
    now, rows = time.time(), []
    for number in range(first, first + jobs):
        behind, team = number - first - 2 * nodes, f"team-{number % 20:02}"
        state = State.RUNNING if behind < 0 else State.WAITING
        waiting = {"place": behind // 20 + 1, "message": "It needs 3 nvidia.com/gpu, where 2 are free."}
        names = team, f"job-{number}", "PyTorchJob", f"{number:036}"
        rest = state, team, 0, 1, now - 600, 1, {GPU: "3"}
        rows.append(JobRow(*names, *rest, **(waiting if behind >= 0 else {})))
    room, machines = {"cpu": "64", "memory": "512Gi", GPU: "8"}, []
    for number in range(nodes):
        gpus = Gpus(8, {each.uid: 3 for each in rows[2 * number : 2 * number + 2]}, 0, 0)
        machines.append(NodeRow(f"node-{number}", "Ready", room, room, {}, [], gpus))
    quotas = [QuotaUse("any", GPU, "300", "400", "0", "400")]
    return Overview(
        rows, (), machines, queues=[QueueRow(f"team-{number:02}", quotas) for number in range(20)]
    )


@contextlib.asynccontextmanager
async def showing(seen, **options):
    """Gives the `url`, and `change(seen)` to show another state."""
    states = [seen]

    def change(seen):
        states[0] = seen
        site.broadcast.touch()

    watched = SimpleNamespace(
        survey=True,
        namespace="",
        refresh=lambda: None,
        whole=lambda namespace: states[0],
        with_owners=lambda rows, namespaces: rows,
    )
    site = Site(None, Options(**options), watched, lambda: "", interval=0.01)
    running = asyncio.create_task(site.broadcast.run())
    try:
        async with listening(site.application(), 0) as url:
            yield SimpleNamespace(url=url, change=change)
    finally:
        running.cancel()
