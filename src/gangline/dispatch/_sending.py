"""One job's step on the manager: to offer it, choose a cluster, follow it there, and give that up.

A job starts only when every earlier run is seen to be gone. The one exception is an administrator's
timeout, and then the overlap is reported.
"""

import re
from collections.abc import Generator, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from gangline.dispatch._copies import Copy, Key, WorkerView, version_of
from gangline.dispatch._mirror import at_home, mirror
from gangline.dispatch.state import UNREACHABLE, Dispatch, Run
from gangline.lifecycle import start_gate
from gangline.lifecycle.checks import Checks, spec_of
from gangline.lifecycle.commands import (
    DEACTIVATED,
    Answer,
    Command,
    Evict,
    Finish,
    NoteFailure,
    Release,
    Remember,
    Stall,
    Step,
    suspend,
)
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.record import PARKING, Wait
from gangline.model.actions import Delete, Effect, EmitEvent, RequeueAt, SetStatus, Update
from gangline.model.objects import Object, at, timestamp
from gangline.queues.api import WORKLOAD
from gangline.queues.checks import MULTIKUEUE, Entry, State
from gangline.queues.multikueue import WORKER_LIST, WorkerListSpec
from gangline.queues.workloads import workload_name

_Step = Generator[Command | Effect, None, Dispatch]

_AFTER_A_MOVE = (1, 60)
_TO_PREEMPT = 30
"""Seconds that a cluster has to begin, before another may."""
_OVERLAPS_REMEMBERED = 4
_LONGEST_REASON = 400
_CLOCKS_DIFFER = 60
_AFTER_NO_HOPE = (60, 3600)
_HAS_FINISHED_PARTS = re.compile(rb'"succeeded":[1-9]')
_DRAINED = ("ClusterQueueStopped", "LocalQueueStopped")


