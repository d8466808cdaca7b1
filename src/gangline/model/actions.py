"""Everything that a decision can ask for. One executor does it all."""

from collections.abc import Callable

from msgspec import Struct

from gangline.model.objects import Manifest, Meta
from gangline.model.resources import Resource


class Create(Struct, frozen=True):
    """An object of that name counts as success only if it has the same owner."""

    resource: Resource
    manifest: Manifest
    any_owner: bool = False
    """Whether someone else's will do as well."""


class Update(Struct, frozen=True):
    """A merge patch that holds only if the object is still the version that was seen."""

    resource: Resource
    seen: Meta
    patch: Manifest
    can_wait: bool = False
    """Whether it may be put off for a moment, in the hope that a later write makes it needless."""
    subresource: str = ""


class SetStatus(Struct, frozen=True):
    resource: Resource
    seen: Meta
    status: Manifest
    can_wait: bool = False


class Delete(Struct, frozen=True):
    resource: Resource
    seen: Meta
    grace: int | None = None


class EmitEvent(Struct, frozen=True):
    """An Event. The same reason and `occasion` on one object make one Event, however often they are asked."""

    resource: Resource
    seen: Meta
    reason: str
    message: str
    occasion: str = ""
    warning: bool = False


class ConfirmAbsent(Struct, frozen=True):
    """Ask the server itself. If the object exists after all, nothing that rests on its absence is done."""

    resource: Resource
    namespace: str
    name: str


class DryRun(Struct, frozen=True):
    """A create that the API server checks and does not store. A full ResourceQuota does not refuse it."""

    resource: Resource
    manifest: Manifest
    generation: int
    """Of the job that it was made from."""
    about: str


Action = Create | Update | SetStatus | Delete | EmitEvent | ConfirmAbsent | DryRun


class RequeueAt(Struct, frozen=True):
    """Decide again at this time, even if nothing has changed."""

    at: float


class Rejection(Struct, frozen=True):
    """An action that the API server refused, for the next decision to see."""

    action: Action
    message: str
    code: int = 403


class PodRequest(Struct, frozen=True, omit_defaults=True):
    """An HTTP request to a pod, repeated in the background for as long as decisions keep asking it.

    Requests that differ only in `occasion` do not share a response, which is how to get a newer one.
    """

    namespace: str
    pod: str
    pod_uid: str
    address: str
    port: int
    path: str
    method: str = "GET"
    body: bytes = b""
    token_header: str = ""
    token_variable: str = ""
    """The first container's variable that holds a bearer token, which is looked up only when it is sent."""
    occasion: str = ""


class LastingRequest(PodRequest, frozen=True):
    """One that is harmless to repeat and may be asked for weeks, ever less often while its answer stands."""

    gist: Callable[[bytes], bytes] = bytes
    """Cuts the body of a success down to what a decision reads. A change to the rest is no news."""


class PodResponse(Struct, frozen=True):
    """`code` is 0 if the pod did not answer, and `body` then says why."""

    code: int
    body: bytes


Effect = Action | PodRequest | RequeueAt
