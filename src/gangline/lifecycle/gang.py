"""A job's grant while it is being decided: a working copy of the record, beside the pods that exist."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import PodIdentity, PodSetSpec, is_gated
from gangline.lifecycle.record import Assignment, Eviction, Outcome, Record, SlotRef, StoredSlot, Wait
from gangline.lifecycle.shapes import ResolvedPodSet
from gangline.model.actions import PodRequest
from gangline.model.association import Association
from gangline.model.pods import Pod

SUSPENDED = "JobSuspended"
DEACTIVATED = "Deactivated"

_FIRST_PAUSE = 1
_LONGEST_PAUSE = 300
_FORGIVEN_AFTER = 600


class Slot(Struct, frozen=True):
    """A slot, and the pod in it."""

    need: ResolvedPodSet
    slot: StoredSlot
    identity: PodIdentity
    pod: Pod | None
    lost: bool
    """Whether it had a pod that was taken from it: deleted, drained, or on a node that is gone."""

    @property
    def name(self) -> str:
        maker = self.need.role.maker
        return self.pod.name if self.pod else maker.name(self.identity) if maker and self.slot.serial else ""

    @property
    def up(self) -> bool:
        pod = self.pod
        return self.slot.done or (pod is not None and (pod.ready or pod.status.phase == "Succeeded"))


class Gang:
    """A kind reads its pods here and says what is to become of them.

    What it leaves alone is mended for it: a pod that is lost or has ended is replaced, with its replica.
    """

    def __init__(self, job: Job, record: Record, needs: Mapping[str, ResolvedPodSet]) -> None:
        self.job = job
        self.record = record
        self.needs = dict(needs)
        self.now = job.world.now
        self.withheld: set[str] = set()
        self.sated: set[str] = set()
        """Roles that ask for no more room."""
        self.finished: set[str] = set()
        """The parts whose ended pods are kept for their logs."""
        self.deferred: set[int] = set()
        self.paused: list[Wait] = []
        self.group_annotations: dict[str, str] = {}
        self.pods = job.pods(Association(job.meta.namespace, job.root))
        self.tickets = {pod.metadata.uid: ticket for pod in self.pods if (ticket := SlotRef.of(pod.metadata))}
        self._prefix = ""
        self._seated: dict[tuple[str, int], Pod] = {}
        # Another controller's next pod takes over the slot of one that has ended.
        for pod in sorted(self.pods, key=lambda each: not each.ended):
            ticket = self.tickets.get(pod.metadata.uid)
            if ticket and (need := needs.get(ticket.pod_set)) and need.role.members.holds(pod.metadata):
                self._seated[ticket.pod_set, ticket.serial] = pod
        self._built: dict[tuple[object, ...], Slot] = {}

    def part(self, prefix: str) -> "Gang":
        """The view for an inner job, whose roles were given with this prefix."""
        part = copy.copy(self)
        part._prefix += prefix
        return part

    # Reading.

    @property
    def granted(self) -> bool:
        """Whether the job may run: it has a grant, and for an inner job that grant covers it."""
        covered = (name in self.record.sets or not self.needs[name].role.least for name in self._names())
        return self.record.granted is not None and (not self._prefix or all(covered))

    @property
    def attempt(self) -> int:
        return self.record.attempt

    @property
    def adopted(self) -> bool:
        """Whether other controllers started this attempt. The pods that they make are then not seen."""
        return self.record.adopted

    @property
    def wait(self) -> Wait | None:
        """Why the job has no grant, or some of its pods no room. None if it has not been told yet."""
        return self.record.wait

    @property
    def notes(self) -> dict[str, Any]:
        """JSON that the kind keeps with the grant, across attempts."""
        notes: dict[str, Any] = self.record.notes.setdefault(self._prefix, {})
        return notes

    def members(self, role: str | None = None) -> list[Slot]:
        names = self._names() if role is None else [self._prefix + role]
        return [member for name in names for member in self._members(name)]

    def live_pods(self) -> list[Pod]:
        """Those in a slot, those that wait for one, and those that have lost theirs."""
        roles = self.roles()
        own = (pod for pod in self.pods if any(role.members.holds(pod.metadata) for role in roles))
        return list({pod.name: pod for pod in (*own, *self.leftovers()) if not pod.ended}.values())

    def roles(self) -> list[PodSetSpec]:
        return [self.needs[name].role for name in self._names()]

    def leftovers(self) -> list[Pod]:
        """Pods that have lost their slot and have not ended yet."""
        slots = {(name, slot.serial) for name, slot in self.record.slots()}
        return [
            pod
            for pod in self.pods
            if (ticket := self.tickets.get(pod.metadata.uid))
            and ticket.pod_set.startswith(self._prefix)
            and (ticket.pod_set, ticket.serial) not in slots
            and not pod.ended
        ]

    # Steering.

    def replace(self, member: Slot, failed: bool = False) -> None:
        """Give up the member's replica and ask for room for a new one, after a pause if it `failed`."""
        allotment = self.record.sets[member.need.role.name]
        strikes = member.slot.strikes
        if member.pod and _ran_for(member.pod, self.now) >= _FORGIVEN_AFTER:
            strikes = 0
        pause = min(_FIRST_PAUSE * 2 ** min(strikes, 20), _LONGEST_PAUSE)
        if member.slot.serial:
            for slot in allotment.replicas().get(member.slot.index // allotment.hosts, ()):
                slot.serial, slot.node, slot.done = 0, None, False
                slot.strikes = strikes + failed
                slot.not_before = self.now + pause if failed else slot.not_before

    def restart(self, failed: bool = False) -> None:
        """Replace every pod, with first claim on the room, as a new attempt that does not queue again."""
        for member in self.members():
            member.slot.done = False
            self.replace(member, failed)
        self.record.restarts[self._prefix] = self.record.restarts.get(self._prefix, 0) + 1

    def wind_down(self) -> None:
        """Replace and add no pod. Those that still run keep their room until they end."""
        members = self.members()
        for member in members:
            self.complete(member)
        self.sated.update(self._names())
        if not any(each.pod and not each.pod.ended for each in members):
            self.release()

    def complete(self, member: Slot) -> None:
        """The member's work is over. Its pod stays, keeps its room until it ends, and is not replaced."""
        member.slot.done = True

    def defer(self, member: Slot) -> None:
        """Leave the member's pod in its slot for now, although it has ended."""
        self.deferred.add(member.slot.serial)

    def withhold_pods(self) -> None:
        """Make no new pod for now."""
        self.withheld.update(self._names())

    def release(self) -> None:
        """Give back all the room and ask for none. The pods that Gangline made are deleted."""
        for name in [name for name in {*self.needs, *self.record.sets} if name.startswith(self._prefix)]:
            self.needs.pop(name, None)
            self.record.sets.pop(name, None)
        if not self._prefix:
            self._end_attempt()
            self.paused.append(Wait("", ""))

    def pause(self, reason: str, message: str, hopeless: bool = True) -> None:
        """As `release`, and say why the job waits."""
        self.release()
        if not self._prefix:
            self.paused.append(Wait(reason, message, hopeless=hopeless))

    def suspend(self, field: str) -> None:
        self.pause(SUSPENDED, f"It is suspended: set {field} to false to start it.")

    def stall(self, reason: str, message: str) -> None:
        """Say that the job, which keeps its room, will get no further without someone's help."""
        self.paused.append(Wait(reason, message, hopeless=True))

    def finish(self, succeeded: bool, message: str, keeps: str = "") -> None:
        """The job is over, and never starts again. It keeps the room that it does not release.

        If it will never release that by itself, `keeps` says why.
        """
        self.finished.add(self._prefix)
        if not self._prefix:
            self.record.outcome = Outcome(succeeded, message[-4000:], keeps)

    def logs_at(self, question: PodRequest | None) -> None:
        self.record.log = question

    def take_back(
        self, reason: str, message: str, cause: str = "", pauses: tuple[float, float] | None = None
    ) -> None:
        """End the attempt and queue again: at once, or after a pause that doubles between these bounds."""
        count = self.record.setback.count if self.record.setback else 0
        pause = min(pauses[0] * 2 ** min(count, 20), pauses[1]) if pauses else 0
        self._end_attempt()
        self.record.setback = Eviction(
            reason, message, self.now, cause, count + bool(pauses), self.now + pause
        )
        self.record.wait = Wait(reason, message, self.now)

    def _end_attempt(self) -> None:
        record = self.record
        if record.granted is not None:
            record.ran += self.now - record.granted
        record.sets = {}
        record.granted = record.broken = record.growing = None
        record.whole = record.adopted = False
        record.spent, record.spent_at = {}, 0

    def _names(self) -> list[str]:
        return [name for name in self.needs if name.startswith(self._prefix)]

    def _members(self, name: str) -> Iterator[Slot]:
        if not (need := self.needs.get(name)):
            return
        attempt = self.attempt + sum(n for part, n in self.record.restarts.items() if name.startswith(part))
        for slots in self.record.sets.get(name, Assignment()).replicas().values():
            for slot in slots:
                # A decision looks at each member many times, and few of them change meanwhile.
                state = (
                    id(slot),
                    slot.serial,
                    slot.node,
                    slot.done,
                    slots[0].serial,
                    attempt,
                    self.record.seen,
                )
                if (member := self._built.get(state)) is None:
                    pod = self._seated.get((name, slot.serial))
                    identity = PodIdentity(slot.index, slot.serial, slots[0].serial, attempt)
                    member = self._built[state] = Slot(need, slot, identity, pod, self._lost(need, slot, pod))
                yield member

    def _lost(self, need: ResolvedPodSet, slot: StoredSlot, pod: Pod | None) -> bool:
        if slot.done or not slot.serial:
            return False
        if pod is None:
            return not need.role.foreign and slot.serial < self.record.seen
        if is_gated(pod) or pod.status.phase == "Succeeded":
            return pod.metadata.terminating and not pod.ended
        node = slot.node if need.pinned else None
        return pod.disrupted or bool(node and not self.job.world.node(node))


def _ran_for(pod: Pod, now: float) -> float:
    """Seconds that the pod's containers ran, which leaves out the time that its image took to pull."""
    spans = [0.0]
    for container in pod.status.container_statuses:
        if (ended := container.state.terminated) and ended.started_at and ended.finished_at:
            spans.append((ended.finished_at - ended.started_at).total_seconds())
        elif (running := container.state.running) and running.started_at:
            spans.append(now - running.started_at.timestamp())
    return max(spans)
