"""Whatever one job asks costs a bounded amount of work, and can fail only that job."""

import pytest

from gangline.model.selectors import Operator, Requirement
from gangline.scheduling import Cause, HostPort, PodTerm, Policy, _packing, _turn
from tests.scheduling.builders import GPU, HOST, NAMESPACE, Cluster, near, node, nodes, pod_info, pods, queue

APART = pod_info({"app": "a"}, anti_affinity=[near(app="a")])


@pytest.fixture
def searches(monkeypatch):
    """The number of pod sets in each exhaustive search."""
    seen, real = [], _packing.Snapshot._search
    monkeypatch.setattr(
        _packing.Snapshot, "_search", lambda s, parts: seen.append(len(parts)) or real(s, parts)
    )
    return seen


def apart_by_own_terms(count):
    """Each set has a term of its own, so that counting does not refute them."""
    for name in map(str, range(count)):
        term = PodTerm((Requirement("set", Operator.NOT_IN, (name,)),), HOST, frozenset({NAMESPACE}))
        yield pods(gpu=1, name=name, who=pod_info({"set": name}, anti_affinity=[term]))


@pytest.mark.parametrize("who", [APART, pod_info(ports=[HostPort(80)])], ids=["anti-affinity", "host port"])
@pytest.mark.parametrize(("sets", "count"), [(10, 1), (1, 30), (3, 4)])
def test_counting_refutes_more_pods_than_nodes_to_keep_them_apart(searches, who, sets, count):
    cluster = Cluster(nodes(sets * count - 1))
    cluster.submit("job", *(pods(count, gpu=1, name=f"set{n}", who=who) for n in range(sets)))
    assert (cluster.refusal("job").never, searches) == (True, [])
    assert f"{sets * count - 1} {'fit' if sets == 1 else 'have room'}" in cluster.refusal("job").message
    cluster.set_node("last", node("last"))
    cluster.settle()
    assert len(set(cluster.placed("job"))) == sets * count


def test_nodes_without_the_topology_label_take_any_number_of_pods():
    cluster = Cluster([node("zoned", zone="a"), node("bare")])
    who = pod_info({"app": "a"}, anti_affinity=[near("zone", app="a")])
    assert cluster.submit("job", pods(5, gpu=2, who=who)) == "running"
    assert cluster.placed("job") == [*["bare"] * 4, "zoned"]


@pytest.mark.parametrize("size", [9, 31])
def test_a_job_costs_a_bounded_amount_of_work_however_hard_it_is(monkeypatch, size):
    calls, real = [], _packing.Snapshot.room
    monkeypatch.setattr(_packing.Snapshot, "room", lambda *a, **k: calls.append(1) or real(*a, **k))
    cluster = Cluster(nodes(size))
    cluster.submit("job", *apart_by_own_terms(size + 1))
    assert "gave up" in str(cluster.refusal("job"))
    assert len(calls) < 1000


def test_a_newcomer_that_the_answer_does_not_depend_on_causes_no_new_search(searches):
    cluster = Cluster([*nodes(9), node("cpu", gpu=0)])
    cluster.submit("hard", *apart_by_own_terms(10))
    assert searches
    searches.clear()
    for priority in range(3):
        elsewhere = pods(cpu=1, who=pod_info(namespace="other"))
        assert cluster.submit("new", elsewhere, priority=priority, namespace="other") == "running"
        cluster.delete("new")
    assert searches == []
    cluster.set_node("tenth", node("tenth"))
    cluster.settle()
    assert cluster.state("hard") == "running"


def test_a_pod_that_no_waiting_job_selects_causes_no_pass():
    cluster = Cluster(nodes(2))
    cluster.submit("job", pods(3, who=APART))
    cluster.unmanaged_pod("unrelated", "n1", gpu=1, who=pod_info({"app": "b"}))
    assert cluster.scheduler.due > cluster.now
    cluster.unmanaged_pod("selected", "n1", gpu=1, who=pod_info({"app": "a"}))
    assert cluster.scheduler.due <= cluster.now


def test_a_label_causes_a_pass_only_if_something_selects_it():
    cluster = Cluster(nodes(1, pool="a"))
    cluster.submit("job", pods(gpu=1, selector=(Requirement("pool", Operator.IN, ("b",)),)))
    for second in range(3):
        cluster.set_node("n1", node("n1", pool="a", heartbeat=str(second)))
        assert cluster.scheduler.due > cluster.now
    latest = pods(gpu=1, selector=(Requirement("heartbeat", Operator.IN, ("2",)),))
    assert cluster.submit("latest", latest) == "running"
    cluster.set_node("n1", node("n1", pool="b", heartbeat="2"))
    cluster.settle()
    assert cluster.state("job") == "running"


def test_an_exception_in_one_placement_refuses_that_job_alone(monkeypatch):
    real = _turn.place
    monkeypatch.setattr(_turn, "place", lambda s, b, sets: 1 / (sets[0].name != "bad") and real(s, b, sets))
    cluster = Cluster(nodes(1))
    cluster.submit("bad", pods(gpu=1, name="bad"), settle=False)
    assert cluster.submit("good", pods(gpu=8)) == "running"
    assert cluster.state("bad") is Cause.ERROR
    assert "ZeroDivisionError" in cluster.refusal("bad").message
    assert [job for job, _ in cluster.errors] == ["bad"]
    cluster.errors.clear()


def test_pods_of_absurd_size_fill_their_node_and_leave_it_as_it_was():
    cluster = Cluster(nodes(2))
    assert cluster.submit("first", pods(gpu=1)) == "running"
    for number in range(20):
        cluster.unmanaged_pod(f"huge{number}", "n2", gpu=2**60)
    assert cluster.submit("job", pods(gpu=8)) is Cause.NODES
    cluster.set_node("cpu", node("cpu", gpu=0))
    for number in range(20):
        assert cluster.state("job") is Cause.NODES
        cluster.set_pod(f"huge{number}", None)
        cluster.settle()
    assert (cluster.placed("job"), cluster.scheduler.on_node("n2")[GPU]) == (["n2"], 8)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("reclaim", [Policy.NEVER, Policy.ANY])
def test_the_jobs_of_a_deleted_queue_count_against_its_cohort_until_they_end(restart, reclaim):
    lender = queue("lender", 8, parent="all", reclaim=reclaim)
    cluster = Cluster(nodes(2), lender, queue("borrower", 0, parent="all"))
    assert cluster.submit("borrowed", pods(gpu=8), queue="borrower") == "running"
    cluster.set_queues(lender)
    if restart:
        cluster.restart()
    cluster.submit("own", pods(gpu=8), queue="lender")
    if reclaim is Policy.ANY:
        assert (cluster.victims, cluster.state("own")) == (["borrowed"], "nominated")
        cluster.reap()
    else:
        assert (cluster.running, cluster.state("own")) == ({"borrowed"}, Cause.QUOTA)
        cluster.delete("borrowed")
    assert cluster.running == {"own"}


def test_a_job_that_may_not_preempt_only_waits():
    cluster = Cluster(nodes(1), queue("q", 8, within_queue=Policy.LOWER))
    cluster.submit("low", pods(gpu=8), queue="q")
    assert cluster.submit("high", pods(gpu=8), queue="q", priority=1, preempts=False) is Cause.QUOTA
    assert cluster.victims == []
    assert cluster.submit("its peer", pods(gpu=8), queue="q", priority=1) == "nominated"
