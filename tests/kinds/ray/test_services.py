from gangline.model.resources import INGRESS, POD, SERVICE
from tests.builders import group, ray_cluster, ray_job, template
from tests.kinds.ray.stage import Stage, table

USUAL = {"client": 10001, "dashboard": 8265, "gcs-server": 6379, "metrics": 8080, "serve": 8000}


def staged(head_fields, head=None, **options):
    manifest = ray_cluster("ray", group(), head=head, **options)
    manifest["spec"]["headGroupSpec"] |= head_fields
    return Stage(manifest)


def ports(service):
    return {each["name"]: each["port"] for each in service["spec"]["ports"]}


def behind(stage, name):
    selector = stage.all(SERVICE)[name]["spec"]["selector"].items()
    labels = (each["metadata"]["labels"] for each in stage.all(POD).values())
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
def test_the_head_service_has_the_heads_ports(declared, parameters, expected):
    stage = staged({"rayStartParams": parameters}, template(container={"ports": declared}))
    assert ports(stage.all(SERVICE)["ray-head-svc"]) == expected


@table(
    ("fields", "headless"),
    {
        "by default": ({}, True),
        "ClusterIP": ({"serviceType": "ClusterIP"}, True),
        "NodePort": ({"serviceType": "NodePort"}, False),
        "a template": ({"headService": {}}, False),
    },
)
def test_the_head_service_is_headless_unless_the_user_shapes_it(fields, headless):
    stage = staged(fields)
    spec = stage.all(SERVICE)["ray-head-svc"]["spec"]
    assert (spec.get("clusterIP") == "None", spec.get("publishNotReadyAddresses", False)) == (
        headless,
        headless,
    )
    assert (spec.get("type"), behind(stage, "ray-head-svc")) == (fields.get("serviceType"), ["head"])


def test_a_head_service_template_keeps_its_name_and_ports_but_not_its_selector():
    own = {
        "metadata": {"name": "front", "namespace": "elsewhere", "annotations": {"a": "own", "b": "own"}},
        "spec": {"type": "LoadBalancer", "selector": {"x": "y"}, "ports": [{"name": "ui", "port": 8265}]},
    }
    stage = staged({"headService": own}, spec={"headServiceAnnotations": {"b": "cluster's"}})
    service = stage.all(SERVICE)["front"]
    assert service["metadata"]["annotations"] == {"a": "own", "b": "cluster's"}
    assert ports(service) == {"ui": 8265} | {name: port for name, port in USUAL.items() if port != 8265}
    assert (service["spec"]["type"], behind(stage, "front")) == ("LoadBalancer", ["head"])
    assert "--address=front.ns.svc" in stage.pod("worker")["spec"]["containers"][0]["args"][0]


def test_the_serve_service_leads_to_every_pod():
    stage = staged({}, annotations={"ray.io/enable-serve-service": "true"})
    assert ports(stage.all(SERVICE)["ray-serve-svc"]) == {"serve": 8000}
    assert behind(stage, "ray-serve-svc") == ["head", "worker"]


def test_the_ingress_leads_to_the_dashboard():
    fields = {"enableIngress": True, "ingressOptions": {"host": "ray.example.com", "path": "/ray"}}
    ingress = staged(fields, annotations={"kubernetes.io/ingress.class": "nginx", "a": "1"}).all(INGRESS)[
        "ray-head-ingress"
    ]
    backend = {"service": {"name": "ray-head-svc", "port": {"number": 8265}}}
    paths = [{"path": "/ray", "pathType": "Prefix", "backend": backend}]
    assert ingress["spec"]["rules"] == [{"host": "ray.example.com", "http": {"paths": paths}}]
    assert (ingress["spec"]["ingressClassName"], ingress["metadata"]["annotations"]) == ("nginx", {"a": "1"})


def test_a_running_job_has_a_head_service_under_its_own_name():
    stage = Stage(ray_job("job", group(), spec={"submissionMode": "HTTPMode"}))
    assert (ports(stage.all(SERVICE)["job-head-svc"]), behind(stage, "job-head-svc")) == (USUAL, ["head"])
