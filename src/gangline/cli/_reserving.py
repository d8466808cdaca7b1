"""The command that sets nodes aside."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from gangline.cli._options import Context, Format, Kubeconfig, Output, Place
from gangline.model.errors import GanglineError, suggestion

if TYPE_CHECKING:
    from gangline.client.reserving import ReservationRow
    from gangline.kube import Api
    from gangline.model.objects import Manifest

app = typer.Typer()

_Texts = list[str] | None


@app.command()
def reserve(
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="Alone, it checks that one.")] = "",
    start: Annotated[str, Option(metavar="WHEN", help="As now, 2h or '2027-03-01 08:00'.")] = "",
    duration: Annotated[str, Option(metavar="LENGTH", help="As 4h.")] = "",
    node_selector: Annotated[
        _Texts, Option("--node-selector", "-l", metavar="KEY=VALUE", help="The nodes' labels.")
    ] = None,
    all_nodes: Annotated[bool, Option("--all-nodes", help="In place of a selector.")] = False,
    resource: Annotated[
        _Texts, Option(metavar="NAME=AMOUNT", help="Only so much of them, as nvidia.com/gpu=16.")
    ] = None,
    queue: Annotated[
        _Texts, Option(metavar="NAME", help="A ClusterQueue that may use it. With none it is maintenance.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Only say what it would come to.")] = False,
    cancel: Annotated[bool, Option("--cancel", help="Delete it.")] = False,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Set nodes aside for maintenance or for some queues. With no name, list the reservations."""
    from gangline.cli._reports import show
    from gangline.client.reserving import reservations
    from gangline.kube import ApiError
    from gangline.model.objects import Object, read
    from gangline.queues.reservations import RESERVATION

    manifest = None
    if start or duration or node_selector or all_nodes or resource or queue:
        if cancel or not (name and start and duration) or bool(node_selector) == all_nodes:
            raise GanglineError(
                "Give a name, --start, --duration, and either --node-selector or --all-nodes."
            )
        manifest = _manifest(name, start, duration, node_selector or [], resource or [], queue or [])
    elif cancel and not name:
        raise GanglineError("Name the reservation to cancel.")

    async def work(api: "Api", _: str) -> list["ReservationRow"]:
        if manifest:
            await api.create(RESERVATION, manifest, {"dryRun": "All"})
            [row] = await reservations(api, read(manifest, Object))
            if not check and row.problem:
                raise GanglineError(f"{row.problem} Nothing was reserved.")
            if not check:
                await api.create(RESERVATION, manifest)
            return [row]
        rows = await reservations(api)
        if name and name not in (names := [each.name for each in rows]):
            raise GanglineError(f"Reservation {name} does not exist{suggestion(name, names) or '.'}")
        if cancel:
            await api.request("DELETE", RESERVATION.path(name=name))
        return [each for each in rows if name in ("", each.name)]

    try:
        rows = Place(kubeconfig=kubeconfig, context=context).run(work)
    except ApiError as error:
        raise (
            GanglineError("This needs the role gangline-administrator.") if error.code == 403 else error
        ) from None
    show(
        {"reservations": rows},
        output,
        lambda: [f"{name} is cancelled."] if cancel else _text(rows, bool(name)),
    )
    if name and not cancel and rows[0].problem:
        raise typer.Exit(1)


def _manifest(
    name: str, start: str, duration: str, labels: list[str], resources: list[str], queues: list[str]
) -> "Manifest":
    from gangline.cli._job_options import pair
    from gangline.model.durations import moment, seconds, spelt_out
    from gangline.model.objects import timestamp

    def listed(option: str, given: list[str]) -> list[str]:
        words = [each.strip() for some in given for each in some.split(",") if each.strip()]
        if given and not words:  # As from a variable that is not set. It would reserve more than was meant.
            raise GanglineError(f"{option} is empty.")
        return words

    now = time.time()
    begins, length = moment("--start", start, now, ahead=True), seconds("--duration", duration) or 0
    if begins + length <= now:
        raise GanglineError(f"It would have ended already, at {timestamp(begins + length)}.")
    spec = {
        "start": timestamp(begins),
        "duration": spelt_out(length),
        "nodeSelector": dict(pair("--node-selector", each) for each in listed("--node-selector", labels)),
        "resources": dict(pair("--resource", each) for each in listed("--resource", resources)),
        "clusterQueues": listed("--queue", queues),
    }
    return {
        "metadata": {"name": name},
        "spec": {key: value for key, value in spec.items() if value or key == "nodeSelector"},
    }


def _text(rows: Sequence["ReservationRow"], in_full: bool) -> Iterator[str]:
    from gangline.cli._reports import first_few, table

    cells = (
        {
            "RESERVATION": each.name,
            "STATE": each.state,
            "START": each.spec.start,
            "DURATION": each.spec.duration,
            "FOR": ",".join(each.spec.cluster_queues) or "maintenance",
            "NODES": first_few(each.nodes),
            "JOBS-IN-THE-WAY": len(each.in_the_way),
        }
        for each in rows
    )
    yield table(cells) or "There is no reservation."
    yield from (f"{each.name}: {each.problem}" for each in rows if each.problem)
    for each in (each for each in rows if in_full and each.in_the_way):
        yield "\nNo limit ends these jobs in time. They queue again if they still run when it starts:"
        yield from (f"  {job}" for job in each.in_the_way)
