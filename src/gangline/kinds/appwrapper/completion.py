"""Whether a wrapped object is done, and how it ended. Its status may have any shape at all."""

from typing import Any

import msgspec
from msgspec import Struct

from gangline.kinds.appwrapper.model import Item
from gangline.kinds.builtin.table import TABLE
from gangline.kinds.ray.api import RAY_JOB
from gangline.model.objects import Manifest, Object
from gangline.model.pods import Pod

_WITHOUT_CONDITIONS = {
    "": ("ConfigMap", "PersistentVolumeClaim", "PodTemplate", "Secret", "Service", "ServiceAccount"),
    "networking.k8s.io": ("Ingress", "NetworkPolicy"),
    "route.openshift.io": ("Route",),
}
"""By group, since Knative's Service and Route do have them."""
_GOOD = ("complete", "completed", "succeeded")
_BAD = ("failed",)


class End(Struct, frozen=True):
    succeeded: bool
    how: str
    at: float = 0
    """When it was first seen."""


def is_inert(group: str, kind: str) -> bool:
    """Whether objects of this kind never tell of any work of their own."""
    return kind == "PodGroup" or kind in _WITHOUT_CONDITIONS.get(group, ())


def status_of(made: Object | Pod) -> Manifest:
    status: Any = msgspec.json.decode(made.raw_status) if isinstance(made, Object) else None
    return status if isinstance(status, dict) else {}


def ending(item: Item, made: Object | Pod) -> End | None:
    """How its own work ended, whether or not it is tracked."""
    row = TABLE.get(item.resource)
    names = [name.lower() for name in reversed(row.ends_with or ())] if row else (*_BAD, *_GOOD)
    return _first(_true_conditions(item, made), names)


def completion(item: Item, made: Object | Pod) -> End | None:
    """How it came to be done, by the names that it is tracked by."""
    if is_inert(item.resource.group, item.resource.kind):
        return End(True, f"counts as done, since a {item.resource.kind} has no conditions")
    return _first(
        _true_conditions(item, made), sorted(item.tracked, key=lambda name: (name not in _BAD, name))
    )


def _first(conditions: dict[str, str], names: tuple[str, ...] | list[str]) -> End | None:
    return next((End(name not in _BAD, conditions[name]) for name in names if name in conditions), None)


def _true_conditions(item: Item, made: Object | Pod) -> dict[str, str]:
    """What each says, by its type in lower case."""
    if isinstance(made, Pod):
        true = {each.type.lower(): each.type for each in made.status.conditions if each.status == "True"}
        if made.status.phase == "Succeeded":
            return {**true, "complete": "Complete", "succeeded": "Complete"}
        return {**true, "failed": f"Failed ({made.account()})"} if made.ended and not made.disrupted else true
    status = status_of(made)
    if item.resource == RAY_JOB:
        listed: Any = [
            {"type": status.get("jobDeploymentStatus"), "status": "True", "reason": status.get("reason")}
        ]
    else:
        listed = status.get("conditions")
    found = {}
    for each in listed if isinstance(listed, list) else ():
        match each:
            case {"type": str(name), "status": "True" | "true" | True}:
                plain = "".join(name.split()).lower()
                failure = plain in _BAD and " ".join(
                    str(each[key]) for key in ("reason", "message") if each.get(key)
                )
                found[plain] = f"{name} ({failure[:1000]})" if failure else name
    return found
