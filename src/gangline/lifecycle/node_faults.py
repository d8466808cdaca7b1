"""What has gone wrong with a job's pods on their nodes: noting it, telling it, and keeping away from it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gangline.lifecycle import stuck_pods
from gangline.lifecycle.backoff import pause_after
from gangline.lifecycle.commands import Blame, EndTry, Replace, Step
from gangline.lifecycle.gang import Gang, Slot
from gangline.lifecycle.record import Fault, NodeFault, Record, Wait
from gangline.lifecycle.terms import Terms
from gangline.model.actions import RequeueAt
from gangline.model.pod_failures import Failure, any_failure
from gangline.model.pod_statuses import FailedMount
from gangline.model.pods import Pod
from gangline.model.resources import EVENT
from gangline.scheduling import Ask

POD_FAILED = "PodFailed"
_AVOIDED_FOR = 24 * 3600
_EXCLUDED_FOR = 1800
_TOLD_ELSEWHERE = (Fault.FAILED_FIRST, Fault.NEVER_STARTED)


def notice(gang: Gang, terms: Terms) -> Step:
    """What a pod's status says of its node, whatever its kind then makes of the pod."""
    ended = []
    for slot in gang.slots():
        if not (pod := slot.pod) or slot.done:
            continue
        if pod.rejected:
            said = f"{pod.status.reason}: {pod.status.message}".strip(": ")
            yield Blame(pod, Fault.REJECTED, f"Node {pod.spec.node_name} rejected pod {pod.name}: {said}")
        elif slot.spec.external and pod.status.phase == "Failed" and not slot.lost:
            ended.append((any_failure(pod) or Failure(pod, None, killed=True), slot))
    # Only the first is blamed. Its controller's next pod would take over the slot, and so the node.
    for failure, slot in sorted(ended, key=lambda pair: pair[0].order):
        if slot.spec.retried:
            yield EndTry.after(failure)
        yield from (failed(failure.pod), Replace([slot]))


def failed(pod: Pod) -> Blame:
    return Blame(pod, Fault.FAILED_FIRST, f"On node {pod.spec.node_name}, {pod.account()}.")


def late(slots: Sequence[Slot]) -> Iterator[Blame]:
    """For slots that were not ready in time. A pod that runs may only have waited for another."""
    for pod in (slot.pod for slot in slots if slot.pod and slot.pod.spec.node_name):
        if not pod.started:
            yield replace(failed(pod), fault=Fault.NEVER_STARTED)
        elif pod.troubled:
            yield failed(pod)


def _known(gang: Gang) -> Sequence[NodeFault]:
    """Its siblings' and then its own: a pod's replacement is a new job, and must not repeat its steps."""
    record, job = gang.record, gang.job
    inherited = job.world.faults_of_siblings(job.meta.namespace, record.owner) if record.owner else ()
    return tuple(dict.fromkeys((*inherited, *record.node_faults))) if inherited else record.node_faults


def siblings_pause(gang: Gang) -> float:
    """Until when such a replacement waits, so that a node's rejections do not come in a flood."""
    faults = _known(gang) if gang.record.owner else ()
    if not (times := [each.at for each in faults if each.fault is Fault.REJECTED]):
        return 0
    recent = sum(at > times[-1] - _EXCLUDED_FOR for at in times)
    return times[-1] + pause_after(recent - 1)


def keeping_away(ask: Ask, gang: Gang) -> Ask:
    """The ask, without the nodes that kube-scheduler has refused, and avoiding the other bad ones."""
    if not (faults := _known(gang)):
        return ask
    recent = (each for each in reversed(faults) if gang.now < each.at + _AVOIDED_FOR)
    avoid = dict.fromkeys(each.node for each in recent if each.fault is not Fault.NODE_LOST)
    refused = tuple(sorted({each.node for each in exclusions(gang)}))
    return replace(ask, pod_sets=tuple(each.without(refused) for each in ask.pod_sets), avoid=tuple(avoid))


def exclusions(gang: Gang) -> list[NodeFault]:
    """They end, since what Gangline cannot see may pass."""
    refusals = (each for each in _known(gang) if each.fault is Fault.UNSCHEDULABLE)
    return [each for each in refusals if gang.now < each.at + _EXCLUDED_FOR]


def next_change(gang: Gang) -> Iterator[RequeueAt]:
    return (RequeueAt(each.at + _EXCLUDED_FOR) for each in exclusions(gang))


def latest(record: Record) -> NodeFault | None:
    """For a status, which goes on telling of it once the job runs again."""
    return next((each for each in reversed(record.node_faults) if each.fault not in _TOLD_ELSEWHERE), None)


def trouble(gang: Gang) -> Wait | None:
    """Why a job that has its room is not all running, if that is more than pods being new."""
    if stuck := stuck_pods.wait_for(gang):
        return stuck
    faults, grace = gang.record.node_faults, gang.job.world.settings.unschedulable_grace
    for slot in (each for each in gang.slots() if not each.up):
        pod = slot.pod
        if pod and not pod.ended and gang.on_dead_node(pod):
            return Wait(
                "NodeNotReady", f"Pod {pod.name} is on node {pod.spec.node_name}, which is not ready."
            )
        # A pod is often unschedulable for a moment, while those whose room it has been given leave.
        passing = pod and (since := gang.unschedulable_since(pod)) is not None and gang.now < since + grace
        if pod and pod.troubled and not pod.ended and not passing:
            place = f" on node {pod.spec.node_name}" if pod.spec.node_name else ""
            return Wait("PodNotReady", f"It is not ready{place}: {pod.account()}.")
        if pod and pod.spec.node_name and not pod.started and (words := _failed_mount(gang, pod)):
            return Wait("PodNotReady", f"Pod {pod.name} cannot mount a volume: {words[:500].rstrip('.')}.")
        if slot.failures and faults and not (pod and pod.started):
            reason = "PodRejected" if faults[-1].fault is Fault.REJECTED else POD_FAILED
            return Wait(reason, f"{faults[-1].message.rstrip('.')}. A new pod follows after a pause.")
    return None


def _failed_mount(gang: Gang, pod: Pod) -> str:
    told = gang.job.world.under(EVENT, pod.metadata.uid, FailedMount)
    own = [each for each in told if each.metadata.namespace == pod.metadata.namespace]
    return max(own, key=lambda each: each.metadata.created).message if own else ""
