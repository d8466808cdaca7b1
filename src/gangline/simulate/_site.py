"""The nodes and queues on which a trace is replayed."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gangline.client.files import read_manifests
from gangline.model.documents import read_documents
from gangline.model.errors import GanglineError, Invalid, closest
from gangline.model.nodes import NodeView
from gangline.model.objects import Manifest, Object, Wire, read
from gangline.model.quantities import CPU, MEMORY, PODS, gpu_count
from gangline.model.selectors import Labels
from gangline.queues.api import FLAVOR, TOPOLOGY, FlavorSpec, TopologySpec
from gangline.queues.config import check_queue_object, read_queues
from gangline.sandbox import node_manifests, read_nodes
from gangline.scheduling import GPU_MODEL, Node, Queues
from gangline.simulate._jobs import GPU, Job
from gangline.simulate._sheet import parse_sheet, read_text

_NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
_QUEUE_KINDS = ("ClusterQueue", "Cohort", "ResourceFlavor", "Topology", "QueuePolicy")
"""In the order of `read_queues`' arguments."""


class Site(Struct, frozen=True):
    nodes: list[Node]
    queues: Queues = Queues()
    local_queues: Mapping[tuple[str, str], str] = {}
    """The ClusterQueue behind each namespace and name."""
    namespaces: Mapping[str, Labels] = {}

    @property
    def gpus(self) -> int:
        return sum(gpu_count(node.allocatable) for node in self.nodes if node.ready and not node.cordoned)

    def queue_of(self, job: Job) -> str:
        """The ClusterQueue that the job joins. Without queues, what it names is only a heading."""
        known = [each.name for each in self.queues.queues]
        if job.queue in known or job.in_no_queue:
            return job.queue
        if local := self.local_queues.get((job.namespace, job.queue or "default")):
            return local
        return job.queue or (known[0] if len(known) == 1 else "")

    def limit_of(self, job: Job) -> float | None:
        """Its own time limit, or what its queue allows if that is less."""
        queue, own = self.queue_of(job), job.time_limit or None
        allowed = (each.times.run_time(own) for each in self.queues.queues if each.name == queue)
        return min(filter(None, (own, *allowed)), default=None)


def read_site(nodes: Path, queues: Path | None = None) -> Site:
    return changed(Site([]), nodes, queues)


def changed(site: Site, nodes: Path | None, queues: Path | None) -> Site:
    """With other nodes, other queues, or both."""
    site = replace(site, nodes=_read_nodes(nodes)) if nodes else site
    if queues:
        new = _with_queues(site.nodes, queues)
        return replace(new, namespaces={**site.namespaces, **new.namespaces})
    return site


def _read_nodes(nodes: Path) -> list[Node]:
    found: dict[str, Node] = {}
    for node in _nodes(nodes):
        if found.setdefault(node.name, node) is not node:
            raise GanglineError(f"{nodes}: two nodes are named {node.name}")
    if not found:
        raise GanglineError(f"{nodes}: holds no Node")
    return list(found.values())


class _LocalQueueSpec(Wire, frozen=True):
    cluster_queue: str


def _nodes(path: Path) -> Iterator[Node]:
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        for row in parse_sheet(str(path), read_text(path), [_NODE_COLUMNS]).rows:
            name, model = row.read("sn", str), row.text("model")
            room = {
                CPU: row.whole("cpu_milli"),
                MEMORY: row.whole("memory_mib") * 2**20,
                GPU: row.whole("gpu"),
            }
            labels = {"kubernetes.io/hostname": name} | ({GPU_MODEL: model} if model else {})
            yield Node(name, room | {PODS: 110}, labels)
    elif any(isinstance(each, dict) and "kind" in each for each in read_documents(path)):
        for document in read_manifests([path]):
            if document.manifest["kind"] != "Node":
                raise document.error("only the kind Node belongs in a file of nodes")
            try:
                yield _node(document.manifest)
            except Invalid as error:
                raise document.error(error) from None
    else:
        yield from (_node(each) for spec in read_nodes(path) for each in node_manifests(spec))


def _node(manifest: Manifest) -> Node:
    """One that was written by hand need not say that it is ready, nor how many pods it takes."""
    view = read(manifest, NodeView)
    if not view.status.allocatable:
        raise Invalid("status.allocatable", "is required")
    node, said = Node.of(view), any(each.type == "Ready" for each in view.status.conditions)
    return replace(node, allocatable={PODS: 110, **node.allocatable}, ready=node.ready or not said)


def _with_queues(nodes: list[Node], path: Path) -> Site:
    kinds: dict[str, dict[str, Object]] = {kind: {} for kind in _QUEUE_KINDS}
    local, namespaces = {}, {}
    for document in read_manifests([path]):
        try:
            meta = (stored := read(document.manifest, Object)).metadata
            match kind := document.manifest["kind"]:
                case "LocalQueue":
                    local[meta.namespace or "default", meta.name] = stored.spec(_LocalQueueSpec).cluster_queue
                case "Namespace":
                    namespaces[meta.name] = meta.labels
                case _ if kind in kinds:
                    _check(kind, stored)
                    kinds[kind][meta.name] = stored
                case _ if meant := _misspelt(kind):
                    raise Invalid("kind", f"did you mean {meant}?")
        except Invalid as error:
            raise document.error(error) from None
    if not kinds["ClusterQueue"]:
        raise GanglineError(f"{path}: holds no ClusterQueue")
    return Site(nodes, read_queues(*(each.values() for each in kinds.values())), local, namespaces)


def _misspelt(kind: str) -> str | None:
    """Other kinds are skipped, so a slip would change the result unseen. ClusterRole is not so close."""
    return closest(kind, (*_QUEUE_KINDS, "LocalQueue", "Namespace"), likeness=0.85)


def _check(kind: str, stored: Object) -> None:
    """As `submit` does, and also the types of fields, since no API server has seen the object."""
    check_queue_object(kind, stored)
    if kind == FLAVOR.kind:
        stored.spec(FlavorSpec)
    elif kind == TOPOLOGY.kind:
        stored.spec(TopologySpec)
