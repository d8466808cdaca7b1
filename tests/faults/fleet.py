"""Seeded histories of a manager and two workers, with partitions, crashes and lost replies.

    python -m tests.faults.fleet 500

What must hold:
- A copy has pods only if the manager's stored record has chosen it.
- No job has pods in two clusters, unless the manager has a timeout and its record already says so.
- Once the faults are over, every job that was not cancelled succeeds.
- When all are deleted, nothing of theirs is left on a worker. A settled manager writes nothing.
"""

import asyncio
import contextlib
import random
import sys
from collections import Counter

import aiohttp

from gangline.dispatch.state import Dispatch
from gangline.kinds import KINDS
from gangline.kube import ApiError
from gangline.lifecycle.record import Record
from gangline.model.objects import Meta
from gangline.model.resources import CONFIG_MAP, POD, SERVICE
from gangline.queues.api import WORKLOAD
from gangline.queues.multikueue import COPY_OF
from tests.builders import manifest, priorities
from tests.kinds.appwrapper import wrapping
from tests.kinds.training.jobs import pytorch
from tests.space import Space
from tests.virtual.clock import Broken
from tests.virtual.cluster import VirtualCluster, virtual_runner
from tests.virtual.fleet import Crossing, Fleet
from tests.virtual.objects import has_ended, name_of, uid_of
from tests.virtual.wire import Connection

_JOBS = {kind.resource for kind in KINDS}
_FILES = "code-files-0123456789"
_MOVES = 40
_SUSPEND = "gangline.dev/suspend"


class _Lossy:
    """Loses replies, lets a write arrive long after its sender has given up, and delays events."""

    history = None

    async def deliver(self, request):
        history = self.history
        if request.writes and history.strikes(0.02):
            asyncio.get_running_loop().call_later(history.random.uniform(1, 90), self._arrive, request)
            await asyncio.sleep(1)
            raise aiohttp.ClientConnectionError("no reply")
        answer = await super().deliver(request)
        if history.strikes(0.03):
            raise aiohttp.ClientConnectionError("the reply was lost")
        return answer

    def _arrive(self, request):
        with contextlib.suppress(ApiError):
            self.apply(request.method, request.target, request.query, request.body)

    async def before_event(self, changed_at, stored):
        await super().before_event(changed_at, stored)
        if self.history.strikes(0.02):
            await asyncio.sleep(self.history.random.expovariate(1 / 3))


