"""Finding a job by its name."""

import asyncio
import re
from collections.abc import Sequence

from gangline.client.applied import Applied
from gangline.client.owners import children_of, owner_type
from gangline.controller import shares_grant
from gangline.kinds import KINDS
from gangline.kinds.array.api import JOB_ARRAY, ArrayStatus, indexes_in, task_name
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
"""These are no jobs themselves: each of their pods, or each of their groups, is one."""


class NoSuchJob(GanglineError):
    pass


async def locate(api: Api, namespace: str, name: str, to_read: bool = False) -> Applied:
    """By [NAMESPACE/][KIND/]NAME. With no namespace from either, it is looked for in all.

    Where an inner job has its owner's name, the owner is meant. With `to_read`, for commands that change
    nothing, a pod stands for its job, and a Deployment for one of its pods: one that waits, if any does.
    """
    given, kind, name = split_name(name)
    asked = types_called(kind)
    if not (namespace := given or namespace):
        places = await _namespaces_with(api, asked, name)
        if len(places) != 1:
            choice = f"Say which: {', '.join(f'{each}/{name}' for each in places)}."
            if places:
                raise GanglineError(choice)
            raise NoSuchJob(f"Gangline knows no job {name} in any namespace that you may see.")
        [namespace] = places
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
    remedy = "`gangline queue` lists the jobs."
    if elsewhere := await _namespaces_with(api, asked, name):
        remedy = f"Try -n {' or -n '.join(elsewhere[:3])}."
    raise NoSuchJob(f"Gangline knows no job {name} in namespace {namespace}. {remedy}")


def split_name(text: str) -> tuple[str, str, str]:
    """The namespace, the kind and the name. What may be either of the first two is the kind."""
    match text.split("/"):
        case [name]:
            return "", "", name
        case [first, name]:
            return ("", first, name) if types_called(first) else (first, "", name)
        case [namespace, kind, name] if types_called(kind):
            return namespace, kind, name
    known = ", ".join(dict.fromkeys(each.kind.lower() for each in types_called("")))
    raise GanglineError(
        f"{text}: write NAME, KIND/NAME, NAMESPACE/NAME or NAMESPACE/KIND/NAME, for one of {known}."
    )


def is_pattern(name: str) -> bool:
    return bool(re.search(r"[*?[]", name))


def types_called(kind: str) -> list[Resource]:
    """The types that a kind, a plural or a CRD's name stands for. An empty one stands for all."""
    everything = (*_RESOURCES, *OF_MANY_JOBS)
    return [each for each in everything if kind.lower() in ("", each.kind.lower(), each.plural, str(each))]


async def _namespaces_with(api: Api, types: Sequence[Resource], name: str) -> list[str]:
    lists = await asyncio.gather(*(listed(api, each, "", name) for each in types)) if name else []
    found = (job for jobs in lists for job in jobs if job.kind or job.resource in OF_MANY_JOBS)
    return sorted({job.object.metadata.namespace for job in found})


async def namesakes(api: Api, namespace: str, name: str, but: str) -> list[Applied]:
    """The jobs of that name whose kinds a builder makes, but for one kind."""
    types = [
        each
        for kind in ("Job", "PyTorchJob", "RayJob", "RayCluster", "RayService", "JobArray")
        if kind != but
        for each in types_called(kind)
    ]
    lists = await asyncio.gather(*(listed(api, each, namespace, name) for each in types))
    return [job for jobs in lists for job in jobs if job.kind and not _is_inner(job)]


async def jobs_of(api: Api, found: Applied) -> list[Applied]:
    """Itself, or those among the pods and tasks that it has made. Pods that wait come first."""
    if found.resource == JOB_ARRAY:
        active = indexes_in(found.object.status(ArrayStatus).active)
        names = {task_name(found.object.metadata.name, index) for index in active}
        return [
            found,
            *(each for each in await children_of(api, found) if each.object.metadata.name in names),
        ]
    if owner_type(found):
        return [found, *await children_of(api, found)]
    if found.resource not in OF_MANY_JOBS:
        return [found]
    pods = await listed(api, POD, found.object.metadata.namespace)
    own = [each for each in pods if title_of_owner(each.object.metadata) == str(found) and each.kind]
    return sorted(own, key=lambda each: (SLOT_ANNOTATION in each.object.metadata.annotations, str(each)))


async def _holder(api: Api, pod: Meta) -> str:
    """The job whose grant it shares, as KIND/NAME."""
    query = {"labelSelector": Association(pod.namespace, pod.labels.get(JOB_LABEL, "")).selector}
    owners = [each.metadata.controller for each in await api.items(WORKLOAD, Stored, pod.namespace, query)]
    return next((f"{each.kind.lower()}/{each.name}" for each in owners if each), "")


async def jobs_in(api: Api, namespace: str, selector: str = "") -> list[Applied]:
    """With no namespace, in all that the user may see."""
    lists = await asyncio.gather(*(listed(api, each, namespace, selector=selector) for each in _RESOURCES))
    found = {each.object.metadata.uid: each for some in lists for each in some}
    jobs = (each for each in found.values() if each.kind and not _is_inner(each))
    return sorted(jobs, key=lambda each: (each.object.metadata.created, each.object.metadata.name))


def _is_inner(job: Applied) -> bool:
    return job.resource != POD and shares_grant(job.object, KINDS)


async def listed(
    api: Api, resource: Resource, namespace: str, name: str = "", selector: str = ""
) -> list[Applied]:
    """Empty if the cluster lacks the kind, or the user the right to list it.

    With no namespace, a user who may not list them all is given those of their own.
    """
    query = {"fieldSelector": f"metadata.name={name}"} if name else {"labelSelector": selector}
    try:
        return [Applied(resource, each) for each in await api.items(resource, Object, namespace, query)]
    except ApiError as error:
        if error.code == 403 and not namespace:
            return await listed(api, resource, api.namespace, name, selector)
        if error.code not in (403, 404) and not (error.code == 400 and name):
            raise
        return []
