"""Nobody is evicted for a job that could not then be created."""

import asyncio

import pytest

from gangline.model.resources import POD
from tests.builders import (
    GPU,
    flavor,
    group,
    manifest,
    priorities,
    queue,
    ray_cluster,
    ray_job,
    table,
    template,
)
from tests.kinds.appwrapper import wrapping
from tests.kinds.training.jobs import pytorch
from tests.space import uids
from tests.stories.sharing import job_of, start

HIGH = {"queue": "team", "priority": "high"}
NO_VOLUME = {"container": {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}}
A_LONG_TIME = 600


async def full_cluster(space, victims_space=None):
    """Returns a job of low priority that has both GPUs, and its pods."""
    await space.nodes(gpus=2)
    cluster_queue, local_queue = queue("team", 2, preemption={"withinClusterQueue": "LowerPriority"})
    await space.apply(flavor(), cluster_queue, local_queue, *priorities(high=9))
    if victims_space:
        await victims_space.apply(local_queue)
    low = await start(victims_space or space, "low", 2)
    return low, await (victims_space or space).pods(low)


async def stays_whole(space, job, pods):
    await asyncio.sleep(A_LONG_TIME)
    assert uids(await space.pods(job)) == uids(pods)
    assert (await space.record(job)).attempt.number == 1


async def resource_quota(space, hard, **spec):
    limit = await space.apply(manifest("v1", "ResourceQuota", "limit", {"hard": hard, **spec}))
    await space.status(limit, lambda status: status["used"])
    return limit


@table(
    "job",
    {
        "RayCluster": ray_cluster("high", group(pod=template(gpus=2, **NO_VOLUME)), **HIGH),
        "RayJob": ray_job("high", group(pod=template(gpus=2, **NO_VOLUME)), **HIGH),
        "PyTorchJob": pytorch("high", 1, pod={"gpus": 1, **NO_VOLUME}, metadata=HIGH),
        "Job": wrapping.job("high", 1, {"suspend": True}, gpus=2, serviceAccountName="data", **HIGH),
        "AppWrapper": wrapping.newer("high", wrapping.pod(gpus=2, **NO_VOLUME), **HIGH),
    },
)
async def test_a_job_whose_pods_would_be_refused_preempts_nobody_and_says_why(space, job):
    low, pods = await full_cluster(space)
    high = await space.apply(job)
    wait = await space.waits(high, "It preempts nobody, since the API server refuses a Pod (spec")
    assert '"data"' in wait.hint
    await space.status(high, lambda status: "It preempts nobody" in str(status))
    writes = await space.cluster.falls_quiet()
    await space.cluster.controller.start()
    await stays_whole(space, low, pods)
    assert await space.cluster.writes() == writes


async def test_it_preempts_once_its_spec_is_corrected(space):
    await full_cluster(space)
    high = await space.apply(job_of("high", 2, pod=template(gpus=2, **NO_VOLUME), priority="high"))
    await space.waits(high, "It preempts nobody")
    volumes = {"op": "add", "path": "/spec/workerGroupSpecs/0/template/spec/volumes"}
    await space.patch(high, [{**volumes, "value": [{"name": "data", "emptyDir": {}}]}])
    await space.running(high, 2, seconds=20)


async def test_it_preempts_once_what_it_lacked_is_there(space):
    await full_cluster(space)
    high = await space.apply(
        job_of("high", 2, pod=template(gpus=2, serviceAccountName="late"), priority="high")
    )
    await space.waits(high, "It preempts nobody")
    await space.apply(manifest("v1", "ServiceAccount", "late"))
    await space.running(high, 2)


