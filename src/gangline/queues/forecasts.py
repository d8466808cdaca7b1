"""Forecast: when jobs will start, for those who may not read the cluster and work it out.

The controller keeps one in each namespace where jobs wait, so that no job is rewritten for its estimate.
Any other is a tenant's question about jobs that have not been submitted.
"""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from gangline.model.definition import AGE, Definition
from gangline.model.objects import Manifest, Wire
from gangline.model.resources import Resource
from gangline.scheduling import Estimate, Unknown

FORECAST = Resource("gangline.dev", "v1", "Forecast", "forecasts")
OF_WAITING_JOBS = "waiting-jobs"
MOST_ASKED = 20
_ENOUGH_OF_A_UID = 8
_WORTH_TELLING = 0.1
"""The part of the time that is left by which an estimate must move to be stored again, from a minute up."""


class ForecastSpec(Wire, frozen=True):
    jobs: Annotated[tuple[Manifest, ...], Meta(max_length=MOST_ASKED)] = ()


class ForecastStatus(Wire, frozen=True):
    as_of: float = 0
    estimates: Mapping[str, Estimate] = {}
    """By `short` UID or, for a question, by place in its list."""
    unknown: Unknown | None = None
    """Why the other jobs have no expected start."""
    obstacles: Mapping[str, str] = {}
    """For a question: why a job would not even join the line."""
    successors: tuple[str, ...] = ()
    """For a question: the jobs that would first wait for others to end."""

    def is_outdated_by(self, new: "ForecastStatus") -> bool:
        def moved(before: float | None, after: float | None) -> bool:
            if before is None or after is None:
                return before != after
            return abs(after - before) > max(60, _WORTH_TELLING * (after - new.as_of))

        for job, after in new.estimates.items():
            before = self.estimates.get(job, Estimate())
            broken = (
                before.latest is not None and after.latest is not None and after.latest > before.latest + 60
            )
            if broken or moved(before.expected, after.expected) or moved(before.latest, after.latest):
                return True
        return self.unknown != new.unknown


DEFINITION = Definition(FORECAST, {"spec": ForecastSpec, "status": ForecastStatus}, columns=(AGE,))


def short(uid: str) -> str:
    """Enough to find a job among those that the reader may see, and nothing about any other."""
    return uid[-_ENOUGH_OF_A_UID:]
