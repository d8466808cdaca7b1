"""The controller as an administrator runs it: leaders, metrics, the log, and clusters that grow."""

import json
import signal

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from gangline.install import NAMESPACE as SYSTEM
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kube import ApiError, connect
from gangline.model.resources import LEASE, POD
from gangline.queues.api import CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD
from gangline.simulate import read_trace
from tests.builders import GPU, flavor, group, priorities, queue, ray_cluster, template
from tests.e2e.harness import ControllerProcess, free_port
from tests.space import eventually, eventually_passes, uids
from tests.stories.test_node_autoscaler import PLACEHOLDERS


async def holder(space):
    return (await space.api.get(LEASE, SYSTEM, "gangline", dict))["spec"]["holderIdentity"]


@pytest.fixture
async def standby(space, tmp_path):
    process = ControllerProcess(space.cluster.controller.kubeconfig, tmp_path / "standby.log")

    async def start(*flags):
        await process.start(*flags, wait=False)

        async def standing_by():
            return "Standing by" in process.log.read_text()

        await eventually(standing_by)
        return process

    yield start
    await process.kill()
    await space.cluster.controller.kill()
    await space.api.request("DELETE", LEASE.path(SYSTEM, "gangline"))


@pytest.mark.load_sensitive
@pytest.mark.no_ray
async def test_sigterm_hands_the_lease_over_without_waiting_for_it_to_run_out(space, standby):
    await space.nodes()
    flags, first = ("--leader-elect", "--lease-duration", "3600"), space.cluster.controller
    await first.start(*flags)
    second, leader = await standby(*flags), await holder(space)
    pods = await space.running(job := await space.apply(ray_cluster("before")), 1)
    assert "Serving" not in second.log.read_text()

    first.process.terminate()
    assert await first.process.wait() == 0
    await space.running(await space.apply(ray_cluster("after")), 1)
    assert await holder(space) not in ("", leader)
    assert uids(await space.pods(job)) == uids(pods)


@pytest.mark.load_sensitive
@pytest.mark.no_ray
async def test_a_leader_that_was_paused_past_its_lease_writes_nothing_and_exits(space, standby):
    await space.nodes(gpus=1)
    flags, first = ("--leader-elect", "--lease-duration", "6"), space.cluster.controller
    await first.start(*flags)
    second = await standby(*flags)
    first.process.send_signal(signal.SIGSTOP)
    await space.running(await space.apply(ray_cluster("during", group(gpus=1))), 2)
    await second.kill()
    unseen = await space.apply(ray_cluster("unseen"))

    first.process.send_signal(signal.SIGCONT)
    assert await first.process.wait() == 1
    assert "was not renewed in time" in first.log.read_text()
    assert await space.get(unseen) == unseen
    assert len(await space.list(WORKLOAD)) == 1


