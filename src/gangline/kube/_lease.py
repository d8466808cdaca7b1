"""Leader election through a Lease."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import NoReturn

import aiohttp
import msgspec

from gangline.kube._api import Api
from gangline.kube._errors import ApiError
from gangline.model.errors import GanglineError
from gangline.model.objects import Manifest
from gangline.model.resources import LEASE

log = logging.getLogger(__name__)


class LeaseLost(GanglineError):
    pass


class Lease:
    """Clocks are never compared: a rival waits until it has itself seen the Lease unchanged for its duration,
    and the holder stops trusting it after two thirds of that.
    """

    def __init__(self, api: Api, namespace: str, name: str, identity: str, seconds: int = 15) -> None:
        self._api = api
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._seconds = seconds
        self._trusted_until = 0.0
        self._stored: Manifest = {}

    def check(self) -> None:
        """Call before each write: a process that was paused wakes up long after its Lease has gone."""
        if time.monotonic() >= self._trusted_until:
            raise LeaseLost(f"The Lease {self._namespace}/{self._name} was not renewed in time.")

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Wait for the Lease. The block is cancelled if it is lost, and hands it over when it ends."""
        await self._acquire()
        try:
            async with asyncio.TaskGroup() as tasks:
                renewing = tasks.create_task(self._keep())
                yield
                renewing.cancel()
        finally:
            self._trusted_until = 0
            with contextlib.suppress(ApiError):
                if await self._read() and self._holder == self._identity:
                    await self._write("")

    @property
    def _holder(self) -> str:
        return str(self._stored.get("spec", {}).get("holderIdentity", ""))

    async def _acquire(self) -> None:
        seen, since = None, time.monotonic()
        while True:
            try:
                if (version := await self._read()) != seen:
                    seen, since = version, time.monotonic()
                duration = self._stored.get("spec", {}).get("leaseDurationSeconds", self._seconds)
                if self._holder in ("", self._identity) or time.monotonic() - since > duration:
                    await self._renew()
                    return
            except ApiError as error:
                if not error.transient and error.code != 409:
                    raise GanglineError(
                        f"Cannot take the Lease {self._namespace}/{self._name}: {error}"
                    ) from None
            await asyncio.sleep(min(1, self._seconds / 15))

    async def _keep(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._seconds / 7.5)
            self.check()
            try:
                await self._renew()
            except ApiError as error:
                log.warning("Cannot renew the Lease: %s", error)
                self.check()  # The time may have run out while the request was on its way.
                with contextlib.suppress(ApiError):  # It may have been renewed after all.
                    await self._read()
                if self._holder not in ("", self._identity):
                    raise LeaseLost(
                        f"The Lease {self._namespace}/{self._name} went to {self._holder}."
                    ) from None

    async def _renew(self) -> None:
        sent = time.monotonic()
        await self._write(self._identity)
        self._trusted_until = sent + self._seconds * 2 / 3

    async def _read(self) -> str:
        try:
            self._stored = await self._send("GET", self._name, None)
        except ApiError as error:
            if error.code != 404:
                raise
            self._stored = {}
        return str(self._stored.get("metadata", {}).get("resourceVersion", ""))

    async def _write(self, holder: str) -> None:
        now, old = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"), self._stored.get("spec", {})
        spec = {**old, "holderIdentity": holder, "leaseDurationSeconds": self._seconds, "renewTime": now}
        if holder and holder != self._holder:
            spec |= {"acquireTime": now, "leaseTransitions": old.get("leaseTransitions", -1) + 1}
        lease = {"metadata": {"name": self._name}, **self._stored, "spec": spec}
        self._stored = await (
            self._send("PUT", self._name, lease) if self._stored else self._send("POST", "", lease)
        )

    async def _send(self, method: str, name: str, body: Manifest | None) -> Manifest:
        # Once, and past the bound on requests in flight, so that a burst of writes cannot cost the Lease.
        timeout = aiohttp.ClientTimeout(total=self._seconds / 3)
        async with self._api.open(method, LEASE.path(self._namespace, name), body, timeout=timeout) as reply:
            return msgspec.json.decode(await reply.read(), type=dict)
