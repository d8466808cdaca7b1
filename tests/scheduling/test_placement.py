import pytest
from msgspec.structs import replace

from gangline.model.selectors import Operator, Requirement, Taint, Toleration
from gangline.scheduling import NODE_NAME, Cause, Flavor, HostPort, Placement, PodTerm, TopologyRequest
from tests.scheduling.builders import (
    GPU,
    HOST,
    Cluster,
    gpus,
    near,
    node,
    nodes,
    pod_info,
    pods,
    queue,
    table,
    where,
)

SPOT = Taint("spot", "NoSchedule")
WEB = pod_info(ports=[HostPort(80)])
APART = pod_info({"app": "a"}, anti_affinity=[near(app="a")])
ZONES = [node("a1", zone="a"), node("b1", zone="b"), node("b2", zone="b")]


def placed(cluster_nodes, *pod_sets):
    cluster = Cluster(cluster_nodes)
    cluster.submit("job", *pod_sets)
    return " ".join(cluster.placed("job"))


@table(
    "cluster_nodes, pod_set, expected",
    {
        "exactly": (nodes(2), pods(2, gpu=8), "n1 n2"),
        "one pod too many": (nodes(2), pods(3, gpu=8), ""),
        "enough in all, but on no one node": (nodes(2, gpu=4), pods(1, gpu=6), ""),
        "short of CPU": (nodes(1, cpu=3), pods(2, gpu=1, cpu=2), ""),
        "a resource that no node has": (nodes(1, gpu=0), pods(1, gpu=1), ""),
        "no nodes": ([], pods(1), ""),
        "pod count": (nodes(2, slots=2), pods(3), "n1 n1 n2"),
        "past the pod count": (nodes(2, slots=2), pods(5), ""),
        "selector": (ZONES, pods(2, gpu=8, selector=where(zone="b")), "b1 b2"),
        "selector that too few meet": (ZONES, pods(2, gpu=8, selector=where(zone="a")), ""),
        "any affinity term": (ZONES, pods(1, any_of=(where(zone="c"), where(zone="b"))), "b1"),
        "affinity with no term": (ZONES, pods(1, any_of=()), ""),
        "affinity by name": (ZONES, pods(1, any_of=(where(**{NODE_NAME: "b2"}),)), "b2"),
        "affinity by number": (
            [node("old", age="2"), node("young", age="10")],
            pods(1, any_of=((Requirement("age", Operator.GREATER, ("3",)),),)),
            "young",
        ),
        "taint": ([node("n1", taints=[SPOT]), node("n2")], pods(1), "n2"),
        "tolerated taint": (
            nodes(1, taints=[SPOT]),
            pods(1, tolerations=(Toleration("spot", "Exists"),)),
            "n1",
        ),
        "taint that only discourages": (
            [node("n1", taints=[Taint("spot", "PreferNoSchedule")]), node("n2")],
            pods(3, gpu=4),
            "n1 n2 n2",
        ),
        "cordoned": ([node("n1", cordoned=True), node("n2")], pods(1), "n2"),
        "unready": ([node("n1", ready=False), node("n2")], pods(1), "n2"),
        "host port": (nodes(2), pods(2, who=WEB), "n1 n2"),
        "host port on too few nodes": (nodes(2), pods(3, who=WEB), ""),
        "apart from each other": (nodes(3), pods(3, who=APART), "n1 n2 n3"),
        "apart, in too few zones": (
            ZONES,
            pods(3, who=pod_info({"app": "a"}, anti_affinity=[near("zone", app="a")])),
            "",
        ),
        "together, in the one zone that is large enough": (
            ZONES,
            pods(2, gpu=8, who=pod_info({"app": "a"}, affinity=[near("zone", app="a")])),
            "b1 b2",
        ),
        "seeking a pod that is nowhere": (ZONES, pods(1, who=pod_info(affinity=[near(app="db")])), ""),
    },
)
def test_a_gang_gets_a_node_for_every_pod_or_for_none(cluster_nodes, pod_set, expected):
    assert placed(cluster_nodes, pod_set) == expected


def test_a_request_of_zero_asks_for_nothing():
    shape = replace(pods().shape, requests={GPU: 0, "example.com/none": 0, "pods": 1})
    cluster = Cluster(nodes(1), queue("q", 0))
    cluster.unmanaged_pod("greedy", "n1", gpu=9)
    assert cluster.submit("job", replace(pods(2), shape=shape), queue="q") == "running"


