"""Waiting for a time, which a decision does by asking to be taken again then."""

import math
from collections.abc import Generator

from gangline.model.actions import RequeueAt


def passed(now: float, time: float) -> Generator[RequeueAt, None, bool]:
    """Returns whether that time has come. If it has not, the job is decided again when it does."""
    if now < time < math.inf:
        yield RequeueAt(time)
    return now >= time
