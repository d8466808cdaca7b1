"""The caches as one decision sees them."""

import secrets
from collections.abc import Callable, Hashable, Sequence

from gangline.controller._caches import Caches
from gangline.lifecycle.world import S, Settings
from gangline.model.actions import PodRequest, PodResponse, Rejection
from gangline.model.resources import NODE, Resource
from gangline.scheduling import Node, Scheduler


class CachedWorld:
    """A decision never waits, so nothing changes while it looks. `topics` collects what it looked at."""

    def __init__(
        self,
        now: float,
        settings: Settings,
        scheduler: Scheduler,
        rejections: Sequence[Rejection],
        caches: Caches,
        answers: Callable[[PodRequest], PodResponse | None],
    ) -> None:
        self.now = now
        self.settings = settings
        self.scheduler = scheduler
        self.rejections = rejections
        self.topics: set[Hashable] = set()
        self._caches = caches
        self._answers = answers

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

    def node(self, name: str) -> Node | None:
        self.topics.add((NODE, "", name))
        return self.scheduler.nodes.get(name)

    def answer(self, question: PodRequest) -> PodResponse | None:
        self.topics.add(question)
        return self._answers(question)

    def secret(self) -> str:
        return secrets.token_hex(32)
