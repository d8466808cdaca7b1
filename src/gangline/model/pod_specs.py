"""What a pod's template says of where it may run, and the classes that it may name."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta

from gangline.model.objects import Stored, Wire
from gangline.model.quantities import Quantity
from gangline.model.selectors import Labels, LabelSelector, Selector, Toleration

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class NodeTerm(Wire, frozen=True):
    match_expressions: Selector = ()
    match_fields: Selector = ()

    @property
    def selector(self) -> Selector:
        return self.match_expressions + self.match_fields


class NodeSelector(Wire, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()

    @property
    def selectors(self) -> tuple[Selector, ...]:
        """One of these must hold. An empty term matches no node."""
        return tuple(filter(None, (each.selector for each in self.node_selector_terms)))


class _Preferred(Wire, frozen=True):
    weight: Annotated[int, Meta(ge=1, le=100)]
    preference: NodeTerm


class _NodeAffinity(Wire, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[_Preferred, ...] = ()

    @property
    def required(self) -> tuple[Selector, ...] | None:
        given = self.required_during_scheduling_ignored_during_execution
        return given.selectors if given else None

    @property
    def preferred(self) -> tuple[tuple[int, Selector], ...]:
        given = self.preferred_during_scheduling_ignored_during_execution
        return tuple((each.weight, each.preference.selector) for each in given)


class _Affinity(Wire, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()


class _ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class ClaimSpec(Wire, frozen=True):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""


class _ClaimTemplate(Wire, frozen=True):
    spec: ClaimSpec = ClaimSpec()


class _Ephemeral(Wire, frozen=True):
    volume_claim_template: _ClaimTemplate = _ClaimTemplate()


class Volume(Wire, frozen=True, gc=False):
    persistent_volume_claim: _ClaimSource | None = None
    ephemeral: _Ephemeral | None = None


class SpreadConstraint(Wire, frozen=True):
    max_skew: Annotated[int, Meta(ge=1, lt=2**31)]
    topology_key: str
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: Annotated[int, Meta(ge=1, lt=2**31)] = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"


class SchedulingSpec(Wire, frozen=True):
    """The parts of a pod's spec that matter only before it has a node."""

    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    runtime_class_name: str = ""
    scheduler_name: str = ""
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()


class TemplateMeta(Wire, frozen=True):
    labels: Labels = {}
    annotations: Labels = {}


class PriorityClass(Stored, frozen=True):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class _Overhead(Wire, frozen=True):
    pod_fixed: Mapping[str, Quantity] = {}


class _RuntimeScheduling(Wire, frozen=True):
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Stored, frozen=True):
    overhead: _Overhead = _Overhead()
    scheduling: _RuntimeScheduling = _RuntimeScheduling()
