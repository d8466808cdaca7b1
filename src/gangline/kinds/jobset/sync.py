"""Making a JobSet's Jobs match its grant, and what has been judged of them."""

from collections.abc import Iterator, Sequence
from itertools import islice

from gangline.kinds.builtin.child_jobs import orphans
from gangline.kinds.jobset import jobs
from gangline.kinds.jobset.api import COMPLETED
from gangline.kinds.jobset.layout import Entry
from gangline.kinds.jobset.progress import Progress
from gangline.kinds.jobset.validation import JOBS_AT_ONCE
from gangline.kinds.verdicts import Verdict, past_ttl, stored_verdict
from gangline.lifecycle.commands import (
    Evict,
    Finish,
    Leave,
    Release,
    Stall,
    Step,
    StopGrowing,
    WithholdPods,
    suspend,
)
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.record import Wait
from gangline.model.actions import Create, Delete, RequeueAt

_NEXT_STAGE = Wait("NextStage", "Its next Jobs need other room.")


def sync_jobs(progress: Progress) -> Step:
    if verdict := progress.memory.verdict:
        return _clean_up(progress, verdict)
    return _stop(progress) if progress.memory.incident else _sync(progress)


def _stop(progress: Progress) -> Step:
    """During an incident. It keeps its room for the restart that may follow."""
    yield from (Leave(progress.gang.slots()), WithholdPods())
    if progress.has_given_up_room():
        yield StopGrowing()
    if progress.suspended:
        yield suspend("spec.suspend")
    yield from _remove_unfinished(progress)


def _remove_unfinished(progress: Progress) -> Iterator[Delete]:
    yield from (effect for each in progress.layout.children if not each.ended for effect in each.removal())
    yield from orphans(progress.gang)


def _clean_up(progress: Progress, verdict: Verdict) -> Step:
    job, ttl = progress.layout.job, progress.layout.spec.ttl_seconds_after_finished
    yield from (Finish(verdict.succeeded, verdict.message), Release())
    yield from _remove_unfinished(progress)
    if stored_verdict(job, COMPLETED) and (yield from past_ttl(progress.gang.now, verdict, ttl)):
        yield Delete(job.resource, job.meta)


def _sync(progress: Progress) -> Step:
    layout, gang = progress.layout, progress.gang
    current = [each for entry in layout.entries.values() for each in progress.current(entry)]
    wanted = {each.meta.uid for each in current}
    going = [each for each in layout.children if each.meta.uid not in wanted]
    yield from (effect for each in going for effect in each.removal())
    yield from orphans(gang)
    if not progress.may_run:
        yield from (effect for each in current for effect in each.suspension())
        if progress.suspended:
            yield suspend("spec.suspend")
            yield from () if going else _missing_jobs(progress, layout.startable(), suspended=True)
        elif gang.now < (until := progress.memory.paused_until) and progress.memory.restarting:
            yield from (Release(Wait(*progress.memory.restarting)), RequeueAt(until))
        return
    running = [each for each in current if each.runs]
    if any(not (each.inherited or each.is_made_from(layout.digest)) for each in running):
        yield Evict("Edited", "Its replicatedJobs were edited, so its unfinished Jobs start again.")
    elif going or (progress.memory.restarting and not current and gang.leftovers()):
        yield WithholdPods()  # A new rank must not meet an old one.
    elif not running and gang.child is None and _lacks_slots(gang):
        yield Release(_NEXT_STAGE)  # To wait with nothing, as a job that has not begun does.
    else:
        # A stage that waits for room holds back none that has it.
        waiting = {spec.stage for spec in gang.specs() if not gang.has_room_for(spec)}
        if entries := [each for each in layout.startable() if each.stage not in waiting]:
            yield from _start(progress, entries)


def _lacks_slots(gang: Gang) -> bool:
    return any(len(gang.slots(spec.name)) < spec.count for spec in gang.specs())


def _start(progress: Progress, entries: Sequence[Entry]) -> Step:
    layout = progress.layout
    if progress.gang.awaits_first_pod or progress.memory.has_service:
        yield from jobs.service(layout)
    if claims := list(jobs.missing_claims(layout)):
        yield from claims
    else:
        for job in (each for entry in entries for each in entry.present):
            yield from job.resumption(layout.digest)
        yield from _missing_jobs(progress, entries, suspended=False)
    if refused := next((e for e in layout.job.world.rejections if isinstance(e.action, Create)), None):
        message = f"The API server refused a {refused.action.resource.kind}: {refused.message}"
        yield Stall(Wait("FailedCreate", message))


def _missing_jobs(progress: Progress, entries: Sequence[Entry], suspended: bool) -> Iterator[Create]:
    missing = ((e, index) for e in entries for index, job in enumerate(e.jobs.values()) if not job)
    for entry, index in islice(missing, JOBS_AT_ONCE):
        yield jobs.child_job(progress.layout, entry, index, progress.memory.restarts, suspended)
