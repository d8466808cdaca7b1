"""Why a batch Job has failed: by its own program, or because a pod was taken from it.

Kubernetes counts both alike, and deletes a failed Job's other pods. So what those show is noted at once.
"""

from collections.abc import Generator, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.builtin.child_jobs import ChildJob
from gangline.lifecycle.commands import Blame
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.record import ONE_INCIDENT, Fault
from gangline.model.pod_failures import Failure, any_failure
from gangline.model.pod_statuses import DISRUPTED
from gangline.model.pods import Pod

_STILL_A_CAUSE = 600
"""Seconds. A Job counts a crash only when its container starts again, which may be five minutes later."""
_BY_A_POD = ("BackoffLimitExceeded", "PodFailurePolicy")


class Causes(Struct, frozen=True, omit_defaults=True):
    """What has befallen the pods of one try."""

    failure: str = ""
    """Of the program's own failures in the latest incident, the likeliest to have caused the rest."""
    order: tuple[bool, float, bool] | None = None
    """That failure's `Failure.order`."""
    last_failure_at: float = 0
    disruption: str = ""
    disrupted_at: float = 0

    @property
    def failure_at(self) -> float:
        """0 if its pod does not say."""
        return self.order[1] if self.order else 0

    def behind(self, failed: ChildJob) -> str:
        """The pod's failure that explains this Job's. One that it got over long ago does not."""
        awaited_other_indexes = failed.reason == "FailedIndexes"
        is_old = self.failure_at and self.last_failure_at < failed.failed_at - _STILL_A_CAUSE
        return "" if is_old and not awaited_other_indexes else self.failure

    def excuse(self, gang: Gang, failed: ChildJob, at: float) -> str:
        """What makes this Job's failure no fault of its own, if anything is known to."""
        if failed.reason == "DeadlineExceeded":
            return ""
        if pod := next(filter(gang.on_dead_node, gang.live_pods()), None):
            return f"Pod {pod.name} was lost with node {pod.spec.node_name}."
        return self.disruption if at < self.disrupted_at + ONE_INCIDENT else ""

    def excuse_once_stopped(self, failed: ChildJob) -> str:
        """Once its pods have stopped: if none was seen to fail, one must have been deleted."""
        if failed.reason not in _BY_A_POD or failed.inherited or self.behind(failed):
            return ""
        return f"A pod of Job {failed.meta.name} was deleted, and none was seen to fail."


def noted(causes: Causes, gang: Gang, owners: Iterable[str]) -> Generator[Blame, None, Causes]:
    """With what the pods show now. Those that have ended count only if one of these UIDs owns them."""
    present = set(owners)
    ended = (
        p for p in gang.pods if p.ended and p.metadata.controller and p.metadata.controller.uid in present
    )
    pods = [pod for pod in (*gang.live_pods(), *ended) if pod.spec.node_name]
    at, told = max(filter(None, map(disruption_of, pods)), default=(0.0, ""))
    if at > causes.disrupted_at:
        causes = replace(causes, disruption=told, disrupted_at=at)
    failures = [each for pod in pods for each in _own_failures(pod)]
    last = max([causes.last_failure_at, *(each.at for each in failures)])
    recent = (each for each in failures if not 0 < each.at < last - ONE_INCIDENT)
    first = min(recent, key=lambda each: each.order, default=None)
    superseded = 0 < causes.failure_at < last - ONE_INCIDENT
    if first and (causes.order is None or superseded or first.order < causes.order):
        causes = replace(causes, failure=str(first), order=first.order)
        yield Blame(first.pod, Fault.FAILED_FIRST, str(first))
    return replace(causes, last_failure_at=last)


def disruption_of(pod: Pod) -> tuple[float, str] | None:
    """When and how it was taken. A mere deletion does not count: a failed Job's pods get that too."""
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
    # A container that was started again had failed before its pod was told to go, even if with code 0.
    earlier = (each.last_state.terminated for each in pod.statuses if each.restart_count)
    return [Failure.of(pod, each) for each in earlier if each]
