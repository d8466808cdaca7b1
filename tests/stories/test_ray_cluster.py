"""RayClusters: once on our CRDs and once on upstream's."""

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.ray.layout import Layout
from gangline.lifecycle.job import Job
from gangline.model.objects import Meta, Object, read
from gangline.model.resources import INGRESS, SECRET, SERVICE
from tests.builders import LINGER, group, needs_reference, ray_cluster, template, upstream_crds
from tests.space import conditions, eventually, names, uids

WORKERS = "ray.io/node-type=worker"


@pytest.fixture(params=["our CRDs", pytest.param("upstream's CRDs", marks=needs_reference)])
def crds(crds, request):
    return upstream_crds("kuberay", "kueue") if "upstream" in request.param else crds


def scale(replicas=None, delete=None, index=0):
    """The patch that Ray's autoscaler sends."""
    changes = {"replicas": replicas, "scaleStrategy": delete and {"workersToDelete": delete}}
    path = f"/spec/workerGroupSpecs/{index}/"
    return [
        {"op": "replace", "path": path + key, "value": value}
        for key, value in changes.items()
        if value is not None
    ]


async def ready(space, job):
    return await space.status(job, lambda status: status["state"] == "ready")


async def replaced(space, job, old, count, selector=""):
    async def others():
        pods = await space.running(job, count, selector)
        assert not uids(pods) & uids(old)
        return pods

    return await eventually(others)


async def test_a_cluster_gets_its_pods_service_token_and_status(space):
    await space.nodes(2, gpus=4)
    job = await space.apply(ray_cluster("ray", group("cpu", 2), group("gpu", 1, gpus=4)))
    pods = await space.running(job, 4)
    status = await space.status(
        job, lambda status: status["state"] == "ready" and status["readyWorkerReplicas"] == 3
    )

    assert [name.rsplit("-", 1)[0] for name in names(pods)] == [
        "ray-cpu-worker",
        "ray-cpu-worker",
        "ray-gpu-worker",
        "ray-head",
    ]
    assert (status["desiredCPU"], status["desiredGPU"], status["desiredWorkerReplicas"]) == ("4", "4", 3)
    assert status["head"]["podName"] == names(pods)[-1]
    assert status["endpoints"]["dashboard"] == "8265"
    assert status["is"]["HeadPodReady"] & status["is"]["RayClusterProvisioned"]
    [service] = await space.list(SERVICE)
    selector = ",".join(map("=".join, service["spec"]["selector"].items()))
    assert (service["metadata"]["name"], names(await space.pods(selector=selector))) == (
        "ray-head-svc",
        names(pods)[-1:],
    )
    assert "auth_token" in (await space.list(SECRET))[0]["data"]
    record = await space.record(job)
    assert sorted(slot.node for slot in record.slots()) == sorted(pod["spec"]["nodeName"] for pod in pods)
    await space.status(
        await space.workload(job), lambda status: status["is"]["Admitted"] and status["is"]["PodsReady"]
    )


async def test_the_server_accepts_the_ingress_the_serve_service_and_the_users_head_service(space):
    await space.nodes()
    manifest = ray_cluster("ray", annotations={"ray.io/enable-serve-service": "true"})
    own = {"metadata": {"name": "front"}, "spec": {"type": "NodePort"}}
    manifest["spec"]["headGroupSpec"] |= {"enableIngress": True, "headService": own}
    status = await ready(space, await space.apply(manifest))
    assert names(await space.list(SERVICE)) == ["front", "ray-serve-svc"]
    assert names(await space.list(INGRESS)) == ["ray-head-ingress"]
    assert (status["head"]["serviceName"], int(status["endpoints"]["dashboard"]) >= 30000) == ("front", True)


async def test_each_association_counts_its_own_real_pods(space):
    await space.nodes(2)
    job = await space.apply(ray_cluster("one", group("a", 2), group("b", 3)))
    await space.running(await space.apply(ray_cluster("other", group("a", 1))), 2)
    await space.running(job, 6)
    layout = Layout.of(Job(RAY_CLUSTER, read(job, Object), job["metadata"]["uid"], None))
    everyone = [read(pod["metadata"], Meta) for pod in await space.pods()]

    for association, count in [
        (layout.head, 1),
        (layout.workers, 5),
        (layout.group("a"), 2),
        (layout.group("b"), 3),
        (layout.all_pods, 6),
    ]:
        assert len(await space.pods(selector=association.selector)) == count
        assert sum(map(association.holds, everyone)) == count


