"""Which of the kinds a cluster can be served."""

import logging
from collections.abc import Iterable, Sequence
from itertools import product
from typing import TypeVar

from gangline.controller._caches import discover
from gangline.kube import Api, ApiError
from gangline.kube.reviews import is_allowed
from gangline.lifecycle.kind import Kind
from gangline.model.errors import GanglineError
from gangline.model.objects import Object
from gangline.model.resources import DEPLOYMENT, Resource
from gangline.model.rivals import Deployment
from gangline.queues.api import WORKLOAD
from gangline.queues.podgroups import backend_for

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Kind)


async def servable(api: Api, kinds: Sequence[K]) -> dict[Resource, K]:
    """The kinds whose CRDs are installed, each in the first of its versions that is."""
    present = await discover(api, [WORKLOAD, *(kind.resource for kind in kinds)])
    if WORKLOAD not in present:
        remedy = "Install the CRDs with `gangline manifests --crds | kubectl apply -f -`."
        raise GanglineError(f"The cluster does not serve {WORKLOAD} in {WORKLOAD.version}. {remedy}")
    chosen: dict[str, K] = {}
    for kind in kinds:
        if kind.resource in present:
            chosen.setdefault(str(kind.resource), kind)
    return _together(list(chosen.values()))


def _together(kinds: Sequence[K]) -> dict[Resource, K]:
    """Without those that need one which is not among them."""
    served = [kind.resource for kind in kinds]
    if len(able := [kind for kind in kinds if kind.needs in (None, *served)]) < len(kinds):
        return _together(able)
    return {kind.resource: kind.among(served) for kind in kinds}


async def unrivalled(api: Api, kinds: dict[Resource, K]) -> dict[Resource, K]:
    """Without those that are left to another operator which runs, so that an upgrade takes nothing over."""
    if not any(kind.left_to for kind in kinds.values()):
        return kinds
    deployments = await api.items(DEPLOYMENT, Deployment)
    left: dict[str, str] = {}
    for kind, each in product(kinds.values(), deployments):
        if kind.left_to and kind.left_to == each.rival and await _could_serve(api, each, kind.resource):
            left[kind.left_to] = f"{each.metadata.namespace}/{each.metadata.name}"
    remedy = "Stop that and restart this controller, or name the kind in --kinds"
    for kind in (each for each in kinds.values() if each.left_to in left):
        where = left[kind.left_to]
        log.warning("Leaving %s to %s, which runs as %s. %s", kind.resource.kind, kind.left_to, where, remedy)
    served = _together([kind for kind in kinds.values() if kind.left_to not in left])
    for kind in (each for each in kinds.values() if each.resource not in served and each.left_to not in left):
        log.warning("Not serving %s, since it needs %s", kind.resource.kind, kind.needs)
    return served


async def _could_serve(api: Api, rival: Deployment, resource: Resource) -> bool:
    """Any tenant can give a Deployment an operator's name, but not the right to write a job's status."""
    own = rival.metadata.namespace
    groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{own}"]

    async def may_write(namespace: str) -> bool:
        status = f"{resource.plural}/status"
        verbs = ("update", "patch")
        return any(
            [await is_allowed(api, e, resource.group, status, namespace, rival.user, groups) for e in verbs]
        )

    try:
        if await may_write(own):
            return True
        # An operator may be confined to the namespaces that it watches.
        others = {each.metadata.namespace for each in await api.items(resource, Object)} - {own}
        return any([await may_write(each) for each in sorted(others)])
    except ApiError as error:
        if error.code != 403:
            raise
        return True  # The controller's role is an older one, and two controllers are worse than none.


async def pod_groups(api: Api, gang_scheduler: str) -> list[Resource]:
    """The type of PodGroup that this scheduler reads, if there is such a scheduler."""
    if not gang_scheduler:
        return []
    backend = backend_for(gang_scheduler)
    if backend.needs_crd and not await discover(api, [backend.resource]):
        crd = f"the CRD {backend.resource} ({backend.resource.version})"
        raise GanglineError(f"The gang scheduler {gang_scheduler} needs {crd}, which is not installed.")
    return [backend.resource]


def shares_grant(job: Object, served: Iterable[Kind]) -> bool:
    """Whether its owner is to run it, under the owner's grant. An owner that did not make it never will."""
    owner = job.metadata.controller
    return owner is not None and any(each.resource.names(owner) and each.shares_grant(job) for each in served)
