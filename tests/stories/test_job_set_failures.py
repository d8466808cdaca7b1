"""What a JobSet does when its Jobs fail, and when pods are taken from it."""

import asyncio
import time

from tests.builders import flavor, queue, table
from tests.kinds.appwrapper.wrapping import newer
from tests.kinds.jobset.sets import ended, entry, finish, job_set, jobs, up
from tests.kinds.training.driving import crash, set_main
from tests.space import uids
from tests.stories.nodes import afflict, node_of
from tests.stories.sharing import job_of
from tests.virtual.node_faults import DEAD, REJECTS


async def restarts(space, job):
    status = (await space.get(job))["status"]
    return status["restarts"], status.get("restartsCountTowardsMax", 0)


async def test_with_no_policy_a_failed_job_fails_it_with_the_pods_own_error(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry("driver"), entry(pods=2)))
    driver, *workers = await up(space, job, 3)
    await space.end_pod(workers[0], 3, message="ValueError: no such shard")
    said = await ended(space, job, "Failed")
    assert said["reason"] == "FailedJobs"
    assert "exit code 3 (Error), as rank " in said["message"]
    assert said["message"].endswith("ValueError: no such shard")
    await space.gone(driver)
    assert list(await jobs(space)) == ["j-workers-0"]


async def test_a_restart_keeps_its_room_avoids_the_node_and_counts_until_the_limit(space):
    await space.nodes(3, gpus=1)
    await space.apply(flavor(), *queue("team", 2))
    job = await space.apply(
        job_set("j", entry("driver"), entry(replicas=2, gpus=1), restarts=1, queue="team")
    )
    _, culprit, _ = await up(space, job, 3)
    waiting = await space.apply(job_of("waiting", 1))
    await space.waits(waiting, "quota")
    await space.end_pod(culprit, 1, message="first")

    pods = await up(space, job, 3, restarts=1)
    assert node_of(culprit) not in map(node_of, pods[1:])
    status = await space.status(job, lambda status: not status["is"]["RestartingJobSet"])
    assert status["said"]["FirstFailure"]["message"].endswith("first")
    record = await space.record(job)
    assert (record.attempt.number, record.try_number, await restarts(space, job)) == (1, 2, (1, 1))
    assert not (await space.record(waiting)).attempt.number

    await space.end_pod(pods[0], 1, message="second")
    said = await ended(space, job, "Failed")
    assert (said["reason"], said["message"][-6:]) == ("ReachedMaxRestarts", "second")
    await space.running(waiting, 2)


async def test_a_restart_runs_what_had_succeeded_again_and_starts_whole(space):
    await space.nodes(gpus=2)
    job = await space.apply(job_set("j", entry(replicas=2, gpus=1), restarts=1))
    first, second = await up(space, job, 2)
    await space.end_pod(first)
    between = await space.apply(job_of("between", 1, queue=None))
    await space.running(between, 2)
    await space.end_pod(second, 1)
    await space.waits(job, "needs 2 pods")
    assert (await jobs(space), (await space.record(job)).grant) == ({}, None)
    await space.delete(between)
    await finish(space, await up(space, job, 2, restarts=1))
    await ended(space, job, "Completed")
    assert [each.nodes for each in (await space.record(job)).tries] == [(node_of(first),)] * 2


@table(
    "rule, outcome",
    {
        "its target": ({"action": "FailJobSet", "targetReplicatedJobs": ["driver"]}, None),
        "another target": ({"action": "FailJobSet", "targetReplicatedJobs": ["workers"]}, (1, 1)),
        "its reason": (
            {"action": "RestartJobSetAndIgnoreMaxRestarts", "onJobFailureReasons": ["BackoffLimitExceeded"]},
            (1, 0),
        ),
        "another reason": ({"action": "FailJobSet", "onJobFailureReasons": ["DeadlineExceeded"]}, (1, 1)),
        "its message": ({"action": "FailJobSet", "onJobFailureMessagePatterns": ["x", "back.ff"]}, None),
        "a pattern that would hang `re`": (
            {"action": "FailJobSet", "onJobFailureMessagePatterns": ["^(.*)*(.*)*(.*)*!$"]},
            (1, 1),
        ),
    },
)
async def test_the_first_rule_that_matches_applies(space, rule, outcome):
    await space.nodes()
    job = await space.apply(job_set("j", entry("driver"), entry(), restarts=3, rules=[rule]))
    await space.end_pod((await up(space, job, 2))[0], 1)
    if outcome:
        await up(space, job, 2, restarts=1)
        assert await restarts(space, job) == outcome
    else:
        assert (await ended(space, job, "Failed"))["reason"] == "FailJobSetFailurePolicyAction"


async def test_a_container_that_crashes_in_place_is_told_although_its_pod_is_deleted(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry(pods=2, restartPolicy=None)))
    await crash(space, (await up(space, job, 2))[1], 1)
    assert (await ended(space, job, "Failed"))["message"].endswith("crash 1")


async def test_a_jobs_deadline_is_its_own_failure(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry(job={"activeDeadlineSeconds": 20})))
    assert "DeadlineExceeded" in (await ended(space, job, "Failed"))["message"]


