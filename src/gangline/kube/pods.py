"""Asking a pod: for the end of its log, or with a `PodRequest`."""

import base64
from contextlib import AbstractAsyncContextManager

import aiohttp
from msgspec import Raw
from yarl import URL

from gangline.kube._api import Api
from gangline.kube._errors import ApiError
from gangline.model.actions import PodRequest, PodResponse
from gangline.model.objects import Manifest
from gangline.model.pods import Pod
from gangline.model.resources import POD, SECRET

_TIMEOUT = aiohttp.ClientTimeout(total=15, sock_connect=5)


async def log_end(
    api: Api, pod: Pod, container: str, lines: int, most_bytes: int, previous: bool = False
) -> str:
    query, end = {"container": container, "tailLines": str(lines), "previous": str(previous).lower()}, b""
    async with api.open("GET", POD.path(pod.metadata.namespace, pod.name, "log"), query=query) as reply:
        while chunk := await reply.content.read(most_bytes):
            end = (end + chunk)[-most_bytes:]
    # A kubelet says this, and with no error, of a container that it has already removed.
    return "" if end.startswith(b"unable to retrieve container logs") else end.decode(errors="replace")


async def credentials(api: Api, request: PodRequest) -> dict[str, str]:
    """The header that the pod expects, if its own environment says which token that is."""
    pod = await api.get(POD, request.namespace, request.pod, dict) if request.token_variable else None
    token = pod and await _variable(
        api, request.namespace, pod["spec"]["containers"][0], request.token_variable
    )
    return {request.token_header: f"Bearer {token.strip()}"} if token else {}


async def put(
    api: Api,
    request: PodRequest,
    headers: dict[str, str],
    most_bytes: int,
    direct: aiohttp.ClientSession | None = None,
) -> PodResponse:
    """Through the API server's proxy or, given a session to use, straight to the pod's address."""
    headers, target = {"Content-Type": "application/json", **headers}, URL(request.path, encoded=True)
    try:
        opening: AbstractAsyncContextManager[aiohttp.ClientResponse]
        if direct:
            url = URL.build(scheme="http", host=request.address, port=request.port).with_path(
                target.raw_path, encoded=True
            )
            opening = direct.request(
                request.method,
                url.with_query(target.query),
                data=request.body or None,
                headers=headers,
                timeout=_TIMEOUT,
                allow_redirects=False,
            )
        else:
            path = POD.path(request.namespace, f"{request.pod}:{request.port}", "proxy") + target.raw_path
            sent = Raw(request.body) if request.body else None
            opening = api.open(
                request.method, path, sent, query=target.query, headers=headers, timeout=_TIMEOUT
            )
        async with opening as reply:
            body = bytearray()
            while len(body) < most_bytes and (chunk := await reply.content.read(most_bytes - len(body))):
                body += chunk
            return PodResponse(reply.status, bytes(body))
    except ApiError as error:
        # A refusal with a reason is the API server's own, and not the pod's.
        return PodResponse(0 if error.reason else error.code, str(error).encode())
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return PodResponse(0, (str(error) or "no answer in time").encode())


async def _variable(api: Api, namespace: str, container: Manifest, name: str) -> str | None:
    sources = [
        (each["secretRef"]["name"], name.removeprefix(prefix))
        for each in container.get("envFrom", ())
        if "secretRef" in each and name.startswith(prefix := each.get("prefix", ""))
    ]
    for each in container.get("env", ()):
        if each["name"] == name:
            if not (reference := each.get("valueFrom", {}).get("secretKeyRef")):
                return str(each.get("value", ""))
            sources = [(reference["name"], reference["key"])]
    for secret_name, key in reversed(sources):
        secret = await api.get(SECRET, namespace, secret_name, dict)
        if secret and key in secret.get("data", {}):
            return base64.b64decode(secret["data"][key]).decode(errors="replace")
    return None
