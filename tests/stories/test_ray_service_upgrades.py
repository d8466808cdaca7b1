"""Replacing a service's cluster while it serves."""

import asyncio
from itertools import pairwise

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.ray.serving.api import GATEWAY, HTTP_ROUTE
from gangline.model.objects import seconds_of
from gangline.model.resources import SERVICE
from tests.builders import (
    GPU,
    KUEUE,
    UNREADY,
    flavor,
    group,
    manifest,
    priorities,
    queue,
    queue_policy,
    ray_cluster,
    template,
)
from tests.kinds.ray.services import (
    STOP_FIRST,
    gateway_crds,
    incremental,
    new_image,
    ray_service,
    serve_config,
)
from tests.space import eventually, names, uids
from tests.stories.serving import FAR, active, calling, cluster_called, pending, says, serves, with_serve
from tests.virtual.cluster import our_crds
from tests.virtual.patches import merged
from tests.virtual.serve import BROKEN, accept_gateways

HEAD = "ray.io/node-type=head"
WORKERS = "ray.io/node-type=worker"
BOTH = merged(new_image("two"), {"spec": {"serveConfigV2": serve_config(2)}})


async def started(space, service=None, quota=8, **policy):
    serve = with_serve(space)
    await space.nodes(cpus=64, gpus=8)
    await space.apply(flavor(), *queue("team", quota, **policy))
    service = await space.apply(service or ray_service(queue="team"))
    return serve, service, await serves(space, service)


async def pending_cluster(space, service):
    return await cluster_called(space, pending(await space.status(service, pending)))


async def test_traffic_moves_once_the_new_config_runs_and_the_old_cluster_stays_for_its_delay(space):
    serve, service, old = await started(space)
    async with calling(space, serve) as answers:
        await space.patch(service, BOTH)
        status = await space.status(service, lambda status: status["is"]["UpgradeInProgress"])
        assert status["activeServiceStatus"]["applicationStatuses"]["model"]["status"] == "RUNNING"
        new = await serves(space, service)
        await asyncio.sleep(30)
        await space.cluster.controller.start()
        await asyncio.sleep(25)
        assert await space.pods(old)
        await space.gone(old, 10)
    assert answers == [("one", 1), ("two", 2)]
    assert [name for name, _ in serve.sent] == [old["metadata"]["name"], new["metadata"]["name"]]


@pytest.mark.parametrize("every", [1, 2, 3])
async def test_a_controller_that_dies_after_every_few_writes_repeats_and_skips_nothing(space, every):
    serve, service, old = await started(space)
    controller, made = space.cluster.controller, set()
    space.cluster.server.listeners.append(
        lambda kind, _, new: kind == RAY_CLUSTER and new and made.update(uids([new]))
    )
    async with calling(space, serve) as answers, asyncio.timeout(3600):
        await space.patch(service, BOTH)
        while await space.get(old):
            before = await space.cluster.writes()
            for _ in range(3000):
                await asyncio.sleep(0.01)
                if await space.cluster.writes() >= before + every:
                    break
            await controller.start(wait=False)
    assert answers == [("one", 1), ("two", 2)]
    assert len(made - uids([old])) == 1


async def test_the_old_cluster_keeps_its_own_config_and_is_restored_during_an_upgrade(space):
    serve, service, old = await started(space)
    await space.patch(service, merged(BOTH, {"spec": {"serveConfigV2": serve_config(2, BROKEN)}}))
    await says(space, service, "Stalled", "No module named 'broken'")
    await space.delete((await space.pods(old, HEAD))[0], grace=0)

    async def restored():
        return [each for each in map(serve.runs, serve.heads_behind(space.name, "svc-serve-svc")) if each]

    assert (await eventually(restored, FAR))[0]["applications"][0]["args"] == {"version": 1}
    await space.patch(service, {"spec": {"serveConfigV2": serve_config(3)}})
    assert names([await serves(space, service)]) != names([old])


