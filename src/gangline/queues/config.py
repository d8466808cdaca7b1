"""An administrator's queue objects, read into the scheduler's terms. One that is wrong stops only itself."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from gangline.model.errors import INVALID, Invalid, under
from gangline.model.objects import Object
from gangline.model.quantities import CPU, Quantity, amount, amounts
from gangline.model.selectors import Taint
from gangline.queues import api
from gangline.queues.checks import fault_of
from gangline.queues.policy import QUEUE_POLICY, PolicySpec, time_rules
from gangline.queues.quota_trees import Tree
from gangline.queues.reservations import RESERVATION, wish_of
from gangline.scheduling import (
    Cohort,
    Flavor,
    Policy,
    Queue,
    Queues,
    Quota,
    ResourceGroup,
    TimeRules,
    UserRules,
)

_USUAL_HALF_LIFE = 7 * 86400
"""Kueue has this in its own configuration. Slurm's default is taken."""


def read_queues(
    cluster_queues: Iterable[Object],
    cohorts: Iterable[Object],
    flavors: Iterable[Object],
    topologies: Iterable[Object],
    policies: Iterable[Object] = (),
    *,
    checks: Iterable[Object] | None = None,
    tree: Tree | None = None,
) -> Queues:
    """Without `checks`, as in a simulation, every check is taken to pass at once."""
    levels = {
        each.metadata.name: tuple(level.node_label for level in each.spec(api.TopologySpec).levels)
        for each in topologies
        if each.spec(dict)
    }
    specs = {each.metadata.name: each.spec(api.FlavorSpec) for each in flavors}
    known = {
        name: Flavor(
            spec.node_labels,
            tuple(Taint(each.key, each.effect, each.value) for each in spec.node_taints),
            spec.tolerations,
            levels.get(spec.topology_name, ()),
        )
        for name, spec in specs.items()
    }
    lacking = {
        name: spec.topology_name for name, spec in specs.items() if spec.topology_name not in ("", *levels)
    }
    by_name = {each.metadata.name: each for each in policies}
    known_checks = None if checks is None else {each.metadata.name: each for each in checks}
    # A ClusterQueue or a Cohort takes the place of a tree's node of the same name.
    members = list(tree.members()) if tree else []
    queues = {each.name: each for each in members if isinstance(each, Queue)}
    queues |= {each.metadata.name: _queue(each, lacking, known_checks) for each in cluster_queues}
    parents = {each.name: each for each in members if not isinstance(each, Queue)}
    parents |= {each.metadata.name: _cohort(each) for each in cohorts}
    return Queues(
        tuple(_with_policy(each, by_name.get(name)) for name, each in queues.items()),
        tuple(parents.values()),
        {tree.flavor: Flavor(), **known} if tree else known,
    )


def check_queue_object(kind: str, stored: Object) -> None:
    """Raise `Invalid` for quotas that the API server would store, and that would stop the queue."""
    views: dict[str, type[api.ClusterQueueSpec | api.CohortSpec]] = {
        api.CLUSTER_QUEUE.kind: api.ClusterQueueSpec,
        api.COHORT.kind: api.CohortSpec,
    }
    if kind in views:
        spec = stored.spec(views[kind])
        _groups(spec.resource_groups)
        _weight(spec.fair_sharing)
    elif kind == QUEUE_POLICY.kind:
        _user_rules(stored.spec(PolicySpec))
        time_rules(stored.spec(PolicySpec))
    elif kind == RESERVATION.kind:
        wish_of(stored)


def _with_policy(queue: Queue, policy: Object | None) -> Queue:
    if not policy:
        return queue
    try:
        users, times = _user_rules(spec := policy.spec(PolicySpec)), time_rules(spec)
    except Invalid as error:
        return replace(queue, fault=(INVALID, f"QueuePolicy {queue.name}: {error}."))
    users = replace(users, fair_between_namespaces=bool(queue.users))
    times = replace(times, usage_half_life=times.usage_half_life or queue.times.usage_half_life)
    return replace(queue, users=None if users == UserRules() else users, times=times)


def _user_rules(spec: PolicySpec) -> UserRules:
    with under("spec.perUser.maxResources"):
        return UserRules(
            spec.fair_between_users, amounts(spec.per_user.max_resources), spec.per_user.max_waiting
        )


