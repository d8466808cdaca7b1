import pytest
from msgspec.structs import replace

from gangline.model.selectors import Taint, Toleration
from gangline.scheduling import Ask, Cause, Flavor, Quota, ResourceGroup, Rules, Scheduler
from tests.scheduling.builders import GPU, Cluster, cohort, gpus, node, nodes, pods, queue, table, where

TYPES = [node("a1", type="a100"), node("a2", type="a100"), node("t1", gpu=16, type="t4")]
FLAVORS = {"a100": Flavor({"type": "a100"}), "t4": Flavor({"type": "t4"})}


def flood(cluster, name, count=40):
    """Submit jobs of one GPU to a queue, and return how many of them run."""
    jobs = [f"{name}{number}" for number in range(count)]
    for job in jobs:
        cluster.submit(job, pods(1, gpu=1), queue=name, settle=False)
    cluster.settle()
    return len(cluster.running.intersection(jobs))


def test_quota_holds_a_job_and_comes_back_as_the_pods_go():
    cluster = Cluster(nodes(4), queue("q", 8))
    cluster.submit("first", pods(2, gpu=4), queue="q")
    assert cluster.submit("second", pods(1, gpu=4), queue="q") == Cause.QUOTA
    cluster.delete("first", linger=True)
    assert (cluster.running, cluster.scheduler.used("q")) == (set(), {("any", GPU): 8})
    cluster.set_pod("first-1", None)
    cluster.settle()
    assert (cluster.running, cluster.scheduler.used("q")) == ({"second"}, {("any", GPU): 8})


@table(
    "quota, pod_set, expected",
    {
        "the first": ({"a100": 16, "t4": 16}, pods(1, gpu=8), "a100"),
        "the first in the queue's order": ({"t4": 16, "a100": 16}, pods(1, gpu=8), "t4"),
        "the first with quota": ({"a100": 4, "t4": 16}, pods(1, gpu=8), "t4"),
        "the first whose nodes take the pods": ({"a100": 16, "t4": 16}, pods(1, gpu=12), "t4"),
        "one that the selector allows": (
            {"a100": 16, "t4": 16},
            pods(gpu=1, selector=where(type="t4")),
            "t4",
        ),
        "one that the label rule prefers": (
            {"a100": 16, "t4": 16},
            pods(1, gpu=1, hard=(where(type="t4"), where(type="a100"))),
            "t4",
        ),
    },
)
def test_a_flavor_is_chosen_only_if_its_quota_and_its_nodes_take_the_pods(quota, pod_set, expected):
    cluster = Cluster(TYPES, queue("q", gpus(**quota)), flavors=FLAVORS)
    cluster.submit("job", pod_set, queue="q")
    assert cluster.choice("job").flavors == {GPU: expected}
    assert {cluster.nodes[name].labels["type"] for name in cluster.placed("job")} == {expected}


def test_a_set_gives_up_its_first_flavor_for_a_set_that_has_no_other():
    cluster = Cluster(TYPES, queue("q", gpus(a100=8, t4=8)), flavors=FLAVORS)
    cluster.submit(
        "job", pods(1, gpu=8), pods(1, gpu=1, name="picky", selector=where(type="a100")), queue="q"
    )
    assert cluster.placed("job") == ["a1", "t1"]


def test_a_set_takes_one_flavor_from_each_resource_group():
    cpus = ResourceGroup(("cpu",), {"cores": {"cpu": Quota(4000)}})
    cluster = Cluster(TYPES, queue("q", (cpus, *gpus(t4=8))), flavors={**FLAVORS, "cores": Flavor()})
    cluster.submit("job", pods(1, gpu=1, cpu=3), queue="q")
    assert cluster.choice("job").flavors == {"cpu": "cores", GPU: "t4"}
    assert cluster.submit("next", pods(1, gpu=1, cpu=3), queue="q") == Cause.QUOTA


SPOT, BEARS_SPOT = Taint("spot", "NoSchedule"), Toleration("spot", "Exists")


@table(
    "flavor, tolerations, expected",
    {
        "its taint keeps a job out": (Flavor(taints=(SPOT,)), (), Cause.NO_FLAVOR),
        "unless the job tolerates it": (Flavor(taints=(SPOT,)), (BEARS_SPOT,), "running"),
        "its toleration opens its nodes": (Flavor(tolerations=(BEARS_SPOT,)), (), "running"),
        "which are otherwise closed": (Flavor(), (), Cause.NODES),
    },
)
def test_a_flavors_taints_and_tolerations_count(flavor, tolerations, expected):
    cluster = Cluster(nodes(1, taints=[SPOT]), queue("q", 8), flavors={"any": flavor})
    assert cluster.submit("job", pods(1, gpu=1, tolerations=tolerations), queue="q") == expected