async def test_an_edit_that_is_undone_ends_the_upgrade_and_another_replaces_it_at_once(space):
    serve, service, old = await started(space)
    serve.takes = 100
    await asyncio.sleep(100)
    async with calling(space, serve) as answers:
        for image in ("two", "three"):
            await space.patch(service, new_image(image))
            await space.cluster.settle()
            assert len(await space.list(RAY_CLUSTER)) == 2
        await space.patch(service, new_image("one"))
        await space.cluster.settle()
    assert (answers, uids(await space.list(RAY_CLUSTER))) == ([("one", 1)], uids([old]))


async def test_the_new_cluster_starts_whole_at_the_size_that_the_old_has_grown_to(space):
    workers = group(gpus=1, minReplicas=1, maxReplicas=9)
    _, service, old = await started(
        space, ray_service("svc", workers, autoscaled=True, queue="team"), quota=5
    )
    await space.patch(old, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3}])
    await space.cluster.settle()
    await space.patch(service, BOTH)
    said = await says(space, service, "UpgradeInProgress", "Needs more quota")
    assert "has grown to" in said["message"]
    assert "gangline.dev/upgrade: stop-first" in said["message"]
    assert not await space.pods(await pending_cluster(space, service))

    [larger, _] = queue("team", 6)
    await space.patch(larger, {"spec": larger["spec"]})
    new = await serves(space, service)
    await space.cluster.settle()
    [sizes] = (await space.get(new))["spec"]["workerGroupSpecs"]
    assert (len(await space.pods(new, WORKERS)), sizes["replicas"], sizes["minReplicas"]) == (3, 3, 1)


@pytest.mark.flags("--patience=10")
@pytest.mark.parametrize("short_of", ["quota", "nodes", "its user's limit"])
async def test_stop_first_keeps_the_freed_room_even_from_a_job_that_has_waited_longer(space, short_of):
    gpus, user = 8 if short_of == "nodes" else 2, {"gangline.dev/user": "first"}
    service = ray_service("svc", group(gpus=gpus), queue="team", annotations=user)
    if short_of == "its user's limit":
        await space.apply(queue_policy("team", perUser={"maxResources": {GPU: 2}}))
    _, service, old = await started(space, service, quota=2 if short_of == "quota" else 99)
    rival = await space.apply(ray_cluster("rival", group(gpus=gpus), queue="team", annotations=user))
    await asyncio.sleep(3600)
    await space.patch(service, BOTH)
    await says(space, service, "UpgradeInProgress", "To stop it first")
    assert await space.pods(old)

    await space.patch(service, {"metadata": {"annotations": STOP_FIRST}})
    await says(space, service, "Ready", "stopped to make room")
    await space.cluster.controller.start()
    await space.status(service, lambda status: active(status) != old["metadata"]["name"], FAR)
    await serves(space, service)
    await space.gone(old, 5)
    assert (await space.record(rival)).attempt.number == 0


async def test_stop_first_stops_nothing_if_there_is_room_for_both(space):
    serve, service, _ = await started(space, ray_service(queue="team", annotations=STOP_FIRST))
    async with calling(space, serve) as answers:
        await space.patch(service, BOTH)
        await serves(space, service)
    assert answers == [("one", 1), ("two", 2)]


@pytest.mark.parametrize(
    "workers", [group(gpus=2), group(pod=template(gpus=1, serviceAccountName="missing"))]
)
async def test_stop_first_stops_nothing_for_a_cluster_that_could_not_start(space, workers):
    serve, service, _ = await started(space, ray_service(queue="team", annotations=STOP_FIRST), quota=1)
    async with calling(space, serve) as answers:
        await space.patch(service, {"spec": {"rayClusterConfig": {"workerGroupSpecs": [workers]}}})
        await says(space, service, "UpgradeInProgress", "to stop it would not let the new one start")
        await asyncio.sleep(600)
    assert answers == [("one", 1)]


