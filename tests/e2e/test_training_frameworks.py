"""Real frameworks and Kubeflow's own SDK, on nodes that run processes."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

from gangline.kube import ApiError
from gangline.model.resources import POD
from gangline.sandbox import NodeSpec
from tests.e2e.harness import command, installed
from tests.kinds.training.jobs import elastic, pytorch, training
from tests.kubelet_facts import STORIES
from tests.space import eventually_passes

pytestmark = [pytest.mark.load_sensitive, pytest.mark.no_ray]

PROGRAMS = Path(__file__).parents[1] / "kinds/training/programs"
CLIENTS_PYTHON = Path(__file__).parents[2] / ".venv/clients/bin/python"
PATIENCE = 180


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(PROGRAMS, tmp_path_factory.mktemp("training"), dirs_exist_ok=True)


@pytest.fixture(scope="module")
async def cluster(folder):
    async with installed([NodeSpec("real", 2)], workdir=folder) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
async def logs_for_a_failure(space):
    yield
    for pod in await space.pods():
        print(pod["metadata"]["name"], await log(space, pod["metadata"]["name"]))


def running(*words):
    return {"container": {"command": list(words)}}


async def log(space, pod):
    with contextlib.suppress(ApiError):
        return (await space.api.request("GET", POD.path(space.name, pod, "log"))).decode()
    return ""


async def prints(space, pod, words):
    async def printed():
        assert words in await log(space, pod)

    await eventually_passes(printed, PATIENCE)


async def verdict(space, job):
    return (await space.status(job, lambda status: status["completionTime"], PATIENCE))["conditions"][-1][
        "type"
    ]


@pytest.mark.skipif(not CLIENTS_PYTHON.exists(), reason="`make test` installs the clients")
async def test_kubeflows_sdk_creates_a_job_waits_for_it_and_reads_its_logs(space):
    kubeconfig = await space.user("edit", "gangline-user")
    code, out, err = await command(CLIENTS_PYTHON, PROGRAMS / "sdk.py", kubeconfig, space.name)
    assert code == 0, err
    seen = json.loads(out.splitlines()[-1])
    assert (seen["succeeded"], seen["jobs"]) == (True, ["sum"])
    assert seen["conditions"] == ["Created", "Running", "Succeeded"]
    assert "rank 0 has the sum 3" in seen["master"]["sum-master-0"]
    assert "rank 1 has the sum 3" in seen["workers"]["sum-worker-0"]


async def test_a_worker_waits_by_itself_for_a_master_whose_name_does_not_resolve_yet(space, folder):
    (folder / "stop").touch()
    manifest = pytorch(
        workers=1, restart="Never", spec={"nprocPerNode": "1"}, pod=running("torchrun", "count_ranks.py")
    )
    master = manifest["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
    master["schedulingGates"] = [{"name": "example.com/late"}]
    job = await space.apply(manifest)
    await prints(space, "j-worker-0", "cannot be retrieved")
    await space.api.patch(POD, space.name, "j-master-0", {"spec": {"schedulingGates": None}})
    assert await verdict(space, job) == "Succeeded"
    await prints(space, "j-worker-0", "2 ranks")


async def test_elastic_torchrun_takes_in_a_worker_that_scale_adds(space, folder):
    (folder / "stop").unlink(missing_ok=True)
    policy = {"nProcPerNode": 1, "maxRestarts": 9, "rdzvConf": [{"key": "last_call_timeout", "value": "1"}]}
    job = await space.apply(
        elastic(least=1, workers=1, policy=policy, restart="Never", pod=running("torchrun", "count_ranks.py"))
    )
    await prints(space, "j-worker-0", "1 ranks")
    await space.patch(job, {"spec": {"replicas": 2}}, subresource="scale")
    await prints(space, "j-worker-0", "2 ranks")
    (folder / "stop").touch()
    assert await verdict(space, job) == "Succeeded"


@pytest.mark.frameworks
async def test_jax_processes_find_each_other(space):
    job = await space.apply(training("JAXJob", Worker=3, pod=running("python", "gather.py")))
    assert await verdict(space, job) == "Succeeded"
    for index in range(3):
        assert "gathered [0, 1, 2]" in await log(space, f"j-worker-{index}")


@pytest.mark.frameworks
async def test_xgboost_ranks_train_one_model(space):
    job = await space.apply(training("XGBoostJob", Master=1, Worker=2, pod=running("python", "boost.py")))
    assert await verdict(space, job) == "Succeeded"
    for pod in ("j-master-0", "j-worker-0", "j-worker-1"):
        assert "3 ranks predict 1.00" in await log(space, pod)


@pytest.mark.parametrize("story", STORIES)
async def test_what_real_kubelets_do_holds_in_the_sandbox(space, story):
    await story(space, "unused")
