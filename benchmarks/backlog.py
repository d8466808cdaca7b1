"""What a long waiting line costs on a real control plane: `python -m benchmarks.backlog [JOBS]`."""

import asyncio
import sys
import time

from benchmarks.cluster import cpu_seconds
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.queues.api import WORKLOAD
from tests.builders import flavor, group, queue, ray_cluster
from tests.e2e.harness import Space, installed

QUIET = 30
"""Seconds without a write that count as rest. No write is put off for so long."""


async def rest(cluster):
    count = None
    while count != (count := await cluster.writes()):
        await asyncio.sleep(QUIET)
    return count


async def main(size):
    async with installed() as cluster:
        space = await Space(cluster).open()
        await space.nodes(gpus=8)
        await space.apply(flavor(), *queue("team", 1))
        await cluster.controller.start()
        jobs = [ray_cluster(f"job-{number:05}", group(gpus=1), queue="team") for number in range(1 + size)]
        running = await space.apply(jobs[0])
        await space.running(running, 2)
        await space.apply(*jobs[1:])
        pid = cluster.controller.process.pid

        writes = await rest(cluster)
        before, cpu = await space.versions(RAY_CLUSTER, WORKLOAD), cpu_seconds(pid)
        await asyncio.sleep(2 * QUIET)
        idle, cpu = await cluster.writes() - writes, cpu_seconds(pid) - cpu
        print(f"{size} jobs wait for {2 * QUIET} s: {idle} writes, {cpu:.2f} s of CPU")

        began = time.perf_counter()
        await space.delete(running)
        await space.running(await space.get(jobs[1]), 2)
        print(f"One ends, and the next runs after {time.perf_counter() - began:.1f} s")
        await rest(cluster)
        rewritten = await space.versions(RAY_CLUSTER, WORKLOAD) - before
        print(f"RayClusters and Workloads rewritten for that: {len(rewritten)}")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000))
