"""Wrappers of other projects' kinds, in an install with a changed list. The tests play their controllers."""

import pytest

from gangline.kinds.appwrapper import MOST_KINDS, WRAPPABLE
from tests.builders import GPU, KUEUE, flavor, manifest, queue, template
from tests.kinds.appwrapper.wrapping import (
    config_map,
    deployment,
    job_set,
    newer,
    older,
    phase,
    small_crd,
    state,
    tracked,
)
from tests.space import eventually
from tests.stories.predecessors import owned_by

FORBIDDEN = ["StatefulSet"]
ALLOWED = [
    "example.com/v1/Widget",
    "example.com/v1/Realm",
    *(f"example.com/v1/Spare{n}" for n in range(MOST_KINDS - len(WRAPPABLE) - 1)),
]
FLAGS = [*(f"--allow-kind={each}" for each in ALLOWED), *(f"--forbid-kind={each}" for each in FORBIDDEN)]
FLAGS += ["--kinds=AppWrapper,Job,Pod,RayCluster"]


OTHER_CRDS = [
    small_crd("example.com", "v1", "Widget"),
    small_crd("example.com", "v1", "Realm", "Cluster"),
]

pytestmark = pytest.mark.flags(*FLAGS)


@pytest.fixture
def crds(crds):
    return [*crds, *OTHER_CRDS]


def widget(name="widget", **spec):
    return manifest("example.com/v1", "Widget", name, spec)


async def made(space, item):
    async def exists():
        return await space.get(item)

    return await eventually(exists)


def owned(owner, api_version, kind, name, body):
    metadata = body.get("metadata", {}) | {"name": name}
    return owned_by(
        owner, {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": body["spec"]}
    )


def said(name):
    return {"status": {"conditions": [{"type": name, "status": "True"}]}}


async def test_a_job_sets_jobs_run_under_the_wrappers_grant(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 4))
    item = job_set(replicas=2, pods=2, gpus=1, queue="team")
    item["spec"]["replicatedJobs"][0]["template"]["metadata"] = {"labels": {f"{KUEUE}/queue-name": "team"}}
    wrapper = await space.apply(newer("set", item, queue="team"))
    stored = await made(space, item)
    assert (await space.record(wrapper)).held()[GPU] == 4
    for index in range(2):
        body = stored["spec"]["replicatedJobs"][0]["template"]
        await space.apply(owned(stored, "batch/v1", "Job", f"workers-{index}", body))
    for each in await space.running(wrapper, 4):
        await space.end_pod(each)
    await space.patch(stored, said("Completed"), subresource="status")
    await space.status(wrapper, phase("Succeeded"))


async def test_pods_beyond_those_declared_wait_at_the_gate(space):
    await space.nodes(gpus=8)
    item = widget(pools=[{"pod": template(gpus=1)}])
    declared = {"template": item, "podSets": [{"path": "template.spec.pools[0].pod", "replicas": 2}]}
    wrapper = await space.apply(newer("greedy", declared))
    stored = await made(space, item)
    pods = [owned(stored, "v1", "Pod", f"pod-{n}", stored["spec"]["pools"][0]["pod"]) for n in range(3)]
    await space.apply(*pods[:2])
    await space.running(wrapper, 2)
    await space.apply(pods[2])
    await space.status(wrapper, lambda status: status["is"]["PodsReady"])
    assert (await space.get(pods[2]))["spec"]["schedulingGates"]

    await space.delete(pods[2])
    for each in pods[:2]:
        await space.end_pod(each)
    await space.status(wrapper, phase("Succeeded"))


async def test_custom_pod_resources_give_the_count_and_the_template_gives_the_size(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 3))
    item = tracked(widget(pod=template(gpus=2)), custompodresources=[{"replicas": 2, "requests": {GPU: 1}}])
    await space.waits(await space.apply(older("modest", item, queue="team")), f"4 {GPU}")


async def test_a_kind_without_templates_holds_what_it_declares_until_it_is_done_whatever_its_status(space):
    await space.nodes(gpus=8)
    await space.apply(flavor(), *queue("team", 2))
    item = tracked(widget(size="large"), "Done", custompodresources=[{"replicas": 2, "requests": {GPU: 1}}])
    wrapper = await space.apply(older("opaque", item, queue="team"))
    await made(space, widget())
    following = await space.apply(older("next", deployment(gpus=1), queue="team"))
    await space.waits(following, "quota")
    for status in ("text", [1], {"conditions": "Done"}, {"conditions": [None, 3, {"type": "Done"}]}):
        await space.patch(widget(), [{"op": "add", "path": "/status", "value": status}])
        assert (await space.status(wrapper, state("Running")))["message"] == "Widget widget: not done."
    await space.patch(widget(), said("Done"))
    await space.status(wrapper, state("Completed"))
    await space.running(following, 1)


@pytest.mark.parametrize(
    ("item", "words"),
    [
        (widget(pod=template()), "spec.pod: say how many pods are made from this template"),
        (manifest("example.com/v1", "Realm", "all"), "does not serve example.com/v1 Realm in namespaces"),
        (deployment(kind="StatefulSet"), "StatefulSet is not an allowed"),
    ],
    ids=["undeclared", "cluster-scoped", "forbidden"],
)
async def test_what_the_list_or_the_declaration_does_not_cover_fails(space, item, words):
    status = await space.status(await space.apply(older("bad", item)), state("Failed"))
    assert words in status["message"]


async def test_the_largest_wrapper_runs(space):
    wrapper = await space.apply(older("large", *(tracked(config_map(f"map-{n}")) for n in range(128))))
    assert (await space.status(wrapper, state("Completed")))["message"].count("counts as done") == 128
