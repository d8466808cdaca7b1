"""Steering and watching a training job on simulated nodes."""

from gangline.model.resources import SERVICE
from tests.kinds.training.jobs import variables
from tests.space import eventually, eventually_passes, is_ready, names, uids


def order(status):
    return [each["type"] for each in status["conditions"]]


def counts(status):
    return {
        name: {key: value for key, value in each.items() if key != "selector"}
        for name, each in status["replicaStatuses"].items()
    }


def reaches(space, job, name):
    return space.status(job, lambda status: status["is"][name])


async def attempt(space, job, number, count, seconds=60):
    """The job's pods by their type and index, once so many of this attempt are ready."""

    async def ready():
        pods = await space.pods(job)
        told = [(variables(each)["GANGLINE_ATTEMPT"], is_ready(each)) for each in pods]
        assert told == [(str(number), True)] * count, (await space.get(job)).get("status")
        return {"-".join(each["metadata"]["name"].split("-")[-2:]): each for each in pods}

    return await eventually(ready, seconds)


async def start(space, manifest, count=3):
    job = await space.apply(manifest)
    pods = await attempt(space, job, 1, count)

    async def whole():
        return (await space.record(job)).started

    await eventually(whole)
    return job, pods


async def replaced(space, job, pod):
    async def anew():
        found = await space.get(pod)
        assert found
        assert is_ready(found)
        assert uids([found]) != uids([pod])
        return found

    return await eventually(anew)


async def left(space, pods, services):
    """Wait until the namespace has just these."""

    async def cleaned():
        assert (names(await space.pods()), names(await space.list(SERVICE))) == (pods, services)

    await eventually_passes(cleaned)


async def set_main(space, pod, **fields):
    """Change the status of the main container alone, as a kubelet does while the pod goes on."""
    main = (await space.get(pod))["status"]["containerStatuses"][0]
    change = {"op": "replace", "path": "/status/containerStatuses/0", "value": main | fields}
    await space.patch(pod, [change], subresource="status")


def crash(space, pod, restarts):
    ending = {"terminated": {"exitCode": 1, "reason": "Error", "message": f"crash {restarts}"}}
    return set_main(space, pod, restartCount=restarts, lastState=ending)


async def retries(space, job, count):
    async def counted():
        assert ((await space.record(job)).own.state or {}).get("retries", 0) == count

    await eventually_passes(counted)
