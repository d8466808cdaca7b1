"""One job's turn in a pass: what order, holds, preemption and explanation each have to go by."""

from collections.abc import Callable
from itertools import product

from msgspec import Struct

from gangline.scheduling._budget import Budget
from gangline.scheduling._charges import ActivePod, Reservation
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._kept import KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import Lines
from gangline.scheduling._placement import grow, place
from gangline.scheduling._reservations import in_the_way, own_nodes
from gangline.scheduling._rules import Rules
from gangline.scheduling._verdicts import Offer


class Turn(Struct, frozen=True):
    ask: Ask
    budget: Budget
    ledger: Ledger
    lines: Lines
    kept: KeptRooms
    rules: Rules
    now: float
    has_come: Callable[[float], bool]
    """Whether a time has come. If it has not, the answer goes stale when it does."""

    @property
    def ends_by(self) -> float | None:
        return self.ledger.ends_by(self.ask, self.now)

    def reservations_in_the_way(self, begins: float | None = None) -> list[Reservation]:
        """Those that the job would run into if it started now, or when it `begins`."""
        if not self.ledger.reservations:
            return []
        for each in self.ledger.reservations if self.ask.limit is not None else ():
            self.has_come(each.start - (self.ask.limit or 0))  # From then on, it has another reason to wait.
        return in_the_way(
            self.ledger, self.ask, self.ledger.ends_by(self.ask, begins or self.now), self.has_come
        )

    def offer(self, budget: Budget) -> Offer | None:
        """Room that is free now: if it can be, what is reserved for its queue, and on no node to avoid."""
        ask, reserved = self.ask, own_nodes(self.ledger, self.ask, self.now)
        for avoided, only in dict.fromkeys(product((ask.avoid, ask.avoid[:1], ()), (reserved, ()))):
            pod_sets = [each.without(avoided).only_on(only) for each in ask.pod_sets]
            if ask.purpose is Purpose.GROW:
                placements = grow(self.ledger.snapshot, budget, pod_sets)
            else:
                placements = place(self.ledger.snapshot(pod_sets), budget, pod_sets)
            if placements is not None:
                return Offer(ask, placements)
        return None

    def is_ahead_of(self, other: Ask) -> bool:
        if other.queue == self.ask.queue:
            return self.lines.turn_key(self.ask) < self.lines.turn_key(other)
        return self.ask.order < other.order

    def leaving_pods(self) -> set[str]:
        """The departing pods that are not yet taken to be stuck."""
        timeout, departing = self.rules.eviction_timeout, self.ledger.departing.items()
        in_time = (uid for uid, since in departing if since is None or not self.has_come(since + timeout))
        return {uid for uid in in_time if not self._stays_for_good(self.ledger.pods[uid])}

    def _stays_for_good(self, pod: ActivePod) -> bool:
        node = self.ledger.nodes.get(pod.charge.node)
        return pod.outlasts_its_node and node is not None and not node.ready
