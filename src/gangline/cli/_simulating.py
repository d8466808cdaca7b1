"""The command that replays a trace."""

import math
import time
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli._options import Context, Format, Kubeconfig, Output, Place
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    from gangline.simulate import History, Policy, Report, Site, Trace

app = typer.Typer()


class PolicyName(StrEnum):
    GANGLINE = "gangline"
    STRICT = "strict"
    BEST_EFFORT = "best-effort"
    EASY = "easy"
    BEST_FIT = "best-fit"
    SPREADING = "spreading"


_COMPARED = (PolicyName.GANGLINE, PolicyName.STRICT, PolicyName.BEST_EFFORT)


@app.command()
def simulate(
    trace: Annotated[
        Path | None, typer.Argument(metavar="[TRACE]", help="A CSV of jobs, or the controller's JSON log.")
    ] = None,
    history: Annotated[
        str, typer.Option(metavar="SINCE", help="In place of a trace, the cluster's own past, as 30d.")
    ] = "",
    nodes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Nodes as the sandbox takes them, Node objects, or a CSV."),
    ] = None,
    queues: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Kueue's objects, in a file or a folder.")
    ] = None,
    patience: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="As for the controller, in the policy gangline."),
    ] = None,
    fair_sharing: Annotated[bool, typer.Option("--fair-sharing", help="As for the controller.")] = False,
    policy: Annotated[
        list[PolicyName] | None,
        typer.Option(case_sensitive=False, help="May be repeated. By default the first three."),
    ] = None,
    output: Output = Format.TEXT,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with plots.")] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Replay a trace of jobs on given nodes and queues, and compare policies."""
    from msgspec.structs import replace

    from gangline.cli import _reports
    from gangline.model.durations import moment
    from gangline.simulate import POLICIES, changed, own_past, page, read_site, read_trace, report

    names = list(dict.fromkeys(policy or _COMPARED))
    if patience is not None and math.isnan(patience):
        raise GanglineError("--patience must be a number of seconds.")
    if patience is not None and PolicyName.GANGLINE not in names:
        raise GanglineError("--patience applies to the policy gangline; add --policy gangline.")
    if html:
        _check_target(html, [each for each in (trace, nodes, queues) if each])
    if history and not trace:
        since = moment("--history", history, time.time(), ahead=False)
        jobs, site = Place(kubeconfig=kubeconfig, context=context).run(lambda api, _: own_past(api, since))
        site = changed(site, nodes, queues)
    elif trace and nodes and not history:
        jobs, site = read_trace(trace), read_site(nodes, queues)
    else:
        raise typer.BadParameter("Give a trace and --nodes, or else --history.")
    policies = []
    for name in names:
        rules = replace(POLICIES[name].rules, fair_sharing=fair_sharing)
        rules = replace(rules, patience=patience) if name is PolicyName.GANGLINE else rules
        policies.append(replace(POLICIES[name], rules=rules))
    without_a_file = "the cluster's" if history else "none, so all jobs wait in one line"
    inputs = {
        "--nodes": nodes.name if nodes else "the cluster's",
        "--queues": queues.name if queues else without_a_file,
        "--patience": "the default" if patience is None else f"{patience:g} s",
        "--fair-sharing": "everywhere" if fair_sharing else "only where a weight is given",
    }
    title = trace.name if trace else f"the history of {history}"
    result = report(title, jobs, site, _replay(jobs, site, policies), inputs)
    if output is Format.TEXT:
        _print(result)
    else:
        _reports.show(result, output, list)
    if html:
        try:
            html.write_text(page(result), encoding="utf-8")
        except OSError as error:
            raise GanglineError(f"{html}: {error.strerror}") from None


def _check_target(page: Path, inputs: list[Path]) -> None:
    """Before the replay, which may take long."""
    if page.is_dir() or not page.parent.is_dir():
        raise GanglineError(f"{page}: is not a file in an existing folder")
    if page.resolve() in (each.resolve() for each in inputs):
        raise GanglineError(f"{page}: is an input, and the page would overwrite it")


def _replay(trace: "Trace", site: "Site", policies: list["Policy"]) -> list["History"]:
    from rich.console import Console
    from rich.progress import Progress

    from gangline.simulate import replay

    console, histories = Console(stderr=True), []
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        tasks = [progress.add_task(each.name, total=len(trace.jobs)) for each in policies]
        for policy, task in zip(policies, tasks, strict=True):
            if not console.is_terminal:
                console.print(f"Replaying with the policy {policy.name}.")
            histories.append(replay(trace.jobs, site, policy, partial(progress.advance, task)))
    return histories


def _print(report: "Report") -> None:
    from gangline.simulate import headline, remarks, tables

    print(f"{headline(report)}.", *map(_printable, remarks(report)), sep="\n")
    for table in tables(report):
        rows = [list(map(_printable, row)) for row in (table.header, *table.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(f"\n{table.title}")
        for row in rows:
            cells = enumerate(zip(row, widths, strict=True))
            print(
                *(cell.ljust(n) if at < table.labels else cell.rjust(n) for at, (cell, n) in cells), sep="  "
            )


def _printable(text: str) -> str:
    """A trace's text must not steer the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)
