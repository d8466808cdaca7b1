"""Gathers evidence against nodes from the jobs' records, and keeps each NodeHealth current."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

from msgspec import Struct

from gangline.controller._caches import Caches
from gangline.controller._executor import Executor
from gangline.controller._news import await_news
from gangline.health import quarantine
from gangline.health.api import NODE_HEALTH, HealthStatus, NodeHealth
from gangline.lifecycle.record import NodeFault, Phase, Record
from gangline.model.actions import Action, Create, EmitEvent, SetStatus
from gangline.model.errors import GanglineError
from gangline.model.nodes import NodeView
from gangline.model.objects import Meta, Owner, to_manifest
from gangline.model.pods import Pod
from gangline.model.resources import NODE

log = logging.getLogger(__name__)

_PAUSE = 1.0
_LOOK_AGAIN = 30
"""Seconds, while there is evidence: time alone proves a run and ends a quarantine."""


class _Running(Struct, frozen=True, gc=False):
    program: str
    since: float
    nodes: tuple[str, ...]


class Quarantines:
    """All is worked out from what is stored, except that a job's success is heard only once."""

    def __init__(self, pods_of: Callable[[str], Iterable[Pod]]) -> None:
        self.news = asyncio.Event()
        self._pods_of = pods_of
        self._faults: dict[str, tuple[NodeFault, ...]] = {}
        """Of every job, by its UID."""
        self._titles: dict[str, str] = {}
        """Of those that have any."""
        self._running: dict[str, _Running] = {}
        self._succeeded: list[quarantine.Run] = []
        self._any_evidence = False

    def record_changed(self, workload: Meta, old: Record | None, new: Record | None) -> None:
        if not (owner := workload.controller):
            return
        job = owner.uid
        before = self._faults.pop(job, ()), self._running.pop(job, None)
        self._titles.pop(job, None)
        if not new:
            return
        self._faults[job] = new.node_faults
        if new.node_faults:
            self._titles[job] = f"{workload.namespace}/{owner.name}"
        if new.phase is Phase.RUNNING:
            self._running[job] = _running(new, new)
        if not (self._titles or self._any_evidence):
            return
        if new.outcome and new.outcome.succeeded and old and old.grant and not old.outcome:
            ran = _running(old, new)
            self._succeeded += filter(
                None, [quarantine.run_of(job, ran.program, ran.since, self._pods_of(job), True)]
            )
        if self._succeeded or before != (new.node_faults, self._running.get(job)):
            self.news.set()

    async def run(self, caches: Caches, executor: Executor) -> NoReturn:
        while True:
            heard = len(self._succeeded)
            try:
                writes = list(self._writes(caches, time.time())) if NODE_HEALTH in caches else []
                result = await executor.carry_out(writes)
                for rejection in result.rejections:
                    log.warning("Cannot write a NodeHealth: %s", rejection.message)
                # A new object's status is written in the next round, which needs the same news.
                if result.rejections or not (result.stale or any(isinstance(e, Create) for e in writes)):
                    del self._succeeded[:heard]
                else:
                    self.news.set()
            except GanglineError as error:
                log.warning("Cannot write a NodeHealth: %s", error)
                self.news.set()
            await asyncio.sleep(_PAUSE)
            await await_news(self.news, _LOOK_AGAIN if self._any_evidence else None)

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
        statuses = {name: quarantine.without_excused(each, self._faults) for name, each in statuses.items()}
        for job, title in self._titles.items():
            for name, each in quarantine.evidence_in(self._faults[job], title, job):
                # An earlier machine may have had the same name.
                if (node := caches[NODE].get("", name)) and each.at >= node.metadata.created:
                    statuses[name] = quarantine.accused(statuses.get(name, HealthStatus()), each, now)
        concerned: dict[str, set[str]] = {}
        """The nodes on which a run bears, by its job's UID, its program, or a node of its own."""
        for name, status in statuses.items():
            for key in (key for each in status.evidence for key in (each.uid, each.program, name)):
                concerned.setdefault(key, set()).add(name)
        running = (
            quarantine.run_of(job, each.program, each.since, self._pods_of(job), False)
            for job, each in (self._running.items() if concerned else ())
            if not concerned.keys().isdisjoint((job, each.program, *each.nodes))
        )
        for run in (*filter(None, running), *self._succeeded):
            for name in {n for key in (run.uid, run.program, *run.nodes) for n in concerned.get(key, ())}:
                statuses[name] = quarantine.weighed(statuses[name], name, run, now)
        return statuses


def _running(placed: Record, latest: Record) -> _Running:
    assert placed.grant
    since = max([placed.grant.at, *(each.at for each in latest.node_faults)])
    return _Running(placed.grant.program, since, tuple({slot.node: None for slot in placed.slots()}))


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
