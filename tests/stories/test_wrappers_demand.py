"""The room that a wrapper takes: one grant, worked out from the objects in it."""

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.resources import DEPLOYMENT, JOB
from gangline.queues.api import WORKLOAD
from tests.builders import GPU, flavor, group, priorities, queue, ray_cluster, ray_job, template
from tests.kinds.appwrapper.wrapping import (
    deployment,
    job,
    newer,
    older,
    phase,
    pod,
    pytorch_job,
    service,
    state,
    tracked,
)
from tests.space import eventually_passes, is_ready, names, uids

PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}


def pin_of(stored):
    affinity = stored["spec"]["affinity"]["nodeAffinity"]
    [term] = affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    return term["matchFields"][0]["values"]


async def uses(space, cluster_queue, gpus):
    def counted(status):
        return [r["total"] for r in status["flavorsUsage"][0]["resources"] if r["name"] == GPU] == [str(gpus)]

    await space.status(cluster_queue, counted)


async def test_nothing_is_made_until_every_pod_fits_and_then_each_is_pinned(space):
    await space.nodes(gpus=2)
    items = service(), job(gpus=1), deployment("set", 2, "StatefulSet", gpus=1), pod(gpus=1)
    wrapper = await space.apply(older("whole", *items))
    await space.status(wrapper, lambda status: status["state"] == "Pending" and GPU in status["message"])
    assert (await space.get(service()), await space.pods()) == (None, [])
    await space.nodes(gpus=2)
    pods = await space.running(wrapper, 4)
    assert [pin_of(each) for each in pods] == [[each["spec"]["nodeName"]] for each in pods]
    status = await space.status(wrapper, lambda status: status["running"] == 4)
    assert (status["totalgpu"], status["totalcpu"]) == (4, 4000)