class Sending(Struct, frozen=True):
    own: JobKind
    check: str
    """Empty if its queue no longer has one."""
    workers: Mapping[str, WorkerView]
    lost_timeout: float | None

    def step(self, gang: Gang) -> Step:
        job, record = gang.job, gang.record
        if job.meta.terminating:
            return
        state = yield from self._see_off(gang, before := Dispatch.of(record))
        if state.run != before.run:
            yield Remember(state, child=MULTIKUEUE)
            return
        if state.run:
            state = yield from self._follow(gang, state, state.run)
        elif not record.outcome:
            yield from at_home(self.own, gang, record.wait)
            state = yield from self._offer(gang, state)
        elif state.expired:
            yield Delete(job.resource, job.meta)
        if state.run or record.outcome:
            ready = Entry(self.check, State.READY, f"Cluster {state.cluster} has room for all its pods.")
            yield Answer(
                ready if self.check else None, {"clusterName": state.cluster} if state.cluster else {}
            )
        yield Remember(state, child=MULTIKUEUE)

    def _copy(self, job: Job, cluster: str) -> Copy | None:
        worker = self.workers.get(cluster)
        return worker.copy(_key(job), job.meta.uid) if worker and worker.connected else None

    def _heard(self, run: Run, now: float) -> tuple[Run, WorkerView | None]:
        """The run with its silence brought up to date, and its worker if that is connected."""
        if (worker := self.workers.get(run.cluster)) and worker.connected:
            return replace(run, silent_since=None), worker
        return replace(run, silent_since=run.silent_since or (worker.silent_since if worker else now)), None

    def _given_up_at(self, run: Run) -> float | None:
        """Not while the manager has yet to try the worker, as it has after a restart."""
        worker = self.workers.get(run.cluster)
        if self.lost_timeout is None or run.silent_since is None or (worker and not worker.silent_since):
            return None
        return run.silent_since + self.lost_timeout

    # Runs that have been given up.

    def _see_off(self, gang: Gang, state: Dispatch) -> _Step:
        left = []
        for run, worker in (self._heard(each, gang.now) for each in state.former):
            copy = self._copy(gang.job, run.cluster)
            copy = copy if copy and copy.meta.uid == run.copy else None
            if copy and not (state.run or gang.record.outcome) and (outcome := copy.outcome(self.own)):
                # It ended before it could be stopped, and must not run again.
                yield from (Finish(outcome.succeeded, outcome.message, outcome.keeps), Release())
                rest = tuple(
                    each for each in state.former if each.copy != run.copy or each.cluster != run.cluster
                )
                return replace(state, run=run, cluster=run.cluster, former=rest, offered_to=())
            if not worker or copy:
                left.append(run)
            elif worker.runs_pods_of(gang.job.meta.namespace, run.copy):
                left.append(run)
                yield RequeueAt(gang.now + 1)
            elif run.overlaps_since:
                span = f"from {timestamp(run.overlaps_since)} to {timestamp(gang.now)}"
                message = (
                    f"Its older copy in cluster {run.cluster} has been stopped. It may have run twice {span}."
                )
                state = yield from _report_overlap(gang.job, state, "OverlapEnded", message)
        return replace(state, former=tuple(left))

    # The run.

    def _follow(self, gang: Gang, state: Dispatch, run: Run) -> _Step:
        job, record = gang.job, gang.record
        given_up = replace(state, run=None, ready=False, former=(*state.former, run))
        if not (record.quota or record.outcome):
            return given_up
        if (
            not record.outcome
            and self.own.suspend_field
            and at(job.object.spec(dict), self.own.suspend_field)
        ):
            yield suspend(".".join(("spec", *self.own.suspend_field)))
            return state
        run, worker = self._heard(run, gang.now)
        if not worker:
            yield from () if record.outcome else self._unknown(gang, run)
            return state if record.outcome else replace(state, run=run)
        state, copy = replace(state, run=run), self._copy(job, run.cluster)
        copy = copy if copy and copy.meta.uid == run.copy else None
        outcome = record.outcome or (copy.outcome(self.own) if copy else None)
        mirroring = list(mirror(self.own, gang, run.cluster, copy, outcome)) if copy else []
        yield from mirroring
        if copy and copy.record and copy.record.failure:
            yield NoteFailure(copy.record.failure)
        if outcome and not record.outcome:
            yield from (Finish(outcome.succeeded, outcome.message, outcome.keeps), Release())
        elif record.outcome:
            unwritten = any(isinstance(e, SetStatus | Update) and not e.can_wait for e in mirroring)
            if not copy or (copy.meta.terminating and not (unwritten and not job.world.rejections)):
                return replace(given_up, expired=copy is not None and _has_expired(copy, gang.now))
        elif evict := _why_to_move(run.cluster, copy):
            yield evict
        elif copy and copy.record:
            if (
                (wait := copy.wait)
                and record.grant
                and not copy.is_gated
                and wait.reason != start_gate.READY.reason
            ):
                yield Stall(Wait(wait.reason, f"In cluster {run.cluster}: {wait.message}", 0, wait.hopeless))
            paid_for = version_of(job.meta) if _is_paid_for(gang) else state.paid_for
            return replace(state, ready=state.ready or copy.record.started, paid_for=paid_for)
        return state

    def _unknown(self, gang: Gang, run: Run) -> Step:
        if run.silent_since is None:
            return
        silent = f"Cluster {run.cluster} has not answered since {timestamp(run.silent_since)}"
        if (due := self._given_up_at(run)) and due <= gang.now:
            yield Evict("ClusterLost", f"{silent}, and the job may still run there.")
        elif gang.record.grant:
            until = "It starts nowhere else until that cluster answers."
            if self.lost_timeout is not None:
                until = f"From {timestamp(run.silent_since + self.lost_timeout)} it may start in another."
            yield Stall(Wait(UNREACHABLE, f"{silent}, so whether the job runs is unknown. {until}"))
            yield from [RequeueAt(due)] if due else ()

    # Looking for a cluster.

    def _offer(self, gang: Gang, state: Dispatch) -> _Step:
        job, record = gang.job, gang.record
        withdrawn = replace(state, offered_to=(), may_preempt_in="", may_preempt_since=0)
        if not self.check:
            earlier = self._earlier_run(gang, state)
            yield Release(Wait("WaitingForOlderCopy", earlier) if earlier else None)
        if not (record.reserved and self.check):
            yield from [Release()] if record.grant else ()
            return withdrawn
        yield from (RequeueAt(due) for due in map(self._given_up_at, state.former) if due and due > gang.now)
        checks = Checks.of(
            job, record.reserved.queue, job.child(WORKLOAD, workload_name(job.resource, job.meta))
        )
        if self.check in (passed := {each.name for each in checks.saying(record, State.READY)}):
            yield Release()  # No choice of a cluster stands behind that word.
            return withdrawn
        unmet = set(checks.required(record)) - passed - {self.check}
        why_not = "It is sent once its other checks are passed." if unmet else ""
        if why_not := why_not or self._earlier_run(gang, state):
            yield Answer(Entry(self.check, State.PENDING, why_not))
            return withdrawn
        if not job.world.has(WORKER_LIST):
            return state
        clusters = self._clusters(job)
        copies = {
            name: copy for name in clusters if (copy := self._copy(job, name)) and copy.is_made_from(job.meta)
        }
        if chosen := next((name for name, each in copies.items() if each.has_room), None):
            return (yield from _choose(gang, withdrawn, Run(chosen, copies[chosen].meta.uid)))
        told = "\n".join(("No cluster has room for it yet.", *self._reasons(job, clusters, copies)))
        if clusters and all(
            (e := self.workers.get(name)) and e.is_hopeless_for(job.meta.uid) for name in clusters
        ):
            yield from _make_way(gang, told)
        undecided = any(not (e.connected or e.silent_since) for e in map(self.workers.get, clusters) if e)
        if undecided and (before := checks.entries.get(self.check)):
            told = before.message  # Or each restart would rewrite every job.
        yield Answer(Entry(self.check, State.PENDING, told), {"nominatedClusterNames": list(clusters)})
        return (yield from _let_preempt(replace(state, offered_to=clusters), copies, gang.now))

    def _clusters(self, job: Job) -> tuple[str, ...]:
        check = spec_of(job, self.check, MULTIKUEUE)
        config = check and job.world.get(WORKER_LIST, "", check.names(WORKER_LIST), Object)
        return tuple(dict.fromkeys(config.spec(WorkerListSpec).clusters)) if config else ()

    def _earlier_run(self, gang: Gang, state: Dispatch) -> str:
        """Why the job must not start anywhere yet."""
        for run in state.former:
            if run.silent_since is None:
                return f"Its earlier copy in cluster {run.cluster} is being stopped."
            if not (run.overlaps_since or ((due := self._given_up_at(run)) and due <= gang.now)):
                silent = f"which has not answered since {timestamp(run.silent_since)}"
                return f"Its earlier copy may still run in cluster {run.cluster}, {silent}."
        for name in self.workers:  # Its record may have been deleted.
            if (copy := self._copy(gang.job, name)) and not copy.is_gated:
                return f"Its earlier copy in cluster {name} is being stopped."
        return ""

    def _reasons(self, job: Job, clusters: tuple[str, ...], copies: Mapping[str, Copy]) -> Iterator[str]:
        for name in clusters:
            if not (worker := self.workers.get(name)):
                why = "There is no MultiKueueCluster of this name."
            elif not worker.connected:
                why = "It does not answer."
            elif name not in copies:
                why = worker.why_no_copy(_key(job), job.meta.uid)
            else:
                why = wait.message if (wait := copies[name].wait) else "Its controller has not answered yet."
            yield f"  {name}: {' '.join(why.split())[:_LONGEST_REASON]}"


