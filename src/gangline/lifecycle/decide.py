"""One job's whole decision, as a pure function of what is observed."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle import adoption
from gangline.lifecycle import workload as mirror
from gangline.lifecycle.admission import admit
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.placeholders import keep_placeholders
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.lifecycle.podgroups import GroupPolicy, keep_group
from gangline.lifecycle.record import RECORD_ANNOTATION, VERSION, Record, SlotRef, Wait
from gangline.lifecycle.shapes import ResolvedPodSet, need_of
from gangline.lifecycle.supervision import supervise
from gangline.lifecycle.terms import Terms, drain_of, terms_of
from gangline.lifecycle.upkeep import clear, mend, tend
from gangline.lifecycle.world import World
from gangline.model.actions import Create, Effect, EmitEvent, Update
from gangline.model.errors import INVALID, Invalid
from gangline.model.objects import Object
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.queues.api import QUEUE_LABEL, WORKLOAD
from gangline.scheduling import Ask, Nomination

MAX_PODS = 10_000
MAX_ROLES = 128

_ATTEMPTS_REMEMBERED = 8


class Decision(Struct, frozen=True):
    grant: Create | Update | None = None
    """The write that stores the job's record. Nothing else is done unless it succeeds."""
    effects: Sequence[Effect] = ()
    ask: Ask | None = None
    claim: Nomination | None = None
    record: Record | None = None


def decide(kind: Kind, stored: Object, world: World) -> Decision:
    policy = kind.pod_group(stored) if world.settings.gang_scheduler else None
    job = Job(kind.resource, stored, stored.metadata.uid, world, policy.name if policy else "")
    decision = _decide(kind, job, policy)
    return (
        replace(decision, effects=[*decision.effects, *kind.finalize(job)])
        if job.meta.terminating
        else decision
    )


def _decide(kind: Kind, job: Job, policy: GroupPolicy | None) -> Decision:
    stored = job.object
    workload = job.child(WORKLOAD, mirror.workload_name(kind.resource, job.meta))
    before = Record.of(workload.metadata) if workload else None
    if (
        not before
        and not job.meta.terminating
        and (resume := _resume(kind, job, kueues=workload is not None))
    ):
        return Decision(effects=[resume])
    record = (workload and Record.of(workload.metadata)) or _first_record(job)  # A copy, to be changed.
    try:
        needs = _needs(kind.roles(job), job, record)
        terms = terms_of(job, needs.values(), kind.priority(stored), workload, record)
        if not (record.attempt or record.adopting or job.meta.terminating) and (
            not before or _was_invalid(before)
        ):
            adoption.adopt(job, record, needs, terms, _kueues_admission(job), kind.has_started(stored))
        if labelling := adoption.label_adopted(job, record, needs) if record.adopting else []:
            return Decision(
                mirror.store(job, workload, before, record, needs, terms), labelling, record=record
            )
        record.adopting = {}
        adoption.refuse_strangers(job, needs)
    except Invalid as error:
        return _invalid(kind, job, workload, before, record, error)
    gang = Gang(job, record, needs)

    # 1. Does the grant still stand?
    effects = list(supervise(gang, terms))
    # 2. What does the kind make of its pods?
    effects += kind.step(job, gang)
    if job.meta.terminating:
        gang.release()
    # 3. One pod for each slot, and none without.
    mend(gang)
    effects += keep_group(gang, policy) if policy else ()
    effects += [*tend(gang), *clear(gang)]
    # 4. What is still lacking? Room that is granted here is used by the next decision, once it is stored.
    ask, wakes = admit(gang, terms)
    effects += [*wakes, *keep_placeholders(job, ask, record.wait.refusal if record.wait else None)]
    if not workload and (job.meta.terminating or record.encode() == _first_record(job).encode()):
        return Decision(None, effects, ask)  # Its first answer is moments away, and saves a write.
    _account(before, record, gang.now)
    grant = mirror.store(job, workload, before, record, needs, terms)
    effects += _publish(job, workload, before, record, stored=grant is None)
    return Decision(grant, effects, ask, record.claim.claim if record.claim else None, record)


