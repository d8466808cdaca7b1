"""When a running wrapper has failed, and whether it gets another try."""

from collections.abc import Generator, Iterable, Sequence

from msgspec.structs import replace

from gangline.kinds.appwrapper.demand import Part
from gangline.kinds.appwrapper.model import Wrapper
from gangline.kinds.appwrapper.state import Move, Phase, State
from gangline.kinds.timers import passed
from gangline.lifecycle.commands import Command, Evict, WithholdPods
from gangline.lifecycle.gang import Gang
from gangline.model.actions import ConfirmAbsent, Effect, RequeueAt
from gangline.model.pods import Pod
from gangline.model.resources import POD

Work = Generator[Command | Effect, None, Move | None]
"""A phase's commands and effects, and the move out of it, if any."""

OUT_OF_REQUEUINGS = "RequeuingLimitReached"


def check(wrapper: Wrapper, parts: Sequence[Part], gang: Gang, state: State) -> Work:
    if (yield from passed(gang.now, state.deployed + wrapper.policy.run_limit)):
        message = f"It ran for its dispatchDuration.limit of {wrapper.policy.run_limit:g} s."
        return Move(Phase.FAILED, "DispatchDeadlineExceeded", message)
    if state.phase is Phase.HOLDING:  # Its work is done, and nothing is a reason to do it again.
        return None
    if move := (yield from _missing(wrapper, parts, state)):
        return move
    if wrapper.older:
        return (yield from _too_few(wrapper, gang, state))
    return (yield from _unhealthy(wrapper, parts, gang, state))


def without_restarting(gang: Gang, steps: Iterable[Command | Effect]) -> Gang:
    """The view without items that are restarting by their own rules, which are not unhealthy yet."""
    paused = (slot.spec.child for slot in gang.slots() if slot.not_before > gang.now)
    restarting = {*paused, *(each.child for each in steps if isinstance(each, WithholdPods))}
    if not (theirs := [spec for spec in gang.specs() if spec.child in restarting]):
        return gang
    pod_sets = {key: each for key, each in gang.pod_sets.items() if each.spec.child not in restarting}
    pods = [pod for pod in gang.pods if not any(spec.pods.holds(pod.metadata) for spec in theirs)]
    return replace(gang, pod_sets=pod_sets, pods=pods)


def count_up(pods: Sequence[Pod]) -> int:
    return sum(pod.running or pod.status.phase == "Succeeded" for pod in pods)


def expected(gang: Gang) -> int:
    """How many pods should be up. Those that still wait for room are not missed."""
    return sum(min(spec.min_count, len(gang.slots(spec.key))) for spec in gang.specs() if spec.awaited)


def short_since(wrapper: Wrapper, gang: Gang, state: State) -> float | None:
    """Since when too few of its pods run. Those of an adopted attempt are not all seen."""
    wanted = wrapper.policy.min_available if wrapper.older else 0 if _failed_pods(gang) else expected(gang)
    is_short = count_up(gang.pods) < wanted and not gang.record.attempt.adopted
    return (state.short_since or gang.now) if is_short else None


def _failed_pods(gang: Gang) -> list[Pod]:
    return [pod for pod in gang.pods if pod.status.phase == "Failed" and not pod.disrupted]


def _missing(wrapper: Wrapper, parts: Sequence[Part], state: State) -> Work:
    for part in parts:
        item, made = part.item, part.made
        if item.key not in state.made or item.key in state.ended or item.key in state.done:
            continue
        if item.resource == POD and (made is None or (isinstance(made, Pod) and made.disrupted)):
            return Move(Phase.RESETTING, "PodLost", f"{item} was evicted or deleted, which costs no retry.")
        if made is None and (item.tracked or not wrapper.older):
            yield ConfirmAbsent(item.resource, wrapper.job.meta.namespace, item.name)
            return Move(Phase.FAILED, "MissingComponent", f"{item} was deleted before it had ended.")
    return None


def _too_few(wrapper: Wrapper, gang: Gang, state: State) -> Work:
    """The rule of v1beta1: it queues again if fewer than `minAvailable` pods run for too long."""
    policy, count = wrapper.policy, count_up(gang.pods)
    patience = policy.patience(state.retries)
    if not (yield from _short_for(gang, state, patience)):
        return None
    message = f"Only {count} pods ran after {patience:g} s, and its minAvailable is {policy.min_available}."
    if 0 < policy.requeuing.max_num_requeuings <= state.retries:
        return Move(
            Phase.FAILED, OUT_OF_REQUEUINGS, f"{message} It has used up its {state.retries} requeuings."
        )
    yield Evict("MinPodsNotRunning", message)
    return Move(Phase.QUEUED, "MinPodsNotRunning", message, counts_as_retry=True)


def _unhealthy(wrapper: Wrapper, parts: Sequence[Part], gang: Gang, state: State) -> Work:
    """The rules of v1beta2: an item or a pod has failed, or too few pods run for too long."""
    policy = wrapper.policy
    failed = _failed_pods(gang)
    for part in parts:
        lingers = part.item.resource == POD and any(pod.name == part.item.name for pod in failed)
        if (end := state.ended.get(part.item.key)) and not end.succeeded and not lingers:
            return _retry(wrapper, state, failed, "FailedComponent", f"{part.item}: {end.how}.")
    if failed and (yield from passed(gang.now, min(map(_ended_at, failed)) + policy.failure_grace)):
        return _retry(wrapper, state, failed, "FoundFailedPods", f"{min(failed, key=_ended_at).account()}.")
    wanted, count = expected(gang), count_up(gang.pods)
    grace = policy.admission_grace if len(gang.pods) < wanted else policy.warmup_grace
    if (yield from _short_for(gang, state, grace)):
        slow = next((f": {pod.account()}" for pod in gang.pods if not count_up([pod])), "")
        message = f"Only {count} of {wanted} pods ran after {grace:g} s{slow}."
        return _retry(wrapper, state, failed, "InsufficientPodsReady", message)
    return None


def _short_for(gang: Gang, state: State, seconds: float) -> Generator[RequeueAt, None, bool]:
    return state.short_since is not None and (yield from passed(gang.now, state.short_since + seconds))


def _retry(wrapper: Wrapper, state: State, failed: Sequence[Pod], reason: str, message: str) -> Move:
    policy = wrapper.policy
    statuses = (each for pod in failed for each in pod.statuses)
    codes = {each.state.terminated.exit_code for each in statuses if each.state.terminated} - {0}
    unlisted = codes - policy.retryable_codes if policy.retryable_codes else set()
    if final := codes & policy.terminal_codes or unlisted:
        return Move(Phase.FAILED, reason, f"{message} Exit code {min(final)} forbids a retry.")
    if state.retries >= policy.retry_limit:
        return Move(Phase.FAILED, reason, f"{message} It has used up its retryLimit of {policy.retry_limit}.")
    return Move(Phase.RESETTING, reason, message, counts_as_retry=True)


def _ended_at(pod: Pod) -> float:
    endings = (each.state.terminated for each in pod.status.container_statuses)
    return max(
        (each.finished_at.timestamp() for each in endings if each and each.finished_at),
        default=pod.metadata.created,
    )
