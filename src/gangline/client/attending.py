"""A batch Job that lives only for as long as this client does.

The client leaves a file in the pod every few seconds, and the pod's own process ends when it finds none.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from gangline.client.applied import Applied
from gangline.kube import Api, ApiError
from gangline.kube.streams import execute, into
from gangline.model.errors import GanglineError, first_cause
from gangline.model.pods import Pod
from gangline.model.resources import EVENT, POD

_PULSE_SECONDS = 3
_SILENCE_SECONDS = 30
_START_SECONDS = 300
_TROUBLE_SECONDS = 15
_FOLDER = "/tmp/pulse"

WATCHDOG = (
    "sh",
    "-c",
    f"trap 'exit 0' TERM; missed=0; while [ $missed -lt {_SILENCE_SECONDS} ]; do sleep 1 & wait; "
    f"rm {_FOLDER}/beat 2>/dev/null && missed=0 || missed=$((missed + 1)); done",
)
JOB_SPEC = {
    "ttlSecondsAfterFinished": 0,
    "template": {
        "spec": {
            "terminationGracePeriodSeconds": 2,
            "containers": [{"volumeMounts": [{"name": "pulse", "mountPath": _FOLDER}]}],
            "volumes": [{"name": "pulse", "emptyDir": {}}],
        }
    },
}
"""To be merged over the spec of a batch Job whose command is `WATCHDOG`."""


@contextlib.asynccontextmanager
async def deleted_after(api: Api, job: Applied) -> AsyncIterator[None]:
    meta = job.object.metadata
    try:
        yield
    finally:
        with contextlib.suppress(ApiError):  # It then ends by itself.
            await api.delete(job.resource, meta.namespace, meta.name, meta.uid)


@contextlib.asynccontextmanager
async def attended(api: Api, job: Applied) -> AsyncIterator[Pod]:
    """Gives the job's pod once that runs, and keeps its watchdog fed for the length of the block."""
    pod = await _running_pod(api, job)
    try:
        async with asyncio.TaskGroup() as tasks:
            pulse = tasks.create_task(_keep_alive(api, pod))
            yield pod
            pulse.cancel()
    except ExceptionGroup as failures:
        raise first_cause(failures) from None


async def _running_pod(api: Api, job: Applied) -> Pod:
    meta, began = job.object.metadata, time.monotonic()
    query = {"labelSelector": f"batch.kubernetes.io/controller-uid={meta.uid}"}
    while True:
        pods = await api.items(POD, Pod, meta.namespace, query)
        if running := next((each for each in pods if each.running), None):
            return running
        if (waited := time.monotonic() - began) > _TROUBLE_SECONDS:
            if stuck := [each for each in pods if each.troubled or waited > _START_SECONDS]:
                raise GanglineError(f"{job} does not start: {stuck[0].account()}")
            refused = {"fieldSelector": f"involvedObject.uid={meta.uid},reason=FailedCreate"}
            if not pods and (events := await api.items(EVENT, dict, meta.namespace, refused)):
                raise GanglineError(f"{job} does not start: {events[0]['message']}")
            if not pods and (waited > _START_SECONDS or await job.is_gone(api)):
                raise GanglineError(f"{job} has made no pod.")
        await asyncio.sleep(0.1)


async def _keep_alive(api: Api, pod: Pod) -> None:
    async def beats() -> AsyncIterator[bytes]:
        while True:
            yield b"\n"
            await asyncio.sleep(_PULSE_SECONDS)

    ignore = into(bytearray())
    command = "sh", "-c", f"while read -r _; do : > {_FOLDER}/beat; done"
    while True:
        with contextlib.suppress(ApiError):
            await execute(api, pod, pod.spec.containers[0].name, command, ignore, ignore, beats())
        await asyncio.sleep(1)
