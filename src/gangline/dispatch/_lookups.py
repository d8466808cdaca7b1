"""Answers tenants' questions about jobs that have been sent away, since they cannot reach the workers.

A Lookup stands in the job's namespace, so that the manager's RBAC says who may ask.
"""

import asyncio
import contextlib
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping

import msgspec
from msgspec.structs import replace

from gangline.controller import Host
from gangline.dispatch._copies import Key
from gangline.dispatch._link import Link
from gangline.dispatch._worker import Worker
from gangline.dispatch._writer import Wanted
from gangline.kube import Patch
from gangline.lifecycle.pod_sets import LOGS_ANNOTATION
from gangline.model.errors import GanglineError
from gangline.model.names import digest
from gangline.model.objects import Meta, Object, to_manifest
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.queues.multikueue import COPY_OF, LOOKUP, LookupSpec, LookupStatus, Prospect

_MOST_BYTES = 512 * 1024
_LONGEST_LOG = 16 * 2**20
"""A kubelet serves one file of a log, which by default has 10 MiB."""
_MOST_PODS = 128
_READS_OF_A_NAMESPACE = 4
_WAIT_FOR_NEWS = 10
_LOOK_AGAIN = 1.0
_ANSWER_WITHIN = 30
_KEPT = 120
"""Seconds until a Lookup is deleted. A client deletes its own, unless it is killed."""


class Lookups:
    def __init__(
        self, host: Host, workers: Mapping[str, Worker], find: Callable[[str, str], tuple[Key, Wanted] | None]
    ) -> None:
        self._host, self._workers, self._find = host, workers, find
        self._asked: asyncio.Queue[Object] = asyncio.Queue()
        self._reads: defaultdict[tuple[str, str], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_READS_OF_A_NAMESPACE)
        )

    def asked(self, lookup: Object) -> None:
        self._asked.put_nowait(lookup)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._serve(await self._asked.get()))

    async def _serve(self, lookup: Object) -> None:
        meta, api = lookup.metadata, self._host.api
        with contextlib.suppress(GanglineError):  # Its asker has gone, or will give up.
            if not lookup.status(dict):
                patch = [{"op": "add", "path": "/status", "value": to_manifest(await self._answer(lookup))}]
                await api.patch(
                    LOOKUP, meta.namespace, meta.name, patch, form=Patch.JSON, subresource="status"
                )
        await asyncio.sleep(_KEPT)
        with contextlib.suppress(GanglineError):
            if self._host.caches[LOOKUP].get(meta.namespace, meta.name):
                await api.delete(LOOKUP, meta.namespace, meta.name, meta.uid)

    async def _answer(self, lookup: Object) -> LookupStatus:
        patience = time.monotonic() + _WAIT_FOR_NEWS
        try:
            spec = lookup.spec(LookupSpec)
            async with asyncio.timeout(_ANSWER_WITHIN):
                while True:
                    status = await self._look(lookup.metadata, spec)
                    news = status.log or status.ended if spec.pod else status.digest != spec.seen
                    if news or not spec.wait or time.monotonic() >= patience:
                        return replace(status, answered=True)
                    await asyncio.sleep(max(status.pause, _LOOK_AGAIN))
        except (GanglineError, TimeoutError) as error:
            return LookupStatus(True, str(error) or "Its cluster has not answered in time.")

    async def _look(self, asking: Meta, spec: LookupSpec) -> LookupStatus:
        if not (found := self._find(asking.namespace, spec.job)):
            raise GanglineError("It has no copy in another cluster.")
        key, wanted = found
        if not (run := wanted.state.run):
            return LookupStatus(
                prospects=tuple(self._prospect(key, wanted, e) for e in wanted.state.offered_to)
            )
        if not (worker := self._workers.get(run.cluster)) or not (link := worker.link):
            raise GanglineError(f"Cluster {run.cluster} does not answer.")
        pods, copy = link.pods_of(key.namespace, run.copy), worker.copy(key, wanted.job)
        if not spec.pod:
            pods.sort(key=lambda pod: (LOGS_ANNOTATION not in pod.metadata.annotations, pod.ready, pod.name))
            text = msgspec.json.encode([_marked(each, wanted.job) for each in pods[:_MOST_PODS]]).decode()
            record = copy.record.encode() if copy and copy.record else ""
            return LookupStatus(record=record, pods=text, digest=digest(text))
        if not (pod := next((each for each in pods if each.name == spec.pod), None)):
            raise GanglineError(f"It has no pod {spec.pod} in cluster {run.cluster}.")
        async with self._reads[run.cluster, asking.namespace]:
            return await _read_log(link, pod, spec)

    def _prospect(self, key: Key, wanted: Wanted, cluster: str) -> Prospect:
        worker = self._workers.get(cluster)
        if not worker or not worker.link or not (copy := worker.copy(key, wanted.job)):
            return Prospect(cluster)
        estimate = worker.link.estimate(copy)
        return Prospect(cluster, estimate.expected, estimate.latest)


def _marked(pod: Pod, job: str) -> Pod:
    """So that a client knows to ask here for its log."""
    return replace(
        pod, metadata=replace(pod.metadata, annotations={**pod.metadata.annotations, COPY_OF: job})
    )


async def _read_log(link: Link, pod: Pod, spec: LookupSpec) -> LookupStatus:
    """A kubelet cannot begin at a byte, so the log is read from its start each time."""
    ended = spec.previous or pod.container(spec.container).state.terminated is not None
    query, log = {"container": spec.container, "previous": str(spec.previous).lower()}, bytearray()
    async with link.api.open("GET", POD.path(pod.metadata.namespace, pod.name, "log"), query=query) as reply:
        while len(log) < _LONGEST_LOG and (chunk := await reply.content.read(2**16)):
            log += chunk
    start = spec.offset if spec.offset <= len(log) else 0  # The kubelet has begun a new file.
    if spec.tail is not None:
        start = len(log) - sum(map(len, deque(log.splitlines(keepends=True), spec.tail)))
    end = min(start + _MOST_BYTES, len(log))
    return LookupStatus(
        log=bytes(log[start:end]), offset=end, more=end < len(log), ended=ended and end == len(log)
    )
