"""Wrappers on upstream's CRDs. A status of which a CRD dropped a part would be written for ever."""

import pytest

from gangline.client.installing import install_crds
from gangline.model.documents import read_documents
from gangline.model.resources import CRD
from tests.builders import REFERENCE, manifest, needs_reference
from tests.e2e.harness import installed, space_in
from tests.kinds.appwrapper.wrapping import (
    MCAD,
    OLDER,
    deployment,
    job,
    newer,
    older,
    phase,
    pod,
    state,
    tracked,
)

pytestmark = needs_reference


@pytest.fixture(scope="module")
async def cluster():
    async with installed() as cluster:
        yield cluster


async def swap_in(cluster, path):
    [crd] = read_documents(REFERENCE / "crds" / path)
    await cluster.controller.kill()
    code, _, errors = await cluster.kubectl("delete", "crd", crd["metadata"]["name"])
    assert code == 0, errors
    await install_crds(cluster.api, [{key: value for key, value in crd.items() if key != "status"}])
    assert len((await cluster.api.get(CRD, "", crd["metadata"]["name"], dict))["spec"]["versions"]) == 1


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
        await cluster.falls_quiet()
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
        await cluster.falls_quiet()
        await space.end_pod((await space.running(wrapper, 1))[0])
        await space.status(wrapper, phase("Succeeded"))
