"""The manual's Helm commands, with the chart's pods running in the sandbox."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from gangline.install import NAMESPACE as SYSTEM
from gangline.kube import connect
from gangline.model.resources import CRD, DEPLOYMENT, NAMESPACE, NODE, POD
from gangline.queues.api import WORKLOAD
from gangline.sandbox import NodeSpec, node_manifests, sandbox
from tests.builders import group, manifest, ray_cluster, template
from tests.e2e.harness import Cluster, ControllerProcess, Space, command, gangline
from tests.e2e.manual import block, typed
from tests.e2e.test_upgrade import release  # noqa: F401
from tests.programs import CHART, HELMS_FOLDERS, helm, helm_folder, nginx_command
from tests.space import eventually, names, uids

pytestmark = [pytest.mark.load_sensitive, pytest.mark.no_ray]

_GPU_NODES = NodeSpec("gpu", 2, cpus=64, gpus=8, labels={"gpu_type": "A100"}, simulated=True)
_FIRST_STATE = """
import base64, urllib.request
headers = {"Host": "gangline.example.com", "Authorization": b"Basic " + base64.b64encode(b"member:member")}
request = urllib.request.Request("http://127.0.0.1:4180/state", None, headers)
print(urllib.request.urlopen(request).readline())
"""


async def as_typed(box, script):
    path = f"{await helm_folder()}:{Path(sys.executable).parent}:{box.directory}:{os.environ['PATH']}"
    return (await typed(script, box=box, PATH=path, **HELMS_FOLDERS))[0]


async def add_gpu_nodes(api):
    """Tainted, so that the chart's own pods stay on the nodes that run them."""
    for each in node_manifests(_GPU_NODES):
        each.setdefault("spec", {})["taints"] = [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]
        await api.create(NODE, each)


def on_gpus(name, gpus):
    head, worker = (template(gpus=each, tolerations=[{"operator": "Exists"}]) for each in (1, gpus))
    return ray_cluster(name, group(pod=worker), head=head)


async def test_an_administrator_installs_six_teams_adds_the_dashboard_and_uninstalls(tmp_path):
    words = await nginx_command(
        tmp_path / "nginx.conf", "4180", "http://127.0.0.1:8270", {"member": ["speech"]}
    )
    # Of the host's files, a pod sees the system's and the working folder.
    prefix, unused = Path(words[0]).parents[1], shutil.ignore_patterns("include", "share", "fonts", "*.a")
    words[0] = str(
        shutil.copytree(prefix, tmp_path / "nginx", symlinks=True, ignore=unused) / "sbin" / "nginx"
    )
    async with sandbox(workdir=tmp_path) as box, connect(box.kubeconfig) as api:
        cluster, admin = Cluster(box, api), ("--kubeconfig", box.kubeconfig)
        out = await as_typed(box, block("install", "helm install"))
        assert "problem:" not in out
        teams = [line.split()[:2] for line in out.partition("QUEUE ")[2].splitlines()[1:]]
        assert (len(teams), teams[-1]) == (7, ["cohort/teams", "0/256"])

        await add_gpu_nodes(api)
        speech, vision = Space(cluster, "speech"), Space(cluster, "vision")
        await speech.running(job := await speech.apply(on_gpus("ours", 8)), 2)
        await vision.waits(
            await vision.apply(ray_cluster("theirs", group(replicas=2, gpus=8))), "nvidia.com/gpu"
        )
        assert ["speech", "9/32"] in [
            line.split()[:2] for line in (await gangline("queue", *admin))[1].splitlines()
        ]

        values = yaml.safe_load(block("dashboard", "publicUrl"))
        values["dashboard"] |= {"groupsPrefix": "", "proxy": {"image": "nginx", "command": words}}
        options = "--reuse-values", "--wait", "--timeout=60s", "--values=-"
        code, _, err = await helm(
            "upgrade", "gangline", CHART, *options, kubeconfig=box.kubeconfig, stdin=json.dumps(values)
        )
        assert code == 0, (
            err
            + (await cluster.kubectl("logs", "-n", SYSTEM, "deploy/gangline-dashboard", "--all-containers"))[
                1
            ]
        )
        inside = "exec", "-n", SYSTEM, "deployment/gangline-dashboard", "-c", "dashboard", "--"
        _, state, err = await cluster.kubectl(*inside, "python", "-c", _FIRST_STATE)
        assert ('"name":"ours"' in state, "theirs" in state) == (True, False), err

        code, out, _ = await gangline("doctor", "--uninstall", *admin)
        assert code == 1
        assert "would never start: vision/raycluster/theirs." in out
        assert "no word of their end: speech/raycluster/ours." in out
        crds, pods = names(await api.items(CRD, dict)), await speech.pods(job)
        assert (await helm("uninstall", "gangline", "--wait", kubeconfig=box.kubeconfig))[0] == 0
        assert (names(await api.items(CRD, dict)), await api.items(DEPLOYMENT, dict)) == (crds, [])
        assert (await api.get(NAMESPACE, "", "speech", dict))["status"]["phase"] == "Active"
        assert uids(await speech.pods(job)) == uids(pods)

        async def no_controller():
            return not await api.items(POD, dict, SYSTEM)

        await eventually(no_controller)
        await as_typed(box, out.splitlines()[-1])
        assert [each["metadata"].get("finalizers") for each in await api.items(WORKLOAD, dict)] == [
            None,
            None,
        ]


