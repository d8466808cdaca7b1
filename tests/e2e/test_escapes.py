"""A tenant with `edit` tries every way to a GPU, under each set of policies that one may install."""

import contextlib
import json

import pytest

from gangline.client.users import who_am_i
from gangline.kube import ApiError, connect
from gangline.lifecycle.pod_sets import GATE
from gangline.model.devices import DEVICE_CLASS, SLICE
from gangline.model.resources import JOB, POD
from gangline.queues.api import CLOSED_UNTIL, QUEUE_LABEL
from gangline.queues.policy import USER
from tests.builders import default_queue, flavor, manifest, priorities, queue, ray_cluster
from tests.e2e.harness import gangline, installed, space_in
from tests.kinds.appwrapper.wrapping import deployment, job
from tests.kinds.pods.owners import GATED, disruption_budget, gang_of, lone_pod, member, split, stateful_set
from tests.space import eventually, eventually_passes
from tests.stories.devices import claim_template, claiming, device_class, device_slice
from tests.stories.sharing import job_of, start
from tests.stories.test_pods import uses

POLICIES = {"plain": {}, "mutating": {"mutating": "v1beta1"}, "denying": {"deny_unqueued": True}}


def under(*names):
    return pytest.mark.parametrize("cluster", names, indirect=True)


@pytest.fixture(scope="module")
async def cluster(request):
    async with installed(policies=POLICIES[request.param]) as cluster, space_in(cluster) as space:
        cluster.policies = request.param
        # The server finds a policy's parameters only when it next looks for new kinds.
        closed = default_queue("trial", 0)[1]
        await space.apply(closed | {"metadata": {"name": "default", "annotations": {CLOSED_UNTIL: "9999"}}})

        async def in_force():
            trial = lone_pod() | {"metadata": {"name": "trial", "namespace": space.name}}
            try:
                return GATE.encode() in await space.api.create(POD, trial, {"dryRun": "All"})
            except ApiError:
                return request.param != "mutating"

        await eventually(in_force)
        yield cluster


@contextlib.asynccontextmanager
async def tenant(space):
    """A function that creates objects as someone with `edit`, and that someone's name and kubeconfig."""
    kubeconfig = await space.user("edit")
    async with connect(kubeconfig) as api:

        async def create(*manifests):
            return [await space.cluster.create(each, space.name, api) for each in manifests][-1]

        async def named():
            words = "auth", "can-i", "create", "rayclusters"
            return (await space.cluster.kubectl(*words, kubeconfig=kubeconfig))[0] == 0 and await who_am_i(
                api
            )

        create.name, create.kubeconfig, create.api = await eventually(named), kubeconfig, api
        yield create


async def team(space, quota):
    [node] = await space.nodes(gpus=8, cpus=32)
    await space.apply(flavor(), *priorities(high=9), *(made := default_queue("team", quota)))
    return made[0], node


async def rows(space, kubeconfig=None):
    return json.loads((await space.gangline("queue", "-o", "json", kubeconfig=kubeconfig))[1])


@under("plain", pytest.param("mutating", marks=pytest.mark.quick))
async def test_each_way_to_a_gpu_ends_up_waiting_or_charged(space):
    cluster_queue, node = await team(space, 0)
    await space.apply(device_class(), device_slice(node, "A100"), claim_template())
    async with tenant(space) as create:
        await create(job(gpus=1), lone_pod("bare"), deployment(gpus=1), stateful_set(replicas=1, gpus=1))
        await create(lone_pod("bound", nodeName=node), lone_pod("claims", 0, **claiming()))
    waits = space.cluster.policies == "mutating"

    async def accounted():
        found = {
            each["owner"] or f"{each['kind'].lower()}/{each['name']}": each
            for each in (await rows(space))["jobs"]
        }
        titles = "job/job", "pod/bare", "deployment/web", "statefulset/db", "pod/claims"
        expected = dict.fromkeys(titles, "Waiting" if waits else "Running") | {"pod/bound": "Running"}
        assert {title: each["state"] for title, each in found.items()} == expected
        assert all(each["unqueued"] == (each["state"] == "Running") for each in found.values())
        assert {each["user"] for each in found.values()} == {create.name if waits else ""}

    await eventually_passes(accounted)
    await uses(space, cluster_queue, 1 if waits else 6)
    _, said, _ = await gangline("doctor", "--kubeconfig", space.cluster.box.kubeconfig)
    assert f"In namespace {space.name}, {1 if waits else 6} GPUs were taken without waiting" in said
    assert ("--mutating-policies v1beta1" in said) != waits
    for name in ("job", "bare", "deployment/web", "db", "db-0"):
        _, said, complaint = await space.gangline("why", name, kubeconfig=create.kubeconfig)
        if waits or name in ("bare", "deployment/web", "db-0"):
            assert ("Needs more quota" if waits else "without waiting") in said, (name, complaint)

    await space.patch(larger := default_queue("team", 8)[0], {"spec": larger["spec"]})
    await split(space, 6, 0)
    await uses(space, cluster_queue, 6)
    for each in (SLICE, DEVICE_CLASS):
        await space.api.request("DELETE", each.path())


