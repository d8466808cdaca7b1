"""Talking to Ray Serve: giving a cluster its config, and asking how its applications are."""

from collections.abc import Generator, Iterator
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.ray.auth import to_dashboard
from gangline.kinds.ray.layout import SERVE_LABEL
from gangline.kinds.ray.pods import PROXY_HEALTH
from gangline.kinds.ray.serving.api import WHOLE
from gangline.kinds.ray.serving.health import (
    Details,
    Health,
    State,
    as_statuses,
    gist,
    judged,
    unanswered,
    words_of,
)
from gangline.kinds.ray.serving.service import Cluster
from gangline.model.actions import Effect, LastingRequest, PodResponse, Update
from gangline.model.documents import embedded
from gangline.model.errors import Invalid
from gangline.model.names import digest
from gangline.model.objects import Manifest, read
from gangline.model.pods import Pod
from gangline.model.resources import POD

NEXT_CONFIG = "gangline.dev/next-serve-config"
"""On a cluster: the config that it is being sent."""
_CONFIG = "gangline.dev/serve-config"
"""The last that it has accepted, which a head that has lost its state is sent again."""
LARGEST_CONFIG = 96 * 1024
"""As JSON. A cluster's annotations hold two, and may take 256 KiB."""

_PATH = "spec.serveConfigV2"
_APPLICATIONS = "/api/serve/applications/"


class Config(Struct, frozen=True, omit_defaults=True):
    """As a cluster's annotations hold it."""

    config: dict[str, Any]
    capacity: int = WHOLE

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    def body(self) -> Manifest:
        """Ray says which `config_id` it runs. One that is too old for that ignores the field."""
        body = {"config_id": digest(self), **self.config}
        if self.capacity < WHOLE:
            own = body.get("target_capacity")
            body["target_capacity"] = self.capacity * (own if isinstance(own, int | float) else WHOLE) / WHOLE
        return body


@lru_cache(256)
def config_in(text: str) -> dict[str, Any]:
    """Raises `Invalid`. All else about it is Ray's to judge."""
    too_large = Invalid(_PATH, f"is larger than {LARGEST_CONFIG // 1024} KiB; put its data in a file")
    if len(text) > 4 * LARGEST_CONFIG:
        raise too_large
    if len(msgspec.json.encode(config := embedded(text, dict[str, Any], _PATH))) > LARGEST_CONFIG:
        raise too_large
    if config and "applications" not in config:
        raise Invalid(_PATH, "needs a list `applications`, each entry with its import_path")
    read((config or {}).get("applications", []), list[Manifest], f"{_PATH}.applications")
    return config or {"applications": []}


def stored_config(cluster: Cluster) -> Config | None:
    """None for one that another operator has configured."""
    return _annotated(cluster, NEXT_CONFIG) or _annotated(cluster, _CONFIG)


def _annotated(cluster: Cluster, key: str) -> Config | None:
    try:
        return msgspec.json.decode(cluster.meta.annotations[key], type=Config)
    except (KeyError, msgspec.DecodeError):
        return None


def sync_config(cluster: Cluster, wanted: Config | None) -> Generator[Effect, None, Health]:
    """A config is stored, then sent, and then noted as accepted. Only later answers count for it."""
    accepted, coming = _annotated(cluster, _CONFIG), _annotated(cluster, NEXT_CONFIG)
    if is_new := wanted is not None and wanted != (coming or accepted):
        yield _annotating(cluster, {NEXT_CONFIG: wanted and wanted.encode()})
    if not (head := cluster.head) or not head.ready:
        return Health(
            State.NO_HEAD, f"Its head is not ready: {head.account()}." if head else "It has no head.", {}
        )
    restarts = _ray_restarts(cluster, head)
    asking = to_dashboard(
        cluster.layout, head, f"{_APPLICATIONS}?api_type=declarative", LastingRequest,
        occasion=f"{restarts} {digest(accepted)}", gist=gist,
    )  # fmt: skip
    yield asking
    if not (answer := cluster.layout.job.world.response(asking)) or answer.code != 200 or not answer.body:
        return unanswered(answer)
    details = msgspec.json.decode(answer.body, type=Details)
    known, sending = as_statuses(details), Health(State.DEPLOYING, "Its config is being sent to Serve.")
    if coming and not is_new:
        if (answer := (yield from _send(cluster, head, coming, restarts))) and answer.code == 200:
            yield _annotating(cluster, {_CONFIG: coming.encode(), NEXT_CONFIG: None})
        elif not answer or answer.code != 400:
            sending = unanswered(answer)
        else:
            sending = Health(State.REFUSED, f"Ray refuses {_PATH}: {words_of(answer)}")
    # What it ran before goes on serving while a new config is refused.
    lost = accepted and _has_lost(details, accepted) and (not coming or sending.state is State.REFUSED)
    if accepted and lost and not is_new:
        yield from _send(cluster, head, accepted, restarts)
    health = sending if is_new or coming or lost else judged(details, cluster.layout)
    return Health(health.state, health.message, known)


def label_head(cluster: Cluster, excluded: bool, health: Health) -> Iterator[Effect]:
    """A head is ready long before its proxy is. One that merely does not answer us keeps its traffic."""
    if not (head := cluster.head):
        return
    label, meta = head.metadata.labels.get(SERVE_LABEL), head.metadata
    if excluded or not head.ready:
        label = "false"
    else:
        address = meta.namespace, meta.name, meta.uid, head.status.pod_ip, cluster.layout.serve_port()
        occasion = f"{_ray_restarts(cluster, head)} {health.state is State.RUNNING}"
        yield (asking := LastingRequest(*address, PROXY_HEALTH, occasion=occasion, gist=_nothing))
        if answer := cluster.layout.job.world.response(asking):
            # Or it may be the API server that has refused the connection.
            closed = (
                f"{head.status.pod_ip}:{asking.port}".encode() in answer.body and b"refused" in answer.body
            )
            label = "true" if answer.code == 200 else "false" if closed or answer.code == 503 else label
    if label != meta.labels.get(SERVE_LABEL):
        yield Update(POD, meta, {"metadata": {"labels": {SERVE_LABEL: label}}})


def _ray_restarts(cluster: Cluster, head: Pod) -> int:
    """Part of a request's `occasion`, so that no answer from before a restart counts after it."""
    return head.container(cluster.layout.head_container.get("name", "")).restart_count


def _annotating(cluster: Cluster, annotations: Manifest) -> Update:
    return Update(RAY_CLUSTER, cluster.meta, {"metadata": {"annotations": annotations}})


def _send(
    cluster: Cluster, head: Pod, config: Config, restarts: int
) -> Generator[Effect, None, PodResponse | None]:
    body = msgspec.json.encode(config.body())
    sending = to_dashboard(
        cluster.layout,
        head,
        _APPLICATIONS,
        LastingRequest,
        method="PUT",
        body=body,
        occasion=str(restarts),
        gist=_nothing,
    )
    yield sending
    return cluster.layout.job.world.response(sending)


def _has_lost(details: Details, config: Config) -> bool:
    """Whether its head has begun afresh, or someone has deployed something else by hand."""
    if not details.applications:
        return bool(config.config.get("applications"))
    return details.applied_config_id not in (UNSET, config.body()["config_id"])


def _nothing(body: bytes) -> bytes:
    return b""
