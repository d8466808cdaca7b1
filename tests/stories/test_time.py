"""Limits, estimates, reservations and idleness."""

import asyncio
import json
import time

import pytest

from gangline.client.files import documents_of
from gangline.client.overview import overview
from gangline.client.starts import try_out
from gangline.client.wording import explanation
from gangline.queues.forecasts import FORECAST
from gangline.queues.reservations import RESERVATION
from tests.builders import (
    GPU,
    KUEUE,
    flavor,
    group,
    manifest,
    priorities,
    queue,
    queue_policy,
    ray_job,
    reservation,
    table,
    template,
)
from tests.kinds.training.jobs import elastic, pytorch
from tests.space import eventually, uids
from tests.stories.sharing import job_of, start
from tests.stories.test_batch_jobs import PREEMPTS, queued
from tests.virtual.patches import merged

HOUR = 3600
LIMIT = f"{KUEUE}/max-exec-time-seconds"


async def team(space, gpus, policy=(), **spec):
    nodes = await space.nodes(gpus=gpus, labels={"pool": space.name})
    await space.apply(flavor(), *queue("team", gpus, **spec), queue_policy("team", **dict(policy)))
    return nodes


def limited(name, seconds, pods=1, **options):
    return queued(name, pods, {"activeDeadlineSeconds": seconds}, **options)


async def row_of(space, job):
    rows = (await overview(space.api, space.name)).jobs
    return next(each for each in rows if each.uid == job["metadata"]["uid"])


def documents_in(space, job):
    return documents_of("the job", [merged(job, {"metadata": {"namespace": space.name}})])


def variables(pod):
    return {each["name"]: each.get("value") for each in pod["spec"]["containers"][0].get("env", ())}


async def test_a_job_is_told_its_queues_limit_and_has_its_grace_period_before_it(space):
    await team(space, 1, {"defaultRunTime": "1h", "maxRunTime": "4h"})
    job = await start(space, "cluster", 1, pod=template(gpus=1, terminationGracePeriodSeconds=300))
    began, pods = (await space.record(job)).grant.at, await space.pods(job)
    assert {variables(each)["GANGLINE_DEADLINE"] for each in pods} == {str(int(began + HOUR))}
    await space.cluster.controller.start()
    await asyncio.sleep(HOUR)
    await space.waits(job, "It ran for the 1h that ClusterQueue team allows")
    assert (await space.record(job)).eviction.at - began == pytest.approx(HOUR - 300, abs=1)
    assert (await space.workload(job))["spec"]["active"] is False


async def test_a_limit_above_the_queues_waits_and_says_so_and_a_lower_one_passes_its_default(space):
    await team(space, 2, {"defaultRunTime": "10m", "maxRunTime": "4h"})
    long = await space.apply(limited("long", 5 * HOUR))
    wait = await space.waits(long, "Its time limit is 5h, and ClusterQueue team allows at most 4h.")
    assert wait.hopeless
    [pod] = await space.running(fine := await space.apply(limited("fine", HOUR)), 1)
    began = (await space.record(fine)).grant.at
    assert pod["metadata"]["annotations"]["gangline.dev/deadline"] == str(int(began + HOUR))


@table(
    "policy, told",
    {
        "no unit": ({"maxRunTime": "4"}, "spec.maxRunTime: '4' could be read in two ways"),
        "a default above the most": ({"defaultRunTime": "2d", "maxRunTime": "1d"}, "is longer than"),
    },
)
async def test_a_wrong_rule_about_time_stops_the_queue_and_is_named(space, policy, told):
    await team(space, 1, policy)
    await space.waits(await space.apply(queued("job")), told)


@table(
    "job",
    {
        "a label": job_of("job", 1, labels={LIMIT: "600"}),
        "a batch Job": limited("job", 600),
        "a PyTorchJob": pytorch("job", 0, spec={"runPolicy": {"activeDeadlineSeconds": 600}}),
        "a RayJob": ray_job("job", spec={"activeDeadlineSeconds": 600}),
    },
)
async def test_a_jobs_own_limit_counts_with_its_grace_period(space, job):
    await team(space, 1)
    job = await space.apply(job)

    async def granted():
        return (await space.record(job)).grant

    assert (await eventually(granted)).limit == 630


