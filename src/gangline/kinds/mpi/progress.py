"""Judging an MPIJob. Its launcher decides the outcome, and a worker that is lost restarts the gang."""

from msgspec.structs import replace

from gangline.kinds.builtin.causes import Causes, disruption_of, noted
from gangline.kinds.builtin.child_jobs import ChildJob
from gangline.kinds.mpi.layout import LAUNCHER, RESTARTS, Layout
from gangline.kinds.training import memory as training
from gangline.kinds.training.api import SUCCEEDED, WORKER
from gangline.kinds.training.conditions import conditions_of
from gangline.kinds.training.pod_status import has_succeeded
from gangline.kinds.verdicts import Verdict, stored_verdict
from gangline.lifecycle.commands import (
    Complete,
    EndTry,
    Leave,
    Remember,
    Replace,
    Restart,
    Stall,
    Step,
    WithholdPods,
)
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.record import Wait
from gangline.model.actions import RequeueAt
from gangline.model.objects import Manifest, timestamp
from gangline.model.pod_failures import failure_of
from gangline.model.statuses import without_empty

_DEAD_NODE_SHOWS = 60
"""Seconds. `mpirun` may fail as soon as a node dies, which Kubernetes marks only after 50."""
_DOUBT = Wait(
    "LauncherFailed",
    f"Its launcher has failed. If a worker's node proves dead within {_DEAD_NODE_SHOWS} s, it starts again.",
)


class Memory(training.Memory, frozen=True, omit_defaults=True):
    restarts: int = 0
    causes: Causes = Causes()


