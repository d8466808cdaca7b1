"""MultiKueue's objects, which name the clusters that a queue's jobs are sent to."""

from typing import Annotated, Literal

from msgspec import Meta

from gangline.model.definition import AGE, Definition, default
from gangline.model.objects import Manifest, Wire
from gangline.model.resources import Resource
from gangline.queues.checks import ACTIVE, GROUP

WORKER = Resource(GROUP, "v1beta2", "MultiKueueCluster", "multikueueclusters", namespaced=False)
WORKER_LIST = Resource(GROUP, "v1beta2", "MultiKueueConfig", "multikueueconfigs", namespaced=False)
COPY_OF = "gangline.dev/copy-of"
"""On a worker: the UID of the manager's job."""
GPUS = "gangline.dev/gpus"
"""On a MultiKueueCluster, as FREE/ALL."""
LOOKUP = Resource("gangline.dev", "v1", "Lookup", "lookups")


class _KubeConfig(Wire, frozen=True):
    location: str
    location_type: Annotated[Literal["Secret", "Path"], default("Secret")] = "Secret"


class ClusterSource(Wire, frozen=True):
    kube_config: _KubeConfig | None = None
    cluster_profile_ref: Manifest | None = None


class WorkerSpec(ClusterSource, frozen=True):
    """In `v1beta1`, the source's fields are the spec's own."""

    cluster_source: ClusterSource | None = None


class WorkerListSpec(Wire, frozen=True):
    clusters: Annotated[tuple[str, ...], Meta(min_length=1, max_length=20)] = ()
    quota_management: Literal["Manual", "Automated"] | None = None


class LookupSpec(Wire, frozen=True):
    """A tenant's question about a job that has been sent away. Only the controller can reach the workers."""

    job: str
    """Its UID."""
    pod: str = ""
    """Given to read that pod's log."""
    container: str = ""
    previous: bool = False
    tail: Annotated[int, Meta(ge=0)] | None = None
    offset: Annotated[int, Meta(ge=0)] = 0
    """How many bytes of the log have been read."""
    wait: bool = False
    """Whether to wait a little for news, if there is none."""
    seen: str = ""
    """The `digest` of the last answer about its pods."""


class Prospect(Wire, frozen=True):
    """When a cluster to which a job is offered expects to start it."""

    cluster: str
    expected: float | None = None
    latest: float | None = None


class LookupStatus(Wire, frozen=True):
    answered: bool = False
    problem: str = ""
    prospects: tuple[Prospect, ...] = ()
    record: str = ""
    """The copy's record, as the worker keeps it."""
    pods: str = "[]"
    """As JSON, and only what Gangline reads of them."""
    digest: str = ""
    log: bytes = b""
    offset: int = 0
    more: bool = False
    """Whether the log has more already."""
    ended: bool = False

    @property
    def pause(self) -> float:
        """Seconds until the next look at a log. Each reads all of it, so a long one is read seldom."""
        return 0 if self.more else min(self.offset / 2**20, 10)


DEFINITIONS = (
    Definition(
        WORKER, {"spec": WorkerSpec, "status": Manifest}, ("v1beta1",), ("mkc",), columns=(ACTIVE, AGE)
    ),
    Definition(WORKER_LIST, {"spec": WorkerListSpec}, ("v1beta1",), ("mkconf",)),
    Definition(LOOKUP, {"spec": LookupSpec, "status": Manifest}, columns=(AGE,)),
)
