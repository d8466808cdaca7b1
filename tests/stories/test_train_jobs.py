"""TrainJobs, from their runtimes to their JobSets' ends."""

import asyncio

from gangline.kinds.array.api import INDEX_VARIABLE
from gangline.kinds.builtin.table import JOB_SET
from gangline.model.resources import CONFIG_MAP, SECRET
from gangline.queues.api import WORKLOAD
from tests.builders import GPU, flavor, manifest, priorities, queue, table
from tests.kinds.appwrapper.wrapping import newer, phase
from tests.kinds.jobset.sets import ended, finish, up
from tests.kinds.trainer.jobs import runtime, step, stock, train_job, variables
from tests.space import names
from tests.stories.nodes import node_of
from tests.stories.sharing import start

INDEX = {"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}


def patch(entry="node", **pod):
    entries = [{"name": entry, "template": {"spec": {"template": {"spec": pod}}}}]
    return {
        "manager": "example.com/me",
        "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": entries}}},
    }


async def runs_with_no_condition(space, job):
    await space.status(job, lambda status: status["jobsStatus"][-1]["ready"] and "conditions" not in status)


async def test_a_train_job_waits_runs_with_no_condition_is_preempted_and_completes(space):
    await space.apply(stock("torch"), flavor(), *priorities(low=1, high=9))
    await space.apply(*queue("team", 2, preemption={"withinClusterQueue": "LowerPriority"}))
    job = await space.apply(train_job(gpus=1, queue="team", priority="low", spec={"suspend": True}))
    await space.status(job, lambda status: "needs 2 pods" in status["said"]["Waiting"]["message"])
    await space.nodes(2, gpus=1)
    await up(space, job, 2)
    await runs_with_no_condition(space, job)
    assert len(await space.list(WORKLOAD)) == 1

    urgent = await start(space, "urgent", 1, priority="high")
    await space.status(job, lambda status: "Preempted" in status["said"]["Waiting"]["message"])
    await space.delete(urgent)
    pods = await up(space, job, 2)
    await runs_with_no_condition(space, job)
    await finish(space, pods)
    assert (await ended(space, job, "Complete"))["reason"] == "AllJobsCompleted"
    await ended(space, (await space.list(JOB_SET))[0], "Completed")


@table(
    "framework, options, told",
    {
        "torch on GPUs": (
            "torch",
            {"gpus": 2},
            {
                "PET_NNODES": "2",
                "PET_NPROC_PER_NODE": "auto",
                "PET_NODE_RANK": INDEX,
                "PET_MASTER_ADDR": "j-node-0-0.j",
                "PET_MASTER_PORT": "29500",
            },
        ),
        "torch on CPUs": (
            "torch",
            {"trainer": {"resourcesPerNode": {"requests": {"cpu": "2500m"}}}},
            {"PET_NPROC_PER_NODE": "3"},
        ),
        "torch as told": (
            "torch",
            {"gpus": 2, "trainer": {"numProcPerNode": 1}},
            {"PET_NPROC_PER_NODE": "1"},
        ),
        "jax": (
            "jax",
            {},
            {
                "JAX_NUM_PROCESSES": "2",
                "JAX_PROCESS_ID": INDEX,
                "JAX_COORDINATOR_ADDRESS": "j-node-0-0.j:29500",
            },
        ),
        "xgboost": (
            "xgboost",
            {"gpus": 2},
            {"DMLC_TRACKER_URI": "j-node-0-0.j", "DMLC_TASK_ID": INDEX, "DMLC_NUM_WORKER": "4"},
        ),
    },
)
async def test_each_framework_is_told_of_its_peers(space, framework, options, told):
    await space.nodes(cpus=16, gpus=4)
    job = await space.apply(stock(framework), train_job(uses=f"{framework}-distributed", **options))
    pod = (await up(space, job, 2))[0]
    assert {name: variables(pod)[name] for name in told} == told
    assert pod["spec"]["containers"][0]["ports"][0]["containerPort"] == 29500


