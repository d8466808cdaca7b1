"""The namespaces, queues, policies and role bindings that a teams file stands for."""

from collections.abc import Iterator, Mapping

import msgspec

from gangline.install._teams_file import Team, Teams, times_of
from gangline.model.objects import Manifest, without_nulls
from gangline.model.quantities import CPU, MEMORY
from gangline.model.resources import NAMESPACE, ROLE_BINDING, Resource
from gangline.queues import api
from gangline.queues.policy import QUEUE_POLICY

_COHORT = "teams"
_ANY_NODE = "any.node"
"""The flavor of all but GPUs. No pool's name has a dot."""
UNLIMITED = {CPU: "1000000", MEMORY: "10Pi", "ephemeral-storage": "100Pi"}


def team_objects(given: Teams) -> list[Manifest]:
    flavors = [
        _object(api.FLAVOR, name, spec={"nodeLabels": pool.node_labels}) for name, pool in given.pools.items()
    ]
    classes = [_object(api.WORKLOAD_PRIORITY, name, value=value) for name, value in given.priorities.items()]
    teams = (each for name, team in given.teams.items() for each in _of_team(name, team, given))
    objects: list[Manifest] = without_nulls([_object(api.FLAVOR, _ANY_NODE), *flavors, *classes, *teams])
    return objects


def _of_team(name: str, team: Team, given: Teams) -> Iterator[Manifest]:
    yield _object(NAMESPACE, name)
    queue = {
        "cohortName": _COHORT,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"},
        "resourceGroups": [*_gpu_groups(team, given), _other_group(team.resources)],
    }
    yield _object(api.CLUSTER_QUEUE, name, spec=queue)
    most = team.per_user.gpus
    policy = {
        "fairBetweenUsers": team.fair_between_users,
        "perUser": {
            "maxResources": None if most is None else {pool.resource: most for pool in given.pools.values()},
            "maxWaiting": team.per_user.waiting,
        },
        "allowedPriorityClasses": team.priorities,
        "protectedPriorityClasses": team.protected or None,
        **times_of(msgspec.to_builtins(team)),
    }
    yield _object(QUEUE_POLICY, name, spec=policy)
    yield _object(api.LOCAL_QUEUE, api.DEFAULT_QUEUE, name, spec={"clusterQueue": name})
    members = [*(("User", each) for each in team.users), *(("Group", each) for each in team.groups)]
    # Also with no member, so that applying it again takes the rights from the last one.
    yield _object(
        ROLE_BINDING,
        "gangline-team",
        name,
        roleRef={"apiGroup": ROLE_BINDING.group, "kind": "ClusterRole", "name": "edit"},
        subjects=[{"apiGroup": ROLE_BINDING.group, "kind": kind, "name": each} for kind, each in members],
    )


def _gpu_groups(team: Team, given: Teams) -> Iterator[Manifest]:
    """A team may borrow from every pool, and tries first those of which it has some."""
    pools = sorted(given.pools, key=lambda name: (not team.gpus.get(name), given.pools[name].order, name))
    for resource in sorted({pool.resource for pool in given.pools.values()}):
        flavors = [
            {
                "name": name,
                "resources": [
                    {"name": resource, "nominalQuota": team.gpus.get(name, 0), "borrowingLimit": team.borrow}
                ],
            }
            for name in pools
            if given.pools[name].resource == resource
        ]
        yield {"coveredResources": [resource], "flavors": flavors}


def _other_group(limits: Mapping[str, str]) -> Manifest:
    """What is limited may not be borrowed, since other teams have it without limit."""
    quotas = [
        {"name": name, "nominalQuota": quota, "borrowingLimit": 0}
        for name, quota in sorted({**UNLIMITED, **limits}.items())
    ]
    flavor = {"name": _ANY_NODE, "resources": quotas}
    return {"coveredResources": [each["name"] for each in quotas], "flavors": [flavor]}


def _object(resource: Resource, name: str, namespace: str | None = None, **parts: object) -> Manifest:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **parts}