async def test_metrics_and_the_log_account_for_waits_use_and_each_attempt(space):
    port, controller = free_port(), space.cluster.controller
    await controller.start("--listen", f"127.0.0.1:{port}")
    [node] = await space.nodes(gpus=8)
    await space.apply(
        flavor(), *queue("team", 2, preemption={"withinClusterQueue": "LowerPriority"}), *priorities(high=9)
    )
    await space.running(victim := await space.apply(ray_cluster("victim", group(gpus=2), queue="team")), 2)
    await space.running(
        await space.apply(ray_cluster("urgent", group(gpus=2), queue="team", priority="high")), 2
    )
    await space.waits(victim, "quota")

    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", raise_for_status=True) as web:
        assert [await (await web.get(path)).text() for path in ("/healthz", "/readyz")] == ["ok", "ok"]
        text = await (await web.get("/metrics")).text()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def value(name, **labels):
        return sum(
            each.value
            for each in samples
            if each.name == f"gangline_{name}" and labels.items() <= each.labels.items()
        )

    assert value("waiting_jobs", queue="team", reason="WaitingForQuota") == 1
    assert (value("quota_used", resource=GPU), value("quota_nominal", resource=GPU)) == (2, 2)
    assert (
        value("wait_seconds_count", queue="team"),
        value("preemptions_total", reason="InClusterQueue"),
    ) == (2, 1)
    assert value("resource_seconds_total", namespace=space.name, resource=GPU) > 0
    assert value("decision_seconds_count", about="job") > 0
    assert value("api_requests_total", method="POST", code="201") >= 4

    entries = [json.loads(line) for line in controller.log.read_text().splitlines() if line.startswith("{")]
    [attempt] = [
        each for each in entries if each.get("event") == "attempt" and each["namespace"] == space.name
    ]
    assert {
        "name": "victim",
        "kind": "RayCluster",
        "queue": "team",
        "outcome": "Preempted",
        "attempt": 1,
    }.items() <= attempt.items()
    assert attempt["resourceSeconds"][GPU] == pytest.approx(2 * attempt["seconds"], abs=0.01)
    assert [(each["name"], each["count"], each["nodes"]) for each in attempt["podSets"]] == [
        ("head", 1, [node]),
        ("workers", 1, [node]),
    ]
    [replayed] = (each for each in read_trace(controller.log).jobs if each.namespace == space.name)
    assert (replayed.name, replayed.queue, replayed.gpus) == ("victim", "team", 2)
    assert replayed.duration == attempt["seconds"]


@pytest.mark.flags("--node-autoscaler")
async def test_placeholders_are_bounded_yield_to_real_work_and_go_when_the_job_stops_waiting(space):
    await space.nodes(gpus=1)
    job = await space.apply(ray_cluster("huge", group(replicas=5000, gpus=1)))

    async def one_is_on_the_node():
        pods = await space.pods(selector=PLACEHOLDERS)
        assert len(pods) == 256
        assert sum("nodeName" in pod["spec"] and GPU in str(pod["spec"]["containers"]) for pod in pods) == 1

    await eventually_passes(one_is_on_the_node)
    await space.running(await space.apply(ray_cluster("real", group(gpus=1))), 2)
    await space.patch(job, {"spec": {"suspend": True}})
    await space.running(None, 0, PLACEHOLDERS)


@pytest.mark.quick
async def test_a_user_can_write_no_workload_queue_or_status_and_forging_gains_no_pod(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 1))
    await space.running(honest := await space.apply(ray_cluster("honest", group(gpus=1), queue="team")), 2)
    workload = await space.workload(honest)
    async with connect(await space.user("gangline-user")) as user:
        forbidden = [
            (WORKLOAD, workload["metadata"]["name"], ""),
            (WORKLOAD, workload["metadata"]["name"], "status"),
            (LOCAL_QUEUE, "team", ""),
            (CLUSTER_QUEUE, "team", ""),
            (RAY_CLUSTER, "honest", "status"),
        ]
        for resource, name, part in forbidden:
            with pytest.raises(ApiError, match="forbidden"):
                await user.patch(resource, space.name, name, {}, subresource=part)

        uid, grant = honest["metadata"]["uid"], workload["metadata"]["annotations"]
        slot_ref = (await space.pods(honest))[0]["metadata"]["annotations"]
        forged = ray_cluster(
            "forged",
            group(pod=template(gpus=1, annotations=slot_ref)),
            queue="team",
            labels={"gangline.dev/job-uid": uid},
            annotations=grant,
        )
        await space.waits(await space.cluster.create(forged, space.name, user), "quota")
        child = ray_cluster("child", group(gpus=1), labels={"gangline.dev/job-uid": uid})
        child["metadata"]["ownerReferences"] = [
            {
                "apiVersion": "ray.io/v1",
                "kind": "RayCluster",
                "name": "honest",
                "uid": uid,
                "controller": True,
            }
        ]
        await space.cluster.create(child, space.name, user)
    await space.running(await space.apply(ray_cluster("later")), 1)
    assert len(await space.list(POD)) == 3
