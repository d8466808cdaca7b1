"""How things stand: jobs, queues and nodes, as far as the user may see them."""

import math
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.client import queue_rows
from gangline.client.locating import listed
from gangline.client.node_rows import NodeRow, node_rows
from gangline.client.queue_rows import QueueRow, QuotaRow, cluster_queue_of, why_inactive
from gangline.client.rows import JobRow, State, stored_rows
from gangline.client.starts import with_starts
from gangline.controller import Survey
from gangline.kube import Api, ApiError
from gangline.model.objects import Object
from gangline.queues.api import LOCAL_QUEUE, WORKLOAD
from gangline.queues.forecasts import FORECAST, OF_WAITING_JOBS
from gangline.queues.lines import Line
from gangline.scheduling import Refusal, Reservation, SchedulerView


class Overview(Struct, frozen=True):
    jobs: Sequence[JobRow]
    quotas: Sequence[QuotaRow]
    nodes: Sequence[NodeRow] | None
    """None for a user who may not read the whole cluster."""
    inactive: Mapping[str, str] = {}
    """The queues that admit nothing, each with the reason."""
    queues: Sequence[QueueRow] = ()
    cohorts: Sequence[QueueRow] = ()
    reservations: Sequence[Reservation] = ()


async def overview(api: Api, namespace: str | None) -> Overview:
    """Of one namespace's jobs or, with none given, of all that the user may see."""
    try:
        survey = await Survey.of(api)
    except ApiError as error:
        if error.code != 403:
            raise
        namespace = namespace or api.namespace
        rows = stored_rows(await api.items(WORKLOAD, Object, namespace))
        local_queues = await api.items(LOCAL_QUEUE, Object, namespace)
        return of_namespaces(rows, local_queues, await _forecasts(api, namespace))
    return of_cluster(
        survey, stored_rows(survey.workloads), namespace, await _forecasts(api, namespace or "")
    )


async def _forecasts(api: Api, namespace: str) -> list[Object]:
    return [each.object for each in await listed(api, FORECAST, namespace, OF_WAITING_JOBS)]


def of_namespaces(
    rows: Sequence[JobRow], local_queues: Sequence[Object], forecasts: Iterable[Object]
) -> Overview:
    """From nothing but what the controller has stored in them."""
    lines = {(each.metadata.namespace, each.metadata.name): Line.of(each) for each in local_queues}
    known = with_starts(_with_cluster_queues(rows, local_queues), rows, forecasts)
    jobs = in_order(_in_line(row, lines.get((row.namespace, row.queue))) for row in known)
    inactive = {each.metadata.name: why for each in local_queues if (why := why_inactive(each))}
    quotas = list(queue_rows.local_quota_rows(local_queues))
    return Overview(jobs, quotas, None, inactive, queue_rows.behind(local_queues, jobs))


def _in_line(row: JobRow, line: Line | None) -> JobRow:
    place = line.place_of(row.uid) if line and row.reason else None
    return replace(row, place=place) if place else row


def of_cluster(
    survey: Survey, rows: Sequence[JobRow], namespace: str | None, forecasts: Iterable[Object]
) -> Overview:
    scheduler = survey.answers()
    places = {
        job: place for queue in ("", *scheduler.queues) for job, place in scheduler.places(queue).items()
    }
    everyone = _with_cluster_queues(rows, survey.caches[LOCAL_QUEUE])
    stored = with_starts(
        (each for each in everyone if namespace in (None, each.namespace)), everyone, forecasts
    )
    jobs = in_order(_live(row, scheduler, places.get(row.uid)) for row in stored)
    queues = queue_rows.of_cluster(scheduler, survey.caches[LOCAL_QUEUE], everyone)
    return Overview(
        jobs,
        queue_rows.quota_rows(queues),
        list(node_rows(survey, jobs, everyone)),
        {each.name: each.inactive for each in queues if each.inactive},
        queues,
        list(queue_rows.cohort_rows(scheduler, queues)),
        scheduler.reservations,
    )


def _with_cluster_queues(rows: Iterable[JobRow], local_queues: Iterable[Object]) -> list[JobRow]:
    behind = {(each.metadata.namespace, each.metadata.name): cluster_queue_of(each) for each in local_queues}
    return [
        row if row.cluster_queue else replace(row, cluster_queue=behind.get((row.namespace, row.queue), ""))
        for row in rows
    ]


def _live(row: JobRow, scheduler: SchedulerView, place: int | None) -> JobRow:
    if not (ask := scheduler.asked(row.uid)):
        return row
    live = scheduler.verdict(row.uid)
    if row.refusal and isinstance(live, Refusal) and live.held == row.refusal.held:
        row = replace(row, refusal=live, as_of=None)
    return replace(row, place=place, cluster_queue=ask.queue, time_limit=ask.limit)


def in_order(rows: Iterable[JobRow]) -> list[JobRow]:
    order = {state: place for place, state in enumerate(State)}
    return sorted(
        rows, key=lambda e: (order[e.state], e.queue_name, e.place or math.inf, -e.priority, e.since)
    )
