"""Applying manifests. All are checked before any is applied."""

import asyncio
import copy
from collections.abc import Callable, Sequence
from enum import Enum, auto

from gangline.client.applied import Applied
from gangline.client.files import Document
from gangline.client.installing import default_queue_in_force, in_time
from gangline.client.spelling import check_spelling
from gangline.client.users import who_am_i, with_user
from gangline.kinds import KINDS, definitions, kind_of
from gangline.kinds.array.api import JOB_ARRAY, ArrayStatus
from gangline.kinds.builtin.table import JOB_SET, TABLE
from gangline.kinds.mpi.api import MPI_JOB, OLDER_VERSION
from gangline.kinds.ray.api import RAY_SERVICE
from gangline.kinds.trainer.api import RUNTIME_DEFINITIONS
from gangline.kube import Api, ApiError
from gangline.kube.job_files import files_of, give_files
from gangline.lifecycle.kind import JobKind
from gangline.model.association import Association
from gangline.model.errors import GanglineError, Invalid, suggestion
from gangline.model.objects import Manifest, Object, Stored, at, read
from gangline.model.pods import Pod
from gangline.model.resources import CONFIG_MAP, NAMESPACE, POD, SERVICE_ACCOUNT, Resource
from gangline.queues.api import DEFAULT_QUEUE, LOCAL_QUEUE, QUEUE_LABEL
from gangline.queues.config import check_queue_object

_DEFINITIONS = definitions(KINDS)
_WITH_JOB_TEMPLATES = {JOB_SET, *(each.resource for each in RUNTIME_DEFINITIONS)}
_ANSWER_SECONDS = 5
_STRICT = {"fieldValidation": "Strict"}


class IfThere(Enum):
    """What becomes of a job that is there already."""

    UPDATE = auto()
    REFUSE = auto()
    REPLACE = auto()


async def apply(
    api: Api,
    documents: Sequence[Document],
    namespace: str,
    in_sandbox: bool = False,
    if_there: IfThere = IfThere.UPDATE,
) -> list[Applied]:
    application = Application(api, documents, in_sandbox)
    await application.check(namespace, if_there)
    return await application.carry_out()


