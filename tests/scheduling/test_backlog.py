"""Jobs that are alike share their answers, and the work does not grow with how many of them wait."""

import pytest

from gangline.scheduling import GPU_MODEL, Cause, _pass, _refusals, _turn
from tests.scheduling.builders import Cluster, near, nodes, pod_info, pods, queue


@pytest.fixture
def calls(monkeypatch):
    seen = []

    def counted(name, real):
        def call(*arguments):
            seen.append(name)
            return real(*arguments)

        return call

    for module, name in ((_turn, "place"), (_refusals, "explain"), (_pass, "queue_refusal")):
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
