"""Nodes on demand, from a stand-in for the autoscaler."""

import asyncio
import re
from itertools import pairwise
from pathlib import Path

import yaml

from gangline.model.resources import POD_TEMPLATE
from gangline.queues.provisioning import REQUEST
from tests.builders import GPU, flavor, group, ray_cluster, ray_job, table, template
from tests.kinds.training.jobs import pytorch
from tests.space import eventually_passes
from tests.stories.autoscaler import ATOMIC, GKE, Autoscaler, provisioning
from tests.stories.checks import Approver, checked_queue, entries, entry_is, true
from tests.stories.nodes import node_of
from tests.stories.sharing import WORKERS, job_of, start

CONSUME = "autoscaling.x-k8s.io/consume-provisioning-request"


async def cloud(space, own_gpus=0, more_checks=(), **config):
    """A queue with the flavor `own`, which has a node, and then `rented`, which has none."""
    autoscaler = await Autoscaler(space).install()
    await space.nodes(cpus=32, gpus=own_gpus, labels={"pool": "own"})
    flavors = [flavor(each, nodeLabels={"pool": each}) for each in ("own", "rented")]
    checks = dict.fromkeys(("nodes", *more_checks), ("rented",))
    await space.apply(
        *flavors, *provisioning(**config), *checked_queue("team", {"own": 8, "rented": 64}, checks)
    )
    return autoscaler


async def nothing_is_asked_for(space):
    async def none():
        assert not await space.list(REQUEST) + await space.list(POD_TEMPLATE)

    await eventually_passes(none)


async def test_a_gang_starts_whole_on_a_pool_that_had_no_nodes(space):
    autoscaler = await cloud(space, parameters={"zone": "a", "size": "s"})
    job = await space.apply(job_of("job", 4, replicas=3, annotations={"provreq.kueue.x-k8s.io/zone": "b"}))
    request = await autoscaler.request_of(job)
    workload = (await space.workload(job))["metadata"]
    assert request["metadata"]["name"] == f"{workload['name']}-nodes-1"
    assert request["metadata"]["ownerReferences"][0]["uid"] == workload["uid"]
    assert request["spec"]["parameters"] == {"zone": "b", "size": "s"}
    [(spec, count)] = await autoscaler.pods_of(request)
    assert (count, spec["nodeSelector"]) == (3, {"pool": "rented"})
    assert str(spec["containers"][0]["resources"]["requests"][GPU]) == "4"

    await autoscaler.say(request, true("Provisioned", "Expected in 5 minutes", "False"))
    assert not (await space.waits(job, "Expected in 5 minutes")).hopeless
    await autoscaler.provision(request)
    added = await autoscaler.add_nodes(request, most=2)
    assert not (await space.waits(job, "Its new nodes are on their way")).hopeless
    assert not await space.pods()
    added += await autoscaler.add_nodes(request, most=1)
    await space.running(job, 4)
    workers = await space.pods(job, WORKERS)
    assert sorted(map(node_of, workers)) == sorted(added)
    for annotations in (each["metadata"]["annotations"] for each in workers):
        assert annotations[CONSUME] == request["metadata"]["name"]
        assert annotations["autoscaling.x-k8s.io/provisioning-class-name"] == ATOMIC
    await space.delete(job)
    await nothing_is_asked_for(space)


async def test_the_manual_s_queue_tells_what_the_manual_shows(space):
    autoscaler, root = await Autoscaler(space).install(), Path(__file__).parents[2]
    await space.nodes(labels={"pool": "own"})
    await space.apply(*yaml.safe_load_all((root / "examples/on-demand.yaml").read_text()))
    job = await space.apply(job_of("job", 8))
    await autoscaler.say(
        await autoscaler.request_of(job), true("Provisioned", "Expected in 5 minutes", "False")
    )
    told = (await space.waits(job, "Expected")).message
    assert re.sub("-[0-9a-f]{5}-", "-5d41e-", told) in (root / "docs/cluster/checks.md").read_text()


async def test_a_job_that_fits_on_an_earlier_flavor_asks_for_no_nodes(space):
    await cloud(space, own_gpus=4)
    job = await start(space, "job", 4)
    assert not await entries(space, job)
    assert not space.cluster.server.log(REQUEST)


async def test_a_flavor_that_the_label_rule_excludes_is_not_asked_for(space):
    await cloud(space)
    rule = {"gangline.dev/node-labels": '{"hard": {"pool": "own"}}'}
    job = await space.apply(job_of("job", 1, pod=template(gpus=1, annotations=rule)))
    assert (await space.waits(job, "workers")).hopeless
    assert not space.cluster.server.log(REQUEST)


