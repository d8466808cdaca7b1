"""The manifests of Ray that KubeRay and Kueue publish, as they are."""

import pytest
import yaml

from gangline.kinds.ray.api import RAY_JOB
from tests.builders import KUEUE, REFERENCE, flavor, needs_reference, queue, upstream_crds
from tests.space import eventually, eventually_passes
from tests.stories.samples import lost
from tests.stories.serving import says, serves, with_serve

pytestmark = needs_reference

KINDS = ("RayCluster", "RayJob")
WHY_NOT = {
    "ray-cluster.gke-bucket": 'serviceaccount "my-ksa" not found',
    "ray-cluster.mtls": "spec.tlsOptions: is not supported",
    "ray-job.pytorch-image-classifier": 'serviceaccount "pytorch-distributed-training" not found',
    "ray-job.use-existing-raycluster": "does not exist",
}


def documents(file):
    return list(filter(None, yaml.load_all(file.read_bytes(), yaml.CSafeLoader)))


SAMPLES = [
    file
    for file in sorted(REFERENCE.glob("manifests/*/*.yaml"))
    if any(f"kind: {kind}" in file.read_text().splitlines() for kind in KINDS)
]
OWNERS = sorted(REFERENCE.glob("next/kuberay/*.yaml"))


def pods_of(spec):
    ray = spec.get("rayClusterSpec", spec)
    groups = ray.get("workerGroupSpecs", ())
    workers = sum(max(each["replicas"], each["minReplicas"]) * each["numOfHosts"] for each in groups)
    return 1 + workers + (spec.get("submissionMode") == "K8sJobMode")


async def add_what_it_selects(space, spec):
    ray = spec.get("jobTemplate", spec).get("rayClusterSpec", spec.get("rayClusterConfig", spec))
    size = {
        "cpus": 2000,
        "memory": "16Ti",
        "gpus": 8,
        "resources": {"google.com/tpu": 256, "ephemeral-storage": "1Ti"},
    }
    for each in filter(None, [ray.get("headGroupSpec"), *ray.get("workerGroupSpecs", ())]):
        await space.nodes(labels=each["template"]["spec"].get("nodeSelector", {}), **size)


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.stem)
async def test_a_sample_loses_no_field_and_gets_its_pods_or_says_why_not(space, file):
    [sample] = [each for each in documents(file) if each["kind"] in KINDS]
    if name := sample["metadata"].get("labels", {}).get(f"{KUEUE}/queue-name"):
        await space.apply(flavor(), *queue(name, 8))
    await add_what_it_selects(space, sample["spec"])
    job = await space.apply(*(each for each in documents(file) if each["apiVersion"] == "v1"), sample)
    assert lost(sample["spec"], job["spec"]) == []

    if why := next((why for ending, why in WHY_NOT.items() if file.stem.endswith(ending)), None):

        async def explained():
            statuses = [each.get("status", {}) for each in space.cluster.history(job)]
            assert any(why in each.get("message", each.get("reason", "")) for each in statuses)
            assert not await space.pods(job)

        await eventually_passes(explained)
    else:
        await space.running(job, pods_of(job["spec"]), seconds=120)


@pytest.mark.parametrize("on_theirs", [False, True], ids=["our CRDs", "upstream's"])
@pytest.mark.parametrize("file", OWNERS, ids=lambda file: file.stem)
async def test_a_service_or_a_schedule_loses_no_field_and_starts(space, file, on_theirs):
    for crd in upstream_crds("kuberay", "kuberay-serving") if on_theirs else ():
        space.cluster.server.catalog.install(crd)
    [sample] = [each for each in documents(file) if each["apiVersion"] == "ray.io/v1"]
    with_serve(space)
    await space.apply(flavor(), *queue("user-queue", 8))
    await add_what_it_selects(space, sample["spec"])
    made = await space.apply(*(each for each in documents(file) if each["kind"] == "ConfigMap"), sample)
    assert lost(sample["spec"], made["spec"]) == []

    if sample["kind"] == "RayCronJob":
        [job] = await eventually(lambda: space.list(RAY_JOB), 70)
        await space.running(job, pods_of(job["spec"]))
        return
    await serves(space, made)
    if "custom-serve-service" in file.stem:
        await says(space, made, "Supported", "is left out")
