"""What the stories of services share."""

import contextlib

from gangline.kinds.ray.api import RAY_CLUSTER
from tests.space import eventually
from tests.virtual.serve import Serve

FAR = 600


def with_serve(space):
    space.cluster.dashboard.respond = (serve := Serve(space.cluster.server)).respond
    return serve


def active(status):
    return status["activeServiceStatus"]["rayClusterName"]


def pending(status):
    return status.get("pendingServiceStatus", {}).get("rayClusterName")


async def serves(space, service, seconds=FAR):
    """The active cluster, once the present spec is the one that serves."""
    generation = (await space.get(service))["metadata"]["generation"]

    def settled(status):
        healthy = status["is"]["Ready"] and status["is"]["ApplicationsHealthy"]
        return healthy and not pending(status) and status["observedGeneration"] == generation

    return await cluster_called(space, active(await space.status(service, settled, seconds)))


async def cluster_called(space, name):
    async def found():
        return next((e for e in await space.list(RAY_CLUSTER) if e["metadata"]["name"] == name), None)

    return await eventually(found)


async def says(space, service, condition, words, seconds=FAR):
    """The condition, once its message holds these words."""
    status = await space.status(
        service, lambda status: words in status["said"][condition]["message"], seconds
    )
    return status["said"][condition]


@contextlib.asynccontextmanager
async def calling(space, serve, name="svc-serve-svc"):
    """Gives the image and config version of each run of answers, with None for a run of failures."""
    answers = []

    def call(*_):
        heads = serve.heads_behind(space.name, name)
        configs = [(each["spec"]["containers"][0]["image"], serve.config_of(each)) for each in heads]
        [answer] = {
            config and (image, config["applications"][0]["args"]["version"]) for image, config in configs
        } or [None]
        if answers[-1:] != [answer]:
            # In place, old replicas answer meanwhile. A new cluster has none.
            assert not answers or not answer or answer[0] == (answers[-1] or [0])[0] or serve.runs(heads[0])
            answers.append(answer)

    space.cluster.server.listeners.append(call)
    call()
    yield answers
    call()
    space.cluster.server.listeners.remove(call)
