"""Pods that get round the queue are charged as they run, and reclaimed first."""

import asyncio

from gangline.client.overview import overview
from gangline.queues.api import CLOSED_UNTIL, WORKLOAD
from tests.builders import (
    KUEUE,
    default_queue,
    flavor,
    group,
    manifest,
    priorities,
    queue,
    ray_cluster,
    table,
)
from tests.kinds.appwrapper import wrapping
from tests.kinds.pods.owners import GATED, disruption_budget, lone_pod, split, stateful_set, untouched
from tests.space import eventually, uids
from tests.stories.nodes import afflict, node_of
from tests.stories.predecessors import kueue_admits, owned_by, their_ray_pods
from tests.stories.sharing import job_of, start
from tests.stories.test_pods import team, uses
from tests.virtual.node_faults import DEAD


async def test_whatever_holds_a_gpu_is_charged_and_named_and_its_queue_then_admits_nothing(space):
    cluster_queue = await team(space, 2)
    [node] = await space.nodes(gpus=8)
    await space.apply(lone_pod("bare"), lone_pod("bound", nodeName=node), wrapping.job(gpus=1))
    await space.apply(wrapping.deployment(replicas=2, gpus=1), stateful_set(replicas=1, gpus=1))
    await uses(space, cluster_queue, 6)
    seen = await overview(space.api, space.name)
    owners = {"bare", "bound", "job/job", "deployment/web", "statefulset/db"}
    assert {each.owner or each.name for each in seen.jobs if each.unqueued} == owners
    assert {job for each in seen.nodes for job in each.jobs} == {f"{space.name}/{each}" for each in owners}
    await space.waits(await space.apply(job_of("honest", 1, queue=None)), "which has 0 left")


async def test_what_ran_before_its_namespace_had_a_queue_is_charged_too(space):
    await space.nodes(gpus=8)
    job = await start(space, "early", 2, queue=None)
    await space.apply(lone_pod())
    before, _ = await split(space, 3, 0)
    await space.apply(flavor(), *(made := default_queue("team", 1)))
    await uses(space, made[0], 3)
    assert uids(await space.pods()) == uids(before)
    await space.delete(job)
    await uses(space, made[0], 1)


@table(
    ("labels", "annotations"),
    {
        "a queue that is not there": ({f"{KUEUE}/queue-name": "elsewhere"}, {}),
        "a class that is not there": ({f"{KUEUE}/priority-class": "none"}, {}),
        "a limit that is no number": ({f"{KUEUE}/max-exec-time-seconds": "soon"}, {}),
        "a label rule that is none": ({}, {"gangline.dev/node-labels": "{"}),
        "another job's label": ({"gangline.dev/job-uid": "other"}, {}),
        "a placeholder's label": ({"gangline.dev/placeholder": "it"}, {}),
        "a wrapper's label": ({"workload.codeflare.dev/appwrapper": "w"}, {}),
        "a Workload's name": ({}, {f"{KUEUE}/workload": "it"}),
        "a group's label": ({f"{KUEUE}/pod-group-name": "g"}, {}),
    },
)
async def test_no_label_keeps_a_pod_from_being_charged(space, labels, annotations):
    cluster_queue = await team(space, 0)
    await space.apply(wrapping.newer("w", wrapping.pod("inner")))
    pod = await space.apply(lone_pod(labels=labels, annotations=annotations))
    await uses(space, cluster_queue, 1)
    await space.cluster.settle()
    assert (await space.record(pod)).grant.unqueued


async def test_a_forged_owner_does_not_keep_a_pod_from_being_charged(space):
    cluster_queue = await team(space, 0)
    await space.running(ray := await space.apply(ray_cluster("ray")), 1)
    await space.apply(owned_by(ray, lone_pod()))
    await uses(space, cluster_queue, 1)


async def test_a_daemon_sets_pod_is_exempt(space):
    await team(space, 0)
    holder = await space.apply(manifest("v1", "ConfigMap", "stands-in"))
    await space.apply(owned_by(holder | {"apiVersion": "apps/v1", "kind": "DaemonSet"}, lone_pod()))
    assert await untouched(space)


async def test_a_pod_without_a_node_is_not_charged_and_says_so(space):
    cluster_queue = await team(space, 8, gpus=1)
    pod = await space.apply(lone_pod(gpus=2))
    await space.waits(pod, "charged once kube-scheduler gives it a node")
    await uses(space, cluster_queue, 0)
    await space.nodes(gpus=2)
    await uses(space, cluster_queue, 2)


