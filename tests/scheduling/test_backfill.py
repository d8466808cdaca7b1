"""Time limits: short jobs first, a promise to the oldest, and the use of held room until it is needed."""

import pytest

from gangline.scheduling import Cause, Durations, Forecast, Likeness, Policy, Unknown
from tests.scheduling.builders import NAMESPACE, Cluster, node, nodes, pods, queue, table

HOUR = 3600
NODE = pods(gpu=8)


def promised(*members, patience=None, queue="", count=2):
    """One node runs a job for ten hours, and a job that needs two has waited for four."""
    cluster = Cluster(nodes(count), *members, patience=patience)
    cluster.submit("running", NODE, queue=queue, limit=10 * HOUR)
    cluster.submit("big", pods(2, gpu=8), queue=queue, limit=HOUR)
    cluster.wait(4 * HOUR)
    return cluster


def forecast(cluster, durations=None):
    made = Forecast(cluster.scheduler, cluster.now)
    list(made.run(durations or Durations()))
    return made


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("patience", [None, 60])
@table(
    "limit, pod_set, starts",
    {
        "ends in time": (6 * HOUR - 1, NODE, True),
        "ends too late": (6 * HOUR + 1, NODE, False),
        "has no limit": (None, NODE, False),
        "has no limit, and is far smaller": (None, pods(gpu=1), False),
    },
)
def test_held_room_is_used_by_a_job_that_will_have_ended(limit, pod_set, starts, patience, restart):
    cluster = promised(patience=patience)
    if restart:
        cluster.restart()
    assert (cluster.submit("other", pod_set, limit=limit) == "running") == starts
    assert cluster.scheduler.promises() == {"big": cluster.jobs["running"].grant().ends_by}


def test_held_quota_is_backfilled_too():
    cluster = promised(queue("q", 16), queue="q", count=9)
    assert cluster.submit("long", NODE, queue="q", limit=7 * HOUR) == Cause.QUOTA
    assert cluster.submit("short", NODE, queue="q", limit=HOUR) == "running"


def test_a_short_job_backfills_from_behind_longer_ones_of_its_shape():
    cluster = Cluster(nodes(2), patience=60)
    cluster.submit("running", NODE, limit=10 * HOUR)
    cluster.submit("soon-gone", NODE, limit=10 * HOUR)
    for name, size, hours in (
        ("big", 2, 1),
        ("long", 1, 20),
        ("longer", 1, 30),
        ("short", 1, 2),
        ("tiny", 1, 1),
    ):
        cluster.submit(name, pods(size, gpu=8), limit=hours * HOUR)
    cluster.wait(60)
    cluster.delete("soon-gone")
    assert cluster.running == {"running", "short"}


def test_a_promise_holds_the_nodes_that_are_busy_until_then_and_leaves_the_rest():
    cluster = Cluster(nodes(3), patience=60)
    cluster.submit("running", pods(2, gpu=8), limit=HOUR)
    cluster.submit("big", pods(2, gpu=8), limit=HOUR)
    cluster.wait(60)
    assert cluster.submit("endless", NODE) == "running"


def test_a_promise_comes_forward_when_a_job_ends_early():
    cluster = Cluster(nodes(2), patience=60)
    cluster.submit("long", NODE, limit=10 * HOUR)
    cluster.submit("brief", NODE, limit=HOUR)
    cluster.submit("big", pods(2, gpu=8), limit=HOUR)
    cluster.wait(60)
    cluster.delete("long")
    assert cluster.scheduler.promises() == {"big": cluster.jobs["brief"].grant().ends_by}
    assert cluster.submit("other", NODE, limit=2 * HOUR) == Cause.NODES


def test_behind_a_job_without_a_limit_nothing_is_promised_and_nobody_backfills():
    cluster = Cluster(nodes(2), patience=60)
    cluster.submit("endless", NODE)
    cluster.submit("big", pods(2, gpu=8), limit=HOUR)
    cluster.wait(60)
    assert (cluster.submit("short", NODE, limit=1), cluster.scheduler.promises()) == (Cause.NODES, {})


def test_a_job_does_not_wait_a_week_for_a_limit_while_a_node_of_jobs_without_one_empties():
    cluster = Cluster(nodes(2), patience=60)
    cluster.submit("week", NODE, limit=168 * HOUR)
    cluster.submit("half", pods(gpu=4))
    cluster.submit("big", NODE, limit=HOUR)
    cluster.wait(60)
    assert cluster.submit("other-half", pods(gpu=4)) == Cause.NODES


