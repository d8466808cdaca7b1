"""Owning a job is not holding its grant: the owner's kind says which of the two it is."""

import pytest

from gangline.controller import Options
from gangline.install import crds as crds_of
from gangline.kinds import KINDS
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.lifecycle.kind import PodlessKind
from gangline.model.definition import Definition
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Wire
from gangline.model.resources import Resource
from gangline.queues.api import WORKLOAD
from tests.builders import cluster_spec, group, manifest, ray_cluster, ray_job
from tests.space import eventually, names
from tests.stories.predecessors import owned_by


class FleetSpec(Wire, frozen=True):
    clusters: int


class Fleet(PodlessKind):
    """So many RayClusters, of which each queues by itself."""

    resource = Resource("example.com", "v1", "Fleet", "fleets")
    definition = Definition(resource, {"spec": FleetSpec, "status": Manifest})
    watches = (RAY_CLUSTER,)

    def reconcile(self, job):
        if (count := job.object.spec(FleetSpec).clusters) < 0:
            raise Invalid("spec.clusters", "must not be negative")
        for index in range(count):
            yield from job.ensure(
                RAY_CLUSTER, f"{job.name}-{index}", lambda: {"spec": cluster_spec(group(gpus=1))}
            )
        ready = [each for each in job.owned(RAY_CLUSTER) if each.status(dict).get("state") == "ready"]
        yield from job.report({"ready": len(ready)})

    def reject(self, job, error):
        yield from job.report({"message": str(error)})


@pytest.fixture
def crds():
    return crds_of([*KINDS, Fleet()])


async def fleet_of(space, clusters):
    await space.cluster.controller.start(options=Options(kinds=[*KINDS, Fleet()]))
    return await space.apply(manifest("example.com/v1", "Fleet", "fleet", {"clusters": clusters}))


async def test_each_child_of_an_object_without_pods_has_a_grant_of_its_own(space):
    await space.nodes(gpus=1)
    fleet = await fleet_of(space, 2)
    await space.status(fleet, lambda status: status["ready"] == 1)
    first, second = await space.list(RAY_CLUSTER)
    await space.running(first, 2)
    await space.waits(second, "needs 1 pod of 1 nvidia.com/gpu")
    owners = [each["metadata"]["ownerReferences"][0]["name"] for each in await space.list(WORKLOAD)]
    assert sorted(owners) == ["fleet-0", "fleet-1"]
    await space.nodes(gpus=1)
    await space.status(fleet, lambda status: status["ready"] == 2)
    await space.delete(fleet)

    async def all_gone():
        return not await space.pods() and not await space.list(WORKLOAD)

    await eventually(all_gone)


async def test_a_job_can_use_a_cluster_that_queues_by_itself(space):
    await space.nodes(gpus=1)
    await fleet_of(space, 1)
    borrowing = {"rayClusterSpec": None, "clusterSelector": {"ray.io/cluster": "fleet-0"}}
    job = await space.apply(ray_job("job", spec=borrowing))
    await space.status(job, lambda status: status["jobDeploymentStatus"] == "Running")


async def test_an_object_without_pods_is_told_that_its_spec_is_wrong(space):
    fleet = await fleet_of(space, -1)
    await space.status(fleet, lambda status: status["message"] == "spec.clusters: must not be negative")
    assert await space.list(WORKLOAD) == []


async def test_a_forged_owner_reference_gains_no_share_of_a_grant(space):
    await space.nodes(gpus=8)
    owner = await space.apply(ray_job("owner"))
    await space.running(owner, 1, "ray.io/node-type=head")
    await space.apply(owned_by(owner, ray_cluster("forged", group(gpus=1))))
    await space.cluster.falls_quiet()
    assert [name for name in names(await space.pods()) if name.startswith("forged")] == []
