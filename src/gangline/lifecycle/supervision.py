"""When a gang loses its grant, or a pod its place, whatever kind of job it is."""

from collections.abc import Callable, Iterator
from itertools import starmap

from gangline.lifecycle import checks, node_faults, phases, stuck_pods, time_limits
from gangline.lifecycle.commands import (
    DEACTIVATED,
    Blame,
    Evict,
    NoteFailure,
    Release,
    Replace,
    Shrink,
    Step,
    split,
)
from gangline.lifecycle.gang import Gang, Slot
from gangline.lifecycle.placeholders import makes_placeholder
from gangline.lifecycle.pod_sets import Mutation, ResolvedPodSet, is_gated
from gangline.lifecycle.record import IDLE, Dispensable, Fault, Phase, Record
from gangline.lifecycle.slots import Assignment
from gangline.lifecycle.terms import Terms
from gangline.model.actions import Create, Effect, EmitEvent, RequeueAt, Update
from gangline.model.objects import Object
from gangline.model.pod_failures import any_failure
from gangline.model.quantities import largest
from gangline.model.resources import POD
from gangline.queues.api import CLUSTER_QUEUE
from gangline.scheduling import REPLACED, Placement

_AFTER_REFUSAL = (1, 30)
_AFTER_UNSCHEDULABLE = (1, 600)
_AFTER_TIMEOUT = (60, 3600)
_UNSCHEDULABLE_FOR = 30
_BEING_PROVISIONED = ("unbound immediate PersistentVolumeClaims", "waiting for ephemeral volume controller")


def supervise(gang: Gang, terms: Terms) -> tuple[Gang, list[Effect]]:
    """Comes before the kind's own step, which so sees a grant that still stands or none."""
    effects: list[Effect] = []

    def checked(gang: Gang, *tests: Callable[[Gang, Terms], Step]) -> Gang:
        for test in tests:
            if gang.record.quota:
                commands, more = split(test(gang, terms))
                effects.extend(more)
                gang = phases.after(gang, commands)
        return gang

    gang, clashes = checks.updated(phases.after(gang, checks.obey(gang, terms.checks)), terms.checks)
    gang = phases.after(gang, clashes)
    if gang.record.reserved:
        gang = checked(gang, preempted, _reserved_in_vain)
    elif gang.record.grant:
        gang = gang.with_record(phases.mutated(gang.record, dict(_mutations(gang))))
        gang = checked(gang, _first_failure, node_faults.notice, preempted, _stopped, _rejected, _over_quota)
        gang = checked(gang, _displaced, _unschedulable, _held_up)
        gang = checked(gang.with_record(_readiness(gang)), _late)
    lost = (
        Blame(pod, Fault.NODE_LOST, stuck_pods.account(gang, pod)) for pod in stuck_pods.on_dead_nodes(gang)
    )
    return phases.after(gang, lost), effects


def has_room(gang: Gang, slot: Slot) -> bool:
    key, scheduler = slot.spec.key, gang.job.world.scheduler
    placement = Placement(key, gang.record.assignments[key].choice, (slot.node,))
    return scheduler.has_room((gang.job.root, slot.serial or 0), slot.pod_set.demand, placement)


def _mutations(gang: Gang) -> Iterator[tuple[str, Mutation]]:
    """What the API server added to a pod, so that the next placement is made for the real thing."""
    unbound = [pod for pod in gang.pods if not (pod.spec.node_name and gang.record.started)]
    for key, pod_set in gang.pod_sets.items() if unbound else ():
        if pod_set.spec.exists:
            continue  # Its pods are read afresh each time.
        shape, digest = pod_set.demand.shape, pod_set.template_digest
        known = {each.key for each in shape.constraints.selector}
        if assignment := gang.record.assignments.get(key):
            known |= {*assignment.choice.labels, *assignment.choice.domain}
        for pod in unbound:
            ref = gang.slot_refs.get(pod.metadata.uid)
            current = (ref.template, ref.pod_set) == (digest, key) if ref else is_gated(pod)
            if not current or not pod_set.spec.pods.holds(pod.metadata):
                continue
            requests = largest((shape.requests, pod.requests))
            added = {name: value for name, value in pod.spec.node_selector.items() if name not in known}
            if requests != shape.requests or added:
                before = gang.record.mutations.get(key)
                kept = before.node_selector if before and before.template == digest else {}
                yield key, Mutation(digest, requests, {**kept, **added})
                break


def _first_failure(gang: Gang, terms: Terms) -> Step:
    """Of other controllers' pods. A kind judges those that Gangline makes."""
    if not gang.record.first_failure:
        slots = (slot for spec in gang.specs() if spec.external for slot in gang.slots(spec.key))
        failures = filter(None, (any_failure(slot.pod) for slot in slots if slot.pod and not slot.lost))
        if first := min(failures, key=lambda each: each.order, default=None):
            yield NoteFailure(str(first))


