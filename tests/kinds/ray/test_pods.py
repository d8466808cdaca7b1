"""What is added to the users' templates."""

import json
import os
import socket
import subprocess

import pytest

from gangline.kinds.ray import pods
from gangline.labels import ANNOTATION
from gangline.model.resources import JOB, POD, ROLE, ROLE_BINDING, SECRET, SERVICE_ACCOUNT
from tests.builders import group, manifest, ray_cluster, table, template
from tests.kinds.ray.driving import launch, until
from tests.stories.devices import DRA, claim_spec

HOST = "ray-head-svc.ns.svc.cluster.local"
AUTOSCALED = {"enableInTreeAutoscaling": True}
REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "redisPassword": {"value": "secret"}}}


def variables(container):
    assert len({each["name"] for each in container["env"]}) == len(container["env"])
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in container["env"]}


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


def ray_of(pod):
    return pod["spec"]["containers"][0]


def token_in(secret):
    return {"RAY_AUTH_TOKEN": {"secretKeyRef": {"name": secret, "key": "auth_token"}}}


async def test_a_template_may_change_the_usual_labels_but_not_those_that_find_the_pod(space):
    pod = template()
    pod["metadata"]["labels"] = {
        "ray.io/group": "other",
        "app.kubernetes.io/name": "mine",
        "tier": "template's",
    }
    labels = (await launch(space, ray_cluster("ray", group("g", pod=pod, labels={"tier": "groups"})))).pod(
        "worker"
    )["metadata"]["labels"]
    assert {key: value for key, value in labels.items() if "gangline" not in key} == {
        "ray.io/cluster": "ray",
        "ray.io/node-type": "worker",
        "ray.io/group": "g",
        "ray.io/is-ray-node": "yes",
        "ray.io/identifier": "ray-worker",
        "ray.io/worker-group-replica-index": "0",
        "app.kubernetes.io/name": "mine",
        "app.kubernetes.io/created-by": "kuberay-operator",
        "tier": "groups",
    }


async def test_a_pods_name_keeps_fifty_characters_in_lower_case(space):
    name = (await launch(space, ray_cluster("r" * 45, group("Large-Group")))).pod("worker")["metadata"][
        "name"
    ]
    assert name[:-5] == "r" * 45 + "-larg-worker-"


async def test_the_user_may_set_rays_address_but_not_the_pods_identity(space):
    pod = template(container=env(RAY_ADDRESS="mine", RAY_CLUSTER_NAME="mine", FQ_RAY_IP="mine"))
    cluster = await launch(space, ray_cluster("ray", group(pod=pod)))
    worker, head = variables(ray_of(cluster.pod("worker"))), variables(ray_of(cluster.pod("head")))
    assert (worker["RAY_ADDRESS"], worker["FQ_RAY_IP"], worker["RAY_IP"]) == ("mine", HOST, "ray-head-svc")
    assert worker["RAY_CLUSTER_NAME"] == {"fieldRef": {"fieldPath": "metadata.labels['ray.io/cluster']"}}
    assert (head["RAY_ADDRESS"], head["RAY_PORT"]) == ("127.0.0.1:6379", "6379")


async def test_a_worker_waits_for_the_head_after_the_users_own_init_containers(space):
    pod = template(
        container={"image": "mine", **env(A="1")}, initContainers=[{"name": "fetch", "image": "unused"}]
    )
    cluster = await launch(space, ray_cluster("ray", group(pod=pod)))
    own, waiting = cluster.pod("worker")["spec"]["initContainers"]
    assert (waiting["name"], waiting["image"], waiting["args"][1:]) == (
        "wait-gcs-ready",
        "mine",
        [HOST, "6379"],
    )
    assert {"A": "1", **token_in("ray")}.items() <= variables(waiting).items()
    assert variables(own)["FQ_RAY_IP"] == HOST
    assert "initContainers" not in cluster.pod("head")["spec"]


@table(
    ("container", "parameters", "sizes"),
    {
        "the limit": (
            {"resources": {"limits": {"memory": "2Gi"}, "requests": {"memory": "1Gi"}}},
            {},
            ["2Gi"],
        ),
        "else the request": ({"resources": {"requests": {"memory": "1Gi"}}}, {}, ["1Gi"]),
        "else no bound": ({}, {}, [None]),
        "none over the user's": ({"volumeMounts": [{"name": "own", "mountPath": "/dev/shm/"}]}, {}, []),
        "none if Ray uses another place": ({}, {"plasma-directory": "/big"}, []),
    },
)
async def test_shared_memory_is_sized_by_the_container(space, container, parameters, sizes):
    own = {"name": "own", "hostPath": {"path": "/dev/shm"}}
    cluster = await launch(
        space,
        ray_cluster(
            "ray", group(pod=template(container=container, volumes=[own]), rayStartParams=parameters)
        ),
    )
    assert [
        each["emptyDir"].get("sizeLimit") for each in cluster.pod("worker")["spec"]["volumes"] if each != own
    ] == sizes


