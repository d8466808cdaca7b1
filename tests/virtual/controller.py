"""Gangline's controller as a task, started and killed as a process would be."""

import asyncio
import contextlib
import contextvars
import logging
from functools import cache
from unittest import mock

import typer
from msgspec.structs import replace

from gangline.cli import _controller
from gangline.controller import Controller, serve
from gangline.controller._world import CachedWorld
from gangline.install import ACCOUNT, NAMESPACE, rights
from tests.virtual.catalog import CLUSTER_ROLE
from tests.virtual.objects import name_of

_current = contextvars.ContextVar("the controller whose code runs")


@cache
def _parsed(flags):
    """The options and the Lease's duration, as `gangline controller` reads them from these flags."""
    called = []

    async def note(api, options, listen, lease_seconds):
        called.extend((options, lease_seconds))

    def finish(work, **ignored):
        with contextlib.suppress(StopIteration):
            work.send(None)

    with (
        mock.patch("gangline.controller.serve", note),
        mock.patch("gangline.kube.connect", return_value=contextlib.nullcontext()),
        mock.patch.multiple(_controller, until_stopped=finish, logging=mock.MagicMock(), gc=mock.DEFAULT),
    ):
        command = typer.main.get_command(_controller.app)
        command.main(["--kubeconfig", __file__, *flags], standalone_mode=False)
    return called


class ControllerTask:
    """It has the role that is generated for its kinds. Its log and requests are kept across restarts."""

    def __init__(self, cluster, connect):
        self._cluster, self._connect = cluster, connect
        self.task = self.connection = self.flags = None
        self.instance = None
        """The running `Controller`."""
        self.requests = []
        self.records = []
        self.on_record = self.records.append

    @property
    def logged(self):
        return "\n".join(map(logging.Formatter().format, self.records))

    def launch(self, *flags, options=None):
        """`options` takes the place of those that the flags give."""
        given, lease_seconds = _parsed(flags)
        options = options or given
        role = rights(options.kinds)[0]
        self._cluster.server.patch(CLUSTER_ROLE, "", name_of(role), role)
        self.flags, self.connection = flags, self._connect(self._cluster, (NAMESPACE, ACCOUNT), self.requests)
        context = contextvars.Context()
        context.run(_current.set, self)
        self.task = asyncio.create_task(
            serve(self.connection.api, options, None, lease_seconds), context=context
        )
        self.task.add_done_callback(self._ended)

    def abort(self):
        """Nothing more reaches the server, so a Lease is not handed over."""
        if self.task:
            self.connection.closed = True
            self.task.cancel()
        self.task = self.instance = self.flags = None

    async def start(self, *flags, options=None, wait=True):
        await self.kill()
        self.launch(*flags, options=options)
        async with asyncio.timeout(600):
            while wait and not (self.instance and self.instance.ready.is_set()):
                if self.task.done():
                    self.task.result()
                await asyncio.sleep(0.01)

    async def kill(self):
        if task := self.task:
            self.abort()
            await asyncio.wait([task])

    async def stop(self):
        """As SIGTERM does."""
        self.task.cancel()
        await asyncio.wait([self.task])
        self.abort()

    def note(self, record):
        self.on_record(record)
        if record.exc_info:
            self._cluster.failed(record.exc_info[1])

    def _ended(self, task):
        if not task.cancelled():
            self.note(
                logging.makeLogRecord({"msg": "It exited.", "exc_info": (None, task.exception(), None)})
            )


class _Handler(logging.Handler):
    def emit(self, record):
        if controller := _current.get(None):
            controller.note(record)


def _checked(memoized):
    """Pod sets that a decision reuses must be those that it would have worked out."""

    def comparable(pod_sets):
        return [replace(e, spec=replace(e.spec, maker=None, dry_run=None)) for e in pod_sets.values()]

    def check(world, given, work):
        last = world.memo
        pod_sets = memoized(world, given, work)
        assert world.memo is not last or comparable(pod_sets) == comparable(work()), "stale pod sets"
        return pod_sets

    return check


@contextlib.contextmanager
def observed():
    """Lets each `ControllerTask` hear its own log, and find the `Controller` that `serve` makes."""
    logger, run = logging.getLogger("gangline"), Controller.run

    def note_and_run(self):
        _current.get(mock.Mock()).instance = self
        return run(self)

    level = logger.level
    logger.setLevel(logging.INFO)
    with (
        mock.patch.multiple(logger, handlers=[_Handler()], propagate=False),
        mock.patch.object(Controller, "run", note_and_run),
        mock.patch.object(CachedWorld, "memoized", _checked(CachedWorld.memoized)),
    ):
        try:
            yield
        finally:
            logger.setLevel(level)
