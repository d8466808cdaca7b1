"""How a job stands, in words."""

import time
from collections.abc import Iterator

from gangline.client.rows import KEEPS_ROOM, JobRow, Start, State
from gangline.kinds.ray.api import RAY_CRON_JOB
from gangline.lifecycle.commands import SUSPENDED
from gangline.model.objects import timestamp
from gangline.scheduling import MOST_NAMED


def explanation(job: JobRow) -> Iterator[str]:
    span = duration(time.time() - job.since, " ")
    queue = f"queue {job.queue_name}" if job.queue_name else "no queue"
    there = f" in cluster {job.cluster}" * bool(job.cluster)
    match job.state:
        case _ if job.kind == RAY_CRON_JOB.kind:
            yield f"{job.name} makes its jobs on a schedule, in {queue}."
        case State.RUNNING if job.tasks:
            yield f"{job.name} was submitted {span} ago, to {queue}."
        case State.WAITING if job.place:
            yield f"{job.name} has waited {span}, {_ordinal(job.place)} in {queue if job.queue else 'line'}."
        case State.WAITING:
            yield f"{job.name} has waited {span}, in {queue}."
        case State.RUNNING | State.STARTING:
            doing = "has run for" if job.state is State.RUNNING else "has been starting for"
            yield f"{job.name} {doing} {span}, with {job.pods} pod{'s' * (job.pods != 1)}{there}, in {queue}."
        case State.UNKNOWN:
            yield f"{job.name} was sent to cluster {job.cluster} {span} ago, from {queue}."
        case State.SUSPENDED:
            yield f"{job.name} is not in line."
        case State.CANCELLED:
            yield f"{job.name} was cancelled."
        case _:
            yield f"{job.name} has {job.state.lower()}{there}."
    facts = [f"submitted by {job.user}"] * bool(job.user) + [f"made by {job.owner}"] * bool(job.owner)
    if facts:
        yield f"It was {' and '.join(facts)}."
    if job.ended:
        yield f"It ended at {timestamp(job.ended)}. This is from its history."
    elif job.finished:
        yield f"It ended at {timestamp(job.finished)}."
    if job.deadline:
        yield f"Its time is up {_when(job.deadline)}."
    if job.unqueued:
        yield "It took its room without waiting, and is the first to go if that is past its queue's quota."
    if job.refusal:
        if job.state is not State.WAITING:
            yield job.message.partition(". ")[0] + "."
        yield from job.refusal.lines()
        yield from [f"  {job.hint}"] if job.hint else ()
        if job.as_of:
            yield f"  These figures are from {timestamp(job.as_of)}."
    elif job.message:
        yield job.message
    if job.start:
        yield from prospects(job.start, job.namespace)
    for each in (each for each in job.offered_to if each.expected):
        latest = f", and at the latest {_when(each.latest)}" if each.latest else ""
        expected = _when(each.expected or 0, "about ")
        yield f"In cluster {each.cluster} it is expected to start {expected}{latest}."
    if job.reason == KEEPS_ROOM:
        yield f"{job.hint} `gangline cancel {job.name}` frees it."
    elif job.reason == SUSPENDED:
        yield f"`gangline resume {job.name}` does that."
    if job.eviction and (job.refusal or job.eviction not in job.message):
        yield f"Before that: {job.eviction}"
    yield from job.remarks
    yield from first_failure(job.first_failure, job.message)


def prospects(start: Start, namespace: str, would: bool = False) -> Iterator[str]:
    if not start.expected:
        yield f"There is no estimate of its start: {start.unknown}."
    elif would and start.expected < time.time() + 5:
        yield "It would start at once."
    else:
        yield f"It {'would be' if would else 'is'} expected to start {_when(start.expected, 'about ')}."
    if start.latest:
        yield f"At the latest it starts {_when(start.latest)}, unless a higher priority arrives."
    names = [each.removeprefix(f"{namespace}/") for each in start.waits_for]
    if others := start.waits_for_others:
        names.append(f"{others} {'other ' * bool(names)}job{'s' * (others != 1)} that you cannot see")
    names += ["and perhaps others"] * (len(start.waits_for) + others >= MOST_NAMED)
    if names:
        yield f"It {'would wait' if would else 'waits'} for the end of {', '.join(names)}."


def _when(moment: float, about: str = "") -> str:
    left = moment - time.time()
    return f"at {timestamp(moment)}, in {about}{duration(left, ' ')}" if left >= 1 else "any moment now"


def first_failure(failure: str, told: str) -> Iterator[str]:
    """As much of it as has not been told."""
    heading, _, error = failure.partition("\n")
    if failure not in told:
        repeats = error and error in told
        yield (
            f"The first failure had the same error: {heading.rstrip(':')}."
            if repeats
            else f"The first failure: {failure}"
        )


def duration(seconds: float, gap: str = "") -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{gap}{unit}"
    return f"{max(0, int(seconds))}{gap}s"


def _ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"