class Progress:
    """`judge` brings `memory` up to date."""

    def __init__(self, layout: Layout, gang: Gang) -> None:
        self.layout, self.gang, self.job = layout, gang, layout.job
        made = layout.launcher_job
        told = made.meta.annotations.get(RESTARTS, "") if made else ""
        memory = gang.state(Memory) or Memory(restarts=int(told[:9]) if told.isdecimal() else 0)
        self.memory = replace(memory, verdict=memory.verdict or stored_verdict(self.job, SUCCEEDED))
        self.may_run = gang.granted and not layout.policy.suspend
        self.workers = gang.slots("worker")

    def judge(self) -> Step:
        if not self.memory.verdict:
            yield from self._judge_pods()
        yield Remember(self.memory)

    def status(self) -> Manifest:
        job, memory, old = self.job, self.memory, self.job.object.status(dict).get("startTime")
        status = {
            "conditions": conditions_of(job, self.layout.policy, self.gang, memory, self._runs),
            "replicaStatuses": memory.last_counts or self._counts(),
            "startTime": old if memory.verdict else self.may_run and (old or timestamp(self.gang.now)),
            "completionTime": memory.verdict and timestamp(memory.verdict.at),
        }
        return without_empty(status)

    @property
    def launcher(self) -> ChildJob | None:
        """Its Job, unless that is from before the last restart."""
        if not (made := self.layout.launcher_job) or made.meta.terminating:
            return None
        return made if made.meta.annotations.get(RESTARTS, "0") == str(self.memory.restarts) else None

    @property
    def _runs(self) -> bool:
        running = sum(each.done or bool(each.pod and each.pod.running) for each in self.workers)
        launched = any(each.pod and each.pod.running for each in self.gang.slots("launcher"))
        return launched and running >= self.needed_workers

    @property
    def needed_workers(self) -> int:
        return self.layout.least_workers or self.layout.workers

    def _note(self, **changes: object) -> None:
        self.memory = replace(self.memory, **changes)

    def _counts(self) -> dict[str, dict[str, int]]:
        pods, launcher = [each.pod for each in self.workers if each.pod], self.launcher
        counts = {
            LAUNCHER: {
                "active": launcher.status.active if launcher and launcher.runs else 0,
                "succeeded": int(bool(launcher and launcher.complete)),
                "failed": max(launcher.status.failed, int(bool(launcher.failure))) if launcher else 0,
            },
            WORKER: {
                "active": sum(pod.running for pod in pods),
                "succeeded": sum(each.done for each in self.workers),
                "failed": sum(pod.status.phase == "Failed" and not pod.disrupted for pod in pods),
            },
        }
        return {name: without_empty(counts[name]) for name in self.layout.replicas}

    def _judge_pods(self) -> Step:
        launcher = self.launcher
        if launcher and launcher.complete:
            self._end(True, f"MPIJob {self.job.name} has succeeded.")
        elif not self.may_run:
            # A launcher fails when its workers are stopped, if it is not stopped first.
            restarts = self.memory.restarts + bool(launcher and launcher.failure)
            self._note(restarts=restarts, restarting="", causes=Causes())
        elif commands := list(self._judge_workers(launcher)):
            yield from commands
        elif launcher:
            yield from self._judge_launcher(launcher)

    def _judge_workers(self, launcher: ChildJob | None) -> Step:
        present = [(each, each.pod) for each in self.workers if not each.done]
        main = self.layout.worker_container if present else ""
        if done := [slot for slot, pod in present if pod and has_succeeded(pod, main)]:
            yield Complete(done)
            return
        lost = [slot for slot, pod in present if slot.lost or (pod and pod.disrupted)]
        failures = [each for _, pod in present if pod and (each := failure_of(pod, main))]
        if self.layout.elastic or not (lost or failures):
            # Nothing hangs for want of them, and the lifecycle replaces one that has failed.
            yield from [Replace(lost)] if lost else ()
        elif lost and not launcher:
            yield Replace(lost)
        elif lost:
            yield from self._restart(
                f"Pod {lost[0].name} was evicted, deleted, rejected or lost with its node."
            )
        else:
            causes = yield from noted(self.memory.causes, self.gang, [self.job.meta.uid])
            told, limit = str(min(failures, key=lambda each: each.order)), self.layout.backoff_limit
            self._note(first_failure=self.memory.first_failure or told, causes=causes)
            if self.memory.retries + (launcher.status.failed if launcher else 0) >= limit:
                self._end(
                    False, f"It has used up its backoffLimit of {limit}. {told}", "BackoffLimitExceeded"
                )
                yield Leave(self.workers)
            else:
                self._note(retries=self.memory.retries + 1)
                yield from self._restart(told, failed=True)

    def _judge_launcher(self, launcher: ChildJob) -> Step:
        gang = self.gang
        causes = yield from noted(self.memory.causes, gang, [launcher.meta.uid])
        self._note(causes=causes, restarting="" if self._runs else self.memory.restarting)
        pods = [pod for pod in gang.pods if pod.metadata.controlled_by(launcher.meta.uid)]
        if disruption := next(filter(None, map(disruption_of, pods)), None):
            yield from self._restart(disruption[1])  # Its Job would count this as a try.
        elif launcher.failure:
            yield from self._judge_failure(launcher, stopped=all(pod.ended for pod in pods))

    def _judge_failure(self, launcher: ChildJob, stopped: bool) -> Step:
        gang, causes = self.gang, self.memory.causes
        cause, too_late = causes.behind(launcher), launcher.reason == "DeadlineExceeded"
        until = ((cause and causes.failure_at) or launcher.failed_at) + _DEAD_NODE_SHOWS
        on_several_nodes = len({each.node for each in gang.slots()}) > 1
        if excuse := causes.excuse(gang, launcher, gang.now) or (
            stopped and causes.excuse_once_stopped(launcher)
        ):
            yield from self._restart(excuse)
        elif on_several_nodes and not too_late and gang.now < until:
            yield from (Stall(_DOUBT), WithholdPods(), RequeueAt(until))
        elif launcher.failure and (stopped or cause or too_late):
            self._note(first_failure=self.memory.first_failure or cause)
            told = f"Its launcher has failed ({launcher.reason}). {cause or launcher.failure.message}"
            self._end(False, told, launcher.reason)

    def _restart(self, why: str, failed: bool = False) -> Step:
        self._note(restarts=self.memory.restarts + 1, restarting=why, causes=Causes())
        yield from (EndTry("Failed" if failed else "Disrupted", why), Restart(self.gang.slots(), failed))

    def _end(self, succeeded: bool, message: str, reason: str = "") -> None:
        self._note(verdict=Verdict(succeeded, message, self.gang.now, reason), last_counts=self._counts())