@pytest.mark.parametrize("undone", [True, False], ids=["undone", "corrected"])
async def test_the_room_stays_the_services_if_a_bad_edit_is(space, undone):
    _, service, old = await started(space, ray_service(queue="team", annotations=STOP_FIRST), quota=1)
    rival = await space.apply(ray_cluster("rival", group(gpus=1), queue="team"))
    unpullable = group(pod=template(gpus=1, annotations=UNREADY))
    await space.patch(service, {"spec": {"rayClusterConfig": {"workerGroupSpecs": [unpullable]}}})
    await says(space, service, "UpgradeInProgress", "ImagePullBackOff")
    workers = group(pod=template("1" if undone else "2", gpus=1))
    await space.patch(service, {"spec": {"rayClusterConfig": {"workerGroupSpecs": [workers]}}})
    assert (uids([await serves(space, service)]) == uids([old])) == undone
    assert (await space.record(rival)).attempt.number == 0


@pytest.mark.flags("--patience=10")
@pytest.mark.parametrize("order", ["BestEffortFIFO", "StrictFIFO"])
@pytest.mark.parametrize("short_of", ["quota", "nodes"])
async def test_an_upgrade_that_cannot_fit_beside_the_old_cluster_holds_up_nobody(space, order, short_of):
    workers = group(replicas=5, gpus=1, minReplicas=5)
    service = ray_service("svc", workers, autoscaled=True, queue="team")
    _, service, old = await started(
        space, service, quota=8 if short_of == "quota" else 99, queueingStrategy=order
    )
    await space.patch(service, BOTH)
    await asyncio.sleep(3600)
    await space.running(await space.apply(ray_cluster("small", group(gpus=1), queue="team")), 2)
    await space.patch(old, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 6}])
    await space.cluster.settle()
    assert all(each["spec"].get("nodeName") for each in await space.pods(old, WORKERS))


async def test_a_new_cluster_of_higher_priority_does_not_preempt_the_old(space):
    await space.apply(*priorities(high=9))
    serve, service, _ = await started(space, quota=1, preemption={"withinClusterQueue": "LowerPriority"})
    async with calling(space, serve) as answers:
        await space.patch(
            service, merged(BOTH, {"metadata": {"labels": {f"{KUEUE}/priority-class": "high"}}})
        )
        await says(space, service, "UpgradeInProgress", "To stop it first")
        await asyncio.sleep(600)
    assert answers == [("one", 1)]


async def test_stop_first_waits_for_the_room_of_a_retired_cluster(space):
    serve, service, _ = await started(space, ray_service(queue="team", annotations=STOP_FIRST), quota=2)
    async with calling(space, serve) as answers:
        for image in ("two", "three"):
            await space.patch(service, new_image(image))
            await serves(space, service)
    assert answers == [("one", 1), ("two", 1), ("three", 1)]


async def test_under_stop_first_a_preempted_cluster_comes_back_if_the_new_one_cannot_start(space):
    await space.apply(*priorities(high=9))
    service = ray_service(queue="team", annotations=STOP_FIRST)
    _, service, _ = await started(space, service, quota=1, preemption={"withinClusterQueue": "LowerPriority"})
    await space.patch(service, {"spec": {"rayClusterConfig": {"workerGroupSpecs": [group(gpus=2)]}}})
    urgent = await space.apply(ray_cluster("urgent", group(gpus=1), queue="team", priority="high"))
    await says(space, service, "Ready", "Preempted")
    await space.delete(urgent)
    await space.status(service, lambda status: status["is"]["Ready"], FAR)


async def test_a_renamed_group_keeps_the_size_that_it_had_grown_to(space):
    _, service, _ = await started(space, ray_service("svc", group(replicas=3), autoscaled=True))
    await space.patch(service, {"spec": {"rayClusterConfig": {"workerGroupSpecs": [group("renamed")]}}})
    assert len(await space.pods(await serves(space, service), WORKERS)) == 3


