"""Ray's own autoscaler, as a sidecar of the head, with the rights that it needs."""

from collections.abc import Iterator

from gangline.kinds.ray.auth import authenticate
from gangline.kinds.ray.layout import CLUSTER_LABEL, V2_VARIABLE, Layout
from gangline.model.actions import Create
from gangline.model.objects import Manifest
from gangline.model.resources import ROLE, ROLE_BINDING, SERVICE_ACCOUNT
from gangline.model.templates import (
    append,
    default_variables,
    from_field,
    mount_scratch,
    set_variables,
    sized,
)

WAITING_PODS = 32
"""How many of a group's workers without room get a gated pod, which is what the autoscaler can cancel."""

_USUAL_PORT = "6379"
_START = (
    "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)"
)


def add_autoscaler(cluster: Layout, pod_spec: Manifest) -> None:
    options, ray = cluster.spec.autoscaler_options, pod_spec["containers"][0]
    if options.version:
        set_variables(ray, {V2_VARIABLE: str(options.version == "v2").lower()})
    pod_spec["serviceAccountName"] = _own_account(cluster) or cluster.job.name
    own_port = cluster.gcs_port != _USUAL_PORT and _is_recent(cluster)
    start = f"{_START} --gcs-address $(RAY_HEAD_POD_IP):{cluster.gcs_port}" if own_port else _START
    sidecar = {
        "name": "autoscaler",
        "image": options.image or ray.get("image"),
        "imagePullPolicy": options.image_pull_policy or "IfNotPresent",
        "command": list(options.command or ("/bin/bash", "-c", "--")),
        "args": list(options.args or (start,)),
        "resources": sized("500m", "512Mi") if options.resources is None else options.resources,
        "securityContext": options.security_context,
        "envFrom": list(options.env_from),
        "volumeMounts": [
            {"name": mount_scratch(pod_spec, ray, "ray-logs", "/tmp/ray"), "mountPath": "/tmp/ray"}
        ],
    }
    append(sidecar, "volumeMounts", options.volume_mounts)
    set_variables(
        sidecar,
        {
            "RAY_CLUSTER_NAME": from_field(f"metadata.labels['{CLUSTER_LABEL}']"),
            "RAY_CLUSTER_NAMESPACE": from_field("metadata.namespace"),
            "RAY_HEAD_POD_NAME": from_field("metadata.name"),
            "RAY_HEAD_POD_IP": from_field("status.podIP"),
            "KUBERAY_CRD_VER": "v1",
            "KUBERAY_GEN_AUTOSCALER_START_CMD": start,
        },
    )
    set_variables(sidecar, {each["name"]: each for each in options.env})
    # Without this, v2 never gives up a worker that it no longer needs and that still waits for room.
    idle = 60 if options.idle_timeout_seconds is None else options.idle_timeout_seconds
    if _is_recent(cluster):
        default_variables(sidecar, {"RAY_AUTOSCALER_PENDING_NODE_IDLE_TIMEOUT_S": str(idle)})
    authenticate(cluster, pod_spec, sidecar)
    append(pod_spec, "containers", [sidecar])


def misses_the_head(cluster: Layout) -> bool:
    autoscaled = cluster.spec.enable_in_tree_autoscaling
    return autoscaled and cluster.gcs_port != _USUAL_PORT and not _is_recent(cluster)


def _is_recent(cluster: Layout) -> bool:
    """Whether it has `--gcs-address` and a timeout for pending nodes: Ray 2.60 has both, and 2.55 neither."""
    return cluster.at_least(2, 60) is not False


def autoscaler_rights(cluster: Layout) -> Iterator[Create]:
    """It may not patch pods, or it could lift their gates; and it may patch no cluster but its own."""
    job, labels = cluster.job, cluster.all_pods.labels
    if not (account := _own_account(cluster)):
        yield job.create(SERVICE_ACCOUNT, job.name, {}, labels)
    rules = [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]},
        {
            "apiGroups": ["ray.io"],
            "resources": ["rayclusters"],
            "resourceNames": [job.name],
            "verbs": ["get", "patch"],
        },
    ]
    yield job.create(ROLE, job.name, {"rules": rules}, labels)
    binding = {
        "roleRef": {"apiGroup": ROLE.group, "kind": ROLE.kind, "name": job.name},
        "subjects": [
            {"kind": SERVICE_ACCOUNT.kind, "name": account or job.name, "namespace": job.meta.namespace}
        ],
    }
    yield job.create(ROLE_BINDING, job.name, binding, labels)


def _own_account(cluster: Layout) -> str:
    return str(cluster.spec.head_group_spec.template["spec"].get("serviceAccountName") or "")
