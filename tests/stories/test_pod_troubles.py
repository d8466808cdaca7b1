"""What everyday mishaps do to pods that queue: none may end a healthy pod, or strand one at its gate."""

import asyncio

import pytest

from gangline.client.overview import overview
from gangline.kinds.pods.roles import LWS_NAME
from gangline.model.resources import NODE
from tests.builders import GPU, LINGER, UNREADY, flavor, queue, template
from tests.kinds.appwrapper.wrapping import deployment
from tests.kinds.pods.owners import (
    GATED,
    LWS_CRD,
    gang_of,
    leader_worker_set,
    lone_pod,
    member,
    of_group,
    split,
    stateful_set,
)
from tests.space import is_ready, uids
from tests.stories.nodes import afflict, node_of
from tests.stories.sharing import start
from tests.stories.test_pods import team
from tests.virtual import node_faults


def containers(gpus):
    return {"spec": {"template": {"spec": {"containers": template(gpus=gpus)["spec"]["containers"]}}}}


async def test_a_stalled_rollout_keeps_the_healthy_replicas(space):
    await team(space, 3)
    db = await space.apply(stateful_set(replicas=3, gpus=1, **GATED))
    healthy = [e for e in await space.running(db, 3) if e["metadata"]["name"] != "db-2"]
    await space.patch(db, {"spec": {"template": {"metadata": {"annotations": UNREADY}}}})
    await asyncio.sleep(1900)
    assert uids(healthy) <= uids(await space.pods()), (await space.record(db)).eviction


async def test_a_drained_replica_that_finds_no_room_keeps_the_others(space):
    await team(space, 3, gpus=1, nodes=3)
    db = await space.apply(stateful_set(replicas=3, gpus=1, **GATED))
    pods = sorted(await space.running(db, 3), key=lambda e: e["metadata"]["name"])
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node_of(pods[2])}}
    await space.patch(node, {"spec": {"unschedulable": True}})
    await space.delete(pods[2])
    await asyncio.sleep(1900)
    assert uids(pods[:2]) <= uids(await space.pods()), (await space.record(db)).eviction


async def test_a_replacement_that_loses_its_node_keeps_the_others(space):
    await space.nodes(3, gpus=1)
    await space.apply(flavor(), *queue("team", 3))
    db = await space.apply(stateful_set(replicas=2, gpus=1, queue="team", **GATED))
    first = [e for e in await space.running(db, 2) if e["metadata"]["name"] == "db-0"]
    # The second gate only holds open the moment between the pin and the binding.
    gates = [*GATED["schedulingGates"], {"name": "example.com/moment"}]
    await space.patch(db, {"spec": {"template": {"spec": {"schedulingGates": gates}}}})
    await asyncio.sleep(30)
    [new] = [e for e in await space.pods() if e["metadata"]["name"] == "db-1"]
    terms = new["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    await space.apply(
        lone_pod("other", nodeName=terms["nodeSelectorTerms"][0]["matchFields"][0]["values"][0])
    )
    await space.patch(new, {"spec": {"schedulingGates": None}})
    await asyncio.sleep(60)
    assert uids(first) <= uids(await space.pods()), (await space.record(db)).eviction


async def test_orphaning_a_stateful_set_keeps_its_pods(space):
    await team(space, 2)
    db = await space.apply(stateful_set(gpus=1, **GATED))
    before = await space.running(db, 2)
    # As `kubectl delete --cascade=orphan`, with a garbage collector that takes a second.
    await space.patch(db, {"metadata": {"finalizers": ["example.com/slow"]}})
    await space.delete(db, propagation="Orphan")
    await asyncio.sleep(1)
    await space.patch(db, {"metadata": {"finalizers": None}})
    await asyncio.sleep(60)
    assert uids(await space.pods()) == uids(before)


async def test_orphaning_with_a_prompt_collector_keeps_its_pods_and_they_stay_counted(space):
    await team(space, 2)
    db = await space.apply(stateful_set(gpus=1, **GATED))
    before = await space.running(db, 2)
    await space.delete(db, propagation="Orphan")
    await asyncio.sleep(60)
    assert uids(await space.pods()) == uids(before)
    assert (await overview(space.api, space.name)).jobs
    await start(space, "urgent", 1, queue=None, priority="high")


async def test_a_corrected_stateful_set_starts(space):
    await team(space, 2)
    db = await space.apply(stateful_set(replicas=2, gpus=8, **GATED))
    await space.waits(db, "Needs more quota")
    await space.patch(db, containers(1))
    await asyncio.sleep(60)
    for each in await space.pods():
        await space.delete(each)
    await asyncio.sleep(3600)
    pods = await space.pods()
    assert {each["spec"]["containers"][0]["resources"]["limits"][GPU] for each in pods} <= {1, "1"}
    assert list(map(is_ready, pods)) == [True, True], (await space.record(db)).wait.message


