"""Candidates for preemption, and taking them out of the ledger for a while to see what would then fit."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain

from msgspec import Struct

from gangline.scheduling._charges import Charge, Grant, PodBatch
from gangline.scheduling._kept import KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._totals import Book


class Candidate(Struct, frozen=True, eq=False, gc=False):
    """One spare replica of a job or, with `whole`, all the rest of it."""

    grant: Grant
    serials: tuple[int, ...] | None
    """None for every slot."""
    whole: bool
    reason: str


class Removal:
    """The ledger sees what was removed or restored only on `flush`, since thousands go fastest in bulk."""

    def __init__(self, ledger: Ledger, kept: KeptRooms, has_pod_rules: bool) -> None:
        self.removed: dict[Candidate, tuple[PodBatch, ...]] = {}
        self._ledger, self._kept_rooms, self._has_pod_rules = ledger, kept, has_pod_rules
        self._minds_pod_rules = has_pod_rules or ledger.inter_pod.has_anti_affinity
        self._going: dict[Candidate, tuple[PodBatch, ...]] = {}
        self._returning: dict[Candidate, tuple[PodBatch, ...]] = {}

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Candidates are removed only within this. At its end they are all back."""
        with self._ledger.supposing():
            try:
                yield
            finally:
                self._move_singly(((self.removed | self._returning).keys() - self._going), 1)
                self.removed, self._going, self._returning = {}, {}, {}

    def remove(self, candidate: Candidate) -> None:
        if (batches := self._returning.pop(candidate, None)) is None:
            batches = self._going[candidate] = self.batches(candidate)
        self.removed[candidate] = batches

    def restore(self, candidate: Candidate) -> None:
        batches = self.removed.pop(candidate)
        if self._going.pop(candidate, None) is None:
            self._returning[candidate] = batches

    def flush(self) -> None:
        for moved, sign in (self._returning, 1), (self._going, -1):
            if moved:
                self._ledger.suppose(chain.from_iterable(moved.values()), sign)
                self._move_singly(moved, sign)
                moved.clear()

    def _move_singly(self, moved: Collection[Candidate], sign: int) -> None:
        """The part that cannot be done in bulk, which few candidates have."""
        for candidate in filter(self._meets_pod_rules, moved) if self._minds_pod_rules else ():
            self._ledger.suppose_inter_pod(self.charges(candidate), sign)
        if repairing := self._kept_rooms.of_running_jobs():
            for candidate in (each for each in moved if each.whole and each.grant.job in repairing):
                self._ledger.count(repairing[candidate.grant.job], sign, Book.KEPT)

    def batches(self, candidate: Candidate) -> tuple[PodBatch, ...]:
        return self._ledger.batches(candidate.grant.job, candidate.serials)

    def disturbing(self, nodes: set[str]) -> set[Candidate]:
        """Those of the removed that could stand in the way of pods on these nodes."""
        removed, repairing = self.removed, self._kept_rooms.of_running_jobs()
        found = {
            each for each, batches in removed.items() for _, _, on in batches if not nodes.isdisjoint(on)
        }
        found.update(filter(self._meets_pod_rules, removed if self._minds_pod_rules else ()))
        found.update(
            each for each in (removed if repairing else ()) if each.whole and each.grant.job in repairing
        )
        return found

    def _meets_pod_rules(self, candidate: Candidate) -> bool:
        return self._has_pod_rules or any(form.has_anti_affinity for form, _, _ in self.batches(candidate))

    def charges(self, candidate: Candidate) -> list[Charge]:
        job, serials = candidate.grant.job, candidate.serials or candidate.grant.slots
        return [charge for serial in serials for charge in self._ledger.charges((job, serial))]