@table("nodes, hosts", {"one node": (1, []), "three": (3, ["j-node-0-0.j", "j-node-0-1.j"])})
async def test_under_mpi_the_launcher_is_the_first_node_and_ends_the_job(space, nodes, hosts):
    await space.nodes(gpus=8)
    given = train_job(uses="deepspeed-distributed", nodes=nodes, gpus=2, trainer={"image": "mine"})
    job = await space.apply(stock("deepspeed"), given)
    pods = await up(space, job, nodes)
    assert {each["spec"]["containers"][0]["image"] for each in pods} == {"mine"}
    assert (await space.record(job)).held()[GPU] == 2 * nodes
    [hostfile] = (each["data"] for each in await space.list(CONFIG_MAP) if "hostfile" in each["data"])
    assert hostfile == {"hostfile": "".join(f"{each} slots=2\n" for each in ["j-launcher-0-0.j", *hosts])}
    assert names(await space.list(SECRET)) == ["j-mpi-ssh-auth"]
    assert variables(pods[0])["OMPI_MCA_orte_default_hostfile"] == "/etc/mpi/hostfile"
    await space.end_pod(pods[0])
    await ended(space, job, "Complete")
    await up(space, job, 0)


async def test_initializers_run_first_and_hold_no_gpu(space):
    await space.nodes(gpus=2)
    steps = step("dataset-initializer"), step("node", "trainer", after={"dataset-initializer": "Complete"})
    source = {"storageUri": "hf://a/b", "secretRef": {"name": "token"}, "env": [{"name": "A", "value": "b"}]}
    given = train_job(uses="staged", gpus=1, spec={"initializer": {"dataset": source}})
    job = await space.apply(runtime("staged", *steps, policy={"torch": {}}), given)
    [first] = await up(space, job, 1)
    assert variables(first) == {"STORAGE_URI": "hf://a/b", "A": "b"}
    assert first["spec"]["containers"][0]["envFrom"] == [{"secretRef": {"name": "token"}}]
    assert GPU not in (await space.record(job)).held()
    await space.end_pod(first)
    await space.end_pod((await up(space, job, 2))[0], 1, message="KeyError: 'loss'")
    assert (await ended(space, job, "Failed"))["message"].endswith("KeyError: 'loss'")


async def test_patches_merge_by_name_and_reach_it_around_a_suspension_as_its_runtime_does_not(space):
    await space.nodes(labels={"pool": "a"})
    [other] = await space.nodes(labels={"pool": "b"})
    mounts = {"volumeMounts": [{"name": "own", "mountPath": "/own"}], "env": [{"name": "A", "value": "old"}]}
    base = step("node", "trainer", container=mounts, volumes=[{"name": "own", "emptyDir": {}}])
    stored = await space.apply(runtime("base", base))
    more = {"volumes": [{"name": "more", "emptyDir": {}}], "nodeSelector": {"pool": "a"}}
    more["containers"] = [{"name": "node", "volumeMounts": [{"name": "more", "mountPath": "/more"}]}]
    trainer = {"env": [{"name": "A", "value": "new"}], "command": ["train"]}
    job = await space.apply(
        train_job(uses="base", nodes=1, trainer=trainer, spec={"runtimePatches": [patch(**more)]})
    )
    [pod] = await up(space, job, 1)
    container = pod["spec"]["containers"][0]
    assert [each["mountPath"] for each in container["volumeMounts"]][:2] == ["/own", "/more"]
    assert (variables(pod), container["command"]) == ({"A": "new"}, ["train"])

    await space.delete(stored)
    await space.patch(job, {"spec": {"suspend": True}})
    await space.status(job, lambda status: status["is"] == {"Suspended": True})
    await up(space, job, 0)
    await space.patch(
        job, {"spec": {"suspend": False, "runtimePatches": [patch(nodeSelector={"pool": "b"})]}}
    )
    assert node_of((await up(space, job, 1))[0]) == other
    await runs_with_no_condition(space, job)


async def test_its_deadline_counts_from_its_start_and_removes_the_job_set(space):
    job = await space.apply(stock("torch"), train_job(spec={"activeDeadlineSeconds": 30}))
    await asyncio.sleep(100)
    await space.nodes()
    await up(space, job, 2)
    assert (await ended(space, job, "Failed"))["reason"] == "DeadlineExceeded"
    await up(space, job, 0)
    await space.cluster.falls_quiet()
    assert not await space.list(JOB_SET)


