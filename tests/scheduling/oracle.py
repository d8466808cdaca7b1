"""The rules of placement and quota, stated naively and sharing no logic with the scheduler."""

import os
from collections import Counter
from itertools import combinations_with_replacement, product
from random import Random

from gangline.scheduling import Charge, Queue
from tests.scheduling.builders import GPU


def for_seeds(count, check):
    """`GANGLINE_SEEDS=7:8` repeats one case, and `GANGLINE_SEEDS=0:100000` looks further."""
    first, last = map(int, os.environ.get("GANGLINE_SEEDS", f"0:{count}").split(":"))
    for seed in range(first, last):
        try:
            check(Random(seed))
        except Exception as error:
            error.add_note(f"Repeat it with GANGLINE_SEEDS={seed}:{seed + 1}")
            raise


def meets(selector, labels):
    return all(labels.get(each.key) in each.values for each in selector)


def nodes_hold(cluster, charges):
    used = Counter()
    for charge in charges:
        used.update({(charge.node, name): value for name, value in charge.requests.items()})
    return all(
        value <= cluster.nodes[node].allocatable.get(name, 0)
        for (node, name), value in used.items()
        if node in cluster.nodes
    )


def balance(cluster, member, flavor, charges):
    """What a queue or a cohort has to spare of a flavor, or owes; `None` if it is past a limit below."""
    quota = next((group.flavors[flavor][GPU] for group in member.groups if flavor in group.flavors), None)
    left = quota.nominal if quota else 0
    if isinstance(member, Queue):
        left -= sum(
            each.requests[GPU]
            for each in charges
            if (each.queue, each.flavors) == (member.name, {GPU: flavor})
        )
    for child in (each for each in cluster.members if each.parent == member.name):
        theirs = balance(cluster, child, flavor, charges)
        if theirs is None:
            return None
        lends = child.groups[0].flavors[flavor][GPU].lending_limit
        left += theirs if lends is None else min(theirs, lends)
    limit = quota.borrowing_limit if member.parent else 0
    return None if limit is not None and left < -limit else left


def quota_holds(cluster, charges):
    roots = (each for each in cluster.members if not each.parent)
    return all(
        balance(cluster, root, name, charges) is not None for root in roots for name in cluster.flavors
    )


def get_along(cluster, new, there):
    def close(term, one, other):
        value = cluster.nodes[one.node].labels.get(term.topology_key)
        return value is not None and value == cluster.nodes[other.node].labels.get(term.topology_key)

    def anti_affinity(one, other):
        terms = one.pod_info.anti_affinity
        return any(meets(each.selector, other.pod_info.labels) and close(each, one, other) for each in terms)

    everyone = [*new, *(each for each in there if each.node in cluster.nodes)]
    for at, pod in enumerate(new):
        for other in everyone[at + 1 :]:
            clash = pod.node == other.node and set(pod.pod_info.ports) & set(other.pod_info.ports)
            if clash or anti_affinity(pod, other) or anti_affinity(other, pod):
                return False
        for term in pod.pod_info.affinity:
            sought = [
                close(term, pod, each) for each in everyone if meets(term.selector, each.pod_info.labels)
            ]
            if not (all(sought) if meets(term.selector, pod.pod_info.labels) else any(sought)):
                return False
    return True


def suits(cluster, pod_set, flavor, names):
    """Whether a set may have these nodes, whatever else is on them."""
    nodes, rule = [cluster.nodes[name] for name in names], pod_set.shape.constraints
    wanted = cluster.flavors[flavor].labels if flavor else {}
    domains = {each.labels.get(pod_set.topology.label) for each in nodes} if pod_set.topology else {""}
    return (
        all(each.ready and not each.cordoned and (rule.tolerations or not each.taints) for each in nodes)
        and all(meets(rule.selector, each.labels) and wanted.items() <= each.labels.items() for each in nodes)
        and any(all(meets(one, each.labels) for each in nodes) for one in rule.hard or [()])
        and len(domains) == 1
        and None not in domains
    )


def charges_for(ask, pod_set, flavor, names):
    shape, flavors = pod_set.shape, {GPU: flavor} if flavor else {}
    return [Charge(name, shape.requests, shape.pod_info, ask.queue, flavors) for name in names]


def possible(cluster, new, there):
    topology = [*new, *there]
    return nodes_hold(cluster, topology) and quota_holds(cluster, topology) and get_along(cluster, new, there)


def planned(ask, placements):
    sets = {each.name: each for each in ask.pod_sets}
    return [
        charge
        for each in placements
        for charge in charges_for(ask, sets[each.pod_set], each.choice.flavors.get(GPU), each.nodes)
    ]


def valid(cluster, ask, placements, there):
    sets = {each.name: each for each in ask.pod_sets}
    for each in placements:
        flavor = each.choice.flavors.get(GPU)
        if bool(flavor) != bool(ask.queue) or not suits(cluster, sets[each.pod_set], flavor, each.nodes):
            return False
    return possible(cluster, planned(ask, placements), there)


def every_placement(cluster, ask, pod_sets, there):
    """By brute force, each way to place the sets beside the pods that are there, as its charges."""

    def ways(pod_set):
        flavors = [pod_set.choice.flavors.get(GPU)] if pod_set.choice else cluster.flavors
        for flavor in flavors if ask.queue else [None]:
            for names in combinations_with_replacement(cluster.nodes, pod_set.count):
                if suits(cluster, pod_set, flavor, names):
                    charges = charges_for(ask, pod_set, flavor, names)
                    if nodes_hold(cluster, [*charges, *there]):
                        yield charges

    for chosen in product(*map(ways, pod_sets)):
        if possible(cluster, new := [charge for each in chosen for charge in each], there):
            yield new


def fits(cluster, ask, pod_sets, there):
    return next(every_placement(cluster, ask, pod_sets, there), None) is not None
