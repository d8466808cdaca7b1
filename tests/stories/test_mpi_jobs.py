"""MPIJobs: their pods, hosts and keys, and what a failure or a loss does to them."""

import asyncio
import base64

from cryptography.hazmat.primitives import serialization

from gangline.model.resources import CONFIG_MAP, JOB, SECRET, SERVICE
from tests.builders import GPU, flavor, priorities, queue, table
from tests.kinds.appwrapper.wrapping import newer, phase
from tests.kinds.jobset.sets import ended
from tests.kinds.mpi.jobs import ROLE, mpi_job, started
from tests.kinds.trainer.jobs import variables
from tests.kinds.training.driving import counts, crash, order
from tests.space import eventually_passes, names, uids
from tests.stories.nodes import afflict, node_of
from tests.stories.sharing import job_of, start
from tests.virtual.node_faults import DEAD

APART = {"nodeSelector": {"for": "launcher"}}
ELASTIC = {"container": {"command": ["horovodrun", "--host-discovery-script", "/etc/mpi/discover_hosts.sh"]}}


async def lists(space, hostfile, discovered):
    async def current():
        [data] = (each["data"] for each in await space.list(CONFIG_MAP) if "hostfile" in each.get("data", ()))
        assert data["hostfile"].splitlines() == hostfile
        assert data["discover_hosts.sh"].splitlines() == [
            "#!/bin/sh",
            *(f"echo {each}" for each in discovered),
        ]

    await eventually_passes(current)


def hosts(space, *pods):
    return [f"j-{each}.j.{space.name}.svc" for each in pods]


async def restarted(space, job, pods, workers=2):
    for each in pods:
        await space.gone(each, 600)
    return await started(space, job, workers)


async def test_an_mpi_job_gets_its_launcher_workers_hosts_and_key_and_succeeds(space):
    await space.nodes(2, gpus=1)
    policy = {"cleanPodPolicy": "Running", "ttlSecondsAfterFinished": 3}
    job = await space.apply(mpi_job(gpus=1, policy=policy, spec={"slotsPerWorker": 2}))
    launcher, workers = await started(space, job)
    assert [each["spec"]["hostname"] for each in (launcher, *workers)] == [
        "j-launcher",
        "j-worker-0",
        "j-worker-1",
    ]
    assert workers[0]["spec"]["containers"][0]["command"] == ["/usr/sbin/sshd", "-De"]
    assert workers[0]["spec"]["dnsConfig"]["searches"] == [f"j.{space.name}.svc.cluster.local"]
    assert variables(launcher)["NVIDIA_VISIBLE_DEVICES"] in ("", None)
    both = hosts(space, "worker-0", "worker-1")
    await lists(space, [f"{each} slots=2" for each in both], both)
    assert names(await space.list(SERVICE)) == ["j"]
    [secret] = await space.list(SECRET)
    pair = secret.get("stringData") or {k: base64.b64decode(v).decode() for k, v in secret["data"].items()}
    private = serialization.load_pem_private_key(pair["ssh-privatekey"].encode(), None)
    assert private.public_key() == serialization.load_ssh_public_key(pair["ssh-publickey"].encode())
    await space.cluster.falls_quiet()

    await space.end_pod(launcher)
    status = await space.status(job, lambda status: status["is"]["Succeeded"])
    assert (order(status), counts(status)["Launcher"]) == (
        ["Created", "Running", "Succeeded"],
        {"succeeded": 1},
    )
    await space.running(job, 0)
    assert (await space.list(JOB), (await space.record(job)).grant) == ([], None)


@table(
    "implementation, variable",
    {"Intel": ("Intel", "I_MPI_HYDRA_HOST_FILE"), "MPICH": ("MPICH", "HYDRA_HOST_FILE")},
)
async def test_other_implementations_and_a_launcher_that_works_too(space, implementation, variable):
    await space.nodes()
    job = await space.apply(
        mpi_job(workers=1, spec={"mpiImplementation": implementation, "runLauncherAsWorker": True})
    )
    launcher, [worker] = await started(space, job, 1)
    assert variables(launcher)[variable] == "/etc/mpi/hostfile"
    assert "NVIDIA_VISIBLE_DEVICES" not in variables(launcher)
    assert worker["metadata"]["labels"]["training.kubeflow.org/replica-index"] == "1"
    both = hosts(space, "launcher", "worker-0")
    await lists(space, [f"{each}:1" for each in both], both)


async def test_a_launcher_may_be_alone(space):
    await space.nodes()
    job = await space.apply(mpi_job(workers=0))
    await space.end_pod((await started(space, job, 0))[0])
    await ended(space, job, "Succeeded")


