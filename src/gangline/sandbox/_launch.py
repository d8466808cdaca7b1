"""Starting a sandbox, from the host's side.

A sandbox reads its standard input, the lifeline, and ends at the first byte or at end of file. A caller
that holds the other end of a pipe therefore takes the sandbox with it, however it dies.
"""

import asyncio
import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from gangline.model.errors import GanglineError, first_cause
from gangline.sandbox._binaries import binaries
from gangline.sandbox._faults import Fault, cause
from gangline.sandbox._folders import wheels_folder
from gangline.sandbox._host import check_host, why_no_namespaces
from gangline.sandbox._nodes import DEFAULT_NODES, NodeSpec, node_manifests
from gangline.sandbox._plan import READY, Layout, Plan

NOTICE = (
    "This is a sandbox: images are not pulled, and every pod uses this Python and its packages. "
    "Pods have no network beyond the sandbox: what --pip names is fetched on the host."
)

_START_SECONDS = 180
_INHERITED = ("HOME", "LANG", "LD_LIBRARY_PATH", "PATH", "PYTHONPATH")


class Sandbox(Struct, frozen=True):
    directory: Path

    @property
    def kubeconfig(self) -> Path:
        """An administrator's, for use on the host."""
        return Layout(self.directory).kubeconfig

    @property
    def kubectl(self) -> Path:
        return Layout(self.directory).kubectl

    def kubeconfig_with(self, token: str, namespace: str) -> Path:
        """A kubeconfig with this token. The companion has waited for it, and now starts with the same."""
        from gangline.sandbox._credentials import issue_for_token  # Needs the extra.

        return issue_for_token(Layout(self.directory), token, namespace)

    async def suffer(self, fault: Fault) -> None:
        """Returns once the control plane serves again."""
        await cause(Layout(self.directory), fault)


@contextlib.asynccontextmanager
async def sandbox(
    nodes: Sequence[NodeSpec] = DEFAULT_NODES,
    volumes: Mapping[str, Path] = {},
    workdir: Path | None = None,
    directory: Path | None = None,
    companion: Sequence[str] = (),
    meanwhile: Callable[[Sandbox], Awaitable[None]] | None = None,
) -> AsyncIterator[Sandbox]:
    """A cluster that lasts as long as the block.

    `volumes` backs PersistentVolumeClaims with folders. Pods start in `workdir`, by default the current
    folder. Logs are kept in `directory` if one is given. `companion` is a command to keep running inside.
    `meanwhile` runs while the cluster starts, and the block begins once both are done.
    """
    plan = await prepare(nodes, volumes, workdir, directory, companion)
    lifeline, held = os.pipe()
    with os.fdopen(held, "wb", buffering=0) as cord:
        process = spawn(plan, lifeline)
        try:
            box = Sandbox(plan.layout.root)
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(until_ready(plan, process))
                    if meanwhile:
                        await meanwhile(box)
            except ExceptionGroup as failures:
                raise first_cause(failures) from None
            try:
                yield box
            finally:
                # Whatever went wrong in the block then, this is its cause.
                if process.poll() is not None:
                    raise _failure(plan.layout, "stopped by itself")
        finally:
            await end(plan, process, cord)


async def prepare(
    nodes: Sequence[NodeSpec],
    volumes: Mapping[str, Path],
    workdir: Path | None,
    directory: Path | None,
    companion: Sequence[str],
) -> Plan:
    check_host()
    workdir = workdir or Path.cwd()
    for claim in volumes:
        if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", claim):
            raise GanglineError(f"{claim!r} cannot name a claim: use lower-case letters, digits, - and .")
    for folder in (workdir, *volumes.values()):
        if not folder.is_dir():
            raise GanglineError(f"{folder}: no such folder")
    programs = await binaries()
    wheels_folder().mkdir(exist_ok=True)
    root = directory or Path(tempfile.mkdtemp(prefix="gangline-"))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Plan(
        layout=Layout(root.resolve()),
        binaries=programs,
        workdir=workdir.resolve(),
        wheels=wheels_folder(),
        nodes=[manifest for spec in nodes for manifest in node_manifests(spec)],
        volumes={claim: folder.resolve() for claim, folder in volumes.items()},
        companion=tuple(companion),
        temporary=directory is None,
    )


def spawn(plan: Plan, lifeline: int) -> subprocess.Popen[bytes]:
    """Start the sandbox's first process, which takes over the descriptor `lifeline`."""
    from gangline.sandbox._credentials import issue_credentials  # Needs the extra.

    layout = plan.layout
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if searched := environment.get("PYTHONPATH"):  # Its entries may be relative to a folder that we leave.
        environment["PYTHONPATH"] = ":".join(str(Path(each).absolute()) for each in searched.split(":"))
    # A socket stays in the network where it was made, so this one is the sandbox's only door.
    with (
        os.fdopen(lifeline, "rb") as stdin,
        socket.create_server(("127.0.0.1", 0), backlog=1024) as door,
        layout.log("sandbox").open("wb") as log,
    ):
        plan.save()
        issue_credentials(layout, door.getsockname()[1])
        layout.kubectl.unlink(missing_ok=True)
        layout.kubectl.symlink_to(plan.binaries / "kubectl")
        command: list[str | Path] = [
            plan.binaries / "bwrap",
            *("--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"),
            *("--unshare-net", "--unshare-ipc", "--unshare-pid", "--as-pid-1"),
            *("--dev-bind", "/", "/", "--proc", "/proc", "--tmpfs", layout.memory),
            *(sys.executable, "-P", "-m", "gangline.sandbox._init", layout.plan, str(door.fileno())),
        ]
        return subprocess.Popen(
            command,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=log,
            pass_fds=[door.fileno()],
            cwd=plan.workdir,
            env=environment,
            start_new_session=True,  # Ctrl-C is the caller's to handle, with the cluster still there.
        )


async def until_ready(plan: Plan, process: subprocess.Popen[bytes]) -> None:
    assert process.stdout
    try:
        answer = await asyncio.wait_for(asyncio.to_thread(process.stdout.readline), _START_SECONDS)
    except TimeoutError:
        raise _failure(plan.layout, f"was not ready after {_START_SECONDS} s") from None
    if answer != READY:
        raise _failure(plan.layout, "did not start")
    process.stdout.close()


async def end(plan: Plan, process: subprocess.Popen[bytes], cord: BinaryIO) -> None:
    """Cut the lifeline, and wait until every process is gone."""
    with contextlib.suppress(BrokenPipeError):
        cord.write(b"\n")  # Closing would not do if a fork of ours held a copy.
    while process.poll() is None:  # Not in a thread: Python starts none once it is exiting.
        await asyncio.sleep(0.02)
    if plan.temporary:
        shutil.rmtree(plan.layout.root, ignore_errors=True)


def _failure(layout: Layout, what: str) -> GanglineError:
    said = layout.log_end("sandbox", lines=30)
    if said.startswith("bwrap:") and re.search("namespace|[ug]id map|loopback|mount proc|slave", said):
        return GanglineError(f"{why_no_namespaces()} ({said})")
    return GanglineError(f"The sandbox {what}: {said}")
