"""One step of an MPIJob. Its launcher decides the outcome, and a worker that is lost restarts the gang."""

from collections.abc import Iterator

from msgspec.structs import replace

from gangline.kinds.builtin.causes import Causes, disruption_of, noted
from gangline.kinds.builtin.child_jobs import ChildJob, orphans
from gangline.kinds.mpi.layout import LAUNCHER, RESTARTS, Layout
from gangline.kinds.training.api import SUCCEEDED, WORKER
from gangline.kinds.training.conditions import conditions_of
from gangline.kinds.training.history import History
from gangline.kinds.training.pod_status import has_succeeded
from gangline.kinds.verdicts import Verdict, past_ttl, stored_verdict
from gangline.lifecycle.commands import (
    Complete,
    EndTry,
    Finish,
    Leave,
    Release,
    Remember,
    Replace,
    Restart,
    Stall,
    Step,
    StopGrowing,
    WithholdPods,
    suspend,
)
from gangline.lifecycle.gang import Gang, Slot
from gangline.lifecycle.record import Wait
from gangline.model.actions import Delete, RequeueAt
from gangline.model.objects import Manifest, timestamp
from gangline.model.pod_failures import failure_of
from gangline.model.resources import POD
from gangline.model.statuses import without_empty

_WORKERS_STAY = "Its workers run on, by cleanPodPolicy: None, until a job that waits needs their room."
_DEAD_NODE_SHOWS = 60
"""Seconds. `mpirun` may fail as soon as a node dies, which Kubernetes marks only after 50."""
_DOUBT = Wait(
    "LauncherFailed",
    f"Its launcher has failed. If a worker's node proves dead within {_DEAD_NODE_SHOWS} s, it starts again.",
)


class Memory(History, frozen=True, omit_defaults=True):
    restarts: int = 0
    causes: Causes = Causes()


