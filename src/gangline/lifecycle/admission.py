"""Asking the scheduler for what a gang lacks, and storing its answer."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from gangline.lifecycle.gang import Gang
from gangline.lifecycle.placeholders import lacks_nodes, stand_ins
from gangline.lifecycle.record import Assignment, StoredNomination, Wait
from gangline.lifecycle.shapes import ResolvedPodSet
from gangline.lifecycle.terms import Terms
from gangline.lifecycle.upkeep import vacancies
from gangline.model.actions import RequeueAt
from gangline.model.names import digest
from gangline.model.quantities import PODS
from gangline.scheduling import Ask, Cause, Choice, Nomination, Offer, PodSet, Purpose, Refusal

NO_AUTOSCALER = "With --node-autoscaler, the controller would ask for more nodes."
_GIVEN_UP_AFTER = 60
"""Seconds past its grace period after which a pod that will not go no longer holds up the next attempt."""


def admit(gang: Gang, terms: Terms) -> tuple[Ask | None, list[RequeueAt]]:
    """Take the scheduler's answer if it is to what the gang still asks, and return what it then asks."""
    record, job = gang.record, gang.job
    wakes = list(_delays(gang))
    ask = None if wakes else _ask(gang, terms)
    verdict = (
        job.world.scheduler.verdict(job.root) if ask and job.world.scheduler.asked(job.root) == ask else None
    )
    if record.claim and (not ask or record.claim.ask != digest(ask) or isinstance(verdict, Offer | Refusal)):
        record.claim = None
    match verdict:
        case Offer():
            _accept(gang, terms, verdict)
            return _ask(gang, terms), wakes
        case Nomination() if ask:
            record.claim = StoredNomination(digest(ask), verdict)
            _say(gang, Wait(Cause.VICTIMS, "Room has been claimed, and the pods that are in it are leaving."))
        case Refusal() if ask:
            _say(gang, _refused(gang, ask, verdict))
        case _ if gang.paused:
            _say(gang, gang.paused[-1] if gang.paused[-1].reason else None)
        case _ if record.outcome or (record.granted is not None and not ask):
            _say(gang, None)
        case _ if terms.hold and not ask:
            _say(gang, terms.hold)
        case _ if wakes and record.wait and record.wait.hopeless:
            # What stopped it is gone, but it will get no answer from the scheduler yet.
            _say(
                gang, Wait("Requeuing", "It joins the line once its old pods are gone and any pause is over.")
            )
    return ask, wakes


def _refused(gang: Gang, ask: Ask, refusal: Refusal) -> Wait:
    hint, asks_for_nodes = "", bool(stand_ins(gang.job, ask, refusal))
    if asks_for_nodes:
        hint = "It waits for new nodes."
    elif lacks_nodes(refusal) and not gang.job.world.settings.pause_image:
        hint = NO_AUTOSCALER
    hopeless = refusal.never and ask.purpose is Purpose.START and not asks_for_nodes
    return Wait(refusal.cause, f"{_shortfall(ask)}{refusal} {hint}".rstrip(), 0, hopeless, refusal, hint)


def _say(gang: Gang, wait: Wait | None) -> None:
    """Store why the job waits, unless only the figures have changed."""
    old, setback = gang.record.wait, gang.record.setback
    if wait and old and wait.refusal and wait.refusal.same_cause(old.refusal) and wait.hint == old.hint:
        if gang.record.granted is None or wait.message.partition(".")[0] == old.message.partition(".")[0]:
            return
    if wait and setback and gang.record.granted is None and setback.message not in wait.message:
        wait = replace(wait, message=f"{wait.message} Before that: {setback.message}")
    if not (wait and old and replace(old, at=0) == wait):
        gang.record.wait = wait and replace(wait, at=gang.now)


def _shortfall(ask: Ask) -> str:
    if ask.purpose is Purpose.START:
        return ""
    count = sum(each.count for each in ask.pod_sets)
    kind = "replacement" if ask.purpose is Purpose.REPAIR else "more"
    return f"{count} {kind} {'pod waits' if count == 1 else 'pods wait'}. "


