"""TFJob."""

import json

from msgspec import field

from gangline.kinds.training.addresses import service_address
from gangline.kinds.training.api import MASTER, WORKER, ReplicaSpecs, Spec
from gangline.kinds.training.framework import Done, Framework
from gangline.model.errors import require
from gangline.model.objects import Manifest
from gangline.model.templates import Variables

_CHIEF = "Chief"
_PS = "PS"


class _Spec(Spec, frozen=True, kw_only=True):
    replica_specs: ReplicaSpecs = field(name="tfReplicaSpecs")
    success_policy: str = ""
    enable_dynamic_worker: bool = False


class TensorFlow(Framework[_Spec]):
    kind = "TFJob"
    spec_type = _Spec
    types = (_CHIEF, MASTER, WORKER, _PS, "Evaluator")
    takes_other_types = True
    container = "tensorflow"
    port_name = "tfjob-port"
    default_port = 2222

    def check(self) -> None:
        require(self.count(_CHIEF) + self.count(MASTER) <= 1, self.path, "has more than one Chief or Master")
        require(
            self.spec.success_policy in ("", "AllWorkers"),
            "spec.successPolicy",
            "must be AllWorkers, or empty",
        )

    def environment(self, replica_type: str, index: int) -> Variables:
        if self.size == 1:
            return {}
        config: Manifest = {"task": {"type": replica_type.lower(), "index": index}}
        if not self.spec.enable_dynamic_worker:
            config |= {
                "cluster": {
                    name.lower(): self._addresses(name) for name in self.replicas if self.count(name)
                },
                "environment": "cloud",
            }
        elif replica_type == _PS:
            config["cluster"] = {"worker": {}, "ps": [self._address(_PS, index)]}
        else:
            itself = {str(index): self._address(replica_type, index)}
            config["cluster"] = {replica_type.lower(): itself, "ps": self._addresses(_PS)}
        return {"TF_CONFIG": json.dumps(config, separators=(",", ":"))}

    def containers(self, pod_spec: Manifest) -> list[Manifest]:
        return [self.main_container(pod_spec)]

    def succeeded(self, done: Done) -> bool:
        everyone = self.lead != WORKER or self.spec.success_policy == "AllWorkers"
        return len(done[self.lead]) >= self.count(self.lead) if everyone else 0 in done[WORKER]

    @property
    def elastic(self) -> bool:
        return self.spec.enable_dynamic_worker

    def least_workers(self) -> int | None:
        least = super().least_workers()
        return self.count(WORKER) if least is None and self.elastic else least

    def survives(self, replica_type: str) -> bool:
        return self.spec.enable_dynamic_worker and replica_type == WORKER

    def _addresses(self, replica_type: str) -> list[str]:
        return [self._address(replica_type, index) for index in range(self.count(replica_type))]

    def _address(self, replica_type: str, index: int) -> str:
        return f"{service_address(self.job, self.pod_name(replica_type, index))}:{self.port(replica_type)}"