class Progress:
    """`memory` is what is to be remembered, once `advance` has run."""

    def __init__(self, layout: Layout, gang: Gang) -> None:
        self._layout, self._gang, self._job = layout, gang, layout.job
        made = layout.launcher_job
        told = made.meta.annotations.get(RESTARTS, "") if made else ""
        memory = gang.state(Memory) or Memory(restarts=int(told[:9]) if told.isdecimal() else 0)
        self.memory = replace(memory, verdict=memory.verdict or stored_verdict(self._job, SUCCEEDED))
        self._may_run = gang.granted and not layout.policy.suspend
        self._workers = gang.slots("worker")
        self._made = made

    def advance(self) -> Step:
        if not self.memory.verdict:
            yield from self._judge()
        yield Remember(self.memory)
        yield from self._clean_up(verdict) if (verdict := self.memory.verdict) else self._sync()

    def status(self) -> Manifest:
        job, memory, old = self._job, self.memory, self._job.object.status(dict).get("startTime")
        status = {
            "conditions": conditions_of(job, self._layout.policy, self._gang, memory, self._runs),
            "replicaStatuses": memory.last_counts or self._counts(),
            "startTime": old if memory.verdict else self._may_run and (old or timestamp(self._gang.now)),
            "completionTime": memory.verdict and timestamp(memory.verdict.at),
        }
        return without_empty(status)

    @property
    def _launcher(self) -> ChildJob | None:
        """Unless it is from before the last restart."""
        made, restarts = self._made, str(self.memory.restarts)
        is_current = (
            made and not made.meta.terminating and made.meta.annotations.get(RESTARTS, "0") == restarts
        )
        return made if is_current else None

    @property
    def _runs(self) -> bool:
        running = sum(each.done or bool(each.pod and each.pod.running) for each in self._workers)
        launched = any(each.pod and each.pod.running for each in self._gang.slots("launcher"))
        return launched and running >= self._needed

    @property
    def _needed(self) -> int:
        return self._layout.least_workers or self._layout.workers

    def _note(self, **changes: object) -> None:
        self.memory = replace(self.memory, **changes)

    def _counts(self) -> dict[str, dict[str, int]]:
        pods, launcher = [each.pod for each in self._workers if each.pod], self._launcher
        counts = {
            LAUNCHER: {
                "active": launcher.status.active if launcher and launcher.runs else 0,
                "succeeded": int(bool(launcher and launcher.complete)),
                "failed": max(launcher.status.failed, int(bool(launcher.failure))) if launcher else 0,
            },
            WORKER: {
                "active": sum(pod.running for pod in pods),
                "succeeded": sum(each.done for each in self._workers),
                "failed": sum(pod.status.phase == "Failed" and not pod.disrupted for pod in pods),
            },
        }
        return {name: without_empty(counts[name]) for name in self._layout.replicas}

    # Judging.

    def _judge(self) -> Step:
        launcher = self._launcher
        if launcher and launcher.complete:
            self._end(True, f"MPIJob {self._job.name} has succeeded.")
        elif not self._may_run:
            # A launcher fails when its workers are stopped, if it is not stopped first.
            restarts = self.memory.restarts + bool(launcher and launcher.failure)
            self._note(restarts=restarts, restarting="", causes=Causes())
        elif commands := list(self._judge_workers(launcher)):
            yield from commands
        elif launcher:
            yield from self._judge_launcher(launcher)

    def _judge_workers(self, launcher: ChildJob | None) -> Step:
        present = [(each, each.pod) for each in self._workers if not each.done]
        main = self._layout.worker_container if present else ""
        if done := [slot for slot, pod in present if pod and has_succeeded(pod, main)]:
            yield Complete(done)
            return
        lost = [slot for slot, pod in present if slot.lost or (pod and pod.disrupted)]
        failures = [each for _, pod in present if pod and (each := failure_of(pod, main))]
        if self._layout.elastic or not (lost or failures):
            # Nothing hangs for want of them, and the lifecycle replaces one that has failed.
            yield from [Replace(lost)] if lost else ()
        elif lost and not launcher:
            yield Replace(lost)
        elif lost:
            yield from self._restart(
                f"Pod {lost[0].name} was evicted, deleted, rejected or lost with its node."
            )
        else:
            causes = yield from noted(self.memory.causes, self._gang, [self._job.meta.uid])
            told, limit = str(min(failures, key=lambda each: each.order)), self._layout.backoff_limit
            self._note(first_failure=self.memory.first_failure or told, causes=causes)
            if self.memory.retries + (launcher.status.failed if launcher else 0) >= limit:
                self._end(
                    False, f"It has used up its backoffLimit of {limit}. {told}", "BackoffLimitExceeded"
                )
                yield Leave(self._workers)
            else:
                self._note(retries=self.memory.retries + 1)
                yield from self._restart(told, failed=True)

    def _judge_launcher(self, launcher: ChildJob) -> Step:
        gang = self._gang
        causes = yield from noted(self.memory.causes, gang, [launcher.meta.uid])
        self._note(causes=causes, restarting="" if self._runs else self.memory.restarting)
        pods = [pod for pod in gang.pods if pod.metadata.controlled_by(launcher.meta.uid)]
        if disruption := next(filter(None, map(disruption_of, pods)), None):
            yield from self._restart(disruption[1])  # Its Job would count this as a try.
        elif launcher.failure:
            yield from self._judge_failure(launcher, stopped=all(pod.ended for pod in pods))

    def _judge_failure(self, launcher: ChildJob, stopped: bool) -> Step:
        gang, causes = self._gang, self.memory.causes
        cause, too_late = causes.behind(launcher), launcher.reason == "DeadlineExceeded"
        until = ((cause and causes.failure_at) or launcher.failed_at) + _DEAD_NODE_SHOWS
        spread = len({each.node for each in gang.slots()}) > 1
        if excuse := causes.excuse(gang, launcher, gang.now) or (stopped and causes.excuse_at_last(launcher)):
            yield from self._restart(excuse)
        elif spread and not too_late and gang.now < until:
            yield from (Stall(_DOUBT), WithholdPods(), RequeueAt(until))
        elif launcher.failure and (stopped or cause or too_late):
            self._note(first_failure=self.memory.first_failure or cause)
            told = f"Its launcher has failed ({launcher.reason}). {cause or launcher.failure.message}"
            self._end(False, told, launcher.reason)

    def _restart(self, why: str, failed: bool = False) -> Step:
        self._note(restarts=self.memory.restarts + 1, restarting=why, causes=Causes())
        yield from (EndTry("Failed" if failed else "Disrupted", why), Restart(self._gang.slots(), failed))

    def _end(self, succeeded: bool, message: str, reason: str = "") -> None:
        self._note(verdict=Verdict(succeeded, message, self._gang.now, reason), last_counts=self._counts())

    # Steering.

    def _sync(self) -> Step:
        layout, gang, launcher = self._layout, self._gang, self._launcher
        yield from orphans(gang)
        if self._made and not launcher:
            yield from self._made.removal()
        if not self._may_run:
            yield from [suspend("spec.runPolicy.suspend")] if layout.policy.suspend else ()
            yield from launcher.suspension() if launcher else ()
            return
        yield from layout.surroundings(gang)
        ready = sum(each.up for each in self._workers) >= self._needed
        if self.memory.restarting and not launcher and (self._made or gang.leftovers()):
            yield WithholdPods()  # A new rank must not meet an old one.
        elif gang.is_whole and (ready or not layout.waits_for_workers):
            if launcher:
                yield from launcher.resumption(layout.launcher_digest)
            elif not self._made:
                grant, restarted = gang.record.grant, gang.record.attempt.restarted_at
                ran = int(gang.now - grant.at) if grant and restarted else 0
                yield layout.launcher(self.memory.restarts, self.memory.retries, ran)

    def _clean_up(self, verdict: Verdict) -> Step:
        policy, made = self._layout.policy, self._made
        stay = policy.clean_pod_policy == "None" and any(map(_is_live, self._workers))
        yield Finish(verdict.succeeded, verdict.message, _WORKERS_STAY * stay)
        # With nothing left to do, any job may preempt it.
        yield from (Complete(self._gang.slots()), StopGrowing()) if stay else [Release()]
        yield from self._ended_workers() if policy.clean_pod_policy == "All" else ()
        if made and not made.ended:
            yield from made.removal()
        elif made and stored_verdict(self._job, SUCCEEDED):
            if (yield from past_ttl(self._gang.now, verdict, policy.ttl_seconds_after_finished)):
                yield from made.removal()

    def _ended_workers(self) -> Iterator[Delete]:
        ended = (pod.metadata for pod in self._job.pods(self._job.children) if pod.exited)
        return (Delete(POD, each) for each in ended if not each.terminating)


def _is_live(slot: Slot) -> bool:
    return slot.pod is not None and not slot.pod.ended