@table(
    ("version", "asked"),
    {
        "2.53": ("2.53.0", "/api/healthz"),
        "older": ("2.9.0", ":8265/api/gcs_healthz"),
        "unknown": ("nightly", ":52365/api/local_raylet_healthz"),
    },
)
async def test_probes_suit_rays_version_and_leave_the_users_own(space, version, asked):
    own = {"tcpSocket": {"port": 1}}
    head = template(container={"livenessProbe": own})
    ray = ray_of(
        (await launch(space, ray_cluster("ray", head=head, spec={"rayVersion": version}))).pod("head")
    )
    assert asked in json.dumps(ray["readinessProbe"])
    assert ray["livenessProbe"] == own


@table(
    ("spec", "own", "expected", "secrets"),
    {
        "nothing said": ({}, {}, token_in("ray"), ["ray"]),
        "token": (
            {"authOptions": {"mode": "token"}},
            {},
            {"RAY_AUTH_MODE": "token", **token_in("ray")},
            ["ray"],
        ),
        "the user's Secret": (
            {"authOptions": {"secretName": "s"}},
            {},
            {"RAY_AUTH_MODE": "token", **token_in("s")},
            [],
        ),
        "disabled": ({"authOptions": {"mode": "disabled"}}, {}, {"RAY_AUTH_MODE": "disabled"}, []),
        "the head's own variables": ({}, env(RAY_AUTH_TOKEN="t"), {"RAY_AUTH_TOKEN": "t"}, []),
        "Kubernetes tokens": (
            {"authOptions": {"enableK8sTokenAuth": True}},
            {},
            {"RAY_AUTH_MODE": "token", "RAY_ENABLE_K8S_TOKEN_AUTH": "true"},
            [],
        ),
    },
)
async def test_every_container_that_speaks_to_ray_authenticates_alike(space, spec, own, expected, secrets):
    cluster = await launch(
        space, ray_cluster("ray", group(), head=template(container=own), spec=spec | AUTOSCALED)
    )
    pods = [each["spec"] for each in cluster.all(POD).values()]
    containers = [each for pod in pods for each in pod["containers"] + pod.get("initContainers", [])]
    found = [
        {name: value for name, value in variables(each).items() if "AUTH" in name} for each in containers
    ]
    assert found == [expected] * 4
    assert list(cluster.all(SECRET)) == secrets


@pytest.mark.parametrize(("version", "knows"), [("2.55.1", False), ("2.60.0", True), ("nightly", True)])
async def test_an_older_autoscaler_is_given_nothing_that_it_does_not_know(space, version, knows):
    manifest = ray_cluster("ray", group(), spec={**AUTOSCALED, "rayVersion": version})
    manifest["spec"]["headGroupSpec"]["rayStartParams"] = {"port": "7000"}
    cluster = await launch(space, manifest)
    scaler = cluster.pod("head")["spec"]["containers"][1]
    assert ("--gcs-address" in scaler["args"][0]) == knows
    assert ("RAY_AUTOSCALER_PENDING_NODE_IDLE_TIMEOUT_S" in variables(scaler)) == knows
    assert ("looks for the head on port 6379" in str(cluster.status["conditions"])) != knows


async def test_the_autoscaler_shares_rays_folder_and_may_patch_only_its_own_cluster(space):
    options = {"version": "v2", "image": "scaler", "idleTimeoutSeconds": 7, **env(A="1")}
    cluster = await launch(
        space, ray_cluster("ray", group(), spec={**AUTOSCALED, "autoscalerOptions": options})
    )
    head = cluster.pod("head")["spec"]
    ray, scaler = head["containers"]
    assert (scaler["name"], scaler["image"], head["serviceAccountName"]) == ("autoscaler", "scaler", "ray")
    assert {"A": "1", "RAY_AUTOSCALER_PENDING_NODE_IDLE_TIMEOUT_S": "7"}.items() <= variables(scaler).items()
    assert scaler["volumeMounts"][0] in ray["volumeMounts"]
    assert variables(ray)["RAY_enable_autoscaler_v2"] == "true"
    assert {each["spec"]["restartPolicy"] for each in cluster.all(POD).values()} == {"Never"}
    patchable = [
        (each["resources"], each["resourceNames"])
        for each in cluster.all(ROLE)["ray"]["rules"]
        if "patch" in each["verbs"]
    ]
    assert patchable == [(["rayclusters"], ["ray"])]


