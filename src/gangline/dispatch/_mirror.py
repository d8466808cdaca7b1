"""The status of a job on the manager: its copy's while one runs, and its own kind's while it waits."""

from collections.abc import Iterator

from gangline.dispatch._copies import Copy
from gangline.lifecycle import phases
from gangline.lifecycle.commands import Finish, Release, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.record import Outcome, Wait
from gangline.model.actions import SetStatus, Update
from gangline.model.pods import Pod
from gangline.model.resources import JOB, POD

_HEADLINES = ("conditions", "state", "phase", "jobDeploymentStatus", "jobStatus")


def as_if_waiting(own: JobKind, gang: Gang, wait: Wait | None) -> Step:
    """What its own kind says of a job that has no room. It makes no child, and lets no pod start."""
    job = gang.job
    for each in own.step(job, gang.with_record(phases.as_if_waiting(gang.record, wait))):
        match each:
            case SetStatus(seen=seen) if seen.uid == job.meta.uid:
                yield each
            case Update(seen=seen, patch={"spec": {"suspend": True}}) if seen.uid == job.meta.uid:
                yield each
            case Release(why=Wait(), child=None):
                yield each
            case Finish(child=None):  # A copy's last status may have come without its record.
                yield from (each, Release())


def mirror(own: JobKind, gang: Gang, cluster: str, copy: Copy, outcome: Outcome | None) -> Step:
    """The copy's status. A batch Job or a pod gets only its last: Kubernetes would act on any other."""
    job = gang.job
    if own.resource == JOB and not outcome:
        there = Wait("RunsElsewhere", f"It runs in cluster {cluster}.")
        yield from (e for e in as_if_waiting(own, gang, there) if isinstance(e, SetStatus | Update))
    elif own.resource == POD:
        yield from _end_pod(job, outcome) if outcome else ()
    elif status := copy.object.status(dict):
        status |= {"observedGeneration": job.meta.generation} if "observedGeneration" in status else {}
        yield from job.report(status, _HEADLINES)


def _end_pod(job: Job, outcome: Outcome) -> Iterator[Update]:
    if (pod := job.world.get(POD, job.meta.namespace, job.name, Pod)) and not pod.ended:
        status = {"phase": "Succeeded" if outcome.succeeded else "Failed", "message": outcome.message}
        yield Update(POD, job.meta, {"status": status}, subresource="status")
