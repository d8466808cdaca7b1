"""What a service's replicas and Serve's controller have logged, which Ray keeps in files in each pod."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from gangline.client.applying import Applied
from gangline.client.details import parts
from gangline.client.logs import MOST_STREAMS, prefix
from gangline.client.owners import with_the_pods
from gangline.client.ranks import Rank, ranks_of
from gangline.kube import Api, ApiError
from gangline.kube.reviews import is_allowed
from gangline.kube.streams import execute, into
from gangline.model.errors import GanglineError

_PAUSE = 3
# Files come and go with the replicas. Given an input, it goes on until that ends.
_READER = """\
import collections, glob, os, select, sys
most, places, logs = int(sys.argv[1]) if sys.argv[1] else None, {}, "/tmp/ray/session_latest/logs/"
markers = b":job_id:", b":actor_name:", b":task_name:", b":task_attempt_"
while True:
    for path in sorted(glob.glob(logs + "serve/[cr]*.log") + glob.glob(logs + "worker-*.out")):
        with open(path, "rb") as file:
            file.seek(places.get(path, 0) if places.get(path, 0) <= os.fstat(file.fileno()).st_size else 0)
            lines = (line for line in file if not line.startswith(markers))
            sys.stdout.buffer.writelines(lines if most is None else collections.deque(lines, most))
            places[path] = file.tell()
    sys.stdout.flush()
    most = None
    if not sys.argv[2] or select.select([0], [], [], 1)[0]:
        break
"""


async def may_read_serve_logs(api: Api, service: Applied) -> bool:
    return await is_allowed(api, "create", "", "pods/exec", service.object.metadata.namespace)


async def serve_logs(
    api: Api, service: Applied, follow: bool, tail: int | None, show: Callable[[str], None]
) -> bool:
    """Whether any pod runs. To `follow` is to go on through upgrades, until the service is deleted."""
    if not follow:
        ranks = await _running(api, service)
        for rank in ranks:
            await _read(api, rank, False, tail, show)
        return bool(ranks)
    reading: dict[str, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while not await service.is_gone(api):
            with contextlib.suppress(GanglineError):  # It has no cluster now.
                for rank in (await _running(api, service))[:MOST_STREAMS]:
                    run = f"{rank.pod.metadata.uid} {rank.pod.container(rank.container).restart_count}"
                    reading[run] = reading.get(run) or tasks.create_task(_read(api, rank, True, tail, show))
            tail = None
            await asyncio.sleep(_PAUSE)
        for each in reading.values():
            each.cancel()
    return True


async def _running(api: Api, service: Applied) -> list[Rank]:
    meta = (await with_the_pods(api, service)).object.metadata
    ranks = ranks_of((await parts(api, meta.namespace, meta.uid))[1])
    return [each for each in ranks if each.pod.container(each.container).state.running]


async def _read(api: Api, rank: Rank, follow: bool, tail: int | None, show: Callable[[str], None]) -> None:
    rest = b""

    async def take(chunk: bytes) -> None:
        nonlocal rest
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            show(prefix(rank) + line.decode(errors="replace"))

    async def silence() -> AsyncIterator[bytes]:
        yield await asyncio.Future[bytes]()

    command = "python", "-S", "-c", _READER, "" if tail is None else str(tail), "follow" * follow
    try:
        await execute(
            api, rank.pod, rank.container, command, take, into(bytearray()), silence() if follow else None
        )
    except ApiError as error:
        show(f"(The log of pod {rank.pod.name} cannot be read on: {error})")
