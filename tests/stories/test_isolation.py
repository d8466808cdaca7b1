"""Whatever a tenant writes, and whatever is taken from under a job, only that job can suffer by it."""

import asyncio
import secrets
import time

import pytest

from gangline.client.rows import job_row
from gangline.kinds.ray import RayCluster
from gangline.lifecycle.record import RECORD_ANNOTATION
from gangline.model.objects import Object, read
from gangline.model.resources import NAMESPACE, NODE
from gangline.scheduling import _turn
from tests.builders import (
    GPU,
    KUEUE,
    LINGER,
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
from tests.space import eventually, uids
from tests.stories.sharing import job_of, start

DAY = 86400


def metric(space, name, **labels):
    return space.cluster.controller.instance.metrics.registry.get_sample_value(name, labels) or 0


def with_containers(count, **limits):
    containers = [{"name": f"c{n}", "image": "unused", "resources": {"limits": limits}} for n in range(count)]
    return {"spec": {"containers": containers}}


def preferring(weight):
    preferred = [{"weight": weight, "preference": {"matchExpressions": [{"key": "a", "operator": "Exists"}]}}]
    return template(affinity={"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}})


def apart_from(count):
    terms = [{"topologyKey": "zone", "labelSelector": {"matchLabels": {"a": str(n)}}} for n in range(count)]
    return template(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})


@table(
    ("pod", "said"),
    {
        "nine containers of 1Ei": (
            with_containers(9, memory="1Ei"),
            "template.spec.containers[*].resources.memory: comes to more",
        ),
        "a weight of 10^19": (
            preferring(10**19),
            "preferredDuringSchedulingIgnoredDuringExecution[0].weight: expected",
        ),
        "a host port of 2^64": (
            template(container={"ports": [{"hostPort": 2**64}]}),
            "ports[0].hostPort: expected",
        ),
        "33 terms of anti-affinity": (
            apart_from(33),
            "has 33 different terms of pod affinity and anti-affinity, spread and exclusive claims",
        ),
        "5,000 tolerations": (
            template(tolerations=[{"key": f"k{n}"} for n in range(5000)]),
            "and the limit is 4,096",
        ),
    },
)
async def test_a_value_past_all_bounds_is_named_in_its_own_jobs_status(space, pod, said):
    await space.nodes()
    job = await space.apply(ray_cluster("odd", group(pod=pod)))
    await space.status(job, lambda status: said in status["reason"])
    await space.cluster.controller.start()
    await space.running(await space.apply(ray_cluster("neighbour", group())), 2)
    assert metric(space, "gangline_job_errors_total", during="decision") == 0


@pytest.mark.parametrize("memory", ["1Ei", "7Ei"])
async def test_a_pod_of_no_job_and_absurd_size_takes_its_own_node_and_no_more(space, memory):
    taken, free = await space.nodes(2)
    for number in range(9):
        spec = with_containers(9, memory=memory)["spec"] | {"nodeName": taken}
        await space.apply(manifest("v1", "Pod", f"huge{number}", spec))
    job = await space.apply(ray_cluster("job", head=with_containers(1, memory="1Gi")))
    assert [pod["spec"]["nodeName"] for pod in await space.running(job, 1)] == [free]


@pytest.mark.parametrize("during", ["decision", "placement"])
async def test_an_exception_becomes_the_refusal_of_the_job_that_met_it(space, monkeypatch, during):
    step, place = RayCluster.step, _turn.place
    if during == "decision":
        monkeypatch.setattr(
            RayCluster, "step", lambda kind, job, gang: 1 / (job.name != "bad") and step(kind, job, gang)
        )
    else:
        monkeypatch.setattr(
            _turn, "place", lambda s, budget, sets: 1 / (len(sets) == 1) and place(s, budget, sets)
        )
    space.cluster.expect_traceback("ZeroDivisionError")
    await space.nodes()
    bad = await space.apply(ray_cluster("bad", group()))
    await space.status(bad, lambda status: "Gangline failed while" in status["reason"])
    assert (await space.waits(bad, "ZeroDivisionError")).reason == "InternalError"
    await space.running(await space.apply(ray_cluster("good")), 1)
    assert metric(space, "gangline_job_errors_total", during=during) > 0
    await space.cluster.falls_quiet()


async def test_a_label_that_nothing_selects_causes_no_pass(space):
    [node] = await space.nodes(gpus=1)
    await start(space, "running", 1, queue=None)
    await space.waits(await space.apply(job_of("waiting", 1, queue=None)), "needs 1 pod")
    await space.cluster.falls_quiet()
    passes = metric(space, "gangline_decision_seconds_count", about="line")
    for second in range(20):
        await space.api.patch(NODE, "", node, {"metadata": {"labels": {"heartbeat": str(second)}}})
        await asyncio.sleep(1)
    assert metric(space, "gangline_decision_seconds_count", about="line") == passes > 0


CLASSES = {
    "PriorityClass": (
        manifest("scheduling.k8s.io/v1", "PriorityClass", "it", value=5),
        {"priorityClassName": "it"},
    ),
    "RuntimeClass": (
        manifest("node.k8s.io/v1", "RuntimeClass", "it", handler="h", overhead={"podFixed": {"cpu": "1"}}),
        {"runtimeClassName": "it"},
    ),
}


@table(("its_class", "naming_it"), CLASSES)
@pytest.mark.parametrize("end", ["success", "deadline", "batch Job"])
async def test_a_job_whose_class_is_deleted_runs_ends_and_frees_its_room(space, its_class, naming_it, end):
    await space.nodes(gpus=2)
    await space.apply(its_class, flavor(), *queue("team", 2))
    run = {"activeDeadlineSeconds": 100, "cleanPodPolicy": "Running"}
    given = pytorch("job", 1, pod={"gpus": 1, **naming_it}, run=run)
    if end == "batch Job":
        given = wrapping.job("job", 2, {"suspend": True}, queue="team", gpus=1, **naming_it)
    pods = await space.running(job := await space.apply(given), 2)
    waiting = await space.apply(job_of("waiting", 2))
    await space.delete(its_class)
    await space.cluster.controller.start()
    await asyncio.sleep(30)
    assert (uids(await space.running(job, 2)), (await space.record(job)).wait) == (uids(pods), None)
    for pod in pods if end != "deadline" else ():
        await space.end_pod(pod)
    await space.running(waiting, 2, seconds=120)
    assert (await space.record(job)).outcome.succeeded == (end != "deadline")


@table(("its_class", "naming_it"), CLASSES)
async def test_a_job_that_has_not_started_waits_for_its_class(space, its_class, naming_it):
    await space.nodes()
    job = await space.apply(ray_cluster("job", head=template(**naming_it)))
    await space.waits(job, f"{next(iter(naming_it))}: {its_class['kind']} it does not exist")
    await space.apply(its_class)
    await space.running(job, 1)


def bulky_group(name):
    """Its labels do not compress, and its grant repeats them."""
    pod = template()
    pod["metadata"]["labels"] = {
        f"k{secrets.token_hex(30)}": f"v{secrets.token_hex(30)}" for _ in range(1500)
    }
    return group(name, pod=pod)


async def test_a_job_whose_record_would_not_fit_gives_the_limit_and_holds_nothing(space):
    await space.nodes(cpus=4)
    job = await space.apply(ray_cluster("job", *map(bulky_group, "abc")))
    await space.status(job, lambda status: "would pass the limit of 240 KiB" in status["reason"])
    assert (await space.waits(job, "240 KiB")).hopeless
    await space.cluster.falls_quiet()
    neighbour = await space.apply(ray_cluster("neighbour", group(replicas=3)))
    await space.running(neighbour, 4)
    await space.delete(neighbour)
    await space.patch(job, {"spec": {"workerGroupSpecs": [group()]}})
    await space.running(job, 2)


async def test_growth_that_the_record_has_no_room_for_leaves_the_job_running(space):
    await space.nodes()
    job = await space.apply(ray_cluster("job"))
    [head] = await space.running(job, 1)
    await space.patch(job, {"spec": {"workerGroupSpecs": list(map(bulky_group, "abc"))}})
    await space.waits(job, "240 KiB")
    await space.cluster.falls_quiet()
    await space.delete(head)
    assert uids(await space.running(job, 1)) != uids([head])


async def test_a_job_whose_workload_is_refused_says_so_in_its_status(space):
    await space.nodes()
    limit = await space.apply(
        manifest("v1", "ResourceQuota", "limit", {"hard": {f"count/workloads.{KUEUE}": 0}})
    )
    job = await space.apply(ray_cluster("job"))
    await space.status(job, lambda status: "The API server refused its Workload" in status["reason"])
    await space.delete(limit)
    await space.running(job, 1)


@pytest.mark.parametrize("restart", [False, True])
async def test_the_jobs_of_a_deleted_queue_count_against_its_cohort_until_they_end(space, restart):
    await space.nodes(2, gpus=8)
    borrower = queue("borrower", 0, cohortName="all")
    await space.apply(flavor(), *queue("lender", 8, cohortName="all"), *borrower)
    borrowed = await start(space, "borrowed", 8, queue="borrower")
    for each in borrower:
        await space.delete(each)
    if restart:
        await space.cluster.controller.start()
    own = await space.apply(job_of("own", 8, queue="lender"))
    await space.waits(own, f"Other queues have borrowed 8 of its own 8 {GPU}")
    pods = await space.running(borrowed, 2)
    await space.delete(pods[-1])
    await space.running(borrowed, 2)
    await space.cluster.falls_quiet()
    assert await space.pods(own) == []
    await space.delete(borrowed)
    await space.running(own, 2)


SUSPENSIONS = {
    "spec.suspend": ({"spec": {"suspend": True}}, {"spec": {"suspend": False}}),
    "the annotation": (
        {"metadata": {"annotations": {"gangline.dev/suspend": "true"}}},
        {"metadata": {"annotations": {"gangline.dev/suspend": None}}},
    ),
    "a wrong spec": (
        {"metadata": {"annotations": {"gangline.dev/ready-timeout-seconds": "soon"}}},
        {"metadata": {"annotations": {"gangline.dev/ready-timeout-seconds": None}}},
    ),
}


@table(("leaving", "returning"), SUSPENSIONS)
async def test_time_out_of_the_line_is_not_waiting(space, leaving, returning):
    await space.nodes(gpus=1)
    running = await start(space, "running", 1, queue=None)
    resumed = await space.apply(job_of("resumed", 1, queue=None))
    await asyncio.sleep(60)
    await space.patch(resumed, leaving)
    await asyncio.sleep(2 * DAY)
    patient = await space.apply(job_of("patient", 1, queue=None))
    await asyncio.sleep(90)
    await space.cluster.controller.start()
    await space.patch(resumed, returning)
    assert not (await space.waits(resumed, "needs 1 pod")).refusal.held
    row = job_row(read(await space.workload(resumed), Object))
    assert time.time() - row.since == pytest.approx(60, abs=3)
    await space.delete(running)
    await space.running(patient, 2)
    assert await space.pods(resumed) == []


async def test_a_nominated_job_that_is_suspended_keeps_the_time_that_it_has_waited(space):
    await space.nodes(gpus=2)
    preempting = {"withinClusterQueue": "LowerPriority"}
    await space.apply(flavor(), *queue("team", 2, preemption=preempting), *priorities(high=9))
    slow = template(gpus=2, annotations=LINGER, terminationGracePeriodSeconds=3600)
    await space.running(await space.apply(job_of("low", 2, pod=slow)), 2)
    await space.waits(high := await space.apply(job_of("high", 2, priority="high")), "Room is being freed")
    await asyncio.sleep(100)
    await space.patch(high, {"spec": {"suspend": True}})
    await space.waits(high, "suspended")
    assert (await space.record(high)).waited >= 100


@pytest.mark.parametrize(("text", "said"), [("x", "has a damaged"), ('{"version": 99}', "a newer Gangline")])
async def test_a_job_whose_record_is_unreadable_says_so_and_is_left_as_it_is(space, text, said):
    await space.nodes()
    pods = await space.running(job := await space.apply(ray_cluster("job")), 1)
    workload = await space.workload(job)
    await space.patch(workload, {"metadata": {"annotations": {RECORD_ANNOTATION: text}}})
    await space.status(job, lambda status: said in status["reason"])
    await space.running(await space.apply(ray_cluster("neighbour")), 1)
    assert uids(await space.pods(job)) == uids(pods)
    assert (await space.get(workload))["metadata"]["annotations"][RECORD_ANNOTATION] == text


async def test_a_job_that_ran_for_days_comes_back_as_a_newcomer(space):
    await space.nodes(gpus=1)
    resumed = await start(space, "resumed", 1, queue=None)
    await asyncio.sleep(2 * DAY)
    await space.patch(resumed, {"spec": {"suspend": True}})
    running = await start(space, "running", 1, queue=None)
    earlier = await space.apply(job_of("z-earlier", 1, queue=None))
    await asyncio.sleep(5)
    await space.patch(resumed, {"spec": {"suspend": False}})
    assert not (await space.waits(resumed, "needs 1 pod")).refusal.held
    await space.delete(running)
    await space.running(earlier, 2)


async def test_the_minimum_of_a_group_that_is_added_starts_whole(space):
    await space.nodes(gpus=2)
    job = await space.apply(ray_cluster("job", spec={"enableInTreeAutoscaling": True}))
    await space.running(job, 1)
    await space.patch(job, {"spec": {"workerGroupSpecs": [group(replicas=6, minReplicas=4, gpus=1)]}})

    async def bound_workers(count):
        await space.cluster.falls_quiet()
        pods = await space.pods(job, "ray.io/node-type=worker")
        assert sum("nodeName" in pod["spec"] for pod in pods) == count

    await space.waits(job, "4 more pods wait")
    await bound_workers(0)
    await space.nodes(gpus=3)
    await space.waits(job, "1 more pod waits")
    await bound_workers(5)


@table(
    "job",
    {
        "RayCluster": ray_cluster("job", group()),
        "RayCluster with Redis": ray_cluster(
            "job", spec={"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}
        ),
        "RayJob": ray_job("job", group()),
        "PyTorchJob": pytorch("job", 1),
        "AppWrapper": wrapping.newer("job", wrapping.job(), wrapping.service()),
    },
)
async def test_nothing_is_created_in_a_terminating_namespace(space, job):
    await space.nodes()
    await space.apply(job)
    await space.cluster.settle()
    pods = await space.pods()
    assert pods
    await space.api.request("DELETE", NAMESPACE.path(name=space.name))
    await asyncio.sleep(0.1)
    requests = space.cluster.controller.requests
    requests.clear()
    for pod in pods:  # As the namespace controller does, before it deletes anything else.
        await space.delete(pod, grace=0) if await space.get(pod) else None

    async def namespace_is_gone():
        return not await space.api.get(NAMESPACE, "", space.name, dict)

    await eventually(namespace_is_gone)
    assert [each.path for each in requests if each.method == "POST" and each.writes] == []
