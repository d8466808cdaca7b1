"""What is worth saying of objects that are valid, but will hardly do what their author meant."""

import contextlib
from collections.abc import AsyncIterator, Sequence

from gangline.client.applied import Applied
from gangline.kube import Api, ApiError
from gangline.model.errors import alternatives
from gangline.model.keys import remarks_on_stored
from gangline.model.objects import Stored
from gangline.model.resources import Resource
from gangline.queues.api import (
    CLUSTER_QUEUE,
    DEFAULT_QUEUE,
    LOCAL_QUEUE,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    WORKLOAD_PRIORITY,
)
from gangline.scheduling import NO_SELECTOR


async def remarks(api: Api, applied: Sequence[Applied]) -> AsyncIterator[str]:
    queues: dict[str, list[str]] = {}
    for each in applied:
        meta = each.object.metadata
        for remark in ignored_keys(each):
            yield remark
        if each.is_a(CLUSTER_QUEUE) and "namespaceSelector" not in each.object.spec(dict):
            yield f"ClusterQueue {meta.name} admits no job. {NO_SELECTOR}"
        elif each.kind and not meta.labels.get(QUEUE_LABEL):
            if meta.namespace not in queues:
                queues[meta.namespace] = await _local_queues(api, meta.namespace)
            if (names := queues[meta.namespace]) and DEFAULT_QUEUE not in names:
                remedy = f"label it {QUEUE_LABEL}: {names[0]}, as --queue does"
                yield f"{each} is in no queue, so no quota applies. To join one, {remedy}."


async def unknown_names(api: Api, applied: Sequence[Applied]) -> AsyncIterator[str]:
    """Queues and priorities that jobs name in vain. Whoever follows a job hears that from the controller."""
    for resource, label in (LOCAL_QUEUE, QUEUE_LABEL), (WORKLOAD_PRIORITY, PRIORITY_LABEL):
        metas = (each.object.metadata for each in applied if each.kind)
        named = {(each.namespace * resource.namespaced, each.labels.get(label, "")) for each in metas}
        for namespace, name in sorted(each for each in named if each[1]):
            if problem := await why_unknown(api, resource, name, namespace):
                yield f"It waits, since {problem}"


async def why_unknown(api: Api, resource: Resource, name: str, namespace: str = "") -> str:
    """Empty if it exists, or if the user may not list them, as a tenant may not priority classes."""
    with contextlib.suppress(ApiError):
        known = [each.metadata.name for each in await api.items(resource, Stored, namespace)]
        if name not in known:
            return f"{resource.kind} {name} does not exist{alternatives(name, known)}"
    return ""


def ignored_keys(applied: Applied) -> list[str]:
    said = remarks_on_stored(applied.resource.kind, applied.object.metadata, applied.object.spec(dict))
    return [f"{applied}: {each}" for each in said]


async def _local_queues(api: Api, namespace: str) -> list[str]:
    with contextlib.suppress(ApiError):
        return [each.metadata.name for each in await api.items(LOCAL_QUEUE, Stored, namespace)]
    return []
