"""The workers as an administrator sees them: their credentials and their health."""

import asyncio

from gangline.client.cluster_rows import cluster_rows
from gangline.model.resources import SECRET
from tests.builders import KUEUE, flavor, manifest, table
from tests.stories.dispatching import kubeconfig, runs_in, sending_to, two_workers, worker_objects
from tests.stories.sharing import job_of


@table(
    "config, words",
    {
        "a program": (
            kubeconfig("https://x", {"exec": {"command": "sh"}}),
            "its field exec would run a program",
        ),
        "a plug-in": (kubeconfig("https://x", {"auth-provider": {"name": "gcp"}}), "would run a program"),
        "a token's file": (kubeconfig("https://x", {"tokenFile": "/var/run/token"}), "would read a file"),
        "a key's file": (kubeconfig("https://x", {"client-key": "/etc/key"}), "would read a file"),
        "an authority's file": (
            kubeconfig("https://x", **{"certificate-authority": "/ca"}),
            "would read a file",
        ),
        "no TLS": (kubeconfig("http://x"), "must begin with https://"),
        "no YAML": ("token: [secret-token", "it is not valid YAML in line 1"),
    },
)
async def test_a_kubeconfig_that_is_not_whole_in_itself_is_refused(space, fleet, config, words):
    secret, worker = worker_objects("east", config)
    await space.cluster.create(secret)
    await space.apply(worker, flavor(), *(objects := sending_to(["east"], 1)))
    said = (await space.status(worker, lambda status: not status["is"]["Active"]))["said"]["Active"]
    assert words in said["message"]
    assert "secret-token" not in said["message"] + space.cluster.controller.logged
    await space.status(objects[1], lambda status: status["said"]["Active"]["reason"] == "NoUsableClusters")


async def test_a_new_kubeconfig_is_in_use_within_a_minute(space, fleet):
    east, west = await fleet.add("east", 1), await fleet.add("west", 8)
    await space.apply(flavor(), *sending_to(["east"], 8))
    job = await space.apply(job_of("job", 8))
    await space.waits(job, "east: Needs more quota")
    secret, _ = worker_objects("east", kubeconfig("https://west"))
    await space.api.patch(SECRET, secret["metadata"]["namespace"], "east", {"data": secret["data"]})
    await west.running(None, 2, seconds=65)
    assert not await east.pods()


async def test_clusters_are_listed_with_their_health_and_free_gpus(space, fleet):
    east, _ = await two_workers(fleet)
    on_disk = {"kubeConfig": {"location": "/etc/config", "locationType": "Path"}}
    await space.apply(manifest(f"{KUEUE}/v1beta1", "MultiKueueCluster", "north", on_disk))
    await runs_in(space, await space.apply(job_of("job", 6)))
    east.reachable.clear()
    await asyncio.sleep(60)
    rows = [(each.name, each.state, each.free_gpus, each.gpus) for each in await cluster_rows(space.api)]
    assert sorted(rows) == [
        ("east", "Unreachable", None, None),
        ("north", "Misconfigured", None, None),
        ("west", "Connected", 2, 8),
    ]
