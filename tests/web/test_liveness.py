"""What the page says of the controller, on the virtual cluster."""

import asyncio
import contextlib
import time

from gangline.client.watching import Watched
from gangline.install import NAMESPACE
from gangline.model.objects import timestamp
from gangline.web._liveness import Liveness
from tests.builders import manifest, ray_cluster


@contextlib.asynccontextmanager
async def watching(space):
    async with asyncio.TaskGroup() as tasks:
        liveness = Liveness(space.api, await Watched.start(space.api, tasks, None, lambda: None))
        tasks.create_task(liveness.run())
        yield liveness
        for each in tasks._tasks:
            each.cancel()


async def test_a_leader_that_dies_just_after_answering_a_job_is_missed_until_another_answers(space):
    await space.nodes()
    spec = {"holderIdentity": "one", "renewTime": timestamp(time.time() - 1).replace("Z", ".000000Z")}
    await space.cluster.create(manifest("coordination.k8s.io/v1", "Lease", "gangline", spec), NAMESPACE)
    async with watching(space) as liveness:
        await space.running(await space.apply(ray_cluster("last")), 1)
        await space.cluster.controller.kill()
        await asyncio.sleep(14)
        assert liveness.trouble.startswith("No controller has run since")
        await asyncio.sleep(60)
        await space.cluster.controller.start()
        await space.running(await space.apply(ray_cluster("next")), 1)
        await asyncio.sleep(3)
        assert liveness.trouble == ""
