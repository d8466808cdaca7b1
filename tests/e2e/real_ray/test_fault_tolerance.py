"""A cluster whose state is in a real Redis."""

import pytest

from tests.builders import group, manifest, ray_cluster, template
from tests.conda import fetched
from tests.e2e.harness import command
from tests.e2e.real_ray.driving import HEAD, SLOW, WORKERS, job_on, patient, reaches, ready, small, written
from tests.space import eventually_passes, uids

pytestmark = patient

PASSWORD = "two words"


@pytest.fixture(scope="module")
async def redis():
    return await fetched("redis", "redis-server >=7")


@pytest.fixture(scope="module")
def sandbox_options(sandbox_options, redis):
    return {**sandbox_options, "volumes": {"redis": redis}}


async def start_redis(space):
    serve = ["/redis/bin/redis-server", "--requirepass", PASSWORD, "--save", "", "--unixsocket", "redis.sock"]
    container = {
        "command": serve,
        "volumeMounts": [{"name": "redis", "mountPath": "/redis"}],
        "readinessProbe": {"tcpSocket": {"port": 6379}},
    }
    pod = template(
        container=container, volumes=[{"name": "redis", "persistentVolumeClaim": {"claimName": "redis"}}]
    )
    await space.apply(
        manifest("v1", "Pod", "redis", pod["spec"], labels={"app": "redis"}),
        manifest("v1", "Service", "redis", {"selector": {"app": "redis"}, "ports": [{"port": 6379}]}),
        manifest("v1", "Secret", "redis", stringData={"password": PASSWORD}),
    )

    async def serving():
        [pod] = await space.pods(selector="app=redis")
        assert pod["status"]["containerStatuses"][0]["ready"], pod["status"]

    await eventually_passes(serving)


async def test_a_detached_actor_survives_its_head_and_deleting_the_cluster_empties_redis(
    space, folder, redis
):
    async def keys():
        code, out, err = await command(
            redis / "bin/redis-cli", "-s", "redis.sock", "-a", PASSWORD, "dbsize", cwd=folder
        )
        assert code == 0, err
        return int(out)

    async def count(name):
        await reaches(space, await space.apply(job_on(ray, name, f"python counter.py {name}")), "Complete")
        return await written(folder / name)

    await start_redis(space)
    password = {"valueFrom": {"secretKeyRef": {"name": "redis", "key": "password"}}}
    options = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "redisPassword": password}}
    ray = await space.apply(small(ray_cluster("ray", group(), spec=options)))
    assert await count("before") == 1
    [head], workers = await space.pods(ray, HEAD), await space.pods(ray, WORKERS)

    await space.delete(head, grace=0)
    await space.status(ray, lambda status: status["head"]["podName"] != head["metadata"]["name"], SLOW)
    await ready(space, ray)
    assert await count("after") == 2
    assert uids(await space.pods(ray, WORKERS)) == uids(workers)

    assert await keys() > 0
    await space.delete(ray)
    await space.gone(ray, SLOW)
    assert await keys() == 0
    assert "RedisNotCleaned" not in [each["reason"] for each in await space.events(ray)]
