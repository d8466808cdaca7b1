"""Making a service's clusters, changing in place what can be, and retiring them."""

import math
from collections.abc import Iterator

import msgspec

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.ray.layout import SERVE_SERVICE, origin_labels
from gangline.kinds.ray.serving.serve import NEXT_CONFIG, Config, config_in
from gangline.kinds.ray.serving.service import Cluster, Service, stamp
from gangline.kinds.ray.serving.sizes import as_scaled, bounded, minimums_of
from gangline.kinds.timers import passed
from gangline.model.actions import Create, Delete, Effect, Update
from gangline.model.keys import AFTER, READY_TIMEOUT, SPEC_DIGEST, SUSPEND, UPGRADE, is_suspended
from gangline.model.names import digest, inherited
from gangline.model.objects import Manifest, seconds_of, timestamp, without_nulls
from gangline.model.templates import merged_over
from gangline.queues.api import PRIORITY_LABEL, QUEUE_LABEL, TIME_LIMIT_LABEL

_MINIMUMS = "gangline.dev/min-replicas"
"""Each group's `minReplicas` by the service's spec, since an upgrade gives the cluster others."""
_RETIRED = "gangline.dev/retired"

_LABELS = QUEUE_LABEL, PRIORITY_LABEL, TIME_LIMIT_LABEL
_ANNOTATIONS = READY_TIMEOUT, AFTER
"""A service's terms, which its clusters follow."""


def new_cluster(service: Service, name: str) -> Create:
    job, config = service.job, Config(config_in(service.spec.serve_config), service.capacity_of(None))
    spec = {key: value for key, value in _config(service).items() if key not in ("suspend", "managedBy")}
    own = {
        key: value for key, value in inherited(job.meta.annotations).items() if key not in (SUSPEND, UPGRADE)
    }
    metadata = {"labels": inherited(job.meta.labels), "annotations": own | {NEXT_CONFIG: config.encode()}}
    body = without_nulls(merged_over({"metadata": metadata}, _in_place(service, None)))
    body["spec"] = {**spec, "workerGroupSpecs": body["spec"]["workerGroupSpecs"]}
    return job.create(RAY_CLUSTER, name, body, origin_labels(job))


def update_in_place(service: Service, cluster: Cluster) -> Iterator[Update]:
    patch = _in_place(service, cluster)
    wanted = patch["metadata"]["annotations"][SPEC_DIGEST]
    if not cluster.is_stamped or cluster.meta.annotations.get(SPEC_DIGEST) != wanted:
        yield Update(RAY_CLUSTER, cluster.meta, patch)


def _in_place(service: Service, cluster: Cluster | None) -> Manifest:
    """All that can change in a cluster that runs. One that the spec has left behind keeps its own groups."""
    meta, behind = service.job.meta, cluster if cluster and not service.describes(cluster) else None
    source = behind.layout.job.object.spec(dict) if behind else _config(service)
    typed = behind.layout.spec if behind else service.spec.ray_cluster_config
    groups, head = source.get("workerGroupSpecs") or [], source["headGroupSpec"]["template"]["spec"]
    labels = {key: meta.labels.get(key) for key in _LABELS}
    annotations = {key: meta.annotations.get(key) for key in _ANNOTATIONS}
    annotations |= {SERVE_SERVICE: "true"} if service.gateway else {}
    annotations |= {} if behind and behind.is_stamped else stamp(typed)
    if typed.enable_in_tree_autoscaling:
        minimums = minimums_of(groups) | (_stored_minimums(behind) if behind else {})
        annotations[_MINIMUMS] = msgspec.json.encode(minimums).decode()
        groups = bounded(service, cluster, groups, minimums)
    placing = {key: head.get(key) for key in ("tolerations", "schedulingGates")}
    annotations[SPEC_DIGEST] = digest(minimums_of(groups) if behind else groups, placing, labels, annotations)
    groups = as_scaled(service, cluster, groups) if typed.enable_in_tree_autoscaling else groups
    spec = {"workerGroupSpecs": groups, "headGroupSpec": {"template": {"spec": placing}}}
    return {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}


def retire(service: Service, traffic_has_moved: bool) -> Iterator[Effect]:
    """A cluster that has served gets time to finish its requests, from when no new ones are sent to it."""
    active, now = service.active, service.job.world.now
    named = service.status.active.name, service.status.pending.name
    delay = service.spec.ray_cluster_deletion_delay_seconds
    for cluster in (each for each in service.clusters.values() if each.name not in named):
        has_served = active and (
            cluster.meta.created <= active.meta.created or cluster.layout.flag(SERVE_SERVICE)
        )
        if not (has_served and cluster.pods):
            yield from _remove(service, cluster)
        elif not (since := _retired_at(cluster)):
            patch = {"metadata": {"annotations": {_RETIRED: timestamp(math.ceil(now))}}}
            yield from [Update(RAY_CLUSTER, cluster.meta, patch)] if traffic_has_moved else ()
        elif (yield from passed(now, since + delay)):
            yield from _remove(service, cluster)


def _remove(service: Service, cluster: Cluster) -> Iterator[Effect]:
    """Under stop-first it releases its room first: a deleted job's grant lingers, and would seem to stay."""
    if not (service.stops_first and cluster.has_room):
        yield Delete(RAY_CLUSTER, cluster.meta)
    elif not is_suspended(cluster.meta):
        yield Update(RAY_CLUSTER, cluster.meta, {"metadata": {"annotations": {SUSPEND: "true"}}})


def _retired_at(cluster: Cluster) -> float:
    try:
        return seconds_of(cluster.meta.annotations[_RETIRED])
    except (KeyError, ValueError):
        return 0


def _config(service: Service) -> Manifest:
    config: Manifest = service.job.object.spec(dict)["rayClusterConfig"]
    return config


def _stored_minimums(cluster: Cluster) -> dict[str, int]:
    try:
        return msgspec.json.decode(cluster.meta.annotations[_MINIMUMS], type=dict[str, int])
    except (KeyError, msgspec.DecodeError):
        return {}
