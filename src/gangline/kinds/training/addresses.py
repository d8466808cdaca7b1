"""How Kubeflow's jobs name their peers."""

from gangline.lifecycle.job import Job
from gangline.lifecycle.world import Settings


def service_address(job: Job, service: str) -> str:
    """With the cluster's domain only if that is not the usual one, as Kubeflow's operators have it."""
    address, domain = f"{service}.{job.meta.namespace}.svc", job.world.settings.cluster_domain
    return address if domain == Settings().cluster_domain else f"{address}.{domain}"
