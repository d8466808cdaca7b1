"""The frameworks that need nothing but a few variables."""

from msgspec import field

from gangline.kinds.training.api import MASTER, WORKER, ElasticPolicy, ReplicaSpecs, Spec
from gangline.kinds.training.framework import Framework
from gangline.model.errors import require
from gangline.model.templates import Variables, from_field


class _XGBoostSpec(Spec, frozen=True, kw_only=True):
    replica_specs: ReplicaSpecs = field(name="xgbReplicaSpecs")


class XGBoost(Framework[_XGBoostSpec]):
    kind = "XGBoostJob"
    spec_type = _XGBoostSpec
    container = "xgboost"
    port_name = "xgboostjob-port"
    default_port = 9999

    def check(self) -> None:
        require(self.count(MASTER) == 1, f"{self.path}.Master", "there must be exactly one")

    def environment(self, replica_type: str, index: int) -> Variables:
        variables = {
            "PYTHONUNBUFFERED": "1",
            "MASTER_ADDR": self.pod_name(MASTER),
            "MASTER_PORT": str(self.port(MASTER)),
            "WORLD_SIZE": str(self.size),
            "RANK": str(self.rank(replica_type, index)),
        }
        if workers := [self.pod_name(WORKER, each) for each in range(self.count(WORKER))]:
            variables |= {"WORKER_PORT": str(self.port(WORKER)), "WORKER_ADDRS": ",".join(workers)}
        return variables


class _JaxSpec(Spec, frozen=True, kw_only=True):
    replica_specs: ReplicaSpecs = field(name="jaxReplicaSpecs")


class Jax(Framework[_JaxSpec]):
    kind = "JAXJob"
    spec_type = _JaxSpec
    types = (WORKER,)
    container = "jax"
    port_name = "jaxjob-port"
    default_port = 6666
    scalable = True

    def environment(self, replica_type: str, index: int) -> Variables:
        return {
            "PYTHONUNBUFFERED": "1",
            "COORDINATOR_ADDRESS": self.pod_name(WORKER),
            "COORDINATOR_PORT": str(self.port(WORKER)),
            "NUM_PROCESSES": str(self.size),
            "PROCESS_ID": str(index),
        }


class _PaddleSpec(Spec, frozen=True, kw_only=True):
    replica_specs: ReplicaSpecs = field(name="paddleReplicaSpecs")
    elastic_policy: ElasticPolicy | None = None


class Paddle(Framework[_PaddleSpec]):
    kind = "PaddleJob"
    spec_type = _PaddleSpec
    container = "paddle"
    port_name = "master"
    default_port = 36543
    restart_policy = "OnFailure"
    scalable = True

    def ignored_fields(self) -> list[str]:
        return ["spec.elasticPolicy: a PaddleJob keeps its size"] if self.spec.elastic_policy else []

    def environment(self, replica_type: str, index: int) -> Variables:
        leads = (replica_type, index) == (self.lead, 0)
        # Paddle's launcher serves only if the address is its own.
        own_address = {"POD_IP_DUMMY": from_field("status.podIP")} if leads else {}
        host = "$(POD_IP_DUMMY)" if leads else self.pod_name(self.lead)
        role = {"PADDLE_SERVER_NUM" if replica_type == MASTER else "PADDLE_TRAINER_NUM": "1"}
        return {
            "PYTHONUNBUFFERED": "1",
            "PADDLE_JOB_ID": self.job.name,
            "PADDLE_NNODES": str(self.size),
            **own_address,
            "PADDLE_MASTER": f"{host}:{self.port(self.lead)}",
            **(role if self.count(MASTER) else {}),
        }
