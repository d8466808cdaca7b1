"""Reading the file that declares a sandbox's nodes. A mistake is named with its path."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gangline.model.documents import read_documents
from gangline.model.errors import GanglineError, Invalid, suggestion, under
from gangline.model.objects import Manifest, read
from gangline.model.quantities import amount
from gangline.model.selectors import is_label_key, is_label_value
from gangline.sandbox._nodes import DEFAULT_NODES, MAX_NODES, NodeSpec, Taint

_DOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def sandbox_nodes(file: Path | None) -> Sequence[NodeSpec]:
    """Those that a user has asked a sandbox for, or else the default ones."""
    return read_nodes(file, roomy=True) if file else DEFAULT_NODES


def read_nodes(path: Path, roomy: bool = False) -> list[NodeSpec]:
    """Read a list of nodes, which may stand under a top-level `nodes:`.

    If `roomy`, sizes that are left out grow with the GPUs, so that jobs of the builders' default sizes fit.
    """
    # As typed, because YAML would turn the label values 007, 12.10 and no into 7, 12.1 and false.
    documents = read_documents(path, verbatim=True)
    try:
        specs = [spec for document in documents for spec in _specs(document, roomy)]
        _check_together(specs)
    except Invalid as error:
        raise GanglineError(f"{path}: {error}") from None
    return specs


def _specs(document: object, roomy: bool) -> list[NodeSpec]:
    match document:
        case list(entries):
            parent = ""
        case {"nodes": list(entries), **others} if not others:
            parent = "nodes"
        case {"nodes": list(), **others}:
            raise Invalid(str(next(iter(others))), "unknown field; only `nodes` may stand at the top")
        case _:
            raise Invalid("", "expected a list of nodes, such as `- {name: gpu, count: 2, gpus: 8}`")
    specs = []
    for index, entry in enumerate(entries):
        with under(f"{parent}[{index}]"):
            specs.append(_spec(entry, roomy))
    return specs


def _spec(entry: Any, roomy: bool) -> NodeSpec:
    fields = read(entry, dict[str, Any])
    known = NodeSpec.__struct_fields__
    for field in fields:
        if field not in known:
            hint = suggestion(field, known) or f"; the fields are {', '.join(known)}"
            raise Invalid(field, f"unknown field{hint}")
    for field in fields.keys() & {"count", "gpus", "pods", "simulated"}:
        fields[field] = _typed(fields[field])
    read(fields.pop("labels", {}), dict[str, Any], "labels")
    labels = entry.get("labels") or {}  # Still with its nulls: a key alone is a label with an empty value.
    taints = read(fields.pop("taints", []), list[dict[str, Any]], "taints")
    if roomy and isinstance(gpus := fields.get("gpus"), int) and gpus > 1:
        fields = {"cpus": 4 * gpus, "memory": f"{16 * gpus}Gi"} | fields
    spec = replace(
        read(fields, NodeSpec),
        labels={key: _value(f"labels.{key}", key, value) for key, value in labels.items()},
        taints=tuple(_taint(f"taints[{index}]", taint) for index, taint in enumerate(taints)),
    )
    if not all(len(name) <= 63 and re.fullmatch(_DOMAIN, name) for name in (spec.name, *spec.names[-1:])):
        raise Invalid("name", f"{spec.name!r} must be at most 63 lower-case letters, digits, - and .")
    _check_sizes(spec)
    return spec


def _typed(value: object) -> object:
    """The whole number or the truth that a text spells. Anything else is left for the type check."""
    if not isinstance(value, str):
        return value
    if number := re.fullmatch(r"(-?[0-9]{1,18})(\.0+)?", value):
        return int(number[1])
    return _TRUTH.get(value.lower(), value)


def _taint(path: str, fields: Manifest) -> Taint:
    taint = read(fields | {"value": ""}, Taint, path)
    return replace(taint, value=_value(path, taint.key, fields.get("value", "")))


def _value(path: str, key: str, value: object) -> str:
    """The text of a label's or a taint's value."""
    if not is_label_key(key):
        raise Invalid(path, f"{key!r} is not a key such as zone or example.com/zone")
    text = "" if value is None else value
    if not isinstance(text, str) or not is_label_value(text):
        raise Invalid(path, f"{text!r} must be at most 63 letters and digits, with - _ or . between them")
    return text


def _check_sizes(spec: NodeSpec) -> None:
    sizes = [("cpus", "cpu", spec.cpus), ("memory", "memory", spec.memory)]
    for resource, size in spec.resources.items():
        if not is_label_key(resource):
            raise Invalid("resources", f"{resource!r} is not a name such as example.com/fpga")
        sizes.append((f"resources.{resource}", resource, size))
    for path, resource, size in sizes:
        try:
            value = amount(resource, size)
        except Invalid as error:
            raise Invalid(path, error.problem) from None
        if resource == "memory" and 0 < value < 2**20:
            raise Invalid(path, f"{size!r} is less than a mebibyte; give a unit, as in 16Gi")


def _check_together(specs: Sequence[NodeSpec]) -> None:
    count = sum(spec.count for spec in specs)
    if not 0 < count <= MAX_NODES:
        raise Invalid("", f"declares {count:,} nodes, and a sandbox takes 1 to {MAX_NODES:,}")
    [(name, times)] = Counter(name for spec in specs for name in spec.names).most_common(1)
    if times > 1:
        raise Invalid("", f"{times} nodes are named {name}")
