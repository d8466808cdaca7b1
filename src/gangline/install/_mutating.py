"""Mutating admission policies, which make pods wait for their queue and say who asked, with no webhook.

Each mutation may be run twice, and then changes nothing more.
"""

from collections.abc import Iterable, Sequence

from gangline.install import _cel as cel
from gangline.install._users import FOR_ITS_OWNER, MAY_IMPERSONATE, user_places
from gangline.kinds.builtin.table import LEADER_WORKER_SET, TEMPLATE_PLACES, JobSpec
from gangline.lifecycle.kind import Kind
from gangline.lifecycle.pod_sets import GATE
from gangline.model.association import JOB_LABEL
from gangline.model.objects import Manifest
from gangline.model.resources import CRON_JOB, DEPLOYMENT, JOB, POD, STATEFUL_SET, Resource
from gangline.queues.api import DEFAULT_QUEUE, PRIORITY_LABEL, QUEUE_LABEL
from gangline.queues.policy import USER

VERSIONS = ("v1", "v1beta1")
_SERVING = (DEPLOYMENT, STATEFUL_SET, LEADER_WORKER_SET)
_QUEUED = (POD, JOB, *_SERVING)
_NEW = "oldObject == null"
_POD = cel.at("object", ())


def mutating_policies(version: str, kinds: Sequence[Kind]) -> list[Manifest]:
    served = {kind.resource for kind in kinds}
    queued = [each for each in _QUEUED if (each if each == JOB else POD) in served]
    ours = [kind.resource for kind in kinds if kind.definition]
    always, others = [*ours, CRON_JOB], [JOB, *_SERVING]
    # Kubernetes' own kinds get a user only if they queue. Otherwise one that is there is corrected and kept.
    stamps = [*_stamps(always), *_stamps(others, only_if_given=True)]
    policies = _policy(version, "say-who-asks", [*always, *others], stamps)
    if not queued:
        return policies
    pod_templates = {each: cel.templates(each) if each in TEMPLATE_PLACES else [_POD] for each in queued}
    asks = _any(
        f"({cel.is_kind(kind)} && {_any(map(cel.holds_devices, some))})"
        for kind, some in pod_templates.items()
    )
    # A wrapper's items, and all that they make, wait under the wrapper's grant.
    wrapped = _any(
        cel.held(each) for each in dict.fromkeys(each for some in pod_templates.values() for each in some)
    )
    mutations = [*_stamps(queued), *_queueing(queued)]
    by_default = [cel.NOT_A_SYSTEM_NAMESPACE, asks, f"!{cel.owned_by(_EXEMPT_OWNER)}", f"!{wrapped}"]
    return [
        *policies,
        *_policy(
            version, "queue-what-is-labelled", queued, mutations, cel.selecting(QUEUE_LABEL), [f"!{wrapped}"]
        ),
        *_policy(
            version,
            "queue-gpus-by-default",
            queued,
            mutations,
            cel.selecting(JOB_LABEL, False),
            by_default,
            with_default_queue=True,
        ),
    ]


_EXEMPT_OWNER = f"(owner.kind == 'DaemonSet' || (!({cel.is_kind(POD)}) && owner.kind != 'CronJob'))"
"""Another controller's Job or Deployment would be changed back, so only its pods are gated."""


