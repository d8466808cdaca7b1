"""Reading a pod's status: whether its replica has succeeded, has failed, or was taken away."""

from collections.abc import Iterator
from datetime import timedelta

from msgspec import Struct

from gangline.model.pod_statuses import Terminated
from gangline.model.pods import Pod

_FIRST_SIGNAL_CODE = 128
_LAST_WORDS = 1500


class Failure(Struct, frozen=True):
    pod: Pod
    ending: Terminated | None
    killed: bool
    """Whether it was a signal or nothing recorded, rather than the program's own choice of a code."""

    @property
    def order(self) -> tuple[float, bool]:
        """The earliest first. Within a second, a rank that was killed is the likelier cause."""
        finished = self.ending and self.ending.finished_at
        return finished.timestamp() if finished else 0, not self.killed

    def __str__(self) -> str:
        pod, ending = self.pod, self.ending
        reason, message = (ending.reason, ending.message) if ending else pod.trouble()
        how = f"exit code {ending.exit_code} ({reason or 'Error'})" if ending else reason
        said = f": {message.strip()[-_LAST_WORDS:]}" if message.strip() else "."
        return f"Pod {pod.name} on node {pod.spec.node_name} failed with {how}{said}"


def has_succeeded(pod: Pod, main: str) -> bool:
    """By its main container alone, whatever a sidecar still does."""
    ending = pod.container(main).state.terminated
    if not ending:
        return pod.status.phase == "Succeeded" and not pod.disrupted
    if ending.exit_code or (pod.spec.restart_policy == "Always" and not pod.ended):
        return False
    if pod.past_its_limits or (not pod.ended and not pod.disrupted and _may_have_been_stopped(pod, ending)):
        return False
    # A process that is told to stop may well exit with 0, with its work undone.
    return not pod.disrupted or _ended_unasked(pod, ending)


def failure_of(pod: Pod, main: str) -> Failure | None:
    """A failure that the kubelet will not recover from, of a pod that has not succeeded."""
    ending = pod.container(main).state.terminated
    if not pod.ended and not (ending and ending.exit_code and pod.spec.restart_policy == "Never"):
        return None
    if pod.past_its_limits:
        return Failure(pod, None, killed=True)
    before = (each.state.terminated for each in pod.status.init_container_statuses)
    cause = ending or next((each for each in before if each and each.exit_code), None)
    return Failure(pod, cause, not ending or ending.exit_code >= _FIRST_SIGNAL_CODE)


def crashes_of(pod: Pod) -> Iterator[Failure]:
    """The failures of containers that the kubelet starts again."""
    if pod.spec.restart_policy == "Never":
        return
    for container in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        for state in (container.last_state, container.state):
            if (ending := state.terminated) and ending.exit_code:
                yield Failure(pod, ending, ending.exit_code >= _FIRST_SIGNAL_CODE)


def restarts_of(pod: Pod) -> int:
    if pod.spec.restart_policy == "Never":
        return 0
    containers = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return max((each.restart_count for each in containers), default=0)


def _may_have_been_stopped(pod: Pod, ending: Terminated) -> bool:
    """A kubelet that ends a pod for its limits says so only once all of it has stopped."""
    deadline, finished = pod.spec.active_deadline_seconds, ending.finished_at
    overdue = deadline and finished and finished.timestamp() >= pod.metadata.created + deadline
    return bool(overdue) or all(each.state.terminated for each in pod.status.container_statuses)


def _ended_unasked(pod: Pod, ending: Terminated) -> bool:
    meta, target = pod.metadata, pod.condition("DisruptionTarget")
    asked = [target.last_transition_time] if target and target.status == "True" else []
    if meta.deletion_timestamp:
        asked.append(meta.deletion_timestamp - timedelta(seconds=meta.deletion_grace_period_seconds))
    finished = ending.finished_at
    return bool(asked) and all(finished and each and finished < each for each in asked)
