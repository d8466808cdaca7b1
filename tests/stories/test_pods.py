"""Pods that wait at the gate: alone, in groups, and as replicas."""

import asyncio

import pytest

from gangline.model.resources import POD
from gangline.queues.api import WORKLOAD
from tests.builders import GPU, KUEUE, UNREADY, default_queue, flavor, priorities, queue
from tests.kinds.appwrapper.wrapping import deployment, job, newer
from tests.kinds.pods import owners
from tests.kinds.pods.owners import GATED, gang_of, lone_pod, member, split, stateful_set
from tests.space import eventually, names, uids
from tests.stories.devices import claim_template, claiming
from tests.stories.nodes import afflict, node_of
from tests.stories.sharing import job_of, start, usage
from tests.virtual.node_faults import DEAD

PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}


async def team(space, quota, gpus=8, nodes=1):
    await space.nodes(nodes, gpus=gpus)
    await space.apply(flavor(), *priorities(high=9), *(made := default_queue("team", quota, **PREEMPTS)))
    return made[0]


async def uses(space, cluster_queue, gpus):
    await space.status(cluster_queue, lambda status: usage(status)["any"]["total"] == str(gpus))


async def test_a_pod_waits_says_why_is_pinned_and_frees_its_room_at_its_end(space):
    await team(space, 2)
    first = await space.apply(lone_pod("first", 2, **GATED))
    [running] = await space.running(first, 1)
    assert node_of(running) in str(running["spec"]["affinity"])
    second = await space.apply(lone_pod("second", **GATED))
    await space.waits(second, "Needs more quota than ClusterQueue team has free")

    async def told():
        return [each["reason"] for each in await space.events(second)] == ["WaitingForQuota"]

    await eventually(told)
    await space.end_pod(first)
    await space.running(second, 1)
    assert (await space.record(first)).outcome.succeeded


async def test_another_gate_stays_on_a_pod_that_has_its_room(space):
    await team(space, 1)
    pod = await space.apply(
        lone_pod(schedulingGates=[*GATED["schedulingGates"], {"name": "example.com/mine"}])
    )

    async def lifted():
        return (await space.get(pod))["spec"]["schedulingGates"] == [{"name": "example.com/mine"}]

    await eventually(lifted)


async def test_a_pod_that_is_never_ready_is_not_ended_for_that(space):
    await team(space, 1)
    pod = await space.apply(lone_pod(annotations=UNREADY, **GATED))
    await asyncio.sleep(2 * 3600)
    await space.waits(pod, "ImagePullBackOff")
    assert uids(await space.pods()) == uids([pod])


async def test_a_preempted_pod_is_deleted_and_told_why(space):
    await team(space, 1)
    pod = await space.apply(lone_pod(**GATED))
    await space.running(pod, 1)
    await start(space, "urgent", 1, queue=None, priority="high")
    await space.gone(pod)
    assert "Preempted" in [each["reason"] for each in await space.events(pod)]


async def test_a_deployment_runs_in_part_and_is_shrunk_before_a_whole_job_is_stopped(space):
    await team(space, 4)
    web = await space.apply(deployment(replicas=2, gpus=1, **GATED))
    await split(space, 2, 0, "app=web")
    whole = await start(space, "whole", 2, queue=None)
    await space.patch(web, {"spec": {"replicas": 3}})
    await split(space, 2, 1, "app=web")
    await start(space, "urgent", 1, queue=None, priority="high")
    await split(space, 1, 2, "app=web")
    assert (await space.record(whole)).attempt.number == 1


