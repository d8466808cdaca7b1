"""What went wrong with a request, in words that name the cause."""

import re

import aiohttp

from gangline.kube._json import decode
from gangline.model.errors import GanglineError
from gangline.model.objects import Wire

_LONGEST_PAUSE = 60


class ApiError(GanglineError):
    """The server's refusal. `code` is 0 if there was no answer, and then the request may have been done."""

    def __init__(self, code: int, message: str, reason: str = "", retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.retry_after = retry_after
        self.repeated = False
        """Whether an earlier try of the same request may have been done."""

    @property
    def transient(self) -> bool:
        """Whether the same request may well succeed later."""
        return self.code in (0, 401, 429) or self.code >= 500


class _Status(Wire, frozen=True):
    message: str = ""
    reason: str = ""


def cause_of(error: Exception) -> str:
    """The library's own words hold Python objects."""
    match error:
        case TimeoutError():
            return "no answer in time"
        case aiohttp.ClientConnectorCertificateError():
            return f"certificate verify failed: {getattr(error.certificate_error, 'verify_message', '')}"
        case aiohttp.ClientConnectorError(os_error=ConnectionRefusedError()):
            return "nothing listens there; is it up?"
        case aiohttp.ClientConnectorError(os_error=cause) | (OSError() as cause):
            return cause.strerror or "the connection was cut"
        case aiohttp.ClientResponseError(status=status, message=message):
            return f"the answer was {status}: {message}"
        case aiohttp.ClientPayloadError() | aiohttp.ServerDisconnectedError():
            return "the connection was cut"
    return str(error)


def is_page(body: bytes) -> bool:
    return body.lstrip().startswith(b"<")


async def refusal_in(reply: aiohttp.ClientResponse) -> ApiError:
    body = await reply.read()
    try:
        status = decode(body, _Status)
    except ValueError:
        words = " ".join(re.sub(r"<[^<>]*>", " ", body[:4000].decode(errors="replace")).split())[:200]
        page = (
            f"A proxy, or something that is no API server, answered {reply.status} with a web page: {words}"
        )
        status = _Status(message=page if is_page(body) else body[-500:].decode(errors="replace").strip())
    message = status.message or f"{reply.status} {reply.reason}"
    if reply.status == 401:
        message = "The cluster does not accept your credentials: log in again, or renew the kubeconfig."
    pause = reply.headers.get("Retry-After", "")
    return ApiError(
        reply.status, message, status.reason, min(int(pause), _LONGEST_PAUSE) if pause.isdecimal() else 0
    )
