"""Several virtual clusters on one clock: a manager, and workers that it can be cut off from."""

import asyncio
import contextlib
from unittest import mock

import aiohttp

from gangline.install import NAMESPACE, for_a_manager
from gangline.kinds import KINDS
from gangline.kinds.appwrapper import WRAPPABLE
from tests.builders import flavor, queue
from tests.space import Space
from tests.stories.dispatching import kubeconfig, sending_to, worker_objects
from tests.virtual.cluster import VirtualCluster
from tests.virtual.wire import Connection


class Crossing(Connection):
    """The manager's connection to a worker. While it is cut, nothing is answered and nothing refused."""

    def __init__(self, worker):
        super().__init__(worker.cluster, (NAMESPACE, "gangline-manager"), worker.requests)
        self.worker = worker

    @contextlib.asynccontextmanager
    async def request(self, method, url, timeout=None, **options):
        if not self.worker.reachable.is_set():
            await asyncio.sleep(min(timeout.total or 10, timeout.sock_connect or 75))
            raise aiohttp.ServerTimeoutError
        await asyncio.sleep(self.worker.latency)
        async with super().request(method, url, **options) as reply:
            yield reply

    async def before_event(self, changed_at, stored):
        await self.worker.reachable.wait()


class Worker(Space):
    def __init__(self, cluster, name, title):
        super().__init__(cluster, name)
        self.title, self.latency, self.requests = title, 0, []
        self.reachable = asyncio.Event()
        self.reachable.set()


class Fleet:
    def __init__(self, manager, connect=Crossing):
        self.manager, self.workers, self._connect = manager, {}, connect

    async def add(self, title, gpus, nodes=1, cluster=None, **of_queue):
        """A worker with the queue `team`, whose quota is its nodes' GPUs."""
        cluster = cluster or VirtualCluster()
        await cluster.controller.start()
        worker = self.workers[title] = await Worker(cluster, self.manager.name, title).open()
        for each in for_a_manager(KINDS, WRAPPABLE):
            await cluster.create(each)
        await worker.nodes(nodes, gpus=gpus, cpus=64)
        await worker.apply(flavor(), *queue("team", gpus * nodes, **of_queue))
        for each in worker_objects(title, kubeconfig(f"https://{title}")):
            await self.manager.cluster.create(each)
        return worker

    async def open(self, gpus=10_000, **spec):
        """The manager's queue `team`, which sends to all."""
        await self.manager.apply(flavor(), *sending_to(self.workers, gpus, **spec))

    @contextlib.contextmanager
    def wired(self):
        @contextlib.asynccontextmanager
        async def connect_as(credentials):
            connection = self._connect(self.workers[credentials.server.removeprefix("https://")])
            try:
                yield connection.api
            finally:
                connection.closed = True

        with mock.patch("gangline.dispatch._worker.connect_as", connect_as):
            yield self

    async def writes(self):
        """The manager's, at home and on the workers."""
        sent = (each for worker in self.workers.values() for each in worker.requests)
        return await self.manager.cluster.writes() + sum(each.writes for each in sent)

    async def settle(self):
        before = None
        while before != (
            before := [e.cluster.server.version for e in (self.manager, *self.workers.values())]
        ):
            await asyncio.sleep(3)

    async def close(self):
        for each in self.workers.values():
            await each.cluster.controller.kill()
            each.cluster.check_tracebacks()
