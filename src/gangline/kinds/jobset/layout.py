"""A JobSet's spec as entries, each beside the Jobs that it has now."""

from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec import Struct

from gangline.kinds.builtin.child_jobs import ChildJob
from gangline.kinds.jobset import validation
from gangline.kinds.jobset.api import Dependency, Spec
from gangline.kinds.jobset.validation import EXCLUSIVE, JobTemplate
from gangline.lifecycle.job import Job
from gangline.model.names import digest
from gangline.model.objects import Manifest
from gangline.model.resources import JOB


class Entry(Struct, frozen=True):
    """One of `replicatedJobs`."""

    name: str
    path: str
    group: str
    written: Manifest
    template: JobTemplate
    depends_on: tuple[Dependency, ...]
    follows: frozenset[str]
    """The entries that must complete before it starts, directly or through others. They name its stage."""
    topology: str
    """The node label in whose domains each of its Jobs is to be alone, if any."""
    first_index: int
    """The index of its first Job among all the JobSet's."""
    first_in_group: int
    jobs: Mapping[str, ChildJob | None]
    """By name, in order of index."""

    @property
    def stage(self) -> str:
        return ",".join(sorted(self.follows))

    @property
    def present(self) -> list[ChildJob]:
        return [each for each in self.jobs.values() if each]

    @property
    def complete(self) -> bool:
        return all(each and each.complete for each in self.jobs.values())

    @property
    def under_way(self) -> bool:
        """What others wait for as `Ready`."""
        return all(each and (each.ended or self.is_ready(each)) for each in self.jobs.values())

    def is_ready(self, job: ChildJob) -> bool:
        return job.runs and job.status.ready + job.status.settled >= self.template.spec.pods()

    def pods_for(self, job: ChildJob | None) -> int:
        """How many that Job will run at once from now on."""
        if not job:
            return self.template.spec.pods()
        return 0 if job.complete else self.template.spec.pods(job.status)


class Layout:
    """Raises `Invalid` if the spec is wrong."""

    def __init__(self, job: Job) -> None:
        self.job, self.spec = job, job.object.spec(Spec)
        templates = validation.check(job.name, job.meta.annotations, self.spec)
        self.children = [ChildJob.of(each) for each in job.owned(JOB)]
        self.entries: dict[str, Entry] = {}
        for each in self._entries(templates):
            self.entries[each.name] = each
        self.digest = digest(
            [(each.name, each.replicas, each.template) for each in self.spec.replicated_jobs]
        )
        self._complete = {name for name, each in self.entries.items() if each.complete}

    @property
    def in_order(self) -> bool:
        return self.spec.startup_policy.startup_policy_order == "InOrder"

    @property
    def subdomain(self) -> str:
        """Empty if its pods are to have no names."""
        network = self.spec.network
        return (network.subdomain or self.job.name) if network.enable_dns_hostnames else ""

    @property
    def decisive(self) -> list[Entry]:
        """The entries by which it succeeds."""
        return [
            self.entries[name] for name in self.spec.success_policy.target_replicated_jobs or self.entries
        ]

    def is_due(self, entry: Entry) -> bool:
        """Whether its stage has come, so that it needs room."""
        return entry.follows <= self._complete or bool(entry.present)

    def startable(self) -> list[Entry]:
        """The entries whose stage has come, and whose `dependsOn` is met."""

        def is_met(dependency: Dependency) -> bool:
            other = self.entries[dependency.name]
            return other.complete if dependency.status == "Complete" else other.under_way

        return [e for e in self.entries.values() if self.is_due(e) and all(map(is_met, e.depends_on))]

    def stages_served_by(self, entry: Entry) -> frozenset[str]:
        """The later stages that wait for it to be `Ready`, and so mean to run beside it."""
        ready = Dependency(entry.name, "Ready")
        clients = (e for e in self.entries.values() if ready in e.depends_on and entry.name not in e.follows)
        return frozenset(each.stage for each in clients) - {entry.stage}

    def _entries(self, templates: list[JobTemplate]) -> Iterator[Entry]:
        live = {each.meta.name: each for each in self.children if not each.meta.terminating}
        in_groups, given = Counter[str](), self.spec.replicated_jobs
        for index, (each, template) in enumerate(zip(given, templates, strict=True)):
            previous = (Dependency(given[index - 1].name, "Ready"),) if index and self.in_order else ()
            depends_on = each.depends_on or previous
            follows = {other.name for other in depends_on if other.status == "Complete"}
            names = (f"{self.job.name}-{each.name}-{number}" for number in range(each.replicas))
            yield Entry(
                name=each.name,
                path=f"spec.replicatedJobs[{index}]",
                group=each.group_name,
                written=each.template,
                template=template,
                depends_on=depends_on,
                follows=frozenset(follows.union(*(self.entries[other.name].follows for other in depends_on))),
                topology={**self.job.meta.annotations, **template.metadata.annotations}.get(EXCLUSIVE, ""),
                first_index=in_groups.total(),
                first_in_group=in_groups[each.group_name],
                jobs={name: live.get(name) for name in names},
            )
            in_groups[each.group_name] += each.replicas
