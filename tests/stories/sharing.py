"""RayClusters that compete for GPUs."""

from tests.builders import GPU, group, ray_cluster

WORKERS = "ray.io/node-type=worker"


def job_of(name, gpus, replicas=1, queue="team", pod=None, **metadata):
    return ray_cluster(name, group(replicas=replicas, gpus=gpus, pod=pod), queue=queue, **metadata)


async def start(space, *arguments, **options):
    job = await space.apply(job_of(*arguments, **options))
    await space.status(job, lambda status: status["state"] == "ready")
    return job


def usage(status, field="flavorsUsage"):
    return {each["name"]: r for each in status[field] for r in each["resources"] if r["name"] == GPU}
