"""Refusing whole classes without a search for each.

A crowded cluster is nearly always short of GPUs, and jobs that differ in all else ask for few sizes.
So a job is first tried with its GPUs and next to nothing else. If that fails, it fails for the job's whole
*family*: the classes that differ from it only in their other requests and in whose they are.
"""

import math
from collections.abc import Hashable
from contextlib import ExitStack
from weakref import WeakKeyDictionary, WeakValueDictionary

from msgspec import Struct
from msgspec.structs import replace

from gangline.model.quantities import is_gpu
from gangline.scheduling import _holds as holds
from gangline.scheduling._budget import Budget
from gangline.scheduling._demand import Ask, Purpose, SortKey
from gangline.scheduling._explain import diagnose
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import EquivalenceClass
from gangline.scheduling._nominations import victims_gone
from gangline.scheduling._packing import SEARCH_WORK, Effort
from gangline.scheduling._preemption import VictimSearch
from gangline.scheduling._turn import Turn
from gangline.scheduling._verdicts import Refusal


class RuledOut(Struct, frozen=True):
    cause: Refusal | None
    """Without words, and only if the rules ask for explanations."""
    longest: float
    """With a limit up to this, a job of the family could still backfill."""
    behind: SortKey | None = None
    """One that is older than this could still pass another queue's hold."""


class _Family:
    """It lasts as long as one of its classes does."""


class Shortcuts:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._families: WeakValueDictionary[Hashable, _Family] = WeakValueDictionary()
        self._family_of: WeakKeyDictionary[EquivalenceClass, _Family] = WeakKeyDictionary()
        self._ruled_out: dict[_Family | None, RuledOut] = {}
        self._fitting: set[_Family] = set()
        self._unused: dict[str, int] = {}

    def start_over(self) -> None:
        self._ruled_out = {}
        self.room_taken()

    def room_taken(self) -> None:
        self._fitting, self._unused = set(), {}

    def known(self, ask: Ask, peers: EquivalenceClass) -> RuledOut | None:
        """What this pass has found for its family, whatever its limit."""
        found = self._ruled_out.get(self._family_of.get(peers))
        return found if found and (not found.behind or ask.order > found.behind) else None

    def rule_out(self, turn: Turn, peers: EquivalenceClass) -> RuledOut | None:
        """For a job that has no room kept, and that would fit an empty cluster."""
        ask, ledger = turn.ask, self._ledger
        if ask.purpose is not Purpose.START or ask.replaces or ask.paid is not None or ledger.reservations:
            return None
        if not (family := self._family_of.get(peers)):
            key = ask.limit is None, _gpus_alone(ask).equivalence_key(ledger.inter_pod.anti_affinity_terms)
            family = self._family_of[peers] = self._families.setdefault(key, _Family())
        if (known := self.known(ask, peers)) and (ask.limit or math.inf) > known.longest:
            return known
        if family in self._fitting:
            return None
        if found := self._try(replace(turn, ask=_gpus_alone(ask), budget=_for_any_user(turn.budget))):
            self._ruled_out[family] = found
        else:
            self._fitting.add(family)
        return found

    def _lacks_gpus(self, ask: Ask) -> bool:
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

    def _try(self, turn: Turn) -> RuledOut | None:
        ask, kept, search = turn.ask, turn.kept, VictimSearch(turn)
        if not (turn.rules.explains or search.has_rights) and self._lacks_gpus(ask):
            return RuledOut(None, -math.inf)
        if ask.has_pod_rules:
            return None  # These may fit better with more pods about, and seldom have a family.
        passes, not_firm = holds.yields_to(turn), holds.tolerates(turn)
        with kept.ignoring(lambda room: passes(room) or not_firm(room)):
            with kept.ignoring(holds.backfills(turn)), ExitStack() as stack:
                if search.has_rights:
                    stack.enter_context(victims_gone(turn))
                    stack.enter_context(search.without_candidates())
                # A search that gave up proves nothing.
                if turn.offer(turn.budget) or turn.budget.effort.spent >= SEARCH_WORK:
                    return None
            cause = diagnose(turn.ledger, turn.budget, ask.least) if turn.rules.explains else None
        senior = (
            each.ask.order for each in kept if each.ask.queue != ask.queue and each.ask.order < ask.order
        )
        return RuledOut(cause, holds.longest_backfill(turn), max(senior, default=None))


def _for_any_user(budget: Budget) -> Budget:
    return replace(budget, left_to_user={}, effort=Effort())


def _gpus_alone(ask: Ask) -> Ask:
    """It keeps a trace of each other resource, since a resource's flavor may bring tolerations or a check."""
    pod_sets = []
    for each in ask.pod_sets:
        requests = {name: value if is_gpu(name) else 1 for name, value in each.shape.requests.items()}
        pod_sets.append(replace(each, shape=replace(each.shape, requests=requests)))
    return replace(ask, pod_sets=tuple(pod_sets), later=())
