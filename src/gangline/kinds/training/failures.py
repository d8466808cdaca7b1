"""What becomes of a training job when its pods succeed, fail, or are taken from it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.training.api import SIZE_ANNOTATION
from gangline.kinds.training.framework import Framework
from gangline.kinds.training.memory import Memory
from gangline.kinds.training.pod_status import has_succeeded
from gangline.kinds.verdicts import Verdict
from gangline.lifecycle.commands import (
    Blame,
    Command,
    Complete,
    EndTry,
    Evict,
    Excuse,
    Leave,
    Replace,
    Restart,
)
from gangline.lifecycle.gang import Gang, Slot
from gangline.lifecycle.record import Fault
from gangline.model.pod_failures import Failure, crashes_of, failure_of, restarts_of

_ONE_INCIDENT = 30
"""Seconds within which an elastic job's pods are taken to have failed of one cause."""
_TO_HEAR_OF_THE_CAUSE = 3
"""Seconds by which the report of a killed rank may trail those of the peers that it took down."""
_TO_HEAR_OF_A_DEAD_NODE = 120
"""Kubernetes takes most of a minute to mark one, and its pods' peers fail at once."""
_RESTARTS_IN_PLACE = 2
"""After so many, a rank is tried on another node."""


class _Rank(Struct, frozen=True):
    replica_type: str
    slot: Slot


Judgement = tuple[Memory, list[Command]]


def judge(run: Framework[Any], gang: Gang, memory: Memory) -> Judgement:
    """What is to become of a gang that has its grant, and what it is then to remember."""
    ranks = [_Rank(name, slot) for name in run.replicas for slot in gang.slots(name.lower())]
    unfinished = [each for each in ranks if not each.slot.done]
    if succeeded := [r.slot for r in unfinished if r.slot.pod and has_succeeded(r.slot.pod, run.container)]:
        return memory, [Complete(succeeded)]
    done: defaultdict[str, set[int]] = defaultdict(set)
    for each in ranks:
        if each.slot.done and each.slot.index < run.count(each.replica_type):
            done[each.replica_type].add(each.slot.index)
    sizes = {each.pod.metadata.annotations.get(SIZE_ANNOTATION) for each in gang.slots() if each.pod}
    if run.succeeded(done):
        return replace(
            memory, verdict=Verdict(True, f"{run.kind} {run.job.name} has succeeded.", gang.now)
        ), []
    if not run.elastic and sizes - {None, run.sizes}:
        # Each rank was told the old size, and the new one may not fit.
        return memory, [Evict("Resized", "Its number of replicas changed, so all of them start again.")]
    if excused := _retries_for_a_dead_node(gang, memory):
        memory = replace(memory, retries=memory.retries - len(excused), retried_at=())
        return memory, [Excuse(excused[0])]
    return _Unfinished(run, gang, unfinished).judge(memory)


def _retries_for_a_dead_node(gang: Gang, memory: Memory) -> list[float]:
    """The times of the retries that turn out to have been spent because a peer's node had died."""
    # A gang that still waits for its old pods has heard nothing from them since its last retry.
    awaited = memory.retried_at[-1:] if memory.restarting else ()
    recent = [
        at
        for at in memory.retried_at
        if gang.now < at + _TO_HEAR_OF_A_DEAD_NODE or (at in awaited and at == memory.last_incident[0])
    ]
    peers = (pod.metadata.created for pod in gang.pods if recent and not pod.ended and gang.on_dead_node(pod))
    since = min(peers, default=math.inf)
    return [at for at in recent if at >= since]


def _retried(memory: Memory, count: int, now: float) -> Memory:
    return replace(
        memory,
        retries=memory.retries + count,
        retried_at=(*memory.retried_at, *[now] * min(count, 8))[-8:],
    )


