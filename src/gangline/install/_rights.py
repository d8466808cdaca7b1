"""The controller's role, with only the verbs that it uses, and the roles of those who use it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gangline.health.api import NODE_HEALTH
from gangline.history.api import JOB_RECORD, USAGE
from gangline.install._deployment import ACCOUNT, LABELS, NAMESPACE
from gangline.kinds import CONTEXT
from gangline.kinds.builtin.table import LEADER_WORKER_SET
from gangline.kinds.pods.api import POD_GANG
from gangline.kinds.ray.api import RAY_CLUSTER
from gangline.kinds.trainer.api import CLUSTER_RUNTIME
from gangline.kinds.trainer.stock import stock_runtimes
from gangline.lifecycle.kind import JobKind, Kind
from gangline.model.objects import Manifest
from gangline.model.resources import (
    ACCESS_REVIEW,
    CONFIG_MAP,
    DEPLOYMENT,
    EVENT,
    LEASE,
    NETWORK_POLICY,
    NODE,
    POD,
    POD_TEMPLATE,
    SECRET,
    STATEFUL_SET,
    Resource,
)
from gangline.queues import api as kueue
from gangline.queues.checks import ADMISSION_CHECK
from gangline.queues.forecasts import FORECAST
from gangline.queues.multikueue import LOOKUP, WORKER, WORKER_LIST
from gangline.queues.podgroups import PLUGINS_GROUP, VOLCANO_GROUP
from gangline.queues.provisioning import REQUEST, REQUEST_CONFIG
from gangline.queues.quota_trees import QUOTA_SUBTREE
from gangline.queues.reservations import RESERVATION

_RBAC = "rbac.authorization.k8s.io"
_READ = "get list watch"
_EDIT = f"{_READ} create update patch delete deletecollection"
_QUEUE_OBJECTS = [each.resource for each in kueue.DEFINITIONS]

_CONTROLLER = {"kind": "ServiceAccount", "name": ACCOUNT, "namespace": NAMESPACE}

_Permissions = Iterable[tuple[Resource, str, str]]
"""A resource, a subresource, and verbs."""


def rights(kinds: Sequence[Kind]) -> list[Manifest]:
    ours = [kind.resource for kind in kinds if kind.definition]
    in_namespace = [*ours, kueue.LOCAL_QUEUE, kueue.WORKLOAD]
    viewing = [
        (each, part, verbs) for each in in_namespace for part, verbs in (("", _READ), ("status", "get"))
    ]
    viewing += ((each, "", _READ) for each in (JOB_RECORD, USAGE, FORECAST))
    companions = [each.resource for kind in kinds for each in kind.companions]
    viewing += ((each, "", _READ) for each in companions if each.namespaced)
    scalable = (kind.resource for kind in kinds if kind.definition and kind.definition.scale)
    editing = [
        *((each, "", _EDIT) for each in ours),
        *((each, "", _EDIT) for each in companions if each.namespaced),
        *((each, "scale", "get update patch") for each in scalable),
        (FORECAST, "", "create delete"),
        (LOOKUP, "", "get create delete"),
    ]
    return [
        _role("gangline-controller", _controlling(kinds)),
        _binding("gangline-controller"),
        *_leader_election(),
        _role("gangline-outside", [(POD, "proxy", "get create update")]),
        _role("gangline-viewer", viewing, "view"),
        _role("gangline-user", [*viewing, *editing], "edit", "admin"),
        _role("gangline-administrator", [*viewing, *editing, *_administering(kinds)]),
        _role("gangline-dashboard", _showing(kinds)),
    ]


def runs_outside() -> Manifest:
    """For a controller that reaches pods through the API server."""
    return _binding("gangline-outside")


def runtimes() -> list[Manifest]:
    """With everyone's right to read them, which Kubeflow's SDK needs and no namespace's role can give."""
    everyone = {"apiGroup": _RBAC, "kind": "Group", "name": "system:authenticated"}
    role = "gangline-runtime-reader"
    return [*stock_runtimes(), _role(role, [(CLUSTER_RUNTIME, "", _READ)]), _binding(role, everyone)]


def for_a_manager(kinds: Sequence[Kind], wrappable: Sequence[Resource]) -> list[Manifest]:
    """On a worker. It reads no Secret, and can enter no pod."""
    name, sent = "gangline-manager", [each.resource for each in kinds if isinstance(each, JobKind)]
    permissions = [
        *(
            (each, "", "list watch create patch delete")
            for each in sent
            if each not in (POD_GANG, STATEFUL_SET)
        ),
        *((each, "", "list watch") for each in (*sent, kueue.WORKLOAD, FORECAST, NODE, POD)),
        (POD, "log", "get"),
        (CONFIG_MAP, "", "create patch"),
        # The policies let only those who may create these ask for them in a job.
        *((each, "", "create") for each in wrappable if any(kind.kind == "AppWrapper" for kind in sent)),
        *[(NETWORK_POLICY, "", "create")] * (RAY_CLUSTER in sent),
    ]
    metadata = {"name": name, "namespace": NAMESPACE, "labels": LABELS}
    token = {**metadata, "annotations": {"kubernetes.io/service-account.name": name}}
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": token,
            "type": "kubernetes.io/service-account-token",
        },
        _role(name, permissions),
        _binding(name, {**_CONTROLLER, "name": name}),
    ]


