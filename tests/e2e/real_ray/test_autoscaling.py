"""Ray's own autoscaler, inside a quota."""

import asyncio

import pytest

from tests.builders import flavor, group, priorities, queue, ray_cluster, ray_job
from tests.e2e.real_ray.driving import (
    HEAD,
    SLOW,
    WORKERS,
    abrupt,
    autoscaled,
    job_on,
    patient,
    placed,
    reaches,
    ready,
    simulated_pods,
    small,
    written,
)
from tests.space import eventually_passes, names, uids

pytestmark = patient


@pytest.mark.parametrize("version", ["v1", "v2"])
async def test_tasks_grow_a_cluster_to_its_quota_and_idle_workers_make_room_while_an_actor_stays(
    space, folder, version
):
    pod = await simulated_pods(space)
    await space.apply(flavor(), *queue("team", 2))
    workers = group(replicas=0, maxReplicas=4, gpus=1)
    ray = await space.apply(small(ray_cluster("ray", workers, spec=autoscaled(version), queue="team")))
    await ready(space, ray)
    head = await space.pods(ray)
    assert len(head) == 1
    counts = set()

    async def count():
        while True:
            counts.add(len(await placed(space, ray)))
            await asyncio.sleep(0.5)

    counting = asyncio.create_task(count())
    try:
        job = await space.apply(job_on(ray, "crowd", f"python crowd.py {version}"))
        resident = await written(folder / f"{version}.before")
        await written(folder / f"{version}.visiting")
        status = await space.status(ray, lambda status: "2 more pods wait" in status["reason"], SLOW)
        assert "ClusterQueue team" in status["reason"]
        assert (status["state"], status["desiredWorkerReplicas"]) == ("ready", 4)
        waiting = await space.apply(ray_cluster("waiting", group(pod=pod(gpus=1)), head=pod(), queue="team"))
        await space.waits(waiting, "ClusterQueue team")

        (folder / f"{version}.release").touch()
        assert await written(folder / f"{version}.visited") == [0, 1, 2]
        await ready(space, waiting)
    finally:
        counting.cancel()
    assert max(counts) == 2

    async def only_the_busy_worker_is_left():
        assert names(await placed(space, ray)) == [resident[0]]
        # v1 never gives up a worker that has not started.
        assert version == "v1" or names(await space.pods(ray, WORKERS)) == [resident[0]]

    await eventually_passes(only_the_busy_worker_is_left, SLOW)
    (folder / f"{version}.leave").touch()
    assert await written(folder / f"{version}.after") == resident
    await reaches(space, job, "Complete")
    assert uids(await space.pods(ray, HEAD)) == uids(head)


async def test_an_urgent_job_shrinks_an_autoscaled_one_which_still_finishes(space, folder):
    pod = await simulated_pods(space)
    preempts = {"withinClusterQueue": "LowerPriority"}
    await space.apply(flavor(), *queue("team", 2, preemption=preempts), *priorities(urgent=100))
    workers = group(replicas=0, maxReplicas=2, pod=abrupt(gpus=1))
    manifest = ray_job("pair", workers, spec={"entrypoint": "python pair.py"}, queue="team")
    manifest["spec"]["rayClusterSpec"] |= autoscaled("v2")
    job = await space.apply(small(manifest))
    assert await written(folder / "pair.0") != await written(folder / "pair.1")
    head = await space.pods(job, HEAD)

    urgent = ray_cluster("urgent", group(pod=pod(gpus=1)), head=pod(), queue="team", priority="urgent")
    await ready(space, await space.apply(urgent))
    assert len(await placed(space, job)) == 1
    assert "Shrunk" in [each["reason"] for each in await space.events(job)]

    (folder / "pair.release").touch()
    status = await reaches(space, job, "Complete")
    assert (status["jobStatus"], status["failed"]) == ("SUCCEEDED", 0)
    assert await written(folder / "pair.done") == [0, 1]
    assert uids(await space.pods(job, HEAD)) == uids(head)
