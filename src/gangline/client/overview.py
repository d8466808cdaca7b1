"""How things stand: jobs, queues and nodes, as far as the user may see them."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import astuple, replace

from gangline.client.locating import listed
from gangline.client.rows import JobRow, State, readable_row
from gangline.client.starts import with_starts
from gangline.controller import Survey
from gangline.health.api import NODE_HEALTH, Evidence, HealthStatus
from gangline.kube import Api, ApiError, Store, fill, watch
from gangline.model.objects import Object
from gangline.model.quantities import gpu_count, quantities
from gangline.model.resources import Resource
from gangline.queues.api import LOCAL_QUEUE, WORKLOAD
from gangline.queues.forecasts import FORECAST, OF_WAITING_JOBS
from gangline.queues.lines import Line, quota_use
from gangline.scheduling import Refusal, SchedulerView


class QuotaRow(Struct, frozen=True, rename="camel"):
    queue: str
    flavor: str
    resource: str
    used: str
    quota: str | None = None
    borrowed: str | None = None
    limit: str | None = None
    """The quota, and all that may be borrowed."""


class Gpus(Struct, frozen=True, rename="camel"):
    total: int
    jobs: Mapping[str, int]
    """By the UID of each listed job that has a pod here, even one that takes none."""
    others: int
    """Taken by pods of no listed job."""
    reserved: int
    """Kept for jobs that wait, whether or not they are free yet."""


class NodeRow(Struct, frozen=True, rename="camel"):
    name: str
    state: str
    allocatable: Mapping[str, str]
    free: Mapping[str, str]
    reserved: Mapping[str, str]
    """Kept for jobs that wait."""
    jobs: Sequence[str]
    gpus: Gpus
    quarantined_until: str = ""
    evidence: Sequence[Evidence] = ()
    """What it is quarantined for."""


class Overview(Struct, frozen=True):
    jobs: Sequence[JobRow]
    quotas: Sequence[QuotaRow]
    nodes: Sequence[NodeRow] | None
    """None for a user who may not read the whole cluster."""
    inactive: Mapping[str, str] = {}
    """The queues that admit nothing, each with the reason."""


async def overview(api: Api, namespace: str | None) -> Overview:
    """Of one namespace's jobs or, with none given, of all that the user may see."""
    try:
        survey = await Survey.of(api)
    except ApiError as error:
        if error.code != 403:
            raise
        namespace = namespace or api.namespace
        workloads = await api.items(WORKLOAD, Object, namespace)
        local_queues = await api.items(LOCAL_QUEUE, Object, namespace)
        return _of_namespace(_StoredRows().of(workloads), local_queues, await _forecasts(api, namespace))
    return _of_cluster(survey, _StoredRows(), namespace, await _forecasts(api, namespace or ""))


async def watched_overview(
    api: Api, tasks: asyncio.TaskGroup, namespace: str | None, on_change: Callable[[], None]
) -> Callable[[], Overview]:
    """A function that gives the overview as it is then, with no request, for as long as `tasks` runs."""
    rows = _StoredRows()

    async def watched(resource: Resource, within: str) -> Store[Object]:
        store = Store(Object, lambda old, new: on_change())
        try:
            await fill(api, resource, store, within)  # Unlike a watch, it raises if refused.
            tasks.create_task(watch(api, resource, store, within))
        except ApiError as error:
            if resource != FORECAST or error.code not in (403, 404):
                raise
        return store

    try:
        survey = await Survey.watched(api, tasks, on_change)
    except ApiError as error:
        if error.code != 403:
            raise
    else:
        of_all = await watched(FORECAST, namespace or "")
        return lambda: _of_cluster(survey, rows, namespace, of_all)
    workloads, queues, forecasts = [
        await watched(each, namespace or api.namespace) for each in (WORKLOAD, LOCAL_QUEUE, FORECAST)
    ]
    return lambda: _of_namespace(rows.of(workloads), list(queues), forecasts)


async def _forecasts(api: Api, namespace: str) -> list[Object]:
    return [each.object for each in await listed(api, FORECAST, namespace, OF_WAITING_JOBS)]


