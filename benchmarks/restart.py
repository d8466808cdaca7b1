"""The controller's memory, start-up and Lease when a very large cluster is served to it.

No control plane on a laptop holds so much, so a small server on loopback serves copies of what a real one
stored for a running and a waiting RayCluster. Run as `python -m benchmarks.restart [NODES...]`. With
`--strangers`, there is no job, and the pods are all other people's.
"""

import asyncio
import contextlib
import json
import re
import sys
import tempfile
import time
import uuid
from itertools import count, pairwise
from pathlib import Path

from aiohttp import web

from benchmarks.cluster import cpu_seconds, mebibytes
from gangline.kinds import CONTEXT
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.objects import Meta, timestamp
from gangline.model.resources import NODE, POD, SERVICE, STATEFUL_SET
from gangline.queues.api import WORKLOAD
from gangline.queues.workloads import workload_name
from gangline.web._server import listening
from tests.builders import group, ray_cluster
from tests.e2e.harness import ControllerProcess, Space, installed

SERVED = [*CONTEXT, RAY_CLUSTER, SERVICE, STATEFUL_SET]
VERSION = {"resourceVersion": "999999999"}
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}Z")


async def sample():
    """A node that two clusters of five pods would fill, one such cluster, and one that waits."""
    async with installed() as cluster:
        space = await Space(cluster).open()
        await space.nodes(gpus=8, cpus=64)
        await cluster.controller.start()
        running, other = [
            await space.apply(ray_cluster(name, group(replicas=4, gpus=1))) for name in ("running", "other")
        ]
        for job in (running, other):
            await space.status(await space.workload(job), lambda status: status["is"]["PodsReady"])
            await space.status(job, lambda status: status["readyWorkerReplicas"] == 4)
        waiting = await space.apply(ray_cluster("pending", group(replicas=4, gpus=1)))
        await space.status(waiting, lambda status: status["reason"] and status["endpoints"])
        await space.status(await space.workload(waiting), lambda status: status["conditions"])
        families = []
        for job in (running, waiting):
            selector = f"gangline.dev/job-uid={job['metadata']['uid']}"
            children = [
                (each, one) for each in (WORKLOAD, SERVICE, POD) for one in await space.list(each, selector)
            ]
            families.append([(RAY_CLUSTER, await space.get(job)), *children])
        return (await cluster.api.items(NODE, dict))[0], families


def multiplied(node, families, nodes):
    """Two running and two waiting clusters for each node. No two objects bear the same time."""
    seconds = count(int(time.time()), -1)
    objects = {each: [] for each in SERVED}
    texts = [[(resource, json.dumps(each)) for resource, each in family] for family in families]
    for number in range(nodes):
        place = f"node-{number}"
        objects[NODE].append(json.dumps(node).replace(node["metadata"]["name"], place).encode())
        for half in "ab":
            for family, parts in zip(families, texts, strict=True):
                job = family[0][1]["metadata"]
                name, uid = f"{job['name'][0]}{number}{half}", str(uuid.uuid4())
                swaps = {each["metadata"]["uid"]: str(uuid.uuid4()) for _, each in family} | {job["uid"]: uid}
                swaps[family[1][1]["metadata"]["name"]] = workload_name(RAY_CLUSTER, Meta(name=name, uid=uid))
                swaps |= {
                    f'"{job["name"]}"': f'"{name}"',
                    f'"{job["name"]}-': f'"{name}-',
                    node["metadata"]["name"]: place,
                }
                for resource, text in parts:
                    for old, new in swaps.items():
                        text = text.replace(old, new)
                    objects[resource].append(_TIME.sub(timestamp(next(seconds)), text).encode())
    return objects


class Server:
    def __init__(self, objects):
        self.lists = {resource.path(): items for resource, items in objects.items()}
        self.renewals, self.writes, self.lease = [], [], None

    async def answer(self, request):
        if "/leases" in request.path:
            if request.method != "GET":
                self.renewals.append(time.monotonic())
                self.lease = await request.json()
            return web.json_response(self.lease or {}, status=200 if self.lease else 404)
        if request.method != "GET":
            self.writes.append(f"{request.method} {request.path}")
            return web.json_response({}, status=403)
        if "watch" in request.query:
            await web.StreamResponse().prepare(request)
            await asyncio.Event().wait()
        if (items := self.lists.get(request.path)) is not None:
            start = int(request.query.get("continue") or 0)
            end = start + int(request.query["limit"])
            metadata = json.dumps({**VERSION, "continue": str(end) if end < len(items) else ""}).encode()
            return web.Response(
                body=b'{"metadata":%s,"items":[%s]}' % (metadata, b",".join(items[start:end]))
            )
        here = [each for each in SERVED if each.path().rpartition("/")[0] == request.path]
        return web.json_response(
            {"resources": [{"name": e.plural, "kind": e.kind, "namespaced": e.namespaced} for e in here]}
        )


@contextlib.asynccontextmanager
async def serving(objects, folder):
    """The server, whose kubeconfig is in the folder."""
    server, app = Server(objects), web.Application()
    app.router.add_route("*", "/{path:.*}", server.answer)
    async with listening(app, 0) as url:
        config = {
            "current-context": "it",
            "clusters": [{"name": "it", "cluster": {"server": url}}],
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        yield server


async def measure(server, objects, folder):
    controller = ControllerProcess(folder / "kubeconfig", folder / f"{len(objects[NODE])}.log")
    began = time.monotonic()
    await controller.start("--leader-elect", "--patience", "1e9", wait=False)
    try:
        while "Serving " not in controller.log.read_text():
            assert controller.process.returncode is None, controller.log.read_text()
            await asyncio.sleep(0.1)
        ready, pid, cpu = time.monotonic() - began, controller.process.pid, -1
        while -cpu + (cpu := cpu_seconds(pid)) > 0.1:
            await asyncio.sleep(2)
        gap = max((later - earlier for earlier, later in pairwise(server.renewals)), default=0)
        waiting = len(objects[WORKLOAD]) // 2
        sizes = f"{len(objects[NODE]):,} nodes, {len(objects[POD]):,} pods, {waiting:,} waiting"
        print(
            f"{sizes}: ready in {ready:.1f} s, idle after {cpu:.1f} s of CPU, {mebibytes(pid):.0f} MiB,",
            end=" ",
        )
        print(f"at most {gap:.1f} s between renewals, {len(server.writes)} writes", *server.writes[:2])
    finally:
        await controller.kill()


def of_no_job(objects):
    """The nodes and their pods alone, which are now a ReplicaSet's, in a namespace without a queue."""
    pods = (
        each.replace(b"gangline.dev/", b"example.com/").replace(b"RayCluster", b"ReplicaSet")
        for each in objects[POD]
    )
    return {each: [] for each in objects} | {NODE: objects[NODE], POD: list(pods)}


async def main(sizes, strangers):
    node, families = await sample()
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            objects = multiplied(node, families, size)
            if strangers:
                objects = of_no_job(objects)
            async with serving(objects, Path(folder)) as server:
                await measure(server, objects, Path(folder))


if __name__ == "__main__":
    asyncio.run(
        main([int(each) for each in sys.argv[1:] if each.isdigit()] or [500, 5000], "--strangers" in sys.argv)
    )
