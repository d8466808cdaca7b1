"""A queue of keys to work on."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, NoReturn, TypeVar

from gangline.model.errors import GanglineError

K = TypeVar("K", bound=Hashable)

log = logging.getLogger(__name__)

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 30.0


class WorkQueue(Generic[K]):
    """A key waits at most once and is worked on by one worker at a time.

    A key added while it is being worked on comes again afterwards. Work that raises comes again after a
    pause that doubles, and holds up no other key.
    """

    def __init__(self) -> None:
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._busy: set[K] = set()
        self._timers: dict[K, tuple[float, asyncio.Handle]] = {}
        self._failures: dict[K, int] = {}

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._busy:
                self._ready.put_nowait(key)

    def add_after(self, key: K, seconds: float) -> None:
        """Add the key later. Of several such wishes the earliest holds, until the key is next worked on."""
        loop = asyncio.get_running_loop()
        due = loop.time() + seconds
        if key not in self._timers or due < self._timers[key][0]:
            self._cancel_timer(key)
            self._timers[key] = due, loop.call_at(due, self.add, key)

    async def run(self, work: Callable[[K], Awaitable[None]], workers: int) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(workers):
                    tasks.create_task(self._work(work))
        finally:
            for _, timer in self._timers.values():
                timer.cancel()

    def _cancel_timer(self, key: K) -> None:
        if key in self._timers:
            self._timers.pop(key)[1].cancel()

    async def _work(self, work: Callable[[K], Awaitable[None]]) -> NoReturn:
        while True:
            key = await self._ready.get()
            self._wanted.remove(key)
            self._busy.add(key)
            self._cancel_timer(key)
            try:
                await work(key)
                self._failures.pop(key, None)
            except Exception as error:
                # An error that explains itself, such as a server that is down, needs no traceback.
                explained = isinstance(error, GanglineError)
                log.warning(
                    "Work on %s failed and will be tried again: %s", key, error, exc_info=not explained
                )
                failures = self._failures[key] = self._failures.get(key, 0) + 1
                self.add_after(key, min(_FIRST_PAUSE * 2 ** min(failures, 20), _LONGEST_PAUSE))
            self._busy.remove(key)
            if key in self._wanted:
                self._ready.put_nowait(key)
            await asyncio.sleep(0)  # Work that never waits must not starve the watches.
