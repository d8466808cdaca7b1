"""One pass along the lines, in which each ask gets an offer, a nomination or a refusal.

A long pass pauses between turns, after a fixed amount of work, and the scheduler may be told anything
meanwhile. The pass still goes on to the end of the line, though without the room that came free, and the
usual rule says whether another must follow.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext

from msgspec.structs import replace

from gangline.scheduling import _holds as holds
from gangline.scheduling import _nominations as nominations
from gangline.scheduling import _replacement as replacement
from gangline.scheduling import _reservations as reservations
from gangline.scheduling._budget import Budget, budget_of, flavor_attempts
from gangline.scheduling._changes import Change, JoinedLine, Shared
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._explain_time import for_min_run_time, for_reservation
from gangline.scheduling._kept import KeptRoom, KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import EquivalenceClass, Lines
from gangline.scheduling._new_room import NewRoom
from gangline.scheduling._order import Order, Rank, queue_refusal, rank_of
from gangline.scheduling._preemption import VictimSearch
from gangline.scheduling._refusals import UNEXPLAINED, Refusals
from gangline.scheduling._rules import Rules
from gangline.scheduling._shortcuts import Shortcuts
from gangline.scheduling._staleness import Dependencies
from gangline.scheduling._turn import Turn
from gangline.scheduling._users import aside
from gangline.scheduling._verdicts import Cause, Nomination, Offer, Refusal, Verdict

SLICE_WORK = 10_000
"""After so much of the ledger's `work`, a pass pauses."""

_BEHIND = Refusal(Cause.BEHIND, "An earlier job waits in this StrictFIFO queue.")
_VICTIM = Refusal(Cause.BEHIND, "The job is about to be preempted.", "preempted")
_NEXT_PASS = Refusal(Cause.BEHIND, "Room has just come free, and jobs that are ahead are tried first.", "new")
_IN_VAIN = "Preempting all that it may displace would not make room."
_OUTRANKED = "It preempts nobody, since a job that is ahead in its queue would at once displace it."

_News = list[tuple[Ask, Verdict]]