async def test_a_stateful_set_starts_whole_though_its_pods_come_one_by_one(space):
    cluster_queue = await team(space, 3)
    filler = await start(space, "filler", 1, queue=None)
    db = await space.apply(stateful_set(replicas=3, gpus=1, **GATED))
    await space.waits(db, "3 nvidia.com/gpu of flavor any, which has 2 left")
    await split(space, 0, 1, "app=db")
    await space.delete(filler)
    before, _ = await split(space, 3, 0, "app=db")

    await space.patch(db, {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    await split(space, 3, 0, "version=2")
    assert (await space.record(db)).attempt.number == 1
    await space.patch(db, {"spec": {"replicas": 1}})
    await uses(space, cluster_queue, 1)
    await space.patch(db, {"spec": {"replicas": 0}})
    await space.waits(db, "no replicas")
    await space.patch(db, {"spec": {"replicas": 2}})
    assert not uids(before) & uids((await split(space, 2, 0, "app=db"))[0])


async def test_a_preempted_stateful_set_goes_whole_and_comes_back(space):
    await team(space, 2)
    db = await space.apply(stateful_set(gpus=1, **GATED))
    await space.running(db, 2)
    urgent = await start(space, "urgent", 1, queue=None, priority="high")
    await split(space, 0, 1, "app=db")
    await space.delete(urgent)
    await space.running(db, 2)


async def test_a_stateful_set_leaves_a_dead_node(space):
    await team(space, 2, gpus=1, nodes=3)
    db = await space.apply(stateful_set(gpus=1, **GATED))
    afflict(space, node := node_of((await space.running(db, 2))[0]), DEAD)
    await asyncio.sleep(600)
    assert node not in map(node_of, await space.running(db, 2))


async def test_a_pod_group_waits_until_it_is_complete_and_ends_with_its_last_pod(space):
    cluster_queue = await team(space, 4)
    pods = [await space.apply(member("a", 3)), await space.apply(member("b", 3))]
    await space.waits(gang := await gang_of(space), "Only 2 of the 3 pods")
    await split(space, 0, 2)
    pods.append(await space.apply(member("c", 3, gpus=2)))
    await space.running(gang, 3)
    await space.gone(await space.apply(member("d", 3)))

    await space.end_pod(pods[0])
    await uses(space, cluster_queue, 3)
    await space.delete(pods[0])
    await space.end_pod(pods[1], 1)
    await space.cluster.controller.start()
    pods[1] = await space.apply(member("again", 3))
    await split(space, 2, 0)
    for each in pods[1:]:
        await space.end_pod(each)
    await space.status(
        await space.workload(gang), lambda status: status["said"]["Finished"]["reason"] == "Succeeded"
    )
    await uses(space, cluster_queue, 0)
    for each in await space.pods():
        await space.delete(each)
    await space.gone(gang)


async def test_deleting_a_groups_workload_ends_its_pods(space):
    cluster_queue = await team(space, 2)
    await space.apply(member("a", 2), member("b", 2))
    await space.running(gang := await gang_of(space), 2)
    await space.delete(await space.workload(gang))
    await space.gone(gang)
    await split(space, 0, 0)
    await uses(space, cluster_queue, 0)


async def test_a_group_that_does_not_fit_starts_no_pod_and_one_that_has_none_left_holds_nothing(space):
    cluster_queue = await team(space, 2)
    filler = await start(space, "filler", 1, queue=None)
    pods = [await space.apply(member(name, 2, group="My_Group")) for name in "ab"]
    await asyncio.sleep(60)
    await split(space, 0, 2, f"{KUEUE}/pod-group-name")
    await space.delete(filler)
    await split(space, 2, 0)
    for each in pods:
        await space.end_pod(each, 1)
    await uses(space, cluster_queue, 0)


async def test_with_fast_admission_the_first_pod_asks_for_all(space):
    cluster_queue = await team(space, 3)
    await space.apply(member("a", 3, annotations={f"{KUEUE}/pod-group-fast-admission": "true"}))
    await split(space, 1, 0)
    await uses(space, cluster_queue, 3)


async def test_a_group_fails_once_a_pod_forbids_replacements(space):
    await team(space, 2)
    pods = [
        await space.apply(member(name, 2, annotations={f"{KUEUE}/retriable-in-group": "false"}))
        for name in "ab"
    ]
    await split(space, 2, 0)
    for code, each in enumerate(pods):
        await space.end_pod(each, code)
    await space.status(
        await space.workload(await gang_of(space)), lambda s: s["said"]["Finished"]["reason"] == "Failed"
    )


async def test_a_group_that_is_written_wrongly_says_how(space):
    await team(space, 2)
    await space.waits(
        await space.apply(member("a", "two", group="odd")), "must say how many pods group odd has"
    )
    await space.apply(member("b", 2), member("c", 3))
    await space.waits(await gang_of(space), f"disagree on {KUEUE}/pod-group-total-count")


async def test_each_group_of_a_leader_worker_set_is_a_gang_before_its_workers_exist(space):
    space.cluster.server.catalog.install(owners.LWS_CRD)
    await space.cluster.controller.start()
    cluster_queue = await team(space, 3)
    llm = await space.apply(owners.leader_worker_set(gpus=1))
    await space.apply(owners.of_group(llm, "leader", 2))
    [leader], [waiting] = await split(space, 1, 1)
    await uses(space, cluster_queue, 2)
    await space.apply(*(owners.of_group(llm, "worker", 2, each) for each in (leader, waiting)))
    await space.running(leader, 3)
    await split(space, 3, 3)
    assert len(await space.list(WORKLOAD)) == 2

    await start(space, "urgent", 2, queue=None, priority="high")
    await space.gone(leader)
    await uses(space, cluster_queue, 2)


@pytest.mark.parametrize("allowed", [0, 1])
async def test_preemption_takes_no_more_pods_than_a_disruption_budget_allows(space, allowed):
    await team(space, 3)
    await space.apply(deployment(replicas=3, gpus=1, **GATED))
    before, _ = await split(space, 3, 0)
    budget = await space.apply(owners.disruption_budget("web", allowed))

    async def allow(count):
        status = {"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 3}
        await space.patch(budget, {"status": status}, subresource="status")

    await allow(allowed)
    urgent = await space.apply(job_of("urgent", 2, queue=None, priority="high"))
    await space.waits(urgent, "PodDisruptionBudget web forbids that")
    assert uids(await space.pods()) == uids(before)
    await allow(2)
    await space.running(urgent, 2)


async def test_a_job_is_stopped_rather_than_a_replica_that_its_budget_protects(space):
    await team(space, 2)
    await space.apply(deployment(gpus=1, **GATED), owners.disruption_budget("web", 0))
    whole = await start(space, "whole", 1, queue=None)
    await start(space, "urgent", 1, queue=None, priority="high")
    await space.waits(whole, "Preempted")
    await split(space, 1, 0, "app=web")


async def test_pods_that_ask_for_nothing_of_a_queue_are_left_alone(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 0))
    await space.apply(lone_pod("no-default-queue"), stateful_set(gpus=1), deployment(gpus=1))
    assert await owners.untouched(space)
    other = await space.neighbor()
    await other.apply(default_queue("team", 0)[1], lone_pod(gpus=0), stateful_set(), deployment())
    assert await owners.untouched(other)
    assert names(await other.list(POD))[:2] == ["db-0", "db-1"]


async def test_pods_of_every_kind_cause_no_writes_at_a_restart(space):
    await team(space, 6)
    await space.apply(lone_pod("gated", **GATED), lone_pod("loose"), member("a", 2), member("b", 2))
    await space.apply(stateful_set(gpus=1, **GATED))
    await split(space, 6, 0)
    await space.waits(await space.apply(lone_pod("late", **GATED)), GPU)
    before = await space.cluster.falls_quiet()
    await space.cluster.controller.start()
    assert await space.cluster.falls_quiet() == before


@pytest.mark.flags("--allow-kind=resource.k8s.io/v1/ResourceClaimTemplate")
async def test_a_wrapper_is_charged_for_the_claims_of_a_template_that_it_holds(space):
    await team(space, 1)
    wrapper = await space.apply(newer("w", claim_template(count=2), job(**claiming())))
    await space.waits(wrapper, "2 nvidia.com/gpu of flavor any, which allows at most 1")
