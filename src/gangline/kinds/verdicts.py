"""How a job has ended, as its kind remembers it and as its status tells it."""

from msgspec import Struct

from gangline.kinds.builtin.table import JobStatus
from gangline.lifecycle.job import Job


class Verdict(Struct, frozen=True, omit_defaults=True):
    succeeded: bool
    message: str
    at: float
    reason: str = ""


def stored_verdict(job: Job, success: str) -> Verdict | None:
    """The status has it too, so that a job never runs again because its Workload was deleted."""
    status = job.object.status(JobStatus)
    for name in ("Failed", success):
        if said := status.holding(name):
            at = status.completion_time or said.last_transition_time
            return Verdict(
                name == success, said.message, at.timestamp() if at else job.world.now, said.reason
            )
    return None
