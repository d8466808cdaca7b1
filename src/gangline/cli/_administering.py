"""The commands that install Gangline on a cluster, and check it there."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from gangline.cli._kind_options import AllowKind, ForbidKind, Kinds, chosen_kinds
from gangline.cli._options import Context, Format, Kubeconfig, Output
from gangline.cli._signals import until_stopped
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    pass

app = typer.Typer()


@app.command()
def manifests(
    only_crds: Annotated[bool, Option("--crds", help="Print only the CRDs.")] = False,
    no_crds: Annotated[
        bool, Option("--no-crds", help="Leave the CRDs out, to keep those that are installed.")
    ] = False,
    keep_crds: Annotated[
        bool,
        Option("--keep-crds", help="Ask the cluster, and leave out the CRDs that others have installed."),
    ] = False,
    runtimes: Annotated[
        bool, Option("--runtimes", help="Print only the stock runtimes of TrainJobs.")
    ] = False,
    worker: Annotated[
        bool,
        Option("--worker", help="Print only the account with which a manager sends jobs to this cluster."),
    ] = False,
    image: Annotated[str | None, Option(help="The controller's image.")] = None,
    flag: Annotated[
        list[str] | None,
        Option("--flag", metavar="FLAG", help="For the controller, as in --flag=--require-queue."),
    ] = None,
    kinds: Kinds = "",
    allow: AllowKind = None,
    forbid: ForbidKind = None,
    mutating_policies: Annotated[
        str, Option(metavar="VERSION", help="Add MutatingAdmissionPolicies: v1, or v1beta1 before 1.36.")
    ] = "",
    deny_unqueued_gpus: Annotated[
        bool, Option("--deny-unqueued-gpus", help="Refuse GPU pods that go round a default queue.")
    ] = False,
    teams: Annotated[
        Path | None, Option(metavar="FILE", help="Print only the queues and namespaces of these teams.")
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print the install: CRDs, roles, admission policies and a Deployment."""
    from gangline import install
    from gangline.install import IMAGE, crds, deployment, foundations, policies, rights
    from gangline.kinds.appwrapper import wrappable

    if worker:
        others = only_crds, no_crds, keep_crds, runtimes, image, flag, mutating_policies, deny_unqueued_gpus
        if teams or any(others):
            raise GanglineError("--worker goes only with --kinds, --allow-kind and --forbid-kind.")
        _print_objects(
            install.for_a_manager(chosen_kinds(kinds, allow, forbid), wrappable(allow or (), forbid or ()))
        )
        return
    if teams or runtimes:
        shaping = only_crds, no_crds, keep_crds, image, flag, kinds, allow, forbid, mutating_policies
        if any((*shaping, deny_unqueued_gpus, teams and runtimes)):
            alone = (
                "--teams prints only the teams' objects" if teams else "--runtimes prints only the runtimes"
            )
            raise GanglineError(f"{alone}, and goes with no other option.")
        _print_objects(install.team_objects(install.read_teams(teams)) if teams else install.runtimes())
        return
    if mutating_policies not in ("", *install.MUTATING_VERSIONS):
        raise GanglineError(
            f"--mutating-policies {mutating_policies}: write v1, or v1beta1 for Kubernetes before 1.36"
        )
    served = chosen_kinds(kinds, allow, forbid)
    given = {"--kinds": [kinds] if kinds else None, "--allow-kind": allow, "--forbid-kind": forbid}
    if misplaced := [each for each in flag or () if each.partition("=")[0] in given]:
        raise GanglineError(
            f"Give {misplaced[0]} without --flag, since the role and policies depend on it too."
        )
    flags = [*(f"{name}={value}" for name, values in given.items() for value in values or ()), *(flag or ())]
    objects = [] if no_crds else crds(served)
    if keep_crds:
        theirs = until_stopped(_others_crds(kubeconfig, context))
        objects = [each for each in objects if each["metadata"]["name"] not in theirs]
    if not only_crds:
        objects += [*foundations(), *rights(served)]
        objects += policies(
            wrappable(allow or (), forbid or ()), served, mutating_policies, deny_unqueued_gpus
        )
        objects += deployment(image or IMAGE, flags)
    _print_objects(objects)


async def _others_crds(kubeconfig: Path | None, context: str | None) -> set[str]:
    from gangline.client.installing import others_crds
    from gangline.kube import connect

    async with connect(kubeconfig, context) as api:
        return await others_crds(api)


def _print_objects(objects: list[dict[str, Any]]) -> None:
    from gangline.model.documents import to_yaml

    print(to_yaml(*objects), end="")


@app.command()
def doctor(
    uninstall: Annotated[
        bool, Option("--uninstall", help="List instead what would be stranded without it.")
    ] = False,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Check a cluster, and give the remedy for each finding. Exits with 1 if one is serious."""
    from gangline.cli._reports import show
    from gangline.client.doctor import examine
    from gangline.client.findings import Finding
    from gangline.client.stranded import stranded
    from gangline.kube import connect

    async def look() -> list[Finding]:
        async with connect(kubeconfig, context) as api:
            return await (stranded if uninstall else examine)(api)

    findings = until_stopped(look())
    lines = [f"{'problem' if each.serious else 'note'}: {each.problem}\n  {each.remedy}" for each in findings]
    show(
        {"findings": findings},
        output,
        lambda: lines or ["Nothing would be stranded." if uninstall else "Nothing is amiss."],
    )
    raise typer.Exit(any(each.serious for each in findings))
