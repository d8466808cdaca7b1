"""Lengths of time, as people write and read them."""

import contextlib
import re
from datetime import datetime, timedelta

from gangline.model.errors import Invalid

Duration = timedelta | float | str
"""A number is seconds. Text is `90s`, `1h30m`, or Slurm's `4:00:00` and `2-12:00:00`."""

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_WITH_UNIT = re.compile(
    r"(\d+(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?) *"
)
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+)(?::([0-5]\d))?(?::([0-5]\d))?")


def seconds(name: str, given: Duration | None) -> int | None:
    if given is None:
        return None
    value = given.total_seconds() if isinstance(given, timedelta) else given
    value = _spelt(name, value) if isinstance(value, str) else value
    if not (isinstance(value, int | float) and 1 <= value < 2**31):
        raise Invalid(name, f"{given!r} is not a number of seconds, or a timedelta, of at least 1")
    return round(value)


def _spelt(name: str, given: str) -> float:
    text = given.strip().lower()[:100]
    if text and not _WITH_UNIT.sub("", text):
        return sum(float(number) * _UNITS[unit[0]] for number, unit in _WITH_UNIT.findall(text))
    # To Slurm, 30 is minutes and 4:30 is minutes and seconds. To most others they are not.
    if (clock := _CLOCK.fullmatch(text)) and (clock[1] or clock[4]):
        return sum(int(part or 0) * unit for part, unit in zip(clock.groups(), _UNITS.values(), strict=True))
    problem = "could be read in two ways" if clock else "is not a duration"
    raise Invalid(name, f"{given!r} {problem}; write 90s, 30m, 1h30m or 2d, or 4:00:00")


def spelt_out(length: float) -> str:
    """Exactly, in the form that `seconds` reads."""
    parts, left = [], round(length)
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        parts += [f"{count}{unit}"] * bool(count)
    return "".join(parts) or "0s"


def moment(name: str, given: str, now: float, ahead: bool) -> float:
    """A date or a time, which is local unless it has a zone; or how long from now, ahead or back."""
    text = given.strip()
    if text.lower() == "now":
        return now
    with contextlib.suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text.upper()).timestamp()
    try:
        length = seconds(name, re.sub(r"^(\+|in )| ago$", "", text)) or 0
    except Invalid:
        forms = "2h, 7d, 2027-03-01 or '2027-03-01 08:00'"
        raise Invalid(name, f"{given!r} is neither a time nor a length of time; write {forms}") from None
    return now + length if ahead else now - length
