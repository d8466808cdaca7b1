"""Wrappers: when they are done, and what a bad one costs the others."""

import copy

import pytest

from gangline.model.resources import CONFIG_MAP, DEPLOYMENT, JOB, NAMESPACE, SERVICE
from tests.builders import LINGER, flavor, group, manifest, queue, ray_cluster
from tests.kinds.appwrapper.wrapping import (
    MCAD,
    OLDER,
    config_map,
    deployment,
    job,
    newer,
    older,
    phase,
    pod,
    pytorch_job,
    service,
    state,
    tracked,
)
from tests.space import eventually, eventually_passes, names, uids

OF_A_JOB = "batch.kubernetes.io/job-name"


async def nothing_is_left(space, *resources):
    async def empty():
        for resource in resources:
            assert not names(await space.list(resource, "gangline.dev/job-uid"))
        assert not names(await space.pods(terminating=True))

    await eventually_passes(empty)


@pytest.mark.parametrize("version", [MCAD, OLDER])
async def test_a_tracked_job_with_a_service_completes_and_frees_its_quota(space, version):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2))
    first = await space.apply(
        older("first", service(), tracked(job(pods=2, gpus=1)), version=version, queue="team")
    )
    pods = await space.running(first, 2)
    second = await space.apply(older("second", pod(gpus=1), version=version, queue="team"))
    await space.status(second, lambda status: status["state"] == "Pending" and "quota" in status["message"])
    status = await space.status(first, lambda status: status["running"] == 2)
    assert (status["state"], status["canrun"], status["message"]) == ("Running", True, "Job job: not done.")
    assert {each["metadata"]["labels"]["appwrapper.mcad.ibm.com"] for each in pods} == {"first"}

    for each in pods:
        await space.end_pod(each)
    status = await space.status(first, state("Completed"))
    assert (status["message"], status.get("canrun")) == ("Job job: Complete.", None)
    await space.running(second, 1)
    assert (names(await space.list(JOB)), names(await space.list(SERVICE))) == (["job"], ["svc"])


async def test_an_untracked_deployment_holds_completion_and_its_room_until_its_pods_have_gone(space):
    await space.nodes(gpus=3)
    wrapper = await space.apply(older("both", tracked(job(gpus=1)), deployment(replicas=2, gpus=1)))
    await space.running(wrapper, 3)
    small, large = [await space.apply(older(f"needs-{n}", pod(f"pod-{n}", gpus=n))) for n in (1, 2)]
    await space.end_pod((await space.pods(wrapper, OF_A_JOB))[0])
    assert (await space.status(wrapper, state("RunningHoldCompletion")))["canrun"]
    await space.running(small, 1)
    await space.running(wrapper, 2, "app=web")
    assert not await space.pods(large)

    await space.patch(deployment(), {"spec": {"replicas": 0}})
    await space.status(wrapper, state("Completed"))
    await space.running(large, 1)


async def test_a_wrapper_that_tracks_only_a_service_holds_while_its_pods_run(space):
    await space.nodes()
    wrapper = await space.apply(older("served", tracked(service()), job()))
    [running] = await space.running(wrapper, 1)
    status = await space.status(wrapper, state("RunningHoldCompletion"))
    assert status["message"] == "Service svc: counts as done, since a Service has no conditions."
    await space.end_pod(running)
    await space.status(wrapper, state("Completed"))


async def test_it_runs_until_every_tracked_item_is_done_and_hides_no_failure(space):
    await space.nodes()
    items = tracked(job("bad"), " failed ,, COMPLETE,"), tracked(pod("good"), "Complete")
    wrapper, untracked = [
        await space.apply(each) for each in (older("two", *items), older("none", job("ignored")))
    ]
    await space.end_pod((await space.running(untracked, 1))[0])
    await space.running(wrapper, 2)
    await space.end_pod((await space.pods(wrapper, OF_A_JOB))[0], 1)
    status = await space.status(wrapper, lambda status: "Job bad: Failed (Backoff" in status["message"])
    assert status["state"] == "Running"
    await space.end_pod(pod("good"))
    status = await space.status(wrapper, state("Completed"))
    assert "Job bad: Failed" in status["message"]
    assert "Pod good: Complete" in status["message"]
    assert not (await space.record(wrapper)).outcome.succeeded
    assert (await space.status(untracked, lambda status: status["Succeeded"] == 1))["state"] == "Running"


async def test_an_end_that_is_not_tracked_is_told_and_holds_no_room(space):
    await space.nodes(gpus=1)
    wrapper = await space.apply(older("hopeful", tracked(job(gpus=1), "Complete")))
    await space.end_pod((await space.running(wrapper, 1))[0], 1)
    status = await space.status(wrapper, lambda status: "completionstatus does not name" in status["message"])
    assert status["state"] == "Running"
    await space.running(await space.apply(older("next", pod(gpus=1))), 1)


