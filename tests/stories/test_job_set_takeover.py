"""Moving in on JobSets, TrainJobs and MPIJobs that their own controllers have started, or still run."""

import asyncio

import pytest

from gangline.kinds.builtin.table import JOB_SET
from gangline.lifecycle.record import Record
from gangline.model.objects import Meta, read
from gangline.model.resources import SECRET
from gangline.queues.api import WORKLOAD
from tests.builders import (
    GPU,
    default_queue,
    flavor,
    manifest,
    needs_reference,
    priorities,
    queue,
    table,
    template,
    upstream_crds,
)
from tests.kinds.appwrapper.wrapping import deployment, newer, phase
from tests.kinds.jobset.sets import LABEL, ended, entry, finish, job_set, jobs, up
from tests.kinds.mpi.jobs import mpi_job, started
from tests.kinds.trainer.jobs import stock, train_job
from tests.space import eventually, is_ready, uids
from tests.stories.nodes import node_of
from tests.stories.predecessors import kueue_admits, owned_by, their_operator, their_pod
from tests.stories.sharing import job_of, start

pytestmark = needs_reference
ACTIVE = {
    "replicatedJobsStatus": [
        {"name": "node", "ready": 1, "active": 1, "succeeded": 0, "failed": 0, "suspended": 0}
    ]
}


@pytest.fixture
def crds():
    return upstream_crds("jobset", "trainer", "mpi", "kuberay", "kueue", "appwrapper")


async def their_jobs(space, stored, restarts=0):
    """As JobSet's controller makes them."""
    for each in stored["spec"]["replicatedJobs"]:
        name, labels = (
            f"{stored['metadata']['name']}-{each['name']}-0",
            {LABEL + "restart-attempt": str(restarts)},
        )
        await space.apply(
            owned_by(stored, manifest("batch/v1", "Job", name, each["template"]["spec"], labels))
        )
    await space.patch(
        stored,
        {"status": ACTIVE | {"restarts": restarts, "restartsCountTowardsMax": restarts}},
        subresource="status",
    )


async def their_mpi_job(space, job):
    """As the MPI operator leaves it. Returns its workers."""
    told = {"operator-name": "mpi-operator", "job-name": "j", "job-role": "worker"}
    labels = {f"training.kubeflow.org/{key}": value for key, value in told.items()}
    workers = [await their_pod(space, job, f"j-worker-{index}", labels, 1) for index in range(2)]
    for each in (
        manifest("batch/v1", "Job", "j-launcher", {"template": template(restartPolicy="OnFailure")}),
        manifest("v1", "Service", "j", {"clusterIP": "None"}),
        manifest("v1", "ConfigMap", "j-config", data={"hostfile": ""}),
        manifest("v1", "Secret", "j-ssh", data={"ssh-privatekey": "a2V5"}),
    ):
        await space.apply(owned_by(job, each))
    return workers


def tenants_job(owner, name, pods):
    spec = entry(pods=pods, gpus=1)["template"]["spec"]
    return owned_by(owner, manifest("batch/v1", "Job", name, spec, {LABEL + "restart-attempt": "0"}))


async def gpus_counted(space):
    records = (Record.of(read(each["metadata"], Meta)) for each in await space.list(WORKLOAD))
    return sum(each.held().get(GPU, 0) for each in records)


async def test_a_job_set_is_adopted_as_it_runs_counted_once_and_keeps_its_count_of_restarts(space):
    await space.cluster.controller.kill()
    await space.nodes(gpus=4)
    await space.apply(flavor(), *default_queue("team", 3))
    job = await space.apply(job_set("j", entry("node", 2, gpus=1), restarts=2))
    await their_jobs(space, job, restarts=1)
    pods = await space.running(None, 2)
    await space.cluster.controller.start()
    await space.cluster.falls_quiet()
    assert (uids(await space.pods()), len(await space.list(WORKLOAD))) == (uids(pods), 1)
    await space.waits(await space.apply(job_of("next", 2, queue=None)), "which has 1 left")

    await space.end_pod(pods[0], 1)
    await space.end_pod((await up(space, job, 2, restarts=2))[0], 1)
    assert (await ended(space, job, "Failed"))["reason"] == "ReachedMaxRestarts"


async def test_an_adopted_job_set_is_preempted_and_then_placed_like_any_other(space):
    await space.cluster.controller.kill()
    await space.nodes(gpus=2)
    await space.apply(
        flavor(), *queue("team", 2, preemption={"withinClusterQueue": "LowerPriority"}), *priorities(high=9)
    )
    job = await space.apply(job_set("j", entry("node", 2, gpus=1), queue="team"))
    await their_jobs(space, job)
    await kueue_admits(space, job, node=2)
    await space.running(None, 2)
    await space.cluster.controller.start()
    await space.delete(await start(space, "urgent", 2, priority="high"))
    await up(space, job, 2)


async def test_the_later_pods_of_an_adopted_job_are_counted_once_where_they_run(space):
    await space.cluster.controller.kill()
    await space.nodes(3, gpus=1)
    await space.apply(flavor(), *default_queue("team", 2))
    job = await space.apply(job_set("j", entry("node", 2, gpus=1, job={"completions": 9, "backoffLimit": 3})))
    await their_jobs(space, job)
    await space.running(None, 2)
    await space.cluster.controller.start()
    done, drained = await space.running(job, 2)
    await space.end_pod(done)
    await space.evict(drained)
    await asyncio.sleep(3600)
    pods, record = [e for e in await space.pods(job) if is_ready(e)], await space.record(job)
    assert sorted(each.node for each in record.slots()) == sorted(map(node_of, pods))
    assert (len(pods), record.attempt.number, len(await space.list(WORKLOAD))) == (2, 1, 1)


