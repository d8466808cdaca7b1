"""Commands that tell of one job, of any kind."""

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from typer import Option

from gangline.cli._options import Format, Name, Output, Place, grouped
from gangline.model.errors import GanglineError
from gangline.model.terminal import printable

if TYPE_CHECKING:
    from gangline.client.applied import Applied
    from gangline.client.details import Details
    from gangline.client.rows import JobRow
    from gangline.kube import Api

T = TypeVar("T")

app = typer.Typer()


@app.command()
@grouped
def why(name: Name, *, output: Output = Format.TEXT, place: Place) -> None:
    """Tell why a job waits, or how it ended."""
    from gangline.cli._reports import show
    from gangline.client.details import answered, with_live_figures
    from gangline.client.wording import explanation

    async def look(api: "Api", job: "Applied") -> "JobRow":
        return await with_live_figures(api, await answered(api, job))

    row = _now_or_in_history(place, name, look, lambda past: past.job)
    show(row, output, lambda: explanation(row))


@app.command()
@grouped
def status(name: Name, *, output: Output = Format.TEXT, place: Place) -> None:
    """Show a job's state, pods, attempts and first failure."""
    from gangline.cli._reports import job_page, show
    from gangline.client.details import page

    found = _now_or_in_history(place, name, page, lambda past: past)
    show(found, output, lambda: job_page(found))


def _now_or_in_history(
    place: Place,
    name: str,
    look: Callable[["Api", "Applied"], Awaitable[T]],
    recall: Callable[["Details"], T],
) -> T:
    from gangline.client.history import as_details, last_called
    from gangline.client.locating import NoSuchJob, locate

    async def find(api: "Api", namespace: str) -> T:
        try:
            return await look(api, await locate(api, namespace, name, to_read=True))
        except NoSuchJob:
            if past := await last_called(api, namespace, name):
                return recall(as_details(past))
            raise

    return place.run(find)


@app.command()
@grouped
def logs(
    name: Name,
    *,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the job ends.")] = False,
    everything: Annotated[bool, Option("--all", help="Every rank and attempt that can be read.")] = False,
    rank: Annotated[int | None, Option(min=0, metavar="N", help="This worker's, from 0.")] = None,
    pod: Annotated[str, Option(metavar="NAME", help="This pod's.")] = "",
    attempt: Annotated[int | None, Option(min=1, metavar="N", help="As status numbers them.")] = None,
    tail: Annotated[int | None, Option(min=0, metavar="N", help="Only the last lines of each.")] = None,
    place: Place,
) -> None:
    """Print a job's output or, if it has failed, that of the pod that failed."""
    from gangline.client.output import Output, Wanted
    from gangline.launch.project import Project

    def remark(text: str) -> None:
        sys.stdout.flush()
        print(printable(text), file=sys.stderr)

    async def show(api: "Api", job: "Applied") -> None:
        wanted, courier = Wanted(everything, rank, pod, attempt, tail), Project.here().courier
        output = Output(api, wanted, courier, lambda line: print(line, flush=follow), remark)
        await (output.to_the_end if follow else output.so_far)(job)

    def is_gone(past: "Details") -> None:
        said = f"{past.job.title} has been deleted, and its pods' logs with it."
        raise GanglineError(f"{said} `gangline status {name}` shows how it ended.")

    _now_or_in_history(place, name, show, is_gone)
