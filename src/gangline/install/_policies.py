"""Admission policies: what only the API server can enforce, because only it knows who asks."""

from collections.abc import Iterable, Sequence

from gangline.install._deployment import ACCOUNT, LABELS, NAMESPACE
from gangline.kinds.appwrapper import GROUPS
from gangline.kinds.builtin.table import JOB_SET
from gangline.lifecycle.pod_sets import GATE, POD_SET_LABEL
from gangline.lifecycle.slots import SLOT_ANNOTATION
from gangline.model.association import JOB_LABEL
from gangline.model.objects import Manifest
from gangline.model.resources import DEPLOYMENT, JOB, POD, STATEFUL_SET, Resource
from gangline.queues.api import QUEUE_LABEL

_API = "admissionregistration.k8s.io/v1"
_ITEMS = (
    ("components", "template"),
    ("resources.?GenericItems", "generictemplate"),
    ("resources.?Items", "template"),
)
_NOT_THE_CONTROLLER = f"request.userInfo.username != 'system:serviceaccount:{NAMESPACE}:{ACCOUNT}'"


class _Expression(str):
    """A message that the API server works out."""


def policies(wrappable: Sequence[Resource]) -> list[Manifest]:
    return [*_no_way_up(wrappable), *_queued_jobs(), *_unqueued_kinds(), *_grants_on_pods()]


def _no_way_up(wrappable: Sequence[Resource]) -> list[Manifest]:
    """The controller makes a wrapper's items with its own rights, so the author must have them too."""

    def templates(of: str) -> str:
        lists = (f"{of}.?spec.?{path}.orValue([]).map(i, i.?{field}.orValue({{}}))" for path, field in _ITEMS)
        return " + ".join(lists)

    def may_create(each: Resource) -> str:
        asked = f"authorizer.group('{each.group}').resource('{each.plural}').namespace(request.namespace)"
        return f"!('{each.group}/{each.kind}' in variables.kinds) || {asked}.check('create').allowed()"

    typed = "type(t.?kind.orValue(0)) == string && type(t.?apiVersion.orValue(0)) == string"
    group = "(t.apiVersion.contains('/') ? t.apiVersion.split('/')[0] : '')"
    allowed = [f"{each.group}/{each.kind}" for each in wrappable]
    variables = {
        "items": templates("object"),
        "edited": f"oldObject == null || variables.items != {templates('oldObject')}",
        "kinds": f"variables.items.filter(t, variables.edited && {typed}).map(t, {group} + '/' + t.kind)",
        "unlisted": f"variables.kinds.filter(k, !(k in {allowed}))",
    }
    rules = {
        may_create(each): f"you may not create {each} here, so you may not wrap a {each.kind}"
        for each in wrappable
    }
    # Or a wrapper could lie in wait, unchecked, for the day when its kind is allowed.
    anything = "authorizer.group('*').resource('*').namespace(request.namespace).check('create').allowed()"
    listed = ", ".join(sorted({each.kind for each in wrappable})) or "none"
    rules[f"size(variables.unlisted) == 0 || {anything}"] = _Expression(
        f"variables.unlisted[0].split('/')[1] + ' cannot be wrapped; the allowed kinds are {listed}'"
    )
    wrappers = [Resource(group, "", "AppWrapper", "appwrappers") for group in GROUPS]
    return _policy("wrap-only-what-you-may-create", wrappers, rules, variables=variables)


def _queued_jobs() -> list[Manifest]:
    running = "{0} != null && !{0}.spec.?suspend.orValue(false)"
    remedy = f"a Job with the label {QUEUE_LABEL} needs `suspend: true`, which only Gangline lifts"
    rules = {
        f"!({running.format('object')}) || ({running.format('oldObject')} && {_queued('oldObject')})": remedy
    }
    return _policy(
        "queued-jobs-start-suspended",
        [JOB],
        rules,
        labelled=QUEUE_LABEL,
        only=[_NOT_THE_CONTROLLER, _queued("object"), f"!{_wrapped_job()}"],
    )


