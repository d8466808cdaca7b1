"""One pass along the lines, in which each ask gets an offer, a nomination or a refusal.

A long pass pauses between turns, after a fixed amount of work, and the scheduler may be told anything
meanwhile. The pass still goes on to the end of the line, though without the room that came free, and the
usual rule says whether another must follow.
"""

import math
from collections.abc import Generator, Iterator
from contextlib import nullcontext

from gangline.scheduling._changes import JoinedLine, Shared
from gangline.scheduling._demand import Ask
from gangline.scheduling._judge import Judge
from gangline.scheduling._kept import KeptRooms
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import EquivalenceClass, Lines
from gangline.scheduling._new_room import NewRoom
from gangline.scheduling._order import Order
from gangline.scheduling._rules import Rules
from gangline.scheduling._verdicts import Offer, Refusal, Verdict

SLICE_WORK = 5_000
"""After so much of the ledger's `work`, a pass pauses. A turn is never cut short."""

Answer = tuple[Ask, Verdict]
Answers = Iterator[Answer | None]
"""All that is news, and None for a pause."""


class Pass:
    """While the last one's answers are not stale, only newcomers take a turn."""

    def __init__(self, ledger: Ledger, lines: Lines, kept: KeptRooms, rules: Rules, judge: Judge) -> None:
        self._ledger, self._lines, self._kept, self._rules, self._judge = ledger, lines, kept, rules, judge
        self.newcomers: dict[str, Ask] = {}
        self._singly: set[str] = set()
        """The jobs for which no other of their class takes a turn."""
        self._shared: set[EquivalenceClass] = set()
        """The classes that have had one answer for all."""

    def add_newcomer(self, ask: Ask) -> None:
        """If a pass has paused, its turn comes after that."""
        self.newcomers[ask.job] = ask
        self._singly.add(ask.job)
        self._judge.notice(JoinedLine(ask))

    def answers(self, now: float) -> Answers:
        """The caller must count each offer in the ledger before it takes the next."""
        ledger, judge = self._ledger, self._judge
        judge.now, judge.new_room = now, NewRoom(ledger)
        began, paused = ledger.work, False
        for answer in self._walk(now):
            if answer:
                yield answer
            elif ledger.work - began >= SLICE_WORK:
                with judge.new_room.watching() if judge.dependencies.any_waits else nullcontext():
                    began, paused = ledger.work, True
                    yield None
        if paused:
            self._regroup()
        judge.has_come(self._lines.next_overdue)

    def _walk(self, now: float) -> Answers:
        """With every pause that could be made."""
        lines, judge = self._lines, self._judge
        lines.advance(now)
        self._regroup(in_full=True)
        if stale := now >= judge.dependencies.until:
            judge.start_over()
        while lines.rejoin():
            yield None
        # Every job that has room kept takes a turn. Of the others, a class takes turns until one is refused.
        alone = {ask.job: ask for ask in (self._kept.asks() if stale else self.newcomers.values())}
        self.newcomers, self._singly, self._shared = {}, set(alone), set()
        classes = lines.classes() if stale else ()
        firsts = (next((ask for ask in peers.asks if ask.job not in alone), None) for peers in classes)
        order = Order([*alone.values(), *filter(None, firsts)], lines, judge.rank)
        self._ledger.work += 2 * len(classes)
        for ask, peers in order:
            yield None
            self._ledger.work += 10
            if ask.job in self.newcomers:
                judge.notice(
                    Shared.ORDER
                )  # It was edited during a pause, and has lost its place in its class.
            elif ask.job in lines.class_of:
                if (yield from self._turn_of(ask, peers, order)):
                    return
            elif ask.job not in alone:
                self._pass_on(ask, peers, order)  # It left during a pause.

    def _turn_of(self, ask: Ask, peers: EquivalenceClass, order: Order) -> Generator[Answer, None, bool]:
        """Returns whether it has told classes apart, which ends this pass and calls for another."""
        judge, for_class = self._judge, ask.job not in self._singly
        if for_class and not self._rules.explains:
            if (longest := judge.longest_hopeful(ask, peers)) < (ask.limit or math.inf):
                self._shared.add(peers)
                self._pass_on(ask, peers, order, longest)
                return False
        verdict = judge.take_turn(ask)
        got_room = not isinstance(verdict, Refusal) or verdict.held
        # A short job that has tried in vain to backfill keeps the answer of its class.
        if got_room or not (for_class and peers in self._shared):
            peers.answer_singly(ask)
            yield from judge.news([ask], verdict, peers)
        if got_room and ask.has_pod_rules and self._regroup():
            return True
        if not isinstance(verdict, Refusal) and self._ledger.user_rules(ask.queue):
            order.sort_again(ask)
        if (
            isinstance(verdict, Offer)
            and (account := self._ledger.accounts.queues.get(ask.queue))
            and account.fair
        ):
            order.rank_again()
        if for_class and (follower := peers.next_after(ask, self._singly)):
            barred, ahead = judge.barred(follower, None), judge.refusals.ahead_of(follower)
            if peers not in self._shared and (refusal := barred or ahead):
                self._shared.add(peers)
                judge.dependencies.add(follower)
                yield from judge.news(peers.share(refusal, follower, self._singly), refusal, peers)
            if not barred:
                self._pass_on(ask, peers, order, judge.refusals.longest_hopeful(peers) if ahead else math.inf)
        return False

    def _pass_on(self, ask: Ask, peers: EquivalenceClass, order: Order, longest: float = math.inf) -> None:
        """Give a turn to the next of its class whose limit is at most `longest`."""
        if longest > 0 and (hopeful := peers.next_after(ask, self._singly, longest)):
            order.add(hopeful)

    def _regroup(self, in_full: bool = False) -> bool:
        if regrouped := self._lines.regroup(in_full):
            self._judge.notice(Shared.ORDER)
        return regrouped
