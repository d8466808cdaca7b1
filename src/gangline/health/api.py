"""NodeHealth: what Gangline holds against one node. It has the node's name, and goes with the node."""

from gangline.model.definition import AGE, Column, Definition
from gangline.model.objects import Stored, Wire
from gangline.model.resources import Resource

NODE_HEALTH = Resource("gangline.dev", "v1", "NodeHealth", "nodehealths", namespaced=False)


class Evidence(Wire, frozen=True):
    """A job that failed first on the node, or had a pod rejected by it."""

    job: str
    """Its namespace and name."""
    uid: str
    fault: str
    at: float
    message: str
    program: str = ""
    gpus: bool = False
    """Whether the pod had any. Only such pods' success then speaks for the node."""
    ran: int = 0
    confirmed: bool = False
    """Whether the job, or one with the same program, has since done well elsewhere."""


class HealthSpec(Wire, frozen=True):
    released: int = 0
    """The quarantines up to this number are over. It is an administrator's to write."""


class HealthStatus(Wire, frozen=True):
    evidence: tuple[Evidence, ...] = ()
    since: float = 0
    """What happened before this no longer counts."""
    quarantines: int = 0
    quarantined_until: str = ""
    last_began: float = 0
    last_seconds: int = 0
    """How long its last quarantine was to last."""


class NodeHealth(Stored, frozen=True):
    spec: HealthSpec = HealthSpec()
    status: HealthStatus = HealthStatus()

    @property
    def quarantined(self) -> bool:
        return bool(self.status.quarantined_until) and self.spec.released < self.status.quarantines


DEFINITION = Definition(
    NODE_HEALTH,
    {"spec": HealthSpec, "status": HealthStatus},
    columns=(
        Column("Quarantined-Until", ".status.quarantinedUntil"),
        Column("Quarantines", ".status.quarantines", "integer"),
        AGE,
    ),
)
