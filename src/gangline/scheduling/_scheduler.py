"""Telling the scheduler of changes, and having it answer."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from gangline.model.selectors import Labels
from gangline.scheduling._changes import LeftLine, Shared
from gangline.scheduling._charges import ActivePod, Grant, Offered, Reservation
from gangline.scheduling._demand import Ask
from gangline.scheduling._disruptions import DisruptionBudget
from gangline.scheduling._kept import KeptRoom, charges_of
from gangline.scheduling._nodes import Node
from gangline.scheduling._pass import Answers, Pass
from gangline.scheduling._quota import PastUse, Queues
from gangline.scheduling._rules import Rules
from gangline.scheduling._verdicts import Nomination, Offer, Verdict, is_hopeless
from gangline.scheduling._view import SchedulerView


class Scheduler(SchedulerView):
    """Tell it all that is stored before the first pass, which gives away whatever seems free.

    `on_error` hears of each exception that has become a job's refusal.
    """

    def __init__(self, rules: Rules, on_error: Callable[[Ask, Exception], None] = lambda *_: None) -> None:
        super().__init__(rules, on_error)
        self._pass = Pass(self._ledger, self._lines, self._kept, rules, self._judge)
        self._answers: Answers | None = None
        """The rest of a pass that has paused."""
        self._to_tell: set[str] = set()

    def set_node(self, name: str, node: Node | None) -> None:
        self._ledger.set_node(name, node)

    def set_namespace(self, name: str, labels: Labels | None) -> None:
        self._ledger.set_namespace(name, labels)

    def set_queues(self, config: Queues) -> None:
        if config != self._ledger.queues:
            self._answers = None  # The terms of the turns so far no longer hold, and such a change is rare.
        self._ledger.set_queues(config)

    def set_past_use(self, past: PastUse) -> None:
        self._ledger.set_past_use(past)

    def set_reservations(self, reservations: Sequence[Reservation]) -> None:
        self._answers = None
        self._ledger.set_reservations(reservations)

    def set_pod(self, uid: str, pod: ActivePod | None) -> None:
        self._ledger.set_pod(uid, pod)

    def set_disruption_budget(self, namespace: str, name: str, budget: DisruptionBudget | None) -> None:
        if self._ledger.disruption_budgets.put(namespace, name, budget):
            self._judge.notice(Shared.ROOM)

    def set_grant(self, job: str, grant: Grant | None) -> None:
        old = self.grants.get(job)
        self._ledger.set_grant(job, grant)
        pending = self._ledger.offers.get(job)
        if grant and pending and pending.charges and grant.serial > self._lines.asks[job].serial:
            # The job's serial has moved on, so its slots count in place of the offer, taken or not.
            offered = self._ledger.set_offer(self._lines.asks[job], None)
            taken = Counter(slot.node for at, slot in grant.slots.items() if not old or at not in old.slots)
            if taken != Counter(each.node for each in offered for _ in range(each.count)):
                self._judge.notice(Shared.ROOM)

    def set_ask(self, job: str, ask: Ask | None, nomination: Nomination | None = None) -> None:
        """Say what a job waits for, and which nomination it has stored. A changed ask withdraws its offer."""
        if (old := self._lines.asks.get(job)) != ask:
            if old:
                self._leave_line(old)
            if ask:
                self._join_line(ask)
        if not (ask and nomination):
            self._stored_nominations.pop(job, None)
        elif self._stored_nominations.get(job) != nomination:
            self._stored_nominations[job] = nomination
            self._to_tell.update(victim.job for victim in nomination.victims)
            # An earlier scheduler's nomination keeps its room at once, but evicts only if it is still needed.
            if job not in self._verdicts and nomination.answers(ask):
                self._kept.put(job, KeptRoom(ask, nomination.placements, nomination))
                self._judge.notice(Shared.ROOM)

    @property
    def due(self) -> float:
        """When `run_slice` next has something to do, if it is told nothing new."""
        if self._answers or self._pass.newcomers or self._to_tell:
            return -math.inf
        return self._judge.dependencies.until

    @property
    def work(self) -> float:
        """What it has done so far, counted and not timed. A unit is roughly a microsecond."""
        return self._ledger.work

    def run_slice(self, now: float) -> set[str]:
        """Begin a pass or go on with it, for a bounded amount of work. Returns the jobs that have news."""
        self._ledger.date_departures(now)
        answers, self._answers = self._answers or self._pass.answers(now), None
        for answer in answers:
            if not answer:
                self._answers = answers
                break
            self._tell(*answer, now)
        to_tell, self._to_tell = self._to_tell, set()
        return to_tell

    def run_pass(self, now: float) -> set[str]:
        """Answer every ask that could have a new answer, with no pause."""
        return set().union(*self.slices(now))

    def slices(self, now: float) -> Iterator[set[str]]:
        """Those of one pass."""
        yield self.run_slice(now)
        while self._answers:
            yield self.run_slice(now)

    def _tell(self, ask: Ask, verdict: Verdict, now: float) -> None:
        old, self._verdicts[ask.job] = self._verdicts.get(ask.job), verdict
        if is_hopeless(old) != is_hopeless(verdict) and self._ledger.user_rules(ask.queue):
            self._judge.notice(Shared.ORDER)
        match verdict:
            case Nomination() if verdict == old:
                return
            case Nomination() if verdict == self._stored_nominations.get(ask.job):
                self._to_tell.update(victim.job for victim in verdict.victims)
            case Offer():
                self._lines.answered(ask)
                offered = Offered(charges_of(ask, verdict.placements), self._ledger.ends_by(ask, now))
                self._ledger.set_offer(ask, offered)
        self._to_tell.add(ask.job)

    def _join_line(self, ask: Ask) -> None:
        self._lines.add(ask)
        self._pass.add_newcomer(ask)

    def _leave_line(self, ask: Ask) -> None:
        self._lines.remove(ask)
        offered, kept = self._ledger.set_offer(ask, None), self._kept.put(ask.job, None)
        self._judge.notice(Shared.ROOM if offered or kept else LeftLine(ask))
        for known in (self._verdicts, self._pass.newcomers, self._stored_nominations):
            known.pop(ask.job, None)
