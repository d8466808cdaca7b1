"""The types of `jobset.x-k8s.io/v1alpha2`, with the defaults that upstream's webhook would fill in."""

from typing import Annotated, Literal

from msgspec import field

from gangline.kinds.builtin.table import JOB_SET
from gangline.model.definition import AGE, IMMUTABLE, Column, Definition, Int32, JobTemplate, default
from gangline.model.objects import Manifest, Wire

OPERATOR = "jobset.sigs.k8s.io/jobset-controller"
LABEL = "jobset.sigs.k8s.io/"
ALPHA = "alpha.jobset.sigs.k8s.io/"
RESTART_ATTEMPT = LABEL + "restart-attempt"
COMPLETED = "Completed"
"""The condition of a JobSet that has succeeded."""


class Dependency(Wire, frozen=True):
    name: str
    status: Literal["Ready", "Complete"]


class ReplicatedJob(Wire, frozen=True):
    name: str
    template: JobTemplate
    replicas: Annotated[Int32, default(1)] = 1
    group_name: Annotated[str, default("default")] = "default"
    depends_on: tuple[Dependency, ...] = ()


class Network(Wire, frozen=True):
    enable_dns_hostnames: bool = field(default=True, name="enableDNSHostnames")
    publish_not_ready_addresses: bool = True
    subdomain: str = ""


class SuccessPolicy(Wire, frozen=True):
    operator: Literal["All", "Any"] = "All"
    target_replicated_jobs: tuple[str, ...] = ()


Action = Literal[
    "FailJobSet",
    "RestartJobSet",
    "RestartJobSetAndIgnoreMaxRestarts",
    "RestartJob",
    "RestartJobAndIgnoreMaxRestarts",
]


class Rule(Wire, frozen=True):
    action: Action
    name: str = ""
    target_replicated_jobs: tuple[str, ...] = ()
    on_job_failure_reasons: tuple[str, ...] = ()
    on_job_failure_message_patterns: tuple[str, ...] = ()


class FailurePolicy(Wire, frozen=True):
    max_restarts: Int32 = 0
    restart_strategy: Literal["Recreate", "BlockingRecreate", "InPlaceRestart"] = "Recreate"
    rules: tuple[Rule, ...] = ()


class StartupPolicy(Wire, frozen=True):
    startup_policy_order: Literal["AnyOrder", "InOrder"] = "AnyOrder"


class Coordinator(Wire, frozen=True):
    replicated_job: str
    job_index: int = 0
    pod_index: int = 0


class Retention(Wire, frozen=True):
    when_deleted: Literal["Delete", "Retain"] = "Delete"


class ClaimPolicy(Wire, frozen=True):
    templates: tuple[Manifest, ...] = ()
    retention_policy: Retention = Retention()


class Spec(Wire, frozen=True):
    replicated_jobs: tuple[ReplicatedJob, ...] = ()
    network: Annotated[Network, IMMUTABLE] = Network()
    success_policy: Annotated[SuccessPolicy, IMMUTABLE] = SuccessPolicy()
    failure_policy: Annotated[FailurePolicy | None, IMMUTABLE] = None
    startup_policy: Annotated[StartupPolicy, IMMUTABLE] = StartupPolicy()
    coordinator: Coordinator | None = None
    volume_claim_policies: tuple[ClaimPolicy, ...] = ()
    suspend: bool = False
    ttl_seconds_after_finished: Int32 | None = None
    managed_by: Annotated[str, IMMUTABLE] = ""


class Status(Wire, frozen=True):
    restarts: int = 0
    restarts_count_towards_max: int = 0
    replicated_jobs_status: tuple[Manifest, ...] = ()


DEFINITION = Definition(
    JOB_SET,
    {"spec": Spec, "status": Manifest},
    columns=(
        Column("TerminalState", ".status.terminalState"),
        Column("Restarts", ".status.restarts", "integer"),
        Column("Completed", '.status.conditions[?(@.type=="Completed")].status'),
        Column("Suspended", ".spec.suspend", "boolean"),
        AGE,
    ),
)
