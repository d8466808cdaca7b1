"""A JobSet's status. A condition appears only once it has been true."""

from collections.abc import Iterator

from gangline.kinds.jobset.api import COMPLETED
from gangline.kinds.jobset.layout import Entry
from gangline.kinds.jobset.progress import Progress
from gangline.lifecycle.commands import SUSPENDED
from gangline.lifecycle.job import Job
from gangline.lifecycle.node_faults import POD_FAILED
from gangline.model.errors import INVALID, Invalid
from gangline.model.objects import Manifest
from gangline.model.statuses import WAITING, NewCondition, stamped, with_condition, without_empty

HEADLINES = ("conditions", "restarts", "terminalState")


def observed(progress: Progress) -> Manifest:
    job, memory = progress.layout.job, progress.memory
    old = job.object.status(dict)
    known = {each.get("type") for each in old.get("conditions", ())}
    conditions = (each for each in _conditions(progress) if each[1] or each[0] in known)
    status = {
        "restartsCountTowardsMax": memory.counted,
        "replicatedJobsStatus": counts(progress),
        "conditions": stamped(old, job.world.now, conditions),
        "terminalState": memory.verdict and (COMPLETED if memory.verdict.succeeded else "Failed"),
    }
    return {"restarts": memory.restarts, **without_empty(status)}


def rejected(job: Job, error: Invalid) -> Manifest:
    return with_condition(job.object.status(dict), job.world.now, (WAITING, True, INVALID, str(error)))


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


def waiting(progress: Progress) -> Iterator[NewCondition]:
    """A suspension and a failure are told by conditions of their own."""
    wait, stopped = progress.gang.record.wait, progress.memory.verdict or progress.suspended
    if wait and wait.reason not in (SUSPENDED, POD_FAILED) and not stopped:
        yield WAITING, True, wait.reason, wait.message


def _conditions(progress: Progress) -> Iterator[NewCondition]:
    layout, memory, verdict = progress.layout, progress.memory, progress.memory.verdict
    if progress.suspended and not verdict:
        yield "Suspended", True, "SuspendedJobs", "The JobSet is suspended."
    else:
        yield "Suspended", False, "ResumeJobs", "The JobSet is resumed."
    if layout.in_order:
        succeeded = bool(verdict and verdict.succeeded)
        started = succeeded or all(each.under_way for each in layout.entries.values())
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
        yield verdict.as_condition(COMPLETED)
