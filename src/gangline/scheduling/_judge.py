"""The verdict on one ask in its turn. `_consider` tells the steps."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial

from msgspec.structs import replace

from gangline.scheduling import _holds as holds
from gangline.scheduling import _nominations as nominations
from gangline.scheduling import _replacement as replacement
from gangline.scheduling import _reservations as reservations
from gangline.scheduling._budget import Budget, budget_of, flavor_attempts
from gangline.scheduling._changes import Change, Shared
from gangline.scheduling._demand import Ask, Purpose
from gangline.scheduling._explain_time import for_min_run_time, for_reservation
from gangline.scheduling._kept import KeptRoom, KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import EquivalenceClass, Lines
from gangline.scheduling._new_room import NewRoom
from gangline.scheduling._order import Rank, queue_refusal, rank_of
from gangline.scheduling._preemption import VictimSearch
from gangline.scheduling._refusals import UNEXPLAINED, Refusals
from gangline.scheduling._rules import Rules
from gangline.scheduling._shortcuts import Shortcuts
from gangline.scheduling._staleness import Dependencies
from gangline.scheduling._turn import Turn
from gangline.scheduling._users import aside
from gangline.scheduling._verdicts import Cause, Nomination, Offer, Refusal, Verdict

_BEHIND = Refusal(Cause.BEHIND, "An earlier job waits in this StrictFIFO queue.")
_VICTIM = Refusal(Cause.BEHIND, "The job is about to be preempted.", "preempted")
_NEXT_PASS = Refusal(Cause.BEHIND, "Room has just come free, and jobs that are ahead are tried first.", "new")
_IN_VAIN = "Preempting all that it may displace would not make room."
_OUTRANKED = "It preempts nobody, since a job that is ahead in its queue would at once displace it."


class Judge:
    """Remembers what it has refused, and what its verdicts depend on, until it is to `start_over`."""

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
        self.dependencies = Dependencies(ledger, lines, kept)
        self.refusals, self._shortcuts = Refusals(ledger, lines), Shortcuts(ledger)
        self.new_room = NewRoom(ledger)
        self._holding_queues: set[str] = set()
        self.notice(Shared.NODES)

    def notice(self, change: Change) -> None:
        if change is Shared.NODES or change is Shared.QUEUES:
            self.refusals.forget_empty_cluster()
        self.dependencies.notice(change)

    def start_over(self) -> None:
        self._lines.set_aside(self._told)
        self.refusals.start_over()
        self._shortcuts.start_over()
        self.dependencies, self._holding_queues = Dependencies(self._ledger, self._lines, self._kept), set()

    def take_turn(self, ask: Ask) -> Verdict:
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
        if isinstance(verdict, Offer):
            self._shortcuts.room_taken()
        else:
            self.dependencies.add(ask)
        # Jobs whose turn came earlier may fit in what was kept, and other holds may have to move.
        if before != room and (self._kept or (before and not is_first)):
            self.notice(Shared.ROOM)
        self._kept.put(ask.job, room)
        return verdict

    def _consider(self, turn: Turn, before: KeptRoom | None) -> tuple[Verdict, KeptRoom | None]:
        ask, nomination = turn.ask, before.nomination if before else None
        # 1. The queue must be open to the job, and it must be the job's turn.
        if barred := self.barred(ask, nomination):
            return barred, None
        # 2. It starts if it fits, or else is nominated if preemption would make it fit.
        followed_up = self._follow_up(turn, nomination) if nomination else None
        verdict = followed_up or self.refusals.of_peer(ask) or self._find_room(turn)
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

    def rank(self, ask: Ask) -> Rank:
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
        if ask.queue in self.dependencies.blocked_queues or self.refusals.of_peer(ask):
            return True
        longest = self.longest_hopeful(ask, self._lines.class_of[ask.job])
        return longest < (ask.limit or math.inf) and self._last_refusal(ask) is not None

    def _last_refusal(self, ask: Ask) -> Refusal | None:
        """What it was told, if it has had a turn and has no room kept. Only then can a shortcut answer it."""
        told = self._told.get(ask.job)
        return told if isinstance(told, Refusal) and not told.held and not self._kept.has(ask.job) else None

    def longest_hopeful(self, ask: Ask, peers: EquivalenceClass) -> float:
        """The longest limit with which a job of the class, from this one on, could start or get a hold."""
        if not (known := self._shortcuts.known(ask, peers)) or not self.refusals.fits_empty_cluster(peers):
            return math.inf
        may_hold = ask.queue not in self._holding_queues and self.has_come(self._rules.overdue_at(ask))
        return math.inf if may_hold else known.longest

    def barred(self, ask: Ask, nomination: Nomination | None) -> Refusal | None:
        if refusal := queue_refusal(self._ledger, ask):
            return refusal
        if ask.later and (refusal := self.refusals.of_later_gangs(ask)):
            return refusal
        if ask.purpose is not Purpose.START and self._kept.is_victim(ask.job):
            return _VICTIM
        if rules := self._ledger.user_rules(ask.queue):
            if ask.job in self._lines.aside and not nomination:
                return aside(rules, ask)
            if refusal := self._ledger.holdings.refusal(rules, ask, self._lines.class_of[ask.job].size):
                self.new_room.note_user_limit(ask, self._ledger.holdings.left_to(rules, ask))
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
        with self.new_room.withheld(turn) as old, self._kept.ignoring(holds.yields_to(turn)):
            budget, offer = self._first_offer(old)
            return offer if offer and not nominations.worth_waiting_for(old, budget, offer) else nomination

    def _find_room(self, turn: Turn) -> Verdict:
        verdict, longest = self._shortcut(turn) or (self._search(turn), holds.longest_backfill(turn))
        if self.new_room and not isinstance(verdict, Refusal):
            verdict = self._without_new_room(turn, verdict)
        return self.refusals.note(turn.ask, verdict, longest) if isinstance(verdict, Refusal) else verdict

    def _shortcut(self, turn: Turn) -> tuple[Verdict, float] | None:
        """Its last refusal, if its family still has that cause, and the longest limit that could backfill."""
        if (
            not (told := self._last_refusal(turn.ask))
            or told.never
            or not self.refusals.try_empty_cluster(turn)
        ):
            return None
        if not (ruled_out := self._shortcuts.rule_out(turn, self._lines.class_of[turn.ask.job])):
            return None
        if not (cause := ruled_out.cause):
            return UNEXPLAINED, ruled_out.longest
        notes = (_IN_VAIN,) if _IN_VAIN in told.notes else ()
        return (replace(cause, notes=notes), ruled_out.longest) if cause.same_cause(told) else None

    def _without_new_room(self, turn: Turn, verdict: Offer | Nomination) -> Verdict:
        with self.new_room.withheld(turn) as old, self._kept.ignoring(holds.yields_to(turn)):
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

    def _search(self, turn: Turn) -> Verdict:
        search, note = cache(partial(VictimSearch, turn)), _IN_VAIN  # Most jobs that fit need none.
        with self._kept.ignoring(holds.yields_to(turn)):
            for budget, preempts in flavor_attempts(turn.budget):
                if offer := self._offer(turn, budget):
                    return nominations.worth_waiting_for(turn, budget, offer) or offer
                if not (preempts and search().has_rights) or replacement.in_its_room(turn):
                    continue
                with nominations.victims_gone(turn):
                    nomination = search().nomination(budget)
                refused = self.refusals.hopeful_heads()
                if nomination and (rival := nominations.rival_for(turn, nomination, refused)):
                    self.dependencies.rivals.add(rival.job)
                    note = _OUTRANKED
                elif nomination:
                    return nominations.offer_if_free(turn, nomination) or nomination
            if nomination := replacement.in_its_room(turn):
                return nomination
            with self._kept.ignoring(holds.tolerates(turn)):
                refusal = self.refusals.diagnose(turn)
            if refusal.never or not self._rules.explains:
                return refusal if refusal.never else UNEXPLAINED
            if search().had_candidates:
                refusal = replace(refusal, notes=(search().forbidden or note,))
            return for_min_run_time(turn, search()) or for_reservation(turn) or refusal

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
        if (refused := self.refusals.by_class.get(peers)) and self.dependencies.until > -math.inf:
            if (brief := replace(refused[1], held=told.held)).same_cause(told):
                if (fresh := self._in_words(brief, peers)).same_cause(told):
                    return fresh
        return told

    def news(self, asks: list[Ask], verdict: Verdict, peers: EquivalenceClass) -> list[tuple[Ask, Verdict]]:
        """For those of the asks that have been told otherwise."""
        self._ledger.work += 2 * len(asks)
        if isinstance(verdict, Refusal) and replace(verdict, held=False) == _NEXT_PASS:
            # It is not worth a write, unless it ends a nomination.
            asks = [each for each in asks if isinstance(self._told.get(each.job), Nomination)]
        elif isinstance(verdict, Refusal):
            asks = [each for each in asks if not verdict.same_cause(self._told.get(each.job))]
            verdict = self._in_words(verdict, peers) if asks else verdict
        return [(each, verdict) for each in asks]

    def _in_words(self, brief: Refusal, peers: EquivalenceClass) -> Refusal:
        if brief.message:
            return brief
        ask = self.refusals.by_class[peers][0]
        try:
            return self.refusals.in_words(brief, peers, self._turn(ask))
        except Exception as error:
            return self._failed(ask, error)

    def _failed(self, ask: Ask, error: Exception) -> Refusal:
        """A fault of Gangline's own refuses the job that met it, and no other."""
        self._on_error(ask, error)
        return Refusal(Cause.ERROR, f"Gangline failed while placing this job: {error!r:.300}.", never=True)

    def _turn(self, ask: Ask) -> Turn:
        state = self._ledger, self._lines, self._kept, self._rules
        return Turn(ask, self._budget(ask), *state, self.now, self.has_come)

    def has_come(self, time: float) -> bool:
        if time > self.now:
            self.dependencies.until = min(self.dependencies.until, time)
        return time <= self.now

    def _budget(self, ask: Ask) -> Budget:
        return budget_of(self._ledger, ask)
