"""Admission checks, and a controller of one as anyone might write it."""

import time

from gangline.kube import ApiError
from gangline.model.objects import timestamp
from tests.builders import KUEUE, manifest, queue
from tests.space import eventually


def check(name, controller="example.com/approval", config=None):
    """`config` is the manifest of its parameters."""
    spec = {"controllerName": controller}
    if config:
        spec["parameters"] = {"apiGroup": KUEUE, "kind": config["kind"], "name": config["metadata"]["name"]}
    return manifest(f"{KUEUE}/v1beta2", "AdmissionCheck", name, spec)


def checked_queue(name, gpus, checks, **spec):
    """`checks` gives each check's flavors."""
    uses = [{"name": each, "onFlavors": list(flavors)} for each, flavors in checks.items()]
    return queue(name, gpus, admissionChecksStrategy={"admissionChecks": uses}, **spec)


def true(name, message="", status="True"):
    now = timestamp(time.time())
    return {"type": name, "status": status, "reason": name, "message": message, "lastTransitionTime": now}


async def entries(space, job):
    workload = await space.workload(job)
    return {each["name"]: each for each in workload.get("status", {}).get("admissionChecks", ())}


async def entry_is(space, job, name, state, words="", seconds=60):
    async def reached():
        entry = (await entries(space, job))[name]
        assert (entry["state"], words in entry["message"]) == (state, True), entry
        return entry

    return await eventually(reached, seconds)


async def reserved(space, job, seconds=60):
    """The Workload's status, once it shows quota and no admission."""
    wanted = {"QuotaReserved": True, "Admitted": False}
    return await space.status(await space.workload(job), lambda e: wanted.items() <= e["is"].items(), seconds)


class Approver:
    def __init__(self, space, name="approval"):
        self.space, self.name = space, name

    async def start(self):
        stored = await self.space.apply(check(self.name))
        await self.space.patch(stored, {"status": {"conditions": [true("Active")]}}, subresource="status")
        return self

    async def say(self, job, state, message="", **fields):
        """Changes its own entry, once that is there."""

        async def written():
            workload = await self.space.workload(job)
            listed = workload["status"]["admissionChecks"]
            place = {each["name"]: at for at, each in enumerate(listed)}[self.name]
            own = {"state": state, "message": message, "lastTransitionTime": timestamp(time.time()), **fields}
            listed[place] |= own
            version = {"resourceVersion": workload["metadata"]["resourceVersion"]}
            patch = {"metadata": version, "status": {"admissionChecks": listed}}
            try:
                await self.space.patch(workload, patch, subresource="status")
            except ApiError as error:
                if error.code == 409:
                    return None
                raise
            return listed[place]

        return await eventually(written)
