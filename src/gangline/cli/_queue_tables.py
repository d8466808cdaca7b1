"""What `queue` prints: the jobs, and under them a row for each team."""

import time
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import asdict

from gangline.cli._reports import gist, table
from gangline.client.overview import Overview
from gangline.client.queue_rows import QueueRow, quota_rows
from gangline.client.rows import JobRow, Start, State
from gangline.client.wording import duration
from gangline.model.objects import timestamp
from gangline.model.quantities import CPU, amount, amounts, gpu_count, is_gpu, quantity
from gangline.queues.lines import QuotaUse

_MOST_FLAVORS = 6


def queue_tables(jobs: Sequence[JobRow], seen: Overview, wide: bool) -> Iterator[str]:
    yield _jobs(jobs, wide) or "No job runs or waits."
    if seen.queues:
        yield from ("", *_teams(seen))
    if wide and seen.queues:
        yield from ("", table(map(asdict, quota_rows(seen.queues))))
    if closed := [each for each in seen.queues if each.inactive]:
        yield from ("", *(f"Queue {each.name} admits nothing: {each.inactive}" for each in closed))


def _jobs(jobs: Sequence[JobRow], wide: bool) -> str:
    def cells(job: JobRow) -> dict[str, object]:
        start = job.start or Start()
        ending = gist(job.message) if job.state is State.FAILED else ""
        return {
            "NAMESPACE": job.namespace,
            "JOB": job.title,
            "QUEUE": job.queue_name,
            "CLUSTER": job.cluster,
            "PRIORITY": job.priority,
            "STATE": job.state,
            "PLACE": job.place,
            "FOR": duration(time.time() - (job.finished or job.since)),
            "PODS": job.pods,
            "GPUS": gpu_count(amounts(job.resources)),
            "CPUS": job.resources.get(CPU),
            "REASON": job.reason or ("Unqueued" if job.unqueued else ""),
            "STARTS-IN": _left(start.expected),
            "AT-LATEST": _left(start.latest),
            "TASKS": ",".join(f"{state}={count}" for state, count in (job.tasks or {}).items() if count),
            "USER": job.user,
            "OWNER": job.owner,
            "LOCAL-QUEUE": job.queue * wide,
            "ENDED": timestamp(job.finished) if job.finished else "",
            "WITH": ending,
        }

    return table(
        map(cells, jobs),
        if_any=(
            "CLUSTER",
            "STARTS-IN",
            "AT-LATEST",
            "TASKS",
            "USER",
            "OWNER",
            "LOCAL-QUEUE",
            "ENDED",
            "WITH",
        ),
    )


def _left(moment: float | None) -> str:
    return duration(moment - time.time()) if moment else ""


def _teams(seen: Overview) -> Iterator[str]:
    """Each figure is what is used, and of how much of its own."""
    owned = (
        e for row in (*seen.queues, *seen.cohorts) for e in row.quotas if (e.used, e.quota) != ("0", "0")
    )
    flavors = sorted({each.flavor for each in owned if is_gpu(each.resource)})
    in_columns = flavors if 1 < len(flavors) <= _MOST_FLAVORS else []

    def cells(name: str, row: QueueRow) -> dict[str, object]:
        gpus = [each for each in row.quotas if is_gpu(each.resource)]
        cpus = [each for each in row.quotas if each.resource == CPU]
        return {
            "QUEUE": name,
            "GPUS": _share(gpus),
            "BORROWED": _sum(gpus if flavors else cpus, "borrowed"),
            **{flavor: _share([each for each in gpus if each.flavor == flavor]) for flavor in in_columns},
            "CPUS": _sum(cpus, "used") if flavors else _share(cpus),
            "RUNNING": row.running,
            "WAITING": row.waiting,
            "LONGEST-WAIT": duration(time.time() - row.oldest) if row.oldest else "",
        }

    rows = [cells(each.name, each) for each in seen.queues if not each.cohort]
    for cohort in seen.cohorts:
        rows += (cells(each.name, each) for each in seen.queues if each.cohort == cohort.name)
        rows.append(cells(f"cohort/{cohort.name}", cohort) | {"BORROWED": ""})
    yield table(rows)
    if len(flavors) > _MOST_FLAVORS:
        yield f"The GPUs are of {len(flavors)} flavors, which `-o wide` lists."


def _share(quotas: Sequence[QuotaUse]) -> str:
    used, own = _sum(quotas, "used"), _sum(quotas, "quota")
    return "" if used == own == "0" else f"{used}/{own}"


def _sum(quotas: Iterable[QuotaUse], field: str) -> str:
    quotas = list(quotas)
    value = sum(amount(each.resource, getattr(each, field)) for each in quotas)
    return quantity(quotas[0].resource, value) if quotas else "0"
