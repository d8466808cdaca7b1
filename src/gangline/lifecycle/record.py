"""A job's record: all that Gangline must remember of it, stored on its Workload.

Every later release must read it, with the scheduling types inside it. Add fields with defaults; change a
meaning only together with `VERSION` and a migration. Only `phases.py` makes a changed record.
"""

import base64
import zlib
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from gangline.lifecycle.migration import from_format_1
from gangline.lifecycle.pod_sets import Mutation
from gangline.lifecycle.slots import Assignment, SlotRef, StoredSlot
from gangline.model.actions import PodRequest
from gangline.model.errors import GanglineError, Invalid
from gangline.model.objects import Meta
from gangline.model.pods import Pod
from gangline.model.quantities import times, total
from gangline.queues.checks import PodSetUpdate
from gangline.scheduling import Grant, Nomination, Refusal, Standing, Victim

RECORD_ANNOTATION = "gangline.dev/grant"
VERSION = 2
ONE_INCIDENT = 120
"""Seconds within which failures are put down to one fault. A pod's peers fail as soon as its node dies, and
Kubernetes takes most of a minute to mark that."""
OUT_OF_TIME = "MaximumExecutionTimeExceeded"
IDLE = "IdleTimeout"
REJECTED = "AdmissionCheckRejected"
FAILED_TO_START = "FailedToStart"
PARKING = OUT_OF_TIME, IDLE, REJECTED, FAILED_TO_START
"""The causes of an eviction that park the job."""
_NODES_NAMED = 32
_PLAIN_UP_TO = 32 * 1024
_ENCODER = msgspec.json.Encoder(order="deterministic")


class UnreadableRecord(Invalid):
    """Its job is told, and otherwise left as it is."""


class Phase(StrEnum):
    PENDING = "Pending"
    INACTIVE = "Inactive"
    QUOTA_RESERVED = "QuotaReserved"
    STARTING = "Starting"
    RUNNING = "Running"
    RECOVERING = "Recovering"
    FINISHED = "Finished"


class Dispensable(StrEnum):
    IDLE = "Idle"
    PAST_LIMIT = "PastLimit"
    INTRUDES = "OnReservedNodes"


class StoredGrant(Struct, frozen=True, omit_defaults=True):
    """It keeps the terms on which it was given, whatever becomes of the job's labels."""

    at: float
    queued: float = 0
    queue: str = ""
    local_queue: str = ""
    cohort: str = ""
    priority: int = 0
    time_limit: float | None = None
    assignments: Mapping[str, Assignment] = {}
    program: str = ""
    """A digest of what its containers run, by which jobs are known to be alike."""
    priority_class: str = ""
    protected: bool = False
    unqueued: bool = False
    """Whether it was charged to its queue for room that it had already."""
    replica: bool = False
    limit: float | None = None
    """The most seconds that it holds its room, whichever limit ends it, with its pods' grace period."""
    deadline: float | None = None
    """The end that its pods are told of."""
    run_time: float | None = None
    """What its queue allows it."""
    stop_at: float | None = None
    """When its pods must be told to stop, to be gone within that."""
    dispensable: Dispensable | None = None
    """Why it keeps its room only until another job needs it."""
    checks: tuple[str, ...] = ()
    """The admission checks that it has passed."""
    reserved_at: float = 0
    """When its quota was reserved for them."""
    updates: Mapping[str, PodSetUpdate] = {}
    """What they have added to its pods, by pod set."""

    @property
    def flavors(self) -> set[str]:
        return {name for each in self.assignments.values() for name in each.choice.flavors.values()}

    @property
    def standing(self) -> Standing:
        if self.unqueued:
            return Standing.UNQUEUED
        return Standing.PROTECTED if self.protected else Standing.ADMITTED


