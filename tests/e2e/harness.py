"""A real control plane with Gangline installed, and the controller as a process under its own role."""

import asyncio
import contextlib
import copy
import json
import re
import sys
import uuid
from pathlib import Path

import pytest
import yaml

from gangline.client.applying import install_crds
from gangline.install import NAMESPACE as SYSTEM
from gangline.install import foundations, policies, rights
from gangline.kinds import KINDS
from gangline.kinds.appwrapper import WRAPPABLE
from gangline.kube import ApiError, Patch, connect
from gangline.lifecycle.record import Record
from gangline.model.objects import Meta
from gangline.model.resources import EVENT, NAMESPACE, NODE, POD, SERVICE_ACCOUNT
from gangline.queues.api import DEFINITIONS, WORKLOAD
from gangline.sandbox import NodeSpec, node_manifests, sandbox

PLAIN = Path(sys.prefix, "plain", "bin", "gangline")
"""Installed with no extra, as in the image."""

_OUTSIDE = {
    "apiVersion": "rbac.authorization.k8s.io/v1",
    "kind": "ClusterRoleBinding",
    "metadata": {"name": "controller-runs-outside"},
    "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "gangline-outside"},
    "subjects": [{"kind": "ServiceAccount", "name": "gangline", "namespace": SYSTEM}],
}


async def eventually(check, seconds=60):
    """What `check` returns, once that is true. A failed assertion or a missing field counts as not yet."""
    deadline = asyncio.get_running_loop().time() + seconds
    while True:
        try:
            result = await check()
            if result is None or result:
                return result
            raise AssertionError(f"{check.__name__} still gave {result!r}")
        except (AssertionError, LookupError):
            if asyncio.get_running_loop().time() > deadline:
                raise
        await asyncio.sleep(0.1)


async def command(*words, stdin=None, cwd=None):
    """The exit code, standard output and standard error."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *map(str, words), stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd
    )
    try:
        out, err = await process.communicate(stdin and stdin.encode())
    finally:
        if process.returncode is None:
            process.kill()
    return process.returncode, out.decode(), err.decode()


def gangline(*words, **options):
    return command(sys.executable, "-m", "gangline", *words, **options)


def conditions(stored):
    return {each["type"]: each for each in stored.get("status", {}).get("conditions", ())}


def is_ready(pod):
    return conditions(pod).get("Ready", {}).get("status") == "True"


def names(objects):
    return sorted(each["metadata"]["name"] for each in objects)


def uids(objects):
    return {each["metadata"]["uid"] for each in objects}


class ControllerProcess:
    def __init__(self, kubeconfig, log):
        self.kubeconfig, self.log = kubeconfig, log
        self.process = self.flags = None

    async def start(self, *flags, wait=True):
        await self.kill()
        self.flags = flags
        self.log.touch()
        before = self.log.read_text().count("Serving ")
        with self.log.open("ab") as log:
            words = (PLAIN, "controller", "--kubeconfig", self.kubeconfig, *flags)
            self.process = await asyncio.create_subprocess_exec(*map(str, words), stdout=log, stderr=log)

        async def serving():
            if self.process.returncode is not None:
                pytest.fail(self.log.read_text())
            return self.log.read_text().count("Serving ") > before

        if wait:
            await eventually(serving)

    async def kill(self):
        if self.process and self.process.returncode is None:
            self.process.kill()
            await self.process.wait()
        self.process = self.flags = None


class Cluster:
    def __init__(self, box, api):
        self.box, self.api = box, api
        self.controller = None
        self._resources = {}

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

    async def kubeconfig_of(self, namespace, account):
        if not await self.api.get(SERVICE_ACCOUNT, namespace, account, dict):
            await self.api.create(SERVICE_ACCOUNT, {"metadata": {"name": account, "namespace": namespace}})
        path = SERVICE_ACCOUNT.path(namespace, account, "token")
        token = json.loads(await self.api.request("POST", path, {"spec": {"expirationSeconds": 86400}}))
        config = yaml.safe_load(self.box.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": token["status"]["token"]}
        config["contexts"][0]["context"]["namespace"] = namespace
        file = self.box.directory / f"{namespace}-{account}.kubeconfig"
        file.write_text(yaml.safe_dump(config))
        return file

    def kubectl(self, *words, kubeconfig=None, **options):
        cache = self.box.directory / "kubectl-cache"
        return command(
            self.box.kubectl,
            "--kubeconfig",
            kubeconfig or self.box.kubeconfig,
            "--cache-dir",
            cache,
            *words,
            **options,
        )

    async def writes(self):
        """By the API server's own count, for single objects of the types that Gangline writes."""
        metrics = (await self.api.request("GET", "/metrics")).decode()
        lines = re.findall(
            r'^apiserver_request_total\{(.*verb="(?:POST|PUT|PATCH|DELETE|APPLY)".*)\} (\d+)$', metrics, re.M
        )
        ours = r'group="(ray|kueue|kubeflow|workload|mcad)\.|resource="(pods|services|secrets|jobs)"'
        return sum(
            int(count) for labels, count in lines if re.search(ours, labels) and 'scope="resource"' in labels
        )


