"""Making a service's clusters, changing in place what can be, and retiring them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec

from gangline.kinds.ray.api import MOST_REPLICAS, RAY_CLUSTER
from gangline.kinds.ray.layout import GROUP_LABEL, SERVE_SERVICE, origin_labels
from gangline.kinds.ray.serving.api import WHOLE
from gangline.kinds.ray.serving.serve import NEXT_CONFIG, Config, config_in
from gangline.kinds.ray.serving.service import Cluster, Service, stamp
from gangline.model.actions import Create, Delete, Effect, RequeueAt, Update
from gangline.model.keys import SUSPEND, UPGRADE
from gangline.model.names import digest, inherited
from gangline.model.objects import Manifest, at, seconds_of, timestamp
from gangline.queues.api import PRIORITY_LABEL, QUEUE_LABEL

_DIGEST = "gangline.dev/spec-digest"
"""Of what the service last wrote in place. Until that changes, edits to the cluster itself are left."""
_MINIMUMS = "gangline.dev/min-replicas"
"""Each group's by the spec, while an upgrade has given the cluster others."""
_RETIRED = "gangline.dev/retired"

_Counts = Mapping[str, int]


def new_cluster(service: Service, name: str) -> Create:
    job, capacity = service.job, service.status.pending.capacity
    capacity = WHOLE if capacity is None else capacity
    spec = {key: value for key, value in _config(service).items() if key not in ("suspend", "managedBy")}
    given = spec.get("workerGroupSpecs", [])
    changes, annotations = _in_place(service, None, given, _minimums(given), capacity)
    own = {
        key: value for key, value in inherited(job.meta.annotations).items() if key not in (SUSPEND, UPGRADE)
    }
    annotations |= stamp(service.spec.ray_cluster_config)
    annotations[NEXT_CONFIG] = Config(config_in(service.spec.serve_config), capacity).encode()
    metadata = {"labels": inherited(job.meta.labels), "annotations": own | annotations}
    body = {"metadata": metadata, "spec": {**spec, "workerGroupSpecs": changes}}
    return job.create(RAY_CLUSTER, name, body, origin_labels(job))


def fit(service: Service, cluster: Cluster) -> Iterator[Update]:
    """One that the spec no longer describes keeps its own groups, and changes only with its capacity."""
    own, follows = cluster.layout.job.object.spec(dict), service.describes(cluster)
    source = _config(service) if follows else own
    given = source.get("workerGroupSpecs") or []
    minimums = _minimums(given) | ({} if follows else _stored_minimums(cluster))
    groups, annotations = _in_place(service, cluster, given, minimums, service.capacity_of(cluster))
    if cluster.is_stamped and annotations[_DIGEST] == cluster.meta.annotations.get(_DIGEST):
        return
    if follows or not cluster.is_stamped:
        annotations |= stamp(service.spec.ray_cluster_config if follows else cluster.layout.spec)
    tolerations = at(source, ("headGroupSpec", "template", "spec", "tolerations"))
    spec = {"workerGroupSpecs": groups, "headGroupSpec": {"template": {"spec": {"tolerations": tolerations}}}}
    yield Update(
        RAY_CLUSTER,
        cluster.meta,
        {"metadata": {"labels": _terms(service), "annotations": annotations}, "spec": spec},
    )


def _in_place(
    service: Service, cluster: Cluster | None, given: list[Manifest], minimums: _Counts, capacity: int
) -> tuple[list[Manifest], dict[str, str]]:
    """Its groups, and the annotations that go with them. `replicas` is the autoscaler's, where one runs."""
    spec = cluster.layout.spec if cluster else service.spec.ray_cluster_config
    groups, annotations = given, {SERVE_SERVICE: "true"} if service.gateway else {}
    if spec.enable_in_tree_autoscaling:
        grown = grown_to(service) if cluster is not service.active or not cluster else {}
        groups = [
            _bounded(each, max(math.ceil(minimums[name] * capacity / WHOLE), grown.get(name, 0)))
            for each in given
            for name in [each["groupName"]]
        ]
        annotations[_MINIMUMS] = msgspec.json.encode(minimums).decode()
    follows = not cluster or service.describes(cluster)
    head = at(_config(service), ("headGroupSpec", "template", "spec", "tolerations")) if follows else None
    written = groups if follows else _minimums(groups)
    annotations[_DIGEST] = digest(written, head, _terms(service), annotations)
    if spec.enable_in_tree_autoscaling:
        own = cluster.layout.job.object.spec(dict).get("workerGroupSpecs") or () if cluster else ()
        scaled = {each["groupName"]: each for each in own}
        groups = [_scaled(each, scaled.get(each["groupName"]), capacity) for each in groups]
    return groups, annotations


