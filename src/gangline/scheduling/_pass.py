"""One pass along the lines, in which each ask gets an offer, a nomination or a refusal."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from gangline.scheduling import _holds as holds
from gangline.scheduling import _nominations as nominations
from gangline.scheduling import _replacement as replacement
from gangline.scheduling import _reservations as reservations
from gangline.scheduling._budget import Budget, budget_of, flavor_attempts
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._explain import GAVE_UP, diagnose, explain, hopeless_later, in_brief
from gangline.scheduling._explain_time import for_min_run_time, for_reservation
from gangline.scheduling._kept import KeptRoom, KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import EquivalenceClass, Lines
from gangline.scheduling._order import Order, Rank, queue_refusal, rank_of
from gangline.scheduling._placement import place
from gangline.scheduling._preemption import VictimSearch
from gangline.scheduling._rules import Rules
from gangline.scheduling._shortcuts import Shortcuts
from gangline.scheduling._staleness import Change, Dependencies, Shared
from gangline.scheduling._turn import Turn
from gangline.scheduling._users import aside
from gangline.scheduling._verdicts import Cause, Nomination, Offer, Refusal, Verdict

_BEHIND = Refusal(Cause.BEHIND, "An earlier job waits in this StrictFIFO queue.")
_VICTIM = Refusal(Cause.BEHIND, "The job is about to be preempted.", "preempted")
_WAITS = Refusal(Cause.NODES, "It found no room that it could use.")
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
        self.now = 0.0
        self._refused: dict[EquivalenceClass, tuple[Ask, Refusal]] = {}
        """The ask that was tried for each class, and the cause."""
        self._too_long: dict[EquivalenceClass, tuple[Ask, float]] = {}
        """The last that was, and the longest limit that could still do better."""
        self._explained: dict[EquivalenceClass, Refusal] = {}
        self._never: WeakKeyDictionary[EquivalenceClass, Refusal | None] = WeakKeyDictionary()
        """Why a class would not fit an empty cluster, or None if it would."""
        self._never_later: WeakKeyDictionary[EquivalenceClass, Refusal | None] = WeakKeyDictionary()
        """The same for the gangs that it needs later."""
        self._holding_queues: set[str] = set()
        self._shortcuts = None if rules.explains else Shortcuts(ledger, self._fits)
        self.dependencies = Dependencies()
        self.notice(Shared.NODES)

    def notice(self, change: Change) -> None:
        self.dependencies.notice(change, self._ledger.accounts, self._ledger.inter_pod)

    def answers(self, now: float, newcomers: Iterable[Ask]) -> Iterator[tuple[Ask, Verdict]]:
        """All that is news. The caller must count each offer in the ledger before it takes the next."""
        self.now = now
        self._lines.advance(now)
        self._regroup(in_full=True)
        if stale := now >= self.dependencies.until:
            self._start_over()
        # Every job that has room kept takes a turn. Of the others, a class takes turns until one is refused.
        singly = {ask.job: ask for ask in (self._kept.asks() if stale else newcomers)}
        classes = self._lines.classes() if stale else ()
        firsts = (next((ask for ask in peers.asks if ask.job not in singly), None) for peers in classes)
        order = Order([*singly.values(), *filter(None, firsts)], self._rank, self._lines.turn_key)
        shared: set[EquivalenceClass] = set()
        for ask in order:
            peers = self._lines.class_of[ask.job]
            if ask.job not in singly and (longest := self._longest_hopeful(ask, peers)) < (
                ask.limit or math.inf
            ):
                shared.add(peers)
                if longest > 0 and (hopeful := peers.next_after(ask, singly, longest)):
                    order.add(hopeful)
                continue
            verdict = self._take_turn(ask)
            # A short job that has tried in vain to backfill keeps the answer of its class.
            if ask.job in singly or peers not in shared or not isinstance(verdict, Refusal) or verdict.held:
                peers.answer_singly(ask)
                yield from self._news([ask], verdict, peers)
            if ask.has_pod_rules and self._regroup():
                return
            if not isinstance(verdict, Refusal) and self._ledger.user_rules(ask.queue):
                order.sort_again(ask.queue)
            if isinstance(verdict, Offer) and (account := self._budget(ask).account) and account.fair:
                order.rank_again()
            if ask.job in singly or not (follower := peers.next_after(ask, singly)):
                continue
            barred = self._barred(follower, None)
            if peers not in shared and (refusal := barred or self._refusal_ahead(follower)):
                shared.add(peers)
                self.dependencies.add(follower)
                yield from self._news(peers.share(refusal, follower, singly), refusal, peers)
            longest = self._too_long[peers][1] if self._refusal_ahead(follower) else math.inf
            if not barred and (hopeful := peers.next_after(ask, singly, longest)):
                order.add(hopeful)
        self._has_come(self._lines.next_overdue)

    def _longest_hopeful(self, ask: Ask, peers: EquivalenceClass) -> float:
        """The longest limit with which a job of the class, from this one on, needs a turn."""
        if not self._shortcuts or (longest := self._shortcuts.longest_limit(peers)) == math.inf:
            return math.inf
        may_hold = ask.queue not in self._holding_queues and self._has_come(self._rules.overdue_at(ask))
        return math.inf if may_hold or self._never.get(peers, True) else longest

    def _start_over(self) -> None:
        if self.dependencies.changed & {Shared.NODES, Shared.QUEUES}:
            self._never.clear()
            self._never_later.clear()
        self._lines.set_aside(self._told)
        if self._shortcuts:
            self._shortcuts.start_over()
        self.dependencies = Dependencies()
        self._refused, self._too_long, self._explained, self._holding_queues = {}, {}, {}, set()

    def _regroup(self, in_full: bool = False) -> bool:
        if regrouped := self._lines.regroup(in_full):
            self.notice(Shared.ORDER)
        return regrouped

    def _take_turn(self, ask: Ask) -> Verdict:
        before, is_first = self._kept.put(ask.job, None), not self.dependencies.any_waits

        def consider() -> replacement.Answer:
            turn = self._turn(ask)
            with self._ledger.withholding(
                reservations.withheld(self._ledger, turn.reservations_in_the_way())
            ):
                return self._consider(turn, before)

        try:
            verdict, room = replacement.within_user_limit(self._ledger, ask, consider)
        except Exception as error:
            verdict, room = self._failed(ask, error), None
        if not isinstance(verdict, Offer):
            self.dependencies.add(ask)
            self.dependencies.keeps_room |= room is not None
        elif self._shortcuts:
            self._shortcuts.room_taken()
        # Jobs whose turn came earlier may fit in what was kept, and other holds may have to move.
        if before != room and (self._kept or (before and not is_first)):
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
        if isinstance(verdict, Refusal) and replacement.waits_in_vain(turn):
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
        if ask.later and (refusal := self._refusal_of_later_gangs(ask)):
            return refusal
        if ask.purpose is not Purpose.START and self._kept.is_victim(ask.job):
            return _VICTIM
        if rules := self._ledger.user_rules(ask.queue):
            if ask.job in self._lines.aside and not nomination:
                return aside(rules, ask)
            if refusal := self._ledger.holdings.refusal(rules, ask):
                return refusal
        behind = ask.queue in self.dependencies.blocked_queues and ask.purpose is not Purpose.REPAIR
        # The job ahead may be waiting for the very quota that this one has paid with.
        return _BEHIND if behind and not nomination and ask.paid is None else None

    def _refusal_of_later_gangs(self, ask: Ask) -> Refusal | None:
        if (peers := self._lines.class_of[ask.job]) not in self._never_later:
            with self._ledger.withholding({}):
                self._never_later[peers] = hopeless_later(self._ledger, self._budget(ask), ask.later)
        return self._never_later[peers]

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

    def _refusal_ahead(self, ask: Ask) -> Refusal | None:
        """That of a job of its class that is ahead of it."""
        peer, refusal = self._refused.get(self._lines.class_of[ask.job], (ask, None))
        return refusal if self._is_behind(ask, peer) else None

    def _refusal_of_peer(self, ask: Ask) -> Refusal | None:
        """A job has no better chance than one of its class that is ahead of it, unless it can backfill."""
        if refusal := self._refusal_ahead(ask):
            peer, longest = self._too_long[self._lines.class_of[ask.job]]
            if ask.limit is None or (ask.limit > longest and self._is_behind(ask, peer)):
                return refusal
        return None

    def _is_behind(self, ask: Ask, peer: Ask) -> bool:
        return self._lines.key(peer) < self._lines.key(ask)

    def _find_room(self, turn: Turn) -> Verdict:
        ask, search, peers = turn.ask, VictimSearch(turn), self._lines.class_of[turn.ask.job]
        # Shortcuts are for a class that is known to fit an empty cluster.
        shortcuts = None if self._never.get(peers, True) else self._shortcuts
        if shortcuts and not (search.has_rights or ask.replaces) and shortcuts.lacks_gpus(ask):
            verdict, longest = _WAITS, -math.inf
        elif not isinstance(found := self._search(turn, search, explains=not shortcuts), Refusal):
            return found
        else:
            verdict, longest = found, holds.longest_backfill(turn)
        if shortcuts:
            shortcuts.refused(turn, peers)
        self._too_long[peers] = ask, longest
        if not self._refusal_ahead(ask):
            self._refused[peers] = ask, verdict
        return self._refused[peers][1]

    def _search(self, turn: Turn, search: VictimSearch, explains: bool) -> Verdict:
        note = _IN_VAIN
        with self._kept.ignoring(holds.yields_to(turn)):
            for budget, preempts in flavor_attempts(turn.budget):
                if offer := self._offer(turn, budget):
                    return nominations.worth_waiting_for(turn, budget, offer) or offer
                if not (preempts and search.has_rights) or replacement.in_its_room(turn):
                    continue
                with nominations.victims_gone(turn):
                    nomination = search.nomination(budget)
                if nomination and (rival := nominations.rival_for(turn, nomination, self._refused_turns())):
                    self.dependencies.rivals.add(rival.job)
                    note = _OUTRANKED
                elif nomination:
                    return nominations.offer_if_free(turn, nomination) or nomination
            if nomination := replacement.in_its_room(turn):
                return nomination
            if not explains:
                return _WAITS
            with self._kept.ignoring(holds.tolerates(turn)):
                refusal = self._diagnose(turn)
            if refusal.never or not self._rules.explains:
                return refusal if refusal.never else _WAITS
            if search.had_candidates:
                refusal = replace(refusal, notes=(search.forbidden or note,))
            return for_min_run_time(turn, search) or for_reservation(turn) or refusal

    def _fits(self, turn: Turn) -> bool:
        passes, not_firm, in_time = holds.yields_to(turn), holds.tolerates(turn), holds.backfills(turn)
        with self._kept.ignoring(lambda room: passes(room) or not_firm(room) or in_time(room)):
            return turn.offer(turn.budget) is not None

    def _offer(self, turn: Turn, budget: Budget) -> Offer | None:
        """Room that is free for as long as it needs it or, failing that, not held against so small a job."""
        with self._kept.ignoring(holds.backfills(turn)):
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
        peers = self._lines.class_of[turn.ask.job]
        if not self._rules.explains and _is_plain(turn.ask):
            with self._ledger.withholding({}):
                if place(self._ledger.cleared(), replace(turn.budget, idle=True), turn.ask.least):
                    self._never[peers] = None
                    return _WAITS
        if peers not in self._never:
            return in_brief(self._explain(turn, peers))
        self._explained.pop(peers, None)
        with self._ledger.withholding({}):
            return self._never[peers] or diagnose(self._ledger, turn.budget, turn.ask.least)

    def _explain(self, turn: Turn, peers: EquivalenceClass) -> Refusal:
        with self._ledger.withholding({}):
            refusal = self._explained[peers] = explain(self._ledger, turn.budget, turn.ask.least)
        if GAVE_UP not in refusal.notes and _is_plain(turn.ask):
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
        state = self._ledger, self._lines, self._kept, self._rules
        return Turn(ask, self._budget(ask), *state, self.now, self._has_come)

    def _has_come(self, time: float) -> bool:
        if time > self.now:
            self.dependencies.until = min(self.dependencies.until, time)
        return time <= self.now

    def _budget(self, ask: Ask) -> Budget:
        return budget_of(self._ledger, ask)


def _is_plain(ask: Ask) -> bool:
    """Whether nodes and queues alone say if it fits an empty cluster, as they do not with pod affinity."""
    return not any(each.shape.pod_info.affinity for each in ask.pod_sets)
