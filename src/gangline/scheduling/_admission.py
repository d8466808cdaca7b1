"""One pass along the lines, in which each ask gets an offer, a claim or a refusal."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec.structs import replace

from gangline.model.selectors import matches
from gangline.scheduling._budget import Budget, attempts, borrows, budget_of, likely_needs
from gangline.scheduling._charges import Grant, SlotKey
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._explain import diagnose, explain, gave_up, in_brief
from gangline.scheduling._holds import plan_hold, tolerates, yields
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import EquivalenceClass, Lines, Standing, Turns
from gangline.scheduling._placement import grow, place, stands
from gangline.scheduling._preemption import VictimSearch, crosses_queues, exposes, outranks
from gangline.scheduling._reservations import KeptRoom, KeptRooms
from gangline.scheduling._rules import Rules
from gangline.scheduling._verdicts import Cause, Nomination, Offer, Refusal, Verdict

NO_SELECTOR = "It has no namespaceSelector; {} admits all."
_BEHIND = Refusal(Cause.BEHIND, "An earlier job waits in this StrictFIFO queue.")
_DOOMED = Refusal(Cause.BEHIND, "The job is about to be preempted.", "preempted")
_IN_VAIN = "Preempting all that it may displace would not make room."
_OUTRANKED = "It preempts nobody, since a job that is ahead in its queue would at once displace it."

_RESPITE_FROM_ATTEMPT = 3
_FIRST_RESPITE = 60
"""Seconds for which fair sharing spares a job. They double with each attempt, up to the patience."""


class Pass:
    """Remembers what it has learnt, and so answers newcomers cheaply, for as long as room only shrinks.

    A refusal is first only a cause, with no message. It is put into words when some job is to hear it.
    """

    def __init__(
        self,
        ledger: Ledger,
        lines: Lines,
        reservations: KeptRooms,
        rules: Rules,
        told: Mapping[str, Verdict],
    ) -> None:
        self.due = math.inf
        """When its answers go stale by themselves."""
        self.refused: dict[EquivalenceClass, tuple[Ask, Refusal]] = {}
        """The ask that was tried for each kin, and the cause."""
        self._ledger = ledger
        self._lines = lines
        self._reservations = reservations
        self._rules = rules
        self._told = told
        self._explained: dict[EquivalenceClass, Refusal] = {}
        self._coveted: dict[tuple[str, int] | None, bool] = {}
        self._blocked: set[str] = set()
        self._held_for: set[str] = set()
        self._outranking: set[str] = set()
        self._now = 0.0

    def answers(self, now: float, newcomers: Iterable[Ask] | None = None) -> Iterator[tuple[Ask, Verdict]]:
        """All that is news, to everyone or to newcomers alone.

        The caller must count each offer in the ledger before it takes the next answer.
        """
        self._now = now
        # Every job with a reservation takes a turn. Of the others, a kin takes turns until one is refused.
        singly = {ask.job: ask for ask in (self._reservations.asks() if newcomers is None else newcomers)}

        def first_of(asks: Iterable[Ask]) -> Ask | None:
            return next((each for each in asks if each.job not in singly), None)

        kins = self._lines.kins() if newcomers is None else ()
        turns = Turns([*singly.values(), *filter(None, (first_of(kin.asks) for kin in kins))], self._standing)
        for ask in turns:
            kin = self._lines.kin_of[ask.job]
            kin.set_apart(ask)
            verdict = self._take_turn(ask)
            yield from self._news([ask], verdict, kin)
            if ask.particular and self._lines.mind(self._ledger.neighbours.repelling_terms):
                self.due = -math.inf
                return  # Jobs that were alike no longer are.
            if isinstance(verdict, Offer) and (account := self._budget(ask).account) and account.fair:
                turns.weigh_again()
            if ask.job in singly or not (follower := first_of(kin.behind(ask))):
                continue
            if refusal := self._barred(follower, None) or self._refusal_of_like(follower):
                yield from self._news(kin.share(refusal, follower, singly), refusal, kin)
            else:
                turns.add(follower)

    def hinges_on(self, ask: Ask) -> bool:
        """Whether another job may have been refused only because this one waits."""
        return ask.queue in self._blocked or ask.job in self._outranking

    def covets(self, holding: Grant) -> bool:
        """Whether a job that has been refused might displace this one."""
        accounts, tier = self._ledger.accounts, holding.tier
        if tier not in self._coveted:
            self._coveted[tier] = any(exposes(accounts, ask, tier) for ask, _ in self.refused.values())
        return self._coveted[tier]

    def restated(self, job: str, told: Refusal) -> Refusal:
        """What the job was told, in this round's figures."""
        kin = self._lines.kin_of[job]
        if kin in self.refused and self.due > -math.inf:
            if (brief := replace(self.refused[kin][1], held=told.held)).same_cause(told):
                if (fresh := self._in_words(brief, kin)).same_cause(told):
                    return fresh
        return told

    def _take_turn(self, ask: Ask) -> Verdict:
        before = self._reservations.put(ask.job, None)
        verdict, reservation = self._consider(ask, before)
        # Jobs whose turn came earlier may fit in what was kept, and other holds may have to move.
        if before != reservation and (before or self._reservations):
            self.due = -math.inf
        self._reservations.put(ask.job, reservation)
        return verdict

    def _consider(self, ask: Ask, before: KeptRoom | None) -> tuple[Verdict, KeptRoom | None]:
        claim = before.claim if before else None
        # 1. The queue must be open to the job, and it must be the job's turn.
        if barred := self._barred(ask, claim):
            return barred, None
        # 2. It starts if it fits, or else claims room if preemption would make it fit.
        verdict = (claim and self._redeem(ask, claim)) or self._refusal_of_like(ask) or self._find_room(ask)
        if isinstance(verdict, Offer):
            return verdict, None
        # 3. Otherwise it waits, and under StrictFIFO so do those behind it.
        if ask.purpose is Purpose.START and ask.queue and self._ledger.accounts.terms[ask.queue].strict:
            self._blocked.add(ask.queue)
        if isinstance(verdict, Nomination):
            return verdict, KeptRoom(ask, verdict.placements, verdict)
        # 4. If it has waited too long, room is held for it as that frees up.
        if self._starving(ask, verdict) and (hold := self._hold(ask, before)):
            return replace(verdict, held=True), hold
        return verdict, None

    # 1. Whose turn it is.

    def _standing(self, ask: Ask) -> Standing:
        """Repairs, then jobs within their own quota, then the lowest fair share, then priority and age."""
        if ask.purpose is Purpose.START and (ask.queue in self._blocked or self._refusal_of_like(ask)):
            return ()  # Its answer is known, so it need not be weighed against the others.
        budget, shares = self._budget(ask), []
        with self._reservations.lifted_for(ask.job):
            if (borrowing := borrows(budget, ask.pod_sets)) and budget.account and budget.account.fair:
                with budget.account.using(likely_needs(budget, ask.pod_sets)):
                    shares = [each.share() for each in budget.account.lineage()][::-1]
        return ask.purpose is not Purpose.REPAIR, borrowing, shares, ask.order

    def _barred(self, ask: Ask, claim: Nomination | None) -> Refusal | None:
        return self._closed(ask) or self._out_of_turn(ask, claim)

    def _closed(self, ask: Ask) -> Refusal | None:
        if not ask.queue or ask.purpose is Purpose.REPAIR:
            return None
        if fault := self._ledger.accounts.fault(ask.queue):
            return Refusal(Cause.MISCONFIGURED, fault[1], fault[0], never=True)
        queue = self._ledger.accounts.terms[ask.queue]
        labels = self._ledger.namespaces.get(ask.namespace, {})
        if queue.namespaces is None or not matches(queue.namespaces, labels):
            hint = f" {NO_SELECTOR}" * (queue.namespaces is None)
            message = f"ClusterQueue {queue.name} does not admit namespace {ask.namespace}.{hint}"
            return Refusal(Cause.MISCONFIGURED, message, "namespaceSelector", never=True)
        if queue.stopped:
            return Refusal(Cause.STOPPED, f"ClusterQueue {queue.name} is stopped.", never=True)
        return None

    def _out_of_turn(self, ask: Ask, claim: Nomination | None) -> Refusal | None:
        if ask.purpose is not Purpose.START and self._reservations.dooms(ask.job):
            return _DOOMED
        if ask.queue in self._blocked and ask.purpose is not Purpose.REPAIR and not claim:
            return _BEHIND
        return None

    # 2. Finding room.

    def _redeem(self, ask: Ask, claim: Nomination) -> Offer | Nomination | None:
        """An offer if the claimed room is free, or other room is; the claim again while it is being freed."""
        if offer := self._collect(ask, claim):
            return offer
        ledger, doomed = self._ledger, self._reservations.doomed(claim)
        with self._reservations.lifted(), ledger.without_seats(doomed), ledger.without_pods(self._leaving()):
            if not self._stands(ask, claim):
                return None
        with self._reservations.lifted(yields(ledger, ask)):
            for terms, may_preempt in attempts(self._budget(ask)):
                if offer := self._offer(ask, terms) or self._squeeze_in(ask, terms):
                    return offer
                if may_preempt:
                    break  # The queue would rather preempt than take what later terms allow.
        return claim

    def _collect(self, ask: Ask, claim: Nomination) -> Offer | None:
        """Other reservations were planned around the claim, or it around them, given that its victims go."""
        if self._reservations.awaits_victims(claim):
            return None
        with self._reservations.lifted():
            return Offer(ask, claim.placements) if self._stands(ask, claim) else None

    def _stands(self, ask: Ask, claim: Nomination) -> bool:
        return stands(self._ledger.board(ask.least), self._budget(ask), ask.least, claim.placements)

    def _refusal_of_like(self, ask: Ask) -> Refusal | None:
        """A job has no better chance than a like one that is ahead of it."""
        like, refusal = self.refused.get(self._lines.kin_of[ask.job], (ask, None))
        return refusal if like.order < ask.order else None

    def _find_room(self, ask: Ask) -> Verdict:
        ledger, budget, doomed = self._ledger, self._budget(ask), self._reservations.doomed()
        preemption, note = self._preemption(ask, doomed), _IN_VAIN
        with self._reservations.lifted(yields(ledger, ask)):
            for terms, may_preempt in attempts(budget):
                if offer := self._offer(ask, terms) or self._squeeze_in(ask, terms):
                    return offer
                if may_preempt and preemption.conceivable:
                    with ledger.without_seats(doomed), ledger.without_pods(self._leaving()):
                        claim = preemption.claim(terms)
                    if claim and self._outranked(ask, claim):
                        note = _OUTRANKED
                    elif claim:
                        return self._collect(ask, claim) or claim
            with self._reservations.lifted(self._tolerates(ask)):
                refusal = self._diagnose(ask, budget)
        if preemption.had_candidates and not refusal.never:
            refusal = replace(refusal, notes=(note,))
        self.refused[self._lines.kin_of[ask.job]] = ask, refusal
        self._coveted.clear()
        return refusal

    def _squeeze_in(self, ask: Ask, budget: Budget) -> Offer | None:
        """An offer of room that is held, but not yet against a job so small."""
        if not self._reservations.include(lenient := self._tolerates(ask)):
            return None
        with self._reservations.lifted(lenient):
            if offer := self._offer(ask, budget):
                self.due = -math.inf  # The hold may now do better elsewhere.
            return offer

    def _tolerates(self, ask: Ask) -> Callable[[KeptRoom], bool]:
        return tolerates(self._ledger, ask, self._now - self._rules.firm_after)

    def _outranked(self, ask: Ask, claim: Nomination) -> bool:
        """Whether what it takes from other queues would go to a job of its own that could not take it.

        Those queues could then take it back, and the three would displace each other without end.
        """
        if not crosses_queues(claim):
            return False
        ledger, doomed = self._ledger, self._reservations.doomed(claim)
        policy = ledger.accounts.terms[ask.queue].within_queue
        created = ledger.holdings[ask.job].created if ask.job in ledger.holdings else ask.since
        firsts = (kin.asks[0] for kin, (_, refusal) in self.refused.items() if kin.asks and not refusal.never)
        ahead = (each for each in firsts if each.queue == ask.queue and each.order < ask.order)
        rivals = [each for each in ahead if outranks(each, policy, ask.priority, created)]
        with ledger.without_seats(doomed), ledger.without_pods(self._leaving()):
            for rival in rivals:
                budget, preemption = self._budget(rival), self._preemption(rival, doomed)
                with (
                    self._reservations.lifted(yields(ledger, rival)),
                    self._reservations.lifted_for(rival.job),
                ):
                    if self._offer(rival, budget) or preemption.claim(budget):
                        self._outranking.add(rival.job)
                        return True
        return False

    def _preemption(self, ask: Ask, doomed: set[SlotKey]) -> VictimSearch:
        return VictimSearch(self._ledger, self._reservations, ask, doomed, self._in_respite)

    def _in_respite(self, holding: Grant) -> bool:
        """Shares and priorities can disagree in a ring, so a job that keeps starting over is let run."""
        if (repeats := holding.attempt - _RESPITE_FROM_ATTEMPT) < 0:
            return False
        respite = min(_FIRST_RESPITE * 2 ** min(repeats, 32), self._rules.hold_after)
        return not self._has_come(holding.granted + respite)

    def _offer(self, ask: Ask, budget: Budget) -> Offer | None:
        if ask.purpose is Purpose.GROW:
            placements = grow(self._ledger.board, budget, ask.pod_sets)
        else:
            placements = place(self._ledger.board(ask.pod_sets), budget, ask.pod_sets)
        return None if placements is None else Offer(ask, placements)

    def _leaving(self) -> set[str]:
        """The departing pods that are not yet taken to be stuck."""
        timeout = self._rules.eviction_timeout
        departing = self._ledger.departing.items()
        return {uid for uid, since in departing if since is None or not self._has_come(since + timeout)}

    # 4. Holding room.

    def _starving(self, ask: Ask, refusal: Refusal) -> bool:
        if ask.purpose is not Purpose.START:
            return ask.purpose is Purpose.REPAIR
        if refusal.never or ask.queue in self._held_for:
            return False
        return self._has_come(ask.since + self._rules.hold_after)

    def _hold(self, ask: Ask, before: KeptRoom | None) -> KeptRoom | None:
        budget, gives_way = self._budget(ask), yields(self._ledger, ask)
        stuck = self._ledger.departing.keys() - self._leaving()
        # A hold is planned only around those that are ahead of it, so that no two chase each other.
        with self._reservations.lifted(lambda e: not e.claim and (ask.order < e.ask.order or gives_way(e))):
            placements = plan_hold(self._ledger, budget, ask, stuck, before.placements if before else ())
            if not placements:
                return None
            if ask.purpose is Purpose.START:
                self._held_for.add(ask.queue)
            return KeptRoom(ask, placements, borrows=borrows(budget, ask.pod_sets))

    # Saying why not.

    def _diagnose(self, ask: Ask, budget: Budget) -> Refusal:
        kin = self._lines.kin_of[ask.job]
        epoch, never = kin.outlook
        if epoch != self._ledger.epoch:
            return in_brief(self._explain(ask, kin))
        self._explained.pop(kin, None)
        return never or diagnose(self._ledger, budget, ask.least)

    def _explain(self, ask: Ask, kin: EquivalenceClass) -> Refusal:
        refusal = self._explained[kin] = explain(self._ledger, self._budget(ask), ask.least)
        # What fits an empty cluster depends on nodes and queues alone, unless a pod seeks company.
        if not gave_up(refusal) and not any(each.shape.persona.affinity for each in ask.pod_sets):
            kin.outlook = self._ledger.epoch, in_brief(refusal) if refusal.never else None
        return refusal

    def _news(self, asks: list[Ask], verdict: Verdict, kin: EquivalenceClass) -> list[tuple[Ask, Verdict]]:
        if isinstance(verdict, Refusal):
            asks = [each for each in asks if not verdict.same_cause(self._told.get(each.job))]
            if asks and not verdict.message:
                verdict = self._in_words(verdict, kin)
        return [(each, verdict) for each in asks]

    def _in_words(self, brief: Refusal, kin: EquivalenceClass) -> Refusal:
        if not (refusal := self._explained.get(kin)):
            tried = self.refused[kin][0]
            passes, lenient = yields(self._ledger, tried), self._tolerates(tried)
            with (
                self._reservations.lifted_for(tried.job),
                self._reservations.lifted(lambda e: passes(e) or lenient(e)),
            ):
                refusal = self._explain(tried, kin)
        return replace(refusal, held=brief.held, notes=refusal.notes + brief.notes)

    def _has_come(self, time: float) -> bool:
        """If it has not, the round is over when it does."""
        if time > self._now:
            self.due = min(self.due, time)
        return time <= self._now

    def _budget(self, ask: Ask) -> Budget:
        return budget_of(self._ledger.accounts, ask.queue)
