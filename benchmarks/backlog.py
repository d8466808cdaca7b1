"""What a long waiting line costs on a real control plane: `python -m benchmarks.backlog [JOBS]`."""

import asyncio
import re
import sys
import time
from random import Random

import aiohttp

from benchmarks.cluster import cpu_seconds
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.objects import Object
from gangline.model.resources import POD
from gangline.queues.api import WORKLOAD
from gangline.queues.forecasts import FORECAST, OF_WAITING_JOBS, ForecastStatus
from tests.builders import KUEUE, flavor, group, queue, ray_cluster
from tests.e2e.harness import Space, free_port, installed
from tests.space import eventually

QUIET = 30
"""Seconds without a write that count as rest. No write is put off for so long."""
BUSY, ARRIVALS = 300, 30
"""Seconds, and the jobs that arrive in them, each of which outdates the estimates."""


async def rest(cluster):
    count = None
    while count != (count := await cluster.writes()):
        await asyncio.sleep(QUIET)
    return count


async def seconds_on_estimates(port):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as reply:
        return float(re.search(r'decision_seconds_sum{about="forecast"} (.*)', await reply.text())[1])


def job(number):
    manifest = ray_cluster(f"job-{number:05}", group(gpus=1), queue="team")
    hours = Random(number).choice((2, 4, 8, 12, 24))
    manifest["metadata"]["labels"][f"{KUEUE}/max-exec-time-seconds"] = str(hours * 3600)
    return manifest


async def main(size):
    async with installed() as cluster:
        space = await Space(cluster).open()
        await space.nodes(gpus=8)
        await space.apply(flavor(), *queue("team", 1))
        port = free_port()
        await cluster.controller.start("--listen", f"127.0.0.1:{port}")
        await space.running(running := await space.apply(job(0)), 2)
        await space.apply(*map(job, range(1, 1 + size)))
        pid = cluster.controller.process.pid

        writes, cpu = await rest(cluster), cpu_seconds(pid)
        await asyncio.sleep(2 * QUIET)
        idle, cpu = await cluster.writes() - writes, cpu_seconds(pid) - cpu
        print(f"{size} jobs wait for {2 * QUIET} s: {idle} writes, {cpu:.2f} s of CPU", flush=True)

        cpu, estimating = cpu_seconds(pid), await seconds_on_estimates(port)
        for number in range(ARRIVALS):
            await space.apply(job(1 + size + number))
            await asyncio.sleep(BUSY / ARRIVALS)
        told = (await space.api.get(FORECAST, space.name, OF_WAITING_JOBS, Object)).status(ForecastStatus)
        cpu, estimating = cpu_seconds(pid) - cpu, await seconds_on_estimates(port) - estimating
        print(
            f"{ARRIVALS} more arrive in {BUSY} s: {cpu / BUSY:.1%} of a core,",
            f"{estimating / BUSY:.1%} on estimates",
        )
        print(
            f"{len(told.estimates)} jobs have one, which is {time.time() - told.as_of:.0f} s old", flush=True
        )

        await rest(cluster)
        before, began = await space.versions(RAY_CLUSTER, WORKLOAD), time.perf_counter()
        await space.delete(running)
        await eventually(lambda: space.list(POD, f"ray.io/cluster!={running['metadata']['name']}"))
        print(f"One ends, and the next has pods after {time.perf_counter() - began:.1f} s")
        await rest(cluster)
        rewritten = await space.versions(RAY_CLUSTER, WORKLOAD) - before
        print(f"RayClusters and Workloads rewritten for that: {len(rewritten)}")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000))
