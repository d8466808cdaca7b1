"""What the scheduler has been told, what it has answered, and when an answer may have gone stale."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from gangline.model.selectors import Labels
from gangline.scheduling._admission import Pass
from gangline.scheduling._budget import Budget
from gangline.scheduling._charges import ActivePod, Charge, Grant, SlotKey
from gangline.scheduling._demand import Ask, PodSet
from gangline.scheduling._ledger import Book, Ledger
from gangline.scheduling._lines import Lines
from gangline.scheduling._nodes import Node
from gangline.scheduling._placement import stands
from gangline.scheduling._quota import Item, Queues
from gangline.scheduling._reservations import KeptRoom, KeptRooms, charges_of
from gangline.scheduling._rules import Rules
from gangline.scheduling._verdicts import Nomination, Offer, Placement, Preemption, Refusal, Verdict


class Scheduler:
    """Tell it all that is stored before the first `decide`, which gives away whatever seems free."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.ledger = Ledger(rules.fair_sharing, rules.ranking)
        self._lines = Lines()
        self._reservations = KeptRooms(self.ledger)
        self._verdicts: dict[str, Verdict] = {}
        self._offered: dict[str, list[Charge]] = {}
        self._stored_claims: dict[str, Nomination] = {}
        self._particular: set[str] = set()
        self._newcomers: dict[str, Ask] = {}
        self._round: Pass | None = None
        """None once anything has happened that could change an earlier answer."""
        self._to_tell: set[str] = set()

    # What it is told.

    def set_node(self, name: str, node: Node | None) -> None:
        if self.ledger.nodes.get(name) != node:
            self.ledger.set_node(name, node)
            self._round = None

    def set_namespace(self, name: str, labels: Labels | None) -> None:
        if self.ledger.namespaces.get(name) != labels:
            self.ledger.set_namespace(name, labels)
            self._round = None

    def set_queues(self, config: Queues) -> None:
        self.ledger.set_queues(config)
        self._round = None

    def set_pod(self, uid: str, pod: ActivePod | None) -> None:
        if self.ledger.pods.get(uid) != pod:
            self.ledger.set_pod(uid, pod)
            # Any pod may be the company that a job waits for, and a stranger may spoil room that is kept.
            if self._particular or (self._reservations and pod and not pod.seat):
                self._round = None

    def set_holding(self, job: str, holding: Grant | None) -> None:
        if (old := self.ledger.holdings.get(job)) == holding:
            return
        self.ledger.set_holding(job, holding)
        if not holding:
            return
        if self._offered.get(job) and holding.serial > self._lines.asks[job].serial:
            self._spend_offer(holding, old)
        # A new grant is a new candidate for preemption.
        if self._round and self._round.refused and (self._particular or self._round.covets(holding)):
            self._round = None

    def set_ask(self, job: str, ask: Ask | None, claim: Nomination | None = None) -> None:
        """Say what a job waits for, and which claim it has stored. A changed ask withdraws its offer."""
        if (old := self._lines.asks.get(job)) != ask:
            if old:
                self._forget(old)
            if ask:
                self._remember(ask)
        if not (ask and claim):
            self._stored_claims.pop(job, None)
        elif self._stored_claims.get(job) != claim:
            self._stored_claims[job] = claim
            self._to_tell.update(victim.job for victim in claim.victims)
            # An earlier scheduler's claim keeps its room at once, but evicts only if it is still needed.
            if job not in self._verdicts and claim.answers(ask):
                self._reservations.put(job, KeptRoom(ask, claim.placements, claim))
                self._round = None

    # What it says.

    def asked(self, job: str) -> Ask | None:
        return self._lines.asks.get(job)

    def verdict(self, job: str) -> Verdict | None:
        verdict = self._verdicts.get(job)
        # A refusal's figures are brought up to date only for those who look at them.
        if isinstance(verdict, Refusal) and self._round and not self.ledger.freed:
            verdict = self._verdicts[job] = self._round.restated(job, verdict)
        return verdict

    def evictions(self, job: str) -> list[Preemption]:
        asks = self._lines.asks
        return [
            Preemption(victim, asks[preemptor].queue, asks[preemptor].priority)
            for preemptor, claim in self._stored_claims.items()
            for victim in claim.victims
            if victim.job == job and self._verdicts.get(preemptor) == claim
        ]

    def line(self, queue: str) -> Sequence[Ask]:
        return [ask for ask in self._lines.of(queue) if ask.job not in self._offered]

    def used(self, queue: str) -> Mapping[Item, int]:
        """The quota that a queue's jobs hold, without what is only reserved."""
        return self.ledger.in_queue(queue) - self.ledger.in_queue(queue, Book.RESERVED)

    @property
    def due(self) -> float:
        """When `decide` next has something to do, if it is told nothing new."""
        if not self._round or self.ledger.freed or self._newcomers or self._to_tell:
            return -math.inf
        return self._round.due

    def has_room(self, seat: SlotKey, pod_set: PodSet, placement: Placement) -> bool:
        """Whether a slot's node could still take its pod."""
        with self._reservations.lifted(), self.ledger.without(self.ledger.charges(seat)):
            return stands(self.ledger.board([pod_set]), Budget(self.ledger.accounts), [pod_set], [placement])

    def overdrawn(self, job: str) -> bool:
        """Whether the job's grant is the latest of those that together pass their quota."""
        holding = self.ledger.holdings.get(job)
        if not holding or not self.ledger.excess(holding):
            return False
        with self.ledger.quota_unreserved(), self.ledger.without_pods(self.ledger.departing):
            others = self.ledger.holdings.values()
            later = (each for each in others if (each.granted, each.job) > (holding.granted, job))
            return bool(self.ledger.excess(holding).difference(*map(self.ledger.excess, later)))

    # Deciding.

    def decide(self, now: float) -> set[str]:
        """Answer every ask that could have a new answer, and return the jobs that have something to hear."""
        self.ledger.date_departures(now)
        newcomers: Iterable[Ask] | None = list(self._newcomers.values())
        self._newcomers.clear()
        regrouped = self._lines.mind(self.ledger.neighbours.repelling_terms)
        if self._round is None or self.ledger.freed or regrouped or now >= self._round.due:
            self._round = Pass(self.ledger, self._lines, self._reservations, self.rules, self._verdicts)
            self.ledger.freed, newcomers = False, None
        for ask, verdict in self._round.answers(now, newcomers):
            self._tell(ask, verdict)
        to_tell, self._to_tell = self._to_tell, set()
        return to_tell

    def _tell(self, ask: Ask, verdict: Verdict) -> None:
        old, self._verdicts[ask.job] = self._verdicts.get(ask.job), verdict
        match verdict:
            case Nomination() if verdict == old:
                return
            case Nomination() if verdict == self._stored_claims.get(ask.job):
                self._to_tell.update(victim.job for victim in verdict.victims)
            case Offer():
                self._lines.excuse(ask)
                self._offered[ask.job] = charges_of(ask, verdict.placements)
                self.ledger.count(self._offered[ask.job], 1)
        self._to_tell.add(ask.job)

    def _spend_offer(self, holding: Grant, old: Grant | None) -> None:
        """The job's serial has moved on, so its slots count in place of the offer, taken or not."""
        offered, self._offered[holding.job] = self._offered[holding.job], []
        self.ledger.count(offered, -1)
        taken = Counter(slot.node for at, slot in holding.slots.items() if not old or at not in old.slots)
        if taken != Counter(each.node for each in offered for _ in range(each.count)):
            self._round = None

    def _remember(self, ask: Ask) -> None:
        self._lines.add(ask)
        self._newcomers[ask.job] = ask
        if ask.particular:
            self._particular.add(ask.job)
        # What this round has learnt was learnt of jobs that it took to be ahead of any newcomer.
        overtakes = self._lines.of(ask.queue)[-1] is not ask
        if overtakes and self._round and (self._round.refused or self._reservations):
            self._round = None

    def _forget(self, ask: Ask) -> None:
        self._lines.remove(ask)
        offered = self._offered.pop(ask.job, [])
        self.ledger.count(offered, -1)
        reserved = self._reservations.put(ask.job, None)
        if offered or reserved or (self._round and self._round.hinges_on(ask)):
            self._round = None
        self._particular.discard(ask.job)
        for known in (self._verdicts, self._newcomers, self._stored_claims):
            known.pop(ask.job, None)
