"""A training job's life: its status, its runPolicy and its size."""

import time

import pytest

from gangline.model.objects import seconds_of
from gangline.model.resources import SERVICE, Resource
from tests.builders import flavor, manifest, priorities, queue
from tests.kinds.training.driving import attempt, counts, left, order, reaches, replaced, start
from tests.kinds.training.jobs import LABEL, elastic, pytorch, training, variables
from tests.space import eventually_passes, names, uids

AUTOSCALER = Resource("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
ALL = ["j-master-0", "j-worker-0", "j-worker-1"]
ONE_GPU = {"gpus": 1}
PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}


def queued(priority=None):
    return {"pod": ONE_GPU, "metadata": {"queue": "team", "priority": priority}}


async def scale(space, job, replicas):
    await space.patch(job, {"spec": {"replicas": replicas}}, subresource="scale")


async def test_a_job_waits_whole_runs_settles_and_succeeds(space):
    await space.nodes(gpus=2)
    ports = [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]
    job = await space.apply(pytorch(pod={"gpus": 1, "container": {"ports": ports}}))
    status = await reaches(space, job, "Waiting")
    assert (order(status), status.get("startTime")) == (["Created", "Waiting"], None)
    assert "nvidia.com/gpu" in status["said"]["Waiting"]["message"]
    assert not await space.pods()

    await space.nodes(gpus=1)
    pods = await attempt(space, job, 1, 3)
    active = {"Master": {"active": 1}, "Worker": {"active": 2}}
    status = await space.status(job, lambda status: counts(status) == active and status["startTime"])
    assert [each["reason"] for each in status["conditions"]] == ["PyTorchJobCreated", "PyTorchJobRunning"]
    services = await space.list(SERVICE)
    assert names(services) == ALL
    for each in services:
        selector = ",".join(f"{key}={value}" for key, value in each["spec"]["selector"].items())
        assert names(await space.pods(selector=selector)) == names([each])
        assert (each["spec"]["clusterIP"], len(each["spec"]["ports"])) == ("None", 3)

    before = await space.cluster.falls_quiet()
    await space.cluster.controller.start()
    assert await space.cluster.falls_quiet() == before

    await space.end_pod(pods["master-0"])
    status = await reaches(space, job, "Succeeded")
    assert (order(status), status["is"]["Running"]) == (["Created", "Running", "Succeeded"], False)
    assert counts(status) == {"Master": {"succeeded": 1}, "Worker": {"succeeded": 2}}
    assert status["completionTime"] >= status["startTime"]


@pytest.mark.parametrize(("policy", "kept"), [("Running", ["j-master-0"]), ("All", [])])
async def test_clean_pod_policy_removes_pods_with_their_services(space, policy, kept):
    await space.nodes()
    job, pods = await start(space, pytorch(run={"cleanPodPolicy": policy}))
    await space.end_pod(pods["master-0"])
    await left(space, kept, kept)
    assert counts(await reaches(space, job, "Succeeded"))["Worker"] == {"succeeded": 2}


async def test_a_finished_jobs_pods_run_on_only_until_another_job_needs_their_room(space):
    await space.nodes(gpus=4)
    job, pods = await start(space, pytorch(pod=ONE_GPU))
    await space.end_pod(pods["master-0"])
    before = await reaches(space, job, "Succeeded")
    await start(space, pytorch("beside", workers=1, pod=ONE_GPU), 2)
    assert uids(await space.pods(job)) == uids(pods.values())
    await start(space, pytorch("needy", workers=1, pod=ONE_GPU), 2)
    assert names(await space.pods(job)) == ["j-master-0"]
    assert await reaches(space, job, "Succeeded") == before


async def test_a_finished_job_does_not_run_again_when_its_pods_and_workload_are_deleted(space):
    await space.nodes()
    job, pods = await start(space, pytorch(run={"cleanPodPolicy": "All"}))
    await space.end_pod(pods["master-0"])
    await reaches(space, job, "Succeeded")
    await space.delete(await space.workload(job))
    await start(space, pytorch("later"))
    assert not await space.pods(job)


