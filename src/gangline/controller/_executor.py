"""The one place that writes to the cluster."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby

import msgspec
from msgspec import Struct, field

from gangline.controller._caches import Caches
from gangline.kinds.appwrapper.api import MCAD
from gangline.kube import Api, ApiError, Patch
from gangline.lifecycle.record import RECORD_ANNOTATION
from gangline.lifecycle.slots import SLOT_ANNOTATION
from gangline.model.actions import (
    Action,
    ConfirmAbsent,
    Create,
    Delete,
    DryRun,
    EmitEvent,
    Rejection,
    SetStatus,
    Update,
)
from gangline.model.association import JOB_LABEL
from gangline.model.names import digest
from gangline.model.objects import Manifest, Meta, Stored, timestamp
from gangline.model.resources import EVENT, POD, ROLE_BINDING, Resource
from gangline.queues.quota_trees import QUOTA_SUBTREE

log = logging.getLogger(__name__)

_STRICT = {"fieldValidation": "Strict"}
"""Or the server would drop a misspelt field of a user's template."""
_WRITES_OF_ONE_JOB = 16
"""Below the client's own bound, so that a job of thousands of pods leaves room for others."""


Unconfirmed = set[tuple[Resource, str, str]]
"""The objects that a failed write may have changed all the same: a retry can conflict with its first try."""


class Stale(Exception):
    """The decision rested on a state that is gone. The next one will see the new."""


class _NameTaken(ApiError):
    """By an object that is not the job's."""


class Result(Struct):
    rejections: list[Rejection] = field(default_factory=list)
    stale: bool = False
    """Whether something was not done because it rested on a state that is gone."""


def subject(action: Action) -> Hashable:
    """Equal for tries at the same thing."""
    match action:
        case Create(resource, manifest):
            return Create, resource, manifest["metadata"]["name"]
        case DryRun(resource, manifest, generation):
            return DryRun, resource, manifest["metadata"]["name"], generation
        case ConfirmAbsent():
            return action
    return type(action), action.resource, action.seen.uid


