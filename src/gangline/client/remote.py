"""Jobs that have been sent to another cluster, read through the manager's controller."""

import asyncio
from collections.abc import AsyncIterator, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gangline.client.questions import ask_controller
from gangline.kube import Api
from gangline.lifecycle.record import RECORD_ANNOTATION, Record
from gangline.model.errors import GanglineError
from gangline.model.names import random_name
from gangline.model.objects import Meta, to_manifest
from gangline.model.pods import Pod
from gangline.queues.multikueue import (
    LOOKUP,
    LookupSpec,
    LookupStatus,
    Prospect,
)

_ANSWER_SECONDS = 40


class Elsewhere(Struct, frozen=True):
    record: Record | None
    """The worker's."""
    pods: list[Pod]
    digest: str


async def look_up(
    api: Api, namespace: str, spec: LookupSpec, seconds: float = _ANSWER_SECONDS
) -> LookupStatus:
    question = {"metadata": {"name": random_name("job-"), "namespace": namespace}, "spec": to_manifest(spec)}
    status = await ask_controller(
        api, LOOKUP, question, LookupStatus, lambda s: s.answered, seconds=seconds, every=0.1
    )
    if status.problem:
        raise GanglineError(status.problem)
    return status


async def elsewhere(api: Api, namespace: str, job: str, seen: str = "") -> Elsewhere:
    """With the digest of what has been `seen`, it waits a little for a change."""
    status = await look_up(api, namespace, LookupSpec(job, wait=bool(seen), seen=seen))
    record = Record.of(Meta(annotations={RECORD_ANNOTATION: status.record}))
    return Elsewhere(record, msgspec.json.decode(status.pods, type=list[Pod]), status.digest)


async def prospects(api: Api, namespace: str, job: str) -> Sequence[Prospect]:
    """None at all for a reader who may not ask."""
    try:
        return (await look_up(api, namespace, LookupSpec(job), seconds=5)).prospects
    except GanglineError:
        return ()


async def log_chunks(api: Api, namespace: str, spec: LookupSpec) -> AsyncIterator[bytes]:
    """To the log's end or, if `spec` says to wait, to its container's."""
    while True:
        status = await look_up(api, namespace, spec)
        yield status.log
        if status.ended or not (status.more or spec.wait):
            return
        spec = replace(spec, tail=None, offset=status.offset)
        await asyncio.sleep(status.pause)
