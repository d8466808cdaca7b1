"""Commands that run jobs, and the sandbox for them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gangline.cli._options import Context, Files, Kubeconfig, Name, Namespace, RequireQueue
from gangline.cli._signals import until_stopped
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    from gangline.sandbox import Sandbox

app = typer.Typer()

_Nodes = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The sandbox's nodes. By default three of 8 CPUs and 16 GiB."),
]
_Volumes = Annotated[
    list[str] | None,
    typer.Option("--volume", metavar="CLAIM=DIR", help="Back a PersistentVolumeClaim with a folder."),
]


@app.command()
def run(files: Files, nodes: _Nodes = None, volumes: _Volumes = None) -> None:
    """Run the manifests in a sandbox, print the jobs' logs, and exit with their verdict."""
    import asyncio

    from gangline.cli._narration import Narrator
    from gangline.client.applying import apply
    from gangline.client.files import read_manifests
    from gangline.client.installing import install
    from gangline.controller import Controller, Options
    from gangline.install import NAMESPACE
    from gangline.kube import connect
    from gangline.sandbox import NOTICE, check_host, sandbox

    check_host()
    documents, plan, narrator = read_manifests(files), _plan(nodes, volumes), Narrator(temporary=True)

    async def in_sandbox() -> bool:
        narrator.say(NOTICE)
        async with sandbox(**plan) as box, connect(box.kubeconfig) as api, asyncio.TaskGroup() as tasks:
            account = box.kubeconfig_with(await install(api), NAMESPACE)
            applied = await apply(api, documents, "default", in_sandbox=True)
            narrator.say(f"The sandbox is up. To look into it: export KUBECONFIG={box.kubeconfig}")
            await narrator.remark_on(api, applied)
            # Started last, so that it sees all the jobs at once and their priorities decide.
            controller = tasks.create_task(control(account))
            good = await narrator.follow(api, applied)
            controller.cancel()
            return good

    async def control(kubeconfig: Path) -> None:
        async with connect(kubeconfig) as api:
            await Controller(api, Options()).run()

    raise typer.Exit(0 if until_stopped(in_sandbox()) else 1)


@app.command()
def submit(
    files: Files,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Do not wait for the jobs.")] = False,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """As run, on the cluster in the kubeconfig. Ctrl-C leaves the jobs running."""
    from gangline.cli._narration import Narrator
    from gangline.client.applying import apply
    from gangline.client.files import read_manifests
    from gangline.kube import connect

    documents, narrator = read_manifests(files), Narrator(temporary=False)

    for each in documents:
        if namespace and (own := each.manifest["metadata"].get("namespace") or namespace) != namespace:
            raise each.error(f"is in namespace {own}, and -n says {namespace}")

    async def on_cluster() -> bool:
        async with connect(kubeconfig, context) as api:
            applied = await apply(api, documents, namespace or api.namespace)
            for each in applied:
                news = "created" if each.new else "was there already, and is now as the file says"
                narrator.say(f"{each.resource.kind} {each.object.metadata.name} {news}")
            await narrator.remark_on(api, applied)
            return detach or await narrator.follow(api, applied)

    raise typer.Exit(0 if until_stopped(on_cluster()) else 1)


@app.command()
def up(nodes: _Nodes = None, volumes: _Volumes = None, require_queue: RequireQueue = False) -> None:
    """Start a sandbox that stays, with the controller in it, and print how to use it."""
    import shlex

    from gangline.client.installing import install
    from gangline.install import NAMESPACE
    from gangline.kube import connect
    from gangline.sandbox import NOTICE, start_detached, stop_detached

    # With the Lease, so that the replicas stand by if `gangline manifests` is applied too.
    flags = ["--leader-elect", *["--require-queue"] * require_queue]

    async def start() -> "Sandbox":
        controller = (sys.executable, "-P", "-m", "gangline", "controller", *flags)
        box = await start_detached(**_plan(nodes, volumes), companion=controller)
        try:
            async with connect(box.kubeconfig) as api:
                box.kubeconfig_with(await install(api), NAMESPACE)
        except BaseException:
            await stop_detached()
            raise
        return box

    box = until_stopped(start())
    print(f"export KUBECONFIG={shlex.quote(str(box.kubeconfig))}")
    hints = (
        NOTICE,
        f"Pods start in:    {Path.cwd()}",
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


@app.command()
def forward(
    name: Name,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback. 0 takes a free one.")] = 8265,
    namespace: Namespace = None,
) -> None:
    """Serve the Ray dashboard of a RayCluster or RayJob in the sandbox, until Ctrl-C."""
    import asyncio

    from gangline.client.dashboards import dashboard_of
    from gangline.kube import connect
    from gangline.sandbox import running

    if not (box := running()):
        raise GanglineError("No sandbox is up. On a real cluster, use `kubectl port-forward`.")

    async def serve() -> None:
        async with connect(box.kubeconfig) as api:
            service, inner_port, secret = await dashboard_of(
                api, namespace or api.namespace, name.rpartition("/")[2]
            )
        async with box.forward(namespace or api.namespace, service, inner_port, port) as local_port:
            print(f"http://127.0.0.1:{local_port}", flush=True)
            if secret:
                kubectl = f"{box.kubectl} --kubeconfig {box.kubeconfig} -n {namespace or api.namespace}"
                read = f"get secret {secret} -o jsonpath={{.data.auth_token}} | base64 -d"
                print(f"Its token: {kubectl} {read}", file=sys.stderr)
            await asyncio.Event().wait()

    until_stopped(serve())


def _plan(nodes: Path | None, volumes: Sequence[str] | None) -> dict[str, Any]:
    from gangline.sandbox import DEFAULT_NODES, read_nodes

    folders = {}
    for each in volumes or ():
        claim, _, folder = each.partition("=")
        if not claim or not folder:
            raise GanglineError(f"--volume {each}: write CLAIM=DIR, as in checkpoints=./out")
        folders[claim] = Path(folder).expanduser()
    return {"nodes": read_nodes(nodes) if nodes else DEFAULT_NODES, "volumes": folders}
