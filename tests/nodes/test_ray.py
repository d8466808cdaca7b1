"""RayJobs from an image, with the controller in the cluster too."""

import json

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER
from tests.builders import group, ray_job, template
from tests.e2e.real_ray.driving import HEAD, SLOW, patient, reaches, small
from tests.nodes.jobs import prints, ray_pod
from tests.space import eventually, eventually_passes
from tests.stories.nodes import node_of

pytestmark = patient

SUBMITTER = "batch.kubernetes.io/job-name"


def pi(**spec):
    """The head and the worker take a GPU each, and so a node each."""
    workers = group(pod=template(**ray_pod(gpus=1)), rayStartParams={"num-cpus": "1"})
    spec = {"entrypoint": "python examples/estimate_pi.py", "shutdownAfterJobFinishes": True, **spec}
    return small(ray_job("pi", workers, head=template(**ray_pod(gpus=1)), spec=spec))


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode"])
async def test_a_job_is_followed_to_its_result_and_its_cluster_goes(space, mode):
    code, out, err = await space.gangline("submit", "-", stdin=json.dumps(job := pi(submissionMode=mode)))
    assert (code, "pi is about 3.14" in out) == (0, True), err
    assert (await reaches(space, job, "Complete"))["jobStatus"] == "SUCCEEDED"

    async def cleaned_up():
        assert not await space.list(RAY_CLUSTER)

    await eventually_passes(cleaned_up)


async def test_a_job_whose_heads_node_is_cut_off_starts_again_at_no_cost(space):
    job = await space.apply(pi(entrypoint="echo begun; sleep inf"))
    await space.status(job, lambda status: status["jobStatus"] == "RUNNING", SLOW)
    [head] = await space.pods(job, HEAD)
    space.cluster.nodes[node_of(head)].cut_off()

    async def elsewhere():
        return [each for each in await space.pods(job, HEAD) if node_of(each) not in (None, node_of(head))]

    await eventually(elsewhere, SLOW)
    status = await space.status(job, lambda status: status["jobStatus"] == "RUNNING", SLOW)
    assert status["failed"] == 0
    await prints(space, (await space.pods(job, SUBMITTER))[0], "begun")
