"""The controller's part, in simulated time: it asks, stores what it is offered, and evicts when told to.

Pods start and stop at once, and a job that is evicted starts again from the beginning.
"""

import heapq
import math
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from gangline.scheduling._charges import Charge, Grant
from gangline.scheduling._demand import Ask
from gangline.scheduling._scheduler import Scheduler
from gangline.scheduling._verdicts import Nomination, Offer, Refusal


class Started(Struct, frozen=True):
    grant: Grant


class Ended(Struct, frozen=True):
    grant: Grant


class Evicted(Struct, frozen=True):
    grant: Grant


class Refused(Struct, frozen=True):
    job: str
    refusal: Refusal


class Playback:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.waiting: set[str] = set()
        self._jobs: dict[str, tuple[Ask, float]] = {}
        """Each with the seconds that it runs for."""
        self._endings: list[tuple[float, str]] = []
        self._now = -math.inf

    @property
    def due(self) -> float:
        """When something next happens, if no job arrives."""
        times = [each.start for each in self.scheduler.reservations if each.start > self._now]
        times += [self.scheduler.due] * bool(self.waiting)
        return min([*times, self._endings[0][0] if self._endings else math.inf])

    def submit(self, ask: Ask, seconds: float) -> None:
        self._jobs[ask.job] = ask, seconds
        self.waiting.add(ask.job)
        self.scheduler.set_ask(ask.job, ask)

    def withdraw(self, job: str) -> None:
        self.scheduler.set_ask(job, None)
        self.waiting.remove(job)

    def run(self, grant: Grant, until: float) -> None:
        self.scheduler.set_grant(grant.job, grant)
        if until < math.inf:
            heapq.heappush(self._endings, (until, grant.job))

    def pass_to(self, now: float) -> Iterator[Ended | Evicted]:
        scheduler, before, self._now = self.scheduler, self._now, now
        while self._endings and self._endings[0][0] <= now:
            grant = self._release(heapq.heappop(self._endings)[1])
            self._jobs.pop(grant.job, None)
            yield Ended(grant)
        for reservation in (each for each in scheduler.reservations if before < each.start <= now < each.end):
            yield from map(
                self._evict, [job for job in scheduler.grants if scheduler.intruding(job, reservation)]
            )

    def settle(self) -> Iterator[Started | Evicted | Refused | None]:
        """None only marks a step of work."""
        scheduler = self.scheduler
        while self.waiting and scheduler.due <= self._now:
            told = set[str]()
            for some in scheduler.slices(self._now):
                told |= some
                yield None
            for job in sorted(told):
                if job in scheduler.grants:
                    yield from [self._evict(job)] if scheduler.preemptions(job) else ()
                    continue
                match scheduler.verdict(job, restated=False):
                    case Offer() as offer:
                        yield Started(self._start(offer))
                    case Nomination() as nomination:
                        scheduler.set_ask(job, scheduler.asked(job), nomination)
                    case Refusal() as refusal:
                        scheduler.set_ask(job, scheduler.asked(job))
                        yield Refused(job, refusal)

    def _start(self, offer: Offer) -> Grant:
        ask, shapes = offer.ask, {each.name: each.shape for each in offer.ask.pod_sets}
        slots = [
            Charge(node, shape.requests, shape.pod_info, ask.queue, each.choice.flavors)
            for each in offer.placements
            for shape in [shapes[each.pod_set]]
            for node in each.nodes
        ]
        attempt, terms = ask.serial + 1, (ask.queue, ask.priority, ask.since, self._now)
        grant = Grant(ask.job, dict(enumerate(slots)), attempt, attempt, *terms)
        grant = replace(grant, user=ask.user, limit=ask.limit, namespace=ask.namespace)
        self.run(grant, self._now + self._jobs[ask.job][1])
        self.withdraw(ask.job)
        return grant

    def _release(self, job: str) -> Grant:
        grant = self.scheduler.grants[job]
        self.scheduler.set_grant(job, None)
        return grant

    def _evict(self, job: str) -> Evicted:
        self._endings[:] = sorted(each for each in self._endings if each[1] != job)
        grant = self._release(job)
        if job in self._jobs:  # What a job that was already running would ask for is not known.
            ask, seconds = self._jobs[job]
            self.submit(replace(ask, serial=ask.serial + 1), seconds)
        return Evicted(grant)
