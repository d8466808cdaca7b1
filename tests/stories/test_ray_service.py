"""A RayService with one cluster: its Services, its config, and what it says."""

import asyncio

import pytest

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.model.resources import POD, SERVICE
from gangline.queues.api import WORKLOAD
from tests.builders import KUEUE, flavor, group, manifest, priorities, queue, ray_cluster, table, template
from tests.kinds.ray.services import incremental, new_image, ray_service, serve_config
from tests.space import eventually, eventually_passes, is_ready, names, uids
from tests.stories.serving import FAR, active, calling, cluster_called, pending, says, serves, with_serve
from tests.virtual.patches import merged
from tests.virtual.serve import BROKEN

HEAD = "ray.io/node-type=head"
WORKERS = "ray.io/node-type=worker"


async def started(space, service=None, gpus=8):
    serve = with_serve(space)
    await space.nodes(gpus=gpus)
    service = await space.apply(service or ray_service())
    return serve, service, await serves(space, service)


async def service_called(space, name):
    return await space.get(manifest("v1", "Service", name))


async def test_it_has_no_services_until_its_cluster_runs_the_config(space):
    serve = with_serve(space)
    await space.nodes(gpus=1)
    await space.apply(flavor(), *queue("team", 1))
    service = await space.apply(ray_service(queue="team", annotations={"gangline.dev/user": "first"}))
    await says(space, service, "Ready", "Application model is DEPLOYING")
    assert not await service_called(space, "svc-serve-svc")

    cluster = await serves(space, service)
    name, status = cluster["metadata"]["name"], (await space.get(service))["status"]
    assert (status["serviceStatus"], status["numServeEndpoints"]) == ("Running", 1)
    assert status["activeServiceStatus"]["applicationStatuses"] == {
        "model": {"status": "RUNNING", "serveDeploymentStatuses": {"Model": {"status": "HEALTHY"}}}
    }
    front, head = await service_called(space, "svc-serve-svc"), await service_called(space, "svc-head-svc")
    assert front["spec"]["selector"] == {"ray.io/cluster": name, "ray.io/serve": "true"}
    assert [(each["name"], each["port"]) for each in front["spec"]["ports"]] == [("serve", 8000)]
    assert front["metadata"]["labels"]["ray.io/serve"] == "svc-serve"
    assert (head["spec"]["clusterIP"], head["spec"]["selector"]["ray.io/cluster"]) == ("None", name)
    record = await space.record(cluster)
    assert (record.grant.queue, record.user, record.parent) == ("team", "first", "rayservice/svc")
    assert len(serve.sent) == 1


async def test_an_idle_worker_is_no_failed_start(space):
    _, service, cluster = await started(
        space, ray_service(annotations={"gangline.dev/ready-timeout-seconds": "60"})
    )
    [worker] = await space.pods(cluster, WORKERS)
    await asyncio.sleep(600)
    assert not is_ready(await space.get(worker))
    assert (await space.record(cluster)).attempt.number == 1
    assert (await space.get(cluster))["status"]["state"] == "ready"
    await says(space, service, "Ready", "that is no failure")


@pytest.mark.parametrize("is_old", [False, True])
async def test_a_new_config_is_deployed_in_place_and_is_not_called_running_too_soon(space, is_old):
    serve, service, cluster = await started(space)
    serve.is_old, pods = is_old, await space.pods()
    async with calling(space, serve) as answers:
        await space.patch(service, {"spec": {"serveConfigV2": serve_config(2)}})
        assert uids([await serves(space, service)]) == uids([cluster])
        assert serve.runs((await space.pods(cluster, HEAD))[0])
    assert answers == [("one", 1), ("one", 2)]
    assert uids(await space.pods()) == uids(pods)


