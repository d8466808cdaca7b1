"""Small manifests."""

import os
from functools import cache
from pathlib import Path

import pytest
import yaml

from gangline.model.objects import timestamp

REFERENCE = Path(os.environ.get("GANGLINE_REFERENCE", Path(__file__).parents[2] / "shared")) / "upstream"
needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason=f"upstream's files are not in {REFERENCE}; set GANGLINE_REFERENCE"
)

GPU = "nvidia.com/gpu"
KUEUE = "kueue.x-k8s.io"
LINGER = {"sandbox.gangline.dev/linger": "true"}
UNREADY = {"sandbox.gangline.dev/unready": "ImagePullBackOff"}


def table(names, cases):
    """Parametrize a test by a mapping from what each case shows to its values."""
    return pytest.mark.parametrize(names, cases.values(), ids=cases.keys())


@cache
def upstream_crds(*projects):
    files = (file for project in projects for file in sorted(REFERENCE.glob(f"crds/{project}/*")))
    return [yaml.load(each.read_bytes(), yaml.CSafeLoader) for each in files]


def manifest(api_version, kind, name, spec=None, labels=(), annotations=(), queue=None, priority=None, **top):
    labels = dict(labels)
    labels |= {f"{KUEUE}/queue-name": queue} if queue else {}
    labels |= {f"{KUEUE}/priority-class": priority} if priority else {}
    metadata = {"name": name, "labels": labels, "annotations": dict(annotations)}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata,
        **({} if spec is None else {"spec": spec}),
        **top,
    }


def template(cpu="1", gpus=0, name="main", annotations=(), container=(), **spec):
    limits = {"cpu": cpu, **({GPU: gpus} if gpus else {})}
    containers = [{"name": name, "image": "unused", "resources": {"limits": limits}, **dict(container)}]
    return {"metadata": {"annotations": dict(annotations)}, "spec": {"containers": containers, **spec}}


def group(name="workers", replicas=1, pod=None, gpus=0, **fields):
    return {"groupName": name, "replicas": replicas, "template": pod or template(gpus=gpus), **fields}


def cluster_spec(*groups, head=None, **fields):
    head = {"template": head or template()}
    return {"rayVersion": "2.61.0", "headGroupSpec": head, "workerGroupSpecs": list(groups), **fields}


def ray_cluster(name, *groups, head=None, spec=(), **metadata):
    return manifest(
        "ray.io/v1", "RayCluster", name, cluster_spec(*groups, head=head, **dict(spec)), **metadata
    )


def ray_job(name, *groups, head=None, spec=(), **metadata):
    fields = {"entrypoint": "true", "rayClusterSpec": cluster_spec(*groups, head=head), **dict(spec)}
    return manifest("ray.io/v1", "RayJob", name, fields, **metadata)


def flavor(name="any", **spec):
    return manifest(f"{KUEUE}/v1beta2", "ResourceFlavor", name, spec)


def queue(name, gpus, cpus=1000, **spec):
    """A ClusterQueue and its LocalQueue. `gpus` is the quota, or one for each flavor."""
    flavors = [
        {
            "name": each,
            "resources": [
                {"name": GPU, "nominalQuota": quota},
                {"name": "cpu", "nominalQuota": cpus},
                {"name": "memory", "nominalQuota": "1Ti"},
            ],
        }
        for each, quota in (gpus if isinstance(gpus, dict) else {"any": gpus}).items()
    ]
    groups = [{"coveredResources": [GPU, "cpu", "memory"], "flavors": flavors}]
    return [
        manifest(
            f"{KUEUE}/v1beta2",
            "ClusterQueue",
            name,
            {"namespaceSelector": {}, "resourceGroups": groups, **spec},
        ),
        manifest(f"{KUEUE}/v1beta2", "LocalQueue", name, {"clusterQueue": name}),
    ]


def queue_policy(name, **spec):
    return manifest("gangline.dev/v1", "QueuePolicy", name, spec)


def reservation(name, start, seconds, labels=(), **spec):
    window = {"start": timestamp(start), "duration": f"{seconds}s", "nodeSelector": dict(labels)}
    return manifest("gangline.dev/v1", "Reservation", name, window | spec)


def default_queue(name, gpus, **spec):
    """As `queue`, with a LocalQueue that needs no label."""
    cluster_queue, local = queue(name, gpus, **spec)
    return [cluster_queue, local | {"metadata": {"name": "default"}}]


def priorities(**values):
    return [
        manifest(f"{KUEUE}/v1beta2", "WorkloadPriorityClass", name, value=value)
        for name, value in values.items()
    ]


def role_binding(kind, role, subject, name, namespace=""):
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
    subjects = [{"kind": subject, "name": name, "namespace": namespace}]
    return manifest(
        "rbac.authorization.k8s.io/v1", kind, f"{name}-{role}", roleRef=reference, subjects=subjects
    )
