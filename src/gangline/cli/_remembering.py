"""Commands that tell of the past."""

import sys
import time
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from gangline.cli._options import AllNamespaces, Context, Format, Kubeconfig, Output, Place, Within

if TYPE_CHECKING:
    from gangline.history.api import JobRecord, PastJob
    from gangline.kube import Api

app = typer.Typer()


class UsageFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    CSV = "csv"


@app.command()
def history(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="Tell all about the jobs so called.")] = "",
    since: Annotated[
        str, Option(metavar="WHEN", help="As 12h or 2027-03-01. By default 7d or, with a name, all.")
    ] = "",
    mine: Annotated[bool, Option("--mine", help="Only those that you submitted.")] = False,
    user: Annotated[str, Option(metavar="NAME", help="Only those that this user submitted.")] = "",
    queue: Annotated[str, Option(metavar="NAME", help="Only those of this queue.")] = "",
    namespace: Within = None,
    all_namespaces: AllNamespaces = False,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List the jobs that have ended, deleted ones too."""

    from gangline.cli._reports import show
    from gangline.client.history import past_jobs
    from gangline.client.users import who_am_i
    from gangline.model.durations import moment

    began = moment("--since", since or "7d", time.time(), ahead=False) if since or not name else 0

    async def look(api: "Api", _: str) -> list["JobRecord"]:
        whose = await who_am_i(api) if mine else user
        found = await past_jobs(api, "" if all_namespaces else namespace or "", began, name, whose)
        return [
            e
            for e in found
            if queue in ("", e.spec.queue, e.spec.cluster_queue) and user in ("", e.spec.user)
        ]

    records = Place(kubeconfig=kubeconfig, context=context).run(look)
    whole = (
        {"namespace": e.metadata.namespace, **_all_fields(e.spec)}
        for e in records
        if output is not Format.TEXT
    )
    one_name = bool(records) and {each.spec.name for each in records} == {name.rpartition("/")[2]}
    show({"jobs": list(whole)}, output, lambda: _pages(records) if one_name else _listing(records))


def _all_fields(job: "PastJob") -> dict[str, object]:
    """The stored form leaves out what is empty."""
    from msgspec.structs import fields

    return {each.encode_name: getattr(job, each.name) for each in fields(job)}


def _listing(records: Sequence["JobRecord"]) -> Iterator[str]:
    from gangline.cli._reports import gist, table
    from gangline.client.history import size_of
    from gangline.client.wording import duration
    from gangline.history.api import Ending
    from gangline.model.objects import seconds_of
    from gangline.model.quantities import gpu_count

    def cells(record: "JobRecord") -> dict[str, object]:
        job = record.spec
        return {
            "NAMESPACE": record.metadata.namespace,
            "JOB": f"{job.kind.lower()}/{job.name}",
            "USER": job.user,
            "QUEUE": job.cluster_queue or job.queue,
            "CLUSTER": job.cluster,
            "OUTCOME": job.outcome,
            "ENDED": job.ended,
            "WAITED": duration(seconds_of(job.started or job.ended) - seconds_of(job.submitted)),
            "RAN": duration(job.seconds) if job.tries else "",
            "TRIES": job.tries[-1].attempt if job.tries else 0,
            "GPUS": gpu_count(size_of(record)),
            "WITH": gist(job.message or job.first_failure) if job.outcome is Ending.FAILED else "",
        }

    yield table(map(cells, records), if_any=["CLUSTER"]) or "No such job has ended in that time."


def _pages(records: Sequence["JobRecord"]) -> Iterator[str]:
    from gangline.cli._reports import job_page
    from gangline.client.history import as_details

    for number, record in enumerate(records):
        yield from [""] * bool(number)
        yield from job_page(as_details(record))


@app.command()
def usage(
    since: Annotated[str, Option(metavar="WHEN", help="As 30d or 2027-03-01.")] = "30d",
    by: Annotated[
        str, Option(metavar="WORD,...", help="Any of queue, namespace, user, flavor and day.")
    ] = "queue",
    namespace: Within = None,
    all_namespaces: AllNamespaces = False,
    output: Annotated[UsageFormat, Option("--output", "-o", case_sensitive=False)] = UsageFormat.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Sum the GPU-hours and CPU-hours that jobs have held."""
    import csv

    from gangline.cli._reports import show, table
    from gangline.client.usage import groupings, use_since
    from gangline.model.durations import moment
    from gangline.model.objects import timestamp

    began, names = moment("--since", since, time.time(), ahead=False) // 3600 * 3600, groupings(by)
    place = Place(kubeconfig=kubeconfig, context=context)
    rows = place.run(lambda api, _: use_since(api, "" if all_namespaces else namespace or "", began, names))
    if output is UsageFormat.CSV:
        lines = ([*map(_as_text, each.group.values()), each.gpu_hours, each.cpu_hours] for each in rows)
        csv.writer(sys.stdout).writerows([[*names, "gpu_hours", "cpu_hours"], *lines])
        return
    data = [{**each.group, "gpuHours": each.gpu_hours, "cpuHours": each.cpu_hours} for each in rows]
    cells = ({**e.group, "GPU-HOURS": f"{e.gpu_hours:.2f}", "CPU-HOURS": f"{e.cpu_hours:.2f}"} for e in rows)
    none = f"No job has held anything since {timestamp(began)}."
    show({"since": timestamp(began), "usage": data}, Format(output), lambda: [table(cells) or none])


def _as_text(cell: str) -> str:
    """A spreadsheet would take such a beginning for a formula."""
    from gangline.model.terminal import printable

    cell = printable(cell).replace("\n", " ")
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
