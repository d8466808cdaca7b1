"""Talking to Ray Serve: giving a cluster its config, and learning how its applications are."""

from collections.abc import Generator, Iterator, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.ray.auth import to_dashboard
from gangline.kinds.ray.layout import SERVE_LABEL
from gangline.kinds.ray.pods import PROXY_HEALTH
from gangline.kinds.ray.serving.api import WHOLE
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
_MOST_NAMED = 64
_LONGEST_MESSAGE = 1500
_NOT_INSTALLED = (
    "Its image lacks Ray Serve: install 'ray[serve]' in it. For the sandbox, whose image is this machine's"
    " Python, pip install 'gangline[serve]'."
)


class State(StrEnum):
    RUNNING = "Running"
    NO_HEAD = "HeadNotReady"
    ASKED = "Asking"
    """No answer has come yet, as after the controller's own start."""
    NO_ANSWER = "NoAnswer"
    DEPLOYING = "Deploying"
    UNHEALTHY = "Unhealthy"
    FAILED = "DeployFailed"
    REFUSED = "ConfigRefused"
    NOT_INSTALLED = "ServeNotInstalled"
    EMPTY = "NoApplications"


_TROUBLES = {"DEPLOY_FAILED": State.FAILED, "UNHEALTHY": State.UNHEALTHY}


class Health(Struct, frozen=True):
    """Of the config that a cluster is to run, and of no earlier one."""

    state: State
    message: str
    applications: Mapping[str, Manifest] | None = None
    """As a status has them. None if Serve has not said."""

    @property
    def needs_an_edit(self) -> bool:
        return self.state in (State.FAILED, State.REFUSED, State.NOT_INSTALLED, State.EMPTY)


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


class _Deployment(Struct):
    status: str = ""
    message: str = ""

    def __post_init__(self) -> None:
        self.status = self.status[:32]
        if len(self.message) > _LONGEST_MESSAGE:  # It begins with what has failed, and ends with why.
            self.message = f"{self.message[:300]}…{self.message[300 - _LONGEST_MESSAGE :]}"


class _Application(_Deployment):
    deployments: dict[str, _Deployment] = {}


class _Details(Struct):
    applications: dict[str, _Application] = {}
    applied_config_id: str | UnsetType | None = UNSET


@lru_cache(256)
def config_in(text: str) -> dict[str, Any]:
    """Raises `Invalid`. All else about it is Ray's to judge."""
    config = embedded(text, dict[str, Any], _PATH) if len(text) <= 4 * LARGEST_CONFIG else {"": text}
    if len(msgspec.json.encode(config)) > LARGEST_CONFIG:
        raise Invalid(_PATH, f"is larger than {LARGEST_CONFIG // 1024} KiB; put its data in a file")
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


def tend(cluster: Cluster, wanted: Config | None) -> Generator[Effect, None, Health]:
    """A config is stored, then sent, and then noted as accepted. Only later answers count for it."""
    accepted, coming = _annotated(cluster, _CONFIG), _annotated(cluster, NEXT_CONFIG)
    if is_new := wanted is not None and wanted != (coming or accepted):
        yield _annotating(cluster, {NEXT_CONFIG: wanted and wanted.encode()})
    if not (head := cluster.head) or not head.ready:
        return Health(
            State.NO_HEAD, f"Its head is not ready: {head.account()}." if head else "It has no head.", {}
        )
    life = _life(cluster, head)
    asking = to_dashboard(
        cluster.layout, head, f"{_APPLICATIONS}?api_type=declarative", LastingRequest,
        occasion=f"{life} {digest(accepted)}", gist=_gist,
    )  # fmt: skip
    yield asking
    if not (answer := cluster.layout.job.world.response(asking)) or answer.code != 200 or not answer.body:
        return _unanswered(answer)
    details = msgspec.json.decode(answer.body, type=_Details)
    known, sending = _as_statuses(details), Health(State.DEPLOYING, "Its config is being sent to Serve.")
    if coming and not is_new:
        if (answer := (yield from _send(cluster, head, coming, life))) and answer.code == 200:
            yield _annotating(cluster, {_CONFIG: coming.encode(), NEXT_CONFIG: None})
        elif not answer or answer.code != 400:
            sending = _unanswered(answer)
        else:
            sending = Health(State.REFUSED, f"Ray refuses {_PATH}: {_words(answer)}")
    # What it ran before goes on serving while a new config is refused.
    lost = accepted and _has_lost(details, accepted) and (not coming or sending.state is State.REFUSED)
    if accepted and lost and not is_new:
        yield from _send(cluster, head, accepted, life)
    health = sending if is_new or coming or lost else _judged(details)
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
        occasion = f"{_life(cluster, head)} {health.state is State.RUNNING}"
        yield (asking := LastingRequest(*address, PROXY_HEALTH, occasion=occasion, gist=_nothing))
        if answer := cluster.layout.job.world.response(asking):
            refused = (
                answer.code
                or b"refused" in answer.body.lower()
                or b"connect call failed" in answer.body.lower()
            )
            label = "true" if answer.code == 200 else "false" if refused else label
    if label != meta.labels.get(SERVE_LABEL):
        yield Update(POD, meta, {"metadata": {"labels": {SERVE_LABEL: label}}})


