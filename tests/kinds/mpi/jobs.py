"""MPIJobs."""

from tests.builders import manifest, template

ROLE = "training.kubeflow.org/job-role"


def mpi_job(name="j", workers=2, policy=(), spec=(), launcher=(), metadata=(), **shape):
    replicas = {"Launcher": {"template": template(**dict(launcher))}}
    replicas |= {"Worker": {"replicas": workers, "template": template(**shape)}} if workers else {}
    fields = {"mpiReplicaSpecs": replicas, "runPolicy": dict(policy), **dict(spec)}
    return manifest("kubeflow.org/v2beta1", "MPIJob", name, fields, **dict(metadata))


async def started(space, job, workers=2):
    """Its launcher and its workers, once all are ready."""
    await space.status(job, lambda status: status["is"]["Running"])
    [launcher] = await space.running(job, 1, f"{ROLE}=launcher")
    return launcher, await space.running(job, workers, f"{ROLE}=worker")