class Pass:
    """Keeps its answers, and so answers newcomers cheaply, until `dependencies` finds them stale."""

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
        self.newcomers: dict[str, Ask] = {}
        self._singly: set[str] = set()
        """The jobs for which no other of their class takes a turn."""
        self.dependencies = Dependencies(ledger, lines, kept)
        self._refusals, self._shortcuts = Refusals(ledger, lines), Shortcuts(ledger)
        self._new_room = NewRoom(ledger)
        self._holding_queues: set[str] = set()
        self.notice(Shared.NODES)

    def notice(self, change: Change) -> None:
        if change is Shared.NODES or change is Shared.QUEUES:
            self._refusals.forget_empty_cluster()
        self.dependencies.notice(change)

    def add_newcomer(self, ask: Ask) -> None:
        """If a pass has paused, its turn comes after that."""
        self.newcomers[ask.job] = ask
        self._singly.add(ask.job)
        self.notice(JoinedLine(ask))

    def answers(self, now: float) -> Iterator[tuple[Ask, Verdict] | None]:
        """All that is news, and None for a pause. The caller must count each offer before it goes on."""
        ledger, self.now, self._new_room = self._ledger, now, NewRoom(self._ledger)
        began, paused = ledger.work, False
        for news in self._walk():
            yield from news
            if not news and ledger.work - began >= SLICE_WORK:
                with self._new_room.watching() if self.dependencies.any_waits else nullcontext():
                    began, paused = ledger.work, True
                    yield None
        if paused:
            self._regroup()
        self._has_come(self._lines.next_overdue)

    def _walk(self) -> Iterator[_News]:
        """Yields nothing where it may pause."""
        lines = self._lines
        lines.advance(self.now)
        self._regroup(in_full=True)
        if stale := self.now >= self.dependencies.until:
            self._start_over()
        while lines.rejoin():
            self._ledger.work += 40
            yield []
        # Every job that has room kept takes a turn. Of the others, a class takes turns until one is refused.
        alone = {ask.job: ask for ask in (self._kept.asks() if stale else self.newcomers.values())}
        self.newcomers, self._singly, classes = {}, (singly := set(alone)), lines.classes() if stale else ()
        firsts = (next((ask for ask in peers.asks if ask.job not in singly), None) for peers in classes)
        order = Order([*alone.values(), *filter(None, firsts)], lines, self._rank)
        self._ledger.work += 2 * len(classes)
        shared: set[EquivalenceClass] = set()
        for ask, peers in order:
            yield []
            if ask.job in self.newcomers or ask.job not in lines.class_of:
                # It left during a pause. The next of its class takes over, unless its own place has moved.
                if ask.job in self.newcomers:
                    self.notice(Shared.ORDER)
                elif ask.job not in alone and (follower := peers.next_after(ask, singly)):
                    order.add(follower)
                continue
            self._ledger.work += 10
            may_skip = not self._rules.explains and ask.job not in singly
            if may_skip and (longest := self._longest_hopeful(ask, peers)) < (ask.limit or math.inf):
                shared.add(peers)
                if longest > 0 and (hopeful := peers.next_after(ask, singly, longest)):
                    order.add(hopeful)
                continue
            verdict = self._take_turn(ask)
            # A short job that has tried in vain to backfill keeps the answer of its class.
            if ask.job in singly or peers not in shared or not isinstance(verdict, Refusal) or verdict.held:
                peers.answer_singly(ask)
                yield from self._news([ask], verdict, peers)
            if ask.has_pod_rules and (not isinstance(verdict, Refusal) or verdict.held) and self._regroup():
                return
            if not isinstance(verdict, Refusal) and self._ledger.user_rules(ask.queue):
                order.sort_again(ask)
            if isinstance(verdict, Offer) and (account := self._budget(ask).account) and account.fair:
                order.rank_again()
            if ask.job in singly or not (follower := peers.next_after(ask, singly)):
                continue
            barred, ahead = self._barred(follower, None), self._refusals.ahead_of(follower)
            if peers not in shared and (refusal := barred or ahead):
                shared.add(peers)
                self.dependencies.add(follower)
                yield from self._news(peers.share(refusal, follower, singly), refusal, peers)
            longest = self._refusals.longest_hopeful(peers) if ahead else math.inf
            if not barred and (hopeful := peers.next_after(ask, singly, longest)):
                order.add(hopeful)

    def _longest_hopeful(self, ask: Ask, peers: EquivalenceClass) -> float:
        """The longest limit with which a job of the class, from this one on, could start or get a hold."""
        if not (known := self._shortcuts.known(ask, peers)) or not self._refusals.fits_empty_cluster(peers):
            return math.inf
        may_hold = ask.queue not in self._holding_queues and self._has_come(self._rules.overdue_at(ask))
        return math.inf if may_hold else known.longest

    def _start_over(self) -> None:
        self._lines.set_aside(self._told)
        self._refusals.start_over()
        self._shortcuts.start_over()
        self.dependencies, self._holding_queues = Dependencies(self._ledger, self._lines, self._kept), set()

    def _regroup(self, in_full: bool = False) -> bool:
        if regrouped := self._lines.regroup(in_full):
            self.notice(Shared.ORDER)
        return regrouped

    def _take_turn(self, ask: Ask) -> Verdict:
        ledger = self._ledger
        before, is_first = self._kept.put(ask.job, None), not self.dependencies.any_waits

        def consider() -> replacement.Answer:
            turn = self._turn(ask)
            with ledger.withholding(reservations.withheld(ledger, turn.reservations_in_the_way())):
                answer = self._consider(turn, before)
            ledger.work += 30 + turn.budget.effort.spent
            return answer

        try:
            verdict, room = replacement.within_user_limit(ledger, ask, consider)
        except Exception as error:
            verdict, room = self._failed(ask, error), None
        if not isinstance(verdict, Offer):
            self.dependencies.add(ask)
        else:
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
        verdict = followed_up or self._refusals.of_peer(ask) or self._find_room(turn)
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
        if ask.job not in self._lines.class_of or self._is_refused_already(ask):
            return ()  # It need not be weighed against the others.
        self._ledger.work += 40
        try:
            with self._kept.ignoring_job(ask.job):
                return rank_of(ask, self._budget(ask))
        except Exception as error:
            self._failed(ask, error)
            return ()

    def _is_refused_already(self, ask: Ask) -> bool:
        if ask.purpose is not Purpose.START:
            return False
        if ask.queue in self.dependencies.blocked_queues or self._refusals.of_peer(ask):
            return True
        longest = self._longest_hopeful(ask, self._lines.class_of[ask.job])
        return longest < (ask.limit or math.inf) and self._last_refusal(ask) is not None

    def _last_refusal(self, ask: Ask) -> Refusal | None:
        """What it was told, if it has had a turn and has no room kept. Only then can a shortcut answer it."""
        told = self._told.get(ask.job)
        return told if isinstance(told, Refusal) and not told.held and not self._kept.has(ask.job) else None

    def _barred(self, ask: Ask, nomination: Nomination | None) -> Refusal | None:
        if refusal := queue_refusal(self._ledger, ask):
            return refusal
        if ask.later and (refusal := self._refusals.of_later_gangs(ask)):
            return refusal
        if ask.purpose is not Purpose.START and self._kept.is_victim(ask.job):
            return _VICTIM
        if rules := self._ledger.user_rules(ask.queue):
            if ask.job in self._lines.aside and not nomination:
                return aside(rules, ask)
            if refusal := self._ledger.holdings.refusal(rules, ask, self._lines.class_of[ask.job].size):
                self._new_room.note_user_limit(ask, self._ledger.holdings.left_to(rules, ask))
                return refusal
        behind = ask.queue in self.dependencies.blocked_queues and ask.purpose is not Purpose.REPAIR
        # The job ahead may be waiting for the very quota that this one has paid with.
        return _BEHIND if behind and not nomination and ask.paid is None else None

    # 2. Finding room.

    def _follow_up(self, turn: Turn, nomination: Nomination) -> Offer | Nomination | None:
        """An offer if the nominated room is free, or other room is; else the nomination, if it stands."""
        if offer := nominations.offer_if_free(turn, nomination):
            return offer
        if not nominations.is_being_freed(turn, nomination):
            return None
        with self._new_room.withheld(turn) as old, self._kept.ignoring(holds.yields_to(turn)):
            budget, offer = self._first_offer(old)
            return offer if offer and not nominations.worth_waiting_for(old, budget, offer) else nomination

    def _find_room(self, turn: Turn) -> Verdict:
        ask, refusals, peers = turn.ask, self._refusals, self._lines.class_of[turn.ask.job]
        told = self._last_refusal(ask)
        if (
            told
            and not told.never
            and refusals.try_empty_cluster(turn)
            and (ruled_out := self._shortcuts.rule_out(turn, peers))
        ):
            if not ruled_out.cause:
                return refusals.note(ask, UNEXPLAINED, ruled_out.longest)
            if ruled_out.cause.same_cause(told):
                notes = (_IN_VAIN,) * (_IN_VAIN in told.notes)
                return refusals.note(ask, replace(ruled_out.cause, notes=notes), ruled_out.longest)
        verdict = self._search(
            turn, VictimSearch(turn), self._rules.explains or not refusals.fits_empty_cluster(peers)
        )
        if self._new_room and not isinstance(verdict, Refusal):
            verdict = self._without_new_room(turn, verdict)
        return (
            refusals.note(ask, verdict, holds.longest_backfill(turn))
            if isinstance(verdict, Refusal)
            else verdict
        )

    def _without_new_room(self, turn: Turn, verdict: Offer | Nomination) -> Verdict:
        with self._new_room.withheld(turn) as old, self._kept.ignoring(holds.yields_to(turn)):
            if isinstance(verdict, Nomination) and nominations.is_being_freed(old, verdict):
                return verdict
            if isinstance(verdict, Offer) and (offer := self._first_offer(old)[1]):
                return offer
        self.notice(Shared.ROOM)
        return _NEXT_PASS

    def _first_offer(self, turn: Turn) -> tuple[Budget, Offer | None]:
        for budget, preempts in flavor_attempts(turn.budget):
            # A queue may rather preempt than take what later attempts allow.
            if (offer := self._offer(turn, budget)) or preempts:
                break
        return budget, offer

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
                refused = map(self._turn, self._refusals.hopeful_heads())
                if nomination and (rival := nominations.rival_for(turn, nomination, refused)):
                    self.dependencies.rivals.add(rival.job)
                    note = _OUTRANKED
                elif nomination:
                    return nominations.offer_if_free(turn, nomination) or nomination
            if nomination := replacement.in_its_room(turn):
                return nomination
            if not explains:
                return UNEXPLAINED
            with self._kept.ignoring(holds.tolerates(turn)):
                refusal = self._refusals.diagnose(turn)
            if refusal.never or not self._rules.explains:
                return refusal if refusal.never else UNEXPLAINED
            if search.had_candidates:
                refusal = replace(refusal, notes=(search.forbidden or note,))
            return for_min_run_time(turn, search) or for_reservation(turn) or refusal

    def _offer(self, turn: Turn, budget: Budget) -> Offer | None:
        """Room that is free for as long as it needs it or, failing that, not held against so small a job."""
        with self._kept.ignoring(holds.backfills(turn)):
            if (offer := turn.offer(budget)) or not self._kept.include(not_firm := holds.tolerates(turn)):
                return offer
            with self._kept.ignoring(not_firm):
                if offer := turn.offer(budget):
                    self.notice(Shared.ROOM)  # The hold may now do better elsewhere.
                return offer

    # Saying why not.

    def restated(self, job: str, told: Refusal) -> Refusal:
        """What the job was told, in this pass's figures."""
        peers = self._lines.class_of[job]
        if (refused := self._refusals.by_class.get(peers)) and self.dependencies.until > -math.inf:
            if (brief := replace(refused[1], held=told.held)).same_cause(told):
                if (fresh := self._in_words(brief, peers)).same_cause(told):
                    return fresh
        return told

    def _news(self, asks: list[Ask], verdict: Verdict, peers: EquivalenceClass) -> Iterator[_News]:
        self._ledger.work += 2 * len(asks)
        if isinstance(verdict, Refusal) and replace(verdict, held=False) == _NEXT_PASS:
            # It is not worth a write, unless it ends a nomination.
            asks = [each for each in asks if isinstance(self._told.get(each.job), Nomination)]
        elif isinstance(verdict, Refusal):
            asks = [each for each in asks if not verdict.same_cause(self._told.get(each.job))]
            verdict = self._in_words(verdict, peers) if asks else verdict
        if asks:
            yield [(each, verdict) for each in asks]

    def _in_words(self, brief: Refusal, peers: EquivalenceClass) -> Refusal:
        if brief.message:
            return brief
        ask = self._refusals.by_class[peers][0]
        try:
            return self._refusals.in_words(brief, peers, self._turn(ask))
        except Exception as error:
            return self._failed(ask, error)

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
