"""Placeholder pods, which ask a node autoscaler for the nodes that a gang needs."""

import asyncio

import pytest

from gangline.sandbox import Taint
from tests.builders import GPU, flavor, group, manifest, queue, ray_cluster
from tests.kinds.training.jobs import pytorch
from tests.space import conditions, eventually, uids
from tests.stories.sharing import job_of, start
from tests.stories.storage import RWO, ZONE, bound, mounting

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


async def test_without_the_flag_only_a_job_that_no_present_node_could_take_mentions_it(space):
    job = await space.apply(ray_cluster("ray"))
    await space.waits(job, "An administrator can have new nodes asked for, with --node-autoscaler.")
    assert not await space.pods()
    await space.delete(job)
    await space.nodes(gpus=1)
    await start(space, "first", 1, queue=None)
    wait = await space.waits(await space.apply(job_of("second", 1, queue=None)), "0 fit")
    assert "autoscaler" not in wait.message


async def placeholders(space, count, seconds=60):
    async def made():
        pods = await space.pods(selector=PLACEHOLDERS)
        return len(pods) == count and [pods]

    return (await eventually(made, seconds))[0]


@pytest.mark.flags("--node-autoscaler")
async def test_placeholders_make_way_for_pods_that_may_not_preempt(space):
    polite = manifest("scheduling.k8s.io/v1", "PriorityClass", "polite", value=5, preemptionPolicy="Never")
    await space.apply(polite)
    pod = {"gpus": 8, "priorityClassName": "polite"}
    other = await space.apply(pytorch("other", workers=9, pod=pod))
    job = await space.apply(pytorch(workers=1, pod=pod))
    await space.nodes(gpus=8)
    await placeholders(space, 12)
    await space.cluster.controller.kill()
    await space.nodes(gpus=8)
    await space.cluster.settle()
    assert sum("nodeName" in each["spec"] for each in await space.pods()) == 2
    await space.cluster.controller.start("--node-autoscaler")
    await space.running(job, 2, seconds=10)
    await space.waits(other, "It waits for new nodes.")


@pytest.mark.flags("--node-autoscaler", "--ready-timeout=600")
async def test_placeholders_have_no_fixed_user_and_let_go_of_nodes_that_were_not_enough(space):
    await space.apply(pytorch(workers=1))
    for pod in await placeholders(space, 2):
        assert pod["spec"]["activeDeadlineSeconds"] == 600
        assert "runAsUser" not in pod["spec"]["securityContext"]
    await asyncio.sleep(590)
    await placeholders(space, 0)
    await asyncio.sleep(500)
    assert not await space.pods()
    await placeholders(space, 2, seconds=150)


@pytest.mark.flags("--node-autoscaler")
async def test_refused_placeholders_are_reported(space):
    space.cluster.server.refusals.append(lambda resource, new: resource.kind == "Pod" and "no such range")
    wait = await space.waits(await space.apply(pytorch()), "refuses its placeholders")
    assert "no such range" in wait.message


@pytest.mark.flags("--node-autoscaler")
async def test_a_placeholder_asks_for_a_node_in_its_volumes_zone_and_has_no_rule_for_the_claim(space):
    await bound(space, "data", RWO, ["b"])
    await space.apply(pytorch(workers=0, pod=mounting("data")))
    affinity = (await placeholders(space, 1))[0]["spec"]["affinity"]
    assert (ZONE in str(affinity["nodeAffinity"]), "topologyKey" in str(affinity)) == (True, False)