def _cohort(cohort: Object) -> Cohort:
    name = cohort.metadata.name
    try:
        spec = cohort.spec(api.CohortSpec)
        return Cohort(name, _groups(spec.resource_groups), spec.parent_name, _weight(spec.fair_sharing))
    except Invalid as error:
        return Cohort(name, fault=(INVALID, f"Cohort {name}: {error}."))


def _queue(queue: Object, lacking_topology: Mapping[str, str], checks: Mapping[str, Object] | None) -> Queue:
    name = queue.metadata.name
    try:
        spec = queue.spec(api.ClusterQueueSpec)
        groups, weight = _groups(spec.resource_groups), _weight(spec.fair_sharing)
    except Invalid as error:
        return Queue(name, fault=(INVALID, f"ClusterQueue {name}: {error}."))
    flavors = {flavor for group in groups for flavor in group.flavors}
    fault = None if checks is None else fault_of(name, flavors, spec.checks, checks)
    for flavor in sorted(flavors & lacking_topology.keys()):
        message = f"ResourceFlavor {flavor} names Topology {lacking_topology[flavor]}, which does not exist."
        fault = "TopologyNotFound", message
    preemption, fungibility = spec.preemption, spec.flavor_fungibility
    preempt_first = fungibility.preference == "PreemptionOverBorrowing"
    scope = spec.admission_scope
    by_usage = scope is not None and scope.admission_mode == "UsageBasedAdmissionFairSharing"
    return Queue(
        name,
        groups,
        spec.cohort_name or spec.cohort,
        weight,
        fault,
        namespaces=spec.namespace_selector.requirements if spec.namespace_selector else None,
        strict=spec.queueing_strategy == "StrictFIFO",
        stopped=spec.stop_policy != "None",
        within_queue=Policy(preemption.within_cluster_queue),
        reclaim=Policy(preemption.reclaim_within_cohort),
        while_borrowing=Policy(preemption.borrow_within_cohort.policy),
        while_borrowing_up_to=preemption.borrow_within_cohort.max_priority_threshold,
        borrow_last=fungibility.when_can_borrow == "TryNextFlavor",
        preempt_early=fungibility.when_can_preempt != "TryNextFlavor",
        preempt_before_borrowing=preempt_first,
        users=UserRules(fair_between_namespaces=True) if by_usage else None,
        times=TimeRules(usage_half_life=_USUAL_HALF_LIFE if by_usage else None),
        checks=() if checks is None else spec.checks,
    )


def ignored_fields(spec: api.ClusterQueueSpec) -> list[str]:
    """What a queue asks for that Gangline does not do, although the queue works."""
    moves = "spec.concurrentAdmissionPolicy: a running job never moves to a better flavor"
    return [moves] * (spec.concurrent_admission_policy is not None)


def _weight(sharing: api.FairSharing | None) -> float | None:
    try:
        return amount(CPU, sharing.weight) / 1000 if sharing else None
    except Invalid as error:
        raise Invalid("spec.fairSharing.weight", error.problem) from None


def _groups(groups: Iterable[api.ResourceGroup]) -> tuple[ResourceGroup, ...]:
    checked = []
    seen: set[tuple[str, str]] = set()
    for index, group in enumerate(groups):
        path = f"spec.resourceGroups[{index}]"
        names = [("resource", each) for each in group.covered_resources]
        names += (("flavor", each.name) for each in group.flavors)
        for what, name in names:
            if (what, name) in seen:
                raise Invalid(path, f"the {what} {name} is listed twice")
            seen.add((what, name))
        flavors = {}
        for position, flavor in enumerate(group.flavors):
            with under(f"{path}.flavors[{position}].resources"):
                if sorted(each.name for each in flavor.resources) != sorted(group.covered_resources):
                    raise Invalid(
                        "", f"must list exactly the coveredResources, {', '.join(group.covered_resources)}"
                    )
                flavors[flavor.name] = {each.name: _quota(each) for each in flavor.resources}
        checked.append(ResourceGroup(group.covered_resources, flavors))
    return tuple(checked)


def _quota(quota: api.ResourceQuota) -> Quota:
    def limit(given: Quantity | None) -> int | None:
        return None if given is None else amount(quota.name, given)

    return Quota(
        amount(quota.name, quota.nominal_quota), limit(quota.borrowing_limit), limit(quota.lending_limit)
    )
