"""A new kind of job needs only the `JobKind` protocol to be queued, placed and explained."""

import asyncio

import pytest

from gangline.client.installing import install_crds
from gangline.controller import Controller, Options
from gangline.install import crds, rights
from gangline.kube import connect
from gangline.lifecycle.commands import Complete, Finish, Release
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.pod_sets import PodMaker, PodSetSpec
from gangline.model.definition import Definition, PodTemplate
from gangline.model.objects import Manifest, Wire
from gangline.model.resources import Resource
from tests.builders import flavor, manifest, queue, template


class ChoirSpec(Wire, frozen=True):
    voices: int
    template: PodTemplate


class Choir(JobKind):
    """So many like pods, which are done when all have succeeded."""

    resource = Resource("example.com", "v1", "Choir", "choirs")
    definition = Definition(resource, {"spec": ChoirSpec, "status": Manifest})

    def pod_sets(self, job):
        spec = job.object.spec(ChoirSpec)
        maker = PodMaker(lambda pod: f"{job.name}-{pod.index}", lambda pod: spec.template)
        return [
            PodSetSpec(
                name="voices",
                path="spec.template",
                template=spec.template,
                count=spec.voices,
                pods=job.children,
                maker=maker,
            )
        ]

    def step(self, job, gang):
        yield Complete([each for each in gang.slots() if each.pod and each.pod.status.phase == "Succeeded"])
        if gang.granted and all(each.done for each in gang.slots()):
            yield from (Finish(True, "All have sung."), Release())
        yield from job.report({"message": gang.record.wait.message if gang.record.wait else ""})

    def reject(self, job, error):
        yield from job.report({"message": str(error)})


@pytest.fixture
async def space(space):
    """With the toy kind's generated CRD and role, and a controller that serves it."""
    await space.cluster.controller.kill()
    await install_crds(space.api, crds([Choir()])[-1:])
    role, binding, *_ = rights([Choir()])
    role["metadata"]["name"] = binding["metadata"]["name"] = binding["roleRef"]["name"] = "choirs"
    await space.apply(role, binding)
    async with connect(space.cluster.controller.kubeconfig) as api:
        controller = asyncio.create_task(Controller(api, Options(kinds=[Choir()])).run())
        yield space
        controller.cancel()
        await asyncio.wait([controller])


async def test_a_toy_kind_is_queued_placed_and_explained(space):
    nodes = await space.nodes(2, gpus=2)
    await space.apply(flavor(), *queue("team", 4))
    spec = {"voices": 2, "template": template(gpus=2, restartPolicy="Never")}
    first = await space.apply(manifest("example.com/v1", "Choir", "first", spec, queue="team"))
    pods = await space.running(first, 2)
    assert sorted(pod["spec"]["nodeName"] for pod in pods) == nodes

    second = await space.apply(manifest("example.com/v1", "Choir", "second", spec, queue="team"))
    await space.status(second, lambda status: "more quota than ClusterQueue team" in status["message"])
    assert "choir/second  team   0         Waiting" in (await space.gangline("queue"))[1]
    for pod in pods:
        await space.end_pod(pod)
    await space.running(second, 2)