async def test_pods_whose_pod_gang_is_deleted_queue_again(space):
    await team(space, 2)
    filler = await start(space, "filler", 1, queue=None)
    await space.apply(member("a", 2), member("b", 2))
    await space.waits(gang := await gang_of(space), "Needs more quota")
    await space.delete(gang)
    await space.delete(filler)
    await split(space, 2, 0, seconds=600)


async def test_a_deployment_keeps_away_from_a_node_that_rejects_its_pods(space):
    await team(space, 1, gpus=1, nodes=2)
    await space.apply(deployment(gpus=1, **GATED))
    [pod], _ = await split(space, 1, 0)
    afflict(space, node_of(pod), node_faults.REJECTS)
    await space.delete(pod)
    await asyncio.sleep(20)
    failed = [e for e in await space.pods() if e["status"]["phase"] == "Failed"]
    assert len(failed) == 1
    assert node_of((await split(space, 1, 0))[0][0]) != node_of(pod)


async def test_a_deployment_leaves_a_node_that_kube_scheduler_refuses(space):
    await team(space, 1, gpus=1, nodes=2)
    await space.apply(deployment(gpus=1, **GATED))
    [pod], _ = await split(space, 1, 0)
    afflict(space, node_of(pod), node_faults.UNSCHEDULABLE)
    await space.delete(pod)
    await asyncio.sleep(1200)
    assert list(map(is_ready, pods := await space.pods())) == [True], uids(pods)


async def test_a_waiting_pod_that_is_made_again_from_its_own_yaml_queues(space):
    """As `kubectl get -o yaml`, an edit, and `kubectl replace --force`."""
    await team(space, 1)
    await space.waits(pod := await space.apply(lone_pod(gpus=4, **GATED)), "Needs more quota")
    await space.cluster.settle()
    labels = (await space.get(pod))["metadata"]["labels"]
    await space.delete(pod)
    again = await space.apply(lone_pod(gpus=1, labels=labels, **GATED))
    await asyncio.sleep(600)
    assert is_ready(await space.get(again)), (labels, await space.events(again))


async def test_a_stateful_set_still_grows_once_its_workload_is_deleted_with_nothing_to_charge(space):
    await space.nodes()
    db = await space.apply(stateful_set(**GATED))
    first = await space.running(db, 2)
    await space.delete(await space.workload(db))
    await space.patch(db, {"spec": {"replicas": 3}})
    assert uids(first) < uids((await split(space, 3, 0))[0])


async def test_a_leader_does_not_start_before_the_size_of_its_group_is_known(space):
    await team(space, 3)
    labels = {LWS_NAME: "llm", "leaderworkerset.sigs.k8s.io/worker-index": "0"}
    await space.waits(await space.apply(lone_pod("llm-0", labels=labels, **GATED)), "Its LeaderWorkerSet")
    await split(space, 0, 1)


async def test_a_leaders_group_queues_again_whole_once_its_workload_is_deleted(space):
    space.cluster.server.catalog.install(LWS_CRD)
    await space.cluster.controller.start()
    await team(space, 2)
    llm = await space.apply(leader_worker_set(size=2, leader={"gpus": 1}, gpus=1))
    await space.apply(of_group(llm, "leader", 1))
    [leader], _ = await split(space, 1, 0)
    await space.apply(of_group(llm, "worker", 1, leader))
    before = await space.running(leader, 2)
    await space.delete(await space.workload(leader))
    await space.gone(next(each for each in before if each["metadata"]["uid"] != leader["metadata"]["uid"]))
    [successor], _ = await split(space, 1, 0)
    assert uids([successor]).isdisjoint(uids(before))
    assert (await space.record(successor)).assignments.keys() == {"leader", "worker"}


async def test_a_pod_pinned_where_it_cannot_run_goes_although_its_workload_is_deleted(space):
    await team(space, 1)
    [node] = await space.list(NODE)
    afflict(space, node["metadata"]["name"], node_faults.UNSCHEDULABLE)
    pod = await space.apply(lone_pod(**GATED))
    await space.status(pod, lambda status: status["said"]["PodScheduled"]["reason"] == "Unschedulable")
    await space.delete(await space.workload(pod))
    await space.gone(pod)


@pytest.mark.parametrize(("size", "gpus"), [(3, 1), (2, 2)])
async def test_a_changed_group_may_take_the_name_of_one_whose_pods_are_still_going(space, size, gpus):
    await team(space, 8, gpus=8)
    old = [await space.apply(member(name, 2, annotations=LINGER)) for name in "ab"]
    await split(space, 2, 0)
    for each in old:
        await space.delete(each)
    await space.apply(*(member(f"new-{number}", size, gpus) for number in range(size)))
    await split(space, size, 0)
