"""How a job has ended, as its kind remembers it and as its status tells it.

This is the kind's verdict on a job's program, and not the scheduler's on an ask.
"""

from collections.abc import Generator

from msgspec import Struct

from gangline.kinds.builtin.table import JobStatus
from gangline.kinds.timers import passed
from gangline.lifecycle.job import Job
from gangline.model.actions import RequeueAt
from gangline.model.durations import spelt_out
from gangline.model.statuses import NewCondition


class Verdict(Struct, frozen=True, omit_defaults=True):
    succeeded: bool
    message: str
    at: float
    reason: str = ""

    def as_condition(self, success: str) -> NewCondition:
        return success if self.succeeded else "Failed", True, self.reason or "Ended", self.message


def stored_verdict(job: Job, success: str) -> Verdict | None:
    """The one in its status, which keeps a job from running again because its Workload was deleted.

    `success` is what this kind calls the condition of a job that has succeeded.
    """
    status = job.object.status(JobStatus)
    if not (said := status.holding("Failed") or status.holding(success)):
        return None
    at = status.completion_time or said.last_transition_time
    return Verdict(said.type == success, said.message, at.timestamp() if at else job.world.now, said.reason)


def past_deadline(
    now: float, started: float, limit: int, reason: str = ""
) -> Generator[RequeueAt, None, Verdict | None]:
    """Returns a failure once the job has run for its `activeDeadlineSeconds`."""
    if (yield from passed(now, started + limit)):
        return Verdict(False, deadline_message(limit), now, reason)
    return None


def deadline_message(limit: int) -> str:
    return f"It ran past its time limit of {spelt_out(limit)} (activeDeadlineSeconds, or --time)."


def past_ttl(now: float, verdict: Verdict, ttl: int | None) -> Generator[RequeueAt, None, bool]:
    """Returns whether its `ttlSecondsAfterFinished` is over."""
    return ttl is not None and (yield from passed(now, verdict.at + ttl))
