"""The CRDs of `gangline.dev`, from the types that their schemas are made of."""

import ast
import inspect
from collections.abc import Iterator
from functools import cache

from msgspec import inspect as types

from docs.generate.markdown import code, table
from docs.generate.source import attribute_docstrings, meanings
from gangline.history import api as history
from gangline.install._crds import schema_of
from gangline.kinds import KINDS, definitions
from gangline.model.objects import Manifest


def page() -> Iterator[str]:
    yield "# Gangline's own CRDs"
    yield "All are in `gangline.dev/v1`. A time that is a number is in Unix seconds."
    everything = (*history.DEFINITIONS, *definitions(KINDS).values())
    ours = {each.resource.kind: each for each in everything if each.resource.group == "gangline.dev"}
    described = meanings("crds")
    for kind in sorted(ours, key=list(described).index):
        scope = "It is namespaced." if ours[kind].resource.namespaced else "It is cluster-wide."
        yield from (f"## {kind}", f"{described[kind]['about']} {scope}")
        rows = [
            (code(path), type_name, described[kind].get(path, docstring))
            for name, annotation in ours[kind].fields.items()
            for path, type_name, docstring in _fields(
                name, types.type_info(annotation), schema_of(annotation)
            )
        ]
        yield table(("Field", "Type", "Meaning"), (row for row in rows if row[2]))
        if plain := [path for path, _, meaning in rows if not meaning]:
            yield f"It also has {', '.join(plain)}."


def _fields(path: str, info: types.Type, schema: Manifest) -> Iterator[tuple[str, str, str]]:
    """The path, type and docstring of each field under this one that has no fields itself."""
    match info:
        case types.Metadata(inner) | types.UnionType((inner, *_)):
            yield from _fields(path, inner, schema)
        case types.CollectionType(item_type=inner):
            yield from _fields(f"{path}[]", inner, schema["items"])
        case types.DictType(value_type=types.StructType() as inner):
            yield from _fields(f"{path}.*", inner, schema["additionalProperties"])
        case types.StructType(cls, fields):
            for field in fields:
                name, own = f"{path}.{field.encode_name}", schema["properties"][field.encode_name]
                type_name = code(*own["enum"]) if "enum" in own else own["type"]
                leaf = name, type_name + ", required" * field.required, _docstrings(cls).get(field.name, "")
                yield from list(_fields(name, field.type, own)) or [leaf]


@cache
def _docstrings(cls: type) -> dict[str, str]:
    [definition] = ast.parse(inspect.getsource(cls)).body
    assert isinstance(definition, ast.ClassDef)
    return attribute_docstrings(definition.body)
