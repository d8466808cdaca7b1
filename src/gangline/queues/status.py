"""The statuses of queues and cohorts."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from gangline.model.actions import SetStatus
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Object
from gangline.model.quantities import quantity
from gangline.model.statuses import NewCondition, stamped, unsupported
from gangline.queues import api
from gangline.queues.config import ignored_fields
from gangline.scheduling import SchedulerView

_V1BETA1_ONLY = ("flavorUsage", "flavors")
"""Upstream's CRD drops these, so that their absence is no reason to write."""


class QueuedJob(Struct, frozen=True):
    """What one job adds to its queues' statuses."""

    job: str
    workload: str
    namespace: str
    local_queue: str
    queue: str = ""
    """The ClusterQueue that has admitted it, if one has."""
    in_checks: bool = False
    """Whether that has only reserved its quota so far."""
    pending: bool = False
    reason: str = ""
    since: float = 0
    """When its present wait began."""
    asks: bool = False
    """Whether it, or a part of it, waits for room."""
    is_held_for: bool = False
    """Whether a hold collects room for it."""
    used: Mapping[tuple[str, str], int] = {}


class Tally(Struct):
    """The jobs of one queue."""

    pending: int = 0
    reserving: int = 0
    admitted: int = 0
    used: Counter[tuple[str, str]] = field(default_factory=Counter)
    in_checks: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The part of `used` that is only reserved."""

    def add(self, job: QueuedJob) -> None:
        self.pending += job.pending
        self.reserving += bool(job.queue)
        self.admitted += bool(job.queue) and not job.in_checks
        self.used.update(job.used)
        if job.in_checks:
            self.in_checks.update(job.used)


def statuses(
    cluster_queues: Iterable[Object],
    local_queues: Iterable[Object],
    cohorts: Iterable[Object],
    jobs: Iterable[QueuedJob],
    scheduler: SchedulerView,
    now: float,
) -> Iterator[SetStatus]:
    by_name = {(each.metadata.namespace, each.metadata.name): each for each in local_queues}
    parents = {key: each.spec(api.LocalQueueSpec).cluster_queue for key, each in by_name.items()}
    tallies: defaultdict[object, Tally] = defaultdict(Tally)
    for job in jobs:
        tallies[key := (job.namespace, job.local_queue)].add(job)
        tallies[job.queue or parents.get(key)].add(job)
    for queue in cluster_queues:
        yield from _cluster_queue_status(queue, tallies[queue.metadata.name], scheduler, now)
    for key, queue in by_name.items():
        yield from _local_queue_status(queue, tallies[key], scheduler, now)
    for cohort in cohorts:
        yield from _cohort_status(cohort, scheduler)


def _cluster_queue_status(
    queue: Object, tally: Tally, scheduler: SchedulerView, now: float
) -> Iterator[SetStatus]:
    name, old = queue.metadata.name, queue.status(dict)
    conditions = [_active(scheduler.inactive(name), "It can admit new jobs.")]
    with contextlib.suppress(Invalid):  # The Active condition says so.
        conditions += unsupported(ignored_fields(queue.spec(api.ClusterQueueSpec)))
    status = _figures(scheduler, name, replace(tally, used=Counter(scheduler.used(name))), with_borrowed=True)
    status |= {"conditions": stamped(old, now, conditions), **_fair_sharing(scheduler.share(name))}
    if status != old:
        yield SetStatus(api.CLUSTER_QUEUE, queue.metadata, status)


def _local_queue_status(
    queue: Object, tally: Tally, scheduler: SchedulerView, now: float
) -> Iterator[SetStatus]:
    spec, old = queue.spec(api.LocalQueueSpec), queue.status(dict)
    inactive = scheduler.inactive(spec.cluster_queue)
    if spec.stop_policy != "None":
        inactive = "Stopped", f"LocalQueue {queue.metadata.name} is stopped."
    elif inactive and inactive[0] != "ClusterQueueDoesNotExist":
        inactive = "ClusterQueueIsInactive", inactive[1]
    conditions = [_active(inactive, "It can take new jobs.")]
    if spec.fair_sharing:
        conditions += unsupported(["spec.fairSharing: only ClusterQueues and Cohorts share by weight"])
    status = _figures(scheduler, spec.cluster_queue, tally, with_borrowed=False)
    status["conditions"] = stamped(old, now, conditions)
    usage = status["flavorsUsage"]
    if status != {key: value for key, value in old.items() if key not in _V1BETA1_ONLY}:
        older = {"flavorUsage": usage, "flavors": [{"name": each["name"]} for each in usage]}
        yield SetStatus(api.LOCAL_QUEUE, queue.metadata, status | older)


def _cohort_status(cohort: Object, scheduler: SchedulerView) -> Iterator[SetStatus]:
    status = _fair_sharing(scheduler.share(cohort.metadata.name, of_cohort=True))
    if status != cohort.status(dict):
        yield SetStatus(api.COHORT, cohort.metadata, status)


def _active(inactive: tuple[str, str] | None, otherwise: str) -> NewCondition:
    reason, message = inactive or ("Ready", otherwise)
    return "Active", not inactive, reason, message


def _figures(scheduler: SchedulerView, queue: str, tally: Tally, with_borrowed: bool) -> Manifest:
    return {
        "pendingWorkloads": tally.pending,
        "reservingWorkloads": tally.reserving,
        "admittedWorkloads": tally.admitted,
        "flavorsReservation": _usage(scheduler, queue, tally.used, with_borrowed),
        "flavorsUsage": _usage(scheduler, queue, tally.used - tally.in_checks, with_borrowed),
    }


def _fair_sharing(share: float | None) -> Manifest:
    return {} if share is None else {"fairSharing": {"weightedShare": int(min(share * 1000, 2**62))}}


def _usage(
    scheduler: SchedulerView, queue: str, used: Mapping[tuple[str, str], int], with_borrowed: bool
) -> list[Manifest]:
    terms = scheduler.queues.get(queue)
    flavors: dict[str, list[Manifest]] = {}
    for (flavor, name), quota in terms.quotas.items() if terms else ():
        total = used.get((flavor, name), 0)
        borrowed = {"borrowed": quantity(name, max(0, total - quota.nominal))} if with_borrowed else {}
        flavors.setdefault(flavor, []).append({"name": name, "total": quantity(name, total), **borrowed})
    return [{"name": flavor, "resources": resources} for flavor, resources in flavors.items()]
