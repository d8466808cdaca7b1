"""Asking the controller: a question is an object of its own, and the answer comes in its status."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from gangline.kube import Api
from gangline.model.errors import GanglineError
from gangline.model.objects import Manifest, Object
from gangline.model.resources import Resource

_Status = TypeVar("_Status")


async def ask_controller(
    api: Api,
    resource: Resource,
    question: Manifest,
    shape: type[_Status],
    is_answered: Callable[[_Status], object],
    *,
    seconds: float,
    every: float,
) -> _Status:
    """The question is deleted afterwards, even if the asker is interrupted."""
    meta = api.read(await api.create(resource, question), Object).metadata
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            await asyncio.sleep(every)
            found = await api.get(resource, meta.namespace, meta.name, Object)
            if found and is_answered(status := found.status(shape)):
                return status
        raise GanglineError("No controller has answered. Is `gangline controller` running?")
    finally:
        await asyncio.shield(api.delete(resource, meta.namespace, meta.name, meta.uid))
