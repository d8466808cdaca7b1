"""A released controller starts jobs of every kind, and this one takes over from it."""

import json
import subprocess
from pathlib import Path

import pytest

from gangline.kinds import KINDS
from gangline.kinds.pods import POD_KINDS
from gangline.lifecycle.kind import PodlessKind
from gangline.lifecycle.record import RECORD_ANNOTATION, VERSION
from gangline.model.resources import POD, SERVICE
from gangline.queues.api import WORKLOAD
from tests.builders import flavor, group, queue, ray_cluster, ray_job
from tests.kinds.appwrapper import wrapping
from tests.kinds.training.jobs import training
from tests.space import uids

RELEASES = {"201a19b": 1}
"""The format that each stores."""


@pytest.fixture(params=RELEASES)
def release(request, tmp_path):
    archive = subprocess.run(
        ["git", "archive", request.param, "src"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"commit {request.param} is not in this checkout's history")
    subprocess.run(["tar", "--extract", "--directory", tmp_path], input=archive.stdout, check=True)
    return tmp_path / "src", RELEASES[request.param]


def every_kind(team):
    """A job of each kind in this queue, with its number of pods."""
    yield ray_cluster(f"{team}-cluster", group(gpus=1), queue=team), 2
    yield ray_job(f"{team}-ray", group(gpus=1), spec={"submissionMode": "InteractiveMode"}, queue=team), 2
    for kind, replicas in {
        "PyTorchJob": {"Master": 1, "Worker": 1},
        "TFJob": {"Chief": 1, "Worker": 1},
        "XGBoostJob": {"Master": 1, "Worker": 1},
        "JAXJob": {"Worker": 2},
        "PaddleJob": {"Worker": 2},
    }.items():
        yield (
            training(kind, f"{team}-{kind.lower()}", pod={"gpus": 1}, metadata={"queue": team}, **replicas),
            2,
        )
    yield wrapping.job(f"{team}-batch", 2, {"suspend": True}, queue=team, gpus=1), 2
    yield wrapping.newer(f"{team}-newer", wrapping.pytorch_job(f"{team}-inner", gpus=1), queue=team), 2
    for name, version in (f"{team}-mcad", wrapping.MCAD), (f"{team}-older", wrapping.OLDER):
        yield (
            wrapping.older(name, wrapping.tracked(wrapping.job(name, gpus=1)), version=version, queue=team),
            1,
        )


async def stored_formats(space):
    texts = (each["metadata"]["annotations"][RECORD_ANNOTATION] for each in await space.list(WORKLOAD))
    return {json.loads(text)["version"] for text in texts}


@pytest.mark.quick
async def test_a_switch_from_a_released_controller_disturbs_no_pod(space, release):
    source, old_format = release
    await space.cluster.controller.start(source=source)
    await space.nodes(cpus=128, gpus=64)
    await space.apply(flavor(), *queue("open", 32), *queue("full", 2))
    await space.running(await space.apply(ray_cluster("filler", group(gpus=2), queue="full")), 2)
    running = [(await space.apply(job), count) for job, count in every_kind("open")]
    waiting = [(await space.apply(job), count) for job, count in every_kind("full")]
    newer = *POD_KINDS, *(kind for kind in KINDS if isinstance(kind, PodlessKind) or kind.left_to)
    served = {(kind.resource.api_version, kind.resource.kind) for kind in KINDS if kind not in newer}
    assert {(job["apiVersion"], job["kind"]) for job, _ in running} == served
    for job, count in running:
        await space.running(job, count)
    for job, _ in waiting:
        await space.waits(job, "Needs more quota")
    await space.cluster.falls_quiet()
    assert await stored_formats(space) == {old_format}
    before, pods = await space.versions(POD, SERVICE), await space.pods()

    await space.cluster.controller.start()
    await space.cluster.falls_quiet()
    assert await space.versions(POD, SERVICE) == before

    # It has not merely left them alone: the waiting start, and the running are repaired.
    [larger, _] = queue("full", 32)
    await space.patch(larger, {"spec": larger["spec"]})
    for job, count in waiting:
        await space.running(job, count)
    assert uids(pods) <= uids(await space.pods())
    cluster, _ = running[0]
    [worker] = await space.pods(cluster, "ray.io/node-type=worker")
    await space.delete(worker, grace=0)
    await space.running(cluster, 2)
    assert (await space.record(cluster)).attempt.number == 1
    assert VERSION in await stored_formats(space)
