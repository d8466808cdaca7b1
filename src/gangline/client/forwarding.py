"""Bringing one of a job's ports to this machine."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable

from gangline.client.applied import Applied
from gangline.client.details import parts
from gangline.client.entering import running_rank
from gangline.client.ranks import Rank
from gangline.kinds.ray.api import RAY_CLUSTER, RAY_SERVICE
from gangline.kinds.ray.auth import TOKEN_VARIABLE
from gangline.kinds.ray.layout import CLUSTER_LABEL, DASHBOARD_PORT, SERVE_LABEL, SERVE_PORT
from gangline.kube import Api
from gangline.kube.streams import tunnel
from gangline.model.association import JOB_LABEL
from gangline.model.errors import GanglineError
from gangline.model.objects import Object, at
from gangline.model.pods import Pod
from gangline.model.resources import POD
from gangline.model.templates import variables_of


@contextlib.asynccontextmanager
async def forwarded(
    api: Api, job: Applied, number: int, port: int, local_port: int, complain: Callable[[str], None]
) -> AsyncIterator[int]:
    """Gives the port on loopback. Each connection finds the rank anew, since the job may restart."""
    carrying: set[asyncio.Task[None]] = set()
    told: list[str] = []

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            try:
                await tunnel(api, await _pod_behind(api, job, number, port), port, reader, writer)
            except GanglineError as error:
                if told != [str(error)]:
                    complain(str(error))
                told[:] = [str(error)]
            else:
                told.clear()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        carrying.add(task := asyncio.create_task(carry(reader, writer)))
        task.add_done_callback(carrying.discard)

    try:
        server = await asyncio.start_server(accept, "127.0.0.1", local_port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise GanglineError(
            f"Cannot listen on port {local_port}: {cause}. Choose another with --port."
        ) from None
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for task in carrying:
            task.cancel()
        await asyncio.gather(*carrying, return_exceptions=True)


async def usual_port(api: Api, job: Applied, rank: Rank) -> int:
    """Serve's, Ray's dashboard, or the only port that the container declares."""
    meta = rank.pod.metadata
    if job.is_a(RAY_SERVICE):
        return _serve_port(rank.pod)
    if name := meta.labels.get(CLUSTER_LABEL):
        cluster = await api.get(RAY_CLUSTER, meta.namespace, name, Object)
        return int(
            (cluster.status(dict) if cluster else {}).get("endpoints", {}).get("dashboard", DASHBOARD_PORT)
        )
    ports = [
        port for each in rank.pod.spec.containers for port in each.ports if not port.name.endswith("job-port")
    ]
    if len(ports) != 1:
        raise GanglineError("Say which of its ports, as 8888 for Jupyter or 6006 for TensorBoard.")
    return ports[0].container_port


def _serve_port(pod: Pod) -> int:
    return next(
        (each.container_port for each in pod.spec.containers[0].ports if each.name == "serve"), SERVE_PORT
    )


async def _pod_behind(api: Api, job: Applied, number: int, port: int) -> Pod:
    """A service's requests go to a pod that its Service would send them to: the head, if that is one."""
    pod = (await running_rank(api, job, number)).pod
    if number or not job.is_a(RAY_SERVICE) or port != _serve_port(pod) or _takes_requests(pod):
        return pod
    others = (await parts(api, pod.metadata.namespace, pod.metadata.labels[JOB_LABEL]))[1]
    return next(filter(_takes_requests, others), pod)


def _takes_requests(pod: Pod) -> bool:
    return pod.ready and pod.metadata.labels.get(SERVE_LABEL) == "true"


async def wants_rays_token(api: Api, job: Applied, rank: Rank, port: int) -> bool:
    if job.is_a(RAY_SERVICE) and port == _serve_port(rank.pod):
        return False
    pod = await api.get(POD, rank.pod.metadata.namespace, rank.pod.name, dict)
    return bool(pod) and TOKEN_VARIABLE in variables_of(at(pod, ("spec", "containers", 0)))