async def test_a_refused_config_is_told_in_rays_words_and_the_last_good_one_outlives_the_head(space):
    serve, service, cluster = await started(space)
    await space.patch(service, {"spec": {"serveConfigV2": "applications: [{name: model}]"}})
    assert (await says(space, service, "Stalled", "import_path is required"))["reason"] == "ConfigRefused"
    await space.delete((await space.pods(cluster, HEAD))[0], grace=0)

    async def restored():
        return [serve.runs(each) for each in serve.heads_behind(space.name, "svc-serve-svc")] == [
            serve.sent[0][1]
        ]

    await eventually(restored, FAR)
    await space.patch(service, {"spec": {"serveConfigV2": serve_config(3)}})
    await serves(space, service)
    assert "Stalled" not in (await space.status(service, bool))["is"]


async def test_ready_endpoints_do_not_hide_a_failed_application(space):
    _, service, _ = await started(space)
    await space.patch(service, {"spec": {"serveConfigV2": serve_config(import_path=BROKEN)}})
    await says(space, service, "ApplicationsHealthy", "No module named 'broken'")
    status = await space.status(service, lambda status: status["is"]["Stalled"])
    assert (status["is"]["Ready"], status["is"]["ApplicationsHealthy"]) == (True, False)
    assert "DeployFailed" in [each["reason"] for each in await space.events(service)]


async def test_a_head_that_restarts_takes_no_request_until_its_proxy_is_back(space):
    serve, service, cluster = await started(space)
    [head] = await space.pods(cluster, HEAD)
    containers = [each | {"restartCount": 1} for each in head["status"]["containerStatuses"]]
    for ready in ("False", "True"):
        status = {"containerStatuses": containers, "conditions": [{"type": "Ready", "status": ready}]}
        await space.patch(head, {"status": status}, subresource="status")
        assert all(map(serve.config_of, serve.heads_behind(space.name, "svc-serve-svc")))
        await space.status(service, lambda status: status["said"]["Ready"]["reason"] == "ZeroServeEndpoints")
    await serves(space, service)
    assert len(serve.sent) == 2


@pytest.mark.parametrize(
    "trouble", [(0, "i/o timeout"), (0, "dial tcp 10.0.0.1:6443: connection refused"), (502, "Bad Gateway")]
)
async def test_a_head_that_only_stops_answering_the_controller_keeps_its_traffic(space, trouble):
    serve, service, _ = await started(space)
    async with calling(space, serve) as answers:
        space.cluster.dashboard.respond = lambda *_: trouble
        await says(space, service, "ApplicationsHealthy", "Serve does not answer")
        await asyncio.sleep(60)
    assert answers == [("one", 1)]


async def test_applications_that_were_removed_by_hand_come_back(space):
    serve, _, cluster = await started(space)
    [head] = await space.pods(cluster, HEAD)
    for _ in range(2):
        serve.forget(head)
        await asyncio.sleep(40)
        assert serve.runs(head)
    labels = [each["metadata"]["labels"]["ray.io/serve"] for each in space.cluster.history(head)]
    assert labels[-4:] == ["false", "true"] * 2, "it took requests while it had no proxy"


async def test_an_image_without_serve_is_named(space):
    with_serve(space).is_installed = False
    await space.nodes(gpus=1)
    await says(space, await space.apply(ray_service()), "Stalled", "pip install 'gangline[serve]'")


async def test_an_excluded_head_takes_no_request(space):
    _, service, cluster = await started(space)
    await space.patch(service, {"spec": {"excludeHeadPodFromServeSvc": True}})
    await space.status(service, lambda status: not status["is"]["Ready"])
    assert not await space.pods(cluster, f"{HEAD},ray.io/serve=true")


async def test_bounds_and_new_groups_arrive_in_place_and_keep_the_autoscalers_replicas(space):
    workers = group(gpus=1, minReplicas=1, maxReplicas=4)
    _, service, cluster = await started(space, ray_service("svc", workers, autoscaled=True))
    await space.patch(cluster, [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3}])
    await space.cluster.settle()
    pods = await space.pods()

    groups = [workers | {"minReplicas": 2, "maxReplicas": 6}, group("more", minReplicas=1)]
    await space.patch(service, {"spec": {"rayClusterConfig": {"workerGroupSpecs": groups}}})
    await space.cluster.settle()
    [stored] = await space.list(RAY_CLUSTER)
    sizes = [(each["replicas"], each["minReplicas"]) for each in stored["spec"]["workerGroupSpecs"]]
    assert (sizes, stored["spec"]["workerGroupSpecs"][0]["maxReplicas"]) == ([(3, 2), (1, 1)], 6)
    assert (uids(pods) < uids(await space.pods()), len(await space.pods())) == (True, 5)


