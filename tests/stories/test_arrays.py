"""Arrays, and choosing among many jobs."""

import asyncio

import pytest

from gangline import Command, GanglineError
from gangline.client.locating import locate
from gangline.client.overview import overview
from gangline.client.selecting import Selection, selected_jobs, selected_rows
from gangline.client.steering import move, suspend
from gangline.controller._world import CachedWorld
from gangline.model.resources import JOB
from tests.builders import KUEUE, flavor, manifest, queue, ray_cluster
from tests.kinds.training.jobs import variables
from tests.space import eventually, eventually_passes, is_ready, names

USER = "gangline.dev/user"


def array(indexes, name="a", **options):
    return Command("true", name=name, array=indexes, working_dir=None, **options).manifests()[-1]


async def running(space, *indexes):
    """The pods, once just those tasks run."""

    async def just_those():
        pods = {int(variables(each)["GANGLINE_INDEX"]): each for each in await space.pods() if is_ready(each)}
        assert sorted(pods) == list(indexes)
        return [pods]

    return (await eventually(just_those))[0]


async def finish(space, job):
    """Lets every task succeed."""
    while (await space.get(job)).get("status", {}).get("state") not in ("Succeeded", "Failed"):
        for pod in filter(is_ready, await space.pods()):
            await space.end_pod(pod)
        await asyncio.sleep(1)
    return (await space.get(job))["status"]


async def test_tasks_run_a_few_at_a_time_and_one_that_fails_stops_no_other(space):
    await space.nodes()
    job = await space.apply(array("0-2,7,9%2"))
    await space.end_pod((await running(space, 0, 1))[1], 3, message="diverged")
    await space.cluster.controller.start()
    await space.end_pod((await running(space, 0, 2))[0])
    await running(space, 2, 7)
    status = await finish(space, job)
    assert (status["state"], status["succeeded"], status["failed"]) == ("Failed", 4, "1")
    assert status["firstFailure"].startswith("Task 1 failed.")
    assert status["firstFailure"].endswith("diverged")
    assert names(await space.list(JOB)) == ["a-0", "a-1", "a-2", "a-7", "a-9"]


async def test_each_task_queues_by_itself_and_the_array_is_one_line(space):
    await space.nodes(gpus=8, cpus=64, memory="256Gi")
    await space.apply(flavor(), *queue("team", 2), *queue("other", 1))
    job = await space.apply(array("0-99", gpus=1, queue="team", labels={"sweep": "lr"}))
    await running(space, 0, 1)
    await space.status(job, lambda status: (status["running"], status["created"]) == (2, 18))
    [row] = await selected_rows(space.api, "", Selection(), (await overview(space.api, None)).jobs)
    assert (row.name, row.state, row.queue, row.resources["nvidia.com/gpu"]) == ("a", "Running", "team", "2")
    assert row.tasks == {"running": 2, "waiting": 98, "succeeded": 0, "failed": 0}
    assert len(await space.list(JOB, "sweep=lr")) == 18
    await move(space.api, await locate(space.api, space.name, "a"), "other")
    await running(space, 0, 1, 2)


async def test_a_suspended_array_frees_its_room_and_goes_on_where_it_was(space):
    await space.nodes()
    job = await space.apply(array("0-3%2", workers=2, cpus=0.1, memory="1Gi"))
    await space.end_pod(
        next(each for each in await space.running(None, 4) if "a-0-master" in str(names([each])))
    )
    await space.status(job, lambda status: status["active"] == "1-2")
    await suspend(space.api, await locate(space.api, space.name, "a"), True)
    await running(space)
    await space.status(job, lambda status: status["state"] == "Suspended" and status["suspended"])
    await suspend(space.api, await locate(space.api, space.name, "a"), False)
    await running(space, 1, 2)
    assert (await finish(space, job))["succeeded"] == 4


async def test_a_task_that_is_deleted_is_not_made_again(space):
    await space.nodes()
    job = await space.apply(array("0-2%1"))
    await space.end_pod((await running(space, 0))[0])
    await running(space, 1)
    for task in await space.list(JOB):
        await space.delete(task)
    await running(space, 2)
    status = await finish(space, job)
    assert (status["succeeded"], status["failed"], names(await space.list(JOB))) == (2, "1", ["a-2"])


@pytest.mark.parametrize(("ending", "counts"), [("Complete", (2, None)), ("Failed", (1, "0"))])
async def test_a_task_that_its_ttl_deletes_as_it_ends_counts_by_its_end(space, ending, counts):
    await space.nodes()
    job, server = await space.apply(array("0-1%1")), space.cluster.server
    await running(space, 0)
    await space.cluster.settle()
    server.set_status(JOB, space.name, "a-0", {"conditions": [{"type": ending, "status": "True"}]})
    server.delete(JOB, space.name, "a-0")
    await running(space, 1)
    status = await finish(space, job)
    assert (status["succeeded"], status.get("failed")) == counts