async def test_scaling_removes_the_named_workers_first_and_never_writes_the_spec(space):
    await space.nodes(2)
    job = await space.apply(ray_cluster("ray", group(replicas=2, maxReplicas=4)))
    other = await space.apply(ray_cluster("other", group()))
    first = await space.running(job, 2, WORKERS)
    [theirs] = await space.running(other, 1, WORKERS)

    await space.patch(job, scale(9))
    grown = await space.running(job, 4, WORKERS)
    assert uids(first) < uids(grown)

    doomed = [names(first)[0], names(first)[0], "long-gone", theirs["metadata"]["name"]]
    written = await space.patch(job, scale(3, doomed))
    assert names(await space.running(job, 3, WORKERS)) == sorted(set(names(grown)) - {doomed[0]})
    assert uids(await space.pods(other, WORKERS)) == uids([theirs])
    await space.status(job, lambda status: status["desiredWorkerReplicas"] == 3)
    assert (await space.get(job))["spec"] == written["spec"]


async def test_a_named_worker_is_replaced_under_a_new_name_unless_replicas_fell(space):
    await space.nodes()
    job = await space.apply(ray_cluster("ray", group()))
    old = await space.running(job, 1, WORKERS)
    await space.patch(job, scale(delete=names(old)))
    assert names(await replaced(space, job, old, 1, WORKERS)) != names(old)


async def test_a_replica_of_many_hosts_lives_and_dies_whole(space):
    await space.nodes(2)
    job = await space.apply(ray_cluster("ray", group(replicas=2, numOfHosts=3)))
    index = "ray.io/worker-group-replica-index"
    first, second = await space.running(job, 3, f"{index}=0"), await space.running(job, 3, f"{index}=1")
    assert sorted(pod["metadata"]["labels"]["ray.io/replica-host-index"] for pod in first) == ["0", "1", "2"]
    assert len({pod["metadata"]["labels"]["ray.io/worker-group-replica-name"] for pod in first + second}) == 2
    assert "ray-headless" in names(await space.list(SERVICE))

    await space.delete(first[1])
    await replaced(space, job, first, 3, f"{index}=0")
    assert uids(await space.pods(job, f"{index}=1")) == uids(second)


async def test_a_terminating_worker_is_replaced_at_once_if_there_is_room_and_else_holds_its_own(space):
    await space.nodes(cpus=3)
    job = await space.apply(ray_cluster("ray", group(pod=template(annotations=LINGER))))
    [first] = await space.running(job, 1, WORKERS)
    await space.delete(first)
    [second] = await replaced(space, job, [first], 1, WORKERS)
    assert len(await space.pods(job, WORKERS, terminating=True)) == 2

    await space.delete(second)
    status = await space.status(job, lambda status: "1 replacement pod waits" in status["reason"])
    assert "state" not in status
    assert not await space.pods(job, WORKERS)
    await space.delete(first, grace=0)
    await space.running(job, 1, WORKERS)
    await ready(space, job)


async def test_a_group_that_leaves_the_spec_loses_its_pods(space):
    await space.nodes()
    job = await space.apply(ray_cluster("ray", group("a"), group("b", 2)))
    kept = await space.running(job, 2, "ray.io/group=b")
    await space.patch(job, [{"op": "remove", "path": "/spec/workerGroupSpecs/0"}])
    assert uids(await space.running(job, 2, WORKERS)) == uids(kept)


async def test_a_failed_worker_comes_back_after_a_longer_pause_each_time_and_the_head_stays(space):
    await space.nodes()
    job = await space.apply(ray_cluster("ray", group()))
    await ready(space, job)
    head, workers = await space.pods(job, "ray.io/node-type=head"), await space.pods(job, WORKERS)
    for failures in (1, 2):
        await space.end_pod(workers[0], code=1)
        await space.status(job, lambda status: "state" not in status)
        workers = await replaced(space, job, workers, 1, WORKERS)
        assert (await space.record(job)).assignments["workers"].slots[0].failures == failures
    assert (await ready(space, job))["is"]["RayClusterProvisioned"]
    assert uids(await space.pods(job, "ray.io/node-type=head")) == uids(head)


async def test_a_lost_head_is_replaced(space):
    await space.nodes()
    job = await space.apply(ray_cluster("ray", group()))
    await ready(space, job)
    head = await space.pods(job, "ray.io/node-type=head")
    await space.delete(head[0], grace=0)
    await replaced(space, job, head, 1, "ray.io/node-type=head")


