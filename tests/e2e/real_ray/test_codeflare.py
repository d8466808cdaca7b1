"""The real codeflare-sdk, which `make test` installs in a Python of its own."""

from pathlib import Path

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER
from tests.builders import KUEUE, flavor, group, queue, ray_cluster
from tests.e2e.harness import command
from tests.e2e.real_ray.driving import SLOW, patient, ready, simulated_pods

PYTHON = Path(__file__).parents[3] / ".venv/clients/bin/python"
pytestmark = [*patient, pytest.mark.skipif(not PYTHON.exists(), reason="`make test` installs the clients")]


async def test_the_sdk_queues_a_cluster_sees_it_start_and_takes_it_down(space, folder):
    async def sdk(verb):
        kubeconfig = space.cluster.box.kubeconfig
        alone = ("env", f"HOME={folder}", f"KUBECONFIG={kubeconfig}")
        code, out, err = await command(*alone, PYTHON, folder / "codeflare.py", kubeconfig, space.name, verb)
        assert code == 0, out + err
        return out.splitlines()[-1].split()

    pod = await simulated_pods(space)
    cluster_queue, local_queue = queue("team", 1)
    local_queue["metadata"]["annotations"] = {f"{KUEUE}/default-queue": "true"}
    await space.apply(flavor(), cluster_queue, local_queue)
    earlier = await space.apply(ray_cluster("earlier", group(pod=pod(gpus=1)), head=pod(), queue="team"))
    await ready(space, earlier)

    await sdk("apply")
    _, ray = await space.list(RAY_CLUSTER)
    await space.waits(ray, "ClusterQueue team")
    assert await sdk("status") == ["STARTING", "notebook"]

    await space.delete(earlier)
    await space.running(ray, 2, seconds=SLOW)
    assert await sdk("wait") == ["READY"]

    assert await sdk("down") == ["UNKNOWN"]
    await space.running(ray, 0)
