"""Who submitted a job. Only the API server knows, so a policy vouches for the annotation that says it."""

from collections.abc import Iterable

from gangline.install import _cel as cel
from gangline.kinds.builtin.table import TEMPLATE_PLACES
from gangline.lifecycle.kind import Kind
from gangline.model.association import JOB_LABEL
from gangline.model.objects import Manifest
from gangline.model.resources import POD, Resource
from gangline.queues.policy import USER

_ACCOUNT = "request.userInfo.username.startsWith('system:serviceaccount:'"
FOR_ITS_OWNER = (
    f"({cel.owned_by()} && (request.userInfo.username == 'system:kube-controller-manager'"
    f" || 'system:masters' in request.userInfo.groups"
    f" || ({_ACCOUNT}) && !{_ACCOUNT} + request.namespace + ':'))))"
)
"""Whether a controller from outside the namespace makes the object, which then has its owner's user."""
MAY_IMPERSONATE = "authorizer.group('').resource('users').check('impersonate').allowed()"


def user_places(resource: Resource) -> list[tuple[str, ...]]:
    """The object itself, and the templates of what it makes that are jobs of their own."""
    return [(), *TEMPLATE_PLACES.get(resource, ())]


def honest_users(kinds: Iterable[Kind]) -> list[Manifest]:
    resources = dict.fromkeys((*(kind.resource for kind in kinds), *TEMPLATE_PLACES))
    resources.pop(POD, None)
    only = [cel.NOT_THE_CONTROLLER]
    return [
        *cel.validating("user-is-who-asks", resources, user_rules(resources), only=only),
        # The policy on Gangline's own pods has the same rules.
        *cel.validating(
            "pods-user-is-who-asks",
            [POD],
            user_rules([POD]),
            selector=cel.selecting(JOB_LABEL, False),
            only=only,
        ),
    ]


def user_rules(resources: Iterable[Resource]) -> dict[str, str]:
    places = dict.fromkeys(place for each in resources for place in user_places(each))
    new, old = (
        [cel.annotation(cel.at(root, place), USER) for place in places] for root in ("object", "oldObject")
    )
    mine = "request.userInfo.username"
    true = " && ".join(f"{each}.orValue({mine}) == {mine}" for each in new)
    # `kubectl replace` drops it. A job's record keeps its first user all the same.
    kept = (
        f"(!{now}.hasValue() || {now}.value() == {then}.orValue({mine}))"
        for now, then in zip(new, old, strict=True)
    )
    same = " && ".join(kept)
    trusted = f"{FOR_ITS_OWNER} || {MAY_IMPERSONATE}"
    return {
        f"oldObject != null || ({true}) || {trusted}": cel.Expression(
            f"'the annotation {USER} must be left out, or be your own name, ' + {mine}"
        ),
        f"oldObject == null || ({same}) || {trusted}": f"the annotation {USER} cannot be changed",
    }
