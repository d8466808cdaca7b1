"""Running a command in a pod as if it ran here: with this process's input, output and terminal."""

import asyncio
import contextlib
import os
import select
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import TextIO

from gangline.client.ranks import Rank
from gangline.kube import Api
from gangline.kube.streams import CHUNK, Sink, execute

_POLL_SECONDS = 0.1
_BEST_SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash; exec sh")


async def run(api: Api, rank: Rank, command: Sequence[str]) -> int:
    """With no command, a shell."""
    in_terminal = os.isatty(0) and sys.stdout.isatty()
    with _raw() if in_terminal else contextlib.nullcontext():
        streams = (
            _to(sys.stdout),
            _to(sys.stderr),
            _input() if sys.stdin else None,
            _sizes() if in_terminal else None,
        )
        return await execute(api, rank.pod, rank.container, rank.command(command or _BEST_SHELL), *streams)


def _to(file: TextIO) -> Sink:
    async def write(chunk: bytes) -> None:
        file.buffer.write(chunk)
        file.buffer.flush()

    return write


async def _input() -> AsyncIterator[bytes]:
    """A thread that simply read could not be stopped, and would swallow what is typed afterwards."""
    while True:
        ready, _, _ = await asyncio.to_thread(select.select, [sys.stdin], [], [], _POLL_SECONDS)
        if ready:
            if not (chunk := os.read(sys.stdin.fileno(), CHUNK)):
                return
            yield chunk


async def _sizes() -> AsyncIterator[tuple[int, int]]:
    """Each new size of the terminal. It polls, since only the main thread hears SIGWINCH."""
    told = None
    while True:
        if (size := os.get_terminal_size(sys.stdout.fileno())) != told:
            yield (told := size)
        await asyncio.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def _raw() -> Iterator[None]:
    import termios  # Windows has neither.
    import tty

    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)
