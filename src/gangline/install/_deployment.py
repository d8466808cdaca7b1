"""The controller's own namespace, account and pods."""

from collections.abc import Sequence
from importlib.metadata import version

from gangline.lifecycle import placeholders
from gangline.model.names import CONTROLLER_LABELS, CONTROLLER_NAMESPACE
from gangline.model.objects import Manifest
from gangline.model.pod_specs import PREFERRED

NAMESPACE = CONTROLLER_NAMESPACE
ACCOUNT = "gangline"
IMAGE = f"gangline:{version('gangline')}"
LABELS = CONTROLLER_LABELS

_PORT = 8080
_PRIORITY_CLASS = "gangline-controller"
_GPU_NODE_LABELS = (
    "nvidia.com/gpu.present",
    "amd.com/gpu.device-id",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "karpenter.k8s.aws/instance-gpu-count",
    "kubernetes.azure.com/accelerator",
)
_METADATA = {"name": ACCOUNT, "namespace": NAMESPACE, "labels": LABELS}


def foundations() -> list[Manifest]:
    """What the rest of the install lives in, or refers to."""
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": LABELS}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": _METADATA},
        {
            # Not system-cluster-critical, which GKE allows only in namespaces that have a quota for it.
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": _PRIORITY_CLASS, "labels": LABELS},
            "value": 1_000_000_000,
            "description": "Gangline's controller, which no job may displace.",
        },
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": placeholders.PRIORITY_CLASS, "labels": LABELS},
            "value": placeholders.PRIORITY,
            "preemptionPolicy": "Never",
            "description": "Pods that ask a node autoscaler for the nodes that a waiting gang needs.",
        },
    ]


def deployment(image: str, flags: Sequence[str] = ()) -> list[Manifest]:
    def probe(path: str, failures: int) -> Manifest:
        return {
            "httpGet": {"path": path, "port": "metrics"},
            "periodSeconds": 5,
            "timeoutSeconds": 5,
            "failureThreshold": failures,
        }

    container = {
        "name": "controller",
        "image": image,
        "command": ["gangline", "controller", "--leader-elect", f"--listen=:{_PORT}", *flags],
        "ports": [{"name": "metrics", "containerPort": _PORT}],
        "startupProbe": probe("/healthz", 60),
        "livenessProbe": probe("/healthz", 12),
        "readinessProbe": probe("/readyz", 3),
        "resources": {"requests": {"cpu": "250m", "memory": "640Mi"}, "limits": {"memory": "2Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": LABELS}}
    no_gpus = {"matchExpressions": [{"key": key, "operator": "DoesNotExist"} for key in _GPU_NODE_LABELS]}
    pod = {
        "serviceAccountName": ACCOUNT,
        "priorityClassName": _PRIORITY_CLASS,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "affinity": {
            "nodeAffinity": {PREFERRED: [{"weight": 100, "preference": no_gpus}]},
            "podAntiAffinity": {PREFERRED: [{"weight": 50, "podAffinityTerm": apart}]},
        },
        "containers": [container],
    }
    selector = {"selector": {"matchLabels": LABELS}}
    template = {"metadata": {"labels": LABELS}, "spec": pod}
    return [
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": _METADATA,
            "spec": {"replicas": 2, **selector, "template": template},
        },
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": _METADATA,
            "spec": {"maxUnavailable": 1, **selector},
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {**_METADATA, "name": f"{ACCOUNT}-metrics"},
            "spec": {
                "selector": LABELS,
                "ports": [{"name": "metrics", "port": _PORT, "targetPort": "metrics"}],
            },
        },
    ]
