"""JobSets: their children, their stages and their places."""

import asyncio
import hashlib

import pytest

from gangline.client.ranks import ranks_of, speakers
from gangline.model.pods import Pod
from gangline.model.resources import JOB, POD, SERVICE, VOLUME_CLAIM
from tests.builders import GPU, UNREADY, flavor, manifest, priorities, queue, table
from tests.kinds.appwrapper.wrapping import newer, phase
from tests.kinds.jobset.sets import EXCLUSIVE, LABEL, ended, entry, finish, job_set, jobs, up
from tests.space import eventually_passes, names, uids
from tests.stories import storage
from tests.stories.nodes import node_of
from tests.stories.sharing import job_of, start

COMPLETE = {"prepare": "Complete"}
PREEMPTS = {"withinClusterQueue": "LowerPriority"}


async def test_a_job_set_gets_its_jobs_and_service_and_completes(space):
    await space.nodes(2, gpus=2)
    spec = {"coordinator": {"replicatedJob": "driver"}}
    job = await space.apply(job_set("j", entry(pods=2, replicas=2, gpus=1), entry("driver"), spec=spec))
    pods = await up(space, job, 5)

    made = await jobs(space)
    assert list(made) == ["j-driver-0", "j-workers-0", "j-workers-1"]
    told = {
        "jobset-name": "j",
        "jobset-uid": job["metadata"]["uid"],
        "replicatedjob-name": "workers",
        "group-name": "default",
        "job-index": "1",
        "replicatedjob-replicas": "2",
        "job-global-index": "1",
        "global-replicas": "3",
        "job-group-index": "1",
        "group-replicas": "3",
        "job-key": hashlib.sha1(f"{space.name}/j-workers-1".encode()).hexdigest(),
        "restart-attempt": "0",
        "coordinator": "j-driver-0-0.j",
    }
    for meta in (made["j-workers-1"]["metadata"], pods[-1]["metadata"]):
        for part in (meta["labels"], meta["annotations"]):
            assert {key: part[LABEL + key] for key in told} == told
    assert (made["j-driver-0"]["spec"]["completionMode"], pods[0]["spec"]["subdomain"]) == ("Indexed", "j")
    [service] = await space.list(SERVICE)
    assert (service["spec"]["clusterIP"], service["spec"]["selector"]) == (
        "None",
        {LABEL + "jobset-name": "j"},
    )
    ranks = ranks_of(await space.api.items(POD, Pod, space.name))
    assert [each.number for each in ranks] == [0, 1, 2, 3, 4]
    assert [each.pod.name for each in speakers(ranks, False)] == [ranks[0].pod.name] == names(pods[:1])

    status = await space.status(job, lambda status: status["replicatedJobsStatus"][0]["ready"] == 2)
    assert not status["said"]
    await space.cluster.falls_quiet()
    await finish(space, pods)
    assert (await ended(space, job, "Completed"))["reason"] == "AllJobsCompleted"
    status = (await space.get(job))["status"]
    assert (status["terminalState"], status["replicatedJobsStatus"][0]["succeeded"]) == ("Completed", 2)
    assert not (await space.record(job)).grant


async def test_it_makes_nothing_until_all_its_jobs_fit_and_says_why(space):
    await space.nodes(gpus=3)
    job = await space.apply(job_set("j", entry("a", gpus=2), entry("b", gpus=2)))
    status = await space.status(job, lambda status: status["is"]["Waiting"])
    assert f"need 4 {GPU} in all" in status["said"]["Waiting"]["message"]
    assert not await jobs(space)
    await space.nodes(gpus=2)
    await up(space, job, 2)
    await space.status(job, lambda status: not status["said"])


async def test_success_of_its_targets_removes_the_rest_and_the_ttl_the_job_set(space):
    await space.nodes()
    spec = {
        "successPolicy": {"operator": "Any", "targetReplicatedJobs": ["workers"]},
        "ttlSecondsAfterFinished": 30,
    }
    job = await space.apply(
        job_set("j", entry("leader"), entry(replicas=2, job={"ttlSecondsAfterFinished": 0}), spec=spec)
    )
    await space.end_pod((await up(space, job, 3))[-1])
    await ended(space, job, "Completed")
    await up(space, job, 0)
    assert list(await jobs(space)) == ["j-workers-1"]
    await space.gone(job)


