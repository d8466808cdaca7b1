"""The formats in which a trace may come. A CSV's columns tell which one it is."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

from gangline.model.errors import GanglineError, Invalid
from gangline.model.quantities import CPU, MEMORY, PODS, amount
from gangline.model.selectors import Operator, Requirement, Selector, is_label_key, is_label_value
from gangline.scheduling import GPU_MODEL, Constraints, PodSet, Shape
from gangline.simulate._jobs import GPU, LONGEST, MOST_PODS, Job, Trace
from gangline.simulate._records import is_log, parse_records
from gangline.simulate._sheet import Row, Sheet, parse_sheet, read_text
from gangline.simulate._spelling import is_number

_GPUS_PER_POD = 8
_SPREADSHEET_DAYS = 40_000, 55_000
"""The years 2009 to 2050, as a spreadsheet counts them."""


def read_trace(path: Path) -> Trace:
    if is_log(text := read_text(path)):
        return parse_records(str(path), text)
    sheet = parse_sheet(str(path), text, [each.required for each in _FORMATS])
    form = _FORMATS[sheet.layout]
    if form.job is _plain and not {"gpus", "cpus", "memory"}.intersection(sheet.columns):
        raise GanglineError(f"{path}: the header has no column gpus, cpus or memory")
    _check_times(sheet, form.required[0])
    ignored = [name for name in sheet.columns if name not in form.required + form.optional]
    notes = [*form.notes, *[f"These columns are not used: {', '.join(ignored)}."] * bool(ignored)]
    return Trace([form.job(row) for row in sheet.rows], tuple(notes))


def _plain(row: Row) -> Job:
    def cores(text: str) -> int:
        return _amount(CPU, repr(row.spelling.number(text)) if is_number(text) else text)

    def size(text: str) -> int:
        text = repr(row.spelling.number(text)) if is_number(text) else text.replace(",", ".").replace(" ", "")
        if 0 < (value := _amount(MEMORY, text)) < 2**20:
            raise ValueError("is less than a mebibyte; give a unit, as in 16Gi")
        return value

    requests = {
        GPU: row.whole("gpus", 0),
        CPU: row.read("cpus", cores, 0),
        MEMORY: row.read("memory", size, 0),
    }
    count = row.whole("pods", 1, least=1, most=MOST_PODS)
    return Job(
        row.text("name") or f"line {row.line}",
        _moment(row, "submitted"),
        _seconds(row, "duration"),
        (_pods("pods", count, requests, row.read("node_labels", _selector, ())),),
        # Kubernetes' names have no capitals, and a spreadsheet adds them unasked.
        row.text("queue").lower(),
        row.text("namespace").lower() or "default",
        row.whole("priority", 0, least=-(2**31)),
        _seconds(row, "time_limit") if row.text("time_limit") else None,
        row.text("user"),
    )


def _elasticflow(row: Row) -> Job:
    whole, rest = divmod(row.whole("num_gpu", most=MOST_PODS), _GPUS_PER_POD)
    pod_sets = [_pods("workers", whole, {GPU: _GPUS_PER_POD})] if whole else []
    if rest or not whole:
        pod_sets.append(_pods("worker", 1, {GPU: rest}))
    name = row.text("job_id") or f"line {row.line}"
    return Job(name, _moment(row, "submission_time"), _seconds(row, "duration"), tuple(pod_sets))


def _alibaba(row: Row) -> Job:
    created = _moment(row, "creation_time")
    started = _moment(row, "scheduled_time") if row.text("scheduled_time") else created
    if (duration := _moment(row, "deletion_time") - started) < 0:
        raise row.error("deletion_time", "is before the pod started")
    requests = {
        GPU: row.whole("num_gpu"),
        CPU: row.whole("cpu_milli"),
        MEMORY: row.whole("memory_mib") * 2**20,
    }
    selector: Selector = row.read("gpu_spec", lambda models: (_one_of(GPU_MODEL, models),), ())
    return Job(
        row.text("name") or f"line {row.line}", created, duration, (_pods("pod", 1, requests, selector),)
    )


class _Format(Struct, frozen=True):
    job: Callable[[Row], Job]
    required: tuple[str, ...]
    """The first is the time of submission."""
    optional: tuple[str, ...]
    notes: tuple[str, ...] = ()


_FORMATS = (
    _Format(
        _plain,
        ("submitted", "duration"),
        (
            "name",
            "pods",
            "gpus",
            "cpus",
            "memory",
            "queue",
            "namespace",
            "priority",
            "time_limit",
            "user",
            "node_labels",
        ),
    ),
    _Format(
        _elasticflow,
        ("submission_time", "duration", "num_gpu"),
        ("job_id",),
        (f"Each job is split into pods of {_GPUS_PER_POD} GPUs, which ask for no CPU or memory.",),
    ),
    _Format(
        _alibaba,
        ("creation_time", "deletion_time", "cpu_milli", "memory_mib", "num_gpu"),
        ("name", "gpu_spec", "scheduled_time", "gpu_milli", "qos", "pod_phase"),
        (
            "A share of a GPU counts as a whole one, and all pods have one priority.",
            "A pod that was never scheduled runs for as long as it existed.",
        ),
    ),
)


def _check_times(sheet: Sheet, column: str) -> None:
    """Times that each make sense alone may still not be what they seem."""
    rows = [row for row in sheet.rows if row.text(column)]
    times = [_moment(row, column) for row in rows]
    numeric = bool(rows) and is_number(rows[0].text(column))
    if odd := next((row for row in rows if is_number(row.text(column)) != numeric), None):
        raise odd.error(column, f"is not {'in seconds' if numeric else 'a date'}, as line {rows[0].line} is")
    first, last = _SPREADSHEET_DAYS
    if numeric and first < min(times) and max(times) < last and not all(each.is_integer() for each in times):
        raise rows[0].error(
            column,
            "looks like a spreadsheet's day number; format the column as dates, or count seconds from 0",
        )


def _moment(row: Row, column: str) -> float:
    def parse(text: str) -> float:
        return _in_range(row.spelling.number(text)) if is_number(text) else row.spelling.date(text)

    return row.read(column, parse)


def _seconds(row: Row, column: str) -> float:
    return row.read(column, lambda text: _in_range(row.spelling.duration(text)))


def _in_range(seconds: float) -> float:
    if seconds < 0:
        raise ValueError("is negative")
    if seconds > LONGEST:
        raise ValueError("is too large to be seconds")
    return seconds


def _amount(resource: str, text: str) -> int:
    try:
        return amount(resource, text)
    except Invalid:
        raise ValueError("is not an amount such as 2, 500m or 4Gi") from None


def _selector(text: str) -> Selector:
    pairs = (
        each.partition("=") for each in re.split(r"[,;\s]+", re.sub(r"\s*([=|])\s*", r"\1", text)) if each
    )
    return tuple(_one_of(key, values) for key, _, values in pairs)


def _one_of(key: str, listed: str) -> Requirement:
    values = sorted({each.strip() for each in listed.split("|")})
    if not is_label_key(key) or not all(each and is_label_value(each) for each in values):
        raise ValueError(f"is not of the form {'A100|H100' if key == GPU_MODEL else 'zone=a gpu=A100|H100'}")
    return Requirement(key, Operator.IN, tuple(values))


def _pods(name: str, count: int, requests: Mapping[str, int], selector: Selector = ()) -> PodSet:
    return PodSet(name, Shape({**requests, PODS: 1}, Constraints(selector)), count)
