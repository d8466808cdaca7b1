import asyncio
import contextlib
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gangline.kube import connect
from gangline.model.errors import GanglineError
from gangline.model.resources import NODE
from gangline.sandbox import NodeSpec, _credentials, running, sandbox, start_detached, stop_detached
from gangline.sandbox._host import why_no_namespaces
from tests.space import eventually

CALLER = """
import asyncio, signal, subprocess
from gangline.sandbox import sandbox

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs inherit it ignored.

async def main():
    async with sandbox() as box:
        kubectl = [box.kubectl, "--kubeconfig", box.kubeconfig, "--cache-dir", box.directory / "cache"]
        subprocess.run([*kubectl, "run", "a", "--image=unused", "--", "sleep", "600"], capture_output=True)
        subprocess.run([*kubectl, "wait", "--for=condition=Ready", "pod/a"], capture_output=True)
        print(box.directory, flush=True)
        await asyncio.Future()

asyncio.run(main())
"""


def processes_in(folder):
    """The names of the processes that run in `folder`, as everything in a sandbox does."""
    names = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").samefile(folder):
                names.append((process / "comm").read_text().strip())
    return names


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
async def test_nothing_outlives_the_caller(how, tmp_path):
    caller = await asyncio.create_subprocess_exec(
        sys.executable, "-c", CALLER, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    try:
        directory = Path((await caller.stdout.readline()).decode().strip())
        assert {"etcd", "kube-apiserver", "sleep"} <= set(processes_in(tmp_path))
    finally:
        caller.send_signal(how)

    async def all_gone():
        return not processes_in(tmp_path)

    await eventually(all_gone)
    await caller.wait()
    assert not directory.exists()


async def test_a_detached_sandbox_runs_beside_another_until_stopped(space, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    runs = tmp_path / "runs"
    runs.touch()
    companion = ["sh", "-c", 'test -s "$KUBECONFIG" && echo ran >> runs']
    assert running() is None
    box = await start_detached([NodeSpec("other")], workdir=tmp_path, companion=companion)
    try:
        assert running() == box
        with pytest.raises(GanglineError, match="already up"):
            await start_detached()
        async with connect(box.kubeconfig) as api:
            assert await api.get(NODE, "", "other", dict)
        assert not await space.get(NODE, "other")

        assert not runs.read_text()
        box.kubeconfig_with("token", "default")

        async def restarted():
            return runs.read_text().count("ran") > 1

        await eventually(restarted)
    finally:
        assert await stop_detached()
    assert running() is None
    assert not processes_in(tmp_path)
    assert not await stop_detached()


async def test_a_program_that_dies_at_the_start_shows_its_log(tmp_path, monkeypatch):
    def spoil(layout, port):
        issue(layout, port)
        layout.credential("tokens.key").write_text("no key")

    issue = _credentials.issue_credentials
    monkeypatch.setattr(_credentials, "issue_credentials", spoil)
    with pytest.raises(GanglineError, match=r"(?s)kube-apiserver exited.*tokens\.key"):
        async with sandbox(workdir=tmp_path):
            pass
    assert not processes_in(tmp_path)


async def test_an_error_in_what_runs_meanwhile_ends_the_sandbox(tmp_path):
    async def fail(box):
        raise GanglineError("It cannot be installed.")

    with pytest.raises(GanglineError, match="cannot be installed"):
        async with sandbox(workdir=tmp_path, meanwhile=fail):
            pass
    assert not processes_in(tmp_path)


async def test_another_system_is_named_with_the_remedy(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(GanglineError, match="Linux virtual machine"):
        await start_detached()


async def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(GanglineError, match=r"gangline\[sandbox\]"):
        await start_detached()


def test_the_setting_that_forbids_namespaces_is_named(tmp_path):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0" in why_no_namespaces(tmp_path)
