"""A connection to a worker, with its watches."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from gangline.dispatch._copies import ORIGIN, Copy, Key
from gangline.kube import Api, Store, watch
from gangline.lifecycle.record import Record, UnreadableRecord
from gangline.model.association import index_keys
from gangline.model.nodes import NodeView
from gangline.model.objects import Object
from gangline.model.pods import Pod
from gangline.model.quantities import amounts, gpu_count
from gangline.model.resources import NODE, POD, Resource
from gangline.queues.api import WORKLOAD
from gangline.queues.forecasts import FORECAST, OF_WAITING_JOBS, ForecastStatus, short
from gangline.scheduling import Estimate


class Link:
    """`on_news` hears the key of each copy that has changed, or whose record has."""

    def __init__(self, api: Api, kinds: Collection[Resource], on_news: Callable[[Key], None]) -> None:
        self.api = api
        self.copies = {each: Store(Object, partial(self._copy_changed, each)) for each in kinds}
        self.nodes = Store(NodeView)
        self._workloads = Store(Object, self._workload_changed, lambda each: index_keys(each.metadata))
        self._pods = Store(Pod, index=lambda each: index_keys(each.metadata))
        self._forecasts = Store(Object)
        self._on_news = on_news
        self._keys: dict[str, Key] = {}
        """By the UID of a copy."""

    def watch(self, tasks: asyncio.TaskGroup, origin: str) -> None:
        for resource, store in self.copies.items():
            tasks.create_task(watch(self.api, resource, store, query={"labelSelector": f"{ORIGIN}={origin}"}))
        for resource, each in self._others():
            tasks.create_task(watch(self.api, resource, each))

    def is_current(self) -> bool:
        """Raises if a watch keeps failing."""
        stores = [*self.copies.values(), *(store for _, store in self._others())]
        for failure in filter(None, (each.failure for each in stores)):
            raise failure
        return all(each.synced.is_set() for each in stores)

    def keys(self) -> list[Key]:
        return list(self._keys.values())

    def copy(self, key: Key) -> Copy | None:
        """Of whichever job has or had that name."""
        store = self.copies.get(key.resource)
        if store is None or not (found := store.get(key.namespace, key.name)):
            return None
        if (uid := found.metadata.uid) not in self._keys:
            return None
        workloads = (e.metadata for e in self._workloads.indexed(uid) if e.metadata.controlled_by(uid))
        try:
            return Copy(found, next((Record.of(e) for e in workloads if e.namespace == key.namespace), None))
        except UnreadableRecord:
            return Copy(found, None)

    def pods_of(self, namespace: str, copy: str) -> list[Pod]:
        return [each for each in self._pods.indexed(copy) if each.metadata.namespace == namespace]

    def estimate(self, copy: Copy) -> Estimate:
        stored = self._forecasts.get(copy.meta.namespace, OF_WAITING_JOBS)
        estimates = stored.status(ForecastStatus).estimates if stored else {}
        return estimates.get(short(copy.meta.uid), Estimate())

    def gpus(self) -> tuple[int, int]:
        """Those that are free on nodes that take pods, and all."""
        left = {each.metadata.name: gpu_count(amounts(each.status.allocatable)) for each in self.nodes}
        in_all = sum(left.values())
        for pod in (each for each in self._pods if each.spec.node_name in left and not each.ended):
            left[pod.spec.node_name] -= gpu_count(pod.requests)
        usable = (each for each in self.nodes if each.ready and not each.spec.unschedulable)
        return sum(max(left[each.metadata.name], 0) for each in usable), in_all

    def _others(self) -> list[tuple[Resource, Store[Any]]]:
        return [
            (WORKLOAD, self._workloads),
            (POD, self._pods),
            (NODE, self.nodes),
            (FORECAST, self._forecasts),
        ]

    def _copy_changed(self, resource: Resource, old: Any, new: Any) -> None:
        meta = (new or old).metadata
        key = Key(resource, meta.namespace, meta.name)
        if new and not meta.controller:  # A copy's children may inherit its labels.
            self._keys[meta.uid] = key
        elif not self._keys.pop(meta.uid, None):
            return
        self._on_news(key)

    def _workload_changed(self, old: Any, new: Any) -> None:
        if (owner := (new or old).metadata.controller) and owner.uid in self._keys:
            self._on_news(self._keys[owner.uid])
