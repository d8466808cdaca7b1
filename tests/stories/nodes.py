"""Breaking a virtual cluster's nodes, and seeing where pods have gone."""

from gangline.model.resources import POD
from tests.virtual.node_faults import set_fault


def node_of(pod):
    return pod["spec"].get("nodeName")


def afflict(space, node, fault):
    set_fault(space.cluster.server, node, fault)


def ever_on(space, node):
    """The UIDs of all pods that have been bound to it."""
    versions = (new for *_, new in space.cluster.server.log(POD) if new)
    return {each["metadata"]["uid"] for each in versions if node_of(each) == node}
