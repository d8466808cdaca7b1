"""The commands and the Python API, as a user of one namespace, where pods are real processes."""

import asyncio
import json

import pytest
import yaml

import gangline
from gangline.model.resources import CONFIG_MAP
from gangline.sandbox import NodeSpec
from tests.builders import KUEUE, flavor, group, manifest, queue, ray_cluster, table, template
from tests.e2e.harness import gangline as run_gangline
from tests.e2e.harness import installed
from tests.kinds.appwrapper import wrapping
from tests.kinds.training.jobs import training
from tests.space import eventually_passes, names, uids

ASLEEP = {"command": ["sleep", "600"]}


@pytest.fixture(scope="module")
async def cluster():
    async with installed([NodeSpec("node", gpus=1)]) as cluster:
        yield cluster


@pytest.fixture
async def user(space):
    return await space.user("edit")


def shell_job(name, script, gpus=0):
    pod = template(
        name="pytorch",
        gpus=gpus,
        container={"command": ["sh", "-c", script]},
        terminationGracePeriodSeconds=0,
    )
    return manifest(
        "kubeflow.org/v1",
        "PyTorchJob",
        name,
        {"pytorchReplicaSpecs": {"Master": {"restartPolicy": "Never", "template": pod}}},
    )


def submit(space, user, *manifests, flags=()):
    return space.gangline("submit", "-", *flags, kubeconfig=user, stdin=yaml.safe_dump_all(manifests))


async def test_submit_prints_the_log_and_a_failure_is_told_by_every_command(space, user):
    code, out, err = await submit(space, user, shell_job("good", "echo fine"))
    assert (code, out, "good: succeeded" in err) == (0, "fine\n", True)

    code, out, err = await submit(space, user, shell_job("bad", "echo out of cheese; exit 7"))
    assert (code, out) == (1, "out of cheese\n")
    assert "bad: failed: Pod bad-master-0 on node node failed with exit code 7" in err
    assert (await space.gangline("logs", "bad", kubeconfig=user))[1] == "out of cheese\n"
    assert "out of cheese" in (await space.gangline("why", "pytorchjob/bad", kubeconfig=user))[1]
    status = yaml.safe_load((await space.gangline("status", "bad", "-o", "yaml", kubeconfig=user))[1])
    assert (status["job"]["state"], [each["outcome"] for each in status["attempts"]]) == (
        "Failed",
        ["Failed"],
    )
    assert "exit code 7" in status["firstFailure"]
    assert "bad-master-0" in (await space.gangline("status", "bad", kubeconfig=user))[1]


async def test_submit_ends_with_the_reason_when_a_job_can_never_fit(space, user):
    code, _, err = await submit(space, user, shell_job("huge", "true", gpus=2))
    assert code == 1
    assert "huge: cannot start: master: needs 1 pod of 2 nvidia.com/gpu; 0 fit." in err
    assert "It stays in the cluster" in err


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (
            ("groupName", "groupname"),
            "RayCluster ray: spec.workerGroupSpecs[0].groupname: unknown field; did you mean groupName?",
        ),
        (
            ("limits", "limit"),
            "headGroupSpec.template.spec.containers[0].resources.limit: unknown field; did you mean limits?",
        ),
        (("replicas: 1", "replicas: one"), "spec.workerGroupSpecs[0].replicas: expected integer, got one"),
        (("kind: RayCluster", "kind: RayClustre"), "ray.io/v1 has no such kind; did you mean RayCluster?"),
        (("ray.io/v1", "ray.io/v2"), "did you mean ray.io/v1?"),
        (
            ("data:", "date:"),
            'unknown field "date"',
        ),
    ],
)
async def test_a_misspelling_gets_one_line_with_file_and_path_and_nothing_is_applied(
    space, user, tmp_path, change, problem
):
    first = {"apiVersion": "v1", "kind": "ConfigMap", "data": {}, "metadata": {"name": "first"}}
    text = yaml.safe_dump_all([first, ray_cluster("ray", group())])
    (tmp_path / "job.yaml").write_text(
        text.replace(f"\n{change[0]}", f"\n{change[1]}") if "data" in change[0] else text.replace(*change)
    )
    code, _, err = await space.gangline("submit", tmp_path / "job.yaml", kubeconfig=user)
    assert (code, len(err.splitlines())) == (1, 1)
    assert err.startswith(f"error: {tmp_path / 'job.yaml'}: ")
    assert problem in err
    assert "first" not in names(await space.list(CONFIG_MAP))


