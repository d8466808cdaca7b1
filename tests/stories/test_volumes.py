"""Pods go where their volumes can be, and are spread as they ask."""

from collections import Counter

from gangline.model.resources import NODE
from tests.builders import flavor, group, priorities, queue, ray_cluster, table, template
from tests.kinds.appwrapper import wrapping
from tests.kinds.training.jobs import pytorch, training
from tests.stories.nodes import node_of
from tests.stories.storage import (
    RWO,
    RWOP,
    ZONE,
    bound,
    claim,
    is_pinned,
    mounting,
    spread,
    storage_class,
    zones,
)

HOST = "kubernetes.io/hostname"


def workers(count, name="j", metadata=(), **pod):
    return training("PyTorchJob", name, Worker=count, pod={"gpus": 1, **pod}, metadata=metadata)


async def placed(space, manifest, count, where):
    """How many of its pods run in each zone. All must be pinned."""
    pods = await space.running(await space.apply(manifest), count)
    assert all(map(is_pinned, pods))
    return Counter(where[node_of(each)] for each in pods)


async def test_a_gang_whose_volume_is_in_a_full_zone_holds_nothing_until_that_has_room(space):
    where = await zones(space, "a", "b", gpus=2)
    await bound(space, "data", zones=["b"])
    [filler] = await space.running(
        first := await space.apply(workers(1, "first", gpus=2, **mounting("data"))), 1
    )
    manifest = pytorch(workers=1, pod={"gpus": 1})
    manifest["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"] |= mounting("data")
    job = await space.apply(manifest)
    await space.waits(job, "master: needs 1 pod")
    assert (where[node_of(filler)], await space.pods(job)) == ("b", [])
    await space.delete(first)
    assert all(map(is_pinned, await space.running(job, 2)))


async def test_preemption_evicts_the_job_in_the_volumes_zone(space):
    where = await zones(space, "a", "b", gpus=1)
    preempts = {"withinClusterQueue": "LowerPriority"}
    await space.apply(flavor(), *queue("team", 8, preemption=preempts), *priorities(low=1, high=9))
    low = {}
    for name in ("older", "newer"):
        job = await space.apply(workers(1, name, {"queue": "team", "priority": "low"}))
        low[name] = job, where[node_of((await space.running(job, 1))[0])]
    await bound(space, "data", zones=[low["older"][1]])
    await space.running(
        await space.apply(workers(1, "high", {"queue": "team", "priority": "high"}, **mounting("data"))), 1
    )
    await space.waits(low["older"][0], "Preempted")
    assert (await space.record(low["newer"][0])).history == ()


async def test_a_claim_that_is_missing_or_has_no_volume_is_a_reason_to_wait_by_name(space):
    await space.nodes(gpus=2)
    await space.apply(claim("checkpoints"))
    misspelt = await space.apply(workers(1, **mounting("checkpoint")))
    wait = await space.waits(misspelt, "PersistentVolumeClaim checkpoint does not exist")
    assert (wait.reason, "checkpoints" in wait.message) == ("ClaimNotFound", True)
    await space.waits(await space.apply(workers(1, "other", **mounting("checkpoints"))), "has no volume yet")
    assert not await space.pods()
    await bound(space, "checkpoint")
    await space.running(misspelt, 1)


async def test_an_unbound_claims_pods_share_one_of_its_classs_zones(space):
    where = await zones(space, "a", "b", gpus=2) | await zones(space, "c", count=3, gpus=1)
    where |= await zones(space, "d", gpus=3)
    await space.apply(storage_class("disks", ["a", "b", "c"]), claim("data", storage_class="disks"))
    assert await placed(space, workers(3, **mounting("data")), 3, where) == {"c": 3}


async def test_each_pods_own_ephemeral_volume_goes_by_its_class(space):
    where = await zones(space, "a", "b", "c", gpus=1)
    await space.apply(storage_class("disks", ["b", "c"]))
    own = {"volumeClaimTemplate": {"spec": claim("any", RWO, "disks")["spec"]}}
    job = workers(2, volumes=[{"name": "scratch", "ephemeral": own}])
    assert await placed(space, job, 2, where) == {"b": 1, "c": 1}


async def test_all_pods_that_mount_a_claim_for_one_node_share_one_whatever_their_job(space):
    await space.nodes(2, "small", gpus=2)
    [large] = await space.nodes(name="large", gpus=4)
    await bound(space, "data", RWO)
    first = await space.apply(pytorch(workers=2, pod={"gpus": 1, **mounting("data")}))
    assert set(map(node_of, await space.running(first, 3))) == {large}
    beside = await space.apply(workers(1, "beside", **mounting("data")))
    assert node_of((await space.running(beside, 1))[0]) == large
    late = await space.apply(workers(1, "late", **mounting("data")))
    await space.waits(late, "2 are ruled out by another pod's use of claim data")


