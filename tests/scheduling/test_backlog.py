"""Jobs that are alike share their answers, and the work does not grow with how many of them wait."""

import pytest

from gangline.model.selectors import Taint, Toleration
from gangline.scheduling import (
    GPU_MODEL,
    Cause,
    Flavor,
    Policy,
    Quota,
    ResourceGroup,
    UserRules,
    _judge,
    _refusals,
    _turn,
)
from tests.scheduling.builders import GPU, Cluster, near, node, nodes, pod_info, pods, queue


@pytest.fixture
def calls(monkeypatch):
    seen = []

    def counted(name, real):
        def call(*arguments):
            seen.append(name)
            return real(*arguments)

        return call

    for module, name in ((_turn, "place"), (_refusals, "explain"), (_judge, "queue_refusal")):
        monkeypatch.setattr(module, name, counted(name, getattr(module, name)))
    return seen


def backlog(length, **terms):
    cluster = Cluster(nodes(2), queue("q", 99, **terms))
    for number in range(4):
        cluster.submit(f"half{number}", pods(gpu=4), queue="q")
    for number in range(length):
        who = pod_info({"job": str(number)})
        cluster.submit(f"whole{number}", pods(1 + number % 2, gpu=8, who=who), queue="q", settle=False)
    cluster.settle()
    return cluster


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("shunning", [False, True])
def test_an_ending_costs_the_same_however_many_wait(calls, strict, shunning):
    work = []
    for length in (10, 200):
        cluster = backlog(length, strict=strict)
        if shunning:
            cluster.unmanaged_pod("loner", "n1", who=pod_info(anti_affinity=[near(job="another")]))
        calls.clear()
        cluster.delete("half0")
        work.append(list(calls))
    assert work[0] == work[1]
    assert "explain" not in work[0]


@pytest.mark.parametrize("priority", [0, 1], ids=["only waiting", "preempting in vain"])
def test_jobs_that_differ_but_not_in_gpus_share_one_search(calls, priority):
    searches = []
    for length in (5, 50):
        rules = {"within_queue": Policy.LOWER, "users": UserRules(fair=True), "unlisted_are_free": True}
        cluster = Cluster(nodes(2, cpu=64), queue("q", 99, **rules))
        for number, size in enumerate((5, 5, 3, 1, 2)):
            cluster.submit(f"part{number}", pods(gpu=size), queue="q", priority=int(size == 5))
        for number in range(length):
            terms = {"user": f"user{number}", "limit": 60 + number, "priority": priority}
            cluster.submit(f"whole{number}", pods(gpu=8, cpu=1 + number), queue="q", **terms)
        calls.clear()
        cluster.delete("part4")
        searches.append(calls.count("place"))
        assert "at most 2" in str(cluster.refusal(f"whole{length - 1}"))
        assert ("Preempting all" in str(cluster.refusal("whole1"))) == bool(priority)
    assert searches[0] == searches[1]


def test_an_arrival_among_users_who_take_turns_gives_no_other_job_a_turn(calls):
    cluster = backlog(10, users=UserRules(fair=True, max_resources={GPU: 99}, max_waiting=20))
    cluster.set_node("small", node("small", gpu=1))
    cluster.settle()
    calls.clear()
    assert cluster.submit("new", pods(gpu=1), queue="q", user="another", priority=1) == "running"
    assert calls == ["queue_refusal", "place"]


@pytest.mark.parametrize("explains", [False, True])
def test_a_shortcut_keeps_the_tolerations_that_a_flavor_of_cpu_brings(explains):
    flavors = {"pool": Flavor(tolerations=(Toleration("pool", "Exists"),))}
    terms = queue("q", (ResourceGroup(("cpu",), {"pool": {"cpu": Quota(99_000)}}),))
    tainted = node("n1", taints=[Taint("pool", effect="NoSchedule")])
    cluster = Cluster([tainted], terms, flavors=flavors, explains=explains)
    for name, cpu in (("stays", 10), ("ends", 6), ("large", 12), ("small", 4)):
        cluster.submit(name, pods(cpu=cpu), queue="q")
    cluster.unmanaged_pod("brief", "n1", gpu=1)
    cluster.set_pod("brief", None)
    cluster.settle()
    cluster.delete("ends")
    assert cluster.running == {"stays", "small"}


def test_a_pod_that_ends_in_a_kept_slot_causes_no_decision():
    cluster = backlog(10)
    cluster.set_pod("half0-1", None)
    assert cluster.scheduler.due > cluster.now


def test_every_job_of_a_shape_hears_of_a_new_cause():
    cluster = backlog(6)
    cluster.set_queues(queue("q", 16))
    assert cluster.scheduler.run_pass(cluster.now) == {f"whole{number}" for number in range(6)}
    assert {cluster.state(f"whole{number}") for number in range(6)} == {Cause.QUOTA}


def test_a_newcomer_hears_the_figures_of_now():
    cluster = backlog(2)
    cluster.delete("half0")
    cluster.submit("late", pods(gpu=8), queue="q")
    assert "at most 4" in str(cluster.refusal("late"))


def test_a_job_that_a_new_pod_shuns_does_not_answer_for_one_that_it_does_not():
    cluster = Cluster(nodes(1))
    cluster.submit("loner", pods(gpu=1, who=pod_info(anti_affinity=[near(app="a")])), settle=False)
    for app in "ab":
        cluster.submit(app, pods(gpu=1, who=pod_info({"app": app})), settle=False)
    cluster.settle()
    assert cluster.running == {"loner", "b"}


def test_pods_that_could_go_anywhere_leave_room_in_every_model_of_gpu():
    cluster = Cluster([*nodes(2, "a", gpu=2, **{GPU_MODEL: "T4"}), *nodes(2, "b", **{GPU_MODEL: "A100"})])
    cluster.submit("first", pods(gpu=1))
    for number in range(4):
        cluster.submit(f"job{number}", pods(gpu=1))
    assert sorted(node for name in cluster.jobs for node in cluster.placed(name)) == ["a1", *["b1"] * 4]
