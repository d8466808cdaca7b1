"""How large an autoscaled cluster must be while it has only a share, or is about to take over."""

import math
from collections.abc import Mapping

from gangline.kinds.ray.api import MOST_REPLICAS
from gangline.kinds.ray.serving.api import WHOLE
from gangline.kinds.ray.serving.service import Cluster, Service
from gangline.model.objects import Manifest

Replicas = Mapping[str, int]
"""By group."""


def minimums_of(groups: list[Manifest]) -> dict[str, int]:
    return {each["groupName"]: each.get("minReplicas", 0) for each in groups}


def bounded(
    service: Service, cluster: Cluster | None, groups: list[Manifest], minimums: Replicas
) -> list[Manifest]:
    """The groups, with the `minReplicas` that these come to for this cluster now."""
    share = service.capacity_of(cluster) / WHOLE
    grown = {} if cluster and cluster is service.active else grown_to(service)

    def least(group: Manifest) -> int:
        name, most = group["groupName"], group.get("maxReplicas", MOST_REPLICAS)
        return int(min(max(math.ceil(round(minimums[name] * share, 2)), grown.get(name, 0)), most))

    return [{**each, "minReplicas": least(each)} for each in groups]


def as_scaled(service: Service, cluster: Cluster | None, groups: list[Manifest]) -> list[Manifest]:
    """The groups, keeping the `replicas` and `scaleStrategy` that the cluster's autoscaler has written."""
    stored = cluster.layout.job.object.spec(dict).get("workerGroupSpecs") or () if cluster else ()
    by_name, is_whole = {each["groupName"]: each for each in stored}, service.capacity_of(cluster) == WHOLE

    def scaled(group: Manifest) -> Manifest:
        present = by_name.get(group["groupName"], group if is_whole else {})
        strategy = {"scaleStrategy": present.get("scaleStrategy") or {}}
        return {**group, **strategy, "replicas": max(present.get("replicas", 0), group["minReplicas"])}

    return list(map(scaled, groups))


def grown_to(service: Service) -> Replicas:
    """What the pending cluster must have, to take all the active one's traffic at once."""
    active, pending = service.active, service.pending
    if not active or not active.layout.spec.enable_in_tree_autoscaling or service.steps:
        return {}
    if pending and pending.record and (pending.has_room or pending.record.asking.nominated):
        return {each.group_name: each.min_replicas for each in pending.layout.spec.worker_group_specs}
    grown = active.replicas(lambda pod: pod.spec.node_name and not pod.metadata.terminating)
    names = [each.group_name for each in service.spec.ray_cluster_config.worker_group_specs]
    # A group that has gone is taken to be renamed, if one has come.
    gone, come = (each for each in grown if each not in names), (each for each in names if each not in grown)
    return grown | {new: grown[old] for old, new in zip(gone, come, strict=False)}
