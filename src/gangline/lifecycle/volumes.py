"""Where a job's volumes let its pods run."""

from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle.active_pods import users_of
from gangline.lifecycle.pod_sets import PodSetSpec, ResolvedPodSet
from gangline.lifecycle.world import World
from gangline.model import resources
from gangline.model.errors import suggestion
from gangline.model.objects import read
from gangline.model.pod_specs import ClaimSpec, SchedulingSpec
from gangline.model.selectors import Operator, Requirement, Selector
from gangline.model.volumes import Claim, PersistentVolume, StorageClass
from gangline.scheduling import ALL_NODES, NODE_NAME, OTHER_NODES, TopologyRequest

_HOSTNAME = "kubernetes.io/hostname"
_MOST_ALTERNATIVES = 256


class _Mount(Struct, frozen=True):
    """What one volume demands of the pods that mount it."""

    claim: str = ""
    """Empty if each pod has one of its own."""
    nodes: tuple[Selector, ...] | None = ((),)
    """One of these must hold. None if only kube-scheduler can tell."""
    one_node: bool = False
    one_pod: bool = False
    zone: str = ""
    """The label whose value the first pod decides for all, by having the volume provisioned there."""
    unusable: tuple[str, str] | None = None


def with_volumes(pod_sets: Mapping[str, ResolvedPodSet], world: World) -> dict[str, ResolvedPodSet]:
    mounts = {key: list(_mounts(each.spec, world)) for key, each in pod_sets.items() if each.spec.count}
    users, shared = Counter[str](), dict[str, _Mount]()
    for key, mount in ((key, mount) for key, each in mounts.items() for mount in each if mount.claim):
        users[mount.claim] += pod_sets[key].spec.count
        shared[mount.claim] = mount
    result = {key: _narrowed(each, mounts.get(key, []), users) for key, each in pod_sets.items()}
    # Those that must share a node come last, since that is narrower than any zone.
    for mount in sorted(shared.values(), key=lambda each: each.one_node):
        if users[mount.claim] > 1 and (label := _HOSTNAME if mount.one_node else mount.zone):
            sharing = [key for key, each in mounts.items() if mount in each]
            result |= _together(result, sharing, TopologyRequest(label), f"claim {mount.claim}")
    return result


def _narrowed(pod_set: ResolvedPodSet, mounts: list[_Mount], users: Counter[str]) -> ResolvedPodSet:
    if not mounts:
        return pod_set
    shape, pinned, unusable = pod_set.demand.shape, pod_set.pinned, None
    any_of, apart = shape.constraints.any_of, shape.pod_info.anti_affinity
    for mount in mounts:
        own = ((),) if any_of is None else any_of
        if mount.nodes is None or len(own) * len(mount.nodes) > _MOST_ALTERNATIVES:
            pinned = False
        elif mount.nodes != ((),):
            any_of = tuple(one + other for one in own for other in mount.nodes)
        if mount.claim and mount.one_node:
            reach = ALL_NODES if mount.one_pod else OTHER_NODES
            apart += (users_of(shape.pod_info.namespace, mount.claim, reach),)
        if mount.one_pod and users[mount.claim] > 1:
            message = (
                f"Claim {mount.claim} is ReadWriteOncePod, and {users[mount.claim]} pods would mount it."
            )
            unusable = unusable or ("Misconfigured", message)
        unusable = unusable or mount.unusable
    constraints = replace(shape.constraints, any_of=any_of)
    shape = replace(shape, constraints=constraints, pod_info=replace(shape.pod_info, anti_affinity=apart))
    return replace(pod_set, demand=replace(pod_set.demand, shape=shape), pinned=pinned, unusable=unusable)


def _together(
    pod_sets: Mapping[str, ResolvedPodSet], keys: list[str], within: TopologyRequest, name: str
) -> dict[str, ResolvedPodSet]:
    """These sets in one group, with all that are in a group with any of them."""
    groups = {pod_sets[key].demand.group for key in keys} - {""}
    joined = {key: each for key, each in pod_sets.items() if key in keys or each.demand.group in groups}
    asked = (each.demand.topology for each in joined.values())
    # A job that names a domain of its own, such as a rack, is taken to mean one within a zone.
    own = next((each for each in asked if each and each.required and within.label != _HOSTNAME), None)
    return {
        key: replace(each, demand=replace(each.demand, topology=own or within, group=name))
        for key, each in joined.items()
        if each.demand.shape.placed
    }


def _mounts(spec: PodSetSpec, world: World) -> Iterator[_Mount]:
    if spec.claim_per_pod:
        yield _Mount(nodes=None)
    if not spec.template["spec"].get("volumes"):
        return
    for volume in read(spec.template["spec"], SchedulingSpec).volumes:
        if source := volume.persistent_volume_claim:
            yield _of_claim(source.claim_name, spec, world)
        elif volume.ephemeral:
            yield _Mount(nodes=_provisioned_on(_class_of(volume.ephemeral.volume_claim_template.spec, world)))


def _of_claim(name: str, spec: PodSetSpec, world: World) -> _Mount:
    claim = world.get(resources.VOLUME_CLAIM, spec.pods.namespace, name, Claim)
    own = spec.own_claims.get(name)
    if not (asked := claim.spec if claim and not claim.metadata.terminating else own):
        others = (
            each.metadata.name for each in world.every(resources.VOLUME_CLAIM, spec.pods.namespace, Claim)
        )
        problem = "is being deleted." if claim else f"does not exist{suggestion(name, others) or '.'}"
        return _Mount(unusable=("ClaimNotFound", f"PersistentVolumeClaim {name} {problem}"))
    modes = set(asked.access_modes)
    mount = _Mount(
        name, None, modes.isdisjoint(("ReadWriteMany", "ReadOnlyMany")), "ReadWriteOncePod" in modes
    )
    if claim and claim.status.phase == "Bound":
        volume = world.get(resources.VOLUME, "", asked.volume_name, PersistentVolume)
        return replace(mount, nodes=volume.nodes if volume else None)
    storage = _class_of(asked, world)
    if not own and (asked.volume_name or not storage or not storage.waits_for_a_pod):
        return replace(mount, unusable=("ClaimNotBound", f"PersistentVolumeClaim {name} has no volume yet."))
    if claim and claim.selected_node and mount.one_node:
        return replace(mount, nodes=((Requirement(NODE_NAME, Operator.IN, (claim.selected_node,)),),))
    nodes = _provisioned_on(storage)
    return replace(mount, nodes=nodes, zone=nodes[0][0].key if nodes and nodes[0] else "")


def _class_of(claim: ClaimSpec, world: World) -> StorageClass | None:
    if claim.storage_class_name is not None:
        return world.get(resources.STORAGE_CLASS, "", claim.storage_class_name, StorageClass)
    defaults = (each for each in world.every(resources.STORAGE_CLASS, "", StorageClass) if each.is_default)
    return max(defaults, key=lambda each: each.metadata.created, default=None)


def _provisioned_on(storage: StorageClass | None) -> tuple[Selector, ...] | None:
    return storage.nodes if storage and storage.waits_for_a_pod and storage.provisions else None
