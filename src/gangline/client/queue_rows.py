"""How queues stand: what each holds of its quotas, and how many jobs it has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import astuple

from gangline.client.rows import JobRow, State
from gangline.model.objects import Object
from gangline.model.quantities import quantity
from gangline.queues.api import LocalQueueSpec
from gangline.queues.lines import Line, QuotaUse, quota_use
from gangline.scheduling import SchedulerView


class QuotaRow(Struct, frozen=True, rename="camel"):
    queue: str
    flavor: str
    resource: str
    used: str
    quota: str | None = None
    borrowed: str | None = None
    limit: str | None = None
    """The quota, and all that may be borrowed."""


class QueueRow(Struct, frozen=True, rename="camel"):
    """A ClusterQueue. Its jobs are counted as far as the reader may see them."""

    name: str
    quotas: Sequence[QuotaUse]
    running: int = 0
    waiting: int = 0
    oldest: float | None = None
    """When the oldest of its waiting jobs began to wait."""
    cohort: str = ""
    """The top of its tree."""
    inactive: str = ""
    """Why it admits nothing."""


def of_cluster(
    scheduler: SchedulerView, local_queues: Iterable[Object], jobs: Iterable[JobRow]
) -> list[QueueRow]:
    counted, rows = _by_queue(jobs), []
    closed = {each.name: each.inactive for each in behind(local_queues, ())}
    for name, queue in sorted(scheduler.queues.items()):
        _, why = scheduler.inactive(name) or ("", closed.get(name, ""))
        rows.append(
            _row(name, list(quota_use(scheduler, name)), counted[name], _top(scheduler, queue.parent), why)
        )
    return rows


def cohort_rows(scheduler: SchedulerView, queues: Sequence[QueueRow]) -> Iterator[QueueRow]:
    """The sum of each tree, with the quota that its Cohorts have themselves."""
    for top in sorted({each.cohort for each in queues} - {""}):
        members = [each for each in queues if each.cohort == top]
        owners = [scheduler.queues[each.name] for each in members]
        sums: defaultdict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0])
        for owner in (*owners, *(each for each in scheduler.cohorts if _top(scheduler, each.name) == top)):
            for item, quota in owner.quotas.items():
                sums[item][1] += quota.nominal
        for item, value in (pair for each in members for pair in scheduler.used(each.name).items()):
            sums[item][0] += value
        quotas = [
            QuotaUse(*item, *(quantity(item[1], each) for each in (used, own, 0, own)))
            for item, (used, own) in sums.items()
        ]
        oldest = min(filter(None, (each.oldest for each in members)), default=None)
        yield QueueRow(top, quotas, sum(e.running for e in members), sum(e.waiting for e in members), oldest)


def _top(scheduler: SchedulerView, cohort: str) -> str:
    parents, seen = {each.name: each.parent for each in scheduler.cohorts}, set()
    while parents.get(cohort) and cohort not in seen:
        seen.add(cohort)
        cohort = parents[cohort]
    return cohort


def behind(local_queues: Iterable[Object], jobs: Iterable[JobRow]) -> list[QueueRow]:
    """The ClusterQueues behind these, as the controller has described them in the LocalQueues' statuses."""
    counted, rows = _by_queue(jobs), dict[str, QueueRow]()
    for each in local_queues:
        name, why = cluster_queue_of(each) or each.metadata.name, why_inactive(each)
        if name not in rows or not why:  # It admits something if any way into it is open.
            rows[name] = _row(name, Line.of(each).quotas, counted[name], "", why)
    return [rows[name] for name in sorted(rows)]


def cluster_queue_of(local_queue: Object) -> str:
    return local_queue.spec(LocalQueueSpec).cluster_queue


def why_inactive(local_queue: Object) -> str:
    conditions = local_queue.status(dict).get("conditions", ())
    return next((e["message"] for e in conditions if (e["type"], e["status"]) == ("Active", "False")), "")


def _by_queue(jobs: Iterable[JobRow]) -> defaultdict[str, list[JobRow]]:
    found = defaultdict(list)
    for job in jobs:
        found[job.queue_name].append(job)
    return found


def _row(name: str, quotas: Sequence[QuotaUse], jobs: Sequence[JobRow], cohort: str, why: str) -> QueueRow:
    waiting = [each.since for each in jobs if each.state is State.WAITING]
    running = sum(each.state in (State.RUNNING, State.STARTING, State.UNKNOWN) for each in jobs)
    return QueueRow(name, quotas, running, len(waiting), min(waiting, default=None), cohort, why)


def quota_rows(queues: Iterable[QueueRow]) -> list[QuotaRow]:
    return [QuotaRow(queue.name, *astuple(each)) for queue in queues for each in queue.quotas]


def local_quota_rows(local_queues: Iterable[Object]) -> Iterator[QuotaRow]:
    """The use is the LocalQueue's own, and the rest its ClusterQueue's."""
    for queue in local_queues:
        limits = {(e.flavor, e.resource): (e.quota, e.borrowed, e.limit) for e in Line.of(queue).quotas}
        for flavor in queue.status(dict).get("flavorsUsage", ()):
            for each in flavor["resources"]:
                item = flavor["name"], each["name"]
                yield QuotaRow(queue.metadata.name, *item, str(each["total"]), *limits.get(item, ()))
