"""Ruling out whole classes without a turn, where nobody asks why they wait.

A crowded cluster is nearly always short of GPUs, and jobs that differ in all else ask for few sizes.
So a job is also tried with nothing but its GPUs. If that fails too, it fails for the job's whole *family*.
"""

import math
from collections.abc import Callable, Hashable
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from gangline.model.quantities import PODS, is_gpu
from gangline.scheduling import _holds as holds
from gangline.scheduling._demand import Ask, PodSet, Purpose
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import EquivalenceClass
from gangline.scheduling._quota import may_preempt
from gangline.scheduling._turn import Turn


class Shortcuts:
    def __init__(self, ledger: Ledger, fits: Callable[[Turn], bool]) -> None:
        self._ledger, self._fits = ledger, fits
        self._families: dict[Hashable, int] = {}
        self._family_of: WeakKeyDictionary[EquivalenceClass, int] = WeakKeyDictionary()
        self._longest: dict[int, float] = {}
        """For each family that this pass has refused, the longest limit that could still backfill."""
        self._fitting: set[int] = set()
        self._unused: dict[str, int] = {}

    def start_over(self) -> None:
        self._longest = {}
        self.room_taken()

    def room_taken(self) -> None:
        self._fitting, self._unused = set(), {}

    def longest_limit(self, peers: EquivalenceClass) -> float:
        """With a longer one, a job of the class that has not had its turn cannot start."""
        return self._longest.get(self._family_of.get(peers, -1), math.inf)

    def lacks_gpus(self, ask: Ask) -> bool:
        """Whether it needs more than are unused, held or not."""
        if (queue := self._ledger.accounts.terms.get(ask.queue)) and queue.checks:
            return False
        for each in (each for each in ask.least if each.shape.placed):
            for name in filter(is_gpu, each.shape.requests):
                if name not in self._unused:
                    self._unused[name] = self._ledger.unused(name)
                if each.shape.requests[name] * each.count > self._unused[name]:
                    return True
        return False

    def refused(self, turn: Turn, peers: EquivalenceClass) -> None:
        ask, ledger = turn.ask, self._ledger
        if ask.purpose is not Purpose.START or ledger.user_rules(ask.queue) or ledger.reservations:
            return
        if any(may_preempt(ledger.accounts, ask, tier) for tier in ledger.tiers):
            return
        bare = replace(ask, pod_sets=tuple(map(_gpus_alone, ask.pod_sets)))
        if peers not in self._family_of:
            key = bare.equivalence_key(ledger.inter_pod.anti_affinity_terms)
            self._family_of[peers] = self._families.setdefault(key, len(self._families))
        if (family := self._family_of[peers]) in self._fitting:
            return
        if self.lacks_gpus(ask):
            self._longest[family] = -math.inf
        elif bare != ask and self._fits(replace(turn, ask=bare)):
            self._fitting.add(family)
        else:
            self._longest[family] = holds.longest_backfill(turn)


def _gpus_alone(pod_set: PodSet) -> PodSet:
    requests = {name: value for name, value in pod_set.shape.requests.items() if is_gpu(name) or name == PODS}
    return replace(pod_set, shape=replace(pod_set.shape, requests=requests))
