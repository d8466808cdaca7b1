"""Other gang schedulers' PodGroups, against their own CRDs. The schedulers do not run: tests stand in."""

from unittest.mock import ANY

import pytest

from gangline.kube import Patch
from gangline.model.resources import POD
from gangline.queues.podgroups import PLUGINS_GROUP, VOLCANO_GROUP
from tests.builders import (
    GPU,
    flavor,
    group,
    manifest,
    needs_reference,
    queue,
    ray_cluster,
    ray_job,
    template,
    upstream_crds,
)
from tests.kinds.training.driving import attempt, order, reaches, start
from tests.kinds.training.jobs import elastic, pytorch
from tests.space import eventually, uids

pytestmark = needs_reference

MEMBER = "scheduling.x-k8s.io/pod-group"
KOORDINATOR = "gang.scheduling.koordinator.sh/"
POLICY = {
    "minAvailable": 3,
    "minResources": {"cpu": "0.5"},
    "queue": "research",
    "priorityClass": "urgent",
    "scheduleTimeoutSeconds": 45,
}


def under(scheduler):
    return pytest.mark.flags("--gang-scheduler-name", scheduler)


@pytest.fixture
def crds(crds, request):
    return crds if "no_crd" in request.node.name else [*crds, *upstream_crds("volcano", "scheduler-plugins")]


async def pod_group(space, resource, job, **wanted):
    """The job's group, once its spec has these fields."""

    async def found():
        owned = await space.list(resource, f"gangline.dev/job-uid={job['metadata']['uid']}")
        assert [each["metadata"]["ownerReferences"][0]["uid"] for each in owned] == [job["metadata"]["uid"]]
        assert {key: owned[0]["spec"].get(key) for key in wanted} == wanted
        return owned[0]

    return await eventually(found)


async def made(space, job, count):
    async def let_in():
        pods = await space.pods(job)
        assert [each["spec"].get("schedulingGates", []) for each in pods] == [[]] * count
        return pods

    return await eventually(let_in)


async def enqueue(space, stored):
    await space.patch(stored, {"status": {"phase": "Inqueue"}}, form=Patch.MERGE)


def is_pinned(pod):
    return "matchFields" in str(pod["spec"].get("affinity"))


def wrapper(*items):
    components = [{"template": each} for each in items]
    return manifest("workload.codeflare.dev/v1beta2", "AppWrapper", "w", {"components": components})


def batch_job():
    return manifest("batch/v1", "Job", "batch", {"template": template(gpus=1, restartPolicy="Never")})


def koordinators(pod):
    given = pod["metadata"]["annotations"].items()
    return {key.removeprefix(KOORDINATOR): value for key, value in given if key.startswith(KOORDINATOR)}


@under("koord-scheduler")
async def test_koordinator_gets_its_annotations_where_there_is_no_crd(space):
    job = await space.apply(pytorch(run={"schedulingPolicy": POLICY}))
    for pod in await made(space, job, 3):
        assert koordinators(pod) == {
            "name": "j",
            "min-available": "3",
            "total-number": "3",
            "waiting-time": "45s",
        }
        assert (pod["spec"]["schedulerName"], MEMBER in pod["metadata"]["labels"]) == (
            "koord-scheduler",
            False,
        )


@under("koord-scheduler")
async def test_koordinator_also_gets_a_pod_group_where_it_can(space):
    job = await space.apply(wrapper(pytorch(), batch_job()))
    name = (await pod_group(space, PLUGINS_GROUP, job, minMember=4))["metadata"]["name"]
    for pod in await made(space, job, 4):
        assert koordinators(pod) == {"name": name, "min-available": "4", "total-number": "4"}
        assert pod["metadata"]["labels"][MEMBER] == name