async def test_the_launcher_can_wait_for_its_workers(space):
    await space.nodes()
    gates = [{"conditionType": "example.com/never"}]
    await space.apply(mpi_job(readinessGates=gates, spec={"launcherCreationPolicy": "WaitForWorkersReady"}))
    await space.cluster.falls_quiet()
    assert (names(await space.pods()), await space.list(JOB)) == (["j-worker-0", "j-worker-1"], [])


async def test_workers_that_outlive_their_launcher_give_way_to_a_job_that_waits(space):
    await space.nodes(gpus=2)
    job = await space.apply(mpi_job(gpus=1))
    launcher, workers = await started(space, job)
    await space.end_pod(launcher)
    await ended(space, job, "Succeeded")
    await space.cluster.falls_quiet()
    assert uids(await space.running(job, 2, f"{ROLE}=worker")) == uids(workers)
    await space.running(await space.apply(job_of("next", 2, queue=None)), 2)
    assert not await space.pods(job, f"{ROLE}=worker")


async def test_a_lost_worker_and_then_a_lost_launcher_restart_the_gang_at_no_cost(space):
    await space.nodes()
    job = await space.apply(mpi_job(policy={"backoffLimit": 0}))
    launcher, workers = await started(space, job)
    await space.evict(workers[1])
    launcher, workers = await restarted(space, job, [launcher, *workers])
    await space.evict(launcher)
    launcher, _ = await restarted(space, job, [launcher, *workers])
    await space.end_pod(launcher)
    await ended(space, job, "Succeeded")


async def test_a_worker_on_a_dead_node_restarts_the_gang_elsewhere(space):
    await space.nodes(name="cpu", labels={"for": "launcher"})
    await space.nodes(3, gpus=1)
    job = await space.apply(mpi_job(gpus=1, launcher={"nodeSelector": {"for": "launcher"}}))
    launcher, workers = await started(space, job)
    afflict(space, node_of(workers[0]), DEAD)
    _, again = await restarted(space, job, [launcher, *workers])
    assert node_of(workers[0]) not in map(node_of, again)


async def test_a_worker_that_fails_restarts_the_gang_until_the_limit(space):
    await space.nodes()
    job = await space.apply(mpi_job(policy={"backoffLimit": 1, "cleanPodPolicy": "Running"}))
    launcher, workers = await started(space, job)
    await space.end_pod(workers[0], 137, "OOMKilled")
    _, workers = await restarted(space, job, [launcher, *workers])
    await space.end_pod(workers[1], 1)
    status = await space.status(job, lambda status: status["is"]["Failed"])
    assert "backoffLimit of 1. Pod j-worker-1" in status["said"]["Failed"]["message"]
    assert "OOMKilled" in status["said"]["FirstFailure"]["message"]
    await space.cluster.falls_quiet()
    assert names(await space.pods()) == ["j-worker-1"]


async def test_a_launcher_that_fails_for_good_fails_the_job_with_its_own_error(space):
    await space.nodes()
    job = await space.apply(mpi_job(policy={"backoffLimit": 2, "cleanPodPolicy": "All"}))
    launcher, _ = await started(space, job)
    await crash(space, launcher, 1)
    await space.cluster.falls_quiet()
    await crash(space, launcher, 2)
    said = await ended(space, job, "Failed")
    assert (said["reason"], said["message"][-7:]) == ("BackoffLimitExceeded", "crash 1")
    await space.running(job, 0)


async def test_its_deadline_fails_it(space):
    await space.nodes()
    job = await space.apply(mpi_job(policy={"activeDeadlineSeconds": 20}))
    assert (await ended(space, job, "Failed"))["reason"] == "DeadlineExceeded"


async def test_a_restart_does_not_renew_its_deadline(space):
    await space.nodes()
    job = await space.apply(mpi_job(policy={"activeDeadlineSeconds": 100}))
    _, workers = await started(space, job)
    await asyncio.sleep(80)
    await space.end_pod(workers[0], 1)
    await asyncio.sleep(40)
    assert (await space.record(job)).outcome.message.startswith("Its launcher has failed (DeadlineExceeded)")


@table("dies", {"a worker's node has died": (True,), "none has": (False,)})
async def test_a_failed_launcher_is_judged_once_a_dead_node_would_have_shown(space, dies):
    await space.nodes(name="cpu", labels=APART["nodeSelector"])
    await space.nodes(3, gpus=1)
    job = await space.apply(mpi_job(gpus=1, policy={"backoffLimit": 0}, launcher=APART))
    launcher, workers = await started(space, job)
    if dies:
        afflict(space, node_of(workers[0]), DEAD)
    await crash(space, launcher, 1)
    await space.waits(job, "proves dead")
    await (restarted(space, job, workers) if dies else ended(space, job, "Failed"))


