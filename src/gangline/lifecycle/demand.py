"""A pod set in the scheduler's terms: what the pods of its template will ask for."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from gangline import labels
from gangline.lifecycle.active_pods import NEVER_PREEMPTS, pod_info_of
from gangline.lifecycle.devices import demand_of
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import Mutation, PodSetSpec, ResolvedPodSet, is_gated
from gangline.lifecycle.slots import SlotRef
from gangline.lifecycle.spread import spread_of
from gangline.lifecycle.volumes import with_volumes
from gangline.lifecycle.world import S
from gangline.model import resources
from gangline.model.errors import Invalid
from gangline.model.names import digest
from gangline.model.objects import Object, encoded, read
from gangline.model.pod_specs import PriorityClass, RuntimeClass, SchedulingSpec, TemplateMeta
from gangline.model.pods import PodSpec
from gangline.model.quantities import LARGEST, PODS, Amounts, largest, total
from gangline.model.resource_quotas import container_defaults
from gangline.model.selectors import (
    Labels,
    Operator,
    Requirement,
    Selector,
    equal_to,
    is_label_key,
    tolerations_for,
)
from gangline.model.sharing import shared, shared_mapping
from gangline.scheduling import NODE_NAME, Constraints, OwnDomain, PodSet, Shape, TopologyRequest

MAX_PODS = 10_000
MAX_POD_SETS = 128
MAX_POD_AFFINITY_TERMS = 32
MAX_NODE_RULES = 4096
_KUEUE = "kueue.x-k8s.io/"
_ZONE = "topology.kubernetes.io/zone"


def resolve(
    specs: Sequence[PodSetSpec], job: Job, mutations: Mapping[str, Mutation]
) -> dict[str, ResolvedPodSet]:
    """Raises `Invalid`."""
    _limit(len(specs), MAX_POD_SETS, "pod sets")
    if (pods := sum(spec.count + spec.later for spec in specs)) > MAX_PODS:
        path = max(specs, key=lambda spec: spec.count + spec.later).path.removesuffix(".template")
        raise Invalid(path, f"the job asks for {pods:,} pods, and the limit is {MAX_PODS:,}")
    resolved = {}
    for spec in specs:
        try:
            resolved[spec.key] = _resolved(spec, job, mutations.get(spec.key))
        except Invalid as error:
            raise error.under(spec.path) from None
    resolved = with_volumes(resolved, job.world)
    shapes = [each.demand.shape for each in resolved.values()]
    terms = {term for each in shapes for term in each.pod_info.terms}
    rules = sum(each.size for each in {shape.constraints for shape in shapes})
    rules += sum(len(term.selector) for term in terms) + sum(len(each.pod_info.ports) for each in shapes)
    _limit(
        len(terms) - sum(spec.exclusive for spec in specs),
        MAX_POD_AFFINITY_TERMS,
        "different terms of pod affinity and anti-affinity, spread and exclusive claims",
    )
    _limit(rules, MAX_NODE_RULES, "selector requirements, tolerations and host ports")
    return resolved


def require_classes(pod_sets: Iterable[ResolvedPodSet]) -> None:
    """Raises `Invalid` if the API server would refuse a pod for a class that it names."""
    for each in pod_sets:
        if each.missing_class and not each.spec.unqueued:
            kind, name = each.missing_class
            field = f"spec.{kind[0].lower()}{kind[1:]}Name"
            raise Invalid(field, f"{kind} {name} does not exist").under(each.spec.path)


def _limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise Invalid("spec", f"has {count:,} {what}, and the limit is {limit:,}")


def _resolved(spec: PodSetSpec, job: Job, mutation: Mutation | None) -> ResolvedPodSet:
    world, namespace = job.world, spec.pods.namespace
    meta = read(spec.template.get("metadata") or {}, TemplateMeta, "metadata")
    written = encoded(spec.template.get("spec") or {})
    pod = read(written, PodSpec, "spec")
    if not pod.containers:
        raise Invalid("spec.containers", "a pod needs at least one container")
    asked, missing_classes = read(written, SchedulingSpec, "spec"), []

    def named_class(resource: resources.Resource, name: str, view: type[S]) -> S | None:
        found = world.get(resource, "", name, view) if name else None
        if name and not found:
            missing_classes.append((resource.kind, name))
        return found

    tolerations, node_selector = asked.tolerations, pod.node_selector
    if runtime := named_class(resources.RUNTIME_CLASS, asked.runtime_class_name, RuntimeClass):
        pod = replace(pod, overhead=runtime.overhead.pod_fixed)
        tolerations += runtime.scheduling.tolerations
        node_selector = {**node_selector, **runtime.scheduling.node_selector}
    devices = demand_of(pod, spec, world)
    try:
        limit_ranges = world.every(resources.LIMIT_RANGE, namespace, Object)
        requests = {**pod.requests(container_defaults(limit_ranges)), PODS: 1}
        requests = total((requests, devices.requests))
        if too_large := [name for name, value in requests.items() if value > LARGEST]:
            raise Invalid(too_large[0], "comes to more than any node can have")
    except Invalid as error:
        raise error.under("spec.containers[*].resources") from None

    affinity = asked.affinity.node_affinity
    selector = equal_to({**node_selector, **({NODE_NAME: pod.node_name} if pod.node_name else {})})
    hard, soft = _label_rule(meta.annotations)
    constraints = Constraints(selector, affinity.required, tolerations, hard, soft, affinity.preferred)
    pod_info = pod_info_of(namespace, shared_mapping({**meta.labels, **spec.pods.all_labels}), pod)
    placed = asked.scheduler_name in ("", "default-scheduler") and not job.pod_group
    topology, placed = _topology(meta.annotations, placed), placed and devices.placed
    # Running pods carry this digest, so what goes into it is part of the stored format.
    template = digest(requests, constraints, replace(pod_info, labels={}), placed, topology)
    spread, pinnable = spread_of(asked, pod_info, constraints, spec.count)
    pod_info = replace(pod_info, spread=spread) if spread else pod_info
    mutation = _as_they_are(spec, job, template, requests, node_selector) if spec.exists else mutation
    if mutation := mutation if mutation and mutation.template == template else None:
        requests = largest((requests, mutation.requests))
        constraints = replace(constraints, selector=constraints.selector + equal_to(mutation.node_selector))
    if devices.nodes is not None:
        having = Requirement(NODE_NAME, Operator.IN, tuple(sorted(devices.nodes)))
        constraints = replace(constraints, selector=(*constraints.selector, having))
    if implied := tolerations_for(name for name, value in requests.items() if value):
        constraints = replace(constraints, tolerations=constraints.tolerations + implied)

    priority_class = named_class(resources.PRIORITY_CLASS, pod.priority_class_name, PriorityClass)
    if not pod.priority_class_name:
        classes = world.every(resources.PRIORITY_CLASS, "", PriorityClass)
        priority_class = min((c for c in classes if c.global_default), key=lambda c: c.value, default=None)
    never = priority_class and priority_class.preemption_policy == "Never"
    priority = NEVER_PREEMPTS if never else priority_class.value if priority_class else 0
    shape = Shape(shared_mapping(requests), shared(constraints), pod_info, priority, placed)
    group = meta.annotations.get(_KUEUE + "podset-group-name", "")
    pinned = placed and pinnable and not devices.doubt
    topology = OwnDomain(topology.label) if topology and spec.exclusive else topology
    demand = PodSet(spec.key, shape, spec.count, topology=topology, group=group)
    if spec.elsewhere:
        unplaced = replace(demand, shape=replace(shape, placed=False), topology=None)
        return ResolvedPodSet(spec, unplaced, template, None, False, priority_class)
    missing = ("DeviceClaimNotFound", devices.missing) if devices.missing else None
    return ResolvedPodSet(
        spec,
        demand,
        template,
        mutation,
        pinned,
        priority_class,
        missing,
        devices.requests,
        devices.doubt,
        missing_class=next(iter(missing_classes), None),
    )


def _as_they_are(
    spec: PodSetSpec, job: Job, template: str, requests: Amounts, selector: Labels
) -> Mutation | None:
    """What admission, or an earlier template, has given the set's pods beyond what is written."""
    pods = [each for each in job.pods(spec.pods) if not each.ended and not each.metadata.terminating]
    placed_so = (each for each in pods if (ref := SlotRef.of(each.metadata)) and ref.template == template)
    waiting = list(filter(is_gated, pods))
    most = largest((requests, *(each.requests for each in (*waiting, *placed_so))))
    added = {
        key: value
        for each in waiting
        for key, value in each.spec.node_selector.items()
        if key not in selector
    }
    return Mutation(template, most, added) if most != requests or added else None