async def test_a_job_that_asks_to_be_deleted_at_its_end_is_first_seen_to_end(space):
    await space.nodes()
    wrapper = await space.apply(older("brief", tracked(job(spec={"ttlSecondsAfterFinished": 0}))))
    [running] = await space.running(wrapper, 1)
    await space.cluster.controller.kill()
    await space.end_pod(running)
    await space.status(job(), lambda status: status["is"]["Complete"])
    await space.cluster.controller.start()
    await space.status(wrapper, state("Completed"))
    await nothing_is_left(space, JOB)


async def test_the_end_of_a_hold_removes_only_what_still_runs(space):
    await space.nodes()
    items = tracked(pytorch_job(), "Succeeded,Failed"), deployment()
    wrapper = await space.apply(older("brief", *items, annotations={"gangline.dev/hold-seconds": "1"}))
    await space.running(wrapper, 3)
    for each in await space.pods(wrapper, "app!=web"):
        await space.end_pod(each)
    status = await space.status(wrapper, state("Completed"))
    assert "RunningHoldCompletion" in status["said"]
    await space.gone(deployment())
    await space.status(pytorch_job(), lambda status: status["is"]["Succeeded"])


async def test_a_pod_that_is_lost_during_the_hold_does_not_start_the_work_again(space):
    await space.nodes()
    wrapper = await space.apply(older("done", tracked(job()), pod("lost"), pod("stays")))
    await space.running(wrapper, 3)
    await space.end_pod((await space.pods(wrapper, OF_A_JOB))[0])
    await space.status(wrapper, state("RunningHoldCompletion"))
    before = uids(await space.list(JOB))
    await space.evict(pod("lost"))
    await space.status(wrapper, lambda status: status["running"] == 1)
    await space.end_pod(pod("stays"))
    await space.status(wrapper, state("Completed"))
    assert uids(await space.list(JOB)) == before


async def test_wrappers_of_one_name_in_two_namespaces_do_not_see_each_others_pods(space):
    await space.nodes()
    other = await space.neighbor()
    ours, theirs = [await each.apply(older("twin", tracked(job()))) for each in (space, other)]
    await other.running(theirs, 1)
    await space.end_pod((await space.running(ours, 1))[0])
    await space.status(ours, state("Completed"))
    status = await other.status(theirs, lambda status: status["running"] == 1)
    assert (status["state"], status.get("Succeeded")) == ("Running", None)


def changed(item, **metadata):
    return {**item, "metadata": item["metadata"] | metadata}


BAD_ITEMS = {
    "Widget w cannot be wrapped": manifest("example.com/v1", "Widget", "w"),
    "Namespace mine cannot be wrapped": manifest("v1", "Namespace", "mine"),
    "RoleBinding up cannot be wrapped": manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "up"),
    "Route r cannot be made": manifest("route.openshift.io/v1", "Route", "r"),
    "AppWrapper inner cannot be wrapped: wrappers do not nest": newer("inner", pod()),
    "Job away is in namespace default": changed(job("away"), namespace="default"),
    "Service has no metadata.name": changed(service(), name=""),
    "at least one container (in Job empty)": job("empty", spec={"template": {"spec": {}}}),
    "(in Job wordy)": job("wordy", spec={"parallelism": "two"}),
    "(in RayCluster twice)": ray_cluster("twice", group(), group()),
    "Job misspelt cannot be made": job("misspelt", spec={"paralelism": 1}),
    "Job endless cannot be made": job("endless", spec={"backoffLimit": -1}),
    "Service taken cannot be made: Service taken already exists": service("taken"),
    "Pod taken cannot be made: Pod taken already exists": pod("taken"),
}


@pytest.mark.parametrize("dialect", [older, newer])
async def test_a_bad_item_fails_its_own_wrapper_which_leaves_and_adopts_nothing(space, dialect):
    await space.nodes(cpus=64)
    taken = [await space.apply(each) for each in (service("taken"), pod("taken"))]
    good = await space.apply(older("good", tracked(job())))
    wrappers = {}
    for index, (words, item) in enumerate(BAD_ITEMS.items()):
        beside = config_map(f"beside-{index}"), deployment(f"beside-{index}")
        entry = tracked(item) if dialect is older else {"template": item}
        wrappers[words] = await space.apply(dialect(f"bad-{index}", *beside, entry))
    for words, wrapper in wrappers.items():
        status = await space.status(wrapper, (state if dialect is older else phase)("Failed"))
        message = status["conditions"][-1]["message"]
        assert words in message
        assert "[2]." in message
        assert (await space.record(wrapper)).grant is None

    await space.end_pod((await space.running(good, 1))[0])
    await space.status(good, state("Completed"))

    async def only_the_good_remains():
        for resource, left in ((CONFIG_MAP, []), (DEPLOYMENT, []), (SERVICE, []), (JOB, ["job"])):
            assert names(await space.list(resource, "gangline.dev/job-uid")) == left
        assert len(await space.pods(terminating=True)) == 2

    await eventually_passes(only_the_good_remains)
    for each in taken:
        meta = (await space.get(each))["metadata"]
        assert (meta["uid"], meta.get("ownerReferences")) == (each["metadata"]["uid"], None)
    assert not await space.api.get(NAMESPACE, "", "mine", dict)


