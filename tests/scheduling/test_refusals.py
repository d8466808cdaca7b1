import msgspec

from gangline.model.selectors import Taint
from gangline.scheduling import Cause, Flavor, HostPort, Policy, Refusal, TopologyRequest
from tests.scheduling.builders import Cluster, cohort, gpus, node, nodes, pod_info, pods, queue, table, where

NEVER = " It would not fit even if nothing else ran."


def test_a_refusal_accounts_for_the_quota_and_for_every_node():
    a100s = [*nodes(5, "a", gpu_type="A100"), node("shut", gpu_type="A100", cordoned=True)]
    research = queue("research", gpus(a100=44), within_queue=Policy.LOWER)
    cluster = Cluster([*a100s, *nodes(6, "t")], research, flavors={"a100": Flavor({"gpu_type": "A100"})})
    cluster.unmanaged_pod("one", "a1", gpu=4)
    cluster.unmanaged_pod("two", "a2", gpu=2)
    cluster.submit(
        "pad", pods(1, gpu=2, selector=where(**{"kubernetes.io/hostname": "a2"})), queue="research"
    )
    cluster.submit("train-7", pods(4, gpu=8), queue="research", priority=1)
    refusal = cluster.refusal("train-7")
    assert refusal.lines() == [
        "workers: needs 4 pods of 8 nvidia.com/gpu; 3 fit.",
        "  nodes   12 in all: 6 fail gpu_type=A100, 1 is cordoned, 2 have only 4 nvidia.com/gpu free, "
        "3 have room",
        "  quota   a100: 32 nvidia.com/gpu needed, 42 free of 44",
        "  Preempting all that it may displace would not make room.",
    ]
    assert msgspec.json.decode(msgspec.json.encode(refusal), type=Refusal) == refusal


@table(
    "cluster_nodes, pod_sets, expected",
    {
        "no nodes": ([], [pods(1)], "workers: needs 1 pod; 0 fit. The cluster has no nodes."),
        "the resource that is short": (
            [node("n1", cpu=2), node("n2", cpu=3)],
            [pods(1, gpu=1, cpu=4)],
            "workers: needs 1 pod of 1 nvidia.com/gpu and 4 cpu; 0 fit. "
            "Nodes, 2 in all: 2 have at most 3 cpu free.",
        ),
        "a resource that no node has": (
            nodes(1, gpu=0),
            [pods(1, gpu=1)],
            "workers: needs 1 pod of 1 nvidia.com/gpu; 0 fit. Nodes, 1 in all: 1 has no nvidia.com/gpu.",
        ),
        "taints and readiness": (
            [node("n1", ready=False), node("n2", taints=[Taint("spot", "NoSchedule", "true")])],
            [pods(1, cpu=1)],
            "workers: needs 1 pod of 1 cpu; 0 fit. "
            "Nodes, 2 in all: 1 is not ready, 1 has the taint spot=true:NoSchedule.",
        ),
        "a label rule": (
            nodes(2),
            [pods(1, hard=(where(region="us"), where(region="asia")))],
            "workers: needs 1 pod; 0 fit. Nodes, 2 in all: 2 fail every alternative of the label rule.",
        ),
        "its own ports": (
            nodes(1),
            [pods(2, who=pod_info(ports=[HostPort(80)]))],
            "workers: needs 2 pods; 1 fits. Nodes, 1 in all: 1 has room.",
        ),
        "topology": (
            [node("n1", rack="x"), node("n2", rack="y"), node("n3")],
            [pods(2, gpu=8, topology=TopologyRequest("rack"))],
            "workers: needs 2 pods of 8 nvidia.com/gpu; they fit, but not within one rack. "
            "Nodes, 3 in all: 1 lacks rack, 2 have room.",
        ),
        "the sum of the sets": (
            nodes(1),
            [pods(1, gpu=1, name="head"), pods(1, gpu=8)],
            "The pod sets (head, workers) need 9 nvidia.com/gpu in all, and the nodes have 8 free.",
        ),
        "the sets' shapes": (
            nodes(2),
            [pods(1, gpu=3, name="head"), pods(2, gpu=6)],
            "The pod sets (head, workers) do not fit on the nodes together.",
        ),
    },
)
def test_a_job_that_can_never_fit_is_told_what_the_nodes_lack(cluster_nodes, pod_sets, expected):
    cluster = Cluster(cluster_nodes)
    cluster.submit("job", *pod_sets)
    assert (str(cluster.refusal("job")), cluster.refusal("job").never) == (expected + NEVER, True)


