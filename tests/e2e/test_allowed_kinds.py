"""The roles and policies of an install whose wrappers may hold other kinds."""

import pytest
import yaml

from gangline.install import crds
from gangline.kinds import KINDS
from gangline.kinds.appwrapper import MOST_KINDS, wrappable
from gangline.kube import ApiError, connect
from tests.builders import manifest
from tests.e2e.harness import gangline, installed
from tests.e2e.test_policies import author
from tests.kinds.appwrapper.wrapping import config_map, deployment, job_set, newer, older
from tests.space import eventually
from tests.stories import test_wrappers_kinds as stories
from tests.stories.test_wrappers_kinds import ALLOWED, FLAGS, FORBIDDEN, OTHER_CRDS

pytestmark = pytest.mark.flags(*FLAGS)


@pytest.fixture(scope="module")
async def cluster():
    async with installed(crds=[*crds(KINDS), *OTHER_CRDS]) as cluster:
        printed = yaml.safe_load_all((await gangline("manifests", *FLAGS))[1])
        changed = [each for each in printed if each["kind"] in ("ClusterRole", "ValidatingAdmissionPolicy")]
        words = "apply", "--server-side", "--force-conflicts", "-f", "-"
        code, _, errors = await cluster.kubectl(*words, stdin=yaml.safe_dump_all(changed))
        assert code == 0, errors
        yield cluster


async def test_a_queued_job_set_is_refused_alone_and_its_jobs_pass_in_a_wrapper(space):
    with pytest.raises(ApiError, match="put it in an AppWrapper"):
        await space.apply(job_set(replicas=2, pods=2, gpus=1, queue="team"))
    await stories.test_a_job_sets_jobs_run_under_the_wrappers_grant(space)


async def test_the_pods_of_an_allowed_kind_pass_the_policies(space):
    await stories.test_pods_beyond_those_declared_wait_at_the_gate(space)


async def test_the_policy_follows_the_list_and_bears_the_largest_wrapper(space):
    kinds = wrappable(ALLOWED, FORBIDDEN)
    assert len(kinds) == MOST_KINDS
    items = [manifest(each.api_version, each.kind, "one") for each in kinds[2:]]  # As many as one may hold.
    items += [config_map(f"map-{n}") for n in range(128 - len(items))]
    plurals = [each.plural for each in kinds if each.kind != "Widget"]
    async with connect(await author(space, "statefulsets", *plurals)) as api:

        async def refused():
            with pytest.raises(ApiError) as refusal:
                await space.cluster.create(older("up", *items), space.name, api)
            return "you may not wrap a Widget" in str(refusal.value)

        await eventually(refused)
        with pytest.raises(ApiError, match="StatefulSet cannot be wrapped"):
            await space.cluster.create(older("set", deployment(kind="StatefulSet")), space.name, api)
    for dialect in (older, newer):
        largest = await space.apply(dialect(dialect.__name__, *items))
        edited = await space.patch(largest, {"spec": dialect("edited", *reversed(items))["spec"]})
        assert edited["metadata"]["generation"] == 2
