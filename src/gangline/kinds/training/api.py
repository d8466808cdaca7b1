"""The types that all of `kubeflow.org/v1` shares."""

from collections.abc import Mapping
from typing import Annotated

from gangline.model.definition import IMMUTABLE, Int32, PodTemplate, default
from gangline.model.objects import Manifest, Wire
from gangline.model.quantities import Quantity

OPERATOR = "kubeflow.org/training-operator"
LABEL = "training.kubeflow.org/"
SIZE_ANNOTATION = "gangline.dev/replicas"
"""On a pod: the numbers of replicas from which its environment was made."""

SUCCEEDED = "Succeeded"
"""The condition of a job that has succeeded."""
MASTER = "Master"
WORKER = "Worker"


class Replicas(Wire, frozen=True):
    template: PodTemplate = {}
    replicas: Int32 = 1
    restart_policy: str = ""


ReplicaSpecs = Mapping[str, Replicas]


class SchedulingPolicy(Wire, frozen=True):
    min_available: Int32 | None = None
    min_resources: Mapping[str, Quantity] | None = None
    queue: Annotated[str, IMMUTABLE] = ""
    priority_class: str = ""
    schedule_timeout_seconds: Int32 | None = None


class RunPolicy(Wire, frozen=True):
    clean_pod_policy: str = "None"
    ttl_seconds_after_finished: Int32 | None = None
    active_deadline_seconds: int | None = None
    backoff_limit: Int32 | None = None
    suspend: Annotated[bool, default(False)] = False
    managed_by: Annotated[str, IMMUTABLE] = ""
    scheduling_policy: SchedulingPolicy = SchedulingPolicy()


class ElasticPolicy(Wire, frozen=True):
    min_replicas: Int32 | None = None
    max_replicas: Int32 | None = None
    max_restarts: Int32 | None = None
    metrics: tuple[Manifest, ...] = ()


class Spec(Wire, frozen=True, kw_only=True):
    """Each framework's own spec gives `replica_specs` its name."""

    replica_specs: ReplicaSpecs = {}
    # Stored even when empty, since Kubeflow's SDK refuses a job that lacks it.
    run_policy: Annotated[RunPolicy, default({})] = RunPolicy()
