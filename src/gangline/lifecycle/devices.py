"""What a pod's ResourceClaims come to: devices to charge, and the nodes that have them."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field

from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.lifecycle.world import World
from gangline.model import devices
from gangline.model.device_selectors import NotEvaluated
from gangline.model.devices import ClaimTemplate, DeviceClaim, DeviceClaimSpec, Exactly
from gangline.model.inventory import Inventory
from gangline.model.pods import PodClaim, PodSpec
from gangline.model.quantities import claimed, largest

_MOST_IN_A_CLAIM = 32


class DeviceDemand(Struct):
    requests: Counter[str] = field(default_factory=Counter)
    nodes: set[str] | None = None
    """Given if some nodes' devices are of the class, and yet will not do."""
    placed: bool = True
    """False if Gangline cannot count them on nodes, and grants only quota."""
    doubt: str = ""
    """Why kube-scheduler must choose the node, as a clause."""
    missing: str = ""


def demand_of(pod: PodSpec, spec: PodSetSpec, world: World) -> DeviceDemand:
    demand = DeviceDemand()
    for reference in pod.resource_claims:
        if (claim := _claim(reference, spec, world)) is None:
            name = reference.resource_claim_name
            demand.missing = (
                f"ResourceClaim {name}"
                if name
                else f"ResourceClaimTemplate {reference.resource_claim_template_name}"
            )
            continue
        if shared := reference.resource_claim_name:
            demand.doubt = f"other pods may share the claim {shared}"
        elif claim.devices.constraints:
            demand.doubt = "its claim has constraints"
        for request in claim.devices.requests:
            if len(request.alternatives) > 1:
                demand.doubt = f"its request {request.name} has alternatives"
            costs = (
                dict(_cost(each, world.inventory(), bool(shared), demand)) for each in request.alternatives
            )
            demand.requests.update(largest(costs))
    return demand


def _claim(reference: PodClaim, spec: PodSetSpec, world: World) -> DeviceClaimSpec | None:
    """A real pod's own claim comes before its template, which may since have been replaced."""
    namespace = spec.pods.namespace
    if reference.resource_claim_name:
        named = world.get(devices.DEVICE_CLAIM, namespace, reference.resource_claim_name, DeviceClaim)
        return (
            named.spec
            if named
            else spec.own_device_claims.get((devices.DEVICE_CLAIM, reference.resource_claim_name))
        )
    for each in world.under(devices.DEVICE_CLAIM, spec.like.metadata.uid, DeviceClaim) if spec.like else ():
        if each.metadata.annotations.get(devices.NAME_IN_POD) == reference.name:
            return each.spec
    name = reference.resource_claim_template_name
    template = world.get(devices.CLAIM_TEMPLATE, namespace, name, ClaimTemplate)
    return template.spec.spec if template else spec.own_device_claims.get((devices.CLAIM_TEMPLATE, name))


def _cost(
    request: Exactly, inventory: Inventory, shared: bool, demand: DeviceDemand
) -> Iterator[tuple[str, int]]:
    """The most that the request can take. What it shows of nodes is added to `demand`."""
    name = request.device_class_name
    if name not in inventory.resources or request.admin_access:
        demand.doubt = f"its devices of class {name} are not counted"
        return
    of_class, count = Counter[str](), request.count
    try:
        of_class = inventory.by_node(name)
        if "" in of_class:
            raise NotEvaluated(f"some devices of class {name} are of no one node")
    except NotEvaluated as error:
        demand.placed, demand.doubt = False, str(error)
    if request.allocation_mode == "All":
        count, demand.doubt = max(of_class.values(), default=_MOST_IN_A_CLAIM), "it asks for all devices"
    if shared or not demand.placed:  # Then the claim itself is counted on its node, once it has one.
        demand.placed = False
        yield inventory.resources[name], count
        return
    yield claimed(name, inventory.resources[name]), count
    try:
        matching = inventory.by_node(name, request.expressions) if request.expressions else of_class
    except NotEvaluated as error:
        demand.doubt = f"its selector {error}"
        return
    if matching != of_class and not demand.doubt:
        enough = {node for node, has in matching.items() if has >= count}
        demand.nodes = enough if demand.nodes is None else demand.nodes & enough
        if any(matching[node] != of_class[node] for node in enough):
            demand.doubt = "its selector takes only some of a node's devices"
