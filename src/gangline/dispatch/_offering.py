"""Offering a job to the workers, and choosing the first that has room for all of it.

A job starts only when every earlier run is seen to be gone. The one exception is an administrator's
timeout, and then the overlap is reported.
"""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from gangline.dispatch._copies import Copy
from gangline.dispatch._fleet import Fleet, StateStep, key_of, report_overlap
from gangline.dispatch.state import Dispatch, Run
from gangline.lifecycle.checks import Checks, spec_of
from gangline.lifecycle.commands import Answer, Evict, Release, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.record import Wait
from gangline.model.actions import RequeueAt
from gangline.model.objects import Object, timestamp
from gangline.queues.api import WORKLOAD
from gangline.queues.checks import MULTIKUEUE, Entry, State
from gangline.queues.multikueue import WORKER_LIST, WorkerListSpec
from gangline.queues.workloads import workload_name

_AFTER_NO_HOPE = (60, 3600)
_LONGEST_REASON = 400
_TO_PREEMPT = 30
"""Seconds that a cluster has to begin, before another may."""


class Offering(Struct, frozen=True):
    check: str
    fleet: Fleet

    def step(self, gang: Gang, state: Dispatch) -> StateStep:
        job, record = gang.job, gang.record
        withdrawn = replace(state, offered_to=(), may_preempt_in="", may_preempt_since=0)
        if not self.check:
            earlier = self._earlier_run(gang, state)
            yield Release(Wait("WaitingForOlderCopy", earlier) if earlier else None)
        if not (record.reserved and self.check):
            yield from [Release()] if record.grant else ()
            return withdrawn
        yield from (
            RequeueAt(due) for due in map(self.fleet.given_up_at, state.former) if due and due > gang.now
        )
        checks = Checks.of(
            job, record.reserved.queue, job.child(WORKLOAD, workload_name(job.resource, job.meta))
        )
        if self.check in (passed := {each.name for each in checks.saying(record, State.READY)}):
            yield Release()  # Its entry says Ready, although no cluster is chosen: begin again.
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
            name: copy
            for name in clusters
            if (copy := self.fleet.copy(job, name)) and copy.is_made_from(job.meta)
        }
        if chosen := next((name for name, each in copies.items() if each.has_room), None):
            return (yield from _choose(gang, withdrawn, Run(chosen, copies[chosen].meta.uid)))
        told = "\n".join(("No cluster has room for it yet.", *self._reasons(job, clusters, copies)))
        workers = [self.fleet.workers.get(name) for name in clusters]
        if workers and all(each and each.is_hopeless_for(job.meta.uid) for each in workers):
            yield from _make_way(gang, told)
        undecided = any(each and not (each.connected or each.silent_since) for each in workers)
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
            if not (run.overlaps_since or ((due := self.fleet.given_up_at(run)) and due <= gang.now)):
                silent = f"which has not answered since {timestamp(run.silent_since)}"
                return f"Its earlier copy may still run in cluster {run.cluster}, {silent}."
        for name in self.fleet.workers:  # Its record may have been deleted.
            if (copy := self.fleet.copy(gang.job, name)) and not copy.is_gated:
                return f"Its earlier copy in cluster {name} is being stopped."
        return ""

    def _reasons(self, job: Job, clusters: tuple[str, ...], copies: Mapping[str, Copy]) -> Iterator[str]:
        for name in clusters:
            if not (worker := self.fleet.workers.get(name)):
                why = "There is no MultiKueueCluster of this name."
            elif not worker.connected:
                why = "It does not answer."
            elif name not in copies:
                why = worker.why_no_copy(key_of(job), job.meta.uid)
            else:
                why = wait.message if (wait := copies[name].wait) else "Its controller has not answered yet."
            yield f"  {name}: {' '.join(why.split())[:_LONGEST_REASON]}"


def _choose(gang: Gang, state: Dispatch, run: Run) -> StateStep:
    for each in (each for each in state.former if not each.overlaps_since):
        unheard = f"Its older copy in cluster {each.cluster}, which does not answer, may still run."
        message = f"It starts in cluster {run.cluster} at {timestamp(gang.now)}. {unheard}"
        state = yield from report_overlap(gang.job, state, "Overlap", message)
    former = tuple(replace(each, overlaps_since=each.overlaps_since or gang.now) for each in state.former)
    return replace(state, run=run, cluster=run.cluster, former=former)


def _let_preempt(state: Dispatch, copies: Mapping[str, Copy], now: float) -> StateStep:
    """In one cluster at a time, or each would evict somebody for a job that runs in only one."""
    could = [name for name, each in copies.items() if each.would_preempt]
    if not could or state.may_preempt_in in could:
        return state
    if now < (due := state.may_preempt_since + _TO_PREEMPT):
        yield RequeueAt(due)
        return state
    return replace(state, may_preempt_in=could[0], may_preempt_since=now)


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
