"""Queues, quota and the line."""

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.resources import NAMESPACE
from gangline.queues.api import WORKLOAD
from tests.builders import GPU, KUEUE, LINGER, flavor, queue, template
from tests.space import eventually
from tests.stories.sharing import WORKERS, job_of, start, usage


async def test_quota_holds_a_job_until_the_pods_of_another_have_gone(space):
    await space.nodes(2, gpus=8)
    cluster_queue, local_queue = queue("team", 4)
    await space.apply(flavor(), cluster_queue, local_queue)
    first = await start(space, "first", 3, pod=template(gpus=3, annotations=LINGER))
    second = await space.apply(job_of("second", 2))
    await space.status(
        second, lambda status: "2 nvidia.com/gpu of flavor any, which has 1 left" in status["reason"]
    )
    for each in (cluster_queue, local_queue):
        status = await space.status(
            each, lambda status: (status["admittedWorkloads"], status["pendingWorkloads"]) == (1, 1)
        )
        assert (usage(status)["any"]["total"], status["is"]["Active"]) == ("3", True)
    admission = (await space.status(await space.workload(first), lambda status: status["admission"]))[
        "admission"
    ]
    assert admission["clusterQueue"] == "team"
    assert admission["podSetAssignments"][1]["resourceUsage"][GPU] == "3"

    [lingering] = await space.pods(first, WORKERS)
    workload = await space.workload(first)
    await space.delete(first)
    await space.gone(workload)
    await start(space, "fits-beside", 1)
    assert not await space.pods(second)
    await space.delete(lingering, grace=0)
    await space.running(second, 2)
    await space.status(
        cluster_queue, lambda status: usage(status)["any"]["total"] == "3" and not status["pendingWorkloads"]
    )


@pytest.mark.parametrize(
    "change",
    [
        {"op": "add", "path": "/spec/suspend", "value": True},
        {"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 1},
    ],
)
async def test_quota_comes_back_when_a_job_is_suspended_or_shrinks(space, change):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2))
    first = await start(space, "first", 1, replicas=2)
    second = await space.apply(job_of("second", 1))
    await space.waits(second, "quota")
    await space.patch(first, [change])
    await space.running(second, 2)


async def test_editing_an_admitted_job_gains_it_nothing(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2))
    job = await start(space, "job", 2)
    await space.patch(
        job,
        [
            {"op": "remove", "path": "/metadata/labels"},
            {"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 2},
        ],
    )
    await space.waits(job, "1 more pod waits. Needs more quota than ClusterQueue team has")
    assert len(await space.pods(job, WORKERS)) == 1


@pytest.mark.flags("--patience", "1")
async def test_a_big_job_gets_through_a_steady_stream_of_small_ones(space):
    await space.nodes(gpus=4, cpus=32)
    running = [await start(space, f"small-{number}", 1, queue=None) for number in range(4)]
    big = await space.apply(job_of("big", 4, queue=None))
    await space.waits(big, "Room is held for it")
    for number, oldest in enumerate(running, 4):
        newcomer = await space.apply(job_of(f"small-{number}", 1, queue=None))
        await space.delete(oldest)
        await space.waits(newcomer, "needs 1 pod")
    await space.running(big, 2)


async def test_a_flavor_is_chosen_only_if_the_pods_fit_on_its_nodes(space):
    await space.nodes(2, gpus=2, labels={"gpu": "a100"})
    [t4] = await space.nodes(gpus=4, labels={"gpu": "t4"})
    await space.apply(
        flavor("a100", nodeLabels={"gpu": "a100"}),
        flavor("t4", nodeLabels={"gpu": "t4"}),
        *queue("team", {"a100": 4, "t4": 4}),
    )
    [pod] = await space.pods(await start(space, "job", 4), WORKERS)
    assert (pod["spec"]["nodeName"], pod["spec"]["nodeSelector"]) == (t4, {"gpu": "t4"})


async def test_a_label_rule_falls_back_and_a_wrong_one_is_explained(space):
    await space.nodes(gpus=1, labels={"gpu": "A100"})
    [spare] = await space.nodes(gpus=2, labels={"gpu": "T4"})

    def ruled(rule):
        return template(gpus=1, annotations={"gangline.dev/node-labels": rule})

    job = await start(
        space,
        "job",
        1,
        replicas=2,
        queue=None,
        pod=ruled('{"hard": [{"gpu": "A100"}, {"gpu": "in(T4, L4)"}]}'),
    )
    assert {pod["spec"]["nodeName"] for pod in await space.pods(job, WORKERS)} == {spare}
    wrong = await space.apply(job_of("wrong", 1, queue=None, pod=ruled('{"soft": {"gpu": "in()"}}')))
    reason = (await space.status(wrong, lambda status: status["reason"]))["reason"]
    for part in ("workerGroupSpecs[0]", 'soft["gpu"]', "in(a,b)"):
        assert part in reason


async def test_a_required_topology_keeps_a_gang_in_one_rack_or_waiting(space):
    for rack, count in (("a", 1), ("b", 2), ("c", 1)):
        await space.nodes(count, gpus=1, labels={"rack": rack})
    together = template(gpus=1, annotations={f"{KUEUE}/podset-required-topology": "rack"})
    job = await start(space, "first", 1, replicas=2, queue=None, pod=together)
    assert [pod["spec"]["nodeSelector"] for pod in await space.pods(job, WORKERS)] == [{"rack": "b"}] * 2
    await space.waits(
        await space.apply(job_of("second", 1, replicas=2, queue=None, pod=together)), "not within one rack"
    )


async def test_a_job_that_is_created_suspended_in_a_queue_is_resumed_and_the_default_queue_needs_no_label(
    space,
):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("default", 2))
    resumed = await start(space, "resumed", 2, queue="default", spec={"suspend": True})
    assert (await space.get(resumed))["spec"]["suspend"] is False
    await space.waits(await space.apply(job_of("unlabelled", 1, queue=None)), "ClusterQueue default")


