"""The Services and the Ingress of a Ray cluster. They are created if missing, and never updated."""

from collections.abc import Iterator

from gangline.kinds.ray.layout import CLUSTER_LABEL, SERVE_LABEL, SERVE_PORT, SERVE_SERVICE, Layout, port_of
from gangline.kinds.ray.pods import usual_labels
from gangline.kinds.ray.start_command import METRICS_PORT
from gangline.model.actions import Create
from gangline.model.names import inherited
from gangline.model.objects import Manifest, without_nulls
from gangline.model.resources import INGRESS, SERVICE
from gangline.model.templates import HEADLESS

_INGRESS_CLASS = "kubernetes.io/ingress.class"


def services(cluster: Layout) -> Iterator[Create]:
    job, labels = cluster.job, cluster.all_pods.labels
    yield from job.ensure(SERVICE, cluster.head_service, lambda: head_service(cluster), cluster.head.labels)
    if any(group.num_of_hosts > 1 for group in cluster.spec.worker_group_specs):
        workers = {"spec": {**HEADLESS, "selector": cluster.workers.all_labels}}
        yield from job.ensure(SERVICE, f"{job.name}-headless", lambda: workers, labels)
    if cluster.flag(SERVE_SERVICE):
        yield from job.ensure(SERVICE, f"{job.name}-serve-svc", lambda: _serve_service(cluster), labels)
    if cluster.spec.head_group_spec.enable_ingress:
        yield from job.ensure(INGRESS, f"{job.name}-head-ingress", lambda: _ingress(cluster), labels)


def head_service(cluster: Layout) -> Manifest:
    head = cluster.spec.head_group_spec
    own = without_nulls(head.head_service or {})
    metadata, spec = own.get("metadata", {}), own.get("spec", {})
    if head.service_type:
        spec.setdefault("type", head.service_type)
    if head.head_service is None and head.service_type in ("", "ClusterIP"):
        spec |= HEADLESS
    taken = {value for port in spec.get("ports", ()) for value in (port.get("name"), port.get("port"))}
    ours = [
        _port(name, number)
        for name, number in _head_ports(cluster).items()
        if taken.isdisjoint((name, number))
    ]
    return {
        "metadata": {
            "labels": {**metadata.get("labels", {}), **usual_labels(cluster, "head")},
            "annotations": {**metadata.get("annotations", {}), **cluster.spec.head_service_annotations},
        },
        "spec": {**spec, "selector": cluster.head.all_labels, "ports": [*spec.get("ports", ()), *ours]},
    }


def _head_ports(cluster: Layout) -> dict[str, int]:
    head = cluster.spec.head_group_spec
    declared = {
        each.get("name") or f"{each.get('containerPort')}-port": each.get("containerPort")
        for each in cluster.head_container.get("ports") or ()
    }
    ports = declared or {
        "client": port_of(head, "ray-client-server-port", 10001),
        "dashboard": cluster.dashboard_port,
        "gcs-server": port_of(head, "port", 6379),
        "serve": SERVE_PORT,
    }
    metrics = port_of(head, "metrics-export-port", METRICS_PORT)
    return ports if metrics in ports.values() else {"metrics": metrics, **ports}


def _port(name: str, number: int) -> Manifest:
    return {"name": name, "port": number, "appProtocol": "tcp"}


def serve_ports(cluster: Layout) -> dict[str, int]:
    return {name: number for name, number in _head_ports(cluster).items() if f"{name}-".startswith("serve-")}


def serve_selector(cluster: Layout) -> dict[str, str]:
    """Without Gangline's own label, which another operator's pods lack until they are adopted."""
    return {CLUSTER_LABEL: cluster.job.name, SERVE_LABEL: "true"}


def _serve_service(cluster: Layout) -> Manifest:
    ports = (serve_ports(cluster) or {"serve": SERVE_PORT}).items()
    if cluster.of_a_service:  # A Gateway may refuse a backend whose `appProtocol` is not HTTP.
        named = [{"name": name, "port": number} for name, number in ports]
        return {"spec": {"selector": serve_selector(cluster), "ports": named}}
    return {"spec": {"selector": cluster.all_pods.all_labels, "ports": [_port(*each) for each in ports]}}


def _ingress(cluster: Layout) -> Manifest:
    options, annotations = (
        cluster.spec.head_group_spec.ingress_options,
        inherited(cluster.job.meta.annotations),
    )
    backend = {"service": {"name": cluster.head_service, "port": {"number": cluster.dashboard_port}}}
    paths = [{"path": options.path, "pathType": options.path_type, "backend": backend}]
    spec = {
        "ingressClassName": annotations.pop(_INGRESS_CLASS, None),
        "rules": [{"host": options.host, "http": {"paths": paths}}],
        "tls": options.tls,
    }
    return {"metadata": {"annotations": annotations}, "spec": spec}