@table("other_check", {"alone": False, "while another check runs": True})
async def test_nodes_that_were_made_for_a_job_go_to_no_other_even_across_a_restart(space, other_check):
    approver = await Approver(space).start()
    autoscaler = await cloud(space, more_checks=["approval"] * other_check)
    rival = await space.apply(job_of("a-rival", 4, queue=None))
    job = await space.apply(job_of("job", 4, replicas=2))
    await autoscaler.provision(request := await autoscaler.request_of(job))
    await entry_is(space, job, "nodes", "Ready")
    for _ in range(2):
        await space.cluster.settle()
        await space.cluster.controller.start()
        assert not await space.pods()
        await autoscaler.add_nodes(request, most=1)
    if other_check:
        await space.cluster.settle()
        await approver.say(job, "Ready")
    await space.running(job, 3)
    assert not await space.pods(rival)


async def test_a_small_job_does_not_take_the_node_that_was_made_for_a_large_one(space):
    autoscaler = await cloud(space)
    jobs, requests = [], []
    for name, gpus in (("small", 1), ("large", 8)):
        jobs.append(await space.apply(job_of(name, gpus)))
        requests.append(await autoscaler.request_of(jobs[-1]))
        await autoscaler.provision(requests[-1])
        await space.cluster.settle()
    for job, request in zip(jobs[::-1], requests[::-1], strict=True):
        added = await autoscaler.add_nodes(request)
        assert [node_of(each) for each in await space.running(job, 1, WORKERS)] == added


@table(
    "replicas, asked",
    {"its written size": (3, 3), "its minimum, if the quota could never hold more": (99, 1)},
)
async def test_a_job_that_can_grow_asks_for_nodes_for(space, replicas, asked):
    autoscaler = await cloud(space, class_name=GKE)
    workers = group(replicas=replicas, gpus=1, minReplicas=1, maxReplicas=100)
    job = await space.apply(ray_cluster("job", workers, spec={"enableInTreeAutoscaling": True}, queue="team"))
    added = await autoscaler.provision(await autoscaler.request_of(job))
    await space.cluster.settle()
    assert {node_of(each) for each in await space.pods(job, WORKERS)} - {None} == set(added)
    assert len(added) == asked


async def test_a_queue_that_is_stopped_asks_for_no_more_nodes(space):
    autoscaler = await cloud(space)
    await autoscaler.request_of(job := await space.apply(job_of("job", 1)))
    await space.patch(checked_queue("team", 0, {})[0], {"spec": {"stopPolicy": "Hold"}})
    await space.waits(job, "is stopped")
    await nothing_is_asked_for(space)


async def test_when_a_booking_runs_out_its_nodes_are_free_and_the_job_asks_again(space):
    autoscaler = await cloud(space)
    job = await space.apply(job_of("job", 4, replicas=2))
    await autoscaler.provision(request := await autoscaler.request_of(job))
    await space.waits(job, "on their way")
    await autoscaler.add_nodes(request, most=1)
    rival = await space.apply(job_of("rival", 4, queue=None))
    await space.waits(rival, "is held for a job that is ahead")
    await autoscaler.say(request, true("Provisioned"), true("BookingExpired"))
    await space.waits(job, "ran out before the whole gang had nodes")
    await space.running(rival, 2)
    await nothing_is_asked_for(space)
    await autoscaler.request_of(job, 2, seconds=120)


async def test_failed_requests_are_repeated_ever_later_and_then_the_job_is_parked(space):
    autoscaler = await cloud(space, retryStrategy={"backoffBaseSeconds": 100, "backoffMaxSeconds": 300})
    job, times = await space.apply(job_of("job", 1)), []
    for attempt in (1, 2, 3, 4):
        request = await autoscaler.request_of(job, attempt, seconds=400)
        times.append(asyncio.get_running_loop().time())
        await autoscaler.say(request, true("Failed", "Out of stock."))
    assert [round(later - time, -1) for time, later in pairwise(times)] == [100, 200, 300]
    assert "Out of stock. That was the last of 4 tries." in (await space.waits(job, "parked")).message
    await nothing_is_asked_for(space)


async def test_a_running_job_outlasts_its_booking_but_not_its_nodes(space):
    autoscaler = await cloud(space, class_name=GKE)
    job = await space.apply(job_of("job", 1))
    await autoscaler.provision(request := await autoscaler.request_of(job))
    await space.running(job, 2)
    await autoscaler.say(request, true("Provisioned"), true("BookingExpired"))
    await space.cluster.settle()
    assert (await space.record(job)).started
    await autoscaler.say(request, true("Provisioned"), true("BookingExpired"), true("CapacityRevoked"))
    assert "Its nodes have been taken back" in (await space.waits(job, "parked")).message


