"""Judging a JobSet's Jobs: whether it has ended, or is to start again.

A failed Job begins an incident. The other Jobs are stopped, and only then is the incident judged, since a pod
that does not stop may show that the cause was a dead node.
"""

from msgspec import Struct
from msgspec.structs import replace

from gangline.kinds.builtin.causes import Causes, noted
from gangline.kinds.builtin.child_jobs import ChildJob
from gangline.kinds.jobset.api import COMPLETED, RESTART_ATTEMPT, Action, FailurePolicy, Status
from gangline.kinds.jobset.layout import Entry, Layout
from gangline.kinds.jobset.validation import pattern
from gangline.kinds.verdicts import Verdict, stored_verdict
from gangline.lifecycle.backoff import FORGIVEN_AFTER, pause_after
from gangline.lifecycle.commands import EndTry, Excuse, Release, Remember, Restart, Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.record import ONE_INCIDENT, Wait
from gangline.model.actions import RequeueAt
from gangline.model.resources import SERVICE


class Incident(Struct, frozen=True, omit_defaults=True):
    at: float
    job: str
    """The name of the failed Job by which it is judged."""
    action: Action | None
    """None if the JobSet has no failure policy."""
    rule: str = ""


class Memory(Struct, frozen=True, omit_defaults=True):
    """Kept with the grant, and so stored before any Job that it tells of is deleted."""

    restarts: int = 0
    counted: int = 0
    """Those of them that count towards `maxRestarts`."""
    causes: Causes = Causes()
    incident: Incident | None = None
    restarting: tuple[str, str] | None = None
    """A reason and a message, until its Jobs are ready again."""
    short_tries: int = 0
    """How many in a row have failed soon after their start."""
    paused_until: float = 0
    """For a restart that queues again. One that keeps its grant has its pauses in its slots."""
    has_service: bool = False
    """Whether the Service was seen to be its own, and so is made again if it goes."""
    first_failure: str = ""
    verdict: Verdict | None = None


