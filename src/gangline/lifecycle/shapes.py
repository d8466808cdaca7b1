"""A role in the scheduler's terms: what the pods of its template will ask for."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from gangline import labels
from gangline.lifecycle.job import Job
from gangline.lifecycle.occupants import pod_info_of
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.lifecycle.record import Learnt
from gangline.lifecycle.world import World
from gangline.model.errors import Invalid
from gangline.model.names import digest
from gangline.model.objects import Manifest, Object, Stored, Wire, read
from gangline.model.pods import PodSpec
from gangline.model.quantities import PODS, Amounts, Quantity, amounts, largest
from gangline.model.resources import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS, VOLUME, VOLUME_CLAIM
from gangline.model.selectors import (
    Labels,
    Selector,
    Toleration,
    equal_to,
    is_label_key,
)
from gangline.model.sharing import shared, shared_mapping
from gangline.scheduling import (
    NODE_NAME,
    Constraints,
    PodSet,
    Shape,
    TopologyRequest,
)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_KUEUE = "kueue.x-k8s.io/"
_NEVER_PREEMPTS = -(2**31)


class NodeTerm(Wire, frozen=True):
    match_expressions: Selector = ()
    match_fields: Selector = ()


class _Required(Wire, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class _Preferred(Wire, frozen=True):
    weight: int
    preference: NodeTerm


class _NodeAffinity(Wire, frozen=True):
    required_during_scheduling_ignored_during_execution: _Required | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[_Preferred, ...] = ()


class _Affinity(Wire, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()


class _ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class _Volume(Wire, frozen=True):
    persistent_volume_claim: _ClaimSource | None = None
    ephemeral: Manifest | None = None


class _Wishes(Wire, frozen=True):
    """The parts of a pod's spec that matter only before it has a node."""

    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    priority_class_name: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = ""
    topology_spread_constraints: tuple[Manifest, ...] = ()
    resource_claims: tuple[Manifest, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class _TemplateMeta(Wire, frozen=True):
    labels: Labels = {}
    annotations: Labels = {}


class PriorityClass(Stored, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class _Overhead(Wire, frozen=True):
    pod_fixed: Mapping[str, Quantity] = {}


class _RuntimeScheduling(Wire, frozen=True):
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Stored, frozen=True):
    overhead: _Overhead = _Overhead()
    scheduling: _RuntimeScheduling = _RuntimeScheduling()


class ResolvedPodSet(Struct, frozen=True):
    """A role, with what its template comes to."""

    role: PodSetSpec
    pod_set: PodSet
    template: str
    """A digest of the shape as written."""
    shape: str
    """A digest of the shape with what has been learnt."""
    pinned: bool
    priority_class: PriorityClass | None


def need_of(role: PodSetSpec, job: Job, learnt: Learnt | None) -> ResolvedPodSet:
    try:
        return _need(role, job, learnt)
    except Invalid as error:
        raise error.under(role.path) from None


def _need(role: PodSetSpec, job: Job, learnt: Learnt | None) -> ResolvedPodSet:
    world, namespace = job.world, role.members.namespace
    meta = read(role.template.get("metadata") or {}, _TemplateMeta, "metadata")
    spec = read(role.template.get("spec") or {}, PodSpec, "spec")
    if not spec.containers:
        raise Invalid("spec.containers", "a pod needs at least one container")
    wishes = read(role.template["spec"], _Wishes, "spec")
    tolerations, node_selector = wishes.tolerations, spec.node_selector
    if name := wishes.runtime_class_name:
        if not (runtime := world.get(RUNTIME_CLASS, "", name, RuntimeClass)):
            raise Invalid("spec.runtimeClassName", f"RuntimeClass {name} does not exist")
        spec = replace(spec, overhead=runtime.overhead.pod_fixed)
        tolerations += runtime.scheduling.tolerations
        node_selector = {**node_selector, **runtime.scheduling.node_selector}
    try:
        requests = {**spec.requests(_default_requests(world, namespace)), PODS: 1}
    except Invalid as error:
        raise error.under("spec.containers[*].resources") from None

    affinity = wishes.affinity.node_affinity
    required = affinity.required_during_scheduling_ignored_during_execution
    terms = (
        [each.match_expressions + each.match_fields for each in required.node_selector_terms]
        if required
        else []
    )
    hard, soft = _label_rule(meta.annotations)
    constraints = Constraints(
        equal_to({**node_selector, **({NODE_NAME: spec.node_name} if spec.node_name else {})}),
        tuple(filter(None, terms)) if required else None,  # An empty term matches no node.
        tolerations,
        hard,
        soft,
        tuple(
            (each.weight, each.preference.match_expressions + each.preference.match_fields)
            for each in affinity.preferred_during_scheduling_ignored_during_execution
        ),
    )
    persona = pod_info_of(namespace, shared_mapping({**meta.labels, **role.members.all_labels}), spec)
    placed = wishes.scheduler_name in ("", "default-scheduler") and not job.group
    together = _together(meta.annotations, placed)
    template = shape = digest(requests, constraints, replace(persona, labels={}), placed, together)
    if learnt and learnt.template == template:
        requests = largest((requests, learnt.requests))
        constraints = replace(constraints, selector=constraints.selector + equal_to(learnt.node_selector))
        shape = digest(learnt)

    priority_class = _priority_class(world, wishes.priority_class_name)
    priority = priority_class.value if priority_class else 0
    if priority_class and priority_class.preemption_policy == "Never":
        priority = _NEVER_PREEMPTS
    pod_set = PodSet(
        role.name,
        Shape(shared_mapping(requests), shared(constraints), persona, priority, placed),
        role.count,
        topology=together,
        group=meta.annotations.get(_KUEUE + "podset-group-name", ""),
    )
    unmodelled = wishes.topology_spread_constraints or wishes.resource_claims
    pinned = (
        placed and not unmodelled and all(_goes_anywhere(world, namespace, each) for each in wishes.volumes)
    )
    return ResolvedPodSet(role, pod_set, template, shape, pinned, priority_class)


def _label_rule(annotations: Labels) -> tuple[tuple[Selector, ...], tuple[Selector, ...]]:
    if labels.ANNOTATION not in annotations:
        return (), ()
    try:
        return labels.selectors(labels.NodeLabels.parse(annotations[labels.ANNOTATION]))
    except Invalid as error:
        raise Invalid(f'metadata.annotations["{labels.ANNOTATION}"]', str(error)) from None


def _together(annotations: Labels, placed: bool) -> TopologyRequest | None:
    given = {key: value.strip() for key, value in annotations.items() if key.startswith(_KUEUE + "podset-")}
    wishes: list[TopologyRequest] = []
    for key, value in given.items():
        path = f'metadata.annotations["{key}"]'
        if key.startswith(_KUEUE + "podset-slice-"):
            raise Invalid(path, "slices are not supported; give each slice a pod set of its own")
        if key.endswith(("-required-topology", "-preferred-topology")):
            if not is_label_key(value):
                raise Invalid(
                    path, f"{value!r} is not a node label's key, such as topology.kubernetes.io/zone"
                )
            if wishes:
                raise Invalid(path, "a topology is either required or preferred, not both")
            wishes.append(TopologyRequest(value, required="required" in key))
            if wishes[0].required and not placed:
                raise Invalid(path, "a topology cannot be required where another scheduler chooses the nodes")
    return wishes[0] if wishes else None


def _default_requests(world: World, namespace: str) -> Amounts:
    ranges = world.every(LIMIT_RANGE, namespace, Object)
    # With several ranges it is not defined which default wins, so assume the largest.
    limits = (limit for each in ranges for limit in each.spec(dict).get("limits") or ())
    return largest(
        amounts(each.get("defaultRequest", {})) for each in limits if each.get("type") == "Container"
    )


def _priority_class(world: World, name: str) -> PriorityClass | None:
    if not name:
        defaults = (each for each in world.every(PRIORITY_CLASS, "", PriorityClass) if each.global_default)
        return min(defaults, key=lambda each: each.value, default=None)
    if found := world.get(PRIORITY_CLASS, "", name, PriorityClass):
        return found
    raise Invalid("spec.priorityClassName", f"PriorityClass {name} does not exist")


def _goes_anywhere(world: World, namespace: str, volume: _Volume) -> bool:
    """Whether the volume is known to set no condition on the pod's node."""
    if not volume.persistent_volume_claim:
        return volume.ephemeral is None
    claim = world.get(VOLUME_CLAIM, namespace, volume.persistent_volume_claim.claim_name, Object)
    bound = claim and world.get(VOLUME, "", claim.spec(dict).get("volumeName", ""), Object)
    return bound is not None and "nodeAffinity" not in bound.spec(dict)
