"""Gangline queues, places and runs Ray and training jobs on Kubernetes, each as a gang.

The public Python API is what this module exports. Everything in its submodules may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gangline.api import Cluster, Command, Job, JobFailed, PyTorchJob, RayCluster, RayJob, RayService
    from gangline.labels import DoesNotExist, Exists, In, NodeLabels, NotIn
    from gangline.model.errors import GanglineError

__all__ = [
    "Cluster",
    "Command",
    "DoesNotExist",
    "Exists",
    "GanglineError",
    "In",
    "Job",
    "JobFailed",
    "NodeLabels",
    "NotIn",
    "PyTorchJob",
    "RayCluster",
    "RayJob",
    "RayService",
]


def __getattr__(name: str) -> Any:
    """Imports on first use, since `--help` and a Ray task's label rule need little of this."""
    if name in __all__:
        for source in ("gangline.model.errors", "gangline.labels", "gangline.api"):
            module = importlib.import_module(source)
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module 'gangline' has no attribute {name!r}")