async def test_without_an_autoscaler_replicas_arrive_in_place(space):
    _, service, cluster = await started(space)
    await space.patch(
        service, {"spec": {"rayClusterConfig": {"workerGroupSpecs": [group(replicas=3, gpus=1)]}}}
    )
    await space.cluster.settle()
    assert len(await space.pods(cluster, WORKERS)) == 3


async def test_edits_to_the_serve_service_apply_at_once(space):
    ports = [{"name": "serve", "port": 80, "targetPort": 8000}, {"name": "other", "port": 81}]
    own = {"metadata": {"labels": {"a": "1"}, "annotations": {"b": "2"}}, "spec": {"ports": ports}}
    _, service, _ = await started(space, ray_service(spec={"serveService": own}))
    await says(space, service, "Supported", "other is left out")
    before = await service_called(space, "svc-serve-svc")
    assert [each["port"] for each in before["spec"]["ports"]] == [80]
    await space.patch(before, {"metadata": {"annotations": {"theirs": "kept"}}})

    edit = {"metadata": {"labels": {"a": None, "c": "3"}, "annotations": None}, "spec": {"type": "NodePort"}}
    await space.patch(service, {"spec": {"serveService": edit}})
    await space.cluster.settle()
    after = await service_called(space, "svc-serve-svc")
    labels, annotations = after["metadata"]["labels"], after["metadata"]["annotations"]
    assert (uids([after]), after["spec"]["type"]) == (uids([before]), "NodePort")
    assert ("a" in labels, labels["c"], "b" in annotations, annotations["theirs"]) == (
        False,
        "3",
        False,
        "kept",
    )

    await space.patch(service, {"spec": {"serveService": {"metadata": {"name": "front"}}}})
    await space.gone(after)
    assert await service_called(space, "front")


async def test_a_name_that_is_taken_leaves_the_working_service_and_a_new_head_still_gets_requests(space):
    serve, service, cluster = await started(space)
    await space.apply(manifest("v1", "Service", "taken", {"ports": [{"port": 80}]}))
    await space.patch(service, {"spec": {"serveService": {"metadata": {"name": "taken"}}}})
    await says(space, service, "Stalled", "Service taken already exists")
    await space.delete((await space.pods(cluster, HEAD))[0], grace=0)
    await asyncio.sleep(60)
    assert len(serve.heads_behind(space.name, "svc-serve-svc")) == 1


async def test_a_zero_that_the_server_replaces_is_no_drift(space):
    own = {"spec": {"clusterIP": "", "ports": [{"name": "serve", "port": 80, "targetPort": 0}]}}
    await started(space, ray_service(spec={"serveService": own}))
    defaulted = {"clusterIP": "10.0.0.9", "ports": [{"name": "serve", "port": 80, "targetPort": 80}]}
    front = await space.patch(await service_called(space, "svc-serve-svc"), {"spec": defaulted})
    await space.cluster.settle()
    assert await space.get(front) == front


async def test_a_corrected_annotation_reaches_its_cluster(space):
    with_serve(space)
    await space.nodes(gpus=1)
    service = await space.apply(ray_service(annotations={"gangline.dev/ready-timeout-seconds": "soon"}))
    await says(space, service, "Stalled", "'soon' is not a whole number")
    await space.patch(service, {"metadata": {"annotations": {"gangline.dev/ready-timeout-seconds": None}}})
    await serves(space, service)


async def test_a_proxy_on_another_port_than_the_containers_name_is_explained(space):
    serve = with_serve(space)
    space.cluster.dashboard.respond = lambda pod, method, path, body: (
        (0, "connection refused") if "healthz" in path else serve.respond(pod, method, path, body)
    )
    await space.nodes(gpus=1)
    service = await space.apply(
        ray_service(spec={"serveConfigV2": serve_config(http_options={"port": 9000})})
    )
    await says(space, service, "Stalled", "containerPort 9000")


