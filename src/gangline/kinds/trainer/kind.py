"""The TrainJob kind. Kubeflow's SDK takes a job for running only while it has no condition at all."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from gangline.kinds.builtin.table import JOB_SET
from gangline.kinds.jobset import status
from gangline.kinds.jobset.jobs import pod_sets
from gangline.kinds.jobset.kind import JobSet, step_of
from gangline.kinds.jobset.progress import Memory, Progress
from gangline.kinds.ownership import is_managed_by
from gangline.kinds.trainer import api
from gangline.kinds.trainer.children import Children
from gangline.kinds.trainer.draft import Unsupported
from gangline.kinds.verdicts import past_deadline, stored_verdict
from gangline.lifecycle.commands import Finish, Release, Step, suspend
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.model.actions import Effect
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Object
from gangline.model.resources import CONFIG_MAP, SECRET
from gangline.model.rivals import TRAINER
from gangline.model.statuses import NewCondition, stamped, without_empty

_JOB_SET = JobSet()
_COMPLETE = "Complete"
_DEADLINE = "DeadlineExceeded"
_HEADLINES = ("conditions",)


class TrainJob(JobKind):
    resource = api.TRAIN_JOB
    definition = api.DEFINITION
    companions = api.RUNTIME_DEFINITIONS
    needs = JOB_SET
    watches = (JOB_SET, CONFIG_MAP, *JobSet.watches)
    reads = (api.RUNTIME, api.CLUSTER_RUNTIME, *JobSet.reads)
    makes = (SECRET,)
    suspend_field = ("suspend",)
    left_to = TRAINER

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        if not job.child(JOB_SET, job.name) and (job.meta.terminating or stored_verdict(job, _COMPLETE)):
            return []
        return [
            replace(each, path=f"JobSet {job.name}: {each.path}") for each in pod_sets(Children(job).layout)
        ]

    def step(self, job: Job, gang: Gang) -> Step:
        if job.meta.terminating:
            return
        stored, job_set = stored_verdict(job, _COMPLETE), job.child(JOB_SET, job.name)
        verdict = (gang.state(Memory) or Memory()).verdict or stored
        if verdict and not job_set:
            yield from (Finish(verdict.succeeded, verdict.message), Release())
            yield from () if stored else job.report(_status(job, [verdict.as_condition(_COMPLETE)]))
            return
        children = Children(job)
        limit, grant = children.spec.active_deadline_seconds, gang.record.grant
        if limit and grant and not verdict:
            verdict = yield from past_deadline(gang.now, grant.at, limit, _DEADLINE)
        progress = Progress(children.layout, gang, children.spec.suspend, end=verdict)
        if job_set and not job_set.metadata.terminating:
            yield from step_of(progress)
        elif children.spec.suspend:
            yield suspend("spec.suspend")
        if not progress.memory.verdict:
            yield from children.sync(gang)
        if not stored:
            yield from job.report(_status(job, _conditions(progress), status.counts(progress)), _HEADLINES)
        elif stored.reason == _DEADLINE:
            yield from job.remove(JOB_SET)

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        if stored_verdict(job, _COMPLETE):
            return
        if isinstance(error, Unsupported):
            yield from job.report(_status(job, [("Failed", True, "TrainingRuntimeNotSupported", str(error))]))
        else:
            yield from job.report(status.rejected(job, error))

    def serves(self, job: Object) -> bool:
        return is_managed_by(job, api.OPERATOR)

    def deadline(self, job: Job) -> int | None:
        return job.object.spec(api.Spec).active_deadline_seconds

    def has_started(self, job: Job) -> bool:
        job_set = job.child(JOB_SET, job.name)
        return job_set is not None and _JOB_SET.has_started(job.inner(JOB_SET, job_set))


def _conditions(progress: Progress) -> Iterator[NewCondition]:
    if verdict := progress.memory.verdict:
        yield verdict.as_condition(_COMPLETE)
    elif progress.suspended:
        yield "Suspended", True, "Suspended", "The TrainJob is suspended."
    else:
        yield from status.waiting(progress)


def _status(job: Job, conditions: Iterable[NewCondition], counts: Sequence[Manifest] = ()) -> Manifest:
    dated = stamped(job.object.status(dict), job.world.now, conditions)
    return without_empty({"conditions": dated, "jobsStatus": counts})
