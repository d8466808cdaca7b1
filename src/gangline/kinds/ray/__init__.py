"""KubeRay's kinds.

`api` holds their types, and `layout` is one cluster's spec with all that follows from it. `pods`, `services`
and their neighbours build its children. `cluster` and `rayjob` are the kinds that hold grants; `cronjob` and
the package `serving` make those.
"""

from gangline.kinds.ray.cluster import RayCluster
from gangline.kinds.ray.cronjob import RayCronJob
from gangline.kinds.ray.rayjob import RayJob
from gangline.kinds.ray.serving.kind import RayService

__all__ = ["RayCluster", "RayCronJob", "RayJob", "RayService"]
