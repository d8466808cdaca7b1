"""Where a job's volumes let its pods run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle.active_pods import users_of
from gangline.lifecycle.pod_sets import PodSetSpec, ResolvedPodSet
from gangline.lifecycle.record import Wait
from gangline.lifecycle.world import World
from gangline.model import resources
from gangline.model.errors import Invalid, suggestion
from gangline.model.keys import MANY_NODES
from gangline.model.objects import read
from gangline.model.pod_specs import ClaimSpec, Volume
from gangline.model.selectors import Operator, Requirement, Selector
from gangline.model.volumes import Claim, PersistentVolume, StorageClass
from gangline.scheduling import ALL_NODES, NODE_NAME, OTHER_NODES, TopologyRequest

_PodSets = Mapping[str, ResolvedPodSet]
_ONE_NODE = TopologyRequest("kubernetes.io/hostname")
_MOST_ALTERNATIVES = 256
_MOST_CLAIMS = 64


class _Mount(Struct, frozen=True):
    """What one volume demands of the pods that mount it."""

    claim: str = ""
    """Empty if each pod has one of its own."""
    nodes: tuple[Selector, ...] | None = ((),)
    """One of these must hold. None if only kube-scheduler can tell."""
    one_node: bool = False
    one_pod: bool = False
    unbound: bool = False
    """If so, its first pod decides for all where it is."""
    unusable: tuple[str, str] | None = None


def with_volumes(pod_sets: Mapping[str, ResolvedPodSet], world: World) -> dict[str, ResolvedPodSet]:
    mounts = {key: list(_mounts(each.spec, world)) for key, each in pod_sets.items() if each.spec.count}
    users, sharing = Counter[str](), dict[_Mount, list[str]]()
    for key, mount in ((key, mount) for key, each in mounts.items() for mount in each if mount.claim):
        users[mount.claim] += pod_sets[key].spec.count
        sharing.setdefault(mount, []).append(key)
    result = {key: _narrowed(each, mounts.get(key, []), users) for key, each in pod_sets.items()}
    # Those that must share a node come first, so that no zone takes its place.
    for mount in sorted(sharing, key=lambda each: not each.one_node):
        if users[mount.claim] > 1 and (mount.one_node or mount.unbound):
            result |= (_on_one_node if mount.one_node else _in_one_zone)(result, sharing[mount], mount)
    return result


def why_unusable(pod_sets: Iterable[ResolvedPodSet], world: World) -> Wait | None:
    for each in pod_sets:
        match each.unusable:
            case ("ClaimNotFound" as reason, name):
                claims = world.every(resources.VOLUME_CLAIM, each.spec.pods.namespace, Claim)
                others = [claim.metadata.name for claim in claims]
                problem = (
                    "is being deleted."
                    if name in others
                    else f"does not exist{suggestion(name, others) or '.'}"
                )
                return Wait(reason, f"PersistentVolumeClaim {name} {problem}")
            case ("DeviceClaimNotFound" as reason, name):
                return Wait(reason, f"{name} does not exist.")
            case ("ClaimNotBound" as reason, name):
                return Wait(reason, f"PersistentVolumeClaim {name} has no volume yet.")
            case (reason, name):
                message = (
                    f"PersistentVolumeClaim {name} is ReadWriteOncePod, and several pods would mount it."
                )
                return Wait(reason, message, hopeless=True)
    return None


def _narrowed(pod_set: ResolvedPodSet, mounts: list[_Mount], users: Counter[str]) -> ResolvedPodSet:
    if not mounts:
        return pod_set
    shape, pinned, unusable = pod_set.demand.shape, pod_set.pinned, pod_set.unusable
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
            unusable = unusable or ("Misconfigured", mount.claim)
        unusable = unusable or mount.unusable
    constraints = replace(shape.constraints, any_of=any_of)
    shape = replace(shape, constraints=constraints, pod_info=replace(shape.pod_info, anti_affinity=apart))
    return replace(pod_set, demand=replace(pod_set.demand, shape=shape), pinned=pinned, unusable=unusable)


def _on_one_node(pod_sets: _PodSets, keys: list[str], mount: _Mount) -> _PodSets:
    groups = {pod_sets[key].demand.group for key in keys} - {""}
    joined = {key: each for key, each in pod_sets.items() if key in keys or each.demand.group in groups}
    # A group has one domain, so a set that is in the user's group and needs no such node rules that out.
    if any(key not in keys and each.demand.topology != _ONE_NODE for key, each in joined.items()):
        return _unpinned(pod_sets, keys)
    return {
        key: replace(each, demand=replace(each.demand, topology=_ONE_NODE, group=f"claim {mount.claim}"))
        for key, each in joined.items()
        if each.demand.shape.placed
    }


def _in_one_zone(pod_sets: _PodSets, keys: list[str], mount: _Mount) -> _PodSets:
    """Several sets are left to kube-scheduler, since as a group they would have to share a flavor too."""
    first, label = pod_sets[keys[0]], mount.nodes[0][0].key if mount.nodes and mount.nodes[0] else ""
    if keys[1:] or not (label and first.pinned) or first.demand.topology or first.demand.group:
        return _unpinned(pod_sets, keys)
    return {keys[0]: replace(first, demand=replace(first.demand, topology=TopologyRequest(label)))}


def _unpinned(pod_sets: _PodSets, keys: list[str]) -> _PodSets:
    return {key: replace(pod_sets[key], pinned=False) for key in keys}


def _mounts(spec: PodSetSpec, world: World) -> Iterator[_Mount]:
    if spec.elsewhere:
        return
    if spec.claim_per_pod:
        yield _Mount(nodes=None)
    volumes = read(spec.template["spec"].get("volumes") or (), tuple[Volume, ...])
    claims = sum(bool(each.persistent_volume_claim or each.ephemeral) for each in volumes)
    if claims > _MOST_CLAIMS:
        raise Invalid(f"{spec.path}.spec.volumes", f"has {claims:,} claims, and the limit is {_MOST_CLAIMS}")
    for volume in volumes:
        if source := volume.persistent_volume_claim:
            yield _of_claim(source.claim_name, spec, world)
        elif volume.ephemeral:
            yield _Mount(nodes=_provisioned_on(_class_of(volume.ephemeral.volume_claim_template.spec, world)))


def _of_claim(name: str, spec: PodSetSpec, world: World) -> _Mount:
    claim = world.get(resources.VOLUME_CLAIM, spec.pods.namespace, name, Claim)
    own = spec.own_claims.get(name)
    if not (asked := claim.spec if claim and not claim.metadata.terminating else own):
        return _Mount(unusable=("ClaimNotFound", name))
    modes = set(asked.access_modes)
    vouched = claim and claim.metadata.annotations.get(MANY_NODES, "").strip().lower() == "true"
    one_pod = "ReadWriteOncePod" in modes
    one_node = one_pod or not (vouched or modes & {"ReadWriteMany", "ReadOnlyMany"})
    mount = _Mount(name, None, one_node, one_pod)
    if claim and claim.status.phase == "Bound":
        volume = world.get(resources.VOLUME, "", asked.volume_name, PersistentVolume)
        one_node = one_pod or (one_node and not (volume and volume.spec.nfs))
        return replace(mount, nodes=volume.nodes if volume else None, one_node=one_node)
    storage = _class_of(asked, world)
    if not own and (asked.volume_name or not storage or not storage.waits_for_a_pod):
        return replace(mount, unusable=("ClaimNotBound", name))
    if claim and claim.selected_node and mount.one_node:
        return replace(mount, nodes=((Requirement(NODE_NAME, Operator.IN, (claim.selected_node,)),),))
    return replace(mount, nodes=_provisioned_on(storage), unbound=True)


def _class_of(claim: ClaimSpec, world: World) -> StorageClass | None:
    if claim.storage_class_name is not None:
        return world.get(resources.STORAGE_CLASS, "", claim.storage_class_name, StorageClass)
    defaults = (each for each in world.every(resources.STORAGE_CLASS, "", StorageClass) if each.is_default)
    return max(defaults, key=lambda each: each.metadata.created, default=None)


def _provisioned_on(storage: StorageClass | None) -> tuple[Selector, ...] | None:
    return storage.nodes if storage and storage.waits_for_a_pod and storage.provisions else None
