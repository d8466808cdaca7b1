"""What a training framework must say, and what follows from that for one job."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar

from gangline.kinds.training.api import MASTER, OPERATOR, WORKER, Replicas, Spec
from gangline.kinds.training.run_policy import check_policy
from gangline.lifecycle.job import Job
from gangline.model.errors import require
from gangline.model.names import check_name
from gangline.model.objects import Manifest
from gangline.model.templates import Variables, check_template

S = TypeVar("S", bound=Spec)

Done = Mapping[str, set[int]]
"""The indexes of each type's replicas that have succeeded."""

_RESTART_POLICIES = ("Always", "OnFailure", "Never", "ExitCode")


class Framework(ABC, Generic[S]):
    """One job, as its framework sees it. Raises `Invalid` if the job's spec is wrong."""

    kind: ClassVar[str]
    spec_type: ClassVar[type[Any]]
    types: ClassVar[tuple[str, ...]] = (MASTER, WORKER)
    """In order of rank."""
    takes_other_types: ClassVar[bool] = False
    container: ClassVar[str]
    port_name: ClassVar[str]
    default_port: ClassVar[int]
    restart_policy: ClassVar[str] = "Never"
    scalable: ClassVar[bool] = False

    def __init__(self, job: Job) -> None:
        self.job = job
        self.spec: S = job.object.spec(self.spec_type)
        self.path = f"spec.{self.replicas_field()}"
        self.replicas = self._read_replicas()
        check_policy(self.spec.run_policy, OPERATOR)
        longest = max(len(self.pod_name(name, max(self.count(name) - 1, 0))) for name in self.replicas)
        check_name(job.name, 63 - (longest - len(job.name)))
        self.check()

    # What a framework says.

    @abstractmethod
    def environment(self, replica_type: str, index: int) -> Variables: ...

    def defaults(self, pod: Manifest) -> Variables:
        """More variables, which give way to the user's."""
        return {}

    def check(self) -> None:
        """Raise `Invalid` for what only this framework refuses."""

    def succeeded(self, done: Done) -> bool:
        decisive = MASTER if self.count(MASTER) else WORKER
        return 0 < self.count(decisive) <= len(done[decisive])

    @property
    def elastic(self) -> bool:
        """Whether workers may come and go while the others run on."""
        return False

    def does_without(self, replica_type: str, index: int) -> bool:
        """Whether an elastic job's other pods can run on while this one is replaced."""
        return replica_type == WORKER

    def least_workers(self) -> int | None:
        """How many workers are enough to start, if not all are needed."""
        least = self.spec.run_policy.scheduling_policy.min_available
        if least is None or least >= self.size:
            return None
        return max(least - (self.size - self.count(WORKER)), int(self.lead == WORKER))

    def survives(self, replica_type: str) -> bool:
        """Whether the job goes on when such a replica has failed for good."""
        return False

    def ignored_fields(self) -> list[str]:
        return []

    def autoscaler(self) -> Manifest | None:
        """The spec of a HorizontalPodAutoscaler, less its target."""
        return None

    def containers(self, pod_spec: Manifest) -> list[Manifest]:
        """Those that get the environment."""
        return list(pod_spec["containers"])

    # What follows.

    @classmethod
    def replicas_field(cls) -> str:
        return str(
            cls.spec_type.__struct_encode_fields__[cls.spec_type.__struct_fields__.index("replica_specs")]
        )

    @property
    def size(self) -> int:
        return sum(each.replicas for each in self.replicas.values())

    @property
    def sizes(self) -> str:
        return ",".join(f"{name}={self.count(name)}" for name in self.replicas if self.count(name))

    @property
    def lead(self) -> str:
        """The type whose first pod stands for the job."""
        return next(name for name in self.replicas if self.count(name))

    def count(self, replica_type: str) -> int:
        return self.replicas[replica_type].replicas if replica_type in self.replicas else 0

    def rank(self, replica_type: str, index: int) -> int:
        types = list(self.replicas)
        return index + sum(map(self.count, types[: types.index(replica_type)]))

    def pod_name(self, replica_type: str, index: int = 0) -> str:
        return f"{self.job.name}-{replica_type.lower()}-{index}"

    def port(self, replica_type: str) -> int:
        ports = self.main_container(self.replicas[replica_type].template["spec"]).get("ports") or ()
        return next(
            (each.get("containerPort") for each in ports if each.get("name") == self.port_name),
            self.default_port,
        )

    def policy(self, replica_type: str) -> str:
        return self.replicas[replica_type].restart_policy or self.restart_policy

    def main_container(self, pod_spec: Manifest) -> Manifest:
        return next((each for each in pod_spec["containers"] if each.get("name") == self.container), {})

    def _read_replicas(self) -> dict[str, Replicas]:
        known, found = {name.lower(): name for name in self.types}, {}
        if self.takes_other_types:
            for written in sorted(self.spec.replica_specs):
                fits = re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", written.lower())
                require(fits, f"{self.path}.{written}", "must be letters, digits and dashes")
                known.setdefault(written.lower(), written)
        for written, replicas in self.spec.replica_specs.items():
            path, name = f"{self.path}.{written}", known.get(written.lower(), "")
            require(name, path, f"a {self.kind} has only {', '.join(self.types)}")
            require(name not in found, path, f"{name} is given twice")
            require(replicas.replicas >= 0, f"{path}.replicas", "must not be negative")
            policies = ", ".join(_RESTART_POLICIES)
            require(
                replicas.restart_policy in ("", *_RESTART_POLICIES),
                f"{path}.restartPolicy",
                f"must be one of {policies}",
            )
            check_template(replicas.template, f"{path}.template")
            main = self.main_container(replicas.template["spec"])
            require(main, f"{path}.template.spec.containers", f"one must be named {self.container}")
            for index, container in enumerate(replicas.template["spec"]["containers"]):
                require(
                    container.get("image"), f"{path}.template.spec.containers[{index}].image", "must be given"
                )
            found[name] = replicas
        require(any(each.replicas for each in found.values()), self.path, "needs at least one replica")
        return {name: found[name] for name in known.values() if name in found}
