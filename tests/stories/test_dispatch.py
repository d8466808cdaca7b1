"""A manager that sends its jobs to other clusters."""

import asyncio
import subprocess
import sys
from collections import Counter
from functools import partial

import pytest

from gangline.client.details import page
from gangline.client.history import last_called
from gangline.client.locating import locate
from gangline.client.output import Output, Wanted
from gangline.client.remote import look_up
from gangline.client.wording import explanation
from gangline.dispatch._copies import MOST_OFFERED
from gangline.history.api import JOB_RECORD
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.errors import GanglineError
from gangline.model.resources import CONFIG_MAP, SECRET, SERVICE
from gangline.queues.multikueue import WORKER, LookupSpec
from tests.builders import KUEUE, default_queue, group, manifest, priorities, queue, ray_job, table, template
from tests.kinds.appwrapper import wrapping
from tests.kinds.jobset.sets import entry, job_set
from tests.kinds.mpi.jobs import mpi_job
from tests.kinds.trainer.jobs import stock, train_job
from tests.space import eventually, eventually_passes, is_ready, names
from tests.stories.checks import Approver, entry_is
from tests.stories.dispatching import GATE, is_empty, runs_in, sending_to, trainer, two_workers, why
from tests.stories.sharing import WORKERS, job_of, start
from tests.stories.test_arrays import array
from tests.stories.test_quota_trees import subtree, wrapper


async def test_a_job_goes_to_the_only_cluster_where_it_starts_whole(space, fleet):
    east, west = await fleet.add("east", 4, nodes=2), await fleet.add("west", 8)
    await fleet.open()
    job = await space.apply(job_of("job", 8))
    assert await runs_in(space, job) == "west"
    await west.running(None, 2)
    await space.status(job, lambda status: status["state"] == "ready")
    status = await space.status(await space.workload(job), lambda status: status["is"]["Admitted"])
    assert (status["clusterName"], "nominatedClusterNames" in status) == ("west", False)
    await entry_is(space, job, "send", "Ready")
    await is_empty(east)
    assert not await space.pods() + await space.list(SERVICE) + await east.list(JOB_RECORD)
    assert "with 2 pods in cluster west, in queue team" in next(explanation(await why(space, "job")))
    assert len((await page(space.api, await locate(space.api, space.name, "job"))).pods) == 2

    await space.delete(job)
    await is_empty(west)
    past = await eventually(lambda: last_called(space.api, space.name, "job"))
    assert (past.spec.outcome, past.spec.cluster) == ("Cancelled", "west")


async def test_while_it_waits_it_is_told_each_cluster_s_reason_and_expected_start(space, fleet):
    _, west = await two_workers(fleet)
    await start(west, "theirs", 8, labels={f"{KUEUE}/max-exec-time-seconds": "3000"})
    job = await space.apply(job_of("job", 8))
    wait = await space.waits(job, "west: Needs more quota than ClusterQueue team has free")
    assert "east: Needs more quota than ClusterQueue team has: 8" in wait.message
    assert await space.status(job, lambda status: "west: Needs" in status["reason"])
    await asyncio.sleep(30)
    assert "In cluster west it is expected to start at" in "\n".join(explanation(await why(space, "job")))
    assert await runs_in(space, job, 3100) == "west"


KINDS_THAT_END = {
    "a PyTorchJob": (trainer, lambda status: status["is"]["Succeeded"]),
    "one that says who manages it": (
        lambda: trainer(run={"managedBy": f"{KUEUE}/multikueue"}),
        lambda status: status["is"]["Succeeded"],
    ),
    "a batch Job": (
        lambda: wrapping.job("job", gpus=1, queue="team", spec={"suspend": True}),
        lambda status: status["is"]["Complete"] and status["succeeded"] == 1,
    ),
    "a JobSet": (
        lambda: wrapping.job_set("job", gpus=1, queue="team"),
        lambda status: status["is"]["Completed"],
    ),
    "an AppWrapper": (
        lambda: wrapping.newer("job", wrapping.job("inner", gpus=1), queue="team"),
        wrapping.phase("Succeeded"),
    ),
    "a pod": (lambda: wrapping.pod("job", "team", gpus=1, **GATE), wrapping.phase("Succeeded")),
}


