"""Reading and writing a PersistentVolumeClaim's files, through a small pod that mounts it: the courier."""

import asyncio
import contextlib
import os
import posixpath
import re
from collections.abc import AsyncIterator, Callable, Iterator
from typing import IO, Self, TypeVar

from msgspec import Struct

from gangline.client import attending
from gangline.client.applied import Applied
from gangline.kube import Api
from gangline.kube.streams import CHUNK, Sink, execute, into
from gangline.model.errors import GanglineError, suggestion
from gangline.model.names import random_name
from gangline.model.objects import Manifest, Object
from gangline.model.pod_specs import REQUIRED
from gangline.model.pods import Pod
from gangline.model.resources import JOB, POD, VOLUME_CLAIM
from gangline.model.templates import merged_over, sized, verbatim
from gangline.model.volumes import Claim

T = TypeVar("T")

_DECLARATION_SECONDS = 6
_MOUNT = "/tmp/claim"
_TOUCH = 'if [ -f "$1" ]; then touch "$1" 2>/dev/null; true; else echo absent; fi'
_PUT = """
mkdir -p "${1%/*}" && draft=$(mktemp "$1.XXXXXX") || exit
if ! cat > "$draft"; then rm "$draft"; exit 1; fi
if ! echo "$2  $draft" | sha256sum -c >/dev/null 2>&1; then
  rm "$draft"; echo "it changed, or was cut off, while it was sent" >&2; exit 1
fi
chmod 644 "$draft" && mv "$draft" "$1"
"""


class ClaimPath(Struct, frozen=True):
    claim: str
    path: str
    """From the claim's top, which is the empty path."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not (found := re.fullmatch(r"([a-z0-9][-.a-z0-9]*):(.*)", text, re.DOTALL)):
            return None
        return cls(found[1], posixpath.normpath(f"/{found[2].lstrip('/')}")[1:])

    def __str__(self) -> str:
        return f"{self.claim}:/{self.path}"


class Courier(Struct, frozen=True):
    image: str = "busybox:1.37.0"
    """Any with `sh`, `tar` and the usual tools."""
    pod: Manifest = {}
    """More fields for its pod's spec."""


class OpenClaim:
    """Scripts start at the claim's top. Users' text reaches them only as arguments."""

    def __init__(self, api: Api, pod: Pod, name: str) -> None:
        self._api = api
        self._pod = pod
        self._name = name

    async def run(
        self, script: str, *arguments: str, stdout: Sink, stdin: AsyncIterator[bytes] | None = None
    ) -> None:
        complaint = bytearray()

        words = "sh", "-c", script, "sh", *arguments
        if code := await execute(self._api, self._pod, "courier", words, stdout, into(complaint), stdin):
            said = complaint[-1000:].decode(errors="replace").strip()
            raise GanglineError(f"Claim {self._name}: {said or f'exit code {code}'}")

    async def output(self, script: str, *arguments: str, stdin: AsyncIterator[bytes] | None = None) -> str:
        await self.run(script, *arguments, stdout=into(output := bytearray()), stdin=stdin)
        return output.decode(errors="replace")

    async def read(self, script: str, *arguments: str, reader: Callable[[IO[bytes]], T]) -> T:
        """`reader` takes the script's output, in a thread."""
        with _pipe() as (source, sink):

            async def pass_on(chunk: bytes) -> None:
                with contextlib.suppress(BrokenPipeError):
                    await asyncio.to_thread(_write, sink, chunk)

            async def until_read() -> AsyncIterator[bytes]:
                await asyncio.wait([reading])
                yield b"\n"

            reading = asyncio.create_task(asyncio.to_thread(_closing, reader, source))
            try:
                # A runtime may drop the last output of a command that ends, so this awaits the reader.
                await self.run(f"({script}) && read -r _", *arguments, stdout=pass_on, stdin=until_read())
            finally:
                sink.close()
                await asyncio.gather(reading, return_exceptions=True)
            return reading.result()

    async def write(self, script: str, *arguments: str, writer: Callable[[IO[bytes]], object]) -> None:
        """`writer` gives the script's input, in a thread."""
        with _pipe() as (source, sink):

            async def chunks() -> AsyncIterator[bytes]:
                while chunk := await asyncio.to_thread(source.read, CHUNK):
                    yield chunk
                await writing  # If it has failed, the script must not take that for the end.

            writing = asyncio.create_task(asyncio.to_thread(_closing, writer, sink))
            try:
                await self.output(script, *arguments, stdin=chunks())
            finally:
                source.close()
                await asyncio.gather(writing, return_exceptions=True)

    async def put_once(self, path: str, digest: str, writer: Callable[[IO[bytes]], object]) -> bool:
        """Store a file that is named for its content. Returns whether it had to be sent."""
        absent = await self.output(_TOUCH, path)
        if absent:
            await self.write(_PUT, path, digest, writer=writer)
        return bool(absent)


