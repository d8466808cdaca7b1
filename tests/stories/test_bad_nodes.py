"""Nodes that reject or crash pods, or that kube-scheduler refuses: jobs keep away, and the worst are out."""

import asyncio
import time
from itertools import pairwise

import prometheus_client
import pytest

from gangline.client.overview import overview
from gangline.client.steering import release_node
from gangline.health.api import NODE_HEALTH
from gangline.model.errors import GanglineError
from gangline.model.objects import seconds_of
from gangline.model.resources import EVENT, NODE, POD
from tests.builders import LINGER, UNREADY, flavor, group, queue, ray_cluster, ray_job, template
from tests.kinds.appwrapper import wrapping
from tests.kinds.training.driving import attempt, crash, reaches, retries, start
from tests.kinds.training.jobs import pytorch
from tests.space import eventually
from tests.stories.nodes import afflict, ever_on, node_of
from tests.virtual.node_faults import CRASHES, DEAD, REJECTS, UNSCHEDULABLE

GPU_POD = {"gpus": 1}
NO_RETRY = {"restart": "Never", "run": {"backoffLimit": 0}}
KINDS = {
    "RayCluster": (lambda: ray_cluster("j", group(gpus=1)), 2),
    "RayJob": (lambda: ray_job("j", head=template(gpus=1), spec={"submissionMode": "SidecarMode"}), 1),
    "PyTorchJob": (lambda: pytorch(workers=0, pod=GPU_POD, **NO_RETRY), 1),
    "Job": (lambda: wrapping.job("j", 1, {"suspend": True, "backoffLimit": 99}, queue="team", gpus=1), 1),
    "AppWrapper": (lambda: wrapping.newer("j", wrapping.pod(gpus=1)), 1),
}
each_kind = pytest.mark.parametrize(("manifest", "count"), KINDS.values(), ids=KINDS)


async def bad_and_good(space, fault, good=1):
    """Best fit takes the bad node first, since it is the smallest."""
    [bad] = await space.nodes(name="bad", gpus=1)
    afflict(space, bad, fault)
    await space.nodes(good, name="good", gpus=8)
    return bad


def on_gpus(space, node):
    versions = (new for *_, new in space.cluster.server.log(POD) if new and node_of(new) == node)
    return {new["metadata"]["uid"]: new for new in versions if "gpu" in str(new["spec"]["containers"])}


async def runs_elsewhere(space, job, count, bad):
    async def running():
        pods = [each for each in await space.pods(job) if each["status"]["phase"] == "Running"]
        return len(pods) == count and not any(each["metadata"]["uid"] in on_gpus(space, bad) for each in pods)

    await eventually(running, 300)


@each_kind
async def test_a_rejected_pod_comes_back_on_another_node(space, manifest, count):
    bad = await bad_and_good(space, REJECTS)
    await space.apply(flavor(), *queue("team", 8))
    await runs_elsewhere(space, await space.apply(manifest()), count, bad)
    assert len(on_gpus(space, bad)) == 1


@each_kind
async def test_with_no_other_node_it_comes_back_ever_more_slowly_and_costs_no_retry(space, manifest, count):
    [bad] = await space.nodes(gpus=1)
    afflict(space, bad, REJECTS)
    await space.apply(flavor(), *queue("team", 8))
    job = await space.apply(manifest())
    await asyncio.sleep(600)
    assert 3 <= len(on_gpus(space, bad)) <= 12
    afflict(space, bad, None)

    async def running():
        return sum(each["status"]["phase"] == "Running" for each in await space.pods(job)) == count

    await eventually(running, 700)


async def test_the_kubelets_words_are_in_the_status_and_the_pause_doubles(space):
    [bad] = await space.nodes(gpus=1)
    afflict(space, bad, REJECTS)
    job = await space.apply(pytorch(workers=0, pod=GPU_POD, **NO_RETRY))
    await asyncio.sleep(100)
    said = (await reaches(space, job, "NodeFault"))["said"]
    words = f"Node {bad} rejected pod j-master-0: UnexpectedAdmissionError: Pod was rejected: Allocate failed"
    assert all(words in said[each]["message"] for each in ("NodeFault", "Waiting"))
    made = [seconds_of(each["metadata"]["creationTimestamp"]) for each in on_gpus(space, bad).values()]
    assert all(2**n <= later - earlier <= 2**n + 2 for n, (earlier, later) in enumerate(pairwise(made)))


async def test_a_gang_waits_for_its_own_old_pods_to_go_rather_than_return_to_the_bad_node(space):
    bad, *_ = await space.nodes(3, gpus=1)
    afflict(space, bad, REJECTS)
    job = await space.apply(pytorch(workers=1, pod={**GPU_POD, "annotations": LINGER}, **NO_RETRY))
    await asyncio.sleep(5)
    [old] = [each for each in await space.pods(terminating=True) if node_of(each) != bad]
    for pod in await space.pods(terminating=True):
        await space.delete(pod, grace=0)
    await runs_elsewhere(space, job, 2, bad)
    assert (len(on_gpus(space, bad)), "deletionTimestamp" in old["metadata"]) == (1, True)


