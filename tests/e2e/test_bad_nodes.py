"""Dead and bad nodes under the real API server and the controller's own role. The tests play the kubelet."""

import json

from gangline.model.resources import EVENT, NODE
from tests.builders import LINGER, UNREADY, flavor, queue
from tests.kinds.appwrapper import wrapping
from tests.kinds.training.jobs import pytorch
from tests.space import eventually
from tests.stories.nodes import node_of


async def test_a_batch_jobs_pod_on_a_dead_node_is_ended_by_force_and_replaced(space):
    await space.nodes(2, gpus=1)
    await space.apply(flavor(), *queue("team", 1))
    spec = {"suspend": True, "podReplacementPolicy": "Failed", "backoffLimit": 1}
    job = await space.apply(wrapping.job("j", 1, spec, queue="team", gpus=1, annotations=LINGER))
    [pod] = await space.running(job, 1)
    down = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    await space.api.patch(NODE, "", node_of(pod), down, subresource="status")
    await space.delete(pod, grace=1)
    await space.gone(pod, 90)
    assert node_of((await space.running(job, 1))[0]) != node_of(pod)


async def test_a_node_that_rejects_three_jobs_is_shown_as_quarantined_and_can_be_released(space):
    [bad] = await space.nodes(name="bad", gpus=1)
    await space.nodes(name="good", gpus=8)
    for name in ("a", "b", "c"):
        job = await space.apply(pytorch(name, 0, pod={"gpus": 1, "annotations": UNREADY}))

        async def waiting(job=job):
            return [each for each in await space.pods(job) if each["status"].get("containerStatuses")]

        [pod] = await eventually(waiting)
        assert node_of(pod) == bad
        rejection = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "no healthy devices"}
        await space.patch(pod, {"status": rejection}, subresource="status")
        await space.gone(pod)
        [again] = await eventually(waiting)
        await space.patch(again, {"metadata": {"annotations": dict.fromkeys(UNREADY)}})
        await space.running(job, 1)

    async def shown():
        _, out, _ = await space.gangline("nodes")
        return f"{bad} is quarantined until" in out and out

    assert f"{space.name}/c  Node {bad} rejected pod c-master-0" in await eventually(shown)
    assert "Quarantined" in [each["reason"] for each in await space.api.items(EVENT, dict, "default")]
    code, out, err = await space.gangline("nodes", "--release", bad, "-o", "json")
    assert (code, {each["state"] for each in json.loads(out)["nodes"]}) == (0, {"Ready"}), err
    assert node_of((await space.running(await space.apply(pytorch("d", 0, pod={"gpus": 1})), 1))[0]) == bad
