"""Candidates for preemption, and taking them out of the ledger for a while to see what would then fit."""

from msgspec import Struct

from gangline.scheduling._charges import Charge, Grant, Lot
from gangline.scheduling._ledger import Book, Ledger
from gangline.scheduling._reservations import KeptRooms


class Candidate(Struct, frozen=True, eq=False, gc=False):
    """One spare replica of a job or, with `whole`, all the rest of it."""

    holding: Grant
    serials: tuple[int, ...] | None
    """None for every slot."""
    whole: bool
    reason: str


class Lifting:
    """The ledger sees what was lifted or put back only on `flush`, since thousands go fastest in bulk."""

    def __init__(self, ledger: Ledger, reservations: KeptRooms, particular: bool) -> None:
        self.lifted: dict[Candidate, None] = {}
        self._ledger = ledger
        self._reservations = reservations
        self._particular = particular
        self._social = particular or ledger.neighbours.repelling
        self._pending: dict[Candidate, int] = {}

    def lift(self, candidate: Candidate) -> None:
        self.lifted[candidate] = None
        if not self._pending.pop(candidate, None):
            self._pending[candidate] = -1

    def put_back(self, candidate: Candidate) -> None:
        del self.lifted[candidate]
        if not self._pending.pop(candidate, None):
            self._pending[candidate] = 1

    def flush(self) -> None:
        pending, self._pending = self._pending, {}
        for sign in set(pending.values()):
            moved = [each for each, direction in pending.items() if direction == sign]
            self._ledger.suppose([lot for each in moved for lot in self.lots(each)], sign)
            for candidate in filter(self._is_minded, moved) if self._social else ():
                self._ledger.suppose_neighbours(self._charges(candidate), sign)
            for candidate in moved if self._reservations else ():
                self._ledger.count(self._held(candidate), sign, Book.RESERVED)

    def lots(self, candidate: Candidate) -> tuple[Lot, ...]:
        return self._ledger.lots(candidate.holding.job, candidate.serials)

    def may_disturb(self, candidate: Candidate, nodes: set[str]) -> bool:
        """Whether the candidate could stand in the way of pods on these nodes."""
        if (self._social and self._is_minded(candidate)) or (self._reservations and self._held(candidate)):
            return True
        return not nodes.isdisjoint([node for _, taken in self.lots(candidate) for node in taken])

    def _is_minded(self, candidate: Candidate) -> bool:
        return self._particular or any(kind.persona.anti_affinity for kind, _ in self.lots(candidate))

    def _charges(self, candidate: Candidate) -> list[Charge]:
        job, serials = candidate.holding.job, candidate.serials or candidate.holding.slots
        return [charge for serial in serials for charge in self._ledger.charges((job, serial))]

    def _held(self, candidate: Candidate) -> list[Charge]:
        """Room held for a job's repair goes with the job."""
        return self._reservations.held_for(candidate.holding.job) if candidate.whole else []
