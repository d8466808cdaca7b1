"""Changing what becomes of a job, or of a node."""

import contextlib

from gangline.client.applied import Applied
from gangline.client.locating import OF_MANY_JOBS, jobs_of
from gangline.client.remarks import why_unknown
from gangline.health.api import NODE_HEALTH, NodeHealth
from gangline.kinds.array.api import JOB_ARRAY, ArrayStatus
from gangline.kinds.pods.api import POD_GANG
from gangline.kinds.ray.api import RAY_SERVICE
from gangline.kube import Api, ApiError
from gangline.lifecycle.record import Record
from gangline.lifecycle.terms import GIVEN_PRIORITY
from gangline.model.association import POD_GROUP_LABEL
from gangline.model.errors import GanglineError, suggestion
from gangline.model.keys import SUSPEND
from gangline.model.objects import Manifest, Meta, Object, Stored
from gangline.model.resources import POD
from gangline.queues.api import LOCAL_QUEUE, PRIORITY_LABEL, QUEUE_LABEL, WORKLOAD, WORKLOAD_PRIORITY


async def suspend(api: Api, job: Applied, suspended: bool) -> None:
    meta, spec = job.object.metadata, job.object.spec(dict)
    switch = job.kind.suspending(suspended) if job.kind else None
    record = await job.record(api)
    if (record and record.outcome) or (job.resource == JOB_ARRAY and job.object.status(ArrayStatus).ended):
        raise GanglineError(
            f"{job} has ended. `gangline cancel` deletes it, and frees any room that it keeps."
        )
    if job.resource in OF_MANY_JOBS:
        raise GanglineError(f"{job} cannot be suspended. Scale it to 0 replicas instead.")
    if job.resource.kind in ("Pod", "PodGang") and suspended and record and record.grant:
        raise GanglineError(f"{job} has started, and a pod cannot start twice. It can only be cancelled.")
    if spec.get("clusterSelector"):
        raise GanglineError(f"{job} runs on a cluster that is not its own, so it can only be cancelled.")
    # A patch that names the UID cannot land on another job of the same name.
    patch: Manifest = {"metadata": {"uid": meta.uid, "annotations": {SUSPEND: None}}}
    if switch and "resources" not in spec:  # MCAD's dialect has no such field.
        patch["spec"] = switch
    elif suspended:
        patch["metadata"]["annotations"][SUSPEND] = "true"
    await api.patch(job.resource, meta.namespace, meta.name, patch)
    if job.resource == JOB_ARRAY and not suspended:  # Some may have been suspended by themselves.
        for task in (await jobs_of(api, job))[1:]:
            with contextlib.suppress(GanglineError):  # It has ended meanwhile.
                await suspend(api, task, False)


async def cancel(api: Api, job: Applied) -> None:
    """Delete the job, and with it all that it has made."""
    meta = job.object.metadata
    if job.resource == POD_GANG:  # It has not made its pods, and goes with the last of them.
        query = {"labelSelector": f"{POD_GROUP_LABEL}={job.object.spec(dict)['group']}"}
        for pod in await api.items(POD, Stored, meta.namespace, query):
            await api.delete(POD, meta.namespace, pod.metadata.name, pod.metadata.uid)
    else:
        await api.delete(job.resource, meta.namespace, meta.name, meta.uid)


async def set_priority(api: Api, found: Applied, name: str) -> None:
    if problem := await why_unknown(api, WORKLOAD_PRIORITY, name):
        raise GanglineError(problem)
    for job, workload in await _waiting(api, found):
        given = workload.metadata.annotations.get(GIVEN_PRIORITY) if workload else None
        if workload and given is not None and given != str(edited := workload.spec(dict).get("priority", 0)):
            await _undo_edit(api, job, workload.metadata, edited)
        await _relabel(api, job, PRIORITY_LABEL, name)


async def _undo_edit(api: Api, job: Applied, workload: Meta, priority: int) -> None:
    """Marks a priority that was edited into a Workload as Gangline's own, so that a new class replaces it."""
    patch = {"metadata": {"annotations": {GIVEN_PRIORITY: str(priority)}}}
    try:
        await api.patch(WORKLOAD, workload.namespace, workload.name, patch)
    except ApiError as error:
        if error.code != 403:
            raise
        raise GanglineError(
            f"An administrator has given {job} the priority {priority}, which holds."
        ) from None


async def move(api: Api, found: Applied, queue: str) -> None:
    namespace = found.object.metadata.namespace
    known = [each.metadata.name for each in await api.items(LOCAL_QUEUE, Stored, namespace)]
    if queue not in known:
        others = suggestion(queue, known) or f"; it has {', '.join(known) or 'none'}."
        raise GanglineError(f"Namespace {namespace} has no LocalQueue {queue}{others}")
    for job, _ in await _waiting(api, found):
        await _relabel(api, job, QUEUE_LABEL, queue)


async def _waiting(api: Api, found: Applied) -> list[tuple[Applied, Object | None]]:
    """Its jobs that have no room yet, each with its Workload."""
    jobs = [(job, await job.workload(api)) for job in await jobs_of(api, found)]
    records = (Record.of(workload.metadata) if workload else None for _, workload in jobs)
    waiting = [
        job for job, each in zip(jobs, records, strict=True) if not (each and (each.grant or each.outcome))
    ]
    if not waiting or (found.is_a(RAY_SERVICE) and jobs[1:] and not waiting[1:]):
        raise GanglineError(
            f"{found} does not wait. A job keeps the queue and priority with which it started."
        )
    return waiting


async def _relabel(api: Api, job: Applied, key: str, value: str) -> None:
    meta = job.object.metadata
    await api.patch(
        job.resource, meta.namespace, meta.name, {"metadata": {"uid": meta.uid, "labels": {key: value}}}
    )


async def release_node(api: Api, name: str) -> None:
    if not (health := await api.get(NODE_HEALTH, "", name, NodeHealth)) or not health.quarantined:
        others = (each.metadata.name for each in await api.items(NODE_HEALTH, NodeHealth) if each.quarantined)
        raise GanglineError(f"Node {name} is not quarantined{suggestion(name, others) or '.'}")
    await api.patch(NODE_HEALTH, "", name, {"spec": {"released": health.status.quarantines}})
