"""A cluster's pods: what is added to the users' templates, and the pod sets that they become."""

import json
from collections.abc import Iterator
from functools import partial

from gangline.kinds.ray import fault_tolerance
from gangline.kinds.ray.api import ClusterSpec, Group, HeadGroup, WorkerGroup
from gangline.kinds.ray.auth import authenticate
from gangline.kinds.ray.autoscaler import WAITING_PODS, add_autoscaler
from gangline.kinds.ray.layout import (
    CLUSTER_LABEL,
    GROUP_LABEL,
    HEAD,
    SERVE_LABEL,
    Layout,
    pod_set_name,
    port_of,
)
from gangline.kinds.ray.start_command import AGENT_PORT, METRICS_PORT, start_command
from gangline.lifecycle.pod_sets import PodIdentity, PodMaker, PodSetSpec, ScaleDown
from gangline.model.names import digest, suffix
from gangline.model.objects import Manifest, to_manifest
from gangline.model.quantities import MEMORY
from gangline.model.selectors import Labels
from gangline.model.templates import (
    append,
    default_variables,
    editable,
    from_field,
    labelled,
    mount_scratch,
    set_variables,
    sized,
    variables_of,
    without_account,
)

SPEC_HASH = "ray.io/upgrade-strategy-recreate-hash"
HASHED_BY = {"ray.io/kuberay-version": "gangline-1"}

_REPLICA_LABEL = "ray.io/worker-group-replica-name"
_NODE_LABELS = "gangline.dev/ray-labels"
_RAYS_OWN_KEYS = {
    "topology.kubernetes.io/zone": ("ray.io/availability-zone", "RAY_NODE_ZONE"),
    "topology.kubernetes.io/region": ("ray.io/availability-region", "RAY_NODE_REGION"),
}
PROXY_HEALTH = "/-/healthz"
# So that Serve gives up soon on a node or a head that has gone.
_FOR_SERVE = {
    "RAY_timeout_ms_task_wait_for_death_info": "0",
    "RAY_gcs_server_request_timeout_seconds": "5",
    "RAY_SERVE_KV_TIMEOUT_S": "5",
}
# Opening the port costs nothing, whereas each `ray health-check` imports Ray. A port that has been seen to
# refuse is the head's own and no proxy's, and Ray opens it only once it serves.
_WAIT_FOR_HEAD = """\
direct=
until error=`timeout 5 bash -c ': <"/dev/tcp/$0/$1"' "$0" "$1" 2>&1` &&
    { [ -n "$direct" ] || error=`ray health-check --address "$0:$1" 2>&1`; }; do
  case $error in *"connect: Connection refused"*) direct=yes;; esac
  if [ $SECONDS -gt 120 ]; then echo "Still waiting for the head at $0:$1. $error"; sleep 4; fi
  sleep 1
done
"""
# Slim images have no wget, and every Ray image has Python.
_ALL_HEALTHY = """\
import sys, urllib.request
sys.exit(any(b"success" not in urllib.request.urlopen(url).read() for url in sys.argv[1:]))
"""


def pod_sets(cluster: Layout) -> Iterator[PodSetSpec]:
    autoscaled = cluster.spec.enable_in_tree_autoscaling
    for path, group in cluster.groups():
        template = _template(cluster, group)
        maker = _maker(cluster, group, template) if cluster.job.exists else None
        if not isinstance(group, WorkerGroup):
            yield PodSetSpec(
                name=HEAD,
                path=f"{path}.template",
                template=template,
                count=1,
                pods=cluster.head,
                maker=maker,
                dry_run=partial(without_account, name=cluster.job.name) if autoscaled else lambda spec: spec,
            )
            continue
        yield PodSetSpec(
            name=pod_set_name(group),
            path=f"{path}.template",
            template=template,
            count=group.pods(group.replicas),
            pods=cluster.group(group.group_name),
            maker=maker,
            hosts=group.num_of_hosts,
            replica_label=_REPLICA_LABEL,
            minimum=group.pods(0) if autoscaled else None,
            scale_down=ScaleDown.NOT_STARTED if autoscaled else ScaleDown.LEAST_READY,
            waiting_pods=WAITING_PODS if autoscaled else 0,
            serving=cluster.of_a_service,
            may_idle=cluster.of_a_service,
        )


