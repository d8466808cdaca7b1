"""RayCronJobs."""

import asyncio
import time

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER, RAY_JOB
from gangline.model.objects import seconds_of, timestamp
from tests.builders import flavor, needs_reference, priorities, queue, ray_job, table, upstream_crds
from tests.kinds.ray.services import ray_cron_job
from tests.space import eventually, names
from tests.virtual.cluster import our_crds


@pytest.fixture(params=["ours", pytest.param("upstream's", marks=needs_reference)])
def crds(request):
    return [*our_crds(), *(upstream_crds("kuberay", "kuberay-serving") if request.param != "ours" else ())]


async def just_after_a_time():
    await asyncio.sleep(600 - time.time() % 600 + 5)
    return time.time() // 600 * 600


async def times(space):
    stamps = (
        e["metadata"]["annotations"]["ray.io/cronjob-scheduled-timestamp"] for e in await space.list(RAY_JOB)
    )
    return sorted(map(seconds_of, stamps))


async def test_each_time_makes_a_job_that_queues_by_itself_on_the_schedules_terms(space):
    await space.nodes()
    await space.apply(flavor(), *queue("team", 0), *priorities(low=3))
    start = await just_after_a_time()
    cron = await space.apply(
        ray_cron_job(queue="team", priority="low", annotations={"gangline.dev/user": "first"})
    )
    await asyncio.sleep(1210)
    jobs = await space.list(RAY_JOB, "ray.io/cronjob-name=nightly")
    assert names(jobs) == [f"nightly-{int(start // 60 + each)}" for each in (10, 20)]
    assert (await space.get(cron))["status"] == {"lastScheduleTime": timestamp(start + 1200)}
    for record in [await space.record(each) for each in jobs]:
        assert (record.grant.queue, record.grant.priority, record.user) == ("team", 3, "first")


async def test_after_an_outage_or_a_suspension_only_the_latest_missed_time_runs(space):
    start = await just_after_a_time()
    cron = await space.apply(ray_cron_job())
    await space.cluster.controller.kill()
    await asyncio.sleep(3000)
    await space.cluster.controller.start()
    await space.cluster.settle()
    assert await times(space) == [start + 3000]

    await space.patch(cron, {"spec": {"suspend": True}})
    await asyncio.sleep(1800)
    assert await times(space) == [start + 3000]
    await space.patch(cron, {"spec": {"suspend": False}})
    await space.cluster.settle()
    assert await times(space) == [start + 3000, start + 4800]


async def test_a_job_that_is_deleted_is_not_made_again(space):
    await space.apply(ray_cron_job())
    await just_after_a_time()
    await space.delete((await space.list(RAY_JOB))[0])
    await space.cluster.controller.start()
    await space.cluster.settle()
    assert await times(space) == []


async def test_a_job_of_that_name_that_is_there_already_counts_as_made(space):
    start, cron = await just_after_a_time(), await space.apply(ray_cron_job())
    await space.apply(ray_job(f"nightly-{int(start // 60 + 10)}"))
    await just_after_a_time()
    assert (await space.get(cron))["status"] == {"lastScheduleTime": timestamp(start + 600)}


async def test_a_job_starts_only_once_its_time_is_stored_so_that_no_crash_runs_it_twice(space):
    await space.nodes()
    cron, server = await space.apply(ray_cron_job()), space.cluster.server

    def crash(resource, old, new):
        if resource == RAY_JOB and not old:
            space.cluster.controller.abort()
        if resource == RAY_CLUSTER:
            assert space.cluster.history(cron)[-1]["status"]["lastScheduleTime"]

    server.listeners.append(crash)
    await just_after_a_time()
    assert "status" not in await space.get(cron)
    [job] = await space.list(RAY_JOB)
    await space.cluster.controller.start()
    await space.running(job, 1, "ray.io/node-type=head")
    assert len(await space.list(RAY_JOB)) == 1


@table(
    ("cron", "words"),
    {
        "four fields": (ray_cron_job(schedule="0 3 * *"), "spec.schedule: '0 3 * *' is no schedule"),
        "a misspelt zone": (ray_cron_job(spec={"timeZone": "Europe/Berln"}), "did you mean Europe/Berlin?"),
        "no entrypoint": (ray_cron_job(job={"entrypoint": ""}), "spec.jobTemplate.entrypoint: is required"),
        "a long name": (ray_cron_job("a" * 37), "metadata.name: has 37 characters"),
    },
)
async def test_what_is_wrong_is_said_on_the_object_before_its_first_time(space, crds, cron, words):
    cron = await space.apply(cron)
    [event] = await eventually(lambda: space.events(cron))
    assert (event["reason"], words in event["message"]) == ("InvalidRayCronJobSpec", True)
    if len(crds) == len(our_crds()):
        await space.status(cron, lambda status: words in status["message"])
    writes = await space.cluster.falls_quiet()
    await asyncio.sleep(3600)
    assert (await space.list(RAY_JOB), await space.cluster.writes()) == ([], writes)
