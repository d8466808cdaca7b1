"""Sent jobs, when a worker or the manager falls silent or a copy disappears."""

import asyncio

import pytest

from gangline.client.history import last_called
from gangline.dispatch.state import Dispatch
from gangline.kinds.mpi.api import MPI_JOB
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.resources import POD
from tests.builders import KUEUE, table
from tests.kinds.appwrapper import wrapping
from tests.kinds.mpi.jobs import mpi_job, started
from tests.space import eventually, names
from tests.stories.dispatching import is_empty, runs_in, trainer, two_workers, why
from tests.stories.sharing import job_of, start

TIMEOUT = "--worker-lost-timeout=300"


async def test_a_job_whose_copy_is_deleted_is_sent_again(space, fleet):
    await two_workers(fleet)
    job = await space.apply(job_of("job", 8))
    await runs_in(space, job)
    await fleet.workers["west"].delete(job)
    await space.waits(job, "Its copy in cluster west has been deleted")
    await runs_in(space, job)
    assert (await space.record(job)).attempt.number == 2


@table(
    "make",
    {
        "a PyTorchJob": lambda: trainer(run={"ttlSecondsAfterFinished": 0}),
        "a JobSet": lambda: (
            (made := wrapping.job_set("job", gpus=1, queue="team"))
            | {"spec": made["spec"] | {"ttlSecondsAfterFinished": 0}}
        ),
    },
)
async def test_a_copy_that_deletes_itself_unseen_does_not_run_again(space, fleet, make):
    await two_workers(fleet)
    job = await space.apply(make())
    worker = fleet.workers[await runs_in(space, job)]
    worker.reachable.clear()
    for pod in await worker.pods():
        await worker.end_pod(pod)
    await asyncio.sleep(120)
    worker.reachable.set()
    await space.gone(job)
    await is_empty(*fleet.workers.values())
    past = await eventually(lambda: last_called(space.api, space.name, "job"))
    assert (past.spec.outcome, len(past.spec.tries)) == ("Succeeded", 1)


async def test_an_mpi_job_outlives_its_copy_as_its_ttl_is_only_its_launcher_s(space, fleet):
    worker = await fleet.add("east", 4)
    await fleet.open()
    job = await space.apply(mpi_job("job", policy={"ttlSecondsAfterFinished": 0}, metadata={"queue": "team"}))
    await runs_in(space, job)
    launcher, _ = await started(worker, await worker.get(job))
    await worker.end_pod(launcher)
    await space.status(job, lambda status: status["is"]["Succeeded"])
    await worker.delete(job)
    await is_empty(worker)
    await fleet.settle()
    assert names(await space.list(MPI_JOB)) == ["job"]


async def test_a_job_on_a_silent_worker_is_unknown_and_starts_nowhere_else(space, fleet):
    await two_workers(fleet, 4, 4)
    job = await space.apply(job_of("job", 4))
    worker = fleet.workers[await runs_in(space, job)]
    [other] = (each for each in fleet.workers.values() if each is not worker)
    pods = await worker.pods()
    worker.reachable.clear()
    await space.waits(job, "It starts nowhere else until that cluster answers")
    assert (await why(space, "job")).state == "Unknown"
    assert await runs_in(space, await space.apply(job_of("later", 1)), 5) == other.title
    await space.cluster.controller.start()
    for suspend in (True, False):
        await space.patch(job, {"spec": {"suspend": suspend}})
        await asyncio.sleep(1800)
    await space.waits(job, f"Its earlier copy may still run in cluster {worker.title}")
    assert (await worker.pods(), names(await other.list(RAY_CLUSTER))) == (pods, ["later"])
    worker.reachable.set()
    await runs_in(space, job)
    assert not Dispatch.of(await space.record(job)).overlaps


@pytest.mark.flags(TIMEOUT)
@table(
    "give_up",
    {
        "after the timeout": lambda space, job: asyncio.sleep(400),
        "at its time limit": lambda space, job: asyncio.sleep(700),
        "as it is suspended": lambda space, job: space.patch(job, {"spec": {"runPolicy": {"suspend": True}}}),
    },
)
async def test_a_job_that_has_ended_unseen_keeps_its_result_although_it_was_given_up(space, fleet, give_up):
    await two_workers(fleet)
    job = await space.apply(
        trainer(gpus=8, workers=0, metadata={"labels": {f"{KUEUE}/max-exec-time-seconds": "600"}})
    )
    west = fleet.workers[await runs_in(space, job)]
    west.reachable.clear()
    await west.end_pod(*await west.pods())
    await give_up(space, job)
    await asyncio.sleep(30)
    assert not (await space.record(job)).grant
    west.reachable.set()
    await space.status(job, lambda status: status["is"]["Succeeded"])
    await fleet.settle()
    assert (
        (await space.record(job)).attempt.number
        == (await west.record(await west.get(job))).attempt.number
        == 1
    )
    assert (await last_called(space.api, space.name, "job")).spec.outcome == "Succeeded"