def _queueing(resources: Sequence[Resource]) -> Iterable[str]:
    queue = f"{cel.label('object', QUEUE_LABEL)}.orValue('{DEFAULT_QUEUE}')"
    gate = f"{{'name': '{GATE}'}}"
    # Kubernetes allows no gate on a pod that names its node. Such a pod is charged.
    ungated = f"{cel.is_kind(POD)} && {_NEW} && !{_names_its_node(_POD)} && !{cel.gated(_POD)}"
    first, another = _add("/spec/schedulingGates", f"[{gate}]"), _add("/spec/schedulingGates/-", gate)
    yield _when(ungated, f"has(object.spec.schedulingGates) ? {another} : {first}")
    runs_here = f"object.spec.?managedBy.orValue('{JobSpec().managed_by}') == '{JobSpec().managed_by}'"
    new_job = f"{cel.is_kind(JOB)} && {_NEW} && {runs_here} && !{_names_its_node(cel.templates(JOB)[0])}"
    yield _when(new_job, f"{_add('/spec/suspend', 'true')} + {_set((), 'labels', QUEUE_LABEL, queue)}")
    for resource in (each for each in _SERVING if each in resources):
        for place in TEMPLATE_PLACES[resource]:
            # The StatefulSets of a LeaderWorkerSet get their labels from its templates.
            there = f"{cel.is_kind(resource)} && {cel.at('object', place)}.hasValue() && !{cel.owned_by()}"
            there += f" && !{_names_its_node(cel.at('object', place))}"
            own = f"{cel.label('object', QUEUE_LABEL)}.or({cel.label(cel.at('object', place), QUEUE_LABEL)})"
            yield _when(there, _set(place, "labels", QUEUE_LABEL, f"{own}.orValue('{DEFAULT_QUEUE}')"))
            priority = cel.label("object", PRIORITY_LABEL)
            yield _when(
                f"{there} && {priority}.hasValue()",
                _set(place, "labels", PRIORITY_LABEL, f"{priority}.value()"),
            )


def _stamps(resources: Sequence[Resource], only_if_given: bool = False) -> Iterable[str]:
    """The patches that write who asks into a new object, and put that back if an update drops it."""
    for place in dict.fromkeys(place for each in resources for place in user_places(each)):
        kinds = _any(cel.is_kind(each) for each in resources if place in user_places(each))
        there = f"{kinds} && {cel.at('object', place)}.hasValue()"
        given, before = (cel.annotation(cel.at(root, place), USER) for root in ("object", "oldObject"))
        # What is restored from a backup keeps its user.
        mine = f"{_NEW} && !{FOR_ITS_OWNER} && !({given}.hasValue() && {MAY_IMPERSONATE})"
        mine += f" && {given}.hasValue()" * only_if_given
        yield _when(f"{there} && {mine}", _set(place, "annotations", USER, "request.userInfo.username"))
        dropped = f"oldObject != null && {before}.hasValue() && !{given}.hasValue()"
        yield _when(f"{there} && {dropped}", _set(place, "annotations", USER, f"{before}.value()"))


def _set(place: Sequence[str], part: str, key: str, value: str) -> str:
    """The patch that sets one label or annotation of the object, or of a template in it."""
    makes = (
        f"({cel.at('object', steps)}.hasValue() ? [] : {_add('/' + '/'.join(steps), '{}')})"
        for steps in ((*place, "metadata"), (*place, "metadata", part))
    )
    return " + ".join((*makes, _add("/".join(("", *place, "metadata", part, key.replace("/", "~1"))), value)))


def _names_its_node(pod: str) -> str:
    return f"{pod}.?spec.?nodeName.hasValue()"


def _add(path: str, value: str) -> str:
    return f"[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]"


def _when(condition: str, patch: str) -> str:
    return f"{condition} ? ({patch}) : []"


def _any(conditions: Iterable[str]) -> str:
    return f"({' || '.join(conditions)})"


def _policy(
    version: str,
    name: str,
    resources: Sequence[Resource],
    patches: Iterable[str],
    selector: Manifest = {},
    only: Sequence[str] = (),
    with_default_queue: bool = False,
) -> list[Manifest]:
    spec = {
        **cel.matching(resources, selector, [cel.NOT_THE_CONTROLLER, *only], {}, with_default_queue),
        "reinvocationPolicy": "IfNeeded",  # A webhook may add a GPU, or a label.
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": each}} for each in patches],
    }
    return cel.with_binding("MutatingAdmissionPolicy", version, name, spec)