def _unqueued_kinds() -> list[Manifest]:
    remedy = (
        f"the label {QUEUE_LABEL} does not queue this kind by itself: put it in an AppWrapper, and label that"
    )
    rules = {f"(oldObject != null && {_queued('oldObject')}) || {_held('object')}": remedy}
    kinds = [POD, DEPLOYMENT, STATEFUL_SET, JOB_SET]
    only = [_NOT_THE_CONTROLLER, _queued("object")]
    return _policy("queue-label-needs-a-wrapper", kinds, rules, labelled=QUEUE_LABEL, only=only)


def _grants_on_pods() -> list[Manifest]:
    def kept(field: str, key: str) -> str:
        return f"object.metadata.?{field}[?'{key}'] == oldObject.metadata.?{field}[?'{key}']"

    ticketed = f"object.metadata.?annotations[?'{SLOT_ANNOTATION}'].hasValue()"
    same_ticket = f"oldObject == null ? !{ticketed} : {kept('annotations', SLOT_ANNOTATION)}"
    same_job = f"oldObject == null || {kept('labels', JOB_LABEL)}"
    still_gated = f"oldObject == null || !{_gated('oldObject.spec')} || {_gated('object.spec')}"
    in_a_set = f"object.metadata.?labels[?'{POD_SET_LABEL}'].hasValue()"
    born_gated = f"oldObject != null || !{in_a_set} || {_gated('object.spec')}"
    rules = {
        born_gated: f"a pod with the label {POD_SET_LABEL} needs the gate {GATE} in its template",
        same_ticket: f"only Gangline writes the annotation {SLOT_ANNOTATION}",
        same_job: f"only Gangline writes the label {JOB_LABEL}",
        still_gated: f"only Gangline lifts the gate {GATE}",
    }
    return _policy("only-gangline-grants-room", [POD], rules, labelled=JOB_LABEL, only=[_NOT_THE_CONTROLLER])


def _queued(of: str) -> str:
    return f"{of}.metadata.?labels[?'{QUEUE_LABEL}'].hasValue()"


def _gated(spec: str) -> str:
    return f"dyn({spec}).?schedulingGates.orValue([]).exists(gate, gate.name == '{GATE}')"


def _held(pod: str) -> str:
    """Whether a pod waits for Gangline. It is the label that keeps anyone else from lifting the gate."""
    return f"({pod}.?metadata.?labels[?'{JOB_LABEL}'].hasValue() && {_gated(f'{pod}.spec')})"


def _wrapped_job() -> str:
    """One that a wrapped JobSet makes. Its pods are gated, so to forge this gains nothing."""
    owned = "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'JobSet')"
    return f"({owned} && {_held('object.spec.template')})"


def _policy(
    name: str,
    resources: Iterable[Resource],
    rules: dict[str, str],
    labelled: str = "",
    only: Sequence[str] = (),
    variables: dict[str, str] = {},
) -> list[Manifest]:
    """The server passes over what is not `labelled` for nothing, but converts each object to ask `only`."""
    selector = {"matchExpressions": [{"key": labelled, "operator": "Exists"}]} if labelled else {}
    metadata = {"name": f"gangline-{name}", "labels": LABELS}
    matched = [
        {
            "apiGroups": [each.group],
            "apiVersions": ["*"],
            "resources": [each.plural],
            "operations": ["CREATE", "UPDATE"],
        }
        for each in resources
    ]
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": matched, "objectSelector": selector},
        "matchConditions": [{"name": f"if-{index}", "expression": each} for index, each in enumerate(only)],
        "variables": [{"name": key, "expression": value} for key, value in variables.items()],
        "validations": [
            {
                "expression": rule,
                "messageExpression" if isinstance(message, _Expression) else "message": str(message),
                "reason": "Forbidden",
            }
            for rule, message in rules.items()
        ],
    }
    binding = {"policyName": metadata["name"], "validationActions": ["Deny"]}
    return [
        {
            "apiVersion": _API,
            "kind": "ValidatingAdmissionPolicy",
            "metadata": metadata,
            "spec": {k: v for k, v in spec.items() if v},
        },
        {
            "apiVersion": _API,
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": metadata,
            "spec": binding,
        },
    ]