def _label_rule(annotations: Labels) -> tuple[tuple[Selector, ...], tuple[Selector, ...]]:
    if labels.ANNOTATION not in annotations:
        return (), ()
    try:
        return labels.selectors(labels.NodeLabels.parse(annotations[labels.ANNOTATION]))
    except Invalid as error:
        raise Invalid(f'metadata.annotations["{labels.ANNOTATION}"]', str(error)) from None


def _topology(annotations: Labels, placed: bool) -> TopologyRequest | None:
    given = {key: value.strip() for key, value in annotations.items() if key.startswith(_KUEUE + "podset-")}
    requests: list[TopologyRequest] = []
    for key, value in given.items():
        path = f'metadata.annotations["{key}"]'
        if key.startswith(_KUEUE + "podset-slice-"):
            raise Invalid(path, "slices are not supported; give each slice a pod set of its own")
        if key.endswith(("-required-topology", "-preferred-topology")):
            if not is_label_key(value):
                raise Invalid(path, f"{value!r} is not a node label's key, such as {_ZONE}")
            if requests:
                raise Invalid(path, "a topology is either required or preferred, not both")
            requests.append(TopologyRequest(value, required="required" in key))
            if requests[0].required and not placed:
                raise Invalid(path, "a topology cannot be required where another scheduler chooses the nodes")
    return requests[0] if requests else None
