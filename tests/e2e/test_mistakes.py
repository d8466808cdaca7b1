"""What a newcomer gets wrong, and is told."""

from gangline.history.api import JOB_RECORD
from tests.builders import default_queue, flavor, priorities
from tests.e2e.harness import gangline
from tests.kinds.training.driving import left, start
from tests.kinds.training.jobs import pytorch
from tests.space import eventually


async def submit(space, *options):
    place = "--kubeconfig", space.cluster.box.kubeconfig, "-n", space.name
    return await gangline("submit", *place, "--detach", "--no-working-dir", *options, "--", "true")


async def test_a_wrong_name_is_told_at_once_and_the_doctor_tells_the_administrator(space):
    await space.nodes(gpus=1, labels={"gpu_type": "A100"})
    await space.apply(flavor(nodeLabels={"gpu_type": "A10O"}), *default_queue("vision", 1))
    await space.apply(*priorities(normal=1, urgent=9))
    code, _, err = await submit(space, "--name", "lost", "--queue", "vision", "--priority", "high")
    assert code == 0
    assert "It waits, since LocalQueue vision does not exist. Choose from: default." in err
    assert "WorkloadPriorityClass high does not exist. Choose from: normal, urgent." in err
    assert "Choose from: default." in (await space.gangline("why", "lost"))[1]

    _, out, _ = await gangline("doctor", "--kubeconfig", space.cluster.box.kubeconfig)
    assert "note: ResourceFlavor any has quota, and no node has its labels: gpu_type=A10O." in out
    assert f"note: Waiting in vain: {space.name}/lost.\n  LocalQueue vision does not exist" in out


async def test_an_error_names_what_was_typed(space):
    assert (await submit(space, "--time", "30"))[2].startswith("error: --time: ")
    assert (await submit(space, "-n", "visoin"))[2] == "error: Namespace visoin does not exist.\n"
    await submit(space, "--name", "twice")
    assert (await submit(space, "--name", "twice"))[2].startswith("error: Job twice: exists already")


async def test_logs_that_have_gone_are_accounted_for(space):
    await space.nodes()
    job, pods = await start(space, pytorch(restart="Never", run={"cleanPodPolicy": "Running"}))
    await space.end_pod(pods["worker-0"], 1, message="diverged")
    await left(space, ["j-worker-0"], ["j-worker-0"])
    assert (
        "only these have kept their pods and logs: 1 "
        in (await space.gangline("logs", "j", "--rank", "0"))[2]
    )

    await eventually(lambda: space.list(JOB_RECORD), 60)
    await space.delete(job)
    await space.gone(job)
    code, _, err = await space.gangline("logs", "j")
    assert (code, "pytorchjob/j has been deleted, and its pods' logs with it." in err) == (1, True), err
