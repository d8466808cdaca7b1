"""A RayService behind a real Service, with kube-proxy and CoreDNS."""

from gangline.install import NAMESPACE
from gangline.model.resources import POD
from tests.builders import group, template
from tests.e2e.real_ray.driving import patient, small
from tests.e2e.real_ray.serving import config, drops_no_request
from tests.kinds.ray.services import ray_service
from tests.nodes.images import PYTHON
from tests.nodes.jobs import ray_pod

pytestmark = patient


async def test_a_service_drops_no_request(space):
    spec = {"serveConfigV2": config("one"), "rayClusterDeletionDelaySeconds": 10}
    service = ray_service("svc", group(pod=template(**ray_pod(gpus=1))), spec=spec)
    service["spec"]["rayClusterConfig"]["headGroupSpec"]["template"] = template(**ray_pod())

    async def kill_both_replicas():
        await space.api.request("DELETE", POD.path(NAMESPACE), {"gracePeriodSeconds": 0})

    await drops_no_request(space, await space.apply(small(service)), PYTHON, kill_both_replicas)