@pytest.mark.flags("--patience=1")
async def test_a_short_job_backfills_and_the_oldest_is_told_its_latest_start(space):
    await team(space, 2)
    await space.running(running := await space.apply(limited("running", HOUR)), 1)
    big = await space.apply(limited("big", HOUR, 2))
    await space.waits(big, "Room is held for it")
    long = await space.apply(limited("long", 2 * HOUR))
    await space.waits(long, "held for a job that is ahead")
    await space.running(await space.apply(limited("short", 600)), 1)

    async def estimated():
        row = await row_of(space, long)
        return row.start and row.start.expected and (await row_of(space, big), row)

    first, second = await eventually(estimated)
    ends = (await space.record(running)).grant.at + HOUR + 30
    assert (first.start.expected, first.start.latest) == pytest.approx((ends, ends), abs=1)
    assert (second.start.expected, second.start.latest) == (pytest.approx(ends + HOUR + 30, abs=1), None)
    said = " ".join(explanation(first))
    assert "unless a higher priority arrives. It waits for the end of job/running" in said


async def test_with_no_ground_for_an_estimate_the_job_says_so_and_like_jobs_that_end_give_one(space):
    await team(space, 1)
    jobs = [await space.apply(queued(f"job-{number}")) for number in range(4)]
    await asyncio.sleep(30)
    assert "no time limit, and too few like them" in (await row_of(space, jobs[3])).start.unknown
    for job in jobs[:2]:
        [pod] = await space.running(job, 1)
        await asyncio.sleep(600)
        await space.end_pod(pod)
    await space.running(jobs[2], 1)
    await asyncio.sleep(30)
    await space.cluster.controller.start()
    await space.api.request("DELETE", FORECAST.path(space.name))
    await asyncio.sleep(30)
    assert (await row_of(space, jobs[3])).start.expected - time.time() == pytest.approx(555, abs=20)


async def test_estimates_cost_few_writes_however_many_jobs_wait_and_none_where_none_does(space):
    def writes():
        return sum(
            each.writes and each.target.plural == "forecasts" for each in space.cluster.controller.requests
        )

    await team(space, 1)
    await space.running(await space.apply(limited("running", 9 * HOUR)), 1)
    await asyncio.sleep(60)
    assert writes() == 0
    for number in range(60):
        await space.apply(limited(f"job-{number}", HOUR))
        await asyncio.sleep(0.5)
    await asyncio.sleep(600)
    assert 0 < writes() <= 6


async def test_a_trial_tells_when_a_job_would_start_and_leaves_nothing(space):
    async def trial(job):
        job["metadata"]["namespace"] = space.name
        [found] = await try_out(space.api, documents_of("test", [job]), "someone")
        return found

    await team(space, 1)
    assert (await trial(limited("job", HOUR))).start.expected == pytest.approx(time.time(), abs=5)
    await space.running(await space.apply(limited("running", HOUR)), 1)
    later = (await trial(job_of("job", 1))).start
    assert later.expected - time.time() == pytest.approx(HOUR, abs=60)
    assert later.waits_for == [f"{space.name}/job/running"]
    assert "allows at most 1" in (await trial(queued("job", 2))).obstacle
    assert "does not exist" in (await trial(job_of("job", 1, queue="other"))).obstacle
    assert (await space.list(FORECAST), len(await space.pods())) == ([], 1)


async def test_a_job_that_ends_but_keeps_its_cluster_gives_way_once_its_limit_is_up(space):
    await team(space, 1)
    kept = await space.apply(
        ray_job("kept", group(gpus=1), queue="team", spec={"activeDeadlineSeconds": 600})
    )
    await asyncio.sleep(HOUR)
    await space.status(kept, lambda status: status["jobDeploymentStatus"] == "Failed")
    assert len(await space.pods(kept)) >= 2
    await space.running(await space.apply(queued("next")), 1, seconds=120)
    assert (await space.record(kept)).outcome


