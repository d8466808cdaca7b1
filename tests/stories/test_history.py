"""What outlives a job, and the jobs that wait for others to end."""

import asyncio
import time

import pytest

from gangline.client.history import past_jobs
from gangline.client.starts import try_out
from gangline.client.usage import use_since
from gangline.history.api import DAY, JOB_RECORD, USAGE
from gangline.model.keys import AFTER
from gangline.model.resources import JOB
from gangline.queues.api import WORKLOAD
from gangline.queues.policy import USER
from gangline.simulate import POLICIES, own_past, replay
from tests.builders import flavor, manifest, queue, queue_policy, table
from tests.kinds.pods.owners import lone_pod
from tests.kinds.training.jobs import pytorch
from tests.space import eventually
from tests.stories.sharing import job_of, start
from tests.stories.test_batch_jobs import queued
from tests.stories.test_time import HOUR, LIMIT, documents_in, team
from tests.virtual import kubelet
from tests.virtual.patches import merged

FINAL = {"backoffLimit": 0}


async def recorded(space, name):
    async def found():
        return (await past_jobs(space.api, space.name, name=name))[-1].spec

    return await eventually(found)


async def gpu_hours(space, *by):
    await asyncio.sleep(331)
    return {tuple(each.group.values()): each.gpu_hours for each in await use_since(space.api, "", 0, by)}


async def run(space, job, code=0, seconds=0):
    [pod] = await space.running(job := await space.apply(job), 1)
    await asyncio.sleep(seconds)
    await space.end_pod(pod, code)
    await space.status(await space.workload(job), lambda status: status["is"]["Finished"])
    return job


def after(name, text):
    return merged(queued(name), {"metadata": {"annotations": {AFTER: text}}})


def by(user, job):
    return merged(job, {"metadata": {"annotations": {USER: user}}})


async def test_a_deleted_job_is_remembered_with_its_tries_nodes_and_first_failure(space):
    [node] = await team(space, 1)
    job = await space.apply(queued("train", spec=FINAL))
    [pod] = await space.running(job, 1)
    await space.end_pod(pod, 3, message="ValueError: no such shard")
    await recorded(space, "train")
    workload = await space.workload(job)
    await space.delete(job)
    await space.gone(workload)
    [past] = [each.spec for each in await past_jobs(space.api, space.name)]
    assert (past.outcome, past.queue, past.cluster_queue) == ("Failed", "team", "team")
    assert "ValueError: no such shard" in past.first_failure + past.message
    assert [(each.outcome, each.nodes) for each in past.tries] == [("Failed", (node,))]
    assert [each.count for each in past.pod_sets] == [1]


async def test_a_job_that_is_cancelled_while_it_waits_is_remembered_with_the_reason(space):
    await team(space, 1)
    await space.waits(job := await space.apply(queued("large", 2)), "quota")
    await space.delete(job)
    past = await recorded(space, "large")
    assert (past.outcome, past.tries, "Needs more quota" in past.message) == ("Cancelled", (), True)


async def test_a_job_whose_workload_alone_is_deleted_has_not_ended(space):
    await team(space, 1)
    job = await start(space, "job", 1)
    await space.delete(old := await space.workload(job))
    await space.gone(old)
    await space.running(job, 2)
    await asyncio.sleep(60)
    assert await space.list(JOB_RECORD) == []


async def test_a_job_that_is_resumed_after_its_time_ran_out_has_one_record_with_its_last_ending(space):
    await team(space, 1)
    job = await space.apply(merged(queued("slow"), {"metadata": {"labels": {LIMIT: "60"}}}))
    await space.waits(job, "maximum execution time", 120)
    past = await recorded(space, "slow")
    assert (past.outcome, past.seconds) == ("OutOfTime", pytest.approx(60, abs=1))
    await space.patch(await space.workload(job), {"spec": {"active": True}})
    await space.end_pod(*await space.running(job, 1))
    await asyncio.sleep(30)
    [past] = [each.spec for each in await past_jobs(space.api, space.name)]
    assert (past.outcome, len(past.tries)) == ("Succeeded", 2)


