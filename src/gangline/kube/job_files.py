"""The ConfigMap in which a builder's files travel: named for its content, and owned by its jobs."""

import re

import msgspec

from gangline.kube._api import Api, Patch
from gangline.kube._errors import ApiError
from gangline.model.names import digest
from gangline.model.objects import Manifest, Meta, Owner, to_manifest
from gangline.model.resources import CONFIG_MAP, Resource

_MENTION = re.compile(rb'"configMap":\{[^{}]*"name":"([-a-z0-9]+-files-[0-9a-f]{10})"')


def files_name(job: str, content: Manifest) -> str:
    return f"{job}-files-{digest(content)}"


def files_of(job: Manifest) -> set[str]:
    return {each.decode() for each in _MENTION.findall(msgspec.json.encode(job))}


async def give_files(api: Api, files: Manifest, resource: Resource, job: Meta) -> None:
    """After the job, so that it is never without an owner. An earlier job's may be collected meanwhile."""
    name = files["metadata"]["name"]
    owners = [to_manifest(Owner(resource.api_version, resource.kind, job.name, job.uid))]
    metadata = {"name": name, "namespace": job.namespace, "ownerReferences": owners}
    while True:
        try:
            await api.create(CONFIG_MAP, {**files, "metadata": metadata})
            return
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
        try:
            await api.patch(CONFIG_MAP, job.namespace, name, {"metadata": metadata}, form=Patch.STRATEGIC)
            return
        except ApiError as error:
            if error.code != 404:
                raise
