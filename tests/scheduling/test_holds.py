import pytest

from gangline.scheduling import Cause, HostPort, Policy
from tests.scheduling.builders import Cluster, node, nodes, pod_info, pods, queue, table

PATIENCE = 3600


def halves(cluster_nodes, *members, queue=""):
    """Four jobs of half a node each: `a` and `b` on the first node, `c` and `d` on the second."""
    cluster = Cluster(cluster_nodes, *members)
    for name in "abcd":
        cluster.submit(name, pods(1, gpu=4), queue=queue)
    return cluster


@pytest.mark.parametrize("restart", [False, True])
@table("cluster_nodes, quota", {"nodes": (nodes(2), 99), "quota": (nodes(9), 16)})
def test_room_is_held_for_a_big_job_once_its_patience_is_spent(cluster_nodes, quota, restart):
    cluster = halves(cluster_nodes, queue("q", quota), queue="q")
    cluster.submit("big", pods(2, gpu=8), queue="q")
    cluster.wait(PATIENCE - 1)
    cluster.delete("a")
    assert cluster.submit("in-time", pods(1, gpu=4), queue="q") == "running"
    cluster.wait(1)
    assert cluster.refusal("big").held
    cluster.delete("b", "c")
    if restart:
        cluster.restart()
    assert cluster.submit("too-late", pods(1, gpu=4), queue="q") != "running"
    cluster.delete("d", "in-time")
    assert cluster.running == {"big"}


DAY = 24 * 3600


def held_node(patience):
    """Half of the only node is free, and a job that needs all of it has waited an hour."""
    cluster = Cluster(nodes(1), patience=patience)
    cluster.submit("running", pods(1, gpu=4))
    cluster.submit("big", pods(1, gpu=8))
    cluster.wait(3600)
    assert cluster.refusal("big").held
    return cluster


@pytest.mark.parametrize("restart", [False, True])
@table(
    "patience, later, pod_set, starts",
    {
        "an eighth of its size": (None, 0, pods(gpu=1), True),
        "until the day is over": (None, DAY - 3601, pods(gpu=1), True),
        "but no longer": (None, DAY - 3600, pods(gpu=1), False),
        "a quarter of its size": (None, 0, pods(gpu=2), False),
        "an eighth of its GPUs, but half of the CPUs": (None, 0, pods(gpu=1, cpu=8), False),
        "a given patience": (3600, 0, pods(gpu=1), False),
    },
)
def test_by_default_far_smaller_jobs_may_use_held_room_for_a_day(patience, later, pod_set, starts, restart):
    cluster = held_node(patience)
    cluster.wait(later)
    if restart:
        cluster.restart()
    assert (cluster.submit("small", pod_set) == "running") == starts


def test_a_small_job_uses_held_room_only_if_there_is_no_other():
    cluster = held_node(None)
    cluster.set_node("other", node("other", gpu=6))
    cluster.submit("small", pods(gpu=1))
    assert cluster.placed("small") == ["other"]


def test_no_job_is_small_enough_to_use_the_room_held_for_a_repair():
    cluster = Cluster(nodes(3), patience=None)
    cluster.submit("gang", pods(2, gpu=8))
    cluster.submit("half", pods(gpu=4))
    cluster.lose("gang", "n2")
    cluster.set_node("n2", None)
    assert cluster.submit("small", pods(gpu=1)) == Cause.NODES


def test_the_scheduler_is_due_when_patience_runs_out():
    cluster = halves(nodes(2))
    cluster.submit("big", pods(2, gpu=8))
    assert cluster.scheduler.due == cluster.now + PATIENCE


def test_others_use_what_the_held_job_does_not_need():
    cluster = halves([*nodes(2), node("small", gpu=2)])
    cluster.submit("big", pods(1, gpu=8))
    cluster.wait(PATIENCE)
    cluster.delete("a", "c")
    for name, pod_set in {"half": pods(gpu=4), "tiny": pods(gpu=2), "no-gpu": pods(3, cpu=16)}.items():
        assert cluster.submit(name, pod_set) == "running"
    assert cluster.submit("more", pods(1, gpu=4)) == Cause.NODES


