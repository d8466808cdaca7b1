"""What an administrator applies to a manager, and what stories of several clusters share."""

import base64

import yaml

from gangline.client.details import answered, with_live_figures
from gangline.client.locating import locate
from gangline.dispatch.state import Dispatch
from gangline.install import NAMESPACE
from gangline.kinds import KINDS
from tests.builders import KUEUE, manifest
from tests.kinds.training.jobs import pytorch
from tests.space import eventually, eventually_passes
from tests.stories.checks import check, checked_queue

GATE = {"schedulingGates": [{"name": "gangline.dev/placement"}]}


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


async def two_workers(fleet, east=4, west=8, **options):
    workers = await fleet.add("east", east, **options), await fleet.add("west", west, **options)
    await fleet.open()
    return workers


async def why(space, name):
    job = await locate(space.api, space.name, name)
    return await with_live_figures(space.api, await answered(space.api, job))


async def is_empty(*workers):
    async def empty():
        for each in workers:
            found = each.cluster.server.everything(each.name)
            assert not [
                (kind.kind, e["metadata"]["name"]) for kind, e in found if kind in {k.resource for k in KINDS}
            ]

    await eventually_passes(empty, 120)


def trainer(name="job", gpus=1, workers=1, **options):
    metadata = {"queue": "team", **options.pop("metadata", {})}
    return pytorch(name, workers, restart="Never", pod={"gpus": gpus}, metadata=metadata, **options)
