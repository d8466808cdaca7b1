"""Which controller is to run a job, and which pods an object controls."""

from gangline.lifecycle.world import World
from gangline.model.objects import Object, Wire
from gangline.model.pods import Pod
from gangline.model.resources import POD


class _Managed(Wire, frozen=True):
    managed_by: str | None = None


def is_managed_by(job: Object, operator: str) -> bool:
    """Whether its `managedBy` is left out, or names this operator, for which Gangline stands in."""
    return job.spec(_Managed).managed_by in (None, "", operator)


def pods_controlled_by(uid: str, world: World) -> list[Pod]:
    """Whatever their labels, since another controller may have made them."""
    return [pod for pod in world.under(POD, uid, Pod) if pod.metadata.controlled_by(uid)]
