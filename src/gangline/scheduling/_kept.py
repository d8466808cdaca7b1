"""Room kept for a job that has not got it yet: freed for it by preemption, or held against starvation."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from msgspec import Struct

from gangline.scheduling._charges import Charge, SlotKey
from gangline.scheduling._demand import Ask
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._totals import Book, Bundle
from gangline.scheduling._verdicts import Nomination, Placement, Victim


class KeptRoom(Struct, frozen=True):
    ask: Ask
    placements: tuple[Placement, ...]
    nomination: Nomination | None = None
    """None for a hold, which gives way to jobs ahead of its own. A nomination gives way to nobody."""
    borrows: bool = False
    opens: float | None = None
    """For a hold: when it is free at the latest, if all that stand in its way have limits."""


class KeptRooms:
    """At most one for each job, each counted in the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._kept: dict[str, tuple[KeptRoom, Bundle]] = {}

    def __bool__(self) -> bool:
        return bool(self._kept)

    def __iter__(self) -> Iterator[KeptRoom]:
        return (room for room, _ in self._kept.values())

    def asks(self) -> list[Ask]:
        return [room.ask for room, _ in self._kept.values()]

    def has(self, job: str) -> bool:
        return job in self._kept

    def include(self, which: Callable[[KeptRoom], bool]) -> bool:
        return any(which(room) for room, _ in self._kept.values())

    def put(self, job: str, room: KeptRoom | None) -> KeptRoom | None:
        """Returns the one that it replaces."""
        old, bundle = self._kept.pop(job, (None, None))
        if bundle:
            self._ledger.count(bundle.charges, -1, Book.KEPT)
        if old and old.nomination:
            self._ledger.holdings.put(old.ask, (job, Nomination), ())
        if room:
            self._kept[job] = room, Bundle(charges := charges_of(room.ask, room.placements))
            self._ledger.count(charges, 1, Book.KEPT)
            if room.nomination:
                self._ledger.holdings.put(room.ask, (job, Nomination), charges)
        return old

    def of_running_jobs(self) -> dict[str, list[Charge]]:
        """The holds for repairs, which go with their jobs."""
        holds = ((job, bundle) for job, (room, bundle) in self._kept.items() if not room.nomination)
        return {job: bundle.charges for job, bundle in holds if job in self._ledger.grants}

    def ignoring(self, which: Callable[[KeptRoom], bool] = lambda _: True) -> AbstractContextManager[None]:
        jobs = [job for job, (room, _) in self._kept.items() if which(room)]
        return self._ignoring(jobs) if jobs else nullcontext()

    @contextmanager
    def _ignoring(self, jobs: list[str]) -> Iterator[None]:
        ignored = {job: self._kept.pop(job) for job in jobs}
        try:
            with self._ledger.without_kept([bundle for _, bundle in ignored.values()]):
                yield
        finally:
            self._kept.update(ignored)

    def ignoring_job(self, job: str) -> AbstractContextManager[None]:
        return self._ignoring([job]) if job in self._kept else nullcontext()

    def victim_slots(self, *more: Nomination) -> set[SlotKey]:
        """The slots that standing nominations, and these, are about to take."""
        return {slot for victim in self._victims(*more) for slot in self._slots(victim)}

    def is_victim(self, job: str) -> bool:
        """Whether a standing nomination is about to take the whole job."""
        return any(each.job == job and not each.serials and self._slots(each) for each in self._victims())

    def awaits_victims(self, nomination: Nomination) -> bool:
        """Whether any of its victims has yet to give up its slots."""
        return any(map(self._slots, nomination.victims))

    def _victims(self, *more: Nomination) -> Iterator[Victim]:
        for nomination in (*more, *(each.nomination for each, _ in self._kept.values() if each.nomination)):
            yield from nomination.victims

    def _slots(self, victim: Victim) -> list[SlotKey]:
        grant = self._ledger.grants.get(victim.job)
        slots = grant.slots if grant and grant.attempt == victim.attempt else {}
        return [(victim.job, serial) for serial in victim.serials or slots if serial in slots]


def charges_of(ask: Ask, placements: Sequence[Placement]) -> list[Charge]:
    shapes = {each.name: each.shape for each in ask.pod_sets}
    queue = ask.queue if ask.paid is None else ""
    return [
        Charge(node, shape.requests, shape.pod_info, queue, each.choice.flavors, count)
        for each in placements
        for shape in [shapes[each.pod_set]]
        for node, count in Counter(each.nodes).items()
    ]