def spec_hash(given: ClusterSpec) -> str:
    """A digest of all that cannot be changed in a cluster that runs."""
    spec = to_manifest(given)
    for key in ("upgradeStrategy", "suspend"):
        spec.pop(key, None)
    for group in (spec["headGroupSpec"], *spec.get("workerGroupSpecs", ())):
        for key in ("replicas", "minReplicas", "maxReplicas", "scaleStrategy"):
            group.pop(key, None)
        for key in ("tolerations", "schedulingGates"):
            group["template"]["spec"].pop(key, None)
    return digest(spec, length=20)


def usual_labels(cluster: Layout, node_type: str) -> dict[str, str]:
    return {
        "ray.io/identifier": f"{cluster.job.name}-{node_type}",
        "app.kubernetes.io/name": "kuberay",
        "app.kubernetes.io/created-by": "kuberay-operator",
    }


def _maker(cluster: Layout, group: Group, template: Manifest) -> PodMaker:
    name, uid = cluster.job.name, cluster.job.meta.uid
    stem, node_type = (
        (f"{name}-{group.group_name}", "worker") if isinstance(group, WorkerGroup) else (name, "head")
    )

    def for_pod(pod: PodIdentity) -> Manifest:
        if not isinstance(group, WorkerGroup):
            return labelled(template, annotations={SPEC_HASH: spec_hash(cluster.spec), **HASHED_BY})
        replica, host = divmod(pod.index, group.num_of_hosts)
        labels = {"ray.io/worker-group-replica-index": str(replica)}
        if group.num_of_hosts > 1:
            labels[_REPLICA_LABEL] = f"{group.group_name[:57]}-{suffix(uid, pod.replica_serial)}"
            labels["ray.io/replica-host-index"] = str(host)
        return labelled(template, labels)

    def told(node: Labels) -> Labels:
        given = variables_of(group.template["spec"]["containers"][0])
        rays = {
            ray: node[key]
            for key, (ray, variable) in _RAYS_OWN_KEYS.items()
            if key in node and variable not in given
        }
        labels = {key: value for key, value in {**node, **rays}.items() if key not in group.labels}
        return {_NODE_LABELS: json.dumps(labels, separators=(",", ":"))}

    def name_of(pod: PodIdentity) -> str:
        # The name alone keeps a second pod out of a slot, so it must outlast a cluster that is made again.
        return f"{stem[:50].lower().rstrip('.')}-{node_type}-{suffix(cluster.job.root, pod.serial)}"

    return PodMaker(name_of, for_pod, told)


def _template(cluster: Layout, group: Group) -> Manifest:
    head = isinstance(group, HeadGroup)
    template = editable(
        group.template, group.labels, fault_tolerance.head_annotations(cluster) if head else {}
    )
    metadata, spec = template["metadata"], template["spec"]
    usual = {"ray.io/is-ray-node": "yes", **usual_labels(cluster, "head" if head else "worker")}
    metadata["labels"] = usual | metadata["labels"]
    if cluster.of_a_service:
        metadata["labels"][SERVE_LABEL] = "false" if head else "true"
    ray, start = spec["containers"][0], start_command(cluster, group)

    own_command = "ray.io/overwrite-container-cmd"
    words = " ".join([*ray.get("command", ()), *ray.get("args", ())])
    if not (
        "ray start" in words
        or cluster.flag(own_command)
        or metadata["annotations"].get(own_command, "").lower() == "true"
    ):
        script = "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; " + start
        ray |= {"command": ["/bin/bash", "-c", "--"], "args": [f"{words} && {script}" if words else script]}
    if not any(each.get("name") == "metrics" for each in ray.get("ports", ())):
        port = port_of(group, "metrics-export-port", METRICS_PORT)
        if not any(each.get("containerPort") == port for each in ray.get("ports", ())):
            append(ray, "ports", [{"name": "metrics", "containerPort": port}])
    ray.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")
    _add_probes(cluster, group, ray)
    authenticate(cluster, spec, ray)

    where = {"FQ_RAY_IP": cluster.head_host, "RAY_IP": cluster.head_service}
    if not head:
        append(spec, "initContainers", [_wait_for_head(cluster, ray)])
    for container in (*spec.get("initContainers", ()), *([] if head else [ray])):
        set_variables(container, where)
    _add_variables(cluster, ray, start, head)
    if "plasma-directory" not in group.ray_start_params:
        resources = ray.get("resources", {})
        size = resources.get("limits", {}).get(MEMORY) or resources.get("requests", {}).get(MEMORY)
        mount_scratch(spec, ray, "shared-mem", "/dev/shm", {"medium": "Memory", "sizeLimit": size})
    if cluster.spec.enable_in_tree_autoscaling:
        if cluster.spec.autoscaler_options.version == "v2":
            spec["restartPolicy"] = "Never"
        if head:
            add_autoscaler(cluster, spec)
    return template


