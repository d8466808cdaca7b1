"""The labels of Kubernetes nodes, as Ray's tasks and actors see them."""

import pytest

from gangline.labels import ANNOTATION, NodeLabels
from gangline.sandbox import NodeSpec
from tests.builders import group, ray_cluster, template
from tests.e2e.real_ray.driving import job_on, patient, reaches, small, written
from tests.space import names

pytestmark = patient


@pytest.fixture(scope="module")
def sandbox_options():
    def node(region, gpu):
        where = {"topology.kubernetes.io/region": region, "topology.kubernetes.io/zone": f"{region}-1"}
        return NodeSpec(region, gpus=1, labels={**where, "gpu_type": gpu, "rack": "r7", "unasked": "x"})

    return {"nodes": [node("east", "A100"), node("west", "T4"), NodeSpec("plain")]}


def on(gpu, **fields):
    rule = {ANNOTATION: str(NodeLabels({"gpu_type": gpu}))}
    return group(gpu.lower(), pod=template(gpus=1, annotations=rule), **fields)


@pytest.mark.flags("--ray-node-label", "rack")
async def test_an_actor_lands_on_its_first_alternative_and_without_such_a_node_on_its_second(space, folder):
    head = template(nodeSelector={"kubernetes.io/hostname": "plain"})
    ray = await space.apply(
        small(ray_cluster("ray", on("A100"), on("T4", labels={"rack": "mine"}), head=head))
    )
    await reaches(space, await space.apply(job_on(ray, "both", "python landing.py both 3")), "Complete")
    a100, _, t4 = names(await space.pods(ray))
    report = await written(folder / "both")
    assert (report["alternatives"], report["preference"]) == ([a100], [t4])
    told = {
        "ray.io/availability-region": "east",
        "ray.io/availability-zone": "east-1",
        "gpu_type": "A100",
        "rack": "r7",
    }
    assert told.items() <= report["labels"][a100].items()
    assert "unasked" not in report["labels"][a100]
    assert report["labels"][t4]["rack"] == "mine"

    await space.patch(ray, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 0}])
    await reaches(space, await space.apply(job_on(ray, "second", "python landing.py second 2")), "Complete")
    assert (await written(folder / "second"))["alternatives"] == [t4]