@table("cohort", {"in one cohort": "company", "in none": ""})
async def test_they_are_reclaimed_before_a_job_within_its_quota_and_their_owner_cannot_take_it_back(
    space, cohort
):
    await space.nodes(gpus=4)
    terms = {"cohortName": cohort, "preemption": {"withinClusterQueue": "LowerPriority"}}
    other = await space.neighbor()
    local = await space.apply(flavor(), *priorities(high=9), *default_queue("greedy", 1, **terms))
    await other.apply(*queue("team", 3, **terms))
    modest = await start(other, "modest", 1)
    await space.apply(wrapping.deployment(replicas=5, gpus=1))

    async def charged():
        return sum("admission" in each.get("status", {}) for each in await space.list(WORKLOAD)) == 3

    await eventually(charged)
    urgent = await start(other, "urgent", 2, priority="high")
    assert [(await other.record(each)).attempt.number for each in (modest, urgent)] == [1, 1]

    async def reopened():
        return CLOSED_UNTIL not in (await space.get(local))["metadata"]["annotations"]

    assert not await reopened()
    await space.cluster.controller.start()
    await eventually(reopened, 120)
    assert len([each for each in await space.pods() if each["spec"].get("nodeName")]) == 1


async def test_within_its_queues_quota_such_a_pod_is_safe_from_other_queues(space):
    await space.nodes(gpus=2)
    other = await space.neighbor()
    await space.apply(flavor(), *default_queue("mine", 2))
    await other.apply(*queue("team", 2))
    await space.running(pod := await space.apply(lone_pod(gpus=2)), 1)
    await other.waits(await other.apply(job_of("late", 1)), "0 fit")
    await asyncio.sleep(60)
    assert uids(await space.pods()) == uids([pod])


async def test_a_gpu_for_which_the_queue_has_no_quota_is_past_it(space):
    await space.nodes(gpus=1)
    other, (cluster_queue, local) = await space.neighbor(), default_queue("cpus", 0)
    [resources] = cluster_queue["spec"]["resourceGroups"]
    del resources["coveredResources"][0], resources["flavors"][0]["resources"][0]
    await space.apply(flavor(), cluster_queue, local)
    await other.apply(*queue("team", 1))
    await space.running(pod := await space.apply(lone_pod()), 1)
    await start(other, "owner", 1)
    await space.gone(pod)


async def test_a_pod_whose_gate_its_author_lifts_is_charged(space):
    cluster_queue = await team(space, 0)
    await space.waits(pod := await space.apply(lone_pod(**GATED)), "Needs more quota")
    await space.patch(pod, {"spec": {"schedulingGates": None}})
    await uses(space, cluster_queue, 1)


async def test_the_pods_of_a_job_that_is_taken_over_are_counted_once(space):
    await space.cluster.controller.kill()
    await space.nodes(gpus=8)
    await space.apply(flavor(), *(made := default_queue("team", 8)))
    ray = await space.apply(ray_cluster("ray", group(replicas=2, gpus=1)))
    await their_ray_pods(space, ray, 2)
    await space.cluster.settle()
    await space.cluster.controller.start()
    await space.cluster.settle()
    assert (await space.record(ray)).attempt.adopted
    assert len(await space.list(WORKLOAD)) == 1
    await uses(space, made[0], 2)


@table("kinds", {"taken over": "Job,Pod", "left to Kueue": "Pod"})
async def test_the_pods_of_a_job_that_kueue_has_admitted_are_counted_once_and_pass_the_gate(space, kinds):
    await space.cluster.controller.kill()
    cluster_queue = await team(space, 8)
    job = await space.apply(wrapping.job(gpus=1, queue="default", **GATED))
    await kueue_admits(space, job, main=1)
    await space.cluster.controller.start(f"--kinds={kinds}")
    await split(space, 1, 0)
    await space.cluster.settle()
    assert len(await space.list(WORKLOAD)) == 1
    await uses(space, cluster_queue, 1)


async def test_pods_that_kueue_has_left_are_counted_once_and_lose_its_finalizer(space):
    await space.cluster.controller.kill()
    cluster_queue = await team(space, 1)
    pods = [lone_pod("running"), lone_pod("waiting", schedulingGates=[{"name": f"{KUEUE}/admission"}])]
    for each in pods:
        each["metadata"]["finalizers"] = [f"{KUEUE}/managed"]
    running, waiting = [await space.apply(each) for each in pods]
    await kueue_admits(space, running, main=1)
    await space.cluster.settle()
    await space.cluster.controller.start()
    await space.waits(waiting, "which has 0 left")
    await uses(space, cluster_queue, 1)
    await space.delete(running)
    await space.gone(running)
    assert "finalizers" not in (await space.running(waiting, 1))[0]["metadata"]


