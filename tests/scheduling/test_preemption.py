import pytest
from msgspec.structs import replace

from gangline.lifecycle.record import Attempt
from gangline.scheduling import Cause, Flavor, HostPort, Policy
from tests.scheduling.builders import (
    GPU,
    HOST,
    Cluster,
    cohort,
    crowded,
    gpus,
    nodes,
    pod_info,
    pods,
    queue,
    table,
    where,
)

LOWER, ANY = Policy.LOWER, Policy.ANY


def reasons(cluster):
    return {each.job: each.reason for each in cluster.evicted}


def test_a_preemptor_evicts_one_of_two_victims_and_starts_when_its_pods_are_gone():
    cluster = crowded(nodes(4), 4, 4, quota=8)
    assert cluster.submit("high", pods(1, gpu=4), queue="q", priority=7) == "nominated"
    assert [each.job for each in cluster.evicted] == ["low2"]
    assert "for a job of priority 7 in ClusterQueue q" in cluster.jobs["low2"].record.eviction.message
    cluster.reap()
    assert (cluster.running, cluster.state("low2")) == ({"low1", "high"}, Cause.QUOTA)


def test_no_victim_hears_of_a_nomination_before_it_is_stored():
    cluster = crowded(nodes(1), 8)
    cluster.submit("high", pods(1, gpu=8), queue="q", priority=1, settle=False)
    scheduler = cluster.scheduler
    assert (scheduler.run_pass(cluster.now), scheduler.preemptions("low1")) == ({"high"}, [])
    scheduler.set_ask("high", scheduler.asked("high"), scheduler.verdict("high"))
    assert (scheduler.run_pass(cluster.now), len(scheduler.preemptions("low1"))) == ({"low1"}, 1)


@table(
    "policy, priority, older, evicts",
    {
        "Never": (Policy.NEVER, 1, False, False),
        "LowerPriority": (LOWER, 1, False, True),
        "LowerPriority, not an equal": (LOWER, 0, True, False),
        "LowerOrNewerEqualPriority": (Policy.LOWER_OR_NEWER, 1, False, True),
        "LowerOrNewerEqualPriority, a newer equal": (Policy.LOWER_OR_NEWER, 0, True, True),
        "LowerOrNewerEqualPriority, not an older equal": (Policy.LOWER_OR_NEWER, 0, False, False),
        "LowerOrNewerEqualPriority, not a newer higher": (Policy.LOWER_OR_NEWER, -1, True, False),
    },
)
def test_within_a_queue_the_policy_says_who_may_be_displaced(policy, priority, older, evicts):
    cluster = Cluster(nodes(2), queue("q", 8, within_queue=policy))
    cluster.now = 100
    cluster.submit("there", pods(1, gpu=8), queue="q")
    cluster.now = 50 if older else 150
    cluster.submit("new", pods(1, gpu=8), queue="q", priority=priority)
    assert reasons(cluster) == ({"there": "InClusterQueue"} if evicts else {})


RECLAIMED, WHILE_BORROWING = "InCohortReclamation", "InCohortReclaimWhileBorrowing"
BORROWS_TOO = {"reclaim": LOWER, "while_borrowing": LOWER}


@table(
    "terms, size, priority, expected",
    {
        "Never": ({}, 4, 9, None),
        "LowerPriority": ({"reclaim": LOWER}, 4, 9, RECLAIMED),
        "LowerPriority, not an equal": ({"reclaim": LOWER}, 4, 5, None),
        "Any": ({"reclaim": ANY}, 4, 0, RECLAIMED),
        "not in order to borrow": ({"reclaim": ANY}, 5, 9, None),
        "unless borrowWithinCohort allows": (BORROWS_TOO, 5, 9, WHILE_BORROWING),
        "a lower priority": ({**BORROWS_TOO, "reclaim": ANY}, 5, 5, None),
        "up to its threshold": ({**BORROWS_TOO, "while_borrowing_up_to": 5}, 5, 9, WHILE_BORROWING),
        "and not above": ({**BORROWS_TOO, "while_borrowing_up_to": 4}, 5, 9, None),
    },
)
def test_within_a_cohort_the_policy_says_which_borrower_may_be_displaced(terms, size, priority, expected):
    cluster = Cluster(nodes(2), queue("mine", 4, parent="c", **terms), queue("theirs", 4, parent="c"))
    cluster.submit("borrower", pods(1, gpu=8), queue="theirs", priority=5)
    cluster.submit("new", pods(1, gpu=size), queue="mine", priority=priority)
    cluster.reap()
    assert reasons(cluster).get("borrower") == expected
    assert cluster.running == {"new" if expected else "borrower"}