@table(
    "spec, after",
    {
        "dependsOn": ({}, {"first": "Ready"}),
        "InOrder": ({"startupPolicy": {"startupPolicyOrder": "InOrder"}}, {}),
    },
)
async def test_an_entry_that_awaits_anothers_readiness_has_its_room_meanwhile(space, spec, after):
    await space.nodes(gpus=2)
    first = entry("first", gpus=1, readinessGates=[{"conditionType": "example.com/warm"}])
    job = await space.apply(job_set("j", first, entry(gpus=1, after=after), spec=spec))
    await space.cluster.falls_quiet()
    assert (list(await jobs(space)), (await space.record(job)).held()[GPU]) == (["j-first-0"], 2)
    [pod] = await space.pods(job)
    warm = [{"type": each, "status": "True"} for each in ("example.com/warm", "Ready")]
    await space.patch(pod, {"status": {"conditions": warm}}, subresource="status")
    await up(space, job, 2)
    if spec:
        await space.status(
            job, lambda s: s["is"] == {"StartupPolicyInProgress": False, "StartupPolicyCompleted": True}
        )


@table("beside", {"with nothing left running": [], "beside an entry that runs on": [entry("server")]})
async def test_a_later_stage_holds_no_gpus_meanwhile_and_keeps_its_age(space, beside):
    await space.nodes(gpus=4)
    await space.apply(flavor(), *queue("team", 4))
    entries = *beside, entry("prepare"), entry(pods=4, gpus=1, after=COMPLETE)
    job = await space.apply(job_set("j", *entries, queue="team"))
    preparing = await up(space, job, 1, entry="prepare")
    await asyncio.sleep(2)
    between = await start(space, "between", 4)
    younger = await space.apply(job_of("younger", 4))
    await space.waits(younger, "quota")
    await asyncio.sleep(2)
    await finish(space, preparing)
    await space.waits(job, "quota")
    assert bool((await space.record(job)).grant) == bool(beside)

    await space.delete(between)
    await finish(space, await up(space, job, 4 + len(beside)))
    await ended(space, job, "Completed")
    assert len(await space.pods(job)) == 5 + len(beside), "the first stage ran once"


@table("quota, nodes, words", {"nodes": (8, 2, "needs 4 pods of 1"), "quota": (2, 8, "allows at most 2")})
async def test_a_stage_that_could_never_fit_is_told_before_the_first_runs(space, quota, nodes, words):
    await space.nodes(gpus=nodes)
    cluster_queue, local = queue("team", quota)
    await space.apply(flavor(), cluster_queue, local)
    job = await space.apply(
        job_set("j", entry("prepare"), entry(pods=4, gpus=1, after=COMPLETE), queue="team")
    )
    wait = await space.waits(job, "A later step (workers) could never start.")
    assert (wait.hopeless, words in wait.message, await jobs(space)) == (True, True, {})
    await space.nodes(gpus=2)
    await space.patch(cluster_queue, {"spec": queue("team", 8)[0]["spec"]})
    await up(space, job, 1)


async def test_a_stage_must_fit_beside_the_server_that_it_waits_for(space):
    await space.nodes(gpus=4)
    after = {"server": "Ready", "prepare": "Complete"}
    job = await space.apply(
        job_set("j", entry("server", gpus=1), entry("prepare"), entry(pods=4, gpus=1, after=after))
    )
    await space.waits(job, "could never start")


async def test_a_stage_that_waits_for_room_holds_back_none_that_has_it(space):
    await space.nodes(gpus=1)
    await start(space, "other", 1, queue=None)
    entries = entry("server", replicas=2), entry("prepare"), entry(gpus=1, after={"prepare": "Complete"})
    job = await space.apply(job_set("j", *entries))
    prepare, server, _ = await up(space, job, 3)
    await space.end_pod(prepare)
    await space.waits(job, "1 more pod waits")
    await space.delete((await jobs(space))["j-server-0"])
    await space.gone(server)
    await up(space, job, 2, entry="server")