async def test_the_deadline_and_then_the_ttl_fire_with_no_other_event(space):
    await space.nodes()
    job = await space.apply(pytorch(run={"activeDeadlineSeconds": 3, "ttlSecondsAfterFinished": 4}))
    status = await reaches(space, job, "Failed")
    assert "time limit of 3s (activeDeadlineSeconds" in status["said"]["Failed"]["message"]
    assert seconds_of(status["completionTime"]) >= seconds_of(status["startTime"]) + 3
    await space.gone(job)
    assert time.time() >= seconds_of(status["completionTime"]) + 4
    await left(space, [], [])


async def test_suspending_removes_all_and_resuming_is_a_new_attempt(space):
    await space.nodes()
    job, _ = await start(space, pytorch())
    await reaches(space, job, "Running")
    await space.patch(job, {"spec": {"runPolicy": {"suspend": True}}})
    await left(space, [], [])
    status = await reaches(space, job, "Suspended")
    assert (order(status), status["is"]["Running"]) == (["Created", "Running", "Suspended"], False)
    assert (counts(status), status.get("startTime")) == ({"Master": {}, "Worker": {}}, None)

    await space.patch(job, {"spec": {"runPolicy": {"suspend": False}}})
    await attempt(space, job, 2, 3)
    status = await reaches(space, job, "Running")
    assert order(status) == ["Created", "Suspended", "Running"]
    assert status["said"]["Suspended"]["reason"] == "PyTorchJobResumed"


async def test_a_job_that_multikueue_manages_is_left_alone_and_an_unknown_manager_is_refused(space):
    await space.nodes()
    theirs = await space.apply(pytorch("theirs", run={"managedBy": "kueue.x-k8s.io/multikueue"}))
    wrong = await space.apply(pytorch("wrong", run={"managedBy": "example.com/other"}))
    _, pods = await start(space, pytorch(run={"managedBy": "kubeflow.org/training-operator"}))
    assert "runPolicy.managedBy" in (await reaches(space, wrong, "Waiting"))["said"]["Waiting"]["message"]
    assert (await space.get(theirs), uids(await space.pods())) == (theirs, uids(pods.values()))


async def test_a_name_too_long_for_its_services_is_refused_before_anything_is_made(space):
    await space.nodes(cpus=16)
    job = await space.apply(pytorch("n" * 54, workers=11))
    assert "leave room for 53" in (await reaches(space, job, "Waiting"))["said"]["Waiting"]["message"]
    await left(space, [], [])


async def test_fields_that_do_nothing_are_reported_without_hiding_the_state(space):
    await space.nodes()
    unread = {"run": {"schedulingPolicy": {"queue": "q"}}, "spec": {"elasticPolicy": {}}}
    status = await reaches(space, await space.apply(training("PaddleJob", Worker=1, **unread)), "Running")
    assert (order(status)[-1], status["is"]["Supported"]) == ("Running", False)
    for field in ("spec.elasticPolicy", "spec.runPolicy.schedulingPolicy.queue"):
        assert field in status["said"]["Supported"]["message"]


async def test_a_job_created_suspended_in_a_queue_starts_is_preempted_at_no_cost_and_returns(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 3, **PREEMPTS), *priorities(high=9))
    job, _ = await start(
        space, pytorch(restart="Never", run={"suspend": True, "backoffLimit": 0}, **queued())
    )
    await reaches(space, job, "Running")
    urgent, pods = await start(space, pytorch("urgent", run={"cleanPodPolicy": "All"}, **queued("high")))
    status = await space.status(job, lambda status: "Preempted" in status["said"]["Waiting"]["message"])
    assert (order(status)[-1], status["is"]["Running"], await space.pods(job)) == ("Waiting", False, [])
    await space.end_pod(pods["master-0"])
    await reaches(space, urgent, "Succeeded")
    await attempt(space, job, 2, 3)
    assert order(await reaches(space, job, "Running")) == ["Created", "Running"]


async def test_a_job_takes_label_rules_and_topology(space):
    await space.nodes(3, "wrong", gpus=1, labels={"rack": "a", "gpu_type": "T4"})
    await space.nodes(2, "few", gpus=1, labels={"rack": "b", "gpu_type": "A100"})
    right = await space.nodes(3, "right", gpus=1, labels={"rack": "c", "gpu_type": "A100"})
    annotations = {
        "gangline.dev/node-labels": "hard: {gpu_type: in(A100)}",
        "kueue.x-k8s.io/podset-required-topology": "rack",
    }
    _, pods = await start(space, training("JAXJob", Worker=3, pod={"gpus": 1, "annotations": annotations}))
    assert sorted(each["spec"]["nodeName"] for each in pods.values()) == sorted(right)