@table(
    "unmanaged_pod, pod_set, expected",
    {
        "its room": ({"gpu": 1}, pods(1, gpu=8), "n2"),
        "its room while it terminates": ({"gpu": 1, "terminating": True}, pods(1, gpu=8), "n2"),
        "its port": ({"who": WEB}, pods(1, who=WEB), "n2"),
        "its port on one address": (
            {"who": pod_info(ports=[HostPort(80, "TCP", "::1")])},
            pods(who=WEB),
            "n2",
        ),
        "not its port in another protocol": (
            {"who": pod_info(ports=[HostPort(80, "UDP")])},
            pods(who=WEB),
            "n1",
        ),
        "its anti-affinity": ({"who": APART}, pods(1, who=pod_info({"app": "a"})), "n2"),
        "its labels": ({"who": pod_info({"app": "a"})}, pods(1, who=APART), "n2"),
        "not its labels in another namespace": (
            {"who": pod_info({"app": "a"}, namespace="other")},
            pods(1, who=APART),
            "n1",
        ),
        "its labels in a selected namespace": (
            {"who": pod_info({"app": "a"}, namespace="other")},
            pods(1, who=pod_info(anti_affinity=[PodTerm(where(app="a"), HOST, frozenset(), ())])),
            "n2",
        ),
        "not a placeholder": ({"gpu": 8, "priority": -10}, pods(1, gpu=8), "n1"),
        "a placeholder that is no lower": ({"gpu": 8, "priority": -10}, pods(1, gpu=8, priority=-10), "n2"),
        "a lower pod that is no placeholder": ({"gpu": 8}, pods(1, gpu=8, priority=100), "n2"),
    },
)
def test_a_gang_respects_somebody_elses_pod(unmanaged_pod, pod_set, expected):
    cluster = Cluster(nodes(2))
    cluster.unmanaged_pod("other", "n1", **unmanaged_pod)
    cluster.submit("job", pod_set)
    assert cluster.placed("job") == [expected]


def test_a_gang_that_seeks_company_starts_when_it_comes():
    cluster = Cluster(ZONES)
    assert (
        cluster.submit("job", pods(2, gpu=8, who=pod_info(affinity=[near("zone", app="db")]))) == Cause.NODES
    )
    cluster.unmanaged_pod("db", "b2", who=pod_info({"app": "db"}))
    cluster.settle()
    assert cluster.placed("job") == ["b1", "b2"]


def test_a_set_follows_the_set_that_it_seeks():
    head = pods(1, cpu=1, name="head", who=pod_info({"role": "head"}))
    workers = pods(2, gpu=8, who=pod_info(affinity=[near("zone", role="head")]))
    assert placed(ZONES, workers, head) == "b1 b1 b2"


def test_nodes_with_the_same_room_are_told_apart_by_what_is_near_them():
    head = pods(1, gpu=8, name="head", who=pod_info({"role": "head"}))
    workers = pods(1, gpu=8, who=pod_info(affinity=[near("zone", role="head")]))
    assert placed(ZONES, head, workers) == "b1 b2"


def test_several_shapes_are_placed_where_best_fit_alone_fails():
    # Best fit puts the 4 on the node of 6, which is the only one that takes both 3s.
    cluster = Cluster([node("six", gpu=6, cpu=2), node("seven", gpu=7, cpu=0)])
    cluster.submit("job", pods(1, gpu=4, name="big"), pods(2, gpu=3, cpu=1, name="small"))
    assert (cluster.placed("job", "big"), cluster.placed("job", "small")) == (["seven"], ["six", "six"])


def test_a_job_that_does_not_fit_lets_a_later_one_pass_and_starts_when_a_node_is_added():
    cluster = Cluster(nodes(3, gpu=3))
    assert cluster.submit("ten", pods(10, gpu=1)) == Cause.NODES
    assert cluster.submit("small", pods(1, gpu=1)) == "running"
    cluster.set_node("n4", node("n4", gpu=2))
    cluster.settle()
    assert cluster.running == {"ten", "small"}


def test_small_jobs_are_packed_so_that_whole_gpu_nodes_stay_free():
    cluster = Cluster([*nodes(3), node("plain", gpu=0, cpu=64)])
    cluster.unmanaged_pod("other", "n2", gpu=1)
    for name, size in {"a": 2, "b": 4, "c": 1}.items():
        cluster.submit(name, pods(1, gpu=size))
    cluster.submit("no-gpu", pods(2, cpu=8))
    assert [cluster.placed(name) for name in ("a", "b", "c", "no-gpu")] == [["n2"]] * 3 + [["plain"] * 2]
    assert cluster.submit("whole", pods(2, gpu=8, cpu=16)) == "running"


def test_a_set_that_another_scheduler_places_takes_only_quota():
    cluster = Cluster([], queue("q", 8))
    cluster.submit("job", pods(2, gpu=4, placed=False), queue="q")
    assert cluster.placed("job") == ["", ""]
    assert cluster.submit("next", pods(1, gpu=1, placed=False), queue="q") == Cause.QUOTA