def test_a_queue_loses_jobs_only_down_to_its_own_quota():
    cluster = Cluster(nodes(1), queue("mine", 8, parent="c", reclaim=ANY), queue("theirs", 4, parent="c"))
    for name in ("one", "two"):
        cluster.submit(name, pods(1, gpu=4), queue="theirs")
    assert cluster.submit("whole-node", pods(1, gpu=8), queue="mine") == Cause.QUOTA
    assert cluster.victims == []
    cluster.submit("half", pods(1, gpu=4), queue="mine")
    assert cluster.victims == ["two"]


@pytest.mark.parametrize(("need", "victims"), [(5, 5), (6, 0)])
def test_a_queue_that_has_borrowed_much_loses_many_jobs_and_still_keeps_its_own_quota(need, victims):
    cluster = Cluster(nodes(1), queue("mine", 8, parent="c", reclaim=ANY), queue("theirs", 3, parent="c"))
    for number in range(8):
        cluster.submit(f"job{number}", pods(1, gpu=1), queue="theirs")
    cluster.submit("new", pods(1, gpu=need), queue="mine")
    assert len(cluster.victims) == victims


def test_a_queue_has_not_borrowed_what_is_only_held_for_its_job():
    members = queue("mine", 8, parent="c", reclaim=ANY), queue("theirs", 8, parent="c"), cohort("c", 8)
    cluster = Cluster(nodes(2), *members)
    cluster.submit("owner", pods(1, gpu=8), queue="theirs")
    cluster.submit("hurt", pods(1, gpu=8, selector=where(**{HOST: "n2"})), queue="theirs")
    cluster.lose("hurt", "n2")
    cluster.set_node("n2", None)
    cluster.submit("new", pods(1, gpu=4), queue="mine")
    assert (cluster.refusal("hurt").held, cluster.victims) == (True, [])


def test_a_cohort_takes_back_what_it_lent_to_another():
    members = [queue("mine", 0, parent="ours", reclaim=ANY), cohort("ours", 8, parent="top")]
    cluster = Cluster(nodes(2), *members, queue("theirs", 0, parent="top"))
    cluster.submit("borrower", pods(1, gpu=8), queue="theirs", priority=9)
    cluster.submit("new", pods(1, gpu=8), queue="mine")
    assert reasons(cluster) == {"borrower": RECLAIMED}


def test_what_a_queue_keeps_for_itself_counts_when_its_cohort_takes_back():
    members = [queue("mine", 4, lend=0, parent="ours", reclaim=ANY), cohort("ours", 4, parent="top")]
    cluster = Cluster(nodes(2), *members, queue("theirs", 0, parent="top"))
    cluster.submit("borrower", pods(1, gpu=4), queue="theirs")
    cluster.submit("new", pods(1, gpu=8), queue="mine")
    assert reasons(cluster) == {"borrower": RECLAIMED}


def test_fair_sharing_preempts_until_the_shares_are_level():
    queues = [queue(name, 0, parent="c", reclaim=ANY) for name in "ab"]
    cluster = Cluster(nodes(1), cohort("c", 8), *queues, fair_sharing=True)
    for name in "ab":
        for number in range(4):
            cluster.submit(f"{name}{number}", pods(1, gpu=2), queue=name)
            cluster.reap()
    assert cluster.running == {"a0", "a1", "b0", "b1"}
    assert reasons(cluster) == dict.fromkeys(["a3", "a2"], "InCohortFairSharing")


@pytest.mark.parametrize("fair", [False, True])
def test_three_jobs_do_not_displace_each_other_in_a_ring(fair):
    # `small` may take from `theirs`, `theirs` from `big`, and `big` from `small`.
    mine = queue("mine", 2, parent="c", within_queue=LOWER, reclaim=ANY)
    other = queue("other", 4, parent="c", **BORROWS_TOO)
    cluster = Cluster(nodes(1), mine, other, cohort("c", 2), fair_sharing=fair)
    cluster.submit("theirs", pods(1, gpu=7), queue="other", priority=2)
    cluster.submit("big", pods(1, gpu=8), queue="mine", priority=1)
    cluster.submit("small", pods(1, gpu=2), queue="mine")
    assert cluster.victims == []
    assert "would at once displace it" in str(cluster.refusal("small"))
    cluster.delete("big")
    cluster.reap()
    assert cluster.running == {"small"}


