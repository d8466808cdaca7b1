"""Which of the kinds a cluster can be served."""

import logging
from collections.abc import Iterable, Sequence
from typing import TypeVar

from gangline.controller._caches import discover
from gangline.kube import Api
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
    rivals = {each.rival: each.metadata for each in await api.items(DEPLOYMENT, Deployment) if each.rival}
    for kind in (kind for kind in kinds.values() if kind.left_to in rivals):
        where = f"{rivals[kind.left_to].namespace}/{rivals[kind.left_to].name}"
        remedy = "Stop that and restart this controller, or name the kind in --kinds"
        log.warning("Leaving %s to %s, which runs as %s. %s", kind.resource.kind, kind.left_to, where, remedy)
    served = _together([kind for kind in kinds.values() if kind.left_to not in rivals])
    for kind in (
        each for each in kinds.values() if each.resource not in served and each.left_to not in rivals
    ):
        log.warning("Not serving %s, since it needs %s", kind.resource.kind, kind.needs)
    return served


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
