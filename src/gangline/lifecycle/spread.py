"""A template's topology spread, in the scheduler's terms."""

from collections.abc import Sequence

from gangline.lifecycle.active_pods import pod_term
from gangline.model.pod_specs import SchedulingSpec, SpreadConstraint
from gangline.model.pods import PodAffinityTerm
from gangline.scheduling import Constraints, PodInfo, Spread

MOST_PODS = 512
"""They are placed one at a time, which for more would pass the time that one job may cost."""


def spread_of(
    spec: SchedulingSpec, pod_info: PodInfo, constraints: Constraints, pods: int
) -> tuple[tuple[Spread, ...], bool]:
    """The constraints that are modelled, and whether the pods can be pinned."""
    given = [each for each in spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule"]
    if given and (pods > MOST_PODS or pod_info.affinity or len(given) > 4):
        return (), False
    return tuple(_spread(each, pod_info, constraints) for each in given), _suits_a_pin(given)


def _spread(given: SpreadConstraint, pod_info: PodInfo, constraints: Constraints) -> Spread:
    term = PodAffinityTerm(given.topology_key, given.label_selector, match_label_keys=given.match_label_keys)
    return Spread(
        pod_term(term, pod_info.namespace, pod_info.labels),
        given.max_skew,
        given.min_domains,
        Constraints(constraints.selector, constraints.any_of)
        if given.node_affinity_policy == "Honor"
        else None,
        constraints.tolerations if given.node_taints_policy == "Honor" else None,
    )


def _suits_a_pin(given: Sequence[SpreadConstraint]) -> bool:
    """Under `Honor`, kube-scheduler sees only a pinned pod's own node, which is fewer than any `minDomains`.

    Under `Ignore` it checks each pod as it comes. One such constraint lets them through in some order, and
    two may not.
    """
    honoured = [each for each in given if each.node_affinity_policy == "Honor"]
    return all(each.min_domains == 1 for each in honoured) and len(given) - len(honoured) < 2
