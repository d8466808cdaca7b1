"""Admission policies: what only the API server can enforce, because only it knows who asks."""

from collections.abc import Collection, Sequence

from gangline.install import _cel as cel
from gangline.install._cel import NOT_THE_CONTROLLER, Expression
from gangline.install._mutating import mutating_policies
from gangline.install._users import honest_users, user_rules
from gangline.kinds import KINDS
from gangline.kinds.appwrapper import GROUPS
from gangline.kinds.array.api import JOB_ARRAY
from gangline.kinds.builtin.table import JOB_SET, LEADER_WORKER_SET
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.pod_sets import GATE, POD_SET_LABEL
from gangline.lifecycle.slots import SLOT_ANNOTATION
from gangline.model.association import JOB_LABEL
from gangline.model.objects import Manifest
from gangline.model.resources import DEPLOYMENT, JOB, NETWORK_POLICY, POD, STATEFUL_SET, Resource
from gangline.queues.api import CLOSED_UNTIL, QUEUE_LABEL

_ITEMS = (
    ("components", "template"),
    ("resources.?GenericItems", "generictemplate"),
    ("resources.?Items", "template"),
)
_RAY_CLUSTERS = ("", ".?rayClusterSpec", ".?rayClusterConfig", ".?jobTemplate.?rayClusterSpec")
_HOW_TO_QUEUE = f"`schedulingGates: [{{name: {GATE}}}]`"


def policies(
    wrappable: Sequence[Resource],
    kinds: Sequence[Kind] = KINDS,
    mutating: str = "",
    deny_unqueued: bool = False,
) -> list[Manifest]:
    """`mutating` is the version in which the cluster serves MutatingAdmissionPolicies, if it does."""
    of_pods = any(kind.resource == POD for kind in kinds)
    return [
        *_wrapped_items(wrappable),
        *(policy for kind in kinds if kind.resource == JOB_ARRAY for policy in _array_tasks(kind.watches)),
        *_network_rules(kinds),
        *_queued_jobs(),
        *_queue_labels({kind.resource for kind in kinds}, bool(mutating)),
        *_grants_on_pods(),
        *honest_users(kinds),
        *(_unqueued_devices(deny_unqueued) if of_pods else ()),
        *(mutating_policies(mutating, kinds) if mutating else ()),
    ]


def _wrapped_items(wrappable: Sequence[Resource]) -> list[Manifest]:
    """The controller makes a wrapper's items with its own rights, so the author must have them too."""

    def may_create(each: Resource) -> str:
        return f"!('{each.group}/{each.kind}' in variables.kinds) || {_may_create(each.group, each.plural)}"

    typed = "type(t.?kind.orValue(0)) == string && type(t.?apiVersion.orValue(0)) == string"
    group = "(t.apiVersion.contains('/') ? t.apiVersion.split('/')[0] : '')"
    allowed = [f"{each.group}/{each.kind}" for each in wrappable]
    variables = {
        "items": _items("object"),
        "edited": f"oldObject == null || variables.items != {_items('oldObject')}",
        "kinds": f"variables.items.filter(t, variables.edited && {typed}).map(t, {group} + '/' + t.kind)",
        "unlisted": f"variables.kinds.filter(k, !(k in {allowed}))",
    }
    rules = {
        may_create(each): f"you may not create {each} here, so you may not wrap a {each.kind}"
        for each in wrappable
    }
    # Or a wrapper could lie in wait, unchecked, for the day when its kind is allowed.
    anything = _may_create("*", "*")
    listed = ", ".join(sorted({each.kind for each in wrappable})) or "none"
    rules[f"size(variables.unlisted) == 0 || {anything}"] = Expression(
        f"variables.unlisted[0].split('/')[1] + ' cannot be wrapped; the allowed kinds are {listed}'"
    )
    wrappers = [Resource(group, "", "AppWrapper", "appwrappers") for group in GROUPS]
    return cel.validating("wrap-only-what-you-may-create", wrappers, rules, variables=variables)


def _array_tasks(kinds: Sequence[Resource]) -> list[Manifest]:
    """The controller makes an array's tasks with its own rights, so the author must have them too."""
    same = "(oldObject != null && object.?spec.?template == oldObject.?spec.?template)"
    kind = "object.?spec.?template.?kind.orValue('')"
    rules = {
        f"{same} || {kind} != '{each.kind}' || {_may_create(each.group, each.plural)}": (
            f"you may not create {each} here, so you may not make an array of them"
        )
        for each in kinds
    }
    return cel.validating("array-only-what-you-may-create", [JOB_ARRAY], rules) if rules else []


def _items(wrapper: str) -> str:
    return " + ".join(
        f"{wrapper}.?spec.?{path}.orValue([]).map(i, i.?{field}.orValue({{}}))" for path, field in _ITEMS
    )


def _network_rules(kinds: Sequence[Kind]) -> list[Manifest]:
    """A Ray cluster's `networkPolicy` could open what an administrator has closed, so it takes a right."""
    if not any(kind.resource == RAY_CLUSTER for kind in kinds):
        return []

    def given(of: str) -> str:
        holders = f"[dyn({of}), dyn({of}).?spec.?template.orValue({{}})] + {_items(f'dyn({of})')}"
        found = ", ".join(f"t.?spec{path}.?networkPolicy.orValue(false)" for path in _RAY_CLUSTERS)
        return f"({holders}).map(t, [{found}].filter(p, type(p) == map)).filter(some, size(some) > 0)"

    holding = (RAY_CLUSTER.group, *GROUPS)
    resources = {
        str(e.resource): e.resource for e in kinds if e.resource.group in holding or e.resource == JOB_ARRAY
    }
    kept = f"oldObject != null && variables.given == {given('oldObject')}"
    allowed = _may_create(NETWORK_POLICY.group, NETWORK_POLICY.plural)
    remedy = f"you may not create {NETWORK_POLICY} here, so you may not give a Ray cluster a networkPolicy"
    rules = {f"size(variables.given) == 0 || ({kept}) || {allowed}": remedy}
    return cel.validating(
        "network-rules-only-if-you-may",
        resources.values(),
        rules,
        only=[NOT_THE_CONTROLLER],
        variables={"given": given("object")},
    )