async def test_it_waits_for_a_runtime_that_does_not_exist_yet(space):
    await space.nodes()
    job = await space.apply(stock("jax"), train_job(uses="jax-distribute"))
    await space.waits(job, "TrainingRuntime jax-distribute does not exist; did you mean jax-distributed?")
    await space.apply(stock("jax") | {"metadata": {"name": "jax-distribute"}})
    await runs_with_no_condition(space, job)


@table(
    "policy, options, words",
    {
        "Flux": ({"flux": {}}, {}, "Flux"),
        "TorchTune": ({"torch": {}}, {"trainer": {"command": ["tune", "run"]}}, "TorchTune"),
        "another kind": ({}, {"spec": {"runtimeRef": {"name": "r", "kind": "Mine"}}}, "no kind of runtime"),
    },
)
async def test_what_is_not_supported_fails_it(space, policy, options, words):
    job = await space.apply(
        runtime("r", step("node", "trainer"), policy=policy), train_job(uses="r", **options)
    )
    said = await ended(space, job, "Failed")
    assert (said["reason"], words in said["message"]) == ("TrainingRuntimeNotSupported", True)
    await space.cluster.falls_quiet()
    assert words in (await space.record(job)).outcome.message


@table(
    "options, words",
    {
        "a reserved variable": (
            {"trainer": {"env": [{"name": "PET_NNODES", "value": "9"}]}},
            "spec.trainer.env[0]: PET_NNODES is set by",
        ),
        "a variable with no name": (
            {"trainer": {"env": [{"value": "9"}]}},
            "spec.trainer.env[0]: object missing",
        ),
        "no nodes": ({"nodes": 0}, "spec.trainer.numNodes: must be at least 1"),
        "a billion": ({"nodes": 10**9}, "spec.trainer.numNodes: the limit is"),
        "a bad amount": (
            {"trainer": {"resourcesPerNode": {"limits": {"memory": "4 GB"}}}},
            "spec.trainer.resourcesPerNode.limits",
        ),
        "an unknown entry": (
            {"spec": {"runtimePatches": [patch("nodes")]}},
            "has no entry nodes; did you mean node?",
        ),
        "an unknown container": (
            {"spec": {"runtimePatches": [patch(containers=[{"name": "x"}])]}},
            "entry node has no container x",
        ),
        "a patch of the trainer's variables": (
            {"spec": {"runtimePatches": [patch(containers=[{"name": "node", "env": [{"name": "A"}]}])]}},
            "give its variables in spec.trainer",
        ),
        "an initializer that the runtime lacks": (
            {"spec": {"initializer": {"model": {"storageUri": "hf://m"}}}},
            "spec.initializer.model: TrainingRuntime torch-distributed has no entry",
        ),
        "a long name": ({"name": "n" * 55}, "its JobSet would be wrong"),
    },
)
async def test_what_upstreams_webhook_would_refuse_is_told(space, options, words):
    job = await space.apply(stock("torch"), train_job(**options))
    status = await space.status(job, lambda status: status["is"]["Waiting"])
    assert words in status["said"]["Waiting"]["message"]
    assert not await space.list(JOB_SET)


async def test_a_wrapped_train_job_runs_under_the_wrappers_grant(space):
    await space.nodes(gpus=2)
    wrapper = await space.apply(stock("torch"), newer("w", train_job(gpus=1)))
    await finish(space, await up(space, wrapper, 2))
    await space.status(wrapper, phase("Succeeded"))


@table(
    "patches",
    {
        "as it is": [],
        "with a patch of its container": [patch(containers=[{"name": "node", "securityContext": {}}])],
    },
)
async def test_each_train_job_of_an_array_is_told_its_index(space, patches):
    await space.nodes()
    spec = {"indexes": "3-4", "template": train_job(nodes=1, spec={"runtimePatches": patches})}
    await space.apply(stock("torch"), manifest("gangline.dev/v1", "JobArray", "sweep", spec))
    assert [variables(each)[INDEX_VARIABLE] for each in await up(space, None, 2)] == ["3", "4"]


async def test_a_wrong_edit_does_not_keep_it_from_being_suspended(space):
    await space.nodes(gpus=2)
    await space.apply(stock("torch"))
    job = await space.apply(train_job(gpus=1))
    await up(space, job, 2)
    await space.patch(job, {"spec": {"trainer": {"numNodes": 0}, "suspend": True}})
    await space.running(job, 0)
    await space.patch(job, {"spec": {"suspend": False}})
    await space.waits(job, "numNodes")
