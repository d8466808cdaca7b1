"""Commands that tell how the whole cluster stands."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli._options import (
    AllNamespaces,
    Context,
    Filters,
    Format,
    Kubeconfig,
    Output,
    Place,
    Within,
    grouped,
)
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    from gangline.client.overview import Overview
    from gangline.client.rows import JobRow
    from gangline.kube import Api

app = typer.Typer()


class QueueFormat(StrEnum):
    TEXT = "text"
    WIDE = "wide"
    JSON = "json"
    YAML = "yaml"


@app.command()
@grouped
def queue(
    *,
    patterns: Annotated[
        list[str] | None, typer.Argument(metavar="[PATTERN]...", help="Only jobs of such names, as 'lr-*'.")
    ] = None,
    filters: Filters,
    namespace: Within = None,
    all_namespaces: AllNamespaces = False,
    finished: Annotated[bool, typer.Option("--finished", help="List jobs that have ended too.")] = False,
    output: Annotated[QueueFormat, typer.Option("--output", "-o", case_sensitive=False)] = QueueFormat.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List running and waiting jobs in order, and each queue's use against its quota."""
    from gangline.cli._queue_tables import queue_tables
    from gangline.cli._reports import show
    from gangline.client.overview import overview
    from gangline.client.rows import State
    from gangline.client.selecting import selected_rows

    selection, within = filters.of(patterns), None if all_namespaces else namespace
    ended = () if finished or selection.wanted_states else (State.SUCCEEDED, State.FAILED)

    async def look(api: "Api", _: str) -> tuple["Overview", list["JobRow"]]:
        seen = await overview(api, within)
        rows = await selected_rows(api, within or "", selection, seen.jobs)
        return seen, [each for each in rows if each.pods or each.state not in ended]

    seen, jobs = Place(kubeconfig=kubeconfig, context=context).run(look)
    data = {"jobs": jobs, "quotas": seen.quotas, "inactive": seen.inactive}
    wide = output is QueueFormat.WIDE
    show(
        data | {"queues": seen.queues, "cohorts": seen.cohorts},
        Format.TEXT if wide else Format(output),
        lambda: queue_tables(jobs, seen, wide),
    )


@app.command()
def nodes(
    namespace: Within = None,
    all_namespaces: AllNamespaces = False,
    by: Annotated[
        str, typer.Option(metavar="LABEL", help="Sum by this label, or by pool, model or rack.")
    ] = "",
    release: Annotated[str, typer.Option(metavar="NODE", help="First end this node's quarantine.")] = "",
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show each node's free and held room, and who has the rest."""
    from gangline.cli._node_tables import group_table, grouped_by, node_table
    from gangline.cli._reports import show
    from gangline.client.overview import overview
    from gangline.client.steering import release_node

    async def look(api: "Api", _: str) -> "Overview":
        if release:
            await release_node(api, release)
        return await overview(api, None if all_namespaces else namespace)

    if (rows := Place(kubeconfig=kubeconfig, context=context).run(look).nodes) is None:
        raise GanglineError(
            "This needs rights to read the whole cluster, as the role gangline-administrator gives."
        )
    if by:
        groups = grouped_by(rows, by)
        show({"nodes": rows, "groups": groups}, output, lambda: [group_table(rows, groups, by)])
    else:
        show({"nodes": rows}, output, lambda: node_table(rows))


@app.command()
def clusters(output: Output = Format.TEXT, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """List the clusters that jobs are sent to, with their health and their free GPUs."""
    from gangline.cli._reports import show, table
    from gangline.client.cluster_rows import cluster_rows

    rows = Place(kubeconfig=kubeconfig, context=context).run(lambda api, _: cluster_rows(api))
    cells = (
        {
            "CLUSTER": each.name,
            "STATE": each.state,
            "SINCE": each.since,
            "FREE-GPUS": each.free_gpus,
            "GPUS": each.gpus,
            "CONFIGS": ",".join(each.configs),
        }
        for each in rows
    )
    troubles = [f"{each.name}: {each.message}" for each in rows if each.message]
    text = [table(cells) or "This cluster sends no job to another.", *[""] * bool(troubles), *troubles]
    show({"clusters": rows}, output, lambda: text)
