"""The one rule for when the scheduler thinks again.

An answer stands until something that it depends on changes. A pass notes what its answers depend on, each
change is held against that here, and the next pass runs only if one matters.
"""

import math

from gangline.scheduling._changes import Change, Granted, JoinedLine, LeftLine, PodChanged, Shared
from gangline.scheduling._demand import Ask, PodTerm
from gangline.scheduling._kept import KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import Lines
from gangline.scheduling._quota import UserRules, may_preempt


class Dependencies:
    """What the answers of one pass depend on. An offer depends on nothing: it is the job's to take."""

    def __init__(self, ledger: Ledger, lines: Lines, kept: KeptRooms) -> None:
        self._ledger, self._lines, self._kept = ledger, lines, kept
        self.until = math.inf
        """When an answer goes stale. It is in the past once one has."""
        self.blocked_queues: set[str] = set()
        """The StrictFIFO queues whose first job waits."""
        self.rivals: set[str] = set()
        """The jobs because of which a later one preempts nobody."""
        self._waiting: dict[tuple[str, int, bool], Ask] = {}
        """One ask for each mix of the things that decide whom an ask may preempt."""
        self._any_replaces = False
        self._pod_terms: set[PodTerm] = set()

    @property
    def any_waits(self) -> bool:
        return bool(self._waiting)

    def add(self, ask: Ask) -> None:
        """The ask has been told to wait."""
        self._waiting[ask.queue, ask.priority, ask.preempts] = ask
        self._any_replaces |= ask.replaces is not None
        for each in ask.pod_sets:
            self._pod_terms.update(each.shape.pod_info.terms)

    def notice(self, change: Change) -> None:
        if self.until > -math.inf and self._matters(change):
            self.until = -math.inf

    def _matters(self, change: Change) -> bool:
        ledger, lines = self._ledger, self._lines
        match change:
            case Shared():
                return True
            case PodChanged(pod_info, managed):
                # A pod of no job may stand in room that is kept. Any other only uses room up.
                selected = any(ledger.inter_pod.selects((term,), pod_info) for term in self._pod_terms)
                return selected or (bool(self._kept) and not managed)
            case Granted(tier):
                return self._any_replaces or any(
                    may_preempt(ledger.accounts, ask, tier) for ask in self._waiting.values()
                )
            case JoinedLine(ask):
                return self._overtakes(ask) or lines.places_left_to_user(ask) < 0
            case LeftLine(ask):
                if ask.queue in self.blocked_queues or ask.job in self.rivals:
                    return True
                rules = ledger.user_rules(ask.queue)
                return rules is not None and self._bears_on_its_user(ask, rules)

    def _overtakes(self, ask: Ask) -> bool:
        """Whether it passes a job that loses by that: one with a hold, or any in a StrictFIFO queue."""
        lines, queue = self._lines, self._ledger.accounts.terms.get(ask.queue)
        if queue and queue.strict:
            return bool(queue.users) or lines.by_seniority(ask.queue)[-1] is not ask
        return any(lines.turn_key(ask) < lines.turn_key(each) for each in self._holders(ask.queue))

    def _bears_on_its_user(self, ask: Ask, rules: UserRules) -> bool:
        """A job that leaves the line frees one of its user's places and, if it starts, adds to a share."""
        holders = self._holders(ask.queue)
        if any(ask.user == each.user for each in holders):
            return True
        if rules.fair_between_namespaces and any(ask.namespace == each.namespace for each in holders):
            return True
        left = self._ledger.holdings.left_to(rules, ask)
        sizes = self._lines.sizes_of_user(ask) if left else ()
        at_limit = any(size.get(name, 0) > left[name] for size in sizes for name in left)
        return at_limit or self._lines.places_left_to_user(ask) <= 0

    def _holders(self, queue: str) -> list[Ask]:
        return [each.ask for each in self._kept if each.ask.queue == queue and not each.nomination]
