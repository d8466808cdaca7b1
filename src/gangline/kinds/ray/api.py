"""The types of `ray.io`. Each holds the fields of `v1` and of `v1alpha1`."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, field

from gangline.kinds.ownership import is_managed_by
from gangline.model.definition import (
    AGE,
    IMMUTABLE,
    Column,
    Definition,
    Int32,
    PodTemplate,
    built_in,
    default,
)
from gangline.model.objects import Manifest, Object, Wire
from gangline.model.quantities import Quantity
from gangline.model.resources import Resource
from gangline.model.selectors import Labels

RAY_CLUSTER = Resource("ray.io", "v1", "RayCluster", "rayclusters")
RAY_JOB = Resource("ray.io", "v1", "RayJob", "rayjobs")
RAY_SERVICE = Resource("ray.io", "v1", "RayService", "rayservices")
RAY_CRON_JOB = Resource("ray.io", "v1", "RayCronJob", "raycronjobs")

OPERATOR = "ray.io/kuberay-operator"
MOST_REPLICAS = 2**31 - 1

_Variables = tuple[Annotated[Manifest, built_in("EnvVar")], ...]
_Resources = Annotated[Manifest, built_in("ResourceRequirements")]


class AuthOptions(Wire, frozen=True):
    mode: Literal["disabled", "token"] = "token"
    secret_name: str = ""
    kubernetes_tokens: bool = field(default=False, name="enableK8sTokenAuth")


class AutoscalerOptions(Wire, frozen=True):
    version: Literal["v1", "v2"] | None = None
    idle_timeout_seconds: Annotated[Int32, Meta(ge=0)] | None = None
    upscaling_mode: Literal["Default", "Aggressive", "Conservative"] | None = None
    image: str = ""
    image_pull_policy: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    resources: _Resources | None = None
    security_context: Annotated[Manifest, built_in("SecurityContext")] | None = None
    env: _Variables = ()
    env_from: tuple[Annotated[Manifest, built_in("EnvFromSource")], ...] = ()
    volume_mounts: tuple[Annotated[Manifest, built_in("VolumeMount")], ...] = ()


class _Storage(Wire, frozen=True):
    claim_name: str = ""
    size: Quantity = ""
    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()
    sub_path: str = ""
    deletion_policy: Literal["DeleteWithCluster", "Retain"] | None = None


class _Credential(Wire, frozen=True):
    value: str = ""
    value_from: Annotated[Manifest, built_in("EnvVarSource")] | None = None


class FaultTolerance(Wire, frozen=True):
    backend: Literal["redis", "rocksdb"] = "redis"
    redis_address: str = ""
    redis_username: _Credential | None = None
    redis_password: _Credential | None = None
    external_storage_namespace: str = ""
    storage: _Storage | None = None


class _IngressOptions(Wire, frozen=True):
    host: str = ""
    path: str = "/"
    path_type: Literal["Exact", "Prefix", "ImplementationSpecific"] = "Prefix"
    tls: tuple[Manifest, ...] = ()


class Group(Wire, frozen=True, kw_only=True):
    template: PodTemplate
    ray_start_params: Mapping[str, str] = {}
    resources: Mapping[str, str] = {}
    labels: Labels = {}


class HeadGroup(Group, frozen=True, kw_only=True):
    service_type: str = ""
    head_service: Annotated[Manifest, built_in("Service")] | None = None
    enable_ingress: bool = False
    ingress_options: _IngressOptions = _IngressOptions()


class _ScaleStrategy(Wire, frozen=True):
    workers_to_delete: tuple[str, ...] = ()


class WorkerGroup(Group, frozen=True, kw_only=True):
    group_name: str
    replicas: Annotated[Int32, default(0)] = 0
    min_replicas: Annotated[Int32, default(0)] = 0
    max_replicas: Annotated[Int32, default(MOST_REPLICAS)] = MOST_REPLICAS
    num_of_hosts: Annotated[Int32, default(1)] = 1
    priority: Annotated[Int32, default(0)] = 0
    idle_timeout_seconds: Int32 | None = None
    suspend: bool = False
    scale_strategy: _ScaleStrategy = _ScaleStrategy()

    def pods(self, replicas: int) -> int:
        """How many pods so many replicas come to, within the group's bounds."""
        within = min(max(replicas, self.min_replicas), self.max_replicas)
        return 0 if self.suspend else within * self.num_of_hosts


class NetworkRules(Wire, frozen=True):
    ingress_rules: tuple[Manifest, ...] = ()
    egress_rules: tuple[Manifest, ...] = ()


class _GroupRules(NetworkRules, frozen=True, kw_only=True):
    group_name: str


class NetworkPolicy(Wire, frozen=True):
    mode: Annotated[Literal["DenyAll", "DenyAllIngress", "DenyAllEgress"], default("DenyAll")] = "DenyAll"
    head: NetworkRules = NetworkRules()
    worker: NetworkRules = NetworkRules()
    worker_groups: tuple[_GroupRules, ...] = ()

    @property
    def restricted(self) -> list[str]:
        return [way for way in ("Ingress", "Egress") if self.mode in ("DenyAll", f"DenyAll{way}")]


class _Tls(Wire, frozen=True):
    enabled: bool = False


class _UpgradeStrategy(Wire, frozen=True):
    type: Literal["Recreate", "None"] = "None"


