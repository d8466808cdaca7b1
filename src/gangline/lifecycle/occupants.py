"""Real nodes and pods in the scheduler's terms."""

from collections.abc import Iterator, Mapping

from gangline.lifecycle.pod_sets import is_gated
from gangline.lifecycle.record import SlotRef
from gangline.model.association import JOB_LABEL
from gangline.model.objects import Condition, Stored, Wire
from gangline.model.pods import Pod, PodAffinityTerm, PodSpec
from gangline.model.quantities import PODS, Amounts, Quantity, amounts
from gangline.model.selectors import (
    Labels,
    Operator,
    Requirement,
    Taint,
)
from gangline.model.sharing import shared, shared_mapping
from gangline.scheduling import (
    ActivePod,
    Charge,
    HostPort,
    Node,
    PodInfo,
    PodTerm,
)


class _NodeSpec(Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _NodeStatus(Wire, frozen=True):
    allocatable: Mapping[str, Quantity] = {}
    conditions: tuple[Condition, ...] = ()


class NodeView(Stored, frozen=True):
    spec: _NodeSpec = _NodeSpec()
    status: _NodeStatus = _NodeStatus()

    def node(self) -> Node:
        ready = Condition("Ready", "True") in self.status.conditions and not self.metadata.terminating
        meta, spec = self.metadata, self.spec
        return Node(
            meta.name, amounts(self.status.allocatable), meta.labels, spec.taints, spec.unschedulable, ready
        )


def active_pod_of(pod: Pod) -> ActivePod | None:
    meta, spec = pod.metadata, pod.spec
    # A pod that is deleted before it is bound never will be, and only a finalizer keeps it. Without one, this
    # is our own deletion laid over an old version, and the pod may well run.
    if pod.ended or is_gated(pod) or (meta.terminating and not spec.node_name and meta.finalizers):
        return None
    ticket = SlotRef.of(meta) if JOB_LABEL in meta.labels else None
    node = spec.node_name or (ticket.node if ticket else pod.status.nominated_node_name)
    if not node and not ticket:
        return None
    persona = pod_info_of(meta.namespace, meta.labels, spec)
    if not ticket:
        return ActivePod(Charge(node, requests_of(pod), persona), None, spec.priority, meta.terminating)
    charge = Charge(node, requests_of(pod), persona, shared(ticket.queue), shared_mapping(ticket.flavors))
    return ActivePod(charge, (meta.labels[JOB_LABEL], ticket.serial), spec.priority, meta.terminating)


def requests_of(pod: Pod) -> Amounts:
    return shared_mapping({**pod.spec.requests(), PODS: 1})


def pod_info_of(namespace: str, pod_labels: Labels, spec: PodSpec) -> PodInfo:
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
    return PodInfo(
        namespace,
        pod_labels,
        ports,
        tuple(terms(near.required_during_scheduling_ignored_during_execution)),
        tuple(terms(far.required_during_scheduling_ignored_during_execution)),
    )