def _key(job: Job) -> Key:
    return job.resource, job.meta.namespace, job.name


def _is_paid_for(gang: Gang) -> bool:
    held = gang.record.assignments
    return gang.is_whole and all(
        held[k].shape == e.shape_digest for k, e in gang.pod_sets.items() if k in held
    )


def _has_expired(copy: Copy, now: float) -> bool:
    """Whether it is its own spec, and no person, that has had a copy deleted after its end."""
    spec, tries = copy.object.spec(dict), copy.record.tries if copy.record else ()
    if "rayClusterSpec" in spec:  # There the TTL is its cluster's.
        return "DeleteSelf" in str(spec.get("deletionStrategy"))
    ttl = spec.get("runPolicy", spec).get("ttlSecondsAfterFinished")
    return ttl is not None and bool(tries) and now >= tries[-1].ended + ttl - _CLOCKS_DIFFER


def _make_way(gang: Gang, told: str) -> Step:
    """A job that no cluster could start keeps its quota only while no other waits for that."""
    quota, least = gang.record.reserved, _AFTER_NO_HOPE[0]
    assert quota
    if gang.now >= quota.at + least and gang.job.world.scheduler.places(quota.queue):
        reasons = told.partition("\n")[2]
        message = (
            f"No cluster could start it even if nothing else ran, so it has made way for now.\n{reasons}"
        )
        yield Evict("AdmissionCheck", message, back_off=_AFTER_NO_HOPE)
    yield RequeueAt(gang.now + least)


