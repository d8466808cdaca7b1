"""Batch Jobs that run under their owner's grant, as a JobSet's do and an MPIJob's launcher.

Kubernetes makes their pods, gated. A Job that loses its room is suspended, which costs it neither a retry nor
the indexes that it has completed.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from gangline.kinds.builtin.table import JobStatus
from gangline.kinds.ownership import pods_controlled_by
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.model.actions import Create, Delete, Update
from gangline.model.association import JOB_LABEL
from gangline.model.keys import SPEC_DIGEST
from gangline.model.objects import Manifest, Meta, Object, Wire
from gangline.model.pod_statuses import PodCondition
from gangline.model.pods import Pod
from gangline.model.resources import JOB, POD
from gangline.model.templates import labelled
from gangline.queues.policy import USER


class _Switch(Wire, frozen=True):
    suspend: bool = False


class ChildJob(Struct, frozen=True):
    meta: Meta
    suspended: bool
    status: JobStatus

    @classmethod
    def of(cls, stored: Object) -> "ChildJob":
        return cls(stored.metadata, stored.spec(_Switch).suspend, stored.status(JobStatus))

    @property
    def complete(self) -> bool:
        return self.status.holding("Complete") is not None

    @property
    def failure(self) -> PodCondition | None:
        """Kubernetes says `Failed` only once its pods have stopped, which on a dead node they never do."""
        return self.status.holding("FailureTarget", "Failed")

    @property
    def reason(self) -> str:
        return self.failure.reason if self.failure else ""

    @property
    def failed_at(self) -> float:
        since = self.failure and self.failure.last_transition_time
        return since.timestamp() if since else 0

    @property
    def ended(self) -> bool:
        return self.complete or self.failure is not None

    @property
    def runs(self) -> bool:
        return not (self.ended or self.suspended)

    @property
    def inherited(self) -> bool:
        """Whether another operator has made it, so that its pods have no gate."""
        return JOB_LABEL not in self.meta.labels

    @property
    def has_stopped(self) -> bool:
        """Whether Kubernetes has seen that it is suspended, and has let go of its pods."""
        return self.meta.generation == 1 or bool(self.status.holding("Suspended") and not self.status.active)

    def is_made_from(self, digest: str) -> bool:
        return self.meta.annotations.get(SPEC_DIGEST) == digest

    def suspension(self) -> Iterator[Update]:
        if self.runs:
            yield Update(JOB, self.meta, {"spec": {"suspend": True}})

    def resumption(self, digest: str) -> Iterator[Update | Delete]:
        """A Job's template cannot be changed, so one that is out of date makes way for another."""
        if self.ended or not self.suspended or not self.has_stopped:
            return
        if self.is_made_from(digest):
            yield Update(JOB, self.meta, {"spec": {"suspend": False}})
        elif not (self.inherited and self.status.terminating):
            yield from self.removal()

    def removal(self) -> Iterator[Delete]:
        if not self.meta.terminating:
            yield Delete(JOB, self.meta)


def new_job(owner: Job, name: str, template: Manifest, digest: str, suspended: bool = False) -> Create:
    """`template` has the Job's metadata and spec, and `digest` is of what that was made from."""
    made = labelled(template, annotations={SPEC_DIGEST: digest})
    made["metadata"]["annotations"].pop(USER, None)  # The policy that vouches for it lets Gangline pass.
    # A Job that deleted itself would be taken for one that had yet to run.
    spec = {key: value for key, value in made["spec"].items() if key != "ttlSecondsAfterFinished"}
    return owner.create(JOB, name, {**made, "spec": {**spec, "suspend": suspended}})


def runs_inherited_jobs(owner: Job) -> bool:
    """A tenant can make such a Job, so only together with the owner's status is this a reason to adopt."""
    return any(each.inherited and each.runs for each in map(ChildJob.of, owner.owned(JOB)))


def inherited_pods(owner: Job, jobs: Iterable[ChildJob | None]) -> list[Pod]:
    theirs = (each.meta.uid for each in jobs if each and each.inherited)
    return [pod for uid in theirs for pod in pods_controlled_by(uid, owner.world)]


def orphans(gang: Gang) -> Iterator[Delete]:
    """A client that deletes a Job without a policy leaves its pods, which would keep the next Job's out."""
    for meta in (pod.metadata for pod in gang.live_pods()):
        if not (meta.owner_references or meta.terminating):
            yield Delete(POD, meta)