async def test_a_deployment_scales_and_rolls_within_its_quota(space):
    await space.nodes(gpus=8)
    cluster_queue, local_queue = queue("team", 3)
    await space.apply(flavor(), cluster_queue, local_queue)
    wrapper = await space.apply(newer("rolling", deployment(replicas=2, gpus=1), queue="team"))
    old = await space.running(wrapper, 2)

    await space.patch(deployment(), {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    await space.running(wrapper, 2, "version=2")
    assert uids(await space.running(wrapper, 2)).isdisjoint(uids(old))
    await uses(space, cluster_queue, 2)

    await space.patch(deployment(), {"spec": {"replicas": 3}})
    await space.running(wrapper, 3)
    await space.patch(deployment(), {"spec": {"replicas": 4}})
    await space.waits(wrapper, "1 more pod waits")
    status = await space.status(wrapper, lambda status: "quota" in status["said"]["QuotaReserved"]["message"])
    assert (status["phase"], status["is"]["PodsReady"]) == ("Running", True)
    assert sum(map(is_ready, await space.pods(wrapper))) == 3

    await space.patch(deployment(), {"spec": {"replicas": 1}})
    await space.running(wrapper, 1)
    await uses(space, cluster_queue, 1)
    assert (await space.record(wrapper)).attempt.number == 1


async def test_a_rolling_update_to_larger_pods_is_charged_for_them(space):
    await space.nodes(gpus=8)
    cluster_queue, local_queue = queue("team", 6)
    await space.apply(flavor(), cluster_queue, local_queue)
    wrapper = await space.apply(older("rolling", deployment(replicas=2, gpus=1), queue="team"))
    await space.running(wrapper, 2)
    larger = deployment(gpus=2)["spec"]["template"]
    larger["metadata"]["labels"]["version"] = "2"
    await space.patch(deployment(), {"spec": {"template": larger}})
    await space.running(wrapper, 2, "version=2")
    await space.running(wrapper, 2)
    await uses(space, cluster_queue, 4)


async def test_a_rolling_update_without_surge_needs_no_spare_quota(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2))
    item = deployment(replicas=2, gpus=1)
    item["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    wrapper = await space.apply(older("tight", item, queue="team"))
    await space.running(wrapper, 2)
    await space.patch(item, {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})
    await space.running(wrapper, 2, "version=2")


async def test_a_rayjob_that_loses_its_head_starts_the_whole_wrapper_again(space):
    await space.nodes()
    wrapper = await space.apply(older("headless", tracked(ray_job("ray")), deployment()))
    before = await space.running(wrapper, 3)
    await space.status(ray_job("ray"), lambda status: status["jobDeploymentStatus"] == "Running")
    await space.evict((await space.pods(wrapper, "ray.io/node-type=head"))[0])
    for each in before:
        await space.gone(each)
    await space.running(wrapper, 3)


async def test_an_evicted_pod_is_replaced_by_its_own_controller_and_placed_again(space):
    await space.nodes(gpus=2)
    wrapper = await space.apply(older("set", deployment("set", 2, "StatefulSet", gpus=1)))
    victim, other = await space.running(wrapper, 2)
    await space.evict(victim)
    await space.gone(victim)
    assert uids([other]) < uids(await space.running(wrapper, 2))


async def test_an_evicted_bare_pod_starts_the_wrapper_again_at_no_cost(space):
    await space.nodes()
    wrapper = await space.apply(newer("bare", pod(), job(), settings={"retryPausePeriodDuration": "0s"}))
    before = await space.running(wrapper, 2)
    await space.evict(pod())
    for each in before:
        await space.gone(each)
    await space.running(wrapper, 2)
    assert "resettingCount" not in await space.status(wrapper, phase("Running"))


async def test_ray_and_training_jobs_run_under_the_wrappers_one_grant(space):
    await space.nodes(cpus=16, gpus=8)
    cluster_queue, local_queue = queue("team", 5)
    await space.apply(flavor(), cluster_queue, local_queue)
    cluster = ray_cluster("ray", group(replicas=2, gpus=1), queue="team", spec={"suspend": True})
    items = cluster, ray_job("rayjob", group(gpus=1)), pytorch_job(gpus=1)
    wrapper = await space.apply(newer("all", *items, queue="team"))
    await space.running(wrapper, 7, "workload.codeflare.dev/appwrapper=all")
    await space.running(wrapper, 8)  # With the RayJob's submitter.
    await space.status(cluster, state("ready"))
    await space.status(pytorch_job(), lambda status: status["is"]["Running"])
    await uses(space, cluster_queue, 5)
    assert len(await space.list(WORKLOAD)) == 1

    await space.patch(cluster, [{"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3}])
    await space.waits(wrapper, "1 more pod waits")


async def test_a_rayjob_waits_for_the_cluster_that_is_wrapped_beside_it(space):
    await space.nodes()
    borrower = ray_job("borrower", spec={"clusterSelector": {"ray.io/cluster": "ray"}})
    del borrower["spec"]["rayClusterSpec"]
    wrapper = await space.apply(older("pair", tracked(borrower), ray_cluster("ray", group())))
    await space.running(wrapper, 3)
    await space.status(borrower, lambda status: status["jobDeploymentStatus"] == "Running")


async def test_a_rayjob_that_fails_counts_as_failed(space):
    await space.nodes()
    doomed = ray_job("doomed", spec={"activeDeadlineSeconds": 2, "shutdownAfterJobFinishes": True})
    wrapper = await space.apply(older("doomed", tracked(doomed)))
    status = await space.status(wrapper, state("Completed"))
    assert status["message"] == "RayJob doomed: Failed (DeadlineExceeded)."


async def test_a_declaration_that_is_too_small_buys_nothing(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2))
    item, small = job(pods=3, gpus=1), {"replicas": 1, "requests": {"cpu": "1m"}}
    declared = {"template": item, "podSets": [{"path": "template.spec.template", "replicas": 1}]}
    for wrapper in (
        older("older", tracked(item, custompodresources=[small]), queue="team"),
        newer("newer", declared, queue="team"),
    ):
        await space.waits(await space.apply(wrapper), f"3 {GPU}")
    assert not await space.list(JOB)


async def test_priority_orders_wrappers(space):
    await space.nodes(gpus=1)
    first = await space.apply(older("first", pod("first", gpus=1)))
    await space.running(first, 1)
    low, high = [
        await space.apply(older(name, pod(name, gpus=1), spec={"priority": priority}))
        for name, priority in (("low", 1), ("high", 9))
    ]
    for each in (low, high):
        await space.waits(each, GPU)
    await space.delete(first)
    await space.running(high, 1)
    assert not await space.pods(low)


async def test_a_preempted_wrapper_loses_its_items_and_gets_them_back(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 3, **PREEMPTS), *priorities(high=9))
    items = tracked(job(gpus=1)), deployment(gpus=1), ray_cluster("ray", head=template(gpus=1))
    victim = await space.apply(older("victim", *items, queue="team", spec={"priority": 1}))
    await space.running(victim, 3)
    urgent = await space.apply(newer("urgent", pod(gpus=1), queue="team", priority="high"))
    [running] = await space.running(urgent, 1)
    status = await space.status(victim, lambda status: "Preempted" in status["message"])
    assert (status["state"], status.get("canrun")) == ("Pending", None)

    async def emptied():
        assert [names(await space.list(each)) for each in (JOB, DEPLOYMENT, RAY_CLUSTER)] == [[], [], []]

    await eventually_passes(emptied)
    await space.end_pod(running)
    await space.running(victim, 3)


async def test_a_wrapper_that_is_preempted_while_it_holds_is_complete(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 1, **PREEMPTS))
    victim = await space.apply(older("victim", tracked(service()), job(gpus=1), queue="team"))
    await space.running(victim, 1)
    await space.running(
        await space.apply(older("urgent", pod(gpus=1), queue="team", spec={"priority": 9})), 1
    )
    await space.status(victim, state("Completed"))
    assert not await space.list(JOB)


async def test_a_failure_that_is_kept_for_inspection_can_still_be_preempted(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 1, **PREEMPTS))
    settings = {"retryLimit": "0", "deletionOnFailureGracePeriodDuration": "1h"}
    failed = await space.apply(newer("failed", job(), deployment(gpus=1), queue="team", settings=settings))
    await space.running(failed, 2)
    await space.end_pod((await space.pods(failed, "app!=web"))[0], 1)
    assert (await space.status(failed, phase("Failed")))["is"]["QuotaReserved"]
    await space.running(failed, 1, "app=web")
    await space.running(
        await space.apply(older("urgent", pod(gpus=1), queue="team", spec={"priority": 9})), 1
    )
    await space.status(failed, lambda status: not status["is"]["ResourcesDeployed"])
