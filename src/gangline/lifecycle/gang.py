"""A job's record beside its pods: the frozen view that a kind decides on."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import astuple, replace

from gangline.lifecycle.job import Job
from gangline.lifecycle.pod_sets import PodIdentity, PodSetSpec, ResolvedPodSet, is_gated
from gangline.lifecycle.record import KindState, Record
from gangline.lifecycle.slots import SlotRef, StoredSlot
from gangline.model.association import Association
from gangline.model.pods import Pod

T = TypeVar("T")


class Slot(StoredSlot, frozen=True, kw_only=True):
    """A slot, with the pod in it."""

    pod_set: ResolvedPodSet
    starts: int
    """How often its job has been started."""
    replica: Sequence[StoredSlot]
    """The slots that live and die with it, its own included."""
    pod: Pod | None
    lost: bool
    """Whether it had a pod that was taken from it: deleted, drained, or on a node that is gone."""

    @property
    def spec(self) -> PodSetSpec:
        return self.pod_set.spec

    @property
    def identity(self) -> PodIdentity:
        return PodIdentity(self.index, self.serial or 0, self.replica[0].serial or 0, self.starts)

    @property
    def name(self) -> str:
        """Its pod's, even before that is made."""
        maker = self.spec.maker
        return self.pod.name if self.pod else maker.name(self.identity) if maker and self.serial else ""

    @property
    def up(self) -> bool:
        return self.done or self.ready or bool(self.pod and self.pod.status.phase == "Succeeded")

    @property
    def ready(self) -> bool:
        return bool(self.pod and (self.pod.ready or (self.spec.may_idle and self.pod.all_running)))

    @property
    def awaits_pod(self) -> bool:
        """Whether Gangline is about to make its pod."""
        return bool(self.serial) and not (self.done or self.pod or self.lost or self.spec.external)


class Gang(Struct, frozen=True):
    job: Job
    record: Record
    pod_sets: Mapping[str, ResolvedPodSet]
    pods: list[Pod]
    """All under the grant, whichever child's they are."""
    slot_refs: Mapping[str, SlotRef]
    """By the pod's UID."""
    child: str | None = None
    _slots: dict[str, list[Slot]] = field(default_factory=dict)

    @classmethod
    def of(cls, job: Job, record: Record) -> "Gang":
        """The view before any pod set is known."""
        pods = job.pods(Association(job.meta.namespace, job.root))
        refs = {pod.metadata.uid: ref for pod in pods if (ref := SlotRef.of(pod.metadata))}
        return cls(job, record, {}, pods, refs)

    def with_record(self, record: Record) -> "Gang":
        return self if record == self.record else replace(self, record=record, _slots={})

    def of_child(self, key: str) -> "Gang":
        """The view for a child that shares the grant."""
        own = {name: each for name, each in self.pod_sets.items() if each.spec.child == key}
        return replace(self, pod_sets=own, child=key)

    @property
    def now(self) -> float:
        return self.job.world.now

    @property
    def queued(self) -> float:
        return self.record.queued or self.job.meta.created

    @property
    def granted(self) -> bool:
        """Whether the job may run: it has a grant, and for a child that grant covers it."""
        covered = (spec.key in self.record.assignments or not spec.min_count for spec in self.specs())
        return self.record.grant is not None and (self.child is None or all(covered))

    @property
    def is_whole(self) -> bool:
        """Whether every pod that the job cannot do without has its room, or has done its work."""
        return self.record.grant is not None and all(map(self.has_room_for, self.specs()))

    def has_room_for(self, spec: PodSetSpec) -> bool:
        return sum(not slot.vacant for slot in self.slots(spec.name)) >= spec.min_count

    @property
    def awaits_first_pod(self) -> bool:
        """The time to create what is not watched: no pod is made or let in until that has succeeded."""
        fresh = self.record.grant is not None and not self.record.attempt.adopted
        return fresh and not any(slot.pod for slot in self.slots())

    def state(self, view: type[T]) -> T | None:
        """What the kind last had remembered."""
        kept = self.record.own if self.child is None else self.record.children.get(self.child, KindState())
        return None if kept.state is None else msgspec.convert(kept.state, view)

    def specs(self) -> list[PodSetSpec]:
        return [each.spec for each in self.pod_sets.values()]

    def slots(self, pod_set: str | None = None) -> list[Slot]:
        """All, or those of the set that the kind has given this name."""
        keys = self.pod_sets if pod_set is None else self.pod_sets.keys() & {(self.child or "") + pod_set}
        for key in keys:
            if key not in self._slots:
                self._slots[key] = self._slots_of(self.pod_sets[key])
        return [slot for key in keys for slot in self._slots[key]]

    def live_pods(self) -> list[Pod]:
        """Those in a slot, those that wait for one, and those that have lost theirs."""
        specs = self.specs()
        own = (pod for pod in self.pods if any(spec.pods.holds(pod.metadata) for spec in specs))
        return list({pod.name: pod for pod in (*own, *self.leftovers()) if not pod.ended}.values())

    def leftovers(self) -> list[Pod]:
        """Pods that have lost their slot and have not ended yet."""
        return [pod for pod, _ in self.without_slots() if not pod.ended]

    def unschedulable_since(self, pod: Pod) -> float | None:
        """A pod's own condition dates from when it was gated."""
        since = pod.unschedulable_since
        return since and max(since, self.slot_refs[pod.metadata.uid].ungated)

    def on_dead_node(self, pod: Pod) -> bool:
        node = self.job.world.node(pod.spec.node_name)
        return node is not None and not node.ready

    def without_slots(self) -> list[tuple[Pod, SlotRef]]:
        slots = {(key, slot.serial) for key, each in self.record.assignments.items() for slot in each.slots}
        referring = ((pod, ref) for pod in self.pods if (ref := self.slot_refs.get(pod.metadata.uid)))
        slotless = ((pod, ref) for pod, ref in referring if (ref.pod_set, ref.serial) not in slots)
        return [(pod, ref) for pod, ref in slotless if self.child is None or ref.pod_set in self.pod_sets]

    def _slots_of(self, pod_set: ResolvedPodSet) -> list[Slot]:
        record, spec = self.record, pod_set.spec
        if not (assignment := record.assignments.get(key := spec.key)):
            return []
        # Another controller's next pod takes over the slot of one that has ended.
        pods: dict[int | None, Pod] = {
            ref.serial: pod
            for pod in sorted(self.pods, key=lambda each: not each.ended)
            if (ref := self.slot_refs.get(pod.metadata.uid)) and ref.pod_set == key
            if spec.pods.holds(pod.metadata)
        }
        child = record.children.get(spec.child) if spec.child else None
        starts = record.attempt.number + record.own.restarts + (child.restarts if child else 0)
        slots = []
        for replica in assignment.replicas().values():
            of_replica = partial(Slot, pod_set=pod_set, starts=starts, replica=replica)
            for slot, pod in ((each, pods.get(each.serial)) for each in replica):
                slots.append(of_replica(*astuple(slot), pod=pod, lost=self._is_lost(pod_set, slot, pod)))
        return slots

    def _is_lost(self, pod_set: ResolvedPodSet, slot: StoredSlot, pod: Pod | None) -> bool:
        if slot.done or not slot.serial:
            return False
        if pod is None:
            return not pod_set.spec.external and slot.serial < self.record.attempt.seen_below
        if is_gated(pod) or pod.status.phase == "Succeeded":
            return pod.metadata.terminating and not pod.ended
        node = pod_set.pinned and (pod.spec.node_name or slot.node)
        return pod.disrupted or bool(node and not self.job.world.node(node))