REGIONS = [node("asia1", region="asia", spot="true"), node("asia2", region="asia"), node("us1", region="us")]
US_OR_ASIA = (where(region="us"), where(region="asia"))
STEADY = (Requirement("spot", Operator.NOT_IN, ("true",)),)


@table(
    "pod_set, expected",
    {
        "the first alternative": (pods(2, gpu=4, hard=US_OR_ASIA), "us1 us1"),
        "the next, for the whole set": (pods(3, gpu=4, hard=US_OR_ASIA), "asia1 asia1 asia2"),
        "never a mixture": (pods(3, gpu=8, hard=US_OR_ASIA), ""),
        "soft ranks": (pods(1, gpu=8, hard=(where(region="asia"),), soft=(STEADY,)), "asia2"),
        "soft does not forbid": (pods(3, gpu=8, soft=(STEADY,)), "asia1 asia2 us1"),
        "soft does not pass hard": (pods(1, hard=US_OR_ASIA, soft=(where(spot="true"),)), "us1"),
        "soft alternatives in order": (pods(2, gpu=8, soft=(where(region="us"), STEADY)), "asia2 us1"),
        "preferred affinity by weight": (
            pods(1, preferred=((1, STEADY), (5, where(region="asia")))),
            "asia2",
        ),
    },
)
def test_a_label_rule_chooses_the_nodes(pod_set, expected):
    assert placed(REGIONS, pod_set) == expected


def test_a_job_waits_for_whichever_alternative_frees_up():
    cluster = Cluster(REGIONS)
    cluster.submit("us", pods(1, gpu=8, selector=where(region="us")))
    cluster.submit("asia", pods(2, gpu=8))
    assert cluster.submit("job", pods(1, gpu=8, hard=US_OR_ASIA)) == Cause.NODES
    cluster.delete("asia")
    assert (cluster.placed("job"), cluster.choice("job").alternative) == (["asia1"], 1)


RACKS = [
    node(f"{block}{rack}{number}", block=block, rack=rack)
    for block, rack, size in [("a", "x", 3), ("a", "y", 2), ("b", "x", 1)]
    for number in range(size)
]


def racked(*pod_sets):
    flavors = {"any": Flavor(levels=("block", "rack", HOST))}
    cluster = Cluster([*RACKS, node("loose")], queue("q", gpus(any=99)), flavors=flavors)
    cluster.submit("job", *pod_sets, queue="q")
    return cluster


@table(
    "count, topology, expected",
    {
        "the tightest rack": (2, TopologyRequest("rack"), "ay0 ay1"),
        "the only rack": (3, TopologyRequest("rack"), "ax0 ax1 ax2"),
        "not like-named racks of two blocks": (4, TopologyRequest("rack"), ""),
        "a block": (4, TopologyRequest("block"), "ax0 ax1 ax2 ay0"),
        "preferred: a rack": (2, TopologyRequest("rack", required=False), "ay0 ay1"),
        "preferred: else a block": (5, TopologyRequest("rack", required=False), "ax0 ax1 ax2 ay0 ay1"),
        "preferred: else anywhere": (6, TopologyRequest("rack", required=False), "ax0 ax1 ax2 ay0 ay1 bx0"),
    },
)
def test_a_set_stays_within_one_topology_domain(count, topology, expected):
    assert " ".join(racked(pods(count, gpu=8, topology=topology)).placed("job")) == expected


@pytest.mark.parametrize("wishing", [("head", "workers"), ("head",), ("workers",)])
def test_a_group_shares_a_domain_that_any_of_its_sets_requires(wishing):
    sets = [
        pods(
            count, gpu=8, name=name, group="g", topology=TopologyRequest("rack") if name in wishing else None
        )
        for name, count in {"head": 1, "workers": 2}.items()
    ]
    assert racked(*sets).placed("job") == ["ax0", "ax1", "ax2"]
    assert racked(sets[0], replace(sets[1], count=3)).state("job") == Cause.TOPOLOGY


def test_a_replacement_stays_in_the_required_domain():
    cluster = racked(pods(2, gpu=8, topology=TopologyRequest("rack")))
    cluster.lose("job", "ay0")
    cluster.set_node("ay0", None)
    cluster.settle()
    assert cluster.placed("job") == ["ay1"]
    cluster.set_node("ay2", node("ay2", block="a", rack="y"))
    cluster.settle()
    assert cluster.placed("job") == ["ay1", "ay2"]


def test_a_slot_has_room_until_somebody_else_takes_it():
    cluster, workers = Cluster(nodes(1)), pods(2, gpu=4)
    cluster.submit("job", workers)
    slot = ("job", 1), workers, Placement("workers", cluster.choice("job"), ("n1",))
    assert cluster.scheduler.has_room(*slot)
    cluster.unmanaged_pod("other", "n1", gpu=1)
    assert not cluster.scheduler.has_room(*slot)
