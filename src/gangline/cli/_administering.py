"""Commands for whoever runs Gangline on a cluster."""

import gc
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from gangline.cli._options import Context, Format, Kubeconfig, Output, RequireQueue
from gangline.cli._signals import until_stopped
from gangline.model.errors import GanglineError

if TYPE_CHECKING:
    from gangline.lifecycle.kind import Kind

app = typer.Typer()

_Kinds = Annotated[
    str, Option("--kinds", metavar="KIND,...", help="Serve only these, as in RayCluster,RayJob.")
]
_Allow = Annotated[
    list[str] | None,
    Option("--allow-kind", metavar="APIVERSION/KIND[/PLURAL]", help="Let AppWrappers hold this too."),
]
_Forbid = Annotated[
    list[str] | None, Option("--forbid-kind", metavar="KIND", help="Do not let AppWrappers hold this.")
]


@app.command()
def controller(
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    kinds: _Kinds = "",
    require_queue: RequireQueue = False,
    patience: Annotated[
        float | None,
        Option(min=0, metavar="SECONDS", help="Let no job delay one that has waited so long."),
    ] = None,
    ready_timeout: Annotated[
        float, Option(min=1, metavar="SECONDS", help="Take back a gang that is not whole after so long.")
    ] = 1800,
    force_delete: Annotated[
        bool, Option(help="Delete by force the pods that are stuck on a node that is not ready.")
    ] = True,
    fair_sharing: Annotated[
        bool, Option("--fair-sharing", help="Also in cohorts that give no weight.")
    ] = False,
    gang_scheduler_name: Annotated[
        str, Option(metavar="NAME", help="Leave the choice of nodes to this scheduler.")
    ] = "",
    node_autoscaler: Annotated[
        bool, Option("--node-autoscaler", help="Ask for nodes, with placeholder pods.")
    ] = False,
    pause_image: Annotated[
        str, Option(metavar="IMAGE", help="What placeholder pods run.")
    ] = "registry.k8s.io/pause:3.10",
    cluster_domain: Annotated[str, Option(help="The cluster's DNS domain.")] = "cluster.local",
    ray_node_label: Annotated[
        list[str] | None, Option(metavar="KEY", help="A node label that Ray is always told. May be repeated.")
    ] = None,
    device_class: Annotated[
        list[str] | None,
        Option(metavar="CLASS=RESOURCE", help="Charge claims of this DeviceClass as that. May be repeated."),
    ] = None,
    history_days: Annotated[
        int, Option(min=1, max=3650, metavar="DAYS", help="How long the record of an ended job is kept.")
    ] = 30,
    prometheus: Annotated[
        str, Option(metavar="URL", help="Where DCGM's metrics tell which GPUs are idle.")
    ] = "",
    worker_lost_timeout: Annotated[
        float | None,
        Option(
            min=0, metavar="SECONDS", help="Let a job start elsewhere once its cluster is silent for so long."
        ),
    ] = None,
    allow: _Allow = None,
    forbid: _Forbid = None,
    leader_elect: Annotated[bool, Option("--leader-elect", help="Work only while holding a Lease.")] = False,
    lease_duration: Annotated[
        int, Option(min=2, metavar="SECONDS", help="How long a silent leader stays one.")
    ] = 15,
    listen: Annotated[
        str, Option(metavar="[HOST]:PORT", help="Serve /metrics, /healthz and /readyz here.")
    ] = "",
    dry_run: Annotated[bool, Option("--dry-run", help="Write nothing, and log what would be done.")] = False,
) -> None:
    """Run the controller. It needs nothing but the CRDs, and runs inside or outside the cluster."""
    import uvloop

    from gangline.controller import JsonLines, Options, serve
    from gangline.dispatch import multikueue
    from gangline.kube import connect
    from gangline.lifecycle.world import Settings
    from gangline.scheduling import Rules

    settings = Settings(
        require_queue,
        ready_timeout,
        gang_scheduler=gang_scheduler_name.strip(),
        pause_image=pause_image if node_autoscaler else "",
        cluster_domain=cluster_domain,
        ray_node_labels=tuple(ray_node_label or ()),
        force_delete=force_delete,
        device_classes=_device_classes(device_class or []),
    )
    rules = Rules(patience, fair_sharing=fair_sharing)
    inside = "KUBERNETES_SERVICE_HOST" in os.environ and not (kubeconfig or os.environ.get("KUBECONFIG"))
    options = Options(
        settings,
        rules,
        _served(kinds, allow, forbid),
        in_cluster=inside,
        dry_run=dry_run,
        history_days=history_days,
        prometheus=prometheus,
        kinds_named=bool(kinds),
        check_controllers=[multikueue(worker_lost_timeout)],
    )
    if prometheus and not prometheus.lower().startswith(("http://", "https://")):
        raise GanglineError("--prometheus takes a URL, as in http://prometheus.monitoring:9090")
    host, _, port = listen.rpartition(":")
    if listen and not (port.isdecimal() and int(port) < 2**16):
        raise GanglineError(f"--listen {listen}: write [HOST]:PORT, as in 127.0.0.1:8080")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    if not sys.stderr.isatty():
        logging.root.handlers[0].setFormatter(JsonLines())

    gc.set_threshold(50_000)  # The caches are large and hold no cycles, so walking them often gains nothing.

    async def run() -> None:
        async with connect(kubeconfig, context) as api:
            address = (host.strip("[]"), int(port)) if listen else None
            await serve(api, options, address, lease_duration if leader_elect and not dry_run else None)

    # asyncio's own loop takes a third of a mebibyte for each TLS connection, and every watch has one.
    until_stopped(run(), on_sigterm=0, new_loop=uvloop.new_event_loop)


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
    kinds: _Kinds = "",
    allow: _Allow = None,
    forbid: _Forbid = None,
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
        if any(
            (
                only_crds,
                no_crds,
                keep_crds,
                runtimes,
                image,
                flag,
                mutating_policies,
                deny_unqueued_gpus,
                teams,
            )
        ):
            raise GanglineError("--worker goes only with --kinds, --allow-kind and --forbid-kind.")
        _print_objects(
            install.for_a_manager(_served(kinds, allow, forbid), wrappable(allow or (), forbid or ()))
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
    served = _served(kinds, allow, forbid)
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


def _device_classes(given: list[str]) -> dict[str, str]:
    from gangline.model.devices import USUAL_CLASSES
    from gangline.model.quantities import is_extended
    from gangline.model.selectors import is_label_key

    classes = dict(USUAL_CLASSES)
    for each in given:
        name, _, resource = (part.strip() for part in each.partition("="))
        if not (name and is_label_key(resource) and is_extended(resource)):
            raise GanglineError(f"--device-class {each}: write CLASS=RESOURCE, as in gpu.amd.com=amd.com/gpu")
        classes[name] = resource
    return classes


def _served(kinds: str, allow: list[str] | None, forbid: list[str] | None) -> tuple["Kind", ...]:
    from gangline.kinds import served_kinds
    from gangline.kinds.appwrapper import wrappable

    return served_kinds(wrappable(allow or (), forbid or ()), kinds.replace(",", " ").split())
