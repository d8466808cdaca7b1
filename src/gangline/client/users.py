"""Saying who submits a job, for clusters whose admission does not."""

import copy

from gangline.install import user_places
from gangline.kinds import kind_of
from gangline.kinds.builtin.table import TEMPLATE_PLACES
from gangline.kube import Api
from gangline.model.objects import Manifest, at
from gangline.model.resources import Resource
from gangline.queues.policy import USER

_REVIEW = Resource("authentication.k8s.io", "v1", "SelfSubjectReview", "selfsubjectreviews", namespaced=False)


async def who_am_i(api: Api) -> str:
    review = api.read(await api.create(_REVIEW, {"metadata": {}}), Manifest)
    return str(at(review, ("status", "userInfo", "username")) or "")


def with_user(manifest: Manifest, resource: Resource, user: str | None) -> Manifest:
    """A copy that names its submitter. With None it names nobody, so that a patch keeps the first name."""
    if resource not in TEMPLATE_PLACES and not kind_of(resource.api_version, resource.kind):
        return manifest
    stamped = copy.deepcopy(manifest)
    for part in (each for place in user_places(resource) if isinstance(each := at(stamped, place), dict)):
        metadata = part.get("metadata") or {}
        if isinstance(metadata, dict) and isinstance(given := metadata.get("annotations") or {}, dict):
            annotations = {key: value for key, value in given.items() if key != USER}
            annotations |= {USER: user} if user else {}
            part["metadata"] = {**metadata, "annotations": annotations}
    return stamped
