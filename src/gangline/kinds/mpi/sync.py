"""Making an MPIJob's launcher and its other children match its grant, and what has been judged of it."""

from gangline.kinds.builtin.child_jobs import orphans
from gangline.kinds.mpi.progress import Progress
from gangline.kinds.training.api import SUCCEEDED
from gangline.kinds.training.run_policy import exited_pods
from gangline.kinds.verdicts import Verdict, past_ttl, stored_verdict
from gangline.lifecycle.commands import Complete, Finish, Release, Step, StopGrowing, WithholdPods, suspend
from gangline.model.actions import Delete
from gangline.model.resources import POD

_WORKERS_STAY = "Its workers run on, by cleanPodPolicy: None, until a job that waits needs their room."


def sync_children(progress: Progress) -> Step:
    return _clean_up(progress, verdict) if (verdict := progress.memory.verdict) else _sync(progress)


def _sync(progress: Progress) -> Step:
    layout, gang, launcher = progress.layout, progress.gang, progress.launcher
    made = layout.launcher_job
    yield from orphans(gang)
    if made and not launcher:
        yield from made.removal()
    if not progress.may_run:
        yield from [suspend("spec.runPolicy.suspend")] if layout.policy.suspend else ()
        yield from launcher.suspension() if launcher else ()
        return
    yield from layout.supporting_objects(gang)
    ready = sum(each.up for each in progress.workers) >= progress.needed_workers
    if progress.memory.restarting and not launcher and (made or gang.leftovers()):
        yield WithholdPods()  # A new rank must not meet an old one.
    elif gang.is_whole and (ready or not layout.waits_for_workers):
        if launcher:
            yield from launcher.resumption(layout.launcher_digest)
        elif not made:
            grant, restarted = gang.record.grant, gang.record.attempt.restarted_at
            ran = int(gang.now - grant.at) if grant and restarted else 0
            yield layout.launcher(progress.memory.restarts, progress.memory.retries, ran)


def _clean_up(progress: Progress, verdict: Verdict) -> Step:
    job, policy, made = progress.job, progress.layout.policy, progress.layout.launcher_job
    if policy.clean_pod_policy == "None" and any(e.pod and not e.pod.ended for e in progress.workers):
        yield Finish(verdict.succeeded, verdict.message, _WORKERS_STAY)
        yield from (Complete(progress.gang.slots()), StopGrowing())  # So that any job may preempt it.
    else:
        yield from (Finish(verdict.succeeded, verdict.message), Release())
    if policy.clean_pod_policy == "All":
        yield from (Delete(POD, pod.metadata) for pod in exited_pods(job))
    if made and not made.ended:
        yield from made.removal()
    elif made and stored_verdict(job, SUCCEEDED):
        if (yield from past_ttl(progress.gang.now, verdict, policy.ttl_seconds_after_finished)):
            yield from made.removal()
