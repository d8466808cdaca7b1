"""What a job asks for."""

from collections.abc import Hashable, Iterable, Mapping
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from gangline.model.quantities import Amounts
from gangline.model.selectors import Labels, Operator, Requirement, Selector, Toleration, matches

SortKey = tuple[bool, int, float, str, str]
NODE_NAME = "metadata.name"
"""The key under which a requirement tests a node's name."""
ALL_NODES = "all nodes"
"""As a topology key of anti-affinity: no node will do while such a pod is anywhere."""
OTHER_NODES = "other nodes"
"""Likewise: only the nodes that have such a pod will do, if any has."""


class HostPort(Struct, frozen=True):
    number: int
    protocol: str = "TCP"
    address: str = ""

    def clashes(self, other: "HostPort") -> bool:
        same_port = (self.number, self.protocol) == (other.number, other.protocol)
        return same_port and (not self.address or other.address in ("", self.address))


class PodTerm(Struct, frozen=True, cache_hash=True):
    """Some pods, and the node label that says what is near them."""

    selector: Selector
    topology_key: str
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None


class Spread(Struct, frozen=True, cache_hash=True):
    """A topology spread constraint that must hold."""

    term: PodTerm
    max_skew: int
    min_domains: int = 1
    among: "Constraints | None" = None
    """Given if only the nodes that meet these count."""
    tolerations: tuple[Toleration, ...] | None = None
    """Given if only the nodes whose taints these tolerate count."""


class PodInfo(Struct, frozen=True, gc=False, omit_defaults=True):
    """A pod's labels, and its pod rules: the host ports and the affinity that bear on other pods."""

    namespace: str = ""
    labels: Labels = {}
    ports: tuple[HostPort, ...] = ()
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()

    @property
    def has_pod_rules(self) -> bool:
        return bool(self.ports or self.affinity or self.anti_affinity or self.spread)

    @property
    def terms(self) -> tuple[PodTerm, ...]:
        return *self.affinity, *self.anti_affinity, *(each.term for each in self.spread)


class Constraints(Struct, frozen=True, cache_hash=True):
    """Which nodes a pod may use, and which it prefers, whatever runs on them."""

    selector: Selector = ()
    any_of: tuple[Selector, ...] | None = None
    """Required node affinity: one of these must hold."""
    tolerations: tuple[Toleration, ...] = ()
    hard: tuple[Selector, ...] = ()
    """A label rule's alternatives: the first under which the whole set fits."""
    soft: tuple[Selector, ...] = ()
    preferred: tuple[tuple[int, Selector], ...] = ()

    @property
    def size(self) -> int:
        selectors = [self.selector, *(self.any_of or ()), *self.hard, *self.soft]
        selectors += [selector for _, selector in self.preferred]
        return sum(max(len(each), 1) for each in selectors) + len(self.tolerations)

    def alternatives(self, choice: "Choice") -> tuple[Selector, ...]:
        """Those of the label rule that the choice leaves."""
        return self.hard if (chosen := choice.alternative) is None else self.hard[chosen : chosen + 1]


class Shape(Struct, frozen=True):
    """One pod. Its `requests` include `pods: 1`."""

    requests: Amounts
    constraints: Constraints = Constraints()
    pod_info: PodInfo = PodInfo()
    priority: int = 0
    """What kube-scheduler would let the pod displace: placeholders below this are free room."""
    placed: bool = True
    """False if another scheduler chooses the node, so that only quota is granted."""

    def __post_init__(self) -> None:
        # A request of 0 needs neither quota nor a node that has the resource.
        if not all(self.requests.values()):
            force_setattr(self, "requests", {name: value for name, value in self.requests.items() if value})


class TopologyRequest(Struct, frozen=True):
    """A pod set's request to stay within one value of a node label."""

    label: str
    required: bool = True


class OwnDomain(TopologyRequest, frozen=True):
    """The request of a set whose anti-affinity keeps every other such set out of its domain."""


class Choice(Struct, frozen=True, omit_defaults=True):
    """What was chosen for a whole pod set, and binds the pods that join it later."""

    flavors: Mapping[str, str] = {}
    """By resource."""
    labels: Labels = {}
    """Node labels that the flavors and the topology domain require."""
    tolerations: tuple[Toleration, ...] = ()
    alternative: int | None = None
    domain: Labels = {}


