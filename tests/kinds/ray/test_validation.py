"""A wrong spec makes no pod, and its status names the field."""

from gangline.model.resources import POD
from tests.builders import cluster_spec, group, ray_cluster, ray_job, table, template
from tests.kinds.ray.driving import launch

AUTOSCALED = {"enableInTreeAutoscaling": True}
V2 = {**AUTOSCALED, "autoscalerOptions": {"version": "v2"}}
SIDECAR = {"submissionMode": "SidecarMode"}
BORROWED = {"clusterSelector": {"ray.io/cluster": "ray"}}


def workers(*groups, **spec):
    return {"workerGroupSpecs": list(groups), **spec}


def head_with(name, value="1", **spec):
    return {
        "headGroupSpec": {"template": template(container={"env": [{"name": name, "value": value}]})},
        **spec,
    }


def redis(**options):
    return {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", **options}}


def pair(success, failure):
    return {"deletionStrategy": {"onSuccess": {"policy": success}, "onFailure": {"policy": failure}}}


def rules(*each):
    given = [{"policy": policy, "condition": {"jobStatus": "FAILED", **more}} for policy, more in each]
    return {"deletionStrategy": {"deletionRules": given}}


FIRST = "workerGroupSpecs[0]"
CLUSTERS = {
    "no container": (workers(group(pod={"spec": {}})), f"{FIRST}.template.spec.containers"),
    "a bad quantity": (
        workers(group(pod=template(cpu="lots"))),
        f"{FIRST}.template.spec.containers[0].resources.limits.cpu",
    ),
    "a number for a variable": (head_with("A", 1), "headGroupSpec.template.spec.containers[0].env[0].value"),
    "two groups of one name": (workers(group(), group()), "workerGroupSpecs[1].groupName"),
    "a name that no pod can have": (workers(group("a_b")), f"{FIRST}.groupName"),
    "a negative minimum": (workers(group(minReplicas=-1)), f"{FIRST}.minReplicas"),
    "a minimum above the maximum": (workers(group(minReplicas=2, maxReplicas=1)), f"{FIRST}.maxReplicas"),
    "no hosts": (workers(group(numOfHosts=0)), f"{FIRST}.numOfHosts"),
    "a size given twice": (
        workers(group(resources={"CPU": "1"}, rayStartParams={"memory": "1"})),
        f"{FIRST}.resources",
    ),
    "a size that is no quantity": (workers(group(resources={"CPU": "x"})), f"{FIRST}.resources.CPU"),
    "labels as a parameter": (
        workers(group(rayStartParams={"labels": "a=b"})),
        f"{FIRST}.rayStartParams.labels",
    ),
    "a malformed label": (workers(group(labels={"a": "b c"})), f"{FIRST}.labels.a"),
    "a suspended group that autoscales": (workers(group(suspend=True), **AUTOSCALED), f"{FIRST}.suspend"),
    "an idle timeout without v2": (
        workers(group(idleTimeoutSeconds=1), **AUTOSCALED),
        f"{FIRST}.idleTimeoutSeconds",
    ),
    "a priority on an older Ray": (workers(group(priority=1), rayVersion="2.55", **V2), f"{FIRST}.priority"),
    "v2 with restarts": (
        workers(group(pod=template(restartPolicy="Always")), **V2),
        f"{FIRST}.template.spec.restartPolicy",
    ),
    "v2 said twice": (head_with("RAY_enable_autoscaler_v2", **V2), "autoscalerOptions.version"),
    "v2 without autoscaling": (head_with("RAY_enable_autoscaler_v2"), "enableInTreeAutoscaling"),
    "Redis without fault tolerance": (head_with("RAY_REDIS_ADDRESS"), "gcsFaultToleranceOptions"),
    "Redis in both ways": (head_with("REDIS_PASSWORD", **redis()), "gcsFaultToleranceOptions"),
    "Redis without an address": (redis(redisAddress=""), "gcsFaultToleranceOptions.redisAddress"),
    "RocksDB": (redis(backend="rocksdb"), "gcsFaultToleranceOptions.backend"),
    "a token on an older Ray": ({"authOptions": {"mode": "token"}, "rayVersion": "2.51"}, "authOptions.mode"),
    "two kinds of token": (
        {"authOptions": {"enableK8sTokenAuth": True, "secretName": "s"}},
        "authOptions.enableK8sTokenAuth",
    ),
    "mutual TLS": ({"tlsOptions": {"enabled": True}}, "tlsOptions"),
}


@table(("spec", "path"), CLUSTERS)
async def test_a_wrong_cluster_is_refused_by_itself_and_inside_a_job(space, spec, path):
    cluster = await launch(space, ray_cluster("ray", spec=spec))
    assert cluster.status["reason"].startswith(f"spec.{path}: ")
    job = await launch(space, ray_job("job", spec={"rayClusterSpec": cluster_spec(**spec)}))
    assert (job.phase, job.status["reason"]) == ("ValidationFailed", "ValidationFailed")
    assert job.status["message"].startswith(f"spec.rayClusterSpec.{path}: ")
    assert not cluster.all(POD) | job.all(POD)


@table(
    ("spec", "path"),
    {
        "no cluster": ({"rayClusterSpec": None}, "rayClusterSpec"),
        "no entrypoint": ({"entrypoint": " "}, "entrypoint"),
        "a selector without a name": ({"clusterSelector": {"a": "b"}}, "clusterSelector"),
        "a selector with suspend": ({**BORROWED, "suspend": True}, "suspend"),
        "a selector with retries": ({**BORROWED, "backoffLimit": 1}, "backoffLimit"),
        "a selector with a sidecar": (BORROWED | SIDECAR, "clusterSelector"),
        "retries by hand": ({"submissionMode": "InteractiveMode", "backoffLimit": 1}, "backoffLimit"),
        "a sidecar with a template": (
            {**SIDECAR, "submitterPodTemplate": template()},
            "submitterPodTemplate",
        ),
        "a sidecar in a head that restarts": (
            {**SIDECAR, "rayClusterSpec": cluster_spec(head=template(restartPolicy="Always"))},
            "rayClusterSpec.headGroupSpec.template.spec.restartPolicy",
        ),
        "a submitter that always restarts": (
            {"submitterPodTemplate": template(restartPolicy="Always")},
            "submitterPodTemplate.spec.restartPolicy",
        ),
        "negative retries of the submitter": (
            {"submitterConfig": {"backoffLimit": -1}},
            "submitterConfig.backoffLimit",
        ),
        "an environment that is no YAML": ({"runtimeEnvYAML": "a: ["}, "runtimeEnvYAML"),
        "an environment that is a list": ({"runtimeEnvYAML": "[a]"}, "runtimeEnvYAML"),
        "resources that are no numbers": ({"entrypointResources": '{"a": "b"}'}, "entrypointResources"),
        "a deadline of zero": ({"activeDeadlineSeconds": 0}, "activeDeadlineSeconds"),
        "negative retries": ({"backoffLimit": -1}, "backoffLimit"),
        "a TTL for nothing": ({"ttlSecondsAfterFinished": 1}, "ttlSecondsAfterFinished"),
        "an upgrade": (
            {"rayClusterSpec": cluster_spec(upgradeStrategy={"type": "Recreate"})},
            "rayClusterSpec.upgradeStrategy",
        ),
        "half a pair": (pair("DeleteSelf", None), "deletionStrategy"),
        "keeping and shutting down": (
            {**pair("DeleteNone", "DeleteSelf"), "shutdownAfterJobFinishes": True},
            "deletionStrategy",
        ),
        "deleting another's cluster": (pair("DeleteCluster", "DeleteSelf") | BORROWED, "deletionStrategy"),
        "deleting workers that would come back": (
            {**rules(("DeleteWorkers", {})), "rayClusterSpec": cluster_spec(**AUTOSCALED)},
            "deletionStrategy",
        ),
        "rules and shutting down": (
            {**rules(("DeleteSelf", {})), "shutdownAfterJobFinishes": True},
            "deletionStrategy.deletionRules",
        ),
        "a rule given twice": (
            rules(("DeleteSelf", {}), ("DeleteSelf", {})),
            "deletionStrategy.deletionRules[0]",
        ),
        "a rule with two conditions": (
            rules(("DeleteSelf", {"jobDeploymentStatus": "Failed"})),
            "deletionStrategy.deletionRules[0].condition",
        ),
        "rules out of order": (
            rules(("DeleteSelf", {}), ("DeleteCluster", {"ttlSeconds": 1})),
            "deletionStrategy.deletionRules[1].condition.ttlSeconds",
        ),
    },
)
async def test_a_wrong_job_is_refused(space, spec, path):
    ray = await launch(space, ray_job("job", spec=spec))
    assert (ray.phase, ray.all(POD)) == ("ValidationFailed", {})
    assert ray.status["message"].startswith(f"spec.{path}")


@table(("build", "longest"), {"RayCluster": (ray_cluster, 53), "RayJob": (ray_job, 47)})
async def test_a_name_leaves_room_for_those_of_its_children(space, build, longest):
    ray = await launch(space, build("n" * longest, group()))
    assert ray.all(POD)
    assert max(len(name) for kind, name in ray.objects if kind != "Workload") <= 63
    for name in ("n" * (longest + 1), "1st", "a.b"):
        status = (await launch(space, build(name))).status
        assert status.get("message", status["reason"]).startswith("metadata.name: ")


async def test_a_field_that_does_nothing_is_reported_while_the_cluster_runs(space):
    status = (await launch(space, ray_cluster("ray", spec={"historyServerOptions": {}}))).status
    [said] = [each for each in status["conditions"] if each["type"] == "Supported"]
    assert (status["state"], said["status"]) == ("ready", "False")
    assert said["message"].startswith("spec.historyServerOptions: ")