async def test_an_evicted_and_then_a_deleted_pod_restart_it_at_no_cost(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry("driver"), entry(pods=2)))
    await space.evict((await up(space, job, 3))[1])
    await space.delete((await up(space, job, 3, restarts=1))[0])
    await up(space, job, 3, restarts=2)
    assert await restarts(space, job) == (2, 0)


async def test_a_peer_that_fails_before_a_dead_node_is_marked_costs_nothing(space):
    await space.nodes(3, gpus=1)
    job = await space.apply(job_set("j", entry(replicas=2, gpus=1)))
    lost, peer = await up(space, job, 2)
    afflict(space, node_of(lost), DEAD)
    await space.end_pod(peer, 1, message="Connection closed by peer")
    await asyncio.sleep(100)
    assert node_of(lost) not in map(node_of, await up(space, job, 2, restarts=1))
    assert await restarts(space, job) == (1, 0)
    assert node_of(peer) not in [each.node for each in (await space.record(job)).node_faults]


async def test_a_node_that_rejects_a_pod_costs_nothing(space):
    [bad] = await space.nodes(gpus=1)
    await space.nodes(gpus=2)
    afflict(space, bad, REJECTS)
    job = await space.apply(job_set("j", entry(gpus=1)))
    assert node_of((await up(space, job, 1, restarts=1))[0]) != bad
    assert await restarts(space, job) == (1, 0)


async def test_a_job_with_retries_of_its_own_replaces_a_lost_pod_alone(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry(pods=2, job={"backoffLimit": 1})))
    lost, other = await up(space, job, 2)
    await space.evict(lost)
    await space.gone(lost)
    assert uids([other]) < uids(await up(space, job, 2))


async def test_a_failure_while_no_controller_ran_counts_once(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry("driver"), entry(), restarts=2))
    pods = await up(space, job, 2)
    await space.cluster.controller.kill()
    for each in pods:
        await space.end_pod(each, 1)
    await asyncio.sleep(300)
    await space.cluster.controller.start()
    await up(space, job, 2, restarts=1)
    assert await restarts(space, job) == (1, 1)


async def test_one_that_has_ended_never_runs_again_although_its_workload_is_deleted(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry("driver"), entry()))
    await space.end_pod((await up(space, job, 2))[0], 1)
    await ended(space, job, "Failed")
    await space.delete(await space.workload(job))
    await space.cluster.falls_quiet()
    assert (list(await jobs(space)), (await space.record(job)).outcome.succeeded) == (["j-driver-0"], False)


async def test_restarts_that_queue_again_have_pauses_too(space):
    await space.nodes()
    entries = entry("prepare"), entry(after={"prepare": "Complete"})
    job = await space.apply(job_set("j", *entries, restarts=9))
    for number in range(7):
        await finish(space, await up(space, job, 1, number, "prepare"))
        await space.end_pod((await up(space, job, 1, number, "workers"))[0], 1)
    await asyncio.sleep(60)
    assert (await jobs(space), (await space.record(job)).grant) == ({}, None)
    await up(space, job, 1, 7)


async def test_a_container_that_was_restarted_has_failed_whatever_its_code(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry(restartPolicy=None, job={"backoffLimit": 2})))
    [pod] = await up(space, job, 1)
    await set_main(
        space, pod, restartCount=2, lastState={"terminated": {"exitCode": 0, "reason": "Completed"}}
    )
    assert "exit code 0" in (await ended(space, job, "Failed"))["message"]


async def test_a_job_that_fails_again_and_again_without_a_trace_restarts_ever_more_slowly(space):
    await space.nodes()
    job, began = await space.apply(job_set("j", entry())), time.time()
    for number in range(8):
        await space.delete((await up(space, job, 1, number))[0])
    assert time.time() - began >= sum(2**number for number in range(7))


async def test_a_failure_that_a_job_got_over_long_ago_explains_no_later_one(space):
    await space.nodes()
    job = await space.apply(job_set("j", entry("patient", job={"backoffLimit": 3}), entry()))
    for number in range(2):
        patient, worker = await up(space, job, 2, number)
        await space.end_pod(patient, 1, message="a hiccup")
        await asyncio.sleep(3600)
        await (space.end_pod(worker, 9, message="the real error") if number else space.delete(worker))
    assert (await ended(space, job, "Failed"))["message"].endswith("the real error")


async def test_a_wrapper_lets_its_job_set_pause_between_restarts(space):
    await space.nodes()
    wrapper = await space.apply(newer("w", job_set("j", entry(), restarts=20), settings={"retryLimit": "0"}))
    for number in range(9):
        await space.end_pod((await up(space, wrapper, 1, number))[0], 1)
        await asyncio.sleep(2**number)
    await up(space, wrapper, 1, 9)


async def test_a_dead_node_costs_a_wrapped_job_set_none_of_the_wrappers_retries(space):
    await space.nodes(3, gpus=1)
    wrapper = await space.apply(
        newer("w", job_set("j", entry(replicas=2, gpus=1)), settings={"retryLimit": "0"})
    )
    lost, peer = await up(space, wrapper, 2)
    afflict(space, node_of(lost), DEAD)
    await space.end_pod(peer, 1)
    await asyncio.sleep(900)
    await up(space, wrapper, 2, 1)
