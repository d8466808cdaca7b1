"""One job's turn in a pass: what order, holds, preemption and explanation each have to go by."""

from collections.abc import Callable

from msgspec import Struct

from gangline.scheduling._budget import Budget
from gangline.scheduling._charges import ActivePod
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._kept import KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._placement import grow, place
from gangline.scheduling._rules import Rules
from gangline.scheduling._verdicts import Offer


class Turn(Struct, frozen=True):
    ask: Ask
    budget: Budget
    ledger: Ledger
    kept: KeptRooms
    rules: Rules
    now: float
    has_come: Callable[[float], bool]
    """Whether a time has come. If it has not, the answer goes stale when it does."""

    def offer(self, budget: Budget) -> Offer | None:
        """Room that is free as the ledger now stands, if it can be on none of the nodes to avoid."""
        ask = self.ask
        for avoided in dict.fromkeys((ask.avoid, ask.avoid[:1], ())):
            pod_sets = [each.without(avoided) for each in ask.pod_sets]
            if ask.purpose is Purpose.GROW:
                placements = grow(self.ledger.snapshot, budget, pod_sets)
            else:
                placements = place(self.ledger.snapshot(pod_sets), budget, pod_sets)
            if placements is not None:
                return Offer(ask, placements)
        return None

    def is_ahead_of(self, other: Ask) -> bool:
        if other.queue == self.ask.queue:
            return self.ledger.turn_key(self.ask) < self.ledger.turn_key(other)
        return self.ask.order < other.order

    def leaving_pods(self) -> set[str]:
        """The departing pods that are not yet taken to be stuck."""
        timeout, departing = self.rules.eviction_timeout, self.ledger.departing.items()
        in_time = (uid for uid, since in departing if since is None or not self.has_come(since + timeout))
        return {uid for uid in in_time if not self._stays_for_good(self.ledger.pods[uid])}

    def _stays_for_good(self, pod: ActivePod) -> bool:
        node = self.ledger.nodes.get(pod.charge.node)
        return pod.outlasts_its_node and node is not None and not node.ready
