"""Pods and Workloads as KubeRay, the training operator and Kueue leave them."""

from gangline.model.objects import Meta
from gangline.model.resources import ROLE
from gangline.queues.workloads import workload_name
from tests.builders import GPU, KUEUE, manifest, template
from tests.kinds.appwrapper.wrapping import deployment


def owned_by(owner, child):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
        key: owner["metadata"][key] for key in ("name", "uid")
    }
    child["metadata"]["ownerReferences"] = [{**reference, "controller": True}]
    return child


async def their_operator(space, name, image="any", watching=None):
    """A Deployment with an operator's rights, in its own namespace or in the one that it is `watching`."""
    statuses = [f"{each}/status" for each in ("jobsets", "trainjobs", "mpijobs", "rayservices")]
    groups = ["jobset.x-k8s.io", "trainer.kubeflow.org", "kubeflow.org", "ray.io"]
    rule = {"apiGroups": groups, "resources": statuses, "verbs": ["update"]}
    role = {"apiGroup": ROLE.group, "kind": "Role", "name": name}
    account = {"kind": "ServiceAccount", "namespace": space.name, "name": "default"}
    await (watching or space).apply(
        manifest(ROLE.api_version, "Role", name, rules=[rule]),
        manifest(ROLE.api_version, "RoleBinding", name, roleRef=role, subjects=[account]),
    )
    return await space.apply(deployment(name, container={"image": image}, nodeSelector={"runs": "nowhere"}))


async def their_pod(space, owner, name, labels, gpus=0, container="main", **spec):
    pod = await space.apply(
        owned_by(
            owner, manifest("v1", "Pod", name, template(gpus=gpus, name=container, **spec)["spec"], labels)
        )
    )
    await space.status(pod, lambda status: status["is"]["Ready"])
    return pod


async def their_ray_pods(space, cluster, workers, gpus=1, hosts=1):
    name = cluster["metadata"]["name"]

    def labels(node_type, group):
        return {
            "ray.io/cluster": name,
            "ray.io/node-type": node_type,
            "ray.io/group": group,
            "ray.io/is-ray-node": "yes",
        }

    service = {
        "clusterIP": "None",
        "selector": {"ray.io/cluster": name, "ray.io/node-type": "head"},
        "ports": [{"name": "dashboard", "port": 8265}],
    }
    await space.apply(owned_by(cluster, manifest("v1", "Service", f"{name}-head-svc", service)))
    pods = [await their_pod(space, cluster, f"{name}-head-aaaaa", labels("head", "headgroup"))]
    for number in range(workers):
        replica = (
            {"ray.io/worker-group-replica-name": f"workers-{number % (workers // hosts)}"}
            if hosts > 1
            else {}
        )
        pods.append(
            await their_pod(
                space,
                cluster,
                f"{name}-workers-worker-{number:05}",
                labels("worker", "workers") | replica,
                gpus,
            )
        )
    return pods


async def kueue_admits(space, job, flavor_name="any", **counts):
    resource = await space.cluster.resource(job["apiVersion"], job["kind"])
    name = workload_name(resource, Meta(name=job["metadata"]["name"], uid=job["metadata"]["uid"]))
    pod_sets = [{"name": each, "count": count, "template": template()} for each, count in counts.items()]
    workload = manifest(
        f"{KUEUE}/v1beta2", "Workload", name, {"queueName": "team", "podSets": pod_sets, "priority": 0}
    )
    workload["metadata"]["finalizers"] = [f"{KUEUE}/resource-in-use"]
    stored = await space.apply(owned_by(job, workload))
    assignments = [
        {
            "name": each,
            "count": count,
            "flavors": dict.fromkeys(("cpu", GPU), flavor_name),
            "resourceUsage": {"cpu": count, GPU: count},
        }
        for each, count in counts.items()
    ]
    said = [
        {
            "type": each,
            "status": "True",
            "reason": each,
            "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }
        for each in ("QuotaReserved", "Admitted")
    ]
    status = {"admission": {"clusterQueue": "team", "podSetAssignments": assignments}, "conditions": said}
    return await space.patch(stored, {"status": status}, subresource="status")