@under("plain", "mutating", "denying")
async def test_with_the_controller_stopped_what_asks_for_no_gpu_runs_as_ever(space):
    await team(space, 0)
    await space.cluster.controller.kill()
    async with tenant(space) as create:
        await create(job(), lone_pod(gpus=0), deployment(), stateful_set(replicas=1))
    await split(space, 4, 0)
    elsewhere = await space.neighbor()
    await elsewhere.apply(lone_pod(), job(gpus=1))
    await split(elsewhere, 2, 0)


@under("denying")
async def test_an_unqueued_gpu_pod_is_refused_with_the_way_to_queue_it(space):
    _, node = await team(space, 1)
    async with tenant(space) as create:
        for each in (lone_pod(), lone_pod(nodeName=node), lone_pod(gpus=0, **claiming())):
            with pytest.raises(
                ApiError, match="must wait in this namespace's queue: give it `schedulingGates"
            ):
                await create(each)
        with pytest.raises(ApiError, match="needs the gate"):
            await create(lone_pod(labels={"gangline.dev/job-uid": "forged"}))
        await space.running(await create(lone_pod(**GATED)), 1)


@under("plain")
async def test_a_deployment_that_never_asked_gives_back_what_is_reclaimed(space):
    await space.nodes(gpus=2)
    other = await space.neighbor()
    await space.apply(flavor(), *(made := default_queue("greedy", 0, cohortName="company")))
    await other.apply(*queue("team", 2, cohortName="company"))
    await space.apply(deployment(replicas=3, gpus=1))
    await uses(space, made[0], 2)
    owner = await start(other, "owner", 2)
    assert (await other.record(owner)).attempt.number == 1


@under("mutating")
async def test_labels_alone_queue_a_job_a_deployment_and_a_pod_group(space):
    await space.nodes(cpus=16, gpus=2)
    await space.apply(flavor(), *queue("team", 2, cpus=0))
    group = [member(name, 2, queue="team") for name in "ab"]
    for each in group:
        del each["spec"]["schedulingGates"]
    async with tenant(space) as create:
        await create(job(queue="team"), deployment(queue="team"), *group)
        await split(space, 0, 3)
        await space.patch(larger := queue("team", 2)[0], {"spec": larger["spec"]})
        await split(space, 4, 0)
        assert (await space.record(await gang_of(space))).user == create.name
        for name in ("g", "deployment/web", "job"):
            assert (await space.gangline("cancel", name, kubeconfig=await space.administrator()))[0] == 0
    await split(space, 0, 0)


@under("mutating")
async def test_a_real_disruption_budget_limits_what_is_preempted(space):
    await space.nodes(gpus=3)
    preempts = {"withinClusterQueue": "LowerPriority"}
    await space.apply(flavor(), *priorities(high=9), *default_queue("team", 3, preemption=preempts))
    budget = await space.apply(deployment(replicas=3, gpus=1), disruption_budget("web", 1))
    await space.status(budget, lambda status: status["disruptionsAllowed"] == 1)
    await start(space, "first", 1, queue=None, priority="high")
    second = await space.apply(job_of("second", 1, queue=None, priority="high"))
    await space.waits(second, "PodDisruptionBudget web forbids that")
    await split(space, 2, 1, "app=web")


