"""What a month of history costs on a real control plane: `python -m benchmarks.history [RECORDS]`.

The records are copies of what the controller stored for one failed job, spread over teams, users and days.
"""

import asyncio
import json
import re
import statistics
import sys
import time
import uuid
from itertools import product

from msgspec.structs import replace

from benchmarks.cluster import mebibytes
from gangline.history.api import DAY, DAY_LABEL, JOB_RECORD, USAGE, JobRecord, Sums, UsageRow, day_of
from gangline.history.records import record_manifest
from gangline.model.objects import timestamp, to_manifest
from tests.builders import GPU, flavor, queue
from tests.e2e.harness import Space, gangline, installed
from tests.space import eventually
from tests.stories.test_batch_jobs import queued

TEAMS, USERS, DAYS, AT_ONCE = 20, 10, 30, 8


async def sample(space):
    await space.nodes(4, gpus=1)
    await space.apply(flavor(), *queue("team", 4))
    pods = await space.running(await space.apply(queued("train", 4, {"backoffLimit": 0})), 4)
    await space.end_pod(pods[0], 1)
    [record] = await eventually(lambda: space.api.items(JOB_RECORD, JobRecord, space.name))
    return replace(record.spec, first_failure="  File train.py, line 1, in step\n" * 30)


def records(job, teams, count):
    now = time.time()
    for number in range(count):
        ended, user = timestamp(now - DAYS * DAY * number / count), f"user-{number // TEAMS % USERS}"
        copy = replace(job, name=f"train-{number}", uid=str(uuid.uuid4()), user=user, ended=ended)
        yield JOB_RECORD, record_manifest(teams[number % TEAMS], copy)


def sums(teams):
    """Every user holds GPUs, CPUs and memory in every hour."""
    hours = {str(hour): 28_800.125 for hour in range(24)}
    for team, day in product(teams, (day_of(time.time() - DAY * each) for each in range(DAYS))):
        held = product((GPU, "cpu", "memory"), range(USERS))
        rows = tuple(UsageRow(resource, hours, team, f"user-{user}", "any") for resource, user in held)
        metadata = {"name": day, "namespace": team, "labels": {DAY_LABEL: day}}
        yield USAGE, {"metadata": metadata, "spec": to_manifest(Sums(rows=rows))}


async def store(api, objects):
    async def writer():
        for resource, manifest in objects:
            await api.create(resource, manifest)

    await asyncio.gather(*(writer() for _ in range(AT_ONCE)))


async def memory(cluster):
    """Of the controller that saw it all arrive, and of one that starts afterwards."""
    await asyncio.sleep(10)
    metrics = (await cluster.api.request("GET", "/metrics")).decode()
    heap = float(re.search(r"^go_gc_heap_live_bytes (.*)$", metrics, re.M)[1]) / 2**20
    running = mebibytes(cluster.controller.process.pid)
    await cluster.controller.start()
    await asyncio.sleep(70)  # It looks for old records after a minute.
    restarted = mebibytes(cluster.controller.process.pid)
    return f"{running:.0f} MiB, {restarted:.0f} MiB after a restart; the API server's heap is {heap:,.0f} MiB"


async def timed(kubeconfig, *words):
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        code, out, err = await gangline(*words, "--kubeconfig", kubeconfig)
        seconds.append(time.perf_counter() - began)
        assert code == 0, err
    spread = f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
    print(f"gangline {' '.join(words)}: {spread}, {len(out.splitlines()):,} lines", flush=True)


async def main(count):
    async with installed() as cluster:
        await cluster.controller.start()
        job = await sample(await Space(cluster).open())
        teams = [(await Space(cluster).open()).name for _ in range(TEAMS)]
        print(f"A record takes {len(json.dumps(to_manifest(job))):,} bytes")
        print("The controller's memory with no history:", await memory(cluster), flush=True)
        await store(cluster.api, records(job, teams, count))
        print(f"With {count:,} records:", await memory(cluster), flush=True)
        await store(cluster.api, sums(teams))
        print(f"With {TEAMS * DAYS} sums too:", await memory(cluster), flush=True)
        await timed(cluster.box.kubeconfig, "history", "--since", "1d")
        await timed(cluster.box.kubeconfig, "history", f"train-{count - 1}")
        await timed(cluster.box.kubeconfig, "usage", "--since", "30d", "--by", "queue,user,flavor")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 50_000))
