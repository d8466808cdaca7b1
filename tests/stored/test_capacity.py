"""Jobs in checks, and jobs that have been sent away, must open as they were. Never edit a sample to pass.

`python -m tests.stored.test_capacity FILE` writes a new one, from the virtual cluster.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import pytest

from gangline.dispatch.state import Dispatch
from gangline.model.resources import EVENT, POD
from tests.space import Space
from tests.stories.autoscaler import GKE, Autoscaler, provisioning
from tests.stories.checks import Approver, checked_queue
from tests.stories.dispatching import runs_in
from tests.stories.sharing import job_of
from tests.virtual.cluster import VirtualCluster, virtual_runner
from tests.virtual.fleet import Fleet

SAMPLES = sorted(Path(__file__).with_name("capacity").glob("*.json"))
TIMEOUT = "--worker-lost-timeout=60"


async def empty_fleet(fleet):
    space = fleet.manager
    await fleet.add("east", 8)
    await fleet.add("west", 8)
    await fleet.open()
    await space.nodes()
    await space.apply(
        *provisioning(class_name=GKE), *checked_queue("cloud", 64, {"nodes": [], "approval": []})
    )
    return await Autoscaler(space).install(), await Approver(space).start()


def spaces(fleet):
    return {"manager": fleet.manager, **fleet.workers}


@pytest.mark.flags(TIMEOUT)
@pytest.mark.parametrize("file", SAMPLES, ids=lambda each: each.stem)
async def test_all_goes_on_with_no_pod_disturbed_and_the_older_copy_is_stopped(space, file):
    sample = json.loads(file.read_text())
    with Fleet(space).wired() as fleet:
        await empty_fleet(fleet)
        for name, each in spaces(fleet).items():
            await each.cluster.controller.kill()
            each.cluster.server.restore(sample[name])
        await asyncio.sleep(sample["now"] - time.time())
        pods = await space.versions(POD), await fleet.workers["west"].versions(POD)
        for each in spaces(fleet).values():
            await each.cluster.controller.start(TIMEOUT)
        moved, waits, checked, retried = [
            await space.get(job_of(e, 0)) for e in ("moved", "waits", "checked", "retried")
        ]
        assert await runs_in(space, waits) == "east"
        assert await runs_in(space, moved) == "west"
        assert "has been stopped" in Dispatch.of(await space.record(moved)).overlaps[-1]
        await space.waits(retried, "has it try again")
        assert (await space.versions(POD), await fleet.workers["west"].versions(POD)) == pods
        await Approver(space).say(checked, "Ready")
        await space.running(checked, 2)
        await fleet.close()


async def capture():
    cluster = VirtualCluster()
    await cluster.controller.start(TIMEOUT)
    with Fleet(space := await Space(cluster, "ns").open()).wired() as fleet:
        autoscaler, approver = await empty_fleet(fleet)
        east, west = fleet.workers.values()
        west.reachable.clear()
        await runs_in(space, await space.apply(job_of("moved", 8)))
        east.reachable.clear()
        west.reachable.set()
        await west.running(None, 2, seconds=300)
        await space.waits(await space.apply(job_of("waits", 8)), "west: Needs")
        runs, checked, retried = [
            await space.apply(job_of(e, 1, queue="cloud")) for e in ("runs", "checked", "retried")
        ]
        for each in (runs, checked):
            await autoscaler.provision(await autoscaler.request_of(each))
        await approver.say(runs, "Ready", podSetUpdates=[{"name": "head", "labels": {"a": "b"}}])
        await approver.say(retried, "Retry", requeueAfterSeconds=86400)
        await space.running(runs, 2)
        await fleet.settle()
        stored = {name: each.cluster.server.everything() for name, each in spaces(fleet).items()}
        kept = {
            name: [e for kind, e in some if kind != EVENT and "rbac" not in kind.group]
            for name, some in stored.items()
        }
        await cluster.controller.kill()
        await fleet.close()
    return {"now": time.time(), **kept}


if __name__ == "__main__":
    with virtual_runner() as runner:
        Path(sys.argv[1]).write_text(json.dumps(runner.run(capture()), separators=(",", ":")) + "\n")
