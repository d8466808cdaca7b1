"""A RayCronJob's row. It holds no room: each of its jobs has a row of its own."""

import time
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from gangline.client.rows import JobRow, State, bare_row
from gangline.kinds.ray.api import RAY_CRON_JOB
from gangline.kinds.ray.cronjob import INVALID_SPEC, CronSpec, CronStatus
from gangline.kinds.ray.schedule import Schedule
from gangline.lifecycle.commands import SUSPENDED
from gangline.model.errors import Invalid
from gangline.model.keys import is_suspended
from gangline.model.objects import Object, timestamp


def cron_row(cron: Object, jobs: Sequence[JobRow]) -> JobRow:
    row, latest = bare_row(RAY_CRON_JOB, cron.metadata), max(jobs, key=lambda each: each.name, default=None)
    if latest:
        remark = f"Its latest job, {latest.title}, is in the state {latest.state}."
        row = replace(
            row, remarks=[remark], cluster_queue=latest.cluster_queue, first_failure=latest.first_failure
        )
    try:  # Here too, since upstream's CRD has no place for the controller's word.
        spec, status = cron.spec(CronSpec), cron.status(CronStatus)
        due = (schedule := Schedule(spec.schedule, spec.time_zone)).next_after(time.time())
    except Invalid as error:
        return replace(row, reason=INVALID_SPEC, message=str(error))
    if status.message and status.observed_generation == cron.metadata.generation:
        return replace(row, reason=status.reason, message=status.message)
    if spec.suspend or is_suspended(cron.metadata):
        message = "It makes no job: set spec.suspend to false to go on."
        return replace(row, state=State.SUSPENDED, reason=SUSPENDED, message=message)
    in_zone = datetime.fromtimestamp(due, schedule.zone)
    local = f", which is {in_zone:%H:%M} in {schedule.zone}" if spec.time_zone else ""
    return replace(row, state=State.SCHEDULED, message=f"Its next job is due at {timestamp(due)}{local}.")
