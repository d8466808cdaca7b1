"""What sends requests to a service's clusters: its Services or, for an incremental upgrade, a Gateway."""

from collections.abc import Iterable, Iterator

from gangline.kinds.ray.layout import NODE_TYPE_LABEL, SERVE_LABEL, SERVE_PORT, Layout, origin_labels
from gangline.kinds.ray.services import head_service, serve_ports, serve_selector
from gangline.kinds.ray.serving.api import GATEWAY, HTTP_ROUTE, WHOLE
from gangline.kinds.ray.serving.service import Service
from gangline.lifecycle.children import keep_current
from gangline.model.actions import Effect
from gangline.model.objects import Manifest, Object, Wire, at, without_nulls
from gangline.model.resources import SERVICE
from gangline.model.statuses import StoredCondition


class _Status(Wire, frozen=True):
    conditions: tuple[StoredCondition, ...] = ()
    parents: tuple["_Status", ...] = ()


def serve_service_name(name: str, template: Manifest | None) -> str:
    return str(at(template, ("metadata", "name")) or f"{name}-serve-svc")


def route(service: Service) -> Iterator[Effect]:
    """The writes that send requests where the stored status says. None while no cluster is active."""
    if not (active := service.active):
        return
    job, name = service.job, serve_service_name(service.job.name, service.spec.serve_service)
    services = {f"{job.name}-head-svc": _head_service(service, active.layout)}
    # Clients may still use one that it had before it had a Gateway.
    if not service.gateway or job.child(SERVICE, name):
        services[name] = _serve_service(service, active.layout)
    yield from keep_current(job, SERVICE, services)
    yield from keep_current(job, GATEWAY, dict(_gateway(service)))
    yield from keep_current(job, HTTP_ROUTE, dict(_http_route(service)))


def why_closed(service: Service) -> str:
    """Why requests do not arrive as the status says. Empty if they do."""
    job = service.job
    if not service.gateway:
        name = serve_service_name(job.name, service.spec.serve_service)
        return "" if job.child(SERVICE, name) else f"Service {name} has yet to be made."
    for resource, name, needed in (
        (GATEWAY, f"{job.name}-gateway", ("Accepted", "Programmed")),
        (HTTP_ROUTE, f"{job.name}-httproute", ("Accepted", "ResolvedRefs")),
    ):
        if lack := _lacking(job.child(resource, name), needed):
            return f"{resource.kind} {name} {lack}"
    return ""


def dropped_ports(service: Service, cluster: Layout) -> list[str]:
    generated, own = serve_ports(cluster), at(service.spec.serve_service, ("spec", "ports")) or ()
    return [
        str(each.get("name") or each.get("port"))
        for each in own
        if generated and each.get("name") not in generated
    ]


def _lacking(stored: Object | None, needed: Iterable[str]) -> str:
    if not stored:
        return "has yet to be made."
    status = stored.status(_Status)
    said = {each.type: each for part in (status, *status.parents) for each in part.conditions}
    for name in needed:
        if name not in said or said[name].observed_generation not in (None, stored.metadata.generation):
            return f"is not {name} yet; its gatewayClassName must name a controller that runs."
        if not said[name].holds:
            return f"is not {name}: {said[name].message[:1000]}"
    return ""


def _head_service(service: Service, cluster: Layout) -> Manifest:
    body = head_service(cluster)
    own = {NODE_TYPE_LABEL: "head", "ray.io/identifier": f"{service.job.name}-head"}
    body["metadata"]["labels"] |= own | origin_labels(service.job)
    body["spec"]["selector"] = cluster.head.labels
    return body


def _serve_service(service: Service, cluster: Layout) -> Manifest:
    template = without_nulls(service.spec.serve_service or {})
    metadata, spec = template.get("metadata", {}), template.get("spec", {})
    own = {each.get("name"): each for each in spec.get("ports", ())}
    ports = [own.get(name, {"name": name, "port": number}) for name, number in serve_ports(cluster).items()]
    labels = {
        **metadata.get("labels", {}),
        **origin_labels(service.job),
        SERVE_LABEL: f"{service.job.name}-serve",
    }
    return {
        "metadata": {"labels": labels, "annotations": metadata.get("annotations", {})},
        "spec": {
            "type": cluster.spec.head_group_spec.service_type or None,
            **spec,
            "selector": serve_selector(cluster),
            "ports": ports or spec.get("ports") or [{"name": "serve", "port": SERVE_PORT}],
        },
    }


def _gateway(service: Service) -> Iterator[tuple[str, Manifest]]:
    if options := service.gateway:
        listener = {"name": "http", "protocol": "HTTP", "port": 80}
        spec = {"gatewayClassName": options.gateway_class_name, "listeners": [listener]}
        yield (
            f"{service.job.name}-gateway",
            {"metadata": {"labels": origin_labels(service.job)}, "spec": spec},
        )


def _http_route(service: Service) -> Iterator[tuple[str, Manifest]]:
    if not service.gateway:
        return
    moved = (service.status.pending.traffic or 0) if service.pending else 0
    backends = [
        {"name": f"{cluster.name}-serve-svc", "port": cluster.layout.serve_port(), "weight": weight}
        for cluster, weight in ((service.active, WHOLE - moved), (service.pending, moved))
        if cluster
    ]
    rule = {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": backends}
    spec = {"parentRefs": [{"name": f"{service.job.name}-gateway"}], "rules": [rule]}
    yield f"{service.job.name}-httproute", {"metadata": {"labels": origin_labels(service.job)}, "spec": spec}
