"""A batch Job with a queue label. Kubernetes runs it; Gangline toggles `suspend`, and places its pods."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.builtin.child_jobs import ChildJob
from gangline.kinds.builtin.table import TABLE, Ending, JobSpec
from gangline.kinds.verdicts import deadline_message
from gangline.lifecycle.commands import EndTry, Finish, Release, Remember, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.pod_sets import LOGS_ANNOTATION, PodSetSpec, gated
from gangline.lifecycle.record import Outcome, Wait
from gangline.model.actions import Effect, SetStatus, Update
from gangline.model.association import JOB_LABEL
from gangline.model.errors import INVALID, Invalid
from gangline.model.objects import Manifest, Object, Stored, at, condition
from gangline.model.pod_failures import any_failure, restarts_of
from gangline.model.resources import JOB
from gangline.model.statuses import WAITING
from gangline.model.templates import editable
from gangline.queues.api import QUEUE_LABEL
from gangline.queues.podgroups import GroupPolicy

_ROW = TABLE[JOB]
_POD_SET = "main"
_MOST_AT_ONCE = 20


class _Memory(Struct, frozen=True, omit_defaults=True):
    restarts_seen: int = 0
    """The most restarts in place of any present pod."""


def with_logs_annotation(template: Manifest) -> Manifest:
    """A checked template whose first container's output is the job's."""
    return editable(
        template, annotations={LOGS_ANNOTATION: template["spec"]["containers"][0].get("name", "")}
    )


class BatchJob(JobKind):
    resource = JOB

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        assert _ROW.templates
        spec = job.object.spec(dict)
        [place] = _ROW.templates(spec, job.object.status(dict))
        template, pods = gated(with_logs_annotation(at({"spec": spec}, place.steps)), job.children, _POD_SET)
        count = 0 if _ROW.ending(job.object) else place.count
        return [
            PodSetSpec(
                name=_POD_SET,
                path=place.path,
                template=template,
                count=count,
                pods=pods,
                external=True,
                retried=True,
            )
        ]

    def step(self, job: Job, gang: Gang) -> Step:
        if ending := _ending(job.object):
            yield from (Finish(ending.succeeded, _account_of(ending, gang)), Release())
            yield from _explain(job, None)
            return
        if job.meta.terminating:
            return
        yield from _restarts_in_place(gang)
        status = job.object.status(dict)
        if not _is_suspended(job):
            if not (gang.granted and (gang.record.attempt.adopted or _is_gated(job))):
                yield from _suspend(job)
        elif _is_gated(job):
            if gang.granted:
                yield Update(JOB, job.meta, {"spec": {"suspend": False}})
        elif ChildJob.of(job.object).has_stopped:
            if "startTime" in status:  # Only a Job that has never started may have its template changed.
                yield SetStatus(JOB, job.meta, {key: status[key] for key in status.keys() - {"startTime"}})
                return
            # Gated even while it waits, which also marks it as ours should its label be taken off.
            template = gang.specs()[0].template
            gates = {"schedulingGates": template["spec"]["schedulingGates"]}
            gate = {"metadata": template["metadata"], "spec": gates}
            yield Update(JOB, job.meta, {"spec": {"template": gate}})
        yield from _explain(job, gang.record.wait)

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        if not _ROW.ending(job.object):
            scheduler = job.world.scheduler
            if job.root not in scheduler.grants or scheduler.preemptions(job.root):
                yield from _suspend(job)
            yield from _explain(job, Wait(INVALID, str(error)))

    def serves(self, job: Object) -> bool:
        """Taking the label off a Job that has been let in does not free it of its grant."""
        spec, meta = job.spec(JobSpec), job.metadata
        holder = spec.template.get("metadata", {}).get("labels", {}).get(JOB_LABEL)
        if holder not in (None, meta.uid) and meta.controller:
            return False  # Part of something in a wrapper, which holds the grant.
        return spec.managed_by == JobSpec().managed_by and (QUEUE_LABEL in meta.labels or holder == meta.uid)

    def own_outcome(self, cached: Stored) -> Outcome | None:
        assert isinstance(cached, Object)
        ending = _ending(cached)
        return Outcome(ending.succeeded, ending.message) if ending else None

    def deadline(self, job: Job) -> int | None:
        return job.object.spec(JobSpec).active_deadline_seconds

    def pod_group(self, job: Object) -> GroupPolicy | None:
        return None  # A Job's scheduler cannot be changed.


def _ending(job: Object) -> Ending | None:
    """Kubernetes does not say what the deadline was that a Job has passed."""
    if not (ending := _ROW.ending(job)) or ChildJob.of(job).reason != "DeadlineExceeded":
        return ending
    limit = job.spec(JobSpec).active_deadline_seconds
    return replace(ending, message=deadline_message(limit)) if limit else ending


def _account_of(ending: Ending, gang: Gang) -> str:
    """Kubernetes says only which limit was reached, so the first failure is added."""
    if gang.record.outcome:
        return gang.record.outcome.message
    cause = "" if ending.succeeded else gang.record.first_failure
    if cause and gang.record.restarts <= 1 and "backoff limit" in ending.message:
        return cause
    return f"{ending.message.rstrip('.')}. {cause}" if cause else ending.message


def _restarts_in_place(gang: Gang) -> Step:
    pods = [slot.pod for slot in gang.slots() if slot.pod]
    most = max(pods, key=restarts_of, default=None)
    seen, restarts = (gang.state(_Memory) or _Memory()).restarts_seen, restarts_of(most) if most else 0
    if most and restarts > seen:
        yield from [EndTry.after(any_failure(most))] * min(restarts - seen, _MOST_AT_ONCE)
    yield Remember(_Memory(restarts))


def _is_suspended(job: Job) -> bool:
    return bool(at(job.object.spec(dict), _ROW.suspend_field))


def _is_gated(job: Job) -> bool:
    template = job.object.spec(JobSpec).template
    return gated(template, job.children, _POD_SET)[0] == template


def _suspend(job: Job) -> Iterator[Update]:
    if not _is_suspended(job):
        yield Update(JOB, job.meta, {"spec": {"suspend": True}})


def _explain(job: Job, wait: Wait | None) -> Iterator[SetStatus]:
    """Keep a `Waiting` condition while there is a reason, ahead of Kubernetes' own."""
    status = job.object.status(dict)
    old = status.get("conditions", [])
    said = [(each.get("reason"), each.get("message")) for each in old if each["type"] == WAITING]
    new = [condition(old, job.world.now, WAITING, True, wait.reason, wait.message)] if wait else []
    if said != [(each["reason"], each["message"]) for each in new]:
        others = [each for each in old if each["type"] != WAITING]
        yield SetStatus(JOB, job.meta, {**status, "conditions": [*new, *others]})