@table("make, has_ended", KINDS_THAT_END)
async def test_a_job_ends_on_the_manager_as_it_does_on_its_worker(space, fleet, make, has_ended):
    await two_workers(fleet)
    job = await space.apply(make())
    worker = fleet.workers[await runs_in(space, job)]
    await fleet.settle()
    assert not any(each["spec"].get("nodeName") for each in await space.pods())
    for pod in await worker.pods():
        worker.cluster.server.pod_logs[worker.name, pod["metadata"]["name"]] = "one\ntwo\n"
        await worker.end_pod(pod)
    await space.status(job, has_ended)
    record = await space.record(job)
    assert (record.outcome.succeeded, record.grant, record.attempt.number) == (True, None, 1)
    lines = []
    output = Output(space.api, Wanted(tail=1), None, lines.append, print)
    await output.so_far(await locate(space.api, space.name, "job"))
    assert lines == ["two"]
    await fleet.settle()
    assert (await last_called(space.api, space.name, "job")).spec.cluster == worker.title
    await space.delete(job)
    await is_empty(*fleet.workers.values())


@table(
    "make",
    {
        "a RayCluster": lambda: job_of("job", 1),
        "a RayJob": lambda: ray_job("job", group(gpus=1), queue="team"),
        "a TrainJob": lambda: train_job("job", gpus=1, queue="team"),
        "an MPIJob": lambda: mpi_job("job", gpus=1, metadata={"queue": "team"}),
        "a wrapped Deployment": lambda: wrapping.older("job", wrapping.deployment(gpus=1), queue="team"),
        "a wrapped RayCluster": lambda: wrapping.newer("job", job_of("inner", 1, queue=None), queue="team"),
        **{title: make for title, (make, _) in KINDS_THAT_END.items()},
    },
)
async def test_every_kind_waits_runs_and_is_suspended_without_a_needless_write(space, fleet, make):
    worker = await fleet.add("east", 4)
    await fleet.open()
    for each in (space, worker):
        await each.apply(stock("torch"))

    async def is_quiet():
        await fleet.settle()
        await asyncio.sleep(20)
        before = await fleet.writes()
        await space.cluster.controller.start()
        await asyncio.sleep(60)
        return await fleet.writes() == before

    theirs = await start(worker, "theirs", 4)
    job = await space.apply(make())
    await space.waits(job, "east: Needs more quota")
    assert await is_quiet()
    await worker.delete(theirs)
    await runs_in(space, job)
    assert await is_quiet()
    assert (await worker.record(await worker.get(job))).attempt.number == 1
    await space.patch(job, {"metadata": {"annotations": {"gangline.dev/suspend": "true"}}})
    await is_empty(worker)
    assert await is_quiet()
    assert not (await space.record(job)).outcome


async def test_an_array_s_tasks_are_each_sent(space, fleet):
    workers = await two_workers(fleet, 1, 1)
    job = await space.apply(array("0-3", gpus=1, queue="team"))
    for _ in range(2):
        await fleet.settle()
        for worker in workers:
            [pod] = filter(is_ready, await worker.pods())
            await worker.end_pod(pod)
    await space.status(job, lambda status: status["state"] == "Succeeded")


@pytest.mark.long
async def test_ten_workers_and_a_thousand_waiting_jobs_cost_no_write_and_few_copies(space, fleet):
    workers, most = [await fleet.add(f"worker-{number}", 1) for number in range(10)], Counter()

    def count(worker, resource, old, new):
        if resource == RAY_CLUSTER and not (old and new):
            copies = worker.cluster.server.all(RAY_CLUSTER)
            waiting = sum("gangline.dev/start-gate" in each["metadata"]["annotations"] for each in copies)
            most[worker.title] = max(most[worker.title], waiting)

    for each in workers:
        each.cluster.server.listeners.append(partial(count, each))
    await fleet.open()
    jobs = [await space.apply(job_of(f"job-{number:04}", 1)) for number in range(1010)]
    await space.status(queue("team", 0)[0], lambda status: status["admittedWorkloads"] == 10, 300)
    await fleet.settle()
    await asyncio.sleep(60)
    before = await fleet.writes()
    await asyncio.sleep(900)
    assert await fleet.writes() == before
    await space.waits(
        jobs[-1], f"worker-9: It is not offered there yet, since at most {MOST_OFFERED} jobs are"
    )
    await space.delete(jobs[0])
    await runs_in(space, jobs[10])
    await fleet.settle()
    print(f"{before} writes until it had settled, and {await fleet.writes() - before} for the next start")
    assert set(most.values()) == {MOST_OFFERED}