def _delays(gang: Gang) -> Iterator[RequeueAt]:
    """The times before which a job without a grant does not ask: its back-off, and its old pods' going."""
    record = gang.record
    if record.granted is not None:
        return
    times = [record.setback.retry_at] if record.setback else []
    for pod in gang.leftovers():
        deadline = pod.metadata.deletion_timestamp
        times.append((deadline.timestamp() if deadline else gang.now) + _GIVEN_UP_AFTER)
    if (latest := max(times, default=0)) > gang.now:
        yield RequeueAt(latest)


def _ask(gang: Gang, terms: Terms) -> Ask | None:
    record, meta = gang.record, gang.job.meta
    ask = partial(Ask, meta.uid, meta.namespace, serial=record.serial, name=meta.name)
    if record.granted is None:
        if gang.paused or terms.hold or record.outcome:
            return None
        sets = tuple(
            replace(need.pod_set, count=need.role.least) for need in gang.needs.values() if need.role.least
        )
        return ask(sets, terms.queue, terms.priority, meta.created)
    purpose, since = Purpose.REPAIR, meta.created
    sets = tuple(filter(None, (_lacking(gang, need, purpose) for need in gang.needs.values())))
    if not sets:
        purpose, since = Purpose.GROW, record.growing or gang.now
        sets = tuple(filter(None, (_lacking(gang, need, purpose) for need in gang.needs.values())))
        sets = () if terms.hold else sets
        record.growing = since if sets else None
    return ask(sets, record.queue, record.priority, since, purpose) if sets else None


def _lacking(gang: Gang, need: ResolvedPodSet, purpose: Purpose) -> PodSet | None:
    role, allotment = need.role, gang.record.sets.get(need.role.name, Assignment())
    if role.name in gang.sated:
        return None
    vacant = sum(slot.vacant for slot in allotment.slots)
    filled = len(allotment.slots) - vacant
    if purpose is Purpose.REPAIR:
        # Only what the job has held is owed to it first; a larger or changed job takes its turn.
        count = (
            min(vacant, role.least - filled, allotment.most - filled) if _no_larger(need, allotment) else 0
        )
    else:
        count = role.count - filled
    if count <= 0:
        return None
    step = role.hosts if role.minimum is not None and purpose is Purpose.GROW else 0
    return replace(need.pod_set, count=count, step=step, choice=_binding(need, allotment))


def _no_larger(need: ResolvedPodSet, allotment: Assignment) -> bool:
    learnt = need.shape != need.template
    return learnt or all(
        value <= allotment.requests.get(name, 0) for name, value in need.pod_set.shape.requests.items()
    )


def _binding(need: ResolvedPodSet, allotment: Assignment) -> Choice | None:
    """The choice that new pods must share with those that the set has."""
    flavors = allotment.choice.flavors
    placed = any(slot.node is not None for slot in allotment.slots)
    covered = not flavors or need.pod_set.shape.requests.keys() - {PODS} <= flavors.keys()
    alternative = allotment.choice.alternative
    known = alternative is None or alternative < len(need.pod_set.shape.constraints.hard)
    return allotment.choice if placed and covered and known else None


def _accept(gang: Gang, terms: Terms, offer: Offer) -> None:
    record = gang.record
    if record.granted is None:
        terms.begin_attempt(record, gang.job)
    record.wait = record.growing = None
    for placement in offer.placements:
        need = gang.needs[placement.pod_set]
        shape, role = need.pod_set.shape, need.role
        allotment = record.sets.setdefault(role.name, Assignment(hosts=role.hosts, minimum=role.minimum))
        allotment.shape, allotment.requests, allotment.persona = need.shape, shape.requests, shape.pod_info
        allotment.choice = placement.choice
        # A pod that waits at the gate is let in only if it was made from the template that was placed.
        current = {each.serial for each in gang.tickets.values() if each.template == need.template}
        for slot, node in zip(vacancies(allotment, len(placement.nodes)), placement.nodes, strict=True):
            slot.node = node
            slot.serial = slot.serial if slot.serial in current else record.serial
            record.serial += 1
        allotment.most = max(allotment.most, sum(not slot.vacant for slot in allotment.slots))
