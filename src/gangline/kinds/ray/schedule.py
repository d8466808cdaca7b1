"""A cron schedule, as Kubernetes reads one."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from itertools import takewhile

from gangline.model.errors import Invalid, suggestion

_PATH = "spec.schedule"
_LONGEST = 1000
_LONGEST_JUMP = 2 * 3600
_NAMED = {
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@hourly": "0 * * * *",
}
_FORM = 'write five fields (minute 0-59, hour 0-23, day, month, weekday), as "30 2 * * mon-fri", or as @daily'


class Schedule:
    """Raises `Invalid`. With no zone, times are in UTC."""

    def __init__(self, text: str, zone: str = "") -> None:
        self.zone, self._text = _zone(zone.strip()), text.strip()[:100]
        if "TZ=" in text.upper():
            raise Invalid(_PATH, "give the time zone in spec.timeZone instead")
        fields = _NAMED.get(text.strip().lower(), text).replace("?", "*").split()
        if len(fields) != 5 or len(text) > _LONGEST:
            raise Invalid(_PATH, f"{self._text!r} is no schedule; {_FORM}")
        # If both days are given, either will do. To Kubernetes, but not to classic cron, `*/2` gives one.
        for place, whole in (2, "1-31"), (4, "0-6"):
            fields[place] = re.sub(r"^\*(?=/(?!1$))", whole, fields[place])
        self._expression = " ".join(fields)

    def next_after(self, time: float) -> float:
        # In the second pass of an hour that comes twice, the first time that is found may be of the first.
        if not (found := next((each for each in self._times(time) if each > time), None)):
            raise Invalid(_PATH, f"{self._text!r} never comes")
        return found

    def latest_by(self, time: float) -> float:
        """0 if there is none."""
        # Looking back goes by the wall clock, so it only finds a place from which to look ahead.
        start = next(self._times(time - _LONGEST_JUMP, reverse=True), time - _LONGEST_JUMP) - 1
        return max(takewhile(lambda each: each <= time, self._times(start)), default=0)

    def _times(self, start: float, reverse: bool = False) -> Iterator[float]:
        from cronsim import CronSim, CronSimError  # A cluster with no schedule does not pay for it.

        try:
            found = CronSim(self._expression, datetime.fromtimestamp(start, self.zone), reverse)
        except (CronSimError, ValueError) as error:
            raise Invalid(_PATH, f"{self._text!r} is no schedule: {str(error).lower()}; {_FORM}") from None
        return (each.timestamp() for each in found)


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        meant = suggestion(name[:100], available_timezones()) or ", as Europe/Berlin is"
        raise Invalid("spec.timeZone", f"{name[:100]!r} is no time zone{meant}") from None