async def test_to_raise_a_limit_after_the_start_keeps_the_room_only_while_nobody_needs_it(space):
    await team(space, 1)
    await space.running(job := await space.apply(limited("greedy", 600)), 1)
    await space.patch(job, {"spec": {"activeDeadlineSeconds": 9 * HOUR}})
    waiting = await space.apply(limited("next", 600))
    await asyncio.sleep(600)
    await space.running(job, 1)
    await asyncio.sleep(100)
    await space.running(waiting, 1)


async def test_a_preemptor_waits_for_its_victims_least_run_time(space):
    await team(space, 1, {"minRunTime": "20m"}, **PREEMPTS)
    await space.apply(*priorities(high=9))
    low = await start(space, "low", 1)
    high = await space.apply(queued("high", priority="high"))
    assert (await space.waits(high, "It will preempt at")).reason == "WaitingForMinRunTime"
    await asyncio.sleep(1200)
    await space.running(high, 1)
    past = (await space.record(low)).history[0]
    assert past.ended - past.granted == pytest.approx(1200, abs=2)


async def test_maintenance_drains_its_nodes_evicts_what_is_left_at_no_cost_and_gives_them_back(space):
    await team(space, 3)
    await space.running(left := await space.apply(queued("left", spec={"backoffLimit": 0})), 1)
    window = reservation(f"{space.name}-upgrade", time.time() + HOUR, 600, {"pool": space.name})
    await space.status(await space.apply(window), lambda status: status["nodes"] == 1)
    long = await space.apply(limited("long", 2 * HOUR))
    assert (await space.waits(long, f"Reservation {space.name}-upgrade")).reason == "Reserved"
    await space.running(await space.apply(limited("short", 600)), 1)
    await space.patch(window, {"spec": {"start": reservation("", time.time(), 1)["spec"]["start"]}})
    await space.waits(left, f"It made way for Reservation {space.name}-upgrade")
    await space.running(left, 0)
    await space.delete(window)
    await space.running(left, 1)
    await space.running(long, 1)


async def test_a_reservation_begins_and_ends_by_itself_across_restarts(space):
    await team(space, 1)
    job, begins = await start(space, "job", 1), int(time.time()) + HOUR
    await space.apply(reservation("upgrade", begins, 600))
    await space.cluster.controller.start()
    await asyncio.sleep(HOUR)
    await space.waits(job, "Reservation upgrade")
    await space.cluster.controller.start()
    await asyncio.sleep(600)
    await space.running(job, 2)
    record = await space.record(job)
    assert (record.history[0].ended - begins, record.grant.at - begins) == pytest.approx((0, 600), abs=1)


async def test_an_elastic_job_only_shrinks_for_a_reservation(space):
    await space.nodes(gpus=1)
    job = await space.apply(elastic("job", 1, 2, pod={"gpus": 1}))
    first = await space.running(job, 1)
    await space.nodes(gpus=1, labels={"pool": "late"})
    await space.running(job, 2)
    await space.apply(reservation("upgrade", time.time(), 600, {"pool": "late"}))
    assert uids(await space.running(job, 1)) == uids(first)


async def test_a_reservation_of_some_gpus_picks_idle_nodes_keeps_them_and_replaces_a_dead_one(space):
    nodes = await space.nodes(3, gpus=4)
    await space.apply(flavor(), *queue("team", 12), *queue("course", 12))
    [busy] = {
        each["spec"]["nodeName"] for each in await space.running(await space.apply(queued("job", 4)), 4)
    }
    terms = {"resources": {GPU: 6}, "clusterQueues": ["course"]}
    window = await space.apply(reservation("course", time.time() + HOUR, HOUR, **terms))
    first, second = sorted(set(nodes) - {busy})
    chosen = {first: {GPU: "4"}, second: {GPU: "2"}}
    await space.status(window, lambda status: status["chosen"] == chosen)
    await space.waits(await space.apply(queued("large", 3)), "Reservation course keeps the nodes")
    await space.running(await space.apply(queued("small", 2)), 2)
    await space.cluster.controller.start()
    await space.api.request("DELETE", f"/api/v1/nodes/{first}")
    await space.status(window, lambda status: status["chosen"] == {second: {GPU: "4"}, busy: {GPU: "2"}})


