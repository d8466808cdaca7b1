"""The kinds whose pods other controllers make. Wrappers and standalone kinds read the same rows."""

from collections.abc import Callable, Iterator
from datetime import datetime

from msgspec import Struct

from gangline.model.objects import Manifest, Object, Wire, read
from gangline.model.pod_statuses import PodCondition
from gangline.model.pods import Named
from gangline.model.resources import CRON_JOB, DEPLOYMENT, JOB, POD, REPLICA_SET, STATEFUL_SET, Resource

JOB_SET = Resource("jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets")
LEADER_WORKER_SET = Resource("leaderworkerset.x-k8s.io", "v1", "LeaderWorkerSet", "leaderworkersets")

Steps = tuple[str | int, ...]
USUAL_PLACE = ("spec", "template")


class Template(Struct, frozen=True):
    """Where a pod template stands in an object, and how many pods are made from it at once."""

    name: str
    steps: Steps
    count: int
    awaited: bool = True
    added_volumes: tuple[str, ...] = ()
    """The volumes that its controller gives each pod, as a StatefulSet does for its claim templates."""

    @property
    def path(self) -> str:
        parts = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps)
        return "".join(parts).lstrip(".")

    def with_added_volumes(self, pod: Manifest) -> Manifest:
        """The pod's spec for a dry run, with an emptyDir in place of each."""
        own = [each for each in pod.get("volumes", ()) if each.get("name") not in self.added_volumes]
        return {**pod, "volumes": [*own, *({"name": name, "emptyDir": {}} for name in self.added_volumes)]}


class Ending(Struct, frozen=True):
    succeeded: bool
    message: str
    at: datetime | None


class Row(Struct, frozen=True):
    """What Gangline knows of one such kind."""

    templates: Callable[[Manifest, Manifest], Iterator[Template]] | None
    """From the object's spec and status. None if their counts cannot be told from the object alone."""
    suspend_field: tuple[str, ...] = ()
    ends_with: tuple[str, str] | None = None
    """The conditions of its success and its failure. None if it runs until it is deleted."""
    ttl_field: tuple[str, ...] = ()

    def ending(self, made: Object) -> Ending | None:
        if not self.ends_with or not (said := made.status(JobStatus).holding(*self.ends_with)):
            return None
        return Ending(said.type == self.ends_with[0], said.message or said.reason, said.last_transition_time)


class JobStatus(Wire, frozen=True):
    active: int = 0
    ready: int = 0
    terminating: int = 0
    succeeded: int = 0
    failed: int = 0
    completion_time: datetime | None = None
    failed_indexes: str = ""
    """As `1,3-5`: those that have used up their `backoffLimitPerIndex`."""
    conditions: tuple[PodCondition, ...] = ()

    @property
    def settled(self) -> int:
        """How many of its completions will not be run again."""
        spans = (each.split("-") for each in self.failed_indexes.split(",") if each)
        return self.succeeded + sum(int(each[-1]) - int(each[0]) + 1 for each in spans)

    def holding(self, *names: str) -> PodCondition | None:
        """The first condition of these types that is true."""
        return next((each for each in self.conditions if each.type in names and each.status == "True"), None)


_UNSTARTED = JobStatus()


class JobSpec(Wire, frozen=True):
    template: Manifest = {}
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    active_deadline_seconds: int | None = None
    managed_by: str = "kubernetes.io/job-controller"

    def pods(self, status: JobStatus = _UNSTARTED) -> int:
        """How many it will run at once from now on."""
        if status.holding("SuccessCriteriaMet"):
            return 0
        if self.completions is None:
            return status.active if status.succeeded else self.parallelism
        return max(0, min(self.parallelism, self.completions - status.settled))


class _VolumeClaim(Wire, frozen=True):
    metadata: Named = Named()


class _Replicated(Wire, frozen=True):
    replicas: int = 1
    volume_claim_templates: tuple[_VolumeClaim, ...] = ()


class _JobTemplate(Wire, frozen=True):
    spec: JobSpec


class _ReplicatedJob(Wire, frozen=True):
    name: str
    template: _JobTemplate
    replicas: int = 1
    depends_on: tuple[Manifest, ...] = ()


class _JobSet(Wire, frozen=True):
    replicated_jobs: tuple[_ReplicatedJob, ...] = ()


def _of_pod(spec: Manifest, status: Manifest) -> Iterator[Template]:
    yield Template("pod", (), 1)


def _of_job(spec: Manifest, status: Manifest) -> Iterator[Template]:
    yield Template("pods", USUAL_PLACE, read(spec, JobSpec, "spec").pods(read(status, JobStatus, "status")))


def _of_replicas(spec: Manifest, status: Manifest) -> Iterator[Template]:
    given = read(spec, _Replicated, "spec")
    volumes = tuple(each.metadata.name for each in given.volume_claim_templates)
    # A rolling update needs room for the pods that it adds before it removes others.
    yield Template("pods", USUAL_PLACE, max(given.replicas, status.get("replicas", 0)), added_volumes=volumes)


def _of_job_set(spec: Manifest, status: Manifest) -> Iterator[Template]:
    for index, each in enumerate(read(spec, _JobSet, "spec").replicated_jobs):
        steps = ("spec", "replicatedJobs", index, "template", *USUAL_PLACE)
        yield Template(
            each.name, steps, max(each.replicas, 0) * each.template.spec.pods(), not each.depends_on
        )


_SUSPEND, _TTL = ("suspend",), ("ttlSecondsAfterFinished",)

TABLE = {
    POD: Row(_of_pod, ends_with=("Succeeded", "Failed")),
    JOB: Row(_of_job, _SUSPEND, ("Complete", "Failed"), _TTL),
    DEPLOYMENT: Row(_of_replicas),
    STATEFUL_SET: Row(_of_replicas),
    JOB_SET: Row(_of_job_set, _SUSPEND, ("Completed", "Failed"), _TTL),
    LEADER_WORKER_SET: Row(None),
}

TEMPLATE_PLACES: dict[Resource, tuple[tuple[str, ...], ...]] = {
    **dict.fromkeys((JOB, DEPLOYMENT, REPLICA_SET, STATEFUL_SET), (USUAL_PLACE,)),
    CRON_JOB: (("spec", "jobTemplate"), ("spec", "jobTemplate", *USUAL_PLACE)),
    LEADER_WORKER_SET: tuple(
        ("spec", "leaderWorkerTemplate", f"{each}Template") for each in ("leader", "worker")
    ),
}
"""Where a kind has the templates of things that may queue by themselves."""
