"""Several people in one queue, and what an administrator may say of them."""

import asyncio

import pytest

from gangline.client.locating import locate
from gangline.client.overview import overview
from gangline.client.steering import move, set_priority
from gangline.model.errors import GanglineError
from gangline.model.objects import Object, read
from gangline.queues.api import LOCAL_QUEUE, WORKLOAD
from gangline.queues.lines import Line
from gangline.queues.policy import USER
from tests.builders import GPU, flavor, manifest, priorities, queue, queue_policy
from tests.kinds.training.jobs import elastic, pytorch
from tests.space import eventually_passes

PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}}


def job_by(user, name, gpus=1, priority=None, queue="team", **pod):
    metadata = {"queue": queue, "priority": priority, "annotations": {USER: user}}
    return pytorch(name, 0, pod={"gpus": gpus, **pod}, metadata=metadata)


async def team(space, quota, terms=(), **policy):
    await space.nodes(gpus=16, cpus=64)
    await space.apply(
        flavor(), *priorities(low=1, high=9, top=99), *queue("team", quota, **PREEMPTS, **dict(terms))
    )
    return await space.apply(queue_policy("team", **policy))


async def line(space):
    await space.cluster.settle()
    jobs = (await overview(space.api, space.name)).jobs
    return [each.name for each in jobs if each.place]


async def submitted(space, *jobs):
    """A second apart, so that their order is plain."""
    stored = []
    for each in jobs:
        stored.append(await space.apply(each))
        await asyncio.sleep(1)
    return stored


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
async def test_the_user_who_holds_least_goes_first_within_a_priority(space, strategy):
    policy = await team(space, 2, {"queueingStrategy": strategy})
    bulk = await submitted(space, *(job_by("bulk", f"b{number}") for number in range(6)))
    late = await submitted(space, job_by("late", "l0"), job_by("late", "l1"), job_by("late", "l2"))
    assert await line(space) == ["b2", "b3", "b4", "b5", "l0", "l1", "l2"]
    await space.patch(policy, {"spec": {"fairBetweenUsers": True}})
    assert await line(space) == ["l0", "l1", "b2", "l2", "b3", "b4", "b5"]
    await asyncio.sleep(2 * 3600)  # By now room is held, and not for the oldest.
    await space.delete(bulk[0])
    await space.running(late[0], 1)
    await space.delete(bulk[1])
    await space.running(bulk[2], 1)


async def test_room_that_comes_at_once_is_dealt_between_users(space):
    await team(space, 0, fairBetweenUsers=True)
    await submitted(space, *(job_by(user, f"{user}{number}") for user in "ab" for number in range(4)))
    await space.patch(larger := queue("team", 4)[0], {"spec": larger["spec"]})
    assert await line(space) == ["a2", "b2", "a3", "b3"]


async def test_a_user_holds_no_more_than_the_limit_and_holds_up_nobody(space):
    await team(space, 8, {"queueingStrategy": "StrictFIFO"}, perUser={"maxResources": {GPU: 2}})
    first, second, huge, other = await submitted(
        space, job_by("a", "first", 2), job_by("a", "second"), job_by("b", "huge", 3), job_by("b", "other")
    )
    await space.running(other, 1)
    await space.waits(second, f"lets one user hold 2 {GPU}. This job needs 1, and a holds 2.")
    assert (await space.waits(huge, "This job needs 3.")).hopeless
    await space.delete(first)
    await space.running(second, 1)


async def test_an_elastic_job_grows_only_to_its_users_limit(space):
    await team(space, 8, perUser={"maxResources": {GPU: 3}})
    job = await space.apply(elastic(least=1, workers=6, pod={"gpus": 1}, metadata={"queue": "team"}))
    await space.waits(job, "the unnamed user holds 3")
    await space.running(job, 3)


async def test_jobs_past_the_most_that_may_wait_stand_aside_and_move_up(space):
    await team(space, 1, perUser={"maxWaiting": 2})
    jobs = await submitted(space, *(job_by("a", f"a{number}") for number in range(5)), job_by("b", "b0"))
    assert await line(space) == ["a1", "a2", "b0"]
    await space.waits(jobs[3], "It waits aside, behind other jobs of a")
    await space.delete(jobs[0])
    await space.waits(jobs[3], "Needs more quota")
    assert await line(space) == ["a2", "a3", "b0"]


