"""Batch Jobs that carry a queue label, and no wrapper."""

from gangline.queues.api import WORKLOAD
from tests.builders import GPU, KUEUE, flavor, priorities, queue
from tests.kinds.appwrapper.wrapping import job
from tests.space import eventually, uids

PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}
UNLABELLED = {"metadata": {"labels": {f"{KUEUE}/queue-name": None}}}


def queued(name, pods=1, spec=(), **options):
    return job(name, pods, {"suspend": True, **dict(spec)}, queue="team", gpus=1, **options)


async def test_a_job_waits_for_room_for_all_its_pods_and_frees_it_at_its_end(space):
    await space.nodes(gpus=2)
    await space.apply(flavor(), *queue("team", 3))
    first = await space.apply(queued("first", 3))
    await space.status(first, lambda status: GPU in status["said"]["Waiting"]["message"])
    assert ((await space.get(first))["spec"]["suspend"], await space.pods()) == (True, [])
    await space.nodes(gpus=2)
    pods = await space.running(first, 3)
    assert all("metadata.name" in str(each["spec"]["affinity"]) for each in pods)
    await space.status(first, lambda status: "Waiting" not in status["is"])

    second = await space.apply(queued("second", 3))
    await space.waits(second, "quota")
    for each in pods:
        await space.end_pod(each)
    await space.running(second, 3)
    await space.status(await space.workload(first), lambda status: status["is"]["Finished"])


async def test_later_pods_take_over_the_room_of_those_that_have_ended(space):
    await space.nodes(gpus=2)
    await space.apply(flavor(), *queue("team", 2))
    many = await space.apply(queued("many", 2, {"completions": 3, "backoffLimit": 1}))
    failing, good = await space.running(many, 2)
    await space.end_pod(failing, 1)
    await space.end_pod(good)

    async def two_more():
        running = [each for each in await space.pods(many) if each["status"]["phase"] == "Running"]
        return len(running) == 2 and running

    first, last = await eventually(two_more)
    await space.end_pod(first)
    await space.running(await space.apply(queued("next")), 1)
    await space.end_pod(last)
    await space.status(many, lambda status: status["is"]["Complete"])


async def test_a_preempted_job_is_suspended_and_resumes_at_no_cost_to_its_backoff_limit(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2, **PREEMPTS), *priorities(high=9))
    victim = await space.apply(queued("victim", 2))
    before = await space.running(victim, 2)
    urgent = await space.apply(queued("urgent", priority="high"))
    [running] = await space.running(urgent, 1)
    await space.status(
        victim,
        lambda status: status["is"]["Suspended"] and "Preempted" in status["said"]["Waiting"]["message"],
    )
    await space.end_pod(running)
    after = await space.running(victim, 2)
    assert uids(after).isdisjoint(uids(before))
    for each in after:
        await space.end_pod(each)
    assert "failed" not in await space.status(victim, lambda status: status["is"]["Complete"])


async def test_a_job_is_parked_through_its_workload(space):
    await space.nodes(gpus=1)
    await space.apply(flavor(), *queue("team", 1))
    parked = await space.apply(queued("parked"))
    await space.running(parked, 1)
    workload = await space.patch(await space.workload(parked), {"spec": {"active": False}})
    await space.status(parked, lambda status: status["is"]["Suspended"] and status["is"]["Waiting"])
    await space.running(parked, 0)
    await space.patch(workload, {"spec": {"active": True}})
    await space.running(parked, 1)


async def test_an_admitted_job_gains_nothing_by_losing_its_label_or_by_growing(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 1, **PREEMPTS), *priorities(high=9))
    sly = await space.apply(queued("sly", 1, {"completions": 5}))
    await space.running(sly, 1)
    await space.patch(sly, {**UNLABELLED, "spec": {"parallelism": 2}})
    await space.waits(sly, "1 more pod waits. Needs more quota than ClusterQueue team has")
    assert sum("nodeName" in each["spec"] for each in await space.pods(sly)) == 1
    await space.running(await space.apply(queued("urgent", priority="high")), 1)


async def test_a_job_whose_parallelism_is_lowered_is_charged_for_the_pods_that_remain(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 4))
    shrinking = await space.apply(queued("shrinking", 4))
    await space.running(shrinking, 4)
    await space.patch(shrinking, {"spec": {"parallelism": 2}})
    await space.running(shrinking, 2)
    await space.running(await space.apply(queued("next", 2)), 2)


async def test_a_waiting_job_that_loses_its_label_leaves_the_queue(space):
    await space.nodes(gpus=8)
    cluster_queue, local_queue = queue("team", 0)
    await space.apply(flavor(), cluster_queue, local_queue)
    waiting = await space.apply(queued("waiting"))
    await space.status(waiting, lambda status: status["is"]["Waiting"])
    await space.patch(waiting, UNLABELLED)
    await space.running(waiting, 1)
    await space.status(cluster_queue, lambda status: not status["pendingWorkloads"])


async def test_a_job_that_has_run_before_joins_a_queue_once_it_is_suspended(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 1))
    late = await space.apply(job("late", gpus=1))
    [before] = await eventually(space.pods)
    assert not await space.list(WORKLOAD)
    await space.patch(late, {"metadata": queued("late")["metadata"], "spec": {"suspend": True}})
    await space.running(late, 1)
    await space.gone(before)
    assert "failed" not in (await space.get(late))["status"]


async def test_a_job_that_runs_past_its_deadline_is_told_what_that_was(space):
    await space.nodes(gpus=1)
    await space.apply(flavor(), *queue("team", 1))
    late = await space.apply(queued("late", spec={"activeDeadlineSeconds": 90}))
    await space.running(late, 1)
    await space.status(late, lambda status: "Failed" in status["is"], seconds=600)
    await space.cluster.settle()
    assert (await space.record(late)).outcome.message.startswith("It ran past its time limit of 1m30s")
