"""Upstream's own JobSets, TrainJobs and MPIJobs, on our CRDs and on theirs."""

import pytest
import yaml

from gangline.kinds.trainer.stock import stock_runtimes
from gangline.model.objects import without_nulls
from tests.builders import REFERENCE, flavor, manifest, needs_reference, queue, upstream_crds
from tests.kinds.jobset.sets import finish
from tests.space import eventually_passes, is_ready
from tests.stories.samples import lost
from tests.virtual.cluster import our_crds

pytestmark = needs_reference

POOL = "cloud.google.com/gke-nodepool"
CANNOT_START = {
    # NVIDIA's driver would make it.
    "nvidia-nvbandwidth": "ResourceClaimTemplate nvbandwidth-test-compute-domain-1-channel does not",
    "runtimes-torchtune": "TorchTune, which is not supported",
}


@pytest.fixture(params=["ours", "upstream's"])
def crds(request):
    return our_crds() if request.param == "ours" else upstream_crds("jobset", "trainer", "mpi", "kueue")


def samples():
    """Each file's objects of these kinds, with a TrainJob for each runtime that comes alone."""
    for file in sorted(
        file for each in ("jobset", "trainer", "mpi") for file in REFERENCE.glob(f"next/{each}/*")
    ):
        found = filter(None, yaml.safe_load_all(file.read_bytes()))
        ours = [
            each
            for each in found
            if each["apiVersion"] not in ("kubeflow.org/v1", "resource.nvidia.com/v1beta1")
        ]
        if ours and ours[-1]["kind"] == "ClusterTrainingRuntime":
            spec = {"runtimeRef": {"name": ours[0]["metadata"]["name"]}, "trainer": {"numNodes": 2}}
            ours.append(manifest(ours[0]["apiVersion"], "TrainJob", "trial", spec))
        yield from [(file.stem, ours)] if ours else ()


async def all_start(space, theirs=False):
    """`theirs` fills in the names of rules, which upstream's CRD demands and leaves to its webhook."""
    for pool in range(4):
        await space.nodes(
            cpus=500, memory="4Ti", gpus=100, labels={POOL: f"p{pool}", "node-type": "training"}
        )
    await space.apply(flavor(), *queue("user-queue", 100), manifest("v1", "ServiceAccount", "training-sa"))
    jobs = {}
    for number, (file, objects) in enumerate(samples()):
        objects[-1]["metadata"] |= {"name": f"sample-{number}", "namespace": space.name}
        for index, rule in enumerate(
            objects[-1]["spec"].get("failurePolicy", {}).get("rules", ()) if theirs else ()
        ):
            rule["name"] = f"rule{index}"
        for each in objects:
            jobs[file] = await space.apply(each)
            given = without_nulls(each["spec"])
            assert lost(given, jobs[file]["spec"]) == [], file
    assert len(jobs) == 27

    async def started():
        for file, job in jobs.items():
            record, pods = await space.record(job), await space.pods(job)
            if words := CANNOT_START.get("-".join(file.split("-")[:2])):
                assert words in (record.wait or record.outcome).message, file
            else:
                assert pods, (file, record.wait)
                assert record.grant, (file, record.wait)
                assert len(pods) == sum(each.has_room for each in record.slots()), file
                assert all(map(is_ready, pods)) or "volume-claim" in file, file

    await eventually_passes(started, 120)


async def test_every_sample_loses_no_field_and_starts_or_says_why_not(space, request):
    await all_start(space, theirs="upstream" in request.node.name)
    await space.cluster.falls_quiet()


async def test_the_stock_runtimes_serve_upstreams_jobs(space):
    await space.nodes(cpus=64)
    await space.apply(*stock_runtimes())
    [given] = filter(
        None, yaml.safe_load_all((REFERENCE / "next/trainer/yaml-01-multi-node.yaml").read_bytes())
    )
    job = await space.apply(given)
    await finish(space, await space.running(job, 3))
    await space.status(job, lambda status: status["is"]["Complete"])
