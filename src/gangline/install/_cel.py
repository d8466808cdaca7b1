"""The parts from which admission policies are written."""

from collections.abc import Iterable, Mapping, Sequence

from gangline.install._deployment import ACCOUNT, LABELS, NAMESPACE
from gangline.kinds.builtin.table import TEMPLATE_PLACES
from gangline.kinds.pods.roles import SYSTEM_NAMESPACES
from gangline.lifecycle.pod_sets import GATES
from gangline.model.association import JOB_LABEL
from gangline.model.objects import Manifest
from gangline.model.resources import Resource
from gangline.queues.api import DEFAULT_QUEUE, LOCAL_QUEUE

ADMISSION = "admissionregistration.k8s.io"
NOT_THE_CONTROLLER = f"request.userInfo.username != 'system:serviceaccount:{NAMESPACE}:{ACCOUNT}'"
NOT_A_SYSTEM_NAMESPACE = f"!(request.namespace in {list(SYSTEM_NAMESPACES)})"


class Expression(str):
    """A message that the API server works out."""


def at(root: str, steps: Iterable[str]) -> str:
    """An optional value."""
    return "".join((f"optional.of(dyn({root}))", *(f".?{step}" for step in steps)))


def label(of: str, key: str) -> str:
    return f"{of}.?metadata.?labels[?'{key}']"


def annotation(of: str, key: str) -> str:
    return f"{of}.?metadata.?annotations[?'{key}']"


def is_kind(resource: Resource) -> str:
    return f"request.kind.kind == '{resource.kind}'"


def owned_by(condition: str = "true") -> str:
    """Whether the object's controller, `owner`, meets the condition."""
    owners = "object.metadata.?ownerReferences.orValue([])"
    return f"{owners}.exists(owner, owner.?controller.orValue(false) && {condition})"


def gated(pod: str) -> str:
    return f"{pod}.?spec.?schedulingGates.orValue([]).exists(gate, gate.name in {list(GATES)})"


def held(pod: str) -> str:
    """Whether a pod waits for Gangline. It is the label that keeps anyone else from lifting the gate."""
    return f"({label(pod, JOB_LABEL)}.hasValue() && {gated(pod)})"


def holds_devices(pod: str) -> str:
    containers = f"({pod}.?spec.?containers.orValue([]) + {pod}.?spec.?initContainers.orValue([]))"
    extended = (
        "name.contains('/') && !name.contains('kubernetes.io/') && string(c.resources.limits[name]) != '0'"
    )
    limited = f"{containers}.exists(c, c.?resources.?limits.orValue({{}}).exists(name, {extended}))"
    return f"({limited} || size({pod}.?spec.?resourceClaims.orValue([])) > 0)"


def templates(resource: Resource, root: str = "object") -> list[str]:
    return [at(root, steps) for steps in TEMPLATE_PLACES[resource]]


def selecting(key: str, present: bool = True) -> Manifest:
    """The server passes over the other objects for nothing, but converts each one to ask an expression."""
    return {"matchExpressions": [{"key": key, "operator": "Exists" if present else "DoesNotExist"}]}


def validating(
    name: str,
    resources: Iterable[Resource],
    rules: Mapping[str, str],
    *,
    selector: Manifest = {},
    only: Sequence[str] = (),
    variables: Mapping[str, str] = {},
    with_default_queue: bool = False,
) -> list[Manifest]:
    validations = [
        {
            "expression": rule,
            "messageExpression" if isinstance(message, Expression) else "message": str(message),
            "reason": "Forbidden",
        }
        for rule, message in rules.items()
    ]
    spec = {**matching(resources, selector, only, variables, with_default_queue), "validations": validations}
    return with_binding("ValidatingAdmissionPolicy", "v1", name, spec, {"validationActions": ["Deny"]})


def matching(
    resources: Iterable[Resource],
    selector: Manifest,
    only: Sequence[str],
    variables: Mapping[str, str],
    with_default_queue: bool,
) -> Manifest:
    """`with_default_queue` limits it to new objects in namespaces that have one, which is then `params`."""
    operations = ["CREATE"] if with_default_queue else ["CREATE", "UPDATE"]
    rules = [
        {
            "apiGroups": [each.group],
            "apiVersions": ["*"],
            "resources": [each.plural],
            "operations": operations,
        }
        for each in resources
    ]
    return {
        # Without the queues' CRD, `Fail` would refuse every pod. What gets past is charged.
        "failurePolicy": "Ignore" if with_default_queue else "Fail",
        "paramKind": with_default_queue and {"apiVersion": LOCAL_QUEUE.api_version, "kind": LOCAL_QUEUE.kind},
        "matchConstraints": {"resourceRules": rules, "objectSelector": selector},
        "matchConditions": [{"name": f"if-{index}", "expression": each} for index, each in enumerate(only)],
        "variables": [{"name": key, "expression": value} for key, value in variables.items()],
    }


def with_binding(
    kind: str, version: str, name: str, spec: Manifest, binding: Manifest = {}
) -> list[Manifest]:
    common = {
        "apiVersion": f"{ADMISSION}/{version}",
        "metadata": {"name": f"gangline-{name}", "labels": LABELS},
    }
    binding = {"policyName": f"gangline-{name}", **binding}
    if spec["paramKind"]:
        binding["paramRef"] = {"name": DEFAULT_QUEUE, "parameterNotFoundAction": "Allow"}
    return [
        {**common, "kind": kind, "spec": {key: value for key, value in spec.items() if value}},
        {**common, "kind": f"{kind}Binding", "spec": binding},
    ]
