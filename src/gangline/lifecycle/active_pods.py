"""Real pods in the scheduler's terms."""

from gangline.lifecycle.placeholders import stands_in
from gangline.lifecycle.pod_sets import is_gated
from gangline.lifecycle.slots import SlotRef
from gangline.model.association import JOB_LABEL
from gangline.model.pods import Pod, PodAffinityTerm, PodSpec
from gangline.model.quantities import Amounts, largest, total
from gangline.model.selectors import Labels, Operator, Requirement
from gangline.model.sharing import shared, shared_mapping
from gangline.scheduling import ActivePod, Charge, HostPort, PodInfo, PodTerm

NEVER_PREEMPTS = -(2**31)
"""The priority of a pod for which kube-scheduler removes no other."""
_MOUNTS = "claim "
"""With a claim's name, a label by which the scheduler knows its pods. No real label has a space."""
_NO_POD = (Requirement("", Operator.EXISTS),)
"""What a term with no selector matches, since no label has an empty key."""


def active_pod_of(pod: Pod, allocated: Amounts = {}) -> ActivePod | None:
    """`allocated` has the devices that its own claims have been given."""
    meta, spec = pod.metadata, pod.spec
    # A pod that is deleted before it is bound never will be, and only a finalizer keeps it. Without one, this
    # is our own deletion laid over an old version, and the pod may well run.
    if pod.ended or is_gated(pod) or (meta.terminating and not spec.node_name and meta.finalizers):
        return None
    ref = SlotRef.of(meta) if JOB_LABEL in meta.labels else None
    node = spec.node_name or (ref.node if ref else pod.status.nominated_node_name)
    if not node and not ref:
        return None
    pod_info = pod_info_of(meta.namespace, meta.labels, spec)
    requests = pod.requests
    if granted := ref.devices if ref else {}:
        # Devices that were granted only as quota are counted on their node by their claims.
        requests = total((requests, largest((granted, {k: v for k, v in allocated.items() if k in granted}))))
    if not ref:
        # Gangline deletes its own placeholders for any pod that needs their room.
        priority = NEVER_PREEMPTS - 1 if stands_in(pod) else spec.priority
        return ActivePod(Charge(node, pod.requests, pod_info), None, priority, meta.terminating)
    charge = Charge(node, requests, pod_info, shared(ref.queue), shared_mapping(ref.flavors))
    return ActivePod(
        charge, (meta.labels[JOB_LABEL], ref.serial), spec.priority, meta.terminating, ref.charged
    )


def pod_info_of(namespace: str, pod_labels: Labels, spec: PodSpec) -> PodInfo:
    lasting = (*spec.containers, *(each for each in spec.init_containers if each.restart_policy == "Always"))
    ports = tuple(
        HostPort(number, port.protocol, "" if port.host_ip == "0.0.0.0" else port.host_ip)
        for container in lasting
        for port in container.ports
        if (number := port.host_port or (spec.host_network and port.container_port))
    )
    near, far = (
        tuple(pod_term(term, namespace, pod_labels) for term in each.required)
        for each in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
    )
    if claims := [each.persistent_volume_claim for each in spec.volumes]:
        pod_labels = {**pod_labels, **{_MOUNTS + each.claim_name: "" for each in claims if each}}
    return PodInfo(namespace, pod_labels, ports, near, far)


def users_of(namespace: str, claim: str, topology_key: str) -> PodTerm:
    return PodTerm((Requirement(_MOUNTS + claim, Operator.EXISTS),), topology_key, frozenset([namespace]))


def pod_term(term: PodAffinityTerm, namespace: str, labels: Labels) -> PodTerm:
    selector = term.label_selector.requirements if term.label_selector else _NO_POD
    for keys, operator in (term.match_label_keys, Operator.IN), (term.mismatch_label_keys, Operator.NOT_IN):
        selector += tuple(Requirement(key, operator, (labels[key],)) for key in keys if key in labels)
    among = term.namespace_selector.requirements if term.namespace_selector else None
    names = term.namespaces or ([namespace] if among is None else [])
    return PodTerm(selector, term.topology_key, frozenset(names), among)
