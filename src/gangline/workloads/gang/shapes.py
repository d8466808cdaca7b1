"""Pods and nodes in the scheduler's terms: what a template will ask for, and what a real pod holds."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from gangline import labels
from gangline.model.association import JOB_LABEL
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Object, Stored, Wire, read
from gangline.model.pods import Pod, PodAffinityTerm, PodSpec
from gangline.model.quantities import PODS, Amounts, Quantity, amounts, largest
from gangline.model.resources import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS, VOLUME, VOLUME_CLAIM
from gangline.model.selectors import (
    Labels,
    Operator,
    Requirement,
    Selector,
    Taint,
    Toleration,
    equal_to,
    is_label_key,
)
from gangline.model.sharing import shared, shared_mapping
from gangline.scheduling import (
    NODE_NAME,
    Charge,
    Constraints,
    HostPort,
    Node,
    Occupant,
    Persona,
    PodSet,
    PodTerm,
    Shape,
    Together,
)
from gangline.workloads.gang._record import Learnt, Ticket
from gangline.workloads.gang._role import Role, is_gated
from gangline.workloads.job import Job, digest
from gangline.workloads.world import World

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


class _NodeSpec(Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _NodeCondition(Wire, frozen=True):
    type: str = ""
    status: str = ""


class _NodeStatus(Wire, frozen=True):
    allocatable: Mapping[str, Quantity] = {}
    conditions: tuple[_NodeCondition, ...] = ()


class NodeView(Stored, frozen=True):
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()

    def node(self) -> Node:
        ready = _NodeCondition("Ready", "True") in self.status.conditions and not self.metadata.terminating
        meta, spec = self.metadata, self.spec
        return Node(
            meta.name, amounts(self.status.allocatable), meta.labels, spec.taints, spec.unschedulable, ready
        )


class Need(Struct, frozen=True):
    """A role, with what its template comes to."""

    role: Role
    pod_set: PodSet
    template: str
    """A digest of the shape as written."""
    shape: str
    """A digest of the shape with what has been learnt."""
    pinned: bool
    priority_class: PriorityClass | None


def need_of(role: Role, job: Job, learnt: Learnt | None) -> Need:
    try:
        return _need(role, job, learnt)
    except Invalid as error:
        raise error.under(role.path) from None


def occupant_of(pod: Pod) -> Occupant | None:
    meta, spec = pod.metadata, pod.spec
    # A pod that is deleted before it is bound never will be, and only a finalizer keeps it. Without one, this
    # is our own deletion laid over an old version, and the pod may well run.
    if pod.ended or is_gated(pod) or (meta.terminating and not spec.node_name and meta.finalizers):
        return None
    ticket = Ticket.of(meta) if JOB_LABEL in meta.labels else None
    node = spec.node_name or (ticket.node if ticket else pod.status.nominated_node_name)
    if not node and not ticket:
        return None
    persona = _persona(meta.namespace, meta.labels, spec)
    if not ticket:
        return Occupant(Charge(node, requests_of(pod), persona), None, spec.priority, meta.terminating)
    charge = Charge(node, requests_of(pod), persona, shared(ticket.queue), shared_mapping(ticket.flavors))
    return Occupant(charge, (meta.labels[JOB_LABEL], ticket.serial), spec.priority, meta.terminating)


def requests_of(pod: Pod) -> Amounts:
    return shared_mapping({**pod.spec.requests(), PODS: 1})


def _need(role: Role, job: Job, learnt: Learnt | None) -> Need:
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
    persona = _persona(namespace, shared_mapping({**meta.labels, **role.members.all_labels}), spec)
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
        together=together,
        group=meta.annotations.get(_KUEUE + "podset-group-name", ""),
    )
    unmodelled = wishes.topology_spread_constraints or wishes.resource_claims
    pinned = (
        placed and not unmodelled and all(_goes_anywhere(world, namespace, each) for each in wishes.volumes)
    )
    return Need(role, pod_set, template, shape, pinned, priority_class)


def _label_rule(annotations: Labels) -> tuple[tuple[Selector, ...], tuple[Selector, ...]]:
    if labels.ANNOTATION not in annotations:
        return (), ()
    try:
        return labels.selectors(labels.NodeLabels.parse(annotations[labels.ANNOTATION]))
    except Invalid as error:
        raise Invalid(f'metadata.annotations["{labels.ANNOTATION}"]', str(error)) from None


def _together(annotations: Labels, placed: bool) -> Together | None:
    given = {key: value.strip() for key, value in annotations.items() if key.startswith(_KUEUE + "podset-")}
    wishes: list[Together] = []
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
            wishes.append(Together(value, required="required" in key))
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


def _persona(namespace: str, pod_labels: Labels, spec: PodSpec) -> Persona:
    def terms(given: tuple[PodAffinityTerm, ...]) -> Iterator[PodTerm]:
        for term in given:
            # With no selector a term matches no pod, and no label has an empty key.
            selector = (
                term.label_selector.requirements
                if term.label_selector
                else (Requirement("", Operator.EXISTS),)
            )
            for keys, operator in (
                (term.match_label_keys, Operator.IN),
                (term.mismatch_label_keys, Operator.NOT_IN),
            ):
                selector += tuple(
                    Requirement(key, operator, (pod_labels[key],)) for key in keys if key in pod_labels
                )
            among = term.namespace_selector.requirements if term.namespace_selector else None
            names = term.namespaces or ([namespace] if among is None else [])
            yield PodTerm(selector, term.topology_key, frozenset(names), among)

    lasting = (*spec.containers, *(each for each in spec.init_containers if each.restart_policy == "Always"))
    ports = tuple(
        HostPort(number, port.protocol, "" if port.host_ip == "0.0.0.0" else port.host_ip)
        for container in lasting
        for port in container.ports
        if (number := port.host_port or (spec.host_network and port.container_port))
    )
    near, far = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    return Persona(
        namespace,
        pod_labels,
        ports,
        tuple(terms(near.required_during_scheduling_ignored_during_execution)),
        tuple(terms(far.required_during_scheduling_ignored_during_execution)),
    )
