"""Finding a job by its name."""

import asyncio

from gangline.client.applying import Applied
from gangline.controller import shares_grant
from gangline.kinds import KINDS
from gangline.kinds.builtin.table import LEADER_WORKER_SET
from gangline.kinds.pods.roles import title_of_owner
from gangline.kube import Api, ApiError
from gangline.lifecycle.slots import SLOT_ANNOTATION
from gangline.model.association import JOB_LABEL, Association
from gangline.model.errors import GanglineError
from gangline.model.objects import Meta, Object, Stored
from gangline.model.resources import DEPLOYMENT, POD, Resource
from gangline.queues.api import WORKLOAD

_RESOURCES = [kind.resource for kind in KINDS]
OF_MANY_JOBS = (DEPLOYMENT, LEADER_WORKER_SET)
"""Each pod, or each group, is a job."""


async def locate(api: Api, namespace: str, name: str, to_read: bool = False) -> Applied:
    """By NAME or KIND/NAME. Where an inner job has its owner's name, the owner is meant.

    `to_read` about it, a pod stands for its job, and a Deployment for one of its own that waits, if any does.
    """
    kind, _, name = name.rpartition("/")
    asked = [
        each
        for each in (*_RESOURCES, *OF_MANY_JOBS)
        if kind.lower() in ("", each.kind.lower(), each.plural, str(each))
    ]
    if not asked:
        known = ", ".join(dict.fromkeys(each.kind.lower() for each in (*_RESOURCES, *OF_MANY_JOBS)))
        raise GanglineError(f"{kind} is not one of {known}. If it is a namespace, write -n {kind}.")
    refusals: list[ApiError] = []

    async def look(resource: Resource) -> Applied | None:
        try:
            found = await api.get(resource, namespace, name, Object) if name else None
        except ApiError as error:
            if error.code != 403:
                raise
            refusals.append(error)
            return None
        return Applied(resource, found) if found else None

    named = list(filter(None, await asyncio.gather(*map(look, asked))))
    found = {each.object.metadata.uid: each for each in named if each.kind}
    outermost = [each for each in found.values() if not _is_inner(each)]
    if len(outermost) > 1:
        raise GanglineError(f"Say which: {', '.join(map(str, outermost))}.")
    if outermost:
        return outermost[0]
    if owner := next((each.object.metadata.controller for each in found.values()), None):
        raise GanglineError(f"{name} is part of {owner.kind.lower()}/{owner.name}; name that instead.")
    for each in named:
        if each.resource in OF_MANY_JOBS and (jobs := await jobs_of(api, each)):
            return jobs[0] if to_read else each
        if each.resource == POD and (holder := await _holder(api, each.object.metadata)):
            if to_read:
                return await locate(api, namespace, holder)
            raise GanglineError(f"{name} is part of {holder}; name that instead.")
    if len(refusals) == len(asked):
        raise refusals[0]
    others = await asyncio.gather(*(_listed(api, each, "", name) for each in asked)) if name else []
    remedy = "`gangline queue` lists the jobs."
    if elsewhere := sorted({job.object.metadata.namespace for jobs in others for job in jobs if job.kind}):
        remedy = f"Try -n {' or -n '.join(elsewhere[:3])}."
    raise GanglineError(f"Gangline knows no job {name} in namespace {namespace}. {remedy}")


async def jobs_of(api: Api, found: Applied) -> list[Applied]:
    """Itself, or those among the pods that it has made. Those that wait come first."""
    if found.resource not in OF_MANY_JOBS:
        return [found]
    pods = await _listed(api, POD, found.object.metadata.namespace)
    own = [each for each in pods if title_of_owner(each.object.metadata) == str(found) and each.kind]
    return sorted(own, key=lambda each: (SLOT_ANNOTATION in each.object.metadata.annotations, str(each)))


async def _holder(api: Api, pod: Meta) -> str:
    """The job whose grant it shares, as KIND/NAME."""
    query = {"labelSelector": Association(pod.namespace, pod.labels.get(JOB_LABEL, "")).selector}
    owners = [each.metadata.controller for each in await api.items(WORKLOAD, Stored, pod.namespace, query)]
    return next((f"{each.kind.lower()}/{each.name}" for each in owners if each), "")


async def jobs_in(api: Api, namespace: str) -> list[Applied]:
    lists = await asyncio.gather(*(_listed(api, each, namespace) for each in _RESOURCES))
    found = {each.object.metadata.uid: each for some in lists for each in some}
    jobs = (each for each in found.values() if each.kind and not _is_inner(each))
    return sorted(jobs, key=lambda each: (each.object.metadata.created, each.object.metadata.name))


def _is_inner(job: Applied) -> bool:
    return job.resource != POD and shares_grant(job.object, KINDS)


async def _listed(api: Api, resource: Resource, namespace: str, name: str = "") -> list[Applied]:
    """Nothing, if the cluster lacks the kind or the user the right."""
    query = {"fieldSelector": f"metadata.name={name}"} if name else {}
    try:
        return [Applied(resource, each) for each in await api.items(resource, Object, namespace, query)]
    except ApiError as error:
        if error.code not in (400, 403, 404):
            raise
        return []
