"""A container's processes, under bubblewrap.

bubblewrap stays outside as a monitor, puts a reaper of its own at process 1, and runs the command as
process 2. When the command ends the rest is killed, as in any container.
"""

import asyncio
import contextlib
import json
import os
import re
import signal
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from msgspec import Struct

from gangline.sandbox._network import PodNetwork
from gangline.sandbox._users import user_namespace

Files = tuple[int, int, int]
"""Standard input, output and error."""
_LOGGED = DEVNULL, PIPE, STDOUT


class Jail(Struct, frozen=True, kw_only=True):
    """Everything about a container but its command."""

    bwrap: Path
    network: PodNetwork
    hostname: str
    user: int
    mounts: Sequence[str]
    workdir: str
    environment: Mapping[str, str]

    async def spawn(
        self, command: Sequence[str], *options: str, keep: int, files: Files = _LOGGED
    ) -> asyncio.subprocess.Process:
        """Start a command inside. `keep` is a descriptor that `options` refer to."""
        kept = [keep]
        if self.user:
            kept.append(namespace := user_namespace(self.user))
            options += ("--userns2", str(namespace))
        arguments = [
            *options,
            *("--die-with-parent", "--cap-drop", "ALL", "--cap-add", "CAP_NET_BIND_SERVICE"),
            *("--unshare-uts", "--hostname", self.hostname),
            *self.mounts,
            *("--dir", self.workdir, "--chdir", self.workdir),
            *(word for variable in self.environment.items() for word in ("--setenv", *variable)),
        ]
        if any("\0" in word for word in arguments):
            raise ValueError("a path holds a NUL byte")
        # In a file, because every user of the host can read a command line, and variables hold secrets.
        with os.fdopen(os.memfd_create("arguments"), "w+b") as file:
            file.write(b"".join(os.fsencode(word) + b"\0" for word in arguments))
            file.seek(0)
            return await asyncio.create_subprocess_exec(
                *(str(self.bwrap), "--args", str(file.fileno()), "--", *command),
                stdin=files[0],
                stdout=files[1],
                stderr=files[2],
                env={},
                pass_fds=[file.fileno(), *kept],
                preexec_fn=self.network.join,
                start_new_session=True,
            )


class Process:
    """One run of a container."""

    def __init__(self, jail: Jail, monitor: asyncio.subprocess.Process, reports: int) -> None:
        assert monitor.stdout
        self.output = monitor.stdout
        self._jail = jail
        self._monitor = monitor
        self._reports = reports

    @classmethod
    async def start(cls, jail: Jail, command: Sequence[str]) -> "Process":
        reports = os.memfd_create("reports")
        try:
            monitor = await jail.spawn(
                command, "--unshare-pid", "--json-status-fd", str(reports), keep=reports
            )
        except BaseException:
            os.close(reports)
            raise
        return cls(jail, monitor, reports)

    async def wait(self) -> int | None:
        """The exit code, 128 and up for a signal, or None if the command could not be started."""
        try:
            status = await self._monitor.wait()
            if status < 0:
                return 128 - status
            reports = map(json.loads, os.pread(self._reports, 4096, 0).splitlines())
            return status if any("exit-code" in report for report in reports) else None
        finally:
            self.kill()
            os.close(self._reports)

    async def terminate(self) -> None:
        """Send SIGTERM to the command alone, so that it decides how its children end."""
        if pid := await self._command():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def kill(self) -> None:
        _kill(self._monitor)

    async def execute(self, command: Sequence[str]) -> bool:
        """Run another command among the container's processes, and tell whether it succeeded."""
        async with self.beside(command) as monitor:
            if monitor:
                await monitor.communicate()
            return monitor is not None and monitor.returncode == 0

    @contextlib.asynccontextmanager
    async def beside(
        self, command: Sequence[str], files: Files = _LOGGED
    ) -> AsyncIterator[asyncio.subprocess.Process | None]:
        """Runs another command in the container until the block ends. None if the container has ended."""
        if not (pid := await self._command()):
            yield None
            return
        with Path(f"/proc/{pid}/ns/pid").open("rb") as namespace:
            joined = namespace.fileno()
            monitor = await self._jail.spawn(command, "--pidns", str(joined), keep=joined, files=files)
        try:
            yield monitor
        finally:
            _kill(monitor)

    async def _command(self) -> int | None:
        """The id of the command's process, once it exists, or None if the container has ended."""
        while self._monitor.returncode is None:
            if pid := _second_process(session=self._monitor.pid):
                return pid
            await asyncio.sleep(0.02)
        return None


def _kill(monitor: asyncio.subprocess.Process) -> None:
    if monitor.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(monitor.pid, signal.SIGKILL)


def _second_process(session: int) -> int | None:
    """Find the process that is number 2 in its own namespace, under a reaper of the given session."""
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found = re.search(
                r"^PPid:\t(\d+)$.*^NSpid:\t\d+\t2$",
                (entry / "status").read_text(errors="replace"),
                re.M | re.S,
            )
            if found and os.getsid(int(found[1])) == session:
                return int(entry.name)
    return None
