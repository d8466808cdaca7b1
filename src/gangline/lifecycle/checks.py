"""A job's way through its queue's admission checks.

It reserves quota and no nodes. Each check's controller then writes its own entry in the Workload's status.
Once all are ready the job asks for nodes, and any eviction sets the entries back to `Pending`.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from gangline.lifecycle.commands import DEACTIVATED, Answer, Evict
from gangline.lifecycle.gang import Gang
from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import ResolvedPodSet
from gangline.lifecycle.record import FAILED_TO_START, REJECTED, Record, Wait
from gangline.model.errors import Invalid
from gangline.model.names import digest
from gangline.model.objects import Manifest, Object, at, seconds_of, timestamp, to_manifest
from gangline.model.selectors import Labels, equal_to
from gangline.queues.api import CLUSTER_QUEUE
from gangline.queues.checks import (
    ADMISSION_CHECK,
    CheckSpec,
    Entry,
    PodSetUpdate,
    QueueChecks,
    State,
    entries_of,
)
from gangline.queues.workloads import pod_set_name
from gangline.scheduling import Check

UNSATISFIED = "UnsatisfiedAdmissionChecks"
_LEAST_PAUSE = 1
"""Seconds, or a controller that always says `Retry` at once would keep both busy."""
_LONGEST_MESSAGE = 3000
_PARTS = {
    "labels": "metadata.labels",
    "annotations": "metadata.annotations",
    "node_selector": "spec.nodeSelector",
}


class Checks(Struct, frozen=True):
    of_queue: tuple[Check, ...] = ()
    entries: Mapping[str, Entry] = {}
    shows_quota: bool = False
    """Whether the Workload's status does. The write that takes that away also sets the entries back."""
    parked: bool = False

    @classmethod
    def of(cls, job: Job, queue: str, workload: Object | None) -> "Checks":
        entries = entries_of(workload) if workload else {}
        shows_quota = bool(workload and entries and "admission" in workload.status(dict))
        parked = bool(workload and entries and workload.spec(dict).get("active") is False)
        return cls(checks_of_queue(job, queue), entries, shows_quota, parked)

    def required(self, record: Record) -> list[str]:
        """Before it has flavors, those that apply to all. A check that is added later spares a grant."""
        if record.grant:
            return list(record.grant.checks)
        flavors = record.reserved.flavors if record.reserved else ()
        return [each.name for each in self.of_queue if each.applies_to(flavors)]

    def saying(self, record: Record, *states: State) -> list[Entry]:
        names = self.required(record) if record.quota else self.entries
        return [entry for name in names if (entry := self.entries.get(name)) and entry.state in states]

    def are_outdated(self, record: Record) -> bool:
        """Whether the entries are about quota that the job no longer holds, or have been acted on."""
        return not record.quota and bool(self.shows_quota or self.saying(record, State.RETRY, State.REJECTED))

    def wait(self, record: Record) -> Wait | None:
        """For a job that has reserved its quota, until all are ready."""
        said = []
        for name in self.required(record) if record.reserved else ():
            if not (entry := self.entries.get(name)) or entry.state is not State.READY:
                said.append(f"It waits for admission check {name}{_said(entry)}")
        return Wait(UNSATISFIED, "Its quota is reserved. " + "\n".join(said)) if said else None

    def closed_flavors(self, record: Record) -> frozenset[str]:
        """Or a job could start small, and grow into a flavor whose check it has never met."""
        if not (grant := record.grant) or not self.of_queue:
            return frozenset()
        unmet = (each.flavors for each in self.of_queue if each.name not in grant.checks)
        return frozenset[str]().union(*unmet) - grant.flavors


def checks_of_queue(job: Job, queue: str) -> tuple[Check, ...]:
    stored = job.world.get(CLUSTER_QUEUE, "", queue, Object) if queue else None
    return stored.spec(QueueChecks).checks if stored else ()


def spec_of(job: Job, check: str, controller: str) -> CheckSpec | None:
    """If the check is that controller's."""
    stored = job.world.get(ADMISSION_CHECK, "", check, Object)
    return spec if stored and (spec := stored.spec(CheckSpec)).controller_name == controller else None


def _said(entry: Entry | None) -> str:
    message = entry.message.strip()[:_LONGEST_MESSAGE] if entry else ""
    return f": {message}{'.' * (message[-1] not in '.!?')}" if message else "."


def obey(gang: Gang, checks: Checks) -> Iterator[Evict]:
    """`Rejected` parks the job, and `Retry` sends it back to its line, even if it runs."""
    record = gang.record
    failing = checks.saying(record, State.REJECTED) or checks.saying(record, State.RETRY)
    if not failing or record.outcome:
        return
    first, occasion = failing[0], digest(failing)
    if not record.quota and record.eviction and record.eviction.occasion == occasion:
        return
    if first.state is State.REJECTED:
        message = f"Admission check {first.name} rejected it{_said(first)}"
        yield Evict(DEACTIVATED, message, REJECTED, occasion=occasion)
        return
    due = max(_changed(each, gang.now) + (each.requeue_after_seconds or 0) for each in failing)
    when = f" from {timestamp(due)}" * (due > gang.now + _LEAST_PAUSE)
    message = f"Admission check {first.name} has it try again{when}{_said(first)}"
    yield Evict("AdmissionCheck", message, not_before=max(due, gang.now + _LEAST_PAUSE), occasion=occasion)


