"""The JobSet kind."""

from collections.abc import Iterator, Sequence

from gangline.kinds.builtin.child_jobs import runs_inherited_jobs
from gangline.kinds.builtin.table import JOB_SET
from gangline.kinds.jobset import api, jobs, status
from gangline.kinds.jobset.layout import Layout
from gangline.kinds.jobset.progress import Progress
from gangline.kinds.jobset.sync import sync_jobs
from gangline.kinds.ownership import is_managed_by
from gangline.kinds.verdicts import stored_verdict
from gangline.lifecycle.commands import Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.model.actions import Effect
from gangline.model.errors import Invalid
from gangline.model.objects import Object
from gangline.model.resources import JOB, SERVICE, VOLUME_CLAIM
from gangline.model.rivals import JOB_SET_CONTROLLER


class JobSet(JobKind):
    resource = JOB_SET
    definition = api.DEFINITION
    watches = (JOB, SERVICE, VOLUME_CLAIM)
    reads = (JOB,)
    suspend_field = ("suspend",)
    left_to = JOB_SET_CONTROLLER

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        return list(jobs.pod_sets(Layout(job)))

    def step(self, job: Job, gang: Gang) -> Step:
        if not job.meta.terminating:
            yield from step_of(Progress(Layout(job), gang))

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        if not stored_verdict(job, api.COMPLETED):
            yield from job.report(status.rejected(job, error))

    def serves(self, job: Object) -> bool:
        return is_managed_by(job, api.OPERATOR)

    def has_started(self, job: Job) -> bool:
        counts = job.object.status(api.Status).replicated_jobs_status
        return any(each.get("active") or each.get("ready") for each in counts) and runs_inherited_jobs(job)


def step_of(progress: Progress) -> Step:
    """A JobSet's whole step, which is also a part of its TrainJob's."""
    job = progress.layout.job
    yield from progress.judge()
    yield from sync_jobs(progress)
    if not stored_verdict(job, api.COMPLETED):
        yield from job.report(status.observed(progress), status.HEADLINES)
