"""Checking a builder's arguments. A mistake raises `Invalid`, with the argument's name."""

import re
from pathlib import Path

from gangline.model.documents import read_text
from gangline.model.errors import GanglineError, Invalid
from gangline.model.quantities import amount

_ANOTHER_FILE = re.compile(r"(?:-r|--requirement)[ =]*(\S+)")
_DEEPEST = 8
_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")


def whole(name: str, value: int, least: int = 0) -> int:
    if not isinstance(value, int) or value < least:
        raise Invalid(name, f"{value!r} is not a whole number of at least {least}")
    return value


def size(name: str, value: float | str, resource: str) -> int:
    try:
        return amount(resource, value)
    except Invalid as error:
        raise Invalid(name, error.problem) from None


def claim_name(name: str, value: str) -> str:
    if not (isinstance(value, str) and _NAME.fullmatch(value)):
        raise Invalid(name, f"{value!r} cannot name a claim: use lower-case letters, digits, - and .")
    return value


def requirements_in(file: Path, depth: int = 0) -> list[str]:
    """Its lines, with each `-r FILE` replaced by that file's, since the file may not travel with the job."""
    if depth > _DEEPEST:
        raise GanglineError(f"{file}: names itself, through -r")
    lines = []
    for line in read_text(file.expanduser()).splitlines():
        named = _ANOTHER_FILE.fullmatch(line.split(" #")[0].strip())
        lines += requirements_in(file.parent / named[1], depth + 1) if named and "://" not in line else [line]
    return lines
