"""A report in words and cells, for the terminal and the page alike."""

from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from gangline.simulate._report import Estimates, Report, Summary, Waits

_MOST_NAMED = 3

_FIGURES: dict[str, Callable[[Summary], str]] = {
    "Jobs finished": lambda each: f"{each.waits.jobs:,}",
    "Jobs that could not run": lambda each: f"{each.unfinished:,}",
    "Time until the last ended": lambda each: duration(each.span),
    "Mean wait": lambda each: duration(each.waits.mean),
    "Longest wait": lambda each: duration(each.waits.longest),
    "GPUs in use": lambda each: f"{each.gpu_use:.1%}",
    "GPUs idle while jobs waited": lambda each: f"{each.gpus_idle:.1%}",
    "GPUs stranded on partly used nodes": lambda each: f"{each.gpus_stranded:.1%}",
    "Preemptions": lambda each: f"{each.preemptions:,}",
    "GPU hours lost to them": lambda each: f"{each.gpu_seconds_lost / 3600:,.1f}",
}
_OF_ESTIMATES: dict[str, Callable[[Estimates], str]] = {
    "Jobs that waited": lambda each: f"{each.jobs_that_waited:,}",
    "Given an expected start": lambda each: f"{each.with_expected_start:,}",
    "Its median error": lambda each: _if_known(each.median_error),
    "The same, by limits alone": lambda each: _if_known(each.median_error_by_limits),
    "Given a latest start": lambda each: f"{each.with_latest_start:,}",
    "Started by then": lambda each: f"{each.started_by_latest:,}",
}


class Table(Struct, frozen=True):
    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    """How many columns, from the left, hold words and not figures."""


def headline(report: Report) -> str:
    jobs, nodes, gpus = (
        f"{count:,} {noun}{'s' * (count != 1)}"
        for count, noun in ((report.jobs, "job"), (report.nodes, "node"), (report.gpus, "GPU"))
    )
    return f"{jobs} on {nodes} with {gpus}"


def tables(report: Report) -> Iterator[Table]:
    rows = [[name, *map(figure, report.policies)] for name, figure in _FIGURES.items()]
    yield Table("Overall", ["", *(each.policy for each in report.policies)], rows)
    if judged := [(each.policy, each.estimates) for each in report.policies if each.estimates]:
        rows = [[name, *(figure(each) for _, each in judged)] for name, figure in _OF_ESTIMATES.items()]
        yield Table("Estimates of starts", ["", *(policy for policy, _ in judged)], rows)
    yield _waits(report, "size", lambda each: each.waits_by_size)
    if any(name for each in report.policies for name in each.waits_by_queue):
        yield _waits(report, "queue", lambda each: each.waits_by_queue)


def remarks(report: Report) -> list[str]:
    unfinished = {(job.name, job.reason): None for each in report.policies for job in each.first_unfinished}
    return report.notes + [
        f"{name} could not run: {reason}" for name, reason in list(unfinished)[:_MOST_NAMED]
    ]


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 3600:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 240 * 3600 else f"{seconds / 86400:,.1f} days"


def _waits(report: Report, by: str, groups: Callable[[Summary], Mapping[str, Waits]]) -> Table:
    rows = []
    for name in dict.fromkeys(name for each in report.policies for name in groups(each)):
        for each in report.policies:
            if waits := groups(each).get(name):
                times = map(duration, (waits.mean, waits.median, waits.p95, waits.longest))
                rows.append([name or "(none)", each.policy, f"{waits.jobs:,}", *times])
    return Table(
        f"Waits by {by}", [by.title(), "Policy", "Jobs", "Mean", "Median", "95%", "Longest"], rows, 2
    )


def _if_known(seconds: float | None) -> str:
    return "-" if seconds is None else duration(seconds)
