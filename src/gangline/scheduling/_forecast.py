"""When waiting jobs will start: a copy of the scheduler, run forward as if no job arrived."""

import math
from collections import Counter
from collections.abc import Collection, Generator, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from gangline.model.quantities import CPU, gpu_count
from gangline.scheduling._charges import Grant
from gangline.scheduling._demand import Ask
from gangline.scheduling._durations import Durations, Likeness
from gangline.scheduling._playback import Ended, Playback, Refused, Started
from gangline.scheduling._scheduler import Scheduler
from gangline.scheduling._verdicts import Refusal
from gangline.scheduling._view import SchedulerView

MOST_STARTS = 1000
"""So many are played through. Further back in line, an estimate would say little and cost much."""
MOST_NAMED = 5

_MOST_ASKS = 3 * MOST_STARTS
_MOST_WORK = 5_000_000
"""Of its scheduler's. Where no two jobs are alike, each ending costs a walk along all of them."""
_COSTLY_MOMENT = 30_000
_LEAST_STRIDE = 300
"""After so much work for one moment, the next is so many seconds later, or a tenth further off."""


class Unknown(StrEnum):
    NO_GROUND = "NoGround"
    """Jobs in its way have no limit, and too few like them have ended."""
    TOO_FAR = "TooFarBack"


class Estimate(Struct, frozen=True, omit_defaults=True, rename="camel"):
    expected: float | None = None
    latest: float | None = None
    """A promise, unless a job of higher priority arrives."""
    waits_for: tuple[str, ...] = ()
    """The last few jobs that must end first."""


class Forecast:
    """Takes what it needs at once, so that the scheduler may change while `run` goes on."""

    def __init__(self, scheduler: SchedulerView, now: float, more: Sequence[Ask] = ()) -> None:
        self._state, self._now = scheduler.state(), now
        self._asks = [*self._state.asks[:_MOST_ASKS], *more]
        self.estimates = {job: Estimate(None, latest) for job, latest in self._state.promises.items()}
        self.unknown = Unknown.TOO_FAR if self._state.asks[_MOST_ASKS:] else Unknown.NO_GROUND
        """Why the others have no expected start."""
        self.hopeless: dict[str, Refusal] = {}
        self.work = 0
        """In moments played through, each of which costs as much as to copy a few jobs."""

    def run(self, durations: Durations, only: Collection[str] | None = None) -> Generator[None]:
        """Yields after each small piece of work. With empty `durations`, limits are taken at their word."""
        yield  # To take the state was one.
        playback = yield from self._copy(durations)
        left = {each.job for each in self._asks if only is None or each.job in only}
        now, endings, starts = self._now, list[Grant](), 0
        while left and now < math.inf:
            if starts >= MOST_STARTS or playback.scheduler.work >= _MOST_WORK:
                self.unknown = Unknown.TOO_FAR
                return
            before = playback.scheduler.work
            endings += (each.grant for each in playback.pass_to(now) if isinstance(each, Ended))
            for event in playback.settle():
                starts += isinstance(event, Started)
                match event:
                    case Started(grant) if grant.job in left:
                        latest = self._state.promises.get(grant.job)
                        expected = now if latest is None else min(now, max(latest, self._now))
                        self.estimates[grant.job] = Estimate(expected, latest, _in_its_way(grant, endings))
                        left.remove(grant.job)
                    case Refused(job, refusal) if refusal.never:
                        self.hopeless[job] = refusal
                        left.discard(job)
                yield
            costly = playback.scheduler.work - before > _COSTLY_MOMENT
            stride = max(_LEAST_STRIDE, (now - self._now) / 10) if costly else 0
            now, self.work = max(playback.due, now + stride), self.work + 1
            yield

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
        self.work += (len(state.grants) + len(self._asks)) // 4
        return playback


def _in_its_way(grant: Grant, endings: Sequence[Grant]) -> tuple[str, ...]:
    """The one whose end let it start, and those that last held as much as it takes of its nodes."""
    in_gpus = any(gpu_count(slot.requests) for slot in grant.slots.values())

    def by_node(grant: Grant) -> Counter[str]:
        held = Counter[str]()
        for slot in grant.slots.values():
            held[slot.node] += gpu_count(slot.requests) if in_gpus else slot.requests.get(CPU, 0)
        return held

    wanted, found = by_node(grant), list[str]()
    for other in reversed(endings[-100:]):
        if (theirs := by_node(other)) & wanted or not found:
            found.append(other.job)
            wanted -= theirs
        if not wanted or len(found) == MOST_NAMED:
            break
    return tuple(found)
