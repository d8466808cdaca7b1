"""Commands that start jobs, from manifests or from a command."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gangline.cli._job_options import PodOptions, ProgramOptions, builder_of, refuse_with_files
from gangline.cli._options import WORDS, Context, Format, Kubeconfig, Namespace, WithWords, grouped
from gangline.cli._sandboxes import Nodes, claim_folders
from gangline.cli._signals import until_stopped
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    from gangline.cli._narration import Narrator
    from gangline.client.applied import Applied
    from gangline.client.files import Document
    from gangline.kube import Api
    from gangline.launch.builder import Builder

app = typer.Typer()

_Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="FILE... | -- COMMAND...",
        help="Manifests, folders of them, or - for standard input. Or a command.",
    ),
]
_Output = Annotated[
    Format | None,
    typer.Option(
        "--output", "-o", case_sensitive=False, metavar="yaml|json", help="Only print the manifests."
    ),
]
_STAGE = "gangline-stage"


@app.command(cls=WithWords)
@grouped
def run(
    invocation: typer.Context,
    *,
    files: _Files = None,
    nodes: Nodes = None,
    output: _Output = None,
    program: ProgramOptions,
    pod: PodOptions,
) -> None:
    """Run manifests or a command in a sandbox, print the logs, and exit with the jobs' verdict."""
    import asyncio
    import tempfile

    from gangline.cli._narration import Narrator
    from gangline.client.applying import apply
    from gangline.client.installing import install_policies
    from gangline.launch.launching import launch
    from gangline.launch.local import local_cluster
    from gangline.sandbox import NOTICE, check_host, sandbox_nodes

    backings = [each for each in pod.volumes or () if ":/" not in each.partition("=")[0]]
    pod = replace(pod, volumes=[each for each in pod.volumes or () if each not in backings])
    work = _work(invocation, files, pod, program, output)
    check_host()
    folders, specs, narrator = claim_folders(backings), sandbox_nodes(nodes), Narrator(temporary=True)
    if not isinstance(work, list):
        if work.stage not in folders:  # No claim outlasts this sandbox anyway.
            work.stage = _STAGE
            folders[_STAGE] = Path(invocation.with_resource(tempfile.TemporaryDirectory()))
        cargo = work.cargo()
        claims = {*work.volumes, *([cargo.log_dir.claim] if cargo.log_dir else ())}
        if claim := min(claims - folders.keys(), default=None):
            raise GanglineError(f"No folder backs the claim {claim}: add --volume {claim}=DIR.")
    # The policies take seconds to come into force. A builder's job, and one of Gangline's own kinds, queues
    # without them.
    policies_first = isinstance(work, list) and not all(each.is_custom_job for each in work)

    async def in_sandbox() -> bool:
        narrator.say(NOTICE)
        async with local_cluster(specs, folders) as cluster, asyncio.TaskGroup() as tasks:
            api = cluster.api
            if policies_first:
                await install_policies(api)
            if isinstance(work, list):
                applied = await apply(api, work, "default", in_sandbox=True)
            else:
                applied = [await launch(api, work, cargo, "default", tell=narrator.say)]
            narrator.say(f"The sandbox is up. To look into it: export KUBECONFIG={cluster.kubeconfig}")
            await narrator.remark_on(api, applied)
            # Started last, so that it sees all the jobs at once and their priorities decide.
            background = [tasks.create_task(cluster.run_controller())]
            if not policies_first:
                background.append(tasks.create_task(install_policies(api)))
            good = await narrator.follow(api, applied)
            for each in background:
                each.cancel()
            return good

    raise typer.Exit(0 if until_stopped(in_sandbox()) else 1)


