"""Stands in for a cloud's autoscaler: it reads ProvisioningRequests, and adds simulated nodes for them."""

from gangline.client.installing import install_crds
from gangline.model.resources import POD_TEMPLATE
from gangline.queues.provisioning import REQUEST
from tests.builders import GPU, KUEUE, manifest
from tests.kinds.appwrapper.wrapping import small_crd
from tests.space import eventually
from tests.stories.checks import check, true

ATOMIC = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
GKE = "queued-provisioning.gke.io"
GKE_TAINT = {"key": "cloud.google.com/gke-queued", "value": "true", "effect": "NoSchedule"}


def provisioning(name="nodes", class_name=ATOMIC, **spec):
    """A check and its config."""
    config = manifest(
        f"{KUEUE}/v1beta2", "ProvisioningRequestConfig", name, {"provisioningClassName": class_name, **spec}
    )
    return [config, check(name, f"{KUEUE}/provisioning-request", config)]


class Autoscaler:
    def __init__(self, space):
        self.space = space

    async def install(self):
        crd = small_crd(REQUEST.group, REQUEST.version, REQUEST.kind)
        crd["spec"]["versions"][0]["subresources"] = {"status": {}}
        if server := getattr(self.space.cluster, "server", None):
            server.catalog.install(crd)
        elif not await self.space.api.served(REQUEST.api_version):
            await install_crds(self.space.api, [crd])
        return self

    async def request_of(self, job, attempt=1, seconds=60):
        async def made():
            [found] = await self.space.list(REQUEST, f"gangline.dev/job-uid={job['metadata']['uid']}") or [
                None
            ]
            return found and found["metadata"]["name"].endswith(f"-{attempt}") and found

        return await eventually(made, seconds)

    async def pods_of(self, request):
        """The spec and the count of each pod set. A template that is missing fails the test."""
        sets = ((each["podTemplateRef"]["name"], each["count"]) for each in request["spec"]["podSets"])
        return [
            ((await self.space.api.get(POD_TEMPLATE, self.space.name, name, dict))["template"]["spec"], count)
            for name, count in sets
        ]

    async def say(self, request, *conditions, details=None):
        status = {"conditions": [true("Accepted"), *conditions], "provisioningClassDetails": details}
        await self.space.patch(request, {"status": status}, subresource="status")

    async def add_nodes(self, request, most=None):
        """One for each pod, just large enough and with the labels that it selects."""
        added, for_gke = [], request["spec"]["provisioningClassName"] == GKE
        own = {"autoscaling.gke.io/provisioning-request": self._resize(request)} if for_gke else {}
        for spec, count in await self.pods_of(request):
            gpus = sum(int(each["resources"]["requests"].get(GPU, 0)) for each in spec["containers"])
            labels = spec.get("nodeSelector", {}) | own
            added += await self.space.nodes(
                most or count, "new", gpus=gpus, labels=labels, taints=[GKE_TAINT] * for_gke
            )
        return added

    async def provision(self, request):
        """GKE adds all the nodes first. The open autoscaler only asks for them, so the test adds those."""
        if request["spec"]["provisioningClassName"] != GKE:
            return await self.say(request, true("Provisioned"))
        if len(request["spec"]["podSets"]) > 1:
            return await self.say(request, true("Failed", "Only one pod set is allowed."))
        added = await self.add_nodes(request)
        await self.say(request, true("Provisioned"), details={"ResizeRequestName": self._resize(request)})
        return added

    def _resize(self, request):
        return f"resize-{request['metadata']['uid'][-8:]}"
