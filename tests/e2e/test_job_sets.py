"""JobSets, TrainJobs and MPIJobs with real programs: PyTorch, Kubeflow's SDK, and Open MPI over sshd."""

import json

import pytest
import yaml

from gangline.sandbox import NodeSpec
from tests.e2e.harness import command, installed
from tests.e2e.manual import ROOT, block, typed
from tests.kinds.mpi.jobs import mpi_job
from tests.kinds.mpi.programs import open_mpi
from tests.kinds.trainer.jobs import runtime, step, train_job

pytestmark = [pytest.mark.load_sensitive, pytest.mark.no_ray]

TRAINERS_PYTHON = ROOT / ".venv/trainer/bin/python"


@pytest.fixture(scope="module")
async def mpi():
    return await open_mpi()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("job-sets")


@pytest.fixture(scope="module")
async def cluster(mpi, folder):
    async with installed([NodeSpec("real", 2)], workdir=folder, volumes=mpi.volumes) as cluster:
        await typed(block("jobsets", "--runtimes"), box=cluster.box)
        yield cluster


async def succeeds(space, job):
    code, out, err = await space.gangline("submit", "-", stdin=json.dumps(job))
    assert code == 0, out + err
    return out


@pytest.mark.skipif(not TRAINERS_PYTHON.exists(), reason="`make test-full` installs the SDK")
async def test_kubeflows_sdk_trains_a_function_on_two_nodes_and_reads_its_logs(space, folder):
    program, kubeconfig = ROOT / "tests/kinds/trainer/sdk.py", await space.user("edit", "gangline-user")
    code, out, err = await command(TRAINERS_PYTHON, "-P", program, kubeconfig, space.name, folder)
    assert code == 0, err
    seen = json.loads(out.splitlines()[-1])
    assert "torch-distributed" in seen["runtimes"]
    assert (seen["statuses"], seen["left"]) == (["Running", "Complete"], [])
    assert seen["steps"] == {"node-0": "Succeeded", "node-1": "Succeeded"}
    assert [f"rank {rank} has the sum 3" in lines for rank, lines in enumerate(seen["logs"])] == [True, True]


async def test_the_examples_job_set_restarts_once_and_completes(space):
    script = block("jobsets", "gangline run").replace("run", f"submit -n {space.name}")
    out, err = await typed(script, box=space.cluster.box)
    assert "the workers' numbers sum to 3" in out
    assert "RuntimeError: worker 1 fails once" in err
    status = (await space.get(yaml.safe_load((ROOT / "examples/job-set.yaml").read_text())))["status"]
    assert (status["restarts"], status["terminalState"]) == (1, "Completed")


async def test_an_mpi_job_sums_across_two_workers(space, mpi):
    spec = {"sshAuthMountPath": mpi.ssh_auth_mount_path, "launcherCreationPolicy": "WaitForWorkersReady"}
    job = mpi_job(policy={"backoffLimit": 0}, spec=spec, launcher=mpi.launcher, **mpi.worker)
    lines = (await succeeds(space, job)).splitlines()
    # Open MPI would run both on the launcher if it had not read the hostfile.
    assert {"2 ranks sum to 3", "rank 0 on j-worker-0", "rank 1 on j-worker-1"} <= set(lines)
    assert "Accepted publickey" in (await space.gangline("logs", "j", "--rank", "2"))[1]


async def test_a_train_job_sums_across_its_launcher_and_a_node(space, mpi):
    keys = {"sshAuthMountPath": mpi.ssh_auth_mount_path, "runLauncherAsNode": True}
    launcher = step("node", "trainer", after={"node": "Ready"}, **mpi.launcher) | {"name": "launcher"}
    success = {"targetReplicatedJobs": ["launcher"]}
    await space.apply(
        runtime("mpi", step("node", **mpi.worker), launcher, policy={"mpi": keys}, successPolicy=success)
    )
    lines = (await succeeds(space, train_job(uses="mpi"))).splitlines()
    assert {"2 ranks sum to 3", "rank 0 on j-launcher-0-0", "rank 1 on j-node-0-0"} <= set(lines)
