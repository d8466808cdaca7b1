"""Upstream's own wrappers."""

import asyncio

import pytest

from gangline.model.documents import read_documents
from tests.builders import REFERENCE, flavor, manifest, needs_reference, queue
from tests.kinds.appwrapper.wrapping import small_crd
from tests.space import Space, eventually
from tests.stories.samples import lost

pytestmark = needs_reference

STOPPED = {
    "sample-lws": "the cluster does not serve leaderworkerset.x-k8s.io",
    "sample-appwrapper-lws": "the cluster does not serve leaderworkerset.x-k8s.io",
    "aw-all-params": "asks for intel.com/gpu",
    "prio-test-cluster": "PriorityClass default does not exist",
}


@pytest.fixture
def crds(crds):
    return [*crds, small_crd("route.openshift.io", "v1", "Route")]


def moved(value, namespace):
    match value:
        case dict():
            return {key: namespace if key == "namespace" else moved(v, namespace) for key, v in value.items()}
        case list():
            return [moved(each, namespace) for each in value]
    return value


async def fate_of(space, wrapper):
    """Why it does not run, or nothing if it does."""
    wrapper = moved(wrapper, space.name)
    if name := wrapper["metadata"].get("labels", {}).get("kueue.x-k8s.io/queue-name"):
        await space.apply(manifest("kueue.x-k8s.io/v1beta2", "LocalQueue", name, {"clusterQueue": "all"}))
    stored = await space.apply(wrapper)
    assert lost(wrapper["spec"], stored["spec"]) == []

    async def decided():
        record, status = await space.record(stored), (await space.get(stored))["status"]
        if record.started:
            assert status.get("running") or status.get("phase") == "Running"
            return [""]
        why = record.outcome or record.eviction or record.wait
        assert why
        assert record.outcome or record.eviction or record.wait.hopeless
        assert any(why.message in each.get("message", "") for each in status["conditions"])
        return [why.message]

    [fate] = await eventually(decided, 120)
    await space.delete(stored)
    return fate


async def test_every_wrapper_of_upstream_is_accepted_whole_and_runs_or_says_why_not(space):
    files = sorted(each for each in REFERENCE.glob("manifests/*/*") if "kind: AppWrapper" in each.read_text())
    wrappers = [each for file in files for each in read_documents(file) if each["kind"] == "AppWrapper"]
    assert len(wrappers) >= 40
    wanted = {"type": "kwok", "interactivetest": "interactivetest", "jobtest": "jobtest"}
    await space.nodes(4, cpus=256, memory="2Ti", gpus=64, labels=wanted)
    await space.apply(flavor(), queue("all", 256)[0])
    few = asyncio.Semaphore(6)

    async def check(wrapper):
        name = wrapper["metadata"]["name"]
        async with few:
            why = await fate_of(await Space(space.cluster).open(), wrapper)
        assert STOPPED[name] in why if name in STOPPED else not why, f"{name}: {why}"

    await asyncio.gather(*map(check, wrappers))
