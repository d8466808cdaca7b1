"""A RayCluster's status. It keeps to upstream's fields, which are all that upstream's CRD stores."""

from collections.abc import Iterator

from gangline.kinds.ray.api import MOST_REPLICAS, Group, WorkerGroup
from gangline.kinds.ray.layout import HEAD, NODE_TYPE_LABEL, Layout, pod_set_name
from gangline.kinds.ray.validation import ignored_fields
from gangline.lifecycle import node_faults
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.model.actions import Create, Delete
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, timestamp
from gangline.model.pods import Pod
from gangline.model.quantities import CPU, MEMORY, amounts, gpu_count, quantity, times, total
from gangline.model.resources import POD, SERVICE
from gangline.model.statuses import (
    SUPPORTED,
    NewCondition,
    stamped,
    unsupported,
    with_condition,
    without_empty,
)

_PROVISIONED = "RayClusterProvisioned"


def is_ready(cluster: Layout, gang: Gang) -> bool:
    """Whether all its pods are ready or, if it autoscales, all that it cannot do without."""

    def ready(role: str) -> int:
        return sum(each.ready for each in gang.slots(role))

    autoscaled = cluster.spec.enable_in_tree_autoscaling
    groups = cluster.spec.worker_group_specs
    enough = (ready(pod_set_name(each)) >= each.pods(0 if autoscaled else each.replicas) for each in groups)
    return gang.granted and ready(HEAD) == 1 and all(enough)


def observed(cluster: Layout, gang: Gang) -> Manifest:
    job, groups = cluster.job, cluster.spec.worker_group_specs
    old, now = job.object.status(dict), job.world.now
    head = next((each.pod for each in gang.slots(HEAD)), None)
    workers = [each.pod for group in groups for each in gang.slots(pod_set_name(group)) if each.pod]
    ready, empty = is_ready(cluster, gang), not job.pods(cluster.all_pods)
    state = "suspended" if cluster.spec.suspend and empty else "ready" if ready else ""
    conditions = stamped(old, now, _conditions(cluster, gang, head, ready, empty))
    entered = {state: timestamp(now)} if state and state != old.get("state") else {}
    troubles = (each["message"] for each in conditions if each["type"] == "ReplicaFailure")
    status = {
        "state": state,
        "reason": next(troubles, gang.record.wait.message if gang.record.wait else ""),
        "conditions": conditions,
        "stateTransitionTimes": {**old.get("stateTransitionTimes", {}), **entered},
        "desiredWorkerReplicas": sum(each.pods(each.replicas) for each in groups),
        "minWorkerReplicas": sum(each.pods(0) for each in groups),
        "maxWorkerReplicas": min(sum(each.pods(MOST_REPLICAS) for each in groups), MOST_REPLICAS),
        "availableWorkerReplicas": sum(each.running for each in workers),
        "readyWorkerReplicas": sum(each.ready for each in workers),
        **_desired(cluster),
        **_addresses(cluster, head),
    }
    return _dated(job, without_empty(status))


def rejected(job: Job, error: Invalid) -> Manifest:
    refusal = SUPPORTED, False, "InvalidRayClusterSpec", str(error)
    status = with_condition(job.object.status(dict), job.world.now, refusal)
    # Its pods are no longer looked after, so nothing can be said of their readiness.
    status.pop("state", None)
    return _dated(job, {**status, "reason": str(error)})


def _dated(job: Job, status: Manifest) -> Manifest:
    old = job.object.status(dict)
    status |= {"observedGeneration": job.meta.generation, "lastUpdateTime": old.get("lastUpdateTime")}
    return status if status == old else {**status, "lastUpdateTime": timestamp(job.world.now)}


def _conditions(
    cluster: Layout, gang: Gang, head: Pod | None, ready: bool, empty: bool
) -> Iterator[NewCondition]:
    job, suspend, wait = cluster.job, cluster.spec.suspend, gang.record.wait
    if head is None:
        yield "HeadPodReady", False, "HeadPodNotFound", ""
    elif head.ready:
        yield "HeadPodReady", True, "HeadPodRunningAndReady", ""
    else:
        reason, message = head.trouble()
        yield "HeadPodReady", False, reason if reason.isalnum() else "Unknown", message
    before = any(
        each["type"] == _PROVISIONED and each["status"] == "True"
        for each in job.object.status(dict).get("conditions", ())
    )
    provisioned = ready or (before and gang.granted)
    yield (
        _PROVISIONED,
        provisioned,
        "AllPodRunningAndReadyFirstTime" if provisioned else "RayClusterPodsProvisioning",
        "",
    )
    yield "RayClusterSuspending", suspend and not empty, "RayClusterSuspending", ""
    yield "RayClusterSuspended", suspend and empty, "RayClusterSuspended", ""
    if gang.granted or wait:
        yield "Admitted", gang.granted, wait.reason if wait else "Admitted", wait.message if wait else ""
    for rejection in job.world.rejections[:1]:
        match rejection.action:
            case Create(resource, manifest) if resource == POD:
                reason = f"FailedCreate{manifest['metadata']['labels'].get(NODE_TYPE_LABEL, '').title()}Pod"
            case Delete(resource, seen) if resource == POD:
                reason = f"FailedDelete{seen.labels.get(NODE_TYPE_LABEL, '').title()}Pod"
            case _:
                reason = "FailedCreate"
        yield (
            "ReplicaFailure",
            True,
            reason,
            wait.message if wait and rejection.message in wait.message else rejection.message,
        )
    if fault := node_faults.latest(gang.record):
        yield "NodeFault", True, fault.fault, fault.message
    yield from unsupported(ignored_fields(cluster))


def _desired(cluster: Layout) -> dict[str, str]:
    def of(group: Group) -> dict[str, int]:
        sizes = (each.get("resources") or {} for each in group.template["spec"]["containers"])
        pod = total(amounts({**(each.get("limits") or {}), **(each.get("requests") or {})}) for each in sizes)
        return times(pod, group.pods(group.replicas) if isinstance(group, WorkerGroup) else 1)

    sums = total(of(group) for _, group in cluster.groups())
    return {
        "desiredCPU": quantity(CPU, sums.get(CPU, 0)),
        "desiredMemory": quantity(MEMORY, sums.get(MEMORY, 0)),
        "desiredGPU": str(gpu_count(sums)),
        "desiredTPU": str(sums.get("google.com/tpu", 0)),
    }


def _addresses(cluster: Layout, head: Pod | None) -> Manifest:
    service = cluster.job.child(SERVICE, cluster.head_service)
    spec = service.spec(dict) if service else {}
    pod_ip = head.status.pod_ip if head else ""
    found = {
        "podName": head and head.name,
        "podIP": pod_ip,
        "serviceName": cluster.head_service,
        "serviceIP": pod_ip if spec.get("clusterIP") == "None" else spec.get("clusterIP"),
    }
    return {
        "head": without_empty(found),
        "endpoints": {
            each["name"]: str(each.get("nodePort") or each.get("targetPort"))
            for each in spec.get("ports", ())
            if "name" in each
        },
    }
