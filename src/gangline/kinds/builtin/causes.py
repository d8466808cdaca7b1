"""Why a batch Job has failed: by its own program, or because a pod was taken from it.

Kubernetes counts both alike, and deletes a failed Job's other pods. So what those show is noted at once.
"""

from collections.abc import Generator, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.builtin.child_jobs import ChildJob
from gangline.lifecycle.commands import Blame
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.record import Fault
from gangline.model.pod_failures import Failure, any_failure
from gangline.model.pod_statuses import DISRUPTED
from gangline.model.pods import Pod

ONE_INCIDENT = 120
"""Seconds. A pod's peers fail once its node dies, and Kubernetes takes most of a minute to mark that."""


class Causes(Struct, frozen=True, omit_defaults=True):
    """What has befallen the pods of one try."""

    failure: str = ""
    """Of those that were the program's own, the likeliest to have caused the rest."""
    order: tuple[bool, float, bool] | None = None
    disruption: str = ""
    disrupted_at: float = 0

    def excuse(self, gang: Gang, failed: ChildJob, at: float) -> str:
        """What makes this Job's failure no fault of its own, if anything is known to."""
        if failed.failure and failed.failure.reason == "DeadlineExceeded":
            return ""
        if pod := next(filter(gang.on_dead_node, gang.live_pods()), None):
            return f"Pod {pod.name} was lost with node {pod.spec.node_name}."
        return self.disruption if at < self.disrupted_at + ONE_INCIDENT else ""

    def excuse_at_last(self, failed: ChildJob) -> str:
        """The same once its pods have stopped. If none has failed, one was deleted."""
        on_time = failed.failure and failed.failure.reason != "DeadlineExceeded"
        blameless = on_time and not (self.failure or failed.inherited)
        return f"A pod of Job {failed.meta.name} was deleted." if blameless else ""


def noted(causes: Causes, gang: Gang, owners: Iterable[str]) -> Generator[Blame, None, Causes]:
    """With what the pods show now. Those that have ended count only if one of these UIDs owns them."""
    present = set(owners)
    ended = (
        p for p in gang.pods if p.ended and p.metadata.controller and p.metadata.controller.uid in present
    )
    pods = [pod for pod in (*gang.live_pods(), *ended) if pod.spec.node_name]
    at, told = max(filter(None, map(_disruption, pods)), default=(0.0, ""))
    if at > causes.disrupted_at:
        causes = replace(causes, disruption=told, disrupted_at=at)
    first = min((each for pod in pods for each in _own_failures(pod)), key=lambda e: e.order, default=None)
    if first and (causes.order is None or first.order < causes.order):
        causes = replace(causes, failure=str(first), order=first.order)
        yield Blame(first.pod, Fault.FAILED_FIRST, str(first))
    return causes


def _disruption(pod: Pod) -> tuple[float, str] | None:
    """A mere deletion is none, since that is also what Kubernetes does to the pods of a failed Job."""
    if pod.rejected:
        return pod.metadata.created, f"Node {pod.spec.node_name} rejected {pod.account()}."
    target = pod.condition(DISRUPTED)
    if not target or target.status != "True" or pod.past_its_limits:
        return None
    since = target.last_transition_time
    told = f"Pod {pod.name} was evicted from node {pod.spec.node_name} ({target.reason})."
    return since.timestamp() if since else pod.metadata.created, told


def _own_failures(pod: Pod) -> Sequence[Failure]:
    if failure := any_failure(pod):
        return [failure]
    if pod.status.phase == "Failed" and not pod.disrupted:
        return [Failure(pod, None, killed=True)]
    # A container that was started again had failed before its pod was told to go.
    earlier = (each.last_state.terminated for each in pod.statuses if each.restart_count)
    return [Failure.of(pod, each) for each in earlier if each and each.exit_code]
