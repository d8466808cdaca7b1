"""Feeds cluster changes to the scheduler, and wakes the jobs that it has decided on."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from msgspec.structs import astuple, replace

from gangline.controller._caches import Caches
from gangline.controller._devices import tell_of_claim, tell_of_pod
from gangline.controller._news import give_way
from gangline.health.api import NODE_HEALTH
from gangline.lifecycle.active_pods import active_pod_of
from gangline.lifecycle.decide import Decision
from gangline.lifecycle.phases import FAULTS_REMEMBERED
from gangline.lifecycle.record import RECORD_ANNOTATION, NodeFault, Record
from gangline.lifecycle.workload import queued_job
from gangline.lifecycle.world import Settings
from gangline.model.devices import DEVICE_CLAIM, DEVICE_CLASS, SLICE
from gangline.model.errors import GanglineError
from gangline.model.inventory import Inventory
from gangline.model.objects import Meta, Object
from gangline.model.resources import DISRUPTION_BUDGET, NAMESPACE, NODE, POD, Resource
from gangline.queues import api
from gangline.queues.checks import ADMISSION_CHECK, entries_of
from gangline.queues.config import read_queues
from gangline.queues.policy import QUEUE_POLICY
from gangline.queues.quota_trees import QUOTA_SUBTREE, Tree, served_tree
from gangline.queues.reservations import RESERVATION, ReservationStatus, read_reservations
from gangline.queues.status import QueuedJob
from gangline.queues.workloads import admission_of, kueues_grant
from gangline.scheduling import Ask, DisruptionBudget, Node, Nomination, Offer, PastUse, Scheduler

log = logging.getLogger(__name__)

_MOST_OWNERS = 1000
QUEUE_CONFIG = (api.CLUSTER_QUEUE, api.COHORT, api.FLAVOR, api.TOPOLOGY, QUEUE_POLICY, ADMISSION_CHECK)


class Feed:
    def __init__(self, scheduler: Scheduler, caches: Callable[[], Caches], settings: Settings) -> None:
        self.scheduler = scheduler
        self.inventory = Inventory(settings.device_classes)
        self.jobs: dict[str, QueuedJob] = {}
        """By job, for the queues' statuses."""
        self.faults_by_owner: dict[tuple[str, str], Sequence[NodeFault]] = {}
        """A pod's record goes with the pod. What is forgotten at a restart costs its owner one more try."""
        self.on_record: Callable[[Meta, Record | None, Record | None], None] = lambda workload, old, new: None
        self.reservation_statuses: dict[str, ReservationStatus] = {}
        """By UID."""
        self.on_reservations: Callable[[], None] = lambda: None
        self.quota_tree: Tree | None = None
        self._stale_reservations = False
        self._deciding = False
        self._caches = caches
        self._changed = asyncio.Event()
        self._stale_queues = True
        self._on_storing: dict[str, tuple[str, Ask | None, Nomination | None]] = {}

    def take(self, resource: Resource, old: Any, new: Any) -> bool:
        """Tell the scheduler of a change. Returns whether it is one that a decision could notice."""
        meta, scheduler = (new or old).metadata, self.scheduler
        self._changed.set()
        if resource == POD and (new or old).spec.resource_claims:
            tell_of_pod(scheduler, self._caches(), self.inventory, new or old)
        elif resource == POD:
            scheduler.set_pod(meta.uid, new and active_pod_of(new))
        elif resource == api.WORKLOAD:
            # One that only a finalizer keeps holds no room.
            old, new = (None if each and each.metadata.terminating else each for each in (old, new))
            self._take_workload(old, new)
            return not (old and new and _only_repeats_its_record(old, new))
        elif resource in (NODE, NODE_HEALTH):
            return self._refresh_node(meta.name)
        elif resource == SLICE:
            for node in self.inventory.set_slice(new or old, exists=bool(new)):
                self._refresh_node(node)
        elif resource == DEVICE_CLASS:
            self.inventory.set_class(meta.name, new)
            for node in list(scheduler.nodes):
                self._refresh_node(node)
        elif resource == DEVICE_CLAIM:
            tell_of_claim(scheduler, self._caches(), self.inventory, new or old)
        elif resource == DISRUPTION_BUDGET:
            selector = new and new.protects and new.spec.selector
            budget = DisruptionBudget(selector.requirements, new.allowed) if selector else None
            scheduler.set_disruption_budget(meta.namespace, meta.name, budget)
        elif resource == RESERVATION:
            self._stale_reservations |= not (old and new and old.raw_spec == new.raw_spec)
            return False  # `on_reservations` tells of what they come to.
        elif resource == NAMESPACE:
            scheduler.set_namespace(meta.name, new and meta.labels)
        elif resource == QUOTA_SUBTREE:
            before, self.quota_tree = self.quota_tree, served_tree(self._caches()[resource])
            self._stale_queues |= self.quota_tree != before
            return self.quota_tree != before
        elif resource == ADMISSION_CHECK:
            self._stale_queues = True
        elif resource in (*QUEUE_CONFIG, api.LOCAL_QUEUE):
            edited = not (old and new and old.raw_spec == new.raw_spec)
            self._stale_queues |= edited and resource in QUEUE_CONFIG
            closed = (api.CLOSED_UNTIL in each.metadata.annotations for each in (old, new))
            return edited or len(set(closed)) > 1
        return True

    def _refresh_node(self, name: str) -> bool:
        """Returns whether it has changed."""
        before, caches = self.scheduler.nodes.get(name), self._caches()
        stored, health = caches[NODE].get("", name), caches[NODE_HEALTH].get("", name)
        node = Node.of(stored, bool(health and health.quarantined)) if stored else None
        if node and (devices := self.inventory.on_node(name)):
            node = replace(node, allocatable={**node.allocatable, **devices})
        self.scheduler.set_node(name, node)
        self._stale_reservations |= before != node and bool(self.reservation_statuses)
        return before != node

    def ask(self, job: str, ask: Ask | None, nomination: Nomination | None = None) -> None:
        self._on_storing.pop(job, None)
        self.scheduler.set_ask(job, ask, nomination)
        self._changed.set()

    def ask_on_storing(self, job: str, record: str, ask: Ask | None, nomination: Nomination | None) -> None:
        """Change the ask at the moment that this record appears, so that its room is counted just once."""
        self._on_storing[job] = record, ask, nomination

    def pretend(self, job: str, decision: Decision) -> None:
        """For a dry run, which stores nothing: an offer stands for a grant, and adopted pods use quota."""
        if (
            decision.record
            and decision.record.attempt.adopted
            and (grant := decision.record.for_scheduler(job))
        ):
            quota_only = {serial: replace(slot, node="") for serial, slot in grant.slots.items()}
            self.scheduler.set_grant(job, replace(grant, slots=quota_only, granted=0))
        if not isinstance(self.scheduler.verdict(job), Offer) or not decision.store:
            self.ask(job, decision.ask)

    def refresh_queues(self) -> None:
        if self._stale_queues:
            self._stale_queues, self._stale_reservations = False, True
            *stored, checks = (self._caches()[each] for each in QUEUE_CONFIG)
            self.scheduler.set_queues(read_queues(*stored, checks=checks, tree=self.quota_tree))
        if self._stale_reservations:
            self._stale_reservations, scheduler = False, self.scheduler
            found = list(
                read_reservations(
                    self._caches()[RESERVATION], scheduler, self.reservation_statuses, time.time()
                )
            )
            self.reservation_statuses = {stored.metadata.uid: status for stored, _, status in found}
            reservations = [each for _, each, _ in found if each]
            if list(map(astuple, reservations)) != list(map(astuple, scheduler.reservations)):
                scheduler.set_reservations(reservations)
                self.on_reservations()

    def set_past_use(self, past: PastUse) -> None:
        self.scheduler.set_past_use(past)
        self._changed.set()

    async def run(self, tell: Callable[[str], None], took: Callable[[float], None]) -> NoReturn:
        self._deciding = True
        while True:
            self._changed.clear()
            self.refresh_queues()
            if self.scheduler.due <= (now := time.time()):
                for job in self.scheduler.run_slice(now):
                    tell(job)
                took(seconds := time.time() - now)
                await give_way(seconds)  # Changes pile up meanwhile, so that one pass answers many.
                continue
            due = self.scheduler.due - now
            timer = None if math.isinf(due) else asyncio.get_running_loop().call_later(due, self._changed.set)
            await self._changed.wait()
            if timer:
                timer.cancel()

    def _take_workload(self, old: Object | None, new: Object | None) -> None:
        owner, former = (each.metadata.controller if each else None for each in (new, old))
        if old and former and former != owner:
            self.scheduler.set_grant(former.uid, None)
            self.jobs.pop(former.uid, None)
            self.on_record(old.metadata, _record(old), None)
            old = None
        if not new or not owner:
            return
        text = new.metadata.annotations.get(RECORD_ANNOTATION)
        if (
            old
            and text
            and text == old.metadata.annotations.get(RECORD_ANNOTATION)
            and old.raw_spec == new.raw_spec
        ):
            return
        if not (record := _record(new)) and text:
            return
        before, ours = _record(old) if old else None, self._on_storing.get(owner.uid)
        grant = (
            record.for_scheduler(owner.uid, new.metadata.namespace)
            if record
            else kueues_grant(new, owner.uid)
        )
        if (
            grant
            and self._deciding
            and owner.uid not in self.scheduler.grants
            and not (ours and ours[0] == text)
        ):
            # A deposed leader's grant. Whatever time it bears, it came last, and is the one to revoke.
            grant = replace(grant, granted=time.time())
        self.scheduler.set_grant(owner.uid, grant)
        self.jobs[owner.uid] = queued_job(new, owner.uid, record, grant)
        self.on_record(new.metadata, before, record)
        if record and record.node_faults and record.owner:
            self._note_faults((new.metadata.namespace, record.owner), record.node_faults)
        if ours and ours[0] == text:
            self.ask(owner.uid, *ours[1:])

    def _note_faults(self, owner: tuple[str, str], faults: Sequence[NodeFault]) -> None:
        known = {*self.faults_by_owner.pop(owner, ()), *faults}
        self.faults_by_owner[owner] = sorted(known, key=lambda each: (each.at, each.pod))[-FAULTS_REMEMBERED:]
        if len(self.faults_by_owner) > _MOST_OWNERS:
            del self.faults_by_owner[next(iter(self.faults_by_owner))]


def _only_repeats_its_record(old: Object, new: Object) -> bool:
    """Whether all that has changed is the status of a Workload that has a grant and no checks."""
    same = (old.metadata.annotations, old.raw_spec) == (new.metadata.annotations, new.raw_spec)
    return same and admission_of(new) is not None and not entries_of(old) and not entries_of(new)


def _record(workload: Object) -> Record | None:
    try:
        return Record.of(workload.metadata)
    except GanglineError as error:
        log.error("%s", error)
        return None