@pytest.mark.parametrize(("borrow_last", "expected"), [(False, "a100"), (True, "t4")])
def test_a_queue_may_try_its_next_flavor_before_it_borrows(borrow_last, expected):
    mine = queue("q", gpus(a100=0, t4=8), parent="c", borrow_last=borrow_last)
    cluster = Cluster(TYPES, mine, queue("lender", gpus(a100=8), parent="c"), flavors=FLAVORS)
    cluster.submit("job", pods(1, gpu=8), queue="q")
    assert cluster.choice("job").flavors == {GPU: expected}


@table(
    "members, expected",
    {
        "no cohort": ([queue("a", 4), queue("b", 6)], 4),
        "another cohort": ([queue("a", 4, parent="c"), queue("b", 6, parent="d")], 4),
        "a cohort with no object": ([queue("a", 4, parent="c"), queue("b", 6, parent="c")], 10),
        "borrowing limit": ([queue("a", 4, borrow=1, parent="c"), queue("b", 6, parent="c")], 5),
        "lending limit": ([queue("a", 4, parent="c"), queue("b", 6, lend=2, parent="c")], 6),
        "its own lending limit": ([queue("a", 4, lend=1, parent="c"), queue("b", 6, parent="c")], 10),
        "the cohort's own quota": ([queue("a", 4, parent="c"), cohort("c", 3)], 7),
        "a cousin": ([queue("a", 4, parent="c"), cohort("c", parent="top"), queue("b", 6, parent="top")], 10),
        "the cohort's borrowing limit": (
            [queue("a", 4, parent="c"), cohort("c", 1, borrow=2, parent="top"), queue("b", 6, parent="top")],
            7,
        ),
        "another cohort's lending limit": (
            [queue("a", 4, parent="top"), cohort("d", 1, lend=3, parent="top"), queue("b", 6, parent="d")],
            7,
        ),
    },
)
def test_a_queue_borrows_what_its_tree_lends(members, expected):
    assert flood(Cluster(nodes(5), *members), "a") == expected


def test_what_a_lending_limit_keeps_is_there_when_its_queue_wants_it():
    cluster = Cluster(nodes(5), queue("a", 4, parent="c"), queue("b", 6, lend=2, parent="c"))
    assert (flood(cluster, "a"), flood(cluster, "b")) == (6, 4)


def test_a_job_within_its_own_quota_goes_before_an_older_and_higher_borrower():
    cluster = Cluster(nodes(5), queue("a", 0, parent="c"), queue("b", 8, parent="c"))
    cluster.submit("borrower", pods(1, gpu=8), queue="a", priority=9, settle=False)
    cluster.submit("owner", pods(1, gpu=8), queue="b")
    assert cluster.running == {"owner"}


@table(
    "weights, rules, expected",
    {
        "off: by age": ((None, None), {}, (12, 0)),
        "on for the controller": ((None, None), {"fair_sharing": True}, (6, 6)),
        "by weight": ((1.0, 3.0), {}, (3, 9)),
        "weight 0 is last": ((0.0, 1.0), {}, (0, 12)),
    },
)
def test_fair_sharing_divides_what_is_lent(weights, rules, expected):
    queues = [queue(name, 0, parent="c", weight=weight) for name, weight in zip("ab", weights, strict=True)]
    cluster = Cluster(nodes(5), cohort("c", 12), *queues, **rules)
    for name in "ab":
        for number in range(12):
            cluster.submit(f"{name}{number}", pods(1, gpu=1), queue=name, settle=False)
    cluster.settle()
    assert tuple(sum(job[0] == name for job in cluster.running) for name in "ab") == expected


def test_fair_sharing_divides_among_cohorts_before_their_queues():
    queues = [queue("a", 0, parent="two"), queue("b", 0, parent="two"), queue("c", 0, parent="top")]
    cluster = Cluster(nodes(5), cohort("top", 12), cohort("two", parent="top"), *queues, fair_sharing=True)
    for name in "abc":
        for number in range(12):
            cluster.submit(f"{name}{number}", pods(1, gpu=1), queue=name, settle=False)
    cluster.settle()
    assert [sum(job[0] == name for job in cluster.running) for name in "abc"] == [3, 3, 6]


@table(
    "selector, expected",
    {
        "empty admits all": ((), "running"),
        "absent admits none": (None, Cause.MISCONFIGURED),
        "matching": (where(org="ml"), "running"),
        "not matching": (where(org="web"), Cause.MISCONFIGURED),
    },
)
def test_a_queue_admits_only_its_namespaces(selector, expected):
    cluster = Cluster(nodes(1), queue("q", 8, namespaces=selector))
    cluster.set_namespace("team", org="ml")
    assert cluster.submit("job", pods(1, gpu=1), queue="q") == expected


