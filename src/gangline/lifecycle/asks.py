"""What a gang lacks, in the scheduler's terms."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from gangline.lifecycle import node_faults
from gangline.lifecycle.commands import (
    Command,
    StopGrowing,
    applies,
)
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.pod_sets import ResolvedPodSet
from gangline.lifecycle.provisioning import asks_for_nodes, booked_since
from gangline.lifecycle.record import Record, StoredGrant
from gangline.lifecycle.slots import Assignment
from gangline.lifecycle.terms import Terms
from gangline.model.quantities import PODS, gpu_count
from gangline.scheduling import Ask, Choice, PodSet, Purpose, Shape


def ask_of(gang: Gang, record: Record, terms: Terms, commands: Sequence[Command]) -> Ask | None:
    ask = _plain_ask(gang, record, terms, commands)
    return ask and node_faults.keeping_away(ask, gang)


def _plain_ask(gang: Gang, record: Record, terms: Terms, commands: Sequence[Command]) -> Ask | None:
    meta, grant = gang.job.meta, record.grant
    may_borrow = not (grant.protected if grant else terms.protected)
    ask = partial(
        Ask,
        meta.uid,
        meta.namespace,
        serial=record.serial,
        name=meta.name,
        user=record.user,
        may_borrow=may_borrow,
    )
    if terms.checks.are_outdated(record):
        return None
    if not grant:
        least = (replace(each.demand, count=each.spec.min_count) for each in gang.pod_sets.values())
        sets = tuple(each for each in least if each.count)
        limit = terms.limits.holds_for
        start = ask(sets, terms.queue, terms.priority, gang.queued, limit=limit, replaces=terms.replaces)
        if record.reserved:
            return _for_nodes(gang, record.reserved, terms, start)
        start = _in_full(gang, terms, start) if terms.checks.of_queue else start
        return replace(start, later=later) if (later := _later_gangs(gang)) else start
    growing = [each for each in gang.pod_sets.values() if not applies(commands, StopGrowing, each.spec.child)]
    for purpose in [Purpose.REPAIR] if terms.blocked else [Purpose.REPAIR, Purpose.GROW]:
        if sets := tuple(filter(None, (_lacking(gang, each, grant, purpose) for each in growing))):
            repairs = purpose is Purpose.REPAIR  # What it has held, it may have again.
            keeps_age = repairs or any(gang.pod_sets[each.name].spec.keeps_age for each in sets)
            since = gang.queued if keeps_age else record.attempt.growing_since or gang.now
            more = ask(sets, grant.queue, grant.priority, since, purpose, may_borrow=may_borrow or repairs)
            return replace(more, closed_flavors=terms.checks.closed_flavors(record))
    return None


def _in_full(gang: Gang, terms: Terms, start: Ask) -> Ask:
    """Nodes are asked for only at a start, so there an elastic job asks for all that its quota could hold."""
    whole = replace(
        start, pod_sets=tuple(each.demand for each in gang.pod_sets.values() if each.demand.count)
    )
    if whole == start or not asks_for_nodes(gang, terms.checks):
        return start
    return whole if gang.job.world.scheduler.affordable(whole, idle=True) else start


def _for_nodes(gang: Gang, quota: StoredGrant, terms: Terms, start: Ask) -> Ask | None:
    """Nodes that have been made for the job are owed to it, as a repair is."""
    sets = (
        replace(gang.pod_sets[key].demand, count=len(each.slots)) for key, each in quota.assignments.items()
    )
    ask = replace(
        start, pod_sets=tuple(sets), paid={key: each.choice for key, each in quota.assignments.items()}
    )
    if since := booked_since(gang, terms.checks):
        # Large pods go first, since a small one fits on a node that was made for a large one.
        largest = max((gpu_count(each.shape.requests) for each in ask.pod_sets), default=0)
        return replace(ask, purpose=Purpose.REPAIR, priority=largest, since=since, preempts=False)
    return None if terms.checks.wait(gang.record) else ask


def _later_gangs(gang: Gang) -> tuple[tuple[PodSet, ...], ...]:
    def in_stage(pod_set: ResolvedPodSet) -> PodSet:
        spec, shape = pod_set.spec, pod_set.demand.shape
        # Where nodes can be added, only quota can rule a stage out.
        placed = shape.placed and not gang.job.world.settings.pause_image
        return replace(pod_set.demand, count=spec.later or spec.count, shape=replace(shape, placed=placed))

    stages: dict[tuple[str | None, str], list[PodSet]] = {}
    for each in (each for each in gang.pod_sets.values() if each.spec.later):
        stages.setdefault((each.spec.child, each.spec.stage), []).append(in_stage(each))
    for each in (each for each in gang.pod_sets.values() if each.spec.later or each.spec.count):
        for stage in stages.keys() & {(each.spec.child, name) for name in each.spec.stays_for}:
            stages[stage].append(in_stage(each))
    return tuple(map(tuple, stages.values()))


def _lacking(gang: Gang, pod_set: ResolvedPodSet, grant: StoredGrant, purpose: Purpose) -> PodSet | None:
    assignment = grant.assignments.get(pod_set.spec.key, Assignment())
    spec, filled, step = pod_set.spec, assignment.filled, 0
    if purpose is Purpose.REPAIR:
        # Only what the job has held is owed to it first; a larger or changed job takes its turn.
        lost = min(len(assignment.slots), spec.min_count, assignment.most) - filled
        lacking = lost if lost > 0 and _no_larger(pod_set, assignment) else 0
    elif filled < spec.min_count:
        lacking = spec.min_count - filled  # A minimum starts whole, in a running job too.
    else:
        lacking, step = spec.count - filled, spec.hosts
    if lacking <= 0:
        return None
    # New pods share the set's flavors: its other pods', or those that a deleted queue can no longer name.
    chosen = assignment.with_room or (grant.queue and gang.job.world.scheduler.inactive(grant.queue))
    choice = assignment.choice if chosen and _still_suits(assignment.choice, pod_set.demand.shape) else None
    return replace(pod_set.demand, count=lacking, step=step, choice=choice)


def _no_larger(pod_set: ResolvedPodSet, assignment: Assignment) -> bool:
    requests, granted = pod_set.demand.shape.requests, assignment.requests
    return bool(pod_set.mutation) or all(value <= granted.get(name, 0) for name, value in requests.items())


def _still_suits(choice: Choice, shape: Shape) -> bool:
    covered = not choice.flavors or shape.requests.keys() - {PODS} <= choice.flavors.keys()
    return covered and (choice.alternative is None or choice.alternative < len(shape.constraints.hard))