def test_a_hold_moves_to_the_node_that_is_nearer_to_empty():
    cluster = Cluster(nodes(2))
    for name, size in {"a": 4, "b": 4, "c": 6, "d": 2}.items():
        cluster.submit(name, pods(1, gpu=size))
    cluster.submit("big", pods(1, gpu=8))
    cluster.wait(PATIENCE)
    cluster.delete("a")
    cluster.delete("c")
    cluster.submit("small", pods(1, gpu=4))
    assert cluster.placed("small") == ["n1"]


def test_a_hold_is_not_chased_off_a_node_by_jobs_that_use_what_it_does_not_need():
    cluster = Cluster(nodes(2))
    for name in "abcd":
        cluster.submit(name, pods(1, cpu=8))
    cluster.submit("big", pods(1, gpu=1, cpu=16))
    cluster.wait(PATIENCE)
    cluster.delete("a")
    cluster.submit("gpus", pods(1, gpu=7))
    assert cluster.placed("gpus") == ["n1"]
    cluster.set_node("n3", node("n3", gpu=0, cpu=1))
    assert cluster.submit("cpus", pods(1, cpu=8)) == Cause.NODES


def test_while_a_job_lacks_quota_no_nodes_are_held_for_it():
    cluster = Cluster(nodes(2), queue("q", 8), queue("other", 8))
    cluster.submit("running", pods(1, gpu=8), queue="q")
    cluster.submit("big", pods(1, gpu=8), queue="q")
    cluster.wait(PATIENCE)
    assert cluster.submit("neighbour", pods(1, gpu=8), queue="other") == "running"


@table(
    "pod_set",
    {
        "too large for any node": pods(1, gpu=9),
        "too large for the quota": pods(2, gpu=8),
        "too large beside a pod that is no job's": pods(2, gpu=1, cpu=16),
    },
)
def test_a_job_that_cannot_fit_holds_nothing_and_does_not_stop_the_next_from_holding(pod_set):
    cluster = Cluster(nodes(2), queue("q", 12))
    cluster.unmanaged_pod("daemon", "n1", cpu=1)
    cluster.submit("hopeless", pod_set, queue="q")
    cluster.wait(PATIENCE)
    assert cluster.submit("small", pods(3, gpu=4), queue="q") == "running"
    cluster.submit("next", pods(1, gpu=4), queue="q")
    cluster.wait(PATIENCE)
    assert (cluster.refusal("hopeless").held, cluster.refusal("next").held) == (False, True)


WEB = pod_info(ports=[HostPort(80)])


def stuck_pod(cluster):
    cluster.submit("stuck", pods(1, gpu=1))
    cluster.delete("stuck", linger=True)


@table(
    "spoil",
    {
        "a stranger's room": lambda cluster: cluster.unmanaged_pod("other", "n1", gpu=1),
        "a stranger's port": lambda cluster: cluster.unmanaged_pod("other", "n1", who=WEB),
        "a placeholder that stays": lambda cluster: cluster.unmanaged_pod("other", "n1", gpu=1, priority=-1),
        "a pod that will not go": stuck_pod,
    },
)
def test_no_room_is_held_on_a_node_that_waiting_will_not_clear(spoil):
    cluster = Cluster(nodes(1))
    spoil(cluster)
    cluster.submit("filler", pods(1, gpu=7, priority=-1))
    cluster.set_node("n2", node("n2"))
    for name in "ab":
        cluster.submit(name, pods(1, gpu=4))
    cluster.submit("big", pods(1, gpu=8, who=WEB, priority=-1))
    cluster.wait(PATIENCE)
    cluster.delete("a", "filler")
    cluster.submit("small", pods(1, gpu=4))
    assert cluster.placed("small") == ["n1"]


def test_a_higher_priority_passes_a_hold():
    cluster = halves(nodes(2))
    cluster.submit("big", pods(2, gpu=8))
    cluster.wait(PATIENCE)
    cluster.delete("a")
    assert cluster.submit("urgent", pods(1, gpu=4), priority=1) == "running"