class Application:
    """Namespaces go first and jobs last, so that a job never starts before what it needs is there.

    With `in_sandbox`, missing namespaces are made, and a default queue binds from the very next object.
    """

    def __init__(self, api: Api, documents: Sequence[Document], in_sandbox: bool = False) -> None:
        self.applied: list[Applied] = []
        """What has been applied so far, even if `carry_out` then fails or is cancelled."""
        self.replaced: list[Applied] = []
        """The jobs of the same names, which are deleted first."""
        self._api = api
        self._documents = documents
        self._in_sandbox = in_sandbox
        self._ordered: list[tuple[Document, Resource]] = []
        self._files: dict[tuple[str, str], Manifest] = {}
        self._if_there = IfThere.UPDATE
        self._user = ""

    @property
    def unsent(self) -> int:
        return len(self._ordered) - len(self.applied)

    async def check(self, namespace: str, if_there: IfThere) -> None:
        """Dry-runs every document, and raises for the first that would be refused."""
        api, resources = self._api, await _resources(self._api, self._documents, namespace)
        ordered = sorted(
            zip(self._documents, resources, strict=True),
            key=lambda pair: (pair[1] != NAMESPACE, pair[0].is_job or pair[1] in TABLE),
        )
        if self._in_sandbox:
            for name in {each.namespace for each in self._documents} - {""}:
                await _make_namespace(api, name)
        self._user, self._if_there = await who_am_i(api), if_there
        coming = {document.name for document, resource in ordered if resource == NAMESPACE}
        for document, resource in ordered:
            # A Pod's trial would fail for want of the account or class that comes with it.
            if document.namespace not in coming and resource.kind != "Pod":
                await self._try(document, resource)
            await self._find_files(document)
        self._ordered = [
            (e, kind) for e, kind in ordered if kind != CONFIG_MAP or (e.namespace, e.name) not in self._files
        ]

    async def clear_the_way(self, tell: Callable[[str], None]) -> None:
        """Deletes the jobs that are replaced, unless a new one names a queue that does not exist."""
        for document in self._documents if self.replaced else ():
            await self._check_queue(document)
        while self.replaced:
            tell(f"{self.replaced[0]} is being deleted, and its pods may take their time to save")
            await _delete_wholly(self._api, self.replaced.pop(0))

    async def carry_out(self, tell: Callable[[Applied], None] = lambda applied: None) -> list[Applied]:
        await self.clear_the_way(lambda news: None)
        for document, resource in self._ordered:
            # Shielded, so that after Ctrl-C the user is still told whether this one was created.
            putting = asyncio.create_task(self._put(document, resource, tell))
            try:
                await asyncio.shield(putting)
            finally:
                await asyncio.wait([putting], timeout=_ANSWER_SECONDS)
            if self._in_sandbox and (resource.kind, document.name) == (LOCAL_QUEUE.kind, DEFAULT_QUEUE):
                await default_queue_in_force(self._api, document.namespace)
        return self.applied

    def _updates(self, document: Document) -> bool:
        return not document.generated and (self._if_there is IfThere.UPDATE or not document.is_job)

    async def _try(self, document: Document, resource: Resource) -> None:
        trial = await _put(
            self._api, document, resource, self._user, {"dryRun": "All"}, self._updates(document)
        )
        if trial.new:
            return
        if document.generated:
            raise document.error("the name that was drawn for it is taken; try again")
        if document.is_job and self._if_there is IfThere.REPLACE:
            self.replaced.append(trial)
        elif document.is_job and (obstacle := await _obstacle(self._api, trial, self._if_there)):
            raise document.error(obstacle)

    async def _find_files(self, job: Document) -> None:
        """Keeps the job's ConfigMaps of files: those on the cluster would go with a job that is replaced."""
        for name in files_of(job.manifest):
            given = (
                each.manifest
                for each in self._documents
                if (each.namespace, each.name) == (job.namespace, name)
            )
            if not (found := next(given, None) or await self._api.get(CONFIG_MAP, job.namespace, name, dict)):
                raise job.error(
                    f"its files were in ConfigMap {name}, which is gone; submit its command again"
                )
            self._files[job.namespace, name] = found

    async def _check_queue(self, job: Document) -> None:
        name = job.manifest["metadata"].get("labels", {}).get(QUEUE_LABEL)
        if job.is_job and name and all(each.manifest["kind"] != LOCAL_QUEUE.kind for each in self._documents):
            if not await self._api.get(LOCAL_QUEUE, job.namespace, name, Stored):
                raise job.error(f"LocalQueue {name} does not exist, so nothing was replaced")

    async def _put(self, document: Document, resource: Resource, tell: Callable[[Applied], None]) -> None:
        applied = await _put(self._api, document, resource, self._user, {}, self._updates(document))
        if not (applied.new or self._updates(document)):
            raise document.error("exists already: it was submitted from elsewhere a moment ago")
        self.applied.append(applied)
        tell(applied)
        for name in files_of(document.manifest):
            await give_files(
                self._api, self._files[document.namespace, name], resource, applied.object.metadata
            )


async def _resources(api: Api, documents: Sequence[Document], namespace: str) -> list[Resource]:
    """Each document's type. It also fills in namespaces, and checks what the server would not."""
    served = {
        version: await api.served(version) for version in {each.manifest["apiVersion"] for each in documents}
    }
    resources = [_resource(each, served[each.manifest["apiVersion"]]) for each in documents]
    built_in, seen = None, set()
    for document, resource in zip(documents, resources, strict=True):
        document.manifest["metadata"]["namespace"] = (
            (document.namespace or namespace) if resource.namespaced else ""
        )
        if (key := (str(resource), document.namespace, document.name)) in seen:
            raise document.error("is given twice")
        seen.add(key)
        if definition := _DEFINITIONS.get(str(resource)):
            built_in = built_in or await _built_in_schemas(api, not _WITH_JOB_TEMPLATES.isdisjoint(resources))
            try:
                check_spelling(document.manifest, definition, built_in)
                check_queue_object(resource.kind, read(document.manifest, Object))
            except Invalid as error:
                raise document.error(error) from None
    return resources


