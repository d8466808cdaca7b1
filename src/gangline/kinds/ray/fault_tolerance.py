"""Keeping the cluster's state in Redis, so that it survives its head, and removing it afterwards."""

from collections.abc import Iterator

from gangline.kinds.builtin.table import TABLE
from gangline.kinds.ray.layout import CLUSTER_LABEL, GROUP_LABEL, HEAD_GROUP, NODE_TYPE_LABEL, Layout
from gangline.model.actions import Delete, Effect, EmitEvent, RequeueAt
from gangline.model.objects import Manifest, to_manifest
from gangline.model.resources import JOB, POD
from gangline.model.templates import default_variables, editable, set_variables, sized

FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"

_NAMESPACE = "ray.io/external-storage-namespace"
_PATIENCE = 300
_CLEAN_UP = """\
import os, sys
from urllib.parse import urlsplit
from ray._private.gcs_utils import cleanup_redis_storage

address = os.environ["RAY_REDIS_ADDRESS"].split(",")[0]
redis = urlsplit(address if "://" in address else "redis://" + address)
user = {"username": os.environ["REDIS_USERNAME"]} if os.getenv("REDIS_USERNAME") else {}
password = os.getenv("REDIS_PASSWORD") or redis.password or ""
namespace = os.environ["RAY_external_storage_namespace"]
tls = redis.scheme == "rediss"
done = cleanup_redis_storage(redis.hostname, redis.port or 6379, password, tls, namespace, **user)
sys.exit(0 if done else 1)
"""


def head_parameters(cluster: Layout) -> dict[str, str]:
    options = cluster.spec.gcs_fault_tolerance_options
    given = {"username": options.redis_username, "password": options.redis_password} if options else {}
    return {f"redis-{name}": f'"$REDIS_{name.upper()}"' for name, credential in given.items() if credential}


def head_annotations(cluster: Layout) -> dict[str, str]:
    storage = {_NAMESPACE: _storage_namespace(cluster)} if cluster.fault_tolerant else {}
    return {"ray.io/ft-enabled": str(cluster.fault_tolerant).lower(), **storage}


def connect_head(cluster: Layout, container: Manifest) -> None:
    default_variables(container, {"RAY_external_storage_namespace": _storage_namespace(cluster)})
    if options := cluster.spec.gcs_fault_tolerance_options:
        given = {"REDIS_USERNAME": options.redis_username, "REDIS_PASSWORD": options.redis_password}
        credentials = {name: to_manifest(credential) for name, credential in given.items() if credential}
        set_variables(container, {"RAY_REDIS_ADDRESS": options.redis_address, **credentials})
    elif password := cluster.spec.head_group_spec.ray_start_params.get("redis-password"):
        default_variables(container, {"REDIS_PASSWORD": password})


def clean_up(cluster: Layout) -> Iterator[Effect]:
    """Once the head is gone, empty its part of Redis. Deletion waits for this only so long."""
    job = cluster.job
    assert job.meta.deletion_timestamp
    patience = job.meta.annotations.get("ray.io/gcs-ft-deletion-timeout", "").strip()
    seconds = int(patience) if patience.isdecimal() and len(patience) < 7 else _PATIENCE
    deadline = job.meta.deletion_timestamp.timestamp() + seconds
    name = f"{job.name}-redis-cleanup"[-63:].lstrip("-")
    cleaner = job.child(JOB, name)
    ending = cleaner and TABLE[JOB].ending(cleaner)
    # A namespace that is being deleted would refuse the Job.
    if ending or (job.namespace_terminating and not cleaner) or job.world.now >= deadline:
        if not (ending and ending.succeeded):
            message = f"Redis may still hold the keys of storage namespace {_storage_namespace(cluster)}."
            yield EmitEvent(job.resource, job.meta, "RedisNotCleaned", message, warning=True)
        yield from job.hold_deletion(FINALIZER, False)
        return
    yield RequeueAt(deadline)
    pods = job.pods(cluster.all_pods)
    yield from (Delete(POD, pod.metadata) for pod in pods if not pod.metadata.terminating)
    if not cleaner and not job.pods(cluster.head):
        spec = {"backoffLimit": 0, "activeDeadlineSeconds": _PATIENCE, "template": _cleaner(cluster)}
        yield job.create(JOB, name, {"spec": spec})


def _cleaner(cluster: Layout) -> Manifest:
    labels = {CLUSTER_LABEL: cluster.job.name, NODE_TYPE_LABEL: "redis-cleanup", GROUP_LABEL: HEAD_GROUP}
    head = editable(cluster.spec.head_group_spec.template)["spec"]
    kept = ("name", "image", "imagePullPolicy", "env", "envFrom", "volumeMounts", "securityContext")
    container = {key: value for key, value in head["containers"][0].items() if key in kept}
    container |= {"command": ["python", "-c", _CLEAN_UP], "resources": sized("200m", "256Mi")}
    connect_head(cluster, container)
    dropped = ("initContainers", "resources", "resourceClaims", "priorityClassName", "schedulerName")
    spec = {key: value for key, value in head.items() if key not in dropped}
    return {
        "metadata": {"labels": labels},
        "spec": {**spec, "containers": [container], "restartPolicy": "Never"},
    }


def _storage_namespace(cluster: Layout) -> str:
    options, meta = cluster.spec.gcs_fault_tolerance_options, cluster.job.meta
    return (options and options.external_storage_namespace) or meta.annotations.get(_NAMESPACE) or meta.uid
