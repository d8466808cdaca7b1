"""A real control plane with Gangline installed, and the controller as a process under its own role."""

import asyncio
import contextlib
import json
import os
import re
import signal
import socket
import sys
import uuid
from pathlib import Path

import pytest
import yaml

from gangline.client.installing import install_crds, mutating_policies_in_force
from gangline.health.api import NODE_HEALTH
from gangline.history.api import JOB_RECORD
from gangline.install import NAMESPACE as SYSTEM
from gangline.kinds import KINDS
from gangline.kube import connect
from gangline.model.resources import NODE, SERVICE_ACCOUNT, Resource
from gangline.queues.api import WORKLOAD
from gangline.sandbox import NodeSpec, sandbox
from tests.builders import role_binding
from tests.space import BaseCluster, eventually, installation
from tests.space import Space as BaseSpace

PLAIN = Path(sys.prefix, "plain", "bin", "gangline")
"""Installed with no extra, as in the image."""
_FLOW_SCHEMA = Resource("flowcontrol.apiserver.k8s.io", "v1", "FlowSchema", "flowschemas", namespaced=False)
_COUNTED = "writes-in-"
_LONGEST_COMMAND = 360
"""Less than a test's own limit, which would leave the command and its sandbox to slow all later tests."""


async def command(*words, stdin=None, cwd=None):
    """The exit code, standard output and standard error."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *map(str, words), stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd, process_group=0
    )
    try:
        async with asyncio.timeout(_LONGEST_COMMAND):
            out, err = await process.communicate(None if stdin is None else stdin.encode())
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, out.decode(), err.decode()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def gangline(*words, **options):
    return command(sys.executable, "-m", "gangline", *words, **options)


class ControllerProcess:
    def __init__(self, kubeconfig, log):
        self.kubeconfig, self.log = kubeconfig, log
        self.process = self.flags = None

    @property
    def logged(self):
        return self.log.read_text()

    async def start(self, *flags, wait=True, source=None):
        """`source` is a folder with another version of the package."""
        await self.kill()
        self.flags = flags
        self.log.touch()
        before = self.log.read_text().count("Serving ")
        with self.log.open("ab") as log:
            words = (PLAIN, "controller", "--kubeconfig", self.kubeconfig, *flags)
            env = {**os.environ, "PYTHONPATH": str(source)} if source else None
            self.process = await asyncio.create_subprocess_exec(
                *map(str, words), stdout=log, stderr=log, env=env
            )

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


class Cluster(BaseCluster):
    def __init__(self, box, api):
        super().__init__(api)
        self.box = box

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
        """The controller's, in open spaces and to cluster-wide objects, by the API server's own count."""
        metrics = (await self.api.request("GET", "/metrics")).decode()
        line = rf'^apiserver_flowcontrol_dispatched_requests_total\{{flow_schema="{_COUNTED}.*\}} (\d+)$'
        counts = re.findall(line, metrics, re.M)
        assert counts, "no write of the controller has been counted"
        return sum(map(int, counts))


@contextlib.asynccontextmanager
async def installed(nodes=None, crds=(), policies=(), unguarded=False, **options):
    """With no `nodes` the cluster has none, and each test adds simulated ones.

    An `unguarded` cluster has no admission policy.
    """
    async with (
        sandbox(nodes or [NodeSpec("first", simulated=True)], **options) as box,
        connect(box.kubeconfig) as api,
    ):
        cluster = Cluster(box, api)
        if not nodes:
            await api.request("DELETE", NODE.path())
        await install_crds(api, crds)
        for each in installation(**dict(policies)):
            if not (unguarded and "AdmissionPolicy" in each["kind"]):
                await cluster.create(each)
        if "mutating" in policies:
            await mutating_policies_in_force(api)
        cluster.controller = ControllerProcess(
            await cluster.kubeconfig_of(SYSTEM, "gangline"), box.directory / "controller.log"
        )
        try:
            yield cluster
        finally:
            await cluster.controller.kill()


def _counter_of_writes(namespace):
    """A FlowSchema counts by user and namespace, and so leaves out what remains of earlier tests."""
    groups = {kind.resource.group for kind in KINDS} - {JOB_RECORD.group} | {WORKLOAD.group}
    counted = (JOB_RECORD, *(kind.resource for kind in KINDS if kind.resource.group == JOB_RECORD.group))
    ours = {f"{each.plural}{part}" for each in (*counted, NODE_HEALTH) for part in ("", "/status")}
    where = {
        "verbs": ["create", "update", "patch", "delete"],
        "namespaces": [namespace],
        "clusterScope": True,
    }
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": SYSTEM, "name": "gangline"}}],
        "resourceRules": [
            {"apiGroups": sorted(groups), "resources": ["*"], **where},
            # Time alone changes a Usage or a Forecast.
            {"apiGroups": [JOB_RECORD.group], "resources": sorted(ours), **where},
            {"apiGroups": [""], "resources": ["pods", "pods/status", "services", "secrets"], **where},
        ],
    }
    spec = {"priorityLevelConfiguration": {"name": "workload-low"}, "rules": [rule]}
    return {"metadata": {"name": _COUNTED + namespace}, "spec": spec}


class Space(BaseSpace):
    """With what only a real control plane has: other users, and the command line."""

    async def open(self):
        await self.api.create(_FLOW_SCHEMA, _counter_of_writes(self.name))
        return await super().open()

    async def close(self):
        await self.api.request("DELETE", _FLOW_SCHEMA.path(name=_COUNTED + self.name))
        await super().close()

    async def user(self, *roles):
        """The kubeconfig of someone who has these ClusterRoles in this namespace alone."""
        account = f"user-{uuid.uuid4().hex[:4]}"
        await self.grant(account, *roles)
        return await self.cluster.kubeconfig_of(self.name, account)

    async def grant(self, account, *roles):
        for role in roles:
            await self.apply(role_binding("RoleBinding", role, "ServiceAccount", account, self.name))

    async def administrator(self):
        """The kubeconfig of someone whose only role is gangline-administrator."""
        account = f"administrator-{uuid.uuid4().hex[:8]}"
        await self.apply(
            role_binding("ClusterRoleBinding", "gangline-administrator", "ServiceAccount", account, self.name)
        )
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