async def test_a_job_whose_worker_falls_silent_while_it_starts_is_not_taken_for_late(space, fleet):
    worker = await fleet.add("east", 4)
    await fleet.open()
    worker.cluster.server.listeners.append(lambda kind, old, new: kind == POD and worker.reachable.clear())
    job = await space.apply(job_of("job", 4))
    pods = await worker.running(None, 2)
    await asyncio.sleep(1900)
    assert (await why(space, "job")).state == "Unknown"
    worker.reachable.set()
    await runs_in(space, job)
    assert await worker.pods() == pods


async def test_a_worker_that_returns_in_time_has_lost_nothing(space, fleet):
    await two_workers(fleet)
    job = await space.apply(job_of("job", 8))
    await runs_in(space, job)
    pods = await fleet.workers["west"].pods()
    fleet.workers["west"].reachable.clear()
    await space.waits(job, "has not answered since")
    fleet.workers["west"].reachable.set()
    await fleet.settle()
    await asyncio.sleep(20)
    assert (await why(space, "job")).state == "Running"
    assert await fleet.workers["west"].pods() == pods


@pytest.mark.flags(TIMEOUT)
async def test_after_the_timeout_it_runs_elsewhere_and_the_overlap_is_reported(space, fleet):
    await two_workers(fleet, 4, 4)
    job = await space.apply(job_of("job", 4))
    old = fleet.workers[await runs_in(space, job)]
    [new] = (each for each in fleet.workers.values() if each is not old)
    old.reachable.clear()
    await asyncio.sleep(290)
    await space.cluster.controller.start(TIMEOUT)
    assert not await new.pods()
    pods = await new.running(None, 2, seconds=90)
    assert "which does not answer, may still run" in (await why(space, "job")).remarks[0]
    await space.apply(job_of("next", 4))
    await asyncio.sleep(30)
    old.requests.clear()
    old.reachable.set()
    await old.gone(job_of("job", 4))
    assert next(each.method for each in old.requests if each.writes) == "DELETE"
    await fleet.settle()
    assert "has been stopped. It may have run twice from" in (await why(space, "job")).remarks[1]
    assert {"Overlap", "OverlapEnded"} <= {each["reason"] for each in await space.events(job)}
    assert await new.pods() == pods


async def test_a_worker_whose_manager_is_silent_keeps_what_runs_and_frees_what_was_only_offered(space, fleet):
    worker = await fleet.add("east", 8)
    await fleet.open()
    running = await space.apply(job_of("running", 4))
    await runs_in(space, running)
    theirs = await start(worker, "theirs", 4)
    offered = await space.apply(job_of("offered", 4))
    await space.waits(offered, "east: Needs more quota")
    pods = await worker.pods(await worker.get(running))
    await space.cluster.controller.kill()
    await worker.delete(theirs)
    local = await worker.apply(job_of("second", 4))
    await worker.running(local, 2, seconds=90)
    await worker.delete(local)
    await space.cluster.controller.start()
    await runs_in(space, offered)
    assert await worker.pods(await worker.get(running)) == pods


async def test_a_slow_worker_delays_no_other(space, fleet):
    east, _ = await two_workers(fleet, 8, 64)
    await runs_in(space, await space.apply(job_of("first", 0)))
    east.latency = 9
    jobs = [await space.apply(job_of(f"job-{number}", 1)) for number in range(20)]
    async with asyncio.timeout(8):
        assert {await runs_in(space, each) for each in jobs} == {"west"}


async def test_what_is_cancelled_while_nobody_looks_is_cleared_away(space, fleet):
    _, west = await two_workers(fleet)
    jobs = [await space.apply(job_of(name, 8)) for name in ("runs", "waits")]
    await runs_in(space, jobs[0])
    await space.cluster.controller.kill()
    for each in jobs:
        await space.delete(each)
    again = await space.apply(job_of("runs", 7))
    await space.cluster.controller.start()
    await runs_in(space, again)
    [copy] = await west.list(RAY_CLUSTER)
    assert copy["metadata"]["labels"]["gangline.dev/copy-of"] == again["metadata"]["uid"]
