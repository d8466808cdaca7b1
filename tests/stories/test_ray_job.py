"""RayJobs to which no Ray answers: once on our CRDs and once on upstream's."""

import asyncio

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.lifecycle.slots import SlotRef
from gangline.model.objects import Object, read, seconds_of
from gangline.model.resources import JOB, SERVICE
from tests.builders import (
    LINGER,
    UNREADY,
    flavor,
    group,
    manifest,
    priorities,
    queue,
    ray_cluster,
    ray_job,
    template,
)
from tests.space import eventually, is_ready, names, uids
from tests.stories.test_ray_cluster import crds  # noqa: F401

HEAD = "ray.io/node-type=head"
SUBMITTER = "batch.kubernetes.io/job-name"


async def reaches(space, job, phase, **fields):
    wanted = {"jobDeploymentStatus": phase, **fields}
    return await space.status(job, lambda status: wanted.items() <= status.items())


async def running(space, job, pods=3):
    await space.running(job, pods)
    return await reaches(space, job, "Running")


async def running_again(space, job, earlier):
    await space.status(
        job, lambda status: status["rayClusterName"] != earlier["rayClusterName"] and status["dashboardURL"]
    )
    status = await running(space, job)
    assert names(await space.list(RAY_CLUSTER)) == [status["rayClusterName"]]
    return status


async def test_a_job_gets_its_cluster_then_its_submitter_under_one_grant(space):
    await space.nodes()
    job = await space.apply(ray_job("job", group(), labels={"team": "a"}))
    status = await running(space, job)
    [ray], [submitter] = await space.list(RAY_CLUSTER), await space.pods(job, SUBMITTER)

    name = status["rayClusterName"]
    assert (ray["metadata"]["name"], name[:-5], status["jobId"][:-5]) == (name, "job-", "job-")
    assert {"team": "a", "ray.io/originated-from-cr-name": "job"}.items() <= ray["metadata"]["labels"].items()
    assert status["dashboardURL"] == f"{name}-head-svc.{space.name}.svc.cluster.local:8265"
    assert names(await space.list(SERVICE)) == sorted([f"{name}-head-svc", "job-head-svc"])
    assert (await space.record(job)).assignments["submitter"].slots[0].node == submitter["spec"]["nodeName"]
    await space.status(job, lambda status: status["rayClusterStatus"]["state"] == "ready")

    await space.delete(job)
    await space.running(job, 0)
    await space.gone(ray)


async def test_a_job_whose_submitter_alone_has_no_room_holds_nothing(space):
    await space.nodes(cpus=2, gpus=1)
    job = await space.apply(ray_job("job", group(gpus=1)))
    status = await reaches(space, job, "Initializing", reason="WaitingForNodes")
    assert "cpu" in status["message"]
    assert not [*await space.pods(job), *await space.list(RAY_CLUSTER)]
    await space.nodes(cpus="500m")
    await running(space, job)


async def test_a_queued_job_that_is_created_suspended_waits_its_turn_without_spending_its_deadlines(space):
    await space.nodes(gpus=4)
    await space.apply(flavor(), *queue("team", 1))
    first = await space.apply(ray_job("first", group(gpus=1), queue="team"))
    await running(space, first)
    spec = {"suspend": True, "activeDeadlineSeconds": 1, "preRunningDeadlineSeconds": 1}
    job = await space.apply(ray_job("second", group(gpus=1), spec=spec, queue="team"))
    await reaches(space, job, "Initializing", reason="WaitingForQuota")
    await asyncio.sleep(2)  # Past both deadlines, were they counting.
    assert "startTime" not in await reaches(space, job, "Initializing", reason="WaitingForQuota")

    await space.delete(first)
    status = await reaches(space, job, "Failed", reason="DeadlineExceeded")
    assert seconds_of(status["startTime"]) >= seconds_of(job["metadata"]["creationTimestamp"]) + 2


async def test_a_cluster_that_does_not_start_is_explained_and_meets_the_deadline_for_starting(space):
    await space.nodes()
    job = await space.apply(
        ray_job("job", group(pod=template(annotations=UNREADY)), spec={"backoffLimit": 1})
    )
    await space.status(job, lambda status: "ImagePullBackOff" in status["message"])
    await space.patch(job, {"spec": {"preRunningDeadlineSeconds": 1}})
    await reaches(space, job, "Failed", reason="PreRunningDeadlineExceeded", failed=2)
    assert not await space.list(JOB)


