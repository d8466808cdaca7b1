"""What a decision may look at."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeVar

from msgspec import Struct, field

from gangline.lifecycle.record import NodeFault
from gangline.model.actions import DryRun, PodRequest, PodResponse, Rejection
from gangline.model.devices import USUAL_CLASSES
from gangline.model.inventory import Inventory
from gangline.model.objects import Meta, Object, Stored
from gangline.model.resources import Resource
from gangline.queues.quota_trees import Tree
from gangline.scheduling import Node, Reservation, SchedulerView

S = TypeVar("S", bound=Stored)
T = TypeVar("T")


class Settings(Struct, frozen=True):
    require_queue: bool = False
    ready_timeout: float = 1800
    """Seconds that a gang has to become whole, at its start or after losing a pod."""
    unschedulable_grace: float = 10
    """Seconds that a pinned pod may be Unschedulable before its place is doubted."""
    gang_scheduler: str = ""
    """The scheduler that chooses nodes, if Gangline does not."""
    pause_image: str = ""
    """Given if a node autoscaler is to be asked for nodes."""
    cluster_domain: str = "cluster.local"
    ray_node_labels: tuple[str, ...] = ()
    """Node labels that Ray is always told."""
    force_delete: bool = True
    """Whether pods that are stuck on a node that is not ready are deleted by force."""
    device_classes: Mapping[str, str] = field(default_factory=USUAL_CLASSES.copy)
    """The DeviceClasses that count, each with the resource as which it does."""


class Predecessor(Struct, frozen=True):
    kind: str
    succeeded: bool | None
    """None until it has ended."""
    after: str = ""
    """Whom it waits for in turn."""
    cancelled: bool = False


class Idleness(Struct, frozen=True):
    noticed: float
    timeout: int


class SshKey(Struct, frozen=True):
    private: str
    """As PEM."""
    public: str
    """As a line of `authorized_keys`."""


class World(Protocol):
    """The cluster at one moment. A job is decided again whenever something that it looked at changes."""

    now: float
    settings: Settings
    scheduler: SchedulerView
    keeps_history: bool
    rejections: Sequence[Rejection]
    """What the API server refused of this job's last decision."""
    refused_dry_runs: Sequence[tuple[DryRun, str]]

    def memoized(self, given: object, work: Callable[[], T]) -> T:
        """The result of `work`: the last decision's, unless `given` or what it looked up has changed."""

    def get(self, resource: Resource, namespace: str, name: str, view: type[S]) -> S | None: ...

    def every(self, resource: Resource, namespace: str, view: type[S]) -> list[S]: ...

    def under(self, resource: Resource, uid: str, view: type[S]) -> list[S]:
        """The objects that this job holds, or that this owner controls."""

    def has(self, resource: Resource) -> bool:
        """Whether the cluster has this type of object."""

    def shares_grant(self, job: Object) -> bool:
        """Whether the job's owner runs it under the owner's grant."""

    def outermost_job(self, owned: Meta) -> Object | None:
        """The job whose grant its owners say that it shares."""

    def faults_of_siblings(self, namespace: str, owner: str) -> Sequence[NodeFault]:
        """What has lately befallen the pods of this owner, each of which was a job. The latest is last."""

    def reservations(self) -> Sequence[Reservation]: ...

    def quota_tree(self) -> Tree | None: ...

    def idle_for(self, job: str) -> Idleness | None:
        """Given once the job's GPUs have been idle for its queue's `idleTimeout`."""

    def predecessors(self, namespace: str, kind: str, name: str) -> Sequence[Predecessor] | None:
        """The jobs so called or, if there is none, the latest in history. None while that is being read."""

    def inventory(self) -> Inventory: ...

    def node(self, name: str) -> Node | None: ...

    def response(self, request: PodRequest) -> PodResponse | None: ...

    def secret(self) -> str:
        """A new random token."""

    def ssh_key(self) -> SshKey:
        """A new one."""