class PodSet(Struct, frozen=True):
    name: str
    shape: Shape
    count: int
    step: int = 0
    """If not 0, growth may be granted in part, in steps of this size."""
    topology: TopologyRequest | None = None
    group: str = ""
    """Sets of one group share their flavors and their topology domain."""
    choice: Choice | None = None
    """Given if the set already has pods."""

    @property
    def sizes(self) -> range:
        """The counts in which it may be granted. What is left over from whole steps completes a replica."""
        step = self.step or self.count or 1
        return range(self.count % step or step, self.count + 1, step)

    def without(self, nodes: tuple[str, ...]) -> "PodSet":
        return self._narrowed(Operator.NOT_IN, nodes)

    def only_on(self, nodes: tuple[str, ...]) -> "PodSet":
        return self._narrowed(Operator.IN, nodes)

    def _narrowed(self, operator: Operator, nodes: tuple[str, ...]) -> "PodSet":
        if not nodes:
            return self
        own = self.shape.constraints
        constraints = replace(own, selector=(*own.selector, Requirement(NODE_NAME, operator, nodes)))
        return replace(self, shape=replace(self.shape, constraints=constraints))


class Purpose(IntEnum):
    REPAIR = 0
    START = 1
    GROW = 2


class Replacement(Struct, frozen=True):
    """The job that an ask is to take the place of. It runs until then, and is never preempted for it."""

    job: str
    stops_first: bool = False
    """Whether it is stopped, whatever the queue's policies, if there is no room for both."""


class Ask(Struct, frozen=True, omit_defaults=True):
    """A nomination is stored with a digest of it, which a new field with a default does not change."""

    job: str
    namespace: str
    pod_sets: tuple[PodSet, ...]
    queue: str = ""
    """A ClusterQueue's name, or none for a job that needs only nodes."""
    priority: int = 0
    since: float = 0.0
    purpose: Purpose = Purpose.START
    serial: int = 0
    """Changes whenever the job has been granted something, which makes the same words a new ask."""
    name: str = ""
    """Orders the jobs of one second, which is as finely as Kubernetes tells an age."""
    preempts: bool = True
    """False if nobody may be evicted for it."""
    avoid: tuple[str, ...] = ()
    """Nodes that it gets only if it does not fit without them, the worst first."""
    user: str = ""
    may_borrow: bool = True
    limit: float | None = None
    """For a start: the most seconds that it can hold room, with its pods' grace period."""
    replaces: Replacement | None = None
    """For a start."""
    later: tuple[tuple[PodSet, ...], ...] = ()
    """For a start: the gangs that the job will ask for after this one. Each must fit an empty cluster."""
    paid: Mapping[str, Choice] | None = None
    """By pod set, if the job holds its quota already and asks only for nodes."""
    closed_flavors: frozenset[str] = frozenset()
    """For a job that runs: those with an admission check that it has not passed."""

    @property
    def is_booked(self) -> bool:
        """Whether nodes are being made for it. Each is kept for it as it comes."""
        return self.paid is not None and self.purpose is Purpose.REPAIR

    @property
    def order(self) -> SortKey:
        """By priority and age. Within a queue, `Lines.key` also favours short jobs."""
        return self.purpose is not Purpose.REPAIR, -self.priority, self.since, self.name, self.job

    @property
    def least(self) -> tuple[PodSet, ...]:
        """The smallest part of the ask that is worth granting."""
        if self.purpose is not Purpose.GROW:
            return self.pod_sets
        fixed = tuple(each for each in self.pod_sets if not each.step)
        return fixed or tuple(replace(each, count=each.sizes[0]) for each in self.pod_sets[:1])

    @property
    def has_pod_rules(self) -> bool:
        return any(each.shape.pod_info.has_pod_rules for each in self.pod_sets)

    def is_selected_by(self, term: PodTerm) -> bool:
        """Whether any of its pods has the labels that the term selects."""
        return any(matches(term.selector, each.shape.pod_info.labels) for each in self.pod_sets)

    def equivalence_key(self, anti_affinity: Iterable[PodTerm]) -> Hashable:
        """Equal for asks that need the same, given these terms, whoever asks and for how long."""
        if self.purpose is not Purpose.START or self.replaces or self.paid is not None:
            return self.job
        # A set's labels decide whether the other sets of the gang must be near it or apart from it.
        with_labels = self.has_pod_rules or any(map(self.is_selected_by, anti_affinity))

        def needs_of(each: PodSet) -> Hashable:
            shape, pod_info = each.shape, each.shape.pod_info
            labels = (self.namespace, frozenset(pod_info.labels.items())) if with_labels else None
            pod_rules = labels, pod_info.ports, pod_info.affinity, pod_info.anti_affinity, pod_info.spread
            needs = frozenset(shape.requests.items()), shape.constraints, shape.priority, shape.placed
            return each.name, each.count, each.topology, each.group, needs, pod_rules

        gangs = tuple(tuple(map(needs_of, each)) for each in (self.pod_sets, *self.later))
        return self.queue, self.priority, self.preempts, self.may_borrow, gangs
