"""Choosing victims: the fewest, of the least important, whose going is shown to let a job start.

Candidates are lifted out of the ledger in order of rank until the job fits, on nodes and in quota. Then each
is put back, last first, unless the job would no longer fit.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import groupby, islice

from msgspec.structs import replace

from gangline.scheduling._budget import Budget, likely_needs, placed_needs
from gangline.scheduling._charges import Grant, SlotKey
from gangline.scheduling._demand import Ask
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._lifting import Candidate, Lifting
from gangline.scheduling._placement import place, stands
from gangline.scheduling._quota import Account, Accounts, Item, Policy
from gangline.scheduling._reservations import KeptRooms
from gangline.scheduling._verdicts import Nomination, Placements, Victim

_FINISHED = "JobFinished"
_IN_QUEUE = "InClusterQueue"
_RECLAIM = "InCohortReclamation"
_FAIR = "InCohortFairSharing"
_WHILE_BORROWING = "InCohortReclaimWhileBorrowing"


def outranks(ask: Ask, policy: Policy, priority: int, created: float) -> bool:
    """Whether the policy lets the ask displace a job of this priority and age."""
    newer_equal = priority == ask.priority and created > ask.since
    return policy is not Policy.NEVER and (
        policy is Policy.ANY or priority < ask.priority or (policy is Policy.LOWER_OR_NEWER and newer_equal)
    )


def exposes(accounts: Accounts, ask: Ask, tier: tuple[str, int] | None) -> bool:
    """Whether the ask might displace some job of this tier."""
    if tier is None:
        return True
    mine, theirs = accounts.queues.get(ask.queue), accounts.queues.get(tier[0])
    if not mine or not theirs:
        return False
    terms = accounts.terms[ask.queue]
    policy = terms.within_queue if theirs is mine else terms.reclaim
    return outranks(ask, policy, tier[1], math.inf) and mine.root is theirs.root


def crosses_queues(claim: Nomination) -> bool:
    return any(victim.reason not in (_FINISHED, _IN_QUEUE) for victim in claim.victims)


class VictimSearch:
    """One job's search for victims. What is already on its way out must have been lifted by the caller."""

    def __init__(
        self,
        ledger: Ledger,
        reservations: KeptRooms,
        ask: Ask,
        doomed: Collection[SlotKey],
        in_respite: Callable[[Grant], bool],
    ) -> None:
        self._ledger = ledger
        self._ask = ask
        self._pod_sets = ask.least
        self._doomed = doomed
        self._in_respite = in_respite
        self._account = ledger.accounts.queues.get(ask.queue)
        self._tiers = [tier for tier in ledger.tiers if exposes(ledger.accounts, ask, tier)]
        self._lifting = Lifting(ledger, reservations, ask.particular)
        self.conceivable = bool(self._tiers)
        self.had_candidates = False

    def claim(self, budget: Budget) -> Nomination | None:
        """Prefer taking back what was lent, at the lowest level that has lent it; else go on borrowing."""
        lenders = [each for each in self._account.lineage() if each.parent] if self._account else []
        for lender in [budget.within] if budget.within else lenders:
            if not (budget.within or self._doomed or self._ledger.departing or self._has_lent(lender)):
                continue
            claim = self._search(replace(budget, within=lender))
            if claim and (
                budget.within or not claim.victims or any(v.reason == _RECLAIM for v in claim.victims)
            ):
                return claim
        return None if budget.within else self._search(budget)

    def _has_lent(self, lender: Account) -> bool:
        rights = (self._right_to(tier, lender) for tier in self._tiers)
        return any(right and right[0] == _RECLAIM for right in rights)

    def _search(self, budget: Budget) -> Nomination | None:
        candidates = self._in_rank(self._candidates(budget.within))
        if not candidates:
            return None
        self.had_candidates = True
        if (self._doomed or self._ledger.departing) and (placements := self._place(budget)):
            return Nomination(placements, ())  # What is already leaving is enough.
        likely = likely_needs(budget, self._pod_sets)
        # A queue may lose jobs only while it borrows. Minding that from the start finds the usual answer;
        # minding it last also finds the one where only a better-ranked job stands on a useful node.
        filters: list[Callable[[Candidate], bool]] = [lambda each: self._still_fair(each, likely)]
        if any(each.reason not in (_FINISHED, _IN_QUEUE) for each in candidates):
            filters.append(lambda _: True)
        for allowed in filters:
            try:
                if placements := self._lift_until_fit(filter(allowed, candidates), budget):
                    placements = self._spare(placements, budget)
                    if self._justified(placed_needs(self._pod_sets, placements)):
                        return Nomination(placements, self._victims())
            finally:
                for candidate in list(self._lifting.lifted):
                    self._lifting.put_back(candidate)
                self._lifting.flush()
        return None

    def _lift_until_fit(self, candidates: Iterator[Candidate], budget: Budget) -> Placements | None:
        """Lift the shortest run of candidates that is enough, found by growing steps and then halving."""
        drawn: list[Candidate] = []

        def lift_first(count: int) -> None:
            lifting, lifted = self._lifting, len(self._lifting.lifted)
            for candidate in drawn[count:lifted]:
                lifting.put_back(candidate)
            for candidate in drawn[lifted:count]:
                lifting.lift(candidate)
            # One at a time, since whether a candidate may be drawn depends on those before it.
            for candidate in islice(candidates, max(0, count - len(drawn))):
                drawn.append(candidate)
                lifting.lift(candidate)

        too_few = 0
        while True:
            lift_first(too_few + 1 + too_few // 4)
            if len(drawn) == too_few:
                return None
            if placements := self._place(budget):
                break
            too_few = len(drawn)
        enough = len(drawn)
        while enough - too_few > 1:
            lift_first(middle := (enough + too_few) // 2)
            if found := self._place(budget):
                enough, placements = middle, found
            else:
                too_few = middle
        lift_first(enough)
        return placements

    def _spare(self, placements: Placements, budget: Budget) -> Placements:
        """Put back each victim that is not needed: first those out of the way, then by placing again."""
        needed = placed_needs(self._pod_sets, placements)
        nodes = {node for each in placements for node in each.nodes if node}

        def near(candidate: Candidate) -> bool:
            return self._lifting.may_disturb(candidate, nodes)

        def still_stands() -> bool:
            return stands(self._ledger.board(self._pod_sets), budget, self._pod_sets, placements)

        def fits_elsewhere() -> bool:
            nonlocal placements
            placements = (found := self._place(budget)) or placements
            return bool(found)

        going_whole: set[str] = set()
        for in_the_way, run in groupby(list(self._lifting.lifted)[::-1], near):
            self._spare_while(
                still_stands if in_the_way else lambda: budget.allows(needed), list(run), going_whole
            )
        going_whole.clear()
        for candidate in reversed(self._in_rank(self._lifting.lifted)):
            self._spare_while(fits_elsewhere, [candidate], going_whole)
        return placements

    def _spare_while(self, fits: Callable[[], bool], run: list[Candidate], going_whole: set[str]) -> None:
        """Put back each candidate in turn unless the job then no longer fits, trying all at once first."""
        if not (run := [each for each in run if each.holding.job not in going_whole]):
            return
        for candidate in run:
            self._lifting.put_back(candidate)
        self._lifting.flush()
        if fits():
            return
        for candidate in run:
            self._lifting.lift(candidate)
        if half := len(run) // 2:
            self._spare_while(fits, run[:half], going_whole)
            self._spare_while(fits, run[half:], going_whole)
        elif run[0].whole:
            going_whole.add(run[0].holding.job)

    def _justified(self, needed: Mapping[Item, int]) -> bool:
        """Whether every victim could be taken in turn without its queue's having stopped borrowing."""
        victims = self._in_rank(self._lifting.lifted)
        for victim in victims:
            self._lifting.put_back(victim)
        fair = True
        for victim in victims:
            with_its_job = not victim.whole and any(e.whole and e.holding is victim.holding for e in victims)
            fair &= with_its_job or self._still_fair(victim, needed)
            self._lifting.lift(victim)
        return fair

    def _candidates(self, lender: Account | None) -> Iterator[Candidate]:
        holdings, doomed = self._ledger.holdings, {job for job, _ in self._doomed}
        for tier in self._tiers:
            if not (right := self._right_to(tier, lender)):
                continue
            reason, permits = right
            for job in self._ledger.tiers[tier]:
                if job == self._ask.job or not permits(holding := holdings[job]):
                    continue
                if not holding.spare and job not in doomed:
                    if holding.slots:
                        yield Candidate(holding, None, True, reason)
                    continue
                left = {serial for serial in holding.slots if (job, serial) not in self._doomed}
                for replica in holding.spare:
                    if left.issuperset(replica):
                        left.difference_update(replica)
                        yield Candidate(holding, replica, False, reason)
                if left:
                    yield Candidate(holding, tuple(left), True, reason)

    def _right_to(
        self, tier: tuple[str, int] | None, lender: Account | None
    ) -> tuple[str, Callable[[Grant], bool]] | None:
        """The reason for which the queue's policies let the job displace a tier's jobs, and which ones."""
        ask, mine = self._ask, self._account
        if tier is None or not mine:
            return _FINISHED, lambda _: True
        theirs, queue = self._ledger.accounts.queues[tier[0]], self._ledger.accounts.terms[ask.queue]

        def by(*policies: Policy) -> Callable[[Grant], bool]:
            if all(outranks(ask, policy, tier[1], -math.inf) for policy in policies):
                return lambda _: True
            return lambda each: all(outranks(ask, policy, tier[1], each.created) for policy in policies)

        if theirs is mine:
            return _IN_QUEUE, by(queue.within_queue)
        if all(theirs.unborrowed(item) >= 0 for item in theirs.used):
            return None
        reclaims = by(queue.reclaim)
        if lender:
            return None if lender in theirs.lineage() else (_RECLAIM, reclaims)
        if mine.fair:
            return _FAIR, lambda each: reclaims(each) and not self._in_respite(each)
        under = queue.while_borrowing_up_to is None or tier[1] <= queue.while_borrowing_up_to
        return (_WHILE_BORROWING, by(queue.reclaim, queue.while_borrowing)) if under else None

    def _still_fair(self, candidate: Candidate, needed: Mapping[Item, int]) -> bool:
        if candidate.reason in (_FINISHED, _IN_QUEUE) or not self._account:
            return True
        self._lifting.flush()
        theirs = self._ledger.accounts.queues[candidate.holding.queue]
        their_side = [each for each in theirs.lineage() if each not in self._account.lineage()]
        wanted = {resource for _, resource in needed}
        held = {item for kind, _ in self._lifting.lots(candidate) for item, value in kind.items() if value}
        contested = (item for item in held if item[1] in wanted and item in self._account.quotas)
        my_side = [each for each in self._account.lineage() if each not in theirs.lineage()]
        # A queue has not borrowed what is only kept for one of its jobs.
        with self._ledger.quota_unreserved():
            if not any(all(each.unborrowed(item) < 0 for each in their_side) for item in contested):
                return False
            their_share = their_side[-1].share() if candidate.reason == _FAIR else None
        with self._account.using(needed):
            return their_share is None or my_side[-1].share() < their_share

    def _in_rank(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """The finished; spare replicas before whole jobs; borrowers; the lowest priority; the latest."""
        bands: dict[tuple[bool, bool, bool, int], list[tuple[float, str, int, Candidate]]] = {}
        for each in candidates:
            holding = each.holding
            band = not holding.finished, each.whole, holding.queue == self._ask.queue, holding.priority
            place_in_job = 0 if each.whole else holding.spare.index(each.serials)
            bands.setdefault(band, []).append((-holding.granted, holding.job, place_in_job, each))
        return [entry[-1] for band in sorted(bands) for entry in sorted(bands[band])]

    def _victims(self) -> tuple[Victim, ...]:
        victims: dict[str, Victim] = {}
        for each in self._in_rank(self._lifting.lifted):
            job = each.holding.job
            earlier = victims[job].serials if job in victims else ()
            victims[job] = Victim(
                job, each.holding.attempt, each.reason, () if each.whole else earlier + (each.serials or ())
            )
        return tuple(victims.values())

    def _place(self, budget: Budget) -> Placements | None:
        self._lifting.flush()
        return place(self._ledger.board(self._pod_sets), budget, self._pod_sets)
