"""Keeping a store current: list once, then watch from where the last watch ended.

What happens                        What follows
the watch ends, or is long silent   watch again from the last event or bookmark
410, the version has been dropped   list again
a list older than the last event    the server was restored from a backup: believe the list
any other error                     pause, for longer each time, and repeat the step that failed
"""

import asyncio
import logging
import random
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import NoReturn

import aiohttp
from msgspec import Raw, Struct

from gangline.kube._api import Api, Query
from gangline.kube._errors import ApiError
from gangline.kube._json import decode
from gangline.kube._store import S, Store, identify
from gangline.model.errors import GanglineError
from gangline.model.objects import Manifest
from gangline.model.resources import Resource

log = logging.getLogger(__name__)

_SHORTEST_PAUSE = 0.1
_LONGEST_SILENCE = 150
"""Bookmarks come each minute, so the connection may be dead. But Events have none, so this is no failure."""


class _Event(Struct):
    type: str
    object: Raw


async def fill(api: Api, resource: Resource, store: Store[S], namespace: str = "", query: Query = {}) -> str:
    """Make the store hold what the server holds now, and return that version."""
    objects, version = await _list(api, resource, store, namespace, query)
    store.listed(objects, version)
    return version


async def watch(
    api: Api, resource: Resource, store: Store[S], namespace: str = "", query: Query = {}
) -> NoReturn:
    version = "0"
    resumable = False
    failures = 0
    while True:
        try:
            if not resumable:
                objects, listed = await _list(api, resource, store, namespace, query)
                if int(listed) < int(version):
                    store.rewound()
                store.listed(objects, listed)
                objects.clear()  # Or their old versions would live as long as the watch.
                version, resumable = listed, True
            since = {**query, "resourceVersion": version}
            async with aclosing(_lines(api, resource.path(namespace), since, store)) as lines:
                async for line in lines:
                    version = _take(decode(line, _Event), store)
                    failures = 0
            failures = 0
            await asyncio.sleep(_SHORTEST_PAUSE)  # A proxy may end every watch at once.
        except (GanglineError, ValueError) as error:
            refusal = error if isinstance(error, ApiError) else ApiError(0, str(error))
            # A server restored from a backup answers 504 for a version that it has not reached.
            # An event that makes no sense would only come again.
            if refusal.code in (410, 504) or isinstance(error, ValueError):
                resumable = False
            if failures:
                store.failure = refusal
                log.warning("Cannot watch %s: %s", resource, error)
            pause = min(_SHORTEST_PAUSE * 2 ** min(failures, 10), api.longest_watch_pause)
            failures += 1
            await asyncio.sleep(max(pause * random.uniform(0.5, 1), refusal.retry_after))


async def _list(
    api: Api, resource: Resource, store: Store[S], namespace: str, query: Query
) -> tuple[list[S], str]:
    objects: list[S] = []
    version = ""
    async for page, version in api.pages(resource, namespace, query):  # noqa: B007
        objects += filter(None, map(store.decode, page))
    return objects, version


def _take(event: _Event, store: Store[S]) -> str:
    if event.type == "ERROR":
        status = decode(event.object, Manifest)
        pause = status.get("details", {}).get("retryAfterSeconds", 0)
        raise ApiError(status.get("code", 500), status.get("message", ""), retry_after=pause)
    if event.type in ("ADDED", "MODIFIED") and (new := store.decode(event.object)):
        store.changed(new)
        return new.metadata.resource_version
    head = identify(event.object)
    if event.type != "BOOKMARK":
        store.deleted(head)  # Or it has become unreadable, and its last readable state would be a lie.
    return head.metadata.resource_version


async def _lines(api: Api, path: str, query: Query, store: Store[S]) -> AsyncGenerator[bytes, None]:
    seconds = random.randint(api.watch_seconds, 2 * api.watch_seconds)
    query = {**query, "watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
    timeout = aiohttp.ClientTimeout(
        total=seconds + min(api.watch_seconds, 30), sock_connect=10, sock_read=_LONGEST_SILENCE
    )
    async with api.open("GET", path, query=query, timeout=timeout) as reply:
        rest, store.failure, store.heard = b"", None, time.time()
        with suppress(aiohttp.SocketTimeoutError):
            async for chunk in reply.content.iter_any():
                store.heard = time.time()
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    yield line
                del chunk, lines  # A watch may now be quiet for hours.