def stateful_set():
    item = wrapping.deployment(kind="StatefulSet", gpus=2, **NO_VOLUME)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    item["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    return wrapping.newer("high", item, **HIGH)


@table(
    "job",
    {
        "the autoscaler's account": ray_cluster(
            "high", group(gpus=2, minReplicas=1), spec={"enableInTreeAutoscaling": True}, **HIGH
        ),
        "a StatefulSet's volume": stateful_set(),
    },
)
async def test_what_a_job_will_make_itself_does_not_keep_it_from_preempting(space, job):
    low, _ = await full_cluster(space)
    await space.apply(job)
    await space.waits(low, "Preempted")


async def test_a_child_that_is_refused_costs_others_one_eviction_and_no_more(space):
    low, _ = await full_cluster(space)
    in_the_way = await space.apply(wrapping.service("high-head-svc"))
    high = await space.apply(job_of("high", 2, priority="high"))
    await space.waits(high, "It preempts nobody, since the API server refuses a Service")
    await asyncio.sleep(A_LONG_TIME)
    await space.running(low, 2)
    assert (await space.record(low)).attempt.number == 2
    await space.delete(in_the_way)
    await space.running(high, 2)


@table(
    ("hard", "short"),
    {
        "GPUs": ({f"requests.{GPU}": 1}, f"it needs 2 requests.{GPU}, and ResourceQuota limit would have 1"),
        "pods, of which each alone would pass": (
            {"pods": 2},
            "it needs 3 pods, and ResourceQuota limit would have 2",
        ),
        "limits": (
            {"limits.cpu": "2500m"},
            "it needs 3 limits.cpu, and ResourceQuota limit would have 2500m",
        ),
    },
)
async def test_a_gang_that_its_resource_quota_has_no_room_for_preempts_nobody(space, hard, short):
    other = await space.neighbor()
    low, pods = await full_cluster(space, other)
    limit = await resource_quota(space, hard)
    high = await space.apply(job_of("high", 1, replicas=2, priority="high"))
    await space.waits(high, f"It preempts nobody, since {short}.")
    writes = await space.cluster.falls_quiet()
    await space.cluster.controller.start()
    await stays_whole(other, low, pods)
    assert await space.cluster.writes() == writes
    await space.patch(limit, {"spec": {"hard": dict.fromkeys(hard, 3)}})
    await space.running(high, 3, seconds=10)


async def test_it_preempts_once_its_resource_quota_would_have_room(space):
    low, pods = await full_cluster(space)
    limit = await resource_quota(space, {"pods": 2})
    high = await space.apply(job_of("high", 1, replicas=2, priority="high"))
    await space.waits(high, "it needs 3 pods, and ResourceQuota limit would have 2")
    assert uids(await space.pods(low)) == uids(pods)
    await space.patch(limit, {"spec": {"hard": {"pods": 3}}})
    await space.running(high, 3)
    assert (await space.record(high)).attempt.number == 1


@pytest.mark.parametrize(("pods", "starts"), [(3, True), (2, False)])
async def test_what_the_victims_free_counts_towards_the_resource_quota(space, pods, starts):
    low, before = await full_cluster(space)
    await resource_quota(space, {"pods": pods, f"requests.{GPU}": 2})
    high = await space.apply(job_of("high", 1, replicas=2, priority="high"))
    if starts:
        await space.running(high, 3)
        assert not [each for each in space.cluster.controller.requests if each.writes and each.code == 403]
    else:
        await space.waits(high, "it needs 3 pods, and ResourceQuota limit would have 2")
        await stays_whole(space, low, before)


async def test_a_resource_quota_of_another_scope_is_no_obstacle(space):
    await full_cluster(space)
    await resource_quota(space, {"pods": 0}, scopes=["Terminating"])
    await space.running(await space.apply(job_of("high", 2, priority="high")), 2)


async def test_a_job_that_preempts_nobody_is_not_tried_first(space):
    await space.nodes(gpus=2)
    await space.running(await space.apply(job_of("job", 2, queue=None)), 2)
    assert [each for each in space.cluster.controller.requests if "dryRun" in each.query] == []
    assert len(await space.list(POD)) == 2