class History:
    def __init__(self, seed):
        self.random, self.seen = random.Random(seed), Counter()
        self.flags = ("--worker-lost-timeout=60",) * (seed % 2)
        self.is_calm, self.problems, self.jobs = True, [], []
        self._origins, self._chosen, self._reported = {}, set(), set()
        self._live = {}
        """By worker and pod: the manager's job."""

    def strikes(self, chance):
        return not self.is_calm and self.random.random() < chance

    async def run(self):
        def lossy(base):
            return type("Lossy", (_Lossy, base), {"history": self})

        cluster = VirtualCluster(connect=lossy(Connection))
        self.manager = await Space(cluster, "ns").open()
        cluster.server.listeners.append(self._on_manager)
        with Fleet(self.manager, lossy(Crossing)).wired() as self.fleet:
            for title in ("east", "west"):
                worker = await self.fleet.add(title, 4, 2, preemption={"withinClusterQueue": "LowerPriority"})
                worker.cluster.server.listeners.append(
                    lambda *change, at=worker: self._on_worker(at, *change)
                )
                await worker.apply(*priorities(high=9))
            await self.fleet.open(gpus=24, preemption={"withinClusterQueue": "LowerPriority"})
            await self.manager.apply(
                *priorities(high=9), manifest("v1", "ConfigMap", _FILES, data={"a": "b"})
            )
            await cluster.controller.start(*self.flags)
            try:
                await self._storm()
                await self._calm()
            finally:
                await cluster.controller.kill()
                await self.fleet.close()
        cluster.check_tracebacks()
        if self.problems:
            raise Broken("; ".join(self.problems[:3]))

    # The oracle.

    def _on_manager(self, resource, old, new):
        if resource.plural == WORKLOAD.plural and new:
            state = Dispatch.of(Record.of(Meta(annotations=new["metadata"].get("annotations", {}))))
            job = new["metadata"]["labels"]["gangline.dev/job-uid"]
            self._chosen |= {(state.run.cluster, state.run.copy)} if state.run else set()
            self._reported |= {
                (job, e.cluster, e.copy) for e in state.former if e.overlaps_since and state.overlaps
            }

    def _on_worker(self, worker, resource, old, new):
        stored = new or old
        labels = stored["metadata"].get("labels", {})
        if COPY_OF in labels and not stored["metadata"].get("ownerReferences"):
            self._origins[worker.title, uid_of(stored)] = labels[COPY_OF]
        if resource != POD:
            return
        self._live.pop((worker.title, uid_of(stored)), None)
        copy = worker.title, labels.get("gangline.dev/job-uid")
        if (
            not new
            or has_ended(new)
            or not new["spec"].get("nodeName")
            or not (job := self._origins.get(copy))
        ):
            return
        if copy not in self._chosen:
            self.problems.append(f"pod {name_of(new)} runs in {worker.title}, which was never chosen")
        for other in {each for each in self._live.values() if self._origins[each] == job} - {copy}:
            self.seen["overlaps"] += 1
            if not self.flags or not {(job, *copy), (job, *other)} & self._reported:
                self.problems.append(f"{name_of(new)} runs in {copy} and in {other}, and nobody was told")
        self._live[worker.title, uid_of(new)] = copy

    # What happens.

    async def _storm(self):
        self.is_calm = False
        moves = [self._submit] * 5 + [self._finish, self._partition, self._bounce] * 3
        moves += [
            self._crash_manager,
            self._crash_worker,
            self._cancel,
            self._suspend,
            self._preempt,
            self._remove,
        ]
        for number in range(_MOVES):
            with contextlib.suppress(ApiError):
                await self.random.choice(moves)(number)
            await asyncio.sleep(self.random.choice((0, 0.01, 0.3, 1, 5, 30, 100)))

    def _worker(self):
        return self.random.choice(list(self.fleet.workers.values()))

    async def _submit(self, number):
        name, gpus = f"job-{number % 12}", self.random.choice((1, 2, 4))
        shape = {"gpus": gpus, "volumes": [{"name": "code", "configMap": {"name": _FILES}}]}
        terms = {"queue": "team", "priority": self.random.choice((None, None, "high"))}
        gate = {"schedulingGates": [{"name": "gangline.dev/placement"}]}
        job = self.random.choice(
            (
                pytorch(name, 1, restart="Never", pod=shape, metadata=terms),
                pytorch(
                    name, 1, restart="Never", pod=shape, metadata=terms, run={"ttlSecondsAfterFinished": 0}
                ),
                wrapping.job(f"batch-{name}", 2, {"suspend": True, "backoffLimit": 99}, **terms, **shape),
                wrapping.job_set(f"set-{name}", 2, "team", spec={"backoffLimit": 99}, **shape),
                wrapping.pod(f"pod-{name}", "team", **shape, **gate),
            )
        )
        self.jobs.append(await self.manager.apply(job))

    async def _finish(self, _=None, worker=None):
        worker = worker or self._worker()
        for pod in await worker.pods():
            if pod["status"].get("phase") == "Running":
                with contextlib.suppress(ApiError, TypeError):  # It has gone meanwhile.
                    await worker.end_pod(pod)

    async def _partition(self, _):
        reachable = self._worker().reachable
        self.seen["partitions"] += reachable.is_set()
        (reachable.clear if reachable.is_set() else reachable.set)()

    async def _crash_manager(self, _):
        self.seen["crashes"] += 1
        await self.manager.cluster.controller.kill()
        await asyncio.sleep(self.random.choice((0, 0, 20, 90)))
        await self.manager.cluster.controller.start(*self.flags, wait=False)

    async def _crash_worker(self, _):
        self.seen["crashes"] += 1
        await self._worker().cluster.controller.start(wait=False)

    async def _cancel(self, _):
        if self.jobs and await self._is_there(job := self.jobs.pop(self.random.randrange(len(self.jobs)))):
            await self.manager.delete(job)

    async def _is_there(self, job):
        return (found := await self.manager.get(job)) and uid_of(found) == uid_of(job)

    async def _suspend(self, _):
        if self.jobs:
            value = self.random.choice(("true", "true", None))
            await self.manager.patch(
                self.random.choice(self.jobs), {"metadata": {"annotations": {_SUSPEND: value}}}
            )

    async def _bounce(self, _):
        """A job that has pods is suspended for a moment, which sets it free to go elsewhere."""
        running = {self._origins[each] for each in self._live.values()}
        for job in self.random.sample(some := [e for e in self.jobs if uid_of(e) in running], len(some))[:1]:
            for value in ("true", None):
                await self.manager.patch(job, {"metadata": {"annotations": {_SUSPEND: value}}})
                await asyncio.sleep(1)

    async def _preempt(self, number):
        spec = {"suspend": True}
        await self._worker().apply(wrapping.job(f"local-{number}", 2, spec, "team", "high", gpus=4))

    async def _remove(self, _):
        """As a worker's administrator might."""
        worker = self._worker()
        if copies := [
            each
            for kind, each in self._left_on(worker)
            if kind in _JOBS and COPY_OF in each["metadata"].get("labels", {})
        ]:
            await worker.delete(self.random.choice(copies))

    def _left_on(self, worker):
        kinds = {*_JOBS, WORKLOAD, CONFIG_MAP, SERVICE}
        return [(kind, each) for kind, each in worker.cluster.server.everything("ns") if kind in kinds]

    async def _calm(self):
        self.is_calm, manager, workers = True, self.manager, self.fleet.workers.values()
        for each in workers:
            each.reachable.set()
        for job in self.jobs:
            if await self._is_there(job):
                await manager.patch(job, {"metadata": {"annotations": {_SUSPEND: None}}})
        for _ in range(200):
            await asyncio.sleep(20)
            for each in workers:
                await self._finish(worker=each)
            if not (unfinished := [name_of(job) for job in self.jobs if not self._has_succeeded(job)]):
                break
        else:
            raise Broken(f"these never succeeded: {unfinished}")
        await asyncio.sleep(120)
        writes = await self.fleet.writes()
        await asyncio.sleep(300)
        if await self.fleet.writes() != writes:
            self.problems.append("the manager goes on writing")
        self.seen["jobs"] += len(self.jobs)
        for space in (manager, *workers):
            for kind, each in self._left_on(space):
                own = space is manager or name_of(each).startswith("local-")
                if kind in _JOBS and own and not each["metadata"].get("ownerReferences"):
                    await space.delete(each)
        await asyncio.sleep(200)
        for worker in workers:
            self.problems += [
                f"{kind.kind} {name_of(e)} is left in {worker.title}" for kind, e in self._left_on(worker)
            ]

    def _has_succeeded(self, job):
        versions = (new for *_, new in self.manager.cluster.server.log(WORKLOAD) if new)
        # Not the last version, which may be from a create that arrived after the job had gone.
        own = (
            e["metadata"] for e in versions if e["metadata"]["labels"]["gangline.dev/job-uid"] == uid_of(job)
        )
        outcomes = (Record.of(Meta(annotations=each["annotations"])).outcome for each in own)
        outcome = next(filter(None, outcomes), None)
        if outcome and not outcome.succeeded:
            raise Broken(f"{name_of(job)} has failed: {outcome.message}")
        return bool(outcome)


def play(seed):
    """Counts of what happened. Raises `Broken` if a promise was."""
    with virtual_runner(seed) as runner:
        runner.run((history := History(seed)).run())
    return history.seen


if __name__ == "__main__":
    first, *last = map(int, sys.argv[1:])
    seen, broken = Counter(), 0
    for seed in range(first, *last) if last else range(first):
        try:
            seen += play(seed)
        except AssertionError as error:
            broken += 1
            print(f"seed {seed}: {str(error)[-700:]}", flush=True)
    print(f"{broken} broken;", ", ".join(f"{count} {what}" for what, count in sorted(seen.items())))
    sys.exit(bool(broken))
