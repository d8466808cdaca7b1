"""What is refused in a RayService, and what it asks for in vain."""

from collections.abc import Iterator

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.ray.layout import Layout
from gangline.kinds.ray.serving.api import WHOLE, Strategy
from gangline.kinds.ray.serving.serve import config_in
from gangline.kinds.ray.serving.service import CONFIG_PATH, Service
from gangline.kinds.ray.serving.traffic import dropped_ports, serve_service_name
from gangline.kinds.ray.validation import Rules, ServiceTemplate, check_cluster, enforce, ignored_fields
from gangline.model.durations import seconds
from gangline.model.errors import Invalid
from gangline.model.keys import START_FIRST, STOP_FIRST, UPGRADE
from gangline.model.names import check_name
from gangline.model.objects import Meta, Object, at, read
from gangline.queues.api import QUEUE_LABEL

ABOUT_TRAFFIC = "metadata.name", "spec.serveService", "spec.upgradeStrategy"
"""These fields are checked first, so an error in any other leaves the Services to be looked after."""
_TIMEOUT = "ray.io/initializing-timeout"


def check_service(service: Service) -> None:
    name = service.job.name
    check_name(name, longest=47)
    read(service.spec.serve_service or {}, ServiceTemplate, "spec.serveService")
    if serve_service_name(name, service.spec.serve_service) == f"{name}-head-svc":
        raise Invalid("spec.serveService.metadata.name", "is the name of the head's Service")
    enforce(_upgrade_rules(service), "spec.upgradeStrategy")
    check_cluster(_planned(service))
    enforce(_cluster_rules(service), CONFIG_PATH)
    config_in(service.spec.serve_config)
    initializing_timeout(service.job.meta)
    given = service.job.meta.annotations.get(UPGRADE, START_FIRST)
    if given.strip().lower() not in (STOP_FIRST, START_FIRST):
        raise Invalid(
            f'metadata.annotations["{UPGRADE}"]', f"{given[:40]!r} is not {STOP_FIRST} or {START_FIRST}"
        )


def initializing_timeout(meta: Meta) -> int | None:
    text = meta.annotations.get(_TIMEOUT, "").strip()[:100]
    return seconds(f'metadata.annotations["{_TIMEOUT}"]', int(text) if text.isdecimal() else text or None)


def ignored_in_service(service: Service) -> Iterator[str]:
    """What it asks for that is not done, although it runs."""
    yield from ignored_fields(cluster := _planned(service))
    if service.spec.upgrade_strategy.type is Strategy.INCREMENTAL and not service.gateway:
        yield (
            "spec.upgradeStrategy.type: an incremental upgrade needs the CRDs of Gateway API, which are not"
            f" installed, so it has a Service and upgrades as under {Strategy.NEW_CLUSTER}"
        )
    if dropped := dropped_ports(service, cluster):
        problem = "is left out, since the head has no serve port of that name"
        yield f"spec.serveService.spec.ports: {', '.join(dropped)} {problem}"


def _planned(service: Service) -> Layout:
    meta = service.job.meta
    unborn = Object(Meta(f"{meta.name}-xxxxx", meta.namespace, annotations=meta.annotations))
    return Layout(service.job.inner(RAY_CLUSTER, unborn), service.spec.ray_cluster_config, CONFIG_PATH)


def _cluster_rules(service: Service) -> Rules:
    config = service.spec.ray_cluster_config
    # Kueue's users create it so, and expect the queue to lift that.
    yield (
        config.suspend and QUEUE_LABEL not in service.job.meta.labels,
        "suspend",
        "suspend the service instead, with spec.suspend",
    )
    yield config.upgrade_strategy.type != "None", "upgradeStrategy", "give the service one instead"
    yield (
        at(config.head_group_spec.head_service, ("metadata", "name")),
        "headGroupSpec.headService.metadata.name",
        "each cluster needs its own, so leave it out",
    )
    yield (
        config.auth_options and config.auth_options.kubernetes_tokens,
        "authOptions.enableK8sTokenAuth",
        "works only in a RayCluster",
    )


def _upgrade_rules(service: Service) -> Rules:
    strategy = service.spec.upgrade_strategy
    if strategy.type is not Strategy.INCREMENTAL:
        return
    autoscaled = service.spec.ray_cluster_config.enable_in_tree_autoscaling
    yield not autoscaled, "type", f"{strategy.type} needs {CONFIG_PATH}.enableInTreeAutoscaling"
    yield not (options := strategy.cluster_upgrade_options), "clusterUpgradeOptions", "is required"
    if options:
        path, surge = "clusterUpgradeOptions", options.max_surge_percent
        yield not 0 < surge <= WHOLE, f"{path}.maxSurgePercent", f"must be from 1 to {WHOLE}"
        yield (
            not 0 < options.step_size_percent <= surge,
            f"{path}.stepSizePercent",
            f"must be from 1 to maxSurgePercent, {surge}",
        )
        yield options.interval_seconds < 0, f"{path}.intervalSeconds", "must not be negative"
        yield not options.gateway_class_name, f"{path}.gatewayClassName", "is required"
