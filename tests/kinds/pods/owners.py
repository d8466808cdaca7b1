"""Pods and their owners, with the gate written by hand, as on a cluster that has no mutating policies."""

from gangline.kinds.pods.roles import LWS_NAME
from gangline.lifecycle.pod_sets import GATE
from gangline.model.resources import POD
from gangline.queues.api import WORKLOAD
from tests.builders import KUEUE, manifest, template
from tests.kinds.appwrapper import wrapping
from tests.space import eventually, is_ready
from tests.stories.predecessors import owned_by
from tests.virtual.patches import merged

GATED = {"schedulingGates": [{"name": GATE}]}
LWS_CRD = wrapping.small_crd("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet")


def lone_pod(name="p", gpus=1, labels=(), annotations=(), queue=None, priority=None, **spec):
    body = template(gpus=gpus, **{"restartPolicy": "Never", **spec})["spec"]
    return manifest("v1", "Pod", name, body, labels, annotations, queue, priority)


def member(name, of, gpus=1, group="g", annotations=(), **spec):
    """Of one of Kueue's pod groups, behind Kueue's gate."""
    annotations = {f"{KUEUE}/pod-group-total-count": str(of), **dict(annotations)}
    gate = [{"name": f"{KUEUE}/admission"}]
    return lone_pod(name, gpus, {f"{KUEUE}/pod-group-name": group}, annotations, schedulingGates=gate, **spec)


def stateful_set(name="db", replicas=2, **options):
    return wrapping.deployment(name, replicas, kind="StatefulSet", **options)


def disruption_budget(app, allowed):
    spec = {"selector": {"matchLabels": {"app": app}}, "maxUnavailable": allowed}
    return manifest("policy/v1", "PodDisruptionBudget", app, spec)


def leader_worker_set(name="llm", size=3, leader=(), **shape):
    templates = {
        "leaderTemplate": template(**dict(leader), **GATED),
        "workerTemplate": template(**shape, **GATED),
    }
    spec = {"replicas": 1, "leaderWorkerTemplate": {"size": size, **templates}}
    return manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", name, spec)


def of_group(owner, part, replicas, leader=None):
    """The StatefulSet that LeaderWorkerSet's controller makes: of leaders, or of one leader's workers."""
    name, above = owner["metadata"]["name"], leader or owner
    body = owner["spec"]["leaderWorkerTemplate"][f"{part}Template"]
    labels = {LWS_NAME: name, "leaderworkerset.sigs.k8s.io/worker-index": str(int(bool(leader)))}
    spec = {
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": merged(body, {"metadata": {"labels": labels}}),
    }
    return owned_by(
        above, manifest("apps/v1", "StatefulSet", above["metadata"]["name"], spec, {LWS_NAME: name})
    )


async def split(space, running, gated, selector="", seconds=60):
    """The pods that run and those at the gate, once there are so many of each and no other."""

    async def counted():
        pods = [
            each
            for each in await space.pods(selector=selector)
            if each["status"]["phase"] in ("Pending", "Running")
        ]
        found = list(filter(is_ready, pods)), [each for each in pods if each["spec"].get("schedulingGates")]
        assert (*map(len, found), len(pods)) == (running, gated, running + gated)
        return found

    return await eventually(counted, seconds)


async def gang_of(space, name="g"):
    async def made():
        return await space.get(manifest("gangline.dev/v1", "PodGang", name))

    return await eventually(made)


async def untouched(space):
    await space.cluster.settle()
    labelled = [each for each in await space.list(POD) if "gangline" in str(each["metadata"].get("labels"))]
    return not labelled and not await space.list(WORKLOAD)
