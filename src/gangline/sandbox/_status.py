"""What a kubelet says about a pod, and the write that says it."""

import time
from collections.abc import Sequence

from msgspec import Struct

from gangline.kube import Api, ApiError, Patch
from gangline.model.objects import Condition, Manifest, Wire, timestamp
from gangline.model.resources import POD
from gangline.sandbox._plan import NODE_ADDRESS, PREFIX
from gangline.sandbox._views import Pod

SUPPORTED = PREFIX + "Supported"


def now() -> str:
    return timestamp(time.time())


class Waiting(Wire, frozen=True):
    reason: str
    message: str = ""


class Running(Wire, frozen=True):
    started_at: str


class Terminated(Wire, frozen=True):
    exit_code: int
    reason: str
    started_at: str | None = None
    finished_at: str | None = None
    message: str = ""


State = Waiting | Running | Terminated


class ContainerStatus(Struct, frozen=True):
    name: str
    image: str
    state: State
    last: Terminated | None = None
    restarts: int = 0
    started: bool = False
    ready: bool = False

    @property
    def succeeded(self) -> bool:
        return isinstance(self.state, Terminated) and self.state.exit_code == 0


class Report(Struct, frozen=True, kw_only=True):
    phase: str
    address: str
    start_time: str
    initialized: bool
    init_containers: Sequence[ContainerStatus]
    containers: Sequence[ContainerStatus]
    reason: str = ""
    message: str = ""
    ignored: Sequence[str] = ()
    """The paths of fields that have no effect in a sandbox."""


def status_of(pod: Pod, report: Report) -> Manifest:
    """The report as a strategic merge patch, which keeps the conditions that others have written."""
    serving = report.phase == "Running" and all(
        each.ready for each in (*report.init_containers, *report.containers)
    )
    gates_open = all(pod.status.holds(gate.condition_type) for gate in pod.spec.readiness_gates)
    ended = report.phase in ("Succeeded", "Failed")
    why_not = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(report.phase, "ContainersNotReady")
    conditions = [
        _condition("PodReadyToStartContainers", bool(report.address) and not ended),
        _condition("Initialized", report.initialized, "ContainersNotInitialized"),
        _condition("ContainersReady", serving, why_not),
        _condition("Ready", serving and gates_open, "ReadinessGatesNotReady" if serving else why_not),
    ]
    if report.ignored:
        message = f"These fields have no effect in the sandbox: {', '.join(report.ignored)}"
        conditions.append(_condition(SUPPORTED, False, "FieldsIgnored") | {"message": message})
    return {
        "phase": report.phase,
        "startTime": report.start_time,
        "hostIP": NODE_ADDRESS,
        "hostIPs": [{"ip": NODE_ADDRESS}],
        "conditions": conditions,
        "initContainerStatuses": [_container(each) for each in report.init_containers],
        "containerStatuses": [_container(each) for each in report.containers],
        **({"podIP": report.address, "podIPs": [{"ip": report.address}]} if report.address else {}),
        **({"reason": report.reason, "message": report.message} if report.reason else {}),
    }


async def write_status(api: Api, pod: Pod, status: Manifest) -> None:
    """Write to that very pod. It is no error if the pod is gone, or another has taken its name."""
    meta = pod.metadata
    conditions = [
        each
        if Condition(each["type"], each["status"]) in pod.status.conditions
        else each | {"lastTransitionTime": now()}
        for each in status.get("conditions", ())
    ]
    patch = {"metadata": {"uid": meta.uid}, "status": status | {"conditions": conditions}}
    try:
        await api.patch(POD, meta.namespace, meta.name, patch, form=Patch.STRATEGIC, subresource="status")
    except ApiError as error:
        if error.code != 404 and "metadata.uid" not in str(error):
            raise


def _condition(type: str, holds: bool, why_not: str | None = None) -> Manifest:
    return {"type": type, "status": str(holds), "reason": None if holds else why_not}


def _container(status: ContainerStatus) -> Manifest:
    return {
        "name": status.name,
        "image": status.image,
        "imageID": "",
        "state": _state(status.state),
        "lastState": _state(status.last) if status.last else {},
        "restartCount": status.restarts,
        "started": status.started,
        "ready": status.ready,
    }


def _state(state: State) -> Manifest:
    return {type(state).__name__.lower(): state}
