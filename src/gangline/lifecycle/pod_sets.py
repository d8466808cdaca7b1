"""How a kind describes one set of like pods."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto

from msgspec import Struct

from gangline.model.association import Association
from gangline.model.devices import DeviceClaimSpec
from gangline.model.names import digest
from gangline.model.objects import Manifest
from gangline.model.pod_specs import ClaimSpec, PriorityClass
from gangline.model.pods import Pod
from gangline.model.quantities import Amounts
from gangline.model.resources import Resource
from gangline.model.selectors import Labels
from gangline.queues.api import KUEUE_GATE
from gangline.queues.checks import PodSetUpdate
from gangline.scheduling import PodSet

GATE = "gangline.dev/placement"
POD_SET_LABEL = "gangline.dev/pod-set"
LOGS_ANNOTATION = "gangline.dev/logs"
"""Names the container whose output is the job's own."""
GATES = GATE, KUEUE_GATE
"""A pod waits for Gangline behind either."""


class PodIdentity(Struct, frozen=True):
    """Which of a set's pods one is."""

    index: int
    serial: int
    replica_serial: int
    """The serial of the first host of its replica."""
    attempt: int = 1
    """How often its job has been started, this time included."""


class PodMaker(Struct, frozen=True):
    name: Callable[[PodIdentity], str]
    template: Callable[[PodIdentity], Manifest]
    """The set's template, with what differs from pod to pod. It must ask for the same room."""
    annotations: Callable[[Labels], Labels] = lambda node_labels: {}
    """What to tell a pod, given the labels that are certain of its node."""


class ScaleDown(Enum):
    """Which pods go when there are more than the set wants."""

    LEAST_READY = auto()
    HIGHEST_INDEX = auto()
    NOT_STARTED = auto()


class PodSetSpec(Struct, frozen=True, kw_only=True):
    name: str
    path: str
    """Where the template stands in the job, for messages."""
    template: Manifest
    count: int
    pods: Association
    child: str | None = None
    """The key of the child whose pods these are, if it shares the job's grant."""
    maker: PodMaker | None = None
    """How Gangline makes the pods. None if it does not, or not yet."""
    external: bool = False
    """Another controller makes the pods, from a `gated` template."""
    inherited: Sequence[Pod] = ()
    """The pods that it makes from another operator's template instead, which has no gate and no labels."""
    retried: bool = False
    """Whether each of that controller's pods is a try at the job's own program."""
    minimum: int | None = None
    """Given for an elastic set: it starts with this many pods, and may be shrunk to it."""
    hosts: int = 1
    """How many pods make one replica, which lives and dies whole."""
    replica_label: str = ""
    """The label that the pods of one replica share, by which another operator's are sorted into replicas."""
    scale_down: ScaleDown = ScaleDown.LEAST_READY
    awaited: bool = True
    """False if the gang is ready without these pods."""
    waiting_pods: int = 0
    """How many pods may be made before they have room, gated and holding nothing."""
    dry_run: Callable[[Manifest], Manifest | None] = lambda spec: spec
    """Makes the pods' spec acceptable before the job's other children exist. None if it is no real pod's."""
    own_claims: Mapping[str, ClaimSpec] = {}
    """The PersistentVolumeClaims that the job makes once it has its grant, by name."""
    own_device_claims: Mapping[tuple[Resource, str], DeviceClaimSpec] = {}
    """Likewise its ResourceClaims and their templates."""
    claim_per_pod: bool = False
    """Whether another controller gives each pod a claim that the template does not name."""
    exists: bool = False
    """Whether its pods are made before the job has room."""
    serving: bool = False
    """Whether, once started, its pods are of use without each other, so that one's trouble ends no other."""
    may_idle: bool = False
    """Whether a pod is up once it runs, since its readiness says only whether it takes traffic."""
    like: Pod | None = None
    """The pod that the template was read from."""
    unqueued: bool = False
    """Whether that pod has no gate, and so is charged for the room that it takes."""
    replica: bool = False
    """Whether the job is one of several that can do without each other."""
    later: int = 0
    """For a job that runs in stages: how many of these pods it will need, once their `stage` has come."""
    stage: str = ""
    stays_for: frozenset[str] = frozenset()
    """The later stages beside which these pods go on running."""
    exclusive: bool = False
    """Whether its kind has added the anti-affinity by which it has its topology's domain to itself."""
    keeps_age: bool = False
    """Whether pods that it lacks wait with the job's age, since they are no growth but its next stage."""
    elsewhere: bool = False
    """Whether its pods run outside this cluster, which so grants only quota and looks up nothing for them."""

    @property
    def key(self) -> str:
        """Its name among all that share the grant."""
        return (self.child or "") + self.name

    @property
    def min_count(self) -> int:
        return self.count if self.minimum is None else min(self.minimum, self.count)


class Mutation(Struct, frozen=True):
    """What the API server made of a set's pods, for as long as their template has this digest."""

    template: str
    requests: Amounts
    node_selector: Labels


class ResolvedPodSet(Struct, frozen=True):
    """A pod set, with what its template comes to in this cluster."""

    spec: PodSetSpec
    demand: PodSet
    template_digest: str
    """Of its shape as written."""
    mutation: Mutation | None = None
    pinned: bool = True
    priority_class: PriorityClass | None = None
    unusable: tuple[str, str] | None = None
    """A reason and a claim's name, if that claim keeps its pods from starting anywhere."""
    devices: Amounts = {}
    """The part of its requests that comes from ResourceClaims."""
    doubt: str = ""
    """Why Gangline cannot tell which nodes have its devices, as a clause."""
    update: PodSetUpdate = PodSetUpdate()
    """What admission checks add to its pods."""
    missing_class: tuple[str, str] | None = None
    """The kind and name of a RuntimeClass or a PriorityClass that it names in vain."""

    @property
    def shape_digest(self) -> str:
        return digest(self.mutation) if self.mutation else self.template_digest


def is_gated(pod: Pod) -> bool:
    return bool(gates := pod.spec.scheduling_gates) and any(each.name in GATES for each in gates)


def other_gates(pod: Pod) -> list[Manifest]:
    return [{"name": each.name} for each in pod.spec.scheduling_gates if each.name not in GATES]


def gated(template: Manifest, owner: Association, key: str) -> tuple[Manifest, Association]:
    """A template for another controller whose pods wait to be placed, and the association that finds them."""
    pods = Association(owner.namespace, owner.job, {POD_SET_LABEL: digest(key)})
    metadata, spec = template.get("metadata") or {}, template.get("spec") or {}
    gates = [each for each in spec.get("schedulingGates") or () if each != {"name": GATE}]
    metadata = {**metadata, "labels": {**(metadata.get("labels") or {}), **pods.all_labels}}
    spec = {**spec, "schedulingGates": [*gates, {"name": GATE}]}
    return {**template, "metadata": metadata, "spec": spec}, pods