class Executor:
    def __init__(self, api: Api, caches: Caches) -> None:
        self._api = api
        self._caches = caches
        self._statusless: set[Resource] = set()

    async def confirm(self, actions: Iterable[Action]) -> None:
        for each in (action for action in actions if isinstance(action, ConfirmAbsent)):
            if await self._api.get(each.resource, each.namespace, each.name, Stored) is not None:
                raise Stale

    async def resolve(self, unconfirmed: Unconfirmed, job: str) -> None:
        """Read what became of them. A job that forgot a write of its own could give its room away twice."""
        for resource, namespace, name in sorted(unconfirmed, key=str):
            if found := await self._api.get(resource, namespace, name, msgspec.Raw):
                meta = msgspec.json.decode(found, type=Stored).metadata
                if meta.uid == job or JOB_LABEL in meta.labels:  # Or no watch would ever show it gone.
                    self._overlay(resource, bytes(found))
            unconfirmed.remove((resource, namespace, name))

    async def carry_out(
        self,
        actions: Sequence[Action],
        refused: Sequence[Rejection] = (),
        unconfirmed: Unconfirmed | None = None,
    ) -> Result:
        """Do all but what has just been `refused`. Pods are made last, and only if all that they need was."""
        result = Result(list(refused))
        skipped = {subject(each.action) for each in refused}
        versions: dict[str, str] = {}

        async def work(in_order: Iterable[Action]) -> None:
            for action in in_order:
                unfounded = result.stale or any(isinstance(each.action, Create) for each in result.rejections)
                if subject(action) in skipped or (unfounded and _makes_pod(action)):
                    continue
                try:
                    await self.do(action, versions, unconfirmed)
                except Stale:
                    result.stale = True
                except ApiError as error:
                    if error.transient:
                        raise
                    result.rejections.append(Rejection(action, str(error), error.code))

        for _, staged in groupby(sorted(actions, key=_stage), _stage):
            stage = list(staged)
            line = iter(stage)
            workers = (work(line) for _ in range(min(len(stage), _WRITES_OF_ONE_JOB)))
            # All must have ended before the job is decided again.
            for failure in filter(None, await asyncio.gather(*workers, return_exceptions=True)):
                raise failure
        return result

    async def do(
        self, action: Action, versions: dict[str, str], unconfirmed: Unconfirmed | None = None
    ) -> None:
        """Raises `Stale` or `ApiError`. `versions` are of the objects that this decision has patched."""
        try:
            match action:
                case Create(resource, manifest, any_owner):
                    await self._create(resource, manifest, any_owner)
                case DryRun(resource, manifest):
                    await self._dry_run(resource, manifest)
                case Update(resource, seen, patch, subresource=part):
                    metadata = {
                        **patch.get("metadata", {}),
                        "resourceVersion": versions.get(seen.uid, seen.resource_version),
                    }
                    stored = await self._api.patch(
                        resource, seen.namespace, seen.name, {**patch, "metadata": metadata}, subresource=part
                    )
                    versions[seen.uid] = msgspec.json.decode(stored, type=Stored).metadata.resource_version
                    self._overlay(resource, stored)
                case SetStatus(resource, seen, status):
                    await self._set_status(
                        resource, seen, status, versions.get(seen.uid, seen.resource_version)
                    )
                case Delete(resource, seen, grace):
                    await self._api.delete(resource, seen.namespace, seen.name, seen.uid, grace)
                    self._caches[resource].overlay_deletion(seen.namespace, seen.name, seen.uid)
                case EmitEvent():
                    await self._emit(action)
        except ApiError as error:
            if unconfirmed is not None and (error.transient or error.code == 409):
                unconfirmed.update(place for place in _written(action) if place[0] in self._caches)
            # Creates conflict over a ResourceQuota's count, which is no refusal.
            outdated = error.code in (404, 409) and not isinstance(action, Create | DryRun)
            if outdated or error.reason == "Conflict":
                raise Stale from None
            raise

    async def _create(self, resource: Resource, manifest: Manifest, any_owner: bool) -> None:
        try:
            # A grant is sent once: a repeat could bring it back after its room has been given away.
            once = RECORD_ANNOTATION in manifest["metadata"]["annotations"]
            stored = await self._api.create(resource, manifest, _STRICT, once)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
            try:
                stored = await self._made_before(resource, manifest["metadata"])
            except _NameTaken:
                if any_owner:
                    return
                raise
        self._overlay(resource, stored)

    async def _dry_run(self, resource: Resource, manifest: Manifest) -> None:
        try:
            await self._api.create(resource, manifest, {**_STRICT, "dryRun": "All"})
        except ApiError as error:
            if error.reason == "AlreadyExists" and manifest["metadata"]["ownerReferences"]:
                with contextlib.suppress(Stale):
                    await self._owned(resource, manifest["metadata"])
            # A ResourceQuota is the last to be asked, and its victims may be what fills it.
            elif error.reason != "AlreadyExists" and "exceeded quota" not in str(error):
                raise

    async def _owned(self, resource: Resource, wanted: Manifest) -> tuple[bytes, Meta]:
        """The object of that name, if it has the owner that is wanted."""
        namespace, name = wanted["namespace"], wanted["name"]
        try:
            stored = await self._api.request("GET", resource.path(namespace, name))
        except ApiError as error:
            raise Stale if error.code == 404 else error from None
        meta = msgspec.json.decode(stored, type=Stored).metadata
        if not wanted["ownerReferences"]:
            raise Stale  # Several jobs' decisions may make it, and the watch is about to show it.
        ours, owner = wanted["ownerReferences"][0], meta.controller
        if not owner or owner.uid != ours["uid"]:
            if owner and (owner.kind, owner.name) == (ours["kind"], ours["name"]):
                raise Stale  # An earlier job's of the same name, which garbage collection is about to remove.
            whose = f"belongs to another {owner.kind}" if owner else "is not this job's"
            raise _NameTaken(409, f"{resource.kind} {name} already exists, and {whose}.")
        return stored, meta

    async def _made_before(self, resource: Resource, wanted: Manifest) -> bytes:
        """The object of that name, if it is what an earlier try of this very create made."""
        stored, meta = await self._owned(resource, wanted)
        if any(
            meta.annotations.get(key) != wanted["annotations"].get(key)
            for key in (RECORD_ANNOTATION, SLOT_ANNOTATION)
        ):
            raise Stale
        if wanted["labels"].items() <= meta.labels.items() or resource not in self._caches:
            return stored
        # Another operator made it for this job, and without our labels it would not be watched.
        return await self._api.patch(
            resource, meta.namespace, meta.name, {"metadata": {"uid": meta.uid, "labels": wanted["labels"]}}
        )

    async def _set_status(self, resource: Resource, seen: Meta, status: Manifest, version: str) -> None:
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]
        part = "" if resource in self._statusless else "status"
        try:
            stored = await self._api.patch(
                resource, seen.namespace, seen.name, patch, form=Patch.JSON, subresource=part
            )
        except ApiError as error:
            if error.code != 404 or not part or resource not in (MCAD, QUOTA_SUBTREE):
                raise
            # MCAD's own CRDs have no status subresource. If the object is gone instead, this fails too.
            stored = await self._api.patch(resource, seen.namespace, seen.name, patch, form=Patch.JSON)
            self._statusless.add(resource)
        self._overlay(resource, stored)

    async def _emit(self, given: EmitEvent) -> None:
        meta, now = given.seen, timestamp(time.time())
        event = {
            "metadata": {
                "name": f"{meta.name[:200].rstrip('.-')}.{digest(meta.uid, given.reason, given.occasion)}",
                "namespace": meta.namespace or "default",
            },
            "involvedObject": {
                "apiVersion": given.resource.api_version,
                "kind": given.resource.kind,
                "namespace": meta.namespace,
                "name": meta.name,
                "uid": meta.uid,
            },
            "type": "Warning" if given.warning else "Normal",
            "reason": given.reason,
            "message": given.message[:1000],
            "source": {"component": "gangline"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._api.create(EVENT, event)
        except ApiError as error:
            log.debug("No Event for %s: %s", meta.name, error)  # Told before, or its namespace is going.

    def _overlay(self, resource: Resource, stored: bytes) -> None:
        if resource in self._caches:
            self._caches[resource].overlay(stored)


def _stage(action: Action) -> int:
    """A binding is refused until its Role exists, and a pod needs all the rest."""
    if not isinstance(action, Create | Update) or action.resource == POD:
        return 2
    return int(action.resource == ROLE_BINDING)


def _written(action: Action) -> Iterator[tuple[Resource, str, str]]:
    match action:
        case Create(resource, manifest):
            yield resource, manifest["metadata"]["namespace"], manifest["metadata"]["name"]
        case Update(resource, seen) | SetStatus(resource, seen) | Delete(resource, seen):
            yield resource, seen.namespace, seen.name


def _makes_pod(action: Action) -> bool:
    """Or lets one through its gate."""
    starts = isinstance(action, Create) or (isinstance(action, Update) and "spec" in action.patch)
    return starts and action.resource == POD