def sleeper():
    return template(
        container={"command": ["sleep", "600"]}, terminationGracePeriodSeconds=0, restartPolicy="Never"
    )


@pytest.mark.parametrize(
    "job",
    [
        shell_job("job", "sleep 600"),
        manifest("batch/v1", "Job", "job", {"suspend": True, "template": sleeper()}, queue="team"),
        manifest(
            "mcad.ibm.com/v1beta1",
            "AppWrapper",
            "job",
            {
                "resources": {
                    "GenericItems": [
                        {"generictemplate": manifest("batch/v1", "Job", "job", {"template": sleeper()})}
                    ]
                }
            },
        ),
    ],
    ids=lambda job: job["kind"],
)
async def test_any_kind_can_be_suspended_resumed_and_cancelled(space, user, job):
    await space.apply(flavor(), *queue("team", 1))
    assert (await submit(space, user, job, flags=["--detach"]))[0] == 0
    stored = await space.get(job)
    await space.running(stored, 1)

    assert (await space.gangline("suspend", "job", kubeconfig=user))[
        1
    ] == f"{job['kind'].lower()}/job suspended\n"
    await space.running(stored, 0)
    await space.waits(stored, "It is suspended")
    assert (
        json.loads((await space.gangline("why", "job", "-o", "json", kubeconfig=user))[1])["state"]
        == "Suspended"
    )
    await space.gangline("resume", "job", kubeconfig=user)
    await space.running(stored, 1)
    await space.gangline("cancel", "job", kubeconfig=user)
    await space.gone(stored)


@pytest.mark.quick
@table(
    "job",
    {
        "Job": wrapping.job("job", 1, {"suspend": True}, queue="team", container=ASLEEP),
        "PyTorchJob": training(
            "PyTorchJob",
            run={"suspend": True},
            pod={"container": ASLEEP},
            metadata={"queue": "team"},
            Master=1,
        ),
    },
)
async def test_submitting_a_queued_file_that_says_suspend_again_changes_nothing(space, user, job):
    await space.apply(flavor(), *queue("team", 1))
    assert (await submit(space, user, job, flags=["--detach"]))[0] == 0
    pods = await space.running(await space.get(job), 1)
    before = await space.get(job)
    assert (await submit(space, user, job, flags=["--detach"]))[0] == 0
    after = await space.get(job)
    assert (after["spec"], after["metadata"]["generation"]) == (
        before["spec"],
        before["metadata"]["generation"],
    )
    assert uids(await space.running(after, 1)) == uids(pods)


async def test_why_gives_the_servers_words_for_a_workload_that_it_refuses(space, user):
    counted = f"count/workloads.{KUEUE}"
    limit = await space.apply(manifest("v1", "ResourceQuota", "limit", {"hard": {counted: 0}}))
    await space.status(limit, lambda status: status["hard"])
    await space.apply(shell_job("job", "true"))

    async def told():
        _, out, err = await space.gangline("why", "job", kubeconfig=user)
        assert "cannot queue. The API server refused its Workload" in out + err
        assert "quota: limit" in out + err

    await eventually_passes(told)


async def test_logs_follows_a_job_to_its_end(space, user):
    await submit(space, user, shell_job("job", "echo one; sleep 2; echo two"), flags=["-d"])
    assert (await space.gangline("logs", "-f", "job", kubeconfig=user))[:2] == (0, "one\ntwo\n")


async def test_trouble_with_the_cluster_is_one_line_with_the_remedy(space, tmp_path):
    config = yaml.safe_load((nobody := await space.user()).read_text())
    config["users"][0]["user"]["token"] = "expired"
    (expired := tmp_path / "expired").write_text(yaml.safe_dump(config))
    for kubeconfig, remedy in [
        (expired, "log in again"),
        (nobody, "gangline-user"),
        (tmp_path / "none", "no such file"),
    ]:
        code, _, err = await space.gangline("queue", kubeconfig=kubeconfig)
        assert (code, len(err.splitlines())) == (1, 1)
        assert remedy in err


