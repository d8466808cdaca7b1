"""An overview as text."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import msgspec

from gangline.cli._options import Format
from gangline.client.details import Details
from gangline.client.overview import NodeRow, QuotaRow
from gangline.client.rows import JobRow
from gangline.client.wording import duration, explanation
from gangline.model.documents import to_yaml
from gangline.model.objects import timestamp
from gangline.model.quantities import CPU, MEMORY, amounts, gpu_count, is_gpu
from gangline.model.terminal import printable

_LONGEST_CELL = 100
_MOST_NAMES = 4


def show(data: object, output: Format, as_text: Callable[[], Iterable[str]]) -> None:
    match output:
        case Format.JSON:
            print(msgspec.json.format(msgspec.json.encode(data)).decode())
        case Format.YAML:
            print(to_yaml(msgspec.json.decode(msgspec.json.encode(data))), end="")
        case Format.TEXT:
            print(printable("\n".join(as_text())))


def job_page(found: Details) -> Iterator[str]:
    yield from explanation(found.job)
    pods = (
        {"POD": pod.name, "SET": pod.pod_set, "NODE": pod.node, "STATE": pod.state, "RESTARTS": pod.restarts}
        for pod in found.pods
    )
    attempts = (
        {
            "ATTEMPT": each.attempt,
            "STARTED": timestamp(each.granted),
            "LASTED": duration(each.ended - each.granted),
            "NODES": some_of(each.nodes),
            "ENDED-AS": each.outcome,
            "WITH": gist(each.message),
        }
        for each in (*found.attempts, *filter(None, [found.present_attempt]))
    )
    faults = (
        {"NODE": each.node, "FAULT": each.fault, "AT": timestamp(each.at)} for each in found.node_faults
    )
    for text in filter(None, (table(pods), table(attempts), table(faults))):
        yield from ("", text)


def queue_tables(
    jobs: Sequence[JobRow], quotas: Sequence[QuotaRow], inactive: Mapping[str, str]
) -> Iterator[str]:
    users, owners = any(job.user for job in jobs), any(job.owner for job in jobs)
    arrays, starts = any(job.tasks for job in jobs), any(job.start and job.start.expected for job in jobs)

    def cells(job: JobRow) -> dict[str, object]:
        return {
            "NAMESPACE": job.namespace,
            "JOB": f"{job.kind.lower()}/{job.name}",
            "QUEUE": job.queue,
            "PRIORITY": job.priority,
            "STATE": job.state,
            "PLACE": job.place,
            "FOR": duration(time.time() - job.since),
            "PODS": job.pods,
            "GPUS": gpu_count(amounts(job.resources)),
            "CPUS": job.resources.get(CPU),
            "REASON": job.reason or ("Unqueued" if job.unqueued else ""),
            **({"STARTS-IN": _left(job.start.expected) if job.start else ""} if starts else {}),
            **({"AT-LATEST": _left(job.start.latest) if job.start else ""} if starts else {}),
            **({"TASKS": _counts(job.tasks or {})} if arrays else {}),
            **({"USER": job.user} if users else {}),
            **({"OWNER": job.owner} if owners else {}),
        }

    yield table(map(cells, jobs)) or "No job runs or waits."
    if quotas:
        yield from ("", table(map(msgspec.structs.asdict, quotas)))
    if inactive:
        yield from ("", *(f"Queue {name} admits nothing: {why}" for name, why in inactive.items()))


def node_table(nodes: Sequence[NodeRow]) -> Iterator[str]:
    def cells(node: NodeRow) -> dict[str, object]:
        def room(resources: Iterable[str]) -> str:
            return " ".join(
                f"{node.free[each]}/{node.allocatable[each]}" for each in resources if each in node.free
            )

        kept = (f"{name}={value}" for name, value in node.reserved.items() if is_gpu(name) or name == CPU)
        return {
            "NODE": node.name,
            "STATE": node.state,
            "GPUS-FREE": room(filter(is_gpu, node.free)),
            "CPUS-FREE": room([CPU]),
            "MEMORY-FREE": room([MEMORY]),
            "KEPT-FOR-WAITING": " ".join(kept),
            "JOBS": ",".join(node.jobs),
        }

    yield table(map(cells, nodes)) or "The cluster has no nodes."
    for node in (each for each in nodes if each.quarantined_until):
        yield f"\n{node.name} is quarantined until {node.quarantined_until}, for these jobs in a row:"
        for each in node.evidence:
            yield f"  {timestamp(each.at)}  {each.job}  {' '.join(each.message.split())[:200]}"
        yield f"`gangline nodes --release {node.name}` ends that."


def some_of(names: Sequence[str]) -> str:
    """A list that was already cut ends in +N."""
    cut = int(names[-1]) - 1 if names and names[-1].startswith("+") else 0
    return ",".join(
        names if len(names) <= _MOST_NAMES else [*names[:_MOST_NAMES], f"+{len(names) + cut - _MOST_NAMES}"]
    )


def _left(moment: float | None) -> str:
    return duration(moment - time.time()) if moment else ""


def gist(message: str) -> str:
    """The last line, without the pod and the node, which have columns of their own."""
    return message.rstrip().rpartition("\n")[2].split(" failed with ", 1)[-1].strip()[:_LONGEST_CELL]


def _counts(tasks: Mapping[str, int]) -> str:
    return ",".join(f"{state}={count}" for state, count in tasks.items() if count)


def table(rows: Iterable[Mapping[str, object]]) -> str:
    """Plain columns with no empty cell, as `awk` likes them. Without rows there is no header either."""
    rows = list(rows)
    lines = [[name.upper() for name in row] for row in rows[:1]]
    lines += [["-" if cell in (None, "") else str(cell) for cell in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
