"""The shipped admission policies, as their users meet them."""

import json

import pytest

from gangline.kube import ApiError, connect
from gangline.lifecycle.slots import SLOT_ANNOTATION
from gangline.model.resources import Resource
from tests.builders import KUEUE, flavor, group, manifest, queue, ray_cluster, ray_job, template
from tests.e2e.harness import ControllerProcess, gangline
from tests.kinds.appwrapper.wrapping import (
    MCAD,
    config_map,
    deployment,
    job,
    newer,
    older,
    pod,
    service,
)
from tests.kinds.ray.services import ray_cron_job, ray_service
from tests.space import eventually
from tests.virtual.patches import merged

POLICY = Resource(
    "admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False
)
QUEUED = {f"{KUEUE}/queue-name": "team"}


def mcad(name, *items):
    return older(name, *items, version=MCAD)


def typed(name, *items):
    return older(name, spec={"resources": {"Items": [{"template": each} for each in items]}})


async def author(space, *plurals):
    """The kubeconfig of someone who may write wrappers, and of other things only these."""
    rules = [{"apiGroups": ["*"], "resources": ["appwrappers", *plurals], "verbs": ["*"]}]
    await space.apply(manifest("rbac.authorization.k8s.io/v1", "ClusterRole", space.name, rules=rules))
    kubeconfig = await space.user(space.name)

    async def authorized():
        words = "auth", "can-i", "create", "appwrappers.mcad.ibm.com"
        return (await space.cluster.kubectl(*words, kubeconfig=kubeconfig))[0] == 0

    await eventually(authorized)
    return kubeconfig


async def edit(space, api, stored, patch):
    resource = await space.cluster.resource(stored["apiVersion"], stored["kind"])
    return json.loads(await api.patch(resource, space.name, stored["metadata"]["name"], patch))


@pytest.mark.parametrize("dialect", [older, mcad, typed, newer])
@pytest.mark.quick
async def test_nobody_may_wrap_what_they_may_not_create_not_even_by_an_edit(space, dialect):
    await space.nodes()
    async with connect(await author(space, "jobs", "services")) as api:
        with pytest.raises(ApiError, match="you may not wrap a Deployment"):
            await space.cluster.create(dialect("up", service(), deployment()), space.name, api)
        accepted = await space.cluster.create(dialect("fair", service(), job()), space.name, api)
        await space.running(accepted, 1)
        for items in ((service(), job(), deployment()), (deployment(),)):
            with pytest.raises(ApiError, match="you may not wrap a Deployment"):
                await edit(space, api, accepted, {"spec": dialect("fair", *items)["spec"]})
        await edit(space, api, accepted, {"spec": dialect("fair", job(), job("more"))["spec"]})
        await space.running(accepted, 2)


async def test_anothers_wrapper_may_be_suspended_but_what_it_holds_not_changed(space):
    theirs = await space.apply(newer("theirs", deployment()))
    async with connect(await author(space, "jobs")) as api:
        assert (await edit(space, api, theirs, {"spec": {"suspend": True}}))["spec"]["suspend"]
        with pytest.raises(ApiError, match="you may not wrap a Deployment"):
            await edit(space, api, theirs, {"spec": newer("theirs", deployment(hostPID=True))["spec"]})


async def test_a_kind_off_the_list_is_refused_even_to_one_who_may_create_it(space):
    async with connect(await author(space, "secrets")) as api:
        for version, kind in (("v1", "Secret"), ("rbac.authorization.k8s.io/v1", "RoleBinding")):
            with pytest.raises(ApiError, match=f"{kind} cannot be wrapped; the allowed kinds are ConfigMap"):
                await space.cluster.create(older("odd", manifest(version, kind, "it")), space.name, api)


@pytest.mark.parametrize("odd", [{}, {"kind": 3, "apiVersion": "v1"}, {"kind": "Pod", "apiVersion": []}])
async def test_a_malformed_item_does_not_hide_the_others_from_the_check(space, odd):
    async with connect(await author(space, "configmaps")) as api:
        with pytest.raises(ApiError, match="you may not wrap a Pod"):
            await space.cluster.create(older("up", odd, pod()), space.name, api)
        accepted = await space.cluster.create(older("odd", config_map(), odd), space.name, api)
    status = await space.status(accepted, lambda status: status["state"] == "Failed")
    assert "GenericItems[1]" in status["message"]


@pytest.mark.quick
async def test_only_the_controller_starts_a_queued_job(space):
    remedy = "needs `suspend: true`"
    with pytest.raises(ApiError, match=remedy):
        await space.apply(job(queue="team"))
    waiting = await space.apply(job("waiting", spec={"suspend": True}, queue="team"))
    for value in (False, None):
        with pytest.raises(ApiError, match=remedy):
            await space.patch(waiting, {"spec": {"suspend": value}})
    with pytest.raises(ApiError, match=remedy):
        await space.patch(await space.apply(job("free")), {"metadata": {"labels": QUEUED}})

    await space.nodes()
    await space.apply(flavor(), *queue("team", 0))
    await space.running(waiting, 1)
    assert (await space.patch(waiting, {"metadata": {"annotations": {"note": "mine"}}}))["spec"][
        "suspend"
    ] is False


