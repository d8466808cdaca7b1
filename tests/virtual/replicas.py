"""The Deployment, ReplicaSet and StatefulSet controllers."""

import json
import math
import zlib

from gangline.model.resources import DEPLOYMENT, POD, REPLICA_SET, STATEFUL_SET
from tests.virtual.objects import (
    has_ended,
    holds,
    is_active,
    is_terminating,
    key_of,
    labels_of,
    name_of,
    namespace_of,
    owner_of,
    reference_to,
    uid_of,
    with_condition,
)
from tests.virtual.patches import merged

_REVISION = "controller-revision-hash"


def children(server, resource, owner):
    return [each for each in server.all(resource, namespace_of(owner)) if owner_of(each) == uid_of(owner)]


def make_pod(server, owner, **metadata):
    template = owner["spec"]["template"]
    own = {
        "name": None,
        "generateName": f"{name_of(owner)}-",
        "namespace": namespace_of(owner),
        "ownerReferences": [reference_to(owner)],
    }
    return server.create(POD, merged(template, {"metadata": own | metadata}))


def least_useful_first(pods):
    return sorted(
        pods,
        key=lambda pod: ("nodeName" in pod["spec"], pod["status"]["phase"] == "Running", holds(pod, "Ready")),
    )


def sync_replica_set(server, replica_set):
    pods, wanted = (
        list(filter(is_active, children(server, POD, replica_set))),
        replica_set["spec"]["replicas"],
    )
    server.set_status(REPLICA_SET, *key_of(replica_set), _counts(replica_set, pods))
    if not is_terminating(replica_set):
        for pod in least_useful_first(pods)[: max(0, len(pods) - wanted)]:
            server.delete(POD, *key_of(pod))
        for _ in range(wanted - len(pods)):
            make_pod(server, replica_set)


def sync_deployment(server, deployment):
    if is_terminating(deployment):
        return
    spec, revision = deployment["spec"], _revision(deployment)
    name = f"{name_of(deployment)}-{revision}"
    if not (new := server.find(REPLICA_SET, namespace_of(deployment), name)):
        template = merged(spec["template"], {"metadata": {"labels": {"pod-template-hash": revision}}})
        metadata = {
            "name": name,
            "namespace": namespace_of(deployment),
            "labels": labels_of(template),
            "ownerReferences": [reference_to(deployment)],
        }
        new = server.create(
            REPLICA_SET,
            {
                "metadata": metadata,
                "spec": {"replicas": 0, "selector": spec["selector"], "template": template},
            },
        )
    old = [each for each in children(server, REPLICA_SET, deployment) if each != new]
    surge, unavailable = _leeway(spec)
    _roll(server, spec["replicas"], new, old, surge, unavailable)

    pods = [pod for each in (new, *old) for pod in children(server, POD, each) if is_active(pod)]
    status = _counts(deployment, pods, updatedReplicas=new["status"].get("replicas", 0))
    status["conditions"] = deployment["status"].get("conditions", [])
    available = status.get("availableReplicas", 0) >= spec["replicas"] - unavailable
    status = with_condition(
        status, "Available", available, f"MinimumReplicas{'Available' if available else 'Unavailable'}"
    )
    server.set_status(DEPLOYMENT, *key_of(deployment), with_condition(status, "Progressing"))


def _leeway(spec):
    """How many pods there may be above `replicas`, and how many may be unavailable."""
    strategy = spec.get("strategy", {})
    if strategy.get("type") == "Recreate":
        return 0, spec["replicas"]

    def count(field, rounded):
        given = strategy.get("rollingUpdate", {}).get(field, "25%")
        return given if isinstance(given, int) else rounded(spec["replicas"] * int(given.rstrip("%")) / 100)

    return count("maxSurge", math.ceil), count("maxUnavailable", math.floor)


def _roll(server, wanted, new, old, surge, unavailable):
    def size(each):
        return each["spec"]["replicas"]

    def ready(each):
        return min(size(each), each["status"].get("readyReplicas", 0))

    def resize(each, replicas):
        server.update(REPLICA_SET, each, merged(each, {"spec": {"replicas": replicas}}))

    resize(new, min(wanted, max(size(new), wanted + surge - sum(map(size, old)))))
    spare = sum(map(size, old)) + ready(new) - (wanted - unavailable)
    for each in old:
        fewer = max(0, min(spare, size(each)))
        spare -= fewer
        resize(each, size(each) - fewer)


def sync_stateful_set(server, stateful_set):
    spec, revision = stateful_set["spec"], _revision(stateful_set)
    pods = {int(name_of(each).rpartition("-")[2]): each for each in children(server, POD, stateful_set)}
    server.set_status(STATEFUL_SET, *key_of(stateful_set), _counts(stateful_set, list(pods.values())))
    if is_terminating(stateful_set):
        return
    settled = True
    for index in range(spec["replicas"]):
        if not (pod := pods.get(index)):
            labels = labels_of(spec["template"]) | {
                _REVISION: revision,
                "apps.kubernetes.io/pod-index": str(index),
            }
            make_pod(server, stateful_set, name=f"{name_of(stateful_set)}-{index}", labels=labels)
        elif has_ended(pod):
            server.delete(POD, *key_of(pod))
        settled = settled and pod and is_active(pod) and holds(pod, "Ready")
        if not settled and spec["podManagementPolicy"] == "OrderedReady":
            return
    surplus = [index for index in pods if index >= spec["replicas"]]
    outdated = [index for index, pod in pods.items() if settled and labels_of(pod)[_REVISION] != revision]
    if surplus or outdated:
        server.delete(POD, *key_of(pods[max(surplus or outdated)]))


def _revision(owner):
    return f"{zlib.crc32(json.dumps(owner['spec']['template'], sort_keys=True).encode()):x}"


def _counts(owner, pods, **more):
    ready = sum(holds(each, "Ready") for each in pods)
    counts = {"replicas": len(pods), "readyReplicas": ready, "availableReplicas": ready, **more}
    return {"observedGeneration": owner["metadata"]["generation"]} | {
        name: count for name, count in counts.items() if count
    }
