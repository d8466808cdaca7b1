"""The API server's storage: versions, preconditions, admission, finalizers, and a log of every change.

A stored object is never changed in place, so whoever holds one holds a version.
"""

import random
import time
from collections import defaultdict

from gangline.kube import ApiError
from gangline.model.objects import timestamp
from gangline.model.resources import NAMESPACE, NODE, POD
from tests.virtual import admission, quota
from tests.virtual.catalog import Catalog
from tests.virtual.objects import (
    finalizers_of,
    has_ended,
    is_terminating,
    key_of,
    name_of,
    namespace_of,
    now,
    uid_of,
)
from tests.virtual.patches import merged, patched
from tests.virtual.schemas import Mismatch, conformed
from tests.virtual.validation import complaints

FOREGROUND, ORPHAN = "foregroundDeletion", "orphan"
CONTENTS = "kubernetes"
"""A namespace's own finalizer, which is taken off once it is empty."""

_SERVERS_OWN = (
    "uid",
    "name",
    "namespace",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "resourceVersion",
)


class Server:
    """`listeners` are called with the resource, the old object and the new one of each change."""

    def __init__(self):
        self.catalog = Catalog()
        self.version = 0
        self.uids = set()
        self.listeners = []
        self.pod_logs = {}
        """By the namespace and name of the pod."""
        self.refusals = []
        """Like webhooks: functions of a resource and a new object, which forbid it with a message."""
        self._objects = defaultdict(dict)
        self._logs = defaultdict(list)
        self._resources = {}
        self._dice = random.Random(0)

    # Reading. All versions of a type share their objects.

    def all(self, resource, namespace=""):
        stored = self._objects[resource.group, resource.plural]
        return [each for key, each in stored.items() if not namespace or key[0] == namespace]

    def everything(self, namespace=""):
        return [
            (resource, each)
            for resource in self._resources.values()
            for each in self.all(resource, namespace)
        ]

    def find(self, resource, namespace, name):
        return self._objects[resource.group, resource.plural].get((namespace * resource.namespaced, name))

    def get(self, resource, namespace, name):
        if not (found := self.find(resource, namespace, name)):
            raise ApiError(404, f'{resource} "{name}" not found', "NotFound")
        return found

    def log(self, resource):
        """The version, time, old object and new object of each change so far."""
        return self._logs[resource.group, resource.plural]

    # Writing, as clients do.

    def create(self, resource, manifest, dry_run=False, strict=False):
        served = self.catalog.get(resource.api_version, resource.plural)
        if served.has_status and resource != NODE:
            manifest = merged(manifest, {"status": None})
        new = self._decoded(served, manifest, strict)
        meta = new.setdefault("metadata", {})
        if not meta.get("name"):
            suffix = "".join(self._dice.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
            meta["name"] = meta["generateName"][:58] + suffix if meta.get("generateName") else ""
        meta |= {"uid": f"uid-{self.version}", "generation": 1, "creationTimestamp": now()}
        if served.has_status and not served.custom:
            new.setdefault("status", {})
        if resource == NAMESPACE:
            new["spec"] = {"finalizers": [CONTENTS]}
        if not resource.namespaced:
            meta.pop("namespace", None)
        self._admit(resource, new)
        if self.find(resource, *key_of(new)):
            raise ApiError(409, f'{resource} "{name_of(new)}" already exists', "AlreadyExists")
        return new if dry_run else self.store(resource, None, new)

    def patch(self, resource, namespace, name, patch, part="", **options):
        old = self.get(resource, namespace, name)
        return self.replace(resource, namespace, name, patched(old, patch), part, **options)

    def replace(self, resource, namespace, name, given, part="", dry_run=False, strict=False):
        served, old = (
            self.catalog.get(resource.api_version, resource.plural),
            self.get(resource, namespace, name),
        )
        self._require(resource, old, given.get("metadata", {}))
        if part == "status":
            schema = served.schema | {"required": ()}
            status = self._decoded(served, {"status": given.get("status")}, strict, schema).get("status")
            new = _with_status(old, status)
        else:
            new = self._decoded(
                served, merged(given, {"status": None}) if served.has_status else given, strict
            )
            new = _with_status(new, old.get("status")) if served.has_status else new
            kept = {key: old["metadata"].get(key) for key in _SERVERS_OWN}
            new = merged(new, {"apiVersion": old["apiVersion"], "metadata": kept})
            _validate(resource, old, new)
        return new if dry_run else self.update(resource, old, new)

    def delete(self, resource, namespace, name, uid=None, grace=None, propagation="Background"):
        old = self.get(resource, namespace, name)
        self._require(resource, old, {"uid": uid})
        if resource != POD or not old["spec"].get("nodeName") or has_ended(old):
            grace = 0
        elif grace is None:
            grace = old["spec"]["terminationGracePeriodSeconds"]
        change = {}
        if grace < old["metadata"].get("deletionGracePeriodSeconds", grace + 1):
            change = {
                "deletionTimestamp": timestamp(time.time() + grace),
                "deletionGracePeriodSeconds": grace,
            }
        if not is_terminating(old):
            added = {"Foreground": [FOREGROUND], "Orphan": [ORPHAN]}.get(propagation, [])
            change |= {
                "finalizers": [*finalizers_of(old), *added] or None,
                "generation": old["metadata"]["generation"] + 1,
            }
        phase = {"status": {"phase": "Terminating"}} if resource == NAMESPACE else {}
        return self.update(resource, old, merged(old, {"metadata": change, **phase}))

    # Writing, as Kubernetes' own controllers do, whose changes need no checking.

    def set_status(self, resource, namespace, name, status):
        old = self.get(resource, namespace, name)
        return self.update(resource, old, old | {"status": status})

    def remove_finalizer(self, resource, stored, finalizer):
        left = [each for each in finalizers_of(stored) if each != finalizer]
        return self.update(resource, stored, merged(stored, {"metadata": {"finalizers": left or None}}))

    def update(self, resource, old, new):
        meta = new["metadata"]
        held = finalizers_of(new) or (resource == NAMESPACE and new["spec"].get("finalizers"))
        if meta.get("deletionGracePeriodSeconds") == 0 and not held:
            self.store(resource, old, None)
            return new
        if new.get("spec") != old.get("spec"):
            new = merged(new, {"metadata": {"generation": meta["generation"] + 1}})
        return old if new == old else self.store(resource, old, new)

    def restore(self, objects):
        """As from a backup, in place of the objects of their names. The models are not told."""
        for each in objects:
            resource = self.catalog.resource(each["apiVersion"], each["kind"])
            self._resources.setdefault((resource.group, resource.plural), resource)
            self._objects[resource.group, resource.plural][key_of(each)] = each
            self.uids.add(uid_of(each))
            self.version = max(self.version, int(each["metadata"]["resourceVersion"]))

    def store(self, resource, old, new):
        self.version += 1
        self._resources.setdefault((resource.group, resource.plural), resource)
        stored = self._objects[resource.group, resource.plural]
        if new:
            new = new | {"metadata": new["metadata"] | {"resourceVersion": str(self.version)}}
            stored[key_of(new)] = new
            self.uids.add(uid_of(new))
        else:
            stored.pop(key_of(old), None)
            self.uids.discard(uid_of(old))
        self.log(resource).append((self.version, time.time(), old, new))
        for listener in list(self.listeners):
            listener(resource, old, new)
        return new

    def _decoded(self, served, given, strict, schema=None):
        resource, unknown = served.resource, []
        unreadable = f'{resource.kind} in version "{resource.version}" cannot be handled as a {resource.kind}'
        try:
            new = conformed(given, schema or served.schema, unknown)
        except Mismatch as error:
            if served.custom:
                raise ApiError(422, f"{resource.kind} is invalid: {error}", "Invalid") from None
            raise ApiError(400, f"{unreadable}: {error}", "BadRequest") from None
        if strict and unknown:
            fields = ", ".join(f'unknown field "{each}"' for each in unknown)
            raise ApiError(400, f"{unreadable}: strict decoding error: {fields}", "BadRequest")
        return new | {"apiVersion": resource.api_version, "kind": resource.kind}

    def _admit(self, resource, new):
        """In the real order, in which the quota comes last."""
        try:
            if resource.namespaced and is_terminating(
                self.get(NAMESPACE, "", namespace := namespace_of(new))
            ):
                raise admission.Forbidden(
                    f"unable to create new content in namespace {namespace} because it is being terminated"
                )
            admission.complete(self, new)
            _validate(resource, None, new)
            for message in filter(None, (refuse(resource, new) for refuse in self.refusals)):
                raise admission.Forbidden(message)
            quota.check(self, resource, new)
        except admission.Forbidden as error:
            raise ApiError(403, f'{resource} "{name_of(new)}" is forbidden: {error}', "Forbidden") from None

    def _require(self, resource, old, wanted):
        for key in ("uid", "resourceVersion"):
            if wanted.get(key) not in (None, "", old["metadata"][key]):
                message = (
                    f'Operation cannot be fulfilled on {resource} "{name_of(old)}": its {key} has changed'
                )
                raise ApiError(409, message, "Conflict")


def _with_status(stored, status):
    return merged(stored, {"status": None}) | ({} if status is None else {"status": status})


def _validate(resource, old, new):
    if found := list(complaints(old, new)):
        kind = f"{resource.kind}.{resource.group}".rstrip(".")
        raise ApiError(422, f'{kind} "{name_of(new)}" is invalid: {", ".join(found)}', "Invalid")