async def test_a_node_that_crashes_every_rank_takes_one_retry(space):
    bad = await bad_and_good(space, CRASHES)
    job = await space.apply(pytorch(workers=0, pod=GPU_POD, restart="ExitCode", run={"backoffLimit": 4}))
    assert node_of((await attempt(space, job, 2, 1))["master-0"]) != bad
    await retries(space, job, 1)


async def test_a_rank_that_the_kubelet_restarts_in_vain_is_moved_once(space):
    [only] = await space.nodes(gpus=1)
    job, pods = await start(space, pytorch(workers=0, pod=GPU_POD), 1)

    async def crash_loop(pod):
        for restarts in (1, 2):
            await crash(space, pod, restarts)
            await space.cluster.settle()
        await space.patch(pod, {"status": {"conditions": []}}, subresource="status")
        await space.cluster.settle()

    await crash_loop(pods["master-0"])
    again = (await attempt(space, job, 2, 1))["master-0"]
    await crash_loop(again)
    assert (await space.get(again))["metadata"]["uid"] == again["metadata"]["uid"]
    assert (node_of(again), (await space.record(job)).own.state["retries"]) == (only, 4)


@pytest.mark.flags("--ready-timeout=100")
async def test_a_job_avoids_the_node_on_which_its_pod_never_started(space):
    first = await bad_and_good(space, None)
    job = await space.apply(pytorch(workers=0, pod={**GPU_POD, "annotations": UNREADY}))
    await asyncio.sleep(170)
    [pod] = await space.pods(job)
    assert (len(ever_on(space, first)), node_of(pod) != first) == (1, True)


async def test_a_gang_with_an_unschedulable_pod_is_taken_back_and_gets_other_nodes(space):
    [bad] = await space.nodes(name="bad", gpus=1)
    afflict(space, bad, UNSCHEDULABLE)
    await space.nodes(gpus=2)
    began, job = time.time(), await space.apply(pytorch(pod=GPU_POD))
    await space.waits(job, "exceed max volume count")
    await space.running(job, 0, seconds=40)
    assert 30 <= time.time() - began <= 33
    await asyncio.sleep(600)
    wait = await space.waits(job, "exceed max volume count")
    assert (wait.hopeless, (await space.record(job)).attempt.number) == (False, 1)
    await space.nodes(gpus=2)
    await space.running(job, 3)


async def test_a_node_that_kube_scheduler_refused_is_tried_again_much_later(space):
    [only] = await space.nodes()
    afflict(space, only, UNSCHEDULABLE)
    job = await space.apply(ray_cluster("ray"))
    await asyncio.sleep(60)
    afflict(space, only, None)
    await asyncio.sleep(1700)
    assert not await space.pods()
    await asyncio.sleep(100)
    await space.running(job, 1, seconds=1)


# Quarantine.


async def one_after_another(space, count, prefix="job", **options):
    """Each succeeds, unless its pods fail by themselves."""
    for number in range(count):
        options = {"restart": "ExitCode", **options}
        job = await space.apply(pytorch(f"{prefix}-{number}", workers=0, pod=GPU_POD, **options))
        await asyncio.sleep(10)
        for pod in await space.pods(job):
            if pod["status"]["phase"] == "Running":
                await space.end_pod(pod)
        await asyncio.sleep(5)


def quarantines(space):
    statuses = {e["metadata"]["name"]: e.get("status", {}) for e in space.cluster.server.all(NODE_HEALTH)}
    return {name: each for name, each in statuses.items() if each.get("quarantinedUntil")}


@pytest.mark.parametrize("fault", [REJECTS, CRASHES])
async def test_three_jobs_in_a_row_quarantine_a_node_across_restarts_until_it_is_released(space, fault):
    bad = await bad_and_good(space, fault)
    await one_after_another(space, 2)
    assert not quarantines(space)
    await space.cluster.controller.start()
    await one_after_another(space, 1, "third")
    await space.cluster.controller.start()
    await one_after_another(space, 2, "later")
    assert len(ever_on(space, bad)) == 3

    [row] = [each for each in (await overview(space.api, None)).nodes if each.state == "Quarantined"]
    assert (row.name, [each.job for each in row.evidence]) == (bad, ["ns/job-0", "ns/job-1", "ns/third-0"])
    [event] = space.cluster.server.all(EVENT, "default")
    assert (event["reason"], event["involvedObject"]["name"]) == ("Quarantined", bad)
    metrics = prometheus_client.generate_latest(space.cluster.controller.instance.metrics.registry).decode()
    assert f'gangline_node_quarantined{{node="{bad}"}} 1.0' in metrics

    afflict(space, bad, None)
    await release_node(space.api, bad)
    await space.cluster.controller.start()
    await one_after_another(space, 1, "last")
    assert (len(ever_on(space, bad)), quarantines(space)) == (4, {})
    with pytest.raises(GanglineError, match="is not quarantined"):
        await release_node(space.api, bad)


