"""Applying manifests. All are checked before any is applied."""

import asyncio
import copy
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from gangline.client.files import Document
from gangline.client.installing import default_queue_in_force
from gangline.client.spelling import check_spelling
from gangline.client.users import who_am_i, with_user
from gangline.kinds import KINDS, definitions, kind_of
from gangline.kinds.builtin.table import TABLE
from gangline.kube import Api, ApiError
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.record import Record
from gangline.model.errors import Invalid, suggestion
from gangline.model.objects import Manifest, Object, Stored, at, read
from gangline.model.resources import NAMESPACE, SERVICE_ACCOUNT, Resource
from gangline.queues.api import DEFAULT_QUEUE, LOCAL_QUEUE, QUEUE_LABEL, WORKLOAD
from gangline.queues.config import check_queue_object
from gangline.queues.workloads import workload_name

_DEFINITIONS = definitions(KINDS)
_STRICT = {"fieldValidation": "Strict"}


class Applied(Struct, frozen=True):
    resource: Resource
    object: Object
    new: bool = False

    @property
    def kind(self) -> JobKind | None:
        """How Gangline runs it, if it does."""
        kind = kind_of(self.resource.api_version, self.resource.kind)
        return kind if kind and kind.serves(self.object) else None

    @property
    def finishes(self) -> bool:
        return not self.kind or self.kind.finishes(self.object)

    async def workload(self, api: Api) -> Object | None:
        meta = self.object.metadata
        return await api.get(WORKLOAD, meta.namespace, workload_name(self.resource, meta), Object)

    async def record(self, api: Api) -> Record | None:
        return Record.of(workload.metadata) if (workload := await self.workload(api)) else None

    async def is_gone(self, api: Api) -> bool:
        meta = self.object.metadata
        found = await api.get(self.resource, meta.namespace, meta.name, Stored)
        return not found or found.metadata.uid != meta.uid

    def __str__(self) -> str:
        return f"{self.resource.kind.lower()}/{self.object.metadata.name}"


async def apply(
    api: Api,
    documents: Sequence[Document],
    namespace: str,
    in_sandbox: bool = False,
    replace: bool = True,
) -> list[Applied]:
    """Namespaces go first and jobs last, so that a job never starts before what it needs is there.

    `in_sandbox`, missing namespaces are made, and a default queue binds from the very next object.
    """
    served = {
        version: await api.served(version) for version in {each.manifest["apiVersion"] for each in documents}
    }
    resources = [_resource(each, served[each.manifest["apiVersion"]]) for each in documents]
    built_in = msgspec.json.decode(await api.request("GET", "/openapi/v3/api/v1"))["components"]["schemas"]
    seen = set()
    for document, resource in zip(documents, resources, strict=True):
        metadata = document.manifest["metadata"]
        metadata["namespace"] = (metadata.get("namespace") or namespace) if resource.namespaced else ""
        if document.name and (key := (str(resource), metadata["namespace"], document.name)) in seen:
            raise document.error("is given twice")
        seen.add(key if document.name else None)
        try:
            if definition := _DEFINITIONS.get(str(resource)):
                check_spelling(document.manifest, definition, built_in)
                check_queue_object(resource.kind, read(document.manifest, Object))
        except Invalid as error:
            raise document.error(error) from None
    ordered = sorted(
        zip(documents, resources, strict=True),
        key=lambda pair: (pair[1] != NAMESPACE, pair[0].is_job or pair[1] in TABLE),
    )
    if in_sandbox:
        for name in {each.manifest["metadata"]["namespace"] for each in documents} - {""}:
            await _make_namespace(api, name)
    user = await who_am_i(api)
    coming = {document.name for document, resource in ordered if resource == NAMESPACE}
    for document, resource in ordered:
        # A Pod's trial would fail for want of the account or class that comes with it.
        if document.manifest["metadata"]["namespace"] not in coming and resource.kind != "Pod":
            trial = await _put(api, document, resource, user, {"dryRun": "All"})
            if document.is_job and not trial.new and (obstacle := await _obstacle(api, trial, replace)):
                raise document.error(obstacle)
    applied = []
    for document, resource in ordered:
        applied.append(await _put(api, document, resource, user, {}))
        if in_sandbox and (resource.kind, document.name) == (LOCAL_QUEUE.kind, DEFAULT_QUEUE):
            await default_queue_in_force(api, document.manifest["metadata"]["namespace"])
    return applied


async def _obstacle(api: Api, job: Applied, replace: bool) -> str:
    """Why a job that is there already is not to be changed into the file's."""
    remedy = f"`gangline cancel {job}` first, or give this one another name"
    if job.object.metadata.terminating:
        return "is still being deleted; try again once it is gone"
    if not replace:
        return f"exists already; {remedy}"
    record = await job.record(api)
    return f"has ended, and a job never runs twice; {remedy}" if record and record.outcome else ""


def _resource(document: Document, served: Sequence[Resource]) -> Resource:
    version, kind = document.manifest["apiVersion"], document.manifest["kind"]
    if found := next((each for each in served if each.kind == kind), None):
        return found
    ours = [each.resource for each in _DEFINITIONS.values() if each.resource.kind == kind]
    if ours and all(each.api_version != version for each in ours):
        raise document.error(
            f"apiVersion: the cluster has no {kind} in {version}; did you mean {ours[0].api_version}?"
        )
    if ours:
        raise document.error("its CRD is not installed; `gangline manifests --crds` prints it")
    if not served:
        raise document.error(f"apiVersion: the cluster does not serve {version}")
    raise document.error(
        f"kind: {version} has no such kind{suggestion(kind, (each.kind for each in served))}"
    )


async def _put(api: Api, document: Document, resource: Resource, user: str, query: dict[str, str]) -> Applied:
    manifest, query, new = document.manifest, _STRICT | query, True
    try:
        try:
            stored = await api.create(resource, with_user(manifest, resource, user), query)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
            new = False
            namespace = manifest["metadata"]["namespace"]
            patch = _leaving_suspend(
                manifest, resource, await api.get(resource, namespace, document.name, dict)
            )
            stored = await api.patch(
                resource, namespace, document.name, with_user(patch, resource, None), query=query
            )
    except ApiError as error:
        raise document.error(error) from None
    return Applied(resource, msgspec.json.decode(stored, type=Object), new)


def _leaving_suspend(manifest: Manifest, resource: Resource, stored: Manifest | None) -> Manifest:
    """With a queue label, `suspend: true` only says to wait for the queue, which may since have lifted it."""
    kind = kind_of(resource.api_version, resource.kind)
    field = TABLE[resource].suspend_field if resource in TABLE else kind.suspend_field if kind else ()
    steps, patch = ("spec", *field), copy.deepcopy(manifest)
    if field and QUEUE_LABEL in (manifest["metadata"].get("labels") or ()):
        if (at(manifest, steps), at(stored, steps)) == (True, False):
            del at(patch, steps[:-1])[steps[-1]]
    return patch


async def _make_namespace(api: Api, name: str) -> None:
    if not await api.get(NAMESPACE, "", name, dict):
        await api.create(NAMESPACE, {"metadata": {"name": name}})
    async with asyncio.timeout(60):  # Pods are refused until the namespace has its account.
        while not await api.get(SERVICE_ACCOUNT, name, "default", dict):
            await asyncio.sleep(0.05)