async def test_a_wrapper_with_a_wrong_spec_runs_once_it_is_mended(space):
    await space.nodes()
    wrapper = await space.apply(older("slip", changed(pod(), namespace="default")))
    await space.status(wrapper, state("Failed"))
    await space.patch(wrapper, {"spec": older("slip", pod())["spec"]})
    await space.running(wrapper, 1)
    await space.status(wrapper, state("Running"))


async def test_an_item_that_a_resource_quota_refuses_is_waited_for(space):
    await space.nodes()
    limit = await space.apply(manifest("v1", "ResourceQuota", "none", {"hard": {"services": "0"}}))
    await space.status(limit, lambda status: status["hard"])
    wrapper = await space.apply(older("patient", service()))
    await space.status(wrapper, lambda status: "exceeded quota" in status["message"])
    await space.delete(limit)
    await eventually(lambda: space.list(SERVICE))
    await space.status(wrapper, lambda status: (status["state"], status.get("message")) == ("Running", None))


async def test_items_that_an_edit_adds_are_made_and_those_that_it_drops_are_removed(space):
    await space.nodes()
    wrapper = await space.apply(older("edited", pod("kept"), deployment("dropped")))
    await space.running(wrapper, 2)
    kept = await space.get(pod("kept"))
    await space.patch(wrapper, {"spec": older("edited", job("added"), pod("kept"))["spec"]})
    await space.gone(deployment("dropped"))
    await space.running(wrapper, 1, OF_A_JOB)
    assert uids([kept]) < uids(await space.running(wrapper, 2))


async def test_what_is_not_supported_is_said_and_does_not_stop_it(space):
    await space.nodes()
    spec = {"priorityslope": 0.5, "schedulingSpec": {"clusterScheduling": {"clusters": [{"name": "far"}]}}}
    wrapper = await space.apply(older("old", pod(), spec=spec, labels={"quota_context": "gold"}))
    message = (await space.status(wrapper, lambda status: status["running"] == 1))["message"]
    assert all(
        each in message for each in ("Not supported", "priorityslope", "quota trees", "clusterScheduling")
    )


@pytest.mark.parametrize("cascade", ["Background", "Foreground"])
async def test_deleting_a_wrapper_removes_all_that_it_made(space, cascade):
    await space.nodes()
    wrapper = newer("all", job(), deployment(), pod(), service(), config_map(), ray_cluster("ray", group()))
    wrapper["metadata"]["finalizers"] = ["workload.codeflare.dev/finalizer"]
    await space.running(await space.apply(wrapper), 5)
    await space.delete(wrapper, propagation=cascade)
    await space.gone(wrapper)
    await nothing_is_left(space, JOB, DEPLOYMENT, SERVICE, CONFIG_MAP)


async def test_a_wrapper_that_waits_for_its_pods_to_go_is_terminating(space):
    await space.nodes()
    wrapper = await space.apply(newer("slow", pod(annotations=LINGER)))
    await space.running(wrapper, 1)
    await space.delete(wrapper, propagation="Foreground")
    await space.status(wrapper, phase("Terminating"))
    await space.delete(pod(), grace=0)
    await space.gone(wrapper)


async def test_wrappers_that_have_settled_cause_no_writes_even_at_a_restart(space):
    await space.nodes(cpus=16)
    items = deployment(), service(), ray_cluster("ray", group())
    running = await space.apply(newer("running", *copy.deepcopy(items)))
    holding = await space.apply(older("holding", tracked(config_map()), pod(), version=MCAD))
    done = await space.apply(older("done", tracked(job())))
    await space.end_pod((await space.running(done, 1))[0])
    for wrapper, settled in (
        (running, lambda status: status["is"]["PodsReady"]),
        (holding, lambda status: status["running"] == 1),
        (done, state("Completed")),
        (await space.apply(older("waiting", pod("large", gpus=1))), lambda status: status["message"]),
        (await space.apply(newer("wrong", manifest("v1", "Namespace", "mine"))), phase("Failed")),
    ):
        await space.status(wrapper, settled)

    before = await space.cluster.falls_quiet()
    await space.cluster.controller.start()
    assert await space.cluster.falls_quiet() == before
