"""One set of watches, from which an overview can be made at any time with no request."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from gangline.client.details import parts
from gangline.client.overview import Overview, in_order, of_cluster, of_namespaces
from gangline.client.owners import with_owners
from gangline.client.rows import JobRow, readable_row
from gangline.controller import Survey
from gangline.kinds import KINDS
from gangline.kinds.ray.api import RAY_CRON_JOB, RAY_SERVICE, is_ours
from gangline.kube import Api, ApiError, Store, fill, watch
from gangline.model.objects import Object
from gangline.model.pods import Pod
from gangline.model.resources import POD, Resource
from gangline.queues.api import LOCAL_QUEUE, WORKLOAD
from gangline.queues.forecasts import FORECAST


class Watched:
    """The whole cluster or, for a user who may not read that, one namespace."""

    def __init__(self, api: Api, survey: Survey | None, namespace: str) -> None:
        self.survey, self.namespace = survey, namespace
        self._api = api
        self._own: dict[Resource, Store[Object]] = {}
        self._known: dict[tuple[str, str], JobRow | None] = {}
        """By a Workload's UID and version, so that each is read once."""
        self._rows: dict[str, list[JobRow]] = {}

    @classmethod
    async def start(
        cls, api: Api, tasks: asyncio.TaskGroup, namespace: str | None, on_change: Callable[[], None]
    ) -> "Watched":
        try:
            self, wanted = cls(api, await Survey.watched(api, tasks, on_change), ""), [FORECAST]
        except ApiError as error:
            if error.code != 403:
                raise
            jobs = {str(kind.resource): kind.resource for kind in reversed(KINDS) if kind.resource != POD}
            self = cls(api, None, namespace or api.namespace)
            wanted = [WORKLOAD, LOCAL_QUEUE, FORECAST, *jobs.values()]
        for resource in wanted:
            store = Store(Object, lambda old, new: on_change())
            try:
                await fill(api, resource, store, self.namespace)  # Unlike a watch, it raises if refused.
            except ApiError as error:
                if resource in (WORKLOAD, LOCAL_QUEUE) or error.code not in (403, 404):
                    raise
            else:
                self._own[resource] = store
                tasks.create_task(watch(api, resource, store, self.namespace))
        self.refresh()
        return self

    @property
    def stores(self) -> Mapping[Resource, Store[Any]]:
        return {**(self.survey.caches.stores if self.survey else {}), **self._own}

    def every(self, resource: Resource) -> list[Object]:
        return list(self._own.get(resource) or (self.survey.caches[resource] if self.survey else ()))

    def refresh(self) -> None:
        """Overviews have the jobs as they were at the last call."""
        known, self._known, self._rows = self._known, {}, defaultdict(list)
        for each in self.every(WORKLOAD):
            version = each.metadata.uid, each.metadata.resource_version
            row = self._known[version] = known[version] if version in known else readable_row(each)
            if row:
                self._rows[row.namespace].append(row)

    def namespaces(self) -> set[str]:
        """Those that have a job or a queue."""
        others = (
            each for resource in (LOCAL_QUEUE, RAY_SERVICE, RAY_CRON_JOB) for each in self.every(resource)
        )
        return {*self._rows, *(each.metadata.namespace for each in others)}

    def whole(self, namespace: str | None) -> Overview:
        assert self.survey
        rows = [row for some in self._rows.values() for row in some]
        return of_cluster(self.survey, rows, namespace, self.every(FORECAST))

    def stored(
        self, jobs_in: Collection[str], queues_in: Collection[str], forecasts_in: Collection[str]
    ) -> Overview:
        """An overview made only of what is stored in those namespaces."""
        return of_namespaces(
            [row for namespace in sorted(jobs_in) for row in self._rows.get(namespace, ())],
            [each for each in self.every(LOCAL_QUEUE) if each.metadata.namespace in queues_in],
            [each for each in self.every(FORECAST) if each.metadata.namespace in forecasts_in],
        )

    def with_owners(self, rows: Iterable[JobRow], namespaces: Collection[str] | None) -> list[JobRow]:
        """With the services and schedules of these namespaces, or of all. An array's tasks stay apart."""
        owners = {
            resource: [
                each
                for each in self.every(resource)
                if (namespaces is None or each.metadata.namespace in namespaces) and is_ours(each)
            ]
            for resource in (RAY_SERVICE, RAY_CRON_JOB)
        }
        return in_order(with_owners(rows, owners)[0])

    async def parts(self, job: JobRow, with_pods: bool) -> tuple[Object | None, list[Pod]]:
        """The job's Workload and pods."""
        uid = job.holder
        if not self.survey and with_pods:
            return await parts(self._api, job.namespace, uid)
        workloads = self.survey.caches[WORKLOAD].indexed(uid) if self.survey else self.every(WORKLOAD)
        pods = self.survey.caches[POD].indexed(uid) if self.survey and with_pods else []
        # A label or an owner may be forged, but not a namespace.
        own = (each for each in workloads if each.metadata.namespace == job.namespace)
        workload = next((each for each in own if each.metadata.controlled_by(uid)), None)
        return workload, [each for each in pods if each.metadata.namespace == job.namespace]