@table(
    "attempt, protected_for",
    {"second": (2, 0), "third": (3, 60), "fifth": (5, 240), "at most the patience": (99, 3600)},
)
def test_fair_sharing_lets_a_job_that_keeps_starting_over_run_for_a_time(attempt, protected_for):
    queues = [queue(name, 0, parent="c", reclaim=ANY) for name in "ab"]
    cluster = Cluster(nodes(1), cohort("c", 8), *queues, fair_sharing=True)
    cluster.submit("again", pods(1, gpu=8), queue="a")
    again = cluster.jobs["again"]
    again.record = replace(again.record, attempt=Attempt(attempt))
    cluster.restart()
    cluster.submit("new", pods(1, gpu=2), queue="b")
    if protected_for:
        cluster.wait(protected_for - 1)
        assert cluster.victims == []
        cluster.wait(1)
    assert cluster.victims == ["again"]


def test_victims_are_borrowers_first_then_the_lowest_then_the_latest():
    members = queue("q", 4, parent="c", within_queue=LOWER, reclaim=ANY), queue("other", 0, parent="c")
    cluster = Cluster(nodes(1), *members)
    for name, priority in {"lowest": 0, "early": 1, "late": 1}.items():
        cluster.submit(name, pods(1, gpu=1), queue="q", priority=priority)
    cluster.submit("borrower", pods(1, gpu=1), queue="other", priority=3)
    for number in range(4):
        cluster.submit(f"high{number}", pods(1, gpu=1), queue="q", priority=9)
        cluster.reap()
    assert cluster.victims == ["borrower", "lowest", "late", "early"]


@pytest.mark.parametrize(("early", "expected"), [(False, "second"), (True, "first")])
def test_a_queue_may_preempt_in_a_flavor_before_it_tries_the_next(early, expected):
    terms = queue("q", gpus(first=8, second=8), within_queue=LOWER, preempt_early=early)
    cluster = Cluster(nodes(2), terms, flavors={"first": Flavor(), "second": Flavor()})
    cluster.submit("low", pods(1, gpu=8), queue="q")
    cluster.submit("high", pods(1, gpu=8), queue="q", priority=1)
    cluster.reap()
    assert (cluster.choice("high").flavors[GPU], cluster.victims) == (expected, ["low"] * early)


@pytest.mark.parametrize("first", [False, True])
def test_a_queue_may_preempt_before_it_borrows(first):
    terms = queue("q", 8, parent="c", within_queue=LOWER, borrow_last=True, preempt_before_borrowing=first)
    cluster = Cluster(nodes(2), terms, cohort("c", 8))
    cluster.submit("low", pods(1, gpu=8), queue="q")
    cluster.submit("high", pods(1, gpu=8), queue="q", priority=1)
    cluster.reap()
    assert (cluster.running, cluster.victims) == ({"low", "high"}, ["low"] * first)


def test_nothing_is_evicted_if_no_node_would_come_free():
    cluster = crowded(nodes(4))
    for each in cluster.nodes:
        cluster.unmanaged_pod(f"on-{each}", each, gpu=6)
    cluster.submit("low", pods(4, gpu=2), queue="q")
    assert (cluster.submit("high", pods(1, gpu=8), queue="q", priority=1), cluster.victims) == (
        Cause.NODES,
        [],
    )


@table(
    "sizes, need, expected",
    {
        "a small one, where a large one is enough": ((6, 1, 1), 6, ["low1"]),
        "those on another node": ((4, 4, 4, 2, 2, 4, 4), 8, ["low6", "low7"]),
        "none, where all are needed": ((4, 2, 2), 8, ["low1", "low2", "low3"]),
    },
)
def test_victims_that_are_not_needed_are_spared(sizes, need, expected):
    cluster = crowded(nodes(sum(sizes) // 8), *sizes)
    cluster.submit("high", pods(1, gpu=need), queue="q", priority=1)
    assert sorted(cluster.victims) == expected


def test_a_victim_may_be_needed_for_its_port_alone():
    cluster, web = crowded(nodes(1), 1), pod_info(ports=[HostPort(80)])
    cluster.submit("server", pods(1, who=web), queue="q")
    cluster.submit("high", pods(1, gpu=1, who=web), queue="q", priority=1)
    assert cluster.victims == ["server"]


def test_room_that_is_already_being_freed_spares_a_victim():
    cluster = crowded(nodes(2), 8, 8)
    cluster.delete("low1", linger=True)
    assert (cluster.submit("high", pods(1, gpu=8), queue="q", priority=1), cluster.victims) == (
        "nominated",
        [],
    )
    cluster.reap()
    assert cluster.running == {"low2", "high"}


def test_a_finished_job_gives_its_room_to_anybody():
    cluster = Cluster(nodes(1))
    cluster.submit("done", pods(1, gpu=8), priority=9)
    cluster.submit("next", pods(1, gpu=8))
    cluster.finish("done")
    cluster.reap()
    assert (reasons(cluster), cluster.running) == ({"done": "JobFinished"}, {"next"})
