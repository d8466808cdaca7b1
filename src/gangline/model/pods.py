"""Pods, as far as Gangline reads them, and what they cost."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Raw, field, msgpack
from msgspec.structs import force_setattr

from gangline.model.errors import Invalid
from gangline.model.objects import Stored, Wire
from gangline.model.pod_specs import REQUIRED, Volume
from gangline.model.pod_statuses import (
    DISRUPTED,
    ContainerState,
    ContainerStatus,
    PodCondition,
    PodStatus,
    Terminated,
    Waiting,
)
from gangline.model.quantities import LARGEST, PODS, Amounts, Quantity, amounts, is_extended, largest, total
from gangline.model.selectors import Labels, LabelSelector
from gangline.model.sharing import shared, shared_mapping


class Resources(Wire, frozen=True, gc=False):
    requests: Mapping[str, Quantity] = {}
    limits: Mapping[str, Quantity] = {}


PortNumber = Annotated[int, Meta(ge=0, le=65535)]


class Port(Wire, frozen=True, gc=False):
    container_port: PortNumber = 0
    name: str = ""
    protocol: str = "TCP"
    host_port: PortNumber = 0
    host_ip: str = field(default="", name="hostIP")


class Container(Wire, frozen=True, gc=False):
    name: str = ""
    resources: Resources = Resources()
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""


class PodAffinityTerm(Wire, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PodAffinity(Wire, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=REQUIRED)


_NOTHING = Raw(b"null")
_COMING_UP = (
    "SchedulingGated",
    "Pending",
    "ContainerCreating",
    "ContainersNotInitialized",
    "ContainersNotReady",
)
_ORDINARY = (*_COMING_UP, "Running", "PodCompleted", "Succeeded")


class Affinity(Wire, frozen=True, gc=False):
    node_affinity: Raw = _NOTHING
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Named(Wire, frozen=True):
    name: str = ""


class PodClaim(Wire, frozen=True):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


_NO_AFFINITY = Affinity()


def _shared(containers: tuple[Container, ...]) -> tuple[Container, ...]:
    """By their encoding, since they hold maps and so have no hash."""
    return _containers_in(msgpack.encode(containers))


@lru_cache(maxsize=1024)
def _containers_in(encoded: bytes) -> tuple[Container, ...]:
    return msgpack.decode(encoded, type=tuple[Container, ...])


class PodSpec(Wire, frozen=True, gc=False):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: Mapping[str, Quantity] = {}
    node_name: str = ""
    node_selector: Labels = {}
    affinity: Affinity = _NO_AFFINITY
    host_network: bool = False
    priority: int = 0
    priority_class_name: str = ""
    active_deadline_seconds: int | None = None
    restart_policy: str = "Always"
    scheduling_gates: tuple[Named, ...] = ()
    tolerations: Raw = _NOTHING
    topology_spread_constraints: Raw = _NOTHING
    scheduler_name: str = ""
    termination_grace_period_seconds: int = 30
    resource_claims: tuple[PodClaim, ...] = ()
    volumes: tuple[Volume, ...] = ()
    """Only those that mount a claim."""

    def __post_init__(self) -> None:
        force_setattr(self, "containers", _shared(self.containers))
        force_setattr(self, "init_containers", _shared(self.init_containers))
        force_setattr(self, "overhead", shared_mapping(self.overhead))
        force_setattr(self, "node_selector", shared_mapping(self.node_selector))
        force_setattr(self, "priority_class_name", shared(self.priority_class_name))
        force_setattr(self, "restart_policy", shared(self.restart_policy))
        force_setattr(self, "scheduler_name", shared(self.scheduler_name))
        claims = (each for each in self.volumes if each.persistent_volume_claim or each.ephemeral)
        force_setattr(self, "volumes", shared(tuple(claims)))
        # These matter only until the pod has a node, and a Raw keeps its whole source alive.
        for owner, name in (
            (self, "tolerations"),
            (self, "topology_spread_constraints"),
            (self.affinity, "node_affinity"),
        ):
            force_setattr(owner, name, _NOTHING if self.node_name else getattr(owner, name).copy())
        if self.affinity == _NO_AFFINITY:
            force_setattr(self, "affinity", _NO_AFFINITY)

    @property
    def has_extended_resources(self) -> bool:
        """The API server wants a limit for each."""
        limits = (each.resources.limits for each in (*self.containers, *self.init_containers))
        return any(is_extended(name) and str(value) != "0" for each in limits for name, value in each.items())

    def requests(self, defaults: Amounts = {}) -> Amounts:
        """What kube-scheduler will count. `defaults` are a LimitRange's, for containers that name none."""
        sizes = self.containers, self.init_containers, self.resources, self.overhead, defaults
        return _requests_of(msgpack.encode(sizes))


