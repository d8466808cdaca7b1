"""The one implementation behind every kind of training job."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from gangline.kinds.training import pods, status
from gangline.kinds.training.api import MULTIKUEUE, Spec
from gangline.kinds.training.fate import History, Verdict, judge
from gangline.kinds.training.framework import Framework
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.lifecycle.podgroups import GroupPolicy
from gangline.model.actions import Delete, Effect, RequeueAt
from gangline.model.definition import AGE, Column, Definition
from gangline.model.errors import INVALID, Invalid
from gangline.model.names import digest
from gangline.model.objects import Manifest, Object, seconds_of, timestamp, to_manifest
from gangline.model.quantities import amounts, quantities
from gangline.model.resources import POD, SERVICE, Resource

_AUTOSCALER = Resource("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
_DIGEST = "gangline.dev/spec-digest"


class TrainingJob(Kind):
    watches = (SERVICE, _AUTOSCALER)
    suspend_field = ("runPolicy", "suspend")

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

    def roles(self, job: Job) -> Sequence[PodSetSpec]:
        return list(pods.roles(self._framework(job)))

    def step(self, job: Job, gang: Gang) -> Iterator[Effect]:
        if job.meta.terminating:
            return
        run, history = self._framework(job), msgspec.convert(gang.notes, History)
        stored = _stored_verdict(job)
        history.verdict = history.verdict or stored
        started = job.object.status(dict).get("startTime", "")
        if not history.verdict:
            if run.spec.run_policy.suspend:
                gang.suspend("spec.runPolicy.suspend")
            # Time in a queue does not count against the deadline.
            started = (started or timestamp(gang.now)) if gang.granted else ""
            yield from _run(run, gang, history, started)
            history.last_counts = status.counts(run, gang, history) if history.verdict else {}
        gang.notes.clear()
        gang.notes.update(to_manifest(history))
        if not stored:
            report = status.observed(run, gang, history, started)
            yield from job.report(report, headlines=("conditions", "startTime"))
        if history.verdict:
            yield from _clean_up(run, gang, history.verdict)
        yield from _autoscaler(run, wanted=gang.granted and not history.verdict)

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        if not _stored_verdict(job):
            conditions = status.Conditions(job)
            conditions.set(status.WAITING, True, str(error), INVALID)
            conditions.state_last()
            yield from job.report(
                {"replicaStatuses": {}, **job.object.status(dict), "conditions": conditions.all}
            )

    def serves(self, job: Object) -> bool:
        return (job.spec(dict).get("runPolicy") or {}).get("managedBy") != MULTIKUEUE

    def pod_group(self, job: Object) -> GroupPolicy:
        with contextlib.suppress(Invalid):  # `roles` finds the same fault, and it is reported from there.
            given = job.spec(Spec).run_policy.scheduling_policy
            return GroupPolicy(
                job.metadata.name,
                given.min_available,
                quantities(amounts(given.min_resources or {})),  # A PodGroup takes 500m, but not 0.5.
                given.queue,
                given.priority_class,
                given.schedule_timeout_seconds,
            )
        return GroupPolicy(job.metadata.name)


def _run(run: Framework[Any], gang: Gang, history: History, started: str) -> Iterator[Effect]:
    if not gang.granted or all(each.pod for each in gang.members()):
        history.restarting = ""
    if gang.granted:
        judge(run, gang, history)
    else:
        history.undecided_until = 0
    if history.undecided_until > gang.now:
        yield RequeueAt(history.undecided_until)
    if (limit := run.spec.run_policy.active_deadline_seconds) is not None and started and not history.verdict:
        if gang.now >= seconds_of(started) + limit:
            history.verdict = Verdict(False, f"It passed its activeDeadlineSeconds of {limit}.", gang.now)
        else:
            yield RequeueAt(seconds_of(started) + limit)
    if history.restarting and gang.leftovers():
        gang.withhold_pods()  # A new rank must not meet an old one.
    if not history.verdict:
        yield from pods.services(run, gang)


def _clean_up(run: Framework[Any], gang: Gang, verdict: Verdict) -> Iterator[Effect]:
    job, policy = run.job, run.spec.run_policy
    gang.finish(verdict.succeeded, verdict.message)
    if policy.clean_pod_policy == "None":
        gang.wind_down()
    else:
        gang.release()
        ended = [pod for pod in job.pods(job.children) if pod.ended and not pod.metadata.terminating]
        if policy.clean_pod_policy == "All":
            yield from (Delete(POD, pod.metadata) for pod in ended)
        kept = {pod.name for pod in ended if policy.clean_pod_policy == "Running"}
        yield from (each for each in job.remove(SERVICE) if each.seen.name not in kept)
    if policy.ttl_seconds_after_finished is not None and _stored_verdict(job):
        expiry = verdict.at + policy.ttl_seconds_after_finished
        yield RequeueAt(expiry) if expiry > gang.now else Delete(job.resource, job.meta)


def _autoscaler(run: Framework[Any], wanted: bool) -> Iterator[Effect]:
    job, spec = run.job, run.autoscaler()
    stored = job.child(_AUTOSCALER, job.name)
    # By a digest, since the server fills in and rewrites parts of the spec.
    if spec and wanted and (not stored or stored.metadata.annotations.get(_DIGEST) == digest(spec)):
        target = {"apiVersion": job.resource.api_version, "kind": job.resource.kind, "name": job.name}
        body = {
            "metadata": {"annotations": {_DIGEST: digest(spec)}},
            "spec": {**spec, "scaleTargetRef": target},
        }
        yield from job.ensure(_AUTOSCALER, job.name, lambda: body)
    else:
        yield from job.remove(_AUTOSCALER)


def _stored_verdict(job: Job) -> Verdict | None:
    """The status has it too, so that a job never runs again because its Workload was deleted."""
    conditions, completed = status.Conditions(job), job.object.status(dict).get("completionTime")
    for name in ("Failed", "Succeeded"):
        if conditions.holds(name) and (said := conditions.get(name)):
            at = completed or said.get("lastTransitionTime")
            return Verdict(
                name == "Succeeded", said.get("message", ""), seconds_of(at) if at else job.world.now
            )
    return None