@pytest.mark.flags("--require-queue")
async def test_with_require_queue_a_job_in_no_queue_waits_and_says_so(space):
    await space.nodes(gpus=1)
    job = await space.apply(job_of("job", 1, queue=None))
    await space.status(job, lambda status: "only jobs that are in a queue" in status["reason"])
    await space.apply(flavor(), *queue("default", 1))
    await space.running(job, 2)


async def test_each_missing_piece_of_a_queue_is_named_until_the_job_runs(space):
    await space.nodes(gpus=1)
    cluster_queue, local_queue = queue("team", 1, namespaceSelector={"matchLabels": {"team": "yes"}})
    job = await space.apply(job_of("job", 1))
    for words, correction in [
        ("LocalQueue team does not exist", local_queue),
        ("ClusterQueue team does not exist", cluster_queue),
        ("ResourceFlavor any", flavor()),
    ]:
        await space.waits(job, words)
        await space.apply(correction)
    await space.waits(job, f"does not admit namespace {space.name}")
    await space.api.patch(NAMESPACE, "", space.name, {"metadata": {"labels": {"team": "yes"}}})
    await space.running(job, 2)


async def test_an_inactive_workload_parks_its_job_until_it_is_active_again(space):
    await space.nodes(gpus=1)
    job = await start(space, "job", 1, queue=None)
    workload = await space.workload(job)
    await space.patch(workload, {"spec": {"active": False}})
    await space.status(job, lambda status: "parked" in status["reason"])
    await space.running(job, 0)
    await space.patch(workload, {"spec": {"active": True}})
    await space.running(job, 2)


async def test_a_job_is_parked_after_its_maximum_execution_time(space):
    await space.nodes(gpus=1)
    job = await space.apply(job_of("job", 1, queue=None, labels={f"{KUEUE}/max-exec-time-seconds": "2"}))
    await space.waits(job, "maximum execution time of 2 s")
    await space.running(job, 0)
    assert (await space.workload(job))["spec"]["active"] is False


async def test_a_held_queue_admits_nothing_and_a_drained_one_also_evicts(space):
    await space.nodes(gpus=2)
    cluster_queue, local_queue = queue("team", 2)
    await space.apply(flavor(), cluster_queue, local_queue)
    running = await start(space, "running", 1)
    await space.patch(cluster_queue, {"spec": {"stopPolicy": "Hold"}})
    await space.status(cluster_queue, lambda status: status["said"]["Active"]["reason"] == "Stopped")
    late = await space.apply(job_of("late", 1))
    await space.waits(late, "is stopped")
    assert len(await space.pods(running)) == 2

    await space.patch(cluster_queue, {"spec": {"stopPolicy": "HoldAndDrain"}})
    await space.running(running, 0)
    await space.patch(cluster_queue, {"spec": {"stopPolicy": "None"}})
    for job in (running, late):
        await space.running(job, 2)


async def test_queues_written_in_the_older_version_share_a_cohort(space):
    await space.nodes(gpus=2)
    older = [
        {**each, "apiVersion": f"{KUEUE}/v1beta1"}
        for name in ("team", "other")
        for each in queue(name, 1, cohort="all")
    ]
    await space.apply(flavor(), *older)
    await start(space, "borrows", 2)
    await space.status(older[1], lambda status: usage(status, "flavorUsage")["any"]["total"] == "2")


async def test_one_jobs_start_rewrites_nothing_of_those_that_go_on_waiting(space):
    await space.nodes(gpus=1)
    running = await start(space, "running", 1, queue=None)
    waiting = [await space.apply(job_of(f"job-{number}", 1, queue=None)) for number in range(20)]
    for job in waiting:
        await space.status(job, lambda status: status["reason"] and status["endpoints"])
        await space.status(await space.workload(job), lambda status: status["conditions"])

    async def the_next_is_ready():
        return any(each["status"].get("state") == "ready" for each in await space.list(RAY_CLUSTER))

    before = await space.versions(RAY_CLUSTER, WORKLOAD)
    await space.delete(running)
    await eventually(the_next_is_ready)
    assert len(await space.versions(RAY_CLUSTER, WORKLOAD) - before) == 2


async def test_a_time_limit_goes_with_its_label_and_one_on_the_workload_stays(space):
    label = f"{KUEUE}/max-exec-time-seconds"
    job = await space.apply(job_of("job", 1, queue=None, labels={label: "60"}))
    await space.waits(job, "no nodes")
    await space.patch(job, {"metadata": {"labels": {label: None}}})
    await space.cluster.settle()
    workload = await space.workload(job)
    assert "maximumExecutionTimeSeconds" not in workload["spec"]
    await space.patch(workload, {"spec": {"maximumExecutionTimeSeconds": 500}})
    await space.nodes(gpus=1)
    await space.running(job, 2)
    assert (await space.record(job)).grant.time_limit == 500
