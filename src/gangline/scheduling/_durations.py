"""Guesses at how long jobs run, from how long like jobs have. They inform estimates, and nothing else."""

import math
import statistics
from collections import deque
from collections.abc import Hashable, Iterator

from msgspec import Struct

from gangline.scheduling._charges import Grant
from gangline.scheduling._demand import Ask

_REMEMBERED = 16
"""Runs of each likeness. People repeat what they did last, so recent ones say most."""
_ENOUGH = 2
_MOST_LIKENESSES = 5000


class Likeness(Struct, frozen=True):
    queue: str
    namespace: str
    user: str
    pods: int
    limit: float | None

    @classmethod
    def of(cls, job: Ask | Grant) -> "Likeness":
        pods = len(job.slots) if isinstance(job, Grant) else sum(each.count for each in job.pod_sets)
        return cls(job.queue, job.namespace, job.user, pods, job.limit)

    def widening(self) -> Iterator[Hashable]:
        yield self
        yield self.queue, self.namespace, self.user, self.limit
        if self.limit is not None:  # Without one, strangers' jobs say nothing of this one.
            yield self.limit


class Durations:
    def __init__(self) -> None:
        self._runs: dict[Hashable, deque[float]] = {}

    def note(self, job: Likeness, seconds: float) -> None:
        for key in job.widening():
            runs = self._runs[key] = self._runs.pop(key, deque(maxlen=_REMEMBERED))
            runs.append(seconds)
        while len(self._runs) > _MOST_LIKENESSES:
            del self._runs[next(iter(self._runs))]

    def guess(self, job: Likeness, so_far: float = 0) -> float:
        """The median of the likest runs that lasted longer. With too few, its limit, or for ever."""
        for key in job.widening():
            if len(longer := [each for each in self._runs.get(key, ()) if each > so_far]) >= _ENOUGH:
                return statistics.median(longer)
        return math.inf if job.limit is None else job.limit
