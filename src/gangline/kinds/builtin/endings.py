"""How a batch Job ended."""

from datetime import datetime

from msgspec import Struct

from gangline.model.objects import Object, Wire
from gangline.model.pods import PodCondition


class Ending(Struct, frozen=True):
    succeeded: bool
    message: str
    at: datetime | None


class _Status(Wire, frozen=True):
    conditions: tuple[PodCondition, ...] = ()


def ending_of(batch_job: Object) -> Ending | None:
    for each in batch_job.status(_Status).conditions:
        if each.type in ("Complete", "Failed") and each.status == "True":
            return Ending(each.type == "Complete", each.message or each.reason, each.last_transition_time)
    return None
