"""Jobs that have ended, as far as the user may see."""

import contextlib
from fnmatch import fnmatchcase
from typing import TypeVar

from gangline.client.details import Details
from gangline.client.locating import is_pattern, split_name, types_called
from gangline.client.rows import JobRow, State
from gangline.history import api as history
from gangline.history.api import JOB_RECORD, Ending, JobRecord
from gangline.kube import Api, ApiError
from gangline.lifecycle.record import PastAttempt
from gangline.model.objects import Stored, seconds_of
from gangline.model.quantities import amounts, times, total
from gangline.model.resources import Resource
from gangline.queues.policy import USER

S = TypeVar("S", bound=Stored)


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
    found = await visible_items(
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
    found = await visible_items(
        api, JOB_RECORD, JobRecord, namespace, {"fieldSelector": f"metadata.name={uid}"}
    )
    return next(iter(found), None)


async def visible_items(
    api: Api, resource: Resource, view: type[S], namespace: str, query: dict[str, str]
) -> list[S]:
    """With no namespace, a user who may not read them all gets those of their own."""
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
