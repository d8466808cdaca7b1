"""Steering and watching one Ray object on the virtual cluster."""

import asyncio
import time
from itertools import groupby

from gangline.model.objects import seconds_of
from gangline.model.resources import EVENT, JOB, NODE, POD
from tests.space import eventually
from tests.virtual.objects import holds, is_active, name_of

_DEVICES = dict.fromkeys(("nvidia.com/mig-1g.5gb", "google.com/tpu"), 8)
_LABELS = {"topology.kubernetes.io/zone": "east-1", "gpu_type": "A100", "unasked": "x"}
_POLL = 2.1
"""Seconds, a little more than pass between two requests to Ray's dashboard."""


async def add_room(space):
    await space.nodes(cpus=1000, memory="1Pi", gpus=8, resources=_DEVICES, labels=_LABELS)


async def launch(space, manifest, room=True):
    if room and not space.cluster.server.all(NODE):
        await add_room(space)
    ray = Launched(space, await space.apply(manifest))
    await space.cluster.settle()
    return ray


async def until(moment, seconds):
    """Until so long after a time or a timestamp, and just long enough more for the controller to act."""
    left = (seconds_of(moment) if isinstance(moment, str) else moment) + seconds + 0.5 - time.time()
    assert left > 0, "that time has passed"
    await asyncio.sleep(left)


class Launched:
    """It reads the namespace as it is now. Each of its steps returns once the cluster has settled."""

    def __init__(self, space, created):
        self.space, self.created = space, created
        self._cluster, self._server = space.cluster, space.cluster.server
        self._earlier_requests = 0

    @property
    def stored(self):
        resource = self._server.catalog.resource(self.created["apiVersion"], self.created["kind"])
        return self.all(resource).get(name_of(self.created))

    @property
    def status(self):
        return self.stored.get("status", {})

    @property
    def phase(self):
        return self.status.get("jobDeploymentStatus")

    @property
    def phases(self):
        said = (
            each.get("status", {}).get("jobDeploymentStatus") for each in self._cluster.history(self.created)
        )
        return [phase for phase, _ in groupby(said) if phase]

    @property
    def events(self):
        return [each["reason"] for each in self.all(EVENT).values()]

    @property
    def objects(self):
        """The kind and name of all in the namespace but Events, history and its own ServiceAccount."""
        found = ((each["kind"], name_of(each)) for _, each in self._server.everything(self.space.name))
        return sorted(
            each
            for each in found
            if each[0] not in ("Event", "JobRecord", "Usage") and each != ("ServiceAccount", "default")
        )

    @property
    def posted(self):
        """The paths of what has been posted to Ray's dashboard since the last step began."""
        requests = self._cluster.controller.requests[self._earlier_requests :]
        return sorted(
            {each.target.rest for each in requests if (each.method, each.target.part) == ("POST", "proxy")}
        )

    def all(self, resource):
        return {name_of(each): each for each in self._server.all(resource, self.space.name)}

    def pod(self, part):
        """The one whose name has this part, or for `submitter` the one that the job's Job is running."""
        pods = self.all(POD).values()
        if part == "submitter":
            [found] = [each for each in pods if "job-name" in each["metadata"]["labels"] and is_active(each)]
        else:
            [found] = [each for each in pods if part in name_of(each)]
        return found

    async def _step(self, work):
        self._earlier_requests = len(self._cluster.controller.requests)
        await work
        await self._cluster.settle()

    async def edit(self, **spec):
        await self.patch(self.created, {"spec": spec})

    async def patch(self, stored, patch, **options):
        await self._step(self.space.patch(stored, patch, **options))

    async def remove(self, stored):
        await self._step(self.space.delete(stored, grace=0))

    async def answers(self, code, text="", method="GET"):
        self._cluster.dashboard.answer(code, text, method)
        await self._step(asyncio.sleep(_POLL))

    async def ray_says(self, status, message=""):
        self._cluster.dashboard.report(status, message)
        await self._step(asyncio.sleep(_POLL))

    async def end_submitter(self, succeeded=True):
        """One that fails does so in each pod that its Job tries."""
        uid = self.all(JOB)[name_of(self.created)]["metadata"]["uid"]

        async def has_ended():
            job = self.all(JOB).get(name_of(self.created))
            if not job or job["metadata"]["uid"] != uid or holds(job, "Complete", "Failed"):
                return True
            for pod in await self.space.pods(selector=f"controller-uid={uid}"):
                if holds(pod, "Ready"):
                    await self.space.end_pod(pod, 0 if succeeded else 1, message="its last words")
            return False

        await self._step(eventually(has_ended))

    async def end_container(self, part, index, code):
        pod = self.pod(part)
        state = {"terminated": {"exitCode": code, "message": "its last words"}}
        containers = [{"name": pod["spec"]["containers"][index]["name"], "state": state}]
        await self.patch(
            pod, {"status": {"containerStatuses": containers, "conditions": []}}, subresource="status"
        )
