"""What a pod's template says of where it may run, and the classes that it may name."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from gangline.model.objects import Manifest, Stored, Wire
from gangline.model.quantities import Quantity
from gangline.model.selectors import Labels, Selector, Toleration

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class NodeTerm(Wire, frozen=True):
    match_expressions: Selector = ()
    match_fields: Selector = ()

    @property
    def selector(self) -> Selector:
        return self.match_expressions + self.match_fields


class _Required(Wire, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class _Preferred(Wire, frozen=True):
    weight: Annotated[int, Meta(ge=1, le=100)]
    preference: NodeTerm


class _NodeAffinity(Wire, frozen=True):
    required_during_scheduling_ignored_during_execution: _Required | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[_Preferred, ...] = ()

    @property
    def required(self) -> tuple[Selector, ...] | None:
        """One of these must hold. An empty term matches no node."""
        given = self.required_during_scheduling_ignored_during_execution
        return tuple(filter(None, (each.selector for each in given.node_selector_terms))) if given else None

    @property
    def preferred(self) -> tuple[tuple[int, Selector], ...]:
        given = self.preferred_during_scheduling_ignored_during_execution
        return tuple((each.weight, each.preference.selector) for each in given)


class _Affinity(Wire, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()


class _ClaimSource(Wire, frozen=True):
    claim_name: str = ""


class Volume(Wire, frozen=True):
    persistent_volume_claim: _ClaimSource | None = None
    ephemeral: Manifest | None = None


class SchedulingSpec(Wire, frozen=True):
    """The parts of a pod's spec that matter only before it has a node."""

    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    runtime_class_name: str = ""
    scheduler_name: str = ""
    topology_spread_constraints: tuple[Manifest, ...] = ()
    resource_claims: tuple[Manifest, ...] = ()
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
