"""A node's kubelet falls silent, so that its pods stay Terminating."""

import asyncio
import time

import pytest

from gangline.model.objects import seconds_of
from gangline.model.resources import POD
from tests.builders import LINGER, flavor, group, queue, ray_cluster, ray_job, template
from tests.kinds.appwrapper import wrapping
from tests.kinds.ray.driving import launch
from tests.kinds.training.driving import attempt, crash, reaches, retries, start
from tests.kinds.training.jobs import elastic, pytorch
from tests.space import eventually, names, uids
from tests.stories.nodes import afflict, node_of
from tests.virtual.node_faults import DEAD, EVICTED_AFTER, MARKED_AFTER

SPREAD = {"gpus": 1}
EVICTION = MARKED_AFTER + EVICTED_AFTER


async def until_terminating(space, pod):
    async def deleted():
        return (await space.get(pod))["metadata"]["deletionTimestamp"]

    return seconds_of(await eventually(deleted, EVICTION + 10))


async def test_a_training_job_goes_on_whole_a_minute_past_the_lost_pods_grace_period(space):
    await space.nodes(4, gpus=1)
    job, pods = await start(space, pytorch(pod=SPREAD, restart="Never"))
    afflict(space, node := node_of(lost := pods["worker-1"]), DEAD)
    await space.waits(job, f"Pod j-worker-1 is on node {node}, which is not ready.", 60)
    deadline = await until_terminating(space, lost)
    await space.waits(job, "by force")
    await space.cluster.controller.start()
    await space.gone(lost, 100)
    assert deadline + 60 <= time.time() < deadline + 62
    assert node not in map(node_of, (await attempt(space, job, 2, 3)).values())
    said = (await reaches(space, job, "Running"))["said"]
    assert f"Pod j-worker-1 was lost with node {node}" in said["NodeFault"]["message"]
    assert "Waiting" not in said


@pytest.mark.flags("--no-force-delete")
async def test_without_force_a_job_waits_with_no_room_and_names_the_pod_and_the_remedy(space):
    await space.nodes(4, gpus=1)
    job, pods = await start(space, pytorch(pod=SPREAD))
    afflict(space, node_of(pods["worker-1"]), DEAD)
    await asyncio.sleep(2 * 3600)
    said = (await reaches(space, job, "Waiting"))["said"]
    assert "`kubectl delete pod j-worker-1 --namespace ns --force`" in said["Waiting"]["message"]
    assert (await space.record(job)).grant is None
    assert names(await space.pods(terminating=True)) == ["j-worker-1"]
    await space.delete(pods["worker-1"], grace=0)
    await space.running(job, 3)


async def test_a_pod_that_is_stuck_on_a_healthy_node_is_not_forced_and_no_gang_starts_without_it(space):
    await space.nodes()
    job, pods = await start(space, pytorch())
    await space.patch(pods["worker-0"], {"metadata": {"annotations": LINGER}})
    await space.delete(pods["worker-0"])
    await asyncio.sleep(2 * 3600)
    assert (await space.waits(job, "Pod j-worker-0")).reason == "PodStuck"
    assert names(await space.pods(terminating=True)) == ["j-worker-0"]
    assert (await space.record(job)).grant is None


async def test_a_finalizer_that_outlasts_the_force_is_named_and_no_gang_starts_without_its_pod(space):
    await space.nodes(4, gpus=1)
    job, pods = await start(space, pytorch(pod=SPREAD))
    await space.patch(pods["worker-1"], {"metadata": {"finalizers": ["example.com/kept"]}})
    afflict(space, node_of(pods["worker-1"]), DEAD)
    await asyncio.sleep(EVICTION + 100)
    await space.waits(job, "It has the finalizer example.com/kept.")
    assert (await space.record(job)).grant is None
    assert names(await space.pods(terminating=True)) == ["j-worker-1"]


@pytest.mark.flags("--no-force-delete")
async def test_without_force_an_elastic_job_that_has_enough_workers_runs_on(space):
    await space.nodes(5, gpus=1)
    job, pods = await start(space, elastic(workers=4, pod=SPREAD), 4)
    afflict(space, node_of(pods.pop("worker-1")), DEAD)
    await asyncio.sleep(3600)
    assert uids(await space.pods(job)) == uids(pods.values())


DELETED = {
    "ray": lambda: ray_cluster("first", group(gpus=1), queue="team"),
    "finalizer": lambda: wrapping.job(
        "first", 1, {"suspend": True, "podReplacementPolicy": "Failed"}, queue="team", gpus=1
    ),
}