def test_what_a_hold_lets_go_reaches_a_job_whose_turn_has_passed():
    cluster = Cluster(nodes(1), queue("owner", 8, parent="c"), queue("q", 0, parent="c"), queue("other", 8))
    cluster.submit("running", pods(1, gpu=4))
    cluster.submit("big", pods(1, gpu=8), queue="q")
    cluster.wait(PATIENCE)
    assert cluster.submit("small", pods(1, gpu=4), queue="other") == Cause.NODES
    cluster.set_queues(queue("owner", 8, parent="c"), queue("q", 0, 7, parent="c"), queue("other", 8))
    cluster.settle()
    assert cluster.state("small") == "running"


def test_a_hold_is_planned_again_when_a_nomination_takes_its_place():
    cluster = Cluster(nodes(1), queue("q", 99, within_queue=Policy.LOWER))
    cluster.submit("low", pods(1, gpu=8), queue="q")
    cluster.submit("big", pods(1, gpu=8))
    cluster.wait(PATIENCE)
    cluster.submit("high", pods(1, gpu=4), queue="q", priority=1, settle=False)
    for _ in range(2):
        cluster.scheduler.run_pass(cluster.now)
    assert (cluster.state("high"), cluster.refusal("big").held) == ("nominated", False)


def test_a_hold_ends_with_its_job():
    cluster = halves(nodes(2))
    cluster.submit("big", pods(2, gpu=8))
    cluster.wait(PATIENCE)
    cluster.submit("small", pods(1, gpu=4))
    cluster.delete("a")
    cluster.delete("big")
    assert "small" in cluster.running


@table(
    "held_in, new_in, priority, passes",
    {
        "an owner passes a borrower's hold": ("borrower", "owner", 0, True),
        "a higher borrower does not pass an owner's": ("owner", "borrower", 9, False),
        "a job of another tree does not pass a borrower's": ("borrower", "stranger", 0, False),
    },
)
def test_in_one_tree_owners_come_before_borrowers(held_in, new_in, priority, passes):
    members = queue("owner", 99, parent="c"), queue("borrower", 0, parent="c"), queue("stranger", 99)
    cluster = halves(nodes(2), *members)
    cluster.submit("big", pods(2, gpu=8), queue=held_in)
    cluster.wait(PATIENCE)
    cluster.delete("a")
    assert (cluster.submit("new", pods(1, gpu=4), queue=new_in, priority=priority) == "running") == passes


def test_a_repair_is_first_to_get_free_room_whatever_the_queue_says():
    cluster = Cluster(nodes(3), queue("q", 99, strict=True))
    cluster.submit("gang", pods(2, gpu=8), queue="q")
    for name in "ab":
        cluster.submit(name, pods(1, gpu=4))
    cluster.submit("urgent", pods(1, gpu=4), priority=9)
    cluster.set_queues(queue("q", 99, stopped=True))
    cluster.lose("gang", "n2")
    cluster.set_node("n2", None)
    cluster.delete("a")
    assert cluster.state("urgent") == Cause.NODES
    cluster.delete("b")
    assert cluster.placed("gang") == ["n1", "n3"]


def test_a_gang_that_cannot_be_repaired_yet_keeps_its_quota():
    cluster = Cluster([*nodes(2), node("small", gpu=4)], queue("q", 16, within_queue=Policy.LOWER))
    cluster.submit("gang", pods(2, gpu=8), queue="q")
    cluster.lose("gang", "n2")
    cluster.set_node("n2", None)
    assert cluster.submit("other", pods(1, gpu=4), queue="q") == Cause.QUOTA


def test_a_gang_whose_queue_is_gone_still_repairs_itself():
    cluster = Cluster(nodes(2), queue("q", 16))
    cluster.submit("gang", pods(2, gpu=8), queue="q")
    cluster.set_queues()
    cluster.lose("gang", "n2")
    cluster.settle()
    assert cluster.placed("gang") == ["n1", "n2"]