def _let_preempt(state: Dispatch, copies: Mapping[str, Copy], now: float) -> _Step:
    """In one cluster at a time, or each would evict somebody for a job that runs in only one."""
    could = [name for name, each in copies.items() if each.would_preempt]
    if not could or state.may_preempt_in in could:
        return state
    if now < (due := state.may_preempt_since + _TO_PREEMPT):
        yield RequeueAt(due)
        return state
    return replace(state, may_preempt_in=could[0], may_preempt_since=now)


def _choose(gang: Gang, state: Dispatch, run: Run) -> _Step:
    for each in (each for each in state.former if not each.overlaps_since):
        unheard = f"Its older copy in cluster {each.cluster}, which does not answer, may still run."
        message = f"It starts in cluster {run.cluster} at {timestamp(gang.now)}. {unheard}"
        state = yield from _report_overlap(gang.job, state, "Overlap", message)
    former = tuple(replace(each, overlaps_since=each.overlaps_since or gang.now) for each in state.former)
    return replace(state, run=run, cluster=run.cluster, former=former)


def _report_overlap(job: Job, state: Dispatch, reason: str, message: str) -> _Step:
    yield EmitEvent(job.resource, job.meta, reason, message, message, warning=True)
    return replace(state, overlaps=(*state.overlaps, message)[-_OVERLAPS_REMEMBERED:])


def _why_to_move(cluster: str, copy: Copy | None) -> Evict | None:
    """A copy that starts again by itself stays where it is, with its counts of retries."""
    if not copy or copy.meta.terminating:
        return Evict(
            "AdmissionCheck", f"Its copy in cluster {cluster} has been deleted.", back_off=_AFTER_A_MOVE
        )
    if not (record := copy.record) or record.grant or not (wait := record.wait):
        return None
    if (why := record.eviction) and why.cause in PARKING:
        return Evict(DEACTIVATED, f"In cluster {cluster}: {why.message}", why.cause)
    # Elsewhere, the parts that have finished would have to run again.
    movable = not _HAS_FINISHED_PARTS.search(bytes(copy.object.raw_status))
    lacks_room = wait.refusal and movable and (why or not record.attempt.number)
    if lacks_room or wait.reason in _DRAINED or (copy.has_lapsed and copy.is_gated):
        lost = why.message if why else "Its room was gone before it could start."
        return Evict("AdmissionCheck", f"In cluster {cluster}: {lost}", back_off=_AFTER_A_MOVE)
    return None
