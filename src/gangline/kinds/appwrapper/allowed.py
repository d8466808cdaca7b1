"""The kinds that may be wrapped. The admission policy and the controller's role are made from this list."""

import re
from collections.abc import Iterable

from gangline.kinds.builtin.table import TABLE
from gangline.kinds.mpi.api import MPI_JOB
from gangline.kinds.ray.api import RAY_CLUSTER, RAY_JOB
from gangline.kinds.trainer.api import TRAIN_JOB
from gangline.kinds.training import TRAINING_JOBS
from gangline.model import resources
from gangline.model.errors import GanglineError
from gangline.model.resources import Resource
from gangline.queues.api import WORKLOAD
from gangline.queues.podgroups import PLUGINS_GROUP, VOLCANO_GROUP

MOST_KINDS = 30
"""The policy asks the authorizer once for each kind in a wrapper, and CEL's limit on cost allows it 28.
Two more may be allowed, since no wrapper needs every kind."""

WRAPPABLE: tuple[Resource, ...] = (
    *TABLE,
    RAY_CLUSTER,
    RAY_JOB,
    *(kind.resource for kind in TRAINING_JOBS),
    TRAIN_JOB,
    MPI_JOB,
    resources.SERVICE,
    resources.CONFIG_MAP,
    resources.VOLUME_CLAIM,
    resources.INGRESS,
    Resource("route.openshift.io", "v1", "Route", "routes"),
    PLUGINS_GROUP,
    VOLCANO_GROUP,
)

_FORM = re.compile(r"(?:([a-z0-9.-]+)/)?(v[a-z0-9]+)/([A-Z][A-Za-z0-9]*)(?:/([a-z][a-z0-9]*))?")


def wrappable(allow: Iterable[str] = (), forbid: Iterable[str] = ()) -> tuple[Resource, ...]:
    """The default list, with kinds added as APIVERSION/KIND[/PLURAL] and removed by name."""
    kinds = {(each.group, each.kind): each for each in (*WRAPPABLE, *map(_parsed, allow))}
    for name in forbid:
        if not (keys := [key for key in kinds if key[1].lower() == name.lower()]):
            raise GanglineError(f"{name} is not among the kinds that may be wrapped.")
        for key in keys:
            del kinds[key]
    if len(kinds) > MOST_KINDS:
        raise GanglineError(f"At most {MOST_KINDS} kinds may be wrapped; forbid some that you do not use.")
    return tuple(kinds.values())


def _parsed(text: str) -> Resource:
    if not (parts := _FORM.fullmatch(text.strip())):
        raise GanglineError(f"{text!r} is not APIVERSION/KIND[/PLURAL], as in example.com/v1/Widget/widgets.")
    group, version, kind, plural = parts.groups("")
    if group in (resources.ROLE.group, WORKLOAD.group) or kind == "AppWrapper":
        raise GanglineError(f"{kind} can never be wrapped: it would give its author more rights or room.")
    return Resource(group, version, kind, plural or _plural(kind.lower()))


def _plural(noun: str) -> str:
    if re.search(r"[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("s", "x", "ch", "sh")) else f"{noun}s"
