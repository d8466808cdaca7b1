"""How a background task sleeps: until it has something to do, or to give others their turn."""

import asyncio
import contextlib

_LONG_STEP = 0.005


async def await_news(news: asyncio.Event, at_most: float | None) -> None:
    """The news is cleared, so that what comes while it works is not missed."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(at_most):
            await news.wait()
    news.clear()


async def give_way(worked_for: float) -> None:
    """After a long step, all else on the event loop gets as many seconds."""
    await asyncio.sleep(worked_for if worked_for > _LONG_STEP else 0)
