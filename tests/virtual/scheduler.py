"""kube-scheduler, without preemption, scoring, unbound volumes or topology spread."""

from collections import Counter, defaultdict

from gangline.model.resources import NODE, POD, VOLUME, VOLUME_CLAIM
from tests.virtual.node_faults import UNSCHEDULABLE, fault_of
from tests.virtual.objects import (
    has_ended,
    is_gated,
    is_terminating,
    key_of,
    labels_of,
    name_of,
    namespace_of,
    with_condition,
)
from tests.virtual.patches import merged
from tests.virtual.quantities import amounts, demand_of
from tests.virtual.selectors import allows_node, required, selects, tolerates

_CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def schedule(server, dice):
    waiting = [each for each in server.all(POD) if _waits(each)]
    if not waiting:
        return
    nodes, bound = server.all(NODE), defaultdict(list)
    for pod in server.all(POD):
        if not has_ended(pod):
            bound[pod["spec"].get("nodeName")].append(pod)
    dice.shuffle(waiting)
    for pod in sorted(waiting, key=lambda each: -each["spec"]["priority"]):
        obstacles = Counter()
        for node in nodes:
            if not (obstacle := _obstacle(pod, node, nodes, bound) or _volume_obstacle(server, pod, node)):
                status = with_condition(pod["status"], "PodScheduled")
                new = merged(pod, {"spec": {"nodeName": name_of(node)}}) | {"status": status}
                bound[name_of(node)].append(server.update(POD, pod, new))
                break
            obstacles[obstacle] += 1
        else:
            causes = ", ".join(f"{count} {obstacle}" for obstacle, count in sorted(obstacles.items()))
            message = f"0/{len(nodes)} nodes are available: {causes}."
            server.set_status(
                POD,
                *key_of(pod),
                with_condition(pod["status"], "PodScheduled", False, "Unschedulable", message),
            )


def _waits(pod):
    ours = pod["spec"]["schedulerName"] == "default-scheduler"
    return ours and not (
        pod["spec"].get("nodeName") or is_gated(pod) or is_terminating(pod) or has_ended(pod)
    )


def _obstacle(pod, node, nodes, bound):
    spec, given, neighbours = pod["spec"], node.get("spec", {}), bound[name_of(node)]
    if not allows_node(spec, node):
        return "node(s) didn't match Pod's node affinity/selector"
    if given.get("unschedulable") and not tolerates(spec, _CORDON):
        return "node(s) were unschedulable"
    if any(
        each["effect"] != "PreferNoSchedule" and not tolerates(spec, each) for each in given.get("taints", ())
    ):
        return "node(s) had untolerated taint"
    if any(_host_ports(pod) & _host_ports(each) for each in neighbours):
        return "node(s) didn't have free ports for the requested pod ports"
    free = amounts(node["status"].get("allocatable", {}))
    for each in neighbours:
        free.subtract(_demand(each))
    if short := [name for name, amount in _demand(pod).items() if amount > free[name]]:
        return f"Insufficient {short[0]}"
    if fault_of(node) == UNSCHEDULABLE:
        return "node(s) exceed max volume count"
    if not _suits_other_pods(pod, node, [(each, other) for each in nodes for other in bound[name_of(each)]]):
        return "node(s) didn't match pod affinity rules"
    return None


def _volume_obstacle(server, pod, node):
    for source in filter(
        None, (each.get("persistentVolumeClaim") for each in pod["spec"].get("volumes", ()))
    ):
        if not (claim := server.find(VOLUME_CLAIM, namespace_of(pod), source["claimName"])):
            return f'persistentvolumeclaim "{source["claimName"]}" not found'
        volume = server.find(VOLUME, "", claim["spec"].get("volumeName"))
        terms = volume and volume["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms")
        if terms and not any(selects(each, labels_of(node)) for each in terms):
            return "node(s) didn't match PersistentVolume's node affinity"
    return None


def _demand(pod):
    return demand_of(pod["spec"]) + amounts({"pods": 1})


def _host_ports(pod):
    field = "containerPort" if pod["spec"].get("hostNetwork") else "hostPort"
    ports = (port for each in pod["spec"]["containers"] for port in each.get("ports", ()))
    return {(each[field], each["protocol"]) for each in ports if each.get(field)}


def _suits_other_pods(pod, node, placed):
    def terms(of, affinity):
        return required(of["spec"], affinity) or ()

    def names(term, owner, other):
        near = "namespaceSelector" in term or namespace_of(other) in term.get(
            "namespaces", [namespace_of(owner)]
        )
        return near and selects(term.get("labelSelector"), labels_of(other))

    def together(term, other_node):
        domain = labels_of(node).get(term.get("topologyKey"))
        return domain is not None and domain == labels_of(other_node).get(term["topologyKey"])

    for other_node, other in placed:
        for one, two in ((pod, other), (other, pod)):
            if any(
                together(term, other_node) and names(term, one, two) for term in terms(one, "podAntiAffinity")
            ):
                return False
    for term in terms(pod, "podAffinity"):
        # The first pod of a group that is drawn to itself may go anywhere.
        hosts = [each for each, other in placed if names(term, pod, other)] or [node] * names(term, pod, pod)
        if not any(together(term, each) for each in hosts):
            return False
    return True
