"""Requests to the API server, with retries. Objects come back as the caller's own typed view."""

import asyncio
import math
import random
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import msgspec
from msgspec import Raw
from yarl import URL

from gangline.kube._credentials import Credentials
from gangline.kube._errors import ApiError, cause_of, is_page, refusal_in
from gangline.kube._inline import InlineCredentials
from gangline.kube._json import decode
from gangline.model.errors import GanglineError
from gangline.model.objects import Manifest, Wire, encoded
from gangline.model.resources import Resource, api_path

T = TypeVar("T")
Query = Mapping[str, str]

PAGE_SIZE = 500
_IN_FLIGHT = 24
_TRIES = 5
_TO_READ_ROLES = 15
_OWN_ROLE_MISSING = re.compile(r'"system:(basic-user|discovery|public-info-viewer)" not found')
_TIMEOUT = aiohttp.ClientTimeout(total=75, sock_connect=10)


class Patch(StrEnum):
    MERGE = "application/merge-patch+json"
    STRATEGIC = "application/strategic-merge-patch+json"
    JSON = "application/json-patch+json"
    APPLY = "application/apply-patch+yaml"


class _ListMeta(Wire, frozen=True):
    resource_version: str = ""
    more: str = msgspec.field(default="", name="continue")


class _Page(Wire, frozen=True):
    metadata: _ListMeta
    items: list[Raw] | None = None