class Attempt(Struct, frozen=True, omit_defaults=True):
    """The job's run under its present grant, or under its last."""

    number: int = 0
    adopted: bool = False
    """Whether other controllers started it."""
    adopting: Mapping[str, tuple[str, int]] = {}
    """The pod set and serial of each pod, by UID, until all have been labelled."""
    heirs: Mapping[str, str] = {}
    """The pod set of each batch Job that it was adopted with, by UID. Only their pods get in with no gate."""
    seen_below: int = 0
    """Every slot with a lower serial has had its pod, so that a missing one is lost."""
    short_since: float | None = None
    """Since when it has lacked room for a pod that it cannot do without."""
    growing_since: float | None = None
    usage: Mapping[str, float] = {}
    """What it has held, times seconds, up to `usage_at`."""
    usage_at: float = 0
    restarted_at: float | None = None
    """When its last try ended, if one has under this grant."""

    def inherits(self, pod: Meta) -> str | None:
        """The pod set in which that pod may have a slot."""
        return self.heirs.get(pod.controller.uid) if pod.controller else None


class PastAttempt(Struct, frozen=True):
    attempt: int
    granted: float
    ended: float
    outcome: str
    message: str = ""
    user: str = ""
    nodes: tuple[str, ...] = ()


class Wait(Struct, frozen=True, omit_defaults=True):
    """Why the job, or a part of it, does not run."""

    reason: str
    message: str
    at: float = 0
    hopeless: bool = False
    """Whether only a change to the job, the queues or the nodes can end the wait."""
    refusal: Refusal | None = None
    hint: str = ""
    """The end of the message, which is not the refusal's."""


class Eviction(Struct, frozen=True, omit_defaults=True):
    """Why the job last lost its grant."""

    reason: str
    message: str
    at: float
    cause: str = ""
    count: int = 0
    """How many starts in a row have failed."""
    retry_at: float = 0
    occasion: str = ""
    """A digest of the checks' entries that it answers, which stand until the Workload's status is written."""


class Fault(StrEnum):
    REJECTED = "PodRejected"
    FAILED_FIRST = "FailedFirst"
    NEVER_STARTED = "NeverStarted"
    UNSCHEDULABLE = "Unschedulable"
    NODE_LOST = "NodeLost"


class NodeFault(Struct, frozen=True, omit_defaults=True):
    """Something that went wrong with one of the job's pods, and the node on which it did."""

    node: str
    fault: Fault
    pod: str
    """Its UID."""
    at: float
    message: str
    ran: int = 0
    """Seconds that the pod had run."""
    gpus: bool = False
    program: str = ""


class Outcome(Struct, frozen=True, omit_defaults=True):
    succeeded: bool
    message: str
    keeps: str = ""
    """Why the job keeps its room until it is deleted, if it does."""


class StoredNomination(Struct, frozen=True, omit_defaults=True):
    nomination: Nomination
    ask: str | None = None
    """A digest of the ask that it answers. Format 1's cannot be compared."""


class Asking(Struct, frozen=True, omit_defaults=True):
    """What has come of the job's asking for room."""

    nominated: StoredNomination | None = None
    spared: tuple[Victim, ...] = ()
    """Victims that were not evicted, since the namespace's ResourceQuota would still have no room."""
    oversized: str | None = None
    """A digest of the pod sets whose grant would not fit in the record."""


class KindState(Struct, frozen=True, omit_defaults=True):
    """Of the job itself, or of a child that shares its grant."""

    restarts: int = 0
    """How often it has started again under a grant that it kept."""
    state: Any = None
    """The kind's own struct, as JSON, since upstream's CRDs drop status fields that they do not know."""


