"""The protocol that a kind of job implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import PodSetSpec
from gangline.lifecycle.podgroups import GroupPolicy
from gangline.model.actions import Effect
from gangline.model.definition import Definition
from gangline.model.errors import Invalid
from gangline.model.objects import Manifest, Object
from gangline.model.resources import Resource


class Kind(ABC):
    """A kind says which pods it needs and what their fate means. Queueing, placing and making them is shared.

    Its methods are pure: they read only their arguments, and may be called again on the same state.
    """

    resource: Resource
    definition: Definition | None = None
    """None for a kind that Kubernetes itself defines."""
    watches: tuple[Resource, ...] = ()
    """The children that it reads, besides pods."""
    makes: tuple[Resource, ...] = ()
    """The children that it only creates."""
    suspend_field: tuple[str, ...] = ()
    """Where under `spec` its `suspend` stands, if it has one."""

    @abstractmethod
    def roles(self, job: Job) -> Sequence[PodSetSpec]:
        """The pods that the job needs as it now stands. Raises `Invalid` if its spec is wrong."""

    @abstractmethod
    def step(self, job: Job, gang: Gang) -> Iterator[Effect]:
        """Tell the gang what to do with its pods, and yield the job's other children and its status.

        Whatever is told to the gang is stored before any of these effects happens.
        """

    @abstractmethod
    def reject(self, job: Job, error: Invalid) -> Iterator[Effect]:
        """Say in the job's status that its spec is wrong. Pods that it has are left as they are."""

    def finalize(self, job: Job) -> Iterator[Effect]:
        """Do what the finalizers of a job that is being deleted wait for, even if its owner is gone."""
        yield from ()

    def suspending(self, suspended: bool) -> Manifest | None:
        """The patch to its spec that sets `suspend`, if it has that field."""
        patch: Manifest | None = None
        for key in reversed(self.suspend_field):
            patch = {key: patch or suspended}
        return patch

    def serves(self, job: Object) -> bool:
        """False if the object is another controller's, and must not be touched."""
        return True

    def finishes(self, job: Object) -> bool:
        """False if the job runs until it is deleted."""
        return True

    def pod_group(self, job: Object) -> GroupPolicy | None:
        """What to ask of another gang scheduler, where one is in use. None if it cannot be given the pods."""
        return GroupPolicy(job.metadata.name)

    def has_started(self, job: Object) -> bool:
        """Whether its status says that another operator has had other controllers start its pods."""
        return False

    def priority(self, job: Object) -> int | None:
        """A priority that the spec itself gives."""
        return None
