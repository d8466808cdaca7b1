"""A JobSet's status. A condition appears only once it has been true."""

from collections.abc import Iterator

from gangline.kinds.jobset.api import Status
from gangline.kinds.jobset.layout import Entry
from gangline.kinds.jobset.progress import Progress
from gangline.lifecycle.commands import SUSPENDED
from gangline.lifecycle.job import Job
from gangline.lifecycle.node_faults import POD_FAILED
from gangline.model.errors import INVALID, Invalid
from gangline.model.objects import Manifest, condition

HEADLINES = ("conditions", "restarts", "terminalState")
WAITING = "Waiting"

Said = tuple[str, bool, str, str]
"""A condition's type, status, reason and message."""


def observed(progress: Progress) -> Manifest:
    job, memory = progress.layout.job, progress.memory
    old = job.object.status(Status).conditions
    known = {each.get("type") for each in old}
    said = (each for each in _conditions(progress) if each[1] or each[0] in known)
    status = {
        "restarts": memory.restarts,
        "restartsCountTowardsMax": memory.counted,
        "replicatedJobsStatus": counts(progress),
        "conditions": [condition(old, job.world.now, *each) for each in said],
        "terminalState": memory.verdict and ("Completed" if memory.verdict.succeeded else "Failed"),
    }
    return {key: value for key, value in status.items() if value or key == "restarts"}


def rejected(job: Job, error: Invalid) -> Manifest:
    status = job.object.status(dict)
    old = status.get("conditions", ())
    others = [each for each in old if each.get("type") != WAITING]
    return {
        **status,
        "conditions": [*others, condition(old, job.world.now, WAITING, True, INVALID, str(error))],
    }


def counts(progress: Progress) -> list[Manifest]:
    def of(entry: Entry) -> Manifest:
        jobs = progress.current(entry)
        unfinished = [each for each in jobs if not each.ended and not progress.memory.verdict]
        # These two counts are a reason to adopt it, so a tenant's own Job must not raise them.
        granted = unfinished if progress.gang.record.grant else []
        return {
            "name": entry.name,
            "ready": sum(map(entry.is_ready, granted)),
            "succeeded": sum(each.complete for each in jobs),
            "failed": sum(each.failure is not None for each in jobs),
            "active": sum(each.status.active > 0 for each in granted),
            "suspended": sum(each.suspended for each in unfinished),
        }

    return [*map(of, progress.layout.entries.values())]


def waiting(progress: Progress) -> Iterator[Said]:
    """A suspension and a failure are told by conditions of their own."""
    wait = progress.gang.record.wait
    if (
        wait
        and wait.reason not in (SUSPENDED, POD_FAILED)
        and not (progress.memory.verdict or progress.suspended)
    ):
        yield WAITING, True, wait.reason, wait.message


def _conditions(progress: Progress) -> Iterator[Said]:
    layout, memory, verdict = progress.layout, progress.memory, progress.memory.verdict
    if progress.suspended and not verdict:
        yield "Suspended", True, "SuspendedJobs", "The JobSet is suspended."
    else:
        yield "Suspended", False, "ResumeJobs", "The JobSet is resumed."
    if layout.in_order:
        started = all(each.under_way for each in layout.entries.values()) or bool(
            verdict and verdict.succeeded
        )
        starting = not (started or verdict) and any(each.runs for each in layout.children)
        message = "Its entries have all started." if started else "Its entries start one after another."
        yield "StartupPolicyInProgress", starting, "InOrderStartupPolicyInProgress", message
        yield "StartupPolicyCompleted", started, "InOrderStartupPolicyCompleted", message
    if memory.restarting and not verdict:
        yield "RestartingJobSet", True, *memory.restarting
    else:
        yield "RestartingJobSet", False, "JobsReady", "It is not restarting."
    if memory.first_failure:
        yield "FirstFailure", True, "PodFailed", memory.first_failure
    yield from waiting(progress)
    if verdict:
        yield "Completed" if verdict.succeeded else "Failed", True, verdict.reason or "Ended", verdict.message
