"""Reading the parts that all stored objects have."""

import time

from gangline.model.objects import timestamp


def now():
    return timestamp(time.time())


def name_of(stored):
    return stored["metadata"]["name"]


def namespace_of(stored):
    return stored["metadata"].get("namespace", "")


def key_of(stored):
    return namespace_of(stored), name_of(stored)


def uid_of(stored):
    return stored["metadata"]["uid"]


def labels_of(stored):
    return stored.get("metadata", {}).get("labels", {})


def annotations_of(stored):
    return stored.get("metadata", {}).get("annotations", {})


def finalizers_of(stored):
    return stored["metadata"].get("finalizers", [])


def owners_of(stored):
    return stored["metadata"].get("ownerReferences", [])


def owner_of(stored):
    return next((each["uid"] for each in owners_of(stored)), None)


def reference_to(owner):
    typed = {key: owner[key] for key in ("apiVersion", "kind")}
    return typed | {
        "name": name_of(owner),
        "uid": uid_of(owner),
        "controller": True,
        "blockOwnerDeletion": True,
    }


def is_terminating(stored):
    return "deletionTimestamp" in stored["metadata"]


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_active(pod):
    return not has_ended(pod) and not is_terminating(pod)


def is_gated(pod):
    return bool(pod["spec"].get("schedulingGates"))


def holds(stored, *names):
    said = stored.get("status", {}).get("conditions", ())
    return any(each["type"] in names and each["status"] == "True" for each in said)


def with_condition(status, name, true=True, reason="", message=""):
    """The status with this condition set, in the place that it had."""
    said = {each["type"]: each for each in status.get("conditions", ())}
    old = said.get(name, {})
    since = old.get("lastTransitionTime") if old.get("status") == str(true) else now()
    new = {
        "type": name,
        "status": str(true),
        "reason": reason,
        "message": message,
        "lastTransitionTime": since,
    }
    said[name] = {key: value for key, value in new.items() if value}
    return status | {"conditions": list(said.values())}
