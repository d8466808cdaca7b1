"""How a background task sleeps until it has something to do."""

import asyncio
import contextlib


async def await_news(news: asyncio.Event, at_most: float | None) -> None:
    """The news is cleared, so that what comes while it works is not missed."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(at_most):
            await news.wait()
    news.clear()
