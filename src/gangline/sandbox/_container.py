"""The life of one container: set up, run, probe, and run again as its restart policy says."""

import asyncio
import contextlib
import itertools
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gangline.model.errors import GanglineError
from gangline.model.objects import timestamp
from gangline.sandbox._logs import Log
from gangline.sandbox._probes import Prober
from gangline.sandbox._process import Process
from gangline.sandbox._setup import Setup, Site
from gangline.sandbox._status import ContainerStatus, Running, Terminated, Waiting, now
from gangline.sandbox._views import ContainerSpec, Probe, RestartPolicy
from gangline.sandbox._volumes import NotMounted

_RETRY_SECONDS = 1
_LONGEST_BACKOFF = 60
_HEALTHY_SECONDS = 600
_MESSAGE_BYTES = 4096
_NEVER_MADE = Terminated(137, "ContainerStatusUnknown", message="The pod ended before this container began.")


class Container:
    def __init__(self, spec: ContainerSpec, policy: RestartPolicy, changed: Callable[[], None]) -> None:
        self.spec = spec
        self.status = ContainerStatus(spec.name, spec.image, Waiting("PodInitializing"))
        self.log: Log | None = None
        self.previous_log: Log | None = None
        """The log of the run that `status.last` tells of."""
        self.started = asyncio.Event()
        self._policy = policy
        self._changed = changed
        self._stopping = asyncio.Event()
        self.process: Process | None = None

    async def run(self, site: Site) -> None:
        """Return when the container has ended for good."""
        self._update(state=Waiting("ContainerCreating"))
        backoff = 0
        for run in itertools.count():
            folder = site.folder(self.spec, run)
            if not (setup := await self._set_up(site, folder)):
                break
            began = time.monotonic()
            self._update(restarts=run)
            ended = await self._run_once(site, setup, folder)
            again = self._policy == "Always" or (self._policy == "OnFailure" and ended.exit_code != 0)
            if self._stopping.is_set() or not again:
                self._update(state=ended, started=False, ready=False)
                return
            if time.monotonic() - began > _HEALTHY_SECONDS:
                backoff = 0
            backoff = min(2 * backoff or 1, _LONGEST_BACKOFF)
            waiting = Waiting("CrashLoopBackOff", f"restarting after {backoff} s")
            self._update(state=waiting, last=ended, started=False, ready=False)
            self.previous_log = self.log
            await asyncio.to_thread(shutil.rmtree, folder / "root", ignore_errors=True)
            await self._pause(backoff)
        self._update(state=self.status.last or _NEVER_MADE, last=None)

    def stop(self) -> None:
        """Ask the container to end: its preStop hook, and then SIGTERM."""
        self._stopping.set()

    def kill(self) -> None:
        self.stop()
        if self.process:
            self.process.kill()

    async def _set_up(self, site: Site, folder: Path) -> Setup | None:
        """Try until it works, since what is missing may yet be created, or until told to stop."""
        while not self._stopping.is_set():
            try:
                setup = await site.set_up(self.spec, folder)
                return None if self._stopping.is_set() else setup
            except NotMounted:
                self._update(state=Waiting("ContainerCreating"))
            except (GanglineError, OSError, ValueError) as error:
                self._update(state=Waiting("CreateContainerConfigError", str(error)))
            shutil.rmtree(folder, ignore_errors=True)
            await self._pause(_RETRY_SECONDS)
        return None

    async def _run_once(self, site: Site, setup: Setup, folder: Path) -> Terminated:
        began = now()
        self.log = log = Log(folder / "log")
        try:
            self.process = process = await Process.start(setup.jail, setup.command)
        except (OSError, ValueError) as error:
            self.log = None
            return _start_error(str(error))
        self._update(state=Running(began))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(log.record(process.output))
            prober = Prober(self.spec, site.network.address, process)
            supervision = tasks.create_task(self._supervise(prober, site))
            code = await process.wait()
            supervision.cancel()
        if code is None:
            return _start_error(_text(log.end(1)))
        with setup.last_words.open("rb") as file:
            message = file.read(_MESSAGE_BYTES)
        if code and not message and self.spec.termination_message_policy == "FallbackToLogsOnError":
            message = log.end(80)[-_MESSAGE_BYTES // 2 :]
        return Terminated(code, "Error" if code else "Completed", began, now(), _text(message))

    async def _supervise(self, prober: Prober, site: Site) -> None:
        """Watch the process until it is unhealthy or unwanted, and then end it."""
        async with asyncio.TaskGroup() as tasks:
            health = tasks.create_task(self._until_unhealthy(prober))
            unwanted = tasks.create_task(self._stopping.wait())
            await asyncio.wait([health, unwanted], return_when=asyncio.FIRST_COMPLETED)
            failed = health.result() if health.done() else None
            health.cancel()
            unwanted.cancel()
        self._update(ready=False)
        # A pod that is ending keeps the time itself, for all of its containers together.
        grace = None
        if not self._stopping.is_set():
            own = failed and failed.termination_grace_period_seconds
            grace = own or site.sources.pod.spec.termination_grace_period_seconds
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(grace):
                if hook := self.spec.lifecycle.pre_stop:
                    await prober.succeeds(hook)
                await prober.process.terminate()
                await asyncio.Future()  # Cancelled when the process ends.
        prober.process.kill()

    async def _until_unhealthy(self, prober: Prober) -> Probe | None:
        """Return the probe that has failed, or None if it was the postStart hook."""
        spec = self.spec
        if (hook := spec.lifecycle.post_start) and not await prober.succeeds(hook):
            return None
        if probe := spec.startup_probe:
            allowed_seconds = probe.initial_delay_seconds + probe.failure_threshold * probe.period_seconds
            if not await prober.passes_within(probe, allowed_seconds):
                return probe
        self._update(started=True, ready=not spec.readiness_probe)
        self.started.set()
        async with asyncio.TaskGroup() as tasks:
            readiness = tasks.create_task(self._follow_readiness(prober))
            if probe := spec.liveness_probe:
                await anext(prober.health_changes(probe, probe.initial_delay_seconds))
            else:
                await asyncio.Future()
            readiness.cancel()
        return probe

    async def _follow_readiness(self, prober: Prober) -> None:
        if probe := self.spec.readiness_probe:
            await prober.passes_within(probe, None)
            self._update(ready=True)
            async for healthy in prober.health_changes(probe, probe.period_seconds):
                self._update(ready=healthy)

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)

    def _update(self, **changes: Any) -> None:
        self.status = replace(self.status, **changes)
        self._changed()


def _start_error(message: str) -> Terminated:
    return Terminated(128, "StartError", timestamp(0), now(), message)  # The start is as containerd gives it.


def _text(message: bytes) -> str:
    return message.decode(errors="replace")