@app.command(cls=WithWords)
@grouped
def submit(
    invocation: typer.Context,
    *,
    files: _Files = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Do not wait for the jobs.")] = False,
    again: Annotated[bool, typer.Option("--replace", help="First delete a job of the same name.")] = False,
    test_only: Annotated[bool, typer.Option("--test-only", help="Only say when it would start.")] = False,
    output: _Output = None,
    program: ProgramOptions,
    pod: PodOptions,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """As run, on the cluster in the kubeconfig. Ctrl-C leaves the jobs running."""
    from gangline.cli._narration import Narrator
    from gangline.client.remarks import unknown_names
    from gangline.kube import connect

    work = _work(invocation, files, pod, program, None if test_only else output)
    narrator = Narrator(temporary=False)
    for each in work if isinstance(work, list) else ():
        if namespace and (own := each.namespace or namespace) != namespace:
            raise each.error(f"is in namespace {own}, and -n says {namespace}")

    async def on_cluster() -> bool:
        async with connect(kubeconfig, context) as api:
            if test_only:
                return await _try_out(api, work, namespace or api.namespace, output or Format.TEXT)
            if isinstance(work, list):
                applied = await _apply(api, work, namespace or api.namespace, again, narrator)
            else:
                from gangline.launch.launching import launch

                applied = [
                    await launch(api, work, work.cargo(), namespace or api.namespace, again, narrator.say)
                ]
                if detach:
                    print(work.name)
            await narrator.remark_on(api, applied)
            if not detach:
                return await narrator.follow(api, applied)
            async for remark in unknown_names(api, applied):
                narrator.say(remark)
            return True

    raise typer.Exit(0 if until_stopped(on_cluster()) else 1)


async def _apply(
    api: "Api", documents: Sequence["Document"], namespace: str, again: bool, narrator: "Narrator"
) -> list["Applied"]:
    from gangline.client.applying import Application, IfThere

    application = Application(api, documents)
    try:
        await application.check(namespace, IfThere.REPLACE if again else IfThere.UPDATE)
        await application.clear_the_way(narrator.say)
        return await application.carry_out(lambda each: narrator.say(each.news))
    finally:
        if (done := len(application.applied)) and application.unsent:
            whole = done + application.unsent
            narrator.say(f"Stopped after {done} of {whole}. Those named above stay; the rest were not sent.")


async def _try_out(api: "Api", work: "list[Document] | Builder", namespace: str, output: Format) -> bool:
    """Whether all would start in the end."""
    from gangline.cli._reports import show
    from gangline.client.applying import Application, IfThere
    from gangline.client.files import documents_of
    from gangline.client.starts import try_out
    from gangline.client.users import who_am_i
    from gangline.client.wording import prospects

    documents = work if isinstance(work, list) else documents_of("", work.manifests_with(work.cargo()))
    await Application(api, documents).check(namespace, IfThere.REPLACE)
    trials = await try_out(api, documents, await who_am_i(api))

    def lines() -> Iterator[str]:
        for each in trials:
            said = (
                prospects(each.start, each.namespace, would=True)
                if each.start
                else ["It would not start.", each.obstacle]
            )
            yield f"{each.kind.lower()}/{each.name}: {' '.join(said)}"

    show({"jobs": trials}, output, lines)
    return not any(each.obstacle for each in trials)


def _work(
    invocation: typer.Context,
    files: list[Path] | None,
    pod: PodOptions,
    program: ProgramOptions,
    output: Format | None,
) -> "list[Document] | Builder":
    """The manifests or the builder that the arguments describe. With `output` it prints them, and exits."""
    from gangline.client.files import SUFFIXES, read_manifests

    words: list[str] | None = invocation.meta.get(WORDS)
    # Before a file's name, -- only ends the options.
    if words and all(
        each == "-" or Path(each).suffix.lower() in SUFFIXES or Path(each).is_dir() for each in words
    ):
        files, words = [*(files or ()), *map(Path, words)], None
    if files and words is not None:
        raise GanglineError(f"Give manifests or a command, not both: {files[0]} stands before the --.")
    if files and (stray := next((each for each in files if each.suffix in (".py", ".sh")), None)):
        raise GanglineError(f"{stray} is no manifest. A command comes after --, as in `-- python train.py`.")
    if files:
        refuse_with_files(pod, program)
    elif words is None:
        raise GanglineError("Give manifests, or a command after --, as in `-- python train.py`.")
    work = read_manifests(files) if files else builder_of(words or [], pod, program)
    if output:
        _print(work, output)
        raise typer.Exit
    return work


def _print(work: "list[Document] | Builder", output: Format) -> None:
    from gangline.cli._reports import show
    from gangline.model.documents import to_yaml

    if isinstance(work, list):
        manifests = [each.manifest for each in work]
    else:
        manifests = work.manifests_with(cargo := work.cargo())
        if cargo.staged:
            print(
                f"These need the folder at {cargo.staged}, where only a submit without -o puts it.",
                file=sys.stderr,
            )
    if output is Format.JSON:
        show({"apiVersion": "v1", "kind": "List", "items": manifests}, output, list)
    else:
        print(to_yaml(*manifests), end="")
