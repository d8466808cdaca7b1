"""One object's whole decision, as a pure function of what is observed."""

import contextlib
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle import adoption, charging, phases, start_gate, workload
from gangline.lifecycle.admission import admit
from gangline.lifecycle.checks import Checks
from gangline.lifecycle.commands import Command, Release, split
from gangline.lifecycle.demand import require_classes, resolve
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind, Kind, PodlessKind
from gangline.lifecycle.placeholders import sync_placeholders
from gangline.lifecycle.pod_sets import ResolvedPodSet
from gangline.lifecycle.podgroups import sync_pod_group
from gangline.lifecycle.predecessors import BESIDES, await_predecessors
from gangline.lifecycle.provisioning import provision
from gangline.lifecycle.record import Record, UnreadableRecord, Wait
from gangline.lifecycle.slots import SlotRef
from gangline.lifecycle.supervision import supervise
from gangline.lifecycle.sync import delete_pods, sync_pods, sync_slots
from gangline.lifecycle.terms import Terms, drain_of, on_present_terms, priority_kept, terms_of
from gangline.lifecycle.world import World
from gangline.model.actions import ConfirmAbsent, Create, DryRun, Effect, EmitEvent, Update
from gangline.model.errors import INVALID, Invalid
from gangline.model.keys import remarks_on_stored
from gangline.model.objects import Object, at
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.queues.api import QUEUE_LABEL, WORKLOAD
from gangline.queues.policy import USER
from gangline.queues.workloads import workload_name
from gangline.scheduling import Ask, Cause, Nomination

_MOST_STEPS = 32
_LONGEST_NAME = 256
_NAMESPACE_GOING = Wait("NamespaceTerminating", "Its namespace is being deleted.", hopeless=True)


class Decision(Struct, frozen=True):
    store: Create | Update | None = None
    """The write that stores the job's record. Nothing else is done unless it succeeds."""
    effects: Sequence[Effect] = ()
    record: Record | None = None
    ask: Ask | None = None
    dry_runs: Sequence[DryRun] = ()
    """What the API server must accept before the record is stored."""
    error: Exception | None = None
    """A fault of Gangline's own, which has become this job's refusal."""

    @property
    def nomination(self) -> Nomination | None:
        nominated = self.record.asking.nominated if self.record else None
        return nominated.nomination if nominated else None


def decide(kind: Kind, stored: Object, world: World) -> Decision:
    job, decision = Job.of(kind.resource, stored, world), Decision()
    if isinstance(kind, PodlessKind) or not world.shares_grant(stored):  # Or its owner's decision runs it.
        try:
            if isinstance(kind, JobKind):
                decision = _decide_job(kind, job)
            elif isinstance(kind, PodlessKind) and not job.meta.terminating:
                decision = Decision(effects=list(kind.reconcile(job)))
        except Invalid as error:
            decision = _reject(kind, job, INVALID, error)
        except Exception as error:
            problem = Invalid("", f"Gangline failed while deciding this job: {error!r:.300}")
            decision = replace(_reject(kind, job, Cause.ERROR, problem), error=error)
    if job.meta.terminating:
        decision = replace(decision, effects=[*decision.effects, *kind.finalize(job)])
    if job.namespace_terminating:  # It would refuse them.
        effects = [each for each in decision.effects if not isinstance(each, Create | EmitEvent | DryRun)]
        store = None if isinstance(decision.store, Create) else decision.store
        decision = replace(decision, store=store, effects=effects)
    return decision


def _decide_job(kind: JobKind, job: Job) -> Decision:
    policy = kind.pod_group(job.object) if job.world.settings.gang_scheduler else None
    job = replace(job, pod_group=policy.name) if policy else job
    stored, before, gang = _read(job)
    if stored and stored.metadata.terminating and not job.meta.terminating:
        return Decision()  # Either the job is about to go too, or it begins afresh once this has.
    if not before and (resume := _resume(kind, job, was_kueues=stored is not None)):
        return Decision(effects=[resume])

    # 1. Which pods does the job need, and on what terms does it queue?
    gang = replace(gang, pod_sets=_pod_sets(kind, job, gang.record))
    terms = terms_of(gang, kind, stored)
    gang, wait = await_predecessors(gang)
    if wait and not terms.drain:
        besides = BESIDES + terms.blocked.message if terms.blocked else ""
        terms = replace(terms, blocked=replace(wait, message=wait.message + besides))
    gang, labelling = adoption.adopt(gang, terms, before, kind.has_started(job))
    if not labelling:
        gang, labelling = charging.charge_pod(charging.charge_job(gang), terms)
    if labelling:
        return Decision(workload.store(gang, terms, stored, before), labelling, gang.record)
    gang = gang.with_record(phases.remarked(gang.record, _remarks(job), start_gate.is_closed(job)))
    # 2. Does the grant still stand?
    gang, effects = supervise(gang, terms)
    specified = gang.pod_sets
    # 3. What does the kind make of its pods?
    gang, commands, more = _settled_step(kind, gang)
    effects += more
    if job.meta.terminating or job.namespace_terminating:
        commands.append(Release(None if job.meta.terminating else _NAMESPACE_GOING))
        gang = phases.after(gang, commands[-1:])
    # 4. One pod for each slot, and none without.
    gang = sync_slots(gang, commands)
    annotations, step = sync_pod_group(gang, policy) if policy else ({}, iter(()))
    asked, more = split(step)
    commands, effects = commands + asked, effects + more
    gang, more = sync_pods(gang, commands, annotations)
    effects += [*more, *delete_pods(gang, commands, specified)]
    # 5. What does it still lack? Room that is granted here is used by the next decision, once it is stored.
    admission = admit(gang, replace(terms, replaces=kind.replaces(job)), commands)
    gang = replace(gang, record=on_present_terms(job, admission.record, terms), pod_sets=specified)
    effects += [*admission.effects, *sync_placeholders(job, admission.ask, gang.record.wait)]
    answers, more = split(provision(gang, terms.checks, stored))
    commands, effects = commands + answers, effects + more
    if not stored and (job.meta.terminating or gang.record == _first_record(job)):
        return Decision(None, effects, ask=admission.ask)  # Its first answer is moments away: save a write.
    store = workload.store(gang, terms, stored, before)
    effects += workload.publish(gang, terms, None if store else stored, before, commands)
    return Decision(store, effects, gang.record, admission.ask, admission.dry_runs)