@under("VOLCANO")
async def test_volcano_gets_the_real_demand_and_pods_only_once_the_group_has_left_pending(space):
    job = await space.apply(
        pytorch(pod={"container": {"resources": {"requests": {"cpu": "500m"}, "limits": {GPU: 1}}}})
    )
    stored = await pod_group(space, VOLCANO_GROUP, job)
    assert stored["metadata"]["name"] == "j"
    assert stored["spec"] == {"minMember": 3, "minResources": {"cpu": "1500m", GPU: "3"}, "queue": "default"}
    told = {"type": "Unschedulable", "status": "True", "message": "the queue is full"}
    await space.patch(stored, {"status": {"phase": "Pending", "conditions": [told]}})
    status = await space.status(
        job, lambda status: "the queue is full" in status["said"]["Waiting"]["message"]
    )
    assert (order(status), await space.pods(job)) == (["Created", "Waiting"], [])

    await enqueue(space, stored)
    for pod in await made(space, job, 3):
        annotations = pod["metadata"]["annotations"]
        assert annotations["scheduling.k8s.io/group-name"] == "j"
        assert annotations["volcano.sh/task-spec"] == pod["metadata"]["name"].split("-")[1]
        assert (pod["spec"]["schedulerName"], is_pinned(pod)) == ("volcano", False)
    await space.status(job, lambda status: order(status) == ["Created"])
    await space.patch(job, {"spec": {"runPolicy": {"suspend": True}}})
    await space.gone(stored)


@under("VOLCANO")
async def test_volcano_gets_the_scheduling_policy_and_the_job_says_what_it_does_not_get(space):
    job = await space.apply(pytorch(run={"schedulingPolicy": POLICY}))
    wanted = {
        "minMember": 3,
        "minResources": {"cpu": "500m"},
        "queue": "research",
        "priorityClassName": "urgent",
    }
    assert (await pod_group(space, VOLCANO_GROUP, job))["spec"] == wanted
    status = await space.status(job, lambda status: not status["is"]["Supported"])
    assert status["said"]["Supported"]["message"].startswith(
        "spec.runPolicy.schedulingPolicy.scheduleTimeout"
    )


@under("VOLCANO")
async def test_a_ray_clusters_group_takes_kuberays_labels_and_follows_its_size(space):
    tier = "volcano.sh/network-topology-highest-tier-allowed"
    labels = {
        "volcano.sh/queue-name": "ray",
        "ray.io/priority-class-name": "urgent",
        "volcano.sh/network-topology-mode": "soft",
        tier: "2",
    }
    job = await space.apply(ray_cluster("c", group(replicas=2, gpus=1), labels=labels))
    stored = await pod_group(space, VOLCANO_GROUP, job)
    assert stored["spec"] == {
        "minMember": 3,
        "minResources": {"cpu": "3", GPU: "2", "memory": ANY},  # Each worker's init container asks for some.
        "queue": "ray",
        "priorityClassName": "urgent",
        "networkTopology": {"mode": "soft", "highestTierAllowed": 2},
    }
    await enqueue(space, stored)
    for pod in await made(space, job, 3):
        assert pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == stored["metadata"]["name"]
    await space.patch(job, [{"op": "add", "path": "/spec/workerGroupSpecs/0/replicas", "value": 0}])
    await space.patch(job, {"metadata": {"labels": {tier: None}}})
    await pod_group(
        space, VOLCANO_GROUP, job, minMember=1, minResources={"cpu": "1"}, networkTopology={"mode": "soft"}
    )


@under("VOLCANO")
async def test_a_ray_jobs_submitter_counts_in_the_resources_and_not_in_the_members(space):
    job = await space.apply(
        ray_job("r", group(), spec={"submitterPodTemplate": template(restartPolicy="Never")})
    )
    spec = (await pod_group(space, VOLCANO_GROUP, job))["spec"]
    assert (spec["minMember"], spec["minResources"]["cpu"]) == (2, "3")


@under("VOLCANO")
async def test_a_wrapper_is_one_group_whose_pods_all_wait_for_volcano(space):
    job = await space.apply(wrapper(pytorch(), batch_job()))
    stored = await pod_group(space, VOLCANO_GROUP, job, minMember=4, minResources={"cpu": "4", GPU: "1"})

    async def only_the_batch_jobs_pod_which_is_gated():
        return [bool(each["spec"].get("schedulingGates")) for each in await space.pods(job)] == [True]

    await eventually(only_the_batch_jobs_pod_which_is_gated)
    await enqueue(space, stored)
    for pod in await made(space, job, 4):
        assert pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == stored["metadata"]["name"]
        assert (pod["spec"]["schedulerName"], is_pinned(pod)) == ("volcano", False)


