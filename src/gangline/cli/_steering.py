"""Commands that change what becomes of jobs, of any kind."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from gangline.cli._options import Filters, Name, Place, grouped
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    from gangline.client.applied import Applied
    from gangline.kube import Api

app = typer.Typer()


@dataclass
class _Many:
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="NAME...", help="Jobs, each as [NAMESPACE/][KIND/]NAME, or patterns such as 'lr-*'."
        ),
    ] = None
    dry_run: Annotated[bool, Option("--dry-run", help="Only say which jobs that would be.")] = False


@app.command()
@grouped
def suspend(many: _Many, filters: Filters, place: Place) -> None:
    """Remove jobs' pods and free their room, until they are resumed."""
    from gangline.client import steering

    jobs = _chosen(many, filters, place, "suspended", unless=("Suspended", "Succeeded", "Failed"))
    _do(jobs, partial(steering.suspend, suspended=True), "suspended", many.dry_run, place)


@app.command()
@grouped
def resume(many: _Many, filters: Filters, place: Place) -> None:
    """Put suspended jobs back in line."""
    from gangline.client import steering

    jobs = _chosen(
        many, filters, place, "resumed", unless=("Running", "Starting", "Scheduled", "Succeeded", "Failed")
    )
    _do(jobs, partial(steering.suspend, suspended=False), "resumed", many.dry_run, place)


@app.command()
@grouped
def cancel(
    many: _Many,
    filters: Filters,
    *,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before deleting several.")] = False,
    place: Place,
) -> None:
    """Delete jobs, with their pods and those pods' logs."""
    from gangline.client import steering

    jobs = _chosen(many, filters, place, "cancelled")
    if len(jobs) > 1 and not (yes or many.dry_run or filters.of(many.names).only_names):
        typer.echo("\n".join(_title(each, place) for each in jobs), err=True)
        try:
            typer.confirm(f"Delete these {len(jobs)} jobs?", abort=True, err=True)
        except typer.Abort:
            raise GanglineError("No job was cancelled. --yes answers in advance.") from None
    _do(jobs, steering.cancel, "cancelled", many.dry_run, place)


@app.command()
@grouped
def priority(
    name: Name,
    priority_class: Annotated[str, Argument(metavar="CLASS", help="A WorkloadPriorityClass.")],
    place: Place,
) -> None:
    """Give a waiting job another priority."""
    from gangline.client.steering import set_priority

    done = f"has the priority class {priority_class}"
    _do(_named([name], place, done), partial(set_priority, name=priority_class), done, False, place)


@app.command()
@grouped
def move(
    name: Name,
    queue: Annotated[str, Argument(metavar="QUEUE", help="A LocalQueue of its namespace.")],
    place: Place,
) -> None:
    """Put a waiting job in another queue. It keeps its age."""
    from gangline.client import steering

    done = f"moved to queue {queue}"
    _do(_named([name], place, done), partial(steering.move, queue=queue), done, False, place)


def _chosen(
    many: _Many, filters: Filters, place: Place, done: str, unless: tuple[str, ...] = ()
) -> list["Applied"]:
    """`done` is the verb for messages. Patterns and filters leave out jobs in the states of `unless`."""
    from gangline.client.selecting import Selection, selected_jobs

    if (selection := filters.of(many.names)) == Selection():
        raise GanglineError(
            "Name the jobs, or choose them with a pattern, -l, --mine, --user, --queue or --state."
        )
    if selection.only_names:
        return _named(many.names or [], place, done)
    matching = place.run(lambda api, namespace: selected_jobs(api, namespace, selection))
    if not (jobs := [job for job, row in matching if row.state not in unless]):
        typer.echo(
            f"No job {f'of the {len(matching)} that match can be {done}' if matching else 'matches'}.",
            err=True,
        )
    return jobs


def _named(names: list[str], place: Place, done: str) -> list["Applied"]:
    """All are found before any is touched."""
    from gangline.client.locating import locate

    async def find(api: "Api", namespace: str) -> list["Applied"]:
        try:
            return [await locate(api, namespace, name) for name in names]
        except GanglineError as error:
            raise error if len(names) == 1 else GanglineError(f"No job was {done}: {error}") from None

    return place.run(find)


def _do(
    jobs: list["Applied"],
    action: Callable[["Api", "Applied"], Awaitable[None]],
    done: str,
    dry_run: bool,
    place: Place,
) -> None:
    """One that is refused does not stop the others."""
    from gangline.kube import ApiError

    async def work(api: "Api", namespace: str) -> None:
        problems = []
        for job in jobs:
            try:
                if not dry_run:
                    await action(api, job)
                print(_title(job, place), f"would be {done}" if dry_run else done, flush=True)
            except GanglineError as error:
                if isinstance(error, ApiError) and error.transient:
                    raise
                problems.append(str(error))
        if problems:
            raise GanglineError("\n".join(problems))

    place.run(work)


def _title(job: "Applied", place: Place) -> str:
    return f"{job.object.metadata.namespace}/{job}" if place.all_namespaces else str(job)