class Record(Struct, frozen=True, omit_defaults=True):
    version: int
    phase: Phase
    queued: float | None = None
    """When the job is taken to have joined the line. Unset, that is when it was created."""
    waited: float = 0
    """While it is inactive: the seconds that it had waited before."""
    serial: int = 1
    """The next to be used."""
    reserved: StoredGrant | None = None
    """Quota with no nodes, which it holds in place of a grant while admission checks run."""
    grant: StoredGrant | None = None
    attempt: Attempt = Attempt()
    history: tuple[PastAttempt, ...] = ()
    tries: tuple[PastAttempt, ...] = ()
    """As `history`, but for each start of its program, of which one attempt may have many."""
    restarts: int = 0
    """How many tries have ended under a grant that it kept."""
    first_failure: str = ""
    ran: float = 0
    """Seconds that earlier attempts held a grant."""
    asking: Asking = Asking()
    wait: Wait | None = None
    eviction: Eviction | None = None
    node_faults: tuple[NodeFault, ...] = ()
    """The last few, the latest last."""
    outcome: Outcome | None = None
    mutations: Mapping[str, Mutation] = {}
    own: KindState = KindState()
    children: Mapping[str, KindState] = {}
    log: PodRequest | None = None
    """Where to read the job's output, if no pod prints it."""
    user: str = ""
    parent: str = ""
    """What has made the job, as KIND/NAME."""
    remarks: tuple[str, ...] = ()
    """What is amiss with its labels and annotations."""
    after: str = ""
    """The predecessors that it has seen end as it wished, which it never asks about again."""
    gated: bool = False
    """Whether it is behind a start gate."""
    former_grant: StoredGrant | None = None
    """The terms of its last, without the room, for its history."""

    @staticmethod
    def of(workload: Meta) -> "Record | None":
        try:
            text = workload.annotations.get(RECORD_ANNOTATION)
            return _decoded(text) if text else None
        except GanglineError as error:
            raise UnreadableRecord("", f"Workload {workload.name} {error}") from None

    def encode(self) -> str:
        plain = _ENCODER.encode(self)
        if len(plain) > _PLAIN_UP_TO:  # An object's annotations may take 256 KiB in all.
            plain = _ENCODER.encode(_Envelope(self.version, base64.b64encode(zlib.compress(plain)).decode()))
        return plain.decode()

    @property
    def started(self) -> bool:
        """Whether the job has a grant, and is past its start."""
        return self.grant is not None and self.phase is not Phase.STARTING

    @property
    def quota(self) -> StoredGrant | None:
        """What it holds of its queue, with or without nodes."""
        return self.grant or self.reserved

    @property
    def tenure(self) -> int:
        """Tells one holding of room from the next. Quota that is only reserved is no attempt yet."""
        return -self.serial if self.reserved else self.attempt.number

    @property
    def assignments(self) -> Mapping[str, Assignment]:
        return self.grant.assignments if self.grant else {}

    @property
    def owner(self) -> str:
        """For a pod, what has made it, as KIND/NAME."""
        return str((self.own.state or {}).get("owner", ""))

    @property
    def out_of_time(self) -> bool:
        """Whether it was parked at its time limit, and has not been resumed."""
        return (
            self.phase is Phase.INACTIVE and self.eviction is not None and self.eviction.cause == OUT_OF_TIME
        )

    def waiting_since(self, created: float) -> float:
        return max(self.queued or created, self.eviction.at if self.eviction else 0)

    @property
    def past_tries(self) -> list[PastAttempt]:
        # An earlier release noted only whole attempts.
        older = (each for each in self.history if not self.tries or each.ended < self.tries[0].granted)
        return [*(each for each in older if not self.restarts), *self.tries]

    @property
    def try_number(self) -> int:
        return self.attempt.number + self.restarts

    @property
    def failure(self) -> str:
        """The first. A kind that judges its pods' failures knows best which that was."""
        states = (each.state or {} for each in (self.own, *self.children.values()))
        return next(filter(None, (each.get("first_failure") for each in states)), self.first_failure)

    def present_try(
        self, now: float, pods: Sequence[Pod], outcome: str = "", message: str = ""
    ) -> PastAttempt:
        """The first under a grant begins with that, and a later one once the pause before it is over."""
        assert self.grant
        nodes = sorted(self._nodes_of_try(pods, self.attempt.restarted_at or self.grant.at) - {""})
        nodes[_NODES_NAMED:] = [f"+{len(nodes) - _NODES_NAMED}"] * (len(nodes) > _NODES_NAMED)
        first, *rest = message.strip().split("\n")
        brief = "\n".join(line[:200] for line in (first, *rest[-1:]))
        began = self.grant.at
        if since := self.attempt.restarted_at:
            began = max(since, min((each for pod in pods for each in pod.starts_after(since)), default=since))
        return PastAttempt(self.try_number, began, max(began, now), outcome, brief, self.user, tuple(nodes))

    def _nodes_of_try(self, pods: Sequence[Pod], began: float) -> set[str]:
        """A pod that has succeeded has no slot any more, and the slot of one that is gone may have moved."""
        this_try, refs = (self.attempt.number, self.restarts), ((e, SlotRef.of(e.metadata)) for e in pods)
        ran = {pod.spec.node_name for pod, ref in refs if ref and (ref.attempt, ref.restarts) == this_try}
        blamed = {each.node for each in self.node_faults if each.at > began}
        return blamed if blamed and not pods else ran | {slot.node for slot in self.slots()}

    def knows(self, attempt: int) -> bool:
        """Whether it has seen that attempt, as it has not if its Workload has since been deleted."""
        current = self.grant is not None and self.attempt.number == attempt
        return current or any(each.attempt == attempt for each in self.history)

    def slots(self) -> Iterator[StoredSlot]:
        return (slot for each in self.assignments.values() for slot in each.slots)

    def held(self) -> dict[str, int]:
        return total(times(each.requests, each.with_room) for each in self.assignments.values())

    def usage_by(self, now: float) -> dict[str, float]:
        """What this attempt has held, times seconds."""
        usage, held = self.attempt.usage, self.held()
        seconds = now - max(self.attempt.usage_at, self.grant.at if self.grant else now)
        return {name: usage.get(name, 0) + held.get(name, 0) * seconds for name in sorted({*usage, *held})}

    def ended(self, now: float, reason: str, message: str = "") -> PastAttempt:
        """The present attempt, as it goes into the history. The job's outcome comes before other reasons."""
        assert self.grant
        if outcome := self.outcome:
            reason, message = "Succeeded" if outcome.succeeded else "Failed", outcome.message
        return PastAttempt(self.attempt.number, self.grant.at, now, reason, message[:300], self.user)

    def for_scheduler(self, job: str, namespace: str = "") -> Grant | None:
        if not (grant := self.quota):
            return None
        assignments = grant.assignments.values()
        return Grant(
            job,
            {serial: charge for each in assignments for serial, charge in each.charges(grant.queue)},
            *(self.serial, self.tenure, grant.queue, grant.priority, grant.queued, grant.at),
            spare=tuple(replica for each in assignments for replica in each.spare()),
            finished=bool(grant.dispensable)
            or (self.phase is Phase.FINISHED and all(slot.done for slot in self.slots())),
            cohort=grant.cohort,
            user=self.user,
            standing=grant.standing,
            replica=grant.replica,
            limit=grant.limit,
            namespace=namespace,
        )


class _Envelope(Struct):
    version: int
    packed: str = ""


@lru_cache(32)  # A record is read by the feed and by its job's next decisions.
def _decoded(text: str) -> Record:
    try:
        envelope = msgspec.json.decode(text, type=_Envelope)
        if envelope.version > VERSION:
            raise GanglineError("was written by a newer Gangline; upgrade.")
        plain = zlib.decompress(base64.b64decode(envelope.packed)) if envelope.packed else text
        if envelope.version == 1:
            return msgspec.convert(from_format_1(msgspec.json.decode(plain)), Record)
        return msgspec.json.decode(plain, type=Record)
    except (ValueError, LookupError, TypeError, AttributeError, zlib.error) as error:
        raise GanglineError(f"has a damaged {RECORD_ANNOTATION}: {error}") from None