def _life(cluster: Cluster, head: Pod) -> int:
    """Differs once its Ray has been restarted."""
    return head.container(cluster.layout.head_container.get("name", "")).restart_count


def _annotating(cluster: Cluster, annotations: Manifest) -> Update:
    return Update(RAY_CLUSTER, cluster.meta, {"metadata": {"annotations": annotations}})


def _send(
    cluster: Cluster, head: Pod, config: Config, life: int
) -> Generator[Effect, None, PodResponse | None]:
    body = msgspec.json.encode(config.body())
    sending = to_dashboard(
        cluster.layout,
        head,
        _APPLICATIONS,
        LastingRequest,
        method="PUT",
        body=body,
        occasion=str(life),
        gist=_nothing,
    )
    yield sending
    return cluster.layout.job.world.response(sending)


def _has_lost(details: _Details, config: Config) -> bool:
    """Whether its head has begun afresh, or someone has deployed something else by hand."""
    if not details.applications:
        return bool(config.config.get("applications"))
    return details.applied_config_id not in (UNSET, config.body()["config_id"])


def _unanswered(answer: PodResponse | None) -> Health:
    if not answer:
        return Health(State.ASKED, "Serve has been asked, and has not answered yet.")
    if answer.code == 501:
        return Health(State.NOT_INSTALLED, _NOT_INSTALLED)
    return Health(State.NO_ANSWER, f"Serve does not answer: {_words(answer) or 'its reply cannot be read'}")


def _words(answer: PodResponse) -> str:
    return answer.body[:_LONGEST_MESSAGE].decode(errors="replace").strip()


def _judged(details: _Details) -> Health:
    if not details.applications:
        return Health(State.EMPTY, f"{_PATH} names no application.")
    ailing = ((name, each) for name, each in details.applications.items() if each.status != "RUNNING")
    for name, each in sorted(ailing, key=lambda pair: pair[1].status not in _TROUBLES):
        causes = (f"{key}: {part.message}" for key, part in each.deployments.items() if part.message)
        words = f"Application {name or 'default'} is {each.status}. {each.message}".strip(), next(causes, "")
        return Health(_TROUBLES.get(each.status, State.DEPLOYING), " ".join(words).strip())
    return Health(State.RUNNING, "Every application runs.")


def _as_statuses(details: _Details) -> dict[str, Manifest]:
    def said(part: _Deployment, **more: Manifest) -> Manifest:
        return {
            key: value
            for key, value in {"status": part.status, "message": part.message, **more}.items()
            if value
        }

    return {
        name or "default": said(
            each, serveDeploymentStatuses={k: said(v) for k, v in each.deployments.items()}
        )
        for name, each in details.applications.items()
    }


def _gist(body: bytes) -> bytes:
    """Serve's reply has figures that change each time, and the size that its tenant gives it."""
    try:
        details = msgspec.json.decode(body, type=_Details)
    except (ValueError, RecursionError):
        return b""
    ailing_first = sorted(details.applications.items(), key=lambda each: each[1].status == "RUNNING")
    details.applications, room = {}, 4 * _MOST_NAMED
    for name, each in ailing_first[:_MOST_NAMED]:
        parts = sorted(each.deployments.items(), key=lambda part: part[1].status == "HEALTHY")[:room]
        each.deployments, room = {key[:253]: part for key, part in parts}, room - len(parts)
        details.applications[name[:253]] = each
    return msgspec.json.encode(details)


def _nothing(body: bytes) -> bytes:
    return b""
