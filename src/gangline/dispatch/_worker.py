"""One worker cluster: keeping a link to it, and knowing since when there has been none."""

import asyncio
import base64
import logging
import time
from collections.abc import Callable
from functools import lru_cache
from typing import NoReturn

import aiohttp

from gangline.controller import Host, discover
from gangline.dispatch._copies import Copy, Key
from gangline.dispatch._link import Link
from gangline.dispatch._writer import Writer
from gangline.kube import InlineCredentials, connect_as
from gangline.lifecycle.kind import JobKind
from gangline.model.errors import GanglineError, first_cause
from gangline.model.objects import at
from gangline.model.resources import SECRET
from gangline.queues.api import WORKLOAD
from gangline.queues.checks import Fault
from gangline.queues.multikueue import COPY_OF, WorkerSpec

log = logging.getLogger(__name__)

_PROBE_EVERY = 5
_PROBE = aiohttp.ClientTimeout(total=10)
_SILENT_AFTER = 15
"""Seconds of failure. A shorter break is shown to nobody."""
_LOOK_AGAIN = 60
"""Seconds, for a new kubeconfig and for new CRDs."""


class _BadConfig(GanglineError):
    pass


class _Outdated(Exception):
    """The link would be made differently now."""


@lru_cache(64)  # To read the system's authorities takes long, and a dead worker is tried for ever.
def _credentials(kubeconfig: bytes) -> InlineCredentials:
    try:
        return InlineCredentials(kubeconfig)
    except GanglineError as error:
        raise _BadConfig(f"Its kubeconfig is refused: {error}.") from None


class Worker:
    """After any failure the link is dropped whole, so that nothing is believed of a worker that is silent."""

    def __init__(self, spec: WorkerSpec, writer: Writer, host: Host, on_health: Callable[[], None]) -> None:
        self.spec, self.writer = spec, writer
        self.link: Link | None = None
        self.silent_since: float | None = None
        self.fault: Fault | None = None
        self._host, self._on_health = host, on_health
        self._failing_since: float | None = None

    @property
    def connected(self) -> bool:
        return self.link is not None

    def copy(self, key: Key, job: str) -> Copy | None:
        found = self.link.copy(key) if self.link else None
        return found if found and found.meta.labels.get(COPY_OF) == job else None

    def runs_pods_of(self, namespace: str, copy: str) -> bool:
        return not self.link or not all(each.ended for each in self.link.pods_of(namespace, copy))

    def is_hopeless_for(self, job: str) -> bool:
        return self.connected and job in self.writer.hopeless

    def why_no_copy(self, key: Key, job: str) -> str:
        return self.writer.why_no_copy(key, job)

    async def run(self) -> NoReturn:
        while True:
            try:
                await self._stay_linked()
            except Exception as failures:
                self.link = None
                if not isinstance(error := first_cause(failures), _Outdated):
                    self._failed(error)
                    await asyncio.sleep(_PROBE_EVERY)

    def _failed(self, error: BaseException) -> None:
        self._failing_since = self._failing_since or time.time()
        if not isinstance(error, GanglineError):
            log.error("The link to cluster %s failed", self.writer.cluster, exc_info=error)
        if (is_bad := isinstance(error, _BadConfig)) or time.time() >= self._failing_since + _SILENT_AFTER:
            # The first cause stands, since the words of a network's failure vary.
            if not self.fault or is_bad or self.fault[0] == "BadConfig":
                reason = "BadConfig" if is_bad else "ClientConnectionFailed"
                self._set_health(self._failing_since, (reason, str(error)))

    def _set_health(self, silent_since: float | None, fault: Fault | None) -> None:
        if fault and fault != self.fault:
            log.warning("Cluster %s cannot be used: %s", self.writer.cluster, fault[1])
        if not fault or fault != self.fault:
            self.silent_since, self.fault = silent_since, fault
            self._on_health()

    async def _stay_linked(self) -> None:
        kubeconfig = await self._kubeconfig()
        credentials = _credentials(kubeconfig)
        sendable = [each for each, kind in self._host.kinds.items() if isinstance(kind, JobKind)]
        async with connect_as(credentials) as api, asyncio.TaskGroup() as tasks:
            api.before_write = lambda: self._host.api.before_write()

            async def probe() -> None:
                async with api.open("GET", WORKLOAD.path(), query={"limit": "1"}, timeout=_PROBE) as reply:
                    await reply.read()

            await probe()
            link = Link(api, await discover(api, sendable), self.writer.copy_changed)
            link.watch(tasks, self.writer.origin)
            while not link.is_current():
                await asyncio.sleep(0.05)
            self.link, self._failing_since = link, None
            self._set_health(None, None)
            tasks.create_task(self.writer.run(link))
            while True:
                for _ in range(_LOOK_AGAIN // _PROBE_EVERY):
                    await asyncio.sleep(_PROBE_EVERY)
                    await probe()
                    link.is_current()
                if await discover(api, sendable) != link.copies.keys() or await self._is_replaced(kubeconfig):
                    raise _Outdated

    async def _is_replaced(self, kubeconfig: bytes) -> bool:
        try:
            return await self._kubeconfig() != kubeconfig
        except GanglineError as error:  # The manager's own API server is no reason to doubt the worker.
            return isinstance(error, _BadConfig)

    async def _kubeconfig(self) -> bytes:
        given, api = (self.spec.cluster_source or self.spec).kube_config, self._host.api
        if not given or given.location_type != "Secret":
            remedy = f"name a Secret of namespace {api.namespace}, with locationType: Secret"
            raise _BadConfig(f"Neither a file nor a ClusterProfile is read: {remedy}.")
        secret = await api.get(SECRET, api.namespace, given.location, dict) if given.location else None
        if not (text := at(secret, ("data", "kubeconfig"))):
            raise _BadConfig(
                f"Namespace {api.namespace} has no Secret {given.location} with the key kubeconfig."
            )
        return base64.b64decode(text)