def _pod_sets(kind: JobKind, job: Job, record: Record) -> Mapping[str, ResolvedPodSet]:
    def work_out() -> Mapping[str, ResolvedPodSet]:
        return resolve(kind.pod_sets(job), job, record.mutations)

    if kind.has_steady_pod_sets:
        metadata = replace(job.meta, resource_version="")
        pod_sets = job.world.memoized((kind, metadata, job.object.raw_spec, record.mutations), work_out)
    else:
        pod_sets = work_out()
    if not (record.grant or record.outcome):  # Once a job has started, only a fault in its own spec counts.
        require_classes(pod_sets.values())
    return pod_sets


def _settled_step(kind: JobKind, gang: Gang) -> tuple[Gang, list[Command], list[Effect]]:
    """Take the kind's step until its commands change nothing."""
    kept: list[Effect] = []
    for _ in range(_MOST_STEPS):
        commands, effects = split(kind.step(gang.job, gang))
        if (after := phases.after(gang, commands)) is gang:
            return gang, commands, [*(each for each in kept if each not in effects), *effects]
        kept += [each for each in effects if isinstance(each, EmitEvent | ConfirmAbsent) and each not in kept]
        gang = after
    raise RuntimeError(f"the step of a {kind.resource.kind} does not settle")


def _reject(kind: Kind, job: Job, reason: str, error: Invalid) -> Decision:
    """A wrong spec changes no pod, but is no shield either: the job can still be preempted or parked."""
    effects: list[Effect] = []
    with contextlib.suppress(Exception):  # The status may be as odd as the spec, and the record tells too.
        effects += list(kind.reject(job, error))
    if not isinstance(kind, JobKind) or isinstance(error, UnreadableRecord):
        return Decision(effects=effects)
    stored, before, gang = _read(job)
    terms = Terms(
        job.world.settings.ready_timeout, drain=drain_of(gang, stored), checks=Checks.of(job, "", stored)
    )
    terms = priority_kept(terms, gang, stored)
    gang, more = supervise(gang, terms)
    effects += [*more, *delete_pods(gang, (), {}, external_too=True), *sync_placeholders(job, None, None)]
    gang = gang.with_record(phases.invalid(gang, Wait(reason, str(error), hopeless=True)))
    if job.meta.terminating:
        return Decision(None, effects)
    answers, more = split(provision(gang, terms.checks, stored))
    store = workload.store(gang, terms, stored, before)
    effects += [*more, *workload.publish(gang, terms, None if store else stored, before, answers)]
    return Decision(store, effects, gang.record)


def _read(job: Job) -> tuple[Object | None, Record | None, Gang]:
    """The job's Workload, the record on it, and the view of its pods before any pod set is known."""
    stored = job.child(WORKLOAD, workload_name(job.resource, job.meta))
    before = Record.of(stored.metadata) if stored else None
    return stored, before, Gang.of(job, before or _first_record(job))


def _first_record(job: Job) -> Record:
    refs = (SlotRef.of(pod.metadata) for pod in job.world.under(POD, job.root, Pod))
    user, owner = job.meta.annotations.get(USER, "")[:_LONGEST_NAME], job.meta.controller
    parent = f"{owner.kind.lower()}/{owner.name}"[:_LONGEST_NAME] if owner and job.resource != POD else ""
    return phases.remarked(phases.first(filter(None, refs), user, parent), (), start_gate.is_closed(job))


def _remarks(job: Job) -> tuple[str, ...]:
    mentions = b'"gangline' in bytes(job.object.raw_spec)  # Few do, and to read it all would cost every job.
    return remarks_on_stored(job.resource.kind, job.meta, job.object.spec(dict) if mentions else {})


def _resume(kind: JobKind, job: Job, was_kueues: bool) -> Update | None:
    """Kueue's users create a queued job suspended, and expect the queue to lift that, as Kueue would have."""
    queued = QUEUE_LABEL in job.meta.labels and (was_kueues or job.meta.generation == 1)
    if kind.suspend_field and queued and not job.meta.terminating:
        if at(job.object.spec(dict), kind.suspend_field) is True:
            return Update(job.resource, job.meta, {"spec": kind.suspending(False)})
    return None
