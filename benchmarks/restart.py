"""The controller's memory, start-up and Lease when a very large cluster is served to it.

No control plane on a laptop holds so much, so a small server on loopback serves copies of what a real one
stored for 100 nodes and 400 different RayClusters. Run as `python -m benchmarks.restart [NODES...]`, with
whole hundreds. With `--strangers`, there is no job, and the pods are all other people's.
"""

import asyncio
import contextlib
import json
import re
import sys
import tempfile
import time
import uuid
from itertools import chain, count, pairwise
from pathlib import Path

from aiohttp import web

from benchmarks.cluster import cpu_seconds, mebibytes
from gangline.kinds import CONTEXT
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.objects import Meta, timestamp
from gangline.model.resources import NAMESPACE, NODE, POD, SERVICE, STATEFUL_SET
from gangline.queues.api import CLUSTER_QUEUE, FLAVOR, LOCAL_QUEUE, TIME_LIMIT_LABEL, WORKLOAD
from gangline.queues.forecasts import FORECAST
from gangline.queues.policy import USER
from gangline.queues.workloads import workload_name
from gangline.sandbox import NodeSpec
from gangline.web._server import listening
from tests.builders import flavor, group, queue, ray_cluster, template
from tests.e2e.harness import ControllerProcess, Space, installed
from tests.virtual.objects import key_of
from tests.virtual.patches import merged

SERVED = [*CONTEXT, RAY_CLUSTER, SERVICE, STATEFUL_SET, FORECAST]
VERSION = {"resourceVersion": "999999999"}
SAMPLE_NODES, TEAMS, USERS = 100, 10, 50
_MARK = "sample"
"""Begins the name of each node and job, and gives way to the number of the copy."""
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}Z")
_SWAPPED = re.compile(rf"raycluster-{_MARK}-job-\d+-\w{{5}}|{_MARK}|\w{{8}}(-\w{{4}}){{3}}-\w{{12}}")


def job(number):
    """Five pods, of which two such jobs fill a node's GPUs. No two ask for the same CPU or time."""
    workers = group(replicas=4, pod=template(cpu=f"{1000 + number}m", gpus=1))
    return ray_cluster(
        f"{_MARK}-job-{number}",
        workers,
        queue=f"team-{number % TEAMS}",
        labels={TIME_LIMIT_LABEL: str(86400 + 60 * number)},
        annotations={USER: f"user-{number % USERS}"},
    )


async def sample():
    """What a real control plane stores for nodes that are full, and for as many jobs again that wait."""
    nodes = NodeSpec(_MARK, count=SAMPLE_NODES, cpus=64, memory="512Gi", gpus=8, simulated=True)
    async with installed([nodes], unguarded=True) as cluster:
        space = await Space(cluster).open()
        teams = (queue(f"team-{number}", 10**5, cpus=10**6, cohortName="all") for number in range(TEAMS))
        await space.apply(flavor(), *chain.from_iterable(teams))
        await cluster.controller.start("--patience", "1e9")
        running = [await space.apply(job(number)) for number in range(2 * SAMPLE_NODES)]
        for each in running:
            await space.status(await space.workload(each), lambda status: status["is"]["PodsReady"])
            await space.status(each, lambda status: status["readyWorkerReplicas"] == 4)
        for each in [await space.apply(job(len(running) + number)) for number in range(len(running))]:
            await space.status(each, lambda status: status["reason"] and status["endpoints"])
            await space.status(await space.workload(each), lambda status: status["conditions"])
        stored = {each: await space.list(each) for each in (RAY_CLUSTER, WORKLOAD, SERVICE, POD, LOCAL_QUEUE)}
        return stored | {
            each: await cluster.api.items(each, dict) for each in (NODE, CLUSTER_QUEUE, FLAVOR, NAMESPACE)
        }


def multiplied(stored, nodes):
    """Copies of the nodes, the jobs and their children. No two objects bear the same time."""
    seconds = count(int(time.time()), -1)
    texts = {resource: list(map(json.dumps, stored.get(resource, ()))) for resource in SERVED}
    copied = NODE, RAY_CLUSTER, WORKLOAD, SERVICE, POD
    objects = {key: [] if key in copied else [each.encode() for each in some] for key, some in texts.items()}
    uids = [each["metadata"]["uid"] for resource in copied for each in stored[resource]]
    for number in range(nodes // SAMPLE_NODES):
        swaps = {_MARK: f"copy{number}", **{each: str(uuid.uuid4()) for each in uids}}
        for meta in (each["metadata"] for each in stored[RAY_CLUSTER]):
            renamed = Meta(name=meta["name"].replace(_MARK, swaps[_MARK]), uid=swaps[meta["uid"]])
            own = Meta(name=meta["name"], uid=meta["uid"])
            swaps[workload_name(RAY_CLUSTER, own)] = workload_name(RAY_CLUSTER, renamed)
        for resource in copied:
            for text in texts[resource]:
                text = _SWAPPED.sub(lambda found, swaps=swaps: swaps.get(found[0], found[0]), text)
                objects[resource].append(_TIME.sub(timestamp(next(seconds)), text).encode())
    return objects


class Server:
    def __init__(self, objects):
        self.lists = {resource.path(): items for resource, items in objects.items()}
        self.renewals, self.writes, self.lease = [], [], None
        self.estimates, self._versions = 0, count(int(VERSION["resourceVersion"]) + 1)
        queues = ((kind, json.loads(each)) for kind in (CLUSTER_QUEUE, LOCAL_QUEUE) for each in objects[kind])
        self._kept = {kind.path(*key_of(each)): each for kind, each in queues}

    def _store(self, path, body):
        """Or the controller would go on trying to."""
        path = f"{path}/{body['metadata']['name']}" if "kind" in body else path
        change = {"status": body[-1]["value"]} if isinstance(body, list) else body
        version = {"metadata": {"resourceVersion": str(next(self._versions))}}
        self._kept[path] = merged(merged(self._kept.get(path, {}), change), version)
        return self._kept[path]

    async def answer(self, request):
        if "/leases" in request.path:
            if request.method != "GET":
                self.renewals.append(time.monotonic())
                self.lease = await request.json()
            return web.json_response(self.lease or {}, status=200 if self.lease else 404)
        if request.method != "GET" and re.search("/(clusterqueues|localqueues|forecasts)", request.path):
            # They tell of the whole cluster, which is larger than the sample.
            self.estimates += "/forecasts" in request.path
            return web.json_response(self._store(request.path.removesuffix("/status"), await request.json()))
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
        writes = f"{len(server.writes)} writes to jobs and {server.estimates} for estimates"
        print(f"at most {gap:.1f} s between renewals, {writes}", *server.writes[:2])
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
    stored = await sample()
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            objects = multiplied(stored, size)
            if strangers:
                objects = of_no_job(objects)
            async with serving(objects, Path(folder)) as server:
                await measure(server, objects, Path(folder))


if __name__ == "__main__":
    asyncio.run(
        main([int(each) for each in sys.argv[1:] if each.isdigit()] or [500, 5000], "--strangers" in sys.argv)
    )
