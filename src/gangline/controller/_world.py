"""The caches as one decision sees them."""

import secrets
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, cast

from msgspec import Struct

from gangline.controller._caches import Caches
from gangline.controller._feed import Feed
from gangline.controller._memos import Memo
from gangline.controller._serving import shares_grant
from gangline.history.api import JOB_RECORD, USAGE
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.record import NodeFault
from gangline.lifecycle.world import Idleness, Predecessor, S, Settings, SshKey, T
from gangline.model.actions import DryRun, PodRequest, PodResponse, Rejection
from gangline.model.devices import DEVICE_CLASS, SLICE
from gangline.model.inventory import Inventory
from gangline.model.keys import AFTER
from gangline.model.objects import Meta, Object
from gangline.model.resources import NODE, POD, Resource
from gangline.queues.quota_trees import QUOTA_SUBTREE, Tree
from gangline.queues.reservations import RESERVATION
from gangline.scheduling import Node, Reservation, SchedulerView

_DEEPEST = 5
"""More owners than any job has above it, since a tenant can make a ring of them."""


class Lookups(Struct, frozen=True):
    """What a running controller has learned outside its caches."""

    response: Callable[[PodRequest], PodResponse | None] = lambda request: None
    with_last_words: Callable[[str, list[Any]], list[Any]] = lambda job, pods: pods
    in_history: Callable[[str, str, str], Sequence[Predecessor] | None] = lambda namespace, kind, name: None
    idleness: Callable[[str], Idleness | None] = lambda job: None


_NO_LOOKUPS = Lookups()


class CachedWorld:
    """A decision never waits, so nothing changes while it looks. `topics` collects what it looked at."""

    def __init__(
        self,
        settings: Settings,
        feed: Feed,
        caches: Caches,
        kinds: Iterable[Kind],
        rejections: Sequence[Rejection] = (),
        lookups: Lookups = _NO_LOOKUPS,
    ) -> None:
        self.now = time.time()
        self.settings = settings
        self.scheduler: SchedulerView = feed.scheduler
        self._feed = feed
        self.rejections: Sequence[Rejection] = [
            each for each in rejections if not isinstance(each.action, DryRun)
        ]
        self.refused_dry_runs: Sequence[tuple[DryRun, str]] = [
            (each.action, each.message) for each in rejections if isinstance(each.action, DryRun)
        ]
        self._kinds = kinds
        self.topics: set[Hashable] = set()
        self._caches = caches
        self._lookups = lookups
        self.keeps_history = USAGE in caches
        self.memo: Memo | None = None
        """From the job's last decision, and then for its next."""

    def memoized(self, given: object, work: Callable[[], T]) -> T:
        if not self.memo or self.memo.given != given:
            earlier, self.topics = self.topics, set()
            try:
                self.memo = Memo(given, self.topics, work())
            finally:
                self.topics = earlier | self.topics
        self.topics |= self.memo.topics
        return cast(T, self.memo.value)

    def get(self, resource: Resource, namespace: str, name: str, view: type[S]) -> S | None:
        self.topics.add((resource, namespace, name))
        found: S | None = self._caches[resource].get(namespace, name)
        return found

    def every(self, resource: Resource, namespace: str, view: type[S]) -> list[S]:
        self.topics.add((resource, namespace))
        return self._caches[resource].in_namespace(namespace)

    def under(self, resource: Resource, uid: str, view: type[S]) -> list[S]:
        self.topics.add((uid, resource))
        found = self._caches[resource].indexed(uid)
        return self._lookups.with_last_words(uid, found) if resource == POD else found

    def has(self, resource: Resource) -> bool:
        self.topics.add(resource)
        return resource in self._caches

    def shares_grant(self, job: Object) -> bool:
        return shares_grant(job, self._kinds)

    def outermost_job(self, owned: Meta) -> Object | None:
        found = None
        for _ in range(_DEEPEST):
            owner = owned.controller
            kind = next((each for each in self._kinds if owner and each.resource.names(owner)), None)
            if not owner or not kind or not kind.shares_grant(Object(owned)):
                return found
            job = self.get(kind.resource, owned.namespace, owner.name, Object)
            if not job or job.metadata.uid != owner.uid or not (kind.serves(job) or self.shares_grant(job)):
                return None
            found, owned = job, job.metadata
        return None

    def faults_of_siblings(self, namespace: str, owner: str) -> Sequence[NodeFault]:
        return self._feed.faults_by_owner.get((namespace, owner), ())

    def reservations(self) -> Sequence[Reservation]:
        self.topics.add(RESERVATION)
        return self.scheduler.reservations

    def quota_tree(self) -> Tree | None:
        self.topics.add(QUOTA_SUBTREE)
        return self._feed.quota_tree

    def idle_for(self, job: str) -> Idleness | None:
        self.topics.add((Idleness, job))
        return self._lookups.idleness(job)

    def predecessors(self, namespace: str, kind: str, name: str) -> Sequence[Predecessor] | None:
        found = []
        for each in (each for each in self._kinds if kind in ("", each.resource.kind.lower())):
            self.topics.add((each.resource, namespace, name))
            job = self._caches.job(each, namespace, name)
            if job and not self.shares_grant(job) and not job.metadata.terminating:
                succeeded = each.succeeded(Job.of(each.resource, job, self))
                after = job.metadata.annotations.get(AFTER, "") if succeeded is None else ""
                found.append(Predecessor(each.resource.kind, succeeded, after))
        if found:
            return found
        self.topics.add((JOB_RECORD, namespace, name))
        return self._lookups.in_history(namespace, kind, name)

    def inventory(self) -> Inventory:
        self.topics |= {(SLICE, ""), (DEVICE_CLASS, "")}
        return self._feed.inventory

    def node(self, name: str) -> Node | None:
        self.topics.add((NODE, "", name))
        return self.scheduler.nodes.get(name)

    def response(self, request: PodRequest) -> PodResponse | None:
        self.topics.add(request)
        return self._lookups.response(request)

    def secret(self) -> str:
        return secrets.token_hex(32)

    def ssh_key(self) -> SshKey:
        # Imported here, since it takes memory that a cluster without MPI should not pay for.
        from cryptography.hazmat.primitives.asymmetric import ec
        from cryptography.hazmat.primitives.serialization import (
            Encoding,
            NoEncryption,
            PrivateFormat,
            PublicFormat,
        )

        key = ec.generate_private_key(ec.SECP521R1())
        private = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
        return SshKey(private.decode(), f"{public.decode()}\n")
