"""Finding a job by name, and suspending, resuming or cancelling it."""

import asyncio

from gangline.client.applying import Applied
from gangline.controller import shares_grant
from gangline.health.api import NODE_HEALTH, NodeHealth
from gangline.kinds import KINDS
from gangline.kube import Api, ApiError
from gangline.lifecycle.terms import SUSPEND
from gangline.model.errors import GanglineError, suggestion
from gangline.model.objects import Manifest, Object
from gangline.model.resources import Resource

_RESOURCES = [kind.resource for kind in KINDS]


async def locate(api: Api, namespace: str, name: str) -> Applied:
    """By NAME or KIND/NAME. Where an inner job has its owner's name, the owner is meant."""
    kind, _, name = name.rpartition("/")
    asked = [each for each in _RESOURCES if kind.lower() in ("", each.kind.lower(), each.plural, str(each))]
    if not asked:
        known = ", ".join(dict.fromkeys(each.kind.lower() for each in _RESOURCES))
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

    found = {
        each.object.metadata.uid: each
        for each in await asyncio.gather(*map(look, asked))
        if each and each.kind
    }
    outermost = [each for each in found.values() if not shares_grant(each.object, KINDS)]
    if len(outermost) > 1:
        raise GanglineError(f"Say which: {', '.join(map(str, outermost))}.")
    if outermost:
        return outermost[0]
    if owner := next((each.object.metadata.controller for each in found.values()), None):
        raise GanglineError(f"{name} is part of {owner.kind.lower()}/{owner.name}; name that instead.")
    if len(refusals) == len(asked):
        raise refusals[0]
    others = await asyncio.gather(*(_listed(api, each, "", name) for each in asked)) if name else []
    remedy = "`gangline queue` lists the jobs."
    if elsewhere := sorted({job.object.metadata.namespace for jobs in others for job in jobs if job.kind}):
        remedy = f"Try -n {' or -n '.join(elsewhere[:3])}."
    raise GanglineError(f"Gangline knows no job {name} in namespace {namespace}. {remedy}")


async def jobs_in(api: Api, namespace: str) -> list[Applied]:
    lists = await asyncio.gather(*(_listed(api, each, namespace) for each in _RESOURCES))
    found = {each.object.metadata.uid: each for some in lists for each in some}
    jobs = (each for each in found.values() if each.kind and not shares_grant(each.object, KINDS))
    return sorted(jobs, key=lambda each: (each.object.metadata.created, each.object.metadata.name))


async def _listed(api: Api, resource: Resource, namespace: str, name: str = "") -> list[Applied]:
    """Nothing, if the cluster lacks the kind or the user the right."""
    query = {"fieldSelector": f"metadata.name={name}"} if name else {}
    try:
        return [Applied(resource, each) for each in await api.items(resource, Object, namespace, query)]
    except ApiError as error:
        if error.code not in (400, 403, 404):
            raise
        return []


async def suspend(api: Api, job: Applied, suspended: bool) -> None:
    meta, spec = job.object.metadata, job.object.spec(dict)
    switch = job.kind.suspending(suspended) if job.kind else None
    if (record := await job.record(api)) and record.outcome:
        raise GanglineError(
            f"{job} has ended. `gangline cancel` deletes it, and frees any room that it keeps."
        )
    if spec.get("clusterSelector"):
        raise GanglineError(f"{job} runs on a cluster that is not its own, so it can only be cancelled.")
    # A patch that names the UID cannot land on another job of the same name.
    patch: Manifest = {"metadata": {"uid": meta.uid, "annotations": {SUSPEND: None}}}
    if switch and "resources" not in spec:  # MCAD's dialect has no such field.
        patch["spec"] = switch
    elif suspended:
        patch["metadata"]["annotations"][SUSPEND] = "true"
    await api.patch(job.resource, meta.namespace, meta.name, patch)


async def cancel(api: Api, job: Applied) -> None:
    """Delete the job, and with it all that it has made."""
    meta = job.object.metadata
    await api.delete(job.resource, meta.namespace, meta.name, meta.uid)


async def release_node(api: Api, name: str) -> None:
    if not (health := await api.get(NODE_HEALTH, "", name, NodeHealth)) or not health.quarantined:
        others = (each.metadata.name for each in await api.items(NODE_HEALTH, NodeHealth) if each.quarantined)
        raise GanglineError(f"Node {name} is not quarantined{suggestion(name, others) or '.'}")
    await api.patch(NODE_HEALTH, "", name, {"spec": {"released": health.status.quarantines}})
