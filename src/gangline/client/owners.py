"""The objects that only make jobs, as users see them: each has a row, and children that hold its room."""

import asyncio
from collections.abc import Iterable, Mapping

from gangline.client.applied import Applied
from gangline.client.arrays import array_row, task_type
from gangline.client.rows import JobRow
from gangline.client.schedules import cron_row
from gangline.client.services import current_cluster, service_row
from gangline.kinds.array.api import JOB_ARRAY
from gangline.kinds.ray.api import RAY_CLUSTER, RAY_CRON_JOB, RAY_JOB, RAY_SERVICE
from gangline.kinds.ray.cronjob import NAME_LABEL
from gangline.kinds.ray.layout import ORIGIN_NAME_LABEL
from gangline.kube import Api
from gangline.model.association import JOB_LABEL
from gangline.model.errors import GanglineError
from gangline.model.objects import Object
from gangline.model.resources import Resource

_ROWS = {JOB_ARRAY: array_row, RAY_SERVICE: service_row, RAY_CRON_JOB: cron_row}
OWNERS = tuple(_ROWS)


async def children_of(api: Api, owner: Applied) -> list[Applied]:
    """Those that there are, in the order of the numbers in their names."""
    meta = owner.object.metadata
    # KubeRay's own labels are also on the children that it has made.
    by_kuberay = {
        RAY_SERVICE.kind: (RAY_CLUSTER, ORIGIN_NAME_LABEL),
        RAY_CRON_JOB.kind: (RAY_JOB, NAME_LABEL),
    }
    resource, key = by_kuberay.get(owner.resource.kind) or (task_type(owner), JOB_LABEL)
    if not resource:
        return []
    query = {"labelSelector": f"{key}={meta.uid if key == JOB_LABEL else meta.name}"}
    found = await api.items(resource, Object, meta.namespace, query)
    own = (Applied(resource, each) for each in found if each.metadata.controlled_by(meta.uid))
    return sorted(own, key=lambda each: (len(str(each)), str(each)))


async def with_the_pods(api: Api, job: Applied) -> Applied:
    """The job itself or, of a service, the cluster that serves, and of a RayCronJob its latest job."""
    meta = job.object.metadata
    if job.is_a(RAY_SERVICE):
        # By its name, as its Service is reached, so that one which is made again is followed.
        if not (service := await api.get(RAY_SERVICE, meta.namespace, meta.name, Object)):
            raise GanglineError(f"{job} has been deleted.")
        name = current_cluster(service)
        if not (name and (cluster := await api.get(RAY_CLUSTER, meta.namespace, name, Object))):
            raise GanglineError(f"{job} has no cluster; `gangline why {meta.name}` tells why.")
        return Applied(RAY_CLUSTER, cluster)
    if job.is_a(RAY_CRON_JOB):
        if not (jobs := await children_of(api, job)):
            raise GanglineError(
                f"{job} has no job now; `gangline why {meta.name}` tells when it next makes one."
            )
        return jobs[-1]
    return job


def owner_type(job: Applied) -> Resource | None:
    return next(filter(job.is_a, OWNERS), None)


async def owner_row(api: Api, owner: Applied) -> JobRow | None:
    """None if it is gone, or no controller has answered it."""
    resource, found = owner_type(owner), await owner.current(api)
    if not resource or not found or not (found.status(dict) or resource == RAY_CRON_JOB):
        return None
    children = [] if resource == JOB_ARRAY else (await children_of(api, owner))[-8:]
    rows = await asyncio.gather(*(each.row(api) for each in children))
    return _ROWS[resource](found, list(filter(None, rows)))


def with_owners(
    rows: Iterable[JobRow], owners: Mapping[Resource, Iterable[Object]]
) -> tuple[list[JobRow], list[JobRow]]:
    """The rows to show, with one for each owner; and those that an owner's row takes the place of."""
    by_title = {
        (each.metadata.namespace, f"{resource.kind.lower()}/{each.metadata.name}"): (resource, each)
        for resource, some in owners.items()
        for each in some
    }
    children: dict[tuple[str, str], list[JobRow]] = {key: [] for key in by_title}
    shown: list[JobRow] = []
    folded: list[JobRow] = []
    for row in rows:
        children.get((row.namespace, row.owner), shown).append(row)
    for key, (resource, owner) in by_title.items():
        shown.append(row := _ROWS[resource](owner, children[key]))
        for child in children[key]:
            (folded if row.tasks is not None or child.uid == row.stands_for else shown).append(child)
    return shown, folded
