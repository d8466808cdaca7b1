import pytest

from gangline.history.api import DAY, Sums
from gangline.history.meter import Span
from gangline.history.usage import HOUR, days_past_the_cap, past_use, weighted, with_spans
from gangline.scheduling import TimeRules
from tests.scheduling.builders import GPU, queue

MIDNIGHT = 20_000 * DAY
TODAY, TOMORROW = "20241004", "20241005"


def span(start, end, gpus=2, user="a"):
    held = {("any", GPU): gpus, ("", "cpu"): 500, ("", "pods"): 1}
    return Span("ns", "q", user, held, MIDNIGHT + start, MIDNIGHT + end)


def hours_of(sums):
    return {row.resource: row.hours for row in sums.rows}


def test_use_is_split_at_each_hour_and_at_midnight():
    days = with_spans({}, [span(DAY - HOUR - 10, DAY + 20)], 0, MIDNIGHT + DAY + 60)
    assert hours_of(days[TODAY]) == {GPU: {"22": 20, "23": 7200}, "cpu": {"22": 5, "23": 1800}}
    assert hours_of(days[TOMORROW])[GPU] == {"0": 40}
    assert [each.through - MIDNIGHT for each in days.values()] == [DAY, DAY + 60]


def test_what_has_been_counted_is_not_counted_again():
    first = with_spans({}, [span(0, 100)], 0, MIDNIGHT + 60)
    second = with_spans(first, [span(0, 100)], first[TODAY].through, MIDNIGHT + 200)
    assert hours_of(second[TODAY])[GPU] == {"0": 200}
    assert with_spans(second, [span(0, 100)], second[TODAY].through, MIDNIGHT + 300) == {}


def test_a_flood_of_user_names_loses_no_use_and_keeps_the_object_small():
    [sums] = with_spans({}, [span(0, 1, user=str(n)) for n in range(5000)], 0, MIDNIGHT + 1).values()
    assert len(sums.rows) < 1010
    assert sum(row.hours["0"] for row in sums.rows if row.resource == GPU) == 10_000


@pytest.mark.parametrize(("idle_hours", "part"), [(0, 1), (1, 0.5), (3, 0.125)])
def test_what_was_always_held_counts_in_full_and_then_halves(idle_hours, part):
    queues, until = {"q": queue("q", 3, times=TimeRules(usage_half_life=HOUR))}, MIDNIGHT + DAY
    sums = with_spans({}, [span(0, DAY, gpus=8)], 0, until)[TODAY]
    past = past_use(
        [(until, weighted(TODAY, {"ns": sums}, queues, until))], queues, until + idle_hours * HOUR
    )
    assert past.of_users["q", "a"] == past.of_namespaces["q", "ns"]
    assert past.of_users["q", "a"] == pytest.approx({GPU: 8 * part, "cpu": 500 * part})
    assert past.borrowed["q"][GPU] == pytest.approx(5 * part)


def test_a_day_with_no_use_adds_nothing():
    assert weighted(TODAY, {"ns": Sums()}, {}, MIDNIGHT) == {}


def test_past_the_cap_the_namespace_with_most_records_loses_its_oldest_days():
    counts = {("quiet", "1"): 10, ("busy", "2"): 50, ("busy", "3"): 50, ("busy", "4"): 50}
    assert list(days_past_the_cap(counts, 100)) == [("busy", "2"), ("busy", "3")]
    assert list(days_past_the_cap(counts, 160)) == []
