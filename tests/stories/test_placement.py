"""What kube-scheduler and admission do with the places that Gangline chooses."""

import asyncio
import json
import random

import pytest

from gangline.kube import Store, watch
from gangline.model.pods import Pod
from gangline.model.resources import NODE, POD
from gangline.sandbox import Taint
from tests.builders import GPU, UNREADY, group, manifest, ray_cluster, template
from tests.space import eventually, eventually_passes, uids

WORKERS = "ray.io/node-type=worker"


def nodes_of(pods):
    return sorted(pod["spec"]["nodeName"] for pod in pods)


def stranger(name, node, gpus):
    return manifest("v1", "Pod", name, template(gpus=gpus, nodeName=node)["spec"])


async def test_pods_avoid_taints_cordons_and_other_peoples_pods_and_keep_their_own_affinity(space):
    [cordoned, busy, good] = await space.nodes(3, gpus=2, labels={"pool": "a"})
    await space.nodes(gpus=2, labels={"pool": "a"}, taints=[Taint(key="theirs", effect="NoSchedule")])
    await space.nodes(gpus=2, labels={"pool": "b"})
    await space.api.patch(NODE, "", cordoned, {"spec": {"unschedulable": True}})
    blocker = await space.apply(stranger("blocker", busy, gpus=1))
    terms = [{"matchExpressions": [{"key": "pool", "operator": "In", "values": [each]}]} for each in "ac"]
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    }
    job = await space.apply(ray_cluster("ray", group(replicas=2, pod=template(gpus=2, affinity=affinity))))

    wait = await space.waits(job, "needs 2 pods of 2 nvidia.com/gpu; 1 fits.")
    for cause in (
        "1 fails the required node affinity",
        "1 is cordoned",
        "1 has the taint theirs",
        f"1 has only 1 {GPU}",
    ):
        assert cause in wait.message
    await space.delete(blocker)
    pods = await space.running(job, 2, WORKERS)
    assert nodes_of(pods) == [busy, good]
    pinned = pods[0]["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    pin = [{"key": "metadata.name", "operator": "In", "values": [pods[0]["spec"]["nodeName"]]}]
    assert pinned["nodeSelectorTerms"] == [{**each, "matchFields": pin} for each in terms]


async def test_host_ports_and_anti_affinity_spread_a_gang_as_kube_scheduler_demands(space):
    nodes = await space.nodes(3)
    port = template(container={"ports": [{"containerPort": 80, "hostPort": 8000}]})
    term = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"ray.io/group": "apart"}},
    }
    apart = template(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    job = await space.apply(ray_cluster("ray", group("port", 3, port), group("apart", 3, apart)))
    for name in ("port", "apart"):
        assert nodes_of(await space.running(job, 3, f"ray.io/group={name}")) == nodes


async def test_small_jobs_are_packed_so_that_a_whole_node_stays_free(space):
    await space.nodes(2, gpus=8, cpus=32)
    for number in range(4):
        await space.running(await space.apply(ray_cluster(f"small-{number}", group(gpus=2))), 2)
    await space.running(await space.apply(ray_cluster("whole", group(gpus=8))), 2)


async def test_a_limit_ranges_defaults_count_as_demand(space):
    await space.nodes(memory="4Gi")
    limits = [{"type": "Container", "defaultRequest": {"memory": "3Gi"}}]
    await space.apply(manifest("v1", "LimitRange", "defaults", {"limits": limits}))
    job = await space.apply(ray_cluster("ray", group()))
    await space.waits(job, "memory")
    assert not await space.pods(job)


async def test_a_class_that_comes_at_any_moment_of_a_clusters_first_decisions_is_noticed(space):
    await space.nodes()
    for turns in range(0, 60, 3):
        name = f"late-{turns}"
        job = await space.apply(ray_cluster(name, head=template(priorityClassName=name)))
        for _ in range(turns):
            await asyncio.sleep(0)
        await space.apply(manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=7))
        await space.running(job, 1)
        await space.delete(job)


async def test_a_gang_is_taken_back_when_the_server_refuses_one_pod_and_starts_once_it_relents(space):
    await space.nodes()
    quota = await space.apply(manifest("v1", "ResourceQuota", "few", {"hard": {"pods": "2"}}))
    await space.status(quota, lambda status: status["used"])
    job = await space.apply(ray_cluster("ray", group(replicas=3)))
    await space.status(job, lambda status: "exceeded quota: few" in status["reason"])

    async def holds_nothing_and_backs_off():
        record = await space.record(job)
        assert (record.grant, await space.pods(job)) == (None, [])
        assert record.eviction.count >= 2

    await eventually_passes(holds_nothing_and_backs_off)
    await space.delete(quota)
    await space.running(job, 4)


