"""When waiting jobs will start: a copy of the scheduler, run forward as if no job arrived."""

import math
from collections.abc import Collection, Generator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.scheduling._charges import Grant
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._durations import Durations, Likeness
from gangline.scheduling._playback import Ended, Playback, Refused, Started
from gangline.scheduling._scheduler import Scheduler
from gangline.scheduling._view import SchedulerView, State

MOST_STARTS = 1000
"""So many are played through. Further back in line, an estimate would say little and cost much."""
_MOST_NAMED = 5

_NO_GROUND = "Jobs in its way have no time limit, and too few like them have ended to guess from."
_TOO_FAR = f"At least {MOST_STARTS:,} other jobs start before it."


class Estimate(Struct, frozen=True, omit_defaults=True, rename="camel"):
    expected: float | None = None
    latest: float | None = None
    """A promise, unless a job of higher priority arrives."""
    waits_for: tuple[str, ...] = ()
    """The last few jobs that must end first."""
    unknown: str = ""
    """Why no start is expected."""
    never: bool = False


class Forecast:
    """Takes what it needs at once, so that the scheduler may change while `run` goes on."""

    def __init__(self, scheduler: SchedulerView, now: float, more: Sequence[Ask] = ()) -> None:
        self._state: State = scheduler.state()
        self._now = now
        self._asks = [each for each in (*self._state.asks, *more) if each.purpose is Purpose.START]
        self.estimates: dict[str, Estimate] = {}

    def run(self, durations: Durations, only: Collection[str] | None = None) -> Generator[None]:
        """Yields after each small piece of work. With empty `durations`, limits are taken at their word."""
        playback = yield from self._copy(durations)
        left = {each.job for each in self._asks} if only is None else set(only)
        now, endings, starts, unknown = self._now, list[Grant](), 0, _NO_GROUND
        while left and now < math.inf:
            endings += (each.grant for each in playback.pass_to(now) if isinstance(each, Ended))
            for event in playback.settle():
                match event:
                    case Started(grant) if grant.job not in self.estimates:
                        latest = self._state.promises.get(grant.job)
                        expected = now if latest is None else min(now, max(latest, self._now))
                        self.estimates[grant.job] = Estimate(expected, latest, _in_its_way(grant, endings))
                        left.discard(grant.job)
                        starts += 1
                    case Refused(job, refusal) if refusal.never:
                        self.estimates[job] = Estimate(unknown=str(refusal), never=True)
                        left.discard(job)
                yield
            if starts >= MOST_STARTS:
                unknown = _TOO_FAR
                break
            now = playback.due
            yield
        self.estimates |= {job: Estimate(None, self._state.promises.get(job), (), unknown) for job in left}

    def _copy(self, durations: Durations) -> Generator[None, None, Playback]:
        state, now = self._state, self._now
        playback = Playback(scheduler := Scheduler(replace(state.rules, explains=False)))
        scheduler.set_queues(state.queues)
        scheduler.set_past_use(state.past_use)
        scheduler.set_reservations(state.reservations)
        for name, labels in state.namespaces.items():
            scheduler.set_namespace(name, labels)
        for name, node in state.nodes.items():
            scheduler.set_node(name, node)
        for uid, pod in state.pods.items():
            if not pod.slot and not pod.terminating:  # A job's slots stand for its pods.
                scheduler.set_pod(uid, pod)
                yield
        for grant in state.grants.values():
            seconds = durations.guess(Likeness.of(grant), now - grant.granted)
            playback.run(grant, max(now, grant.granted + seconds))
            yield
        for ask in self._asks:
            playback.submit(ask, durations.guess(Likeness.of(ask)))
            yield
        return playback


def _in_its_way(grant: Grant, endings: Sequence[Grant]) -> tuple[str, ...]:
    """The one whose end let it start, and those that last ended on its nodes."""
    nodes = {slot.node for slot in grant.slots.values()}
    found: list[str] = []
    for other in reversed(endings[-100:]):
        theirs = {slot.node for slot in other.slots.values()}
        if not found or nodes & theirs:
            found.append(other.job)
            nodes -= theirs
    return tuple(found[:_MOST_NAMED])
