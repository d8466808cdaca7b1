"""What the statuses of all types of object share: their conditions, and leaving out what is empty."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from gangline.model.objects import Manifest, Wire, condition

WAITING = "Waiting"
"""The condition that Gangline adds to a job's own, to say why it does not run."""
SUPPORTED = "Supported"

NewCondition = tuple[str, bool, str, str]
"""A type, whether it holds, a reason and a message."""


class StoredCondition(Wire, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None
    observed_generation: int | None = None

    @property
    def holds(self) -> bool:
        return self.status == "True"


def stamped(old: Manifest, now: float, new: Iterable[NewCondition]) -> list[Manifest]:
    """Each with the time since which it has stood so, by the `old` status."""
    return [condition(old.get("conditions", ()), now, *each) for each in new]


def with_condition(old: Manifest, now: float, new: NewCondition) -> Manifest:
    """The status with this as its last condition, in place of any of that type."""
    others = [each for each in old.get("conditions", ()) if each.get("type") != new[0]]
    return {**old, "conditions": [*others, *stamped(old, now, [new])]}


def unsupported(ignored: Iterable[str]) -> list[NewCondition]:
    """The condition that names the fields of a spec which have no effect, if there are any."""
    message = "; ".join(ignored)
    return [(SUPPORTED, False, "UnsupportedFields", message)] if message else []


def without_empty(fields: Mapping[str, object]) -> Manifest:
    """As Go's `omitempty` has it, so that a status equals what another operator would have stored."""
    return {key: value for key, value in fields.items() if value}
