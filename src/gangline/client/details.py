"""All that is known of one job, for a user with rights in its namespace alone."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.client.applied import Applied
from gangline.client.overview import overview
from gangline.client.owners import OWNERS, owner_row, owner_type
from gangline.client.remote import elsewhere, prospects
from gangline.client.rows import KEEPS_ROOM, JobRow, job_row
from gangline.kinds.ray.layout import NODE_TYPE_LABEL, SERVE_LABEL
from gangline.kube import Api, ApiError
from gangline.lifecycle.record import NodeFault, PastAttempt, Record
from gangline.lifecycle.slots import SlotRef
from gangline.model.association import Association
from gangline.model.errors import GanglineError, some_of
from gangline.model.objects import Object
from gangline.model.pods import Pod
from gangline.model.resources import EVENT, POD
from gangline.queues.api import WORKLOAD

_ANSWER_SECONDS = 15
_SERVE_WORKER = {NODE_TYPE_LABEL: "worker", SERVE_LABEL: "true"}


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
    """The last few tries that are over."""
    first_failure: str
    node_faults: Sequence[NodeFault] = ()
    present_attempt: PastAttempt | None = None


async def details(api: Api, namespace: str, uid: str) -> Details | None:
    """None until a controller has answered the job."""
    return details_of(*await parts(api, namespace, uid))


def details_of(workload: Object | None, pods: Sequence[Pod]) -> Details | None:
    if not workload or not (record := Record.of(workload.metadata)) or not (row := job_row(workload)):
        return None
    failed = record.outcome.message if record.outcome and not record.outcome.succeeded else ""
    rows = sorted(map(_pod_row, pods), key=lambda each: each.name)
    present = record.present_try(time.time(), pods) if record.grant and not record.outcome else None
    return Details(row, rows, record.past_tries, record.failure or failed, record.node_faults, present)


async def answered(api: Api, job: Applied) -> JobRow:
    """The job's row, once the controller has answered it. It needs no right to read pods."""
    deadline = time.monotonic() + _ANSWER_SECONDS
    while not (row := await (owner_row(api, job) if owner_type(job) else job.row(api))):
        if await job.is_gone(api):
            raise GanglineError(f"{job} has been deleted.")
        if time.monotonic() > deadline:
            raise GanglineError(await _without_a_workload(api, job))
        await asyncio.sleep(0.2)
    return row


async def page(api: Api, job: Applied) -> Details:
    """All that `status` shows."""
    row = await with_live_figures(api, await answered(api, job))
    if not has_a_workload(row):
        return Details(row, (), (), row.first_failure)
    if not (stored := await details(api, row.namespace, row.holder)):
        raise GanglineError(f"{job} has been deleted.")
    if row.cluster:
        with contextlib.suppress(GanglineError):  # The row says so if the cluster is silent.
            pods = (await elsewhere(api, row.namespace, row.uid)).pods
            stored = replace(stored, pods=sorted(map(_pod_row, pods), key=lambda each: each.name))
    return replace(stored, job=row)


def has_a_workload(row: JobRow) -> bool:
    return bool(row.stands_for) or all(row.kind != each.kind for each in OWNERS)


async def _without_a_workload(api: Api, job: Applied) -> str:
    meta = job.object.metadata
    with contextlib.suppress(ApiError):
        query = {"fieldSelector": f"involvedObject.uid={meta.uid},reason=FailedCreate"}
        for event in await api.items(EVENT, dict, meta.namespace, query):
            return f"{job} cannot queue. {event['message']}"
    return f"No controller has answered {job}. Is `gangline controller` running?"


async def with_live_figures(api: Api, row: JobRow) -> JobRow:
    """A waiting job's place in line and the room as it is now, if the user may read the whole cluster."""
    if not row.reason or not has_a_workload(row):
        return row
    if row.offered_to:
        return replace(row, offered_to=await prospects(api, row.namespace, row.uid) or row.offered_to)
    jobs = (await overview(api, row.namespace)).jobs
    live = next((each for each in jobs if each.uid == row.holder), row)
    if row.stands_for:
        figures = "place", "refusal", "as_of", "start", "cluster_queue"
        live = replace(row, **{key: getattr(live, key) for key in figures})
    return with_keepers(live, jobs)


def with_keepers(row: JobRow, jobs: Iterable[JobRow]) -> JobRow:
    """Adds a hint if, among its namespace's `jobs`, some have ended and still keep room."""
    keepers = [each.title for each in jobs if each.reason == KEEPS_ROOM]
    if keepers and row.refusal and not row.refusal.never:
        return replace(
            row, hint=f"Jobs that have ended keep room until they are cancelled: {some_of(keepers, 8)}."
        )
    return row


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
    elif pod.all_running and not pod.ready and _SERVE_WORKER.items() <= pod.metadata.labels.items():
        state, message = "Idle", "It holds no replica, and so takes no requests."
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
