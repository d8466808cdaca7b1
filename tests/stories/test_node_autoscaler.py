"""Placeholder pods, which ask a node autoscaler for the nodes that a gang needs."""

import asyncio

import pytest

from gangline.sandbox import Taint
from tests.builders import GPU, flavor, group, queue, ray_cluster
from tests.space import conditions, eventually, uids

PLACEHOLDERS = "gangline.dev/placeholder"


@pytest.mark.flags("--node-autoscaler")
async def test_from_an_empty_pool_a_gang_gets_nodes_through_placeholders_and_none_remains(space):
    await space.nodes()
    tolerant = flavor("gpus", nodeLabels={"pool": "gpu"}, tolerations=[{"key": "gpu", "operator": "Exists"}])
    await space.apply(tolerant, *queue("team", {"gpus": 24}))
    greedy = await space.apply(ray_cluster("greedy", group(replicas=4, gpus=8), queue="team"))
    job = await space.apply(ray_cluster("ray", group(replicas=3, gpus=8), queue="team"))
    await space.status(job, lambda status: status["reason"].endswith("It waits for new nodes."))

    async def all_are_asked_for():
        pods = await space.pods(selector=PLACEHOLDERS)
        assert [conditions(pod)["PodScheduled"]["reason"] for pod in pods] == ["Unschedulable"] * 4
        return pods

    for pod in await eventually(all_are_asked_for):
        assert (list(pod["metadata"]["labels"]), pod["spec"]["priority"]) == ([PLACEHOLDERS], -5)
        assert pod["metadata"]["ownerReferences"][0]["name"] == "ray"

    async def add_nodes_for_unschedulable_pods():
        served = set()
        while True:
            for pod in await space.pods(selector=PLACEHOLDERS):
                wanted = pod["spec"]["containers"][0]["resources"]["requests"].get(GPU)
                if wanted and pod["metadata"]["uid"] not in served:
                    served |= uids([pod])
                    assert not await space.pods(job)
                    await space.nodes(
                        gpus=int(wanted),
                        labels={"pool": "gpu"},
                        taints=[Taint(key="gpu", effect="NoSchedule")],
                    )
            await asyncio.sleep(0.1)

    autoscaler = asyncio.create_task(add_nodes_for_unschedulable_pods())
    try:
        await space.running(job, 4)
    finally:
        assert autoscaler.cancel()
    await space.running(None, 4)
    assert "new nodes" not in (await space.waits(greedy, "quota")).message


async def test_without_the_flag_a_lack_of_nodes_mentions_it(space):
    await space.waits(await space.apply(ray_cluster("ray")), "With --node-autoscaler")
    assert not await space.pods()
