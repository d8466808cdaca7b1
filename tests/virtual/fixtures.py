"""Gives a test a `space` on a virtual cluster of its own, and runs it on that cluster's clock."""

import inspect

import pytest

from tests.space import Space
from tests.virtual.cluster import VirtualCluster, our_crds, virtual_runner


@pytest.fixture
def virtual_clock():
    with virtual_runner() as runner:
        yield runner


@pytest.fixture
def crds():
    """A module that needs others overrides this fixture."""
    return our_crds()


@pytest.fixture
def space(virtual_clock, crds, request):
    """A namespace, with the controller running. The test fails if the controller has logged a traceback."""
    marker = request.node.get_closest_marker("flags")

    async def started():
        cluster = VirtualCluster(crds)
        await cluster.controller.start(*(marker.args if marker else ()))
        return await Space(cluster, "ns").open()

    space = virtual_clock.run(started())
    yield space
    virtual_clock.run(space.cluster.controller.kill())
    print(space.cluster.controller.logged)
    space.cluster.check_tracebacks()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Takes the test from pytest-asyncio, whose loop has the real clock. So its fixtures cannot be async."""
    runner, test = pyfuncitem.funcargs.get("virtual_clock"), inspect.unwrap(pyfuncitem.obj)
    if not runner or not inspect.iscoroutinefunction(test):
        return None
    runner.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True
