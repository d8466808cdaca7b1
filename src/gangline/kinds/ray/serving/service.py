"""One service as it is observed: its spec, its stored status, and the clusters that this names."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

from msgspec.structs import replace

from gangline.kinds.ownership import pods_controlled_by
from gangline.kinds.ray.api import RAY_CLUSTER, ClusterSpec
from gangline.kinds.ray.layout import GROUP_LABEL, NODE_TYPE_LABEL, SERVE_LABEL, Layout
from gangline.kinds.ray.pods import HASHED_BY, spec_hash
from gangline.kinds.ray.serving import api
from gangline.kinds.ray.serving.api import WHOLE, ServiceSpec, ServiceStatus, Side, Strategy, UpgradeOptions
from gangline.kinds.ray.serving.succession import stops_first
from gangline.lifecycle.job import Job
from gangline.model.objects import Object, at
from gangline.model.pods import Pod

CONFIG_PATH = "spec.rayClusterConfig"
_HASH = "ray.io/hash-without-replicas-and-workers-to-delete"
_GROUPS = "ray.io/num-worker-groups"


def stamp(spec: ClusterSpec) -> dict[str, str]:
    """The annotations by which a cluster is known to be made from this spec."""
    return {_HASH: spec_hash(spec), _GROUPS: str(len(spec.worker_group_specs)), **HASHED_BY}


class Cluster:
    """One of a service's RayClusters, with its record and its pods that have not ended."""

    def __init__(self, service: Job, stored: Object) -> None:
        self.meta, self.name = stored.metadata, stored.metadata.name
        self.layout = Layout.of(Job.of(RAY_CLUSTER, stored, service.world))
        self.record = service.record_of(RAY_CLUSTER, stored)
        self.pods = [each for each in pods_controlled_by(self.meta.uid, service.world) if not each.ended]

    @property
    def is_stamped(self) -> bool:
        """Another operator's digest cannot be compared with ours."""
        return HASHED_BY.items() <= self.meta.annotations.items()

    @property
    def has_room(self) -> bool:
        return bool(self.record and self.record.grant)

    @property
    def is_whole(self) -> bool:
        """Whether it has started, and each group's minimum runs, which an incremental upgrade raises."""
        running = self.replicas(lambda pod: pod.all_running)
        groups = (each for each in self.layout.spec.worker_group_specs if not each.suspend)
        enough = all(running[each.group_name] >= each.min_replicas for each in groups)
        return bool(self.record and self.record.started) and enough

    def replicas(self, counts: Callable[[Pod], object]) -> dict[str, int]:
        pods = Counter(each.metadata.labels.get(GROUP_LABEL) for each in self.pods if counts(each))
        groups = self.layout.spec.worker_group_specs
        return {each.group_name: pods[each.group_name] // max(each.num_of_hosts, 1) for each in groups}

    @property
    def head(self) -> Pod | None:
        heads = (each for each in self.pods if each.metadata.labels.get(NODE_TYPE_LABEL) == "head")
        return next((each for each in heads if not each.metadata.terminating), None)

    @property
    def endpoints(self) -> list[Pod]:
        return [each for each in self.pods if each.ready and each.metadata.labels.get(SERVE_LABEL) == "true"]


class Service:
    def __init__(self, job: Job, status: ServiceStatus | None = None) -> None:
        self.job = job
        self.spec = job.object.spec(ServiceSpec)
        self.status = status or job.object.status(ServiceStatus)
        self.stops_first = stops_first(job.meta)

    @cached_property
    def clusters(self) -> dict[str, Cluster]:
        """All that are not being deleted, the retired too."""
        own = (
            each for each in self.job.owned(RAY_CLUSTER) if each.metadata.namespace == self.job.meta.namespace
        )
        return {each.metadata.name: Cluster(self.job, each) for each in own if not each.metadata.terminating}

    @property
    def active(self) -> Cluster | None:
        return self.clusters.get(self.status.active.name)

    @property
    def pending(self) -> Cluster | None:
        return self.clusters.get(self.status.pending.name)

    def with_sides(self, active: Side, pending: Side) -> "Service":
        changed = Service(self.job, replace(self.status, active=active, pending=pending))
        changed.clusters = self.clusters
        return changed

    @property
    def upgrades(self) -> bool:
        return self.spec.upgrade_strategy.type is not Strategy.NONE

    @cached_property
    def gateway(self) -> UpgradeOptions | None:
        """Given if its traffic comes through a Gateway."""
        strategy = self.spec.upgrade_strategy
        asked = strategy.type is Strategy.INCREMENTAL
        installed = asked and all(map(self.job.world.has, (api.GATEWAY, api.HTTP_ROUTE)))
        return strategy.cluster_upgrade_options if installed else None

    @property
    def steps(self) -> UpgradeOptions | None:
        """Given if an upgrade is taken a little at a time."""
        return self.gateway if self.active and not self.stops_first else None

    def capacity_of(self, cluster: Cluster | None) -> int:
        """None stands for the pending one, before it is made."""
        side = self.status.active if cluster and cluster is self.active else self.status.pending
        return WHOLE if side.capacity is None else side.capacity

    def describes(self, cluster: Cluster) -> bool:
        """Whether its spec differs from that cluster's in nothing that takes a new one."""
        config, stamps = self.spec.ray_cluster_config, cluster.meta.annotations
        if not cluster.is_stamped:  # The last operator gave the newest cluster the spec as it last saw it.
            is_newest = cluster.name == (self.status.pending.name or self.status.active.name)
            images = _images(cluster.layout.spec)
            return is_newest and _images(config)[: len(images)] == images
        groups = stamps.get(_GROUPS, "")[:9]
        first = config.worker_group_specs[: int(groups) if groups.isdecimal() else None]
        return stamps.get(_HASH) == spec_hash(replace(config, worker_group_specs=first))


def _images(spec: ClusterSpec) -> list[object]:
    groups = spec.head_group_spec, *spec.worker_group_specs
    return [at(each.template, ("spec", "containers", 0, "image")) for each in groups]
