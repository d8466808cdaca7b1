"""A PodDisruptionBudget, as far as Gangline reads it."""

from gangline.model.objects import Stored, Wire
from gangline.model.selectors import LabelSelector


class _Spec(Wire, frozen=True):
    selector: LabelSelector | None = None


class _Status(Wire, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0


class PodDisruptionBudget(Stored, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def protects(self) -> bool:
        """False once it is known that none of its pods is ready, so that there is nothing to disrupt."""
        return bool(self.status.current_healthy) or self.status.observed_generation < self.metadata.generation

    @property
    def allowed(self) -> int:
        """None until its status has caught up with its spec, as for an eviction."""
        return self.status.disruptions_allowed * (self.status.observed_generation >= self.metadata.generation)
