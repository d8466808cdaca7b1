import asyncio
import json
from collections import deque
from dataclasses import dataclass

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer

from gangline.kube import connect


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: dict
    body: object


class Server:
    """Gives the answers that it was told to, in order, and leaves any further request waiting."""

    def __init__(self):
        self.url = ""
        self.seen = []
        self.token = None
        """If set, every other token gets a 401."""
        self.exhausted = asyncio.Event()
        self._answers = deque()

    def answers(self, body, status=200, headers=None):
        text = body if isinstance(body, str) else json.dumps(body)
        self._answers.append(lambda _: web.Response(text=text, status=status, headers=headers))

    def refuses(self, code, message="no", headers=None):
        self.answers({"kind": "Status", "message": message, "reason": "Why"}, code, headers)

    def lists(self, version, *items, more=""):
        self.answers({"metadata": {"resourceVersion": str(version), "continue": more}, "items": items})

    def streams(self, *events, broken=False):
        """A watch, in pieces that ignore the ends of lines. An event is its text, or a type and an object."""
        lines = (e if isinstance(e, str) else json.dumps({"type": e[0], "object": e[1]}) for e in events)
        data = "".join(f"{line}\n" for line in lines).encode()

        async def answer(request):
            response = web.StreamResponse()
            await response.prepare(request)
            for start in range(0, len(data), 50):
                await response.write(data[start : start + 50])
                await asyncio.sleep(0)
            if broken:
                await response.write(b'{"type": "ADD')
                request.transport.close()
            return response

        self._answers.append(answer)

    def falls_silent(self):
        async def answer(request):
            await web.StreamResponse().prepare(request)
            await asyncio.Future()

        self._answers.append(answer)

    def hangs_up(self):
        self._answers.append(lambda request: request.transport.close() or web.Response())

    async def handle(self, request):
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return web.Response(status=401)
        body = await request.json() if request.can_read_body else None
        self.seen.append(Seen(request.method, request.path, dict(request.query), dict(request.headers), body))
        if not self._answers:
            self.exhausted.set()
            await asyncio.Future()
        response = self._answers.popleft()(request)
        return await response if asyncio.iscoroutine(response) else response


@pytest.fixture
async def server():
    server = Server()
    application = web.Application()
    application.router.add_route("*", "/{path:.*}", server.handle)
    async with TestServer(application) as listening:
        server.url = str(listening.make_url(""))
        yield server


@pytest.fixture
def write_kubeconfig(server, tmp_path):
    def write(user={"token": "t"}, cluster=None, **top):
        config = {
            "current-context": "one",
            "clusters": [{"name": "c", "cluster": cluster or {"server": server.url}}],
            "users": [{"name": "u", "user": user}],
            "contexts": [
                {"name": "one", "context": {"cluster": "c", "user": "u"}},
                {"name": "two", "context": {"cluster": "c", "user": "u", "namespace": "team"}},
            ],
        }
        path = tmp_path / "kubeconfig"
        path.write_text(yaml.safe_dump({key: value for key, value in (config | top).items() if value}))
        return path

    return write


@pytest.fixture
async def client(write_kubeconfig):
    async with connect(write_kubeconfig()) as api:
        yield api


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that the transport and the watch ask for, which then take no time."""
    asked = []

    class Hurried:
        def __getattr__(self, name):
            return getattr(asyncio, name)

        async def sleep(self, seconds):
            asked.append(seconds)
            await asyncio.sleep(0)

    for module in ("_api", "_watch"):
        monkeypatch.setattr(f"gangline.kube.{module}.asyncio", Hurried())
    return asked
