"""Admission checks, nodes on demand and quota trees on the real control plane."""

from gangline.install import crds
from gangline.kinds import KINDS
from gangline.kube import Patch
from tests.builders import flavor, group, needs_reference, ray_job, upstream_crds
from tests.e2e.harness import installed, space_in
from tests.e2e.replaying import quick, replayed
from tests.stories import test_checks as checks
from tests.stories import test_provisioning as provisioning
from tests.stories import test_quota_trees as quota_trees
from tests.stories.checks import Approver, checked_queue, entries, reserved, true
from tests.stories.sharing import job_of


@replayed(
    quick(checks.test_a_check_holds_retries_rejects_and_releases_a_job),
    quick(provisioning.test_a_gang_starts_whole_on_a_pool_that_had_no_nodes),
    quota_trees.test_a_leaf_borrows_and_its_owner_reclaims_whatever_the_priorities,
)
async def test_story(space, story):
    await story(space)


async def test_a_ray_job_runs_on_gke_s_queued_nodes(space):
    job = ray_job("job", group(replicas=2, gpus=8), queue="team")
    await provisioning.test_gke_is_asked_for_one_pod_set(space, lambda: job, 2, 4)


async def test_controllers_that_apply_only_their_own_entries_leave_each_other_s(space):
    await space.nodes(gpus=1)
    for name in ("one", "two"):
        await Approver(space, name).start()
    await space.apply(flavor(), *checked_queue("team", 1, {"one": [], "two": []}))
    job = await space.apply(job_of("job", 1))
    await reserved(space, job)
    workload = await space.workload(job)
    for name in ("one", "two"):
        entry = {
            "name": name,
            "state": "Ready",
            "message": name,
            "lastTransitionTime": true("")["lastTransitionTime"],
        }
        own = {key: workload[key] for key in ("apiVersion", "kind")} | {
            "status": {"admissionChecks": [entry]}
        }
        query = {"fieldManager": name, "force": "true"}
        await space.patch(workload, own, form=Patch.APPLY, subresource="status", query=query)
    await space.running(job, 2)
    assert [each["message"] for each in (await entries(space, job)).values()] == ["one", "two"]


@needs_reference
async def test_the_same_holds_under_the_rules_of_upstream_s_crds():
    theirs = {each["metadata"]["name"]: each for each in (*crds(KINDS), *upstream_crds("kueue", "capacity"))}
    async with installed(crds=list(theirs.values())) as cluster:
        for story in (
            checks.test_a_check_holds_retries_rejects_and_releases_a_job,
            provisioning.test_a_gang_starts_whole_on_a_pool_that_had_no_nodes,
        ):
            async with space_in(cluster) as space:
                await story(space)
