from gangline.model.resources import INGRESS, POD, SERVICE
from tests.builders import group, ray_cluster, ray_job, table, template
from tests.kinds.ray.driving import launch

USUAL = {"client": 10001, "dashboard": 8265, "gcs-server": 6379, "metrics": 8080, "serve": 8000}


async def with_head(space, head_fields, head=None, **options):
    manifest = ray_cluster("ray", group(), head=head, **options)
    manifest["spec"]["headGroupSpec"] |= head_fields
    return await launch(space, manifest)


def ports(service):
    return {each["name"]: each["port"] for each in service["spec"]["ports"]}


def behind(cluster, name):
    selector = cluster.all(SERVICE)[name]["spec"]["selector"].items()
    labels = (each["metadata"]["labels"] for each in cluster.all(POD).values())
    return sorted(each["ray.io/node-type"] for each in labels if selector <= each.items())


@table(
    ("declared", "parameters", "expected"),
    {
        "the usual ones": ([], {}, USUAL),
        "moved by parameters": (
            [],
            {"port": "1", "dashboard-port": "2"},
            USUAL | {"gcs-server": 1, "dashboard": 2},
        ),
        "the container's, and metrics": (
            [{"name": "gcs", "containerPort": 6379}, {"containerPort": 9}],
            {},
            {"gcs": 6379, "9-port": 9, "metrics": 8080},
        ),
        "metrics only once": ([{"name": "prom", "containerPort": 8080}], {}, {"prom": 8080}),
        "metrics where the user has them": ([{"name": "metrics", "containerPort": 9}], {}, {"metrics": 9}),
    },
)
async def test_the_head_service_has_the_heads_ports(space, declared, parameters, expected):
    cluster = await with_head(space, {"rayStartParams": parameters}, template(container={"ports": declared}))
    assert ports(cluster.all(SERVICE)["ray-head-svc"]) == expected


@table(
    ("fields", "headless"),
    {
        "by default": ({}, True),
        "ClusterIP": ({"serviceType": "ClusterIP"}, True),
        "NodePort": ({"serviceType": "NodePort"}, False),
        "a template": ({"headService": {}}, False),
    },
)
async def test_the_head_service_is_headless_unless_the_user_shapes_it(space, fields, headless):
    cluster = await with_head(space, fields)
    spec = cluster.all(SERVICE)["ray-head-svc"]["spec"]
    assert (spec.get("clusterIP") == "None", spec.get("publishNotReadyAddresses", False)) == (
        headless,
        headless,
    )
    assert (spec["type"], behind(cluster, "ray-head-svc")) == (
        fields.get("serviceType", "ClusterIP"),
        ["head"],
    )


async def test_a_head_service_template_keeps_its_name_and_ports_but_not_its_selector(space):
    own = {
        "metadata": {"name": "front", "namespace": "elsewhere", "annotations": {"a": "own", "b": "own"}},
        "spec": {"type": "LoadBalancer", "selector": {"x": "y"}, "ports": [{"name": "ui", "port": 8265}]},
    }
    cluster = await with_head(
        space, {"headService": own}, spec={"headServiceAnnotations": {"b": "cluster's"}}
    )
    service = cluster.all(SERVICE)["front"]
    assert service["metadata"]["annotations"] == {"a": "own", "b": "cluster's"}
    assert ports(service) == {"ui": 8265} | {name: port for name, port in USUAL.items() if port != 8265}
    assert (service["spec"]["type"], behind(cluster, "front")) == ("LoadBalancer", ["head"])
    assert "--address=front.ns.svc" in cluster.pod("worker")["spec"]["containers"][0]["args"][0]


async def test_the_serve_service_leads_to_every_pod(space):
    cluster = await with_head(space, {}, annotations={"ray.io/enable-serve-service": "true"})
    assert ports(cluster.all(SERVICE)["ray-serve-svc"]) == {"serve": 8000}
    assert behind(cluster, "ray-serve-svc") == ["head", "worker"]


async def test_the_ingress_leads_to_the_dashboard(space):
    fields = {"enableIngress": True, "ingressOptions": {"host": "ray.example.com", "path": "/ray"}}
    ingress = (
        await with_head(space, fields, annotations={"kubernetes.io/ingress.class": "nginx", "a": "1"})
    ).all(INGRESS)["ray-head-ingress"]
    backend = {"service": {"name": "ray-head-svc", "port": {"number": 8265}}}
    paths = [{"path": "/ray", "pathType": "Prefix", "backend": backend}]
    assert ingress["spec"]["rules"] == [{"host": "ray.example.com", "http": {"paths": paths}}]
    assert (ingress["spec"]["ingressClassName"], ingress["metadata"]["annotations"]) == ("nginx", {"a": "1"})


async def test_a_running_job_has_a_head_service_under_its_own_name(space):
    cluster = await launch(space, ray_job("job", group(), spec={"submissionMode": "HTTPMode"}))
    assert (ports(cluster.all(SERVICE)["job-head-svc"]), behind(cluster, "job-head-svc")) == (USUAL, ["head"])
