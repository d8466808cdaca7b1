"""A service in the middle of an upgrade must open as it was. Never edit a sample to make this pass."""

import json
from pathlib import Path

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER
from tests.space import names
from tests.stories.predecessors import owned_by
from tests.stories.serving import serves, with_serve

SAMPLES = sorted(Path(__file__).with_name("serving").glob("*.json"))
assert SAMPLES


@pytest.mark.parametrize("file", SAMPLES, ids=lambda each: each.stem)
async def test_each_cluster_keeps_its_config_and_no_third_is_made(space, file):
    stored, *clusters = json.loads(file.read_text())
    await space.cluster.controller.kill()
    serve, service = with_serve(space), await space.apply(stored)
    await space.patch(service, {"status": stored["status"]}, subresource="status")
    await space.apply(*(owned_by(service, each) for each in clusters))
    await space.nodes(gpus=8)
    await space.cluster.controller.start()

    old, new = names(clusters[:1]), names(clusters[1:])
    assert names([await serves(space, service)]) == new
    assert names(await space.list(RAY_CLUSTER)) == sorted(old + new)
    versions = {name: config["applications"][0]["args"]["version"] for name, config in serve.sent}
    assert versions == {old[0]: 1, new[0]: 2}