def _changed(entry: Entry, now: float) -> float:
    return min(seconds_of(entry.last_transition_time), now) if entry.last_transition_time else now


# What checks add to pods.


def updated(gang: Gang, checks: Checks) -> tuple[Gang, list[Evict]]:
    """The view whose pod sets have the additions, or else the eviction of a job with which they clash."""
    record = gang.record
    try:
        updates = record.grant.updates if record.grant else dict(_updates(gang, checks))
    except Invalid as clash:
        return gang, [Evict(DEACTIVATED, f"It cannot start: {clash}.", FAILED_TO_START)]
    if not updates:
        return gang, []
    pod_sets = {
        key: _with(each, updates[key]) if key in updates else each for key, each in gang.pod_sets.items()
    }
    return replace(gang, pod_sets=pod_sets, _slots={}), []


def _updates(gang: Gang, checks: Checks) -> Iterator[tuple[str, PodSetUpdate]]:
    if not (quota := gang.record.reserved):
        return
    ready = checks.saying(gang.record, State.READY)
    for key, pod_set in gang.pod_sets.items():
        given = [
            (e.name, each) for e in ready for each in e.pod_set_updates if each.name == pod_set_name(key)
        ]
        if given:
            flavors = quota.assignments[key].choice.labels if key in quota.assignments else {}
            yield key, _merged(pod_set, flavors, given)


def _merged(
    pod_set: ResolvedPodSet, flavors: Labels, given: Sequence[tuple[str, PodSetUpdate]]
) -> PodSetUpdate:
    """Raises `Invalid` if one would change a value, since they may only add."""
    added: dict[str, dict[str, str]] = {part: {} for part in _PARTS}
    for part, path in _PARTS.items():
        own = {
            **(at(pod_set.spec.template, path.split(".")) or {}),
            **(flavors if part == "node_selector" else {}),
        }
        for check, key, value in ((c, *item) for c, each in given for item in getattr(each, part).items()):
            sets = f'admission check {check} sets {path}["{key}"] of {pod_set.spec.key} to {value!r}'
            if key.startswith("gangline.dev/"):
                raise Invalid("", f"{sets}, and that key is Gangline's")
            if (before := added[part].setdefault(key, own.get(key, value))) != value:
                raise Invalid("", f"{sets}, and it is {before!r} already")
    tolerations = tuple(dict.fromkeys(each for _, update in given for each in update.tolerations))
    return PodSetUpdate("", added["labels"], added["annotations"], added["node_selector"], tolerations)


def _with(pod_set: ResolvedPodSet, update: PodSetUpdate) -> ResolvedPodSet:
    shape, own = pod_set.demand.shape, pod_set.demand.shape.constraints
    selector = own.selector + equal_to(update.node_selector)
    tolerations = own.tolerations + update.tolerations
    shape = replace(
        shape,
        constraints=replace(own, selector=selector, tolerations=tolerations),
        pod_info=replace(shape.pod_info, labels={**update.labels, **shape.pod_info.labels}),
    )
    return replace(pod_set, demand=replace(pod_set.demand, shape=shape), update=update)


# The Workload's status.


def entries_to_store(
    gang: Gang, checks: Checks, stored: Sequence[Manifest], answers: Sequence[Answer]
) -> list[Manifest]:
    """Another controller's entry stays as it wrote it, until an eviction."""
    record, old = gang.record, {each["name"]: each for each in stored}
    if record.outcome:
        return list(stored)
    names = checks.required(record)
    if not record.quota:  # Their counts of retries must last until it has flavors again.
        names += (each.name for each in checks.of_queue if each.name in old and each.name not in names)
    ours = {each.entry.name: each.entry for each in answers if each.entry}

    # A word about no quota stands until it has had its effect, or its controller would only repeat it.
    paused = checks.parked or (record.eviction and gang.now < record.eviction.retry_at)
    resets = checks.are_outdated(record) and (checks.shows_quota or not paused)

    def entry(name: str) -> Manifest:
        before = checks.entries.get(name)
        if not before:
            new = ours.get(name) or Entry(name, State.READY if record.grant else State.PENDING)
        elif resets:
            so_far = before.retry_count or 0
            count = {State.RETRY: so_far + 1, State.PENDING: so_far}.get(before.state)
            new = Entry(name, State.PENDING, retry_count=count or None)
        elif name in ours:
            new = replace(ours[name], retry_count=before.retry_count)
        else:
            return old[name]
        since = before.last_transition_time if before and before.state is new.state else ""
        return {"message": "", **to_manifest(new), "lastTransitionTime": since or timestamp(gang.now)}

    return list(map(entry, names))
