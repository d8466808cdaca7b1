"""Why a gang does not fit, as data."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from gangline.model.errors import some_of
from gangline.model.quantities import CPU, MEMORY, PODS, Amounts, is_gpu, quantity, times, total
from gangline.model.selectors import Labels, Selector, equal_to, untolerated
from gangline.scheduling._budget import Budget, may_hold, needs
from gangline.scheduling._charges import Item
from gangline.scheduling._demand import Choice, OwnDomain, PodSet
from gangline.scheduling._ledger import Ledger
from gangline.scheduling._nodes import Column, Mask
from gangline.scheduling._packing import Part
from gangline.scheduling._placement import allowed, lacks_own_domains, place, unplaced
from gangline.scheduling._quota import Policy
from gangline.scheduling._totals import Book
from gangline.scheduling._verdicts import Cause, NodeCount, QuotaLine, Refusal

_LONGEST_CLAUSE = 200
_MOST_CLAUSES = 3
_NEVER = "It would not fit even if nothing else ran."
GAVE_UP = "The search for a placement gave up, at the limit of the work that one job may cost."
_QUOTA_HELD = "The quota that it lacks is held for a job that is ahead."

_Lines = tuple[QuotaLine, ...]
_Choices = Sequence[Choice]
_Filter = tuple[Mask, str]
"""The nodes that pass a test, and what to say of one that does not."""
_PLURAL = {"is": "are", "has": "have", "fails": "fail", "lacks": "lack"}


def explain(ledger: Ledger, budget: Budget, pod_sets: Sequence[PodSet]) -> Refusal:
    for pod_set in pod_sets:
        if not budget.choices(pod_set):
            return _no_flavor(budget, pod_set)
    idle, empty = replace(budget, idle=True), ledger.cleared()
    if not _affordable(ledger, idle, pod_sets):
        return _short_of_quota(idle, _quota_lines(ledger, idle, pod_sets))
    quota, paid = _quota_lines(ledger, budget, pod_sets), _affordable(ledger, budget, pod_sets)
    if not place(empty, idle, pod_sets):
        refusal = _short_of_nodes(ledger, budget if paid else idle, pod_sets, quota)
        return replace(refusal, never=not empty.gave_up, notes=(GAVE_UP if empty.gave_up else _NEVER,))
    if paid:
        return _short_of_nodes(ledger, budget, pod_sets, quota)
    with ledger.without_kept_quota():
        notes = (_QUOTA_HELD,) if _affordable(ledger, budget, pod_sets) else _lent(budget, quota)
    return replace(_short_of_quota(budget, quota), notes=notes)


def hopeless_later(ledger: Ledger, budget: Budget, gangs: Sequence[Sequence[PodSet]]) -> Refusal | None:
    """Why a job should not begin: one of the gangs that it needs later could never start."""
    for pod_sets in gangs:
        # What its affinity seeks may be pods of the job that do not exist yet.
        pod_sets = unplaced(pod_sets) if any(e.shape.pod_info.affinity for e in pod_sets) else pod_sets
        if not place(ledger.cleared(), replace(budget, idle=True), pod_sets):
            if (refusal := explain(ledger, budget, pod_sets)).never:
                names = some_of([each.name for each in pod_sets], _MOST_CLAUSES)
                return replace(
                    refusal, message=f"A later step ({names}) could never start. {refusal.message}"
                )
    return None


def diagnose(ledger: Ledger, budget: Budget, pod_sets: Sequence[PodSet]) -> Refusal:
    """The cause that `explain` would give, without its words, for a gang that fits an empty cluster."""
    if not _affordable(ledger, budget, pod_sets):
        return in_brief(_short_of_quota(budget, _quota_lines(ledger, budget, pod_sets)))
    if refusal := _short_of_domains(ledger, budget, pod_sets, ()):
        return in_brief(refusal)
    if (pod_set := _unfit(ledger, budget, pod_sets)) is None:
        return Refusal(_joint_cause(pod_sets), "")
    if pod_set.topology:
        return in_brief(_short_of_nodes(ledger, budget, pod_sets, ()))
    return Refusal(Cause.NODES, "", pod_set.name)


def in_brief(refusal: Refusal) -> Refusal:
    return Refusal(refusal.cause, "", refusal.subject, refusal.never)


def _affordable(ledger: Ledger, budget: Budget, pod_sets: Sequence[PodSet]) -> bool:
    """Quota in a flavor that the job rules out is of no use to it."""
    if not budget.queue:
        return True
    if place(ledger.snapshot(pod_sets), budget, unplaced(pod_sets)) is None:
        return False
    return not any(_cannot_pay(budget, each, _usable(ledger, budget, each)) for each in pod_sets)


def _cannot_pay(budget: Budget, pod_set: PodSet, choices: _Choices) -> bool:
    return not any(budget.allows(needs(pod_set, each)) for each in choices)


def _usable(ledger: Ledger, budget: Budget, pod_set: PodSet) -> _Choices:
    """Without the flavors none of whose nodes it may use. One that has no nodes may yet get some."""
    if len(choices := budget.choices(pod_set)) < 2:
        return choices
    table, shape = ledger.table, pod_set.shape
    suitable = table.matching(shape.constraints.selector)
    alternatives = [each for each in (shape.constraints.any_of, shape.constraints.hard) if each]
    for selectors in alternatives:
        suitable = suitable & table.matching_any(selectors)
    for name in filter(is_gpu, shape.requests):
        suitable = suitable & (table.allocatable.get(name, table.zeros()) > 0)

    def is_usable(labels: Labels) -> bool:
        if (nodes := table.matching(equal_to(labels))).any():
            return bool((nodes & suitable).any())
        return all(any(may_hold(each, labels) for each in selectors) for selectors in alternatives)

    usable = [each for each in choices if is_usable(each.labels)]
    return usable or choices


def _unfit(ledger: Ledger, budget: Budget, pod_sets: Sequence[PodSet]) -> PodSet | None:
    """Of a gang that does not fit, the first set that would not fit by itself."""
    if len(pod_sets) == 1:
        return pod_sets[0]
    alone = (each for each in pod_sets if not _has_affinity_within(ledger, each, pod_sets))
    return next((each for each in alone if not place(ledger.snapshot([each]), budget, [each])), None)


def _joint_cause(pod_sets: Sequence[PodSet]) -> Cause:
    return Cause.TOPOLOGY if any(each.group and each.topology for each in pod_sets) else Cause.NODES


def _no_flavor(budget: Budget, pod_set: PodSet) -> Refusal:
    if uncovered := budget.uncovered(pod_set):
        problem = f"asks for {' and '.join(uncovered)}, for which ClusterQueue {budget.queue} has no quota"
    elif replace(budget, closed_flavors=frozenset()).choices(pod_set):
        problem = (
            "each flavor that it could use has an admission check, which only a job that starts can pass"
        )
    else:
        problem = f"its node selector or tolerations rule out every flavor of ClusterQueue {budget.queue}"
    return Refusal(Cause.NO_FLAVOR, f"{pod_set.name}: {problem}.", problem, never=True)


def _quota_lines(ledger: Ledger, budget: Budget, pod_sets: Sequence[PodSet]) -> _Lines:
    """For each flavor that the job could use: what is short there, or else its main resource."""
    if not budget.queue:
        return ()
    needed, binding, idle = Counter[Item](), set[str](), replace(budget, idle=True)
    for pod_set in pod_sets:
        usable = _usable(ledger, budget, pod_set)
        usable = [each for each in usable if idle.allows(needs(pod_set, each))] or usable
        needed.update({item: value for each in usable for item, value in needs(pod_set, each).items()})
        if _cannot_pay(budget, pod_set, usable):
            binding.update(flavor for each in usable for flavor in each.flavors.values())
    lines = []
    for flavor in dict.fromkeys(flavor for flavor, _ in needed if flavor in binding or not binding):
        own = {resource: value for (name, resource), value in needed.items() if name == flavor}
        short = [name for name in own if own[name] > budget.available((flavor, name), budget.idle)]
        for name in sorted(short, key=lambda each: not is_gpu(each)) or [_main(own)]:
            free, most = (max(0, budget.available((flavor, name), idle)) for idle in (False, True))
            figures = quantity(name, own[name]), quantity(name, free), quantity(name, most)
            lines.append(QuotaLine(flavor, name, *figures, short=bool(short)))
    return tuple(sorted(lines, key=lambda each: (not each.short, not is_gpu(each.resource))))


def _short_of_quota(budget: Budget, lines: _Lines) -> Refusal:
    short = [each for each in lines if each.short] or lines
    subject = ",".join(dict.fromkeys(each.flavor for each in short))
    clauses = [
        f"{each.needed} {each.resource} of flavor {each.flavor}, "
        + (f"which allows at most {each.most}" if budget.idle else f"which has {each.free} left")
        for each in short
    ]
    cause, has = (Cause.OVER_QUOTA, "has") if budget.idle else (Cause.QUOTA, "has free")
    message = (
        f"Needs more quota than ClusterQueue {budget.queue} {has}: {some_of(clauses, _MOST_CLAUSES, '; ')}."
    )
    message += " A job of a protected priority class may not borrow." * bool(budget.within)
    return Refusal(cause, message, subject, budget.idle, quota=lines)


def _lent(budget: Budget, lines: _Lines) -> tuple[str, ...]:
    """A queue that uses little of its own quota may still have none left."""
    account, terms = budget.accounts.queues[budget.queue], budget.accounts.terms[budget.queue]
    for item in ((each.flavor, each.resource) for each in lines if each.short):
        if (lent := account.unborrowed(item) - max(0, account.available(item))) > 0:
            borrowed, own = quantity(item[1], lent), quantity(item[1], account.total[item])
            kept = ", and keep them, since its reclaimWithinCohort is Never" * (terms.reclaim is Policy.NEVER)
            return (f"Other queues have borrowed {borrowed} of its own {own} {item[1]}{kept}.",)
    return ()


def _short_of_domains(
    ledger: Ledger, budget: Budget, pod_sets: Sequence[PodSet], quota: _Lines
) -> Refusal | None:
    if sum(isinstance(each.topology, OwnDomain) for each in pod_sets) < 2:
        return None
    shortage = lacks_own_domains(ledger.snapshot(pod_sets), budget, pod_sets)
    names = some_of([each.name for each in pod_sets if each.topology], _MOST_CLAUSES)
    return Refusal(Cause.TOPOLOGY, f"The pod sets ({names}) {shortage}.", quota=quota) if shortage else None


def _short_of_nodes(ledger: Ledger, budget: Budget, pod_sets: Sequence[PodSet], quota: _Lines) -> Refusal:
    if refusal := _short_of_domains(ledger, budget, pod_sets, quota):
        return refusal
    if (pod_set := _unfit(ledger, budget, pod_sets)) is None:
        return _not_together(ledger, budget, pod_sets, quota)
    choices = budget.choices(pod_set)
    paid = [each for each in choices if budget.allows(needs(pod_set, each))] or choices
    table, shape = ledger.table, pod_set.shape
    alternatives = list(range(len(shape.constraints.hard))) if not pod_set.choice else []
    masks = [allowed(table, pod_set, replace(each, alternative=n)) for each in paid for n in alternatives]
    masks = masks or [allowed(table, pod_set, each) for each in paid]
    fit = max(len(ledger.snapshot([pod_set]).fill(Part(shape, pod_set.count, mask))) for mask in masks)
    counts, scarce = _node_counts(ledger, pod_set, choices, paid)
    shown = (name for name in dict.fromkeys((_main(shape.requests), scarce)) if name != PODS)
    each_pod = " and ".join(f"{quantity(name, shape.requests[name])} {name}" for name in shown)
    wanted = f"{pod_set.name}: needs {pod_set.count} pod{'s' * (pod_set.count != 1)}"
    wanted += f" of {each_pod}" if each_pod else ""
    cause, outcome = Cause.NODES, f"{fit} fit{'s' * (fit == 1)}"
    if fit == pod_set.count and pod_set.topology:
        cause, outcome = Cause.TOPOLOGY, f"they fit, but not within one {pod_set.topology.label}"
    elif keys := [each.term.topology_key for each in shape.pod_info.spread]:
        outcome += f" with its spread over {' and '.join(keys)}"
    message = f"{wanted}; {outcome}." + " The cluster has no nodes." * (not table.nodes)
    return Refusal(cause, message, pod_set.name, quota=quota, nodes=tuple(counts))


def _node_counts(
    ledger: Ledger, pod_set: PodSet, choices: _Choices, paid: _Choices
) -> tuple[list[NodeCount], str]:
    """Each node counted once, under the first test that it fails, and the resource that most nodes lack."""
    table, requests = ledger.table, pod_set.shape.requests
    counts, left = [], table.everywhere

    def count_failing(passing: Mask, clause: str) -> int:
        nonlocal left
        if failing := int(np.count_nonzero(left & ~passing)):
            verb, rest = (clause[:_LONGEST_CLAUSE] + "…" * (len(clause) > _LONGEST_CLAUSE)).split(" ", 1)
            counts.append(NodeCount(failing, f"{verb if failing == 1 else _PLURAL[verb]} {rest}"))
        left = left & passing
        return failing

    for node_filter in _filters(ledger, pod_set, choices, paid):
        count_failing(*node_filter)
    free, kept = ledger.snapshot([pod_set]).free, ledger.cleared(Book.KEPT).free
    lacking, unheld, main = Counter[str](), table.everywhere, _main(requests)
    for name in sorted(requests, key=lambda each: each != main):
        now = free.get(name, table.zeros())
        unused = np.maximum(now + table.allocatable[name] - kept[name], 0) if name in kept else now
        lacking[name] = count_failing(table.allocatable.get(name, table.zeros()) > 0, f"has no {name}")
        amount = _at_most(name, unused[left & (unused < requests[name])])
        lacking[name] += count_failing(unused >= requests[name], f"has {amount} free")
        unheld = unheld & (now >= requests[name])
    count_failing(unheld, "is held for a job that is ahead")
    count_failing(~table.everywhere, "has room")
    return counts, max(lacking, key=lacking.__getitem__)


def _at_most(resource: str, amounts: Column) -> str:
    if not (most := int(amounts.max(initial=0))):
        return f"no {resource}"
    return f"{'only' if amounts.min() == most else 'at most'} {quantity(resource, most)} {resource}"


def _not_together(ledger: Ledger, budget: Budget, pod_sets: Sequence[PodSet], quota: _Lines) -> Refusal:
    snapshot = ledger.snapshot(pod_sets)
    placed, usable = [each for each in pod_sets if each.shape.placed], ~snapshot.table.everywhere
    for each in placed:
        for choice in budget.choices(each):
            usable |= allowed(snapshot.table, each, choice)
    names = some_of([each.name for each in pod_sets], 8)
    message = f"The pod sets ({names}) do not fit on the nodes together."
    for name, needed in total(times(each.shape.requests, each.count) for each in placed).items():
        free = int(np.maximum(snapshot.free.get(name, snapshot.table.zeros())[usable], 0).sum(dtype=float))
        if free < needed:
            sums = f"{quantity(name, needed)} {name} in all, and the nodes have {quantity(name, free)} free"
            message = f"The pod sets ({names}) need {sums}."
            if is_gpu(name):
                break
    if shortage := snapshot.lacks_domains([Part(each.shape, each.count, usable) for each in placed]):
        message = f"The pod sets ({names}) {shortage}."
    return Refusal(_joint_cause(pod_sets), message, quota=quota)


def _filters(ledger: Ledger, pod_set: PodSet, choices: _Choices, paid: _Choices) -> Iterator[_Filter]:
    table, constraints = ledger.table, pod_set.shape.constraints

    def either(selectors: Sequence[Selector], what: str) -> Iterator[_Filter]:
        if len(selectors) == 1:
            yield from ((table.meeting(each), f"fails {each}") for each in selectors[0])
        else:
            yield table.matching_any(selectors), f"fails {what}"

    def of_flavors(some: _Choices) -> list[Selector]:
        return list(dict.fromkeys(equal_to(each.labels) + equal_to(each.domain) for each in some))

    yield from either([constraints.selector], "")
    if constraints.any_of is not None:
        yield from either(constraints.any_of, "the required node affinity")
    if hard := constraints.alternatives(choices[0]):
        yield from either(hard, "every alternative of the label rule")
    yield from either(of_flavors(choices), "every flavor's labels")
    yield table.matching_any(of_flavors(paid)), "is of a flavor with no quota left"
    yield table.ready, "is not ready"
    yield table.open, "is cordoned"
    yield table.trusted, "is quarantined"
    tolerations = constraints.tolerations + tuple(each for choice in paid for each in choice.tolerations)
    codes, groups = table.taints()
    for code, group in enumerate(groups):
        if taints := [each for each in untolerated(group, tolerations) if each.forbids]:
            yield codes != code, f"has the taint {taints[0]}"
    if pod_set.topology and pod_set.topology.required:
        yield table.labelled(pod_set.topology.label), f"lacks {pod_set.topology.label}"
    for what, mask in ledger.inter_pod.obstacles(table, pod_set.shape.pod_info):
        yield mask, f"is ruled out by {what}"


def _has_affinity_within(ledger: Ledger, pod_set: PodSet, pod_sets: Sequence[PodSet]) -> bool:
    terms = pod_set.shape.pod_info.affinity
    others = (each.shape.pod_info for each in pod_sets if each is not pod_set)
    return bool(terms) and any(ledger.inter_pod.selects(terms, other) for other in others)


def _main(requests: Amounts) -> str:
    """The resource by which people would size the pod."""
    return min(requests, key=lambda name: (not is_gpu(name), name == PODS, name == MEMORY, name == CPU, name))
