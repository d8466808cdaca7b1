"""The CEL expressions by which a class or a claim selects devices.

Tenants write them, so only those whose cost follows from their length are evaluated: none that loops, or
that makes text longer.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from gangline.model.devices import UNIQUE, Device, version_number
from gangline.model.errors import GanglineError
from gangline.model.quantities import amount

_LONGEST = 2000
_TEXT = re.compile(r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\"""")
_CHEAP = {
    *("bind", "has", "size", "in", "int", "string", "orValue", "hasValue"),
    *("matches", "contains", "startsWith", "endsWith", "lowerAscii", "upperAscii"),
    *("quantity", "semver", "compareTo", "isGreaterThan", "isLessThan"),
}


class NotEvaluated(GanglineError):
    """Says why, as a clause."""


@lru_cache(maxsize=16384)
def selects(expression: str, driver: str, device: Device) -> bool:
    """Raises `NotEvaluated`."""
    domains = [each[1:-1] for each in _TEXT.findall(expression)]
    data: dict[str, Any] = {"driver": driver}
    for part, values in ("attributes", device.attribute_values), ("capacity", device.capacities):
        data[part] = {domain: {} for domain in domains}
        for name, value in values:
            domain, _, name = name.rpartition("/")
            data[part].setdefault(domain or driver, {})[name] = value
    result = _compiled(expression).eval(data={"device": data}).value()
    if not isinstance(result, bool):
        raise NotEvaluated(f"{expression[:200]} gives {result!s:.200}")
    return result


@lru_cache(maxsize=256)
def _compiled(expression: str) -> Any:
    # With no raw text and no comment, quotes tell what is code.
    code, shown = _TEXT.sub("''", expression), expression[:200]
    costly = {*re.findall(r"(\w+)\s*\(", code), *re.findall(r"\+|//|[rR]''|''''", code)} - _CHEAP
    if len(expression) > _LONGEST or code.count("bind") > 1:
        raise NotEvaluated(f"{shown} is too long")
    if costly:
        raise NotEvaluated(f"{shown} uses {min(costly)}")
    if UNIQUE.search(expression):
        raise NotEvaluated(f"{shown} names a single device")
    try:
        return _environment().compile(expression)
    except RuntimeError as error:
        raise NotEvaluated(f"{shown} cannot be read: {error!s:.200}") from None


@cache
def _environment() -> Any:
    # Only a cluster that has device classes pays for the library.
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

    def function(name: str, takes: list[Any], gives: Any, body: Callable[..., object]) -> Any:
        overload = cel.Overload(
            name, return_type=gives, parameters=takes, is_member=len(takes) == 2, impl=body
        )
        return cel.FunctionDecl(name, [overload])

    # Quantities and versions are numbers here, which compare as they do.
    number, text = cel.Type.DOUBLE, cel.Type.STRING
    functions = [
        function("quantity", [text], number, lambda given: float(amount("capacity", given))),
        function("semver", [text], number, version_number),
        function(
            "compareTo", [number, number], cel.Type.INT, lambda one, other: (one > other) - (one < other)
        ),
        function("isGreaterThan", [number, number], cel.Type.BOOL, lambda one, other: one > other),
        function("isLessThan", [number, number], cel.Type.BOOL, lambda one, other: one < other),
    ]
    extensions = [ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()]
    return cel.NewEnv(variables={"device": cel.Type.DYN}, functions=functions, extensions=extensions)
