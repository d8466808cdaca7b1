"""The types of `trainer.kubeflow.org/v1alpha1`."""

from typing import Annotated, Literal

from gangline.kinds.jobset import api as jobset
from gangline.kinds.mpi.api import USUAL_KEY_PATH
from gangline.model.definition import AGE, IMMUTABLE, Column, Definition, Int32, built_in, default
from gangline.model.objects import Manifest, Wire
from gangline.model.pod_specs import TemplateMeta
from gangline.model.pods import Named
from gangline.model.resources import Resource
from gangline.model.selectors import Labels

GROUP = "trainer.kubeflow.org"
TRAIN_JOB = Resource(GROUP, "v1alpha1", "TrainJob", "trainjobs")
RUNTIME = Resource(GROUP, "v1alpha1", "TrainingRuntime", "trainingruntimes")
CLUSTER_RUNTIME = Resource(GROUP, "v1alpha1", "ClusterTrainingRuntime", "clustertrainingruntimes", False)
OPERATOR = f"{GROUP}/trainjob-controller"
STEP_LABEL = f"{GROUP}/trainjob-ancestor-step"
NODE = "node"
LAUNCHER = "launcher"

_Variables = tuple[Annotated[Manifest, built_in("EnvVar")], ...]


# A runtime.


class InjectionTarget(Wire, frozen=True):
    job_name: str
    container_names: tuple[str, ...]


class _Injection(Wire, frozen=True):
    targets: tuple[InjectionTarget, ...] = ()


class Torch(Wire, frozen=True):
    env_injection: _Injection = _Injection()


class Mpi(Wire, frozen=True):
    num_proc_per_node: Annotated[Int32, default(1)] = 1
    mpi_implementation: Literal["OpenMPI", ""] = "OpenMPI"
    ssh_auth_mount_path: str = USUAL_KEY_PATH
    run_launcher_as_node: bool = False


class MlPolicy(Wire, frozen=True):
    num_nodes: Int32 | None = None
    torch: Torch | None = None
    mpi: Mpi | None = None
    jax: Manifest | None = None
    xgboost: Manifest | None = None
    flux: Manifest | None = None


class JobSetTemplate(Wire, frozen=True):
    metadata: Manifest = {}
    spec: jobset.Spec = jobset.Spec()


class Runtime(Wire, frozen=True):
    template: JobSetTemplate = JobSetTemplate()
    ml_policy: MlPolicy | None = None
    pod_group_policy: Manifest | None = None


# A job's patches, which reach only these fields.


class _ContainerPatch(Wire, frozen=True):
    name: str
    env: _Variables | None = None
    volume_mounts: tuple[Annotated[Manifest, built_in("VolumeMount")], ...] | None = None
    security_context: Annotated[Manifest, built_in("SecurityContext")] | None = None


class PodSpecPatch(Wire, frozen=True):
    service_account_name: str | None = None
    volumes: tuple[Annotated[Manifest, built_in("Volume")], ...] | None = None
    image_pull_secrets: tuple[Named, ...] | None = None
    security_context: Annotated[Manifest, built_in("PodSecurityContext")] | None = None
    node_selector: Labels | None = None
    affinity: Annotated[Manifest, built_in("Affinity")] | None = None
    tolerations: tuple[Annotated[Manifest, built_in("Toleration")], ...] | None = None
    scheduling_gates: tuple[Named, ...] | None = None
    termination_grace_period_seconds: int | None = None
    containers: tuple[_ContainerPatch, ...] = ()
    init_containers: tuple[_ContainerPatch, ...] = ()


class _PodPatch(Wire, frozen=True):
    metadata: TemplateMeta | None = None
    spec: PodSpecPatch = PodSpecPatch()


class _JobSpecPatch(Wire, frozen=True):
    template: _PodPatch = _PodPatch()


class _JobPatch(Wire, frozen=True):
    metadata: TemplateMeta | None = None
    spec: _JobSpecPatch = _JobSpecPatch()


class _EntryPatch(Wire, frozen=True):
    name: str
    template: _JobPatch = _JobPatch()


class _JobSetSpecPatch(Wire, frozen=True):
    replicated_jobs: tuple[_EntryPatch, ...] = ()


class _JobSetPatch(Wire, frozen=True):
    metadata: TemplateMeta | None = None
    spec: _JobSetSpecPatch = _JobSetSpecPatch()


class _RuntimeSpecPatch(Wire, frozen=True):
    template: _JobSetPatch = _JobSetPatch()


class RuntimePatch(Wire, frozen=True):
    manager: str
    time: str = ""
    training_runtime_spec: _RuntimeSpecPatch = _RuntimeSpecPatch()


# A job.


class RuntimeRef(Wire, frozen=True):
    name: str
    kind: Annotated[str, default(CLUSTER_RUNTIME.kind)] = CLUSTER_RUNTIME.kind
    api_group: Annotated[str, default(GROUP)] = GROUP


class Trainer(Wire, frozen=True):
    image: str = ""
    command: tuple[str, ...] | None = None
    args: tuple[str, ...] | None = None
    env: _Variables = ()
    num_nodes: Int32 | None = None
    num_proc_per_node: Int32 | None = None
    resources_per_node: Annotated[Manifest, built_in("ResourceRequirements")] = {}


class Source(Wire, frozen=True):
    storage_uri: str | None = None
    env: _Variables = ()
    secret_ref: Named | None = None


class Initializer(Wire, frozen=True):
    dataset: Source | None = None
    model: Source | None = None


class Spec(Wire, frozen=True):
    runtime_ref: Annotated[RuntimeRef, IMMUTABLE]
    trainer: Trainer = Trainer()
    initializer: Initializer = Initializer()
    runtime_patches: tuple[RuntimePatch, ...] = ()
    active_deadline_seconds: Annotated[int | None, IMMUTABLE] = None
    suspend: Annotated[bool, default(False)] = False
    managed_by: Annotated[str, default(OPERATOR)] = OPERATOR


DEFINITION = Definition(
    TRAIN_JOB,
    {"spec": Spec, "status": Manifest},
    columns=(Column("State", ".status.conditions[-1:].type"), AGE),
)
RUNTIME_DEFINITIONS = tuple(Definition(each, {"spec": Runtime}) for each in (RUNTIME, CLUSTER_RUNTIME))
