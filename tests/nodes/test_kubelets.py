"""The facts that the sandbox's agent is held to."""

import pytest

from tests.kubelet_facts import STORIES
from tests.nodes.images import PYTHON


@pytest.mark.parametrize("story", STORIES)
async def test_a_fact_holds_on_real_kubelets(space, story):
    await story(space, PYTHON)
