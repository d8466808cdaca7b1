"""Commands for a sandbox that stays."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli._options import Patience, RequireQueue
from gangline.cli._signals import until_stopped
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    from gangline.sandbox import Sandbox

app = typer.Typer()

Nodes = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The sandbox's nodes, as in `[{name: gpu, count: 2, gpus: 8}]`. "
        "By default three of 8 CPUs and 16 GiB.",
    ),
]
_Volumes = Annotated[
    list[str] | None,
    typer.Option("--volume", metavar="CLAIM=DIR", help="Back a PersistentVolumeClaim with a folder."),
]


@app.command()
def up(
    nodes: Nodes = None,
    volumes: _Volumes = None,
    require_queue: RequireQueue = False,
    patience: Patience = None,
) -> None:
    """Start a sandbox that stays, with the controller in it, and print how to use it."""
    import shlex

    from gangline.client import installing
    from gangline.install import NAMESPACE
    from gangline.kube import connect
    from gangline.sandbox import NOTICE, sandbox_nodes, start_detached, stop_detached

    # With the Lease, so that the replicas stand by if `gangline manifests` is applied too.
    flags = ["--leader-elect", *["--require-queue"] * require_queue]
    flags += [] if patience is None else [f"--patience={patience}"]

    async def start() -> "Sandbox":
        controller = (sys.executable, "-P", "-m", "gangline", "controller", *flags)
        folders = claim_folders(volumes or ())
        box = await start_detached(nodes=sandbox_nodes(nodes), volumes=folders, companion=controller)
        try:
            async with connect(box.kubeconfig) as api:
                await installing.install_crds_early(api)
                await installing.install_roles_and_runtimes(api)
                await installing.install_policies(api)
                box.kubeconfig_with(await installing.controllers_token(api), NAMESPACE)
        except BaseException:
            await stop_detached()
            raise
        return box

    box = until_stopped(start())
    print(f"export KUBECONFIG={shlex.quote(str(box.kubeconfig))}")
    hints = (
        NOTICE,
        f"Pods see:         {Path.cwd()}",
        f"kubectl:          {box.kubectl}",
        "Ray's dashboard:  gangline forward NAME",
        "To end it:        gangline down",
    )
    print(*hints, sep="\n", file=sys.stderr)


@app.command()
def down() -> None:
    """End the sandbox that up started, with all that runs in it."""
    from gangline.sandbox import stop_detached

    print(
        "The sandbox has ended." if until_stopped(stop_detached()) else "No sandbox is up.", file=sys.stderr
    )


def claim_folders(volumes: Sequence[str]) -> dict[str, Path]:
    """The folder behind each claim, from options of the form CLAIM=DIR."""
    folders = {}
    for each in volumes:
        claim, _, folder = each.partition("=")
        if not claim or not folder:
            raise GanglineError(f"--volume {each}: write CLAIM=DIR, as in checkpoints=./out")
        folders[claim] = Path(folder).expanduser()
    return folders
