"""The real API server accepts upstream's samples whole, and all that the controller makes from them.

The stories about the samples run on the virtual cluster, and what was created there is sent here as dry runs.
"""

import asyncio
import json
from functools import partial

import pytest

from gangline.install import crds
from gangline.kinds import KINDS
from gangline.kube import connect
from gangline.model.resources import EVENT, NAMESPACE, NODE, SERVICE_ACCOUNT
from tests.builders import needs_reference
from tests.e2e.harness import installed
from tests.kinds.appwrapper.wrapping import small_crd
from tests.kinds.ray.services import gateway_crds
from tests.space import Space
from tests.stories import test_job_set_samples as job_sets
from tests.stories import test_queue_samples as queues
from tests.stories import test_ray_samples as ray
from tests.stories import test_training_samples as training
from tests.stories import test_wrappers_samples as wrappers
from tests.virtual.cluster import VirtualCluster, virtual_runner
from tests.virtual.patches import merged
from tests.virtual.serve import accept_gateways

pytestmark = needs_reference

CRDS = [*crds(KINDS), small_crd("route.openshift.io", "v1", "Route"), *gateway_crds()]
STORIES = [
    *(
        partial(ray.test_a_sample_loses_no_field_and_gets_its_pods_or_says_why_not, file=each)
        for each in ray.SAMPLES
    ),
    *(
        partial(queues.test_each_queue_applies_with_no_field_lost_and_is_active_or_says_why_not, file=each)
        for each in queues.SAMPLES
    ),
    *(
        partial(ray.test_a_service_or_a_schedule_loses_no_field_and_starts, file=each, on_theirs=False)
        for each in ray.OWNERS
    ),
    job_sets.all_start,
    training.test_every_sample_loses_no_field_and_is_granted_its_pods,
    wrappers.test_every_wrapper_of_upstream_is_accepted_whole_and_runs_or_says_why_not,
]


@pytest.fixture(scope="module")
async def cluster():
    async with installed(crds=CRDS) as cluster:
        yield cluster


@pytest.fixture
def created():
    """The resource and manifest of what the stories have created, and of what the controller has."""
    by_stories, by_controller = [], []

    async def tell(story):
        cluster = VirtualCluster(CRDS)
        accept_gateways(cluster.server)
        await cluster.controller.start()
        await story(await Space(cluster).open())
        for requests, found in ((cluster.requests, by_stories), (cluster.controller.requests, by_controller)):
            for each in (each for each in requests if each.code == 201 and not each.target.part):
                resource = cluster.server.catalog.get(each.target.api_version, each.target.plural).resource
                found += [(resource, each.body)] * (resource not in (EVENT, NAMESPACE, NODE))

    for story in STORIES:
        with virtual_runner() as runner:
            runner.run(tell(story))
    return by_stories, by_controller


async def test_every_sample_and_every_object_made_from_one_is_accepted(created, space):
    samples, children = created
    for account in {
        each["metadata"]["name"] for resource, each in samples + children if resource == SERVICE_ACCOUNT
    }:
        await space.api.create(SERVICE_ACCOUNT, {"metadata": {"name": account, "namespace": space.name}})

    async def tried(api, resource, given):
        placed = merged(given, {"metadata": {"namespace": space.name if resource.namespaced else None}})
        return json.loads(await api.create(resource, placed, {"dryRun": "All", "fieldValidation": "Strict"}))

    for resource, given in (each for each in samples if "spec" in each[1] and each[0].group):
        assert ray.lost(given["spec"], (await tried(space.api, resource, given))["spec"]) == []

    # A binding is refused unless its Role is stored, which a dry run does not do.
    children = [each for each in children if each[0].kind not in ("ServiceAccount", "RoleBinding")]
    assert sum(resource.kind == "Pod" for resource, _ in children) > 200
    async with connect(space.cluster.controller.kubeconfig) as api:
        answers = await asyncio.gather(*(tried(api, *each) for each in children), return_exceptions=True)
    assert [str(each) for each in answers if isinstance(each, Exception)] == []