@under("default-scheduler")
async def test_the_group_comes_before_the_pods_is_not_written_for_a_restart_and_goes_at_the_end(space):
    await space.nodes()
    job, pods = await start(space, pytorch(run={"schedulingPolicy": POLICY}))
    stored = await pod_group(space, PLUGINS_GROUP, job)
    assert stored["spec"] == {"minMember": 3, "minResources": {"cpu": "500m"}, "scheduleTimeoutSeconds": 45}
    for pod in pods.values():
        assert (pod["metadata"]["labels"][MEMBER], is_pinned(pod)) == ("j", False)
        assert pod["metadata"]["creationTimestamp"] >= stored["metadata"]["creationTimestamp"]
    await space.evict(pods["worker-0"])
    pods = await attempt(space, job, 2, 3)
    assert await pod_group(space, PLUGINS_GROUP, job) == stored
    await space.end_pod(pods["master-0"])
    await space.gone(stored)
    assert uids(await space.pods(job)) == uids(pods.values())


@under("default-scheduler")
async def test_quota_still_holds_and_label_rules_become_node_affinity(space):
    await space.nodes(2, "other", gpus=8, labels={"gpu_type": "T4"})
    [right] = await space.nodes(gpus=8, labels={"gpu_type": "A100"})
    await space.apply(flavor(), *queue("team", 3))
    pod = {"gpus": 1, "annotations": {"gangline.dev/node-labels": "hard: {gpu_type: in(A100)}"}}
    job, pods = await start(space, elastic(pod=pod, metadata={"queue": "team"}))
    assert {(each["spec"]["nodeName"], is_pinned(each)) for each in pods.values()} == {(right, False)}
    await pod_group(space, PLUGINS_GROUP, job, minMember=2, minResources={"cpu": "2", GPU: "2"})
    await space.waits(await space.apply(pytorch("second", pod=pod, metadata={"queue": "team"})), "quota")
    assert len(await space.list(PLUGINS_GROUP)) == 1


@under("coscheduler")
async def test_any_other_name_schedules_ray_and_wrappers_through_scheduler_plugins(space):
    for given, count in ((ray_cluster("c", group()), 2), (wrapper(batch_job()), 1)):
        job = await space.apply(given)
        name = (await pod_group(space, PLUGINS_GROUP, job, minMember=count))["metadata"]["name"]
        for pod in await made(space, job, count):
            assert (pod["spec"]["schedulerName"], pod["metadata"]["labels"][MEMBER]) == ("coscheduler", name)


@under("coscheduler")
async def test_a_scheduler_that_the_user_named_is_kept_with_one_warning(space):
    await space.nodes()
    job, pods = await start(space, pytorch(pod={"schedulerName": "default-scheduler"}))
    await space.evict(pods["worker-0"])
    for pod in (await attempt(space, job, 2, 3)).values():
        assert (pod["spec"]["schedulerName"], pod["metadata"]["labels"][MEMBER]) == ("default-scheduler", "j")
    warnings = [each for each in await space.events(job) if each["type"] == "Warning"]
    assert [(each["reason"], each["count"]) for each in warnings] == [("OtherScheduler", 1)]


async def test_without_the_flag_another_schedulers_pods_get_quota_and_no_pin_or_group(space):
    await space.apply(flavor(), *queue("team", 3))
    options = {"pod": {"gpus": 1, "schedulerName": "kai-scheduler"}, "metadata": {"queue": "team"}}
    for pod in await made(space, await space.apply(pytorch(**options)), 3):
        assert (pod["spec"]["schedulerName"], is_pinned(pod)) == ("kai-scheduler", False)
    second = await space.apply(pytorch("second", **options))
    assert "quota" in (await reaches(space, second, "Waiting"))["said"]["Waiting"]["message"]
    assert (len(await space.list(POD)), await space.list(PLUGINS_GROUP)) == (3, [])
