"""What the API server adds to a new object, and the admission plugins that may forbid one."""

import base64

from gangline.model.association import JOB_LABEL
from gangline.model.resources import LIMIT_RANGE, PRIORITY_CLASS, RUNTIME_CLASS, SERVICE_ACCOUNT
from gangline.queues.api import CLOSED_UNTIL, LOCAL_QUEUE
from tests.builders import GPU
from tests.virtual.objects import (
    annotations_of,
    is_gated,
    labels_of,
    name_of,
    namespace_of,
    uid_of,
    with_condition,
)
from tests.virtual.patches import merged
from tests.virtual.quantities import demand_of

_TOLERATED = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


class Forbidden(Exception):
    pass


def complete(server, new):
    """Changes `new`, which is the server's own copy. Raises `Forbidden`."""
    match new["apiVersion"], new["kind"]:
        case "v1", "Pod":
            _complete_pod(server, new.setdefault("spec", {}), namespace_of(new))
            _check_queue_is_open(server, new)
            new["status"] = {"phase": "Pending"}
            if is_gated(new):
                new["status"] = with_condition(new["status"], "PodScheduled", False, "SchedulingGated")
        case "v1", "Service":
            _complete_service(new.setdefault("spec", {}), server.version)
        case "v1", "Secret":
            for key, text in new.pop("stringData", {}).items():
                new.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()
        case "v1", "Namespace":
            new["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = name_of(new)
            new["status"] = {"phase": "Active"}
        case "batch/v1", "Job":
            _complete_job(new, new.setdefault("spec", {}))


def _check_queue_is_open(server, pod):
    """The one policy of Gangline's that its decisions count on."""
    queue = server.find(LOCAL_QUEUE, namespace_of(pod), "default")
    if queue and CLOSED_UNTIL in annotations_of(queue) and JOB_LABEL not in labels_of(pod):
        if not is_gated(pod) and demand_of(pod["spec"])[GPU]:
            raise Forbidden("GPUs that this namespace took without queueing are being reclaimed")


def _complete_pod(server, spec, namespace):
    for container in (*spec.get("initContainers", ()), *spec.get("containers", ())):
        _default_resources(container, server.all(LIMIT_RANGE, namespace))

    account = spec["serviceAccountName"] = (
        spec.get("serviceAccountName") or spec.get("serviceAccount") or "default"
    )
    if not server.find(SERVICE_ACCOUNT, namespace, account):
        missing = f'serviceaccount "{account}" not found'
        raise Forbidden(f"error looking up service account {namespace}/{account}: {missing}")

    _set_priority(server, spec)
    tolerations = spec.setdefault("tolerations", [])
    for key in _TOLERATED:
        if not any(each.get("key", key) == key for each in tolerations):
            tolerations.append(
                {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            )
    _apply_runtime_class(server, spec)


def _default_resources(container, limit_ranges):
    given = container.get("resources", {})
    limits, requests = given.get("limits", {}), given.get("limits", {}) | given.get("requests", {})
    for limit_range in limit_ranges:
        for each in limit_range["spec"].get("limits", ()):
            if each.get("type") == "Container":
                default = each.get("max", {}) | each.get("default", {})
                limits = default | limits
                requests = each.get("min", {}) | default | each.get("defaultRequest", {}) | requests
    container["resources"] = given | {
        side: each for side, each in (("limits", limits), ("requests", requests)) if each
    }


def _set_priority(server, spec):
    classes = {name_of(each): each for each in server.all(PRIORITY_CLASS)}
    default = next((name for name, each in classes.items() if each.get("globalDefault")), "")
    values = {"": 0} | _SYSTEM_PRIORITIES | {name: each.get("value", 0) for name, each in classes.items()}
    if (name := spec.get("priorityClassName") or default) not in values:
        raise Forbidden(f"no PriorityClass with name {name} was found")
    if spec.setdefault("priority", values[name]) != values[name]:
        raise Forbidden(
            f"the integer value of priority ({spec['priority']}) must not be provided in pod spec"
        )
    spec |= {"priorityClassName": name} if name else {}


def _apply_runtime_class(server, spec):
    runtime = {}
    if (name := spec.get("runtimeClassName")) and not (runtime := server.find(RUNTIME_CLASS, "", name)):
        raise Forbidden(f'pod rejected: RuntimeClass "{name}" not found')
    overhead, scheduling = runtime.get("overhead", {}).get("podFixed"), runtime.get("scheduling", {})
    if spec.get("overhead", overhead) != overhead:
        raise Forbidden("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
    spec |= merged(spec, {"overhead": overhead})
    if selector := scheduling.get("nodeSelector"):
        spec["nodeSelector"] = spec.get("nodeSelector", {}) | selector
    spec["tolerations"] += [
        each for each in scheduling.get("tolerations", ()) if each not in spec["tolerations"]
    ]


def _complete_service(spec, serial):
    spec.setdefault("clusterIP", f"10.96.{serial // 250 % 250}.{serial % 250 + 1}")
    for at, port in enumerate(spec.get("ports", ())):
        port.setdefault("targetPort", port.get("port"))
        if spec.get("type") in ("NodePort", "LoadBalancer"):
            port.setdefault("nodePort", 30000 + (serial * 10 + at) % 2768)


def _complete_job(job, spec):
    if "parallelism" not in spec:
        spec.setdefault("completions", 1)
        spec["parallelism"] = 1
    spec.setdefault("podReplacementPolicy", "Failed" if "podFailurePolicy" in spec else "TerminatingOrFailed")
    own = {"job-name": name_of(job), "controller-uid": uid_of(job)}
    own |= {f"batch.kubernetes.io/{key}": value for key, value in own.items()}
    spec["template"] = merged(spec.get("template"), {"metadata": {"labels": own}})
    spec["selector"] = {"matchLabels": {"batch.kubernetes.io/controller-uid": uid_of(job)}}
    job["metadata"].setdefault("labels", spec["template"]["metadata"]["labels"])