def _bounded(group: Manifest, least: int) -> Manifest:
    unscaled = {key: value for key, value in group.items() if key != "scaleStrategy"}
    return {**unscaled, "minReplicas": min(least, group.get("maxReplicas", MOST_REPLICAS))}


def _scaled(group: Manifest, stored: Manifest | None, capacity: int) -> Manifest:
    replicas = (stored or (group if capacity == WHOLE else {})).get("replicas", 0)
    strategy = {key: value for key, value in (stored or {}).items() if key == "scaleStrategy"}
    return {**group, **strategy, "replicas": max(replicas, group["minReplicas"])}


def grown_to(service: Service) -> _Counts:
    """The replicas that the pending cluster must have, to take all the active one's traffic at once."""
    active, pending = service.active, service.pending
    if not active or not active.layout.spec.enable_in_tree_autoscaling:
        return {}
    if service.gateway and not service.stops_first:
        return {}
    if pending and pending.record and (pending.has_room or pending.record.asking.nominated):
        return {each.group_name: each.min_replicas for each in pending.layout.spec.worker_group_specs}
    placed = (each.metadata for each in active.pods if each.spec.node_name and not each.metadata.terminating)
    pods = Counter(each.labels.get(GROUP_LABEL) for each in placed)
    groups = active.layout.spec.worker_group_specs
    return {each.group_name: pods[each.group_name] // max(each.num_of_hosts, 1) for each in groups}


def retire(service: Service, traffic_has_moved: bool) -> Iterator[Effect]:
    """A cluster that has served gets time to finish its requests, from when no new ones are sent to it."""
    active, now = service.active, service.job.world.now
    named, delay = (
        (service.status.active.name, service.status.pending.name),
        service.spec.ray_cluster_deletion_delay_seconds,
    )
    for cluster in (each for each in service.clusters.values() if each.name not in named):
        has_served = active and (
            cluster.meta.created <= active.meta.created or cluster.layout.flag(SERVE_SERVICE)
        )
        if not (has_served and cluster.pods):
            yield Delete(RAY_CLUSTER, cluster.meta)
        elif not (since := _retired_at(cluster)):
            patch = {"metadata": {"annotations": {_RETIRED: timestamp(math.ceil(now))}}}
            yield from [Update(RAY_CLUSTER, cluster.meta, patch)] if traffic_has_moved else ()
        elif now < since + delay:
            yield RequeueAt(since + delay)
        else:
            yield Delete(RAY_CLUSTER, cluster.meta)


def _retired_at(cluster: Cluster) -> float:
    try:
        return seconds_of(cluster.meta.annotations[_RETIRED])
    except (KeyError, ValueError):
        return 0


def _config(service: Service) -> Manifest:
    config: Manifest = service.job.object.spec(dict)["rayClusterConfig"]
    return config


def _terms(service: Service) -> dict[str, str | None]:
    return {key: service.job.meta.labels.get(key) for key in (QUEUE_LABEL, PRIORITY_LABEL)}


def _minimums(groups: list[Manifest]) -> dict[str, int]:
    return {each["groupName"]: each.get("minReplicas", 0) for each in groups}


def _stored_minimums(cluster: Cluster) -> dict[str, int]:
    try:
        return msgspec.json.decode(cluster.meta.annotations[_MINIMUMS], type=dict[str, int])
    except (KeyError, msgspec.DecodeError):
        return {}