async def test_a_job_that_was_suspended_does_not_take_its_old_request_for_a_new_one(space):
    autoscaler = await cloud(space, class_name=GKE)
    job = await space.apply(job_of("job", 1))
    await autoscaler.provision(first := await autoscaler.request_of(job))
    await space.running(job, 2)
    await space.patch(job, {"spec": {"suspend": True}})
    await nothing_is_asked_for(space)
    await space.patch(job, {"spec": {"suspend": False}})
    second = await autoscaler.request_of(job)
    assert second["metadata"]["uid"] != first["metadata"]["uid"]
    await entry_is(space, job, "nodes", "Pending")
    added = await autoscaler.provision(second)
    assert [node_of(each) for each in await space.running(job, 1, WORKERS)] == added


@table(
    "make, count, pods",
    {
        "a RayJob with a CPU head": (lambda: ray_job("job", group(replicas=2, gpus=8), queue="team"), 2, 4),
        "a master and its workers": (
            lambda: pytorch("job", pod={"gpus": 8}, metadata={"queue": "team"}),
            3,
            3,
        ),
    },
)
async def test_gke_is_asked_for_one_pod_set(space, make, count, pods):
    autoscaler = await Autoscaler(space).install()
    await space.nodes()
    await space.apply(flavor(), *provisioning(class_name=GKE), *checked_queue("team", 64, {"nodes": []}))
    job = await space.apply(make())
    added = await autoscaler.provision(await autoscaler.request_of(job))
    on_new = [each for each in await space.running(job, pods) if node_of(each) in added]
    assert len(on_new) == len(added) == count
    assert all(CONSUME in each["metadata"]["annotations"] for each in on_new)


async def test_gke_cannot_be_asked_for_two_shapes_and_the_job_is_told(space):
    await cloud(space, class_name=GKE)
    job = await space.apply(ray_cluster("job", group("big", gpus=8), group("small", gpus=1), queue="team"))
    assert (
        "takes pods of 1 shape, and this job has 2: big, small" in (await space.waits(job, "parked")).message
    )


@table(
    "config, counts",
    {
        "every set": ({}, [1, 1, 2]),
        "managed resources": ({"managedResources": [GPU]}, [1, 2]),
        "merged": (
            {"managedResources": [GPU], "podSetMergePolicy": "IdenticalWorkloadSchedulingRequirements"},
            [3],
        ),
    },
)
async def test_the_config_says_which_pod_sets_are_asked_for(space, config, counts):
    autoscaler = await Autoscaler(space).install()
    await space.apply(flavor(), *provisioning(**config), *checked_queue("team", 64, {"nodes": []}))
    job = await space.apply(ray_cluster("job", group("a", gpus=1), group("b", 2, gpus=1), queue="team"))
    assert [each["count"] for each in (await autoscaler.request_of(job))["spec"]["podSets"]] == counts


async def test_a_job_with_no_managed_resource_passes_without_a_request(space):
    await Autoscaler(space).install()
    await space.nodes()
    await space.apply(
        flavor(), *provisioning(managedResources=[GPU]), *checked_queue("team", 1, {"nodes": []})
    )
    await start(space, "job", 0)
    assert not space.cluster.server.log(REQUEST)


async def test_a_detail_of_the_request_becomes_a_node_selector(space):
    from_details = [
        {"key": key, "valueFromProvisioningClassDetail": key.title()} for key in ("block", "absent")
    ]
    autoscaler = await cloud(space, podSetUpdates={"nodeSelector": from_details})
    await space.nodes(gpus=1, labels={"pool": "rented"})
    theirs = await space.nodes(gpus=8, labels={"pool": "rented", "block": "b7"})
    job = await space.apply(job_of("job", 1))
    await autoscaler.say(await autoscaler.request_of(job), true("Provisioned"), details={"Block": "b7"})
    assert [node_of(each) for each in await space.running(job, 1, WORKERS)] == theirs


async def test_a_changed_config_replaces_the_request(space):
    autoscaler = await cloud(space)
    job = await space.apply(job_of("job", 1))
    first = await autoscaler.request_of(job)
    await space.patch(provisioning()[0], {"spec": {"parameters": {"zone": "c"}}})
    await space.gone(first)
    assert (await autoscaler.request_of(job))["spec"]["parameters"] == {"zone": "c"}


async def test_the_check_says_what_it_lacks(space):
    config, check = provisioning()
    await space.apply(check)
    await space.status(check, lambda status: status["said"]["Active"]["reason"] == "BadParametersRef")
    await space.apply(config)
    await space.status(
        check, lambda status: "does not serve provisioningrequests" in status["said"]["Active"]["message"]
    )
    await Autoscaler(space).install()
    await space.status(check, lambda status: status["is"]["Active"])


async def test_a_request_that_the_api_server_refuses_is_explained(space):
    await cloud(space)
    space.cluster.server.refusals.append(lambda resource, _: resource == REQUEST and "no such class")
    await space.waits(await space.apply(job_of("job", 1)), "refuses its request for nodes")