async def _built_in_schemas(api: Api, with_jobs: bool) -> Manifest:
    paths = "api/v1", *["apis/batch/v1"] * with_jobs
    documents = [api.read(await api.request("GET", f"/openapi/v3/{each}"), Manifest) for each in paths]
    return {k: v for each in documents for k, v in (at(each, ("components", "schemas")) or {}).items()}


async def _obstacle(api: Api, job: Applied, if_there: IfThere) -> str:
    """Why a job that is there already is not to be changed into the file's."""
    if job.object.metadata.terminating:
        return "is still being deleted; try again once it is gone"
    if if_there is IfThere.REFUSE:
        return f"exists already; {remedy_for_a_taken_name(job)}"
    record = await job.record(api)
    ended = job.object.status(ArrayStatus).ended if job.resource == JOB_ARRAY else record and record.outcome
    return f"has ended, and a job never runs twice; {remedy_for_a_taken_name(job)}" if ended else ""


def remedy_for_a_taken_name(job: Applied) -> str:
    if job.is_a(RAY_SERVICE):
        return "to change it while it serves, apply it instead"
    return f"`gangline cancel {job}` first, give this one another name, or say --replace"


async def _delete_wholly(api: Api, job: Applied) -> None:
    """Returns once its pods are gone too, so that the old and the new never write to one checkpoint."""
    meta = job.object.metadata
    await api.delete(job.resource, meta.namespace, meta.name, meta.uid, foreground=True)
    query = {"labelSelector": Association(meta.namespace, meta.uid).selector}
    while not await job.is_gone(api) or any(
        not pod.ended for pod in await api.items(POD, Pod, meta.namespace, query)
    ):
        await asyncio.sleep(0.2)


def _resource(document: Document, served: Sequence[Resource]) -> Resource:
    version, kind = document.manifest["apiVersion"], document.manifest["kind"]
    if (version, kind) == (f"{MPI_JOB.group}/v1", MPI_JOB.kind):
        raise document.error(OLDER_VERSION)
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


async def _put(
    api: Api, document: Document, resource: Resource, user: str, query: dict[str, str], update: bool
) -> Applied:
    manifest, query = document.manifest, _STRICT | query
    try:
        try:
            stored = await api.create(resource, with_user(manifest, resource, user), query)
            return Applied(resource, api.read(stored, Object), new=True)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
            ours = error.repeated and "dryRun" not in query
        stored = await api.request("GET", resource.path(document.namespace, document.name))
        if update:
            patch = with_user(
                _leaving_suspend(manifest, resource, api.read(stored, Manifest)), resource, None
            )
            stored = await api.patch(resource, document.namespace, document.name, patch, query=query)
    except ApiError as error:
        if str(error) == f'namespaces "{document.namespace}" not found':
            raise GanglineError(f"Namespace {document.namespace} does not exist.") from None
        raise document.error(error) from None
    # A create that was sent again, after its answer was lost, finds the object that it made itself.
    return Applied(resource, api.read(stored, Object), new=ours)


def _leaving_suspend(manifest: Manifest, resource: Resource, stored: Manifest | None) -> Manifest:
    """With a queue label, `suspend: true` only says to wait for the queue, which may since have lifted it."""
    kind = kind_of(resource.api_version, resource.kind)
    if resource in TABLE:
        field = TABLE[resource].suspend_field
    else:
        field = kind.suspend_field if isinstance(kind, JobKind) else ()
    steps, patch = ("spec", *field), copy.deepcopy(manifest)
    if field and QUEUE_LABEL in (manifest["metadata"].get("labels") or ()):
        if (at(manifest, steps), at(stored, steps)) == (True, False):
            del at(patch, steps[:-1])[steps[-1]]
    return patch


async def _make_namespace(api: Api, name: str) -> None:
    if not await api.get(NAMESPACE, "", name, dict):
        await api.create(NAMESPACE, {"metadata": {"name": name}})
    async with in_time(f"give namespace {name} the account that its pods need"):
        while not await api.get(SERVICE_ACCOUNT, name, "default", dict):
            await asyncio.sleep(0.05)