async def test_preemption_keeps_what_is_complete_and_costs_no_restart(space):
    await space.nodes(gpus=2)
    await space.apply(flavor(), *queue("team", 2, preemption=PREEMPTS), *priorities(low=1, high=9))
    entries = entry("prepare"), entry(pods=2, gpus=1, after=COMPLETE, job={"completions": 3})
    job = await space.apply(job_set("j", *entries, queue="team", priority="low", spec={"suspend": True}))
    await finish(space, await up(space, job, 1))
    await finish(space, (await up(space, job, 2))[:1])
    await up(space, job, 2)
    before = uids((await jobs(space)).values())

    urgent = await start(space, "urgent", 2, priority="high")
    await space.waits(job, "Preempted")
    await space.delete(urgent)
    await finish(space, await up(space, job, 2))
    await ended(space, job, "Completed")
    assert (uids((await jobs(space)).values()), (await space.get(job))["status"]["restarts"]) == (before, 0)


async def test_a_suspended_job_set_has_suspended_jobs_and_takes_edits_as_it_resumes(space):
    await space.nodes(labels={"pool": "a"})
    [other] = await space.nodes(labels={"pool": "b"})
    job = await space.apply(job_set("j", entry(nodeSelector={"pool": "a"}), spec={"suspend": True}))
    status = await space.status(job, lambda status: status["replicatedJobsStatus"][0]["suspended"] == 1)
    assert status["is"] == {"Suspended": True}
    await space.patch(
        job, {"spec": {"replicatedJobs": [entry(nodeSelector={"pool": "b"})], "suspend": False}}
    )
    assert [*map(node_of, await up(space, job, 1))] == [other]
    assert (await space.get(job))["status"]["conditions"][0]["reason"] == "ResumeJobs"


async def test_an_edit_while_it_runs_queues_it_again_at_its_new_size(space):
    await space.nodes(gpus=2)
    job = await space.apply(job_set("j", entry(replicas=2, gpus=1)))
    await up(space, job, 2)
    await space.patch(job, {"spec": {"replicatedJobs": [entry(gpus=3)]}})
    await space.waits(job, "replicatedJobs were edited")
    await up(space, job, 0)


@pytest.mark.parametrize("propagation", ["Background", "Orphan"])
async def test_a_deleted_job_is_made_again(space, propagation):
    await space.nodes(gpus=1)
    job = await space.apply(job_set("j", entry(gpus=1)))
    [pod] = await up(space, job, 1)
    await space.delete((await jobs(space))["j-workers-0"], propagation=propagation)
    await space.gone(pod)
    await up(space, job, 1)


async def test_a_deleted_service_is_made_again(space):
    await space.nodes()
    await up(space, await space.apply(job_set("j", entry())), 1)
    [service] = await space.list(SERVICE)
    await space.delete(service)
    await space.cluster.falls_quiet()
    assert names(await space.list(SERVICE)) == ["j"]


async def test_a_service_of_its_subdomains_name_is_left_alone(space):
    await space.nodes()
    own = await space.apply(
        manifest("v1", "Service", "shared", {"clusterIP": "None", "selector": {"app": "x"}})
    )
    job = await space.apply(job_set("j", entry(), spec={"network": {"subdomain": "shared"}}))
    await up(space, job, 1)
    await space.cluster.falls_quiet()
    assert await space.list(SERVICE) == [own]


async def test_its_claims_are_made_and_mounted_and_one_that_is_retained_outlasts_it(space):
    await space.nodes()

    def policy(name, **more):
        return {"templates": [{"metadata": {"name": name}, "spec": storage.claim(name)["spec"]}], **more}

    mounts = {"volumeMounts": [{"name": each, "mountPath": f"/{each}"} for each in ("scratch", "kept")]}
    policies = [policy("scratch"), policy("kept", retentionPolicy={"whenDeleted": "Retain"})]
    job = await space.apply(job_set("j", entry(container=mounts), spec={"volumeClaimPolicies": policies}))

    async def mounted():
        volumes = (await jobs(space))["j-workers-0"]["spec"]["template"]["spec"]["volumes"]
        assert [each["persistentVolumeClaim"]["claimName"] for each in volumes] == ["scratch-j", "kept-j"]

    await eventually_passes(mounted)
    assert names(await space.list(VOLUME_CLAIM)) == ["kept-j", "scratch-j"]
    await space.delete(job)
    await space.gone(manifest("v1", "PersistentVolumeClaim", "scratch-j"))
    assert names(await space.list(VOLUME_CLAIM)) == ["kept-j"]


