"""The stored formats: a job's record on its Workload, and a pod's ticket.

Both must stay readable by every later release, with the scheduling types inside them. Add fields with
defaults; change a meaning only together with `VERSION` and a migration.
"""

import base64
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gangline.model.actions import PodRequest
from gangline.model.errors import GanglineError
from gangline.model.objects import Meta
from gangline.model.quantities import times, total
from gangline.model.selectors import Labels
from gangline.model.sharing import shared, shared_mapping
from gangline.scheduling import Charge, Choice, Grant, Nomination, PodInfo, Refusal

RECORD_ANNOTATION = "gangline.dev/grant"
SLOT_ANNOTATION = "gangline.dev/slot"
VERSION = 1

_PLAIN_UP_TO = 32 * 1024
_ENCODER = msgspec.json.Encoder(order="deterministic")


class StoredSlot(Struct, array_like=True, omit_defaults=True):
    """The place of one pod."""

    index: int
    serial: int = 0
    """Names the pod, and is never used twice. 0 while the slot has no pod."""
    node: str | None = None
    """None while the slot holds no room, and "" where another scheduler chooses."""
    strikes: int = 0
    not_before: float = 0
    done: bool = False

    @property
    def vacant(self) -> bool:
        return self.node is None and not self.done


class Assignment(Struct, omit_defaults=True):
    """What one role has been granted."""

    shape: str = ""
    """A digest of the shape that its latest slots were granted for."""
    requests: Mapping[str, int] = {}
    persona: PodInfo = PodInfo()
    choice: Choice = Choice()
    slots: list[StoredSlot] = []
    hosts: int = 1
    minimum: int | None = None
    most: int = 0
    """The most slots that it has had filled."""

    def replicas(self) -> dict[int, list[StoredSlot]]:
        replicas: dict[int, list[StoredSlot]] = {}
        for slot in self.slots:
            replicas.setdefault(slot.index // self.hosts, []).append(slot)
        return replicas

    def charges(self, queue: str) -> Iterator[tuple[int, Charge]]:
        """The room that its slots hold, by serial."""
        requests, flavors = shared_mapping(self.requests), shared_mapping(self.choice.flavors)
        persona = replace(self.persona, labels=shared_mapping(self.persona.labels))
        for slot in self.slots:
            if slot.node is not None:
                yield slot.serial, Charge(shared(slot.node), requests, persona, queue, flavors)

    def spare(self) -> Iterator[tuple[int, ...]]:
        placed = [slots for _, slots in sorted(self.replicas().items()) if slots[0].node is not None]
        for slots in reversed(placed[self.minimum // self.hosts :] if self.minimum is not None else []):
            yield tuple(slot.serial for slot in slots)


class Learnt(Struct, frozen=True):
    """What admission made of a role's pods, for as long as their template has this digest."""

    template: str
    requests: Mapping[str, int]
    node_selector: Labels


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


class Outcome(Struct, frozen=True, omit_defaults=True):
    succeeded: bool
    message: str
    keeps: str = ""
    """Why the job keeps its room until it is deleted, if it does."""


class PastAttempt(Struct, frozen=True):
    attempt: int
    granted: float
    ended: float
    outcome: str
    message: str = ""


class StoredNomination(Struct, frozen=True):
    ask: str
    """A digest of the ask that it answers."""
    claim: Nomination


class Record(Struct, omit_defaults=True):
    """A job's grant, and all else that Gangline must remember of the job."""

    version: int
    attempt: int = 0
    serial: int = 1
    """The next to be used."""
    seen: int = 0
    """Every slot with a lower serial has had its pod, so that a missing one is lost."""
    granted: float | None = None
    queue: str = ""
    local_queue: str = ""
    priority: int = 0
    created: float = 0
    time_limit: float | None = None
    sets: dict[str, Assignment] = {}
    restarts: dict[str, int] = {}
    """How often the job, or an inner one, has started again under a grant that it kept."""
    whole: bool = False
    """Whether this attempt has had all its pods ready."""
    broken: float | None = None
    growing: float | None = None
    ran: float = 0
    """Seconds that earlier attempts held a grant."""
    spent: dict[str, float] = {}
    """What this attempt has held, times seconds, up to `spent_at`."""
    spent_at: float = 0
    adopted: bool = False
    """Whether this attempt was started by other controllers."""
    adopting: dict[str, tuple[str, int]] = {}
    """The role and serial of each pod, by UID, until all have been labelled."""
    wait: Wait | None = None
    claim: StoredNomination | None = None
    setback: Eviction | None = None
    outcome: Outcome | None = None
    history: list[PastAttempt] = []
    """The last few."""
    learnt: dict[str, Learnt] = {}
    notes: dict[str, Any] = {}
    """The kind's own memory, since upstream's CRDs drop status fields that they do not know."""
    log: PodRequest | None = None
    """Where to read the job's output, if no pod prints it."""

    @classmethod
    def of(cls, workload: Meta) -> Self | None:
        if not (text := workload.annotations.get(RECORD_ANNOTATION)):
            return None
        try:
            envelope = msgspec.json.decode(text, type=_Envelope)
            if envelope.version > VERSION:
                raise GanglineError(f"Workload {workload.name} was written by a newer Gangline; upgrade.")
            plain = zlib.decompress(base64.b64decode(envelope.packed)) if envelope.packed else text
            return msgspec.json.decode(plain, type=cls)
        except (ValueError, msgspec.DecodeError, zlib.error) as error:
            raise GanglineError(
                f"Workload {workload.name} has a damaged {RECORD_ANNOTATION}: {error}"
            ) from None

    def encode(self) -> str:
        self.notes = {part: notes for part, notes in self.notes.items() if notes}
        plain = _ENCODER.encode(self)
        if len(plain) > _PLAIN_UP_TO:  # An object's annotations may take 256 KiB in all.
            plain = _ENCODER.encode(_Envelope(self.version, base64.b64encode(zlib.compress(plain)).decode()))
        return plain.decode()

    def slots(self) -> Iterator[tuple[str, StoredSlot]]:
        return ((name, slot) for name, allotment in self.sets.items() for slot in allotment.slots)

    def ending(self, later: "Record | None", now: float) -> PastAttempt | None:
        """This record's attempt, if it is over in the later one. None for that stands for a deleted job."""
        if self.granted is None or (later and later.granted == self.granted):
            return None
        if outcome := (later or self).outcome:
            how = "Succeeded" if outcome.succeeded else "Failed", outcome.message
        elif later and later.setback and later.setback != self.setback:
            how = later.setback.reason, later.setback.message
        else:
            how = "Deleted" if not later else later.wait.reason if later.wait else "Released", ""
        return PastAttempt(self.attempt, self.granted, now, how[0], how[1][:300])

    def held(self) -> dict[str, int]:
        return total(
            times(each.requests, sum(slot.node is not None for slot in each.slots))
            for each in self.sets.values()
        )

    def spent_by(self, now: float) -> dict[str, float]:
        seconds, held = now - max(self.spent_at, self.granted or now), self.held()
        return {
            name: self.spent.get(name, 0) + held.get(name, 0) * seconds
            for name in sorted({*self.spent, *held})
        }

    def holding(self, job: str) -> Grant | None:
        if self.granted is None:
            return None
        slots = {serial: charge for each in self.sets.values() for serial, charge in each.charges(self.queue)}
        return Grant(
            job,
            slots,
            serial=self.serial,
            attempt=self.attempt,
            queue=self.queue,
            priority=self.priority,
            queued=self.created,
            granted=self.granted,
            spare=tuple(replica for each in self.sets.values() for replica in each.spare()),
            finished=self.outcome is not None and all(slot.done for _, slot in self.slots()),
        )


class _Envelope(Struct):
    version: int
    packed: str = ""


class SlotRef(Struct, frozen=True, omit_defaults=True):
    """What a pod carries of its slot, since its Workload may be collected before it is."""

    pod_set: str
    serial: int
    attempt: int
    template: str = ""
    node: str = ""
    queue: str = ""
    flavors: Mapping[str, str] = {}
    ours: bool = True
    """False for a pod that another controller made, and will delete."""

    @classmethod
    def of(cls, pod: Meta) -> Self | None:
        try:
            return (
                msgspec.json.decode(pod.annotations[SLOT_ANNOTATION], type=cls)
                if SLOT_ANNOTATION in pod.annotations
                else None
            )
        except msgspec.DecodeError:
            return None

    def encode(self) -> str:
        return _ENCODER.encode(self).decode()