async def test_a_drained_launcher_uses_no_retry(space):
    await space.nodes()
    job = await space.apply(mpi_job(policy={"backoffLimit": 1}))
    launcher, workers = await started(space, job)
    await space.evict(launcher)
    _, workers = await restarted(space, job, workers)
    await space.end_pod(workers[0], 1)
    await restarted(space, job, workers)


async def test_min_available_starts_no_plain_mpirun_short_of_its_hosts(space):
    await space.nodes(gpus=1)
    job = await space.apply(mpi_job(gpus=1, policy={"schedulingPolicy": {"minAvailable": 2}}))
    await space.waits(job, "needs 2 pods")


async def test_a_launcher_that_ended_unseen_is_not_run_again_although_the_workload_is_deleted(space):
    await space.nodes()
    job = await space.apply(mpi_job())
    _, workers = await started(space, job)
    await space.evict(workers[0])
    launcher, _ = await restarted(space, job, workers)
    await space.cluster.controller.kill()
    await space.end_pod(launcher)
    await space.delete(await space.workload(job))
    await asyncio.sleep(5)
    await space.cluster.controller.start()
    await ended(space, job, "Succeeded")


async def test_a_dead_node_costs_a_wrapped_mpi_job_none_of_the_wrappers_retries(space):
    await space.nodes(name="cpu", labels=APART["nodeSelector"])
    await space.nodes(3, gpus=1)
    wrapper = await space.apply(newer("w", mpi_job(gpus=1, launcher=APART), settings={"retryLimit": "0"}))
    afflict(space, node_of((await space.running(wrapper, 3))[-1]), DEAD)
    await asyncio.sleep(1200)
    await space.running(wrapper, 3)


async def test_elastic_workers_come_and_go_while_the_launcher_runs(space):
    await space.nodes(gpus=3)
    job = await space.apply(
        mpi_job(workers=4, gpus=1, launcher=ELASTIC, policy={"schedulingPolicy": {"minAvailable": 3}})
    )
    launcher, workers = await started(space, job, 3)
    all_four = hosts(space, *(f"worker-{index}" for index in range(4)))
    await lists(space, [f"{each} slots=1" for each in all_four], all_four[:3])
    await space.evict(workers[0])
    await space.gone(workers[0])
    await space.patch(job, {"spec": {"mpiReplicaSpecs": {"Worker": {"replicas": 2}}}})
    await lists(space, [f"{each} slots=1" for each in all_four[:2]], all_four[:2])
    assert uids([(await started(space, job))[0]]) == uids([launcher])


async def test_a_preempted_job_comes_back_at_no_cost_even_if_its_launcher_failed_meanwhile(space):
    await space.nodes(gpus=2)
    await space.apply(flavor(), *queue("team", 2, preemption={"withinClusterQueue": "LowerPriority"}))
    terms = {"queue": "team", "priority": "low"}
    job = await space.apply(
        *priorities(low=1, high=9), mpi_job(gpus=1, policy={"suspend": True}, metadata=terms)
    )
    await started(space, job)
    urgent = await start(space, "urgent", 2, priority="high")
    await space.status(job, lambda status: "Preempted" in status["said"]["Waiting"]["message"])
    [made] = await space.list(JOB)
    assert made["spec"]["suspend"]
    failed = {"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}
    await space.patch(made, {"status": {"conditions": [failed]}}, subresource="status")
    await asyncio.sleep(5)
    await space.delete(urgent)
    await started(space, job)


async def test_a_wrapped_mpi_job_runs_under_the_wrappers_grant(space):
    await space.nodes(gpus=2)
    wrapper = await space.apply(newer("w", mpi_job(gpus=1)))
    await space.running(wrapper, 3)
    assert (await space.record(wrapper)).held()[GPU] == 2
    await space.end_pod((await space.pods(wrapper, f"{ROLE}=launcher"))[0])
    await space.status(wrapper, phase("Succeeded"))
    await space.running(wrapper, 0, f"{ROLE}=worker")


@table(
    "change, words",
    {
        "no launcher": ({"Launcher": None}, "spec.mpiReplicaSpecs: needs a Launcher"),
        "two launchers": ({"Launcher": {"replicas": 2}}, "Launcher.replicas: must be 1"),
        "no workers": ({"Worker": {"replicas": 0}}, "Worker.replicas: must be at least 1"),
        "a billion": ({"Worker": {"replicas": 10**9}}, "the limit is 10,000"),
        "another policy": ({"Worker": {"restartPolicy": "Always"}}, "must be OnFailure or Never"),
        "another role": ({"Master": {}}, "has only Launcher and Worker"),
    },
)
async def test_a_wrong_spec_is_told(space, change, words):
    job = await space.apply(mpi_job())
    await space.patch(job, {"spec": {"mpiReplicaSpecs": change}})
    await space.status(job, lambda status: words in status["said"]["Waiting"]["message"])
