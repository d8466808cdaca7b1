"""All that goes wrong between the controller and the server."""

import asyncio
import time

import aiohttp
import msgspec

from gangline.kube import ApiError
from tests.virtual.wire import Connection

_CALM_POLL = 200
"""Seconds that Ray takes to answer once the faults are over, since hours of polling would cost the most."""


class Weather(msgspec.Struct):
    """The chance of each fault, for one request or one watch event."""

    crash: float = 0
    late: float = 0
    """That it dies with a write on its way, which arrives when the next controller is at work."""
    refusal: float = 0
    lost_reply: float = 0
    outage: float = 0
    """That a lost reply is followed by seconds without any, in which the client gives up."""
    slow: float = 0
    lag: float = 0
    drop: float = 0


class Wire(Connection):
    """One controller's connection. `run` is the history, which hears of each write and of a crash."""

    def __init__(self, run, cluster, account, requests):
        super().__init__(cluster, account)
        self._run, self._random = run, run.random
        self._down_until = 0

    def _strikes(self, fault):
        struck = self._random.random() < getattr(self._run.weather, fault)
        if struck:
            self._run.note(fault)
        return struck

    async def _travel(self):
        await asyncio.sleep(self._random.uniform(0, 2) if self._strikes("slow") else 0)

    async def _crash(self):
        self._run.crash(self)
        await asyncio.Future()

    async def exchange(self, request):
        if request.target.part == "proxy" and self._run.is_calm:
            await asyncio.sleep(_CALM_POLL)
        return await super().exchange(request)

    async def deliver(self, request):
        await self._travel()
        if self.closed or time.time() < self._down_until:
            raise aiohttp.ClientConnectionError("no connection")
        if self._strikes("refusal"):
            raise ApiError(429, "too many requests", retry_after=1)
        if request.writes and request.target.plural not in ("events", "leases"):
            answer = await self._write(request)
        else:
            answer = self.apply(request.method, request.target, request.query, request.body)
        await self._travel()
        self._run.heard(answer.get("items", [answer]))
        return answer

    async def _write(self, request):
        method, target = request.method, request.target

        def arrive():
            name = target.name or request.body["metadata"]["name"]
            with self._run.writing(method, target.plural, name, target.part):
                return self.apply(method, target, request.query, request.body)

        if target.plural in ("workloads", "pods") and not target.part and self._strikes("late"):
            self._run.deliver_late(arrive)
            await self._crash()
        answer = arrive()
        if self._run.writes == self._run.cut or self._strikes("crash"):
            await self._crash()
        if self._strikes("lost_reply"):
            if self._strikes("outage"):
                self._down_until = time.time() + 5
            raise aiohttp.ClientConnectionError("the reply was lost")
        return answer

    async def before_event(self, changed_at, stored):
        if self._strikes("lag"):
            await asyncio.sleep(changed_at + self._random.expovariate(1 / 5) - time.time())
        if self._strikes("drop"):
            await asyncio.sleep(self._random.uniform(0, 10))
            raise ApiError(410, "too old resource version")
        self._run.heard([stored])
