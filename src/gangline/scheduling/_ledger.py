"""Who holds what. Held room is the union of unreleased slots and pods that have not ended."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from msgspec.structs import replace

from gangline.scheduling._changes import Change, Granted, PodChanged, Shared
from gangline.scheduling._charges import (
    ActivePod,
    Charge,
    Grant,
    Item,
    Offered,
    PodBatch,
    Reservation,
    SlotKey,
    Tier,
    batches_of,
)
from gangline.scheduling._demand import Ask
from gangline.scheduling._disruptions import DisruptionBudgets
from gangline.scheduling._packing import Ranking
from gangline.scheduling._quota import Account, Accounts, PastUse, Queues, UserRules
from gangline.scheduling._totals import Book, Totals, put_or_pop
from gangline.scheduling._users import Holdings


class Ledger(Totals):
    def __init__(self, always_fair: bool, ranking: Ranking, on_change: Callable[[Change], None]) -> None:
        super().__init__(ranking, on_change)
        self.queues = Queues()
        self.grants: dict[str, Grant] = {}
        self.tiers: dict[Tier, dict[str, Grant]] = {}
        self.pods: dict[str, ActivePod] = {}
        self.departing: dict[str, float | None] = {}
        """Pods that are on their way out, with the time at which the scheduler first saw that."""
        self.endings: list[tuple[float, str]] = []
        """When each grant that has a time limit is over, and its job, in order."""
        self.offers: dict[str, Offered] = {}
        self.reservations: Sequence[Reservation] = ()
        self.holdings = Holdings()
        self.disruption_budgets = DisruptionBudgets()
        self._always_fair = always_fair
        self._cohorts: dict[str, str] = {}
        """Each queue's cohort, as its jobs' grants have it."""
        self._pods_in: dict[SlotKey, tuple[str, ...]] = {}
        self._counted: dict[SlotKey, list[Charge]] = {}
        self._batches: dict[str, tuple[PodBatch, ...]] = {}

    # What is there.

    def set_queues(self, config: Queues) -> None:
        self.queues = config
        self._cohorts = {queue: cohort for queue, cohort in self._cohorts.items() if self.in_queue(queue)}
        self.accounts = Accounts(config, self._always_fair, self._cohorts)
        self.accounts.remember(self.holdings.past)
        for name, account in self.accounts.queues.items():
            for item, used in self.in_queue(name).items():
                account.use(item, used)
        self._on_change(Shared.QUEUES)

    def set_past_use(self, past: PastUse) -> None:
        if past != self.holdings.past:
            self.holdings.remember(past)
            self.accounts.remember(past)
            self._on_change(Shared.ORDER)

    def set_reservations(self, reservations: Sequence[Reservation]) -> None:
        self.reservations = reservations
        self._on_change(Shared.ROOM)

    def set_offer(self, ask: Ask, offered: Offered | None) -> list[Charge]:
        """Returns the charges that it replaces."""
        old, charges = self.offers.get(ask.job, Offered([])).charges, offered.charges if offered else []
        put_or_pop(self.offers, ask.job, offered)
        self.count(old, -1)
        self.count(charges, 1)
        self.holdings.put(ask, (ask.job, Offered), charges)
        return old

    def set_pod(self, uid: str, pod: ActivePod | None) -> None:
        if (old := self.pods.get(uid)) == pod:
            return
        if old:
            del self.pods[uid]
            self._enter(uid, old, -1)
        if pod:
            self.pods[uid] = pod
            self._enter(uid, pod, 1)
        self._recount({each.slot for each in (old, pod) if each and each.slot})
        self._note_departure(uid)

    def set_grant(self, job: str, grant: Grant | None) -> None:
        if (old := self.grants.get(job)) == grant:
            return
        before, after = old.slots if old else {}, grant.slots if grant else {}
        changed = {(job, serial) for serial in {*before, *after} if before.get(serial) != after.get(serial)}
        if old:
            self.holdings.put(old, job, ())
            del self.tiers[old.tier][job]
            if not self.tiers[old.tier]:
                del self.tiers[old.tier]
        put_or_pop(self.grants, job, grant)
        if old and old.ends_by is not None:
            del self.endings[bisect_left(self.endings, (old.ends_by, job))]
        if grant and grant.ends_by is not None:
            insort(self.endings, (grant.ends_by, job))
        self._batches.pop(job, None)
        self._recount(changed)
        if old and grant and old.ends_by != grant.ends_by:
            self._on_change(Shared.ROOM)
        if grant:
            self.batches(job, None)  # Now, or one preemption would have to do it for thousands of jobs.
            self.holdings.put(grant, job, grant.slots.values())
            self.tiers.setdefault(grant.tier, {})[job] = grant
            self._on_change(Granted(grant.tier))
            if self._cohorts.get(grant.queue, "") != grant.cohort:
                self._cohorts[grant.queue] = grant.cohort
                if grant.queue not in self.accounts.terms:
                    self.set_queues(self.queues)
        for slot in changed:
            for uid in self._pods_in.get(slot, ()):
                self._note_departure(uid)

    def date_departures(self, now: float) -> None:
        self.departing.update({uid: now for uid, since in self.departing.items() if since is None})

    # What follows from it.

    def user_rules(self, queue: str) -> UserRules | None:
        return terms.users if (terms := self.accounts.terms.get(queue)) else None

    def ends_by(self, ask: Ask, now: float) -> float | None:
        """When the job would have given back what it got now."""
        if ask.paid is None and (grant := self.grants.get(ask.job)):
            return grant.ends_by
        return None if ask.limit is None else now + ask.limit

    def excess(self, grant: Grant) -> set[tuple[Account, Item]]:
        """The quotas that the grant draws on and that are exceeded."""
        if self.accounts.fault(grant.queue):
            return set()
        account = self.accounts.queues[grant.queue]
        items = {item for slot in grant.slots.values() for item, value in slot.items() if value}
        return {(overdrawn, item) for item in items for overdrawn in account.overdrawn(item)}

    def charges(self, slot: SlotKey) -> list[Charge]:
        """What a slot and the pods in it hold together."""
        return self._counted.get(slot, [])

    def batches(self, job: str, serials: Iterable[int] | None) -> tuple[PodBatch, ...]:
        """What some of a job's slots hold, or all of them, in the form that `suppose` takes."""
        if serials is not None:
            return batches_of(each for serial in serials for each in self._counted[job, serial])
        if (batches := self._batches.get(job)) is None:
            batches = self._batches[job] = self.batches(job, self.grants[job].slots)
        return batches

    # The ledger with something left out.

    def without_slots(self, slots: Iterable[SlotKey]) -> AbstractContextManager[None]:
        return self.without([charge for slot in slots for charge in self.charges(slot)])

    @contextmanager
    def without_pods(self, departing: Iterable[str]) -> Iterator[None]:
        pods = [self.pods[uid] for uid in departing]
        managed, unmanaged = [p.charge for p in pods if p.slot], [p.charge for p in pods if not p.slot]
        with self.without(managed), self.without(unmanaged, Book.UNMANAGED):
            yield

    # Bookkeeping.

    def _recount(self, slots: set[SlotKey]) -> None:
        changes = [(slot, self.charges(slot), self._union(slot)) for slot in slots]
        # Charges that are equal stay as they were, since a PodInfo is counted by its identity.
        if not (changes := [(slot, old, new) for slot, old, new in changes if old != new]):
            return
        self.count([each for _, old, _ in changes for each in old], -1)
        self.count([each for _, _, new in changes for each in new], 1)
        for slot, old, new in changes:
            put_or_pop(self._counted, slot, new or None)
            if len(new) < len(old) or not all(_taken(each) in map(_taken, new) for each in old):
                self._on_change(Shared.ROOM)
            for charge in (*old, *new):
                self._on_change(PodChanged(charge.pod_info, managed=True))
            if [(e.node, e.likeness()) for e in old] != [(e.node, e.likeness()) for e in new]:
                self._batches.pop(slot[0], None)

    def _union(self, slot: SlotKey) -> list[Charge]:
        job, serial = slot
        granted = self.grants[job].slots.get(serial) if job in self.grants else None
        pods = [self.pods[uid].charge for uid in self._pods_in.get(slot, ())]
        if granted is None:
            return pods
        if granted.queue:  # Its job may have begun before its namespace had a queue.
            pods = [
                each if each.queue else replace(each, queue=granted.queue, flavors=granted.flavors)
                for each in pods
            ]
        # A pod counts as it really is. Until it has a node, its slot keeps one for it.
        if pods and all(pod.pod_info.namespace == granted.pod_info.namespace for pod in pods):
            return pods if any(pod.node for pod in pods) else [*pods, replace(granted, queue="")]
        return [*pods, granted]

    def _enter(self, uid: str, pod: ActivePod, sign: int) -> None:
        if pod.slot:
            put_or_pop(self._pods_in, pod.slot, tuple({uid} ^ set(self._pods_in.get(pod.slot, ()))) or None)
            return
        if pod.placeholder:
            put_or_pop(self.placeholders, uid, pod if sign > 0 else None)
        else:
            self.count([pod.charge], sign, Book.UNMANAGED)
        self._on_change(PodChanged(pod.charge.pod_info, managed=False) if sign > 0 else Shared.ROOM)

    def _note_departure(self, uid: str) -> None:
        departing = (pod := self.pods.get(uid)) is not None and pod.terminating and not pod.placeholder
        if pod and pod.slot:
            job, serial = pod.slot
            departing = job not in self.grants or serial not in self.grants[job].slots
        if not departing:
            self.departing.pop(uid, None)
        elif uid not in self.departing:
            self.departing[uid] = None
            self._on_change(Shared.ROOM)  # It may spare a victim.


def _taken(charge: Charge) -> tuple[object, ...]:
    """All by which a charge can stand in another pod's way, but for its labels."""
    return charge.node, charge.requests, charge.pod_info.ports, charge.pod_info.anti_affinity