async def test_an_earlier_arrays_success_does_not_stand_for_a_task_that_is_deleted(space):
    await space.nodes()
    await finish(space, earlier := await space.apply(array("0")))
    [task] = await space.list(JOB)
    await space.delete(earlier)
    await space.gone(task)
    job = await space.apply(array("0"))
    await running(space, 0)
    await space.delete(*await space.list(JOB))
    assert (await space.status(job, lambda status: status["state"] == "Failed"))["failed"] == "0"


async def test_a_task_that_is_out_of_time_has_failed_and_stops_no_other(space):
    await space.nodes()
    job = await space.apply(array("0-1%1", labels={f"{KUEUE}/max-exec-time-seconds": "60"}))
    await running(space, 0)
    await asyncio.sleep(60)
    await running(space, 1)
    status = await finish(space, job)
    assert (status["state"], status["succeeded"], status["failed"]) == ("Failed", 1, "0")
    assert status["firstFailure"] == "Task 0 failed. It ran for its maximum execution time of 60 s."


async def test_a_template_can_neither_pass_the_queue_nor_name_another_user(space):
    await space.nodes()
    await space.apply(flavor(), *queue("team", 0))
    job = array("0", gpus=1, queue="team")
    job["metadata"]["annotations"] = {USER: "author"}
    job["spec"]["template"]["spec"]["suspend"] = False
    job["spec"]["template"]["metadata"]["annotations"] = {USER: "another"}
    await space.status(await space.apply(job), lambda status: status["hopeless"])
    [task] = await space.list(JOB)
    assert ((await space.record(task)).user, await space.pods()) == ("author", [])


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"indexes": "0..9"}, "spec.indexes: '0..9' is no index"),
        ({"template": ray_cluster("x")}, "spec.template.kind: a task must be one of"),
        (
            {"template": manifest("batch/v1", "Job", "x", {"template": {"spec": {"containers": 3}}})},
            "containers",
        ),
    ],
)
async def test_a_mistake_is_named_in_its_status(space, change, problem):
    job = array("0")
    job["spec"] |= change
    await space.status(await space.apply(job), lambda status: problem in status["message"])


async def test_a_name_that_is_taken_is_told_and_passes_when_it_is_free(space):
    await space.nodes()
    [other] = Command("true", name="a-0", working_dir=None, queue="none").manifests()
    await space.apply(other)
    job = await space.apply(array("0-1"))
    await space.status(job, lambda status: "Job a-0 already exists" in status["message"])
    await space.delete(other)
    assert (await finish(space, job))["succeeded"] == 2


async def test_a_task_of_a_long_array_costs_no_more_reads_than_one_of_a_short_one(space, monkeypatch):
    await space.nodes(cpus=4)
    reads, get = [], CachedWorld.get
    monkeypatch.setattr(CachedWorld, "get", lambda *given: reads.append(0) or get(*given))
    costs = []
    for size in (40, 160):
        reads.clear()
        await finish(space, await space.apply(array(f"1-{size}%4", f"a{size}")))
        costs.append(len(reads) / size)
    assert costs[1] < 1.1 * costs[0]


async def test_jobs_are_chosen_by_pattern_label_user_queue_and_state(space):
    await space.nodes(cpus=64)
    await space.apply(flavor(), *queue("team", 1))
    neighbor = await space.neighbor()
    await neighbor.apply(ray_cluster("lr-9"))
    await space.apply(
        ray_cluster("lr-1", labels={"sweep": "lr"}, annotations={USER: "a"}),
        ray_cluster("lr-2", labels={"sweep": "lr"}, queue="team"),
        ray_cluster("idle", spec={"suspend": True}),
        array("0-1", "lr"),
    )

    async def chosen(*patterns, namespace=space.name, **filters):
        found = await selected_jobs(space.api, namespace, Selection(patterns, **filters))
        return sorted(str(job) for job, _ in found)

    async def settled():
        assert await chosen(states=["running"]) == ["jobarray/lr", "raycluster/lr-1", "raycluster/lr-2"]

    await eventually_passes(settled)
    assert await chosen("lr*") == await chosen(states=["Running,failed"])
    assert await chosen("job/lr-*") == ["job/lr-0", "job/lr-1"]
    assert await chosen(selector="sweep=lr") == ["raycluster/lr-1", "raycluster/lr-2"]
    assert await chosen(selector="sweep=lr", queue="team") == ["raycluster/lr-2"]
    assert await chosen(user="a") == ["raycluster/lr-1"]
    assert await chosen(f"{neighbor.name}/lr-*") == await chosen("*9", namespace="") == ["raycluster/lr-9"]
    for namespace, name in (("", "lr-9"), (space.name, f"{neighbor.name}/raycluster/lr-9")):
        assert (await locate(space.api, namespace, name)).object.metadata.namespace == neighbor.name
    with pytest.raises(GanglineError, match="did you mean running"):
        await chosen(states=["runing"])