def _add_variables(cluster: Layout, ray: Manifest, start: str, head: bool) -> None:
    if cluster.fault_tolerant and head:
        fault_tolerance.connect_head(cluster, ray)
    elif cluster.fault_tolerant:
        default_variables(ray, {"RAY_gcs_rpc_server_reconnect_timeout_s": "600"})
    if cluster.of_a_service:
        default_variables(ray, _FOR_SERVE)
    default_variables(
        ray,
        {
            "RAY_ADDRESS": f"{'127.0.0.1' if head else cluster.head_host}:{cluster.gcs_port}",
            "RAY_PORT": cluster.gcs_port,
            "RAY_USAGE_STATS_KUBERAY_IN_USE": "1",
            "RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE": "1",
            "RAY_OVERRIDE_LABELS": from_field(f"metadata.annotations['{_NODE_LABELS}']"),
        },
    )
    set_variables(
        ray,
        {
            "RAY_CLUSTER_NAME": from_field(f"metadata.labels['{CLUSTER_LABEL}']"),
            "RAY_NODE_TYPE_NAME": from_field(f"metadata.labels['{GROUP_LABEL}']"),
            "RAY_CLUSTER_NAMESPACE": from_field("metadata.namespace"),
            "RAY_CLOUD_INSTANCE_ID": from_field("metadata.name"),
            "KUBERAY_GEN_RAY_START_CMD": start,
        },
    )


def _wait_for_head(cluster: Layout, ray: Manifest) -> Manifest:
    shared = ("image", "imagePullPolicy", "env", "volumeMounts", "securityContext")
    return {
        "name": "wait-gcs-ready",
        **{key: ray[key] for key in shared if key in ray},
        "command": ["/bin/bash", "-c", "--"],
        "args": [_WAIT_FOR_HEAD, cluster.head_host, cluster.gcs_port],
        "resources": sized("200m", "256Mi"),
    }


def _add_probes(cluster: Layout, group: Group, ray: Manifest) -> None:
    head, agent = isinstance(group, HeadGroup), port_of(group, "dashboard-agent-listen-port", AGENT_PORT)
    check: Manifest = {"httpGet": {"path": "/api/healthz", "port": agent}}
    if not cluster.at_least(2, 53):
        urls = [f"http://localhost:{agent}/api/local_raylet_healthz"]
        if head and group.ray_start_params.get("include-dashboard", "").lower() != "false":
            urls.append(f"http://localhost:{cluster.dashboard_port}/api/gcs_healthz")
        check = {"exec": {"command": ["python", "-S", "-c", _ALL_HEALTHY, *urls]}}
    timing = {"periodSeconds": 5, "timeoutSeconds": 5 if head else 2}
    ray.setdefault("livenessProbe", {**check, **timing, "initialDelaySeconds": 30, "failureThreshold": 120})
    if cluster.of_a_service and not head:  # A worker has a proxy only while it holds a replica.
        proxy = {"httpGet": {"path": PROXY_HEALTH, "port": cluster.serve_port(group)}}
        ray.setdefault("readinessProbe", {**proxy, **timing, "periodSeconds": 2, "failureThreshold": 1})
    ray.setdefault("readinessProbe", {**check, **timing, "failureThreshold": 10})
