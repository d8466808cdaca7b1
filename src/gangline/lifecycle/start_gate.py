"""A job that finds its room, and then waits for a word from outside before it takes it.

The scheduler's offer stands meanwhile, so the room is kept with no grant and no pod.
"""

from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Wait

START_GATE = "gangline.dev/start-gate"
"""An annotation, whose removal lets the job start."""
CLOSED = "closed"
MAY_PREEMPT = "may-preempt"
KEPT_FOR = 60

READY = Wait("ReadyToStart", f"It has a node for every pod, and starts once its {START_GATE} is removed.")
LAPSED = Wait(
    "StartGateLapsed",
    f"Its room was kept for {KEPT_FOR} s in vain. It asks for none until its {START_GATE} is removed.",
    hopeless=True,
)


def is_closed(job: Job) -> bool:
    return START_GATE in job.meta.annotations


def forbids_preempting(job: Job) -> bool:
    return job.meta.annotations.get(START_GATE, MAY_PREEMPT) != MAY_PREEMPT


def lapsed(gang: Gang) -> Wait | None:
    """It does not try again by itself, so that a writer who is gone costs each job's room only once."""
    if not is_closed(gang.job) or not (wait := gang.record.wait):
        return None
    in_vain = wait.reason == READY.reason and gang.now >= wait.at + KEPT_FOR
    return LAPSED if in_vain or wait.reason == LAPSED.reason else None
