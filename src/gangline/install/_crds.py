"""CRDs, read off the types that the controller decodes. What it only passes on stays opaque, and so small."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import inspect

from gangline.history import api as history
from gangline.kinds import definitions
from gangline.lifecycle.kind import Kind
from gangline.model.definition import Column, Definition
from gangline.model.objects import Manifest

_OPAQUE = {"x-kubernetes-preserve-unknown-fields": True}


def crds(kinds: Iterable[Kind]) -> list[Manifest]:
    return [_crd(each) for each in (*history.DEFINITIONS, *definitions(kinds).values())]


def schema_of(annotation: Any) -> Manifest:
    return _schema(inspect.type_info(annotation))


def _crd(definition: Definition) -> Manifest:
    resource = definition.resource
    properties = {name: schema_of(annotation) for name, annotation in definition.fields.items()}
    subresources: Manifest = {"scale": definition.scale} if definition.scale else {}
    if "status" in properties:
        properties["status"] = _keeping_all(properties["status"])
        subresources["status"] = {}

    def version(name: str, columns: Iterable[Column]) -> Manifest:
        optional = {
            "subresources": subresources,
            "additionalPrinterColumns": [
                {
                    "name": each.name,
                    "type": each.type,
                    "jsonPath": each.path,
                    **({"priority": 1} if each.wide else {}),
                }
                for each in columns
            ],
            "selectableFields": [{"jsonPath": path} for path in definition.selectable],
        }
        schema = {"openAPIV3Schema": {"type": "object", "properties": properties, **_name_rule(definition)}}
        return {
            "name": name,
            "served": True,
            "storage": name == resource.version,
            "schema": schema,
            **_given(optional),
        }

    older_columns = definition.columns if definition.older_columns is None else definition.older_columns
    names = {
        "kind": resource.kind,
        "plural": resource.plural,
        "shortNames": list(definition.short_names),
        "categories": list(definition.categories),
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(resource), "labels": {"app.kubernetes.io/name": "gangline"}},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": _given(names),
            "versions": [
                version(resource.version, definition.columns),
                *(version(name, older_columns) for name in definition.older_versions),
            ],
        },
    }


def _schema(info: inspect.Type) -> Manifest:
    match info:
        case inspect.Metadata(inner, documented, extra):
            return {**_schema(inner), **(documented or {}), **msgspec.to_builtins(extra or {})}
        case inspect.UnionType(types):
            members = [each for each in types if not isinstance(each, inspect.NoneType)]
            # A quantity. `x-kubernetes-int-or-string` would refuse 0.5, which built-in types take.
            return _schema(members[0]) if len(members) == 1 else dict(_OPAQUE)
        case inspect.StructType(fields=fields):
            properties = {field.encode_name: _schema(field.type) for field in fields}
            required = [field.encode_name for field in fields if field.required]
            return {"type": "object", "properties": properties, **_given({"required": required})}
        case inspect.DictType(value_type=inspect.AnyType()):
            return {"type": "object", **_OPAQUE}
        case inspect.DictType(value_type=values):
            return {"type": "object", "additionalProperties": _schema(values)}
        case inspect.CollectionType(item_type=items, min_length=least, max_length=most):
            return {"type": "array", "items": _schema(items), **_given({"minItems": least, "maxItems": most})}
        case inspect.LiteralType(values):
            return {"type": "string", "enum": list(values)}
        case inspect.EnumType(cls):
            return {"type": "string", "enum": [each.value for each in cls]}
        case inspect.IntType(ge=least):
            return {"type": "integer", **({} if least is None else {"minimum": least})}
        case inspect.FloatType():
            return {"type": "number"}
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.StrType():
            return {"type": "string"}
    raise TypeError(f"{info} has no form in a CRD")


def _name_rule(definition: Definition) -> Manifest:
    if not (most := definition.longest_name):
        return {}
    message = f"metadata.name may have at most {most} characters, since it begins the names of Services"
    # An older object with a longer name must stay writable, so that its status can say what is wrong.
    rule = f"oldSelf.hasValue() || size(self.metadata.name) <= {most}"
    return {"x-kubernetes-validations": [{"rule": rule, "optionalOldSelf": True, "message": message}]}


def _keeping_all(schema: Manifest) -> Manifest:
    if "properties" not in schema:
        return schema
    properties = {name: _keeping_all(each) for name, each in schema["properties"].items()}
    return {**schema, **_OPAQUE, "properties": properties}


def _given(fields: Manifest) -> Manifest:
    return {key: value for key, value in fields.items() if value}
