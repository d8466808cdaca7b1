"""Three real nodes, with Gangline installed as an administrator would."""

import asyncio
import contextlib
import os
from pathlib import Path

import pytest

from gangline.install import NAMESPACE as SYSTEM
from gangline.kube import ApiError, connect
from gangline.model.resources import NODE, POD
from tests.builders import GPU
from tests.e2e.harness import Cluster, Space, gangline
from tests.nodes.control_plane import ControlPlane
from tests.nodes.images import build_images
from tests.nodes.isolation import machine
from tests.nodes.node import NAMES, Node
from tests.space import eventually, eventually_passes, is_ready


class RealCluster(Cluster):
    nodes = {}

    async def mend(self):
        """Returns once every node offers its GPU, and both replicas of the controller are ready."""
        for node in self.nodes.values():
            await node.mend()
            with contextlib.suppress(ApiError):
                await self.api.patch(NODE, "", node.name, {"spec": {"unschedulable": None}})

        async def whole():
            states = [
                (is_ready(each), each["spec"].get("taints"), each["status"]["allocatable"][GPU])
                for each in await self.api.items(NODE, dict)
            ]
            assert states == [(True, None, "1")] * len(NAMES)
            assert [is_ready(each) for each in await self.api.items(POD, dict, SYSTEM)] == [True, True]

        await eventually_passes(whole, 180)

    async def logs(self, namespace):
        pods = [each["metadata"]["name"] for each in await self.api.items(POD, dict, namespace)]
        words = "logs", "--all-containers", "--prefix", "--tail=200", "-n", namespace
        return "".join([(await self.kubectl(*words, each))[1] for each in pods])


@pytest.fixture(scope="session")
async def cluster():
    if "GANGLINE_NODES" not in os.environ:
        pytest.exit("Only `make test-nodes` runs these tests, since it first cuts them off from the machine.")
    folder = Path(os.environ["GANGLINE_NODES"])
    archives = build_images(folder / "downloads", folder / "images")
    plane = ControlPlane(folder / "control-plane", folder / "downloads", NAMES)
    plane.start_api_server()
    async with connect(plane.kubeconfig) as api, contextlib.AsyncExitStack() as stack:

        async def serving():
            with contextlib.suppress(ApiError):
                return await api.request("GET", "/readyz")

        await eventually(serving)
        plane.start_its_clients()
        cluster = RealCluster(plane, api)
        cluster.nodes = {
            name: Node(name, stack.enter_context(machine(name)), folder / name, plane) for name in NAMES
        }
        await asyncio.gather(*(asyncio.to_thread(each.load, archives) for each in cluster.nodes.values()))
        code, _, complaint = await cluster.kubectl("apply", "-f", "-", stdin=(await gangline("manifests"))[1])
        assert (code, complaint) == (0, "")
        yield cluster


@pytest.fixture
async def space(cluster):
    """The test fails if the controller has logged a traceback, or has lacked a right."""
    await cluster.mend()
    space = await Space(cluster).open()
    yield space
    await cluster.mend()
    print(await cluster.logs(space.name), logged := await cluster.logs(SYSTEM))
    await space.close()

    async def stopped():
        assert not [each for node in cluster.nodes.values() for each in node.containers(space.name)]

    await eventually_passes(stopped, 120)
    assert not [word for word in ("Traceback", "forbidden: User") if word in logged]
