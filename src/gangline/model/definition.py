"""What a CRD must say beyond the shape of its spec, which is read off the spec's own type."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from gangline.model.objects import Manifest
from gangline.model.resources import Resource


def default(value: object) -> Meta:
    """Have the API server store a default, for clients that read the field with no fallback."""
    return Meta(extra={"default": value})


def built_in(name: str, group: str = "core") -> Meta:
    """A part that stays opaque, so that no field is lost, and the type that clients check it against."""
    return Meta(title=f"io.k8s.api.{group}.v1.{name}")


IMMUTABLE = Meta(extra={"x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}]})

Int32 = Annotated[int, Meta(extra={"format": "int32"})]
PodTemplate = Annotated[Manifest, built_in("PodTemplateSpec")]
JobTemplate = Annotated[Manifest, built_in("JobTemplateSpec", "batch")]


class Column(Struct, frozen=True):
    name: str
    path: str
    type: str = "string"
    wide: bool = False


AGE = Column("Age", ".metadata.creationTimestamp", "date")


class Definition(Struct, frozen=True):
    """All versions share one schema, the union of their fields, so that none needs a conversion webhook."""

    resource: Resource
    fields: dict[str, Any]
    """The type of each top-level field. A status keeps fields that its type does not name."""
    older_versions: tuple[str, ...] = ()
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    older_columns: tuple[Column, ...] | None = None
    scale: dict[str, str] | None = None
    longest_name: int = 0
    selectable: tuple[str, ...] = ()
