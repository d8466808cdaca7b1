"""Estimates made along a replay, as the controller makes them, beside what then happened."""

from collections.abc import Sequence

from msgspec import Struct

from gangline.scheduling import Durations, Ended, Evicted, Forecast, Likeness, SchedulerView, Started

_WORK_FOR_EACH_JOB = 3
"""The work that each arrival earns for forecasts. A long line costs more, and so is forecast less often."""


class Prediction(Struct):
    """The first expected and the first latest start that a job was given, and its real one."""

    expected: float | None = None
    by_limits: float | None = None
    """What the expected start would have been, had every job been taken to run to its limit."""
    latest: float | None = None
    started: float | None = None


class Predictor:
    def __init__(self, scheduler: SchedulerView) -> None:
        self.predictions: list[Prediction] = []
        """Of the jobs that had to wait."""
        self._scheduler = scheduler
        self._durations = Durations()
        self._waiting: dict[str, Prediction] = {}
        self._untold: set[str] = set()
        self._credit = 0

    def hear(self, event: Started | Ended | Evicted, now: float) -> None:
        grant = event.grant
        if isinstance(event, Started) and (prediction := self._waiting.pop(grant.job, None)):
            prediction.started = now
            self.predictions.append(prediction)
            self._untold.discard(grant.job)
        elif isinstance(event, Ended):
            self._durations.note(Likeness.of(grant), now - grant.granted)

    def look(self, now: float, arrived: Sequence[str]) -> None:
        scheduler = self._scheduler
        self._credit += _WORK_FOR_EACH_JOB * len(arrived)
        for job in filter(scheduler.asked, arrived):
            self._waiting[job] = Prediction()
            self._untold.add(job)
        for job, latest in scheduler.promises().items():
            if (prediction := self._waiting.get(job)) and prediction.latest is None:
                prediction.latest = latest
        if self._credit <= 0 or not self._untold:
            return
        untold, self._untold = set(filter(scheduler.asked, self._untold)), set()
        expected, by_limits = self._starts(now, self._durations, untold), dict[str, float | None]()
        if any(grant.limit is not None for grant in scheduler.grants.values()):
            by_limits = self._starts(now, Durations(), untold)
        for job in untold:
            self._waiting[job].expected, self._waiting[job].by_limits = expected.get(job), by_limits.get(job)

    def _starts(self, now: float, durations: Durations, jobs: set[str]) -> dict[str, float | None]:
        forecast = Forecast(self._scheduler, now)
        for _ in forecast.run(durations, jobs):
            pass
        self._credit -= forecast.work
        return {job: each.expected for job, each in forecast.estimates.items()}
