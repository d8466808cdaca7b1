"""A sandbox that stays behaves as a cluster with all of Gangline installed."""

import json
import re

import pytest

from gangline.kube import connect
from gangline.lifecycle.pod_sets import GATE
from gangline.model.resources import POD
from tests.builders import default_queue, flavor
from tests.e2e.harness import command, gangline
from tests.e2e.test_run import own_state  # noqa: F401
from tests.kinds.appwrapper.wrapping import job
from tests.kinds.pods.owners import lone_pod
from tests.space import eventually

pytestmark = pytest.mark.load_sensitive


@pytest.mark.usefixtures("own_state")
async def test_an_unlabelled_job_queues_and_says_whose_it_is_even_after_the_manifests_are_applied(tmp_path):
    (tmp_path / "nodes.yaml").write_text("- {name: gpu, gpus: 2, simulated: true}")
    code, out, err = await gangline("up", "--nodes", tmp_path / "nodes.yaml")
    assert code == 0, err
    kubeconfig = out.strip().removeprefix("export KUBECONFIG=")
    admin = "--kubeconfig", kubeconfig
    kubectl = re.search(r"kubectl: +(\S+)", err)[1], *admin, "--cache-dir", tmp_path / "cache"

    async def apply(text):
        code, _, complaint = await command(*kubectl, "apply", "-f", "-", stdin=text)
        assert code == 0, complaint

    await apply((await gangline("manifests"))[1])
    await apply(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [flavor(), *default_queue("team", 1)]})
    )
    async with connect(kubeconfig) as api:
        trial = lone_pod() | {"metadata": {"name": "trial", "namespace": "default"}}

        async def policy_has_found_the_queue():
            return GATE.encode() in await api.create(POD, trial, {"dryRun": "All"})

        await eventually(policy_has_found_the_queue)
    for name in ("first", "second"):
        await apply(json.dumps(job(name, gpus=1)))

    async def states():
        rows = json.loads((await gangline("queue", "-o", "json", *admin))[1])["jobs"]
        assert {each["name"]: each["state"] for each in rows} == {"first": "Running", "second": "Waiting"}
        return rows

    assert all(each["user"] and not each["unqueued"] for each in await eventually(states))
