"""MCAD's quota trees."""

import pytest
import yaml

from gangline.install import crds as crds_of
from gangline.kinds import KINDS
from tests.builders import GPU, REFERENCE, flavor, manifest, needs_reference, queue, table, upstream_crds
from tests.kinds.appwrapper.wrapping import deployment, newer, older, state


def subtree(name, parent="", tree="quota_context", hard=(), **gpus):
    children = [
        {"name": each, "quotas": {"hardLimit": each in hard, "requests": {GPU: str(quota)}}}
        for each, quota in gpus.items()
    ]
    spec = {"parent": parent, "children": children}
    return manifest("quota.codeflare.dev/v1alpha1", "QuotaSubtree", name, spec, {"tree": tree})


def wrapper(name, leaf, gpus, priority=0):
    labels = {"quota_context": leaf} if leaf else {}
    return older(name, deployment(name, gpus=gpus), spec={"priority": priority}, labels=labels)


async def runs(space, *arguments, **options):
    job = await space.apply(wrapper(*arguments, **options))
    await space.running(job, 1)
    return job


async def planted(space, root=8, **options):
    await space.nodes(4, gpus=8)
    await space.apply(subtree("top", root=root))
    return await space.apply(subtree("teams", "root", **({"gold": 4, "silver": 4} | options)))


async def test_a_leaf_borrows_and_its_owner_reclaims_whatever_the_priorities(space):
    teams = await planted(space)
    borrower = await runs(space, "borrower", "silver", 6, priority=100)
    status = await space.status(teams, lambda status: status["totalAllocation"]["allocated"]["requests"])
    assert [each["allocated"]["requests"] for each in status["children"]] == [{}, {GPU: "6"}]
    await runs(space, "owner", "gold", 4)
    await space.waits(borrower, "Needs more quota than ClusterQueue quota-context.silver has free")


async def test_a_parent_s_quota_is_the_total_of_its_subtree(space):
    await planted(space, root=6)
    await runs(space, "a", "gold", 4)
    await space.waits(await space.apply(wrapper("b", "silver", 4)), "which has 2 left")


async def test_what_a_parent_has_beyond_its_children_is_lent_to_them(space):
    await planted(space, root=16, gold=1, silver=1)
    await runs(space, "a", "gold", 8)
    await runs(space, "b", "gold", 8)
    await space.waits(await space.apply(wrapper("c", "gold", 1)), "Needs more quota")


async def test_a_hard_limit_holds_for_its_subtree_which_still_lends(space):
    await planted(space, hard=["gold"])
    await space.apply(subtree("gold", "gold", red=1, blue=1))
    assert (await space.waits(await space.apply(wrapper("a", "red", 5)), "allows at most 4")).hopeless
    await runs(space, "b", "silver", 8)
    await runs(space, "c", "red", 4)


async def test_what_runs_in_a_leaf_that_is_removed_still_counts_above_it(space):
    teams = await planted(space)
    await runs(space, "old", "gold", 8)
    await space.patch(teams, {"spec": subtree("teams", "root", platinum=0, silver=0)["spec"]})
    await space.waits(await space.apply(wrapper("new", "platinum", 8)), "which has 0 left")


async def test_a_higher_priority_evicts_a_lower_one_of_its_own_leaf(space):
    await planted(space, hard=["gold"])
    low = await runs(space, "low", "gold", 4, priority=1)
    await runs(space, "high", "gold", 4, priority=2)
    await space.waits(low, "Preempted for a job of priority 2")


@table(
    "leaf, words",
    {
        "unknown": ("glod", "has no leaf glod; did you mean gold?"),
        "inner": ("root", "has no leaf root"),
        "none": (None, "It needs the label quota_context"),
    },
)
async def test_a_wrapper_with_no_leaf_waits_and_says_so(space, leaf, words):
    await planted(space)
    assert (await space.waits(await space.apply(wrapper("job", leaf, 1)), words)).hopeless


async def test_a_missing_label_means_default_but_only_for_mcad_s_wrappers_and_a_queue_label_comes_first(
    space,
):
    await planted(space, default=0)
    await space.apply(flavor(), *queue("team", 1))
    queued = wrapper("queued", "gold", 1)
    queued["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "team"
    jobs = [await space.apply(each) for each in (wrapper("old", None, 1), newer("new", deployment()), queued)]
    for each in jobs:
        await space.running(each, 1)
    assert [(await space.record(each)).grant.queue for each in jobs] == ["quota-context.default", "", "team"]


@table(
    "wrong, words",
    {
        "an unknown parent": (subtree("more", "nobody", x=1), "x has the parent nobody"),
        "a node twice": (subtree("more", "root", gold=1), "the node gold is given twice"),
        "a second root": (subtree("more", other=1), "other and root both have no parent"),
        "a cycle": (subtree("more", "x", x=1), "x is among its own ancestors"),
        "a quantity": (subtree("more", "root", x="lots"), "the quota of x is wrong"),
    },
)
async def test_a_wrong_tree_admits_nothing_and_stops_nothing(space, wrong, words):
    await planted(space)
    running = await runs(space, "running", "gold", 1)
    await space.status(await space.apply(wrong), lambda status: words in status["said"]["Active"]["message"])
    waiting = await space.apply(wrapper("job", "gold", 1))
    await space.waits(waiting, words)
    await space.delete(wrong)
    await space.running(waiting, 1)
    assert (await space.record(running)).attempt.number == 1


@needs_reference
class TestMcadsOwnSample:
    @pytest.fixture(params=["ours", "upstream's"])
    def crds(self, request):
        return [*crds_of(KINDS), *(upstream_crds("capacity") if request.param != "ours" else ())]

    async def test_its_first_tree_is_charged_and_its_second_is_refused(self, space):
        await space.nodes()
        trees, [job] = (
            list(filter(None, yaml.safe_load_all((REFERENCE / "next/capacity" / name).read_text())))
            for name in ("mcad-install-quota-subtree.yaml", "mcad-quota-forest-04-install.yaml")
        )
        await space.apply(*trees)
        job["spec"]["resources"]["GenericItems"][0]["generictemplate"]["metadata"].pop("namespace")
        job = await space.apply(job)
        status = await space.status(job, state("Running"))
        assert (await space.record(job)).grant.queue == "quota-context.gold"
        assert "quota trees that are not served: quota_service" in str(status)
        await space.status(
            trees[1], lambda status: "only one quota tree" in status["totalAllocation"]["path"]
        )
        await space.cluster.falls_quiet()
