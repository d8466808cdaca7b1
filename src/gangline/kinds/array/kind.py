"""The JobArray kind. A decision reads only the tasks that are active, however many there are in all."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gangline.kinds.array import api
from gangline.kinds.array.api import ArraySpec, ArrayState, ArrayStatus, as_ranges, indexes_in, task_name
from gangline.kinds.array.tasks import task
from gangline.lifecycle.commands import SUSPENDED
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import PodlessKind
from gangline.model.actions import ConfirmAbsent, Effect, Update
from gangline.model.errors import INVALID, Invalid, under
from gangline.model.keys import SUSPEND, is_suspended
from gangline.model.objects import Head, Object, read, to_manifest
from gangline.model.resources import Resource

_MOST_IN_LINE = 16
"""More would only lengthen the line. So a sweep also takes turns with jobs that come after it."""
_HEADLINES = ("state", "created", "active", "suspended")


class JobArray(PodlessKind):
    resource = api.JOB_ARRAY
    definition = api.DEFINITION
    suspend_field = ("suspend",)

    def __init__(self, of: Sequence[Resource]) -> None:
        self.watches = tuple(of)

    def reconcile(self, job: Job) -> Iterator[Effect]:
        spec, status = job.object.spec(ArraySpec), job.object.status(ArrayStatus)
        if status.ended:
            return
        resource, indexes = self._task_type(spec), _indexes(spec)
        suspended = spec.suspend or is_suspended(job.meta)
        tasks = {
            index: job.child(resource, task_name(job.name, index)) for index in indexes_in(status.active)
        }
        for index in (index for index, found in tasks.items() if not found):
            yield ConfirmAbsent(resource, job.meta.namespace, task_name(job.name, index))
        status = _counted(job, resource, tasks, replace(status, tasks=len(indexes)))

        # A task counts as created once it has been seen, so that none is skipped and none is made twice.
        active = list(indexes_in(status.active))
        room = min(_MOST_IN_LINE + status.running, spec.parallelism or len(indexes)) - len(active)
        for position in range(status.created, min(status.created + _MOST_IN_LINE, len(indexes))):
            index, room = indexes[position], room - 1
            if made := job.child(resource, task_name(job.name, index)):
                tasks[index] = made
                if position == status.created:
                    status, active = replace(status, created=position + 1), [*active, index]
            elif room >= 0 and not suspended:
                yield task(job, resource, spec.template, index)
        status = replace(status, active=as_ranges(active))

        if suspended != status.suspended:
            changes = list(_suspensions(resource, tasks, suspended))
            yield from changes
            status = status if changes else replace(status, suspended=suspended)
        yield from job.report(to_manifest(_judged(job, status, suspended)), _HEADLINES)

    def succeeded(self, job: Job) -> bool | None:
        status = job.object.status(ArrayStatus)
        return status.state is ArrayState.SUCCEEDED if status.ended else None

    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        told = {"reason": INVALID, "message": str(error), "hopeless": True}
        yield from job.report({"state": ArrayState.WAITING.value, **job.object.status(dict), **told})

    def _task_type(self, spec: ArraySpec) -> Resource:
        head = read(spec.template, Head, "spec.template")
        for each in self.watches:
            if (each.api_version, each.kind) == (head.api_version, head.kind):
                return each
        known = ", ".join(f"{each.kind} in {each.api_version}" for each in self.watches)
        raise Invalid("spec.template.kind", f"a task must be one of: {known}")


def _indexes(spec: ArraySpec) -> Sequence[int]:
    with under("spec.indexes"):
        if not (indexes := indexes_in(spec.indexes)):
            raise Invalid("", "is empty")
    return indexes


def _counted(
    job: Job, resource: Resource, tasks: dict[int, Object | None], status: ArrayStatus
) -> ArrayStatus:
    """The status once the tasks that have ended are active no more."""
    active, failures, running, succeeded = [], {}, 0, status.succeeded
    waits = []
    for index, made in tasks.items():
        record = job.record_of(resource, made) if made else None
        if not made:
            # Its own time to live may have deleted it as it ended, and then only history tells how.
            past = job.world.predecessors(
                job.meta.namespace, resource.kind.lower(), task_name(job.name, index)
            )
            if past is None:
                active.append(index)
            elif past and past[0].succeeded:
                succeeded += 1
            else:
                failures[index] = "It was deleted."
        elif record and record.eviction and record.out_of_time:
            failures[index] = record.eviction.message
        elif not (record and record.outcome):
            active.append(index)
            running += bool(record and record.grant)
            waits += [record.wait] if record and record.wait and not record.grant else []
        elif record.outcome.succeeded:
            succeeded += 1
        else:
            failures[index] = record.outcome.message
    first = next((f"Task {index} failed. {message}" for index, message in failures.items()), "")
    return replace(
        status,
        active=as_ranges(active),
        running=running,
        succeeded=succeeded,
        failed=as_ranges([*indexes_in(status.failed), *failures]) if failures else status.failed,
        first_failure=status.first_failure or first,
        reason=waits[0].reason if waits else "",
        message=waits[0].message if waits else "",
        hopeless=bool(waits) and sum(each.hopeless for each in waits) == len(active),
    )


def _suspensions(resource: Resource, tasks: dict[int, Object | None], suspended: bool) -> Iterator[Update]:
    for meta in (each.metadata for each in tasks.values() if each):
        if (SUSPEND in meta.annotations) != suspended:
            yield Update(
                resource, meta, {"metadata": {"annotations": {SUSPEND: "true" if suspended else None}}}
            )


def _judged(job: Job, status: ArrayStatus, suspended: bool) -> ArrayStatus:
    if status.created == status.tasks and not status.active:
        return replace(status, state=ArrayState.FAILED if status.failed else ArrayState.SUCCEEDED)
    if suspended:
        message = "It is suspended: set spec.suspend to false to go on."
        return replace(status, state=ArrayState.SUSPENDED, reason=SUSPENDED, message=message, hopeless=True)
    if refused := next((each.message for each in job.world.rejections), ""):
        message = f"The API server refused its next task: {refused}"
        status = replace(status, reason="FailedCreate", message=message, hopeless=not status.active)
    return replace(status, state=ArrayState.RUNNING if status.running else ArrayState.WAITING)
