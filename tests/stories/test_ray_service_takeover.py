"""Services that KubeRay has started."""

import asyncio

import pytest
import yaml

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.resources import SERVICE
from tests.builders import flavor, group, manifest, needs_reference, queue, ray_cluster, upstream_crds
from tests.kinds.ray.services import new_image, ray_service
from tests.space import names, uids
from tests.stories.predecessors import kueue_admits, owned_by, their_operator, their_ray_pods
from tests.stories.serving import FAR, calling, serves, with_serve
from tests.virtual.cluster import our_crds
from tests.virtual.patches import merged


@pytest.fixture(params=["ours", pytest.param("upstream's", marks=needs_reference)])
def crds(request):
    return [*our_crds(), *(upstream_crds("kuberay", "kuberay-serving") if request.param != "ours" else ())]


async def kuberays_objects(space):
    await space.cluster.controller.kill()
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2))
    service = await space.apply(
        merged(ray_service(queue="team"), {"metadata": {"finalizers": ["ray.io/rayservice-finalizer"]}})
    )
    labels = service["metadata"]["labels"] | {
        "ray.io/originated-from-crd": "RayService",
        "ray.io/originated-from-cr-name": "svc",
    }
    stamps = {
        "ray.io/kuberay-version": "v1.6.0",
        "ray.io/hash-without-replicas-and-workers-to-delete": "THEIRS",
    }
    made = manifest(
        "ray.io/v1", "RayCluster", "svc-abcde", service["spec"]["rayClusterConfig"], labels, stamps
    )
    cluster = await space.apply(owned_by(service, made))
    await their_ray_pods(space, cluster, 1)
    for pod in await space.running(None, 2):
        await space.patch(pod, {"metadata": {"labels": {"ray.io/serve": "true"}}})
    for name, selector in (
        ("serve", {"ray.io/serve": "true"}),
        ("head", {"ray.io/identifier": "svc-abcde-head"}),
    ):
        spec = {
            "selector": {"ray.io/cluster": "svc-abcde", **selector},
            "ports": [{"name": "serve", "port": 8000}],
        }
        headless = {"clusterIP": "None"} if name == "head" else {}
        await space.apply(owned_by(service, manifest("v1", "Service", f"svc-{name}-svc", spec | headless)))
    status = {"activeServiceStatus": {"rayClusterName": "svc-abcde"}, "serviceStatus": "Running"}
    await space.patch(service, {"status": status}, subresource="status")
    return service, cluster


async def kuberays_service(space):
    service, cluster = await kuberays_objects(space)
    [head], serve = await space.pods(selector="ray.io/node-type=head"), with_serve(space)
    serve.respond(head, "PUT", "/api/serve/applications/", yaml.safe_load(service["spec"]["serveConfigV2"]))
    return serve, service, cluster


async def test_it_is_adopted_with_no_pod_restarted_and_its_quota_counted_once(space):
    serve, service, cluster = await kuberays_service(space)
    await kueue_admits(space, service, workers=1)
    pods, services = await space.pods(), await space.list(SERVICE)
    async with calling(space, serve) as answers:
        await space.cluster.controller.start()
        assert uids([await serves(space, service)]) == uids([cluster])
        writes = await space.cluster.falls_quiet()
        await asyncio.sleep(100)
    assert (len(answers), await space.cluster.writes()) == (1, writes)
    assert (uids(await space.pods()), uids(await space.list(SERVICE))) == (uids(pods), uids(services))
    other = await space.apply(ray_cluster("other", group(gpus=1), queue="team"))
    await space.running(other, 2)
    await space.delete(other)

    await space.patch(service, new_image("two"))
    await space.gone(cluster, FAR)
    assert (
        "ray.io/identifier"
        not in (await space.get(manifest("v1", "Service", "svc-head-svc")))["spec"]["selector"]
    )
    await space.delete(service)
    await space.gone(service)


async def test_an_image_that_was_changed_while_no_operator_ran_is_rolled_out(space):
    _, service, cluster = await kuberays_service(space)
    await space.patch(service, new_image("two"))
    await space.cluster.controller.start()
    await space.gone(cluster, FAR)


async def test_it_is_left_to_a_kuberay_that_runs_until_an_administrator_says_otherwise(space):
    _, service, cluster = await kuberays_service(space)
    await their_operator(space, "kuberay-operator")
    before = await space.get(service), await space.get(cluster)
    await space.cluster.controller.start()
    await space.cluster.settle()
    assert (await space.get(service), await space.get(cluster)) == before
    assert "Leaving RayService to KubeRay" in space.cluster.controller.logged

    await space.cluster.controller.start("--kinds=RayCluster,RayService")
    await serves(space, service)
    assert names(await space.list(RAY_CLUSTER)) == ["svc-abcde"]
