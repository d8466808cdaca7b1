"""What a pass has refused, which answers for like jobs too, and putting that into words.

A refusal is first only a cause, with no message. It gets its words when some job is to hear it.
"""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from gangline.scheduling import _holds as holds
from gangline.scheduling._budget import budget_of
from gangline.scheduling._demand import Ask
from gangline.scheduling._explain import GAVE_UP, diagnose, explain, hopeless_later, in_brief
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lines import EquivalenceClass, Lines
from gangline.scheduling._placement import place
from gangline.scheduling._turn import Turn
from gangline.scheduling._verdicts import Cause, Refusal

UNEXPLAINED = Refusal(Cause.NODES, "It found no room that it could use.")


class Refusals:
    def __init__(self, ledger: Ledger, lines: Lines) -> None:
        self._ledger, self._lines = ledger, lines
        self.by_class: dict[EquivalenceClass, tuple[Ask, Refusal]] = {}
        """The ask that was tried, and the cause."""
        self._too_long: dict[EquivalenceClass, tuple[Ask, float]] = {}
        """The last that was, and the longest limit that could still do better."""
        self._explained: dict[EquivalenceClass, Refusal] = {}
        self._never: WeakKeyDictionary[EquivalenceClass, Refusal | None] = WeakKeyDictionary()
        """Why a class would not fit an empty cluster, or None if it would."""
        self._never_later: WeakKeyDictionary[EquivalenceClass, Refusal | None] = WeakKeyDictionary()
        """The same for the gangs that it needs later."""

    def start_over(self) -> None:
        self.by_class, self._too_long, self._explained = {}, {}, {}

    def forget_empty_cluster(self) -> None:
        self._never.clear()
        self._never_later.clear()

    # What is known.

    def note(self, ask: Ask, refusal: Refusal, longest: float) -> Refusal:
        """Returns the refusal that stands for its class. With a limit up to `longest`, one might backfill."""
        peers = self._lines.class_of[ask.job]
        self._too_long[peers] = ask, longest
        if not self.ahead_of(ask):
            self.by_class[peers] = ask, refusal
        return self.by_class[peers][1]

    def ahead_of(self, ask: Ask) -> Refusal | None:
        """That of a job of its class that is ahead of it."""
        peer, refusal = self.by_class.get(self._lines.class_of[ask.job], (ask, None))
        return refusal if refusal and self._is_behind(ask, peer) else None

    def of_peer(self, ask: Ask) -> Refusal | None:
        """A job has no better chance than one of its class that is ahead of it, unless it can backfill."""
        if refusal := self.ahead_of(ask):
            peer, longest = self._too_long[self._lines.class_of[ask.job]]
            if ask.limit is None or (ask.limit > longest and self._is_behind(ask, peer)):
                return refusal
        return None

    def longest_hopeful(self, peers: EquivalenceClass) -> float:
        return self._too_long[peers][1]

    def hopeful_heads(self) -> Iterator[Ask]:
        """The first of each class that has been refused only for now."""
        return (peers.asks[0] for peers, (_, why) in self.by_class.items() if peers.asks and not why.never)

    def fits_empty_cluster(self, peers: EquivalenceClass) -> bool:
        """Whether it is known to."""
        return not self._never.get(peers, True)

    def try_empty_cluster(self, turn: Turn) -> bool:
        """Whether it fits one. This costs less than `diagnose`, which would also say why not."""
        ledger, peers = self._ledger, self._lines.class_of[turn.ask.job]
        if peers not in self._never and _is_plain(turn.ask):
            with ledger.withholding({}):
                if place(ledger.cleared(), replace(turn.budget, idle=True), turn.ask.least):
                    self._never[peers] = None
        return self.fits_empty_cluster(peers)

    def of_later_gangs(self, ask: Ask) -> Refusal | None:
        if (peers := self._lines.class_of[ask.job]) not in self._never_later:
            with self._ledger.withholding({}):
                self._never_later[peers] = hopeless_later(
                    self._ledger, budget_of(self._ledger, ask), ask.later
                )
        return self._never_later[peers]

    def _is_behind(self, ask: Ask, peer: Ask) -> bool:
        return self._lines.key(peer) < self._lines.key(ask)

    # Saying why not.

    def diagnose(self, turn: Turn) -> Refusal:
        """The cause, for a job that has found no room."""
        ledger, ask, peers = self._ledger, turn.ask, self._lines.class_of[turn.ask.job]
        if not turn.rules.explains and self.try_empty_cluster(turn):
            return UNEXPLAINED
        with ledger.withholding({}):
            if peers not in self._never:
                return in_brief(self._explain(turn, peers))
            self._explained.pop(peers, None)
            return self._never[peers] or diagnose(ledger, turn.budget, ask.least)

    def in_words(self, brief: Refusal, peers: EquivalenceClass, turn: Turn) -> Refusal:
        """The turn is that of the ask that was tried for the class."""
        if not (refusal := self._explained.get(peers)):
            job, passes, not_firm = turn.ask.job, holds.yields_to(turn), holds.tolerates(turn)
            ignoring = turn.kept.ignoring(lambda room: room.ask.job == job or passes(room) or not_firm(room))
            with ignoring, self._ledger.withholding({}):
                refusal = self._explain(turn, peers)
        return replace(refusal, held=brief.held, notes=refusal.notes + brief.notes)

    def _explain(self, turn: Turn, peers: EquivalenceClass) -> Refusal:
        refusal = self._explained[peers] = explain(self._ledger, turn.budget, turn.ask.least)
        if GAVE_UP not in refusal.notes and _is_plain(turn.ask):
            self._never[peers] = in_brief(refusal) if refusal.never else None
        return refusal


def _is_plain(ask: Ask) -> bool:
    """Whether nodes and queues alone say if it fits an empty cluster, as they do not with pod affinity."""
    return not any(each.shape.pod_info.affinity for each in ask.pod_sets)