def test_a_job_that_outlasts_its_limit_is_no_longer_counted_on():
    cluster = promised()
    cluster.wait(6 * HOUR + 299)
    assert "big" in cluster.scheduler.promises()
    cluster.wait(2)
    assert (cluster.scheduler.promises(), cluster.refusal("big").held) == ({}, True)


def test_a_higher_priority_passes_a_promise():
    assert promised().submit("urgent", NODE, priority=1) == "running"


@table(
    "terms, waited, first",
    {
        "the shortest": ({}, 0, "short"),
        "until the oldest has waited four hours": ({}, 4 * HOUR, "long"),
        "but not in strict order": ({"strict": True}, 0, "long"),
        "nor where older jobs may preempt newer": ({"within_queue": Policy.LOWER_OR_NEWER}, 0, "long"),
    },
)
def test_which_job_goes_first(terms, waited, first):
    cluster = Cluster(nodes(1), queue("q", 8, **terms), patience=None)
    cluster.submit("running", NODE, queue="q")
    cluster.submit("long", NODE, queue="q", limit=9 * HOUR)
    cluster.wait(waited)
    cluster.submit("endless", NODE, queue="q")
    cluster.submit("short", NODE, queue="q", limit=HOUR)
    assert cluster.scheduler.places("q")[first] == 1
    cluster.delete("running")
    assert cluster.running == {first}


def test_priority_comes_before_a_short_limit():
    cluster = Cluster(nodes(1), patience=None)
    cluster.submit("running", NODE)
    cluster.submit("short", NODE, limit=1)
    cluster.submit("important", NODE, priority=1, limit=HOUR)
    cluster.delete("running")
    assert cluster.running == {"important"}


def test_a_forecast_takes_limits_at_their_word_until_like_jobs_have_ended():
    cluster = Cluster(nodes(1), patience=None)
    for name in ("running", "next", "last"):
        cluster.submit(name, NODE, limit=HOUR)
    began, durations = cluster.jobs["running"].grant().granted, Durations()
    said = forecast(cluster).estimates
    assert [(each.expected - began, each.waits_for) for each in said.values()] == [
        (pytest.approx(HOUR), ("running",)),
        (pytest.approx(2 * HOUR), ("next",)),
    ]
    for seconds in (500, 600, 700):
        durations.note(Likeness("", NAMESPACE, "", 1, HOUR), seconds)
    assert forecast(cluster, durations).estimates["last"].expected - began == pytest.approx(1200)
    cluster.wait(800)  # It has outlasted them all.
    assert forecast(cluster, durations).estimates["next"].expected - began == pytest.approx(HOUR)
    assert cluster.running == {"running"}


def test_a_forecast_ends_at_a_limit_of_work(monkeypatch):
    monkeypatch.setattr("gangline.scheduling._forecast._MOST_WORK", 5000)
    cluster = Cluster(nodes(1), patience=None)
    for number in range(30):
        cluster.submit(f"job{number}", NODE, limit=60)
    made = forecast(cluster)
    assert (0 < len(made.estimates) < 29, made.unknown) == (True, Unknown.TOO_FAR)


def test_a_forecast_whose_moments_are_costly_takes_endings_together_and_errs_late(monkeypatch):
    monkeypatch.setattr("gangline.scheduling._forecast._COSTLY_MOMENT", 0)
    cluster = Cluster(nodes(2), patience=None)
    for name, limit in {"first": 100, "second": 200, "next": HOUR, "last": HOUR}.items():
        cluster.submit(name, NODE, limit=limit)
    expected = [each.expected - cluster.now for each in forecast(cluster).estimates.values()]
    assert expected == pytest.approx([300, 300])


def test_a_forecast_has_no_ground_behind_a_job_that_has_no_limit_and_no_like():
    cluster, durations = Cluster([node("n1")]), Durations()
    cluster.submit("running", NODE)
    cluster.submit("next", NODE, limit=HOUR)
    for _ in range(9):
        durations.note(Likeness("", "strangers", "", 1, None), 60)
    made = forecast(cluster, durations)
    assert (made.estimates, made.unknown) == ({}, Unknown.NO_GROUND)
