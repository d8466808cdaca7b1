import pytest

from gangline.kinds.ray.schedule import Schedule
from gangline.model.errors import Invalid
from gangline.model.objects import seconds_of, timestamp
from tests.builders import table


def following(schedule, start, count):
    times = [seconds_of(start)]
    while len(times) <= count:
        times.append(schedule.next_after(times[-1]))
    return [timestamp(each)[5:16] for each in times[1:]]


@table(
    ("text", "zone", "times"),
    {
        "UTC by default": ("30 2 * * *", "", ["03-27T02:30", "03-28T02:30"]),
        "an hour that summer time skips": ("30 2 * * *", "Europe/Berlin", ["03-27T01:30", "03-28T01:00"]),
        "a name, in any letter case": (" @Daily ", "Asia/Kolkata", ["03-27T18:30", "03-28T18:30"]),
        "tabs and names of days": ("0\t9  ? * MON-tue", "", ["03-29T09:00", "03-30T09:00"]),
        "either of two days": ("0 0 */10 * mon", "", ["03-29T00:00", "03-31T00:00"]),
    },
)
def test_the_times_of_a_schedule(text, zone, times):
    assert following(Schedule(text, zone), "2027-03-27T00:00:00Z", 2) == times


def test_an_hour_that_comes_twice_runs_once_also_looking_back():
    schedule = Schedule("30 2 * * *", "Europe/Berlin")
    assert following(schedule, "2027-10-30T12:00:00Z", 2) == ["10-31T00:30", "11-01T01:30"]
    looks = [seconds_of("2027-10-31T00:30:00Z") + minutes * 60 for minutes in range(0, 180, 5)]
    assert {timestamp(schedule.next_after(each)) for each in looks} == {"2027-11-01T01:30:00Z"}
    assert {timestamp(schedule.latest_by(each)) for each in looks} == {"2027-10-31T00:30:00Z"}


@pytest.mark.parametrize("zone", ["", "Europe/Berlin", "Australia/Lord_Howe"])
@pytest.mark.parametrize("text", ["*/20 * * * *", "30 2 * * *", "15 1-3 * * *"])
@pytest.mark.parametrize(
    "start", ["2027-03-27T20:00:00Z", "2027-04-03T10:00:00Z", "2027-10-02T10:00:00Z", "2027-10-30T20:00:00Z"]
)
def test_looking_back_finds_each_time_that_looking_ahead_has(text, zone, start):
    schedule, time = Schedule(text, zone), seconds_of(start)
    for _ in range(30):
        before, time = time, schedule.next_after(time)
        assert schedule.latest_by(time) == schedule.latest_by(time + 0.5) == time
        assert schedule.latest_by(time - 1) <= before


@table(
    ("text", "zone", "words"),
    {
        "seconds": ("0 0 0 * * *", "", "write five fields"),
        "an interval": ("@every 5m", "", "write five fields"),
        "a minute too many": ("60 * * * *", "", "bad minute"),
        "a day that no month has": ("0 0 30 2 *", "", "spec.schedule"),
        "a zone inside": ("CRON_TZ=UTC 0 0 * * *", "", "spec.timeZone instead"),
        "a zone in small letters": ("@daily", "europe/berlin", "did you mean Europe/Berlin?"),
        "a path for a zone": ("@daily", "../../etc/passwd", "is no time zone"),
        "a folder of zones": ("@daily", "Europe", "is no time zone"),
    },
)
def test_what_is_refused(text, zone, words):
    with pytest.raises(Invalid) as refusal:
        Schedule(text, zone).next_after(1.8e9)
    assert words in str(refusal.value)
