"""Kubelets that run nothing, as on the sandbox's simulated nodes.

A running pod's status is anyone's to set.
"""

from gangline.model.resources import POD
from tests.virtual.objects import annotations_of, finalizers_of, has_ended, holds, key_of, now, with_condition

_LINGER = "sandbox.gangline.dev/linger"
_UNREADY = "sandbox.gangline.dev/unready"


def lingers(pod):
    return annotations_of(pod).get(_LINGER) == "true"


def start(server, pod):
    spec, status, reason = pod["spec"], pod["status"], annotations_of(pod).get(_UNREADY)
    since = status.get("startTime", now())
    main = {"waiting": {"reason": reason}} if reason else {"running": {"startedAt": since}}
    done = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": since, "finishedAt": since}}
    serial = int(pod["metadata"]["resourceVersion"])
    status = {"podIP": f"10.244.{serial // 250 % 250}.{serial % 250 + 1}"} | status
    status |= {
        "phase": "Pending" if reason else "Running",
        "startTime": since,
        "containerStatuses": [_container(each, main) for each in spec["containers"]],
        "initContainerStatuses": [
            _container(each, main if each.get("restartPolicy") == "Always" else done)
            for each in spec.get("initContainers", ())
        ],
    }
    gates_open = all(holds(pod, each.get("conditionType")) for each in spec.get("readinessGates", ()))
    # No replica of Ray Serve runs here, so a worker has no proxy.
    ready = (
        not reason
        and spec["containers"][0].get("readinessProbe", {}).get("httpGet", {}).get("path") != "/-/healthz"
    )
    status = with_condition(status, "Initialized")
    for name, true in (("ContainersReady", ready), ("Ready", ready and gates_open)):
        status = with_condition(status, name, true, "" if true else "ContainersNotReady")
    server.set_status(POD, *key_of(pod), status)


def end(server, pod, code):
    """Every container exits."""
    state = {"terminated": {"exitCode": code, "finishedAt": now()}}
    containers = [_container(each, state) | {"ready": False} for each in pod["spec"]["containers"]]
    status = pod["status"] | {"phase": "Failed" if code else "Succeeded", "containerStatuses": containers}
    return server.set_status(POD, *key_of(pod), _unready(status))


def reject(server, pod):
    message = "Pod was rejected: Allocate failed due to no healthy devices present, which is unexpected"
    status = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": message}
    server.set_status(POD, *key_of(pod), status)


def remove(server, pod):
    if finalizers_of(pod) and not has_ended(pod):  # Their holder may be waiting for a last phase.
        containers = [
            each | {"state": _last_state(each["state"]), "ready": False, "started": False}
            for each in pod["status"].get("containerStatuses", ())
        ]
        status = pod["status"] | {"phase": "Failed", "containerStatuses": containers}
        server.set_status(POD, *key_of(pod), _unready(status))
    server.delete(POD, *key_of(pod), grace=0)


def _last_state(state):
    if "running" in state:
        return {"terminated": {"exitCode": 137, "reason": "Error", "finishedAt": now(), **state["running"]}}
    return {"terminated": state.get("terminated", {"exitCode": 137, "reason": "ContainerStatusUnknown"})}


def _unready(status):
    return with_condition(
        status, "Ready", False, "PodFailed" if status["phase"] == "Failed" else "PodCompleted"
    )


def _container(spec, state):
    said = {"state": state, "restartCount": 0, "started": "running" in state, "ready": "waiting" not in state}
    return {"name": spec["name"], "image": spec["image"], "imageID": "", "lastState": {}, **said}
