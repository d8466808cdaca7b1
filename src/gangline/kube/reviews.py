"""Asking the API server what someone may do."""

from collections.abc import Sequence

from gangline.kube._api import Api
from gangline.model.objects import Manifest, at
from gangline.model.resources import ACCESS_REVIEW, OWN_ACCESS_REVIEW


async def is_allowed(
    api: Api,
    verb: str,
    group: str,
    resource: str,
    namespace: str = "",
    user: str = "",
    groups: Sequence[str] = (),
) -> bool:
    """`resource` may be as `pods/log`. With no namespace, in all; and with no user, for the caller."""
    plural, _, part = resource.partition("/")
    asked = {"verb": verb, "group": group, "resource": plural, "subresource": part, "namespace": namespace}
    spec = {"resourceAttributes": asked, **({"user": user, "groups": groups} if user else {})}
    review = await api.create(ACCESS_REVIEW if user else OWN_ACCESS_REVIEW, {"metadata": {}, "spec": spec})
    return bool(at(api.read(review, Manifest), ("status", "allowed")))
