"""Finding the pod through which to enter a job that runs."""

from gangline.client.applied import Applied
from gangline.client.details import parts
from gangline.client.owners import with_the_pods
from gangline.client.ranks import Rank, listing, ranks_of
from gangline.dispatch.state import Dispatch
from gangline.kinds.array.api import JOB_ARRAY
from gangline.kinds.ray.api import RAY_CLUSTER, RAY_JOB
from gangline.kinds.ray.layout import CLUSTER_LABEL
from gangline.kube import Api
from gangline.lifecycle.record import Record
from gangline.model.errors import GanglineError
from gangline.model.objects import Meta, Object, at


async def running_rank(api: Api, job: Applied, number: int = 0, pod: str = "") -> Rank:
    meta = await _holder(api, await with_the_pods(api, job))
    if job.resource == JOB_ARRAY:
        raise GanglineError(f"{job} is an array. Name one of its tasks, as {meta.name}-INDEX.")
    workload, pods = await parts(api, meta.namespace, meta.uid)
    if workload and (run := Dispatch.of(Record.of(workload.metadata)).run):
        raise GanglineError(
            f"{job} runs in cluster {run.cluster}. To enter it, use that cluster's kubeconfig."
        )
    ranks = [each for each in ranks_of(pods) if not each.pod.exited]
    if not (running := [each for each in ranks if each.pod.container(each.container).state.running]):
        raise GanglineError(
            f"{job} has no pod that runs; `gangline why {job.object.metadata.name}` tells why."
        )
    for each in reversed(running):
        if each.pod.name == pod if pod else each.number == number:
            return each
    wanted = f"pod {pod}" if pod else f"rank {number}"
    raise GanglineError(f"{job} has no {wanted} that runs, only {listing(running)}.")


async def _holder(api: Api, job: Applied) -> Meta:
    """What holds its pods: the job itself, or the cluster that a RayJob's `clusterSelector` names."""
    meta, spec = job.object.metadata, job.object.spec(dict)
    name = at(spec, ("clusterSelector", CLUSTER_LABEL)) if job.resource == RAY_JOB else None
    cluster = await api.get(RAY_CLUSTER, meta.namespace, name, Object) if name else None
    return cluster.metadata if cluster else meta
