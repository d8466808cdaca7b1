"""One copy of equal values. The objects of a large cluster repeat each other, and all are cached."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, TypeVar, cast

H = TypeVar("H", bound=Hashable)

_REMEMBERED = 2048
"""Enough for what is common to all objects, and for what the parts of the jobs at hand have in common."""


@lru_cache(_REMEMBERED, typed=True)
def _first(value: Hashable) -> Any:
    return value


def shared(value: H) -> H:
    return cast(H, _first(value))


def shared_mapping(values: Mapping[str, H]) -> Mapping[str, H]:
    return _mapping_of(*values, *values.values())


@lru_cache(_REMEMBERED // 4, typed=True)
def _mapping_of(*keys_then_values: Hashable) -> dict[str, Any]:
    parts, size = list(map(_first, keys_then_values)), len(keys_then_values) // 2
    return dict(zip(parts[:size], parts[size:], strict=True))
