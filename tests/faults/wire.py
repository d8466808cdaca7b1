"""What lies between the controller and the server, and all that goes wrong there.

Only `Api.open` is replaced, so the retries, lists and watches above it are the real ones.
"""

import asyncio
import contextlib
import time
from types import SimpleNamespace

import msgspec

from gangline.kinds.appwrapper.api import CODEFLARE
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kube import Api, ApiError
from gangline.model import resources
from gangline.queues import api as kueue
from tests.faults.server import merged

SERVED = {
    each.kind: each
    for each in (
        *(resources.POD, resources.NODE, resources.NAMESPACE, resources.SERVICE, resources.JOB),
        *(kueue.WORKLOAD, kueue.LOCAL_QUEUE, kueue.CLUSTER_QUEUE, kueue.FLAVOR, kueue.WORKLOAD_PRIORITY),
        *(RAY_CLUSTER, CODEFLARE, resources.Resource("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs")),
    )
}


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


class Wire(Api):
    """One controller's connection. `run` is the history, which hears of each write and of a crash."""

    def __init__(self, run):
        super().__init__(None, SimpleNamespace(namespace="default", server="the model"))
        self.dead = False
        self._run, self._server, self._random = run, run.server, run.random
        self._down_until = 0

    def _strikes(self, fault):
        struck = self._random.random() < getattr(self._run.weather, fault)
        if struck:
            self._run.note(fault)
        return struck

    async def _travel(self):
        await asyncio.sleep(self._random.uniform(0, 2) if self._strikes("slow") else 0)

    async def _crash(self):
        self._run.crash()
        await asyncio.Future()

    @contextlib.asynccontextmanager
    async def open(self, method, path, body=None, *, query={}, headers={}, timeout=None):
        version, plural, name, part = _parse(path)
        if "watch" in query:
            async with contextlib.aclosing(self._watch(plural, query)) as events:
                yield SimpleNamespace(content=SimpleNamespace(iter_any=lambda: events))
            return
        if not plural:
            found = (each for each in SERVED.values() if each.api_version == version)
            listed = [{"kind": r.kind, "name": r.plural, "namespaced": r.namespaced} for r in found]
            answer = {"resources": listed}
        else:
            await self._travel()
            if self.dead or time.time() < self._down_until:
                raise ApiError(0, "no connection")
            if self._strikes("refusal"):
                raise ApiError(429, "too many requests", retry_after=1)
            if method == "GET":
                answer = self._server.get(plural, name) if name else self._list(plural, query)
            else:
                answer = await self._write(method, plural, name, part, body)
            await self._travel()

        async def read():
            self._run.heard(answer.get("items", [answer]))
            return msgspec.json.encode(answer)

        yield SimpleNamespace(read=read)

    async def _write(self, method, plural, name, part, body):
        if plural == "events":
            return {}
        body = msgspec.json.decode(msgspec.json.encode(body))

        def arrive():
            with self._run.writing(method, plural, name or body["metadata"]["name"], part):
                return self.apply(method, plural, name, body)

        if plural in ("workloads", "pods") and not part and self._strikes("late"):
            self._run.deliver_late(arrive)
            await self._crash()
        answer = arrive()
        if self._run.writes == self._run.cut or self._strikes("crash"):
            await self._crash()
        if self._strikes("lost_reply"):
            if self._strikes("outage"):
                self._down_until = time.time() + 5
            raise ApiError(0, "the reply was lost")
        return answer

    def apply(self, method, plural, name, body):
        match method, body:
            case "POST", _:
                return self._server.create(plural, body)
            case "PATCH", [{"value": version}, {"path": "/status", "value": status}]:
                return self._server.set_status(plural, name, status, version)
            case "PATCH", dict():
                return self._server.patch(plural, name, body)
            case "DELETE", _:
                uid, grace = body["preconditions"]["uid"], body["gracePeriodSeconds"]
                return self._server.delete(plural, name, uid, grace)
        raise NotImplementedError(f"the model knows no {method} with {body}")

    def _list(self, plural, query):
        items = [each for each in self._server.all(plural) if _selected(each, query)]
        return {"metadata": {"resourceVersion": str(self._server.version)}, "items": items}

    async def _watch(self, plural, query):
        log, news = self._server.log[plural], asyncio.Event()
        at = sum(version <= int(query["resourceVersion"]) for version, *_ in log)

        def listener(changed, old, new):
            if changed == plural:
                news.set()

        self._server.listeners.append(listener)
        try:
            while True:
                while at == len(log):
                    news.clear()
                    await news.wait()
                version, when, old, new = log[at]
                at += 1
                if not _selected(new or old, query):
                    continue
                if self._strikes("lag"):
                    await asyncio.sleep(when + self._random.expovariate(1 / 5) - time.time())
                if self._strikes("drop"):
                    await asyncio.sleep(self._random.uniform(0, 10))
                    raise ApiError(410, "too old resource version")
                last = new or merged(old, {"metadata": {"resourceVersion": str(version)}})
                self._run.heard([last])
                what = "DELETED" if not new else "MODIFIED" if old else "ADDED"
                yield msgspec.json.encode({"type": what, "object": last}) + b"\n"
        finally:
            self._server.listeners.remove(listener)


def _selected(stored, query):
    return "labelSelector" not in query or query["labelSelector"] in stored["metadata"].get("labels", ())


def _parse(path):
    """The API version, plural, name and subresource."""
    root, *parts = path.strip("/").split("/")
    split = 1 if root == "api" else 2
    version, rest = "/".join(parts[:split]), parts[split:]
    if len(rest) > 2 and rest[0] == "namespaces":
        rest = rest[2:]
    return version, *rest, *[""] * (3 - len(rest))
