"""One object being decided, and the small things that every kind does with one."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from gangline.lifecycle.record import Record
from gangline.lifecycle.world import World
from gangline.model.actions import Create, Delete, SetStatus, Update
from gangline.model.association import JOB_LABEL, Association
from gangline.model.objects import Manifest, Meta, Object, Owner, Stored
from gangline.model.pods import Pod
from gangline.model.resources import NAMESPACE, POD, Resource
from gangline.queues.api import WORKLOAD
from gangline.queues.workloads import workload_name


class Job(Struct, frozen=True):
    resource: Resource
    object: Object
    root: str
    """The UID of the job that holds the grant: its own, or that of an owner whose grant it shares."""
    world: World
    pod_group: str = ""
    """The name of that job's PodGroup, if another gang scheduler chooses its nodes."""

    @classmethod
    def of(cls, resource: Resource, stored: Object, world: World) -> "Job":
        meta = stored.metadata
        root = meta.labels.get(JOB_LABEL, meta.uid) if world.shares_grant(stored) else meta.uid
        return cls(resource, stored, root, world)

    @property
    def meta(self) -> Meta:
        return self.object.metadata

    @property
    def name(self) -> str:
        return self.meta.name

    @property
    def exists(self) -> bool:
        """False for a job that is still only a template inside another."""
        return bool(self.meta.uid)

    @property
    def namespace_terminating(self) -> bool:
        namespace = self.world.get(NAMESPACE, "", self.meta.namespace, Stored)
        return namespace is not None and namespace.metadata.terminating

    @property
    def children(self) -> Association:
        owner = Owner(self.resource.api_version, self.resource.kind, self.name, self.meta.uid, True, True)
        return Association(self.meta.namespace, self.root, owner=owner)

    def child(self, resource: Resource, name: str) -> Object | None:
        found = self.world.get(resource, self.meta.namespace, name, Object)
        return found if found and found.metadata.controlled_by(self.meta.uid) else None

    def owner(self, resource: Resource) -> "Job | None":
        """The object that controls it, if that is of this type and is still there."""
        if not (owner := self.meta.controller) or not resource.names(owner):
            return None
        found = self.world.get(resource, self.meta.namespace, owner.name, Object)
        return Job.of(resource, found, self.world) if found and found.metadata.uid == owner.uid else None

    def owned(self, resource: Resource) -> list[Object]:
        """By the owner's UID alone, since another operator may have made them."""
        found = self.world.under(resource, self.meta.uid, Object)
        return [each for each in found if each.metadata.controlled_by(self.meta.uid)]

    def pods(self, association: Association) -> list[Pod]:
        return [pod for pod in self.world.under(POD, association.job, Pod) if association.holds(pod.metadata)]

    def record_of(self, resource: Resource, child: Object) -> Record | None:
        """That of a child which queues by itself."""
        workload = self.world.get(
            WORKLOAD, self.meta.namespace, workload_name(resource, child.metadata), Object
        )
        return Record.of(workload.metadata) if workload else None

    def inner(self, resource: Resource, child: Object) -> "Job":
        """A job that this one runs under its own grant."""
        return Job(resource, child, self.root, self.world, self.pod_group)

    def create(self, resource: Resource, name: str, body: Manifest, labels: Mapping[str, str] = {}) -> Create:
        metadata = self.children.narrowed(labels).metadata(name, body.get("metadata", {}))
        return Create(resource, {**body, "metadata": metadata})

    def ensure(
        self, resource: Resource, name: str, body: Callable[[], Manifest], labels: Mapping[str, str] = {}
    ) -> Iterator[Create]:
        if not self.child(resource, name):
            yield self.create(resource, name, body(), labels)

    def remove(self, resource: Resource) -> Iterator[Delete]:
        children = (each.metadata for each in self.owned(resource))
        return (Delete(resource, each) for each in children if not each.terminating)

    def hold_deletion(self, finalizer: str, held: bool) -> Iterator[Update]:
        if (finalizer in self.meta.finalizers) != held:
            others = [each for each in self.meta.finalizers if each != finalizer]
            yield Update(self.resource, self.meta, {"metadata": {"finalizers": others + [finalizer] * held}})

    def report(self, status: Manifest, headlines: Sequence[str] = ()) -> Iterator[SetStatus]:
        """If `headlines` are named, a change to any other field can wait, and may never be stored."""
        if status != (old := self.object.status(dict)):
            minor = bool(headlines) and all(status.get(field) == old.get(field) for field in headlines)
            yield SetStatus(self.resource, self.meta, status, can_wait=minor)
