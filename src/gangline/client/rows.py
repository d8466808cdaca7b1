"""How one job stands, read from its Workload."""

import time
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct, field

from gangline.dispatch.state import UNREACHABLE, Dispatch
from gangline.lifecycle.commands import DEACTIVATED, SUSPENDED
from gangline.lifecycle.record import Record, Wait
from gangline.model.errors import GanglineError
from gangline.model.objects import Meta, Object, seconds_of
from gangline.model.quantities import PODS, amounts, for_quota, quantities, times, total
from gangline.model.resources import Resource
from gangline.queues.api import QUEUE_LABEL
from gangline.queues.multikueue import Prospect
from gangline.queues.policy import USER
from gangline.scheduling import Refusal

KEEPS_ROOM = "KeepsItsRoom"


class State(StrEnum):
    """In the order in which they are listed."""

    RUNNING = "Running"
    STARTING = "Starting"
    UNKNOWN = "Unknown"
    """It has been sent to a cluster that does not answer."""
    WAITING = "Waiting"
    SCHEDULED = "Scheduled"
    """Only of a RayCronJob."""
    SUSPENDED = "Suspended"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"
    """Only in history."""


class Start(Struct, frozen=True, rename="camel"):
    """When a waiting job will start, by the controller's last forecast."""

    expected: float | None = None
    latest: float | None = None
    """A promise, unless a job of higher priority arrives."""
    waits_for: Sequence[str] = ()
    """Jobs that must end first, as NAMESPACE/KIND/NAME, as far as the reader may see them."""
    waits_for_others: int = 0
    unknown: str = ""
    """Why none is expected."""


class JobRow(Struct, frozen=True, rename="camel"):
    namespace: str
    name: str
    kind: str
    uid: str
    state: State
    queue: str
    priority: int
    attempt: int
    since: float
    """When it began to wait, or to run."""
    pods: int
    resources: Mapping[str, str]
    """What it holds or, while it holds nothing, asks for."""
    place: int | None = None
    """In its ClusterQueue's line, from 1."""
    reason: str = ""
    message: str = ""
    refusal: Refusal | None = None
    as_of: float | None = None
    """When the refusal was stored. None if its figures are live."""
    eviction: str = field(default="", name="setback")
    hint: str = ""
    cluster_queue: str = ""
    user: str = ""
    owner: str = ""
    """What has made it, as KIND/NAME."""
    unqueued: bool = False
    """Whether it took its room without asking, and has been charged for it."""
    first_failure: str = ""
    remarks: Sequence[str] = ()
    tasks: Mapping[str, int] | None = None
    """For an array, how many are in each state."""
    start: Start | None = None
    deadline: float | None = None
    """When its time is up, while it runs."""
    ended: float | None = None
    """Given if it has been deleted, and this is from its history."""
    finished: float | None = None
    """When it succeeded or failed."""
    time_limit: float | None = None
    """In seconds, while it waits, if the reader may work that out."""
    stands_for: str = ""
    """For a RayService: the UID of the cluster whose pods and place these are."""
    cluster: str = ""
    """Where it runs or last ran, if it has been sent to another."""
    offered_to: Sequence[Prospect] = ()
    """The clusters in which it waits for room."""

    @property
    def holder(self) -> str:
        """The UID of the job that holds its grant."""
        return self.stands_for or self.uid

    @property
    def title(self) -> str:
        return f"{self.kind.lower()}/{self.name}"

    @property
    def full_title(self) -> str:
        return f"{self.namespace}/{self.title}"

    @property
    def queue_name(self) -> str:
        """The one name that people are shown: the ClusterQueue's, where it is known."""
        return self.cluster_queue or self.queue


def bare_row(resource: Resource, meta: Meta) -> JobRow:
    """All that an object says of itself, with no Workload."""
    queue, user = meta.labels.get(QUEUE_LABEL, ""), meta.annotations.get(USER, "")
    owner = f"{meta.controller.kind.lower()}/{meta.controller.name}" if meta.controller else ""
    identity = meta.namespace, meta.name, resource.kind, meta.uid
    return JobRow(*identity, State.WAITING, queue, 0, 0, meta.created, 0, {}, user=user, owner=owner)


def job_row(workload: Object) -> JobRow | None:
    """As the controller last stored it."""
    meta, spec = workload.metadata, workload.spec(dict)
    if meta.terminating or not (owner := meta.controller) or not (record := Record.of(meta)):
        return None
    if held := record.for_scheduler(owner.uid):
        size = for_quota(total(each.requests for each in held.slots.values()))
    else:
        size = total(_asked(each) for each in spec.get("podSets", ()) if not record.outcome)
    wait, eviction, grant = record.wait or Wait("", ""), record.eviction, record.grant
    sent = Dispatch.of(record)
    keeps = record.outcome.keeps if record.outcome and (held or sent.run) else ""
    last = record.quota or (record.outcome and record.former_grant)
    return JobRow(
        namespace=meta.namespace,
        name=owner.name,
        kind=owner.kind,
        uid=owner.uid,
        state=_state(record),
        queue=grant.local_queue if grant else spec.get("queueName", ""),
        priority=grant.priority if grant else spec.get("priority", 0),
        attempt=record.attempt.number,
        since=grant.at if grant else record.waiting_since(meta.created) or time.time(),
        pods=size.pop(PODS, 0),
        resources=quantities(size),
        reason=KEEPS_ROOM if keeps else wait.reason,
        message=record.outcome.message if record.outcome else wait.message,
        refusal=wait.refusal,
        as_of=wait.at if record.wait else None,
        eviction=eviction.message if eviction else "",
        hint=keeps or wait.hint,
        cluster_queue=last.queue if last else "",
        user=record.user,
        owner=record.owner or record.parent,
        unqueued=bool(grant and grant.unqueued),
        first_failure=record.failure,
        remarks=(*record.remarks, *sent.overlaps),
        cluster=sent.cluster if sent.run or record.outcome else "",
        offered_to=tuple(map(Prospect, sent.offered_to)),
        deadline=grant.deadline if grant and not record.outcome else None,
        finished=_finished(workload, record) if record.outcome else None,
    )


def _finished(workload: Object, record: Record) -> float | None:
    if record.tries:
        return record.tries[-1].ended
    conditions = workload.status(dict).get("conditions", ())
    return next((seconds_of(e["lastTransitionTime"]) for e in conditions if e["type"] == "Finished"), None)


def readable_row(workload: Object) -> JobRow | None:
    try:
        return job_row(workload)
    except GanglineError:  # The survey has logged it, and it must not hide the other jobs.
        return None


def stored_rows(workloads: Iterable[Object]) -> list[JobRow]:
    return list(filter(None, map(readable_row, workloads)))


def _asked(pod_set: Mapping[str, object]) -> dict[str, int]:
    match pod_set:
        case {
            "count": int(count),
            "template": {"spec": {"containers": [{"resources": {"requests": dict(one)}}]}},
        }:
            return times({**amounts(one), PODS: 1}, count)
        case {"count": int(count)}:
            return {PODS: count}
    return {}


def _state(record: Record) -> State:
    if record.outcome:
        return State.SUCCEEDED if record.outcome.succeeded else State.FAILED
    if record.grant and record.wait and record.wait.reason == UNREACHABLE:
        return State.UNKNOWN
    if record.grant:
        return State.RUNNING if record.started else State.STARTING
    return (
        State.SUSPENDED if record.wait and record.wait.reason in (SUSPENDED, DEACTIVATED) else State.WAITING
    )
