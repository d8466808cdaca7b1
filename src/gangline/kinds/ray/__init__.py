"""KubeRay's RayCluster and RayJob.

`api` holds their types, and `layout` is one cluster's spec with all that follows from it. `pods`, `services`
and their neighbours build its children. `cluster` and `rayjob` are the two kinds.
"""

from gangline.kinds.ray.cluster import RayCluster
from gangline.kinds.ray.rayjob import RayJob

__all__ = ["RayCluster", "RayJob"]