class Progress:
    """`judge` brings `memory` up to date. A TrainJob may `suspend` its JobSet, or `end` it."""

    def __init__(self, layout: Layout, gang: Gang, suspend: bool = False, end: Verdict | None = None) -> None:
        self.layout, self.gang, self.suspended = layout, gang, suspend or layout.spec.suspend
        status = layout.job.object.status(Status)
        memory = gang.state(Memory) or Memory(status.restarts, status.restarts_count_towards_max)
        self.memory = replace(memory, verdict=memory.verdict or stored_verdict(layout.job, COMPLETED))
        self._end = end

    def judge(self) -> Step:
        if not self.memory.verdict:
            yield from self._judge_jobs()
        if self.layout.job.child(SERVICE, self.layout.subdomain):
            self._note(has_service=True)
        yield Remember(self.memory)

    def current(self, entry: Entry) -> list[ChildJob]:
        """Its Jobs, without those from before the last restart."""
        attempt = str(self.memory.restarts)
        return [each for each in entry.present if each.meta.labels.get(RESTART_ATTEMPT) == attempt]

    def _note(self, **changes: object) -> None:
        self.memory = replace(self.memory, **changes)

    @property
    def may_run(self) -> bool:
        return self.gang.record.grant is not None and not self.suspended

    def _judge_jobs(self) -> Step:
        layout, gang = self.layout, self.gang
        current = [(entry, each) for entry in layout.entries.values() for each in self.current(entry)]
        if current:
            self._note(causes=(yield from noted(self.memory.causes, gang, (e.meta.uid for _, e in current))))
        if not self.memory.incident and (failed := [pair for pair in current if pair[1].failure]):
            self._note(incident=_incident(layout.spec.failure_policy, failed, gang.now))
        done = [each.complete for entry in layout.decisive for each in self.current(entry)]
        any_will_do = layout.spec.success_policy.operator == "Any"
        needed = 1 if any_will_do else sum(len(each.jobs) for each in layout.decisive)
        if incident := self.memory.incident:
            failed_job = next((each for _, each in current if each.meta.name == incident.job), None)
            yield from self._judge_incident(incident, failed_job)
        elif sum(done) >= max(needed, 1):
            self._note(verdict=Verdict(True, "Its Jobs have completed.", gang.now, "AllJobsCompleted"))
        elif self._end:
            self._note(verdict=self._end)
        elif current and all(each.under_way for each in layout.entries.values() if layout.is_due(each)):
            self._note(restarting=None)

    def _judge_incident(self, incident: Incident, failed: ChildJob | None) -> Step:
        """An excuse is a cause that is not the program's, and makes the restart free."""
        gang, causes, doubtful = self.gang, self.memory.causes, False
        just_noticed = incident.at == gang.now
        if not failed or not failed.failure:
            excuse = f"Job {incident.job} failed, and was deleted."
        elif just_noticed and not self.may_run:
            excuse = f"Job {incident.job} failed while its pods were being stopped."
        elif not (excuse := causes.excuse(gang, failed, incident.at)):
            if gang.live_pods() and gang.now < incident.at + ONE_INCIDENT:
                yield RequeueAt(incident.at + ONE_INCIDENT)
                return
            if not (excuse := causes.excuse_once_stopped(failed)):
                cause = causes.behind(failed)
                told = f"Job {incident.job} failed ({failed.reason}). {cause or failed.failure.message}"
                self._note(first_failure=self.memory.first_failure or cause or told)
                yield from self._apply_policy(incident, told)
                return
            doubtful = True  # A failure that leaves no trace must not be repeated at full speed.
        yield Excuse(incident.at - ONE_INCIDENT)
        yield from self._restart("Disrupted", excuse, failed=False, pauses=doubtful)

    def _apply_policy(self, incident: Incident, told: str) -> Step:
        memory, now, policy = self.memory, self.gang.now, self.layout.spec.failure_policy or FailurePolicy()
        match incident.action:
            case None:
                self._note(verdict=Verdict(False, told, now, "FailedJobs"))
            case "FailJobSet":
                message = f"Its rule {incident.rule} forbids a restart. {told}"
                self._note(verdict=Verdict(False, message, now, "FailJobSetFailurePolicyAction"))
            case "RestartJobSet" if memory.counted >= policy.max_restarts:
                message = f"It has used up its maxRestarts of {policy.max_restarts}. {told}"
                self._note(verdict=Verdict(False, message, now, "ReachedMaxRestarts"))
            case action:
                self._note(counted=memory.counted + (action == "RestartJobSet"))
                reason = f"FailurePolicy_{incident.rule}" if incident.rule else "DefaultFailurePolicy"
                yield from self._restart(reason, told, failed=True, pauses=True)

    def _restart(self, reason: str, told: str, failed: bool, pauses: bool) -> Step:
        gang, record = self.gang, self.gang.record
        self._note(
            restarts=self.memory.restarts + 1, restarting=(reason, told), incident=None, causes=Causes()
        )
        if not record.grant:
            return
        short = pauses and gang.now < (record.attempt.restarted_at or record.grant.at) + FORGIVEN_AFTER
        if gang.child is None and self.has_given_up_room():
            earlier = self.memory.short_tries
            until = gang.now + pause_after(earlier)
            self._note(short_tries=earlier + 1 if short else 0, paused_until=until if short else 0)
            yield Release(Wait(reason, told), failure=told if failed else "")
        else:
            yield from (EndTry("Failed" if failed else "Disrupted", told), Restart(gang.slots(), short))

    def has_given_up_room(self) -> bool:
        """Whether pods that have succeeded, and must run again, have no slots any more."""
        first = (each for each in self.layout.entries.values() if not each.follows)
        slots = (slot for spec in self.gang.specs() if not spec.stage for slot in self.gang.slots(spec.name))
        return len(list(slots)) < sum(len(each.jobs) * each.pods_for(None) for each in first)


def _incident(policy: FailurePolicy | None, failed: list[tuple[Entry, ChildJob]], now: float) -> Incident:
    """By the first rule that any failed Job meets."""
    said = [(entry, job, job.failure) for entry, job in failed if job.failure]
    said.sort(key=lambda each: each[1].failed_at or now)
    for index, rule in enumerate(policy.rules if policy else ()):
        patterns = rule.on_job_failure_message_patterns
        for entry, job, failure in said:
            if (
                entry.name in (rule.target_replicated_jobs or [entry.name])
                and failure.reason in (rule.on_job_failure_reasons or [failure.reason])
                and (not patterns or any(pattern(each).search(failure.message) for each in patterns))
            ):
                return Incident(now, job.meta.name, rule.action, rule.name or f"failurePolicyRule{index}")
    return Incident(now, said[0][1].meta.name, "RestartJobSet" if policy else None)