@lru_cache(maxsize=256)
def _requests_of(sizes: bytes) -> Amounts:
    """By their encoding, as with containers. Most pods are like many others."""
    parts = tuple[tuple[Container, ...], tuple[Container, ...], Resources, Mapping[str, Quantity], Amounts]
    containers, init_containers, own, overhead, defaults = msgpack.decode(sizes, type=parts)
    # Unless a container asks, a pod's own limit becomes its request, before a LimitRange has its say.
    limits, asked = amounts(own.limits), _of_containers(containers, init_containers, {})
    limits = {name: value for name, value in limits.items() if name not in asked or "hugepages" in name}
    defaulted = _of_containers(containers, init_containers, defaults) if defaults else asked
    whole = {**defaulted, **limits, **amounts(own.requests)}
    return {name: value for name, value in total((whole, amounts(overhead))).items() if value}


def _of_containers(
    containers: Sequence[Container], init_containers: Sequence[Container], defaults: Amounts
) -> Amounts:
    def own(container: Container) -> Amounts:
        return {**defaults, **amounts({**container.resources.limits, **container.resources.requests})}

    sidecars: Amounts = {}
    while_starting: Amounts = {}
    for container in init_containers:
        beside = total((sidecars, own(container)))
        while_starting = largest((while_starting, beside))
        if container.restart_policy == "Always":
            sidecars = beside
    return largest((while_starting, total((sidecars, *map(own, containers)))))