@table(
    "spec, told",
    {
        "a length": ({"duration": "soon"}, "spec.duration: 'soon' is not a duration"),
        "labels": ({"nodeSelector": {"pool": "none"}}, "No node has the labels"),
        "a queue": (
            {"clusterQueues": ["taem"], "nodeSelector": {"pool": "none"}},
            "ClusterQueue taem does not",
        ),
    },
)
async def test_a_wrong_reservation_says_why_and_stops_no_job(space, spec, told):
    await team(space, 1)
    await space.apply(reservation("wrong", time.time(), 600, **spec))
    await space.running(await space.apply(queued("job")), 1)
    await space.cluster.settle()
    assert told in (await space.api.get(RESERVATION, "", "wrong", dict))["status"]["problem"]


def ray_uses(space, gpus):
    report = f"Total Usage:\n 0.0/2.0 CPU\n {gpus}/1.0 GPU\n 0B/4GiB memory\n"
    space.cluster.dashboard.answer(200, json.dumps({"data": {"clusterStatus": report}}))


async def test_an_idle_ray_cluster_is_warned_and_suspended_only_once_its_room_is_needed(space):
    await team(space, 1, {"idleTimeout": "30m"})
    ray_uses(space, 0.0)
    idle = await start(space, "idle", 1)
    await asyncio.sleep(3 * HOUR)
    assert [each["type"] for each in await space.events(idle) if each["reason"] == "Idle"] == ["Warning"]
    await space.running(idle, 2)
    await space.running(await space.apply(queued("needy")), 1, seconds=120)
    await space.waits(idle, "Its GPUs were idle, and another job needed the room.")
    assert (await space.workload(idle))["spec"]["active"] is False


@table(
    "change",
    {
        "it works again": lambda space: ray_uses(space, 1.0),
        "no data": lambda space: space.cluster.dashboard.clear(),
    },
)
async def test_a_cluster_that_is_not_known_to_be_idle_keeps_its_room(space, change):
    await team(space, 1, {"idleTimeout": "30m"})
    ray_uses(space, 0.0)
    job = await start(space, "job", 1)
    await asyncio.sleep(HOUR)
    change(space)
    await asyncio.sleep(61)
    await space.apply(queued("needy"))
    await asyncio.sleep(2 * HOUR)
    assert not (await space.record(job)).history


async def test_a_question_that_makes_no_sense_is_answered_and_holds_up_no_other(space):
    await team(space, 1)
    odd = merged(queued("odd"), {"spec": {"template": {"metadata": {"labels": ["a"]}}}})
    question = await space.apply(manifest(FORECAST.api_version, FORECAST.kind, "odd", {"jobs": [odd]}))
    [trial] = await try_out(space.api, documents_in(space, queued("sound")), "")
    assert trial.start.expected
    assert (await space.get(question))["status"]["obstacles"]["0"]


async def test_a_limit_past_the_year_9999_breaks_nobodys_explanation(space):
    await team(space, 1)
    await space.running(await space.apply(limited("endless", 10**12)), 1)
    await space.waits(job := await space.apply(queued("next")), "quota")
    await asyncio.sleep(30)
    assert "expected to start at 9999-12-31" in " ".join(explanation(await row_of(space, job)))


async def test_a_grace_period_cannot_stretch_a_queues_limit(space):
    await team(space, 1, {"maxRunTime": "10m"})
    slow = job_of("slow", 1, pod=template(gpus=1, terminationGracePeriodSeconds=HOUR))
    await space.waits(await space.apply(slow), "grace period of 1h is over half")