@contextlib.asynccontextmanager
async def installed(nodes=None, crds=(), **options):
    """With no `nodes` the cluster has none, and each test adds simulated ones."""
    async with (
        sandbox(nodes or [NodeSpec("first", simulated=True)], **options) as box,
        connect(box.kubeconfig) as api,
    ):
        cluster = Cluster(box, api)
        if not nodes:
            await api.request("DELETE", NODE.path())
        await install_crds(api, crds)
        for each in (*foundations(), *rights(KINDS), *policies(WRAPPABLE), _OUTSIDE):
            await cluster.create(each)
        cluster.controller = ControllerProcess(
            await cluster.kubeconfig_of(SYSTEM, "gangline"), box.directory / "controller.log"
        )
        try:
            yield cluster
        finally:
            await cluster.controller.kill()


class Space:
    """One test's namespace. A `job` is a manifest, or what the server made of one."""

    def __init__(self, cluster):
        self.cluster, self.api = cluster, cluster.api
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        self._nodes = []

    async def open(self):
        await self.api.create(NAMESPACE, {"metadata": {"name": self.name}})

        async def has_account():
            return bool(await self.api.get(SERVICE_ACCOUNT, self.name, "default", dict))

        await eventually(has_account)
        return self

    async def close(self):
        kinds = [kind.resource for kind in reversed(KINDS)]
        for resource in (*kinds, *(each.resource for each in DEFINITIONS)):
            with contextlib.suppress(ApiError):
                await self.api.request(
                    "DELETE", resource.path(self.name), {"propagationPolicy": "Background"}
                )
        await self.api.request("DELETE", NAMESPACE.path(name=self.name))
        await self.api.request("DELETE", POD.path(self.name), {"gracePeriodSeconds": 0})
        for node in self._nodes:
            with contextlib.suppress(ApiError):
                await self.api.request("DELETE", NODE.path(name=node))

    async def nodes(self, count=1, name="node", **sizes):
        """Add simulated nodes, and return their names."""
        spec = NodeSpec(f"{name}-{uuid.uuid4().hex[:4]}", count, simulated=True, **sizes)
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

    async def delete(self, job, grace=None):
        resource, namespace, name = await self._address(job)
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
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

        await eventually(absent, seconds)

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

    async def user(self, *roles):
        """The kubeconfig of someone who has these ClusterRoles in this namespace alone."""
        account = f"user-{uuid.uuid4().hex[:4]}"
        for role in roles:
            reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
            subjects = [{"kind": "ServiceAccount", "name": account, "namespace": self.name}]
            binding = {"metadata": {"name": f"{account}-{role}"}, "roleRef": reference, "subjects": subjects}
            await self.apply({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", **binding})
        return await self.cluster.kubeconfig_of(self.name, account)

    def gangline(self, *words, kubeconfig=None, **options):
        return gangline(
            *words, "-n", self.name, "--kubeconfig", kubeconfig or self.cluster.box.kubeconfig, **options
        )


@contextlib.asynccontextmanager
async def space_in(cluster, flags=()):
    """A namespace, with the controller running. The test fails if the controller has logged a traceback."""
    controller = cluster.controller
    if controller.flags != tuple(flags) or controller.process.returncode is not None:
        await controller.start(*flags)
    start = len(controller.log.read_text())
    space = await Space(cluster).open()
    try:
        yield space
    finally:
        logged = controller.log.read_text()[start:]
        print(logged)
        await space.close()
    assert "Traceback" not in logged, logged
