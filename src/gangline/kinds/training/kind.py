"""The one implementation behind every kind of training job."""

from collections.abc import Generator, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from gangline.kinds.training import pods, status
from gangline.kinds.training.api import SUCCEEDED
from gangline.kinds.training.failures import judge
from gangline.kinds.training.framework import Framework
from gangline.kinds.training.memory import Memory
from gangline.kinds.training.run_policy import KubeflowJob, exited_pods
from gangline.kinds.verdicts import Verdict, past_deadline, past_ttl, stored_verdict
from gangline.lifecycle.commands import (
    Command,
    Complete,
    Finish,
    Release,
    Remember,
    Step,
    StopGrowing,
    WithholdPods,
    suspend,
)
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.model.actions import Delete, Effect, RequeueAt
from gangline.model.definition import AGE, Column, Definition
from gangline.model.keys import SPEC_DIGEST
from gangline.model.names import digest
from gangline.model.objects import Manifest, seconds_of, timestamp
from gangline.model.resources import POD, SERVICE, Resource

_AUTOSCALER = Resource("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
_TO_END_BY_ITSELF = 10
"""Seconds. Ranks end within moments of each other, and one that is deleted meanwhile loses its log."""


class TrainingJob(KubeflowJob):
    watches = (SERVICE, _AUTOSCALER)

    def __init__(self, framework: type[Framework[Any]]) -> None:
        self._framework = framework
        self.resource = Resource("kubeflow.org", "v1", framework.kind, f"{framework.kind.lower()}s")
        scale = {
            "specReplicasPath": f".spec.{framework.replicas_field()}.Worker.replicas",
            "statusReplicasPath": ".status.replicaStatuses.Worker.active",
            "labelSelectorPath": ".status.replicaStatuses.Worker.selector",
        }
        self.definition = Definition(
            self.resource,
            {"spec": framework.spec_type, "status": Manifest},
            columns=(Column("State", ".status.conditions[-1:].type"), AGE),
            scale=scale if framework.scalable else None,
            longest_name=63 - len("-worker-0"),
        )

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        return list(pods.pod_sets(self._framework(job)))

    def step(self, job: Job, gang: Gang) -> Step:
        if job.meta.terminating:
            return
        run, stored = self._framework(job), stored_verdict(job, SUCCEEDED)
        memory = gang.state(Memory) or Memory()
        memory = replace(memory, verdict=memory.verdict or stored)
        started = job.object.status(dict).get("startTime", "")
        if not memory.verdict:
            if run.spec.run_policy.suspend:
                yield suspend("spec.runPolicy.suspend")
            # Time in a queue does not count against the deadline.
            runs = gang.granted and not run.spec.run_policy.suspend
            started = (started or timestamp(gang.now)) if runs else ""
            memory = yield from _run(run, gang, memory, started)
        yield Remember(memory)
        if not stored:
            report = status.observed(run, gang, memory, started)
            yield from job.report(report, headlines=("conditions", "startTime"))
        if memory.verdict:
            yield from _clean_up(run, gang, memory.verdict)
        yield from _autoscaler(run, wanted=gang.granted and not memory.verdict)


def _run(
    run: Framework[Any], gang: Gang, memory: Memory, started: str
) -> Generator[Command | Effect, None, Memory]:
    """`started` is empty unless the job may run."""
    if not started or all(each.pod for each in gang.slots()):
        memory = replace(memory, restarting="")
    memory, commands = judge(run, gang, memory) if started else (replace(memory, undecided_until=0), [])
    yield from commands
    if memory.undecided_until > gang.now:
        yield RequeueAt(memory.undecided_until)
    limit = run.spec.run_policy.active_deadline_seconds
    succeeding = any(isinstance(each, Complete) for each in commands)
    if limit is not None and started and not memory.verdict and not succeeding:
        memory = replace(memory, verdict=(yield from past_deadline(gang.now, seconds_of(started), limit)))
    if memory.verdict:
        return replace(memory, last_counts=status.counts(run, gang, memory))
    if memory.restarting and gang.leftovers():
        yield WithholdPods()  # A new rank must not meet an old one.
    yield from pods.services(run, gang)
    return memory


def _clean_up(run: Framework[Any], gang: Gang, verdict: Verdict) -> Step:
    job, policy = run.job, run.spec.run_policy
    yield Finish(verdict.succeeded, verdict.message)
    running = any(each.pod and not each.pod.ended for each in gang.slots())
    last_moments = policy.clean_pod_policy == "Running" and gang.now < verdict.at + _TO_END_BY_ITSELF
    if running and (policy.clean_pod_policy == "None" or last_moments):
        # No pod is replaced or added, and those that still run keep their room until they end.
        yield from (Complete(gang.slots()), StopGrowing())
        yield from [RequeueAt(verdict.at + _TO_END_BY_ITSELF)] if last_moments else ()
    elif policy.clean_pod_policy == "None":
        yield Release()
    else:
        yield Release()
        ended = exited_pods(job)
        if policy.clean_pod_policy == "All":
            yield from (Delete(POD, pod.metadata) for pod in ended)
        kept = {pod.name for pod in ended if policy.clean_pod_policy == "Running"}
        yield from (each for each in job.remove(SERVICE) if each.seen.name not in kept)
    ttl = policy.ttl_seconds_after_finished
    if stored_verdict(job, SUCCEEDED) and (yield from past_ttl(gang.now, verdict, ttl)):
        yield Delete(job.resource, job.meta)


def _autoscaler(run: Framework[Any], wanted: bool) -> Iterator[Effect]:
    job, spec = run.job, run.autoscaler()
    stored = job.child(_AUTOSCALER, job.name)
    # By a digest, since the server fills in and rewrites parts of the spec.
    if spec and wanted and (not stored or stored.metadata.annotations.get(SPEC_DIGEST) == digest(spec)):
        target = {"apiVersion": job.resource.api_version, "kind": job.resource.kind, "name": job.name}
        body = {
            "metadata": {"annotations": {SPEC_DIGEST: digest(spec)}},
            "spec": {**spec, "scaleTargetRef": target},
        }
        yield from job.ensure(_AUTOSCALER, job.name, lambda: body)
    else:
        yield from job.remove(_AUTOSCALER)