async def test_suspending_removes_all_that_a_job_has_and_resuming_starts_afresh(space):
    await space.nodes()
    job = await space.apply(ray_job("job", group()))
    first = await running(space, job)
    await space.patch(job, {"spec": {"suspend": True}})
    assert "startTime" not in await reaches(space, job, "Suspended")
    await space.running(job, 0)
    assert not [*await space.list(RAY_CLUSTER), *await space.list(JOB)]
    await space.waits(job, "spec.suspend")

    await space.patch(job, {"spec": {"suspend": False}})
    assert (await running_again(space, job, first))["failed"] == 0


async def test_a_preempted_job_says_so_and_starts_again_at_no_cost(space):
    await space.nodes(gpus=4)
    preempts = {"withinClusterQueue": "LowerPriority"}
    await space.apply(flavor(), *queue("team", 1, preemption=preempts), *priorities(urgent=9))
    job = await space.apply(ray_job("job", group(gpus=1), queue="team"))
    first = await running(space, job)
    urgent = await space.apply(ray_cluster("urgent", group(gpus=1), queue="team", priority="urgent"))
    await space.running(urgent, 2)
    status = await reaches(space, job, "Initializing", reason="WaitingForQuota")
    assert "Preempted for a job of priority 9" in status["message"]
    assert not await space.pods(job)

    await space.delete(urgent)
    assert (await running_again(space, job, first))["failed"] == 0


async def test_a_drained_head_starts_the_job_again_at_no_cost(space):
    await space.nodes()
    job = await space.apply(ray_job("job", group()))
    first = await running(space, job)
    await space.evict((await space.pods(job, HEAD))[0])
    assert (await running_again(space, job, first))["failed"] == 0


async def test_a_cluster_deleted_as_its_pods_are_made_gets_no_second_pod_in_any_slot(space):
    await space.nodes()
    slow = template(annotations=LINGER | UNREADY)
    job = await space.apply(ray_job("job", group(pod=slow), head=slow))

    async def made():
        return len(pods := await space.pods(job)) == 2 and pods

    first = await eventually(made)
    await space.delete((await space.list(RAY_CLUSTER))[0])
    await space.cluster.falls_quiet()
    pods = await space.pods(job, terminating=True)
    assert uids(first) <= uids(pods)
    serials = [SlotRef.of(read(each, Object).metadata).serial for each in pods]
    assert len(set(serials)) == len(serials)


async def test_a_drained_submitter_is_replaced_and_the_cluster_stays(space):
    await space.nodes()
    job = await space.apply(ray_job("job", group(), spec={"submitterConfig": {"backoffLimit": 0}}))
    first = await running(space, job)
    [old] = await space.pods(job, SUBMITTER)
    await space.evict(old)
    assert uids(await space.running(job, 1, SUBMITTER)) != uids([old])
    await reaches(space, job, "Running", rayClusterName=first["rayClusterName"], failed=0)


async def test_a_failed_submitter_costs_a_retry_and_the_last_one_leaves_its_error(space):
    await space.nodes()
    spec = {"backoffLimit": 1, "submitterConfig": {"backoffLimit": 0}, "shutdownAfterJobFinishes": True}
    job = await space.apply(ray_job("job", group(), spec=spec))
    first = await running(space, job)
    await space.end_pod((await space.pods(job, SUBMITTER))[0], code=1)
    assert (await running_again(space, job, first))["failed"] == 1

    await space.end_pod((await space.pods(job, SUBMITTER))[0], code=1, message="no such module")
    await space.running(job, 0, "ray.io/node-type")
    status = await reaches(space, job, "Failed", reason="SubmissionFailed", failed=2)
    assert "no such module" in status["message"]
    await space.status(await space.workload(job), lambda status: status["is"]["Finished"])


