"""The life of one pod on a real node: its containers in order, its end, and its status all along."""

import asyncio
import logging
import shutil
from collections.abc import Callable

from msgspec.structs import replace

from gangline.kube import Api, ApiError
from gangline.model.objects import Manifest
from gangline.sandbox._container import Container
from gangline.sandbox._ignored import ignored_fields
from gangline.sandbox._network import Bridge, PodNetwork
from gangline.sandbox._plan import Plan
from gangline.sandbox._setup import Site
from gangline.sandbox._sources import Sources
from gangline.sandbox._status import Report, Waiting, now, status_of, write_status
from gangline.sandbox._views import Node, Pod, RestartPolicy
from gangline.sandbox._volumes import Volumes

# Changes come in bursts, and each write costs the API server and every watcher.
_GATHER_SECONDS = 0.05


class PodRun:
    def __init__(self, api: Api, plan: Plan, pod: Pod, node: Node) -> None:
        self.ended = False
        """Whether the processes are gone and the last status is written."""
        self.network: PodNetwork | None = None
        self._api = api
        self._plan = plan
        self._sources = Sources(api, pod, node)
        self._changed = asyncio.Event()
        self._discarded = asyncio.Event()
        self._stopping = False
        self._processes_gone = False
        self._failure = ("", "")
        self._start_time = now()
        self._began = asyncio.get_running_loop().time()
        self._timers: dict[tuple[str, int], asyncio.TimerHandle] = {}

        spec = pod.spec
        until_done: RestartPolicy = "Never" if spec.restart_policy == "Never" else "OnFailure"
        self._init = [
            Container(each, each.restart_policy or until_done, self._changed.set)
            for each in spec.init_containers
        ]
        self._main = [Container(each, spec.restart_policy, self._changed.set) for each in spec.containers]
        self._initialized = not self._init
        self.update(pod)

    async def run(self, bridge: Bridge, on_end: Callable[[], None]) -> None:
        """Run the pod, and then keep its logs until it is discarded."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._publish())
            try:
                await self._run_on(bridge)
            except Exception as error:  # One pod's trouble must not stop the others.
                logging.exception("Pod %s failed", self._sources.pod.metadata.name)
                self._failure = "SandboxError", repr(error)
            self._processes_gone = True
            self._changed.set()
        self.ended = True
        on_end()
        uid, layout = self._sources.pod.metadata.uid, self._plan.layout
        await asyncio.to_thread(shutil.rmtree, layout.memory / uid, ignore_errors=True)
        await self._discarded.wait()
        for timer in self._timers.values():
            timer.cancel()
        await asyncio.to_thread(shutil.rmtree, layout.pods / uid, ignore_errors=True)

    def update(self, pod: Pod) -> None:
        """Take in a newer version of the pod. Its deadline and its grace period can only have shrunk."""
        self._sources.pod = pod
        self._changed.set()
        if deadline := pod.spec.active_deadline_seconds:
            self._once("deadline", deadline, self._began, self._exceed_deadline)
        if pod.metadata.terminating:
            self._stop(pod.metadata.deletion_grace_period_seconds or 0)
        elif pod.status.ended:
            self._stop(pod.spec.termination_grace_period_seconds)

    def discard(self) -> None:
        """The pod is gone from the API, so nobody waits for a graceful end."""
        self._discarded.set()
        self._stop(0)

    def container(self, name: str) -> Container | None:
        return next((each for each in (*self._init, *self._main) if each.spec.name == name), None)

    async def _run_on(self, bridge: Bridge) -> None:
        async with bridge.plugged() as network, asyncio.TaskGroup() as tasks:
            self._sources.address, self.network = network.address, network
            site = Site(self._plan, network, self._sources, Volumes(self._plan, self._sources))
            refreshing = tasks.create_task(site.volumes.refresh())
            try:
                await self._run_containers(site, tasks)
            finally:
                self.network = None
            refreshing.cancel()

    async def _run_containers(self, site: Site, tasks: asyncio.TaskGroup) -> None:
        sidecars: list[tuple[Container, asyncio.Task[None]]] = []
        for container in self._init:
            running = tasks.create_task(container.run(site))
            if container.spec.sidecar:
                sidecars.append((container, running))
                started = tasks.create_task(container.started.wait())
                await asyncio.wait([running, started], return_when=asyncio.FIRST_COMPLETED)
                started.cancel()
            else:
                await running
            if self._stopping or not (container.spec.sidecar or container.status.succeeded):
                break
        else:
            self._initialized = True
            await asyncio.wait([tasks.create_task(each.run(site)) for each in self._main])

        # Sidecars serve the others to the last, so they end after them and in reverse order.
        if not self._stopping:
            self._stop(self._sources.pod.spec.termination_grace_period_seconds)
        for container, running in reversed(sidecars):
            container.stop()
            await running

    def _exceed_deadline(self) -> None:
        if not self._stopping:
            self._failure = "DeadlineExceeded", "The pod ran for longer than its activeDeadlineSeconds."
            self._stop(self._sources.pod.spec.termination_grace_period_seconds)

    def _stop(self, grace: int) -> None:
        self._stopping = True
        for container in (*self._init, *self._main):
            if not (container.spec.sidecar and container.started.is_set()):
                container.stop()
        self._once("grace", grace, asyncio.get_running_loop().time(), self._kill)

    def _kill(self) -> None:
        for container in (*self._init, *self._main):
            container.kill()

    def _once(self, name: str, seconds: int, start: float, action: Callable[[], None]) -> None:
        """Set a timer, unless an earlier version of the pod has set the same."""
        if (name, seconds) not in self._timers:
            self._timers[name, seconds] = asyncio.get_running_loop().call_at(start + seconds, action)

    async def _publish(self) -> None:
        """Write each new status, up to and including the last."""
        written: Manifest = {}
        while not self._discarded.is_set():
            await self._changed.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            self._changed.clear()
            last, pod = self._processes_gone, self._sources.pod
            status = status_of(pod, self._report())
            try:
                if status != written:
                    await write_status(self._api, pod, status)
                    written = status
            except ApiError as error:
                logging.warning("Cannot write the status of pod %s: %s", pod.metadata.name, error)
                if error.transient or error.code == 409:
                    self._changed.set()
                    continue
            if last:
                return

    def _report(self) -> Report:
        reason, message = self._failure
        return Report(
            phase=self._phase(),
            address=self._sources.address,
            start_time=self._start_time,
            initialized=self._initialized or all(each.status.succeeded for each in self._init),
            # An init container counts as ready once it has done its work.
            init_containers=[
                each.status if each.spec.sidecar else replace(each.status, ready=each.status.succeeded)
                for each in self._init
            ],
            containers=[each.status for each in self._main],
            reason=reason,
            message=message,
            ignored=list(ignored_fields(self._sources.pod.spec)),
        )

    def _phase(self) -> str:
        statuses = [each.status for each in self._main]
        if self._sources.pod.status.ended:
            return self._sources.pod.status.phase
        if self._processes_gone:
            succeeded = all(each.succeeded for each in statuses) and not any(self._failure)
            return "Succeeded" if succeeded else "Failed"
        unstarted = any(isinstance(each.state, Waiting) and not each.last for each in statuses)
        return "Pending" if unstarted else "Running"
