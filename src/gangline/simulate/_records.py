"""The controller's JSON log as a trace: each line with the event `attempt` is one finished attempt."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

from gangline.model.errors import GanglineError, Invalid
from gangline.model.objects import Wire, read
from gangline.model.quantities import PODS, Quantity, amounts
from gangline.scheduling import PodSet, Shape
from gangline.simulate._jobs import LONGEST, MOST_PODS, Job, Trace

_LOG_LINE = re.compile(r'\{\s*"(time|level|event)"\s*:')
_ATTEMPT = re.compile(r'"event"\s*:\s*"attempt"')
_NOTE = "Records hold no node selectors or tolerations, so the jobs have none."

_Seconds = Annotated[float, Meta(ge=0, le=LONGEST)]


class _Pods(Wire, frozen=True):
    name: str
    count: Annotated[int, Meta(ge=0, le=MOST_PODS)]
    requests: dict[str, Quantity] = {}


class _Attempt(Wire, frozen=True):
    name: str
    created: _Seconds
    seconds: _Seconds
    pod_sets: list[_Pods]
    namespace: str = "default"
    uid: str = ""
    attempt: int = 1
    queue: str = ""
    priority: int = 0
    outcome: str = ""
    user: str = ""
    time_limit: _Seconds | None = None


def is_log(text: str) -> bool:
    return _LOG_LINE.search(text) is not None


def parse_records(source: str, text: str) -> Trace:
    jobs: dict[object, dict[int, tuple[Job, bool]]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not _ATTEMPT.search(line):
            continue
        try:
            # `kubectl logs` may put a time or the pod's name before each line.
            record = read(msgspec.json.decode(line[line.find("{") :]), _Attempt)
            job = _job(record)
        except (msgspec.DecodeError, Invalid) as error:
            raise GanglineError(f"{source}, line {number}: {error}") from None
        # By number, since logs that overlap tell of an attempt twice.
        attempts = jobs.setdefault(record.uid or (job.namespace, job.name, job.submitted), {})
        attempts[record.attempt] = job, record.outcome == "Preempted"
    if not jobs:
        raise GanglineError(f'{source}: is a log, but no line of it has "event": "attempt"')
    return Trace([_joined(attempts) for attempts in jobs.values()], (_NOTE,))


def _job(record: _Attempt) -> Job:
    # Groups that have one name are told apart, since placements go by name.
    names = [each.name for each in record.pod_sets]
    pod_sets = tuple(
        PodSet(
            each.name if names.count(each.name) == 1 else f"{each.name}[{index}]",
            Shape(amounts(each.requests) | {PODS: 1}),
            each.count,
        )
        for index, each in enumerate(record.pod_sets)
        if each.count
    )
    terms = record.queue, record.namespace, record.priority, record.time_limit, record.user
    return Job(record.name, record.created, record.seconds, pod_sets, *terms)


def _joined(attempts: dict[int, tuple[Job, bool]]) -> Job:
    """One job from its attempts, but for the preempted ones: the replay has a policy of its own."""
    own = [job.duration for job, preempted in attempts.values() if not preempted]
    duration = sum(own) if own else max(job.duration for job, _ in attempts.values())
    last = next((job for _, (job, _) in sorted(attempts.items(), reverse=True) if job.pod_sets), None)
    return msgspec.structs.replace(last or attempts[max(attempts)][0], duration=duration)
