"""A job that waits for others to end. Until they have, it is out of the line."""

import contextlib
from collections import deque
from collections.abc import Sequence

from gangline.lifecycle import phases
from gangline.lifecycle.commands import PREDECESSORS
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Wait
from gangline.lifecycle.world import Predecessor
from gangline.model.errors import Invalid
from gangline.model.keys import AFTER
from gangline.model.names import digest
from gangline.model.predecessors import After, read_after

BESIDES = " Besides: "
_PATH = f'metadata.annotations["{AFTER}"]'
_LONGEST_CYCLE = 32
_MOST_NAMED = 5


def await_predecessors(gang: Gang) -> tuple[Gang, Wait | None]:
    """Raises `Invalid` if the annotation cannot be read."""
    job, record = gang.job, gang.record
    text = job.meta.annotations.get(AFTER)
    if not text or record.attempt.number or record.outcome or record.after == digest(text):
        return gang, None
    pending = []
    for wanted in read_after(text, _PATH):
        found = _find(job, wanted)
        if found is None and (told := record.wait) and told.reason == PREDECESSORS:
            # History is being read, as after each restart, and may well say the same again.
            return gang, Wait(PREDECESSORS, told.message.partition(BESIDES)[0], hopeless=told.hopeless)
        if found is not None and (problem := _problem(wanted, found)):
            return gang, Wait(PREDECESSORS, problem, hopeless=True)
        if found is None or found[0].succeeded is None:
            pending.append(wanted)
    if not pending:
        return gang.with_record(phases.predecessors_ended(record, digest(text))), None
    if cycle := _cycle(job, pending):
        return gang, Wait(
            PREDECESSORS, f"It can never start, since it waits for itself: {cycle}.", hopeless=True
        )
    named = [f"{each} to {_verb(each)}" for each in pending[:_MOST_NAMED]]
    named += [f"{len(pending) - _MOST_NAMED} more"] * (len(pending) > _MOST_NAMED)
    return gang, Wait(PREDECESSORS, f"It waits for {', and '.join(named)}.")


def _find(job: Job, wanted: After) -> Sequence[Predecessor] | None:
    return job.world.predecessors(job.meta.namespace, wanted.kind, wanted.name)


def _problem(wanted: After, found: Sequence[Predecessor]) -> str:
    if not found:
        return f"It waits for {wanted}, but this namespace has no such job, now or in its history."
    if found[1:]:
        choice = " or ".join(f"{each.kind.lower()}/{wanted.name}" for each in found)
        return f"It waits for {wanted}, which is the name of several jobs: write {choice}."
    if None in (wanted.succeeded, found[0].succeeded) or wanted.succeeded == found[0].succeeded:
        return ""
    ending = "succeeded" if found[0].succeeded else "was cancelled" if found[0].cancelled else "failed"
    return f"It can never start: it waits for {wanted} to {_verb(wanted)}, and that {ending}."


def _verb(wanted: After) -> str:
    return {True: "succeed", False: "fail", None: "end"}[wanted.succeeded]


def _cycle(job: Job, pending: list[After]) -> str:
    """The shortest way from the job back to it, among the nearest of those that it waits for."""
    ways, seen = deque[tuple[After, ...]]((each,) for each in pending), set[After]()
    while ways and len(seen) < len(pending) + _LONGEST_CYCLE:
        *_, last = way = ways.popleft()
        if last.name == job.name and last.kind in ("", job.resource.kind.lower()):
            return " → ".join([job.name, *map(str, way)])
        if last not in seen:
            seen.add(last)
            for each in _find(job, last) or ():
                with contextlib.suppress(Invalid):  # That job is told.
                    ways += ((*way, further) for further in read_after(each.after, _PATH))
    return ""
