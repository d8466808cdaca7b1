"""Handing the latest of costly values to any number of readers."""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Generic, NoReturn, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_SHARE_OF_A_CORE = 0.35
_LONGEST_ROUND = 8


class Broadcast(Generic[K, V]):
    """A value is made only when it is read, and once in a round for all who have the same key."""

    def __init__(self, refresh: Callable[[], None], render: Callable[[K], V], interval: float = 1) -> None:
        self.round_ended = asyncio.Event()
        self._refresh, self._render, self._interval = refresh, render, interval
        self._changed = asyncio.Event()
        self._values: dict[K, V] = {}

    def touch(self) -> None:
        """The values may have changed."""
        self._changed.set()

    def latest(self, key: K) -> V:
        if not self._values:
            self._refresh()
        if key not in self._values:
            self._values[key] = self._render(key)
        return self._values[key]

    async def run(self) -> NoReturn:
        """Begins a round after each change, in which values are made anew.

        A round is stretched until the process's CPU time in it, sending included, is a small share of a core.
        """
        while True:
            await self._changed.wait()
            self._changed.clear()
            began, spent = time.monotonic(), time.process_time()
            self._values, ended, self.round_ended = {}, self.round_ended, asyncio.Event()
            ended.set()
            await asyncio.sleep(self._interval)
            while time.monotonic() - began < min(
                (time.process_time() - spent) / _SHARE_OF_A_CORE, _LONGEST_ROUND
            ):
                await asyncio.sleep(self._interval / 4)
