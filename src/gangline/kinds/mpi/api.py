"""The types of `kubeflow.org/v2beta1`."""

from typing import Annotated, Literal

from msgspec import field

from gangline.kinds.training import api as training
from gangline.model.definition import AGE, Column, Definition, Int32, default
from gangline.model.objects import Manifest
from gangline.model.resources import Resource

MPI_JOB = Resource("kubeflow.org", "v2beta1", "MPIJob", "mpijobs")
OPERATOR = "kubeflow.org/mpi-operator"
USUAL_KEY_PATH = "/root/.ssh"
OLDER_VERSION = (
    f"Gangline does not serve the MPIJob of {MPI_JOB.group}/v1, whose launcher runs `kubectl exec`. Write "
    f"apiVersion: {MPI_JOB.api_version}, and give its image OpenSSH's client and server"
)

Implementation = Literal["OpenMPI", "Intel", "MPICH"]


class Spec(training.Spec, frozen=True, kw_only=True):
    replica_specs: training.ReplicaSpecs = field(default={}, name="mpiReplicaSpecs")
    slots_per_worker: Annotated[Int32, default(1)] = 1
    ssh_auth_mount_path: Annotated[str, default(USUAL_KEY_PATH)] = USUAL_KEY_PATH
    mpi_implementation: Annotated[Implementation, default("OpenMPI")] = "OpenMPI"
    launcher_creation_policy: Literal["AtStartup", "WaitForWorkersReady"] = "AtStartup"
    run_launcher_as_worker: bool = False


DEFINITION = Definition(
    MPI_JOB,
    {"spec": Spec, "status": Manifest},
    columns=(Column("State", ".status.conditions[-1:].type"), AGE),
    longest_name=63 - len("-launcher"),
)
