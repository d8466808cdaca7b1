"""A trace, whatever format it came in."""

from msgspec import Struct

from gangline.model.quantities import gpu_count
from gangline.scheduling import PodSet

GPU = "nvidia.com/gpu"
MOST_PODS = 100_000
"""In one job. More is a slip of the pen, and would exhaust memory."""
LONGEST = 1e11
"""Seconds. A larger time is in some other unit."""


class Job(Struct, frozen=True):
    name: str
    submitted: float
    duration: float
    """Seconds that it runs for. The scheduler is never told."""
    pod_sets: tuple[PodSet, ...]
    queue: str = ""
    namespace: str = "default"
    priority: int = 0
    time_limit: float | None = None
    user: str = ""
    in_no_queue: bool = False
    """Whether that is known, and not only that the trace names none."""

    @property
    def gpus(self) -> int:
        return sum(gpu_count(each.shape.requests) * each.count for each in self.pod_sets)


class Trace(Struct, frozen=True):
    jobs: list[Job]
    notes: tuple[str, ...] = ()
    """What was assumed or left out in reading it."""
