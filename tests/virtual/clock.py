"""A clock that jumps to the next timer, so that an hour costs only what happens in it."""

import asyncio
import contextlib
import time
from datetime import datetime
from unittest import mock

from gangline.controller import _forecasts
from gangline.kube import _lease, _store

EPOCH = 1_800_000_000.0

_TICK = 1e-4
_MOST_BUSY_TURNS = 200_000


class Broken(AssertionError):
    """The promise was not kept."""


class VirtualLoop(asyncio.BaseEventLoop):
    """It has no sockets, threads or subprocesses."""

    def __init__(self):
        super().__init__()
        self._selector = self
        self._now = self._busy_turns = 0

    def time(self):
        return self._now

    def select(self, timeout):
        if timeout is None:
            raise Broken("never settles: every task waits, and no timer is set")
        self._busy_turns = 0 if timeout > 0.01 else self._busy_turns + 1
        if self._busy_turns == _MOST_BUSY_TURNS:
            raise Broken("never settles: the controller spins")
        self._now += max(timeout, _TICK)
        return ()

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


class _Datetime(datetime):
    @classmethod
    def now(cls, zone=None):
        return datetime.fromtimestamp(time.time(), zone)


@contextlib.contextmanager
def virtual_time():
    """A runner, during whose life `time.time` and `time.monotonic` follow its loop.

    `time.perf_counter` and `time.process_time` stay real, for tests that bound the cost of something.
    """
    loop = VirtualLoop()
    with (
        mock.patch.multiple(time, time=lambda: EPOCH + loop.time(), monotonic=loop.time),
        mock.patch.object(_forecasts, "_REST", 0),  # Or real CPU time would make no two runs alike.
        mock.patch.object(_store, "datetime", _Datetime),
        mock.patch.object(_lease, "datetime", _Datetime),
        asyncio.Runner(loop_factory=lambda: loop) as runner,
    ):
        yield runner
