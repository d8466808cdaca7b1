"""The types of object that the server has: Kubernetes' own, and those of the installed CRDs."""

from functools import cache

from msgspec import Struct

from gangline.model import devices, resources
from gangline.model.resources import Resource
from tests.virtual.schemas import built_in

AUTOSCALER = Resource("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
CLUSTER_ROLE = Resource(resources.ROLE.group, "v1", "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_ROLE_BINDING = Resource(
    resources.ROLE.group, "v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False
)

_BUILT_IN = (
    *(each for each in vars(resources).values() if isinstance(each, Resource) and each != resources.CRD),
    *(AUTOSCALER, CLUSTER_ROLE, CLUSTER_ROLE_BINDING),
    *(devices.SLICE, devices.DEVICE_CLASS, devices.DEVICE_CLAIM, devices.CLAIM_TEMPLATE),
)


class Served(Struct):
    """One version of one type."""

    resource: Resource
    schema: dict
    has_status: bool
    """Whether its status is a subresource."""
    custom: bool = False
    scale: dict | None = None


@cache
def _built_in(resource):
    model = "CoreV1Event" if resource == resources.EVENT else resource.version.title() + resource.kind
    schema = built_in({"V1ResourceClaim": "ResourceV1ResourceClaim"}.get(model, model))
    return Served(resource, schema, "status" in schema["properties"])


class Catalog:
    def __init__(self):
        self._served = {(each.api_version, each.plural): _built_in(each) for each in _BUILT_IN}

    def install(self, crd):
        """In place of any CRD of that name."""
        spec, names = crd["spec"], crd["spec"]["names"]
        self.remove(crd["metadata"]["name"])
        common = {
            "apiVersion": built_in("str"),
            "kind": built_in("str"),
            "metadata": built_in("V1ObjectMeta"),
        }
        for version in (each for each in spec["versions"] if each["served"]):
            namespaced = spec["scope"] == "Namespaced"
            resource = Resource(spec["group"], version["name"], names["kind"], names["plural"], namespaced)
            schema, parts = version["schema"]["openAPIV3Schema"], version.get("subresources") or {}
            schema = schema | {"properties": schema.get("properties", {}) | common}
            served = Served(resource, schema, "status" in parts, True, parts.get("scale"))
            self._served[resource.api_version, resource.plural] = served

    def remove(self, name):
        self._served = {key: each for key, each in self._served.items() if str(each.resource) != name}

    def get(self, api_version, plural):
        return self._served.get((api_version, plural))

    def resources(self, api_version):
        return [each.resource for (version, _), each in self._served.items() if version == api_version]

    def resource(self, api_version, kind):
        return next((each for each in self.resources(api_version) if each.kind == kind), None)
