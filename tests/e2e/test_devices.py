"""GPUs that are claimed through DRA. The real kube-scheduler allocates them, from slices with no driver."""

import pytest

from gangline.model.devices import DEVICE_CLAIM, DEVICE_CLASS, SLICE
from tests.builders import default_queue, flavor, manifest, priorities, table
from tests.kinds.pods.owners import lone_pod
from tests.kinds.training.jobs import pytorch
from tests.space import eventually
from tests.stories.devices import DRA, MODEL, claim_spec, claim_template, claiming, device_class, device_slice
from tests.stories.nodes import node_of
from tests.stories.test_pods import PREEMPTS, uses


@pytest.fixture(autouse=True)
async def no_devices_left(cluster):
    yield
    for each in (SLICE, DEVICE_CLASS):
        await cluster.api.request("DELETE", each.path())


async def cluster_of(space, quota, *nodes):
    """Each node is given as its GPUs' models."""
    names = await space.nodes(len(nodes))
    await space.apply(
        device_class(), *(device_slice(name, *each) for name, each in zip(names, nodes, strict=True))
    )
    await space.apply(flavor(), *priorities(high=9), *(made := default_queue("team", quota, **PREEMPTS)))
    return made[0], names


def training(name, workers=0, priority=None, **options):
    return pytorch(name, workers, pod=claiming(**options), metadata={"priority": priority})


@pytest.mark.quick
async def test_claims_count_against_quota_and_nodes_and_their_pods_are_pinned(space):
    cluster_queue, _ = await cluster_of(space, 3, ["A100"] * 2, ["A100"] * 2)
    await space.waits(
        first := await space.apply(training("first", 2)), "ResourceClaimTemplate gpus does not exist"
    )
    await space.apply(claim_template())
    for pod in await space.running(first, 3):
        assert node_of(pod) in str(pod["spec"]["affinity"])
    await uses(space, cluster_queue, 3)
    await space.waits(
        second := await space.apply(training("second", 1)), "2 nvidia.com/gpu of flavor any, which has 0"
    )
    await space.patch(larger := default_queue("team", 8)[0], {"spec": larger["spec"]})
    await space.waits(second, "and the nodes have 1 free")
    await space.waits(await space.apply(pytorch("plugin", 0, pod={"gpus": 1})), "2 have no nvidia.com/gpu")

    await space.delete(second)
    await space.running(await space.apply(training("urgent", 1, "high")), 2)
    await space.waits(first, "Preempted")


async def test_a_selector_chooses_the_node(space):
    _, [_, t4] = await cluster_of(space, 8, ["A100"], ["T4"] * 4)
    await space.apply(claim_template(count=1, where=[f"{MODEL} == 'T4'"]))
    assert {*map(node_of, await space.running(await space.apply(training("j", 1)), 2))} == {t4}


@table(
    ("options", "gpus", "words"),
    {
        "a loop": ({"where": [f"['T4'].exists(each, each == {MODEL})"]}, 1, "uses exists"),
        "all": ({"count": None}, 2, "it asks for all devices"),
    },
)
async def test_what_cannot_be_evaluated_is_charged_and_says_so(space, options, gpus, words):
    cluster_queue, _ = await cluster_of(space, 8, ["T4"] * 2)
    await space.running(job := await space.apply(claim_template(**options), training("j")), 1)
    await uses(space, cluster_queue, gpus)

    async def told():
        return any(words in each["message"] for each in await space.events(job))

    await eventually(told)


async def test_devices_that_other_pods_hold_are_not_free(space):
    await cluster_of(space, 8, ["A100"] * 2)
    other = await space.neighbor()
    await other.apply(manifest(DRA, "ResourceClaim", "shared", claim_spec(2)))
    pods = [await other.apply(lone_pod(name, 0, **claiming(claim="shared"))) for name in "ab"]
    await other.running(None, 2)
    await space.waits(job := await space.apply(claim_template(), training("j")), "0 fit")
    for each in pods:
        await other.delete(each)
    await space.running(job, 1)


async def test_a_pod_is_charged_for_its_claim_whatever_becomes_of_the_template(space):
    cluster_queue, _ = await cluster_of(space, 1, ["A100"] * 2)
    await space.cluster.controller.kill()
    await space.apply(template := claim_template(count=2), lone_pod(gpus=0, **claiming()))
    await space.running(None, 1)
    await space.delete(template)
    await space.cluster.controller.start()
    await uses(space, cluster_queue, 2)
    assert len(await space.list(DEVICE_CLAIM)) == 1
    assert "0/2" in (await space.gangline("nodes"))[1]


@pytest.mark.flags("--device-class", "mig.nvidia.com=nvidia.com/gpu")
async def test_a_flag_maps_another_class(space):
    cluster_queue, _ = await cluster_of(space, 8, ["A100"])
    [node] = await space.nodes()
    await space.apply(device_class("mig.nvidia.com", "mig"), device_slice(node, "A100", "A100", kind="mig"))
    job = await space.apply(claim_template(count=2, of="mig.nvidia.com"), training("j"))
    assert node_of((await space.running(job, 1))[0]) == node
    await uses(space, cluster_queue, 2)