class _StoredRows:
    """Reads each version of a Workload once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], JobRow | None] = {}

    def of(self, workloads: Iterable[Object]) -> list[JobRow]:
        known, self._known = self._known, {}
        for each in workloads:
            version = each.metadata.uid, each.metadata.resource_version
            self._known[version] = known[version] if version in known else readable_row(each)
        return list(filter(None, self._known.values()))


def _of_namespace(
    rows: Sequence[JobRow], local_queues: Sequence[Object], forecasts: Iterable[Object]
) -> Overview:
    inactive = {
        queue.metadata.name: each["message"]
        for queue in local_queues
        for each in queue.status(dict).get("conditions", ())
        if (each["type"], each["status"]) == ("Active", "False")
    }
    lines = {each.metadata.name: Line.of(each) for each in local_queues}
    placed = (_in_line(row, lines.get(row.queue, Line())) for row in with_starts(rows, rows, forecasts))
    return Overview(in_order(placed), list(_local_quotas(local_queues)), None, inactive)


def _in_line(row: JobRow, line: Line) -> JobRow:
    place = line.place_of(row.uid) if row.reason else None
    return replace(row, place=place) if place else row


def _of_cluster(
    survey: Survey, rows: _StoredRows, namespace: str | None, forecasts: Iterable[Object]
) -> Overview:
    scheduler = survey.answers()
    places = {
        job: place for queue in ("", *scheduler.queues) for job, place in scheduler.places(queue).items()
    }
    everyone = rows.of(survey.workloads)
    stored = with_starts(
        (each for each in everyone if namespace in (None, each.namespace)), everyone, forecasts
    )
    jobs = in_order(_live(row, scheduler, places.get(row.uid)) for row in stored)
    inactive = {name: why[1] for name in sorted(scheduler.queues) if (why := scheduler.inactive(name))}
    quarantines = {e.metadata.name: e.status for e in survey.caches[NODE_HEALTH] if e.quarantined}
    return Overview(jobs, list(_quotas(scheduler)), list(_nodes(scheduler, jobs, quarantines)), inactive)


def _live(row: JobRow, scheduler: SchedulerView, place: int | None) -> JobRow:
    if not (ask := scheduler.asked(row.uid)):
        return row
    live = scheduler.verdict(row.uid)
    if row.refusal and isinstance(live, Refusal) and live.held == row.refusal.held:
        row = replace(row, refusal=live, as_of=None)
    return replace(row, place=place, cluster_queue=ask.queue)


def in_order(rows: Iterable[JobRow]) -> list[JobRow]:
    order = list(State).index
    return sorted(
        rows, key=lambda row: (order(row.state), row.queue, row.place or math.inf, -row.priority, row.since)
    )


def _quotas(scheduler: SchedulerView) -> Iterator[QuotaRow]:
    for name in sorted(scheduler.queues):
        yield from (QuotaRow(name, *astuple(each)) for each in quota_use(scheduler, name))


def _local_quotas(local_queues: Iterable[Object]) -> Iterator[QuotaRow]:
    """The use is the LocalQueue's own, and the rest its ClusterQueue's."""
    for queue in local_queues:
        limits = {(e.flavor, e.resource): (e.quota, e.borrowed, e.limit) for e in Line.of(queue).quotas}
        for flavor in queue.status(dict).get("flavorsUsage", ()):
            for each in flavor["resources"]:
                item = flavor["name"], each["name"]
                yield QuotaRow(queue.metadata.name, *item, str(each["total"]), *limits.get(item, ()))


def _nodes(
    scheduler: SchedulerView, jobs: Sequence[JobRow], quarantines: Mapping[str, HealthStatus]
) -> Iterator[NodeRow]:
    titles = {job.uid: f"{job.namespace}/{job.owner or job.name}" for job in jobs}
    gpus_of_jobs: dict[str, Counter[str]] = {}
    for job in jobs:
        for slot in scheduler.grants[job.uid].slots.values() if job.uid in scheduler.grants else ():
            gpus_of_jobs.setdefault(slot.node, Counter())[job.uid] += gpu_count(slot.requests)
    for name, node in sorted(scheduler.nodes.items()):
        held, reserved = scheduler.on_node(name), scheduler.on_node(name, kept_only=True)
        free = {resource: max(0, value - held[resource]) for resource, value in node.allocatable.items()}
        here, kept = dict(sorted(gpus_of_jobs.get(name, {}).items())), gpu_count(reserved)
        others = max(0, gpu_count(held) - kept - sum(here.values()))
        states = {"NotReady": not node.ready, "Quarantined": node.quarantined, "Cordoned": node.cordoned}
        health = quarantines.get(name, HealthStatus())
        yield NodeRow(
            name,
            next((state for state, holds in states.items() if holds), "Ready"),
            quantities(node.allocatable),
            quantities(free),
            quantities(reserved),
            sorted({titles[uid] for uid in here}),
            Gpus(gpu_count(node.allocatable), here, others, kept),
            health.quarantined_until,
            health.evidence,
        )
