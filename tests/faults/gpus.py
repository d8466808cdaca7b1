"""The histories count GPUs alone."""

from gangline.model.resources import NODE, POD
from tests.builders import GPU
from tests.virtual.objects import has_ended, name_of
from tests.virtual.selectors import node_terms


def gpus_of(pod):
    return sum(
        int(each.get("resources", {}).get("limits", {}).get(GPU, 0)) for each in pod["spec"]["containers"]
    )


def node_of(pod):
    """The node that it is bound or pinned to, if any."""
    pins = (each["values"][0] for term in node_terms(pod["spec"]) for each in term.get("matchFields", ()))
    return pod["spec"].get("nodeName") or next(pins, None)


def capacity_of(node):
    return int(node["status"]["allocatable"][GPU])


def free_gpus(server):
    """Those of each node that no bound pod has."""
    free = {name_of(node): capacity_of(node) for node in server.all(NODE)}
    for pod in server.all(POD):
        if pod["spec"].get("nodeName") in free and not has_ended(pod):
            free[pod["spec"]["nodeName"]] -= gpus_of(pod)
    return free
