import pytest

from gangline.model.durations import moment, seconds, spelt_out
from gangline.model.errors import Invalid
from gangline.model.predecessors import After, read_after


@pytest.mark.parametrize(
    "text", ["prep, job/eval:ended", " Prep:Succeeded ; Job/eval : ENDED,\n", "prep job/eval:ended"]
)
def test_predecessors_are_read_as_people_type_them(text):
    assert read_after(text, "after") == [After("", "prep", True), After("job", "eval", None)]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("prep:succeded", "did you mean succeeded"),
        ("prep:", "must end in :succeeded"),
        ("other/job/prep", "does not begin with a job's name"),
        ("a," * 101, "more than 100"),
    ],
)
def test_a_wrong_predecessor_is_named(text, told):
    with pytest.raises(Invalid, match=told):
        read_after(text, "after")


@pytest.mark.parametrize(
    ("text", "ahead", "time"),
    [
        ("now", True, 1e6),
        ("in 2h", True, 1e6 + 7200),
        ("1 day ago", False, 1e6 - 86400),
        ("1970-01-02t00:00z", True, 86400),
    ],
)
def test_a_moment_is_a_time_or_a_length_from_now(text, ahead, time):
    assert moment("--start", text, 1e6, ahead) == time


def test_a_length_is_written_as_it_is_read():
    assert [spelt_out(seconds("", each)) for each in ("90m", "2d", "1-0:00:05")] == ["1h30m", "2d", "1d5s"]
