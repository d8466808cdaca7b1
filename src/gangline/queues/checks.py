"""Admission checks: the objects, and their entries in a Workload's status."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import chain
from typing import Annotated

from msgspec import Meta

from gangline.model.actions import SetStatus
from gangline.model.definition import AGE, IMMUTABLE, Column, Definition, Int32
from gangline.model.errors import suggestion
from gangline.model.objects import Manifest, Object, Wire, condition
from gangline.model.resources import Resource
from gangline.model.selectors import Labels, Toleration
from gangline.scheduling import Check

GROUP = "kueue.x-k8s.io"
ADMISSION_CHECK = Resource(GROUP, "v1beta2", "AdmissionCheck", "admissionchecks", namespaced=False)
PROVISIONING = f"{GROUP}/provisioning-request"
MULTIKUEUE = f"{GROUP}/multikueue"
"""The controller names that Gangline answers to."""
ACTIVE = Column("Active", ".status.conditions[?(@.type=='Active')].status")
MOST_CHECKS = 8

Fault = tuple[str, str]
"""A reason and a message."""


class _Parameters(Wire, frozen=True):
    api_group: str
    kind: str
    name: str


class CheckSpec(Wire, frozen=True):
    controller_name: Annotated[str, IMMUTABLE] = ""
    parameters: _Parameters | None = None
    retry_delay_minutes: int | None = None
    """Kueue ignores it too."""

    def names(self, config: Resource) -> str:
        """The object of this type that holds its parameters, if one does."""
        given = self.parameters
        return given.name if given and (given.api_group, given.kind) == (config.group, config.kind) else ""


DEFINITION = Definition(
    ADMISSION_CHECK,
    {"spec": CheckSpec, "status": Manifest},
    ("v1beta1",),
    ("ac",),
    columns=(Column("Controller", ".spec.controllerName"), ACTIVE, AGE),
)


class _Use(Wire, frozen=True):
    name: str
    on_flavors: tuple[str, ...] = ()


class _Strategy(Wire, frozen=True):
    admission_checks: tuple[_Use, ...] = ()


class QueueChecks(Wire, frozen=True):
    """The part of a ClusterQueue's spec that names them."""

    admission_checks: tuple[str, ...] = ()
    admission_checks_strategy: _Strategy = _Strategy()

    @property
    def checks(self) -> tuple[Check, ...]:
        uses = *self.admission_checks_strategy.admission_checks, *map(_Use, self.admission_checks)
        by_name = {name: [e.on_flavors for e in uses if e.name == name] for name in (e.name for e in uses)}
        return tuple(
            Check(name, frozenset(chain(*lists) if all(lists) else ())) for name, lists in by_name.items()
        )


class State(StrEnum):
    PENDING = "Pending"
    READY = "Ready"
    RETRY = "Retry"
    REJECTED = "Rejected"


class PodSetUpdate(Wire, frozen=True):
    name: str = ""
    labels: Labels = {}
    annotations: Labels = {}
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class Entry(Wire, frozen=True):
    """One check's word on one job."""

    name: str
    state: State
    message: str = ""
    last_transition_time: Annotated[str, Meta(extra={"format": "date-time"})] = ""
    requeue_after_seconds: Int32 | None = None
    retry_count: Int32 | None = None
    pod_set_updates: tuple[PodSetUpdate, ...] = ()


Entries = Annotated[
    tuple[Entry, ...], Meta(extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]})
]
"""As a map, so that each controller can apply its own entry and leave the others'."""


class _WithEntries(Wire, frozen=True):
    admission_checks: Entries = ()


def entries_of(workload: Object) -> dict[str, Entry]:
    return {each.name: each for each in workload.status(_WithEntries).admission_checks}


def active_condition(stored: Object) -> Manifest:
    conditions = stored.status(dict).get("conditions")
    found = (e for e in conditions if isinstance(e, dict)) if isinstance(conditions, list) else ()
    return next((each for each in found if each.get("type") == "Active"), {})


def set_active(
    resource: Resource, stored: Object, now: float, fault: Fault | None, otherwise: str
) -> Iterator[SetStatus]:
    reason, message = fault or ("Active", otherwise)
    old = active_condition(stored)
    if (new := condition([old], now, "Active", not fault, reason, message)) != old:
        yield SetStatus(resource, stored.metadata, {"conditions": [new]})


def served_by(controller: str, checks: Iterable[Object]) -> Iterator[tuple[Object, CheckSpec]]:
    specs = ((each, each.spec(CheckSpec)) for each in checks)
    return ((each, spec) for each, spec in specs if spec.controller_name == controller)


def bad_parameters(spec: CheckSpec, config: Resource) -> str:
    """For a check whose config has not been found."""
    if name := spec.names(config):
        return f"{config.kind} {name} does not exist."
    return f"spec.parameters must name a {config.kind}, of the apiGroup {config.group}."


def fault_of(
    queue: str, flavors: set[str], used: Sequence[Check], known: Mapping[str, Object]
) -> Fault | None:
    """Why a ClusterQueue with these checks admits nothing."""
    if len(used) > MOST_CHECKS:
        return "TooManyAdmissionChecks", f"ClusterQueue {queue} has more than {MOST_CHECKS} admission checks."
    for name in (each.name for each in used if each.name not in known):
        return (
            "AdmissionCheckNotFound",
            f"ClusterQueue {queue} names AdmissionCheck {name}, which does not exist.",
        )
    for name, flavor in ((e.name, one) for e in used for one in sorted(e.flavors - flavors)):
        problem = f"ClusterQueue {queue} has no flavor {flavor}, on which it uses AdmissionCheck {name}"
        return "FlavorNotFound", problem + (suggestion(flavor, flavors) or ".")
    controllers = [known[each.name].spec(CheckSpec).controller_name for each in used]
    if MULTIKUEUE in controllers:
        sends = f"ClusterQueue {queue} sends its jobs to other clusters"
        if controllers.count(MULTIKUEUE) > 1:
            return "MultipleMultiKueueAdmissionChecks", f"{sends} by more than one admission check."
        if used[controllers.index(MULTIKUEUE)].flavors:
            return "MultiKueueAdmissionCheckAppliedPerFlavor", f"{sends}, and cannot for some flavors only."
        if PROVISIONING in controllers:
            return "MultiKueueWithProvisioningRequest", f"{sends}, so it is they that must ask for nodes."
    for each, controller in zip(used, controllers, strict=True):
        if (active := active_condition(known[each.name])).get("status") != "True":
            why = str(active.get("message") or f"Its controller, {controller}, has not said that it is.")
            needs = f"ClusterQueue {queue} needs AdmissionCheck {each.name}, which is not active"
            return "AdmissionCheckInactive", f"{needs}. {why[:1000]}"
    return None