async def test_use_is_summed_by_queue_user_and_flavor_once_however_often_the_controller_dies(space):
    await team(space, 3)
    jobs = [await start(space, user, gpus, annotations={USER: user}) for user, gpus in (("a", 1), ("b", 2))]
    for _ in range(9):
        await asyncio.sleep(400)
        await space.cluster.controller.start()
    for each in jobs:
        await space.delete(each)
    used = await gpu_hours(space, "queue", "user", "flavor")
    assert used == pytest.approx({("team", "a", "any"): 1, ("team", "b", "any"): 2}, abs=0.01)


@table("ends", {"deleted": False, "finished": True})
async def test_a_job_that_ends_in_a_long_outage_is_billed_until_then_and_remembered(space, ends):
    await team(space, 1)
    [pod] = await space.running(job := await space.apply(queued("job")), 1)
    await space.cluster.settle()
    await space.cluster.controller.kill()
    await asyncio.sleep(2 * HOUR)
    if ends:
        kubelet.end(space.cluster.server, pod, 0)
    else:
        await space.delete(job)
    await asyncio.sleep(DAY)
    await space.cluster.controller.start()
    past = await recorded(space, "job")
    assert (past.outcome, past.seconds) == (
        "Succeeded" if ends else "Cancelled",
        pytest.approx(2 * HOUR, abs=60),
    )
    await asyncio.sleep(5)
    await space.cluster.controller.start()
    assert await gpu_hours(space) == pytest.approx({(): 2}, abs=0.01)
    assert not any(each["metadata"].get("finalizers") for each in await space.list(WORKLOAD))


@table("code, outcome", {"well": (0, "Succeeded"), "badly": (1, "Failed")})
async def test_a_job_that_is_deleted_as_it_ends_is_remembered_by_its_end(space, code, outcome):
    await team(space, 1)
    await space.running(await space.apply(queued("brief", spec=FINAL)), 1)
    await space.cluster.settle()
    server, ended = space.cluster.server, {"type": "Failed" if code else "Complete", "status": "True"}
    server.set_status(JOB, space.name, "brief", {"conditions": [ended]})
    server.delete(JOB, space.name, "brief")
    past = await recorded(space, "brief")
    assert (past.outcome, [each.outcome for each in past.tries]) == (outcome, [outcome])


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_job_that_is_deleted_without_its_pods_is_remembered_and_they_are_billed(space, restarts):
    await team(space, 1)
    [pod] = await space.running(job := await space.apply(queued("prep")), 1)
    workload = await space.workload(job)
    await asyncio.sleep(HOUR)
    await space.api.request("DELETE", JOB.path(space.name, "prep"), {"propagationPolicy": "Orphan"})
    assert (await recorded(space, "prep")).outcome == "Cancelled"
    for ends in (True, False):
        await asyncio.sleep(HOUR / 2)
        await space.cluster.controller.start() if restarts else None
        await asyncio.sleep(HOUR / 2)
        await space.end_pod(pod) if ends else None
    assert await gpu_hours(space) == pytest.approx({(): 2}, abs=0.01)
    assert not (await space.get(workload))["metadata"].get("finalizers")


async def test_a_pod_that_its_queues_limit_ends_is_remembered_so(space):
    await space.nodes(gpus=1)
    cluster_queue, local = queue("team", 1)
    policy = queue_policy("team", defaultRunTime="1h")
    await space.apply(flavor(), cluster_queue, policy, local | {"metadata": {"name": "default"}})
    pod = await space.apply(lone_pod())
    await asyncio.sleep(HOUR)
    past = await recorded(space, pod["metadata"]["name"])
    assert (past.outcome, past.seconds) == ("OutOfTime", pytest.approx(HOUR, abs=60))


