"""The command that runs the controller."""

import gc
import logging
import os
import sys
from typing import Annotated

import typer
from typer import Option

from gangline.cli._kind_options import AllowKind, ForbidKind, Kinds, chosen_kinds
from gangline.cli._options import Context, Kubeconfig, Patience, RequireQueue
from gangline.cli._signals import until_stopped
from gangline.model.errors import GanglineError

app = typer.Typer()


@app.command()
def controller(
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    kinds: Kinds = "",
    require_queue: RequireQueue = False,
    patience: Patience = None,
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
    allow: AllowKind = None,
    forbid: ForbidKind = None,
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
        chosen_kinds(kinds, allow, forbid),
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