async def test_a_misspelt_field_in_a_template_is_named_and_not_dropped(space):
    await space.nodes()
    job = await space.apply(ray_cluster("ray", head=template(nodeSelecter={"a": "b"})))
    await space.status(job, lambda status: 'unknown field "spec.nodeSelecter"' in status["reason"])


async def test_pods_on_a_deleted_node_move_to_another(space):
    await space.nodes(cpus=1, labels={"for": "head"})
    await space.nodes(2, gpus=1)
    job = await space.apply(ray_cluster("ray", group(gpus=1), head=template(nodeSelector={"for": "head"})))
    await space.status(job, lambda status: status["state"] == "ready")
    [lost] = nodes_of(await space.pods(job, WORKERS))
    await space.api.request("DELETE", NODE.path(name=lost))

    async def moved():
        return nodes_of(await space.running(job, 1, WORKERS)) != [lost]

    await eventually(moved)
    assert (await space.record(job)).attempt.number == 1


async def test_a_pod_whose_place_a_stranger_takes_is_placed_again(space):
    await space.nodes(2, gpus=1)
    held_back = template(gpus=1, schedulingGates=[{"name": "example.com/wait"}])
    job = await space.apply(ray_cluster("ray", group(pod=held_back)))

    async def made():
        return (await space.pods(job, WORKERS))[0]

    pod = await eventually(made)
    place = json.loads(pod["metadata"]["annotations"]["gangline.dev/slot"])["node"]
    await space.apply(stranger("squatter", place, gpus=1))
    await space.patch(
        job, [{"op": "remove", "path": "/spec/workerGroupSpecs/0/template/spec/schedulingGates"}]
    )
    await space.patch(pod, {"spec": {"schedulingGates": None}})
    assert nodes_of(await space.running(job, 1, WORKERS)) != [place]


async def test_a_gang_that_is_not_ready_in_time_is_taken_back_and_names_the_slow_pod(space):
    await space.nodes()
    slow = group(pod=template(annotations=UNREADY))
    job = await space.apply(ray_cluster("ray", slow, annotations={"gangline.dev/ready-timeout-seconds": "2"}))
    status = await space.status(job, lambda status: "not ready within 2 s" in status["reason"])
    assert "pod ray-workers-worker-" in status["reason"]
    assert "ImagePullBackOff" in status["reason"]
    await space.running(job, 0)
    evicted = await space.status(await space.workload(job), lambda status: status["is"]["Evicted"])
    assert (evicted["said"]["Evicted"]["reason"], evicted["requeueState"]["count"]) == ("PodsReadyTimeout", 1)


async def test_a_job_of_two_billion_pods_is_refused_and_harms_no_other(space):
    await space.nodes()
    job = await space.apply(ray_cluster("huge", group(replicas=2**31 - 1)))
    await space.status(job, lambda status: "the limit is 10,000" in status["reason"])
    await space.running(await space.apply(ray_cluster("small")), 1)


@pytest.mark.parametrize("seed", range(2))
async def test_killing_the_controller_during_starts_makes_no_extra_pod(space, seed):
    await space.nodes(4, cpus=32)
    controller, rng, ever = space.cluster.controller, random.Random(seed), {}
    made = asyncio.Event()

    def note(old, new):
        if new and not old:
            ever[new.metadata.uid] = new.name
            made.set()

    watching = asyncio.create_task(watch(space.api, POD, Store(Pod, note), space.name))
    await controller.kill()
    jobs = [await space.apply(ray_cluster(f"ray-{number}", group(replicas=19))) for number in range(5)]
    try:
        while (target := len(ever) + rng.randint(1, 20)) < 100:
            await controller.start(wait=False)
            while len(ever) < target:
                made.clear()
                await made.wait()
            await controller.kill()
        await controller.start()
        pods = [pod for job in jobs for pod in await space.running(job, 20)]
        assert set(ever) == uids(pods)
    finally:
        watching.cancel()


async def test_a_settled_cluster_causes_no_writes_even_across_a_restart(space):
    await space.nodes(gpus=1)
    running = await space.apply(ray_cluster("running", group(gpus=1)))
    await space.status(await space.workload(running), lambda status: status["is"]["PodsReady"])
    for job in (
        ray_cluster("waiting", group(gpus=1)),
        ray_cluster("invalid", group(minReplicas=-1)),
        ray_cluster("paused", spec={"suspend": True}),
    ):
        await space.status(await space.apply(job), lambda status: status["reason"])

    settled = await space.cluster.falls_quiet()
    await space.cluster.controller.start()
    assert await space.cluster.falls_quiet() == settled
