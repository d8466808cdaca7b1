"""Commands that tell how the whole cluster stands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli._options import AllNamespaces, Context, Format, Kubeconfig, Output, Within
from gangline.cli._signals import until_stopped
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    from gangline.client.overview import Overview

app = typer.Typer()


@app.command()
def queue(
    namespace: Within = None,
    all_namespaces: AllNamespaces = False,
    finished: Annotated[bool, typer.Option("--finished", help="List jobs that have ended too.")] = False,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List running and waiting jobs in order, and each queue's use against its quota."""
    from gangline.cli import _reports
    from gangline.client.rows import State

    seen = _look(kubeconfig, context, None if all_namespaces else namespace)
    jobs = [
        each
        for each in seen.jobs
        if finished or each.pods or each.state not in (State.SUCCEEDED, State.FAILED)
    ]
    data = {"jobs": jobs, "quotas": seen.quotas, "inactive": seen.inactive}
    _reports.show(data, output, lambda: _reports.queue_tables(jobs, seen.quotas, seen.inactive))


@app.command()
def nodes(
    namespace: Within = None,
    all_namespaces: AllNamespaces = False,
    release: Annotated[str, typer.Option(metavar="NODE", help="First end this node's quarantine.")] = "",
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show each node's free and held room, and the jobs on it."""
    from gangline.cli import _reports

    if release:
        _release(kubeconfig, context, release)
    if (rows := _look(kubeconfig, context, None if all_namespaces else namespace).nodes) is None:
        raise GanglineError(
            "This needs rights to read the whole cluster, as the role gangline-administrator gives."
        )
    _reports.show({"nodes": rows}, output, lambda: _reports.node_table(rows))


def _release(kubeconfig: Path | None, context: str | None, node: str) -> None:
    from gangline.client.steering import release_node
    from gangline.kube import connect

    async def release() -> None:
        async with connect(kubeconfig, context) as api:
            await release_node(api, node)

    until_stopped(release())


def _look(kubeconfig: Path | None, context: str | None, namespace: str | None) -> "Overview":
    from gangline.client.overview import overview
    from gangline.kube import connect

    async def look() -> "Overview":
        async with connect(kubeconfig, context) as api:
            return await overview(api, namespace)

    return until_stopped(look())
