"""The caches as one decision sees them."""

import secrets
import time
from collections.abc import Callable, Hashable, Iterable, Sequence

from gangline.controller._caches import Caches
from gangline.controller._serving import shares_grant
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.world import S, Settings
from gangline.model.actions import DryRun, PodRequest, PodResponse, Rejection
from gangline.model.objects import Object
from gangline.model.resources import NODE, Resource
from gangline.scheduling import Node, SchedulerView


class CachedWorld:
    """A decision never waits, so nothing changes while it looks. `topics` collects what it looked at."""

    def __init__(
        self,
        settings: Settings,
        scheduler: SchedulerView,
        caches: Caches,
        kinds: Iterable[Kind],
        rejections: Sequence[Rejection] = (),
        responses: Callable[[PodRequest], PodResponse | None] = lambda request: None,
    ) -> None:
        self.now = time.time()
        self.settings = settings
        self.scheduler = scheduler
        self.rejections: Sequence[Rejection] = [
            each for each in rejections if not isinstance(each.action, DryRun)
        ]
        self.refused_dry_runs: Sequence[tuple[DryRun, str]] = [
            (each.action, each.message) for each in rejections if isinstance(each.action, DryRun)
        ]
        self._kinds = kinds
        self.topics: set[Hashable] = set()
        self._caches = caches
        self._responses = responses

    def get(self, resource: Resource, namespace: str, name: str, view: type[S]) -> S | None:
        self.topics.add((resource, namespace, name))
        found: S | None = self._caches[resource].get(namespace, name)
        return found

    def every(self, resource: Resource, namespace: str, view: type[S]) -> list[S]:
        self.topics.add((resource, namespace))
        return [each for each in self._caches[resource] if each.metadata.namespace == namespace]

    def under(self, resource: Resource, uid: str, view: type[S]) -> list[S]:
        self.topics.add((uid, resource))
        return self._caches[resource].indexed(uid)

    def has(self, resource: Resource) -> bool:
        self.topics.add(resource)
        return resource in self._caches

    def shares_grant(self, job: Object) -> bool:
        return shares_grant(job, self._kinds)

    def node(self, name: str) -> Node | None:
        self.topics.add((NODE, "", name))
        return self.scheduler.nodes.get(name)

    def response(self, request: PodRequest) -> PodResponse | None:
        self.topics.add(request)
        return self._responses(request)

    def secret(self) -> str:
        return secrets.token_hex(32)
