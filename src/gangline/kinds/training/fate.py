"""What becomes of a training job when its pods succeed, fail, or are taken from it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from gangline.kinds.training.api import SIZE_ANNOTATION
from gangline.kinds.training.framework import Framework
from gangline.kinds.training.signs import Failure, crashes_of, failure_of, has_succeeded, restarts_of
from gangline.lifecycle.gang import Gang, Slot

_ONE_INCIDENT = 30
"""Seconds within which an elastic job's pods are taken to have failed of one cause."""
_TO_HEAR_OF_THE_CAUSE = 3
"""Seconds by which the report of a killed rank may trail those of the peers that it took down."""


class Verdict(Struct, frozen=True):
    succeeded: bool
    message: str
    at: float


class History(Struct, omit_defaults=True):
    """Kept with the grant, and so stored before any pod that it tells of is deleted."""

    verdict: Verdict | None = None
    last_counts: dict[str, dict[str, int]] = {}
    """The replicas as they stood at the verdict, for a status that is written after they are gone."""
    first_failure: str = ""
    retries: int = 0
    restarts_seen: int = 0
    """The most restarts in place of any present pod. Not their sum: one incident takes down every rank."""
    last_incident: tuple[float, int] = (0, 0)
    """Its time, and the first serial after it."""
    restarting: str = ""
    undecided_until: float = 0
    """When a failure that has been seen will be judged."""


class _Rank(Struct, frozen=True):
    replica_type: str
    member: Slot


def judge(run: Framework[Any], gang: Gang, history: History) -> None:
    """Steer a gang that has its grant, and bring the history up to date."""
    done: defaultdict[str, set[int]] = defaultdict(set)
    unfinished = []
    for name in run.replicas:
        for member in gang.members(name.lower()):
            if member.slot.done or (member.pod and has_succeeded(member.pod, run.container)):
                gang.complete(member)
                done[name] |= {member.slot.index} if member.slot.index < run.count(name) else set()
            else:
                unfinished.append(_Rank(name, member))
    sizes = {each.pod.metadata.annotations.get(SIZE_ANNOTATION) for each in gang.members() if each.pod}
    if run.succeeded(done):
        history.verdict = Verdict(True, f"{run.kind} {run.job.name} has succeeded.", gang.now)
    elif not run.elastic and sizes - {None, run.sizes}:
        # Each rank was told the old size, and the new one may not fit.
        gang.take_back("Resized", "Its number of replicas changed, so all of them start again.")
    else:
        _Round(run, gang, history, unfinished).settle()


