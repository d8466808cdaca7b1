"""The virtual cluster: the real controller against small models of Kubernetes, on a virtual clock.

    a test ─► Space ─► wire ─► routes ─► server ◄─ kubernetes (scheduler, kubelet, jobs, replicas, garbage)
    controller ──────► wire ─► dashboard

It checks schemas and the controller's role, but no CEL: neither a CRD's rules nor admission policies.
Where a model and the real control plane differ, the real one is right.
"""

import asyncio
import contextlib
import random
import traceback
from functools import cache

from gangline.history.api import USAGE
from gangline.install import crds
from gangline.kinds import KINDS
from gangline.model.resources import EVENT, LEASE, NAMESPACE
from gangline.queues.forecasts import FORECAST
from tests.space import BaseCluster, installation
from tests.virtual.clock import virtual_time
from tests.virtual.controller import ControllerTask, observed
from tests.virtual.dashboard import Dashboard
from tests.virtual.kubernetes import Kubernetes, Timing
from tests.virtual.objects import key_of
from tests.virtual.server import Server
from tests.virtual.wire import Connection


@cache
def our_crds():
    return crds(KINDS)


@cache
def _installation():
    """Without the admission policies, which the model cannot evaluate."""
    return [each for each in installation() if not each["apiVersion"].startswith("admissionregistration.")]


class VirtualCluster(BaseCluster):
    """Make it while its loop runs. It has Gangline installed, and no nodes."""

    def __init__(self, crds=None, dice=None, timing=None, connect=Connection):
        self.server, self.dashboard = Server(), Dashboard()
        self.requests = []
        """The test's own. The controller keeps its own too."""
        super().__init__(Connection(self, requests=self.requests).api)
        self.controller = ControllerTask(self, connect)
        self.failures = []
        """The exceptions that a controller has logged or died of, and those of the models."""
        self._expected = []
        asyncio.get_running_loop().set_exception_handler(
            lambda _, context: self.failed(context.get("exception"))
        )
        Kubernetes(self.server, dice or random.Random(0), timing or Timing())
        for crd in our_crds() if crds is None else crds:
            self.server.catalog.install(crd)
        self.server.create(NAMESPACE, {"metadata": {"name": "default"}})
        for each in _installation():
            self.server.create(self.server.catalog.resource(each["apiVersion"], each["kind"]), each)

    async def writes(self):
        """How many the controller has sent, but for Events and what time alone changes."""
        aside = EVENT.plural, LEASE.plural, USAGE.plural, FORECAST.plural
        return sum(each.writes and each.target.plural not in aside for each in self.controller.requests)

    async def settle(self):
        """Until nothing has changed for longer than a minor write is put off."""
        async with asyncio.timeout(600):
            before = None
            while before != (before := self.server.version):
                await asyncio.sleep(1.1)

    def history(self, stored):
        """Every version that an object of this type and name has had, however briefly."""
        log = self.server.log(self.server.catalog.resource(stored["apiVersion"], stored["kind"]))
        return [new for *_, new in log if new and key_of(new) == key_of(stored)]

    def failed(self, error):
        if error:
            self.failures.append(error)

    def expect_traceback(self, words):
        """The test passes only if there is a traceback with these words. Any other still fails it."""
        self._expected.append(words)

    def check_tracebacks(self):
        texts = ["".join(traceback.format_exception(each)) for each in self.failures]
        for text in texts:
            assert any(words in text for words in self._expected), text
        for words in self._expected:
            assert any(words in text for text in texts), f"no traceback says {words!r}"


@contextlib.contextmanager
def virtual_runner(seed=0):
    """An `asyncio.Runner` on which virtual clusters can be made."""
    state = random.getstate()
    random.seed(seed)  # For the jitter of the client's retries.
    try:
        with observed(), virtual_time() as runner:
            yield runner
    finally:
        random.setstate(state)
