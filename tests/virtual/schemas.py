"""Holding an object to its schema: types, defaults, and the pruning of unknown fields. CEL is left out."""

import re
from functools import cache

from kubernetes import client

from tests.virtual.quantities import canonical

_KEEPS_ALL = "x-kubernetes-preserve-unknown-fields"
_TYPES = {
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_SCALARS = {"str": "string", "bytes": "string", "datetime": "string", "int": "integer", "bool": "boolean"}
_BITS = {"int32": 31, "int64": 63}

# The client's models do not tell quantities from strings, nor the sizes of integers.
_QUANTITY = {"quantity": True}
_QUANTITIES = {"sizeLimit", "averageValue", "divisor"}
_QUANTITY_MAPS = {
    *("limits", "requests", "overhead", "podFixed", "hard", "used", "capacity", "allocatable"),
    *("default", "defaultRequest", "min", "max"),
}
_LONG = re.compile(r".*(eneration|DeadlineSeconds|GracePeriodSeconds|tolerationSeconds|User|Groups?)")

_DEFAULTS = {
    "V1PodSpec": {
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
    },
    "V1ContainerPort": {"protocol": "TCP"},
    "V1ServicePort": {"protocol": "TCP"},
    "V1ServiceSpec": {"type": "ClusterIP"},
    "V1JobSpec": {"backoffLimit": 6, "suspend": False, "completionMode": "NonIndexed"},
    "V1DeploymentSpec": {"replicas": 1},
    "V1StatefulSetSpec": {"replicas": 1, "podManagementPolicy": "OrderedReady"},
    "V1PriorityClass": {"preemptionPolicy": "PreemptLowerPriority"},
}


class Mismatch(Exception):
    """A value does not fit its schema."""


@cache
def built_in(model):
    """The schema of one of the Kubernetes client's models, or of a type that they name."""
    if inner := re.fullmatch(r"list\[(.*)\]", model, re.I):
        return {"type": "array", "items": built_in(inner[1]), "omitEmpty": True}
    if inner := re.fullmatch(r"dict.str, (.*).", model, re.I):
        return {"type": "object", "additionalProperties": built_in(inner[1]), "omitEmpty": True}
    if model in _SCALARS:
        return {"type": _SCALARS[model], "format": "int32"}
    if not (described := getattr(client, model, None)):
        return {_KEEPS_ALL: True}
    fields = {described.attribute_map[name]: each for name, each in described.openapi_types.items()}
    properties = {name: _field(name, built_in(each)) for name, each in fields.items()}
    defaults = {
        name: properties[name] | {"default": value} for name, value in _DEFAULTS.get(model, {}).items()
    }
    return with_defaults({"type": "object", "properties": properties | defaults})


def _field(name, schema):
    if name in _QUANTITIES:
        return _QUANTITY
    if name in _QUANTITY_MAPS and "additionalProperties" in schema:
        return schema | {"additionalProperties": _QUANTITY}
    return schema | {"format": "int64"} if _LONG.fullmatch(name) else schema


def with_defaults(schema):
    """Lists an object's defaults once, so that `conformed` need not walk all its properties each time."""
    properties = schema.get("properties", {})
    schema["defaults"] = {name: each["default"] for name, each in properties.items() if "default" in each}
    return schema


def conformed(value, schema, unknown, path=""):
    """A copy as the server would store it. The paths of pruned fields are added to `unknown`."""
    if schema is _QUANTITY:
        try:
            return canonical(value if isinstance(value, str | int | float) else "")
        except ValueError as error:
            raise Mismatch(f"{path[1:]}: {error}") from None
    wanted = schema.get("type")
    if wanted and (not isinstance(value, _TYPES[wanted]) or isinstance(value, bool) != (wanted == "boolean")):
        raise Mismatch(f"{path[1:]}: Invalid value: {value!r:.80}: must be of type {wanted}")
    if wanted == "object":
        return _conformed_object(value, schema, unknown, path)
    if wanted == "array":
        if not schema.get("minItems", 0) <= len(value) <= schema.get("maxItems", len(value)):
            raise Mismatch(f"{path[1:]}: Invalid value: {len(value)}: has too many or too few items")
        return [conformed(each, schema["items"], unknown, f"{path}[{at}]") for at, each in enumerate(value)]
    if wanted == "integer":
        bound = 2 ** _BITS.get(schema.get("format"), 63)
        if not schema.get("minimum", -bound) <= value <= schema.get("maximum", bound - 1):
            raise Mismatch(f"{path[1:]}: Invalid value: {value}: is out of range")
    if "enum" in schema and value not in schema["enum"]:
        raise Mismatch(f"{path[1:]}: Unsupported value: {value!r:.80}")
    return value


def _conformed_object(value, schema, unknown, path):
    properties, others = schema.get("properties", {}), schema.get("additionalProperties")
    kept = dict((schema if "defaults" in schema else with_defaults(schema))["defaults"])
    for name, each in value.items():
        if not isinstance(field := properties.get(name, others), dict):
            if schema.get(_KEEPS_ALL) or others:
                kept[name] = each
            else:
                unknown.append(f"{path}.{name}"[1:])
        elif each is not None and not (each in ([], {}) and field.get("omitEmpty")):
            kept[name] = each
    for name, each in kept.items():
        if isinstance(field := properties.get(name, others), dict):
            kept[name] = conformed(each, field, unknown, f"{path}.{name}")
    for name in schema.get("required", ()):
        if name not in kept:
            raise Mismatch(f"{path}.{name}: Required value"[1:])
    return kept