async def test_a_wrong_edit_does_not_keep_a_retired_cluster_or_a_deleted_service(space):
    _, service, old = await started(space)
    await space.patch(service, BOTH)
    await serves(space, service)
    await space.patch(service, {"spec": {"serveConfigV2": "a: [b"}})
    await space.delete(manifest("v1", "Service", "svc-serve-svc"))
    await space.gone(old, 100)
    assert "svc-serve-svc" in names(await space.list(SERVICE))


async def test_a_head_service_that_gets_an_address_is_made_again(space):
    _, service, old = await started(space)
    await space.patch(service, {"spec": {"rayClusterConfig": {"headGroupSpec": {"serviceType": "NodePort"}}}})
    await space.gone(old, FAR)
    own = await space.list(SERVICE, "ray.io/originated-from-crd=RayService")
    assert [(each["spec"]["type"], each["spec"].get("clusterIP") == "None") for each in own] == [
        ("NodePort", False)
    ] * 2


def gradual(**options):
    workers = group(replicas=4, gpus=1, minReplicas=4, maxReplicas=4)
    return ray_service("svc", workers, autoscaled=True, spec=incremental(**options), queue="team")


async def test_without_gateway_api_it_says_so_and_upgrades_at_once(space):
    _, service, old = await started(space, gradual())
    await says(space, service, "Supported", "needs the CRDs of Gateway API")
    await space.patch(service, BOTH)
    assert names([await serves(space, service)]) != names([old])


