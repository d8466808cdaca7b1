"""All that is known of one job, for a user with rights in its namespace alone."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.client.applying import Applied
from gangline.client.following import Listener, follow
from gangline.client.logs import Logs, printing
from gangline.client.overview import overview
from gangline.client.rows import KEEPS_ROOM, JobRow, job_row
from gangline.kube import Api, ApiError
from gangline.lifecycle.record import NodeFault, PastAttempt, Record
from gangline.lifecycle.slots import SlotRef
from gangline.model.association import Association
from gangline.model.errors import GanglineError
from gangline.model.objects import Object
from gangline.model.pods import Pod
from gangline.model.resources import EVENT, POD
from gangline.queues.api import WORKLOAD

_TO_BE_ANSWERED = 15


class PodRow(Struct, frozen=True, rename="camel"):
    name: str
    pod_set: str
    node: str
    state: str
    restarts: int
    message: str


class Details(Struct, frozen=True, rename="camel"):
    job: JobRow
    pods: Sequence[PodRow]
    attempts: Sequence[PastAttempt]
    """The last few that are over."""
    first_failure: str
    node_faults: Sequence[NodeFault] = ()


async def details(api: Api, namespace: str, uid: str) -> Details | None:
    """None until a controller has answered the job."""
    workload, pods = await parts(api, namespace, uid)
    if not workload or not (record := Record.of(workload.metadata)) or not (row := job_row(workload)):
        return None
    states = (each.state or {} for each in (record.own, *record.children.values()))
    noted = (state["first_failure"] for state in states if state.get("first_failure"))
    failed = record.outcome.message if record.outcome and not record.outcome.succeeded else ""
    rows = sorted(map(_pod_row, pods), key=lambda each: each.name)
    return Details(row, rows, record.history, next(noted, failed), record.node_faults)


async def answered(api: Api, job: Applied) -> JobRow:
    """Waits a little for a job that is new. It needs no right to read pods."""
    patience = time.monotonic() + _TO_BE_ANSWERED
    while not ((workload := await job.workload(api)) and (row := job_row(workload))):
        if await job.is_gone(api):
            raise GanglineError(f"{job} has been deleted.")
        if time.monotonic() > patience:
            raise GanglineError(await _without_a_workload(api, job))
        await asyncio.sleep(0.2)
    return row


async def _without_a_workload(api: Api, job: Applied) -> str:
    meta = job.object.metadata
    with contextlib.suppress(ApiError):
        query = {"fieldSelector": f"involvedObject.uid={meta.uid},reason=FailedCreate"}
        for event in await api.items(EVENT, dict, meta.namespace, query):
            return f"{job} cannot queue. {event['message']}"
    return f"No controller has answered {job}. Is `gangline controller` running?"


async def with_live_figures(api: Api, row: JobRow) -> JobRow:
    """A waiting job's place in line and the room as it is now, if the user may read the whole cluster."""
    if not row.reason:
        return row
    jobs = (await overview(api, row.namespace)).jobs
    row = next((each for each in jobs if each.uid == row.uid), row)
    keepers = [f"{each.kind.lower()}/{each.name}" for each in jobs if each.reason == KEEPS_ROOM][:8]
    if keepers and row.refusal and not row.refusal.never:
        return replace(
            row, hint=f"Jobs that have ended keep room until they are cancelled: {', '.join(keepers)}."
        )
    return row


async def output(api: Api, job: Applied) -> list[str]:
    """What the job has printed so far."""
    workload, pods = await parts(api, job.object.metadata.namespace, job.object.metadata.uid)
    record, lines = Record.of(workload.metadata) if workload else None, list[str]()
    async with asyncio.TaskGroup() as tasks:
        logs = Logs(api, tasks, lines.append, to_the_end=False)
        logs.follow(printing(pods, or_first=not job.finishes), record.log if record else None)
        await logs.close()
    return lines


async def live_output(api: Api, job: Applied) -> AsyncGenerator[str, None]:
    """What the job prints, until it ends. Raises if it cannot start."""
    lines: asyncio.Queue[str | None] = asyncio.Queue()
    listener = Listener(
        lambda *_: None, lambda _, line: lines.put_nowait(line), lambda *_: None, endless=True
    )
    following = asyncio.create_task(follow(api, [job], listener))
    following.add_done_callback(lambda _: lines.put_nowait(None))
    try:
        while (line := await lines.get()) is not None:
            yield line
        if (verdict := following.result()[0]).waits:
            raise GanglineError(f"{job} cannot start: {verdict.message}")
    finally:
        following.cancel()


async def parts(api: Api, namespace: str, uid: str) -> tuple[Object | None, list[Pod]]:
    """The job's Workload and pods."""
    query = {"labelSelector": Association(namespace, uid).selector}
    workloads, pods = await asyncio.gather(
        api.items(WORKLOAD, Object, namespace, query), api.items(POD, Pod, namespace, query)
    )
    return next((each for each in workloads if each.metadata.controlled_by(uid)), None), pods


def _pod_row(pod: Pod) -> PodRow:
    ref = SlotRef.of(pod.metadata)
    state, message = ("Ready", "") if pod.ready else pod.trouble()
    if pod.status.phase == "Succeeded":
        state, message = pod.status.phase, ""
    restarts = sum(each.restart_count for each in pod.status.container_statuses)
    node = pod.spec.node_name or (ref.node if ref else "")
    return PodRow(
        pod.name,
        ref.pod_set if ref else "",
        node,
        "Terminating" if pod.metadata.terminating else state,
        restarts,
        message,
    )
