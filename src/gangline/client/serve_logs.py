"""What a service's replicas and Serve's controller have logged, which Ray keeps in files in each pod."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from gangline.client.applied import Applied
from gangline.client.details import parts
from gangline.client.logs import MOST_STREAMS, prefix
from gangline.client.owners import with_the_pods
from gangline.client.ranks import Rank, ranks_of
from gangline.kube import Api, ApiError
from gangline.kube.reviews import is_allowed
from gangline.kube.streams import execute, into
from gangline.model.errors import GanglineError

_POLL_SECONDS = 3
# Files come and go with the replicas. What they print has no time but the file's. Given an input, it goes on
# until that ends.
_READER = r"""
import glob, os, re, select, sys, time
most, places, logs = int(sys.argv[1]) if sys.argv[1] else None, {}, "/tmp/ray/session_latest/logs/"
markers = b":job_id:", b":actor_name:", b":task_name:", b":task_attempt_"
while True:
    lines = []
    for path in glob.glob(logs + "serve/[cr]*.log") + glob.glob(logs + "worker-*.out"):
        with open(path, "rb") as file:
            facts, place = os.fstat(file.fileno()), places.get(path, 0)
            file.seek(max(place if place <= facts.st_size else 0, facts.st_size - 2**24))
            when = time.strftime("%Y-%m-%d %H:%M:%S,999", time.localtime(facts.st_mtime)).encode()
            for line in file:
                stamp = re.match(rb"[A-Z]+ (\d{4}-[-\d]+ [\d:,]+) ", line)
                when = stamp[1] if stamp else when
                lines += [] if line.startswith(markers) else [(when, line)]
            places[path] = file.tell()
    lines.sort(key=lambda pair: pair[0])
    del lines[: 0 if most is None else max(len(lines) - most, 0)]
    sys.stdout.buffer.writelines(line for _, line in lines)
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
            await asyncio.sleep(_POLL_SECONDS)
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
        await take(b"\n" if rest else b"")  # A last line may lack its end.
    except ApiError as error:
        show(f"(The log of pod {rank.pod.name} cannot be read on: {error})")
