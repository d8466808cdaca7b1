"""The patches that Ray's autoscaler sends, on simulated nodes."""

from tests.builders import flavor, group, priorities, queue, ray_cluster
from tests.space import eventually, is_ready, names
from tests.stories.test_ray_cluster import WORKERS, ready, scale


def autoscaled(**fields):
    return ray_cluster("ray", group(gpus=1, **fields), spec={"enableInTreeAutoscaling": True}, queue="team")


async def workers(space, ray, running, gated):
    """The names of each sort, once there are so many."""

    async def counted():
        pods = await space.pods(ray, WORKERS)
        sorts = (
            names(filter(is_ready, pods)),
            names(each for each in pods if each["spec"].get("schedulingGates")),
        )
        assert (len(pods), *map(len, sorts)) == (running + gated, running, gated)
        return sorts

    return await eventually(counted)


async def test_growth_without_room_waits_gated_and_only_the_named_pods_go(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2))
    ray = await space.apply(autoscaled(replicas=5))
    running, gated = await workers(space, ray, 2, 3)
    assert "3 more pods wait" in (await ready(space, ray))["reason"]

    index = "ray.io/worker-group-replica-index=2"
    [unwanted] = names(await space.pods(ray, index))
    await space.patch(ray, scale(4, [unwanted, unwanted, "long-gone"]))
    gated.remove(unwanted)
    assert await workers(space, ray, 2, 2) == (running, gated)

    await space.patch(ray, scale(3, running[:1]))
    now_running, still_gated = await workers(space, ray, 2, 1)
    assert sorted(now_running + still_gated) == sorted(running[1:] + gated)


async def test_fewer_replicas_remove_no_worker_that_was_not_named(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 4))
    ray = await space.apply(autoscaled(replicas=3))
    running, _ = await workers(space, ray, 3, 0)
    await space.patch(ray, scale(1, running[1:2]))
    await space.status(
        ray, lambda status: (status["desiredWorkerReplicas"], status["readyWorkerReplicas"]) == (1, 2)
    )
    assert await workers(space, ray, 2, 0) == (running[::2], [])


async def test_a_replica_of_many_hosts_is_granted_whole(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 3))
    ray = await space.apply(autoscaled(replicas=2, numOfHosts=2))
    running, _ = await workers(space, ray, 2, 2)
    assert running == names(await space.pods(ray, "ray.io/worker-group-replica-index=0"))


async def test_growth_takes_its_turn_behind_a_job_that_already_waits(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2))
    other = await space.apply(ray_cluster("other", group(gpus=1), queue="team"))
    ray = await space.apply(autoscaled(replicas=1))
    await workers(space, ray, 1, 0)
    await ready(space, other)
    waiting = await space.apply(ray_cluster("waiting", group(gpus=1), queue="team"))
    await space.waits(waiting, "ClusterQueue team")
    await space.patch(ray, scale(2))
    await workers(space, ray, 1, 1)

    await space.delete(other)
    await ready(space, waiting)
    await workers(space, ray, 1, 1)


async def test_preemption_takes_workers_above_the_minimum_before_it_takes_the_cluster(space):
    await space.nodes(gpus=8)
    preempts = {"withinClusterQueue": "LowerPriority"}
    await space.apply(flavor(), *queue("team", 3, preemption=preempts), *priorities(urgent=9))
    ray = await space.apply(autoscaled(replicas=3, minReplicas=1))
    running, _ = await workers(space, ray, 3, 0)

    await ready(space, await space.apply(ray_cluster("two", group(gpus=2), queue="team", priority="urgent")))
    [kept], _ = await workers(space, ray, 1, 2)
    assert kept in running
    await ready(space, await space.apply(ray_cluster("one", group(gpus=1), queue="team", priority="urgent")))
    assert not await space.pods(ray)