class Api:
    """Any request may be sent twice, so writes should carry a fixed name or a precondition."""

    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials | InlineCredentials) -> None:
        self._session = session
        self._credentials = credentials
        self._in_flight = asyncio.Semaphore(_IN_FLIGHT)
        self._last_down = -math.inf
        self.namespace = credentials.namespace
        self.watch_seconds = 300
        """A watch is opened again after so long, or up to twice that."""
        self.longest_watch_pause = 10.0
        """Seconds between the tries of a watch that fails."""
        self.before_write: Callable[[], None] = lambda: None
        """May raise, to stop a write that is about to be sent."""
        self.on_answer: Callable[[str, int], None] = lambda method, code: None

    async def get(self, resource: Resource, namespace: str, name: str, view: type[T]) -> T | None:
        try:
            body = await self.request("GET", resource.path(namespace, name))
        except ApiError as error:
            if error.code == 404:
                return None
            raise
        return self.read(body, view)

    async def pages(
        self, resource: Resource, namespace: str = "", query: Query = {}
    ) -> AsyncGenerator[tuple[list[Raw], str]]:
        """A consistent list, as pages of undecoded items, each with the list's resource version."""
        more = ""
        while True:
            paging = {**query, "limit": str(PAGE_SIZE), "continue": more}
            body = await self.request("GET", resource.path(namespace), query=paging)
            page = self.read(body, _Page)
            yield page.items or [], page.metadata.resource_version
            if not (more := page.metadata.more):
                return

    async def items(
        self, resource: Resource, view: type[T], namespace: str = "", query: Query = {}
    ) -> list[T]:
        pages = self.pages(resource, namespace, query)
        return [self.read(item, view) async for page, _ in pages for item in page]

    async def cached_items(
        self, resource: Resource, view: type[T], namespace: str, query: Query, not_before: str = "0"
    ) -> list[T]:
        """From the API server's own cache, which may lag. To select in etcd, it must decode every object."""
        query = {**query, "resourceVersion": not_before, "resourceVersionMatch": "NotOlderThan"}
        page = self.read(await self.request("GET", resource.path(namespace), query=query), _Page)
        return [self.read(item, view) for item in page.items or ()]

    async def create(
        self, resource: Resource, manifest: Manifest, query: Query = {}, once: bool = False
    ) -> bytes:
        path = resource.path(manifest["metadata"].get("namespace", ""))
        typed = {"apiVersion": resource.api_version, "kind": resource.kind, **manifest}
        return await self.request("POST", path, encoded(typed), query=query, once=once)

    async def patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        patch: object,
        *,
        form: Patch = Patch.MERGE,
        subresource: str = "",
        query: Query = {},
    ) -> bytes:
        path = resource.path(namespace, name, subresource)
        return await self.request("PATCH", path, patch, query=query, headers={"Content-Type": form})

    async def delete(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        uid: str,
        grace: int | None = None,
        foreground: bool = False,
    ) -> None:
        """Delete that very object, and what it owns: later or, in the `foreground`, first.

        It is no error if it is already gone.
        """
        options = {
            "preconditions": {"uid": uid},
            "propagationPolicy": "Foreground" if foreground else "Background",
            "gracePeriodSeconds": grace,
        }
        try:
            await self.request("DELETE", resource.path(namespace, name), options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise

    async def served(self, api_version: str) -> list[Resource]:
        """The types of object that the server has in one group and version."""
        try:
            listed = self.read(await self.request("GET", api_path(api_version)), Manifest)
        except ApiError as error:
            if error.code == 404:
                return []
            raise
        group, _, version = api_version.rpartition("/")
        return [
            Resource(group, version, each["kind"], each["name"], each["namespaced"])
            for each in listed.get("resources") or ()
            if "/" not in each["name"]
        ]

    def read(self, body: bytes | Raw, view: type[T]) -> T:
        """An answer, which may be a login page's or a proxy's."""
        try:
            return decode(body, view)
        except ValueError as error:
            cause = "it is a web page, so this is no API server" if is_page(bytes(body)) else error
            raise GanglineError(f"Cannot read the answer of {self._credentials.server}: {cause}") from None

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query = {},
        headers: Mapping[str, str] = {},
        once: bool = False,
    ) -> bytes:
        """Send a request, again after a 429, a 5xx or a lost connection, and return the answer's body.

        So is a create that conflicts with another over a ResourceQuota's count.
        With `once`, a request is not sent again if it may have been done.
        """
        tried, repeated = 0, False
        while True:
            try:
                async with (
                    self._in_flight,
                    self.open(method, path, body, query=query, headers=headers) as reply,
                ):
                    return await reply.read()
            except ApiError as error:
                tried, error.repeated = tried + 1, repeated
                not_done = error.code == 429 or (method == "POST" and error.reason == "Conflict")
                may_pass = error.transient and error.code != 401 and not once
                if tried == _TRIES or not (not_done or may_pass):
                    raise
                repeated |= not not_done
                await asyncio.sleep(max(error.retry_after, 0.1 * 2**tried * random.uniform(0.5, 1)))

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query = {},
        headers: Mapping[str, str] = {},
        timeout: aiohttp.ClientTimeout = _TIMEOUT,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """One successful response, unread. Only a refused credential is tried again."""
        options: dict[str, Any] = {
            "data": None if body is None else msgspec.json.encode(body),
            "timeout": timeout,
        }
        try:
            for renewed in (False, True):
                who = self._credentials
                identity = await who.headers()
                if method != "GET":
                    self.before_write()
                async with self._session.request(
                    method,
                    URL(who.server + path, encoded=True).with_query(query),
                    headers={"Content-Type": "application/json", **headers, **identity},
                    ssl=who.tls,
                    server_hostname=who.server_name,
                    proxy=who.proxy,
                    allow_redirects=False,
                    **options,
                ) as reply:
                    self.on_answer(method, reply.status)
                    if reply.status < 300:
                        yield reply
                        return
                    if reply.status != 401 or renewed:
                        refusal = await refusal_in(reply)
                        if method != "GET" and self._may_lack_its_roles(refusal):
                            refusal.code = 503
                        raise refusal
                await who.renew(identity)
        except (aiohttp.ClientError, TimeoutError) as error:
            self.on_answer(method, 0)
            if isinstance(error, aiohttp.ClientConnectorError):
                self._last_down = time.monotonic()
            message = f"Cannot reach the cluster at {self._credentials.server}: {cause_of(error)}"
            raise ApiError(0, message) from error

    def _may_lack_its_roles(self, refusal: ApiError) -> bool:
        """An API server that has just started forbids everything, until it has read the roles."""
        if refusal.code != 403 or "is forbidden: User" not in str(refusal):
            return False
        return time.monotonic() < self._last_down + _TO_READ_ROLES or bool(
            _OWN_ROLE_MISSING.search(str(refusal))
        )

    @asynccontextmanager
    async def websocket(
        self, path: str, query: Sequence[tuple[str, str]], protocol: str
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        who = self._credentials
        try:
            async with self._session.ws_connect(
                URL(who.server + path, encoded=True).with_query(query),
                protocols=[protocol],
                headers=await who.headers(),
                ssl=who.tls,
                server_hostname=who.server_name,
                proxy=who.proxy,
            ) as socket:
                yield socket
        except aiohttp.WSServerHandshakeError as error:
            # The library drops the server's own words.
            pod, part = path.split("/")[-2:]
            causes = {403: f"your role does not allow pods/{part}, as edit does", 404: "it is gone"}
            cause = causes.get(error.status, f"the server answered {error.status}")
            raise ApiError(error.status, f"Cannot connect to pod {pod}: {cause}.") from None
        except aiohttp.ClientError as error:
            raise ApiError(0, f"The connection to {who.server} was lost: {cause_of(error)}") from error

    @property
    def cluster_name(self) -> str:
        """In the kubeconfig."""
        return self._credentials.cluster_name


@asynccontextmanager
async def connect(kubeconfig: Path | None = None, context: str | None = None) -> AsyncIterator[Api]:
    async with connect_as(await asyncio.to_thread(Credentials, kubeconfig, context)) as api:
        yield api


@asynccontextmanager
async def connect_as(credentials: Credentials | InlineCredentials) -> AsyncIterator[Api]:
    # Watches hold their connections, so the bound is on requests and not on the pool.
    connector = aiohttp.TCPConnector(limit=0)
    headers, no_cookies = {"User-Agent": "gangline"}, aiohttp.DummyCookieJar()  # A pod's would go to all.
    async with aiohttp.ClientSession(connector=connector, headers=headers, cookie_jar=no_cookies) as session:
        yield Api(session, credentials)
