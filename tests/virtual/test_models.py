"""What tests rely on Kubernetes for. `e2e/test_kinds.py` runs the same on the real control plane."""

import asyncio
import json

import pytest

from gangline.kube import ApiError
from gangline.model.resources import NAMESPACE, POD
from tests.builders import GPU, manifest
from tests.kinds.appwrapper.wrapping import config_map, pod
from tests.space import names
from tests.virtual.patches import merged


async def dry_run(space, given):
    placed = merged(given, {"metadata": {"namespace": space.name}})
    return json.loads(await space.api.create(POD, placed, {"dryRun": "All", "fieldValidation": "Strict"}))


async def refusal(request):
    with pytest.raises(ApiError) as error:
        await request
    return error.value.code, str(error.value)


async def test_a_dry_run_shows_what_admission_adds_and_stores_nothing(space):
    limits = [{"type": "Container", "default": {"memory": "1Gi"}}]
    runtime = manifest(
        "node.k8s.io/v1", "RuntimeClass", space.name, handler="a", overhead={"podFixed": {"cpu": 0.25}}
    )
    await space.apply(manifest("v1", "LimitRange", "defaults", {"limits": limits}), runtime)
    given = merged(
        pod(gpus=1, runtimeClassName=space.name), {"metadata": {"name": None, "generateName": "try-"}}
    )
    made = await dry_run(space, given)
    assert made["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "1", "memory": "1Gi", GPU: "1"}
    assert (made["spec"]["overhead"], made["metadata"]["name"][:-5]) == ({"cpu": "250m"}, "try-")
    assert not await space.pods()


async def test_a_wrong_pod_is_refused_with_its_cause(space):
    await space.nodes()
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 10**19, "preference": {}}]}
    for shape, code, words in [
        ({"priorityClassName": "absent"}, 403, "no PriorityClass with name absent was found"),
        ({"runtimeClassName": "absent"}, 403, 'RuntimeClass "absent" not found'),
        ({"serviceAccountName": "absent"}, 403, 'serviceaccount "absent" not found'),
        (
            {"container": {"volumeMounts": [{"name": "absent", "mountPath": "/a"}]}},
            422,
            'spec.containers[0].volumeMounts[0].name: Not found: "absent"',
        ),
        ({"nodeSelecter": {}}, 400, 'unknown field "spec.nodeSelecter"'),
        ({"cpu": "lots"}, 400, "quantities must match"),
        ({"cpu": [1]}, 400, "quantities must match"),
        ({"cpu": "-1"}, 422, "must be greater than or equal to 0"),
        ({"tolerations": "all"}, 400, "spec.tolerations"),
        ({"affinity": {"nodeAffinity": preferred}}, 400, "weight"),
    ]:
        answer = await refusal(dry_run(space, pod(**shape)))
        assert (answer[0], words in answer[1]) == (code, True), answer
    huge = await space.apply(pod(container={"resources": {"limits": {"memory": "7Ei", "cpu": "1e9"}}}))
    await space.status(huge, lambda status: status["said"]["PodScheduled"]["reason"] == "Unschedulable")


async def test_a_resource_quota_counts_pods_until_they_end_and_is_checked_last(space):
    await space.nodes(gpus=8)
    quota = await space.apply(manifest("v1", "ResourceQuota", "few", {"hard": {f"requests.{GPU}": 3}}))
    await space.status(quota, lambda status: status["hard"] == {f"requests.{GPU}": "3"})
    await space.apply(pod("first", gpus=2))
    await space.status(quota, lambda status: status["used"] == {f"requests.{GPU}": "2"})
    amounts = f"requested: requests.{GPU}=2, used: requests.{GPU}=2, limited: requests.{GPU}=3"
    assert await refusal(dry_run(space, pod(gpus=2))) == (
        403,
        f'pods "pod" is forbidden: exceeded quota: few, {amounts}',
    )
    assert (await refusal(dry_run(space, pod(gpus=2, container={"image": ""}))))[0] == 422

    await space.end_pod((await space.running(None, 1))[0])
    await space.status(quota, lambda status: status["used"] == {f"requests.{GPU}": "0"})
    await space.apply(pod("second", gpus=2))
    assert names(await space.pods()) == ["first", "second"]


async def test_a_terminating_namespace_refuses_new_objects_and_waits_for_a_finalizer(space):
    other = await type(space)(space.cluster).open()
    held = merged(config_map("held"), {"metadata": {"finalizers": ["example.com/hold"]}})
    await other.apply(held, config_map("plain"))
    await space.api.request("DELETE", NAMESPACE.path(name=other.name))
    await other.gone(config_map("plain"))
    cause = f"unable to create new content in namespace {other.name} because it is being terminated"
    assert await refusal(other.apply(pod())) == (403, f'pods "pod" is forbidden: {cause}')
    await asyncio.sleep(1)
    assert (await space.api.get(NAMESPACE, "", other.name, dict))["status"]["phase"] == "Terminating"
    await other.patch(held, {"metadata": {"finalizers": None}})
    await space.gone(manifest("v1", "Namespace", other.name))
