"""Moving in on upstream's CRDs, and on pods and Workloads as upstream's controllers leave them."""

import time

import pytest

from gangline.kube import ApiError
from gangline.lifecycle.slots import SLOT_ANNOTATION, SlotRef
from gangline.model.association import JOB_LABEL
from gangline.model.resources import SECRET
from gangline.queues.api import WORKLOAD
from tests.builders import (
    GPU,
    flavor,
    group,
    manifest,
    needs_reference,
    priorities,
    queue,
    ray_cluster,
    ray_job,
    table,
    template,
    upstream_crds,
)
from tests.kinds.ray.services import ray_service
from tests.space import eventually_passes, names, uids
from tests.stories.predecessors import kueue_admits, owned_by, their_pod, their_ray_pods

pytestmark = needs_reference
WORKERS = "ray.io/node-type=worker"


@pytest.fixture
def crds():
    return upstream_crds("kuberay", "kuberay-serving", "kueue", "training", "appwrapper")


async def before_gangline(space):
    await space.cluster.controller.kill()
    await space.nodes(2, gpus=4, labels={"pool": "a"})


def gpus_used(status):
    return {
        each["name"]: r["total"]
        for each in status["flavorsUsage"]
        for r in each["resources"]
        if r["name"] == GPU
    }


async def test_a_ray_cluster_over_its_quota_is_adopted_with_no_pod_restarted_and_then_looked_after(space):
    await before_gangline(space)
    cluster_queue, local_queue = queue("team", {"first": 1, "second": 1})
    await space.apply(flavor("first"), flavor("second"), cluster_queue, local_queue)
    job = await space.apply(ray_cluster("ray", group(replicas=3, gpus=1), queue="team"))
    pods = await their_ray_pods(space, job, 3)
    workload = await kueue_admits(space, job, "second", head=1, workers=3)
    await space.cluster.controller.start()

    assert uids(await space.running(job, 4)) == uids(pods)
    await space.status(
        job, lambda status: status["state"] == "ready" and status["endpoints"] == {"dashboard": "8265"}
    )
    await space.status(cluster_queue, lambda status: gpus_used(status) == {"first": "0", "second": "3"})
    assert uids(await space.list(WORKLOAD)) == uids([workload])

    await space.patch(job, [{"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 1}])
    assert uids(await space.running(job, 2)) < uids(pods)
    await space.delete(job)
    await space.gone(workload)


async def test_replicas_of_many_hosts_are_adopted_as_the_replicas_that_they_are(space):
    await before_gangline(space)
    job = await space.apply(ray_cluster("ray", group(replicas=2, gpus=1, numOfHosts=2)))
    _, *workers = await their_ray_pods(space, job, 4, hosts=2)
    await space.cluster.controller.start()
    assert uids(await space.running(job, 4, WORKERS)) == uids(workers)

    await space.delete(workers[0])

    async def only_its_replica_is_new():
        assert uids(await space.running(job, 4, WORKERS)) & uids(workers) == uids(workers[1::2])

    await eventually_passes(only_its_replica_is_new)
    assert names(await space.list(SECRET)) == ["ray"]  # The new workers refer to it.


async def test_a_running_ray_job_keeps_its_cluster_and_is_not_submitted_again(space):
    await before_gangline(space)
    job = await space.apply(ray_job("job", group(gpus=1)))
    inner = await space.apply(owned_by(job, ray_cluster("job-abcde", group(gpus=1))))
    pods = await their_ray_pods(space, inner, 1)
    submitter = await space.apply(
        owned_by(job, manifest("batch/v1", "Job", "job", {"template": template(restartPolicy="Never")}))
    )
    running = {
        "jobDeploymentStatus": "Running",
        "jobStatus": "RUNNING",
        "jobId": "job-fghij",
        "rayClusterName": "job-abcde",
        "startTime": "2026-01-01T00:00:00Z",
    }
    await space.patch(job, {"status": running}, subresource="status")
    await space.cluster.controller.start()

    assert uids(await space.running(job, 2)) == uids(pods)
    status = await space.status(job, lambda status: status["rayClusterStatus"]["state"] == "ready")
    assert running.items() <= status.items()
    assert (await space.get(submitter))["metadata"]["uid"] == submitter["metadata"]["uid"]


async def test_a_training_job_is_adopted_with_its_finished_replica_and_runs_to_its_end(space):
    await before_gangline(space)
    specs = {
        name: {"replicas": count, "template": template(name="pytorch")}
        for name, count in (("Master", 1), ("Worker", 2))
    }
    job = await space.apply(
        manifest("kubeflow.org/v1", "PyTorchJob", "train", {"pytorchReplicaSpecs": specs})
    )
    pods = []
    for kind, index in (("master", 0), ("worker", 0), ("worker", 1)):
        labels = {
            "operator-name": "pytorchjob-controller",
            "job-name": "train",
            "replica-type": kind,
            "replica-index": str(index),
        }
        labels = {f"training.kubeflow.org/{key}": value for key, value in labels.items()}
        pods.append(
            await their_pod(
                space, job, f"train-{kind}-{index}", labels, container="pytorch", restartPolicy="OnFailure"
            )
        )
    await space.end_pod(pods[2])
    await space.cluster.controller.start()

    await space.status(
        job, lambda status: status["is"]["Running"] and status["replicaStatuses"]["Worker"]["succeeded"] == 1
    )
    await space.end_pod(pods[0])
    await space.status(job, lambda status: status["is"]["Succeeded"])
    assert uids(await space.pods(job)) == uids(pods)


async def test_a_batch_job_that_kueue_admitted_runs_on_is_counted_and_can_be_preempted(space):
    await before_gangline(space)
    cluster_queue, local_queue = queue("team", 2, preemption={"withinClusterQueue": "LowerPriority"})
    await space.apply(flavor(), cluster_queue, local_queue, *priorities(high=9))
    spec = {"suspend": True, "parallelism": 2, "template": template(gpus=1, restartPolicy="Never")}
    job = await space.apply(manifest("batch/v1", "Job", "batch", spec, queue="team"))
    await space.patch(job, {"spec": {"suspend": False}})
    await space.status(job, lambda status: status["ready"] == 2)
    pods = await space.pods()
    await kueue_admits(space, job, main=2)
    await space.cluster.controller.start()

    await space.waits(
        await space.apply(ray_cluster("patient", group(gpus=1), queue="team")), "which has 0 left"
    )
    assert uids(await space.pods()) == uids(pods)
    await space.running(
        await space.apply(ray_cluster("urgent", group(gpus=2), queue="team", priority="high")), 2
    )
    assert (await space.get(job))["spec"]["suspend"]


async def test_a_running_wrapper_keeps_its_items_and_their_pods(space):
    await before_gangline(space)
    item = manifest("batch/v1", "Job", "inner", {"template": template(gpus=1, restartPolicy="Never")})
    quick = {
        f"workload.codeflare.dev.appwrapper/{name}GracePeriodDuration": "0s"
        for name in ("admission", "warmup")
    }
    wrapper = await space.apply(
        manifest(
            "workload.codeflare.dev/v1beta2",
            "AppWrapper",
            "wrapper",
            {"components": [{"template": item}]},
            annotations=quick,
        )
    )
    inner = await space.apply(owned_by(wrapper, item))
    await space.status(inner, lambda status: status["ready"] == 1)
    await space.patch(wrapper, {"metadata": {"finalizers": ["workload.codeflare.dev/finalizer"]}})
    await space.patch(wrapper, {"status": {"phase": "Running"}}, subresource="status")
    [pod] = await space.pods()
    await space.cluster.controller.start()

    await space.status(wrapper, lambda status: status["is"]["QuotaReserved"])
    await space.end_pod(pod)
    await space.status(wrapper, lambda status: status["phase"] == "Succeeded")
    assert uids(await space.pods()) == uids([pod])


async def test_what_gangline_does_not_run_is_left_alone_and_still_counted(space):
    await before_gangline(space)
    await space.apply(flavor(), *queue("team", 4))
    service = await space.apply(ray_service("serve"))
    served = await space.apply(owned_by(service, ray_cluster("serve-abcde", group(gpus=4))))
    await their_ray_pods(space, served, 1, gpus=4)
    other = await space.apply(manifest("v1", "ConfigMap", "some-other-kind"))
    workload = await kueue_admits(space, other, main=3)
    await space.cluster.controller.start("--kinds=RayCluster")

    await space.waits(await space.apply(ray_cluster("nodes", group(replicas=2, gpus=4))), "1 fits")
    job = await space.apply(ray_cluster("quota", group(gpus=2), queue="team"))
    await space.waits(job, "which has 1 left")
    assert await space.get(served) == served

    await space.delete(workload)
    await space.patch(workload, {"metadata": {"finalizers": None}})
    await space.running(job, 2)


async def test_pods_that_a_rival_goes_on_making_stop_the_job_and_are_named(space):
    await space.nodes()
    job = await space.apply(ray_cluster("ray"))
    await space.running(job, 1)
    await their_pod(space, job, "ray-head-theirs", {})
    await space.status(
        job, lambda status: "pod ray-head-theirs was made by another controller" in status["reason"]
    )


async def test_a_dry_run_writes_nothing_and_says_what_it_would_do(space):
    await before_gangline(space)
    controller = space.cluster.controller
    await their_ray_pods(space, await space.apply(ray_cluster("old", group(gpus=1))), 1)
    await space.apply(ray_cluster("new", group(gpus=4)), ray_cluster("huge", group(gpus=9)))

    writes = await space.cluster.falls_quiet()
    await controller.start("--dry-run")

    async def told():
        for plan in (
            "old: would adopt 2 pods",
            "new: would start 2 pods",
            "new: would create Service",
            "huge: would wait: workers",
        ):
            assert f"{space.name}/{plan}" in controller.logged

    await eventually_passes(told)
    assert await space.cluster.falls_quiet() == writes


@pytest.mark.flags("--kinds", "pytorchjobs,Job")
async def test_a_kind_that_is_not_named_is_not_served(space):
    await space.nodes()
    ray = await space.apply(ray_cluster("ray"))
    specs = {"Master": {"template": template(name="pytorch")}}
    await space.running(
        await space.apply(manifest("kubeflow.org/v1", "PyTorchJob", "train", {"pytorchReplicaSpecs": specs})),
        1,
    )
    assert await space.get(ray) == ray
    assert names(await space.pods()) == ["train-master-0"]


async def test_a_cluster_whose_workload_is_deleted_half_way_through_its_adoption_starts_again(space):
    await before_gangline(space)
    job = await space.apply(ray_cluster("ray", group(replicas=2, gpus=1)))
    pods = await their_ray_pods(space, job, 2)
    ref = SlotRef("head", serial=1, attempt=1).encode()
    labelled = {"labels": {JOB_LABEL: job["metadata"]["uid"]}, "annotations": {SLOT_ANNOTATION: ref}}
    await space.patch(pods[0], {"metadata": labelled})
    await space.cluster.controller.start()
    for each in pods:
        await space.gone(each)
    await space.running(job, 3)


@table("seconds, first", {"for a moment": (5, False), "for good": (10**6, True)})
async def test_a_start_waits_a_while_for_an_adoption_that_cannot_be_stored(space, seconds, first):
    await before_gangline(space)
    await space.apply(flavor(), *queue("team", 2))
    running = await space.apply(ray_cluster("running", group(replicas=2, gpus=1), queue="team"))
    await their_ray_pods(space, running, 2)
    waiting = await space.apply(ray_cluster("waiting", group(gpus=1), queue="team"))
    until = time.time() + seconds

    def unavailable(resource, new):
        if resource == WORKLOAD and "running" in new["metadata"]["name"] and time.time() < until:
            raise ApiError(503, "unavailable")

    space.cluster.server.refusals.append(unavailable)
    await space.cluster.controller.start()
    await (space.running(waiting, 2) if first else space.waits(waiting, "quota"))