@under("plain", "mutating")
async def test_nobody_submits_in_anothers_name_or_changes_whose_a_job_is(space):
    await team(space, 0)
    false = {"metadata": {"annotations": {USER: "someone-else"}}}
    inside = deployment(gpus=1)
    inside["spec"]["template"]["metadata"]["annotations"] = {USER: "someone-else"}
    async with tenant(space) as create:
        for each in (
            ray_cluster("false", annotations={USER: "someone-else"}),
            lone_pod(annotations={USER: "x"}),
            inside,
        ):
            if space.cluster.policies == "mutating":
                assert "someone-else" not in str(await create(each))
            else:
                with pytest.raises(ApiError, match=f"be your own name, {create.name}"):
                    await create(each)
        code, _, complaint = await space.gangline(
            "submit", "-d", "-", stdin=json.dumps(mine := ray_cluster("mine")), kubeconfig=create.kubeconfig
        )
        assert code == 0, complaint
        with pytest.raises(ApiError, match="cannot be changed"):
            await create.api.patch(
                await space.cluster.resource("ray.io/v1", "RayCluster"), space.name, "mine", false
            )
    async with tenant(space) as teammate:
        again = await space.gangline(
            "submit", "-d", "-", stdin=json.dumps(mine), kubeconfig=teammate.kubeconfig
        )
        assert again[0] == 0, again
        assert (
            f"submitted by {create.name}"
            in (await space.gangline("why", "mine", kubeconfig=teammate.kubeconfig))[1]
        )


@under("mutating")
async def test_a_cron_jobs_jobs_are_its_authors(space):
    await team(space, 0)
    spec = {"schedule": "* * * * *", "jobTemplate": {"spec": job(gpus=1)["spec"]}}
    async with tenant(space) as create:
        await create(manifest("batch/v1", "CronJob", "often", spec))

    async def made():
        return await space.list(JOB)

    first, *_ = await eventually(made, 90)
    await space.waits(first, "Needs more quota")
    assert (first["metadata"]["labels"][QUEUE_LABEL], (await space.record(first)).user) == (
        "default",
        create.name,
    )


@under("plain")
async def test_a_tenant_sees_limits_and_places_and_cannot_undo_an_administrators_priority(space):
    await space.nodes(gpus=8)
    other = await space.neighbor()
    await space.apply(flavor(), *priorities(high=9), *default_queue("team", 1, cohortName="company"))
    await other.apply(*queue("lender", 2, cohortName="company"), queue("team", 0)[1])
    await start(other, "all", 3)
    await other.waits(await other.apply(job_of("ahead", 1)), "Needs more quota")
    async with tenant(space) as create:
        mine = await create(job_of("mine", 1, queue=None))

    async def stands(place):
        async def seen():
            found = await rows(space, create.kubeconfig)
            assert [each["place"] for each in found["jobs"]] == [place]
            assert [
                (e["quota"], e["borrowed"], e["limit"]) for e in found["quotas"] if "gpu" in e["resource"]
            ] == [("1", "2", "3")]

        await eventually_passes(seen)

    await stands(2)
    assert (await space.gangline("priority", "mine", "high", kubeconfig=create.kubeconfig))[0] == 0
    await stands(1)
    await space.patch(await space.workload(mine), {"spec": {"priority": -1}})
    await stands(2)
    assert (
        "which holds" in (await space.gangline("priority", "mine", "high", kubeconfig=create.kubeconfig))[2]
    )


@under("plain", "mutating")
async def test_everyday_kubectl_is_not_refused_for_the_user(space):
    await team(space, 8)
    spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job()["spec"]}}
    web, yearly = deployment(gpus=1), manifest("batch/v1", "CronJob", "yearly", spec)
    async with tenant(space) as author, tenant(space) as teammate:
        for each in (web, yearly):
            assert (
                await space.gangline(
                    "submit", "-d", "-", stdin=json.dumps(each), kubeconfig=author.kubeconfig
                )
            )[0] == 0
        commands = [("replace", "-f", "-")]
        commands += [("create", "job", "now", "--from=cronjob/yearly")] * (
            space.cluster.policies == "mutating"
        )
        for words in commands:
            code, _, complaint = await space.cluster.kubectl(
                *words, stdin=json.dumps(web), kubeconfig=teammate.kubeconfig
            )
            assert code == 0, complaint
    if space.cluster.policies == "mutating":
        assert (await space.get(web))["spec"]["template"]["metadata"]["annotations"][USER] == author.name
        assert (await space.list(JOB))[0]["metadata"]["annotations"][USER] == teammate.name


@under("mutating")
async def test_what_cannot_wait_for_gangline_is_left_to_run_and_is_charged(space):
    cluster_queue, node = await team(space, 0)
    async with tenant(space) as create:
        await create(deployment(gpus=1, nodeName=node), job(gpus=1, nodeName=node))
        theirs = await create(job("theirs", gpus=1, spec={"managedBy": "example.com/controller"}))
    assert not theirs["spec"]["suspend"]
    await uses(space, cluster_queue, 2)
