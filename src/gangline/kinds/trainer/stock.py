"""The ClusterTrainingRuntimes that manifests and Kubeflow's SDK expect to find, under their usual names."""

from gangline.kinds.trainer.api import CLUSTER_RUNTIME, GROUP, LAUNCHER, NODE, STEP_LABEL
from gangline.model.objects import Manifest

_KUBEFLOWS_IMAGE = "ghcr.io/kubeflow/trainer/{}-runtime:v2.3.0"
_HOME, _USER, _SSH_PORT = "/home/mpiuser", 1000, 2222
"""As Kubeflow's MPI images have them."""


def stock_runtimes() -> list[Manifest]:
    return [
        _of_peers("torch", "pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime"),
        _of_peers("jax", "nvcr.io/nvidia/jax:25.10-py3"),
        _of_peers("xgboost", _KUBEFLOWS_IMAGE.format("xgboost")),
        _launched("deepspeed"),
        _launched("mlx"),
    ]


def _of_peers(framework: str, image: str) -> Manifest:
    return _runtime(
        framework, {framework: {}}, {"replicatedJobs": [_entry(NODE, {"image": image}, trains=True)]}
    )


def _launched(framework: str) -> Manifest:
    """The launcher is the first node, and starts once the others listen."""
    container = {"image": _KUBEFLOWS_IMAGE.format(framework), "securityContext": {"runAsUser": _USER}}
    listening = {
        "command": ["/usr/sbin/sshd", "-De", "-f", f"{_HOME}/.sshd_config"],
        "readinessProbe": {"tcpSocket": {"port": _SSH_PORT}, "periodSeconds": 2},
    }
    pod = {"securityContext": {"fsGroup": _USER}}  # Or that user could not read the key.
    launcher = {
        **_entry(LAUNCHER, container, pod, trains=True),
        "dependsOn": [{"name": NODE, "status": "Ready"}],
    }
    job_set = {
        "replicatedJobs": [_entry(NODE, container | listening, pod), launcher],
        "successPolicy": {"operator": "All", "targetReplicatedJobs": [LAUNCHER]},
    }
    return _runtime(
        framework, {"mpi": {"sshAuthMountPath": f"{_HOME}/.ssh", "runLauncherAsNode": True}}, job_set
    )


def _entry(name: str, container: Manifest, pod: Manifest = {}, trains: bool = False) -> Manifest:
    job = {"spec": {"template": {"spec": {"containers": [{"name": NODE, **container}], **pod}}}}
    return {
        "name": name,
        "template": {"metadata": {"labels": {STEP_LABEL: "trainer"}}, **job} if trains else job,
    }


def _runtime(framework: str, policy: Manifest, job_set: Manifest) -> Manifest:
    return {
        "apiVersion": CLUSTER_RUNTIME.api_version,
        "kind": CLUSTER_RUNTIME.kind,
        "metadata": {"name": f"{framework}-distributed", "labels": {f"{GROUP}/framework": framework}},
        "spec": {"mlPolicy": {"numNodes": 1, **policy}, "template": {"spec": job_set}},
    }
