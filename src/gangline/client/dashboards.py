"""Finding a Ray cluster's dashboard."""

from gangline.kinds.ray.api import RAY_CLUSTER, RAY_JOB
from gangline.kube import Api
from gangline.model.errors import GanglineError
from gangline.model.objects import Object
from gangline.model.resources import SECRET, SERVICE


async def dashboard_of(api: Api, namespace: str, name: str) -> tuple[str, int, str]:
    """The Service and port of a RayCluster's or RayJob's dashboard, and its token's Secret if it has one."""
    if job := await api.get(RAY_JOB, namespace, name, Object):
        name = job.status(dict).get("rayClusterName", name)
    cluster = await api.get(RAY_CLUSTER, namespace, name, Object)
    service = cluster.status(dict).get("head", {}).get("serviceName", "") if cluster else ""
    if not cluster or not service or not await api.get(SERVICE, namespace, service, Object):
        raise GanglineError(f"No Ray cluster {name} runs in namespace {namespace}.")
    port = int(cluster.status(dict).get("endpoints", {}).get("dashboard", 8265))
    return service, port, name if await api.get(SECRET, namespace, name, Object) else ""
