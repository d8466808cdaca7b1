"""What replays come to, as data. Times are in seconds, and shares run from 0 to 1."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from msgspec import Struct

from gangline.simulate._jobs import Trace
from gangline.simulate._predictions import Prediction
from gangline.simulate._replay import Fate, History, Moment
from gangline.simulate._site import Site

K = TypeVar("K", int, str)

_SIZES = {0: "no GPU", 1: "1 GPU", 2: "2-7 GPUs", 8: "8-31 GPUs", 32: "32+ GPUs"}
"""By the least number of GPUs in each."""
_STEPS = 200
_MOST_NAMED = 20


class _Data(Struct, frozen=True, rename="camel"):
    pass


class Waits(_Data, frozen=True):
    """Of the jobs that ran to their end."""

    jobs: int
    mean: float
    median: float
    p95: float
    longest: float


class Unfinished(_Data, frozen=True):
    name: str
    reason: str


class Timeline(_Data, frozen=True):
    """Means over equal steps from the first submission."""

    step: float
    gpus_used: list[float]
    gpus_stranded: list[float]
    jobs_waiting: list[float]


class Estimates(_Data, frozen=True):
    """How good the first estimates were, for the jobs that had to wait."""

    jobs_that_waited: int
    with_expected_start: int
    median_error: float | None
    median_error_by_limits: float | None
    """If every job had been taken to run to its limit."""
    with_latest_start: int
    started_by_latest: int


class Summary(_Data, frozen=True):
    policy: str
    span: float
    """From the first submission to the last ending."""
    gpu_use: float
    gpus_idle: float
    """Free while a job waited for GPUs, as a share of all GPU time."""
    gpus_stranded: float
    """The same, on partly used nodes alone."""
    preemptions: int
    gpu_seconds_lost: float
    waits: Waits
    waits_by_size: dict[str, Waits]
    waits_by_queue: dict[str, Waits]
    unfinished: int
    first_unfinished: list[Unfinished]
    timeline: Timeline
    estimates: Estimates | None = None


class Report(_Data, frozen=True):
    trace: str
    jobs: int
    nodes: int
    gpus: int
    notes: list[str]
    policies: list[Summary]
    inputs: Mapping[str, str] = {}
    """Files and options, by the names of their flags."""


def report(
    name: str, trace: Trace, site: Site, histories: Sequence[History], inputs: Mapping[str, str] = {}
) -> Report:
    notes = list(trace.notes)
    if site.queues.queues and (free := sum(not site.queue_of(job) for job in trace.jobs)):
        notes.append(f"Jobs that are in no queue, and so use no quota: {free:,}.")
    if not site.queues.queues and any(job.queue for job in trace.jobs):
        notes.append("No queues were given, so all jobs wait in one line, with no quota and no preemption.")
    if any(each.times.usage_half_life for each in site.queues.queues):
        notes.append("Fair shares count only what is held at the time, and not past use.")
    summaries = [summarize(each, site) for each in histories]
    return Report(name, len(trace.jobs), len(site.nodes), site.gpus, notes, summaries, inputs)


def summarize(history: History, site: Site) -> Summary:
    fates, moments = history.fates, history.moments
    finished, unfinished = ([each for each in fates if bool(each.failure) == side] for side in (False, True))
    span = moments[-1].time - moments[0].time if moments else 0.0

    def share(field: str) -> float:
        return round(sum(_means(moments, field, 1)) / max(site.gpus, 1), 6)

    by_size = _grouped(finished, lambda fate: max(least for least in _SIZES if least <= fate.gpus))
    lines = (
        [round(each, 3) for each in _means(moments, name, _STEPS)] for name in ("used", "stranded", "waiting")
    )
    return Summary(
        history.policy,
        round(span, 3),
        share("used"),
        share("idle"),
        share("stranded"),
        sum(each.preemptions for each in fates),
        round(sum((each.lost * each.gpus for each in fates), 0.0), 3),
        _waits(finished),
        {_SIZES[least]: waits for least, waits in by_size.items()},
        _grouped(finished, lambda fate: fate.queue),
        len(unfinished),
        [Unfinished(each.job.name, each.failure) for each in unfinished[:_MOST_NAMED]],
        Timeline(round(span / _STEPS, 6), *lines),
        _estimates(history.predictions) if history.predictions else None,
    )


def _estimates(predictions: Sequence[Prediction]) -> Estimates:
    def errors(field: str) -> list[float]:
        times = ((getattr(each, field), each.started) for each in predictions)
        return [said - started for said, started in times if said is not None]

    expected, by_limits, latest = map(errors, ("expected", "by_limits", "latest"))
    medians = [round(float(np.median(np.abs(each))), 3) if each else None for each in (expected, by_limits)]
    kept = sum(each >= 0 for each in latest)
    return Estimates(len(predictions), len(expected), medians[0], medians[1], len(latest), kept)


def _grouped(fates: Sequence[Fate], key: Callable[[Fate], K]) -> dict[K, Waits]:
    groups: dict[K, list[Fate]] = {}
    for fate in fates:
        groups.setdefault(key(fate), []).append(fate)
    return {name: _waits(groups[name]) for name in sorted(groups)}


def _waits(fates: Sequence[Fate]) -> Waits:
    waits = np.array([each.waited for each in fates] or [0.0])
    figures = waits.mean(), *np.percentile(waits, [50, 95, 100])
    return Waits(len(fates), *(round(float(each), 3) for each in figures))


def _means(moments: Sequence[Moment], field: str, steps: int) -> list[float]:
    if not moments or moments[0].time == moments[-1].time:
        return []
    times = np.array([each.time - moments[0].time for each in moments])
    values = np.array([getattr(each, field) for each in moments[:-1]])
    area = np.concatenate([[0], np.cumsum(values * np.diff(times))])
    means: list[float] = (
        np.diff(np.interp(np.linspace(0, times[-1], steps + 1), times, area)) * steps / times[-1]
    ).tolist()
    return means
