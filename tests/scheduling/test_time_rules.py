"""Reservations, the least run time, and past use."""

import pytest

from gangline.scheduling import Cause, PastUse, Policy, TimeRules, UserRules
from tests.scheduling.builders import GPU, Cluster, cohort, nodes, pods, queue, table

HOUR = 3600
NODE = pods(gpu=8)


@pytest.mark.parametrize("restart", [False, True])
@table("limit, starts", {"in time": (HOUR - 1, True), "too late": (HOUR + 1, False), "none": (None, False)})
def test_before_maintenance_its_nodes_take_only_jobs_that_end_in_time(limit, starts, restart):
    cluster = Cluster(nodes(1))
    cluster.reserve("upgrade", HOUR, HOUR, ["n1"])
    if restart:
        cluster.restart()
    assert cluster.submit("job", NODE, limit=limit) == ("running" if starts else Cause.RESERVED)
    if not starts:
        assert "Reservation upgrade" in cluster.refusal("job").message
        assert not cluster.refusal("job").never
        cluster.wait(2 * HOUR)
        assert cluster.running == {"job"}


def test_a_job_that_a_reservation_keeps_out_holds_no_room_from_others():
    cluster = Cluster(nodes(2), patience=60)
    cluster.reserve("upgrade", 9 * HOUR, HOUR, ["n1"])
    cluster.submit("big", pods(2, gpu=8))
    cluster.wait(60)
    assert cluster.submit("small", NODE) == "running"


def test_no_start_is_promised_that_would_run_into_a_reservation():
    cluster = Cluster(nodes(1), patience=60)
    cluster.reserve("upgrade", 3 * HOUR, HOUR, ["n1"])
    cluster.submit("running", NODE, limit=2 * HOUR)
    cluster.submit("next", NODE, limit=2 * HOUR)
    cluster.wait(60)
    assert (cluster.state("next"), cluster.scheduler.promises()) == (Cause.NODES, {})
    cluster.wait(HOUR)
    assert cluster.state("next") == Cause.RESERVED


def test_nobody_is_preempted_for_room_that_is_reserved():
    cluster = Cluster(nodes(1), queue("q", 99, within_queue=Policy.LOWER))
    cluster.submit("low", NODE, queue="q")
    cluster.reserve("upgrade", HOUR, HOUR, ["n1"])
    assert (cluster.submit("high", NODE, queue="q", priority=1), cluster.victims) == (Cause.RESERVED, [])


def test_a_queue_uses_its_reserved_nodes_first_and_alone():
    cluster = Cluster(nodes(2), queue("ours", 99), queue("theirs", 99))
    cluster.reserve("course", 0, HOUR, ["n2"], ["ours"])
    cluster.submit("mine", pods(gpu=4), queue="ours")
    assert cluster.placed("mine") == ["n2"]
    assert cluster.submit("first", NODE, queue="theirs") == "running"
    assert cluster.submit("second", pods(gpu=1), queue="theirs") == Cause.RESERVED


def test_of_a_node_that_is_reserved_in_part_others_have_the_rest_whatever_its_owners_use():
    cluster = Cluster(nodes(1), queue("ours", 99), queue("theirs", 99))
    cluster.reserve("course", 0, HOUR, {"n1": 3}, ["ours"])
    cluster.submit("mine", pods(gpu=2), queue="ours")
    assert cluster.submit("too-large", pods(gpu=6), queue="theirs") == Cause.RESERVED
    assert cluster.submit("rest", pods(gpu=5), queue="theirs") == "running"


def test_from_a_part_of_a_node_only_the_latest_jobs_must_go():
    cluster = Cluster(nodes(1))
    for name in "abcd":
        cluster.submit(name, pods(gpu=2))
    cluster.reserve("course", 0, HOUR, {"n1": 3}, ["ours"])
    assert [name for name in "abcd" if cluster.scheduler.intruding(name, cluster.reservations[0])] == [
        "c",
        "d",
    ]


@pytest.mark.parametrize("restart", [False, True])
def test_a_job_is_not_preempted_before_its_least_run_time_and_the_preemptor_says_when(restart):
    cluster = Cluster(nodes(2), queue("q", 99, within_queue=Policy.LOWER, times=TimeRules(min_run_time=600)))
    cluster.submit("older", NODE, queue="q")
    cluster.wait(100)
    cluster.submit("newer", NODE, queue="q")
    assert cluster.submit("high", NODE, queue="q", priority=1) == Cause.MIN_RUN_TIME
    if restart:
        cluster.restart()
    cluster.wait(499)
    assert ("at 1970-01-01T00:10:01Z" in cluster.refusal("high").message, cluster.victims) == (True, [])
    cluster.wait(1)
    assert cluster.victims == ["older"]


def test_an_elastic_job_gives_up_spare_pods_within_its_least_run_time():
    cluster = Cluster(nodes(2), queue("q", 99, within_queue=Policy.LOWER, times=TimeRules(min_run_time=600)))
    cluster.submit("elastic", pods(1, gpu=8, step=1), queue="q")
    cluster.scale("elastic", workers=2)
    assert cluster.submit("high", NODE, queue="q", priority=1) == "nominated"
    assert len(cluster.placed("elastic")) == 1


@table(
    "rules, past, who",
    {
        "users": (UserRules(fair=True), PastUse(of_users={("q", "a"): {GPU: 0.1}}), "user"),
        "namespaces": (
            UserRules(fair_between_namespaces=True),
            PastUse(of_namespaces={("q", "a"): {GPU: 0.1}}),
            "namespace",
        ),
    },
)
def test_who_has_used_less_goes_first(rules, past, who):
    cluster = Cluster(nodes(1), queue("q", 8, users=rules))
    cluster.scheduler.set_past_use(past)
    cluster.submit("running", NODE, queue="q", **{who: "c"})
    for name in "ab":
        cluster.submit(name, NODE, queue="q", **{who: name})
    cluster.delete("running")
    assert cluster.running == {"b"}


def test_the_queue_that_has_borrowed_less_goes_first():
    cluster = Cluster(nodes(1), cohort("all", 8), *(queue(name, 0, parent="all", weight=1) for name in "abc"))
    cluster.scheduler.set_past_use(PastUse({"a": {GPU: 0.1}}))
    for name in "cab":
        cluster.submit(name, NODE, queue=name)
    cluster.delete("c")
    assert cluster.running == {"b"}
