"""Commands that reach into a cluster: for a shell, a port or files."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from gangline.cli._job_options import PodOptions
from gangline.cli._options import WORDS, Context, Kubeconfig, Name, Namespace, Place, WithWords, grouped
from gangline.model.errors import GanglineError
from gangline.model.terminal import printable

if TYPE_CHECKING:
    from gangline.client.applied import Applied
    from gangline.kube import Api

app = typer.Typer()

_RAY_CLIENT = 10001
_Rank = Annotated[int, Option(min=0, metavar="N", help="Which worker, from 0. Ray's head is 0.")]


@app.command("exec", cls=WithWords)
@grouped
def execute(
    invocation: typer.Context,
    name: Name,
    *,
    words: Annotated[
        list[str] | None, Argument(metavar="[-- COMMAND...]", help="By default a shell.")
    ] = None,
    rank: _Rank = 0,
    pod: Annotated[str, Option(metavar="NAME", help="This pod.")] = "",
    place: Place,
) -> None:
    """Run a command in a job's pod, with this terminal, and exit as it does."""
    from gangline.client import terminal
    from gangline.client.entering import running_rank

    async def enter(api: "Api", job: "Applied") -> int:
        command = [*(words or ()), *invocation.meta.get(WORDS, ())]
        return await terminal.run(api, await running_rank(api, job, rank, pod or _pod_in(name, job)), command)

    raise typer.Exit(place.about(name, enter))


@app.command(cls=WithWords)
@grouped
def shell(
    invocation: typer.Context,
    pod: PodOptions,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Wait for room, and open a shell there or run what follows --. The room is given back at its end."""
    from gangline.cli._narration import Narrator
    from gangline.launch.shell import shell

    arguments, command, say = pod.arguments(), invocation.meta.get(WORDS, ()), Narrator(temporary=False).say
    place = Place(namespace, False, kubeconfig, context)
    raise typer.Exit(place.run(lambda api, namespace: shell(api, namespace, arguments, command, say)))


@app.command()
@grouped
def forward(
    name: Name,
    *,
    inner: Annotated[
        int | None,
        Argument(
            metavar="[PORT]", min=1, max=65535, help="The job's. By default Serve's, or Ray's dashboard."
        ),
    ] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="On loopback. By default the same; 0 takes a free one.")
    ] = None,
    rank: _Rank = 0,
    place: Place,
) -> None:
    """Bring a job's port to this machine, until Ctrl-C."""
    import asyncio

    from gangline.client.entering import running_rank
    from gangline.client.forwarding import forwarded, usual_port, wants_rays_token

    def complain(text: str) -> None:
        print(printable(text), file=sys.stderr)

    async def serve(api: "Api", job: "Applied") -> None:
        target = await running_rank(api, job, rank)
        far = inner or await usual_port(api, job, target)
        async with forwarded(api, job, rank, far, far if port is None else port, complain) as near:
            print(f"{'ray' if far == _RAY_CLIENT else 'http'}://127.0.0.1:{near}", flush=True)
            if await wants_rays_token(api, job, target, far):
                title = f"{job.object.metadata.namespace}/{job}"
                complain(f"Its token: gangline exec {title} -- printenv RAY_AUTH_TOKEN")
            await asyncio.Event().wait()

    _or_the_sandbox(place, name).about(name, serve)


@app.command()
def cp(
    source: Annotated[str, Argument(help="CLAIM:/PATH, or a file or folder here.")],
    target: Annotated[str, Argument(help="The other of the two. A folder's contents go into it.")],
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Copy files from a PersistentVolumeClaim, or to one."""
    from gangline.client.copying import copy
    from gangline.launch.project import Project

    place, courier = Place(namespace, False, kubeconfig, context), Project.here().courier
    copied = place.run(lambda api, namespace: copy(api, namespace, source, target, courier))
    for each in copied.skipped:
        print(printable(f"Left out {each}: it is no file, or leads out of {target}."), file=sys.stderr)
    print(
        f"Copied {copied.files:,} file{'s' * (copied.files != 1)}, {copied.size / 2**20:,.1f} MiB.",
        file=sys.stderr,
    )


def _pod_in(name: str, job: "Applied") -> str:
    """The name, if it was that of one of the job's pods."""
    given = name.rpartition("/")[2]
    return "" if given == job.object.metadata.name or job.resource.kind == "Pod" else given


def _or_the_sandbox(place: Place, name: str) -> Place:
    """Unless a kubeconfig or a context is named, a job is looked for first in the sandbox that is up."""
    from gangline.client.locating import locate
    from gangline.sandbox import running

    if place.kubeconfig or place.context or os.environ.get("KUBECONFIG") or not (box := running()):
        return place

    there = replace(place, kubeconfig=box.kubeconfig)
    try:
        there.run(lambda api, namespace: locate(api, namespace, name, to_read=True))
    except GanglineError:
        return place if Path("~/.kube/config").expanduser().exists() else there
    return there
