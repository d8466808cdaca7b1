"""What an administrator applies to a manager."""

import base64

import yaml

from gangline.dispatch.state import Dispatch
from gangline.install import NAMESPACE
from tests.builders import KUEUE, manifest
from tests.space import eventually
from tests.stories.checks import check, checked_queue


def kubeconfig(server, user=None, **cluster):
    return yaml.safe_dump(
        {
            "clusters": [{"name": "it", "cluster": {"server": server, **cluster}}],
            "users": [{"name": "it", "user": user or {"token": "secret-token"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }
    )


def worker_objects(name, config):
    secret = manifest("v1", "Secret", name, data={"kubeconfig": base64.b64encode(config.encode()).decode()})
    secret["metadata"]["namespace"] = NAMESPACE
    source = {"clusterSource": {"kubeConfig": {"location": name}}}
    return [secret, manifest(f"{KUEUE}/v1beta2", "MultiKueueCluster", name, source)]


def sending_to(clusters, gpus, also=(), **spec):
    config = manifest(f"{KUEUE}/v1beta2", "MultiKueueConfig", "all", {"clusters": list(clusters)})
    queues = checked_queue("team", gpus, dict.fromkeys(("send", *also), ()), cpus=100_000, **spec)
    return [config, check("send", f"{KUEUE}/multikueue", config), *queues]


async def runs_in(space, job, seconds=60):
    """The cluster in which its gang is ready, as the manager knows."""

    async def ready():
        record = await space.record(job)
        assert record.started, record.wait
        return Dispatch.of(record).run and Dispatch.of(record).run.cluster

    return await eventually(ready, seconds)