def _invalid(
    kind: Kind, job: Job, workload: Object | None, before: Record | None, record: Record, error: Invalid
) -> Decision:
    """A wrong spec changes no pod, but is no shield either: the job can still be preempted or parked."""
    gang = Gang(job, record, {})
    terms = Terms(job.world.settings.ready_timeout, record.local_queue, drain=drain_of(job, workload, record))
    effects = [*supervise(gang, terms), *clear(gang, everything=True), *keep_placeholders(job, None, None)]
    effects += kind.reject(job, error)
    record.claim = None
    if not record.outcome and not (record.wait and record.wait.message == str(error)):
        record.wait = Wait(INVALID, str(error), job.world.now, hopeless=True)
    if job.meta.terminating:
        return Decision(None, effects)
    _account(before, record, gang.now)
    grant = mirror.store(job, workload, before, record, {}, terms)
    return Decision(
        grant, [*effects, *_publish(job, workload, before, record, stored=grant is None)], record=record
    )


def _account(before: Record | None, record: Record, now: float) -> None:
    if before and (past := before.ending(record, now)):
        record.history = [*record.history, past][-_ATTEMPTS_REMEMBERED:]
    elif before and before.granted is not None and before.held() != record.held():
        record.spent, record.spent_at = before.spent_by(now), now


def _was_invalid(record: Record) -> bool:
    return record.wait is not None and record.wait.reason == INVALID


def _kueues_admission(job: Job) -> adoption.Admission | None:
    theirs = (each for each in job.owned(WORKLOAD) if RECORD_ANNOTATION not in each.metadata.annotations)
    return next(filter(None, map(adoption.admission_of, theirs)), None)


def _publish(
    job: Job, workload: Object | None, before: Record | None, record: Record, stored: bool
) -> Iterator[Effect]:
    if workload and stored:
        yield from mirror.reflect(workload, record, job.world.now)
    if (wait := record.wait) and (
        not before or not before.wait or before.wait.reason != wait.reason or not _alike(wait, before.wait)
    ):
        occasion = f"{record.attempt} {wait.refusal.subject if wait.refusal else wait.message}"
        yield EmitEvent(job.resource, job.meta, wait.reason, wait.message, occasion, wait.hopeless)


def _alike(wait: Wait, other: Wait) -> bool:
    return wait.refusal.same_cause(other.refusal) if wait.refusal else wait.message == other.message


def _first_record(job: Job) -> Record:
    """A new record. If an earlier one was deleted, its pods' names and attempt are not used again."""
    tickets = list(filter(None, (SlotRef.of(pod.metadata) for pod in job.world.under(POD, job.root, Pod))))
    attempt, serial = (
        max((t.attempt for t in tickets), default=0),
        max((t.serial for t in tickets), default=0),
    )
    return Record(VERSION, attempt, serial + 1)


def _needs(roles: Sequence[PodSetSpec], job: Job, record: Record) -> Mapping[str, ResolvedPodSet]:
    if len(roles) > MAX_ROLES:
        raise Invalid("spec", f"has {len(roles)} pod sets, and the limit is {MAX_ROLES}")
    if (pods := sum(role.count for role in roles)) > MAX_PODS:
        largest = max(roles, key=lambda role: role.count)
        raise Invalid(
            largest.path.removesuffix(".template"),
            f"the job asks for {pods:,} pods, and the limit is {MAX_PODS:,}",
        )
    return {role.name: need_of(role, job, record.learnt.get(role.name)) for role in roles}


def _resume(kind: Kind, job: Job, kueues: bool) -> Update | None:
    """Kueue's users create a queued job suspended, and expect the queue to lift that, as Kueue would have."""
    if (
        not kind.suspend_field
        or QUEUE_LABEL not in job.meta.labels
        or not (kueues or job.meta.generation == 1)
    ):
        return None
    value: object = job.object.spec(dict)
    for key in kind.suspend_field:
        value = value.get(key) if isinstance(value, dict) else None
    return Update(job.resource, job.meta, {"spec": kind.suspending(False)}) if value is True else None
