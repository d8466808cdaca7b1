"""One job's step on the manager: to follow its run, give that up, and see it gone."""

import re

from msgspec import Struct
from msgspec.structs import replace

from gangline.dispatch._copies import Copy, version_of
from gangline.dispatch._fleet import Fleet, StateStep, report_overlap
from gangline.dispatch._mirror import as_if_waiting, mirror
from gangline.dispatch._offering import Offering
from gangline.dispatch.state import UNREACHABLE, Dispatch, Run
from gangline.lifecycle import start_gate
from gangline.lifecycle.commands import (
    DEACTIVATED,
    Answer,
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
from gangline.lifecycle.kind import JobKind
from gangline.lifecycle.record import PARKING, Wait
from gangline.model.actions import Delete, RequeueAt, SetStatus, Update
from gangline.model.objects import at, timestamp
from gangline.queues.checks import MULTIKUEUE, Entry, State

_AFTER_A_MOVE = (1, 60)
_CLOCKS_DIFFER = 60
_HAS_FINISHED_PARTS = re.compile(rb'"succeeded":[1-9]')
_DRAINED = ("ClusterQueueStopped", "LocalQueueStopped")


class Sending(Struct, frozen=True):
    own: JobKind
    check: str
    """Empty if its queue no longer has one."""
    fleet: Fleet

    def step(self, gang: Gang) -> Step:
        job, record = gang.job, gang.record
        if job.meta.terminating:
            return
        state = yield from self._watch_former_runs(gang, before := Dispatch.of(record))
        if state.run != before.run:
            yield Remember(state, child=MULTIKUEUE)
            return
        if state.run:
            state = yield from self._follow(gang, state, state.run)
        elif not record.outcome:
            yield from as_if_waiting(self.own, gang, record.wait)
            state = yield from Offering(self.check, self.fleet).step(gang, state)
        elif state.expired:
            yield Delete(job.resource, job.meta)
        if state.run or record.outcome:
            ready = Entry(self.check, State.READY, f"Cluster {state.cluster} has room for all its pods.")
            yield Answer(
                ready if self.check else None, {"clusterName": state.cluster} if state.cluster else {}
            )
        yield Remember(state, child=MULTIKUEUE)

    # Runs that have been given up.

    def _watch_former_runs(self, gang: Gang, state: Dispatch) -> StateStep:
        left = []
        for run, worker in (self.fleet.heard(each, gang.now) for each in state.former):
            copy = self.fleet.copy_of_run(gang.job, run)
            if copy and not (state.run or gang.record.outcome) and (outcome := copy.outcome(self.own)):
                # It ended before it could be stopped, and must not run again.
                yield from (Finish(outcome.succeeded, outcome.message, outcome.keeps), Release())
                rest = tuple(e for e in state.former if (e.cluster, e.copy) != (run.cluster, run.copy))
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
                state = yield from report_overlap(gang.job, state, "OverlapEnded", message)
        return replace(state, former=tuple(left))

    # The run.

    def _follow(self, gang: Gang, state: Dispatch, run: Run) -> StateStep:
        job, record = gang.job, gang.record
        given_up = replace(state, run=None, ready=False, former=(*state.former, run))
        if not (record.quota or record.outcome):
            return given_up
        if not record.outcome and (field := self.own.suspend_field) and at(job.object.spec(dict), field):
            yield suspend(".".join(("spec", *field)))
            return state
        run, worker = self.fleet.heard(run, gang.now)
        if not worker and record.outcome:
            return state
        if not worker:
            yield from self._report_silence(gang, run)
            return replace(state, run=run)
        state, copy = replace(state, run=run), self.fleet.copy_of_run(job, run)
        outcome = record.outcome or (copy.outcome(self.own) if copy else None)
        mirroring = list(mirror(self.own, gang, run.cluster, copy, outcome)) if copy else []
        yield from mirroring
        if copy and copy.record and copy.record.failure:
            yield NoteFailure(copy.record.failure)
        if outcome and not record.outcome:
            yield from (Finish(outcome.succeeded, outcome.message, outcome.keeps), Release())
        elif record.outcome:
            # A copy that is being deleted is kept until its last status is stored here, or refused.
            unwritten = any(isinstance(e, SetStatus | Update) and not e.can_wait for e in mirroring)
            if not copy or (copy.meta.terminating and (not unwritten or job.world.rejections)):
                return replace(given_up, expired=copy is not None and _has_expired(copy, gang.now))
        elif evict := _why_to_move(run.cluster, copy):
            yield evict
        elif copy and copy.record:
            wait = copy.wait
            if wait and wait.reason != start_gate.READY.reason and record.grant and not copy.is_gated:
                yield Stall(Wait(wait.reason, f"In cluster {run.cluster}: {wait.message}", 0, wait.hopeless))
            paid_for = version_of(job.meta) if _is_paid_for(gang) else state.paid_for
            return replace(state, ready=state.ready or copy.record.started, paid_for=paid_for)
        return state

    def _report_silence(self, gang: Gang, run: Run) -> Step:
        if run.silent_since is None:
            return
        silent = f"Cluster {run.cluster} has not answered since {timestamp(run.silent_since)}"
        if (due := self.fleet.given_up_at(run)) and due <= gang.now:
            yield Evict("ClusterLost", f"{silent}, and the job may still run there.")
        elif gang.record.grant:
            until = "It starts nowhere else until that cluster answers."
            if self.fleet.lost_timeout is not None:
                until = (
                    f"From {timestamp(run.silent_since + self.fleet.lost_timeout)} it may start in another."
                )
            yield Stall(Wait(UNREACHABLE, f"{silent}, so whether the job runs is unknown. {until}"))
            yield from [RequeueAt(due)] if due else ()


def _is_paid_for(gang: Gang) -> bool:
    """Whether the manager's grant covers the pod sets as the spec now has them."""
    held = gang.record.assignments
    return gang.is_whole and all(
        held[k].shape == e.shape_digest for k, e in gang.pod_sets.items() if k in held
    )


def _has_expired(copy: Copy, now: float) -> bool:
    """Whether it is its own spec, and no person, that has had a copy deleted after its end."""
    spec, tries = copy.object.spec(dict), copy.record.tries if copy.record else ()
    if "rayClusterSpec" in spec:  # There the TTL is its cluster's.
        return "DeleteSelf" in str(spec.get("deletionStrategy"))
    if "mpiReplicaSpecs" in spec:  # There it is its launcher's.
        return False
    ttl = spec.get("runPolicy", spec).get("ttlSecondsAfterFinished")
    return ttl is not None and bool(tries) and now >= tries[-1].ended + ttl - _CLOCKS_DIFFER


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
