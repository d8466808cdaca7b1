from gangline.scheduling import Cause, Flavor, Policy
from tests.scheduling.builders import Cluster, gpus, node, nodes, pods, queue, table


def elastic(cluster_nodes, *, quota=99, step=1, wanted, **terms):
    """A job of one replica at least, whose pods have 2 GPUs each."""
    cluster = Cluster(cluster_nodes, queue("q", quota, within_queue=Policy.LOWER, **terms))
    cluster.submit("elastic", pods(step, gpu=2, step=step), queue="q")
    cluster.scale("elastic", workers=wanted)
    return cluster


def size(cluster):
    return len(cluster.placed("elastic"))


@table(
    "node_count, quota, step, expected",
    {
        "all": (3, 99, 1, 12),
        "as far as the nodes allow": (2, 99, 1, 8),
        "as far as the quota allows": (3, 11, 1, 5),
        "in whole replicas": (2, 99, 3, 6),
    },
)
def test_growth_is_granted_in_part(node_count, quota, step, expected):
    assert size(elastic(nodes(node_count), quota=quota, step=step, wanted=12)) == expected


def test_growth_goes_on_when_room_appears():
    cluster = elastic(nodes(1), wanted=6)
    assert cluster.refusal("elastic").message == "workers: needs 1 pod of 2 nvidia.com/gpu; 0 fit."
    cluster.set_node("n2", node("n2"))
    cluster.settle()
    assert size(cluster) == 6


def test_growth_first_completes_a_replica_that_lost_a_pod():
    cluster = elastic(nodes(1), step=2, wanted=6)
    cluster.lose("elastic", "n1")
    cluster.settle()
    assert size(cluster) == 4


def test_a_set_of_fixed_size_grows_whole_and_does_not_hold_up_an_elastic_one():
    cluster = Cluster(nodes(1))
    cluster.submit("job", pods(1, gpu=2, name="fixed"), pods(0, gpu=1, step=1))
    cluster.scale("job", fixed=5, workers=2)
    assert (len(cluster.placed("job", "fixed")), len(cluster.placed("job", "workers"))) == (1, 2)


def test_growth_keeps_its_flavor():
    flavors = {name: Flavor({"type": name}) for name in "ab"}
    cluster = Cluster([node(name, type=name) for name in "ab"], queue("q", gpus(a=4, b=8)), flavors=flavors)
    cluster.submit("elastic", pods(1, gpu=2, step=1), queue="q")
    cluster.scale("elastic", workers=4)
    assert cluster.placed("elastic") == ["a", "a"]


def test_growth_takes_its_turn_behind_a_job_that_was_waiting():
    cluster = elastic(nodes(1), wanted=2)
    cluster.submit("leaving", pods(1, gpu=4), queue="q")
    cluster.submit("waiting", pods(1, gpu=4), queue="q")
    cluster.scale("elastic", workers=4)
    cluster.submit("later", pods(1, gpu=4), queue="q")
    cluster.delete("leaving")
    assert (cluster.running, size(cluster)) == ({"elastic", "waiting"}, 2)
    cluster.delete("waiting")
    assert (cluster.running, size(cluster)) == ({"elastic"}, 4)


def test_growth_does_not_take_room_that_is_held():
    cluster = elastic(nodes(1), wanted=1)
    cluster.submit("leaving", pods(1, gpu=2), queue="q")
    cluster.submit("waiting", pods(1, gpu=6), queue="q")
    cluster.wait(3600)
    cluster.scale("elastic", workers=4)
    cluster.delete("leaving")
    assert (cluster.running, size(cluster)) == ({"elastic", "waiting"}, 1)


def test_under_strict_fifo_growth_blocks_nobody_and_waits_behind_the_head():
    cluster = elastic(nodes(2), quota=9, wanted=8, strict=True)
    assert cluster.submit("small", pods(1, gpu=1), queue="q") == "running"
    cluster.submit("head", pods(1, gpu=9), queue="q", priority=1)
    assert cluster.refusal("elastic").cause == Cause.BEHIND


@table(
    "need, left, victims",
    {
        "one replica": (2, 2, ["elastic"]),
        "all that it can spare": (4, 1, ["elastic"]),
        "then the latest whole job as well": (6, 1, ["elastic", "fixed"]),
        "then itself": (8, 0, ["elastic", "fixed"]),
    },
)
def test_preemption_shrinks_before_it_kills(need, left, victims):
    cluster = elastic(nodes(1), wanted=3)
    cluster.submit("fixed", pods(1, gpu=2), queue="q")
    cluster.submit("high", pods(1, gpu=need), queue="q", priority=1)
    cluster.reap()
    assert (cluster.state("high"), size(cluster), sorted(cluster.victims)) == ("running", left, victims)


def test_shrinking_takes_whole_replicas_and_the_latest_first():
    cluster = elastic(nodes(1, gpu=12), step=2, wanted=6)
    cluster.submit("high", pods(1, gpu=1), queue="q", priority=1)
    assert [each.serials for each in cluster.evicted] == [(5, 6)]


def test_a_job_that_is_about_to_be_preempted_evicts_nobody_in_order_to_grow():
    cluster = Cluster([node("big"), node("small", gpu=2)], queue("q", 99, within_queue=Policy.LOWER))
    cluster.submit("lowest", pods(1, gpu=2), queue="q")
    cluster.submit("elastic", pods(4, gpu=2, step=1), queue="q", priority=1)
    cluster.scale("elastic", workers=5, settle=False)
    cluster.submit("high", pods(1, gpu=8), queue="q", priority=2, settle=False)
    cluster.scheduler.run_pass(cluster.now)
    assert cluster.refusal("elastic").message == "The job is about to be preempted."