@pytest.mark.parametrize("first", DELETED.values(), ids=DELETED)
async def test_the_quota_of_a_deleted_jobs_pod_is_freed(space, first):
    [node] = await space.nodes(gpus=1)
    await space.apply(flavor(), *queue("team", 1))
    job = await space.apply(first())
    await space.cluster.settle()
    await space.nodes(gpus=1)
    afflict(space, node, DEAD)
    for pod in await space.pods(job):
        await space.patch(pod, {"metadata": {"finalizers": ["example.com/kept"]}})
    await space.delete(job)
    second = await space.apply(ray_cluster("second", group(gpus=1), queue="team"))
    await space.waits(second, "quota")
    await space.running(second, 2, seconds=100)


async def test_a_pod_that_is_not_ganglines_is_left_alone(space):
    [node] = await space.nodes()
    pod = await space.apply(wrapping.pod())
    await space.running(None, 1)
    afflict(space, node, DEAD)
    await asyncio.sleep(3600)
    assert space.cluster.server.find(POD, "ns", pod["metadata"]["name"])


async def test_a_node_that_comes_back_in_time_ends_its_pods_itself(space):
    [node] = await space.nodes()
    job = await space.apply(ray_cluster("ray", head=template(terminationGracePeriodSeconds=600)))
    [head] = await space.running(job, 1)
    afflict(space, node, DEAD)
    await until_terminating(space, head)
    afflict(space, node, None)
    await space.running(job, 1)
    assert "by force" not in space.cluster.controller.logged


@pytest.mark.parametrize("restart", ["ExitCode", "OnFailure"])
async def test_a_retry_is_given_back_once_the_peers_node_is_known_to_have_died(space, restart):
    await space.nodes(4, gpus=1)
    job, pods = await start(space, pytorch(pod=SPREAD, restart=restart, run={"backoffLimit": 2}))
    afflict(space, node_of(pods["worker-1"]), DEAD)
    await (
        space.end_pod(pods["master-0"], 134) if restart == "ExitCode" else crash(space, pods["master-0"], 1)
    )
    await retries(space, job, 1)
    await space.cluster.controller.start()
    await retries(space, job, 0)
    assert "FailedFirst" not in [each.fault for each in (await space.record(job)).node_faults]


async def test_a_retry_from_long_before_a_node_died_stays_spent(space):
    await space.nodes(4, gpus=1)
    job, pods = await start(space, pytorch(pod=SPREAD))
    await crash(space, pods["master-0"], 1)
    await asyncio.sleep(600)
    afflict(space, node_of(pods["worker-1"]), DEAD)
    await asyncio.sleep(MARKED_AFTER + 10)
    assert (await space.record(job)).own.state["retries"] == 1


async def running_ray_job(space):
    await space.nodes(3, gpus=1)
    ray = await launch(space, ray_job("job", group(gpus=1), head=template(gpus=1)))
    await ray.ray_says("RUNNING")
    return ray


async def test_a_head_that_is_silent_on_a_dead_node_is_lost_which_costs_no_retry(space):
    ray = await running_ray_job(space)
    afflict(space, node := node_of(ray.pod("head")), DEAD)
    space.cluster.dashboard.clear()
    await space.status(ray.created, lambda status: status["jobDeploymentStatus"] == "Retrying", 90)
    assert f"is silent on node {node}" in ray.status["message"]
    await space.status(ray.created, lambda status: status["jobDeploymentStatus"] == "Running", 120)
    assert (ray.status["failed"], node_of(ray.pod("head")) != node) == (0, True)


async def test_a_head_that_answers_is_kept_until_kubernetes_evicts_it(space):
    ray = await running_ray_job(space)
    afflict(space, node_of(ray.pod("head")), DEAD)
    await asyncio.sleep(EVICTION - 5)
    assert ray.phases == ["Initializing", "Running"]


async def test_a_ray_job_that_fails_while_a_workers_node_is_dead_costs_no_retry(space):
    ray = await running_ray_job(space)
    afflict(space, node_of(ray.pod("worker")), DEAD)
    await asyncio.sleep(MARKED_AFTER + 1)
    await ray.ray_says("FAILED", "an actor died")
    await ray.end_submitter()
    assert (ray.phase, ray.status["failed"]) in (("Retrying", 0), ("Initializing", 0))
