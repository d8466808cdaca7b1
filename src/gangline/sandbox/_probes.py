"""The actions of probes and hooks, and what a probe makes of a container's health."""

import asyncio
import time
from collections.abc import AsyncIterator

import aiohttp
from msgspec import Struct

from gangline.sandbox._process import Process
from gangline.sandbox._views import Action, ContainerSpec, Endpoint, Exec, HttpGet, Probe, Sleep

_EAGER_SECONDS = 0.25


class Prober(Struct, frozen=True):
    spec: ContainerSpec
    address: str
    process: Process

    async def succeeds(self, action: Action, timeout: float | None = None) -> bool:
        try:
            async with asyncio.timeout(timeout):
                return await self._perform(action)
        except (OSError, ValueError, aiohttp.ClientError):
            return False

    async def passes_within(self, probe: Probe, seconds: float | None) -> bool:
        """Probe early and often until the first success, so that nobody waits out a cautious delay."""
        began = time.monotonic()
        while not await self.succeeds(probe, probe.timeout_seconds):
            waited = time.monotonic() - began
            if seconds is not None and waited > seconds:
                return False
            await asyncio.sleep(min(max(_EAGER_SECONDS, waited / 30), probe.period_seconds))
        return True

    async def health_changes(self, probe: Probe, delay: float) -> AsyncIterator[bool]:
        """Each change of health, for a container that begins healthy."""
        healthy, against = True, 0
        await asyncio.sleep(delay)
        while True:
            against = 0 if await self.succeeds(probe, probe.timeout_seconds) == healthy else against + 1
            if against >= (probe.failure_threshold if healthy else probe.success_threshold):
                healthy, against = not healthy, 0
                yield healthy
            await asyncio.sleep(probe.period_seconds)

    async def _perform(self, action: Action) -> bool:
        match action:
            case Action(exec=Exec(command)):
                return await self.process.execute(command)
            case Action(sleep=Sleep(seconds)):
                return await asyncio.sleep(seconds, True)
            case Action(http_get=HttpGet() as get):
                host, port = self._endpoint(get)
                url = f"{get.scheme.lower()}://{host}:{port}/{get.path.removeprefix('/')}"
                headers = [(header.name, header.value) for header in get.http_headers]
                async with (
                    aiohttp.ClientSession() as session,
                    session.get(url, headers=headers, ssl=False, allow_redirects=False) as reply,
                ):
                    return 200 <= reply.status < 400
            # A gRPC probe is only a connection here, and the pod's status says so.
            case Action(tcp_socket=Endpoint() as endpoint) | Action(grpc=Endpoint() as endpoint):
                _, writer = await asyncio.open_connection(*self._endpoint(endpoint))
                writer.close()
                return True
        return False

    def _endpoint(self, endpoint: Endpoint) -> tuple[str, int]:
        return endpoint.host or self.address, self.spec.port_number(endpoint.port) or 0