class _Round:
    """One look at the ranks that have work left."""

    def __init__(self, run: Framework[Any], gang: Gang, history: History, ranks: Sequence[_Rank]) -> None:
        self._run, self._gang, self._history, self._ranks = run, gang, history, ranks
        self._limit = run.spec.run_policy.backoff_limit
        self._failed: list[tuple[Failure, _Rank]] = []
        self._crashed: list[tuple[Failure, _Rank]] = []
        self._lost: list[_Rank] = []
        self._undecided_until, history.undecided_until = history.undecided_until, 0
        restarts = 0
        for rank in ranks:
            pod = rank.member.pod
            if rank.member.lost or (pod and pod.disrupted):
                self._lost.append(rank)
            elif pod and (failure := failure_of(pod, run.container)):
                self._failed.append((failure, rank))
            elif pod:
                self._crashed += [(each, rank) for each in crashes_of(pod)]
                restarts = max(restarts, restarts_of(pod))
        for each in (self._failed, self._crashed):
            each.sort(key=lambda pair: pair[0].order)
        self._new_restarts, history.restarts_seen = max(0, restarts - history.restarts_seen), restarts

    def settle(self) -> None:
        if self._failed or self._new_restarts:
            # Ranks fail when a peer's node dies, minutes before Kubernetes marks that peer.
            self._lost += [each for each in self._ranks if self._on_dead_node(each.member)]
        if self._lost or (self._given_up() and not self._history.restarting):
            self._excuse()
        elif self._failed and self._cause_may_follow():
            for _, rank in self._failed:
                self._gang.defer(rank.member)
        elif self._failed:
            self._suffer()
        else:
            self._count_restarts()

    def _cause_may_follow(self) -> bool:
        """Whether to wait a moment, since a rank that gave up by itself may only have lost a peer."""
        others = sum(bool(each.member.pod) for each in self._ranks) - len(self._failed)
        until = self._undecided_until or self._gang.now + _TO_HEAR_OF_THE_CAUSE
        if not others or self._gang.now >= until or any(failure.killed for failure, _ in self._failed):
            return False
        self._history.undecided_until = until
        return True

    def _excuse(self) -> None:
        """Pods were taken from the job. Whatever else has failed is put down to that."""
        if self._lost:
            why = f"Pod {self._lost[0].member.name} was evicted, deleted or lost with its node."
        else:
            why = f"Pod {self._given_up()} was given up."
        self._history.last_incident = self._gang.now, self._gang.record.serial
        self._recover([*self._lost, *(rank for _, rank in self._failed)], why, failed=False)

    def _suffer(self) -> None:
        run, history = self._run, self._history
        first, rank = self._failed[0]
        if not self._in_aftermath(self._failed):
            history.first_failure = history.first_failure or str(first)
            policy = run.policy(rank.replica_type)
            fatal = policy == "Never" or (policy == "ExitCode" and not first.killed)
            if fatal and not run.survives(rank.replica_type):
                history.verdict = Verdict(False, str(first), self._gang.now)
                return
            if self._limit is not None and history.retries >= self._limit:
                self._give_up(first)
                return
            history.retries += 1
            history.last_incident = self._gang.now, self._gang.record.serial
        self._recover([each for _, each in self._failed], str(first), failed=True)

    def _count_restarts(self) -> None:
        """Containers that the kubelet restarts. As for a batch Job, these need only reach the limit."""
        history, crashed = self._history, self._crashed
        if crashed and self._in_aftermath(crashed):
            return
        if crashed and (self._new_restarts or not history.restarts_seen):
            history.first_failure = history.first_failure or str(crashed[0][0])
        history.retries += self._new_restarts
        if self._new_restarts and self._limit is not None and history.retries >= self._limit:
            self._give_up(crashed[-1][0] if crashed else None)

    def _recover(self, ranks: Sequence[_Rank], why: str, failed: bool) -> None:
        run = self._run
        if run.elastic and all(run.does_without(each.replica_type, each.member.slot.index) for each in ranks):
            for each in ranks:
                self._gang.replace(each.member, failed)
        else:  # Those that are left would hang in a collective.
            self._history.restarting = why
            self._gang.restart(failed)

    def _give_up(self, last: Failure | None) -> None:
        message = f"It has used up its backoffLimit of {self._limit}. {last or ''}"
        self._history.verdict = Verdict(False, message.strip(), self._gang.now)

    def _given_up(self) -> str:
        """A running pod that is about to be deleted, because the job was shrunk."""
        surplus = (
            each.member.pod
            for each in self._ranks
            if each.member.slot.index >= self._run.count(each.replica_type)
        )
        return next((pod.name for pod in (*self._gang.leftovers(), *surplus) if pod and pod.running), "")

    def _in_aftermath(self, failures: Sequence[tuple[Failure, _Rank]]) -> bool:
        """Whether these are pods that outlived an incident just now, and have only followed it."""
        since, serial = self._history.last_incident
        recent = self._gang.now < since + _ONE_INCIDENT
        return recent and all(rank.member.slot.serial < serial for _, rank in failures)

    def _on_dead_node(self, member: Slot) -> bool:
        node = member.pod and self._gang.job.world.node(member.pod.spec.node_name)
        return bool(node and not node.ready)
