"""Pods that will not go: most often because their node is dead, and so never confirms that they have."""

from collections.abc import Iterator

from gangline.lifecycle.gang import Gang
from gangline.lifecycle.pod_sets import PodIdentity
from gangline.lifecycle.record import Wait
from gangline.model.actions import Delete, Update
from gangline.model.pods import Pod
from gangline.model.resources import POD

STUCK_AFTER = 60
"""Seconds past its grace period."""


def stuck_at(pod: Pod, now: float) -> float:
    deadline = pod.metadata.deletion_timestamp
    return (deadline.timestamp() if deadline else now) + STUCK_AFTER


def force_deletion(pod: Pod) -> Iterator[Update | Delete]:
    """As Kubernetes does for a node that is out of service. A finalizer's holder may await a last phase."""
    if pod.metadata.finalizers and not pod.ended:
        yield Update(POD, pod.metadata, {"status": {"phase": "Failed"}}, subresource="status")
    elif pod.metadata.deletion_grace_period_seconds:
        yield Delete(POD, pod.metadata, grace=0)


def on_dead_nodes(gang: Gang) -> list[Pod]:
    """Those that have lost their slot, and for all that is known still run."""
    return [pod for pod in gang.leftovers() if gang.on_dead_node(pod)]


def holding_names(gang: Gang) -> list[Pod]:
    """Those that are past their time, and without whose names the gang cannot be whole."""
    stuck = [pod for pod, _ in gang.without_slots() if stuck_at(pod, gang.now) <= gang.now]
    makers = ((spec.maker, spec.min_count) for spec in gang.specs() if stuck and spec.maker)
    names = {maker.name(PodIdentity(index, 0, 0)) for maker, count in makers for index in range(count)}
    return [pod for pod in stuck if pod.name in names]


def awaits_force(gang: Gang, pod: Pod) -> bool:
    return gang.job.world.settings.force_delete and gang.on_dead_node(pod) and any(force_deletion(pod))


def wait_for(gang: Gang) -> Wait | None:
    """What holds up the job's next attempt for as long as it takes."""
    if not (pod := min(on_dead_nodes(gang) or holding_names(gang), key=lambda pod: pod.name, default=None)):
        return None
    return Wait("NodeLost" if _may_still_run(gang, pod) else "PodStuck", account(gang, pod))


def account(gang: Gang, pod: Pod) -> str:
    node, meta = pod.spec.node_name, pod.metadata
    by_hand = f"`kubectl delete pod {pod.name} --namespace {meta.namespace} --force`"
    if not _may_still_run(gang, pod):
        finalizer = meta.finalizers and f"It has the finalizer {meta.finalizers[0]}."
        remedy = finalizer or f"Once it has stopped, run {by_hand}."
        return f"Pod {pod.name} on node {node} does not go, and its name is needed. {remedy}"
    lost = f"Pod {pod.name} was lost with node {node}, which is not ready."
    if gang.job.world.settings.force_delete:
        return f"{lost} Gangline deletes such a pod by force, {STUCK_AFTER} s past its grace period."
    remedy = f"Once the machine is off, delete the node or run {by_hand}."
    return f"{lost} It keeps its room, since it may still run. {remedy}"


def _may_still_run(gang: Gang, pod: Pod) -> bool:
    return gang.on_dead_node(pod) and not pod.ended