def preempted(gang: Gang, terms: Terms) -> Step:
    for victim, ask in gang.job.world.scheduler.preemptions(gang.job.root):
        by = f"for a job of priority {ask.priority}" + f" in ClusterQueue {ask.queue}" * bool(ask.queue)
        # Another tenant's names are not this one's to read.
        by += f". The room went to {ask.name}" * (ask.namespace == gang.job.meta.namespace)
        if victim.attempt != gang.record.tenure:
            continue
        idle = gang.record.grant and gang.record.grant.dispensable is Dispensable.IDLE
        if victim.reason == REPLACED:
            yield Evict(REPLACED, f"Its pods were stopped to make room for {ask.name}.")
        elif not victim.serials and idle and not gang.record.outcome:
            yield Evict(DEACTIVATED, "Its GPUs were idle, and another job needed the room.", IDLE)
        elif not victim.serials:
            yield Evict("Preempted", f"Preempted {by}.", victim.reason)
        elif taken := [slot for slot in gang.record.slots() if slot.serial in victim.serials]:
            yield Shrink(victim.serials)
            message = f"Gave up {len(taken)} of its pods {by}."
            yield EmitEvent(gang.job.resource, gang.job.meta, "Shrunk", message, str(victim.serials))


def _reserved_in_vain(gang: Gang, terms: Terms) -> Step:
    """Quota is kept only for the job as it was then, and not for long once nodes are all that it lacks."""
    record, quota, scheduler = gang.record, gang.record.reserved, gang.job.world.scheduler
    assert quota

    def is_reserved_for(key: str, pod_set: ResolvedPodSet) -> bool:
        given = quota.assignments.get(key, Assignment(pod_set.shape_digest))
        return (
            given.shape == pod_set.shape_digest
            and pod_set.spec.min_count <= len(given.slots) <= pod_set.spec.count
        )

    same = quota.assignments.keys() <= gang.pod_sets.keys() and all(
        starmap(is_reserved_for, gang.pod_sets.items())
    )
    queue = gang.job.world.get(CLUSTER_QUEUE, "", quota.queue, Object)
    is_open = queue and queue.spec(dict).get("stopPolicy", "None") == "None"
    if terms.blocked or not (is_open and same and terms.queue == quota.queue):
        yield Release()
    elif scheduler.overdrawn(gang.job.root):
        yield Evict(
            "QuotaExceeded", f"ClusterQueue {quota.queue} no longer has the quota that it had reserved."
        )
    elif (since := record.attempt.short_since) and record.wait and (refusal := record.wait.refusal):
        if gang.now < since + terms.ready_timeout:
            yield RequeueAt(since + terms.ready_timeout)
        elif not refusal.held:
            message = f"It passed its checks, and found no nodes within {terms.ready_timeout:g} s. {refusal}"
            yield Evict("NodesTimeout", message, back_off=_AFTER_TIMEOUT)


def _stopped(gang: Gang, terms: Terms) -> Step:
    if terms.drain:
        yield Evict(terms.drain.reason, terms.drain.message)
    else:
        yield from (
            *time_limits.out_of_time(gang),
            *time_limits.reserved(gang),
            *time_limits.dispensable(gang),
        )


def _rejected(gang: Gang, terms: Terms) -> Step:
    """A start that the API server will not let happen in full holds nothing."""
    for rejection in () if gang.record.started else gang.job.world.rejections:
        action = rejection.action
        creates = isinstance(action, Create) and not makes_placeholder(action)
        if creates or (isinstance(action, Update) and action.resource == POD):
            message = f"The API server refused a {action.resource.kind}: {rejection.message}"
            yield Evict("FailedCreate", message, back_off=_AFTER_REFUSAL)


def _over_quota(gang: Gang, terms: Terms) -> Step:
    """Room that passes a quota is not used: pods may be larger than placed, or two leaders have given it."""
    record, job, scheduler = gang.record, gang.job.root, gang.job.world.scheduler
    # A slot that no pod has used yet is the one to give way, whatever time its grant bears.
    unused = {
        slot.serial: slot
        for slot in gang.slots()
        if slot.serial and slot.has_room and not (slot.done or slot.spec.elsewhere)
        if (is_gated(slot.pod) if slot.pod else slot.serial >= record.attempt.seen_below)
    }
    past_quota = bool(unused) and scheduler.overdrawn(job, unused)
    if record.started and past_quota:
        yield Replace(list(unused.values()))
    elif record.grant and not record.started and (past_quota or scheduler.overdrawn(job)):
        message = f"Its pods, as they really are, pass the quota of ClusterQueue {record.grant.queue}."
        yield Evict("QuotaExceeded", message, back_off=_AFTER_REFUSAL)


