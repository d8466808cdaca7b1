"""Candidates for preemption, and taking them out of the ledger for a while to see what would then fit."""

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
        self.removed: dict[Candidate, None] = {}
        self._ledger, self._kept_rooms, self._has_pod_rules = ledger, kept, has_pod_rules
        self._minds_pod_rules = has_pod_rules or ledger.inter_pod.has_anti_affinity
        self._pending: dict[Candidate, int] = {}

    def remove(self, candidate: Candidate) -> None:
        self.removed[candidate] = None
        if not self._pending.pop(candidate, None):
            self._pending[candidate] = -1

    def restore(self, candidate: Candidate) -> None:
        del self.removed[candidate]
        if not self._pending.pop(candidate, None):
            self._pending[candidate] = 1

    def restore_all(self) -> None:
        for candidate in list(self.removed):
            self.restore(candidate)
        self.flush()

    def flush(self) -> None:
        pending, self._pending = self._pending, {}
        for sign in set(pending.values()):
            moved = [each for each, direction in pending.items() if direction == sign]
            self._ledger.suppose([batch for each in moved for batch in self.batches(each)], sign)
            for candidate in filter(self._meets_pod_rules, moved) if self._minds_pod_rules else ():
                self._ledger.suppose_inter_pod(self.charges(candidate), sign)
            for candidate in moved if self._kept_rooms else ():
                self._ledger.count(self._held(candidate), sign, Book.KEPT)

    def batches(self, candidate: Candidate) -> tuple[PodBatch, ...]:
        return self._ledger.batches(candidate.grant.job, candidate.serials)

    def may_disturb(self, candidate: Candidate, nodes: set[str]) -> bool:
        """Whether the candidate could stand in the way of pods on these nodes."""
        if self._meets_pod_rules(candidate) or (self._kept_rooms and self._held(candidate)):
            return True
        return not nodes.isdisjoint([node for _, _, taken in self.batches(candidate) for node in taken])

    def _meets_pod_rules(self, candidate: Candidate) -> bool:
        batches = self.batches(candidate) if self._minds_pod_rules else ()
        return self._has_pod_rules or any(form.has_anti_affinity for form, _, _ in batches)

    def charges(self, candidate: Candidate) -> list[Charge]:
        job, serials = candidate.grant.job, candidate.serials or candidate.grant.slots
        return [charge for serial in serials for charge in self._ledger.charges((job, serial))]

    def _held(self, candidate: Candidate) -> list[Charge]:
        """Room held for a job's repair goes with the job."""
        return self._kept_rooms.held_for(candidate.grant.job) if candidate.whole else []
