"""The protocols that a kind implements.

Its methods are pure: they read only their arguments, and may be called again on the same state.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Self

from gangline.lifecycle.commands import Step
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.lifecycle.record import Outcome, Record
from gangline.model.actions import Create, Effect, PodRequest
from gangline.model.definition import Definition
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Object, Stored
from gangline.model.resources import Resource
from gangline.queues.api import WORKLOAD
from gangline.queues.podgroups import GroupPolicy
from gangline.queues.workloads import workload_name
from gangline.scheduling import Replacement


class Kind(ABC):
    """What all kinds have. Subclass `JobKind` or `PodlessKind`."""

    resource: Resource
    definition: Definition | None = None
    """None for a kind that Kubernetes itself defines."""
    companions: tuple[Definition, ...] = ()
    """The types that its spec refers to, and whose CRDs go with its own."""
    needs: Resource | None = None
    """A kind that it makes, and without which it is not served."""
    watches: tuple[Resource, ...] = ()
    """The children that it reads, besides pods."""
    makes: tuple[Resource, ...] = ()
    """The children that it only creates."""
    reads: tuple[Resource, ...] = ()
    """Other objects that it reads, whoever made them."""
    suspend_field: tuple[str, ...] = ()
    """Where under `spec` its `suspend` stands, if it has one."""
    left_to: str = ""
    """The operator to which it is left while that runs, since an earlier Gangline did not serve it."""

    @abstractmethod
    def shares_grant(self, child: Object) -> bool:
        """Whether a job that it owns runs in its own `step`, under its grant. If not, it queues alone."""

    @abstractmethod
    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        """Say in the object's status that its spec is wrong. Children that it has are left as they are."""

    def finalize(self, job: Job) -> Iterator[Effect]:
        """Do what the finalizers of an object that is being deleted wait for, even if its owner is gone."""
        yield from ()

    def serves(self, job: Object) -> bool:
        """False if the object is another controller's, and must not be touched."""
        return True

    def among(self, served: Collection[Resource]) -> Self:
        """The kind as it is to act where just these are served."""
        return self

    def suspending(self, suspended: bool) -> Manifest | None:
        """The patch to its spec that sets `suspend`, if it has that field."""
        patch: Manifest | None = None
        for key in reversed(self.suspend_field):
            patch = {key: patch or suspended}
        return patch

    def finishes(self, job: Object) -> bool:
        """False if the job runs until it is deleted."""
        return True

    def succeeded(self, job: Job) -> bool | None:
        """None until it has ended. To run out of time is to fail."""
        workload = job.child(WORKLOAD, workload_name(job.resource, job.meta))
        if not (record := Record.of(workload.metadata) if workload else None):
            return None
        return record.outcome.succeeded if record.outcome else False if record.out_of_time else None

    def own_outcome(self, cached: Stored) -> Outcome | None:
        """If Kubernetes says that it has ended. It may then be deleted before any record says so."""
        return None

    def job_of(self, cached: Stored, has_queue: bool, has_workload: bool) -> Object | None:
        """What to decide for a cached object. `has_queue` is for a queue label or a default queue."""
        assert isinstance(cached, Object)
        return cached if self.serves(cached) else None


class PodlessKind(Kind):
    """An object that only makes others. It has no Workload, and its status is all that it remembers."""

    @abstractmethod
    def reconcile(self, job: Job) -> Iterator[Effect]:
        """Its children and its status. Raises `Invalid` if its spec is wrong."""

    def shares_grant(self, child: Object) -> bool:
        return False

    def first_job(self, job: Job) -> Create | None:
        """The first that it would make, for a trial. Raises `Invalid` if its spec is wrong."""
        return next((each for each in self.reconcile(job) if isinstance(each, Create)), None)

    def awaits_answer(self, job: Object) -> bool:
        """Whether it lacks the status that a controller would have given it at once."""
        return not job.status(dict)


class JobKind(Kind):
    """It says which pods it needs and what their state means. Queueing, placing and making them is shared."""

    has_steady_pod_sets = False
    """Whether they depend on neither its status nor the time, and so may be kept for its next decision."""

    @abstractmethod
    def pod_sets(self, job: Job) -> Sequence[PodSetSpec]:
        """The pods that the job needs as it now stands. Raises `Invalid` if its spec is wrong."""

    @abstractmethod
    def step(self, job: Job, gang: Gang) -> Step:
        """Commands for the lifecycle, the job's other children, and its status.

        If the commands change the record, the step is taken again on the new view, and of its effects only
        Events and `ConfirmAbsent` are kept. So all that is done follows from a record that is stored first.
        """

    def shares_grant(self, child: Object) -> bool:
        return True

    def pod_group(self, job: Object) -> GroupPolicy | None:
        """What to ask of another gang scheduler, where one is in use. None if it cannot be given the pods."""
        return GroupPolicy(job.metadata.name)

    def has_started(self, job: Job) -> bool:
        """Whether its status says that another operator has had other controllers start its pods."""
        return False

    def priority(self, job: Object) -> int | None:
        """A priority that the spec itself gives."""
        return None

    def needs_a_leaf(self, job: Object) -> bool | None:
        """Where there is a quota tree: whether the job must be in it, or only may. None if it cannot."""
        return None

    def deadline(self, job: Job) -> int | None:
        """The seconds from its start after which, by its own spec, it fails."""
        return None

    def replaces(self, job: Job) -> Replacement | None:
        return None

    def activity_request(self, job: Job) -> PodRequest | None:
        """How to ask the job itself whether it uses its GPUs."""
        return None

    def uses_gpus(self, answer: bytes) -> bool | None:
        """None if the answer to that request does not say."""
        return None
