"""A long pass pauses, and what changes meanwhile upsets no order and starves no job."""

import pytest

from gangline.scheduling import Cause, Policy, UserRules, _pass
from tests.scheduling.builders import GPU, Cluster, near, node, nodes, pod_info, pods, queue, table
from tests.scheduling.oracle import for_seeds
from tests.scheduling.test_histories import act, random_cluster


@pytest.fixture
def short_slices(monkeypatch):
    """A pass pauses after every turn."""
    monkeypatch.setattr(_pass, "SLICE_WORK", 1)


def gpu_queue(quota, **terms):
    return queue("q", quota, unlisted_are_free=True, **terms)


def run_slice(cluster):
    told = cluster.scheduler.run_slice(cluster.now)
    for name in sorted(told):
        cluster.hear(name)
    return told


def pause_after(cluster, name):
    for _ in range(20):
        if name in run_slice(cluster):
            return
    raise AssertionError(f"{name} has no answer.")


def test_a_slice_takes_as_many_turns_however_long_the_line_is():
    most = []
    for length in (100, 300):
        cluster = Cluster(nodes(1))
        cluster.unmanaged_pod("stranger", "n1", gpu=8)
        for number in range(length):
            cluster.submit(f"job{number}", pods(gpu=1, cpu=1 + number), settle=False)
        slices = list(cluster.scheduler.slices(cluster.now))
        assert set().union(*slices) == cluster.jobs.keys()
        most.append(max(map(len, slices)))
    assert most[0] == most[1] < 100


@table(
    "free",
    {
        "a job ends": lambda cluster: cluster.delete("old"),
        "a node comes": lambda cluster: cluster.set_node("n2", node("n2")),
        "a node grows": lambda cluster: cluster.set_node("n1", node("n1", gpu=16)),
    },
)
def test_nodes_that_come_free_in_a_pause_go_to_the_first_in_line(short_slices, free):
    assert race(Cluster(nodes(1), gpu_queue(99)), free) == {"first"}


@table(
    ("terms", "free"),
    {
        "a job ends": (gpu_queue(8), lambda cluster: cluster.delete("old")),
        "it is raised": (gpu_queue(8), lambda cluster: cluster.set_queues(gpu_queue(16))),
        "a user's job ends": (
            gpu_queue(99, users=UserRules(max_resources={GPU: 8})),
            lambda cluster: cluster.delete("old"),
        ),
    },
)
def test_quota_that_comes_free_in_a_pause_goes_to_the_first_in_line(short_slices, terms, free):
    assert race(Cluster(nodes(3), terms), free) == {"first"}


def race(cluster, free):
    """Who starts, if room for one comes free after the first has been refused."""
    cluster.submit("old", pods(gpu=8), queue="q")
    cluster.submit("first", pods(gpu=8, cpu=1), queue="q", settle=False)
    cluster.submit("second", pods(gpu=8, cpu=2), queue="q", settle=False)
    pause_after(cluster, "first")
    assert cluster.state("second") is None
    free(cluster)
    cluster.settle()
    return cluster.running - {"old"}


@pytest.mark.parametrize("preempts", [False, True])
def test_the_end_of_the_line_has_its_turn_under_steady_change(short_slices, preempts):
    cluster = Cluster([*nodes(3), node("busy", gpu=1)], gpu_queue(99, within_queue=Policy.LOWER))
    if preempts:
        cluster.submit("low", pods(3, gpu=8), queue="q", priority=-1)
    for number in range(10):
        cluster.submit(f"big{number}", pods(4, gpu=8, cpu=1 + number), queue="q", settle=False)
    cluster.submit("last", pods(gpu=8), queue="q", settle=False)
    for number in range(30):
        cluster.unmanaged_pod("brief", "busy", gpu=1)
        cluster.set_node("busy", node("busy", gpu=1, cpu=1 + number))
        cluster.set_pod("brief", None)
        run_slice(cluster)
    assert cluster.state("last") == ("nominated" if preempts else "running")


def test_the_next_of_a_class_takes_the_turn_of_one_that_left_in_a_pause(short_slices):
    cluster = Cluster(nodes(1))
    cluster.submit("big", pods(2, gpu=8), settle=False)
    for name in ("leaves", "stays"):
        cluster.submit(name, pods(gpu=8), settle=False)
    cluster.set_node("cpu", node("cpu", gpu=0))
    pause_after(cluster, "big")
    cluster.delete("leaves")
    assert cluster.running == {"stays"}


def test_a_job_that_comes_in_a_pause_has_its_own_turn(short_slices):
    cluster = Cluster(nodes(1))
    cluster.submit("big", pods(2, gpu=8), settle=False)
    for name in "ab":
        cluster.submit(name, pods(gpu=3), settle=False)
    pause_after(cluster, "big")
    for name in "cd":
        cluster.submit(name, pods(gpu=3), settle=False)
    cluster.submit("small", pods(gpu=2))
    assert (cluster.running, cluster.state("d")) == ({"a", "b", "small"}, Cause.NODES)


def test_a_pod_that_comes_in_a_pause_and_shuns_one_job_does_not_keep_its_like_waiting(short_slices):
    cluster = Cluster(nodes(1))
    cluster.submit("big", pods(2, gpu=8), settle=False)
    for app in "ab":
        cluster.submit(app, pods(gpu=1, who=pod_info({"app": app})), settle=False)
    cluster.set_node("cpu", node("cpu", gpu=0))
    pause_after(cluster, "big")
    cluster.unmanaged_pod("loner", "n1", who=pod_info(anti_affinity=[near(app="a")]))
    cluster.settle()
    assert cluster.running == {"b"}


def test_no_history_of_changes_in_pauses_exceeds_a_limit_evicts_in_vain_or_strands_a_job(short_slices):
    def check(random):
        cluster = random_cluster(random, users=random.choice([None, UserRules(fair=True)]))
        settle = cluster.settle
        for number in range(8):
            cluster.settle = lambda: None
            for step in range(6):
                act(random, cluster, f"job{number}.{step}")
                for _ in range(random.randint(0, 3)):
                    run_slice(cluster)
            cluster.settle = settle
            cluster.settle()
            cluster.check_at_rest()
        cluster.reap_until_quiet()
        assert (cluster.errors, cluster.owed) == ([], {})

    for_seeds(40, check)
