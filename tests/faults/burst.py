"""A burst of mixed jobs on a real control plane, held to the same oracle as the simulation."""

import asyncio
import contextlib
import json
from collections import Counter

from aiohttp import ClientTimeout

from gangline.kinds.appwrapper.api import CODEFLARE
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kube import ApiError
from gangline.model.resources import JOB, NODE, POD, Resource
from gangline.queues.api import WORKLOAD
from tests.builders import flavor, queue
from tests.faults.gpus import gpus_of
from tests.faults.oracle import Oracle, is_over, job_of
from tests.faults.story import Job
from tests.space import eventually, is_ready
from tests.virtual.objects import name_of, namespace_of, uid_of
from tests.virtual.server import Server

QUOTA = 6
LONG = 240
"""Seconds, as a bound for a loaded machine."""

_PYTORCH_JOB = Resource("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs")
_RECORDED = {each.kind: each for each in (POD, NODE, WORKLOAD, RAY_CLUSTER, _PYTORCH_JOB, JOB, CODEFLARE)}


class Burst:
    """Three nodes of three GPUs, and a quota that lets three jobs of two pods run at once."""

    quotas = {"team": QUOTA}

    def __init__(self, space):
        self.space = space
        self.jobs = {}
        self.stored, self.ended = {}, set()
        self._submitted = []
        self._changes = []

    def pool(self, queue):
        return queue

    def reserved(self):
        return {}

    async def submit(self, *kinds, size=2, priority=None, space=None):
        made = []
        for kind in kinds:
            job = Job(f"{kind}{len(self.stored)}", kind, size, 1, "team", size)
            self.stored[job.name] = stored = await (space or self.space).apply(job.manifest(priority))
            job.resource, job.namespace, job.uid = (
                _RECORDED[stored["kind"]],
                namespace_of(stored),
                uid_of(stored),
            )
            self.jobs[job.name] = job
            self._submitted.append(job)
            made.append(stored)
        return made

    async def running(self, stored, space=None):
        count = self.jobs[name_of(stored)].size + (stored["kind"] == "RayCluster")
        return await (space or self.space).running(stored, count, seconds=LONG)

    async def delete(self, stored):
        del self.jobs[name_of(stored)]
        await self.space.delete(stored)

    async def advance(self):
        """Let each job that runs whole come to its end. Returns whether all have ended."""
        pods, left = await self.space.pods(), 0
        for job in list(self.jobs.values()):
            if is_over(stored := await self.space.get(self.stored[job.name])):
                continue
            left += 1
            own = [pod for pod in pods if job_of(pod) == job.uid and gpus_of(pod) and is_ready(pod)]
            if len(own) == job.size and job.kind == "ray":
                await self.delete(stored)
            elif len(own) == job.size:
                # The master last, or the job would be over, and its pods deleted, before they all had ended.
                for pod in sorted(own, key=lambda each: "master" in name_of(each)):
                    await self.space.end_pod(pod)
        return not left

    async def conclude(self, double_grant=False):
        """Check the promise, and return the names of the jobs that had any pod replaced.

        Every job must run whole and end, and then all the room must be there for one more.
        """
        await eventually(self.advance, LONG)
        [probe] = await self.submit("ray", size=QUOTA)
        await self.running(probe)
        await self.quiet()
        self._judge(double_grant)
        return self._restarted()

    async def quiet(self):
        await self.space.cluster.falls_quiet(LONG)

    def _restarted(self):
        pods = {uid_of(new): new for _, resource, _, new in self._changes if resource == POD and new}
        made = Counter(job_of(pod) for pod in pods.values() if gpus_of(pod))
        return {job.name for job in self._submitted if made[job.uid] > job.size}

    def _judge(self, double_grant):
        """Replay every change in the order of etcd's revisions, which all types share."""
        server = Server()
        oracle = Oracle(server, self, fenced=not double_grant)
        for _, resource, old, new in sorted(self._changes, key=lambda change: change[0]):
            server.store(resource, old, new)
            oracle.changed(resource.plural, old, new)
        oracle.at_rest({})

    async def _record(self, resource, earlier):
        """Our own watch: a store keeps neither the revision of a deletion nor the versions in between."""
        api, known, version = self.space.api, {}, None

        def take(at, uid, new):
            if uid not in earlier and known.get(uid) != new:
                self._changes.append((at, resource, known.get(uid), new))
                known[uid] = new

        while True:
            with contextlib.suppress(ApiError):
                async with api.open("GET", resource.path()) as reply:
                    listed = await reply.json()
                for uid in known.keys() - set(map(uid_of, listed["items"])):
                    take(version, uid, None)
                for each in listed["items"]:
                    take(_version(each), uid_of(each), _bare(each))
                version = _version(listed)
                query = {"watch": "true", "resourceVersion": str(version)}
                async with api.open("GET", resource.path(), query=query, timeout=ClientTimeout()) as reply:
                    async for line in reply.content:
                        if (event := json.loads(line))["type"] == "ERROR":
                            break
                        version, new = _version(event["object"]), _bare(event["object"])
                        take(version, uid_of(new), None if event["type"] == "DELETED" else new)
            await asyncio.sleep(0.05)


def _version(stored):
    return int(stored["metadata"]["resourceVersion"])


def _bare(stored):
    """A list's items, unlike a watch's, may lack their type."""
    return {key: value for key, value in stored.items() if key not in ("apiVersion", "kind")}


@contextlib.asynccontextmanager
async def burst_in(space):
    resources = _RECORDED.values()
    earlier = {uid_of(each) for resource in resources for each in await space.api.items(resource, dict)}
    burst = Burst(space)
    recorders = [asyncio.create_task(burst._record(each, earlier)) for each in resources]
    try:
        burst.nodes = await space.nodes(3, gpus=3)
        await space.apply(flavor(), *queue("team", QUOTA))
        yield burst
    finally:
        for each in recorders:
            assert each.cancel(), each.exception()