def _binding(role: str, subject: Manifest = _CONTROLLER) -> Manifest:
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": role, "labels": LABELS},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }


def _controlling(kinds: Sequence[Kind]) -> _Permissions:
    yield from ((each, "", "list watch") for each in CONTEXT)
    yield from (
        (each, "status", "patch")
        for each in (
            kueue.CLUSTER_QUEUE,
            kueue.LOCAL_QUEUE,
            kueue.COHORT,
            kueue.WORKLOAD,
            RESERVATION,
            FORECAST,
            ADMISSION_CHECK,
            QUOTA_SUBTREE,
            WORKER,
            LOOKUP,
        )
    )
    yield from ((each, "", "list watch") for each in (REQUEST_CONFIG, WORKER, WORKER_LIST, LOOKUP))
    yield from ((each, "", f"{_READ} create delete") for each in (REQUEST, POD_TEMPLATE))
    yield QUOTA_SUBTREE, "", "patch"  # On MCAD's own CRD, the status is no subresource.
    yield WORKER, "", "patch"
    yield LOOKUP, "", "delete"
    yield CONFIG_MAP, "", "get"  # To send a job's files along with it.
    yield kueue.WORKLOAD, "", "get create patch"
    yield kueue.LOCAL_QUEUE, "", "get patch"
    yield POD, "", "get create patch delete"
    yield POD, "log", "get"  # For the error of a container that has failed.
    yield POD, "status", "patch"  # To end a pod that has a finalizer, on a dead node.
    yield NODE_HEALTH, "", "get create"
    yield NODE_HEALTH, "status", "patch"
    yield JOB_RECORD, "", "get list create patch deletecollection"
    yield USAGE, "", "list watch create patch delete"
    yield FORECAST, "", "get list watch create delete"
    yield EVENT, "", "create list watch"
    yield SECRET, "", "get"
    yield DEPLOYMENT, "", "list"  # To see whether another operator runs.
    yield ACCESS_REVIEW, "", "create"  # And whether it is one, or only has its name.
    yield from ((each, "", f"{_READ} create patch delete") for each in (PLUGINS_GROUP, VOLCANO_GROUP))
    for kind in kinds:
        yield kind.resource, "", f"{_READ} patch delete"
        yield kind.resource, "status", "patch"
        yield kind.resource, "finalizers", "update"  # Some clusters ask this for `blockOwnerDeletion`.
        yield from ((each, "", f"{_READ} create patch delete") for each in kind.watches)
        yield from ((each, "", "get create") for each in kind.makes)
        yield from ((each, "", "list watch") for each in kind.reads)


def _leader_election() -> list[Manifest]:
    lease = {"apiGroups": [LEASE.group], "resources": [LEASE.plural]}
    rules = [
        {**lease, "verbs": ["create"]},
        {**lease, "resourceNames": [ACCOUNT], "verbs": ["get", "update"]},
    ]
    common = {
        "apiVersion": f"{_RBAC}/v1",
        "metadata": {"name": "gangline-leader", "namespace": NAMESPACE, "labels": LABELS},
    }
    reference = {"apiGroup": _RBAC, "kind": "Role", "name": "gangline-leader"}
    return [
        {**common, "kind": "Role", "rules": rules},
        {**common, "kind": "RoleBinding", "roleRef": reference, "subjects": [_CONTROLLER]},
    ]


def _administering(kinds: Sequence[Kind]) -> _Permissions:
    yield from ((each, "", _EDIT) for each in (*_QUEUE_OBJECTS, NODE_HEALTH))
    yield from ((each, "", _READ) for each in (*CONTEXT, *(each for kind in kinds for each in kind.reads)))
    yield from ((each.resource, "", _EDIT) for kind in kinds for each in kind.companions)
    yield LEASE, "", "get"  # To see that a controller is at work.
    # To cancel, suspend or move the jobs whose kinds are Kubernetes' own.
    yield from ((kind.resource, "", f"{_READ} patch delete") for kind in kinds)
    yield from ((each, "", "get delete") for each in (DEPLOYMENT, LEADER_WORKER_SET))


def _showing(kinds: Sequence[Kind]) -> _Permissions:
    """For a dashboard that serves everyone. It reads no Secret, and writes nothing that is stored."""
    of_kinds = (each for kind in kinds for each in (kind.resource, *kind.reads))
    yield from ((each, "", "list watch") for each in (*CONTEXT, *of_kinds, FORECAST, JOB_RECORD, USAGE))
    yield from ((POD, "log", "get"), (LEASE, "", "get"), (ACCESS_REVIEW, "", "create"))


def _role(name: str, permissions: _Permissions, *joins: str) -> Manifest:
    verbs: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for resource, part, some in permissions:
        verbs[resource.group, f"{resource.plural}/{part}".rstrip("/")].update(some.split())
    alike: defaultdict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for (group, plural), granted in sorted(verbs.items()):
        alike[group, tuple(sorted(granted))].append(plural)
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRole",
        "metadata": {
            "name": name,
            "labels": {**LABELS, **{f"{_RBAC}/aggregate-to-{each}": "true" for each in joins}},
        },
        "rules": [
            {"apiGroups": [group], "resources": plurals, "verbs": list(granted)}
            for (group, granted), plurals in alike.items()
        ],
    }
