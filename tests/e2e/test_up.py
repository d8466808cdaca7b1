"""A sandbox that stays behaves as a cluster with all of Gangline installed."""

import json
import re

import pytest

from gangline.client.installing import default_queue_in_force
from gangline.kube import connect
from tests.builders import default_queue, flavor
from tests.e2e.harness import command, gangline
from tests.kinds.appwrapper.wrapping import job
from tests.space import eventually

pytestmark = [pytest.mark.load_sensitive, pytest.mark.no_ray]


@pytest.mark.usefixtures("own_state")
async def test_an_unlabelled_job_queues_and_says_whose_it_is_even_after_the_manifests_are_applied(tmp_path):
    (tmp_path / "nodes.yaml").write_text("- {name: gpu, gpus: 2, simulated: true}")
    code, out, err = await gangline("up", "--nodes", tmp_path / "nodes.yaml", "--patience", "1")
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
        await default_queue_in_force(api, "default")
    for name in ("first", "second"):
        await apply(json.dumps(job(name, gpus=1)))

    async def states():
        rows = json.loads((await gangline("queue", "-o", "json", *admin))[1])["jobs"]
        assert {each["name"]: each["state"] for each in rows} == {"first": "Running", "second": "Waiting"}
        return rows

    assert all(each["user"] and not each["unqueued"] for each in await eventually(states))

    async def room_is_held_without_the_usual_hour():
        return "is held for it" in (await gangline("why", "second", *admin))[1]

    await eventually(room_is_held_without_the_usual_hour)
