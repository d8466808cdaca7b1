import asyncio
import contextlib
import json
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest

from gangline.kube import Api, connect
from gangline.model.resources import NAMESPACE, POD, SERVICE_ACCOUNT
from gangline.sandbox import NodeSpec, Sandbox, sandbox
from tests.space import eventually


@dataclass
class Space:
    """One test's own namespace in the shared sandbox."""

    box: Sandbox
    api: Api
    name: str
    workdir: Path

    async def create(self, resource, name, metadata=(), **parts):
        metadata = {"name": name, "namespace": self.name, **dict(metadata)}
        return json.loads(await self.api.create(resource, {"metadata": metadata, **parts}))

    async def get(self, resource, name):
        return await self.api.get(resource, self.name, name, dict)

    async def pod(self, name, *containers, node="real", metadata=(), **spec):
        """Create a pod. A container is a shell script, or its fields with the script under `sh`."""
        spec = {"restartPolicy": "Never", "nodeSelector": {"kubernetes.io/hostname": node}, **spec}
        spec["containers"] = [_container(f"c{n}", each) for n, each in enumerate(containers)]
        spec["initContainers"] = [
            _container(f"i{n}", each) for n, each in enumerate(spec.get("initContainers", ()))
        ]
        return await self.create(POD, name, metadata, spec=spec)

    async def status(self, name, wanted):
        """The pod's status, once `wanted` holds for it."""

        async def reached():
            seen = (await self.get(POD, name))["status"]
            seen["is"] = {each["type"]: each["status"] == "True" for each in seen.get("conditions", ())}
            seen["first"] = seen.get("containerStatuses", [{}])[0]
            with contextlib.suppress(KeyError):
                if wanted(seen):
                    return seen
            raise AssertionError(f"pod {name} stayed at {seen}")

        return await eventually(reached)

    async def ready(self, name):
        return await self.status(name, lambda status: status["is"]["Ready"])

    async def ended(self, name):
        return await self.status(name, lambda status: status["phase"] in ("Succeeded", "Failed"))

    async def gone(self, resource, name, seconds=60):
        async def check():
            return not await self.get(resource, name)

        await eventually(check, seconds)

    async def output(self, *containers, **spec):
        """The lines that the first container of a new pod prints on its way to success."""
        await self.pod("run", *containers, **spec)
        status = await self.ended("run")
        log = await self.kubectl("logs", "run", "-c", "c0")
        assert status["phase"] == "Succeeded", (log, status)
        return log.splitlines()

    async def kubectl(self, *arguments):
        process = await asyncio.create_subprocess_exec(
            *(self.box.kubectl, "--kubeconfig", self.box.kubeconfig, "-n", self.name, *arguments),
            *("--cache-dir", self.box.directory / "kubectl-cache"),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        return (await process.communicate())[0].decode()


def _container(name, container):
    fields = {"sh": container} if isinstance(container, str) else dict(container)
    if script := fields.pop("sh", None):
        fields["command"] = ["sh", "-ec", script]
    return {"name": name, "image": "unused", **fields}


@pytest.fixture(scope="session")
async def shared_sandbox(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("workdir")
    (workdir / "claimed").mkdir()
    nodes = [NodeSpec("real"), NodeSpec("pretend", simulated=True)]
    packages = tmp_path_factory.mktemp("packages")
    (packages / "on_the_python_path.py").touch()
    async with contextlib.AsyncExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(packages), prepend=":")
            box = await stack.enter_async_context(sandbox(nodes, {"data": workdir / "claimed"}, workdir))
        yield box, await stack.enter_async_context(connect(box.kubeconfig)), workdir


@pytest.fixture
async def space(shared_sandbox):
    box, api, workdir = shared_sandbox
    space = Space(box, api, f"test-{uuid.uuid4().hex[:8]}", workdir)
    await api.create(NAMESPACE, {"metadata": {"name": space.name}})
    await eventually(lambda: space.get(SERVICE_ACCOUNT, "default"))
    yield space
    await api.request("DELETE", POD.path(space.name), {"gracePeriodSeconds": 0})