async def test_the_python_api_works_inside_a_running_loop_with_rights_in_one_namespace(space, user, tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "train.py").write_text(
        "import os, sys\nprint('rate', os.environ['RATE'], *sys.argv[1:])\nsys.exit('diverged')\n"
    )

    # These calls block this test's own loop, as they would a notebook's.
    with gangline.Cluster.connect(user) as cluster:
        holder = cluster.submit(shell_job("holder", "sleep 600", gpus=1))
        with pytest.raises(TimeoutError, match="holder has not ended"):
            holder.wait(timeout=0.5)
        job = cluster.submit(
            gangline.PyTorchJob(
                "train.py --fast", name="train", gpus=1, env={"RATE": 0.1}, working_dir=folder
            )
        )
        assert "master: needs 1 pod of 1 nvidia.com/gpu; 0 fit." in job.why()
        assert (job.state(), [each.name for each in cluster.jobs()]) == ("Waiting", ["holder", "train"])
        with pytest.raises(gangline.GanglineError, match="exists already"):
            cluster.submit(shell_job("holder", "true"))

        cluster.job("holder").suspend()
        assert "rate 0.1 --fast" in list(job.logs(follow=True))
        with pytest.raises(gangline.JobFailed, match="train-master-0 on node node failed with exit code 1"):
            job.wait()
        assert "diverged" in list(job.logs())
        holder.resume()
        job.cancel()
    with pytest.raises(gangline.GanglineError, match="has been closed"):
        holder.state()

    async def the_folder_goes_with_the_job():
        assert not [each for each in names(await space.list(CONFIG_MAP)) if each.startswith("train-files")]

    await asyncio.gather(
        eventually_passes(the_folder_goes_with_the_job),
        space.running(await space.get(shell_job("holder", "")), 1),
    )


async def test_python_is_given_the_job_of_a_file_whatever_stands_after_it(user):
    text = yaml.safe_dump_all([shell_job("job", "true"), wrapping.deployment(replicas=0)])
    with gangline.Cluster.connect(user) as cluster:
        job = cluster.submit(text)
        assert (job.kind, job.name) == ("PyTorchJob", "job")


async def test_a_job_that_has_ended_is_not_passed_off_as_run_again_suspended_or_resumed(space, user):
    assert (await submit(space, user, shell_job("job", "exit 3")))[0] == 1
    code, out, err = await submit(space, user, fixed := shell_job("job", "echo fixed"))
    assert (code, out) == (1, "")
    assert "has ended, and a job never runs twice; `gangline cancel pytorchjob/job` first" in err
    for command in ("suspend", "resume"):
        code, _, err = await space.gangline(command, "job", kubeconfig=user)
        assert (code, "pytorchjob/job has ended" in err) == (1, True)
    await space.gangline("cancel", "pytorchjob/job", kubeconfig=user)
    assert (await submit(space, user, fixed))[:2] == (0, "fixed\n")


async def test_slips_about_queues_and_namespaces_are_pointed_out(space, user):
    await space.apply(flavor(), *queue("team", 1))
    _, _, err = await submit(space, user, shell_job("free", "true"), flags=["-d"])
    assert "pytorchjob/free is in no queue, so no quota applies" in err

    job = shell_job("typo", "true")
    job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "taem"}
    assert "did you mean team?" in (await submit(space, user, job))[2]
    assert "has not started" in (await space.gangline("logs", "typo", kubeconfig=user))[2]
    _, _, err = await space.gangline("cancel", "typo", "nosuch", kubeconfig=user)
    assert "No job was cancelled: Gangline knows no job nosuch" in err
    _, _, err = await run_gangline("why", "typo", "--kubeconfig", space.cluster.box.kubeconfig)
    assert f"Try -n {space.name}." in err

    job["metadata"]["namespace"] = "another"
    assert f"is in namespace another, and -n says {space.name}" in (await submit(space, user, job))[2]


async def test_a_queue_that_could_admit_nothing_is_refused_or_remarked_on(space):
    closed = queue("closed", 1)[0]
    del closed["spec"]["namespaceSelector"]
    code, _, err = await submit(space, None, flavor(), closed)
    assert (code, "ClusterQueue closed admits no job. It has no namespaceSelector" in err) == (0, True)
    closed["spec"]["resourceGroups"][0]["coveredResources"].append("example.com/fpga")
    code, _, err = await submit(space, None, closed)
    assert (code, "must list exactly the coveredResources" in err) == (1, True)