async def test_the_heads_own_account_is_bound_instead_of_a_new_one(space):
    await space.apply(manifest("v1", "ServiceAccount", "mine"))
    cluster = await launch(
        space, ray_cluster("ray", head=template(serviceAccountName="mine"), spec=AUTOSCALED)
    )
    assert cluster.all(ROLE_BINDING)["ray"]["subjects"][0]["name"] == "mine"
    assert list(cluster.all(SERVICE_ACCOUNT)) == ["default", "mine"]


RULE = {ANNOTATION: '{"hard": {"gpu_type": "in(A100,H100)"}}'}
ZONE = {"topology.kubernetes.io/zone": "east-1", "ray.io/availability-zone": "east-1"}
DEVICES = [{"name": "gpu", "resourceClaimName": "gpu"}]


@table(
    ("worker", "told"),
    {
        "the zone": (group(), ZONE),
        "what its rule mentions": (group(pod=template(annotations=RULE)), {**ZONE, "gpu_type": "A100"}),
        "nothing over the group's own": (
            group(pod=template(annotations=RULE), labels={"gpu_type": "x"}),
            ZONE,
        ),
        "nothing over the user's zone": (
            group(pod=template(container=env(RAY_NODE_ZONE="z"))),
            {"topology.kubernetes.io/zone": "east-1"},
        ),
        "unpinned, only what is certain": (
            group(pod=template(resourceClaims=DEVICES, nodeSelector={"gpu_type": "A100"})),
            {"gpu_type": "A100"},
        ),
    },
)
async def test_ray_is_told_of_its_node(space, worker, told):
    await space.apply(manifest(DRA, "ResourceClaim", "gpu", claim_spec(of="example.com")))
    pod = (await launch(space, ray_cluster("ray", worker))).pod("worker")
    source = variables(ray_of(pod))["RAY_OVERRIDE_LABELS"]["fieldRef"]["fieldPath"]
    assert json.loads(pod["metadata"]["annotations"][source.split("'")[1]]) == told


async def test_only_the_head_is_told_of_redis_and_workers_wait_longer_for_it(space):
    cluster = await launch(space, ray_cluster("ray", group(), spec=REDIS))
    head, worker = variables(ray_of(cluster.pod("head"))), variables(ray_of(cluster.pod("worker")))
    uid = cluster.stored["metadata"]["uid"]
    told = {
        "RAY_REDIS_ADDRESS": "redis:6379",
        "REDIS_PASSWORD": "secret",
        "RAY_external_storage_namespace": uid,
    }
    assert told.items() <= head.items()
    assert '--redis-password="$REDIS_PASSWORD"' in head["KUBERAY_GEN_RAY_START_CMD"]
    assert worker.keys().isdisjoint(told)
    assert worker["RAY_gcs_rpc_server_reconnect_timeout_s"] == "600"


@table(
    ("annotations", "seconds"),
    {"by default": ({}, 300), "as annotated": ({"ray.io/gcs-ft-deletion-timeout": "20"}, 20)},
)
async def test_a_redis_cleanup_that_never_ends_delays_deletion_only_so_long(space, annotations, seconds):
    cluster = await launch(space, ray_cluster("ray", group(), spec=REDIS, annotations=annotations))
    await cluster.remove(cluster.stored)
    assert list(cluster.all(JOB)) == ["ray-redis-cleanup"]
    assert [each["metadata"]["labels"]["ray.io/node-type"] for each in cluster.all(POD).values()] == [
        "redis-cleanup"
    ]
    deleted = cluster.stored["metadata"]["deletionTimestamp"]
    await until(deleted, seconds - 1)
    assert cluster.stored
    await until(deleted, seconds)
    assert (cluster.objects, cluster.events[-1]) == ([], "RedisNotCleaned")


async def test_a_cluster_that_never_ran_has_nothing_in_redis_and_goes_at_once(space):
    cluster = await launch(space, ray_cluster("ray", spec=REDIS), room=False)
    await cluster.remove(cluster.stored)
    assert not cluster.objects


@pytest.mark.parametrize("refuses_first", [False, True])
def test_ray_checks_the_head_unless_its_port_has_been_seen_to_refuse(tmp_path, refuses_first):
    """A proxy accepts connections whether or not the head is up."""
    with socket.socket() as head:
        head.bind(("127.0.0.1", 0))
        # The script's `sleep` tells that it has failed once, and waits to be let go.
        script = f"ray() {{ : >checked; }}; sleep() {{ echo; read; }}\n{pods._WAIT_FOR_HEAD}"
        words = ["bash", "-c", script, "127.0.0.1", str(head.getsockname()[1])]
        if not refuses_first:
            head.listen()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(words, cwd=tmp_path, env={"PATH": os.defpath}, **pipes) as waiting:
            if refuses_first:
                waiting.stdout.readline()
                head.listen()
            waiting.communicate(b"\n")
    assert (waiting.returncode, (tmp_path / "checked").exists()) == (0, not refuses_first)