async def test_a_claim_for_one_pod_is_used_by_one_job_after_another(space):
    await space.nodes(gpus=8)
    await bound(space, "data", RWOP)
    await space.cluster.controller.kill()
    jobs = [await space.apply(workers(1, name, **mounting("data"))) for name in ("a", "b")]
    await space.cluster.controller.start()
    await space.running(jobs[0], 1)
    await space.waits(jobs[1], "another pod's use of claim data")
    await space.delete(jobs[0])
    await space.running(jobs[1], 1)
    await space.waits(await space.apply(workers(2, "two", **mounting("data"))), "several pods would mount it")


async def test_a_wrapper_does_not_wait_for_the_claim_that_it_makes_itself(space):
    where = await zones(space, "a", "b")
    await space.apply(storage_class("disks", ["b"]))
    items = claim("data", storage_class="disks"), wrapping.pod(**mounting("data"))
    assert await placed(space, wrapping.newer("all", *items), 1, where) == {"b": 1}


@table(
    ("rules", "count", "expected"),
    {
        "evenly": ([spread()], 6, [2, 2, 2]),
        "within a skew": ([spread(skew=3)], 4, [1, 3]),
        "over zones and nodes": ([spread(), spread(HOST)], 6, [2, 2, 2]),
        "a wish is not a rule": ([spread(whenUnsatisfiable="ScheduleAnyway")], 4, [4]),
    },
)
async def test_pods_are_spread(space, rules, count, expected):
    where = await zones(space, "a", "b", "c", count=2, gpus=8)
    in_zones = await placed(space, workers(count, topologySpreadConstraints=rules), count, where)
    assert sorted(in_zones.values()) == expected


async def test_a_full_or_cordoned_zone_limits_the_others_and_the_gang_waits_whole(space):
    where = await zones(space, "a", "b", gpus=8) | (last := await zones(space, "c", gpus=8))
    await space.api.patch(NODE, "", *last, {"spec": {"unschedulable": True}})
    job = await space.apply(workers(3, topologySpreadConstraints=[spread()]))
    await space.waits(job, f"2 fit with its spread over {ZONE}")
    assert not await space.pods()
    await space.api.patch(NODE, "", *last, {"spec": {"unschedulable": False}})
    assert sorted(where[node_of(each)] for each in await space.running(job, 3)) == ["a", "b", "c"]


async def test_spread_counts_only_the_zones_that_the_pods_may_use_and_follows_growth(space):
    where = await zones(space, "a", "b", "c", gpus=8)
    rule = spread(labelSelector={"matchLabels": {"ray.io/node-type": "worker"}})
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["a", "b"]}]}]
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    }
    pod = template(gpus=1, topologySpreadConstraints=[rule], affinity=affinity)
    await space.running(job := await space.apply(ray_cluster("ray", group(replicas=3, pod=pod))), 4)
    await space.patch(job, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 6}])
    pods = await space.running(job, 6, "ray.io/node-type=worker")
    assert Counter(where[node_of(each)] for each in pods) == {"a": 3, "b": 3}


async def test_sets_in_different_flavors_can_share_an_unbound_claim(space):
    await space.nodes(name="cpu", labels={ZONE: "a", "pool": "cpu"})
    await space.nodes(name="gpu", gpus=1, labels={ZONE: "a", "pool": "gpu"})
    pools = [flavor(name, nodeLabels={"pool": name}) for name in ("cpu", "gpu")]
    await space.apply(*pools, *queue("team", {"cpu": 0, "gpu": 1}))
    await space.apply(storage_class("disks", ["a"]), claim("data", storage_class="disks"))
    head = template(nodeSelector={"pool": "cpu"}, **mounting("data"))
    job = ray_cluster("ray", group(pod=template(gpus=1, **mounting("data"))), head=head, queue="team")
    await space.running(await space.apply(job), 2)


async def test_pods_are_not_pinned_apart_while_their_shared_claim_may_land_in_any_zone(space):
    await zones(space, "a", "b", gpus=1)
    await space.apply(storage_class("disks"), claim("data", storage_class="disks"))
    assert not any(map(is_pinned, await space.running(await space.apply(workers(2, **mounting("data"))), 2)))


async def test_a_claim_that_serves_many_nodes_whatever_it_says_can_be_marked_so(space):
    await space.nodes(2, gpus=1)
    await bound(space, "data", RWO)
    await space.waits(job := await space.apply(workers(2, **mounting("data"))), "not within one")
    await space.patch(claim("data"), {"metadata": {"annotations": {"gangline.dev/read-write-many": "true"}}})
    await space.running(job, 2)


async def test_too_many_claims_are_refused(space):
    job = await space.apply(workers(1, **mounting(*(f"claim-{number}" for number in range(65)))))
    await space.waits(job, "Worker.template.spec.volumes: has 65 claims, and the limit is 64")
