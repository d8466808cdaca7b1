"""The end of a job's output. The page asks often, so a pod's log is never read from its start."""

import asyncio
import re
from collections import deque

from gangline.client.details import parts
from gangline.client.logs import Logs, printing
from gangline.kube import Api, ApiError
from gangline.lifecycle.record import Record
from gangline.model.pods import Pod
from gangline.model.resources import POD

_MOST_LINES = 200
_LONGEST_LINE = 2000
_MOST_BYTES = 2**20
_MOST_PODS = 4
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


async def tail(api: Api, namespace: str, uid: str) -> list[str]:
    workload, pods = await parts(api, namespace, uid)
    record = Record.of(workload.metadata) if workload else None
    request = record.log if record else None
    printers = printing(pods, or_first=not request)
    lines = deque[str](maxlen=_MOST_LINES)
    for pod, container in printers[-_MOST_PODS:]:
        lines += await _of_container(api, pod, container)
    async with asyncio.TaskGroup() as tasks:
        logs = Logs(api, tasks, lines.append, to_the_end=False)
        logs.follow((), request)
        await logs.close()
    return [as_shown(line) for line in lines]


def as_shown(line: str) -> str:
    """Roughly as a terminal leaves it: without colour codes, and with a progress bar's last state alone."""
    text = _TERMINAL_CODE.sub("", line).rstrip("\r").rpartition("\r")[2]
    return text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + "…"


async def _of_container(api: Api, pod: Pod, name: str) -> list[str]:
    container = pod.container(name)
    if not (container.state.running or container.state.terminated or container.restart_count):
        return []
    path = POD.path(pod.metadata.namespace, pod.name, "log")
    query, end = {"container": name, "tailLines": str(_MOST_LINES)}, b""
    try:
        async with api.open("GET", path, query=query) as reply:
            async for chunk in reply.content.iter_any():
                end = (end + chunk)[-_MOST_BYTES:]
    except ApiError as error:
        return [f"(The log of pod {pod.name} cannot be read: {error})"]
    return end.decode(errors="replace").removesuffix("\n").split("\n") if end else []
