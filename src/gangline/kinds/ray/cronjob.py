"""The RayCronJob kind: a RayJob for each time of a schedule, or for the latest of those that were missed."""

import contextlib
from collections.abc import Iterator
from datetime import datetime

from gangline.kinds.ray.api import RAY_CRON_JOB, RAY_JOB, JobSpec
from gangline.kinds.ray.attempt import RayAttempt
from gangline.kinds.ray.schedule import Schedule
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import PodlessKind
from gangline.lifecycle.terms import missing_queue
from gangline.model.actions import Create, Effect, EmitEvent, RequeueAt
from gangline.model.definition import AGE, Column, Definition
from gangline.model.errors import Invalid
from gangline.model.keys import SUSPEND, is_suspended
from gangline.model.names import check_name, inherited
from gangline.model.objects import Manifest, Object, Wire, read, seconds_of, timestamp
from gangline.model.rivals import KUBERAY

INVALID_SPEC = "InvalidRayCronJobSpec"
NAME_LABEL = "ray.io/cronjob-name"
_SCHEDULED_FOR = "ray.io/cronjob-scheduled-timestamp"
_LONGEST_SLEEP = 3600
"""Timers do not follow a clock that is set, or a machine that sleeps."""


class CronSpec(Wire, frozen=True):
    schedule: str
    job_template: JobSpec
    time_zone: str = ""
    suspend: bool = False


class CronStatus(Wire, frozen=True):
    last_schedule_time: datetime | None = None
    observed_generation: int = 0
    reason: str = ""
    message: str = ""
    """What keeps its jobs from running. Upstream's CRD drops all but the time, so an Event says it too."""


class RayCronJob(PodlessKind):
    resource = RAY_CRON_JOB
    needs = RAY_JOB
    definition = Definition(
        RAY_CRON_JOB,
        {"spec": CronSpec, "status": Manifest},
        categories=("all",),
        columns=(
            Column("schedule", ".spec.schedule"),
            Column("timezone", ".spec.timeZone"),
            Column("last schedule", ".status.lastScheduleTime", "date"),
            Column("age", AGE.path, AGE.type),
            Column("suspend", ".spec.suspend", "boolean"),
            Column("reason", ".status.reason"),
        ),
    )
    watches = (RAY_JOB,)
    suspend_field = ("suspend",)
    left_to = KUBERAY

    def reconcile(self, job: Job) -> Iterator[Effect]:
        spec, now = job.object.spec(CronSpec), job.world.now
        schedule, last = Schedule(spec.schedule, spec.time_zone), _last_run(job)
        _check_template(job, self.first_job(job))
        if not (spec.suspend or is_suspended(job.meta)):
            yield RequeueAt(min(schedule.next_after(now), now + _LONGEST_SLEEP))
            if (due := schedule.latest_by(now)) > max(last, job.meta.created):
                making = _job_at(job, due)
                if job.world.get(RAY_JOB, job.meta.namespace, making.manifest["metadata"]["name"], Object):
                    last = due  # An earlier RayCronJob of this name has made it.
                else:
                    yield making
        refused = (each.message for each in job.world.rejections if isinstance(each.action, Create))
        if message := next(refused, ""):
            yield from _report(job, last, "FailedCreate", f"The API server refused its RayJob: {message}")
        elif wait := missing_queue(job):
            yield from _report(job, last, wait.reason, wait.message)
        else:
            yield from _report(job, last, "", "")

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        return _report(job, _last_run(job), INVALID_SPEC, str(error))

    def first_job(self, job: Job) -> Create:
        check_name(job.name, longest=36)
        spec = job.object.spec(CronSpec)
        return _job_at(job, Schedule(spec.schedule, spec.time_zone).next_after(job.world.now))

    def finishes(self, job: Object) -> bool:
        return False

    def awaits_answer(self, job: Object) -> bool:
        return False


def is_unrecorded(job: Job) -> bool:
    """Whether its RayCronJob has yet to store its time. One that ran and went sooner would run twice."""
    cron = job.owner(RAY_CRON_JOB)
    return bool(cron and not cron.meta.terminating and _time_of(job.object) > _last_time(cron.object))


def _job_at(cron: Job, time: float) -> Create:
    annotations = {key: value for key, value in inherited(cron.meta.annotations).items() if key != SUSPEND}
    metadata = {
        "labels": inherited(cron.meta.labels),
        "annotations": annotations | {_SCHEDULED_FOR: timestamp(time)},
    }
    body = {"metadata": metadata, "spec": cron.object.spec(dict)["jobTemplate"]}
    return cron.create(RAY_JOB, f"{cron.name}-{int(time // 60)}", body, {NAME_LABEL: cron.name})


def _check_template(cron: Job, sample: Create) -> None:
    """Now, and not at three in the morning."""
    try:
        RayAttempt(cron.inner(RAY_JOB, read(sample.manifest, Object))).checked_pod_sets()
    except Invalid as error:
        raise Invalid(error.path.replace("spec", "spec.jobTemplate", 1), error.problem) from None


def _last_run(cron: Job) -> float:
    """A time counts as run once its job has been seen, and that job starts only then."""
    return max([_last_time(cron.object), *map(_time_of, cron.owned(RAY_JOB))])


def _last_time(cron: Object) -> float:
    last = cron.status(CronStatus).last_schedule_time
    return last.timestamp() if last else 0


def _time_of(job: Object) -> float:
    """0 for one that was made by hand, and so has no time or another name."""
    with contextlib.suppress(KeyError, ValueError, OverflowError):
        time = int(seconds_of(job.metadata.annotations[_SCHEDULED_FOR]))
        return time if job.metadata.name.endswith(f"-{time // 60}") else 0
    return 0


def _report(job: Job, last: float, reason: str, message: str) -> Iterator[Effect]:
    status: Manifest = {"lastScheduleTime": timestamp(last)} if last else {}
    if message := message[:4000]:
        status |= {"reason": reason, "message": message, "observedGeneration": job.meta.generation}
        if message != job.object.status(dict).get("message"):
            yield EmitEvent(job.resource, job.meta, reason, message, message, warning=True)
    yield from job.report(status)