async def test_helm_takes_over_a_released_install_and_the_doctor_follows_it(release):  # noqa: F811
    source, _ = release
    _, install, _ = await command(
        "env", f"PYTHONPATH={source}", sys.executable, "-m", "gangline", "manifests"
    )
    async with sandbox() as box, connect(box.kubeconfig) as api:
        cluster, admin = Cluster(box, api), ("--kubeconfig", box.kubeconfig)
        # Pods here run today's code, so the released controller runs beside its Deployment.
        assert (
            await cluster.kubectl("apply", "-f", "-", stdin=install.replace("replicas: 2", "replicas: 0"))
        )[0] == 0
        await add_gpu_nodes(api)
        old = ControllerProcess(await cluster.kubeconfig_of(SYSTEM, "gangline"), box.directory / "old.log")
        space = Space(cluster, "default")
        try:
            await old.start(source=source)
            pods = await space.running(job := await space.apply(on_gpus("old", 1)), 2)
        finally:
            await old.kill()
        out = (await gangline("doctor", *admin))[1]
        assert "No controller leads, so no job starts: its Deployment is scaled to zero." in out
        assert "The CRD queuepolicies.gangline.dev is not installed." in out

        await as_typed(box, block("install", "helm upgrade"))
        speech = Space(cluster, "speech")
        await speech.running(await speech.apply(on_gpus("new", 1)), 2)
        assert uids(await space.pods(job)) == uids(pods)

        await speech.apply(manifest("networking.k8s.io/v1", "NetworkPolicy", "closed", {"podSelector": {}}))
        rival = {
            "replicas": 1,
            "selector": {"matchLabels": {"a": "b"}},
            "template": template(gpus=99, container={"command": ["gangline", "controller"]}),
        }
        rival["template"]["metadata"]["labels"] = {"a": "b"}
        waiting = {**template(gpus=99), "metadata": rival["template"]["metadata"]}
        await space.apply(manifest("apps/v1", "Deployment", "second", rival))
        await space.apply(manifest("apps/v1", "Deployment", "karpenter", {**rival, "template": waiting}))
        findings = json.loads((await gangline("doctor", "-o", "json", *admin))[1])["findings"]
        assert any("default/karpenter looks like a node autoscaler" in each["problem"] for each in findings)
        assert [each["problem"] for each in findings if each["serious"]] == [
            "Deployment default/second runs a controller as default/default,"
            " whose pods the admission policies refuse.",
            "In namespace default, 2 GPUs count against no queue: raycluster/old (2).",
            "NetworkPolicy speech/closed keeps the controller from Ray's dashboard in speech.",
        ]
