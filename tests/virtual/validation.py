"""What the API server refuses as invalid, beyond the schema. Each check yields its complaints."""

import re

from tests.virtual.objects import annotations_of, is_gated, labels_of, name_of
from tests.virtual.quantities import amounts
from tests.virtual.selectors import node_terms, selects

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)
_LABEL_KEY = re.compile(rf"({_SUBDOMAIN}/)?[A-Za-z0-9]([-\w.]{{0,61}}[A-Za-z0-9])?", re.ASCII)
_NAMES = {"Service": (rf"(?=[a-z]){_LABEL}", 63), "Namespace": (_LABEL, 63), "Job": (_SUBDOMAIN, 63)}
_ANNOTATION_BYTES = 256 * 1024


def complaints(old, new):
    yield from _metadata(new)
    spec = new.get("spec", {})
    match new["apiVersion"], new["kind"]:
        case "v1", "Pod":
            yield from _pod_update(old, spec) if old else _pod_spec(spec, "spec")
        case "v1", "Service":
            yield from _service(spec)
        case "batch/v1", "Job":
            yield from _template(spec, "parallelism", "completions", "backoffLimit")
            yield from _job(old, spec)
        case "apps/v1", _:
            yield from _template(spec, "replicas")
            if not selects(spec.get("selector"), labels_of(spec.get("template", {}))):
                yield "spec.template.metadata.labels: Invalid value: `selector` does not match them"


def _metadata(new):
    form, longest = _NAMES.get(new["kind"], (_SUBDOMAIN, 253))
    if not new["apiVersion"].startswith("rbac.") and not _is_name(name_of(new), form, longest):
        yield f'metadata.name: Invalid value: "{name_of(new)}": must be a DNS name of {longest} bytes at most'
    yield from _labels(labels_of(new), "metadata.labels")
    if sum(len(key) + len(value.encode()) for key, value in annotations_of(new).items()) > _ANNOTATION_BYTES:
        yield f"metadata.annotations: Too long: may not be more than {_ANNOTATION_BYTES} bytes"


def _is_name(name, form=_LABEL, longest=63):
    return len(name) <= longest and re.fullmatch(form, name)


def _labels(labels, path):
    for key, value in labels.items():
        if not (_LABEL_KEY.fullmatch(key) and _LABEL_VALUE.fullmatch(value)):
            yield f'{path}: Invalid value: "{key}={value}": is not a valid label'


def _template(spec, *counts):
    for name in counts:
        if spec.get(name, 0) < 0:
            yield f"spec.{name}: Invalid value: {spec[name]}: must be greater than or equal to 0"
    pod = spec.get("template", {}).get("spec", {})
    claims = [each["metadata"] for each in spec.get("volumeClaimTemplates", ())]
    yield from _pod_spec(pod | {"volumes": [*pod.get("volumes", ()), *claims]}, "spec.template.spec")


def _pod_spec(spec, path):
    if not spec.get("containers"):
        yield f"{path}.containers: Required value"
    volumes, seen = {each.get("name") for each in spec.get("volumes", ())}, set()
    for field in ("containers", "initContainers"):
        for at, container in enumerate(spec.get(field, ())):
            if (name := container.get("name", "")) in seen or not _is_name(name):
                yield f'{path}.{field}[{at}].name: Invalid value: "{name}": must be a unique DNS label'
            seen.add(name)
            yield from (f"{path}.{field}[{at}].{each}" for each in _container(container, volumes))
    yield from _labels(spec.get("nodeSelector", {}), f"{path}.nodeSelector")
    if spec.get("nodeName") and spec.get("schedulingGates"):
        yield f"{path}.nodeName: Forbidden: cannot be set until all schedulingGates have been cleared"
    for name, affinity in spec.get("affinity", {}).items():
        for at, term in enumerate(
            affinity.get(field := "preferredDuringSchedulingIgnoredDuringExecution", ())
        ):
            if not 1 <= term.get("weight", 0) <= 100:
                yield f"{path}.affinity.{name}.{field}[{at}].weight: must be in the range 1-100"


def _container(container, volumes):
    if not container.get("image"):
        yield "image: Required value"
    for at, mount in enumerate(container.get("volumeMounts", ())):
        if mount.get("name") not in volumes:
            yield f'volumeMounts[{at}].name: Not found: "{mount.get("name", "")}"'
    requests, limits = (
        amounts(container.get("resources", {}).get(side, {})) for side in ("requests", "limits")
    )
    for name, amount in {**limits, **requests}.items():
        if min(amount, limits[name]) < 0:
            yield f"resources.requests[{name}]: Invalid value: must be greater than or equal to 0"
        elif "/" in name and (amount % 1000 or amount != limits.get(name)):
            yield f"resources.requests[{name}]: Invalid value: must be an integer, and equal to its limit"
        elif amount > limits.get(name, amount):
            yield f"resources.requests[{name}]: Invalid value: must be less than or equal to {name} limit"


def _pod_update(old, spec):
    before, free = old["spec"], {"activeDeadlineSeconds", "tolerations", "schedulingGates"}
    if any(each not in before.get("schedulingGates", ()) for each in spec.get("schedulingGates", ())):
        yield "spec.schedulingGates: Forbidden: only deletion is allowed"
    if any(each not in spec.get("tolerations", ()) for each in before.get("tolerations", ())):
        yield "spec.tolerations: Forbidden: existing toleration can not be modified"
    if is_gated(old):
        free |= {"nodeSelector", "affinity"}
        if not before.get("nodeSelector", {}).items() <= spec.get("nodeSelector", {}).items():
            yield "spec.nodeSelector: Invalid value: only additions to spec.nodeSelector are allowed"
        terms = node_terms(before), node_terms(spec)
        if terms[0] and (len(terms[0]) != len(terms[1]) or not all(map(_only_adds, *terms))):
            yield "spec.affinity.nodeAffinity: Invalid value: only additions are allowed"
    if _without(before, free) != _without(spec, free):
        yield "spec: Forbidden: pod updates may not change fields other than `spec.tolerations`"


def _only_adds(old, new):
    return all(new.get(field, [])[: len(given)] == given for field, given in old.items())


def _without(mapping, keys):
    return {key: value for key, value in mapping.items() if key not in keys}


def _job(old, spec):
    pod = spec.get("template", {}).get("spec", {})
    if pod.get("restartPolicy") == "Always":
        yield 'spec.template.spec.restartPolicy: Required value: valid values: "OnFailure", "Never"'
    if "podFailurePolicy" in spec and pod.get("restartPolicy") != "Never":
        yield 'spec.template.spec.restartPolicy: Invalid value: must be "Never" with a podFailurePolicy'
    if old and (before := old["spec"]["template"]) != spec.get("template"):
        free = {"nodeSelector", "affinity", "tolerations", "schedulingGates"}
        never_started = old["spec"]["suspend"] and "startTime" not in old["status"]
        if not never_started or _without(before["spec"], free) != _without(pod, free):
            yield "spec.template: Invalid value: field is immutable"


def _service(spec):
    ports = spec.get("ports", ())
    if not ports and spec.get("clusterIP") != "None" and spec.get("type") != "ExternalName":
        yield "spec.ports: Required value"
    for keys in (
        [each.get("name") for each in ports],
        [(each.get("port"), each["protocol"]) for each in ports],
    ):
        if len(set(keys)) < len(keys):
            yield "spec.ports: Duplicate value"