async def test_a_class_that_is_not_allowed_waits_and_says_which_are(space):
    policy = await team(space, 8, allowedPriorityClasses=["low", "high"])
    await space.apply(manifest("scheduling.k8s.io/v1", "PriorityClass", "node-top", value=1000))
    jobs = await submitted(
        space,
        job_by("a", "top", priority="top"),
        job_by("a", "pod", priority="low", priorityClassName="node-top"),
    )
    for job, name in zip(jobs, ("top", "node-top"), strict=True):
        await space.waits(job, f"does not allow the priority class {name}; it allows low, high.")
    await space.running(await space.apply(job_by("a", "plain")), 1)
    await space.delete(policy)
    await space.running(jobs[0], 1)


async def test_a_protected_job_is_never_preempted_and_never_borrows(space):
    policy = await team(space, 2, {"cohortName": "company"}, protectedPriorityClasses=["low"])
    await space.apply(*queue("lender", 1, cohortName="company"))
    safe, second, large = await submitted(
        space, job_by("a", "safe", 2, "low"), job_by("a", "second", 1, "low"), job_by("a", "large", 3, "low")
    )
    await space.waits(second, "A job of a protected priority class may not borrow.")
    assert (await space.waits(large, "allows at most 2")).hopeless
    await space.waits(urgent := await space.apply(job_by("b", "urgent", 2, "top")), "Needs more quota")
    await space.running(safe, 1)
    await space.patch(policy, {"spec": {"protectedPriorityClasses": None}})
    await space.running(urgent, 1)


async def test_a_policy_that_cannot_be_read_stops_its_queue_and_says_why(space):
    await team(space, 8, perUser={"maxResources": {GPU: "many"}})
    await space.waits(await space.apply(job_by("a", "j")), "QueuePolicy team: spec.perUser.maxResources")


async def test_an_administrators_priority_holds_and_counts_against_preemption(space):
    await team(space, 1)
    running, _, second = await submitted(
        space, *(job_by("a", name, priority="high") for name in ("running", "first", "second"))
    )
    await space.patch(await space.workload(running), {"spec": {"priority": 500}})
    await space.patch(await space.workload(second), {"spec": {"priority": 50}})
    await space.patch(second, {"metadata": {"labels": {"kueue.x-k8s.io/priority-class": "low"}}})
    await space.cluster.controller.start()
    assert await line(space) == ["second", "first"]
    assert (await space.record(running)).attempt.number == 1
    await set_priority(space.api, await locate(space.api, space.name, "second"), "low")
    assert await line(space) == ["first", "second"]


async def test_only_a_waiting_job_is_moved_and_only_to_what_exists(space):
    await team(space, 1)
    await space.apply(*queue("spare", 1))
    _, waiting = await submitted(space, job_by("a", "running"), job_by("a", "waiting"))
    found = [await locate(space.api, space.name, name) for name in ("running", "waiting")]
    for change, words in (
        (move(space.api, found[0], "spare"), "does not wait"),
        (move(space.api, found[1], "spar"), "did you mean spare"),
        (set_priority(space.api, found[1], "hihg"), "did you mean high"),
    ):
        with pytest.raises(GanglineError, match=words):
            await change
    await move(space.api, found[1], "spare")
    await space.running(waiting, 1)


async def test_the_user_stays_in_the_record_of_each_attempt(space):
    await team(space, 1)
    [job] = await submitted(space, job_by("a", "low"))
    await space.running(await space.apply(job_by("b", "high", priority="high")), 1)
    await space.patch(job, {"metadata": {"annotations": {USER: "b"}}})
    await space.cluster.settle()
    record = await space.record(job)
    assert [each.user for each in (record, *record.history)] == ["a", "a"]


async def test_a_long_line_that_moves_rewrites_its_local_queue_and_no_waiting_job(space):
    await team(space, 1, {"cohortName": "company"})
    await space.apply(*queue("lender", 0, cohortName="company"))
    jobs = [await space.apply(job_by("a", f"j{number:03}")) for number in range(300)]

    async def stands_at(place):
        async def stored():
            [local] = [each for each in await space.list(LOCAL_QUEUE) if each["metadata"]["name"] == "team"]
            assert Line.of(read(local, Object)).place_of(jobs[-1]["metadata"]["uid"]) == place

        await eventually_passes(stored)
        await space.cluster.falls_quiet()

    await stands_at(299)
    before, writes = await space.versions(WORKLOAD), await space.cluster.writes()
    await space.delete(jobs[0])
    await stands_at(298)
    assert len(await space.versions(WORKLOAD) - before) == 1
    assert await space.cluster.writes() - writes < 20


async def test_a_job_that_could_never_fit_takes_no_place_of_max_waiting(space):
    await team(space, 4, perUser={"maxWaiting": 1})
    _, small = await submitted(space, job_by("a", "typo", 100), job_by("a", "small"))
    await space.running(small, 1)
