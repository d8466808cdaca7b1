"""Running a command's coroutine so that Ctrl-C and SIGTERM let it clean up."""

import contextlib
import signal
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import typer

T = TypeVar("T")


def until_stopped(
    work: Coroutine[Any, Any, T], on_sigterm: int = 143, new_loop: Callable[[], Any] | None = None
) -> T:
    import asyncio

    async def stoppable() -> T:
        task = asyncio.ensure_future(work)
        with contextlib.suppress(NotImplementedError):  # Windows has no such handlers.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    try:
        with asyncio.Runner(loop_factory=new_loop) as runner:
            return runner.run(stoppable())
    except asyncio.CancelledError:
        raise typer.Exit(on_sigterm) from None
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
