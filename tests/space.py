"""What a test does to a cluster and reads from it, alike on the virtual cluster and a real control plane."""

import asyncio
import contextlib
import copy
import itertools
import json
import time

from gangline.install import foundations, policies, rights, runs_outside
from gangline.kinds import KINDS
from gangline.kinds.appwrapper import WRAPPABLE
from gangline.kube import ApiError, Patch
from gangline.lifecycle.record import Record
from gangline.model.objects import Meta, timestamp
from gangline.model.resources import EVENT, NAMESPACE, NODE, POD, SERVICE_ACCOUNT
from gangline.queues.api import DEFINITIONS, WORKLOAD
from gangline.sandbox import NodeSpec, node_manifests


def installation(**options):
    """All but the CRDs and the Deployment, for a controller that runs outside the cluster."""
    return [*foundations(), *rights(KINDS), *policies(WRAPPABLE, **options), runs_outside()]


async def eventually(check, seconds=60):
    """What `check` returns, once that is true. A failed assertion or a missing field counts as not yet."""
    deadline = asyncio.get_running_loop().time() + seconds
    while True:
        try:
            if result := await check():
                return result
            raise AssertionError(f"{check.__name__} still gave {result!r}")
        except (AssertionError, LookupError):
            if asyncio.get_running_loop().time() > deadline:
                raise
        await asyncio.sleep(0.1)


async def eventually_passes(assertions, seconds=60):
    """For a check that only asserts. One that returns anything is a mistake, since that would be ignored."""

    async def passed():
        if (result := await assertions()) is not None:
            raise TypeError(f"{assertions.__name__} returned {result!r}: use `eventually`")
        return True

    await eventually(passed, seconds)


def conditions(stored):
    return {each["type"]: each for each in stored.get("status", {}).get("conditions", ())}


def is_ready(pod):
    return conditions(pod).get("Ready", {}).get("status") == "True"


def names(objects):
    return sorted(each["metadata"]["name"] for each in objects)


def uids(objects):
    return {each["metadata"]["uid"] for each in objects}


class BaseCluster:
    """Each bed adds a `controller` that can `start` and be `kill`ed, and a count of its `writes`."""

    def __init__(self, api):
        self.api = api
        self.controller = None
        self._resources = {}
        self._serials = itertools.count()

    def suffix(self):
        """For a name that no other in this cluster has."""
        return f"{next(self._serials):04}"

    async def resource(self, api_version, kind):
        if (api_version, kind) not in self._resources:
            self._resources |= {(api_version, each.kind): each for each in await self.api.served(api_version)}
        return self._resources[api_version, kind]

    async def create(self, manifest, namespace="", api=None):
        resource = await self.resource(manifest["apiVersion"], manifest["kind"])
        manifest = copy.deepcopy(manifest)
        if namespace and resource.namespaced:
            manifest["metadata"]["namespace"] = namespace
        return json.loads(await (api or self.api).create(resource, manifest, {"fieldValidation": "Strict"}))

    async def falls_quiet(self, seconds=60):
        """Returns the count of writes, once it has stood still for longer than any write is put off."""

        async def quiet():
            before = await self.writes()
            await asyncio.sleep(3)
            assert await self.writes() == before
            return [before]

        return (await eventually(quiet, seconds))[0]