class TestBehindAGateway:
    @pytest.fixture
    def crds(self):
        return [*our_crds(), *gateway_crds()]

    async def begun(self, space, quota=8, **options):
        accept_gateways(space.cluster.server)
        serve, service, old = await started(space, gradual(**options), quota)
        weights = []

        def check(resource, _, route):
            """No cluster is sent more than its capacity."""
            for each in route["spec"]["rules"][0]["backendRefs"] if resource == HTTP_ROUTE and route else ():
                for head in serve.heads_behind(space.name, each["name"]) if each["weight"] else ():
                    assert each["weight"] <= serve.config_of(head).get("target_capacity", 100)
                if each["name"].startswith(old["metadata"]["name"]) and weights[-1:] != [each["weight"]]:
                    weights.append(each["weight"])

        space.cluster.server.listeners.append(check)
        return serve, service, old, weights

    async def test_it_needs_only_its_surge_of_room(self, space):
        serve, service, old, weights = await self.begun(space, quota=5, surge=25, step=10)
        [gateway] = await space.list(GATEWAY)
        assert gateway["spec"] == {
            "gatewayClassName": "any",
            "listeners": [{"name": "http", "protocol": "HTTP", "port": 80}],
        }
        assert "svc-serve-svc" not in names(await space.list(SERVICE))

        async def autoscale():
            """Ray's autoscaler removes the workers that Serve no longer uses."""
            while stored := await space.get(old):
                [sizes], workers = stored["spec"]["workerGroupSpecs"], names(await space.pods(old, WORKERS))
                if going := workers[sizes["minReplicas"] :]:
                    scaled = {"replicas": sizes["minReplicas"], "scaleStrategy": {"workersToDelete": going}}
                    await space.patch(old, {"spec": {"workerGroupSpecs": [sizes | scaled]}})
                await asyncio.sleep(5)

        await space.patch(service, BOTH)
        async with asyncio.timeout(FAR):
            await autoscale()
        new = await serves(space, service)
        assert weights == [100, 90, 80, 75, 65, 55, 50, 40, 30, 25, 15, 5, 0]
        capacities = [
            config.get("target_capacity", 100)
            for name, config in serve.sent
            if name == old["metadata"]["name"]
        ]
        assert capacities == [100, 75, 50, 25]
        assert len(await space.pods(new, WORKERS)) == 4
        [route] = await space.list(HTTP_ROUTE)
        assert route["spec"]["rules"][0]["backendRefs"] == [
            {"name": f"{new['metadata']['name']}-serve-svc", "port": 8000, "weight": 100}
        ]
        sides = [
            each["status"].get("pendingServiceStatus", {}) for each in space.cluster.history(service)[1:]
        ]
        times = sorted(
            {each["lastTrafficMigratedTime"] for each in sides if "lastTrafficMigratedTime" in each}
        )
        assert min(seconds_of(b) - seconds_of(a) for a, b in pairwise(times)) >= 10

    async def test_it_rolls_back_by_the_same_steps_through_a_restart(self, space):
        serve, service, old, weights = await self.begun(space)
        await space.patch(service, BOTH)
        await space.status(
            service, lambda status: status["pendingServiceStatus"]["trafficRoutedPercent"] == 75, FAR
        )
        await space.cluster.settle()
        await space.patch(service, merged(new_image("one"), {"spec": {"serveConfigV2": serve_config()}}))
        await space.status(service, lambda status: status["is"]["RollbackInProgress"])
        await space.cluster.controller.start()
        assert uids([await serves(space, service)]) == uids([old])
        await asyncio.sleep(120)
        assert weights == [100, 75, 50, 25, 50, 75, 100]
        [left] = await space.list(RAY_CLUSTER)
        assert left["spec"]["workerGroupSpecs"][0]["minReplicas"] == 4
        assert "target_capacity" not in serve.runs((await space.pods(old, HEAD))[0])
        assert "RollbackInProgress" not in (await space.status(service, bool))["is"]

    async def at_three_quarters(self, space, service):
        await space.patch(service, BOTH)
        await space.status(
            service, lambda status: status["pendingServiceStatus"]["trafficRoutedPercent"] == 75, FAR
        )
        return await pending_cluster(space, service)

    async def routed_to(self, space):
        await asyncio.sleep(2)
        backends = (await space.list(HTTP_ROUTE))[0]["spec"]["rules"][0]["backendRefs"]
        return [each["name"].removesuffix("-serve-svc") for each in backends if each["weight"]]

    @pytest.mark.parametrize("stopped", ["old", "new"])
    async def test_no_request_stays_with_a_cluster_that_has_been_stopped(self, space, stopped):
        accept_gateways(space.cluster.server)
        _, service, old = await started(space, gradual())
        clusters = {"old": old, "new": await self.at_three_quarters(space, service)}
        await space.patch(clusters.pop(stopped), {"spec": {"suspend": True}})
        assert await self.routed_to(space) == names(clusters.values())
        await asyncio.sleep(300)
        assert await self.routed_to(space) == names(clusters.values())

    async def test_it_does_not_roll_back_to_a_failed_application(self, space):
        serve, service, _, _ = await self.begun(space, quota=99)
        await space.nodes(gpus=8)
        await space.patch(service, {"spec": {"serveConfigV2": serve_config(1, BROKEN)}})
        await says(space, service, "Stalled", "broken")
        await self.at_three_quarters(space, service)
        await space.patch(service, new_image("three"))
        [head] = await space.pods(await serves(space, service), HEAD)
        assert (head["spec"]["containers"][0]["image"], bool(serve.runs(head))) == ("three", True)

    async def test_no_request_moves_to_a_share_that_has_no_room(self, space):
        _, service, _, weights = await self.begun(space, quota=4)
        await space.patch(service, BOTH)
        await says(space, service, "UpgradeInProgress", "Needs more quota")
        await asyncio.sleep(600)
        assert weights == [100]

    async def test_a_failed_application_gets_no_request(self, space):
        _, service, _, weights = await self.begun(space)
        await space.patch(service, merged(BOTH, {"spec": {"serveConfigV2": serve_config(2, BROKEN)}}))
        await says(space, service, "Stalled", "broken")
        await asyncio.sleep(600)
        assert weights == [100]

    async def test_a_gateway_that_nobody_accepts_is_named(self, space):
        with_serve(space)
        await space.nodes(gpus=8)
        await space.apply(flavor(), *queue("team", 8))
        await says(space, await space.apply(gradual()), "Ready", "Gateway svc-gateway is not Accepted yet")
