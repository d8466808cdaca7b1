import pytest

pytest.register_assert_rewrite("tests.e2e.harness", "tests.e2e.manual", "tests.e2e.researcher")

from tests.e2e.harness import gangline, installed, space_in  # noqa: E402


@pytest.fixture(scope="session")
async def cluster():
    """One with no nodes of its own. A module that needs another overrides this fixture."""
    async with installed() as cluster:
        yield cluster


@pytest.fixture
async def space(cluster, request):
    marker = request.node.get_closest_marker("flags")
    async with space_in(cluster, marker.args if marker else ()) as space:
        yield space


@pytest.fixture
async def own_state(tmp_path, monkeypatch):
    """So that a sandbox which the developer has up is not touched."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    yield
    await gangline("down")
