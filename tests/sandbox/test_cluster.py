import json

import pytest

from gangline.kube import ApiError
from gangline.model.resources import CRD, JOB, NAMESPACE, NODE, POD, Resource
from gangline.sandbox import NodeSpec, node_manifests
from tests.space import eventually


async def annotate(space, pod, name, value):
    patch = {"metadata": {"annotations": {f"sandbox.gangline.dev/{name}": value}}}
    await space.api.patch(POD, space.name, pod, patch)


async def test_a_simulated_pod_runs_at_once_and_then_keeps_the_status_it_is_given(space):
    await space.pod("a", {}, initContainers=[{}], node="pretend")
    status = await space.ready("a")
    assert (status["phase"], status["is"]["PodScheduled"]) == ("Running", True)
    assert status["podIP"]

    await space.api.patch(POD, space.name, "a", {"status": {"phase": "Pending"}}, subresource="status")
    await space.pod("later", {}, node="pretend")
    await space.ready("later")
    assert (await space.get(POD, "a"))["status"]["phase"] == "Pending"


async def test_annotations_hold_a_simulated_pod_before_it_starts_and_before_it_goes(space):
    annotations = {"sandbox.gangline.dev/unready": "ErrImagePull", "sandbox.gangline.dev/linger": "true"}
    await space.pod("a", {}, node="pretend", metadata={"annotations": annotations})
    status = await space.status("a", lambda status: status["first"]["state"])
    assert (status["phase"], status["first"]["state"]) == ("Pending", {"waiting": {"reason": "ErrImagePull"}})
    await annotate(space, "a", "unready", None)
    await space.ready("a")

    await space.pod("b", {}, node="pretend")
    await space.ready("b")
    await space.kubectl("delete", "pod", "a", "b", "--wait=false")
    await space.gone(POD, "b")
    assert await space.get(POD, "a")
    await annotate(space, "a", "linger", None)
    await space.gone(POD, "a")


async def test_a_node_added_later_takes_pods_and_loses_them_when_deleted(space):
    await space.pod("a", "sleep 600", node=space.name)
    await space.status("a", lambda status: not status["is"]["PodScheduled"])
    await space.api.create(NODE, node_manifests(NodeSpec(space.name))[0])
    await space.ready("a")
    await space.kubectl("delete", "node", space.name)
    await space.gone(POD, "a", seconds=20)


async def test_a_bare_node_comes_alive_and_a_taint_evicts_its_pods(space):
    labels = {"kubernetes.io/hostname": space.name}
    await space.api.create(NODE, {"metadata": {"name": space.name, "labels": labels}})
    await space.pod("a", "sleep 600", node=space.name)
    await space.ready("a")
    await space.kubectl("taint", "node", space.name, "broken:NoExecute")
    await space.gone(POD, "a")


async def test_a_job_runs_to_completion(space):
    pod = {"restartPolicy": "Never", "nodeSelector": {"kubernetes.io/hostname": "real"}}
    pod["containers"] = [{"name": "c", "image": "unused", "command": ["true"]}]
    await space.create(JOB, "j", spec={"template": {"spec": pod}})
    assert "condition met" in await space.kubectl("wait", "--for=condition=Complete", "job/j")


async def test_pod_security_is_enforced(space):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    await space.api.patch(NAMESPACE, "", space.name, {"metadata": {"labels": labels}})
    await space.kubectl("get", "namespace", space.name)
    with pytest.raises(ApiError, match="violates PodSecurity"):
        await space.pod("a", "true")


async def test_the_children_of_a_new_kind_are_collected_promptly(space):
    thing = Resource("example.com", "v1", "Thing", "things")
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    names = {"kind": thing.kind, "plural": thing.plural}
    spec = {"group": thing.group, "scope": "Namespaced", "names": names, "versions": [version]}
    await space.api.create(CRD, {"metadata": {"name": str(thing)}, "spec": spec})
    await eventually(lambda: space.api.served(thing.api_version))
    uid = (await space.create(thing, "owner"))["metadata"]["uid"]
    owner = {"apiVersion": thing.api_version, "kind": thing.kind, "name": "owner", "uid": uid}
    await space.pod("child", {}, node="pretend", metadata={"ownerReferences": [owner]})
    await space.api.delete(thing, space.name, "owner", uid)
    await space.gone(POD, "child", seconds=15)


async def test_a_pods_token_is_its_own_and_grants_nothing_more(space):
    script = """
import json, os, ssl, urllib.request as web, urllib.error
folder = "/var/run/secrets/kubernetes.io/serviceaccount/"
tls = ssl.create_default_context(cafile=folder + "ca.crt")
headers = {"Authorization": "Bearer " + open(folder + "token").read()}
for host in "kubernetes.default", os.environ["KUBERNETES_SERVICE_HOST"]:
    url = f"https://{host}:{os.environ['KUBERNETES_SERVICE_PORT_HTTPS']}/api/v1/nodes"
    try:
        web.urlopen(web.Request(url, headers=headers), context=tls)
    except urllib.error.HTTPError as error:
        print(json.dumps(json.load(error)))
"""
    by_name, by_address = map(json.loads, await space.output({"command": ["python", "-c", script]}))
    assert by_name == by_address
    assert f'"system:serviceaccount:{space.name}:default" cannot list' in by_name["message"]
