"""What all Kubernetes objects have in common, and how typed views are read out of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import force_setattr

from gangline.model.errors import Invalid
from gangline.model.sharing import shared, shared_mapping

Manifest = dict[str, Any]
"""An object, or part of one, as it goes over the wire."""

T = TypeVar("T")

_EMPTY = Raw(b"{}")
_NULL = b":null"


class Wire(Struct, frozen=True, rename="camel", omit_defaults=True):
    """A typed view of JSON. Fields that a view does not name cost nothing to read."""


class Owner(Wire, frozen=True, gc=False):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False


class Meta(Wire, frozen=True, gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
    finalizers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        force_setattr(self, "namespace", shared(self.namespace))
        force_setattr(self, "labels", shared_mapping(self.labels))
        force_setattr(self, "owner_references", shared(self.owner_references))

    @property
    def controller(self) -> Owner | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None

    @property
    def created(self) -> float:
        return self.creation_timestamp.timestamp() if self.creation_timestamp else 0.0

    @property
    def terminating(self) -> bool:
        return self.deletion_timestamp is not None

    def controlled_by(self, uid: str) -> bool:
        return (owner := self.controller) is not None and owner.uid == uid


class Condition(Wire, frozen=True):
    """Without its times and words, so that it can be looked for: `Condition("Ready", "True") in ...`."""

    type: str = ""
    status: str = ""


class _WrittenMeta(Wire, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[Manifest, ...] = ()


class Head(Wire, frozen=True):
    """What any manifest that a user wrote begins with."""

    api_version: str
    kind: str
    metadata: _WrittenMeta = _WrittenMeta()


class Stored(Wire, frozen=True):
    """The base of every whole object."""

    metadata: Meta


class Object(Stored, frozen=True):
    """An object of any kind. Its parts stay undecoded, which is compact and loses no field."""

    raw_spec: Raw = field(default=_EMPTY, name="spec")
    raw_status: Raw = field(default=_EMPTY, name="status")

    def __post_init__(self) -> None:
        # A Raw is a view that would otherwise keep a whole page of a list alive.
        force_setattr(self, "raw_spec", self.raw_spec.copy())
        force_setattr(self, "raw_status", self.raw_status.copy())

    def spec(self, view: type[T]) -> T:
        return _decode(self.raw_spec, view, "spec")

    def status(self, view: type[T]) -> T:
        return _decode(self.raw_status, view, "status")


class ConfigMap(Object, frozen=True):
    data: Mapping[str, str] = {}


def read(value: object, view: type[T], path: str = "") -> T:
    """Give free-form JSON a type, or raise `Invalid` with the path of what does not fit."""
    return _decode(value if isinstance(value, Raw) else encoded(value), view, path)


def encoded(value: object) -> Raw:
    """As JSON without null fields, which Kubernetes reads as absent."""
    text = msgspec.json.encode(value)
    return Raw(msgspec.json.encode(_pruned(msgspec.json.decode(text))) if _NULL in text else text)


def to_manifest(view: Struct) -> Manifest:
    manifest: Manifest = msgspec.json.decode(msgspec.json.encode(view))
    return manifest


def without_nulls(value: Any) -> Any:
    """A deep copy without null fields."""
    return msgspec.json.decode(encoded(value))


def _pruned(value: Any) -> Any:
    match value:
        case dict():
            return {key: _pruned(item) for key, item in value.items() if item is not None}
        case list():
            return [_pruned(item) for item in value]
    return value


def at(value: Any, steps: Iterable[str | int]) -> Any:
    """What stands at this path in free-form JSON, or None."""
    try:
        for step in steps:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


_LAST_SECOND = 253_402_300_799


def timestamp(seconds: float) -> str:
    """Users' limits can put a time past the year 9999."""
    return _timestamp(int(min(max(seconds, 0), _LAST_SECOND)))


@lru_cache(maxsize=16)
def _timestamp(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def condition(
    old: Sequence[Manifest], now: float, name: str, holds: bool, reason: str, message: str = ""
) -> Manifest:
    """A standard condition, which keeps its old time unless its status changes."""
    status = "True" if holds else "False"
    same = (each for each in old if each.get("type") == name and each.get("status") == status)
    since = next((each.get("lastTransitionTime") for each in same), None) or timestamp(now)
    return {
        "type": name,
        "status": status,
        "reason": reason,
        "message": message[:4000],
        "lastTransitionTime": since,
    }


def _decode(raw: Raw | bytes, view: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(raw, type=view)
    except msgspec.ValidationError as error:
        raise _located(error).under(path) from None


def _located(error: msgspec.ValidationError) -> Invalid:
    problem, *path = re.split(r" - at (?:`key` in )?`\$\.?", str(error))
    return Invalid("".join(path).rstrip("`"), (problem[0].lower() + problem[1:]).replace("`", ""))
