"""Reading from a pod's status how it has failed, and telling that."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from gangline.model.last_words import blames_a_peer, own_error
from gangline.model.pod_statuses import Terminated
from gangline.model.pods import Pod
from gangline.model.quantities import MEMORY

RANK_ANNOTATION = "gangline.dev/rank"
FIRST_RANK_ANNOTATION = "gangline.dev/first-rank"
"""On the pods of one of several batch Jobs: the rank of that Job's index 0."""
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
_FIRST_SIGNAL_CODE = 128
_CRASH_LOOP = 3


def rank_of(pod: Pod) -> int | None:
    told = pod.metadata.annotations
    own = told.get(RANK_ANNOTATION)
    parts = [own] if own else [told.get(FIRST_RANK_ANNOTATION, "0"), told.get(COMPLETION_INDEX, "")]
    return sum(map(int, parts)) if all(each.isdecimal() and len(each) < 10 for each in parts) else None


class Failure(Struct, frozen=True):
    pod: Pod
    ending: Terminated | None
    killed: bool
    """Whether it was a signal or nothing recorded, rather than the program's own choice of a code."""

    @classmethod
    def of(cls, pod: Pod, ending: Terminated) -> "Failure":
        return cls(pod, ending, ending.exit_code >= _FIRST_SIGNAL_CODE)

    @property
    def at(self) -> float:
        finished = self.ending and self.ending.finished_at
        return finished.timestamp() if finished else 0

    @property
    def order(self) -> tuple[bool, float, bool]:
        """The likeliest cause first. Times are in whole seconds, within which a killed rank goes first."""
        return bool(self.ending and blames_a_peer(self.ending.message)), self.at, not self.killed

    def __str__(self) -> str:
        pod, ending = self.pod, self.ending
        reason, message = (ending.reason, ending.message) if ending else pod.trouble()
        how = f"exit code {ending.exit_code} ({reason or 'Error'})" if ending else reason
        how += "" if (rank := rank_of(pod)) is None else f", as rank {rank}"
        lines = [*own_error(message).splitlines(), *(self._out_of_memory() if reason == "OOMKilled" else ())]
        said = "." if not lines else f": {lines[0]}" if len(lines) == 1 else "\n".join([":", *lines])
        return f"Pod {pod.name} on node {pod.spec.node_name} failed with {how}{said}"

    def _out_of_memory(self) -> list[str]:
        failed = (
            each.name
            for each in self.pod.statuses
            if self.ending in (each.state.terminated, each.last_state.terminated)
        )
        name, specs = next(failed, ""), (*self.pod.spec.init_containers, *self.pod.spec.containers)
        limit = next((each.resources.limits.get(MEMORY) for each in specs if each.name == name), None)
        return [f"It ran out of memory, of which its limit is {limit}." if limit else "It ran out of memory."]


def subject_of(told: str) -> tuple[str, int]:
    """The pod and the rank of the failure that a message tells, if it tells one."""
    found = re.search(r"\bPod (\S+) on node \S* failed with [^,:\n]*(?:, as rank (\d+))?", told)
    return (found[1], int(found[2] or 0)) if found else ("", 0)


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
    yield from _exits(pod)


def restarts_of(pod: Pod) -> int:
    if pod.spec.restart_policy == "Never":
        return 0
    return max((each.restart_count for each in pod.statuses), default=0)


def crashes_at_every_start(pods: Iterable[Pod]) -> bool:
    return any(restarts_of(each) >= _CRASH_LOOP for each in pods)


def any_failure(pod: Pod) -> Failure | None:
    """Of whichever container, whether or not it is started again."""
    if pod.disrupted or pod.status.phase == "Succeeded":
        return None
    if pod.past_its_limits:
        return Failure(pod, None, killed=True)
    return min(_exits(pod), key=lambda each: each.order, default=None)


def _exits(pod: Pod) -> Iterator[Failure]:
    for container in pod.statuses:
        for state in (container.last_state, container.state):
            if (ending := state.terminated) and ending.exit_code:
                yield Failure.of(pod, ending)
