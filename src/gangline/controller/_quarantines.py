"""Gathers evidence against nodes from the jobs' records, and keeps each NodeHealth current."""

import asyncio
import logging
import time
from collections.abc import Iterator
from typing import NoReturn

from gangline.controller._caches import Caches
from gangline.controller._executor import Executor
from gangline.health import quarantine
from gangline.health.api import NODE_HEALTH, Evidence, HealthStatus, NodeHealth
from gangline.lifecycle.record import Record
from gangline.model.actions import Action, Create, EmitEvent, SetStatus
from gangline.model.errors import GanglineError
from gangline.model.nodes import NodeView
from gangline.model.objects import Meta, Owner, to_manifest
from gangline.model.resources import NODE

log = logging.getLogger(__name__)

_PAUSE = 1.0
_LOOK_AGAIN = 30
"""Seconds, while there is evidence: time alone proves a run and ends a quarantine."""


class Quarantines:
    """All is worked out from what is stored, except that a job's success is heard only once."""

    def __init__(self) -> None:
        self.news = asyncio.Event()
        self._evidence: dict[str, list[tuple[str, Evidence]]] = {}
        """By Workload, with the node of each."""
        self._withdrawn: list[tuple[str, Evidence]] = []
        self._runs: dict[str, quarantine.Run] = {}
        self._ended: list[quarantine.Run] = []
        self._any_evidence = False

    def record_changed(self, workload: Meta, old: Record | None, new: Record | None) -> None:
        if not (owner := workload.controller):
            return
        before, title = self._evidence.pop(workload.uid, []), f"{workload.namespace}/{owner.name}"
        if new and (evidence := list(quarantine.evidence_in(new, title, owner.uid))):
            self._evidence[workload.uid] = evidence
        if old and new and len(new.node_faults) < len(old.node_faults):
            self._withdrawn += [each for each in before if each not in self._evidence.get(workload.uid, ())]
        run, ran = new and quarantine.run_of(owner.uid, old, new), self._runs.pop(workload.uid, None)
        if run and not run.succeeded:
            self._runs[workload.uid] = run
        if self._evidence or self._withdrawn or self._any_evidence:
            self._ended += [run] if run and run.succeeded else []
            if run != ran or before != self._evidence.get(workload.uid, []):
                self.news.set()

    async def run(self, caches: Caches, executor: Executor) -> NoReturn:
        while True:
            self.news.clear()
            withdrawn, ended = len(self._withdrawn), len(self._ended)
            try:
                writes = list(self._writes(caches, time.time())) if NODE_HEALTH in caches else []
                result = await executor.carry_out(writes)
                for rejection in result.rejections:
                    log.warning("Cannot write a NodeHealth: %s", rejection.message)
                # A new object's status is written in the next round, which needs the same news.
                if result.rejections or not (result.stale or any(isinstance(e, Create) for e in writes)):
                    del self._withdrawn[:withdrawn], self._ended[:ended]
                else:
                    self.news.set()
            except GanglineError as error:
                log.warning("Cannot write a NodeHealth: %s", error)
                self.news.set()
            await asyncio.sleep(_PAUSE)
            loop = asyncio.get_running_loop()
            timer = loop.call_later(_LOOK_AGAIN, self.news.set) if self._any_evidence else None
            await self.news.wait()
            if timer:
                timer.cancel()

    def _writes(self, caches: Caches, now: float) -> Iterator[Action]:
        stored: dict[str, NodeHealth] = {each.metadata.name: each for each in caches[NODE_HEALTH]}
        statuses = self._weighed({name: each.status for name, each in stored.items()}, caches, now)
        room = quarantine.most_at_once(len(caches[NODE])) - sum(e.quarantined for e in stored.values())
        self._any_evidence = any(each.evidence or each.quarantined_until for each in statuses.values())
        for name, status in sorted(statuses.items()):
            if not (node := caches[NODE].get("", name)):
                continue
            if not (health := stored.get(name)):
                yield from [_new_health(node)] if status.evidence else ()
                continue
            after = quarantine.judged(status, health.spec.released, room > 0, now)
            if after != health.status:
                yield SetStatus(NODE_HEALTH, health.metadata, to_manifest(after))
            if after.quarantined_until != status.quarantined_until:
                room -= bool(after.quarantined_until)
                yield _event(node, after)

    def _weighed(
        self, statuses: dict[str, HealthStatus], caches: Caches, now: float
    ) -> dict[str, HealthStatus]:
        for name, each in (pair for pairs in self._evidence.values() for pair in pairs):
            # An earlier machine may have had the same name.
            if (node := caches[NODE].get("", name)) and each.at >= node.metadata.created:
                statuses[name] = quarantine.accused(statuses.get(name, HealthStatus()), each, now)
        for name, each in (pair for pair in self._withdrawn if pair[0] in statuses):
            statuses[name] = quarantine.excused(statuses[name], each)
        concerned: dict[str, set[str]] = {}
        """The nodes on which a run bears, by its job's UID, its program, or a node of its own."""
        for name, status in statuses.items():
            for key in (key for each in status.evidence for key in (each.uid, each.program, name)):
                concerned.setdefault(key, set()).add(name)
        for run in (*self._runs.values(), *self._ended) if concerned else ():
            for name in {n for key in (run.uid, run.program, *run.nodes) for n in concerned.get(key, ())}:
                statuses[name] = quarantine.weighed(statuses[name], name, run, now)
        return statuses


def _new_health(node: NodeView) -> Create:
    name = node.metadata.name
    owner = to_manifest(Owner(NODE.api_version, NODE.kind, name, node.metadata.uid, controller=True))
    metadata = {"name": name, "namespace": "", "labels": {}, "annotations": {}, "ownerReferences": [owner]}
    return Create(NODE_HEALTH, {"metadata": metadata, "spec": {}})


def _event(node: NodeView, status: HealthStatus) -> EmitEvent:
    occasion = str(status.quarantines)
    if not status.quarantined_until:
        return EmitEvent(NODE, node.metadata, "QuarantineEnded", "Gangline gives it work again.", occasion)
    jobs = ", ".join(each.job for each in status.evidence)
    message = (
        f"Gangline gives it no work until {status.quarantined_until}. These jobs failed on it in a row, and "
        f"their like did well elsewhere: {jobs}. The last: {status.evidence[-1].message}"
    )
    log.warning("Node %s is quarantined. %s", node.metadata.name, message)
    return EmitEvent(NODE, node.metadata, "Quarantined", message, occasion, warning=True)