async def test_a_pod_that_took_its_room_without_queueing_is_billed_from_its_start(space):
    await space.nodes(gpus=1)
    cluster_queue, local = queue("team", 1)
    await space.apply(flavor(), cluster_queue, local | {"metadata": {"name": "default"}})
    await space.cluster.controller.kill()
    pod = await space.apply(lone_pod())
    await asyncio.sleep(HOUR)
    await space.cluster.controller.start()
    await asyncio.sleep(HOUR)
    await space.end_pod(pod)
    assert await gpu_hours(space, "queue") == pytest.approx({("team",): 2}, abs=0.01)


async def test_an_attempt_that_made_no_pod_is_not_billed(space):
    await team(space, 1)
    await space.apply(manifest("v1", "ResourceQuota", "none", {"hard": {"pods": "0"}}))
    job = await space.apply(queued("job"))
    await asyncio.sleep(HOUR)
    assert (await space.record(job)).history
    assert await gpu_hours(space) == {}
    logged = [getattr(each, "fields", {}) for each in space.cluster.controller.records]
    assert {value for each in logged for value in each.get("resourceSeconds", {}).values()} == {0}


@table(
    "policy, spec",
    {
        "between users": ({"fairBetweenUsers": True, "usageHalfLife": "1d"}, {}),
        "as Kueue asks": ({}, {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}),
    },
)
async def test_past_use_orders_the_line_after_a_restart(space, policy, spec):
    await team(space, 1, policy, **spec)
    other = await space.neighbor()
    await other.apply(queue("team", 1)[1])
    await run(space, by("heavy", queued("earlier")), seconds=2 * HOUR)
    await asyncio.sleep(HOUR)
    await space.cluster.controller.kill()
    heavy = await space.apply(by("heavy", queued("a")))
    await asyncio.sleep(2)
    light = await other.apply(by("light", queued("b")))
    await space.cluster.controller.start()
    await other.running(light, 1)
    await space.waits(heavy, "quota")


@pytest.mark.flags("--history-days=2")
async def test_records_expire_long_before_the_sums(space):
    await team(space, 1)
    await run(space, queued("old"), seconds=HOUR)
    await asyncio.sleep(2 * DAY)
    await run(space, queued("new"), seconds=HOUR)
    await asyncio.sleep(DAY)
    assert [each.spec.name for each in await past_jobs(space.api, space.name)] == ["new"]
    assert len(await space.list(USAGE)) == 2


async def test_a_clusters_own_past_is_replayed_on_its_nodes_and_queues(space):
    await team(space, 1)
    jobs = [await space.apply(queued(name)) for name in "ab"]
    for job in jobs:
        [pod] = await space.running(job, 1)
        await asyncio.sleep(HOUR)
        await space.end_pod(pod)
    await recorded(space, "b")
    trace, site = await own_past(space.api, time.time() - DAY)
    fates = replay(trace.jobs, site, POLICIES["gangline"]).fates
    assert [(each.queue, each.failure) for each in fates] == [("team", "")] * 2
    assert [each.waited for each in fates] == pytest.approx([0, HOUR], abs=5)


async def test_a_job_holds_nothing_and_gains_no_age_until_its_predecessor_has_ended(space):
    await team(space, 1)
    [pod] = await space.running(await space.apply(queued("prep")), 1)
    train = await space.apply(after("train", "prep"))
    assert not (await space.waits(train, "It waits for prep to succeed.")).hopeless
    await asyncio.sleep(2)
    await space.waits(later := await space.apply(queued("later")), "quota")
    await space.end_pod(pod)
    [pod] = await space.running(later, 1)
    await space.waits(train, "quota")
    await space.end_pod(pod)
    await space.running(train, 1)


