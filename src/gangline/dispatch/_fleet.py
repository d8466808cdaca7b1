"""All the workers, as one job's decision sees them."""

from collections.abc import Generator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from gangline.dispatch._copies import Copy, Key, WorkerView
from gangline.dispatch.state import Dispatch, Run
from gangline.lifecycle.commands import Command
from gangline.lifecycle.job import Job
from gangline.model.actions import Effect, EmitEvent

StateStep = Generator[Command | Effect, None, Dispatch]
"""A part of a step, which returns the job's new state."""
_OVERLAPS_REMEMBERED = 4


class Fleet(Struct, frozen=True):
    workers: Mapping[str, WorkerView]
    lost_timeout: float | None

    def copy(self, job: Job, cluster: str) -> Copy | None:
        worker = self.workers.get(cluster)
        return worker.copy(key_of(job), job.meta.uid) if worker and worker.connected else None

    def copy_of_run(self, job: Job, run: Run) -> Copy | None:
        """Not a later copy of the same name."""
        copy = self.copy(job, run.cluster)
        return copy if copy and copy.meta.uid == run.copy else None

    def heard(self, run: Run, now: float) -> tuple[Run, WorkerView | None]:
        """The run with its silence brought up to date, and its worker if that is connected."""
        if (worker := self.workers.get(run.cluster)) and worker.connected:
            return replace(run, silent_since=None), worker
        return replace(run, silent_since=run.silent_since or (worker.silent_since if worker else now)), None

    def given_up_at(self, run: Run) -> float | None:
        """From when the job may start elsewhere. Never while the manager has yet to try that worker."""
        worker = self.workers.get(run.cluster)
        if self.lost_timeout is None or run.silent_since is None or (worker and not worker.silent_since):
            return None
        return run.silent_since + self.lost_timeout


def key_of(job: Job) -> Key:
    return Key(job.resource, job.meta.namespace, job.name)


def report_overlap(job: Job, state: Dispatch, reason: str, message: str) -> StateStep:
    yield EmitEvent(job.resource, job.meta, reason, message, message, warning=True)
    return replace(state, overlaps=(*state.overlaps, message)[-_OVERLAPS_REMEMBERED:])
