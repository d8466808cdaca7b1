"""Wires the manager's objects to its workers, and keeps their statuses current."""

import asyncio
import logging
import time
from collections.abc import Iterator
from typing import Any

from gangline.controller import Host, await_news
from gangline.dispatch._copies import Key, version_of
from gangline.dispatch._fleet import Fleet
from gangline.dispatch._kinds import kind_for
from gangline.dispatch._lookups import Lookups
from gangline.dispatch._worker import Worker
from gangline.dispatch._writer import Wanted, Writer
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.record import Record
from gangline.lifecycle.world import World
from gangline.model.actions import Action, SetStatus, Update
from gangline.model.errors import GanglineError
from gangline.model.objects import Meta, Object, Stored
from gangline.model.resources import Resource
from gangline.queues import checks
from gangline.queues.checks import ADMISSION_CHECK, MULTIKUEUE
from gangline.queues.multikueue import GPUS, LOOKUP, WORKER, WORKER_LIST, WorkerListSpec, WorkerSpec

log = logging.getLogger(__name__)

_COUNT_GPUS_EVERY = 15


class Dispatcher:
    def __init__(self, host: Host, lost_timeout: float | None) -> None:
        self._host = host
        self._workers: dict[str, Worker] = {}
        self._fleet = Fleet(self._workers, lost_timeout)
        self._tasks: dict[Worker, asyncio.Task[None]] = {}
        self._wanted: dict[Key, Wanted] = {}
        self._keys: dict[str, Key] = {}
        """By the UID of a job."""
        self._lookups = Lookups(host, self._workers, self._find)
        self._news = asyncio.Event()
        host.caches.add([WORKER, WORKER_LIST, LOOKUP])

    def kind_for(self, kind: Kind, job: Stored, world: World) -> Kind:
        return kind_for(kind, job, world, self._fleet)

    def changed(self, resource: Resource, old: Any, new: Any) -> None:
        if resource == WORKER:
            self._set_worker((new or old).metadata.name, new and new.spec(WorkerSpec))
        if resource in (WORKER, WORKER_LIST, ADMISSION_CHECK):
            self._news.set()
        elif resource == LOOKUP and new and not old:
            self._lookups.asked(new)
        elif resource in self._host.kinds and (key := self._keys.get((new or old).metadata.uid)):
            if not (old and new) or version_of(old.metadata) != version_of(new.metadata):
                self._tell_writers(key)

    def record_changed(self, workload: Meta, record: Record | None) -> None:
        if not (owner := workload.controller):
            return
        if record and MULTIKUEUE in record.children:
            for resource in (each for each in self._host.kinds if each.names(owner)):
                self._keys[owner.uid] = key = Key(resource, workload.namespace, owner.name)
                # A job's Workload may outlast it, and be heard of after that of the next job of its name.
                job = self._host.caches[resource].get(key.namespace, key.name)
                is_stale = key in self._wanted and job and job.metadata.uid != owner.uid
                if not is_stale and self._wanted.get(key) != (wanted := Wanted.of(owner.uid, record)):
                    self._wanted[key] = wanted
                    self._tell_writers(key)
        elif gone := self._keys.pop(owner.uid, None):
            if gone in self._wanted and self._wanted[gone].job == owner.uid:
                del self._wanted[gone]
                self._tell_writers(gone)

    def _tell_writers(self, key: Key) -> None:
        for each in self._workers.values():
            each.writer.job_changed(key)

    def _find(self, namespace: str, job: str) -> tuple[Key, Wanted] | None:
        key = self._keys.get(job)
        wanted = self._wanted.get(key) if key and key.namespace == namespace else None
        return (key, wanted) if key and wanted and wanted.job == job else None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._lookups.run())
            while True:
                self._start_workers(tasks)
                try:
                    for rejection in (await self._host.executor.carry_out(list(self._statuses()))).rejections:
                        log.warning("Cannot write a cluster's status: %s", rejection.message)
                except GanglineError as error:
                    log.warning("Cannot write the clusters' statuses: %s", error)
                await await_news(self._news, _COUNT_GPUS_EVERY)

    def _set_worker(self, name: str, spec: WorkerSpec | None) -> None:
        """Also for a cluster that no MultiKueueConfig names, since copies may be left there to remove."""
        if (old := self._workers.get(name)) and old.spec == spec:
            return
        if spec is None:
            self._workers.pop(name, None)
        else:
            writer = Writer(name, self._host, self._wanted)
            self._workers[name] = Worker(spec, writer, self._host, self._health_changed)
        self._health_changed()

    def _start_workers(self, tasks: asyncio.TaskGroup) -> None:
        for each in self._tasks.keys() - set(self._workers.values()):
            self._tasks.pop(each).cancel()
        for each in (each for each in self._workers.values() if each not in self._tasks):
            self._tasks[each] = tasks.create_task(each.run())

    def _health_changed(self) -> None:
        self._news.set()
        for job in self._keys:
            self._host.wake(job, 0)

    def _statuses(self) -> Iterator[Action]:
        caches, now = self._host.caches, time.time()
        for stored in caches[WORKER]:
            worker = self._workers[stored.metadata.name]
            gpus = "{}/{}".format(*worker.link.gpus()) if worker.link else None
            if gpus and gpus != stored.metadata.annotations.get(GPUS):
                yield Update(WORKER, stored.metadata, {"metadata": {"annotations": {GPUS: gpus}}})
            if worker.connected or worker.fault:
                yield from checks.set_active(WORKER, stored, now, worker.fault, "It is connected.")
        if WORKER_LIST in caches:
            for check, spec in checks.served_by(MULTIKUEUE, caches[ADMISSION_CHECK]):
                yield from self._check_status(check, spec, now)

    def _check_status(self, check: Object, spec: checks.CheckSpec, now: float) -> Iterator[SetStatus]:
        fault = None
        if not (config := self._host.caches[WORKER_LIST].get("", spec.names(WORKER_LIST))):
            fault = "BadConfig", checks.bad_parameters(spec, WORKER_LIST)
        else:
            names = config.spec(WorkerListSpec).clusters
            usable = [each for name in names if (each := self._workers.get(name)) and not each.fault]
            if not usable:
                fault = "NoUsableClusters", "None of its clusters can be used; `gangline clusters` tells why."
            elif not any(each.connected for each in usable):
                return
        yield from checks.set_active(ADMISSION_CHECK, check, now, fault, "It sends jobs to other clusters.")