@contextlib.asynccontextmanager
async def opened(api: Api, namespace: str, claim: str, courier: Courier) -> AsyncIterator[OpenClaim]:
    container = {
        "name": "courier",
        "image": courier.image,
        "command": list(map(verbatim, attending.WATCHDOG)),
        "workingDir": _MOUNT,
        "volumeMounts": [{"name": "claim", "mountPath": _MOUNT}],
        "resources": sized("200m", "128Mi"),
    }
    volumes = [{"name": "claim", "persistentVolumeClaim": {"claimName": claim}}]
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "containers": [container],
        "volumes": volumes,
    }
    pod |= {**courier.pod, **await _beside_its_users(api, namespace, claim)}
    spec = merged_over({"backoffLimit": 0, "template": {"spec": pod}}, attending.JOB_SPEC)
    manifest = {"metadata": {"name": random_name("gangline-courier-"), "namespace": namespace}, "spec": spec}
    job = Applied(JOB, api.read(await api.create(JOB, manifest), Object))
    async with attending.deleted_after(api, job):
        await _until_it_exists(api, namespace, claim)
        async with attending.attended(api, job) as running:
            yield OpenClaim(api, running, claim)


async def _until_it_exists(api: Api, namespace: str, name: str) -> None:
    """The sandbox declares a claim only once a pod wants it."""
    for _ in range(_DECLARATION_SECONDS * 5):
        if await api.get(VOLUME_CLAIM, namespace, name, Claim):
            return
        await asyncio.sleep(0.2)
    others = (each.metadata.name for each in await api.items(VOLUME_CLAIM, Claim, namespace))
    raise GanglineError(f"Namespace {namespace} has no claim {name}{suggestion(name, others) or '.'}")


async def _beside_its_users(api: Api, namespace: str, name: str) -> Manifest:
    """Pins the courier to the node that has a ReadWriteOnce claim attached, since no other can mount it."""
    claim = await api.get(VOLUME_CLAIM, namespace, name, Claim)
    if not claim or "ReadWriteOnce" not in claim.spec.access_modes:
        return {}
    for pod in await api.items(POD, Pod, namespace, {"fieldSelector": "status.phase=Running"}):
        if any(
            each.persistent_volume_claim and each.persistent_volume_claim.claim_name == name
            for each in pod.spec.volumes
        ):
            term = {
                "matchFields": [{"key": "metadata.name", "operator": "In", "values": [pod.spec.node_name]}]
            }
            affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
            return {"affinity": affinity, "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}]}
    return {}


@contextlib.contextmanager
def _pipe() -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as source, os.fdopen(writing, "wb", buffering=0) as sink:
        yield source, sink


def _closing(work: Callable[[IO[bytes]], T], file: IO[bytes]) -> T:
    with file:
        return work(file)


def _write(sink: IO[bytes], chunk: bytes) -> None:
    while chunk:
        chunk = chunk[sink.write(chunk) :]
