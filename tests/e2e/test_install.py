"""The install as an administrator applies it, with its Deployment running in the sandbox."""

import asyncio
import json
from pathlib import Path

import pytest

from gangline.install import NAMESPACE
from gangline.kube import connect
from gangline.model.resources import LEASE, POD
from gangline.sandbox import sandbox
from tests.e2e.harness import Cluster, gangline
from tests.space import eventually, is_ready

pytestmark = pytest.mark.load_sensitive

ROOT = Path(__file__).parents[2]


async def test_the_deployment_runs_the_demo_under_its_own_account_and_the_job_survives_its_leader():
    _, install, _ = await gangline("manifests", "--flag=--lease-duration=30")
    assert (await gangline("manifests", "--flag=--lease-duration=30"))[1] == install
    async with sandbox(workdir=ROOT) as box, connect(box.kubeconfig) as api:
        kubectl = Cluster(box, api).kubectl
        code, _, err = await kubectl("apply", "-f", "-", stdin=install)
        assert (code, err) == (0, "")

        async def leader():
            assert [is_ready(pod) for pod in await api.items(POD, dict, NAMESPACE)] == [True, True]
            return (await api.get(LEASE, NAMESPACE, "gangline", dict) or {})["spec"]["holderIdentity"]

        first = await eventually(leader, 120)
        assert (await gangline("doctor", "--kubeconfig", box.kubeconfig))[:2] == (0, "Nothing is amiss.\n")
        demo = asyncio.create_task(
            gangline("submit", ROOT / "examples/first-job.yaml", "--kubeconfig", box.kubeconfig)
        )

        async def started():
            return (
                sum(pod["status"]["phase"] == "Running" for pod in await api.items(POD, dict, "default")) >= 3
            )

        await eventually(started, 180)
        await api.request("DELETE", POD.path(NAMESPACE, first.partition("_")[0]), {"gracePeriodSeconds": 0})
        code, out, err = await demo
        assert (code, "pi is about 3.14" in out) == (0, True), err
        assert await eventually(leader, 120) != first
        status = json.loads(
            (await gangline("status", "first-job", "-o", "json", "--kubeconfig", box.kubeconfig))[1]
        )
        assert status["job"]["attempt"] == 1
