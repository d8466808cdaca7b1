"""What each user holds of a queue, and what follows from that where the queue has rules for its users."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter, itemgetter

from gangline.model.quantities import CPU, Amounts, for_quota, gpu_count, is_gpu, quantity, times, total
from gangline.scheduling._charges import Charge, Grant
from gangline.scheduling._demand import Ask, PodSet, Purpose
from gangline.scheduling._quota import PastUse, UserRules
from gangline.scheduling._verdicts import Cause, Refusal

TurnKey = tuple[object, ...]
"""The lowest goes first."""
_Party = tuple[str, str, bool]
"""A queue, a name, and whether that is a namespace's and not a user's."""


class Holdings:
    """The sum of each user's and each namespace's grants, offers and nominations."""

    def __init__(self) -> None:
        self.past = PastUse()
        self._of_holders: dict[Hashable, Amounts] = {}
        self._sums: dict[_Party, Amounts] = {}
        self._shares: dict[_Party, tuple[float, float]] = {}

    def remember(self, past: PastUse) -> None:
        self.past, self._shares = past, {}

    def put(self, job: Ask | Grant, holder: Hashable, charges: Collection[Charge]) -> None:
        """Set what a grant, offer or nomination holds. Empty it first if its job changes queue or user."""
        change = times(self._of_holders.pop(holder, {}), -1)
        if charges:
            runs = groupby(charges, attrgetter("requests"))
            sums = (times(requests, sum(each.count for each in run)) for requests, run in runs)
            held = self._of_holders[holder] = for_quota(total(sums))
            change = total((change, held))
        for party in ((job.queue, job.user, False), (job.queue, job.namespace, True)) if change else ():
            self._shares.pop(party, None)
            if any((held := total((self._sums.pop(party, {}), change))).values()):
                self._sums[party] = held

    @contextmanager
    def without(self, grant: Grant) -> Iterator[None]:
        self.put(grant, grant.job, ())
        try:
            yield
        finally:
            self.put(grant, grant.job, grant.slots.values())

    def of(self, ask: Ask) -> Amounts:
        """What its user holds in its queue."""
        return self._sums.get((ask.queue, ask.user, False), {})

    def turn_key(self, rules: UserRules | None, ask: Ask, key: TurnKey) -> TurnKey:
        """Its key in line, with its user's share after the priority."""
        if not (parties := _parties(rules, ask)):
            return key
        return *key[:2], *(part for each in parties for part in self._share(each)), *key[2:]

    def in_fair_order(self, rules: UserRules, line: Iterable[tuple[TurnKey, Ask, Amounts]]) -> list[Ask]:
        """The order in which they would start if none ended. Each comes with its key and its size."""
        shares: dict[_Party, tuple[float, float]] = {}
        keyed = []
        for key, ask, size in line:
            before = key[:2]
            for party in _parties(rules, ask):
                gpus, cpu = shares.get(party) or self._share(party)
                before, shares[party] = (*before, gpus, cpu), (gpus + gpu_count(size), cpu + size.get(CPU, 0))
            keyed.append((before + key[2:], ask))
        return [ask for _, ask in sorted(keyed, key=itemgetter(0))]

    def _share(self, party: _Party) -> tuple[float, float]:
        """The GPUs, and then the CPU, that it holds and has held."""
        if party not in self._shares:
            (queue, name, is_namespace), now = party, self._sums.get(party, {})
            past = (self.past.of_namespaces if is_namespace else self.past.of_users).get((queue, name), {})
            gpus = sum(value for resource, value in past.items() if is_gpu(resource))
            self._shares[party] = gpu_count(now) + gpus, now.get(CPU, 0) + past.get(CPU, 0)
        return self._shares[party]

    def left_to(self, rules: UserRules | None, ask: Ask) -> Amounts:
        """How much more its user may take, of the resources that are limited. A repair takes nothing more."""
        if not rules or not rules.max_resources or ask.purpose is Purpose.REPAIR or ask.paid is not None:
            return {}
        held = self.of(ask)
        return {name: max(0, most - held.get(name, 0)) for name, most in rules.max_resources.items()}

    def refusal(self, rules: UserRules | None, ask: Ask, needed: Amounts) -> Refusal | None:
        if not rules or not (left := self.left_to(rules, ask)):
            return None
        short = [name for name in left if needed.get(name, 0) > left[name]]
        if not (name := max(short, key=lambda each: needed[each] > rules.max_resources[each], default=None)):
            return None
        most, never = rules.max_resources[name], needed[name] > rules.max_resources[name]
        limit = f"ClusterQueue {ask.queue} lets one user hold {quantity(name, most)} {name}"
        holds = "" if never else f", and {_called(ask)} holds {quantity(name, self.of(ask)[name])}"
        return Refusal(
            Cause.USER_LIMIT, f"{limit}. This job needs {quantity(name, needed[name])}{holds}.", name, never
        )


def aside(rules: UserRules, ask: Ask) -> Refusal:
    limit = f"ClusterQueue {ask.queue} lets one user have {rules.max_waiting} in line"
    return Refusal(
        Cause.USER_LIMIT, f"It waits aside, behind other jobs of {_called(ask)}: {limit}.", "maxWaiting"
    )


def _parties(rules: UserRules | None, ask: Ask) -> list[_Party]:
    """Those whose share orders the job."""
    if not rules:
        return []
    namespace, user = (ask.queue, ask.namespace, True), (ask.queue, ask.user, False)
    return [namespace] * rules.fair_between_namespaces + [user] * rules.fair


def size_of(pod_sets: Iterable[PodSet]) -> Amounts:
    """What they take of a quota, in any flavor."""
    return for_quota(total(times(each.shape.requests, each.count) for each in pod_sets))


def _called(ask: Ask) -> str:
    return ask.user or "the unnamed user"
