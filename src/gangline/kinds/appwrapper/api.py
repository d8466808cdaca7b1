"""The union of MCAD's `v1beta1` and of `v1beta2`. Their specs share no field, so they need no webhook."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import field
from msgspec.structs import replace

from gangline.model.definition import AGE, IMMUTABLE, Column, Definition, Int32, default
from gangline.model.objects import Manifest, Wire
from gangline.model.quantities import Quantity
from gangline.model.resources import Resource
from gangline.model.selectors import Labels

CODEFLARE = Resource("workload.codeflare.dev", "v1beta2", "AppWrapper", "appwrappers")
MCAD = Resource("mcad.ibm.com", "v1beta1", "AppWrapper", "appwrappers")
GROUPS = (CODEFLARE.group, MCAD.group)
OLDER_LABEL, LABEL = "appwrapper.mcad.ibm.com", "workload.codeflare.dev/appwrapper"
"""Each names the wrapper of what has it."""
OPERATOR = "workload.codeflare.dev/appwrapper-controller"


class DeclaredPods(Wire, frozen=True):
    replicas: int
    requests: Mapping[str, Quantity] = {}
    limits: Mapping[str, Quantity] = {}


class _OlderItem(Wire, frozen=True, kw_only=True):
    """What MCAD accepted and never used."""

    api_version: str = ""
    kind: str = ""
    metadata: Manifest = {}
    replicas: Int32 = 1
    minavailable: Int32 = 0
    priority: int = 0
    priorityslope: float = 0


class _GenericItem(_OlderItem, frozen=True, kw_only=True):
    generictemplate: Manifest = {}
    completionstatus: str = ""
    custompodresources: tuple[DeclaredPods, ...] = ()
    allocated: Int32 = 0


class _TypedItem(_OlderItem, frozen=True, kw_only=True):
    template: Manifest
    type: str = ""
    allocatedreplicas: Int32 = 0


class _Resources(Wire, frozen=True):
    generic_items: tuple[_GenericItem, ...] = field(default=(), name="GenericItems")
    items: tuple[_TypedItem, ...] = field(default=(), name="Items")
    api_version: str = ""
    kind: str = ""
    metadata: Manifest = {}


class Requeuing(Wire, frozen=True):
    time_in_seconds: Annotated[int, default(300)] = 300
    growth_type: Annotated[str, default("exponential")] = "exponential"
    max_time_in_seconds: Annotated[int, default(0)] = 0
    max_num_requeuings: Annotated[int, default(0)] = 0
    num_requeuings: Annotated[int, default(0)] = 0
    initial_time_in_seconds: int = 0


class _DispatchDuration(Wire, frozen=True):
    limit: int = 0
    expected: int = 0
    overrun: bool = False


class _Scheduling(Wire, frozen=True):
    min_available: int = 0
    requeuing: Requeuing = Requeuing()
    dispatch_duration: _DispatchDuration = _DispatchDuration()
    node_selector: Labels = {}
    cluster_scheduling: Manifest | None = None
    dispatching_window: Manifest | None = None


class DeclaredSet(Wire, frozen=True):
    path: str
    replicas: Int32 = 1
    annotations: Labels = {}


class _Component(Wire, frozen=True):
    template: Manifest
    annotations: Labels = {}
    pod_sets: tuple[DeclaredSet, ...] = ()
    pod_set_infos: tuple[Manifest, ...] = ()


class Spec(Wire, frozen=True):
    resources: _Resources | None = None
    scheduling_spec: _Scheduling = _Scheduling()
    priority: Int32 | None = None
    priorityslope: float = 0
    selector: Manifest | None = None
    service: Manifest | None = None

    components: tuple[_Component, ...] | None = None
    suspend: bool = False
    managed_by: Annotated[str, IMMUTABLE] = ""


def _condition(title: str) -> Column:
    return Column(title, f'.status.conditions[?(@.type=="{title.replace(" ", "")}")].status')


_STATE = (Column("State", ".status.state"), AGE)
MCAD_DEFINITION = Definition(MCAD, {"spec": Spec, "status": Manifest}, columns=_STATE)
CODEFLARE_DEFINITION = replace(
    MCAD_DEFINITION,
    resource=CODEFLARE,
    older_versions=("v1beta1",),
    short_names=("aw",),
    columns=(
        Column("Status", ".status.phase"),
        *map(_condition, ("Quota Reserved", "Resources Deployed", "Unhealthy")),
        AGE,
    ),
    older_columns=_STATE,
)