class Space:
    """One test's namespace. A `job` is a manifest, or what the server made of one."""

    def __init__(self, cluster, name=""):
        self.cluster, self.api = cluster, cluster.api
        self.name = name or f"test-{cluster.suffix()}"
        self._nodes, self._neighbors = [], []

    async def open(self):
        await self.api.create(NAMESPACE, {"metadata": {"name": self.name}})

        async def has_account():
            return bool(await self.api.get(SERVICE_ACCOUNT, self.name, "default", dict))

        await eventually(has_account)
        return self

    async def neighbor(self):
        """Another namespace, which is closed with this one."""
        self._neighbors.append(await type(self)(self.cluster).open())
        return self._neighbors[-1]

    async def close(self):
        for each in self._neighbors:
            await each.close()
        kinds = [kind.resource for kind in reversed(KINDS)]
        for resource in (*kinds, *(each.resource for each in DEFINITIONS)):
            with contextlib.suppress(ApiError):
                await self.api.request(
                    "DELETE", resource.path(self.name), {"propagationPolicy": "Background"}
                )
        with contextlib.suppress(ApiError):  # Its test may have deleted it.
            await self.api.request("DELETE", NAMESPACE.path(name=self.name))
        await self.api.request("DELETE", POD.path(self.name), {"gracePeriodSeconds": 0})
        for node in self._nodes:
            with contextlib.suppress(ApiError):
                await self.api.request("DELETE", NODE.path(name=node))

    async def nodes(self, count=1, name="node", **sizes):
        """Add simulated nodes, and return their names."""
        spec = NodeSpec(f"{name}-{self.cluster.suffix()}", count, simulated=True, **sizes)
        for each in node_manifests(spec):
            await self.api.create(NODE, each)
        self._nodes += spec.names
        return spec.names

    async def apply(self, *manifests):
        """Returns the last."""
        return [await self.cluster.create(each, self.name) for each in manifests][-1]

    async def _address(self, job):
        return await self.cluster.resource(job["apiVersion"], job["kind"]), self.name, job["metadata"]["name"]

    async def get(self, job):
        return await self.api.get(*await self._address(job), dict)

    async def patch(self, job, patch, **options):
        form = Patch.JSON if isinstance(patch, list) else options.pop("form", Patch.MERGE)
        return json.loads(await self.api.patch(*await self._address(job), patch, form=form, **options))

    async def delete(self, job, grace=None, propagation="Background"):
        resource, namespace, name = await self._address(job)
        options = {"gracePeriodSeconds": grace, "propagationPolicy": propagation}
        await self.api.request("DELETE", resource.path(namespace, name), options)

    async def list(self, resource, selector=""):
        found = await self.api.items(resource, dict, self.name, {"labelSelector": selector})
        return [{"apiVersion": resource.api_version, "kind": resource.kind, **each} for each in found]

    async def versions(self, *resources):
        """Pairs of a name and its resourceVersion, to see what has been rewritten."""
        stored = [each["metadata"] for resource in resources for each in await self.list(resource)]
        return {(each["name"], each["resourceVersion"]) for each in stored}

    async def pods(self, job=None, selector="", terminating=False):
        """A stored job's pods, or all. Those that are being deleted only if asked for."""
        parts = [f"gangline.dev/job-uid={job['metadata']['uid']}"] if job else []
        found = await self.list(POD, ",".join(filter(None, [*parts, selector])))
        return [each for each in found if terminating or "deletionTimestamp" not in each["metadata"]]

    async def running(self, job, count, selector="", seconds=60):
        """The job's pods, once there are exactly so many and all are ready."""

        async def ready():
            pods = await self.pods(job, selector)
            assert [is_ready(each) for each in pods] == [True] * count, job and (
                await self.get(job) or {}
            ).get("status")
            return [pods]

        return (await eventually(ready, seconds))[0]

    async def status(self, job, wanted, seconds=60):
        """The status, once `wanted` holds for it. Its conditions are also under `is` and `said`, by type."""

        async def reached():
            stored = await self.get(job)
            said = conditions(stored)
            status = stored["status"] | {
                "said": said,
                "is": {key: each["status"] == "True" for key, each in said.items()},
            }
            try:
                assert wanted(status), stored["status"]
            except LookupError as error:
                raise AssertionError(f"no {error} in {stored['status']}") from None
            return status

        return await eventually(reached, seconds)

    async def gone(self, job, seconds=60):
        async def absent():
            found = await self.get(job)
            assert not found or found["metadata"]["uid"] != job["metadata"].get(
                "uid", found["metadata"]["uid"]
            )

        await eventually_passes(absent, seconds)

    async def workload(self, job):
        async def stored():
            return (await self.list(WORKLOAD, f"gangline.dev/job-uid={job['metadata']['uid']}"))[0]

        return await eventually(stored)

    async def record(self, job):
        return Record.of(Meta(annotations=(await self.workload(job))["metadata"]["annotations"]))

    async def waits(self, job, words, seconds=60):
        """Why the job waits, once that holds these words."""

        async def told():
            wait = (await self.record(job)).wait
            assert wait, "it does not wait"
            assert words in wait.message
            return wait

        return await eventually(told, seconds)

    async def events(self, job):
        return [
            each
            for each in await self.list(EVENT)
            if each["involvedObject"].get("uid") == job["metadata"]["uid"]
        ]

    async def end_pod(self, pod, code=0, reason="", message=""):
        """Have a simulated pod's containers exit."""
        state = {
            "terminated": {
                "exitCode": code,
                "reason": reason or ("Error" if code else "Completed"),
                "message": message,
                "finishedAt": timestamp(time.time()),
            }
        }
        containers = [
            {**each, "state": state, "ready": False, "started": False}
            for each in (await self.get(pod))["status"]["containerStatuses"]
        ]
        status = {
            "phase": "Failed" if code else "Succeeded",
            "containerStatuses": containers,
            "conditions": [{"type": "Ready", "status": "False"}],
        }
        await self.patch(pod, {"status": status}, subresource="status")

    async def evict(self, pod):
        """As a drain does."""
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        await self.api.request("POST", POD.path(self.name, name, "eviction"), eviction)
