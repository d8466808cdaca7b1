"""Kueue's objects. Each type holds the fields of `v1beta2` and of `v1beta1`."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from gangline.model.definition import AGE, IMMUTABLE, Column, Definition, Int32, PodTemplate, default
from gangline.model.objects import Manifest, Stored, Wire
from gangline.model.quantities import Quantity
from gangline.model.resources import Resource
from gangline.model.selectors import Labels, LabelSelector, Taint, Toleration
from gangline.queues import checks, forecasts, multikueue, policy, provisioning, quota_trees, reservations

GROUP = checks.GROUP
QUEUE_LABEL = f"{GROUP}/queue-name"
PRIORITY_LABEL = f"{GROUP}/priority-class"
TIME_LIMIT_LABEL = f"{GROUP}/max-exec-time-seconds"
JOB_UID_LABEL = f"{GROUP}/job-uid"
KUEUE_GATE = f"{GROUP}/admission"
DEFAULT_QUEUE = "default"
CLOSED_UNTIL = "gangline.dev/closed-until"
"""While a LocalQueue has this annotation, a policy refuses the pods that would run there without asking."""

FLAVOR = Resource(GROUP, "v1beta2", "ResourceFlavor", "resourceflavors", namespaced=False)
CLUSTER_QUEUE = Resource(GROUP, "v1beta2", "ClusterQueue", "clusterqueues", namespaced=False)
LOCAL_QUEUE = Resource(GROUP, "v1beta2", "LocalQueue", "localqueues")
COHORT = Resource(GROUP, "v1beta2", "Cohort", "cohorts", namespaced=False)
WORKLOAD_PRIORITY = Resource(GROUP, "v1beta2", "WorkloadPriorityClass", "workloadpriorityclasses", False)
TOPOLOGY = Resource(GROUP, "v1beta2", "Topology", "topologies", namespaced=False)
WORKLOAD = Resource(GROUP, "v1beta2", "Workload", "workloads")

StopPolicy = Annotated[Literal["None", "Hold", "HoldAndDrain"], default("None")]


class _TimedTaint(Taint, frozen=True):
    time_added: str = ""


class FlavorSpec(Wire, frozen=True):
    node_labels: Labels = {}
    node_taints: tuple[_TimedTaint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology_name: str = ""


class ResourceQuota(Wire, frozen=True):
    name: str
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(Wire, frozen=True):
    name: str
    resources: Annotated[tuple[ResourceQuota, ...], Meta(max_length=64)]


class ResourceGroup(Wire, frozen=True):
    covered_resources: Annotated[tuple[str, ...], Meta(min_length=1, max_length=64)]
    flavors: Annotated[tuple[FlavorQuotas, ...], Meta(min_length=1, max_length=64)]


ResourceGroups = Annotated[tuple[ResourceGroup, ...], Meta(max_length=16)]


class FairSharing(Wire, frozen=True):
    weight: Annotated[Quantity, default(1)] = 1


class _BorrowWithinCohort(Wire, frozen=True):
    policy: Annotated[Literal["Never", "LowerPriority"], default("Never")] = "Never"
    max_priority_threshold: Int32 | None = None


class _Preemption(Wire, frozen=True):
    within_cluster_queue: Annotated[
        Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"], default("Never")
    ] = "Never"
    reclaim_within_cohort: Annotated[Literal["Never", "LowerPriority", "Any"], default("Never")] = "Never"
    borrow_within_cohort: Annotated[_BorrowWithinCohort, default({})] = _BorrowWithinCohort()


class _Fungibility(Wire, frozen=True):
    when_can_borrow: Annotated[
        Literal["MayStopSearch", "TryNextFlavor", "Borrow"], default("MayStopSearch")
    ] = "MayStopSearch"
    when_can_preempt: Annotated[
        Literal["MayStopSearch", "TryNextFlavor", "Preempt"], default("TryNextFlavor")
    ] = "TryNextFlavor"
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] | None = None


class _Scope(Wire, frozen=True):
    admission_mode: str


class ClusterQueueSpec(checks.QueueChecks, frozen=True):
    resource_groups: ResourceGroups = ()
    cohort_name: str = ""
    cohort: str = ""
    namespace_selector: LabelSelector | None = None
    queueing_strategy: Annotated[Literal["StrictFIFO", "BestEffortFIFO"], default("BestEffortFIFO")] = (
        "BestEffortFIFO"
    )
    preemption: Annotated[_Preemption, default({})] = _Preemption()
    flavor_fungibility: Annotated[_Fungibility, default({})] = _Fungibility()
    fair_sharing: FairSharing | None = None
    stop_policy: StopPolicy = "None"
    admission_scope: _Scope | None = None
    concurrent_admission_policy: Manifest | None = None


class LocalQueueSpec(Wire, frozen=True):
    cluster_queue: Annotated[str, IMMUTABLE] = ""
    stop_policy: StopPolicy = "None"
    fair_sharing: FairSharing | None = None


class CohortSpec(Wire, frozen=True):
    parent_name: str = ""
    resource_groups: ResourceGroups = ()
    fair_sharing: FairSharing | None = None


class _Level(Wire, frozen=True):
    node_label: str


class TopologySpec(Wire, frozen=True):
    levels: Annotated[tuple[_Level, ...], Meta(min_length=1, max_length=16)]


class WorkloadPriority(Stored, frozen=True):
    value: int = 0


class _PodSet(Wire, frozen=True):
    template: PodTemplate
    name: Annotated[str, default("main")] = "main"
    count: Annotated[Int32, default(1)] = 1
    min_count: Int32 | None = None
    topology_request: Manifest | None = None


class WorkloadSpec(Wire, frozen=True):
    pod_sets: tuple[_PodSet, ...] = ()
    queue_name: str = ""
    active: Annotated[bool, default(True)] = True
    priority: Int32 | None = None
    priority_class_ref: Manifest | None = None
    priority_class_name: str = ""
    priority_class_source: Annotated[str, default("")] = ""
    maximum_execution_time_seconds: Annotated[Int32, Meta(ge=1)] | None = None
    preemption_gates: tuple[Manifest, ...] = ()


class _Admission(Wire, frozen=True):
    cluster_queue: str = ""


class _WorkloadStatus(Wire, frozen=True):
    admission: _Admission | None = None
    admission_checks: checks.Entries = ()


def _define(resource: Resource, short_names: str, *columns: Column, **fields: object) -> Definition:
    return Definition(resource, fields, ("v1beta1",), tuple(short_names.split()), columns=columns)


def _condition(name: str) -> Column:
    return Column(name, f".status.conditions[?(@.type=='{name}')].status")


_PENDING = Column("Pending Workloads", ".status.pendingWorkloads", "integer")
_ADMITTED = Column("Admitted Workloads", ".status.admittedWorkloads", "integer")
_QUEUE_COLUMNS = (
    Column("Strategy", ".spec.queueingStrategy", wide=True),
    _PENDING,
    replace(_ADMITTED, wide=True),
)

DEFINITIONS = (
    _define(FLAVOR, "flavor flavors rf", spec=FlavorSpec),
    replace(
        _define(
            CLUSTER_QUEUE,
            "cq",
            Column("Cohort", ".spec.cohortName"),
            *_QUEUE_COLUMNS,
            spec=ClusterQueueSpec,
            status=Manifest,
        ),
        older_columns=(Column("Cohort", ".spec.cohort"), *_QUEUE_COLUMNS),
    ),
    _define(
        LOCAL_QUEUE,
        "queue queues lq",
        Column("ClusterQueue", ".spec.clusterQueue"),
        _PENDING,
        _ADMITTED,
        spec=LocalQueueSpec,
        status=Manifest,
    ),
    _define(COHORT, "co", spec=CohortSpec, status=Manifest),
    _define(WORKLOAD_PRIORITY, "wpc", Column("Value", ".value", "integer"), value=Int32, description=str),
    _define(TOPOLOGY, "topo", spec=TopologySpec),
    replace(
        _define(
            WORKLOAD,
            "kwl kueueworkload kueueworkloads",
            Column("Queue", ".spec.queueName"),
            Column("Reserved in", ".status.admission.clusterQueue"),
            _condition("Admitted"),
            _condition("Finished"),
            AGE,
            spec=WorkloadSpec,
            status=_WorkloadStatus,
        ),
        selectable=(".status.admission.clusterQueue",),
    ),
    policy.DEFINITION,
    reservations.DEFINITION,
    forecasts.DEFINITION,
    checks.DEFINITION,
    provisioning.DEFINITION,
    *multikueue.DEFINITIONS,
    quota_trees.DEFINITION,
)