class Pod(Stored, frozen=True, gc=False):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def requests(self) -> Amounts:
        """With its place among the node's pods. The API server lets amounts pass that no node could have."""
        try:
            requests = {name: min(value, LARGEST) for name, value in self.spec.requests().items()}
        except Invalid as error:
            requests = {error.path: LARGEST}
        return shared_mapping({**requests, PODS: 1})

    @property
    def statuses(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    @property
    def exited(self) -> bool:
        """Whether nothing in it will run again. Its kubelet may take seconds more to call it ended."""
        endings = [each.state.terminated for each in self.status.container_statuses]
        again = {"Never": False, "OnFailure": any(each and each.exit_code for each in endings)}
        return self.ended or (
            bool(endings) and all(endings) and not again.get(self.spec.restart_policy, True)
        )

    @property
    def ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def running(self) -> bool:
        return self.status.phase == "Running" and not self.metadata.terminating

    @property
    def ready(self) -> bool:
        return self.running and self.holds("Ready")

    @property
    def all_running(self) -> bool:
        """Whether each of its containers is, whatever their readiness probes say."""
        return self.running and all(each.state.running for each in self.status.container_statuses)

    @property
    def started(self) -> bool:
        """Whether any of its containers has."""
        return any(each.started for each in self.statuses)

    @property
    def past_its_limits(self) -> bool:
        """Whether its kubelet has ended it for its own deadline, or the storage or memory that it used."""
        status = self.status
        if status.phase != "Failed" or status.reason != "Evicted" or not self.started:
            return status.reason == "DeadlineExceeded"
        # A node that is short evicts other pods too. It names a container that used more than it requested.
        return not self.holds(DISRUPTED) or (
            "Container " in status.message and " was using " in status.message
        )

    @property
    def rejected(self) -> bool:
        """Whether its node has turned it away, for a reason of whatever name."""
        if self.status.phase != "Failed" or self.started or self.past_its_limits:
            return False
        return bool(self.spec.node_name) and not (self.holds(DISRUPTED) or self.metadata.terminating)

    @property
    def disrupted(self) -> bool:
        """Whether the pod ends through no fault of its own: a drain, a deletion, a lost or a bad node."""
        if self.past_its_limits:
            return False
        # A kubelet that restarts admits its pods again, and may turn away one that has run.
        turned_away = self.status.reason.startswith(("OutOf", "Node", "UnexpectedAdmission", "Terminated"))
        return self.holds(DISRUPTED) or self.metadata.terminating or self.rejected or turned_away

    @property
    def unschedulable_since(self) -> float | None:
        if self.spec.node_name or self.status.nominated_node_name:
            return None
        if not (scheduled := self.condition("PodScheduled")) or scheduled.reason != "Unschedulable":
            return None
        since = scheduled.last_transition_time
        return since.timestamp() if since else self.metadata.created

    def ran_for(self, now: float) -> float:
        """Seconds that its containers ran, which leaves out the time that its image took to pull."""
        spans = [0.0]
        for container in self.status.container_statuses:
            if (ended := container.state.terminated) and ended.started_at and ended.finished_at:
                # containerd says that a container which could not be started was started in 1970.
                if ended.started_at.timestamp() > 0:
                    spans.append((ended.finished_at - ended.started_at).total_seconds())
            elif (running := container.state.running) and running.started_at:
                spans.append(now - running.started_at.timestamp())
        return max(spans)

    @property
    def ended_at(self) -> float:
        """When its last container did, or 0 if that is not known."""
        ends = (each.state.terminated for each in self.status.container_statuses)
        return max((each.finished_at.timestamp() for each in ends if each and each.finished_at), default=0)

    def starts_after(self, time: float) -> Iterator[float]:
        """When those runs of its containers began that had not ended by then."""
        for container in self.status.container_statuses:
            for run in (container.last_state.terminated, container.state.terminated, container.state.running):
                ended = run.finished_at if isinstance(run, Terminated) else None
                if run and run.started_at and not (ended and ended.timestamp() <= time):
                    yield run.started_at.timestamp()

    def condition(self, name: str) -> PodCondition | None:
        for each in self.status.conditions:
            if each.type == name:
                return each
        return None

    def holds(self, name: str) -> bool:
        return (found := self.condition(name)) is not None and found.status == "True"

    def container(self, name: str) -> ContainerStatus:
        found = (each for each in self.status.container_statuses if each.name == name)
        return next(found, ContainerStatus(name))

    def trouble(self) -> tuple[str, str]:
        """The reason, and a message, for the pod's not being ready."""
        if self.status.reason:  # What its containers then say is only the consequence.
            return self.status.reason, self.status.message
        for container in self.statuses:
            crash = container.last_state.terminated
            match container.state:
                case ContainerState(waiting=Waiting("CrashLoopBackOff" as reason)) if crash:
                    return reason, container.exit(crash)
                case ContainerState(waiting=Waiting(reason, message)) if reason not in (
                    "",
                    "PodInitializing",
                ):
                    return reason, message
                case ContainerState(terminated=Terminated(code, reason) as ending) if code:
                    return reason or "Error", container.exit(ending)
        for name in ("PodScheduled", "Initialized", "Ready"):
            if (condition := self.condition(name)) and condition.status != "True" and condition.reason:
                return condition.reason, condition.message
        return "Terminating" if self.metadata.terminating else self.status.phase, ""

    @property
    def troubled(self) -> bool:
        """Whether it is unready for another reason than its coming or going."""
        return not (self.ready or self.metadata.terminating) and self.trouble()[0] not in _ORDINARY

    def account(self) -> str:
        """`trouble` as a clause that names the pod."""
        reason, message = self.trouble()
        return f"pod {self.name}: {reason}" + (f" ({_last_lines(message)})" if message else "")


def _last_lines(text: str, most: int = 500) -> str:
    return text if len(text) <= most else text[-most:].split("\n", 1)[-1]