async def test_a_ray_job_s_status_and_first_failure_come_back(space, fleet):
    await two_workers(fleet)
    job = await space.apply(ray_job("job", group(gpus=8), queue="team"))
    await runs_in(space, job)
    await space.status(job, lambda status: status["jobDeploymentStatus"] == "Running")
    failing = await space.apply(trainer("failing", run={"backoffLimit": 0}))
    worker = fleet.workers[await runs_in(space, failing)]
    await worker.end_pod(
        (await worker.pods(selector="training.kubeflow.org/job-name=failing"))[0], 1, message="Boom"
    )
    await space.status(failing, lambda status: status["is"]["Failed"], 200)
    assert "Boom" in (await space.record(failing)).outcome.message


async def test_a_log_is_followed_to_its_end_and_only_from_the_job_s_own_namespace(space, fleet):
    await two_workers(fleet)
    job = await space.apply(wrapping.job("job", gpus=1, queue="team", spec={"suspend": True}))
    lines, found = [], await locate(space.api, space.name, "job")
    following = asyncio.create_task(Output(space.api, Wanted(), None, lines.append, print).to_the_end(found))
    worker = fleet.workers[await runs_in(space, job)]
    [pod] = await worker.pods()
    for text in ("a\nb", "a\nbc\n" + "x" * 600_000 + "\n"):
        worker.cluster.server.pod_logs[worker.name, pod["metadata"]["name"]] = text
        await asyncio.sleep(5)
    with pytest.raises(GanglineError, match="has no copy"):
        await look_up(space.api, (await space.neighbor()).name, LookupSpec(job["metadata"]["uid"]))
    with pytest.raises(GanglineError, match="has no pod other"):
        await look_up(space.api, space.name, LookupSpec(job["metadata"]["uid"], "other"))
    await worker.end_pod(pod)
    await following
    assert lines == ["a", "bc", "x" * 600_000]


async def test_its_files_are_copied_and_no_secret_is(space, fleet):
    await two_workers(fleet)
    name = "job-files-0123456789"
    volumes = [{"name": "a", "configMap": {"name": name}}, {"name": "b", "secret": {"secretName": "token"}}]
    await space.apply(manifest("v1", "Secret", "token"))
    job = await space.apply(job_of("job", 1, pod=template(gpus=1, volumes=volumes)))
    await space.waits(job, f"its files, in ConfigMap {name}, are missing")
    await space.apply(manifest("v1", "ConfigMap", name, data={"train.py": "pass"}))
    worker = fleet.workers[await runs_in(space, job)]
    assert [each["data"] for each in await worker.list(CONFIG_MAP)] == [{"train.py": "pass"}]
    assert "token" not in names(await worker.list(SECRET))
    await space.delete(job)
    await is_empty(worker)
    assert not await worker.list(CONFIG_MAP)


async def test_a_claim_need_exist_only_where_the_job_runs(space, fleet):
    await two_workers(fleet)
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    job = await space.apply(job_of("job", 1, pod=template(gpus=1, volumes=volumes)))
    await space.waits(job, "west: PersistentVolumeClaim data does not exist")


async def test_suspending_and_editing_reach_the_worker(space, fleet):
    await two_workers(fleet)
    job = await space.apply(job_of("job", 1))
    worker = fleet.workers[await runs_in(space, job)]
    await space.patch(job, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3}])
    await worker.running(None, 3, WORKERS)
    assert (await space.record(job)).attempt.number == 1
    await space.patch(job, {"spec": {"suspend": True}})
    await is_empty(*fleet.workers.values())
    await space.status(job, lambda status: status["state"] == "suspended")
    await space.patch(job, {"spec": {"suspend": False}})
    await fleet.workers[await runs_in(space, job)].running(None, 3, WORKERS)


async def test_only_one_cluster_preempts_for_a_job(space, fleet):
    workers = await two_workers(fleet, 4, 4, preemption={"withinClusterQueue": "LowerPriority"})
    for each in (space, *workers):
        await each.apply(*priorities(high=9))
    theirs = [await start(each, "theirs", 4) for each in workers]
    await runs_in(space, await space.apply(job_of("job", 4, priority="high")))
    await fleet.settle()
    records = [await worker.record(job) for worker, job in zip(workers, theirs, strict=True)]
    assert sorted(len(each.history) for each in records) == [0, 1]