async def test_suspension_removes_all_and_finishes_even_if_it_is_called_off(space):
    _, service, cluster = await started(space)
    await space.patch(service, {"spec": {"suspend": True}})
    status = await space.status(service, lambda status: status["is"]["Suspended"])
    assert (status["said"]["Ready"]["reason"], "activeServiceStatus" in status) == ("SuspendComplete", False)
    await space.cluster.settle()
    assert [await space.list(each) for each in (RAY_CLUSTER, SERVICE, POD)] == [[], [], []]

    await space.patch(service, {"spec": {"suspend": False}})
    again = await serves(space, service)
    assert names([again]) != names([cluster])
    await space.patch(again, {"metadata": {"finalizers": ["example.com/slow"]}})
    await space.patch(service, {"spec": {"suspend": True}})
    await space.status(service, lambda status: status["is"]["Suspending"])
    await space.patch(service, {"spec": {"suspend": False}})
    await space.cluster.settle()
    await space.status(service, lambda status: status["is"]["Suspending"])
    await space.patch(again, {"metadata": {"finalizers": None}})
    await serves(space, service)
    await space.status(service, lambda status: status["said"]["Suspended"]["reason"] == "RayServiceResumed")


async def test_the_initializing_timeout_counts_from_the_grant_and_holds_until_a_suspension(space):
    with_serve(space)
    spec, limit = {"serveConfigV2": serve_config(import_path=BROKEN)}, {"ray.io/initializing-timeout": "2m"}
    service = await space.apply(ray_service(spec=spec, annotations=limit))
    await asyncio.sleep(600)
    await space.status(service, lambda status: status["said"]["Ready"]["reason"] == "Initializing")
    await space.nodes(gpus=1)
    assert "No module named" in (await says(space, service, "Ready", "did not serve within 2m"))["message"]
    await space.patch(service, {"spec": {"serveConfigV2": serve_config()}})
    await space.cluster.settle()
    assert await space.list(RAY_CLUSTER) == []

    await space.patch(service, {"spec": {"suspend": True}})
    await space.status(service, lambda status: status["is"]["Suspended"])
    await space.patch(service, {"spec": {"suspend": False}})
    await serves(space, service)


async def test_a_deleted_cluster_is_replaced_under_any_strategy_and_none_says_what_it_ignores(space):
    _, service, cluster = await started(space, ray_service(spec={"upgradeStrategy": {"type": "None"}}))
    await space.patch(service, new_image("two"))
    await says(space, service, "UpgradeInProgress", "upgradeStrategy None rules out")
    assert len(await space.list(RAY_CLUSTER)) == 1
    await space.delete(cluster)
    await space.status(service, lambda status: active(status) != cluster["metadata"]["name"], FAR)
    [head] = await space.pods(await serves(space, service), HEAD)
    assert head["spec"]["containers"][0]["image"] == "two"


async def test_preemption_shrinks_it_before_it_stops_any_job_and_a_stopped_one_comes_back(space):
    await space.apply(flavor(), *queue("team", 4, preemption={"withinClusterQueue": "LowerPriority"}))
    await space.apply(*priorities(usual=5, high=9))
    workers = group(replicas=3, gpus=1, minReplicas=1)
    serve, service, cluster = await started(
        space, ray_service("svc", workers, autoscaled=True, queue="team", priority="usual")
    )
    newer = await space.apply(ray_cluster("newer", group(gpus=1), queue="team", priority="usual"))
    bystanders = await space.running(newer, 2)

    async with calling(space, serve) as answers:
        await space.running(
            await space.apply(ray_cluster("first", group(gpus=2), queue="team", priority="high")), 2
        )
    assert answers == [("one", 1)]
    assert uids(await space.pods(newer)) == uids(bystanders)

    second = await space.apply(ray_cluster("second", group(gpus=2), queue="team", priority="high"))
    said = await says(
        space,
        service,
        "Ready",
        "Preempted for a job of priority 9 in ClusterQueue team. The room went to second.",
    )
    assert said["reason"] == "ZeroServeEndpoints"
    await space.delete(second)
    assert uids([await serves(space, service)]) == uids([cluster])