@table(
    "members, pod_set, cause, expected",
    {
        "no queue": ([], pods(), Cause.MISCONFIGURED, "ClusterQueue q does not exist."),
        "no flavor": (
            [queue("q", gpus(gone=1))],
            pods(),
            Cause.MISCONFIGURED,
            "ClusterQueue q names ResourceFlavor gone, which does not exist.",
        ),
        "a cycle": (
            [queue("q", 1, parent="a"), cohort("a", parent="b"), cohort("b", parent="a")],
            pods(),
            Cause.MISCONFIGURED,
            "ClusterQueue q is under cohort b, which is among its own ancestors.",
        ),
        "a broken cohort": (
            [queue("q", 1, parent="a"), cohort("a", fault=("InvalidSpec", "Cohort a is wrong."))],
            pods(),
            Cause.MISCONFIGURED,
            "Cohort a is wrong.",
        ),
        "no namespaceSelector": (
            [queue("q", 1, namespaces=None)],
            pods(),
            Cause.MISCONFIGURED,
            "ClusterQueue q does not admit namespace team. It has no namespaceSelector; {} admits all.",
        ),
        "stopped": ([queue("q", 1, stopped=True)], pods(), Cause.STOPPED, "ClusterQueue q is stopped."),
        "a resource with no quota": (
            [queue("q", 1)],
            pods(cpu=1),
            Cause.NO_FLAVOR,
            "workers: asks for cpu, for which ClusterQueue q has no quota.",
        ),
        "more than the quota": (
            [queue("q", 4, borrow=2, parent="c"), cohort("c", 9)],
            pods(gpu=8),
            Cause.OVER_QUOTA,
            "Needs more quota than ClusterQueue q has: 8 nvidia.com/gpu of flavor any, "
            "which allows at most 6.",
        ),
    },
)
def test_a_job_that_its_queue_can_never_admit_is_told_why(members, pod_set, cause, expected):
    cluster = Cluster(nodes(1), *members)
    assert cluster.submit("job", pod_set, queue="q") == cause
    assert (str(cluster.refusal("job")), cluster.refusal("job").never) == (expected, True)


def test_jobs_behind_a_hold_are_told_of_it():
    cluster = Cluster(nodes(1), queue("q", 8))
    cluster.submit("running", pods(1, gpu=4))
    cluster.submit("big", pods(1, gpu=8), queue="q")
    cluster.wait(3600)
    cluster.submit("queued", pods(1, gpu=1), queue="q")
    cluster.submit("unqueued", pods(1, gpu=1))
    assert str(cluster.refusal("big")).endswith("Room is held for it as it frees up.")
    assert str(cluster.refusal("queued")) == (
        "Needs more quota than ClusterQueue q has free: 1 nvidia.com/gpu of flavor any, which has 0 left. "
        "The quota that it lacks is held for a job that is ahead."
    )
    assert str(cluster.refusal("unqueued")).endswith("1 is held for a job that is ahead.")


def test_a_refusal_is_told_again_only_when_its_cause_changes():
    cluster = Cluster(nodes(2), queue("q", 16))
    cluster.submit("running", pods(1, gpu=8), queue="q")
    cluster.submit("job", pods(2, gpu=8), queue="q")
    cluster.set_queues(queue("q", 20))
    assert cluster.scheduler.run_pass(cluster.now) == set()
    assert "which has 12 left" in cluster.refusal("job").message
    cluster.set_queues(queue("q", 24))
    assert (cluster.scheduler.run_pass(cluster.now), cluster.state("job")) == ({"job"}, Cause.NODES)


def test_a_search_that_gave_up_does_not_call_the_job_hopeless_or_hide_an_alternative(monkeypatch):
    monkeypatch.setattr("gangline.scheduling._packing.SEARCH_WORK", 1)
    cluster = Cluster([node("six", gpu=6, cpu=2, pool="a"), node("seven", gpu=7, cpu=0, pool="a")])
    small = pods(2, gpu=3, cpu=1, name="small", hard=(where(pool="a"), where(pool="b")))
    cluster.submit("job", pods(1, gpu=4, name="big"), small)
    assert not cluster.refusal("job").never
    assert "The search for a placement gave up" in str(cluster.refusal("job"))
    cluster.set_node("roomy", node("roomy", pool="b"))
    cluster.settle()
    assert cluster.placed("job", "small") == ["roomy", "roomy"]


def test_a_queue_that_has_lent_its_quota_is_told_so():
    cluster = Cluster(nodes(2), queue("mine", 4, parent="all"), queue("theirs", 4, parent="all"))
    cluster.submit("borrower", pods(1, gpu=6), queue="theirs")
    cluster.submit("job", pods(1, gpu=4), queue="mine")
    assert cluster.refusal("job").notes == (
        "Other queues have borrowed 2 of its own 4 nvidia.com/gpu, and keep them, "
        "since its reclaimWithinCohort is Never.",
    )
