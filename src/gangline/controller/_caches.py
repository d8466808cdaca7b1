"""One watched store for each type of object that the cluster has and a decision may read."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, NoReturn

from gangline.controller._news import await_news
from gangline.kinds import CONTEXT
from gangline.kube import Api, ApiError, Store, fill, watch
from gangline.lifecycle.kind import Kind
from gangline.model.association import JOB_LABEL, index_keys
from gangline.model.objects import ConfigMap, Object, Stored
from gangline.model.pod_statuses import FailedMount
from gangline.model.resources import CONFIG_MAP, EVENT, Resource
from gangline.queues.api import DEFAULT_QUEUE, LOCAL_QUEUE, QUEUE_LABEL, WORKLOAD

log = logging.getLogger(__name__)

_REDISCOVERY_SECONDS = 30
_VIEWS: Mapping[Resource, type[Stored]] = {EVENT: FailedMount, CONFIG_MAP: ConfigMap}


async def discover(api: Api, resources: Iterable[Resource]) -> set[Resource]:
    """Those of the resources that the cluster has."""
    wanted = set(resources)
    lists = await asyncio.gather(*map(api.served, {each.api_version for each in wanted}))
    return wanted.intersection(each for served in lists for each in served)


class Caches:
    """`on_change(resource, old, new)` hears of every change.

    Of `children`, only the objects that Gangline made are watched, and of Events only the failed mounts.
    """

    def __init__(
        self,
        api: Api,
        kinds: Collection[Kind],
        children: Iterable[Resource],
        on_change: Callable[[Resource, Any, Any], Any],
        on_arrival: Callable[[Resource], None],
        more: Iterable[Resource] = (),
    ) -> None:
        self._api = api
        self._on_change = on_change
        self._on_arrival = on_arrival
        self._whole: dict[Resource, type[Stored]] = {
            **{each: Object for kind in kinds for each in (kind.resource, *kind.reads)},
            **CONTEXT,
            **dict.fromkeys(more, Object),
        }
        self._wanted = {*self._whole, *children}
        self._stores: dict[Resource, Store[Any]] = {}
        self._wants_more = asyncio.Event()

    def __getitem__(self, resource: Resource) -> Store[Any]:
        return self._stores.get(resource, _NOTHING)

    def __contains__(self, resource: Resource) -> bool:
        return resource in self._stores and self._stores[resource].synced.is_set()

    @property
    def stores(self) -> Mapping[Resource, Store[Any]]:
        """Those that are watched."""
        return {resource: store for resource, store in self._stores.items() if store.heard}

    def job(self, kind: Kind, namespace: str, name: str) -> Object | None:
        """The object as it is to be decided, if it is Gangline's."""
        if not (cached := self[kind.resource].get(namespace, name)):
            return None
        meta = cached.metadata
        has_queue = QUEUE_LABEL in meta.labels or bool(self[LOCAL_QUEUE].get(namespace, DEFAULT_QUEUE))
        return kind.job_of(cached, has_queue, bool(self[WORKLOAD].indexed(meta.uid)))

    def add(self, whole: Iterable[Resource], children: Iterable[Resource] = ()) -> None:
        """Watch these too. What a feature needs costs nothing until the feature is used."""
        self._whole |= dict.fromkeys(whole, Object)
        if new := {*self._whole, *children} - self._wanted:
            self._wanted |= new
            self._wants_more.set()

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        """Returns once every store is full."""
        await self._watch_new(tasks)
        while self._wants_more.is_set():
            await self._watch_new(tasks)
        tasks.create_task(self._follow_installs(tasks))

    async def fill_once(self, unread: Iterable[Resource]) -> None:
        """List what is wanted, and take `unread` for empty."""
        listed = await self._open_new()
        self._wanted.update(unread)
        for resource in await self._open_new():
            self[resource].listed([], "0")
        await asyncio.gather(*(fill(self._api, each, self[each]) for each in listed))

    async def _open_new(self) -> set[Resource]:
        found = await discover(self._api, self._wanted - self._stores.keys())
        for resource in found:
            view = self._whole.get(resource) or _VIEWS.get(resource, Object)
            self._stores[resource] = Store(view, partial(self._on_change, resource), _index)
        return found

    async def _watch_new(self, tasks: asyncio.TaskGroup) -> None:
        self._wants_more.clear()
        found = await self._open_new()
        for resource in found:
            tasks.create_task(watch(self._api, resource, self[resource], query=self._selection(resource)))
        for resource in found:
            await self._stores[resource].synced.wait()
            self._on_arrival(resource)

    def _selection(self, resource: Resource) -> dict[str, str]:
        if resource == EVENT:
            return {"fieldSelector": "reason=FailedMount"}
        return {} if resource in self._whole else {"labelSelector": JOB_LABEL}

    async def _follow_installs(self, tasks: asyncio.TaskGroup) -> NoReturn:
        while True:
            await await_news(self._wants_more, _REDISCOVERY_SECONDS)
            try:
                await self._watch_new(tasks)
            except ApiError as error:
                log.warning("Cannot look for new CRDs: %s", error)


def _index(each: Stored) -> Iterable[Any]:
    return index_keys(each.metadata)


_NOTHING: Store[Any] = Store(Stored)
