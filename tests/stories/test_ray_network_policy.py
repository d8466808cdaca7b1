"""A RayCluster's `networkPolicy`, judged by what its NetworkPolicies let through."""

from gangline.install import LABELS, NAMESPACE
from gangline.model.network_policies import End, NetworkPolicy, blocking
from gangline.model.objects import read
from gangline.model.resources import NETWORK_POLICY
from tests.builders import group, ray_cluster, ray_job, table
from tests.kinds.ray.services import ray_service
from tests.space import names
from tests.stories.serving import serves, with_serve
from tests.virtual.patches import merged

CONTROLLER = End(NAMESPACE, {"kubernetes.io/metadata.name": NAMESPACE}, LABELS)
STRANGER = End("ns", {}, {"app": "stranger"})
FROM_STRANGER = {"ingressRules": [{"from": [{"podSelector": {"matchLabels": STRANGER.labels}}]}]}


async def ends(space, *selectors):
    return [End("ns", {}, (await space.pods(selector=each))[0]["metadata"]["labels"]) for each in selectors]


async def reaches(space, source, target, port):
    policies = [read(each, NetworkPolicy) for each in await space.list(NETWORK_POLICY)]
    return not blocking(policies, source, target, port, "")


async def test_its_pods_reach_each_other_and_only_the_controller_and_the_submitter_its_dashboard(space):
    await space.nodes()
    manifest = merged(ray_job("job", group()), {"spec": {"rayClusterSpec": {"networkPolicy": {}}}})
    await space.running(await space.apply(manifest), 3)
    head, worker, submitter = await ends(
        space, "ray.io/node-type=head", "ray.io/node-type=worker", "job-name"
    )
    allowed = [(worker, head, 6379), (head, worker, 10002), (CONTROLLER, head, 8265), (submitter, head, 8265)]
    refused = [
        (STRANGER, head, 8265),
        (STRANGER, worker, 8080),
        (worker, STRANGER, 80),
        (CONTROLLER, head, 10001),
    ]
    assert [await reaches(space, *each) for each in (*allowed, *refused)] == [True] * 4 + [False] * 4


async def test_the_controller_reaches_a_services_proxy(space):
    with_serve(space)
    await space.nodes(gpus=1)
    await serves(
        space, await space.apply(merged(ray_service(), {"spec": {"rayClusterConfig": {"networkPolicy": {}}}}))
    )
    [head] = await ends(space, "ray.io/node-type=head")
    assert [await reaches(space, each, head, 8000) for each in (CONTROLLER, STRANGER)] == [True, False]


async def test_they_follow_the_spec_and_a_groups_rules_replace_the_workers(space):
    await space.nodes()
    policy = {"mode": "DenyAllIngress", "worker": FROM_STRANGER, "workerGroups": [{"groupName": "closed"}]}
    ray = await space.apply(
        ray_cluster("ray", group("open"), group("closed"), spec={"networkPolicy": policy})
    )
    await space.running(ray, 3)
    assert names(await space.list(NETWORK_POLICY)) == ["ray-head", "ray-workers-closed", "ray-workers-open"]
    opened, closed = await ends(space, "ray.io/group=open", "ray.io/group=closed")

    async def ways():
        await space.cluster.settle()
        return [
            await reaches(space, *pair, 80)
            for pair in ((STRANGER, opened), (STRANGER, closed), (closed, STRANGER))
        ]

    assert await ways() == [True, False, True]
    for each in await space.list(NETWORK_POLICY):
        await space.patch(each, {"spec": {"ingress": [{}]}})
    assert await ways() == [True, False, True]
    await space.patch(ray, {"spec": {"networkPolicy": {"mode": "DenyAllEgress", "worker": None}}})
    assert await ways() == [True, True, False]
    await space.patch(ray, {"spec": {"networkPolicy": None}})
    assert (await ways(), await space.list(NETWORK_POLICY)) == ([True] * 3, [])


@table(
    ("policy", "words"),
    {
        "rules for an open way": (
            {"mode": "DenyAllEgress", "head": FROM_STRANGER},
            "head.ingressRules: would have no",
        ),
        "an unknown group": ({"workerGroups": [{"groupName": "worker"}]}, "did you mean workers?"),
        "a rule that the server refuses": ({"head": {"ingressRules": [{"form": []}]}}, "form"),
    },
)
async def test_no_pod_runs_without_the_protection_that_was_asked_for(space, policy, words):
    await space.nodes()
    ray = await space.apply(ray_cluster("ray", group(), spec={"networkPolicy": policy}))
    await space.status(ray, lambda status: words in status["reason"])
    assert not await space.pods()
