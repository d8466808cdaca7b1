"""How long RayClusters take from submission until every pod is bound, against Kubernetes' own floor.

The floor is the same control plane with no controller and no admission policy: this program creates the
same RayClusters, Services and pods itself. Run as `python -m benchmarks.cluster [RUNS]`.
"""

import asyncio
import copy
import re
import statistics
import sys
import time
from pathlib import Path

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kube import Store, watch
from gangline.model.objects import Stored, Wire
from gangline.model.resources import POD, SERVICE
from gangline.sandbox import NodeSpec
from tests.builders import flavor, group, queue, ray_cluster
from tests.e2e.harness import Space, installed

NODES = [NodeSpec("gpu", count=200, cpus=64, memory="512Gi", gpus=8, simulated=True)]
SINGLES, BURST, LARGE, HUGE = 11, 250, 500, 3000


class _Spec(Wire, frozen=True):
    node_name: str = ""


class _Status(Wire, frozen=True):
    phase: str = ""


class _Pod(Stored, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


class Run:
    """One control plane. With `samples` of what Gangline made, it measures the floor."""

    def __init__(self, space, samples):
        self.space, self.api, self.samples = space, space.api, samples
        self.bound = self.running = self.expected = 0
        self.made = []
        self.all_bound = asyncio.Event()

    async def watch(self):
        await watch(self.api, POD, Store(_Pod, self.note), self.space.name)

    def note(self, old, new):
        if new:
            self.made += [] if old else [new.metadata.name]
            self.bound += bool(new.spec.node_name and not (old and old.spec.node_name))
            self.running += new.status.phase == "Running" and not (old and old.status.phase == "Running")
            if self.bound == self.expected:
                self.all_bound.set()

    async def timed(self, names, workers):
        return await self.until_bound(
            len(names) * (1 + workers), (self.submit(each, workers) for each in names)
        )

    async def until_bound(self, pods, submissions):
        self.expected += pods
        self.all_bound.clear()
        began = time.perf_counter()
        await asyncio.gather(*submissions)
        await self.all_bound.wait()
        return time.perf_counter() - began

    async def submit(self, name, workers):
        job = await self.space.apply(ray_cluster(name, group(replicas=workers, gpus=1), queue="team"))
        if self.samples:
            service, head, worker = self.samples
            parts = [(SERVICE, service), (POD, head), *[(POD, worker)] * workers]
            await asyncio.gather(
                *(self.api.create(kind, _like(each, job, n)) for n, (kind, each) in enumerate(parts))
            )

    async def beside_a_huge_job(self):
        """Until a small job's pods are made, while another's thousands are being made."""
        before = len(self.made)
        await self.space.apply(ray_cluster("huge", group(replicas=HUGE)))
        while len(self.made) < before + 100:
            await asyncio.sleep(0.01)
        began = time.perf_counter()
        await self.submit("small", 4)
        while sum(name.startswith("small-") for name in self.made[before:]) < 5:
            await asyncio.sleep(0.01)
        assert len(self.made) < before + HUGE
        return time.perf_counter() - began

    async def settle(self):
        """Until all pods run and the writes have stopped. Returns how many writes were the controller's."""
        count = None
        while self.running < self.expected or count != (count := await self.controller_writes()):
            await asyncio.sleep(0.05 if self.samples and self.running < self.expected else 1.5)
        return count

    async def controller_writes(self):
        metrics = (await self.api.request("GET", "/metrics")).decode()
        lines = re.findall(
            r'^apiserver_request_total\{(.*verb="(?:POST|PUT|PATCH)".*)\} (\d+)$', metrics, re.M
        )
        ours = r'group="kueue|resource="(services|secrets)"|rayclusters.*"status"|"pods".*subresource=""'
        return sum(int(count) for labels, count in lines if re.search(ours, labels))


def _like(sample, job, number):
    """What Gangline made, less what only Gangline needs."""
    meta, spec = job["metadata"], copy.copy(sample["spec"])
    for field in ("affinity", "nodeName"):
        spec.pop(field, None)
    labels = {**sample["metadata"]["labels"], "ray.io/cluster": meta["name"]}
    del labels["gangline.dev/job-uid"]
    if "selector" in spec:
        spec["selector"] = {"ray.io/cluster": meta["name"], "ray.io/node-type": "head"}
    owner = {
        "apiVersion": job["apiVersion"],
        "kind": job["kind"],
        "name": meta["name"],
        "uid": meta["uid"],
        "controller": True,
    }
    metadata = {
        "name": f"{meta['name']}-{number}",
        "namespace": meta["namespace"],
        "labels": labels,
        "ownerReferences": [owner],
    }
    return {"metadata": metadata, "spec": spec}


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def mebibytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def measure(samples=None):
    async with installed(NODES, unguarded=bool(samples)) as cluster:
        space, figures = await Space(cluster).open(), {}
        await space.apply(flavor(), *queue("team", 1600, cpus=12800))
        if not samples:
            await cluster.controller.start()
        run = Run(space, samples)
        watching = asyncio.create_task(run.watch())
        await run.timed(["warm-up"], 4)
        await run.settle()
        head, worker = [
            (await space.pods(selector=f"ray.io/node-type={each}"))[0] for each in ("head", "worker")
        ]
        samples = (await space.list(SERVICE))[0], head, worker

        singles = []
        for number in range(SINGLES):
            singles.append(await run.timed([f"single-{number}"], 4))
            await asyncio.sleep(0.5)
        figures["single"], writes = statistics.median(singles), await run.settle()
        pid = cluster.controller.process and cluster.controller.process.pid
        cpu = pid and cpu_seconds(pid)
        figures["burst"] = await run.timed([f"burst-{number}" for number in range(BURST)], 4)
        figures["writes"] = (await run.settle() - writes) / BURST
        if pid:
            ready = [each for each in await space.list(RAY_CLUSTER) if each["status"].get("state") == "ready"]
            assert len(ready) == 1 + SINGLES + BURST
            figures |= {"cpu": cpu_seconds(pid) - cpu, "memory": mebibytes(pid)}
        figures["large"] = await run.timed(["large"], LARGE)
        if pid:
            figures["crowded"] = await run.beside_a_huge_job()
        watching.cancel()
        return figures, samples


async def main(runs):
    pairs = []
    for number in range(runs):
        ours, samples = await measure()
        floor, _ = await measure(samples)
        pairs.append((ours, floor))
        print(f"run {number + 1}: Gangline {_brief(ours)}; floor {_brief(floor)}", file=sys.stderr)
    rows = [
        ("One cluster of 1 + 4 pods, times the floor", lambda ours, floor: ours["single"] / floor["single"]),
        (f"A burst of {BURST}, times the floor", lambda ours, floor: ours["burst"] / floor["burst"]),
        (
            f"One cluster of {LARGE + 1} pods, times the floor",
            lambda ours, floor: ours["large"] / floor["large"],
        ),
        ("Writes for each cluster of the burst, until ready", lambda ours, floor: ours["writes"]),
        ("CPU in the burst, times the floor's duration", lambda ours, floor: ours["cpu"] / floor["burst"]),
        ("Memory after the burst, MiB", lambda ours, floor: ours["memory"]),
        (f"Seconds to make 5 pods beside {HUGE}", lambda ours, floor: ours["crowded"]),
    ]
    for title, figure in rows:
        values = [figure(*pair) for pair in pairs]
        print(f"{title:<52}{statistics.median(values):8.2f}  ({min(values):.2f} to {max(values):.2f})")


def _brief(figures):
    return ", ".join(f"{name} {value:.3f}" for name, value in figures.items())


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 3))
