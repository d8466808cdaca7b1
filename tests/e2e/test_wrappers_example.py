"""The example of a wrapper, on real Ray."""

from pathlib import Path

import pytest
import yaml

from tests.e2e.harness import gangline
from tests.kinds.appwrapper.wrapping import older, pod, tracked

pytestmark = pytest.mark.load_sensitive

ROOT = Path(__file__).parents[2]


async def test_the_wrapped_cluster_serves_its_job_and_then_frees_its_room(tmp_path):
    # The second wrapper needs the whole of the only node, so it runs only if the first has freed it all.
    follower = pod(cpu="3", container={"command": ["echo", "the room is free"]})
    (tmp_path / "next.yaml").write_text(
        yaml.safe_dump(older("next", tracked(follower), spec={"priority": -1}))
    )
    (tmp_path / "nodes.yaml").write_text("nodes: [{name: only, cpus: 3, memory: 16Gi}]")
    code, out, errors = await gangline(
        "run",
        "examples/wrapped-ray.yaml",
        tmp_path / "next.yaml",
        "--nodes",
        tmp_path / "nodes.yaml",
        cwd=ROOT,
    )
    assert code == 0, out + errors
    assert "from 2 nodes" in out
    assert out.splitlines()[-1] == "next | the room is free"
    assert "next: waiting" in errors
