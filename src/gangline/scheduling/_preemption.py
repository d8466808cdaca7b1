"""Choosing victims: the fewest, of the least important, whose going is shown to let a job start.

Candidates are removed from the ledger in order of rank until the job fits, on nodes and in quota. Then each
is reprieved, last first, unless the job would no longer fit.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby, islice
from operator import attrgetter, itemgetter

from msgspec.structs import replace

from gangline.scheduling._budget import Budget, likely_needs, placed_needs
from gangline.scheduling._charges import Grant, Item, Standing, Tier, amount_of
from gangline.scheduling._placement import place, still_fits
from gangline.scheduling._quota import Account, Policy, may_preempt, outranks
from gangline.scheduling._removal import Candidate, Removal
from gangline.scheduling._turn import Turn
from gangline.scheduling._verdicts import Nomination, Placements, Victim

_FINISHED = "JobFinished"
_IN_QUEUE = "InClusterQueue"
_RECLAIM = "InCohortReclamation"
_FAIR = "InCohortFairSharing"
_WHILE_BORROWING = "InCohortReclaimWhileBorrowing"
_PROTECTED_FROM_ATTEMPT = 3
_FIRST_PROTECTION = 60
"""Seconds for which fair sharing leaves a job alone. They double with each attempt, up to the patience."""


def crosses_queues(nomination: Nomination) -> bool:
    return any(victim.reason not in (_FINISHED, _IN_QUEUE) for victim in nomination.victims)


class VictimSearch:
    """One job's search for victims. What is already on its way out must have been removed by the caller."""

    def __init__(self, turn: Turn, *nominations: Nomination) -> None:
        """Neither standing nominations' victims nor these nominations' are candidates."""
        ledger, ask = turn.ledger, turn.ask
        self._turn, self._ledger, self._ask, self._pod_sets = turn, ledger, ask, ask.least
        self._taken = turn.kept.victim_slots(*nominations)
        self._account = ledger.accounts.queues[ask.queue] if ask.queue in ledger.accounts.terms else None
        self._tiers = [tier for tier in ledger.tiers if may_preempt(ledger.accounts, ask, tier)]
        self._removal = Removal(ledger, turn.kept, ask.has_pod_rules)
        self.has_rights = bool(self._tiers)
        self.had_candidates = False
        self.forbidden = ""
        """Says that a PodDisruptionBudget stood in the way, if one did."""
        self._shielded_until: set[float] = set()
        """When the jobs that were passed over will have had their queue's `minRunTime`."""
        self._has_come = turn.has_come
        self._disrupts: dict[Candidate, Counter[tuple[str, str]]] = {}
        self._disrupted: Counter[tuple[str, str]] = Counter()
        if ledger.disruption_budgets and self._tiers:
            # A budget's status may not know of these yet.
            going = [each for slot in self._taken for each in ledger.charges(slot)]
            going += [ledger.pods[uid].charge for uid in ledger.departing]
            self._disrupted = ledger.disruption_budgets.spent_on(going)

    def nomination(self, budget: Budget) -> Nomination | None:
        """Prefer reclaiming what was lent, at the lowest level that has lent it; else go on borrowing."""
        lenders = [each for each in self._account.lineage() if each.parent] if self._account else []
        for lender in [budget.within] if budget.within else lenders:
            if not (budget.within or self._taken or self._ledger.departing or self._has_lent(lender)):
                continue
            if nomination := self._search(replace(budget, within=lender)):
                reasons = {victim.reason for victim in nomination.victims}
                if budget.within or not reasons or _RECLAIM in reasons:
                    return nomination
        return None if budget.within else self._search(budget)

    @contextmanager
    def without_candidates(self) -> Iterator[None]:
        """The ledger without every job that it might displace, whatever would shield or spare them."""
        mine, queues = self._account, self._ledger.accounts.queues
        tiers = (e for e in self._tiers if not e or queues[e[0]] is mine or queues[e[0]].borrows)
        with self._removal.trial():
            for grant in (grant for tier in tiers for grant in self._ledger.tiers[tier].values()):
                self._removal.remove(Candidate(grant, None, True, ""))
            self._removal.flush()
            yield

    @property
    def met_shields(self) -> bool:
        return bool(self._shielded_until)

    def possible_at(self, budget: Budget) -> float | None:
        """After a search in vain: when enough jobs will have had their `minRunTime`, if that would help."""

        def succeeds_at(then: float) -> bool:
            self._has_come = lambda time: time <= then
            return self.nomination(budget) is not None

        times = sorted(self._shielded_until)
        if not succeeds_at(times[-1]):
            return None
        return times[bisect_left(times, True, hi=len(times) - 1, key=succeeds_at)]

    def _min_run_time(self, tier: Tier) -> int | None:
        queue = (
            self._ledger.accounts.terms.get(tier[0]) if tier and tier[2] is not Standing.UNQUEUED else None
        )
        return queue.times.min_run_time if queue else None

    def _is_shielded(self, grant: Grant, seconds: int) -> bool:
        if shielded := not self._has_come(until := grant.granted + seconds):
            self._shielded_until.add(until)
        return shielded

    def _has_lent(self, lender: Account) -> bool:
        rights = (self._right_to(tier, lender) for tier in self._tiers)
        return any(right and right[0] == _RECLAIM for right in rights)

    def _search(self, budget: Budget) -> Nomination | None:
        if not (candidates := self._in_rank(self._candidates(budget.within))):
            return None
        self.had_candidates = True
        self._ledger.work += 3 * len(candidates)
        if (self._taken or self._ledger.departing) and (placements := self._place(budget)):
            return Nomination(placements, ())  # What is already leaving is enough.
        is_fair = self._fair_in_turn(likely_needs(budget, self._pod_sets))
        # A queue may lose jobs only while it borrows. Checking that from the start finds the usual answer;
        # checking it last also finds the one where only a better-ranked job stands on a useful node.
        # So it is with disruption budgets.
        filters: list[Callable[[Candidate], bool]] = [is_fair]
        if self._ledger.disruption_budgets:
            filters = [lambda each: is_fair(each) and self._may_disrupt(each)]
        if self._ledger.disruption_budgets or any(
            each.reason not in (_FINISHED, _IN_QUEUE) for each in candidates
        ):
            filters.append(lambda each: self._may_disrupt(each, alone=True))
        for allowed in filters:
            with self._removal.trial():
                if not (placements := self._remove_until_fit(filter(allowed, candidates), budget)):
                    continue
                removed = list(self._removal.removed)
                near = self._removal.disturbing({node for each in placements for node in each.nodes if node})
            if budget.allows(placed_needs(self._pod_sets, placements)):
                # Nobody goes for quota, so the many jobs on other nodes need not be reprieved one by one.
                removed = [each for each in removed if each in near or not each.whole]
            with self._removal.trial():
                placements = self._reprieve(removed, near, placements, budget)
                if self._justified(placed_needs(self._pod_sets, placements)):
                    return Nomination(placements, self._victims())
        return None

    def _remove_until_fit(self, candidates: Iterator[Candidate], budget: Budget) -> Placements | None:
        """Remove the shortest run of candidates that is enough, found by growing steps and then halving."""
        drawn: list[Candidate] = []

        def remove_first(count: int) -> None:
            removal, removed = self._removal, len(self._removal.removed)
            for candidate in drawn[count:removed]:
                removal.restore(candidate)
            for candidate in drawn[removed:count]:
                removal.remove(candidate)
            # One at a time, since whether a candidate may be drawn depends on those before it.
            for candidate in islice(candidates, max(0, count - len(drawn))):
                drawn.append(candidate)
                removal.remove(candidate)

        too_few = 0
        while True:
            remove_first(too_few + 1 + too_few // 4)
            if len(drawn) == too_few:
                return None
            if placements := self._place(budget):
                break
            too_few = len(drawn)
        enough = len(drawn)
        while enough - too_few > 1:
            remove_first(middle := (enough + too_few) // 2)
            if found := self._place(budget):
                enough, placements = middle, found
            else:
                too_few = middle
        remove_first(enough)
        return placements

    def _reprieve(
        self, victims: list[Candidate], near: set[Candidate], placements: Placements, budget: Budget
    ) -> Placements:
        """Restore each victim that is not needed: first those out of the way, then by placing again."""
        needed = placed_needs(self._pod_sets, placements)
        for victim in victims:
            self._removal.remove(victim)

        def fits_as_placed() -> bool:
            return still_fits(self._ledger.snapshot(self._pod_sets), budget, self._pod_sets, placements)

        def fits_elsewhere() -> bool:
            nonlocal placements
            placements = (found := self._place(budget)) or placements
            return bool(found)

        going_whole: set[str] = set()
        for in_the_way, run in groupby(victims[::-1], near.__contains__):
            fits = fits_as_placed if in_the_way else lambda: budget.allows(needed)
            self._reprieve_while(fits, list(run), going_whole)
        going_whole.clear()
        for candidate in reversed(self._in_rank(self._removal.removed)):
            self._reprieve_while(fits_elsewhere, [candidate], going_whole)
        return placements

    def _reprieve_while(self, fits: Callable[[], bool], run: list[Candidate], going_whole: set[str]) -> None:
        """Restore each candidate in turn unless the job then no longer fits, trying all at once first."""
        if not (run := [each for each in run if each.grant.job not in going_whole]):
            return
        for candidate in run:
            self._removal.restore(candidate)
        self._removal.flush()
        if fits():
            return
        for candidate in run:
            self._removal.remove(candidate)
        if half := len(run) // 2:
            self._reprieve_while(fits, run[:half], going_whole)
            self._reprieve_while(fits, run[half:], going_whole)
        elif run[0].whole:
            going_whole.add(run[0].grant.job)

    def _justified(self, needed: Mapping[Item, int]) -> bool:
        """Whether every victim could be taken in turn without its queue's having stopped borrowing."""
        victims = self._in_rank(self._removal.removed)
        for victim in victims:
            self._removal.restore(victim)
        fair = True
        for victim in victims:
            with_its_job = not victim.whole and any(e.whole and e.grant is victim.grant for e in victims)
            fair &= (with_its_job or self._still_fair(victim, needed)) and self._may_disrupt(victim)
            self._removal.remove(victim)
        return fair

    def _may_disrupt(self, candidate: Candidate, alone: bool = False) -> bool:
        """Whether its disruption budgets let it go after the candidates that have been removed."""
        if not (budgets := self._ledger.disruption_budgets):
            return True
        if candidate not in self._disrupts:
            self._disrupts[candidate] = budgets.spent_on(self._removal.charges(candidate))
        if not (spent := self._disrupts[candidate]):
            return True
        if candidate.grant.standing is Standing.UNQUEUED:
            self._removal.flush()
            with self._ledger.without_kept_quota():
                if self._ledger.excess(candidate.grant):
                    return True  # No budget protects what its queue could not even have borrowed.
        before = sum((self._disrupts[each] for each in self._removal.removed if not alone), self._disrupted)
        for namespace, name in budgets.exceeded(spent, before):
            # Another tenant's names are not this one's to read.
            which = (
                f"PodDisruptionBudget {name}" if namespace == self._ask.namespace else "a PodDisruptionBudget"
            )
            self.forbidden = f"It cannot preempt enough, since {which} forbids that."
            return False
        return True

    def _candidates(self, lender: Account | None) -> Iterator[Candidate]:
        taken = {job for job, _ in self._taken}
        spared = self._ask.job, self._ask.replaces and self._ask.replaces.job
        for tier in self._tiers:
            if not (right := self._right_to(tier, lender)):
                continue
            reason, permits = right
            shield = self._min_run_time(tier)
            for job, grant in self._ledger.tiers[tier].items():
                if job in spared or not permits(grant):
                    continue
                if not grant.spare and job not in taken:
                    if grant.slots and not (shield and self._is_shielded(grant, shield)):
                        yield Candidate(grant, None, True, reason)
                    continue
                left = {serial for serial in grant.slots if (job, serial) not in self._taken}
                for replica in grant.spare:
                    if left.issuperset(replica):
                        left.difference_update(replica)
                        yield Candidate(grant, replica, False, reason)
                if left and not (shield and self._is_shielded(grant, shield)):
                    yield Candidate(grant, tuple(left), True, reason)

    def _right_to(self, tier: Tier, lender: Account | None) -> tuple[str, Callable[[Grant], bool]] | None:
        """The reason for which the queue's policies let the job displace a tier's jobs, and which ones."""
        ask, mine = self._ask, self._account
        if tier is None or not mine:
            return _FINISHED, lambda _: True
        theirs, queue = self._ledger.accounts.queues[tier[0]], self._ledger.accounts.terms[ask.queue]

        def by(*policies: Policy) -> Callable[[Grant], bool]:
            if all(outranks(ask, policy, tier[1], -math.inf) for policy in policies):
                return lambda _: True
            return lambda each: all(outranks(ask, policy, tier[1], each.queued) for policy in policies)

        if theirs is mine:
            return _IN_QUEUE, by(queue.within_queue)
        if not theirs.borrows:
            return None
        if tier[2] is Standing.UNQUEUED and (lender is mine or not mine.parent):
            return _RECLAIM, lambda _: True
        if theirs.root is not mine.root:
            return None
        reclaims = by(queue.reclaim)
        if lender:
            return None if lender in theirs.lineage() else (_RECLAIM, reclaims)
        if mine.fair:
            return _FAIR, lambda each: reclaims(each) and not self._is_protected(each)
        under = queue.while_borrowing_up_to is None or tier[1] <= queue.while_borrowing_up_to
        return (_WHILE_BORROWING, by(queue.reclaim, queue.while_borrowing)) if under else None

    def _is_protected(self, grant: Grant) -> bool:
        """Shares and priorities can disagree in a ring, so a job that keeps starting over is let run."""
        if (repeats := grant.attempt - _PROTECTED_FROM_ATTEMPT) < 0:
            return False
        seconds = min(_FIRST_PROTECTION * 2 ** min(repeats, 32), self._turn.rules.hold_after)
        return not self._turn.has_come(grant.granted + seconds)

    def _fair_in_turn(self, needed: Mapping[Item, int]) -> Callable[[Candidate], bool]:
        """`_still_fair` for candidates that go in turn. It need not look again while a queue owes much."""
        owed: dict[str, tuple[Item, int]] = {}
        """By queue: one quota that it has borrowed, and what may be taken of that in all until it has not."""
        taken: dict[Item, int] = {}

        def is_fair(candidate: Candidate) -> bool:
            if candidate.reason == _IN_QUEUE:
                return True
            grant, batches = candidate.grant, self._removal.batches(candidate)
            plain = candidate.reason in (_RECLAIM, _WHILE_BORROWING) and grant.standing is Standing.ADMITTED
            item, most = owed.get(grant.queue, (None, 0)) if plain else (None, 0)
            if not (item and taken[item] < most and amount_of(item, batches)):
                if not self._still_fair(candidate, needed):
                    return False
                if plain:
                    item, amount = max(self._owed(candidate, needed).items(), key=itemgetter(1))
                    owed[grant.queue] = item, taken.setdefault(item, 0) + amount
            for item in taken:
                taken[item] += amount_of(item, batches)
            return True

        return is_fair

    def _still_fair(self, candidate: Candidate, needed: Mapping[Item, int]) -> bool:
        if candidate.reason in (_FINISHED, _IN_QUEUE) or not (mine := self._account):
            return True
        if all(each <= 0 for each in self._owed(candidate, needed).values()):
            return False
        if candidate.reason != _FAIR:
            return True
        theirs = self._ledger.accounts.queues[candidate.grant.queue]
        with self._ledger.without_kept_quota():
            their_share = theirs.apart_from(mine)[-1].share()
        with mine.using(needed):
            return mine.apart_from(theirs)[-1].share() < their_share

    def _owed(self, candidate: Candidate, needed: Mapping[Item, int]) -> dict[Item, int]:
        """Of each quota that both jobs want, how much the candidate's side of the tree has borrowed."""
        assert self._account
        self._removal.flush()
        theirs, wanted = self._ledger.accounts.queues[candidate.grant.queue], {name for _, name in needed}
        batches, side = self._removal.batches(candidate), [theirs]
        items = [
            item for form, each, _ in batches for item, at in form.items if each[at] and item[1] in wanted
        ]
        if not (candidate.grant.standing is Standing.UNQUEUED and candidate.reason == _RECLAIM):
            items, side = (
                [item for item in items if item in self._account.quotas],
                theirs.apart_from(self._account),
            )
        # A queue has not borrowed what is only kept for one of its jobs.
        with self._ledger.without_kept_quota():
            return {item: -max(each.unborrowed(item) for each in side) for item in items}

    def _in_rank(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """The finished; spare replicas and what ran unasked; borrowers; the lowest priority; the latest."""
        bands: dict[tuple[bool, bool, bool, int], list[Candidate]] = {}
        for each in candidates:
            grant = each.grant
            own = grant.queue == self._ask.queue
            spare = not each.whole or grant.replica or (grant.standing is Standing.UNQUEUED and not own)
            bands.setdefault((not grant.finished, not spare, own, grant.priority), []).append(each)
        for (_, whole, _, _), band in bands.items():
            # Stable sorts by one value each, the weakest first, take far less time than one by a tuple.
            if not whole:
                band.sort(key=lambda each: 0 if each.whole else each.grant.spare.index(each.serials))
            band.sort(key=attrgetter("grant.job"))
            band.sort(key=attrgetter("grant.granted"), reverse=True)
        return [each for band in sorted(bands) for each in bands[band]]

    def _victims(self) -> tuple[Victim, ...]:
        victims: dict[str, Victim] = {}
        for each in self._in_rank(self._removal.removed):
            job = each.grant.job
            earlier = victims[job].serials if job in victims else ()
            serials = () if each.whole else earlier + (each.serials or ())
            victims[job] = Victim(job, each.grant.attempt, each.reason, serials)
        return tuple(victims.values())

    def _place(self, budget: Budget) -> Placements | None:
        self._removal.flush()
        return place(self._ledger.snapshot(self._pod_sets), budget, self._pod_sets)