async def test_a_job_that_is_preempted_on_its_worker_moves_to_another(space, fleet):
    await two_workers(fleet, 4, 4, preemption={"withinClusterQueue": "LowerPriority"})
    job = await space.apply(ray_job("job", group(gpus=4), queue="team"))
    first = fleet.workers[await runs_in(space, job)]
    await first.apply(*priorities(high=9))
    await start(first, "theirs", 4, priority="high")
    await space.waits(job, f"In cluster {first.title}: Preempted")
    assert await runs_in(space, job) != first.title
    assert await entry_is(space, job, "send", "Ready")


async def test_neither_an_edit_nor_a_later_stage_gets_round_the_manager_s_quota(space, fleet):
    worker = await fleet.add("east", 8)
    await fleet.open(gpus=2)
    staged = job_set("staged", entry("first"), entry(gpus=8, after={"first": "Complete"}), queue="team")
    assert (await space.waits(await space.apply(staged), "allows at most 2")).hopeless
    await runs_in(space, job := await space.apply(job_of("job", 1)))
    await space.patch(job, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 8}])
    await space.waits(job, "7 more pods wait")
    await fleet.settle()
    await worker.running(None, 1, WORKERS)


async def test_an_annotation_does_not_undo_what_an_autoscaler_has_written(space, fleet):
    worker = await fleet.add("east", 8)
    await fleet.open()
    await runs_in(space, job := await space.apply(job_of("job", 1)))
    await worker.patch(job, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 6}])
    await space.patch(job, {"metadata": {"annotations": {"note": "hello"}}})
    await fleet.settle()
    copy = await worker.get(job)
    assert (copy["metadata"]["annotations"]["note"], copy["spec"]["workerGroupSpecs"][0]["replicas"]) == (
        "hello",
        6,
    )


async def test_a_job_that_no_cluster_could_start_makes_way_on_the_manager(space, fleet):
    await fleet.add("east", 4)
    await fleet.open(gpus=8)
    huge = await space.apply(job_of("huge", 8))
    await asyncio.sleep(300)
    assert (await space.record(huge)).reserved
    await runs_in(space, await space.apply(job_of("small", 1)), 90)
    await space.waits(huge, "No cluster could start it even if nothing else ran")


async def test_a_cluster_that_would_refuse_its_files_is_not_chosen(space, fleet):
    east, _ = await two_workers(fleet)
    east.cluster.server.refusals.append(lambda kind, _: kind == CONFIG_MAP and "too many")
    volumes = [{"name": "a", "configMap": {"name": "job-files-0123456789"}}]
    await space.apply(manifest("v1", "ConfigMap", "job-files-0123456789"))
    job = await space.apply(job_of("job", 1, pod=template(gpus=1, volumes=volumes)))
    assert (await runs_in(space, job), (await space.record(job)).attempt.number) == ("west", 1)


async def test_a_preempted_job_with_finished_parts_waits_where_it_is(space, fleet):
    worker = await fleet.add("east", 4, preemption={"withinClusterQueue": "LowerPriority"})
    await fleet.open()
    job = await space.apply(wrapping.job("job", 2, {"suspend": True}, "team", gpus=1))
    await runs_in(space, job)
    await worker.end_pod((await worker.pods())[0])
    await fleet.settle()
    await worker.apply(*priorities(high=9))
    await start(worker, "theirs", 4, priority="high")
    await space.waits(job, "In cluster east: ")
    await fleet.settle()
    assert (await worker.get(job))["status"]["succeeded"] == 1


async def test_to_delete_an_ended_copy_before_its_ttl_does_not_delete_the_job(space, fleet):
    await two_workers(fleet)
    job = await space.apply(trainer(workers=0, run={"ttlSecondsAfterFinished": 86400}))
    worker = fleet.workers[await runs_in(space, job)]
    await worker.end_pod(*await worker.pods())
    await space.status(job, lambda status: status["is"]["Succeeded"])
    await worker.delete(job)
    await is_empty(worker)
    await fleet.settle()
    assert await space.get(job)


