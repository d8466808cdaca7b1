"""A batch Job with a queue label. Kubernetes runs it; Gangline toggles `suspend`, and places its pods."""

from collections.abc import Iterator, Sequence

from gangline.kinds.builtin.endings import ending_of
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.pod_sets import LOGS_ANNOTATION, PodSetSpec, gated
from gangline.lifecycle.podgroups import GroupPolicy
from gangline.lifecycle.record import Wait
from gangline.model.actions import Effect, SetStatus, Update
from gangline.model.association import JOB_LABEL
from gangline.model.errors import INVALID, Invalid
from gangline.model.objects import Manifest, Object, Wire, condition
from gangline.model.pods import PodCondition
from gangline.model.resources import JOB
from gangline.model.templates import editable
from gangline.queues.api import QUEUE_LABEL

_WAITING = "Waiting"


class BatchSpec(Wire, frozen=True):
    template: Manifest = {}
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    managed_by: str = "kubernetes.io/job-controller"

    def pods(self, succeeded: int = 0, active: int = 0) -> int:
        """How many it will run at once from now on."""
        if self.completions is None:
            return active if succeeded else self.parallelism
        return max(0, min(self.parallelism, self.completions - succeeded))


class BatchStatus(Wire, frozen=True):
    active: int = 0
    succeeded: int = 0
    conditions: tuple[PodCondition, ...] = ()


def printing(template: Manifest) -> Manifest:
    """A checked template whose first container's output is the job's."""
    return editable(
        template, annotations={LOGS_ANNOTATION: template["spec"]["containers"][0].get("name", "")}
    )


class BatchJob(Kind):
    resource = JOB

    def roles(self, job: Job) -> Sequence[PodSetSpec]:
        spec, status = job.object.spec(BatchSpec), job.object.status(BatchStatus)
        template, members = gated(printing(spec.template), job.children, "main")
        count = 0 if ending_of(job.object) else spec.pods(status.succeeded, status.active)
        return [
            PodSetSpec(
                name="main",
                path="spec.template",
                template=template,
                count=count,
                members=members,
                foreign=True,
            )
        ]

    def step(self, job: Job, gang: Gang) -> Iterator[Effect]:
        if ending := ending_of(job.object):
            gang.finish(ending.succeeded, ending.message)
            gang.release()
            yield from _explain(job, None)
            return
        if job.meta.terminating:
            return
        suspended, status = job.object.spec(BatchSpec).suspend, job.object.status(dict)
        if not suspended:
            yield from () if gang.granted and (gang.adopted or _is_gated(job)) else _suspend(job)
        elif _is_gated(job):
            if gang.granted:
                yield Update(JOB, job.meta, {"spec": {"suspend": False}})
        elif _is_still(job):
            if "startTime" in status:  # Only a Job that has never started may have its template changed.
                yield SetStatus(JOB, job.meta, {key: status[key] for key in status.keys() - {"startTime"}})
                return
            # Gated even while it waits, which also marks it as ours should its label be taken off.
            template = gang.roles()[0].template
            gates = {"schedulingGates": template["spec"]["schedulingGates"]}
            gate = {"metadata": template["metadata"], "spec": gates}
            yield Update(JOB, job.meta, {"spec": {"template": gate}})
        yield from _explain(job, gang.wait)

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        if not ending_of(job.object):
            scheduler = job.world.scheduler
            holds = job.root in scheduler.grants and not scheduler.preemptions(job.root)
            yield from () if holds else _suspend(job)
            yield from _explain(job, Wait(INVALID, str(error)))

    def serves(self, job: Object) -> bool:
        """Taking the label off a Job that has been let in does not free it of its grant."""
        spec, meta = job.spec(BatchSpec), job.metadata
        holder = spec.template.get("metadata", {}).get("labels", {}).get(JOB_LABEL)
        if holder not in (None, meta.uid) and meta.controller:
            return False  # Part of something in a wrapper, which holds the grant.
        return spec.managed_by == BatchSpec().managed_by and (
            QUEUE_LABEL in meta.labels or holder == meta.uid
        )

    def pod_group(self, job: Object) -> GroupPolicy | None:
        return None  # A Job's scheduler cannot be changed.


def _is_gated(job: Job) -> bool:
    template = job.object.spec(BatchSpec).template
    return gated(template, job.children, "main")[0] == template


def _is_still(job: Job) -> bool:
    """Whether a suspended Job is rid of any pods that it made before it was gated."""
    status = job.object.status(BatchStatus)
    noticed = any((each.type, each.status) == ("Suspended", "True") for each in status.conditions)
    return job.meta.generation == 1 or (noticed and not status.active)


def _suspend(job: Job) -> Iterator[Update]:
    if not job.object.spec(BatchSpec).suspend:
        yield Update(JOB, job.meta, {"spec": {"suspend": True}})


def _explain(job: Job, wait: Wait | None) -> Iterator[SetStatus]:
    status = job.object.status(dict)
    old = status.get("conditions", [])
    said = [(each.get("reason"), each.get("message")) for each in old if each["type"] == _WAITING]
    new = [condition(old, job.world.now, _WAITING, True, wait.reason, wait.message)] if wait else []
    if said != [(each["reason"], each["message"]) for each in new]:
        others = [each for each in old if each["type"] != _WAITING]
        yield SetStatus(JOB, job.meta, {**status, "conditions": [*new, *others]})
