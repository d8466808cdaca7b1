"""Resource amounts as whole numbers: millicores for CPU and units for the rest, as kube-scheduler counts."""

import contextlib
import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache

from gangline.model.errors import Invalid

Quantity = str | int | float
Amounts = Mapping[str, int]

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"

LARGEST = 2**60
# The library alone also takes forms that the API server refuses, such as 4K and 1_000.
_FORM = re.compile(r"\+?(\d+(\.\d*)?|\.\d+)([numkMGTPE]|[KMGTPE]i|[eE][-+]?\d+)?", re.ASCII)
_MIG = re.compile(r"nvidia\.com/mig-\d+g\.\d+gb")
_BINARY_UNITS = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


@lru_cache(maxsize=4096, typed=True)
def amount(resource: str, quantity: Quantity) -> int:
    # The client library takes half a second to import, which `--help` should not pay.
    from kubernetes.utils.quantity import parse_quantity

    if _FORM.fullmatch(text := str(quantity).strip()):
        with contextlib.suppress(ValueError, ArithmeticError):
            value: Decimal = parse_quantity(text) * (1000 if resource == CPU else 1)
            if value <= LARGEST:
                return math.ceil(value)
    raise Invalid(resource, f"{quantity!r} is not an amount such as 2, 500m or 4Gi")


def amounts(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: amount(resource, quantity) for resource, quantity in quantities.items()}


def quantity(resource: str, value: int) -> str:
    """An amount in the shortest form that Kubernetes reads back exactly."""
    if resource == CPU:
        return f"{value}m" if value % 1000 else str(value // 1000)
    if value and (resource in (MEMORY, "ephemeral-storage") or resource.startswith("hugepages-")):
        for suffix, size in _BINARY_UNITS:
            if value % size == 0:
                return f"{value // size}{suffix}"
    return str(value)


def quantities(values: Amounts) -> dict[str, str]:
    return {resource: quantity(resource, value) for resource, value in sorted(values.items())}


def total(parts: Iterable[Amounts]) -> dict[str, int]:
    result: dict[str, int] = {}
    for part in parts:
        for resource, value in part.items():
            result[resource] = result.get(resource, 0) + value
    return result


def largest(parts: Iterable[Amounts]) -> dict[str, int]:
    result: dict[str, int] = {}
    for part in parts:
        for resource, value in part.items():
            result[resource] = max(result.get(resource, 0), value)
    return result


def times(values: Amounts, factor: int) -> dict[str, int]:
    return {resource: value * factor for resource, value in values.items()}


def is_gpu(resource: str) -> bool:
    return resource.endswith("gpu") or _MIG.fullmatch(resource) is not None


def gpu_count(values: Amounts) -> int:
    return sum(value for resource, value in values.items() if is_gpu(resource))


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def claimed(device_class: str, resource: str) -> str:
    """The name of a class's devices. On a node they are a resource of their own, and in a quota that one."""
    return f"{device_class} as {resource}"


@lru_cache(maxsize=1024)
def quota_name(resource: str) -> str:
    return resource.rpartition(" ")[2]


def for_quota(values: Amounts) -> dict[str, int]:
    return total({quota_name(resource): value} for resource, value in values.items())