def test_a_job_of_the_wrong_namespace_blocks_nobody_and_starts_when_that_is_labelled():
    cluster = Cluster(nodes(1), queue("q", 8, namespaces=where(org="ml"), strict=True))
    cluster.set_namespace("team", org="ml")
    cluster.submit("outsider", pods(1, gpu=1), queue="q", namespace="other")
    assert cluster.submit("insider", pods(1, gpu=1), queue="q") == "running"
    cluster.set_namespace("other", org="ml")
    cluster.settle()
    assert cluster.running == {"insider", "outsider"}


def test_a_stopped_queue_keeps_its_running_jobs_and_admits_none_until_it_is_started():
    cluster = Cluster(nodes(1), queue("q", 8))
    cluster.submit("early", pods(1, gpu=1), queue="q")
    cluster.set_queues(queue("q", 8, stopped=True))
    assert cluster.submit("late", pods(1, gpu=1), queue="q") == Cause.STOPPED
    cluster.set_queues(queue("q", 8))
    cluster.settle()
    assert (cluster.running, cluster.scheduler.used("q")) == ({"early", "late"}, {("any", GPU): 2})


def test_jobs_start_by_priority_and_then_by_age():
    cluster, started = Cluster(nodes(1), queue("q", 8)), []
    for name, priority in {"first": 0, "old": 0, "young": 0, "urgent": 5}.items():
        cluster.submit(name, pods(1, gpu=8), queue="q", priority=priority)
    assert [ask.job for ask in cluster.scheduler.line("q")] == ["urgent", "old", "young"]
    while cluster.running:
        started += cluster.running
        cluster.delete(*cluster.running)
    assert started == ["first", "urgent", "old", "young"]


@table(
    "strict, head, expected",
    {
        "BestEffortFIFO passes a job that waits": (False, 8, "running"),
        "BestEffortFIFO passes a job that never fits": (False, 9, "running"),
        "StrictFIFO does not": (True, 8, Cause.BEHIND),
        "StrictFIFO does not, even if it never fits": (True, 9, Cause.BEHIND),
    },
)
def test_the_strategy_says_whether_a_later_job_may_pass(strict, head, expected):
    cluster = Cluster(nodes(2), queue("q", 8, strict=strict), queue("other", 8))
    cluster.submit("running", pods(1, gpu=4), queue="q")
    cluster.submit("head", pods(head, gpu=1), queue="q")
    assert cluster.submit("small", pods(1, gpu=1), queue="q") == expected
    assert cluster.submit("urgent", pods(1, gpu=1), queue="q", priority=1) == "running"
    assert cluster.submit("elsewhere", pods(1, gpu=1), queue="other") == "running"
    cluster.delete("head")
    assert "small" in cluster.running


def test_an_offer_is_counted_once_while_its_grant_is_being_stored():
    cluster = Cluster(nodes(1), queue("q", 8))
    cluster.submit("first", pods(1, gpu=4), queue="q", settle=False)
    scheduler = cluster.scheduler
    scheduler.run_pass(cluster.now)
    assert scheduler.used("q") == {("any", GPU): 4}
    cluster.decide(cluster.jobs["first"])
    scheduler.set_grant("first", cluster.jobs["first"].grant())
    assert cluster.submit("second", pods(1, gpu=4), queue="q") == "running"


@pytest.mark.parametrize("serial_moves_on", [False, True])
def test_an_offer_that_is_not_taken_goes_to_the_next_job(serial_moves_on):
    cluster = Cluster(nodes(1))
    cluster.submit("first", pods(1, gpu=4, step=1))
    cluster.scale("first", workers=2, settle=False)
    cluster.submit("second", pods(1, gpu=4), settle=False)
    cluster.scheduler.run_pass(cluster.now)
    first = cluster.jobs["first"]
    first.record = replace(first.record, serial=first.record.serial + serial_moves_on)
    cluster.scheduler.set_grant("first", cluster.jobs["first"].grant())
    cluster.scale("first", workers=1)
    assert cluster.running == {"first", "second"}


def test_of_grants_that_together_pass_a_quota_the_latest_is_overdrawn():
    cluster = Cluster(TYPES, queue("q", gpus(a100=8, t4=8)), flavors=FLAVORS)
    for name in ("early", "late", "other-flavor"):
        cluster.submit(name, pods(1, gpu=4), queue="q")
    assert not any(map(cluster.scheduler.overdrawn, cluster.jobs))
    pod = cluster.pods["early-1"]
    cluster.set_pod("early-1", replace(pod, charge=replace(pod.charge, requests={GPU: 5})))
    assert list(filter(cluster.scheduler.overdrawn, cluster.jobs)) == ["late"]


def test_jobs_of_one_second_go_by_name_whatever_their_uids():
    scheduler = Scheduler(Rules())
    for uid, name in (("1", "train-c"), ("2", "train-a"), ("3", "train-b")):
        scheduler.set_ask(uid, Ask(uid, "team", (pods(1),), since=100, name=name))
    assert [each.name for each in scheduler.line("")] == ["train-a", "train-b", "train-c"]
