"""Upstream's own manifests, and upstream's CRDs in place of ours."""

import asyncio

import pytest

from gangline.client.applying import install_crds
from gangline.install import crds
from gangline.kinds import KINDS
from gangline.model.documents import read_documents
from gangline.model.objects import without_nulls
from gangline.model.resources import CRD
from tests.builders import REFERENCE, flavor, manifest, needs_reference, queue
from tests.e2e.harness import Space, eventually, installed, space_in
from tests.kinds.appwrapper.wrapping import (
    MCAD,
    OLDER,
    deployment,
    job,
    newer,
    older,
    phase,
    pod,
    small_crd,
    state,
    tracked,
)

pytestmark = needs_reference

STOPPED = {
    "sample-jobset": "the cluster does not serve jobset.x-k8s.io",
    "sample-lws": "the cluster does not serve leaderworkerset.x-k8s.io",
    "sample-appwrapper-lws": "the cluster does not serve leaderworkerset.x-k8s.io",
    "aw-all-params": "asks for intel.com/gpu",
    "prio-test-cluster": "PriorityClass default does not exist",
}


@pytest.fixture(scope="module")
async def cluster():
    async with installed(crds=[*crds(KINDS), small_crd("route.openshift.io", "v1", "Route")]) as cluster:
        yield cluster


def within(given, stored):
    match given:
        case dict():
            return all(key in stored and within(value, stored[key]) for key, value in given.items())
        case list():
            return len(given) == len(stored) and all(map(within, given, stored))
    return given == stored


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
    assert within(without_nulls(wrapper["spec"]), stored["spec"])

    async def decided():
        record, status = await space.record(stored), (await space.get(stored))["status"]
        if record.whole:
            assert status.get("running") or status.get("phase") == "Running"
            return [""]
        why = record.outcome or record.setback or record.wait
        assert why
        assert record.outcome or record.setback or record.wait.hopeless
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


async def swap_in(cluster, path):
    [crd] = read_documents(REFERENCE / "crds" / path)
    await cluster.controller.kill()
    code, _, errors = await cluster.kubectl("delete", "crd", crd["metadata"]["name"])
    assert code == 0, errors
    await install_crds(cluster.api, [{key: value for key, value in crd.items() if key != "status"}])
    assert len((await cluster.api.get(CRD, "", crd["metadata"]["name"], dict))["spec"]["versions"]) == 1


async def falls_quiet(cluster):
    """A status of which the CRD dropped a part would be written for ever."""

    async def quiet():
        before = await cluster.writes()
        await asyncio.sleep(1.5)  # Longer than any write is put off.
        assert await cluster.writes() == before

    await eventually(quiet, 30)


@pytest.mark.parametrize("version", [MCAD, OLDER])
async def test_mcads_own_crds_are_served(cluster, version):
    await swap_in(cluster, f"mcad/{version.partition('/')[0]}_appwrappers.yaml")
    async with space_in(cluster) as space:
        await space.nodes()
        spec = {"priority": 5, "schedulingSpec": {"minAvailable": 1}}
        wrapper = await space.apply(older("old", tracked(job()), deployment(), version=version, spec=spec))
        waiting = await space.apply(older("waiting", pod(gpus=1), version=version))
        wrong = await space.apply(older("wrong", manifest("v1", "Namespace", "mine"), version=version))
        await space.running(wrapper, 2)
        await space.end_pod((await space.pods(wrapper, "app!=web"))[0])
        await space.status(wrapper, state("RunningHoldCompletion"))
        await space.status(waiting, lambda status: status["queuejobstate"] == "Backoff")
        await space.status(wrong, state("Failed"))
        await falls_quiet(cluster)
        await space.delete(deployment())
        await space.status(wrapper, state("Completed"))


async def test_the_crd_of_v1beta2_is_served(cluster):
    await swap_in(cluster, "appwrapper/workload.codeflare.dev_appwrappers.yaml")
    async with space_in(cluster) as space:
        await space.nodes()
        wrapper = await space.apply(newer("new", job(), settings={"retryPausePeriodDuration": "0s"}))
        waiting = await space.apply(newer("waiting", pod(gpus=1)))
        wrong = await space.apply(newer("wrong", manifest("v1", "Namespace", "mine")))
        await space.end_pod((await space.running(wrapper, 1))[0], 1)
        await space.status(
            wrapper, lambda status: status["resettingCount"] == 1 and status["is"]["PodsReady"]
        )
        await space.status(waiting, lambda status: "gpu" in status["said"]["QuotaReserved"]["message"])
        await space.status(wrong, phase("Failed"))
        await falls_quiet(cluster)
        await space.end_pod((await space.running(wrapper, 1))[0])
        await space.status(wrapper, phase("Succeeded"))