async def test_a_pod_that_ends_before_it_is_labelled_holds_nothing(space):
    cluster_queue = await team(space, 1, gpus=1)
    pod = await space.apply(lone_pod(gpus=2))
    await space.waits(pod, "charged once")
    await space.patch(pod, {"status": {"phase": "Failed"}}, subresource="status")
    await space.status(await space.workload(pod), lambda status: status["is"]["Finished"])
    await uses(space, cluster_queue, 0)


async def test_deleting_a_charged_pods_workload_keeps_the_pod(space):
    cluster_queue = await team(space, 2)
    pod = await space.apply(lone_pod("notebook"))
    await uses(space, cluster_queue, 1)
    await space.delete(await space.workload(pod))
    await asyncio.sleep(60)
    assert uids(await space.pods()) == uids([pod])
    assert (await space.record(pod)).grant.unqueued


async def test_a_running_jobs_pending_pod_is_not_deleted_for_anothers_reclaim(space):
    await space.nodes(gpus=1)
    other = await space.neighbor()
    await space.apply(flavor(), *(made := default_queue("greedy", 0)))
    await other.apply(*queue("team", 1))
    await space.apply(wrapping.deployment(gpus=1))
    await uses(space, made[0], 1)
    waiting = await space.apply(wrapping.job(gpus=1))
    await asyncio.sleep(5)
    await start(other, "owner", 1)
    await asyncio.sleep(200)
    assert not (await space.get(waiting))["status"].get("failed"), (await space.get(waiting))["status"]


@table(
    ("healthy", "may_borrow", "protected"),
    {"within its limit": (2, 2, True), "past its limit": (2, 0, False), "none ready": (0, 2, False)},
)
async def test_a_disruption_budget_protects_only_ready_pods_that_could_have_been_borrowed(
    space, healthy, may_borrow, protected
):
    await space.nodes(gpus=2)
    other, (greedy, local) = await space.neighbor(), default_queue("greedy", 0, cohortName="company")
    greedy["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["borrowingLimit"] = may_borrow
    await other.apply(*queue("team", 2, cohortName="company"))
    budget = await space.apply(
        flavor(), greedy, local, wrapping.deployment(replicas=2, gpus=1), disruption_budget("web", 0)
    )
    await space.patch(
        budget, {"status": {"observedGeneration": 1, "currentHealthy": healthy}}, subresource="status"
    )
    await uses(space, greedy, 2)
    owner = await other.apply(job_of("owner", 1))
    await (
        other.waits(owner, "since a PodDisruptionBudget forbids that")
        if protected
        else other.running(owner, 2)
    )


async def test_a_charged_pod_on_a_dead_node_is_not_deleted_by_force(space):
    await team(space, 1)
    await space.apply(stateful_set(replicas=1, gpus=1))
    [pod], _ = await split(space, 1, 0)
    afflict(space, node_of(pod), DEAD)
    await asyncio.sleep(3600)
    assert uids(await space.pods(terminating=True)) == uids([pod])


async def test_nobody_is_preempted_in_the_hope_that_such_a_pod_will_go(space):
    await team(space, 2, gpus=2, nodes=2)
    await space.apply(lone_pod())
    [pod], _ = await split(space, 1, 0)
    afflict(space, node_of(pod), DEAD)
    await asyncio.sleep(60)
    low = await start(space, "low", 1, queue=None)
    await space.delete(pod)
    await space.waits(await space.apply(job_of("urgent", 2, queue=None, priority="high")), "Needs more quota")
    await asyncio.sleep(60)
    assert not (await space.record(low)).history


async def test_a_charge_that_lands_after_its_pod_has_ended_is_given_back(space):
    cluster_queue = await team(space, 1)
    pod = await space.apply(lone_pod())
    await uses(space, cluster_queue, 1)
    late = await space.workload(pod)
    await space.cluster.controller.kill()
    await space.delete(late)
    await space.patch(pod, {"metadata": {"labels": None, "annotations": None}})
    await space.end_pod(pod, 1)
    await space.cluster.controller.start()
    await uses(space, cluster_queue, 0)
    kept = {key: late["metadata"][key] for key in ("name", "labels", "annotations", "ownerReferences")}
    await space.apply(late | {"metadata": kept})
    await space.cluster.settle()
    assert not (await space.record(pod)).held()
