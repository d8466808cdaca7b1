"""The Python API, which `gangline` exports: `launch`'s builders, and a blocking face on `client`."""

from gangline.api._cluster import Cluster
from gangline.api._job import Job, JobFailed
from gangline.launch.builders import Command, PyTorchJob, RayCluster, RayJob, RayService

__all__ = ["Cluster", "Command", "Job", "JobFailed", "PyTorchJob", "RayCluster", "RayJob", "RayService"]