class _Unfinished:
    """The ranks that have work left, sorted by what has happened to them."""

    def __init__(self, run: Framework[Any], gang: Gang, ranks: Sequence[_Rank]) -> None:
        self._run, self._gang, self._ranks = run, gang, ranks
        self._limit = run.spec.run_policy.backoff_limit
        self._failed: list[tuple[Failure, _Rank]] = []
        self._crashed: list[tuple[Failure, _Rank]] = []
        self._lost: list[_Rank] = []
        self._restarts = 0
        for rank in ranks:
            pod = rank.slot.pod
            if rank.slot.lost or (pod and pod.disrupted):
                self._lost.append(rank)
            elif pod and (failure := failure_of(pod, run.container)):
                self._failed.append((failure, rank))
            elif pod:
                self._crashed += [(each, rank) for each in crashes_of(pod)]
                self._restarts = max(self._restarts, restarts_of(pod))
        for each in (self._failed, self._crashed):
            each.sort(key=lambda pair: pair[0].order)

    def judge(self, before: Memory) -> Judgement:
        memory = replace(before, restarts_seen=self._restarts, undecided_until=0)
        new_restarts, lost = max(0, self._restarts - before.restarts_seen), self._lost
        if self._failed or new_restarts:
            # Ranks fail when a peer's node dies, minutes before Kubernetes marks that peer.
            lost = lost + self._on_dead_nodes()
        if lost or (self._given_up() and not memory.restarting):
            return self._disrupted(memory, lost)
        if not self._failed:
            memory, commands = self._move_from_a_bad_node(self._count_restarts(memory, new_restarts))
            # A restart that ends the job, or moves the gang, begins no try.
            is_last = bool(memory.verdict or memory.restarting != before.restarting)
            tries = memory.retries - before.retries - is_last
            ended = EndTry.after(self._crashed[0][0] if self._crashed else None)
            return memory, [*[ended] * min(tries, 8), *commands]
        if self._gang.now < (until := before.undecided_until or self._gang.now + _TO_HEAR_OF_THE_CAUSE):
            # A rank that gave up by itself may only have lost a peer.
            others = sum(bool(each.slot.pod) for each in self._ranks) - len(self._failed)
            if others and not any(failure.killed for failure, _ in self._failed):
                return replace(memory, undecided_until=until), [Leave([r.slot for _, r in self._failed])]
        memory, commands = self._count_failure(memory)
        first = self._failed[0][0]
        return memory, [Blame(first.pod, Fault.FAILED_FIRST, str(first)), *commands]

    def _disrupted(self, memory: Memory, lost: list[_Rank]) -> Judgement:
        """Pods were taken from the job. Whatever else has failed is put down to that."""
        if rejected := next((pod for each in lost if (pod := each.slot.pod) and pod.rejected), None):
            why = f"Node {rejected.spec.node_name} rejected {rejected.account()}."
        elif lost:
            why = f"Pod {lost[0].slot.name} was evicted, deleted or lost with its node."
        else:
            why = f"Pod {self._given_up()} was given up."
        memory = replace(memory, last_incident=(self._gang.now, self._gang.record.serial))
        return self._recover(memory, [*lost, *(rank for _, rank in self._failed)], why, failed=False)

    def _count_failure(self, memory: Memory) -> Judgement:
        run, (first, rank) = self._run, self._failed[0]
        if not self._in_aftermath(memory, self._failed):
            memory = replace(memory, first_failure=memory.first_failure or str(first))
            policy = run.policy(rank.replica_type)
            fatal = policy == "Never" or (policy == "ExitCode" and not first.killed)
            if fatal and not run.survives(rank.replica_type):
                return replace(memory, verdict=Verdict(False, str(first), self._gang.now)), []
            if self._limit is not None and memory.retries >= self._limit:
                return self._out_of_retries(memory, first), []
            incident = self._gang.now, self._gang.record.serial
            memory = replace(_retried(memory, 1, self._gang.now), last_incident=incident)
        return self._recover(memory, [each for _, each in self._failed], str(first), failed=True)

    def _count_restarts(self, memory: Memory, new: int) -> Memory:
        """Containers that the kubelet restarts. As for a batch Job, these need only reach the limit."""
        crashed = self._crashed
        if crashed and self._in_aftermath(memory, crashed):
            return memory
        if crashed and (new or not memory.restarts_seen):
            memory = replace(memory, first_failure=memory.first_failure or str(crashed[0][0]))
        memory = _retried(memory, new, self._gang.now)
        if new and self._limit is not None and memory.retries >= self._limit:
            return self._out_of_retries(memory, crashed[-1][0] if crashed else None)
        return memory

    def _move_from_a_bad_node(self, memory: Memory) -> Judgement:
        """Give a crashing rank a new pod, once: the kubelet would spend every retry on the same node."""
        if not self._crashed or self._on_dead_nodes():
            return memory, []
        first, rank = self._crashed[0]
        blame, pod = Blame(first.pod, Fault.FAILED_FIRST, str(first)), first.pod
        here = [each.pod for each in self._gang.record.node_faults if each.node == pod.spec.node_name]
        looping = restarts_of(pod) >= _RESTARTS_IN_PLACE and not pod.ready
        if memory.verdict or not looping or here != [pod.metadata.uid]:
            return memory, [blame]
        return self._recover(memory, [rank], str(first), failed=False)

    def _recover(self, memory: Memory, ranks: Sequence[_Rank], why: str, failed: bool) -> Judgement:
        run = self._run
        if run.elastic and all(run.does_without(each.replica_type, each.slot.index) for each in ranks):
            return memory, [Replace([each.slot for each in ranks], failed)]
        # Those that are left would hang in a collective.
        ended = EndTry("Failed" if failed or self._crashed else "Disrupted", why)
        return replace(memory, restarting=why), [ended, Restart(self._gang.slots(), failed)]

    def _out_of_retries(self, memory: Memory, last: Failure | None) -> Memory:
        message = f"It has used up its backoffLimit of {self._limit}. {last or ''}"
        return replace(memory, verdict=Verdict(False, message.strip(), self._gang.now))

    def _given_up(self) -> str:
        """A running pod that is about to be deleted, because the job was shrunk."""
        surplus = (
            each.slot.pod for each in self._ranks if each.slot.index >= self._run.count(each.replica_type)
        )
        return next((pod.name for pod in (*self._gang.leftovers(), *surplus) if pod and pod.running), "")

    def _in_aftermath(self, memory: Memory, failures: Sequence[tuple[Failure, _Rank]]) -> bool:
        """Whether these are pods that outlived an incident just now, and have only followed it."""
        since, serial = memory.last_incident
        recent = self._gang.now < since + _ONE_INCIDENT
        return recent and all((rank.slot.serial or 0) < serial for _, rank in failures)

    def _on_dead_nodes(self) -> list[_Rank]:
        return [each for each in self._ranks if each.slot.pod and self._gang.on_dead_node(each.slot.pod)]