async def test_a_job_that_is_left_to_other_clusters_says_so_in_a_local_queue(space, fleet):
    await two_workers(fleet, 1, 1)
    await space.apply(*queue("home", 4))
    job = await space.apply(trainer(gpus=4, run={"managedBy": f"{KUEUE}/multikueue"}))
    await space.waits(job, "west: Needs")
    await space.patch(job, {"metadata": {"labels": {f"{KUEUE}/queue-name": "home"}}})
    assert (await space.waits(job, "Its managedBy leaves it to another cluster")).hopeless


async def test_a_leaf_of_a_quota_tree_comes_before_a_default_queue_that_sends(space, fleet):
    await two_workers(fleet)
    await space.apply(default_queue("team", 0)[1], subtree("top", hard=["gold"], gold=4))
    await space.waits(await space.apply(wrapper("job", "gold", 8)), "quota-context.gold")


async def test_a_worker_s_own_job_of_that_name_and_a_missing_namespace_are_left_alone_and_told(space, fleet):
    east, _ = await two_workers(fleet, 4, 1)
    theirs = await start(east, "job", 1)
    await space.waits(await space.apply(job_of("job", 2)), "east: It cannot be created there")
    other = await space.neighbor()
    await other.apply(queue("team", 0)[1])
    await other.waits(await other.apply(job_of("job", 1)), f'"{other.name}" not found')
    await east.running(theirs, 2)


async def test_a_job_is_sent_only_once_its_other_checks_are_passed(space, fleet):
    worker, approver = await fleet.add("east", 4), await Approver(space).start()
    await fleet.open(also=["approval"])
    job = await space.apply(job_of("job", 1))
    await space.waits(job, "It is sent once its other checks are passed")
    assert not await worker.list(RAY_CLUSTER)
    await approver.say(job, "Ready")
    await runs_in(space, job)


async def test_a_job_that_moves_to_a_local_queue_runs_here(space, fleet):
    await two_workers(fleet, 1, 1)
    await space.nodes(gpus=4)
    await space.apply(*queue("home", 4))
    job = await space.apply(job_of("job", 4))
    await space.waits(job, "west: Needs")
    await space.patch(job, {"metadata": {"labels": {f"{KUEUE}/queue-name": "home"}}})
    await space.running(job, 2)
    await is_empty(*fleet.workers.values())


async def test_a_job_stays_where_it_is_when_its_check_is_deleted(space, fleet):
    await two_workers(fleet)
    await space.nodes(gpus=8)
    job = await space.apply(job_of("job", 8))
    await runs_in(space, job)
    _, check, cluster_queue, _ = sending_to([], 1)
    await space.patch(cluster_queue, {"spec": {"admissionChecksStrategy": None}})
    await space.delete(check)
    await space.cluster.controller.start()
    await fleet.settle()
    assert (await runs_in(space, job), await space.pods()) == ("west", [])


async def test_what_cannot_be_sent_says_so(space, fleet):
    await two_workers(fleet)
    await space.nodes(gpus=8)
    member = wrapping.pod("member", "team", gpus=1, **GATE)
    member["metadata"]["labels"][f"{KUEUE}/pod-group-name"] = "group"
    member["metadata"]["annotations"][f"{KUEUE}/pod-group-total-count"] = "1"
    await space.apply(member)

    async def told():
        assert "put that in an AppWrapper" in (await why(space, "podgang/group")).message

    await asyncio.sleep(5)
    await eventually_passes(told)


async def test_jobs_that_can_never_start_shut_out_neither_their_own_queue_nor_another(space, fleet):
    worker = await fleet.add("east", 4)
    await fleet.open()
    for number in range(MOST_OFFERED + 5):
        await space.apply(job_of(f"huge-{number}", 8))
    await fleet.settle()
    assert len(await worker.list(RAY_CLUSTER)) == MOST_OFFERED
    await runs_in(space, await space.apply(job_of("small", 1)))


async def test_a_single_cluster_pays_nothing(space):
    await space.nodes(gpus=1)
    await start(space, "job", 1, queue=None)
    asked_for = {each.target.plural for each in space.cluster.controller.requests}
    assert not asked_for & {WORKER.plural, "multikueueconfigs", "lookups", "podtemplates"}
    imports = "import sys, gangline.dispatch; print([each for each in sys.modules if 'dispatch.' in each])"
    assert subprocess.check_output([sys.executable, "-c", imports], text=True).strip() == "[]"
