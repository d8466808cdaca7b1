"""What Serve's replies say of a cluster's applications."""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from gangline.kinds.ray.api import Group
from gangline.kinds.ray.layout import Layout
from gangline.kinds.ray.start_command import start_command
from gangline.model.actions import PodResponse
from gangline.model.errors import some_of
from gangline.model.objects import Manifest
from gangline.model.statuses import without_empty
from gangline.model.terminal import as_shown

_MOST_NAMED = 64
_LONGEST_MESSAGE = 1500
_LONGEST_LINE = 600
_RAYS_OWN = re.compile(r'\s*File "(<frozen|[^"]*/(ray|importlib|concurrent/futures|asyncio)/|python/ray/)')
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
    TOO_LARGE = "ReplicaTooLarge"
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
        return self.state in (State.FAILED, State.REFUSED, State.NOT_INSTALLED, State.TOO_LARGE, State.EMPTY)


class _Part(Struct):
    status: str = ""
    message: str = ""


class _Needs(Struct, rename="upper"):
    cpu: float = 0
    gpu: float = 0


class _Deployment(_Part):
    required_resources: _Needs = field(default_factory=_Needs)


class _Application(_Part):
    deployments: dict[str, _Deployment] = {}


class Details(Struct):
    applications: dict[str, _Application] = {}
    applied_config_id: str | UnsetType | None = UNSET


def gist(body: bytes) -> bytes:
    """Serve's reply, less the figures that change each time, and cut to a size that no tenant can raise."""
    try:
        details = msgspec.json.decode(body, type=Details)
    except (ValueError, RecursionError):
        return b""
    ailing_first = sorted(details.applications.items(), key=lambda each: each[1].status == "RUNNING")
    details.applications, room = {}, 4 * _MOST_NAMED
    for name, each in ailing_first[:_MOST_NAMED]:
        parts = sorted(each.deployments.items(), key=lambda part: part[1].status == "HEALTHY")[:room]
        each.deployments, room = {key[:253]: part for key, part in parts}, room - len(parts)
        details.applications[name[:253]] = each
        for part in (each, *each.deployments.values()):
            part.status, part.message = part.status[:32], _brief(part.message)
    return msgspec.json.encode(details)


def _brief(message: str) -> str:
    """It begins with what has failed, and ends with why. Of a traceback, the user's own frames are kept."""
    lines, skipping = [], False
    first, *rest = message.split("\n")
    for line in map(as_shown, (first, *rest[-500:])):
        skipping = bool(_RAYS_OWN.match(line)) or (skipping and line.startswith("    "))
        lines += [line[:_LONGEST_LINE]] * (not skipping and bool(line.strip(" ^~")))
    while len("\n".join(lines)) > _LONGEST_MESSAGE:
        del lines[1]
    return "\n".join(lines)


def judged(details: Details, cluster: Layout) -> Health:
    if not details.applications:
        return Health(State.EMPTY, "spec.serveConfigV2 names no application.")
    ailing = [
        (name or "default", each) for name, each in details.applications.items() if each.status != "RUNNING"
    ]
    if not ailing:
        names = [name or "default" for name in details.applications]
        return Health(State.RUNNING, f"Serve runs {some_of(names, 8)}.")
    for too_large in (problem for _, each in ailing for problem in _never_fitting(each, cluster)):
        return Health(State.TOO_LARGE, too_large)
    name, worst = min(ailing, key=lambda pair: pair[1].status not in _TROUBLES)
    causes = (f"{key}: {part.message}" for key, part in worst.deployments.items() if part.message)
    words = f"Application {name} is {worst.status}. {worst.message}".strip(), next(causes, "")
    return Health(_TROUBLES.get(worst.status, State.DEPLOYING), " ".join(words).strip())


def _never_fitting(application: _Application, cluster: Layout) -> Iterator[str]:
    """Serve would wait for ever for a node that the spec cannot give it."""
    for name, deployment in application.deployments.items():
        needs = {"CPU": deployment.required_resources.cpu, "GPU": deployment.required_resources.gpu}
        for unit, needed in needs.items() if deployment.status == "UPDATING" else ():
            sizes = [_given(cluster, group, unit) for _, group in cluster.groups()]
            if None not in sizes and needed > (most := max(filter(None, sizes), default=0)):
                yield f"A replica of {name} needs {needed:g} {unit}, and no pod has more than {most}."


def _given(cluster: Layout, group: Group, unit: str) -> int | None:
    """What `ray start` is told of CPUs or GPUs. None if only the pod can tell."""
    ray = group.template["spec"]["containers"][0]
    if ray.get("command") or ray.get("args") or group.template["spec"].get("resourceClaims"):
        return None
    if not (found := re.search(rf"--num-{unit.lower()}s=(\S+)", start_command(cluster, group))):
        return 0 if unit == "GPU" else None
    return int(found[1]) if found[1].isdecimal() and len(found[1]) < 10 else None


def as_statuses(details: Details) -> dict[str, Manifest]:
    def said(part: _Part, **more: Manifest) -> Manifest:
        return without_empty({"status": part.status, "message": part.message, **more})

    return {
        name or "default": said(
            each, serveDeploymentStatuses={k: said(v) for k, v in each.deployments.items()}
        )
        for name, each in details.applications.items()
    }


def unanswered(answer: PodResponse | None) -> Health:
    if not answer:
        return Health(State.ASKED, "Serve has been asked, and has not answered yet.")
    if answer.code == 501:
        return Health(State.NOT_INSTALLED, _NOT_INSTALLED)
    return Health(State.NO_ANSWER, f"Serve does not answer: {words_of(answer) or 'its reply cannot be read'}")


def words_of(answer: PodResponse) -> str:
    return answer.body[:_LONGEST_MESSAGE].decode(errors="replace").strip()
