"""Jobs that have ended, and what was used, as far as the user may see."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from msgspec import Struct

from gangline.client.details import Details
from gangline.client.locating import is_pattern, split_name, types_called
from gangline.client.rows import JobRow, State
from gangline.history import api as history
from gangline.history.api import JOB_RECORD, USAGE, Ending, JobRecord, Sums
from gangline.history.usage import HOUR
from gangline.kube import Api, ApiError
from gangline.lifecycle.record import PastAttempt
from gangline.model.errors import Invalid, suggestion
from gangline.model.objects import Stored, seconds_of
from gangline.model.quantities import CPU, amounts, is_gpu, times, total
from gangline.model.resources import Resource
from gangline.queues.policy import USER

S = TypeVar("S", bound=Stored)

GROUPINGS = ("queue", "namespace", "user", "flavor", "day")


class _Usage(Stored, frozen=True):
    spec: Sums = Sums()


class Use(Struct, frozen=True):
    group: dict[str, str]
    gpu_hours: float
    cpu_hours: float


async def past_jobs(
    api: Api, namespace: str, since: float = 0, name: str = "", user: str = ""
) -> list[JobRecord]:
    """The latest last. `name` is [NAMESPACE/][KIND/]NAME, or a pattern. With no namespace, of all."""
    place, kind, name = split_name(name)
    selector = [history.since(since)] if since else []
    if user:
        selector.append(f"{USER}={history.label_value(user)}")
    if name and not is_pattern(name):
        selector.append(f"{history.NAME_LABEL}={history.label_value(name)}")
    kinds = {each.kind for each in types_called(kind)}
    found = await _visible(
        api, JOB_RECORD, JobRecord, place or namespace, {"labelSelector": ",".join(selector)}
    )
    wanted = (
        each
        for each in found
        if seconds_of(each.spec.ended) >= since and fnmatchcase(each.spec.name, name or "*")
        if not kind or each.spec.kind in kinds
    )
    return sorted(wanted, key=lambda each: (each.spec.ended, each.spec.submitted, each.spec.name))


async def last_called(api: Api, namespace: str, name: str) -> JobRecord | None:
    """The latest record of that name. None also if the cluster has no history, or the user no right to it."""
    with contextlib.suppress(ApiError):
        found = await past_jobs(api, namespace, name=name)
        return next((each for each in reversed(found) if each.spec.name == split_name(name)[2]), None)
    return None


async def with_uid(api: Api, namespace: str, uid: str) -> JobRecord | None:
    found = await _visible(api, JOB_RECORD, JobRecord, namespace, {"fieldSelector": f"metadata.name={uid}"})
    return next(iter(found), None)


async def _visible(
    api: Api, resource: Resource, view: type[S], namespace: str, query: dict[str, str]
) -> list[S]:
    try:
        return await api.cached_items(resource, view, namespace, query)
    except ApiError as error:
        if error.code != 403 or namespace:
            raise
        return await api.cached_items(resource, view, api.namespace, query)


def as_details(record: JobRecord) -> Details:
    """As `why` and `status` tell of a job that is still there."""
    job = record.spec
    row = JobRow(
        *(record.metadata.namespace, job.name, job.kind, job.uid),
        state=State.FAILED if job.outcome is Ending.OUT_OF_TIME else State(job.outcome),
        queue=job.queue,
        priority=job.priority,
        attempt=job.tries[-1].attempt if job.tries else 0,
        since=seconds_of(job.started or job.submitted),
        pods=0,
        resources={},
        message=job.message,
        cluster_queue=job.cluster_queue,
        user=job.user,
        owner=job.owner,
        first_failure=job.first_failure,
        ended=seconds_of(job.ended),
        cluster=job.cluster,
    )
    tries = [
        PastAttempt(
            e.attempt, seconds_of(e.started), seconds_of(e.ended), e.outcome, e.message, job.user, e.nodes
        )
        for e in job.tries
    ]
    failed = job.message if job.outcome is Ending.FAILED else ""
    return Details(row, (), tries, job.first_failure or failed)


def size_of(record: JobRecord) -> dict[str, int]:
    return total(times(amounts(each.requests), each.count) for each in record.spec.pod_sets)


def groupings(text: str) -> list[str]:
    words = list(dict.fromkeys(text.lower().replace(",", " ").split()))
    if word := next((each for each in words if each not in GROUPINGS), None):
        raise Invalid("--by", f"{word!r} is not one of {', '.join(GROUPINGS)}{suggestion(word, GROUPINGS)}")
    return words


async def use_since(api: Api, namespace: str, since: float, by: Sequence[str]) -> list[Use]:
    """`since` is on the hour, since no sum is finer."""
    seconds: defaultdict[tuple[str, ...], list[float]] = defaultdict(lambda: [0, 0])
    for each in await _visible(api, USAGE, _Usage, namespace, {"labelSelector": history.since(since)}):
        day = each.metadata.name
        first_hour = (since - history.start_of(day)) / HOUR
        for row in (row for row in each.spec.rows if row.resource == CPU or is_gpu(row.resource)):
            of_row = (
                row.queue,
                each.metadata.namespace,
                row.user,
                row.flavor,
                f"{day[:4]}-{day[4:6]}-{day[6:]}",
            )
            if used := sum(value for hour, value in row.hours.items() if int(hour) >= first_hour):
                seconds[tuple(of_row[GROUPINGS.index(name)] for name in by)][row.resource == CPU] += used
    return [
        Use(dict(zip(by, key, strict=True)), round(gpus / HOUR, 4), round(cpus / HOUR, 4))
        for key, (gpus, cpus) in sorted(seconds.items())
    ]