def _displaced(gang: Gang, terms: Terms) -> Step:
    """Another pod may win a pinned place. Believe it only when kube-scheduler and the ledger agree."""
    grace, displaced = gang.job.world.settings.unschedulable_grace, []
    for slot in gang.slots():
        if not slot.pod or not slot.pod_set.pinned or (since := gang.unschedulable_since(slot.pod)) is None:
            continue
        if gang.now < since + grace:
            yield RequeueAt(since + grace)
        elif has_room(gang, slot):
            yield RequeueAt(gang.now + max(grace, 1))
        elif slot.spec.external and not slot.spec.serving:  # Deleting it alone would cost its job a retry.
            yield Evict("PlaceLost", f"Node {slot.node} no longer has room for pod {slot.name}.")
        else:
            displaced.append(slot)
    yield from [Replace(displaced)] if displaced else ()


def _unschedulable(gang: Gang, terms: Terms) -> Step:
    """kube-scheduler refuses a pod for something that Gangline does not model."""
    refused, why = [], ""
    for slot in gang.slots():
        if not (pod := slot.pod) or (since := gang.unschedulable_since(pod)) is None:
            continue
        # Another gang scheduler has a queue of its own, and a new volume takes its time.
        if not slot.pod_set.demand.shape.placed or any(each in pod.account() for each in _BEING_PROVISIONED):
            continue
        if gang.now < since + _UNSCHEDULABLE_FOR:
            yield RequeueAt(since + _UNSCHEDULABLE_FOR)
            continue
        why = f"kube-scheduler refused {pod.account()}."
        refused.append(slot)
        if gang.slot_refs[pod.metadata.uid].node:
            yield Blame(pod, Fault.UNSCHEDULABLE, f"On node {slot.node}, {why}")
    if refused and not gang.record.started:
        yield Evict("Unschedulable", f"For {_UNSCHEDULABLE_FOR} s, {why}", back_off=_AFTER_UNSCHEDULABLE)
    elif movable := [slot for slot in refused if slot.pod_set.pinned and not slot.spec.external]:
        yield Replace(movable, failed=True)


def _held_up(gang: Gang, terms: Terms) -> Step:
    """A gang that cannot be whole until someone removes an old pod waits for that with no room."""
    for pod, _ in gang.without_slots():
        if pod.metadata.terminating and gang.now < (stuck := stuck_pods.stuck_at(pod, gang.now)):
            yield RequeueAt(stuck)
    for pod in stuck_pods.holding_names(gang):
        if not stuck_pods.awaits_force(gang, pod) and not gang.record.outcome and _unready(gang):
            yield Evict("PodStuck", stuck_pods.account(gang, pod))


def _readiness(gang: Gang) -> Record:
    record = gang.record
    if not record.grant or (record.assignments and not gang.pod_sets):
        return record  # With no pod sets, its spec is wrong, and nothing can be said.
    if record.outcome or not (unready := _unready(gang)):
        return phases.all_ready(record)
    return phases.not_ready(record, any(slot.vacant for slot in unready), gang.now)


def _late(gang: Gang, terms: Terms) -> Step:
    record, now, short_since = gang.record, gang.now, gang.record.attempt.short_since
    starting = record.phase is Phase.STARTING
    since = record.grant.at if record.grant and starting else short_since
    awaited = () if since is None else (each for each in _unready(gang) if not each.spec.elsewhere)
    if since is None or not (unready := [each for each in awaited if starting or not each.spec.serving]):
        return
    vacant = next((slot for slot in unready if slot.vacant), None)
    if now >= since + terms.ready_timeout:
        late = vacant or unready[0]
        why = f"a pod of {late.spec.key} {'found no room' if vacant else 'was never made'}"
        state, why = "ready" if starting else "whole again", late.pod.account() if late.pod else why
        message = f"The gang was not {state} within {terms.ready_timeout:g} s: {why}."
        yield from node_faults.late(unready)
        yield Evict("PodsReadyTimeout", message, back_off=_AFTER_TIMEOUT)
        return
    yield RequeueAt(since + terms.ready_timeout)
    if vacant and starting and short_since is not None:
        # A gang that has not started yet is not worth waiting for half-placed.
        if now < (enough := short_since + gang.job.world.settings.unschedulable_grace) or not record.wait:
            yield RequeueAt(max(enough, now + 1))
        else:
            message = f"A pod of {vacant.spec.key} lost its place before the gang had started."
            yield Evict("PlaceLost", message)


def _unready(gang: Gang) -> list[Slot]:
    """The slots that keep the gang from being ready: in each set, those with a pod first."""
    unready = []
    for spec in gang.specs():
        slots = gang.slots(spec.key)
        if spec.awaited and sum(slot.up for slot in slots) < min(spec.min_count, len(slots)):
            unready += sorted((slot for slot in slots if not slot.up), key=lambda slot: slot.pod is None)
    return unready
