"""The controller's life on the virtual cluster."""

import asyncio
import time

import pytest

from gangline.controller import Options
from gangline.install import NAMESPACE
from gangline.kinds.ray import RayCluster
from gangline.model.resources import LEASE, POD
from tests.builders import ray_cluster
from tests.virtual.catalog import CLUSTER_ROLE_BINDING
from tests.virtual.controller import ControllerTask
from tests.virtual.wire import Connection


async def test_a_test_sees_the_controllers_requests_and_metrics(space):
    await space.nodes()
    await space.running(await space.apply(ray_cluster("ray")), 1)
    controller = space.cluster.controller
    made = [each for each in controller.requests if each.writes and each.path == POD.path(space.name)]
    assert [(each.method, each.code) for each in made] == [("POST", 201)]
    counted = [
        sample for metric in controller.instance.metrics.registry.collect() for sample in metric.samples
    ]
    assert any({"POST", "201"} == set(each.labels.values()) and each.value for each in counted)


async def test_the_controller_has_only_the_rights_that_it_is_given(space):
    space.cluster.server.delete(CLUSTER_ROLE_BINDING, "", "gangline-controller")
    await space.apply(ray_cluster("ray"))
    await space.cluster.settle()
    assert {each.code for each in space.cluster.controller.requests if each.writes} == {403}


async def test_a_traceback_fails_the_test_unless_it_is_expected(space):
    class Faulty(RayCluster):
        def serves(self, job):
            raise ZeroDivisionError

    await space.cluster.controller.start(options=Options(kinds=[Faulty()]))
    await space.apply(ray_cluster("ray"))
    await asyncio.sleep(1)
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        space.cluster.check_tracebacks()
    space.cluster.expect_traceback("ZeroDivisionError")


@pytest.mark.flags("--leader-elect")
@pytest.mark.parametrize(("ending", "least", "most"), [("stop", 0, 2), ("kill", 12, 17)])
async def test_a_standby_takes_over_once_the_lease_is_handed_over_or_has_run_out(space, ending, least, most):
    await space.nodes()
    standby = ControllerTask(space.cluster, Connection)
    await standby.start("--leader-elect", wait=False)
    await asyncio.sleep(60)
    assert not any(each.writes for each in standby.requests)

    await getattr(space.cluster.controller, ending)()
    ended = time.time()
    await space.running(await space.apply(ray_cluster("ray")), 1)
    assert least <= time.time() - ended <= most
    assert (await space.api.get(LEASE, NAMESPACE, "gangline", dict))["spec"]["leaseTransitions"] == 1
