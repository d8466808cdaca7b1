"""An overview as text."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec
import yaml

from gangline.cli._options import Format
from gangline.client.details import Details
from gangline.client.overview import NodeRow, QuotaRow
from gangline.client.rows import JobRow
from gangline.client.wording import duration, explanation
from gangline.model.objects import timestamp
from gangline.model.quantities import CPU, MEMORY, amounts, gpu_count, is_gpu


def show(data: object, output: Format, as_text: Callable[[], None]) -> None:
    match output:
        case Format.JSON:
            print(msgspec.json.format(msgspec.json.encode(data)).decode())
        case Format.YAML:
            print(yaml.safe_dump(msgspec.json.decode(msgspec.json.encode(data)), sort_keys=False), end="")
        case Format.TEXT:
            as_text()


def job_page(found: Details) -> None:
    print(*explanation(found.job), sep="\n")
    if found.first_failure not in found.job.message:
        print(f"The first failure: {found.first_failure}")
    pods = (
        {"POD": pod.name, "SET": pod.pod_set, "NODE": pod.node, "STATE": pod.state, "RESTARTS": pod.restarts}
        for pod in found.pods
    )
    attempts = (
        {
            "ATTEMPT": each.attempt,
            "STARTED": timestamp(each.granted),
            "LASTED": duration(each.ended - each.granted),
            "ENDED-AS": each.outcome,
        }
        for each in found.attempts
    )
    faults = (
        {"NODE": each.node, "FAULT": each.fault, "AT": timestamp(each.at)} for each in found.node_faults
    )
    for table in filter(None, (_table(pods), _table(attempts), _table(faults))):
        print("", table, sep="\n")


def queue_tables(jobs: Sequence[JobRow], quotas: Sequence[QuotaRow], inactive: Mapping[str, str]) -> None:
    users, owners = any(job.user for job in jobs), any(job.owner for job in jobs)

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
            **({"USER": job.user} if users else {}),
            **({"OWNER": job.owner} if owners else {}),
        }

    print(_table(map(cells, jobs)) or "No job runs or waits.")
    if quotas:
        print("", _table(map(msgspec.structs.asdict, quotas)), sep="\n")
    if inactive:
        print("", *(f"Queue {name} admits nothing: {why}" for name, why in inactive.items()), sep="\n")


def node_table(nodes: Sequence[NodeRow]) -> None:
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

    print(_table(map(cells, nodes)) or "The cluster has no nodes.")
    for node in (each for each in nodes if each.quarantined_until):
        print(f"\n{node.name} is quarantined until {node.quarantined_until}, for these jobs in a row:")
        for each in node.evidence:
            print(f"  {timestamp(each.at)}  {each.job}  {' '.join(each.message.split())[:200]}")
        print(f"`gangline nodes --release {node.name}` ends that.")


def _table(rows: Iterable[Mapping[str, object]]) -> str:
    """Plain columns with no empty cell, as `awk` likes them. Without rows there is no header either."""
    rows = list(rows)
    lines = [[name.upper() for name in row] for row in rows[:1]]
    lines += [["-" if cell in (None, "") else str(cell) for cell in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
