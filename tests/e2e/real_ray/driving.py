"""Small Ray nodes, and the waits that the tests of real Ray share."""

import json

import pytest

from gangline.model.resources import POD
from gangline.sandbox import Taint
from tests.builders import manifest, template
from tests.space import eventually

SLOW = 300
"""Seconds that any one step may take. A head alone needs a fifth of that on a loaded machine."""
patient = [pytest.mark.timeout(4 * SLOW), pytest.mark.load_sensitive]

HEAD = "ray.io/node-type=head"
WORKERS = "ray.io/node-type=worker"
SMALL = {"object-store-memory": "80000000"}


def small(job):
    """The manifest, with an object store of the least size on each node, and no tasks on the head."""
    cluster = job["spec"].get("rayClusterSpec") or job["spec"].get("rayClusterConfig") or job["spec"]
    cluster["headGroupSpec"].setdefault("rayStartParams", {}).update(SMALL, **{"num-cpus": "0"})
    for each in cluster["workerGroupSpecs"]:
        each.setdefault("rayStartParams", {}).update(SMALL)
    return job


def abrupt(**size):
    """A template for a node that is stopped while it is busy, which Ray would drain for 30 s."""
    return template(**size, terminationGracePeriodSeconds=5)


def job_on(ray, name, entrypoint, **spec):
    selector = {"ray.io/cluster": ray["metadata"]["name"]}
    fields = {"entrypoint": entrypoint, "clusterSelector": selector, "submissionMode": "HTTPMode", **spec}
    return manifest("ray.io/v1", "RayJob", name, fields)


async def simulated_pods(space):
    """Add a node on which bystanders cost no process, and return what makes templates for it."""
    await space.nodes(gpus=8, labels={"idle": "true"}, taints=[Taint(key="idle", effect="NoSchedule")])
    there = {"nodeSelector": {"idle": "true"}, "tolerations": [{"key": "idle", "operator": "Exists"}]}
    return lambda **size: template(**size, **there)


async def ready(space, ray):
    return await space.status(ray, lambda status: status["state"] == "ready", SLOW)


async def reaches(space, job, phase):
    """The status in this phase. A job that ends in another fails the test at once."""
    phases = (phase, "Complete", "Failed", "ValidationFailed")
    status = await space.status(job, lambda status: status["jobDeploymentStatus"] in phases, SLOW)
    assert status["jobDeploymentStatus"] == phase, status.get("message")
    return status


async def written(path):
    async def whole():
        # Read once: a pod may be rewriting it.
        return path.exists() and (text := path.read_text()).endswith("\n") and text

    return json.loads(await eventually(whole, SLOW))


async def log_of(space, pod, container):
    path = POD.path(space.name, pod["metadata"]["name"], "log")
    return (await space.api.request("GET", path, query={"container": container})).decode()


def autoscaled(version):
    options = {"version": version, "idleTimeoutSeconds": 5, "upscalingMode": "Aggressive"}
    options["env"] = [{"name": "AUTOSCALER_UPDATE_INTERVAL_S", "value": "2"}]
    return {"enableInTreeAutoscaling": True, "autoscalerOptions": options}


async def placed(space, job):
    pods = await space.pods(job, WORKERS, terminating=True)
    ended = ("Succeeded", "Failed")
    return [each for each in pods if each["spec"].get("nodeName") and each["status"]["phase"] not in ended]