def _may_create(group: str, plural: str) -> str:
    asked = f"authorizer.group('{group}').resource('{plural}').namespace(request.namespace)"
    return f"{asked}.check('create').allowed()"


def _queued_jobs() -> list[Manifest]:
    running = "{0} != null && !{0}.spec.?suspend.orValue(false)"
    remedy = f"a Job with the label {QUEUE_LABEL} needs `suspend: true`, which only Gangline lifts"
    rules = {
        f"!({running.format('object')}) || ({running.format('oldObject')} && {_queued('oldObject')})": remedy
    }
    owner = "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'JobSet')"
    # The pods of a wrapped JobSet's Job are gated, so to forge this gains nothing.
    wrapped = f"({owner} && {cel.held(cel.templates(JOB)[0])})"
    only = [NOT_THE_CONTROLLER, _queued("object"), f"!{wrapped}"]
    return cel.validating(
        "queued-jobs-start-suspended", [JOB], rules, selector=cel.selecting(QUEUE_LABEL), only=only
    )


def _queue_labels(served: Collection[Resource], mutating: bool) -> list[Manifest]:
    """Whoever gives an object a queue label expects it to wait."""
    pod, serving = cel.at("object", ()), (DEPLOYMENT, STATEFUL_SET, LEADER_WORKER_SET)
    of_pods = POD in served
    passes = f"(oldObject != null && {_queued('oldObject')}) || {cel.held(pod)}"
    remedy = (
        f"the label {QUEUE_LABEL} does not queue this kind by itself: put it in an AppWrapper, and label that"
    )
    rules = {f"{passes} || !({cel.is_kind(JOB_SET)})" if of_pods else passes: remedy}
    if of_pods:
        needs = f"a pod with the label {QUEUE_LABEL} needs {_HOW_TO_QUEUE} from its start, and so no nodeName"
        rules[f"{passes} || !({cel.is_kind(POD)}) || {cel.gated(pod)}"] = needs
    for kind in serving if of_pods and not mutating else ():
        ready = (
            f"(!{each}.hasValue() || ({cel.gated(each)} && {_queued(each)}))" for each in cel.templates(kind)
        )
        needs = f"a {kind.kind} with the label {QUEUE_LABEL} needs it and {_HOW_TO_QUEUE} in its template"
        rules[f"{passes} || !({cel.is_kind(kind)}) || ({' && '.join(ready)})"] = needs
    kinds = [POD, *serving] if JOB_SET in served else [POD, *serving, JOB_SET]
    only = [NOT_THE_CONTROLLER, _queued("object")]
    return cel.validating(
        "queue-label-needs-a-wrapper", kinds, rules, selector=cel.selecting(QUEUE_LABEL), only=only
    )


def _unqueued_devices(always: bool) -> list[Manifest]:
    pod, exempt = cel.at("object", ()), cel.owned_by("owner.kind == 'DaemonSet'")
    remedy = f"give it {_HOW_TO_QUEUE} and no nodeName, or a Job `suspend: true` and the label {QUEUE_LABEL}"
    reclaiming = f"GPUs that this namespace took without queueing are being reclaimed; for this pod, {remedy}"
    rules = {f"!{cel.annotation('params', CLOSED_UNTIL)}.hasValue()": reclaiming}
    if always:
        rules = {"false": f"a pod with a GPU must wait in this namespace's queue: {remedy}"}
    only = [
        NOT_THE_CONTROLLER,
        cel.NOT_A_SYSTEM_NAMESPACE,
        f"!{cel.gated(pod)}",
        cel.holds_devices(pod),
        f"!{exempt}",
    ]
    return cel.validating(
        "gpus-wait-in-a-queue",
        [POD],
        rules,
        selector=cel.selecting(JOB_LABEL, False),
        only=only,
        with_default_queue=True,
    )


def _grants_on_pods() -> list[Manifest]:
    new, old = cel.at("object", ()), cel.at("oldObject", ())
    slot, had = (cel.annotation(each, SLOT_ANNOTATION) for each in (new, old))
    same_job = f"oldObject == null || {cel.label(new, JOB_LABEL)} == {cel.label(old, JOB_LABEL)}"
    needs_room = f"({cel.label(new, POD_SET_LABEL)}.hasValue() || {cel.holds_devices(new)})"
    born_gated = f"oldObject != null || !{needs_room} || {cel.gated(new)}"
    same_slot = f"oldObject == null ? !{slot}.hasValue() : {slot} == {had}"
    rules = {
        born_gated: f"a pod with the label {JOB_LABEL} needs the gate {GATE} in its template",
        same_slot: f"only Gangline writes the annotation {SLOT_ANNOTATION}",
        same_job: f"only Gangline writes the label {JOB_LABEL}",
        f"oldObject == null || !{cel.gated(old)} || {cel.gated(new)}": f"only Gangline lifts the gate {GATE}",
        **user_rules([POD]),
    }
    return cel.validating(
        "only-gangline-grants-room",
        [POD],
        rules,
        selector=cel.selecting(JOB_LABEL),
        only=[NOT_THE_CONTROLLER],
    )


def _queued(of: str) -> str:
    return f"{cel.label(of, QUEUE_LABEL)}.hasValue()"
