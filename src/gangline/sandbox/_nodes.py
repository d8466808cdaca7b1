"""Nodes as users declare them, and the Node objects that they become."""

import platform
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct, to_builtins

from gangline.model.objects import Manifest
from gangline.model.quantities import Quantity
from gangline.sandbox._plan import KUBELET_PORT, KUBERNETES, NODE_ADDRESS, PREFIX

MAX_NODES = 5000
SIMULATED = PREFIX + "simulated"

_ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


class Taint(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    key: str
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class NodeSpec(Struct, frozen=True):
    """Some nodes of one shape. Their sizes are what the scheduler is told, whatever the host has."""

    name: str
    count: Annotated[int, Meta(ge=0, le=MAX_NODES)] = 1
    cpus: Quantity = 8
    memory: Quantity = "16Gi"
    gpus: Annotated[int, Meta(ge=0)] = 0
    pods: Annotated[int, Meta(ge=0)] = 110
    resources: dict[str, Quantity] = {}
    labels: dict[str, str] = {}
    taints: Sequence[Taint] = ()
    simulated: bool = False

    @property
    def names(self) -> list[str]:
        return [self.name] if self.count == 1 else [f"{self.name}-{n + 1}" for n in range(self.count)]


DEFAULT_NODES = (NodeSpec("node", count=3),)


def node_manifests(spec: NodeSpec) -> list[Manifest]:
    """Node objects that are live from the moment they are created in a sandbox."""
    return [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": name,
                "labels": {
                    "kubernetes.io/hostname": name,
                    "kubernetes.io/os": "linux",
                    "kubernetes.io/arch": _ARCHITECTURE,
                    **({SIMULATED: "true"} if spec.simulated else {}),
                    **spec.labels,
                },
            },
            "spec": {"taints": to_builtins(list(spec.taints))},
            "status": node_status(spec),
        }
        for name in spec.names
    ]


def node_status(spec: NodeSpec) -> Manifest:
    gpus = {"nvidia.com/gpu": spec.gpus} if spec.gpus else {}
    sizes = {"cpu": spec.cpus, "memory": spec.memory, "pods": spec.pods, **gpus, **spec.resources}
    capacity = {"ephemeral-storage": "1Ti"} | {resource: str(size) for resource, size in sizes.items()}
    return {
        "capacity": capacity,
        "allocatable": dict(capacity),
        "conditions": [{"type": "Ready", "status": "True", "reason": "SandboxReady"}],
        "addresses": [{"type": "InternalIP", "address": NODE_ADDRESS}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
        "nodeInfo": {"kubeletVersion": f"v{KUBERNETES}.0-sandbox", "operatingSystem": "linux"},
    }