@pytest.mark.parametrize("deleted", [False, True])
@table(
    "code, how, starts",
    {
        "success": (0, "succeeded", True),
        "success, not failure": (0, "failed", False),
        "failure": (1, "failed", True),
        "failure, not success": (1, "succeeded", False),
        "any": (1, "ended", True),
    },
)
async def test_a_predecessor_counts_by_its_outcome_deleted_or_not(space, code, how, starts, deleted):
    await team(space, 1)
    prep = await run(space, queued("prep", spec=FINAL), code)
    if deleted:
        await space.delete(prep)
        await space.cluster.controller.start()
    job = await space.apply(after("next", f"prep:{how}"))
    assert await space.running(job, 1) if starts else (await space.waits(job, "It can never start")).hopeless


async def test_an_earlier_success_of_the_same_name_does_not_stand_for_a_cancelled_predecessor(space):
    await team(space, 1)
    await space.delete(old := await run(space, queued("prep")))
    await space.gone(old)
    await space.running(prep := await space.apply(queued("prep")), 1)
    await space.waits(job := await space.apply(after("next", "prep")), "It waits for prep")
    await space.delete(prep)
    await space.waits(job, "and that was cancelled")


async def test_a_predecessor_that_is_deleted_in_an_outage_while_it_waits_was_cancelled(space):
    await team(space, 1)
    await space.delete(old := await run(space, queued("prep")))
    await space.gone(old)
    await space.waits(prep := await space.apply(queued("prep", 2)), "quota")
    await space.waits(job := await space.apply(after("next", "prep")), "It waits for prep")
    await space.cluster.controller.kill()
    await space.delete(prep)
    await space.cluster.controller.start()
    await space.waits(job, "and that was cancelled")


async def test_a_successor_is_told_at_once_what_else_will_stop_it(space):
    await team(space, 1, {"maxRunTime": "4h"})
    await space.running(await space.apply(queued("prep")), 1)
    job = merged(after("next", "prep"), {"spec": {"activeDeadlineSeconds": 9 * HOUR}})
    await space.waits(await space.apply(job), "prep to succeed. Besides: Its time limit is 9h")
    [trial] = await try_out(space.api, documents_in(space, after("trial", "prep")), "")
    assert (trial.obstacle, "its predecessors" in trial.start.unknown) == ("", True)


async def test_an_unknown_predecessor_is_named_and_may_still_come(space):
    await team(space, 1)
    job = await space.apply(after("next", "prep"))
    assert (await space.waits(job, "It waits for prep, but this namespace has no such job")).hopeless
    await run(space, pytorch("prep", 0))
    await space.running(job, 1)


async def test_a_cycle_is_named_on_each_of_its_jobs(space):
    await team(space, 1)
    jobs = [await space.apply(after(name, before)) for name, before in ("ab", "bc", "ca")]
    for job, cycle in zip(jobs, ("a → b → c → a", "b → c → a → b", "c → a → b → c"), strict=True):
        assert (await space.waits(job, cycle)).hopeless


async def test_a_wrong_annotation_is_explained(space):
    await space.waits(
        await space.apply(job_of("job", 0, annotations={AFTER: "prep:ok"})), "must end in :succeeded"
    )


@pytest.mark.parametrize("deleted", [False, True])
async def test_an_array_is_a_predecessor_as_a_whole(space, deleted):
    await team(space, 2)
    task = queued("") | {"metadata": {}}
    array = manifest(
        "gangline.dev/v1", "JobArray", "sweep", {"indexes": "0-1", "template": task}, queue="team"
    )
    array, job = await space.apply(array), await space.apply(after("report", "sweep"))
    first, second = await space.running(None, 2)
    await space.end_pod(first)
    await space.cluster.settle()
    await space.waits(job, "It waits for sweep to succeed.")
    if deleted:
        await space.delete(job)
    await space.end_pod(second)
    if deleted:
        await space.status(array, lambda status: status["state"] == "Succeeded")
        await space.delete(array)
        job = await space.apply(after("report-again", "sweep"))
    await space.running(job, 1)
