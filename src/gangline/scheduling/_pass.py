"""One pass along the lines, in which each ask gets an offer, a nomination or a refusal."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from gangline.scheduling import _holds as holds
from gangline.scheduling import _nominations as nominations
from gangline.scheduling._budget import Budget, budget_of, flavor_attempts
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._explain import GAVE_UP, diagnose, explain, in_brief
from gangline.scheduling._kept import KeptRoom, KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._order import EquivalenceClass, Lines, Order, Rank, queue_refusal, rank_of
from gangline.scheduling._preemption import VictimSearch
from gangline.scheduling._rules import Rules
from gangline.scheduling._staleness import Change, Dependencies, Shared
from gangline.scheduling._turn import Turn
from gangline.scheduling._users import aside
from gangline.scheduling._verdicts import Cause, Nomination, Offer, Refusal, Verdict

_BEHIND = Refusal(Cause.BEHIND, "An earlier job waits in this StrictFIFO queue.")
_VICTIM = Refusal(Cause.BEHIND, "The job is about to be preempted.", "preempted")
_IN_VAIN = "Preempting all that it may displace would not make room."
_OUTRANKED = "It preempts nobody, since a job that is ahead in its queue would at once displace it."


class Pass:
    """Keeps its answers, and so answers newcomers cheaply, until `dependencies` finds them stale.

    A refusal is first only a cause, with no message. It is put into words when some job is to hear it.
    """

    def __init__(
        self,
        ledger: Ledger,
        lines: Lines,
        kept: KeptRooms,
        rules: Rules,
        told: Mapping[str, Verdict],
        on_error: Callable[[Ask, Exception], None],
    ) -> None:
        self._ledger, self._lines, self._kept, self._rules = ledger, lines, kept, rules
        self._told, self._on_error = told, on_error
        self._now = 0.0
        self._refused: dict[EquivalenceClass, tuple[Ask, Refusal]] = {}
        """The ask that was tried for each class, and the cause."""
        self._explained: dict[EquivalenceClass, Refusal] = {}
        self._never: WeakKeyDictionary[EquivalenceClass, Refusal | None] = WeakKeyDictionary()
        """Why a class would not fit an empty cluster, or None if it would."""
        self._holding_queues: set[str] = set()
        self.dependencies = Dependencies()
        self.notice(Shared.NODES)

    def notice(self, change: Change) -> None:
        self.dependencies.notice(change, self._ledger.accounts, self._ledger.inter_pod)

    def answers(self, now: float, newcomers: Iterable[Ask]) -> Iterator[tuple[Ask, Verdict]]:
        """All that is news. The caller must count each offer in the ledger before it takes the next."""
        self._now = now
        self._regroup()
        if stale := now >= self.dependencies.until:
            self._start_over()
        # Every job that has room kept takes a turn. Of the others, a class takes turns until one is refused.
        singly = {ask.job: ask for ask in (self._kept.asks() if stale else newcomers)}

        def first_of(asks: Iterable[Ask]) -> Ask | None:
            return next((each for each in asks if each.job not in singly), None)

        firsts = (first_of(peers.asks) for peers in self._lines.classes()) if stale else ()
        order = Order([*singly.values(), *filter(None, firsts)], self._rank, self._ledger.turn_key)
        for ask in order:
            peers = self._lines.class_of[ask.job]
            peers.answer_singly(ask)
            verdict = self._take_turn(ask)
            yield from self._news([ask], verdict, peers)
            if ask.has_pod_rules and self._regroup():
                return
            if not isinstance(verdict, Refusal) and self._ledger.user_rules(ask.queue):
                order.sort_again(ask.queue)
            if isinstance(verdict, Offer) and (account := self._budget(ask).account) and account.fair:
                order.rank_again()
            if ask.job in singly or not (follower := first_of(peers.behind(ask))):
                continue
            if refusal := self._barred(follower, None) or self._refusal_of_peer(follower):
                self.dependencies.add(follower)
                yield from self._news(peers.share(refusal, follower, singly), refusal, peers)
            else:
                order.add(follower)

    def _start_over(self) -> None:
        if self.dependencies.changed & {Shared.NODES, Shared.QUEUES}:
            self._never.clear()
        self._lines.set_aside(self._ledger.user_rules, self._told)
        self.dependencies = Dependencies()
        self._refused, self._explained, self._holding_queues = {}, {}, set()

    def _regroup(self) -> bool:
        if regrouped := self._lines.regroup(self._ledger.inter_pod.anti_affinity_terms):
            self.notice(Shared.ORDER)
        return regrouped

    def _take_turn(self, ask: Ask) -> Verdict:
        before = self._kept.put(ask.job, None)
        try:
            verdict, room = self._consider(self._turn(ask), before)
        except Exception as error:
            verdict, room = self._failed(ask, error), None
        if not isinstance(verdict, Offer):
            self.dependencies.add(ask)
            self.dependencies.keeps_room |= room is not None
        # Jobs whose turn came earlier may fit in what was kept, and other holds may have to move.
        if before != room and (before or self._kept):
            self.notice(Shared.ROOM)
        self._kept.put(ask.job, room)
        return verdict

    def _consider(self, turn: Turn, before: KeptRoom | None) -> tuple[Verdict, KeptRoom | None]:
        ask, nomination = turn.ask, before.nomination if before else None
        # 1. The queue must be open to the job, and it must be the job's turn.
        if barred := self._barred(ask, nomination):
            return barred, None
        # 2. It starts if it fits, or else is nominated if preemption would make it fit.
        followed_up = self._follow_up(turn, nomination) if nomination else None
        verdict = followed_up or self._refusal_of_peer(ask) or self._find_room(turn)
        if isinstance(verdict, Offer):
            return verdict, None
        # 3. Otherwise it waits, and under StrictFIFO so do those behind it.
        starts = ask.purpose is Purpose.START
        if starts and ask.queue and self._ledger.accounts.terms[ask.queue].strict:
            self.dependencies.blocked_queues.add(ask.queue)
        if isinstance(verdict, Nomination):
            return verdict, KeptRoom(ask, verdict.placements, verdict)
        # 4. If it has waited too long, room is held for it as that frees up: for one starting job a queue.
        if not (starts and ask.queue in self._holding_queues) and holds.is_starving(turn, verdict):
            if hold := holds.hold_for(turn, before):
                self._holding_queues.update([ask.queue] if starts else [])
                return replace(verdict, held=True), hold
        return verdict, None

    # 1. Whose turn it is.

    def _rank(self, ask: Ask) -> Rank:
        blocked = ask.queue in self.dependencies.blocked_queues
        if ask.purpose is Purpose.START and (blocked or self._refusal_of_peer(ask)):
            return ()  # Its answer is known, so it need not be weighed against the others.
        try:
            with self._kept.ignoring_job(ask.job):
                return rank_of(ask, self._budget(ask))
        except Exception as error:
            self._failed(ask, error)
            return ()

    def _barred(self, ask: Ask, nomination: Nomination | None) -> Refusal | None:
        if refusal := queue_refusal(self._ledger, ask):
            return refusal
        if ask.purpose is not Purpose.START and self._kept.is_victim(ask.job):
            return _VICTIM
        if rules := self._ledger.user_rules(ask.queue):
            if ask.job in self._lines.aside and not nomination:
                return aside(rules, ask)
            if refusal := self._ledger.holdings.refusal(rules, ask):
                return refusal
        behind = ask.queue in self.dependencies.blocked_queues and ask.purpose is not Purpose.REPAIR
        return _BEHIND if behind and not nomination else None

    # 2. Finding room.

    def _follow_up(self, turn: Turn, nomination: Nomination) -> Offer | Nomination | None:
        """An offer if the nominated room is free, or other room is; else the nomination, if it stands."""
        if offer := nominations.offer_if_free(turn, nomination):
            return offer
        if not nominations.is_being_freed(turn, nomination):
            return None
        with self._kept.ignoring(holds.yields_to(turn)):
            for budget, preempts in flavor_attempts(turn.budget):
                if offer := self._offer(turn, budget):
                    return nomination if nominations.worth_waiting_for(turn, budget, offer) else offer
                if preempts:
                    break  # The queue would rather preempt than take what later attempts allow.
        return nomination

    def _refusal_of_peer(self, ask: Ask) -> Refusal | None:
        """A job has no better chance than one of its class that is ahead of it."""
        peer, refusal = self._refused.get(self._lines.class_of[ask.job], (ask, None))
        return refusal if peer.order < ask.order else None

    def _find_room(self, turn: Turn) -> Verdict:
        ask, search, note = turn.ask, VictimSearch(turn), _IN_VAIN
        with self._kept.ignoring(holds.yields_to(turn)):
            for budget, preempts in flavor_attempts(turn.budget):
                if offer := self._offer(turn, budget):
                    return nominations.worth_waiting_for(turn, budget, offer) or offer
                if not (preempts and search.has_rights):
                    continue
                with nominations.victims_gone(turn):
                    nomination = search.nomination(budget)
                if nomination and (rival := nominations.rival_for(turn, nomination, self._refused_turns())):
                    self.dependencies.rivals.add(rival.job)
                    note = _OUTRANKED
                elif nomination:
                    return nominations.offer_if_free(turn, nomination) or nomination
            with self._kept.ignoring(holds.tolerates(turn)):
                refusal = self._diagnose(turn)
        if search.had_candidates and not refusal.never:
            refusal = replace(refusal, notes=(search.forbidden or note,))
        self._refused[self._lines.class_of[ask.job]] = ask, refusal
        return refusal

    def _offer(self, turn: Turn, budget: Budget) -> Offer | None:
        """Free room or, failing that, room that is held, but not yet against a job so small."""
        if (offer := turn.offer(budget)) or not self._kept.include(not_firm := holds.tolerates(turn)):
            return offer
        with self._kept.ignoring(not_firm):
            if offer := turn.offer(budget):
                self.notice(Shared.ROOM)  # The hold may now do better elsewhere.
            return offer

    def _refused_turns(self) -> Iterator[Turn]:
        hopeful = (peers for peers, (_, refusal) in self._refused.items() if peers.asks and not refusal.never)
        return (self._turn(peers.asks[0]) for peers in hopeful)

    # Saying why not.

    def restated(self, job: str, told: Refusal) -> Refusal:
        """What the job was told, in this pass's figures."""
        peers = self._lines.class_of[job]
        if peers in self._refused and self.dependencies.until > -math.inf:
            if (brief := replace(self._refused[peers][1], held=told.held)).same_cause(told):
                if (fresh := self._in_words(brief, peers)).same_cause(told):
                    return fresh
        return told

    def _diagnose(self, turn: Turn) -> Refusal:
        if (peers := self._lines.class_of[turn.ask.job]) not in self._never:
            return in_brief(self._explain(turn, peers))
        self._explained.pop(peers, None)
        return self._never[peers] or diagnose(self._ledger, turn.budget, turn.ask.least)

    def _explain(self, turn: Turn, peers: EquivalenceClass) -> Refusal:
        refusal = self._explained[peers] = explain(self._ledger, turn.budget, turn.ask.least)
        # What fits an empty cluster depends on nodes and queues alone, unless a pod has affinity to others.
        if GAVE_UP not in refusal.notes and not any(e.shape.pod_info.affinity for e in turn.ask.pod_sets):
            self._never[peers] = in_brief(refusal) if refusal.never else None
        return refusal

    def _news(self, asks: list[Ask], verdict: Verdict, peers: EquivalenceClass) -> list[tuple[Ask, Verdict]]:
        if isinstance(verdict, Refusal):
            asks = [each for each in asks if not verdict.same_cause(self._told.get(each.job))]
            verdict = self._in_words(verdict, peers) if asks else verdict
        return [(each, verdict) for each in asks]

    def _in_words(self, brief: Refusal, peers: EquivalenceClass) -> Refusal:
        if brief.message:
            return brief
        if not (refusal := self._explained.get(peers)):
            turn = self._turn(self._refused[peers][0])
            job, passes, not_firm = turn.ask.job, holds.yields_to(turn), holds.tolerates(turn)
            try:
                with self._kept.ignoring(lambda room: room.ask.job == job or passes(room) or not_firm(room)):
                    refusal = self._explain(turn, peers)
            except Exception as error:
                return self._failed(turn.ask, error)
        return replace(refusal, held=brief.held, notes=refusal.notes + brief.notes)

    def _failed(self, ask: Ask, error: Exception) -> Refusal:
        """A fault of Gangline's own refuses the job that met it, and no other."""
        self._on_error(ask, error)
        return Refusal(Cause.ERROR, f"Gangline failed while placing this job: {error!r:.300}.", never=True)

    def _turn(self, ask: Ask) -> Turn:
        return Turn(ask, self._budget(ask), self._ledger, self._kept, self._rules, self._now, self._has_come)

    def _has_come(self, time: float) -> bool:
        if time > self._now:
            self.dependencies.until = min(self.dependencies.until, time)
        return time <= self._now

    def _budget(self, ask: Ask) -> Budget:
        return budget_of(self._ledger, ask)
