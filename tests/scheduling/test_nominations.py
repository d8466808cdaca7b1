"""What becomes of room between a nomination and the preemptor's start."""

import msgspec
import pytest
from msgspec.structs import replace

from gangline.scheduling import Cause, Nomination, Policy
from tests.scheduling.builders import (
    Cluster,
    crowded,
    near,
    node,
    nodes,
    pod_info,
    pods,
    queue,
)

LOWER = Policy.LOWER


@pytest.mark.parametrize("restart", [False, True])
def test_freed_room_is_kept_for_the_preemptor(restart):
    cluster = crowded(nodes(1), 4, 4)
    cluster.submit("high", pods(1, gpu=8), queue="q", priority=1)
    cluster.submit("unqueued", pods(1, gpu=4), priority=9)
    if restart:
        nomination = cluster.jobs["high"].nomination
        cluster.jobs["high"].nomination = msgspec.json.decode(
            msgspec.json.encode(nomination), type=Nomination
        )
        cluster.restart()
    cluster.reap("low1")
    assert cluster.running == set()
    cluster.reap("low2")
    assert cluster.running == {"high"}


def test_nominated_room_is_kept_from_a_pod_that_would_shun_the_preemptor():
    cluster = crowded(nodes(1), 8)
    cluster.submit("high", pods(1, gpu=8, who=pod_info({"app": "a"})), queue="q", priority=1)
    assert cluster.submit("shy", pods(1, who=pod_info(anti_affinity=[near(app="a")]))) == Cause.NODES
    assert cluster.submit("fond", pods(1, who=pod_info(affinity=[near(app="a")]))) == Cause.NODES
    cluster.reap()
    assert cluster.running == {"high", "fond"}


def stored_but_unheard():
    cluster = crowded(nodes(1), 8)
    cluster.submit("high", pods(1, gpu=8), queue="q", priority=1, settle=False)
    cluster.scheduler.run_pass(cluster.now)
    cluster.hear("high")
    return cluster


def test_victims_hear_of_a_stored_nomination_after_a_restart():
    cluster = stored_but_unheard()
    cluster.restart()
    cluster.settle()
    assert cluster.victims == ["low1"]


def test_a_stored_nomination_that_is_no_longer_needed_evicts_nobody_after_a_restart():
    cluster = stored_but_unheard()
    cluster.set_node("n2", node("n2"))
    cluster.restart()
    assert cluster.scheduler.preemptions("low1") == []
    cluster.settle()
    assert (cluster.running, cluster.victims) == ({"low1", "high"}, [])


def test_a_stored_nomination_for_other_pods_is_not_taken_for_an_answer():
    cluster = stored_but_unheard()
    nomination = cluster.jobs["high"].nomination
    cluster.jobs["high"].nomination = replace(nomination, placements=())
    cluster.restart()
    cluster.settle()
    cluster.reap()
    assert cluster.placed("high") == ["n1"]


def test_a_preemptor_looks_elsewhere_when_a_victim_is_stuck():
    cluster = crowded(nodes(2), 8, 8)
    cluster.submit("high", pods(1, gpu=8), queue="q", priority=1)
    cluster.wait(299)
    assert cluster.victims == ["low2"]
    cluster.wait(1)
    cluster.reap("low1")
    assert (cluster.victims, cluster.placed("high")) == (["low2", "low1"], ["n1"])


def test_a_stuck_victim_does_not_keep_the_rest_of_a_nomination_idle():
    cluster = crowded(nodes(1), 4, 4)
    cluster.submit("high", pods(1, gpu=8), queue="q", priority=1)
    cluster.reap("low1")
    cluster.wait(300)
    assert (cluster.running, cluster.state("high")) == ({"low1"}, Cause.NODES)


def test_a_preemptor_does_not_wait_for_the_victims_of_another():
    cluster = crowded(nodes(2), 8, 8, quota=16)
    for name in ("first", "second"):
        cluster.submit(name, pods(1, gpu=8), queue="q", priority=1)
    assert cluster.victims == ["low2", "low1"]
    cluster.reap("low1")
    assert cluster.running == {"second"}


def test_a_job_that_fits_both_before_and_after_an_eviction_starts_at_once():
    cluster = crowded(nodes(1), 5)
    cluster.submit("high", pods(1, gpu=4), queue="q", priority=1)
    cluster.submit("pad", pods(1), queue="q")
    assert cluster.submit("small", pods(1, gpu=3), queue="q", priority=1) == "running"
    cluster.reap()
    assert cluster.running == {"pad", "high", "small"}


def test_a_preemptor_does_not_take_held_room_in_place_of_its_victims():
    cluster = Cluster(nodes(1), queue("q", 99, within_queue=LOWER))
    cluster.submit("low", pods(1, gpu=2), queue="q")
    cluster.submit("other", pods(1, gpu=1))
    cluster.submit("big", pods(1, gpu=6), priority=5)
    cluster.wait(3600)
    cluster.submit("high", pods(1, gpu=1), queue="q", priority=1, settle=False)
    for _ in range(2):
        cluster.scheduler.run_pass(cluster.now)
        assert cluster.state("high") == "nominated"
        cluster.set_queues(*cluster.members)


def test_a_hold_does_not_take_what_was_freed_for_a_preemptor():
    cluster = crowded(nodes(1, gpu=12), 4, 4, 4)
    cluster.submit("big", pods(1, gpu=8), priority=5)
    cluster.wait(3599)
    cluster.submit("high", pods(1, gpu=4), queue="q", priority=1)
    cluster.wait(1)
    assert cluster.refusal("big").held
    cluster.reap()
    assert (cluster.running, cluster.victims) == ({"low1", "low2", "high"}, ["low3"])


def test_a_preemptor_looks_elsewhere_when_a_stranger_takes_its_place():
    cluster = crowded(nodes(2), 8, 8)
    cluster.submit("high", pods(1, gpu=8), queue="q", priority=1)
    cluster.unmanaged_pod("other", "n2", gpu=1)
    cluster.settle()
    assert cluster.victims == ["low2", "low1"]


def test_room_held_for_a_repair_does_not_shield_the_job_from_preemption():
    cluster = crowded(nodes(2), quota=16)
    cluster.submit("low", pods(2, gpu=8), queue="q")
    cluster.lose("low", "n2")
    cluster.set_node("n2", node("n2", gpu=4))
    cluster.settle()
    assert cluster.refusal("low").held
    cluster.submit("high", pods(3, gpu=4), queue="q", priority=1)
    cluster.reap()
    assert cluster.running == {"high"}