async def test_a_tenants_own_job_gains_a_job_set_no_grant(space):
    await space.cluster.controller.kill()
    await space.nodes(gpus=4)
    await space.apply(flavor(), *queue("team", 1))
    job = await space.apply(job_set("j", entry(pods=2, gpus=1), queue="team"))
    await space.apply(owned_by(job, manifest("batch/v1", "Job", "j-workers-0", entry()["template"]["spec"])))
    await space.cluster.controller.start()
    await space.waits(job, "allows at most 1")


async def test_nor_does_one_that_is_made_while_the_job_set_is_invalid(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 1))
    job = await space.apply(job_set("j", entry(pods=8, gpus=1), queue="team"))
    await space.waits(job, "allows at most 1")
    await space.patch(job, {"spec": {"coordinator": {"replicatedJob": "none"}}})
    await space.waits(job, "there is no entry none")
    await space.apply(tenants_job(job, "j-workers-0", 8))
    await space.cluster.falls_quiet()
    await space.patch(job, {"spec": {"coordinator": None}})
    await space.waits(job, "allows at most 1")
    await space.running(None, 0)


async def test_a_tenants_job_under_an_adopted_one_is_counted_by_itself(space):
    await space.cluster.controller.kill()
    await space.nodes(gpus=8)
    await space.apply(flavor(), *default_queue("team", 2))
    job = await space.apply(mpi_job(gpus=1))
    await their_mpi_job(space, job)
    launcher, *_ = await space.running(None, 3)
    await space.cluster.controller.start()
    await space.status(job, lambda status: status["is"]["Running"])
    await space.end_pod(launcher)
    await ended(space, job, "Succeeded")
    await space.apply(tenants_job(job, "mine", 6))
    await asyncio.sleep(60)
    assert await gpus_counted(space) == len([each for each in await space.pods() if is_ready(each)]) >= 6


async def test_a_train_job_is_adopted_with_its_job_set_although_its_runtime_is_gone(space):
    await space.cluster.controller.kill()
    await space.nodes(gpus=2)
    job = await space.apply(train_job(gpus=1))
    await their_jobs(space, await space.apply(owned_by(job, job_set("j", entry("node", 2, gpus=1)))))
    pods = await space.running(None, 2)
    await space.cluster.controller.start()
    await space.status(job, lambda status: status["jobsStatus"][0]["ready"] and "conditions" not in status)
    await space.cluster.falls_quiet()
    assert (uids(await space.pods()), (await space.record(job)).held()[GPU]) == (uids(pods), 2)
    await finish(space, pods)
    await ended(space, job, "Complete")


async def test_an_mpi_job_is_adopted_with_its_key_and_then_looked_after(space):
    await space.cluster.controller.kill()
    await space.nodes(gpus=2)
    job = await space.apply(mpi_job(gpus=1))
    workers = await their_mpi_job(space, job)
    pods = await space.running(None, 3)
    await space.cluster.controller.start()
    await space.status(job, lambda status: status["is"]["Running"])
    await space.cluster.falls_quiet()
    assert uids(await space.pods()) == uids(pods)

    await space.evict(workers[0])
    for each in pods:
        await space.gone(each)
    await started(space, job)
    assert [each["data"] for each in await space.list(SECRET)] == [{"ssh-privatekey": "a2V5"}]


@table(
    "name, image, left",
    {
        "JobSet's": ("manager", "example.com/jobset/jobset:v0.12.0", {"JobSet", "TrainJob"}),
        "Trainer": ("kubeflow-trainer-controller-manager", "any", {"TrainJob"}),
        "MPI's": ("operator", "mpioperator/mpi-operator:0.8.2", {"MPIJob"}),
    },
)
async def test_a_kind_is_left_to_its_own_controller_while_that_runs(space, name, image, left):
    await space.nodes()
    await space.apply(stock("torch"))
    await their_operator(space, name, image)
    await space.cluster.controller.start()
    made = [await space.apply(each) for each in (job_set("set", entry()), train_job("train"), mpi_job("mpi"))]
    await space.cluster.falls_quiet()
    assert {each["kind"] for each in made if await space.get(each) == each} == left


async def test_a_rival_is_known_by_its_rights_wherever_it_has_them_and_not_by_its_name_alone(space):
    await space.nodes()
    other = await space.neighbor()
    await other.apply(deployment("my-jobset-operator-demo"))
    await their_operator(other, "mpi-operator", watching=space)
    theirs = await space.apply(mpi_job("mpi", policy={"suspend": True}))
    await space.cluster.controller.start()
    await up(space, await space.apply(job_set("j", entry())), 1)
    assert "Leaving MPIJob to" in space.cluster.controller.logged
    await space.patch(theirs, {"spec": {"runPolicy": {"suspend": False}}})
    await space.cluster.falls_quiet()
    assert not await space.pods(theirs)


async def test_a_wrapped_job_set_of_another_controller_runs_on_when_that_is_stopped(space):
    await space.nodes(gpus=2)
    theirs = await their_operator(space, "jobset-controller-manager")
    await space.cluster.controller.start()
    wrapper = await space.apply(newer("w", job_set("j", entry("node", 2, gpus=1))))
    [stored] = await eventually(lambda: space.list(JOB_SET))
    await asyncio.sleep(10)
    assert not await jobs(space)
    await their_jobs(space, stored)
    pods = await space.running(wrapper, 2)

    await space.delete(theirs)
    await space.cluster.controller.start()
    await space.cluster.falls_quiet()
    assert uids(await space.running(wrapper, 2)) == uids(pods)
    await finish(space, pods)
    await space.status(wrapper, phase("Succeeded"))
