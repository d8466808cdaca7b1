"""Dynamic resource allocation: the devices that nodes publish, and the claims on them."""

import re
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import force_setattr

from gangline.model.objects import Stored, Wire
from gangline.model.pod_specs import NodeSelector
from gangline.model.quantities import Quantity, amount
from gangline.model.resources import Resource
from gangline.model.sharing import shared

_GROUP = "resource.k8s.io"
SLICE = Resource(_GROUP, "v1", "ResourceSlice", "resourceslices", namespaced=False)
DEVICE_CLASS = Resource(_GROUP, "v1", "DeviceClass", "deviceclasses", namespaced=False)
DEVICE_CLAIM = Resource(_GROUP, "v1", "ResourceClaim", "resourceclaims")
CLAIM_TEMPLATE = Resource(_GROUP, "v1", "ResourceClaimTemplate", "resourceclaimtemplates")

NAME_IN_POD = "resource.kubernetes.io/pod-claim-name"
USUAL_CLASSES = {"gpu.nvidia.com": "nvidia.com/gpu"}
UNIQUE = re.compile("uuid|pciBusID|serial", re.IGNORECASE)
"""The attributes that differ for every device. Without them, a cluster has few sorts of device."""


class Device(Struct, frozen=True, cache_hash=True):
    """A sort of device."""

    attribute_values: tuple[tuple[str, object], ...]
    capacities: tuple[tuple[str, float], ...]


def version_number(version: str) -> float:
    major, minor, patch = map(int, re.findall(r"\d+", version)[:3])
    return float((major * 10**5 + minor) * 10**5 + patch)


class _Capacity(Wire, frozen=True):
    value: Quantity = 0


class _Published(Wire, frozen=True):
    attributes: Mapping[str, Mapping[str, str | int | bool]] = {}
    capacity: Mapping[str, _Capacity] = {}

    def sort(self) -> Device:
        values = (
            (name, version_number(str(value)) if kind == "version" else value)
            for name, typed in sorted(self.attributes.items())
            for kind, value in typed.items()
            if not UNIQUE.search(name)
        )
        capacities = ((name, float(amount(name, each.value))) for name, each in sorted(self.capacity.items()))
        return shared(Device(tuple(values), tuple(capacities)))


class _Pool(Wire, frozen=True):
    name: str = ""
    generation: int = 0


class _SliceSpec(Wire, frozen=True):
    driver: str = ""
    pool: _Pool = _Pool()
    node_name: str = ""
    """Empty if its devices are not of one node."""
    devices: tuple[_Published, ...] = ()
    sorts: tuple[Device, ...] = ()
    """Takes the place of `devices`, in a tenth of the memory."""

    def __post_init__(self) -> None:
        force_setattr(self, "sorts", shared(tuple(each.sort() for each in self.devices)))
        force_setattr(self, "devices", ())


class Slice(Stored, frozen=True):
    spec: _SliceSpec = _SliceSpec()


class _Expression(Wire, frozen=True):
    expression: str = ""


class _Selector(Wire, frozen=True):
    cel: _Expression = _Expression()


class Selection(Wire, frozen=True):
    selectors: tuple[_Selector, ...] = ()

    @property
    def expressions(self) -> tuple[str, ...]:
        return tuple(each.cel.expression for each in self.selectors)


class DeviceClass(Stored, frozen=True):
    spec: Selection = Selection()


class Exactly(Selection, frozen=True):
    name: str = ""
    device_class_name: str = ""
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False


class _Request(Wire, frozen=True):
    name: str = ""
    exactly: Exactly | None = None
    first_available: tuple[Exactly, ...] = ()

    @property
    def alternatives(self) -> tuple[Exactly, ...]:
        return (self.exactly,) if self.exactly else self.first_available


class _Constraint(Wire, frozen=True):
    match_attribute: str = ""


class _Requests(Wire, frozen=True):
    requests: tuple[_Request, ...] = ()
    constraints: tuple[_Constraint, ...] = ()


class DeviceClaimSpec(Wire, frozen=True):
    devices: _Requests = _Requests()


class _Result(Wire, frozen=True):
    request: str = ""
    admin_access: bool = False


class _Results(Wire, frozen=True):
    results: tuple[_Result, ...] = ()


class _Allocation(Wire, frozen=True):
    devices: _Results = _Results()
    node_selector: NodeSelector = NodeSelector()


class _Consumer(Wire, frozen=True):
    name: str = ""
    uid: str = ""


class _ClaimStatus(Wire, frozen=True):
    allocation: _Allocation = _Allocation()
    reserved_for: tuple[_Consumer, ...] = ()


class DeviceClaim(Stored, frozen=True):
    spec: DeviceClaimSpec = DeviceClaimSpec()
    status: _ClaimStatus = _ClaimStatus()

    @property
    def node(self) -> str:
        """Where it has been allocated, if that is on one node."""
        terms = self.status.allocation.node_selector.node_selector_terms
        return next((name for term in terms for each in term.match_fields for name in each.values), "")

    def allocated_classes(self) -> list[str]:
        """The class of each device that it has taken from others."""
        classes = {
            f"{request.name}/{each.name}".rstrip("/"): each.device_class_name
            for request in self.spec.devices.requests
            for each in request.alternatives
        }
        results = self.status.allocation.devices.results
        return [classes.get(each.request, "") for each in results if not each.admin_access]


class _TemplateSpec(Wire, frozen=True):
    spec: DeviceClaimSpec = DeviceClaimSpec()


class ClaimTemplate(Stored, frozen=True):
    spec: _TemplateSpec = _TemplateSpec()
