"""The parts of a real cluster that workloads and their controller count on."""

import json

import pytest

from gangline.kube import ApiError
from gangline.model.resources import CONFIG_MAP, POD, SERVICE, Resource
from tests.space import eventually

ADMISSION = "admissionregistration.k8s.io"
POLICY = Resource(ADMISSION, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
BINDING = Resource(ADMISSION, "v1", f"{POLICY.kind}Binding", "validatingadmissionpolicybindings", False)
QUOTA = Resource("", "v1", "ResourceQuota", "resourcequotas")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
async def test_a_built_in_controller_brings_up_its_replicas(space, kind):
    pod = {"nodeSelector": {"kubernetes.io/hostname": "real"}}
    pod["containers"] = [{"name": "c", "image": "unused", "command": ["sleep", "600"]}]
    template = {"metadata": {"labels": {"app": "a"}}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": template}
    await space.create(Resource("apps", "v1", kind, f"{kind.lower()}s"), "a", spec=spec)
    assert "condition met" in await space.kubectl(
        "wait", "--for=jsonpath={.status.readyReplicas}=2", f"{kind}/a"
    )
    await space.kubectl("delete", kind, "a")


async def test_a_resource_quota_refuses_the_pod_that_would_exceed_it(space):
    await space.create(QUOTA, "q", spec={"hard": {"pods": "1"}})
    await space.kubectl("wait", "--for=jsonpath={.status.used.pods}=0", "quota/q")
    await space.pod("a", {}, node="pretend")
    with pytest.raises(ApiError, match="exceeded quota"):
        await space.pod("b", {}, node="pretend")


async def test_an_admission_policy_is_enforced(space):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    check = {"expression": f"object.metadata.name != '{space.name}'", "message": "not that name"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    binding = {"policyName": space.name, "validationActions": ["Deny"]}
    await space.api.create(POLICY, {"metadata": {"name": space.name}, "spec": policy})
    await space.api.create(BINDING, {"metadata": {"name": space.name}, "spec": binding})

    async def refused():
        return "not that name" in await space.kubectl("create", "configmap", space.name, "--dry-run=server")

    await eventually(refused)


async def test_a_client_in_a_pod_connects_as_its_service_account_with_the_rights_of_its_role(space):
    await space.create(CONFIG_MAP, "note", data={"text": "hello"})
    await space.kubectl("create", "serviceaccount", "reader")
    await space.kubectl("create", "role", "reader", "--verb=get", "--resource=configmaps")
    await space.kubectl(
        "create", "rolebinding", "r", "--role=reader", f"--serviceaccount={space.name}:reader"
    )
    script = """
import asyncio
from gangline.kube import ApiError, connect
from gangline.model.resources import CONFIG_MAP, SECRET

async def main():
    async with connect() as api:
        print((await api.get(CONFIG_MAP, api.namespace, "note", dict))["data"]["text"])
        try:
            await api.get(SECRET, api.namespace, "note", dict)
        except ApiError as error:
            print(error.code)

asyncio.run(main())
"""
    container = {"command": ["python", "-c", script]}
    assert await space.output(container, serviceAccountName="reader") == ["hello", "403"]


async def test_a_gated_pod_sees_the_annotations_and_labels_that_it_was_given_at_the_gate(space):
    items = [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]
    source = {"fieldRef": {"fieldPath": "metadata.annotations['example.com/zone']"}}
    container = {
        "sh": "echo $ZONE; cat /info/labels",
        "env": [{"name": "ZONE", "valueFrom": source}],
        "volumeMounts": [{"name": "info", "mountPath": "/info"}],
    }
    volumes = [{"name": "info", "downwardAPI": {"items": items}}]
    await space.pod("a", container, volumes=volumes, schedulingGates=[{"name": "example.com/gate"}])
    metadata = {"annotations": {"example.com/zone": "east"}, "labels": {"team": "red"}}
    await space.api.patch(POD, space.name, "a", {"metadata": metadata, "spec": {"schedulingGates": None}})
    await space.ended("a")
    assert await space.kubectl("logs", "a") == 'east\nteam="red"'


async def test_the_service_proxy_reaches_a_ready_pod(space):
    server = {
        "sh": "echo 7 > n; exec python -m http.server 80",
        "workingDir": "/site",
        "readinessProbe": {"tcpSocket": {"port": 80}},
    }
    await space.create(SERVICE, "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]})
    await space.pod("web", server, metadata={"labels": {"app": "web"}})
    await space.kubectl("wait", "--for=jsonpath={.subsets[0].addresses[0].ip}", "endpoints/web")
    assert json.loads(await space.api.request("GET", SERVICE.path(space.name, "web:80", "proxy/n"))) == 7
