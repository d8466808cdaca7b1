"""What settled services cost on a real control plane: `python -m benchmarks.services [SERVICES]`.

One has a real head. The others' are simulated and are given its address, so that real Ray Serve answers all.
"""

import asyncio
import sys

from benchmarks.backlog import rest
from benchmarks.cluster import cpu_seconds
from gangline.kinds.ray.api import RAY_SERVICE
from gangline.model.resources import SECRET
from gangline.sandbox import NodeSpec
from tests.builders import group
from tests.e2e.harness import Space, installed
from tests.e2e.manual import ROOT
from tests.e2e.real_ray.driving import HEAD, simulated_pods
from tests.kinds.ray.services import ray_service
from tests.space import eventually_passes
from tests.stories.serving import serves

MEASURED = 120
CONFIG = "applications: [{name: greeter, import_path: 'examples.greeter:app'}]"


def service(name, pod=None):
    made = ray_service(name, spec={"serveConfigV2": CONFIG})
    cluster = made["spec"]["rayClusterConfig"]
    cluster |= {"authOptions": {"secretName": "token"}, "workerGroupSpecs": [group(pod=pod)] if pod else []}
    cluster["headGroupSpec"]["template"] = pod or cluster["headGroupSpec"]["template"]
    return made


async def main(size):
    async with installed([NodeSpec("real", cpus=8, memory="32Gi")], workdir=ROOT) as cluster:
        space = await Space(cluster).open()
        await cluster.controller.start()
        token = {
            "metadata": {"name": "token", "namespace": space.name},
            "stringData": {"auth_token": "shared"},
        }
        await space.api.create(SECRET, token)
        [real] = await space.pods(await serves(space, await space.apply(service("real"))))
        for _ in range(size // 32 + 1):
            pod = await simulated_pods(space)
        await space.apply(*(service(f"svc-{number}", pod(cpu="1m")) for number in range(size - 1)))
        addresses = {key: real["status"][key] for key in ("podIP", "podIPs")}
        for head in await space.running(None, size, HEAD, 600):
            await space.patch(head, {"status": addresses}, subresource="status")

        async def all_serve():
            statuses = [each["status"] for each in await space.list(RAY_SERVICE)]
            assert [each["serviceStatus"] for each in statuses] == ["Running"] * size

        await eventually_passes(all_serve, 900)
        await rest(cluster)
        await asyncio.sleep(60)  # By then each is asked at its slowest.
        pid = cluster.controller.process.pid
        writes, cpu = await cluster.writes(), cpu_seconds(pid)
        await asyncio.sleep(MEASURED)
        writes, cpu = await cluster.writes() - writes, cpu_seconds(pid) - cpu
        await all_serve()
        print(f"{size} services for {MEASURED} s: {writes} writes, {cpu / MEASURED:.1%} of a core")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 200))