async def test_a_wrapped_job_restarts_as_a_gang_and_ends_its_wrapper(space):
    await space.nodes()
    components = {"components": [{"template": pytorch(restart="Never")}]}
    wrapper = await space.apply(manifest("workload.codeflare.dev/v1beta2", "AppWrapper", "w", components))
    await space.evict((await attempt(space, wrapper, 1, 3))["worker-0"])
    await space.end_pod((await attempt(space, wrapper, 2, 3))["master-0"])
    await space.status(wrapper, lambda status: status["phase"] == "Succeeded")


async def test_an_elastic_job_starts_small_grows_and_is_shrunk_before_any_job_is_killed(space):
    await space.nodes(gpus=2)
    await space.apply(flavor(), *queue("team", 5, **PREEMPTS), *priorities(low=1, high=9))
    job, first = await start(space, elastic(restart="Never", **queued("low")), 2)
    status = await space.status(job, lambda status: status["is"]["Waiting"] and status["is"]["Running"])
    assert order(status)[-1] == "Running"
    await space.nodes(gpus=3)
    await attempt(space, job, 1, 4)
    rigid, spared = await start(space, pytorch("rigid", workers=0, **queued("low")), 1)

    urgent, _ = await start(space, pytorch("urgent", workers=1, **queued("high")), 2)
    assert uids(await space.pods(job)) == uids(first.values())
    assert uids(await space.pods(rigid)) == uids(spared.values())
    await space.delete(urgent)
    await space.end_pod((await attempt(space, job, 1, 4))["worker-3"])
    await reaches(space, job, "Succeeded")


async def test_scale_resizes_an_elastic_job_and_its_autoscaler_follows_the_policy(space):
    await space.nodes()
    metric = {"name": "cpu", "target": {"type": "AverageValue", "averageValue": "0.5"}}
    policy = {"metrics": [{"type": "Resource", "resource": metric}]}
    job, first = await start(space, elastic(workers=2, policy=policy), 2)
    await scale(space, job, 4)
    await space.status(job, lambda status: counts(status) == {"Worker": {"active": 4}})
    resource = await space.cluster.resource(job["apiVersion"], job["kind"])
    seen = await space.api.request("GET", resource.path(space.name, "j", "scale"))
    assert b'"status":{"replicas":4,"selector":"' + LABEL.encode() in seen
    await scale(space, job, 2)
    await left(space, names(first.values()), names(first.values()))
    assert uids(await space.pods()) == uids(first.values())

    async def autoscalers(*maxima):
        assert tuple(each["spec"]["maxReplicas"] for each in await space.list(AUTOSCALER)) == maxima

    await autoscalers(8)
    await space.patch(job, {"spec": {"elasticPolicy": {"maxReplicas": 6}}})
    await eventually_passes(lambda: autoscalers(6))
    await space.patch(job, {"spec": {"runPolicy": {"suspend": True}}})
    await eventually_passes(autoscalers)


async def test_scaling_a_job_that_is_not_elastic_starts_all_of_it_again_or_none(space):
    await space.nodes(gpus=2)
    job, _ = await start(space, training("JAXJob", Worker=2, pod=ONE_GPU), 2)
    await scale(space, job, 3)
    await left(space, [], [])
    await space.nodes(gpus=1)
    pods = await attempt(space, job, 2, 3)
    assert {variables(each)["NUM_PROCESSES"] for each in pods.values()} == {"3"}


async def test_min_available_starts_a_job_in_part_and_losing_the_rest_again_restarts_it(space):
    await space.nodes(gpus=2)
    await space.apply(flavor(), *queue("team", 3, **PREEMPTS), *priorities(high=9))
    job, first = await start(space, pytorch(run={"schedulingPolicy": {"minAvailable": 2}}, **queued()), 2)
    await space.nodes(gpus=1)
    assert uids(first.values()) < uids((await attempt(space, job, 1, 3)).values())
    await start(space, pytorch("urgent", workers=0, **queued("high")), 1)
    await replaced(space, job, first["master-0"])
    assert list(await attempt(space, job, 2, 2)) == ["master-0", "worker-0"]
