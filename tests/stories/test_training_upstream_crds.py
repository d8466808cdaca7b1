"""A training job on Kubeflow's and Kueue's own CRDs, which drop every field that they do not know."""

import asyncio

import pytest

from tests.builders import needs_reference, upstream_crds
from tests.kinds.training.driving import attempt, counts, order, reaches, start
from tests.kinds.training.jobs import FRAMEWORKS, training

pytestmark = needs_reference


@pytest.fixture
def crds():
    return upstream_crds("training", "kueue")


async def test_every_kind_restarts_settles_and_keeps_its_first_failure_to_the_end(space):
    await space.nodes(cpus=32)

    async def restart(kind):
        types = {"Worker": 2} if kind == "JAXJob" else {"Master": 1, "Worker": 1}
        policy = {"backoffLimit": 1, "cleanPodPolicy": "All"}
        job, pods = await start(space, training(kind, kind.lower(), "ExitCode", policy, **types), 2)
        await space.end_pod(pods["worker-0"], 137, "OOMKilled")
        return job, await attempt(space, job, 2, 2)

    restarted = await asyncio.gather(*map(restart, FRAMEWORKS))
    await space.cluster.falls_quiet()
    for job, pods in restarted:
        await space.end_pod(pods["worker-0"], 143)
        await space.running(job, 0)
        status = await reaches(space, job, "Failed")
        assert order(status) == ["Created", "FirstFailure", "Running", "Failed"]
        assert "exit code 137 (OOMKilled)" in status["said"]["FirstFailure"]["message"]
        assert counts(status)["Worker"]["failed"] == 1


async def test_a_name_that_these_crds_take_is_still_refused_if_it_is_too_long(space):
    await space.nodes()
    job = await space.apply(training("JAXJob", "n" * 60, Worker=1))
    assert "metadata.name" in (await reaches(space, job, "Waiting"))["said"]["Waiting"]["message"]
    assert not await space.pods()
