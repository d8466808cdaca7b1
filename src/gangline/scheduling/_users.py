"""What each user holds of a queue, and what follows from that where the queue has rules for its users."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager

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
    """Grants, offers and nominations. They are summed only for the users of queues that have rules."""

    def __init__(self) -> None:
        self.past = PastUse()
        self._charges: dict[_Party, dict[Hashable, Collection[Charge]]] = {}
        self._sums: dict[_Party, Amounts] = {}

    def put(self, job: Ask | Grant, holder: Hashable, charges: Collection[Charge]) -> None:
        for party in (job.queue, job.user, False), (job.queue, job.namespace, True):
            held = self._charges.setdefault(party, {})
            if held.pop(holder, None) or charges:
                self._sums.pop(party, None)
            if charges:
                held[holder] = charges
            elif not held:
                del self._charges[party]

    @contextmanager
    def without(self, grant: Grant) -> Iterator[None]:
        self.put(grant, grant.job, ())
        try:
            yield
        finally:
            self.put(grant, grant.job, grant.slots.values())

    def of(self, ask: Ask) -> Amounts:
        """What its user holds in its queue."""
        return self._held((ask.queue, ask.user, False))

    def _held(self, party: _Party) -> Amounts:
        if party not in self._charges:
            return {}
        if party not in self._sums:
            charges = (each for some in self._charges[party].values() for each in some)
            self._sums[party] = for_quota(total(times(each.requests, each.count) for each in charges))
        return self._sums[party]

    def turn_key(self, rules: UserRules | None, ask: Ask, key: TurnKey) -> TurnKey:
        """Its key in line, with its user's share after the priority."""
        parties = _parties(rules, ask)
        return self._with_shares(key, {each: self._held(each) for each in parties}) if parties else key

    def in_fair_order(self, rules: UserRules, line: Iterable[tuple[TurnKey, Ask]]) -> list[Ask]:
        """The order in which they would start if none ended."""
        held: dict[_Party, Amounts] = {}
        keyed = []
        for key, ask in line:
            before = {each: held[each] if each in held else self._held(each) for each in _parties(rules, ask)}
            keyed.append((self._with_shares(key, before), ask))
            held |= {party: total((each, _size(ask.pod_sets))) for party, each in before.items()}
        return [ask for _, ask in sorted(keyed)]

    def _with_shares(self, key: TurnKey, held: Mapping[_Party, Amounts]) -> TurnKey:
        shares: list[float] = []
        for (queue, name, is_namespace), now in held.items():
            past = (self.past.of_namespaces if is_namespace else self.past.of_users).get((queue, name), {})
            gpus = sum(value for resource, value in past.items() if is_gpu(resource))
            shares += gpu_count(now) + gpus, now.get(CPU, 0) + past.get(CPU, 0)
        return *key[:2], *shares, *key[2:]

    def left_to(self, rules: UserRules | None, ask: Ask) -> Amounts:
        """How much more its user may take, of the resources that are limited. A repair takes nothing more."""
        if not rules or not rules.max_resources or ask.purpose is Purpose.REPAIR or ask.paid is not None:
            return {}
        held = self.of(ask)
        return {name: max(0, most - held.get(name, 0)) for name, most in rules.max_resources.items()}

    def refusal(self, rules: UserRules | None, ask: Ask) -> Refusal | None:
        if not rules or not (left := self.left_to(rules, ask)):
            return None
        needed = _size(ask.least)
        short = [name for name in left if needed.get(name, 0) > left[name]]
        if not (name := max(short, key=lambda each: needed[each] > rules.max_resources[each], default=None)):
            return None
        most, never = rules.max_resources[name], needed[name] > rules.max_resources[name]
        limit = f"ClusterQueue {ask.queue} lets one user hold {quantity(name, most)} {name}"
        holds = "" if never else f", and {_called(ask)} holds {quantity(name, self.of(ask)[name])}"
        return Refusal(
            Cause.USER_LIMIT, f"{limit}. This job needs {quantity(name, needed[name])}{holds}.", name, never
        )


def past_max_waiting(rules: UserRules, line: Iterable[Ask]) -> Iterator[Ask]:
    counts = Counter[str]()
    for ask in (each for each in line if each.purpose is Purpose.START and each.paid is None):
        counts[ask.user] += 1
        if rules.max_waiting is not None and counts[ask.user] > rules.max_waiting:
            yield ask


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


def _size(pod_sets: Iterable[PodSet]) -> Amounts:
    return for_quota(total(times(each.shape.requests, each.count) for each in pod_sets))


def _called(ask: Ask) -> str:
    return ask.user or "the unnamed user"