async def pools(space, count, **sizes):
    """The pool of each node."""
    made = [await space.nodes(2, labels={"pool": f"p{index}"}, **sizes) for index in range(count)]
    return {node: index for index, some in enumerate(made) for node in some}


def exclusive(name, replicas, **options):
    return job_set(name, entry(pods=2, replicas=replicas, gpus=1), annotations={EXCLUSIVE: "pool"}, **options)


async def test_each_exclusive_job_has_one_domain_to_itself(space):
    pool_of = await pools(space, 3, gpus=4)
    first = await space.apply(exclusive("first", 2))
    placed = {
        (e["metadata"]["labels"][LABEL + "job-index"], pool_of[node_of(e)]) for e in await up(space, first, 4)
    }
    assert len(placed) == len({pool for _, pool in placed}) == 2

    second = await space.apply(exclusive("second", 2))
    await space.waits(second, "each need a pool to themselves: 2 in all, and there is room in 1.")
    plain = await space.apply(job_set("plain", entry(pods=2, gpus=1)))
    assert not {pool_of[node_of(each)] for each in await up(space, plain, 2)} & {pool for _, pool in placed}
    await space.delete(first)
    await up(space, second, 4)


async def test_many_exclusive_jobs_are_placed_and_one_too_many_is_refused(space):
    await pools(space, 36, gpus=2)
    too_many = await space.apply(exclusive("too-many", 37))
    assert (await space.waits(too_many, "37 in all, and there is room in 36.")).hopeless
    await up(space, await space.apply(exclusive("all", 36)), 72)


async def test_an_exclusive_job_preempts_the_job_that_is_in_its_domain(space):
    await pools(space, 1, gpus=4)
    await space.apply(flavor(), *queue("team", 8, preemption=PREEMPTS), *priorities(low=1, high=9))
    low = await space.apply(exclusive("low", 1, queue="team", priority="low"))
    await up(space, low, 2)
    await up(space, await space.apply(exclusive("high", 1, queue="team", priority="high")), 2)
    await space.waits(low, "Preempted")


async def test_nodes_that_were_labelled_for_each_job_are_selected(space):
    own = "alpha.jobset.sigs.k8s.io/namespaced-job"
    nodes = [await space.nodes(labels={own: f"{space.name}_j-workers-{index}"}) for index in range(2)]
    annotations = {EXCLUSIVE: "pool", "alpha.jobset.sigs.k8s.io/node-selector": "true"}
    job = await space.apply(job_set("j", entry(replicas=2), annotations=annotations))
    assert [[node_of(each)] for each in await up(space, job, 2)] == nodes


async def test_a_wrapped_job_set_runs_its_stages_under_the_wrappers_grant(space):
    await space.nodes(gpus=2)
    wrapper = await space.apply(
        newer("w", job_set("j", entry("prepare"), entry(pods=2, gpus=1, after=COMPLETE)))
    )
    preparing = await up(space, wrapper, 1)
    assert GPU not in (await space.record(wrapper)).held()
    await finish(space, preparing)
    await finish(space, await up(space, wrapper, 2))
    await space.status(wrapper, phase("Succeeded"))


async def test_a_job_that_the_server_refuses_is_told_and_holds_nothing(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry(job={"backofLimit": 1})))
    await space.waits(job, "backofLimit")
    assert not await space.list(JOB)


async def test_a_pod_that_cannot_start_is_told(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry(annotations=UNREADY)))
    await space.status(job, lambda status: "ImagePullBackOff" in status["said"]["Waiting"]["message"])


async def test_one_that_another_controller_manages_is_left_alone(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry(), spec={"managedBy": "example.com/other"}))
    await asyncio.sleep(30)
    assert await space.get(job) == job
