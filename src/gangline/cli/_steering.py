"""Commands about one job, of any kind."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli._options import Context, Format, Kubeconfig, Name, Namespace, Output
from gangline.cli._signals import until_stopped
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    from gangline.client.applying import Applied
    from gangline.kube import Api

app = typer.Typer()

_Names = Annotated[list[str], typer.Argument(metavar="NAME...", help="Jobs, each as NAME or KIND/NAME.")]


@app.command()
def why(
    name: Name,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Tell why a job waits, or how it ended."""
    from gangline.cli import _reports
    from gangline.client.details import answered, with_live_figures
    from gangline.client.wording import explanation

    async def tell(api: "Api", job: "Applied") -> None:
        row = await with_live_figures(api, await answered(api, job))
        _reports.show(row, output, lambda: print(*explanation(row), sep="\n"))

    _with_each([name], tell, namespace, kubeconfig, context)


@app.command()
def status(
    name: Name,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show a job's state, pods, attempts and first failure."""
    from msgspec.structs import replace

    from gangline.cli import _reports
    from gangline.client.details import answered, details, with_live_figures

    async def tell(api: "Api", job: "Applied") -> None:
        row = await with_live_figures(api, await answered(api, job))
        if not (stored := await details(api, row.namespace, row.uid)):
            raise GanglineError(f"{job} has been deleted.")
        found = replace(stored, job=row)
        _reports.show(found, output, lambda: _reports.job_page(found))

    _with_each([name], tell, namespace, kubeconfig, context)


@app.command()
def logs(
    name: Name,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job ends.")] = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print a job's output."""
    from gangline.client.details import live_output, output

    async def show(api: "Api", job: "Applied") -> None:
        if follow:
            async for line in live_output(api, job):
                print(line, flush=True)
        elif lines := await output(api, job):
            print(*lines, sep="\n")
        elif not ((record := await job.record(api)) and record.attempt.number):
            print(f"{job} has not started; `gangline why` tells why.", file=sys.stderr)
        else:
            print(f"{job} has printed nothing, or its pods are gone; try `gangline status`.", file=sys.stderr)

    _with_each([name], show, namespace, kubeconfig, context)


@app.command()
def suspend(
    names: _Names, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Remove a job's pods and free its room, until it is resumed."""
    from gangline.client import steering

    _with_each(
        names, lambda api, job: steering.suspend(api, job, True), namespace, kubeconfig, context, "suspended"
    )


@app.command()
def resume(
    names: _Names, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Put a suspended job back in line."""
    from gangline.client import steering

    _with_each(
        names, lambda api, job: steering.suspend(api, job, False), namespace, kubeconfig, context, "resumed"
    )


@app.command()
def cancel(
    names: _Names, namespace: Namespace = None, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Delete a job, with its pods and their logs."""
    from gangline.client import steering

    _with_each(names, steering.cancel, namespace, kubeconfig, context, "cancelled")


@app.command()
def priority(
    name: Name,
    priority_class: Annotated[str, typer.Argument(metavar="CLASS", help="A WorkloadPriorityClass.")],
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Give a waiting job another priority."""
    from gangline.client.steering import set_priority

    done = f"has the priority class {priority_class}"
    _with_each(
        [name], lambda api, job: set_priority(api, job, priority_class), namespace, kubeconfig, context, done
    )


@app.command()
def move(
    name: Name,
    queue: Annotated[str, typer.Argument(metavar="QUEUE", help="A LocalQueue of its namespace.")],
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Put a waiting job in another queue. It keeps its age."""
    from gangline.client import steering

    done = f"moved to queue {queue}"
    _with_each([name], lambda api, job: steering.move(api, job, queue), namespace, kubeconfig, context, done)


def _with_each(
    names: list[str],
    action: Callable[["Api", "Applied"], Awaitable[None]],
    namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
    done: str = "",
) -> None:
    """All are found before any is touched."""
    from gangline.client.locating import locate
    from gangline.kube import connect

    async def work() -> None:
        async with connect(kubeconfig, context) as api:
            try:
                jobs = [
                    await locate(api, namespace or api.namespace, name, to_read=not done) for name in names
                ]
            except GanglineError as error:
                raise error if len(names) == 1 else GanglineError(f"No job was {done}: {error}") from None
            for job in jobs:
                await action(api, job)
                if done:
                    print(job, done)

    until_stopped(work())