async def test_a_pod_that_the_server_refuses_takes_the_gang_back_with_the_servers_words(space):
    await space.nodes()
    job = await space.apply(ray_job("job", group(pod=template(serviceAccountName="late"))))

    async def has_said_so():
        statuses = [each.get("status", {}) for each in space.cluster.history(job)]
        return any('serviceaccount "late" not found' in each.get("message", "") for each in statuses)

    await eventually(has_said_so)
    await space.apply(manifest("v1", "ServiceAccount", "late"))
    assert (await running(space, job))["failed"] == 0


async def test_a_job_that_backs_off_after_a_refusal_goes_on_saying_why(space):
    await space.nodes()
    job = await space.apply(ray_job("job", group(pod=template(serviceAccountName="late"))))
    await asyncio.sleep(20)
    assert 'serviceaccount "late" not found' in (await space.get(job))["status"].get("message", "")


async def test_mending_an_invalid_spec_revives_the_job(space):
    await space.nodes()
    job = await space.apply(ray_job("job", group(), spec={"runtimeEnvYAML": "a: ["}))
    assert (await reaches(space, job, "ValidationFailed"))["message"].startswith("spec.runtimeEnvYAML")
    assert not await space.pods(job)
    await space.patch(job, {"spec": {"runtimeEnvYAML": "env_vars: {}"}})
    assert "reason" not in await running(space, job)


async def test_a_job_waits_for_the_cluster_that_it_names_and_leaves_it_alone(space):
    await space.nodes()
    job = await space.apply(
        ray_job("job", spec={"rayClusterSpec": None, "clusterSelector": {"ray.io/cluster": "ray"}})
    )
    await reaches(space, job, "Initializing", reason="ClusterNotFound")
    ray = await space.apply(ray_cluster("ray", group()))
    assert (await running(space, job, pods=1))["rayClusterName"] == "ray"
    pods = await space.pods(ray)
    await space.end_pod((await space.pods(job))[0])
    await space.patch(job, {"spec": {"activeDeadlineSeconds": 1, "shutdownAfterJobFinishes": True}})
    await space.status(await space.workload(job), lambda status: status["is"]["Finished"])
    assert uids(await space.running(ray, 2)) == uids(pods)


async def test_deleting_a_job_cleans_its_clusters_part_of_redis_although_the_owner_is_gone(space):
    await space.nodes()
    fields = ray_job("job", group())
    fields["spec"]["rayClusterSpec"]["gcsFaultToleranceOptions"] = {"redisAddress": "redis:6379"}
    job = await space.apply(fields)
    await running(space, job)
    [ray] = await space.list(RAY_CLUSTER)
    await space.delete(job)

    async def cleaning():
        pods = await space.pods()
        types = [(each["metadata"]["labels"].get("ray.io/node-type"), is_ready(each)) for each in pods]
        assert types == [("redis-cleanup", True)]
        return pods[0]

    await space.end_pod(await eventually(cleaning))
    await space.gone(ray)


async def test_settled_jobs_in_every_phase_cause_no_writes_even_across_a_restart(space):
    await space.nodes()
    phases = {
        "Running": {},
        "Waiting": {"submissionMode": "InteractiveMode"},
        "Suspended": {"suspend": True},
        "ValidationFailed": {"backoffLimit": -1},
        "Failed": {"activeDeadlineSeconds": 1},
        "Initializing": {"submitterPodTemplate": template(gpus=1)},
    }
    for phase, spec in phases.items():
        await reaches(space, await space.apply(ray_job(phase.lower(), group(), spec=spec)), phase)

    settled = await space.cluster.falls_quiet()
    await space.cluster.controller.start()
    assert await space.cluster.falls_quiet() == settled


async def test_children_do_not_inherit_a_deployment_tools_tracking_labels(space):
    await space.nodes()
    tracking = {"app.kubernetes.io/instance": "release", "app.kubernetes.io/managed-by": "Helm"}
    marks = {"argocd.argoproj.io/tracking-id": "app", "meta.helm.sh/release-name": "release"}
    await space.running(
        await space.apply(
            ray_job(
                "job",
                labels={**tracking, "team": "a"},
                annotations=marks,
                spec={"submissionMode": "InteractiveMode"},
            )
        ),
        1,
    )
    [child] = await space.list(RAY_CLUSTER)
    assert child["metadata"]["labels"]["team"] == "a"
    assert not {*tracking, *marks} & {*child["metadata"]["labels"], *child["metadata"]["annotations"]}