async def test_a_waiting_service_says_why_and_follows_a_change_of_queue(space):
    with_serve(space)
    await space.nodes(gpus=1)
    await space.apply(flavor(), *queue("team", 1))
    manifest = merged(ray_service(queue="taem"), {"spec": {"rayClusterConfig": {"suspend": True}}})
    service = await space.apply(manifest)
    await says(space, service, "Stalled", "did you mean team?")
    name = pending((await space.get(service))["status"])
    await space.patch(service, {"metadata": {"labels": {f"{KUEUE}/queue-name": "team"}}})
    assert await serves(space, service) == await cluster_called(space, name)


@table(
    ("edit", "words"),
    {
        "a config that is no YAML": ({"spec": {"serveConfigV2": "a: [b"}}, "spec.serveConfigV2: line"),
        "a config of one application": ({"spec": {"serveConfigV2": "import_path: a:b"}}, "needs a list"),
        "a config too large": ({"spec": {"serveConfigV2": "a: " + "b" * 10**6}}, "is larger than 96 KiB"),
        "a wrong group": (
            {"spec": {"rayClusterConfig": {"workerGroupSpecs": [group(minReplicas=2, maxReplicas=1)]}}},
            "spec.rayClusterConfig.workerGroupSpecs[0].maxReplicas",
        ),
        "increments with no autoscaler": (
            {"spec": incremental()},
            "needs spec.rayClusterConfig.enableInTree",
        ),
        "a misspelt way to upgrade": (
            {"metadata": {"annotations": {"gangline.dev/upgrade": "stop"}}},
            "is not stop-first",
        ),
        "a timeout in no unit": (
            {"metadata": {"annotations": {"ray.io/initializing-timeout": "soon"}}},
            "is not a duration",
        ),
    },
)
async def test_a_wrong_edit_is_named_and_its_cluster_is_still_tended(space, edit, words):
    serve, service, cluster = await started(space)
    await space.patch(service, edit)
    assert (await says(space, service, "Ready", words))["reason"] == "ValidationFailed"
    await space.delete((await space.pods(cluster, HEAD))[0], grace=0)

    async def restored():
        assert [bool(serve.runs(each)) for each in serve.heads_behind(space.name, "svc-serve-svc")] == [True]

    await eventually_passes(restored, FAR)
    assert len(await space.list(RAY_CLUSTER)) == 1


async def test_a_cluster_that_is_forged_as_its_child_changes_nothing_and_goes(space):
    serve, _, cluster = await started(space)
    owner = cluster["metadata"]["ownerReferences"]
    async with calling(space, serve) as answers:
        forged = ray_cluster("forged", head=template())
        await space.gone(await space.apply(merged(forged, {"metadata": {"ownerReferences": owner}})), FAR)
    assert answers == [("one", 1)]


async def test_settled_services_cause_no_write_and_no_decision_even_after_a_restart(space):
    with_serve(space)
    await space.nodes(cpus=64, gpus=8)
    for service in [await space.apply(ray_service(f"svc{number}")) for number in range(4)]:
        await serves(space, service)
    writes = await space.cluster.falls_quiet()
    await space.cluster.controller.start()
    await asyncio.sleep(120)

    def costs():
        controller = space.cluster.controller
        decisions = controller.instance.metrics.decisions.labels("job")._buckets
        return len(controller.requests), sum(each.get() for each in decisions)

    before = costs()
    await asyncio.sleep(150)
    polls = [each for each in space.cluster.controller.requests[before[0] :] if each.target.plural == "pods"]
    assert (await space.cluster.writes(), costs()[1]) == (writes, before[1])
    assert len(polls) <= 4 * 2 * 11


async def test_deleting_it_leaves_nothing(space):
    _, service, _ = await started(space)
    await space.delete(service)
    await space.cluster.settle()
    assert [await space.list(each) for each in (RAY_CLUSTER, SERVICE, POD, WORKLOAD)] == [[]] * 4