class ClusterSpec(Wire, frozen=True):
    head_group_spec: HeadGroup
    worker_group_specs: tuple[WorkerGroup, ...] = ()
    ray_version: str = ""
    suspend: bool = False
    managed_by: Annotated[str, IMMUTABLE] = ""
    head_service_annotations: Labels = {}
    enable_in_tree_autoscaling: bool = False
    autoscaler_options: AutoscalerOptions = AutoscalerOptions()
    auth_options: AuthOptions | None = None
    gcs_fault_tolerance_options: FaultTolerance | None = None
    upgrade_strategy: _UpgradeStrategy = _UpgradeStrategy()
    history_server_options: Manifest | None = None
    network_policy: NetworkPolicy | None = None
    tls_options: _Tls = _Tls()


def is_ours(stored: Object) -> bool:
    """False if its `managedBy` names another controller."""
    return is_managed_by(stored, OPERATOR)


class Mode(StrEnum):
    SUBMITTER = "K8sJobMode"
    HTTP = "HTTPMode"
    SIDECAR = "SidecarMode"
    INTERACTIVE = "InteractiveMode"


class Deletion(StrEnum):
    """Strongest first."""

    SELF = "DeleteSelf"
    CLUSTER = "DeleteCluster"
    WORKERS = "DeleteWorkers"
    NONE = "DeleteNone"


class RuleCondition(Wire, frozen=True):
    job_status: Literal["SUCCEEDED", "FAILED"] | None = None
    job_deployment_status: Literal["Failed"] | None = None
    ttl_seconds: Annotated[Int32, Meta(ge=0), default(0)] = 0


class DeletionRule(Wire, frozen=True):
    policy: Deletion
    condition: RuleCondition


class _OnEnd(Wire, frozen=True):
    policy: Deletion | None = None


class _DeletionStrategy(Wire, frozen=True):
    deletion_rules: tuple[DeletionRule, ...] = ()
    on_success: _OnEnd = _OnEnd()
    on_failure: _OnEnd = _OnEnd()


class _SubmitterConfig(Wire, frozen=True):
    backoff_limit: Int32 = 2


class JobSpec(Wire, frozen=True):
    entrypoint: str = ""
    ray_cluster_spec: ClusterSpec | None = None
    cluster_selector: Labels = {}
    submission_mode: Annotated[Mode, default("K8sJobMode")] = Mode.SUBMITTER
    job_id: str = ""
    runtime_env_yaml: str = field(default="", name="runtimeEnvYAML")
    metadata: Mapping[str, str] = {}
    entrypoint_num_cpus: float = 0
    entrypoint_num_gpus: float = 0
    entrypoint_resources: str = ""
    submitter_pod_template: PodTemplate | None = None
    submitter_config: _SubmitterConfig | None = None
    suspend: bool = False
    managed_by: Annotated[str, IMMUTABLE] = ""
    backoff_limit: Annotated[Int32, default(0)] = 0
    active_deadline_seconds: Int32 | None = None
    pre_running_deadline_seconds: Annotated[Int32, Meta(ge=1)] | None = None
    shutdown_after_job_finishes: bool = False
    ttl_seconds_after_finished: Annotated[Int32, default(0)] = 0
    deletion_strategy: _DeletionStrategy = _DeletionStrategy()


class Phase(StrEnum):
    NEW = ""
    INITIALIZING = "Initializing"
    WAITING = "Waiting"
    RUNNING = "Running"
    SUSPENDING = "Suspending"
    SUSPENDED = "Suspended"
    RETRYING = "Retrying"
    COMPLETE = "Complete"
    FAILED = "Failed"
    INVALID = "ValidationFailed"


class JobStatus(Wire, frozen=True):
    phase: Phase = field(default=Phase.NEW, name="jobDeploymentStatus")
    job_status: str = ""
    job_id: str = ""
    ray_cluster_name: str = ""
    dashboard_url: str = field(default="", name="dashboardURL")
    reason: str = ""
    message: str = ""
    start_time: str = ""
    end_time: str = ""
    succeeded: int = 0
    failed: int = 0
    ray_job_info: Mapping[str, str] = {}
    ray_cluster_status: Manifest = {}
    job_status_check_failure_start_time: str = ""
    observed_generation: int = 0


class _Counts(Wire, frozen=True):
    succeeded: Annotated[Int32, default(0)] = 0
    failed: Annotated[Int32, default(0)] = 0


CLUSTER_DEFINITION = Definition(
    RAY_CLUSTER,
    {"spec": ClusterSpec, "status": Manifest},
    older_versions=("v1alpha1",),
    categories=("all",),
    columns=(
        Column("desired workers", ".status.desiredWorkerReplicas", "integer"),
        Column("available workers", ".status.availableWorkerReplicas", "integer"),
        Column("cpus", ".status.desiredCPU"),
        Column("memory", ".status.desiredMemory"),
        Column("gpus", ".status.desiredGPU"),
        Column("tpus", ".status.desiredTPU", wide=True),
        Column("status", ".status.state"),
        Column("age", AGE.path, AGE.type),
        Column("head pod IP", ".status.head.podIP", wide=True),
        Column("head service IP", ".status.head.serviceIP", wide=True),
    ),
)

JOB_DEFINITION = Definition(
    RAY_JOB,
    {"spec": JobSpec, "status": _Counts},
    older_versions=("v1alpha1",),
    categories=("all",),
    columns=(
        Column("job status", ".status.jobStatus"),
        Column("deployment status", ".status.jobDeploymentStatus"),
        Column("ray cluster name", ".status.rayClusterName"),
        Column("start time", ".status.startTime"),
        Column("end time", ".status.endTime"),
        Column("age", AGE.path, AGE.type),
    ),
    older_columns=(),
)