async def test_an_invalid_spec_is_explained_with_its_path_and_mending_it_starts_the_cluster(space):
    await space.nodes()
    job = await space.apply(ray_cluster("ray", group("a"), group("b", minReplicas=3, maxReplicas=2)))
    status = await space.status(job, lambda status: status["reason"])
    assert status["reason"] == "spec.workerGroupSpecs[1].maxReplicas: is below minReplicas, 3"
    assert not await space.pods(job)

    await space.patch(job, [{"op": "replace", "path": "/spec/workerGroupSpecs/1/minReplicas", "value": 0}])
    assert "Supported" not in (await ready(space, job))["is"]


async def test_a_cluster_made_again_under_the_same_name_inherits_nothing(space):
    await space.nodes()
    manifest = ray_cluster("ray", group(pod=template(annotations=LINGER)))
    old = await space.apply(manifest)
    old_pods, [old_secret] = await space.running(old, 2), await space.list(SECRET)
    await space.delete(old)
    new = await space.apply(manifest)

    assert not set(names(await space.running(new, 2))) & set(names(old_pods))
    assert (await ready(space, new))["readyWorkerReplicas"] == 1
    assert (await space.list(SECRET))[0]["data"] != old_secret["data"]


async def test_suspending_removes_the_pods_and_keeps_the_service_and_deleting_the_field_resumes(space):
    await space.nodes()
    job = await space.apply(ray_cluster("ray", group()))
    await ready(space, job)
    await space.patch(job, {"spec": {"suspend": True}})
    status = await space.status(job, lambda status: status["state"] == "suspended")
    assert (
        status["is"]["RayClusterSuspended"],
        status["is"]["RayClusterSuspending"],
        status["is"]["RayClusterProvisioned"],
    ) == (True, False, False)
    assert not await space.pods(job, terminating=True)
    assert names(await space.list(SERVICE)) == ["ray-head-svc"]

    await space.patch(job, {"spec": {"suspend": None}})
    await ready(space, job)


async def test_a_cluster_that_another_controller_manages_is_not_touched(space):
    await space.nodes()
    theirs = await space.apply(ray_cluster("theirs", spec={"managedBy": "kueue.x-k8s.io/multikueue"}))
    await ready(space, await space.apply(ray_cluster("ours", spec={"managedBy": "ray.io/kuberay-operator"})))
    await ready(space, await space.apply(ray_cluster("unsaid", spec={"managedBy": ""})))
    assert await space.get(theirs) == theirs
    assert not await space.pods(theirs)


async def test_a_changed_template_replaces_every_pod_only_with_the_recreate_strategy(space):
    await space.nodes()
    lazy = await space.apply(ray_cluster("lazy", group()))
    eager = await space.apply(ray_cluster("eager", group(), spec={"upgradeStrategy": {"type": "Recreate"}}))
    before = await space.running(lazy, 2)
    await space.patch(eager, scale(2))
    old = await space.running(eager, 3)
    assert (await space.record(eager)).attempt.number == 1

    for job in (lazy, eager):
        path = "/spec/workerGroupSpecs/0/template/spec/containers/0/image"
        await space.patch(job, [{"op": "replace", "path": path, "value": "newer"}])
    await replaced(space, eager, old, 3)
    assert uids(await space.pods(lazy)) == uids(before)


async def test_a_cluster_that_needs_ten_of_nine_gpus_holds_nothing_until_a_node_is_added(space):
    await space.nodes(3, gpus=3)
    big = await space.apply(ray_cluster("big", group(replicas=10, gpus=1)))
    status = await space.status(big, lambda status: status["reason"])
    assert status["reason"].startswith("workers: needs 10 pods of 1 nvidia.com/gpu; 9 fit.")
    assert not status["is"]["Admitted"]

    await ready(space, await space.apply(ray_cluster("small", group(gpus=1))))
    assert not await space.pods(big)
    assert [each["reason"] for each in await space.events(big)] == ["WaitingForNodes"]
    assert conditions(await space.workload(big))["QuotaReserved"]["status"] == "False"

    await space.nodes(gpus=2)
    await space.running(big, 11)


async def test_a_cluster_that_is_resumed_while_its_old_pods_linger_no_longer_says_it_is_suspended(space):
    await space.nodes()
    job = await space.apply(ray_cluster("ray"))
    [head] = await space.running(job, 1)
    await space.patch(head, {"metadata": {"annotations": {"sandbox.gangline.dev/linger": "true"}}})
    await space.patch(job, {"spec": {"suspend": True}})
    await space.waits(job, "It is suspended")
    await space.patch(job, {"spec": {"suspend": False}})
    assert not (await space.waits(job, "once its old pods are gone")).hopeless
    await space.delete(head, grace=0)
    await space.running(job, 1)