async def test_a_quarantine_ends_by_itself_and_the_next_is_twice_as_long(space):
    bad = await bad_and_good(space, REJECTS)
    for name, seconds in (("first", 900), ("second", 1800)):
        await one_after_another(space, 3, name)
        assert quarantines(space)[bad]["lastSeconds"] == seconds
        pinned = await space.apply(
            ray_cluster(name, head=template(nodeSelector={"kubernetes.io/hostname": bad}))
        )
        assert "1 is quarantined" in " ".join((await space.waits(pinned, "0 fit")).refusal.lines())
        await asyncio.sleep(seconds - 30)
        assert not await space.pods(pinned)
        await space.running(pinned, 1)
        await space.delete(pinned)


async def test_a_broken_script_quarantines_nothing_although_other_jobs_do_well(space):
    await bad_and_good(space, None)
    for number in range(6):
        job = await space.apply(
            pytorch(f"broken-{number}", 0, pod=GPU_POD, restart="ExitCode", run={"backoffLimit": 1})
        )
        for each in (1, 2):
            await space.end_pod((await attempt(space, job, each, 1))["master-0"], 137)
        await reaches(space, job, "Failed")
    other = {"gpus": 2, "container": {"command": ["another"]}}
    job, pods = await start(space, pytorch("good", 0, pod=other), 1)
    await asyncio.sleep(3600)
    await space.end_pod(pods["master-0"])
    await asyncio.sleep(60)
    assert not quarantines(space)


async def test_a_script_that_crashes_in_place_on_every_node_quarantines_nothing(space):
    await space.nodes(2, gpus=8)
    for name in ("a", "b", "c"):
        job = await space.apply(pytorch(name, 0, pod=GPU_POD))
        for number in (1, 2, 3):
            [pod] = (await attempt(space, job, number, 1)).values()
            await space.patch(pod, {"status": {"conditions": []}}, subresource="status")
            await crash(space, pod, 2)
    await asyncio.sleep(1500)
    assert not space.cluster.server.all(EVENT, "default")


async def test_growth_that_every_node_rejects_quarantines_nothing(space):
    for node in await space.nodes(2, gpus=8):
        afflict(space, node, REJECTS)
    for name in ("a", "b", "c"):
        await space.apply(
            ray_cluster(name, group(gpus=1, minReplicas=0), spec={"enableInTreeAutoscaling": True})
        )
    await asyncio.sleep(800)
    assert space.cluster.server.all(NODE_HEALTH)
    assert not space.cluster.server.all(EVENT, "default")


async def test_ranks_that_failed_for_a_peers_dead_node_leave_no_evidence_against_their_own(space):
    await space.nodes(2, gpus=1)
    job, pods = await start(space, pytorch(workers=1, pod=GPU_POD, restart="ExitCode"), 2)
    afflict(space, node_of(pods["worker-0"]), DEAD)
    await space.end_pod(pods["master-0"], 134)
    await asyncio.sleep(10)
    assert [len(each["status"]["evidence"]) for each in space.cluster.server.all(NODE_HEALTH)] == [1]
    await asyncio.sleep(60)
    await retries(space, job, 0)
    assert [each["status"].get("evidence") for each in space.cluster.server.all(NODE_HEALTH)] == [None]


async def test_time_at_the_gate_does_not_count_as_being_unschedulable(space):
    await space.nodes()
    job = await space.apply(
        ray_cluster("ray", group(gpus=1, minReplicas=0), spec={"enableInTreeAutoscaling": True})
    )
    await asyncio.sleep(600)
    await space.cluster.controller.kill()
    [node] = await space.nodes(gpus=1)
    afflict(space, node, UNSCHEDULABLE)
    await space.cluster.controller.start()
    await asyncio.sleep(5)
    afflict(space, node, None)
    await space.running(job, 2, seconds=5)


async def test_jobs_with_no_retry_count_once_the_same_program_succeeds_elsewhere(space):
    bad = await bad_and_good(space, CRASHES)
    await one_after_another(space, 3, **NO_RETRY)
    assert not quarantines(space)
    await space.api.patch(NODE, "", bad, {"spec": {"unschedulable": True}})
    await one_after_another(space, 1, "like", **NO_RETRY)
    assert list(quarantines(space)) == [bad]


async def test_a_success_on_the_node_ends_the_row(space):
    bad = await bad_and_good(space, None)
    for name, fault, count in (("a", CRASHES, 2), ("b", None, 1), ("c", CRASHES, 2)):
        afflict(space, bad, fault)
        await one_after_another(space, count, name)
    assert (len(ever_on(space, bad)), quarantines(space)) == (5, {})


@pytest.mark.parametrize(("good", "out"), [(1, 1), (17, 2)])
async def test_at_most_a_tenth_of_the_nodes_or_one_are_out(space, good, out):
    await bad_and_good(space, REJECTS, good)
    for node in await space.nodes(2, name="worse", gpus=1):
        afflict(space, node, REJECTS)
    await one_after_another(space, 9)
    assert len(quarantines(space)) == out


async def test_a_nodes_health_goes_with_it(space):
    bad = await bad_and_good(space, REJECTS)
    await one_after_another(space, 3)
    await space.api.request("DELETE", NODE.path(name=bad))
    await asyncio.sleep(60)
    assert not space.cluster.server.all(NODE_HEALTH)
