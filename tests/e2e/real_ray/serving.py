"""A service under a client that never pauses, alike in the sandbox and on real kubelets."""

import itertools
from pathlib import Path

import yaml

from tests.builders import manifest
from tests.e2e.real_ray.driving import SLOW, log_of
from tests.space import eventually
from tests.stories.serving import pending, says, serves

PROGRAMS = Path(__file__).with_name("programs")


def config(word, **options):
    deployment = {"name": "Model", "user_config": {"word": word}, **options}
    return yaml.safe_dump(
        {"applications": [{"name": "model", "import_path": "model:app", "deployments": [deployment]}]}
    )


def caller(name, image, query="", **spec):
    command = ["python", "-c", (PROGRAMS / "caller.py").read_text(), f"http://svc-serve-svc:8000/{query}"]
    containers = [{"name": "main", "image": image, "command": command}]
    return manifest("v1", "Pod", name, {"containers": containers, "terminationGracePeriodSeconds": 0, **spec})


async def answers(space, client, last):
    """Each run of like answers, once the client has had this one for another hundred requests."""

    async def lines():
        started = (await space.get(client))["status"]["phase"] == "Running"
        return (
            [each.partition(" ")[2] for each in (await log_of(space, client, "main")).splitlines()]
            if started
            else []
        )

    before = len(await lines())

    async def heard():
        said = await lines()
        return said[before:].count(last) >= 2 and said

    return [answer for answer, _ in itertools.groupby(await eventually(heard, SLOW))]


async def drops_no_request(space, service, image, kill_controller, **options):
    """Through a new config, a new cluster, and the controller's death. Gives the cluster and the client."""
    old = await serves(space, service, SLOW)
    client, first = await space.apply(caller("caller", image)), old["metadata"]["name"]
    before = await answers(space, client, f"one {first}")  # A new Service takes a moment to reach each node.
    await space.patch(service, {"spec": {"serveConfigV2": config("two", **options)}})
    await answers(space, client, f"two {first}")

    edit = {"headGroupSpec": {"template": {"metadata": {"annotations": {"edition": "2"}}}}}
    await space.patch(
        service, {"spec": {"serveConfigV2": config("three", **options), "rayClusterConfig": edit}}
    )
    await says(space, service, "UpgradeInProgress", "DEPLOYING", SLOW)
    second = pending((await space.get(service))["status"])
    await kill_controller()
    await space.gone(old, SLOW)
    heard = (await answers(space, client, f"three {second}"))[len(before) :]
    print(heard, (await log_of(space, client, "main")).splitlines()[-1])
    assert set(heard) - {f"one {first}"} == {f"two {first}", f"three {second}"}
    return await serves(space, service, SLOW), client
