"""Real torchrun across real nodes, and the faults of those nodes."""

from tests.kinds.training.driving import attempt, reaches, retries, start
from tests.kinds.training.jobs import pytorch
from tests.nodes.jobs import SLOW, pod, prints, torchrun
from tests.space import eventually, eventually_passes
from tests.stories.nodes import node_of

POLITE = "sh", "-c", "trap 'exit 0' TERM; sleep inf & wait"
NO_RETRY = {"restart": "Never", "run": {"backoffLimit": 0}}


async def trains(space, job, number):
    """The pods of that attempt, once their ranks have found each other."""
    pods = await attempt(space, job, number, 2, SLOW)
    for each in pods.values():
        await prints(space, each, "2 ranks")
    assert len(set(map(node_of, pods.values()))) == 2
    return pods


async def succeeds(space, job, folder):
    (folder / "stop").touch()
    status = await space.status(job, lambda status: status["completionTime"], SLOW)
    assert status["is"].get("Succeeded"), status["conditions"]


async def test_torchrun_spans_two_nodes_and_a_drain_costs_it_no_retry(space, tmp_path):
    job = await space.apply(torchrun(tmp_path, **NO_RETRY))
    drained = node_of((await trains(space, job, 1))["worker-0"])
    code, _, complaint = await space.cluster.kubectl("drain", drained, "--timeout=120s")
    assert code == 0, complaint
    assert drained not in map(node_of, (await trains(space, job, 2)).values())
    await retries(space, job, 0)
    await succeeds(space, job, tmp_path)


async def test_a_job_leaves_a_stopped_kubelet_whose_return_ends_the_old_rank(space, tmp_path):
    job = await space.apply(torchrun(tmp_path, **NO_RETRY))
    node = space.cluster.nodes[node_of((await trains(space, job, 1))["worker-0"])]
    await node.stop_kubelet()
    await space.waits(job, f"Pod j-worker-0 is on node {node.name}, which is not ready.", SLOW)
    assert node.name not in map(node_of, (await trains(space, job, 2)).values())
    said = (await reaches(space, job, "Running"))["said"]
    assert f"Pod j-worker-0 was lost with node {node.name}" in said["NodeFault"]["message"]

    async def ended():
        assert not node.containers(space.name)

    assert node.containers(space.name)
    await node.mend()
    await eventually_passes(ended, SLOW)
    await succeeds(space, job, tmp_path)


async def test_jobs_go_round_a_failing_device_plugin_until_its_node_is_quarantined(space):
    bad = space.cluster.nodes["node-1"]
    bad.gpu.failing = True
    for name in "abc":
        job = await space.apply(pytorch(name, 1, pod=pod("sleep", "inf"), **NO_RETRY))
        status = await space.status(job, lambda status: status["is"]["Running"] and status["is"]["NodeFault"])
        words = "UnexpectedAdmissionError", f"Node {bad.name} rejected", "the GPU has fallen off the bus"
        assert all(each in status["said"]["NodeFault"]["message"] for each in words), status
        assert bad.name not in map(node_of, await space.running(job, 2))
        await space.delete(job, propagation="Foreground")
        await space.gone(job)

    async def quarantined():
        return f"{bad.name} is quarantined until" in (await space.gangline("nodes"))[1]

    await eventually(quarantined)
    bad.gpu.failing = False
    whole = await space.apply(pytorch("whole", 2, pod=pod("sleep", "inf")))
    await space.waits(whole, "")
    assert (await space.gangline("nodes", "--release", bad.name))[0] == 0
    await space.running(whole, 3)


async def test_a_rank_that_outgrows_its_memory_is_retried_and_named(space):
    greedy = pod("python", "-c", "b'x' * 2**30", limits={"memory": "64Mi"})
    job = await space.apply(pytorch(workers=0, pod=greedy, restart="ExitCode", run={"backoffLimit": 1}))
    status = await space.status(job, lambda status: status["is"]["Failed"], SLOW)
    assert "OOMKilled" in status["said"]["Failed"]["message"]
    await retries(space, job, 1)


async def test_the_kubelets_own_restarts_count_against_the_backoff_limit(space):
    crashing = pod("sh", "-c", "echo out of luck; exit 3")
    job = await space.apply(pytorch(workers=0, pod=crashing, restart="OnFailure", run={"backoffLimit": 2}))
    status = await space.status(job, lambda status: status["is"]["Failed"], SLOW)
    assert "exit code 3 (Error), as rank 0: out of luck" in status["said"]["Failed"]["message"]


async def test_a_rank_that_exits_with_0_when_it_is_evicted_has_not_succeeded(space):
    job, pods = await start(space, pytorch(workers=0, pod=pod(*POLITE), **NO_RETRY), 1)
    await space.evict(pods["master-0"])
    await attempt(space, job, 2, 1)
    assert "Succeeded" not in (await reaches(space, job, "Running"))["said"]


async def test_a_pod_that_is_evicted_for_its_own_storage_fails_in_the_kubelets_words(space):
    fill = "dd if=/dev/zero of=/tmp/large bs=1M count=20; sleep inf"
    greedy = pod("sh", "-c", fill, limits={"ephemeral-storage": "10Mi"})
    job = await space.apply(pytorch(workers=0, pod=greedy, **NO_RETRY))
    status = await space.status(job, lambda status: status["is"]["Failed"], SLOW)
    assert (
        "Evicted, as rank 0: Pod ephemeral local storage usage exceeds" in status["said"]["Failed"]["message"]
    )


async def test_a_pod_that_exits_with_0_at_its_deadline_has_failed(space):
    polite = pod(*POLITE, activeDeadlineSeconds=8)
    job = await space.apply(pytorch(workers=0, pod=polite, **NO_RETRY))
    status = await space.status(job, lambda status: status["completionTime"], SLOW)
    assert "DeadlineExceeded" in status["said"]["Failed"]["message"]


async def test_an_image_that_no_node_holds_is_named(space):
    absent = pod("true", container={"image": "localhost/absent:1", "imagePullPolicy": "Never"})
    job = await space.apply(pytorch(workers=0, pod=absent))
    await space.waits(job, "pod j-master-0: ErrImageNeverPull")
