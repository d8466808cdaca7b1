"""Room kept for a job that has not got it yet: freed for it by preemption, or held against starvation."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from msgspec import Struct

from gangline.scheduling._charges import Charge, SlotKey
from gangline.scheduling._demand import Ask
from gangline.scheduling._ledger import Book, Ledger
from gangline.scheduling._verdicts import Nomination, Placement, Victim


class KeptRoom(Struct, frozen=True):
    ask: Ask
    placements: tuple[Placement, ...]
    claim: Nomination | None = None
    """None for a hold, which gives way to jobs that are ahead of its own. A claim gives way to nobody."""
    borrows: bool = False


class KeptRooms:
    """At most one for each job, each counted in the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._kept: dict[str, tuple[KeptRoom, list[Charge]]] = {}

    def __bool__(self) -> bool:
        return bool(self._kept)

    def asks(self) -> list[Ask]:
        return [reservation.ask for reservation, _ in self._kept.values()]

    def include(self, which: Callable[[KeptRoom], bool]) -> bool:
        return any(which(reservation) for reservation, _ in self._kept.values())

    def put(self, job: str, reservation: KeptRoom | None) -> KeptRoom | None:
        """Returns the one that it replaces."""
        old, charges = self._kept.pop(job, (None, []))
        self._ledger.count(charges, -1, Book.RESERVED)
        if reservation:
            charges = charges_of(reservation.ask, reservation.placements)
            self._kept[job] = reservation, charges
            self._ledger.count(charges, 1, Book.RESERVED)
        return old

    def held_for(self, job: str) -> list[Charge]:
        reservation, charges = self._kept.get(job, (None, []))
        return [] if reservation and reservation.claim else charges

    def lifted(self, which: Callable[[KeptRoom], bool] = lambda _: True) -> AbstractContextManager[None]:
        jobs = [job for job, (reservation, _) in self._kept.items() if which(reservation)]
        return self._lifted(jobs) if jobs else nullcontext()

    @contextmanager
    def _lifted(self, jobs: list[str]) -> Iterator[None]:
        lifted = {job: self._kept.pop(job) for job in jobs}
        try:
            with self._ledger.without([each for _, kept in lifted.values() for each in kept], Book.RESERVED):
                yield
        finally:
            self._kept.update(lifted)

    def lifted_for(self, job: str) -> AbstractContextManager[None]:
        return self._lifted([job]) if job in self._kept else nullcontext()

    def doomed(self, *more: Nomination) -> set[SlotKey]:
        """The slots that standing claims, and these, are about to take."""
        return {seat for victim in self._victims(*more) for seat in self._seats(victim)}

    def dooms(self, job: str) -> bool:
        """Whether a standing claim is about to take the whole job."""
        return any(each.job == job and not each.serials and self._seats(each) for each in self._victims())

    def awaits_victims(self, claim: Nomination) -> bool:
        """Whether any of its victims has yet to give up its slots."""
        return any(map(self._seats, claim.victims))

    def _victims(self, *more: Nomination) -> Iterator[Victim]:
        for claim in (*more, *(each.claim for each, _ in self._kept.values() if each.claim)):
            yield from claim.victims

    def _seats(self, victim: Victim) -> list[SlotKey]:
        holding = self._ledger.holdings.get(victim.job)
        slots = holding.slots if holding and holding.attempt == victim.attempt else {}
        return [(victim.job, serial) for serial in victim.serials or slots if serial in slots]


def charges_of(ask: Ask, placements: Sequence[Placement]) -> list[Charge]:
    shapes = {each.name: each.shape for each in ask.pod_sets}
    return [
        Charge(node, shape.requests, shape.persona, ask.queue, each.choice.flavors, count)
        for each in placements
        for shape in [shapes[each.pod_set]]
        for node, count in Counter(each.nodes).items()
    ]
