"""The MPIJob kind."""

from collections.abc import Sequence

from gangline.kinds.builtin.child_jobs import runs_inherited_jobs
from gangline.kinds.mpi import api
from gangline.kinds.mpi.layout import Layout
from gangline.kinds.mpi.progress import Progress
from gangline.kinds.mpi.sync import sync_children
from gangline.kinds.training.api import SUCCEEDED
from gangline.kinds.training.run_policy import KubeflowJob
from gangline.kinds.verdicts import stored_verdict
from gangline.lifecycle.commands import Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.model.resources import CONFIG_MAP, JOB, SECRET, SERVICE
from gangline.model.rivals import MPI_OPERATOR


class MpiJob(KubeflowJob):
    resource = api.MPI_JOB
    definition = api.DEFINITION
    watches = (JOB, SERVICE, CONFIG_MAP)
    reads = (JOB,)
    makes = (SECRET,)
    left_to = MPI_OPERATOR

    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        return list(Layout(job).pod_sets())

    def step(self, job: Job, gang: Gang) -> Step:
        if job.meta.terminating:
            return
        progress = Progress(Layout(job), gang)
        yield from progress.judge()
        yield from sync_children(progress)
        if not stored_verdict(job, SUCCEEDED):
            yield from job.report(progress.status(), headlines=("conditions", "startTime"))

    def has_started(self, job: Job) -> bool:
        return "startTime" in job.object.status(dict) and runs_inherited_jobs(job)
