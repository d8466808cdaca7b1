"""What a job's last decision has worked out, kept for its next.

A job is decided five or six times in a row as it starts, and its pod sets are the dearest part of each.
"""

from collections.abc import Hashable
from typing import Any

from msgspec import Struct

from gangline.controller._tracking import Key

_MOST_JOBS = 500
"""Enough for those that are starting. Each holds its job's templates."""


class Memo(Struct, frozen=True):
    given: object
    topics: set[Hashable]
    """What was looked up to work it out."""
    value: Any


class Memos:
    """A memo stands only while its job follows its topics, so each decision takes it out and puts it back."""

    def __init__(self) -> None:
        self._kept: dict[Key, Memo] = {}

    def take(self, job: Key) -> Memo | None:
        return self._kept.pop(job, None)

    def keep(self, job: Key, memo: Memo) -> None:
        self._kept[job] = memo
        if len(self._kept) > _MOST_JOBS:
            del self._kept[next(iter(self._kept))]

    def changed(self, job: Key, topic: Hashable) -> None:
        if (memo := self._kept.get(job)) and topic in memo.topics:
            del self._kept[job]
