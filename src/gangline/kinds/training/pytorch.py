"""PyTorchJob. The `PET_` variables are `torchrun`'s options."""

import math
from collections.abc import Iterable

from msgspec import field

from gangline.kinds.training.api import MASTER, WORKER, ElasticPolicy, ReplicaSpecs, Spec
from gangline.kinds.training.framework import Done, Framework
from gangline.lifecycle.terms import ready_timeout
from gangline.model.definition import Int32
from gangline.model.errors import require
from gangline.model.objects import Manifest, Wire
from gangline.model.templates import Variables

SHUTDOWN_TIMEOUT = "TORCH_ELASTIC_SHUTDOWN_TIMEOUT"
_TORCHRUNS_TIMEOUT = 900


class _Setting(Wire, frozen=True):
    key: str = ""
    value: str = ""


class _Elastic(ElasticPolicy, frozen=True):
    n_proc_per_node: Int32 | None = None
    rdzv_backend: str = "c10d"
    rdzv_host: str = ""
    rdzv_port: Int32 | None = None
    rdzv_id: str = ""
    rdzv_conf: tuple[_Setting, ...] = ()
    standalone: bool = False


class _Spec(Spec, frozen=True, kw_only=True):
    replica_specs: ReplicaSpecs = field(name="pytorchReplicaSpecs")
    nproc_per_node: str = ""
    elastic_policy: _Elastic | None = None


class PyTorch(Framework[_Spec]):
    kind = "PyTorchJob"
    spec_type = _Spec
    container = "pytorch"
    port_name = "pytorchjob-port"
    default_port = 23456
    restart_policy = "OnFailure"
    scalable = True

    def check(self) -> None:
        require(
            MASTER not in self.replicas or self.count(MASTER) == 1,
            f"{self.path}.Master.replicas",
            "must be 1",
        )
        if elastic := self.spec.elastic_policy:
            least, most = self._bounds(elastic)
            require(self.count(WORKER), "spec.elasticPolicy", "needs a Worker")
            require(0 < least <= most, "spec.elasticPolicy.minReplicas", "must be from 1 to maxReplicas")
            both = self.spec.nproc_per_node and elastic.n_proc_per_node
            require(not both, "spec.elasticPolicy.nProcPerNode", "cannot stand beside spec.nprocPerNode")

    def environment(self, replica_type: str, index: int) -> Variables:
        elastic = self.spec.elastic_policy
        processes = self.spec.nproc_per_node or str((elastic and elastic.n_proc_per_node) or "auto")
        variables = {"PYTHONUNBUFFERED": "1", "PET_NPROC_PER_NODE": processes, "PET_NNODES": str(self.size)}
        if self.count(MASTER):
            master = {"MASTER_ADDR": self.pod_name(MASTER), "MASTER_PORT": str(self.port(MASTER))}
            rank = str(self.rank(replica_type, index))
            variables |= {**master, **{f"PET_{name}": value for name, value in master.items()}}
            variables |= {"RANK": rank, "PET_NODE_RANK": rank}
            variables["WORLD_SIZE"] = str(self.size * (int(processes) if processes.isdecimal() else 1))
        return {**variables, **self._rendezvous(elastic)} if elastic else variables

    def defaults(self, pod: Manifest) -> Variables:
        # With a shared store, torchrun never tells a node that joins late where rank 0 is, and both time out.
        unshared = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"} if self.elastic else {}
        # Or torchrun kills a process that is still saving after 30 s, however long its pod may take.
        grace = pod.get("terminationGracePeriodSeconds")
        patient = {SHUTDOWN_TIMEOUT: str(grace)} if isinstance(grace, int) and grace > 30 else {}
        return {"PET_RDZV_CONF": self._rendezvous_settings(()), **unshared, **patient}

    def succeeded(self, done: Done) -> bool:
        return bool(done[WORKER]) if self.elastic and not self.count(MASTER) else super().succeeded(done)

    @property
    def elastic(self) -> bool:
        return self.spec.elastic_policy is not None

    def does_without(self, replica_type: str, index: int) -> bool:
        # The rendezvous lives in worker 0's memory, unless it has a host of its own.
        elastic = self.spec.elastic_policy
        host = (elastic and elastic.rdzv_host) or self.pod_name(WORKER)
        return replica_type == WORKER and self.pod_name(replica_type, index) != host

    def least_workers(self) -> int | None:
        if not (elastic := self.spec.elastic_policy):
            return super().least_workers()
        nodes = max(self._bounds(elastic)[0], self.spec.run_policy.scheduling_policy.min_available or 0)
        return max(1, nodes - self.count(MASTER))

    def autoscaler(self) -> Manifest | None:
        if not (elastic := self.spec.elastic_policy) or not elastic.metrics:
            return None
        least, most = self._bounds(elastic)
        return {"minReplicas": least, "maxReplicas": most, "metrics": list(elastic.metrics)}

    def _bounds(self, elastic: _Elastic) -> tuple[int, int]:
        given = [each for each in (elastic.min_replicas, elastic.max_replicas) if each is not None]
        return (given[0], given[-1]) if given else (self.count(WORKER), self.count(WORKER))

    def _rendezvous_settings(self, given: Iterable[_Setting]) -> str:
        """A rank waits for a peer that still pulls its image for as long as the gang may take to start."""
        seconds = str(max(_TORCHRUNS_TIMEOUT, math.ceil(ready_timeout(self.job))))
        settings = dict.fromkeys(("timeout", "join_timeout", "read_timeout"), seconds)
        settings |= {each.key: each.value for each in given}
        return ",".join(f"{key}={value}" for key, value in settings.items())

    def _rendezvous(self, elastic: _Elastic) -> dict[str, str]:
        host, port = elastic.rdzv_host or self.pod_name(WORKER), elastic.rdzv_port or self.port(WORKER)
        optional = {
            "PET_RDZV_ID": elastic.rdzv_id or None,
            "PET_MAX_RESTARTS": elastic.max_restarts,
            "PET_RDZV_CONF": self._rendezvous_settings(elastic.rdzv_conf) if elastic.rdzv_conf else None,
            "PET_STANDALONE": "1" if elastic.standalone else None,  # torchrun reads it as a number.
        }
        return {
            "PET_NNODES": ":".join(map(str, self._bounds(elastic))),
            "PET_RDZV_BACKEND": elastic.rdzv_backend,
            "PET_RDZV_ENDPOINT": f"{host}:{port}",
            **{name: str(value) for name, value in optional.items() if value is not None},
        }
