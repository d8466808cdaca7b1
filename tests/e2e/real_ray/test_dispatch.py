"""Three real control planes: a manager with no nodes, a small worker, and one on which real Ray runs."""

import asyncio
import contextlib
import json

import pytest
import yaml
from yarl import URL

from gangline.install import crds
from gangline.kinds import KINDS
from gangline.kinds.ray.api import RAY_JOB
from gangline.sandbox import NodeSpec
from tests.builders import REFERENCE, flavor, group, queue, ray_job, upstream_crds
from tests.e2e.harness import Space, command, gangline, installed
from tests.e2e.manual import ROOT, block, shell
from tests.e2e.real_ray.driving import SLOW, patient, reaches, small
from tests.kinds.appwrapper import wrapping
from tests.space import eventually_passes
from tests.stories.dispatching import GATE, runs_in, trainer

pytestmark = patient


class Cable:
    """Carries bytes to one API server, or swallows them."""

    def __init__(self, server):
        self._server, self.carries, self._tasks = URL(server), asyncio.Event(), set()
        self.carries.set()

    async def _pump(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while chunk := await reader.read(2**16):
                await self.carries.wait()
                writer.write(chunk)

    async def _join(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        theirs = await asyncio.open_connection(self._server.host, self._server.port)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(self._pump(reader, theirs[1]), self._pump(theirs[0], writer))

    @contextlib.asynccontextmanager
    async def plugged(self):
        async with await asyncio.start_server(self._join, "127.0.0.1", 0) as door:
            yield f"https://127.0.0.1:{door.sockets[0].getsockname()[1]}"
            for each in self._tasks:
                each.cancel()


async def enlist(stack, folder, manager, nodes):
    """By the manual's own commands."""
    name, cluster = nodes.name, await stack.enter_async_context(installed([nodes]))
    await cluster.controller.start()
    worker = await Space(cluster, manager.name).open()
    await worker.apply(flavor(), *queue("team", 8))

    async def run(words, box):
        code, _, err = await command(*shell(block("clusters", words).replace("east", name), box), cwd=folder)
        assert code == 0, err

    await run("manifests --worker", cluster.box)
    file = folder / f"{name}.kubeconfig"
    server = yaml.safe_load(file.read_text())["clusters"][0]["cluster"]["server"]
    worker.cable = Cable(server)
    file.write_text(file.read_text().replace(server, await stack.enter_async_context(worker.cable.plugged())))
    await run("create secret", manager.cluster.box)
    return worker


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory):
    """The manager has upstream's CRDs where they are at hand, since theirs are the stricter rules."""
    theirs = upstream_crds("kueue", "capacity") if REFERENCE.is_dir() else ()
    definitions = {each["metadata"]["name"]: each for each in (*crds(KINDS), *theirs)}
    async with contextlib.AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(installed(crds=list(definitions.values())))
        await cluster.controller.start()
        manager = await Space(cluster).open()
        # Both have the quota for 8 GPUs, and only one has them on a single node.
        folder, sizes = tmp_path_factory.mktemp("fleet"), {"cpus": 32, "memory": "256Gi"}
        (folder / "examples").symlink_to(ROOT / "examples")
        east = await enlist(stack, folder, manager, NodeSpec("east", 2, gpus=4, simulated=True, **sizes))
        west = await enlist(stack, folder, manager, NodeSpec("west", gpus=8, **sizes))
        await manager.apply(queue("team", 0)[1])
        await manager.status(queue("team", 0)[0], lambda status: status["is"]["Active"])
        tenant = await manager.user("edit")

        async def ask(*words, **options):
            code, out, err = await manager.gangline(*words, kubeconfig=tenant, **options)
            print("$ gangline", *words, f"\n{out}{err}")
            assert code == 0, err
            return out

        manager.ask = ask
        yield manager, east, west
        for each in (manager, east, west):
            assert "Traceback" not in each.cluster.controller.logged, each.cluster.controller.logged


async def test_a_ray_job_goes_to_the_only_worker_where_it_fits_and_is_read_through_the_manager(fleet):
    manager, east, west = fleet
    program = 'import ray; ray.init(); print("GPUs:", ray.cluster_resources()["GPU"])'
    spec = {"entrypoint": f"python -c '{program}'"}
    job = await manager.apply(small(ray_job("job", group(gpus=8), spec=spec, queue="team")))
    assert await runs_in(manager, job, SLOW) == "west"
    second = await manager.apply(trainer("second", gpus=8, workers=0))
    await manager.waits(second, "west: Needs more quota")
    assert (
        "east: master: needs 1 pod of 8 nvidia.com/gpu; 0 fit" in (await manager.ask("why", "second")).lower()
    )
    await manager.ask("queue")
    await manager.ask("cancel", "second")

    await reaches(manager, job, "Complete")
    assert "GPUs: 8.0" in await manager.ask("logs", "job")
    assert "job has succeeded in cluster west" in await manager.ask("status", "job")
    await manager.ask("cancel", "job")

    async def cleared():
        assert not await east.list(RAY_JOB) + await west.list(RAY_JOB) + await west.pods(terminating=True)

    await eventually_passes(cleared)
    [past] = json.loads(await manager.ask("history", "job", "-o", "json"))["jobs"]
    assert (past["outcome"], past["cluster"]) == ("Succeeded", "west")


async def test_a_command_takes_its_folder_along_and_prints_as_it_runs(fleet, tmp_path):
    manager, *_ = fleet
    (tmp_path / "train.py").write_text("print('trained')")
    words = "--name", "command", "--queue", "team", "--gpus", "8", "--kubeconfig", await manager.user("edit")
    code, out, err = await gangline("submit", *words, "--", "python", "train.py", cwd=tmp_path)
    print(out, err)
    assert (code, "trained" in out, "placed in cluster west" in out + err) == (0, True, True)
    await manager.status(wrapping.job("command"), lambda status: status["is"]["Complete"])


async def test_jobs_that_are_submitted_while_one_worker_is_cut_off_run_on_the_other(fleet):
    manager, east, west = fleet
    west.cable.carries.clear()
    jobs = [await manager.apply(e) for e in (trainer("trainer"), wrapping.pod("pod", "team", gpus=1, **GATE))]
    assert [await runs_in(manager, each) for each in jobs] == ["east", "east"]
    for pod in await east.running(None, 3):
        await east.end_pod(pod)
    await manager.status(jobs[0], lambda status: status["is"]["Succeeded"])
    await manager.status(jobs[1], lambda status: status["phase"] == "Succeeded")
    administrator = await manager.administrator()

    async def states_are(*wanted):
        async def listed():
            _, out, _ = await gangline("clusters", "--kubeconfig", administrator)
            assert [line.split()[1] for line in out.splitlines()[1:3]] == list(wanted)
            print(out)

        await eventually_passes(listed)

    await states_are("Connected", "Unreachable")
    west.cable.carries.set()
    await states_are("Connected", "Connected")

    async def cleared():
        assert not [each for each in jobs if await west.get(each)]

    await eventually_passes(cleared)
