"""A report in words and cells, for the terminal and the page alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from gangline.simulate._report import Estimates, Report, Summary, Waits

_MOST_NAMED = 3


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 3600:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 240 * 3600 else f"{seconds / 86400:,.1f} days"


_Spelling = Callable[[float], str]
_COUNT, _SHARE = "{:,}".format, "{:.1%}".format
_MORE_IS_BETTER = ("Jobs finished", "GPUs in use")
_FIGURES: dict[str, tuple[Callable[[Summary], float], _Spelling]] = {
    "Jobs finished": (lambda each: each.waits.jobs, _COUNT),
    "Jobs that could not run": (lambda each: each.unfinished, _COUNT),
    "Time until the last ended": (lambda each: each.span, duration),
    "Mean wait": (lambda each: each.waits.mean, duration),
    "Longest wait": (lambda each: each.waits.longest, duration),
    "GPUs in use": (lambda each: each.gpu_use, _SHARE),
    "GPUs idle while jobs waited": (lambda each: each.gpus_idle, _SHARE),
    "GPUs stranded on partly used nodes": (lambda each: each.gpus_stranded, _SHARE),
    "Preemptions": (lambda each: each.preemptions, _COUNT),
    "GPU hours lost to them": (lambda each: each.gpu_seconds_lost / 3600, "{:,.1f}".format),
}
_OF_ESTIMATES: dict[str, Callable[[Estimates], str]] = {
    "Jobs that waited": lambda each: f"{each.jobs_that_waited:,}",
    "Given an expected start": lambda each: f"{each.with_expected_start:,}",
    "Its median error": lambda each: _if_known(each.median_error),
    "The same, by limits alone": lambda each: _if_known(each.median_error_by_limits),
    "Given a latest start": lambda each: f"{each.with_latest_start:,}",
    "Started by then": lambda each: f"{each.started_by_latest:,}",
}


class Best(str):
    """A figure that no other policy betters, and that some other does not reach."""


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
    rows = [
        [name, *_compared(list(map(figure, report.policies)), spelt, name in _MORE_IS_BETTER)]
        for name, (figure, spelt) in _FIGURES.items()
    ]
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


def _waits(report: Report, by: str, groups: Callable[[Summary], Mapping[str, Waits]]) -> Table:
    rows = []
    for name in dict.fromkeys(name for each in report.policies for name in groups(each)):
        found = {each.policy: groups(each)[name] for each in report.policies if name in groups(each)}
        columns = zip(
            *((each.mean, each.median, each.p95, each.longest) for each in found.values()), strict=True
        )
        times = zip(*(_compared(each, duration) for each in columns), strict=True)
        for (policy, waits), cells in zip(found.items(), times, strict=True):
            rows.append([name or "(none)", policy, f"{waits.jobs:,}", *cells])
    return Table(
        f"Waits by {by}", [by.title(), "Policy", "Jobs", "Mean", "Median", "95%", "Longest"], rows, 2
    )


def _compared(figures: Sequence[float], spelt: _Spelling, more_is_better: bool = False) -> list[str]:
    """Those that read the same are equal."""
    cells, best = list(map(spelt, figures)), spelt((max if more_is_better else min)(figures))
    return [Best(each) if each == best and len(set(cells)) > 1 else each for each in cells]


def _if_known(seconds: float | None) -> str:
    return "-" if seconds is None else duration(seconds)
