"""What is wrong with a node, as its annotation says, and what Kubernetes does about one that is dead."""

from gangline.model.resources import NODE, POD
from tests.virtual.objects import annotations_of, has_ended, is_terminating, key_of, name_of, with_condition
from tests.virtual.selectors import tolerates

FAULT = "virtual/fault"
DEAD = "dead"
"""Its kubelet is silent."""
REJECTS = "rejects"
"""Its device plug-in fails, so that it turns away each pod that asks for a GPU."""
CRASHES = "crashes"
"""Each pod with a GPU is killed a second after its start."""
UNSCHEDULABLE = "unschedulable"
"""kube-scheduler refuses it, for a reason that Gangline cannot see."""

MARKED_AFTER = 50
EVICTED_AFTER = 300
_UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}


def fault_of(node):
    return annotations_of(node).get(FAULT) if node else None


def set_fault(server, node, fault):
    """None mends it."""
    server.patch(NODE, "", node, {"metadata": {"annotations": {FAULT: fault}}})


def mark(server, name):
    """As the node lifecycle controller does, by whether the kubelet is heard."""
    if not (node := server.find(NODE, "", name)):
        return
    dead = fault_of(node) == DEAD
    ready = {"type": "Ready", "status": "Unknown" if dead else "True"}
    taints = [each for each in node.get("spec", {}).get("taints", ()) if each != _UNREACHABLE]
    server.patch(NODE, "", name, {"spec": {"taints": taints + [_UNREACHABLE] * dead or None}})
    server.set_status(NODE, "", name, node["status"] | {"conditions": [ready]})
    for pod in _pods_on(server, name):
        if pod["status"]["phase"] == "Running":
            server.set_status(POD, *key_of(pod), with_condition(pod["status"], "Ready", not dead))


def evict(server, name):
    node = server.find(NODE, "", name)
    if fault_of(node) == DEAD and _UNREACHABLE in node["spec"].get("taints", ()):
        for pod in _pods_on(server, name_of(node)):
            for_ever = [
                each for each in pod["spec"].get("tolerations", ()) if "tolerationSeconds" not in each
            ]
            if not is_terminating(pod) and not tolerates({"tolerations": for_ever}, _UNREACHABLE):
                status = with_condition(pod["status"], "DisruptionTarget", True, "DeletionByTaintManager")
                server.set_status(POD, *key_of(pod), status)
                server.delete(POD, *key_of(pod))


def _pods_on(server, name):
    return [each for each in server.all(POD) if each["spec"].get("nodeName") == name and not has_ended(each)]