@pytest.mark.parametrize(
    "item", [pod(), deployment(), deployment(kind="StatefulSet")], ids=["Pod", "Deployment", "StatefulSet"]
)
async def test_a_queue_label_that_would_do_nothing_is_refused(space, item):
    with pytest.raises(ApiError, match=r"needs .*schedulingGates"):
        await space.apply({**item, "metadata": item["metadata"] | {"labels": QUEUED}})
    with pytest.raises(ApiError, match=r"needs .*schedulingGates"):
        await space.patch(await space.apply(item), {"metadata": {"labels": QUEUED}})


@pytest.mark.quick
async def test_what_gangline_makes_passes_with_the_label_on_every_part(space):
    await space.nodes(cpus=16)
    await space.apply(flavor(), *queue("team", 0))
    labelled = template()
    labelled["metadata"]["labels"] = QUEUED
    items = [deployment(queue="team"), deployment("set", kind="StatefulSet", queue="team"), job(queue="team")]
    alone = job("alone", spec={"suspend": True}, queue="team")
    for each in (*items, alone):
        each["spec"]["template"]["metadata"].setdefault("labels", {}).update(QUEUED)
    jobs = {
        4: older("all", *items, pod(queue="team"), queue="team"),
        3: ray_job("ray", group(pod=labelled), head=labelled, queue="team"),
        1: alone,
    }
    for count, each in jobs.items():
        await space.running(await space.apply(each), count)


@pytest.mark.quick
async def test_a_pod_cannot_be_given_room_by_hand(space):
    await space.nodes(gpus=1)
    wrapper = await space.apply(older("web", deployment(gpus=1)))
    [running] = await space.running(wrapper, 1)
    await space.patch(deployment(), {"spec": {"replicas": 2}})

    async def at_the_gate():
        return [each for each in await space.pods(wrapper) if "schedulingGates" in each["spec"]]

    [gated] = await eventually(at_the_gate)
    for target, patch in (
        (gated, {"spec": {"schedulingGates": None}}),
        (
            gated,
            {
                "metadata": {
                    "annotations": {SLOT_ANNOTATION: running["metadata"]["annotations"][SLOT_ANNOTATION]}
                }
            },
        ),
        (running, {"metadata": {"annotations": {SLOT_ANNOTATION: None}}}),
        (running, {"metadata": {"labels": {"gangline.dev/job-uid": None}}}),
    ):
        with pytest.raises(ApiError, match="only Gangline"):
            await space.patch(target, patch)

    await space.patch(deployment(), {"spec": {"template": {"spec": {"schedulingGates": None}}}})
    await space.status(
        deployment(), lambda status: "needs the gate" in status["said"]["ReplicaFailure"]["message"]
    )


@pytest.mark.quick
async def test_the_policies_type_check_without_a_warning(cluster):
    async def checked():
        statuses = [each["status"] for each in await cluster.api.items(POLICY, dict)]
        return [each["typeChecking"] for each in statuses]

    assert not any(await eventually(checked))


async def test_the_doctor_finds_a_controller_that_the_policies_do_not_know(space, tmp_path):
    await space.nodes(gpus=1)
    await space.cluster.controller.kill()
    stranger = ControllerProcess(space.cluster.box.kubeconfig, tmp_path / "log")
    try:
        await stranger.start()
        await space.waits(
            await space.apply(ray_cluster("job", group(gpus=1))), "The API server refused a Pod"
        )
    finally:
        await stranger.kill()
    code, out, _ = await gangline("doctor", "--kubeconfig", space.cluster.box.kubeconfig)
    assert (code, "policies refuse the controller's pods, as for RayCluster" in out) == (1, True), out


async def test_nobody_gets_network_policies_through_ray_who_may_not_create_them(space):
    rules, inner = {"networkPolicy": {}}, ray_cluster("inner", spec={"networkPolicy": {}})
    ways = [
        inner,
        merged(ray_job("job"), {"spec": {"rayClusterSpec": rules}}),
        merged(ray_service(), {"spec": {"rayClusterConfig": rules}}),
        merged(ray_cron_job(), {"spec": {"jobTemplate": {"rayClusterSpec": rules}}}),
        newer("wrapper", inner),
        manifest(
            "gangline.dev/v1",
            "JobArray",
            "array",
            {"indexes": "0", "template": ray_job("task", spec={"rayClusterSpec": inner["spec"]})},
        ),
    ]
    plurals = "rayclusters", "rayjobs", "rayservices", "raycronjobs", "jobarrays"
    async with connect(await author(space, *plurals)) as api:
        for each in ways:
            with pytest.raises(ApiError, match="you may not give a Ray cluster a networkPolicy"):
                await space.cluster.create(each, space.name, api)
        await space.cluster.create(ray_service(), space.name, api)
        # Ray's autoscaler must still scale a cluster that an administrator has given one.
        theirs = await space.apply(inner)
        await edit(space, api, theirs, {"spec": {"workerGroupSpecs": [group(replicas=2)]}})
        with pytest.raises(ApiError, match="networkPolicy"):
            await edit(space, api, theirs, {"spec": {"networkPolicy": {"head": {"ingressRules": [{}]}}}})
